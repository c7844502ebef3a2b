//! Rules that run from UpdateRequests act once for each request that was stored, and for no other.

use super::*;

fn waiting(kanon: &Kanon) -> Result<Vec<Value>> {
    kanon.list("UpdateRequest", NAMESPACE)
}

fn drained(kanon: &Kanon) -> Result<()> {
    eventually(|| {
        anyhow::ensure!(waiting(kanon)?.is_empty(), "UpdateRequests are left");
        Ok(())
    })
}

#[test]
fn only_what_was_stored_generates() -> Result<()> {
    let kanon = Kanon::start(VALUES)?;
    kanon.create(config_map("order-old", "data: {}"))?;
    let generate = "generate: {apiVersion: v1, kind: ConfigMap, namespace: default, name: 'for-{{ request.object.metadata.name }}'}";
    kanon.apply_policy(policy("receipts", "{kinds: [ConfigMap], names: [order-*]}", generate))?;
    kanon.apply_policy(policy(
        "guard",
        "{kinds: [ConfigMap], names: [order-denied]}",
        "validate: {failureAction: Enforce, deny: {}}",
    ))?;

    let mark = kanon.audit_mark()?;
    kanon.post(&documents(&config_map("order-dry", "data: {}"))?[0], "dryRun=All")?.text()?;
    assert_contains(kanon.refusal(config_map("order-denied", "data: {}"))?, "blocked");
    assert!(kanon.writes_since(mark)?.iter().all(|write| write.resource != "updaterequests"));
    assert_contains(kanon.refusal(config_map("order-old", "data: {}"))?, "already exists");
    kanon.create(config_map("order-new", "data: {}"))?;
    uid(&kanon, "ConfigMap", "for-order-new")?;
    drained(&kanon)?;
    ["for-order-dry", "for-order-denied", "for-order-old"]
        .iter()
        .try_for_each(|name| kanon.absent("ConfigMap", name))
}

#[test]
fn a_generating_policy_admits_no_trigger_that_it_would_miss() -> Result<()> {
    let mut kanon = Kanon::start(VALUES)?;
    kanon.apply_policy(
        "{apiVersion: policies.kyverno.io/v1, kind: GeneratingPolicy, metadata: {name: receipts}, spec: {
          matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]},
          matchConditions: [{name: paid, expression: 'object.data.paid == \"yes\"'}],
          generate: [{template: {value: '{apiVersion: v1, kind: ConfigMap, metadata: {name: receipt, namespace: default}}'}}]}}",
    )?;
    // The condition errs on this one.
    kanon.create(config_map("other", "data: {}"))?;
    let order = config_map("order", "data: {paid: 'yes'}");
    kanon.kill(Component::Webhook);
    assert_contains(kanon.refusal(&order)?, "failed calling webhook");
    kanon.delete("ConfigMap", "other")?;
    kanon.absent("ConfigMap", "receipt")?;

    kanon.run(Component::Webhook)?;
    eventually(|| kanon.create(&order))?;
    uid(&kanon, "ConfigMap", "receipt").map(drop)
}

#[test]
fn requests_wait_for_the_controller_and_are_not_merged() -> Result<()> {
    let mut kanon = Kanon::start(VALUES)?;
    let role = kanon.grant(Component::Background, "", &["secrets"], &["get", "update"])?;
    let generate = "generate: {apiVersion: v1, kind: ConfigMap, namespace: default, name: 'step-{{ request.object.metadata.labels.step }}', \
        data: {data: {by: '{{ request.userInfo.username }}', keys: '{{ join(`\",\"`, keys(request.object.data)) }}'}}}";
    kanon.apply_policy(policy(
        "steps",
        "{kinds: [Secret], names: [vault], operations: [UPDATE]}",
        generate,
    ))?;
    let mutate = "mutate: {targets: [{apiVersion: v1, kind: Secret, namespace: default, name: mirror}], \
        patchStrategicMerge: {metadata: {labels: {step: '{{ request.object.metadata.labels.step }}'}}}}";
    kanon.apply_policy(policy(
        "mirror",
        "{kinds: [Secret], names: [vault], operations: [UPDATE]}",
        mutate,
    ))?;
    for name in ["vault", "mirror"] {
        kanon.create(format!("{{apiVersion: v1, kind: Secret, metadata: {{name: {name}, namespace: default}}, data: {{pin: aHVudGVyMg==}}}}"))?;
    }

    kanon.kill(Component::Background);
    // The history of a Secret may not be read, so only the next step bears each out. They fill more
    // than one page of the controller's list.
    let steps: Vec<_> = (1..=60).map(|step| step.to_string()).collect();
    for step in &steps {
        kanon.patch("Secret", "vault", json!({ "metadata": { "labels": { "step": step } } }))?;
    }
    let requests = waiting(&kanon)?;
    let of = |policy| requests.iter().filter(move |it| text(it, "/spec/policy") == policy);
    // Where its cache was behind, the API server admits a patch twice: first over the version before.
    let replaced: std::collections::BTreeSet<_> =
        of("steps").map(|it| text(it, "/metadata/annotations/kanon.io~1replaces")).collect();
    assert_eq!(replaced.len(), steps.len(), "one for each request that is read");
    assert_eq!(of("mirror").count(), 1, "one for all that are not");
    assert!(!json!(requests).to_string().contains("aHVudGVyMg"));
    becomes(&kanon, "ClusterPolicy", "steps", "/status/policyStatus", json!("unschedulable"))?;
    assert_contains(
        text(&kanon.get("ClusterPolicy", "steps")?, "/status/message"),
        "background controller",
    );

    kanon.run(Component::Background)?;
    for name in steps.iter().map(|step| format!("step-{step}")) {
        becomes(&kanon, "ConfigMap", &name, "/data/keys", json!("pin"))?;
        assert_ne!(text(&kanon.get("ConfigMap", &name)?, "/data/by"), "");
    }
    becomes(&kanon, "Secret", "mirror", "/metadata/labels/step", json!("60"))?;
    becomes(&kanon, "ClusterPolicy", "steps", "/status/policyStatus", json!("active"))?;
    drained(&kanon)?;

    kanon.delete("ClusterRole", &role)?;
    becomes(&kanon, "ClusterPolicy", "mirror", "/status/policyStatus", json!("unschedulable"))?;
    assert_contains(
        text(&kanon.get("ClusterPolicy", "mirror")?, "/status/message"),
        "requires permissions get,update",
    );
    Ok(())
}

#[test]
fn a_request_is_recorded_as_far_as_it_is_read_and_secret_data_only_in_secrets() -> Result<()> {
    let mut kanon = Kanon::start(VALUES)?;
    kanon.grant(Component::Background, "", &["secrets"], &["get", "create"])?;
    let keeping = |kind: &str, operation: &str, gate: &str, data: &str| {
        let name = format!("{kind}-{operation}").to_lowercase();
        let rest = format!(
            "{gate} generate: {{apiVersion: v1, kind: {kind}, namespace: default, name: {name}, data: {{data: {data}}}}}"
        );
        kanon.apply_policy(policy(
            &name,
            &format!("{{kinds: [{kind}], names: [watched], operations: [{operation}]}}"),
            &rest,
        ))
    };
    let changed = "preconditions: {all: [{key: '{{ request.object.data }}', operator: NotEquals, value: '{{ request.oldObject.data }}'}]},";
    keeping("ConfigMap", "UPDATE", changed, "{was: '{{ request.oldObject.data.version }}'}")?;
    keeping("ConfigMap", "DELETE", "", "'{{ request.object.data }}'")?;
    keeping("Secret", "UPDATE", "", "{was: '{{ request.oldObject.data.word }}'}")?;
    keeping("Secret", "DELETE", "", "'{{ request.object.data }}'")?;
    let body = "large".repeat(200_000);
    let object = |kind, data| json!({ "apiVersion": "v1", "kind": kind, "metadata": { "name": "watched" }, "data": data });
    kanon.post(&object("ConfigMap", json!({ "version": "1", "body": body })), "")?.text()?;
    kanon.post(&object("Secret", json!({ "word": "Zmlyc3Qtd29yZA==" })), "")?.text()?;

    let parts = |kanon: &Kanon| {
        let secrets = kanon.list("Secret", NAMESPACE)?;
        anyhow::Ok(
            secrets.iter().filter(|it| text(it, "/metadata/name").starts_with("ur-")).count(),
        )
    };
    let served = |kanon: &mut Kanon, expected_parts| {
        let requests = json!(waiting(kanon)?).to_string();
        assert!(requests.len() < 8000, "{} bytes", requests.len());
        assert!(
            ["Zmlyc3Qtd29yZA", "c2Vjb25kLXdvcmQ", "large"].iter().all(|it| !requests.contains(it))
        );
        assert_eq!(parts(kanon)?, expected_parts);
        kanon.run(Component::Background)?;
        drained(kanon)?;
        eventually(|| (parts(kanon)? == 0).then_some(()).context("parts are left"))
    };
    kanon.stop(Component::Background)?;
    kanon.patch("ConfigMap", "watched", json!({ "data": { "version": "2" } }))?;
    kanon.patch("Secret", "watched", json!({ "data": { "word": "c2Vjb25kLXdvcmQ=" } }))?;
    served(&mut kanon, 1)?;
    assert_eq!(kanon.get("ConfigMap", "configmap-update")?["data"]["was"], "1");
    assert_eq!(kanon.get("Secret", "secret-update")?["data"]["was"], "Zmlyc3Qtd29yZA==");

    kanon.stop(Component::Background)?;
    ["ConfigMap", "Secret"].into_iter().try_for_each(|kind| kanon.delete(kind, "watched"))?;
    served(&mut kanon, 3)?;
    assert!(kanon.get("ConfigMap", "configmap-delete")?["data"]["body"] == body);
    assert_eq!(kanon.get("Secret", "secret-delete")?["data"]["word"], "c2Vjb25kLXdvcmQ=");
    Ok(())
}

#[test]
fn a_retry_patches_no_target_twice_and_a_crash_draws_no_new_values() -> Result<()> {
    let mut kanon = Kanon::start(VALUES)?;
    let target =
        |name| format!("{{apiVersion: v1, kind: ConfigMap, namespace: default, name: {name}}}");
    let patch = "{data: {count: '{{ target.data.count }}x', stamp: \"{{ random('[a-z]{12}') }} {{ time_now_utc() }}\"}}";
    let mutate = format!(
        "mutate: {{targets: [{}, {}], patchStrategicMerge: {patch}}}",
        target("early"),
        target("late")
    );
    kanon.apply_policy(policy("stamps", "{kinds: [ConfigMap], names: [order]}", &mutate))?;
    kanon.create(config_map("early", "data: {count: ''}"))?;
    kanon.create(config_map("order", "data: {}"))?;
    becomes(&kanon, "ClusterPolicy", "stamps", "/status/policyStatus", json!("unschedulable"))?;
    assert_contains(
        text(&kanon.get("ClusterPolicy", "stamps")?, "/status/message"),
        "\"late\" not found",
    );
    let early = kanon.get("ConfigMap", "early")?["data"].clone();
    assert_eq!(early["count"], "x");

    kanon.kill(Component::Background);
    kanon.create(config_map("late", "data: {count: ''}"))?;
    kanon.run(Component::Background)?;
    drained(&kanon)?;
    assert_eq!(kanon.get("ConfigMap", "early")?["data"]["stamp"], early["stamp"]);
    assert_eq!(kanon.get("ConfigMap", "late")?["data"]["count"], "x");
    becomes(&kanon, "ClusterPolicy", "stamps", "/status/policyStatus", json!("active"))
}

#[test]
fn a_full_backlog_follows_the_failure_policy_for_its_namespace_alone() -> Result<()> {
    let mut kanon = Kanon::start(&format!("{VALUES}\nconfig: {{updateRequestThreshold: 5}}"))?;
    kanon.create_namespace("shop")?;
    let generate = "generate: {apiVersion: v1, kind: ConfigMap, namespace: '{{ request.namespace }}', name: 'for-{{ request.name }}'}";
    kanon.apply_policy(policy("receipts", "{kinds: [ConfigMap], names: [order-*]}", generate))?;
    kanon.stop(Component::Background)?;
    let order = |number: usize| config_map(&format!("order-{number}"), "data: {}");
    let admitted = (0..50).take_while(|number| kanon.create(order(*number)).is_ok()).count();
    assert!((5..50).contains(&admitted));
    assert_contains(kanon.refusal(order(admitted))?, "updateRequestThreshold");
    kanon.create(order(0).replace("default", "shop"))?;

    kanon.run(Component::Background)?;
    uid(&kanon, "ConfigMap", "shop/for-order-0")?;
    (0..admitted)
        .try_for_each(|number| uid(&kanon, "ConfigMap", &format!("for-order-{number}")).map(drop))
}
