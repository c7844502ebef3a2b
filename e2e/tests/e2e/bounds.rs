//! Large objects and lists stay within bounds, and one namespace's work is not another's.

use std::time::Duration;

use Component::{Background, Cleanup, Reports, Webhook};
use e2e::*;

const SECRETS: usize = 40;
/// What a controller may grow by. The Secrets have 48 MB.
const MOST_GROWTH_KIB: u64 = 32 << 10;

fn audit(kind: &str, metadata: &str, label: &str) -> String {
    format!(
        "{{apiVersion: kyverno.io/v1, kind: {kind}, metadata: {metadata}, spec: {{admission: false, rules: [{{name: labelled,
          match: {{any: [resources: {{kinds: [Secret]}}]}}, validate: {{pattern: {{metadata: {{labels: {{{label}: '?*'}}}}}}}}}}]}}}}"
    )
}

fn await_failures(kanon: &Kanon, namespace: &str, count: usize) -> Result<()> {
    eventually(|| {
        let reports = kanon.list("PolicyReport", namespace)?;
        let failures: u64 = reports.iter().filter_map(|it| it["summary"]["fail"].as_u64()).sum();
        ensure!(failures == count as u64, "{namespace} has {failures} failures");
        Ok(())
    })
}

fn large_objects_are_read_a_few_at_a_time(kanon: &mut Kanon) -> Result<()> {
    kanon.create_namespace("releases")?;
    for number in 0..SECRETS {
        let secret = json!({"apiVersion": "v1", "kind": "Secret",
            "metadata": {"name": format!("release-{number}"), "namespace": "releases"},
            "data": {"release": format!("{number:04}").repeat(300_000)}});
        kanon.post(&secret, "")?.text()?;
    }
    let peaks = |kanon: &Kanon| {
        Result::<_>::Ok([
            kanon.replica(Background)?.peak_memory_kib()?,
            kanon.replica(Reports)?.peak_memory_kib()?,
        ])
    };
    let before = peaks(kanon)?;
    kanon.apply_policy(audit("ClusterPolicy", "{name: owned}", "owner"))?;
    kanon.apply_policy(
        "{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: marker}, spec: {rules: [{name: last,
          match: {any: [resources: {kinds: [Secret], names: [release-9]}]},
          generate: {synchronize: true, generateExisting: true, apiVersion: v1, kind: ConfigMap, namespace: default,
                     name: marker, data: {data: {seen: 'yes'}}}}]}}",
    )?;
    await_failures(kanon, "releases", SECRETS)?;
    eventually(|| kanon.get("ConfigMap", "marker"))?;
    let after = peaks(kanon)?;
    ensure!(
        before.iter().zip(after).all(|(was, is)| is - was < MOST_GROWTH_KIB),
        "{before:?} KiB became {after:?}"
    );
    Ok(())
}

fn a_list_past_the_limit_is_refused_with_the_reason(kanon: &Kanon) -> Result<()> {
    kanon.apply_policy(
        "{apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy, metadata: {name: count}, spec: {
          validationActions: [Deny], evaluation: {background: {enabled: false}},
          matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [serviceaccounts], resourceNames: [counted]}]},
          validations: [{expression: \"resource.List('v1', 'secrets', object.metadata.namespace).items.size() == 0\", message: taken}]}}",
    )?;
    let account = |namespace: &str| {
        format!(
            "{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: counted, namespace: {namespace}}}}}"
        )
    };
    assert_contains(kanon.refusal(account("releases"))?, "the list of secrets is too large");
    assert_contains(kanon.refusal(account("small"))?, "taken");
    kanon.create(account("default"))?;

    kanon.apply("{apiVersion: kyverno.io/v2, kind: GlobalContextEntry, metadata: {name: all}, spec: {kubernetesResource: {version: v1, resource: secrets}}}")?;
    eventually(|| {
        let status = kanon.get("GlobalContextEntry", "all")?["status"].to_string();
        ensure!(status.contains("--maxLookupBytes"), "{status}");
        Ok(())
    })
}

fn a_tenants_edit_scans_only_its_namespace(kanon: &Kanon) -> Result<()> {
    let jobs = || {
        let metrics = kanon.replica(Reports)?.metrics()?;
        let line = metrics.lines().find(|it| it.starts_with("kyverno_controller_reconcile"));
        let count = line.and_then(|it| it.rsplit(' ').next()?.parse::<usize>().ok());
        count.context("no jobs are counted")
    };
    kanon.create_namespace("small")?;
    kanon.create("{apiVersion: v1, kind: Secret, metadata: {name: one, namespace: small, labels: {team: a}}}")?;
    await_failures(kanon, "small", 1)?;
    let before = jobs()?;
    let own = "{name: own, namespace: small}";
    for (label, failures) in [("tier", 2), ("team", 1), ("zone", 2)] {
        kanon.apply_policy(audit("Policy", own, label))?;
        await_failures(kanon, "small", failures)?;
    }
    kanon.delete("Policy", "small/own")?;
    await_failures(kanon, "small", 1)?;
    consistently(Duration::from_secs(1), || {
        let done = jobs()? - before;
        ensure!(done < SECRETS, "four edits took {done} jobs");
        Ok(())
    })
}

fn clones_past_the_limit_are_refused_and_the_earlier_ones_stay(kanon: &Kanon) -> Result<()> {
    let select = |number: usize| {
        kanon.patch(
            "Secret",
            &format!("releases/release-{number}"),
            json!({"metadata": {"labels": {"copy": "me"}}}),
        )
    };
    select(0)?;
    kanon.apply_policy(
        "{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: copies}, spec: {rules: [{name: all,
          match: {any: [resources: {kinds: [Namespace], names: [small]}]},
          generate: {synchronize: true, generateExisting: true, namespace: small,
                     cloneList: {namespace: releases, kinds: [v1/Secret], selector: {matchLabels: {copy: me}}}}}]}}",
    )?;
    eventually(|| kanon.get("Secret", "small/release-0"))?;
    // The first is past the limit on clones, and the second past that on lists.
    for (numbers, reason) in
        [(1..2, "the clones for one trigger"), (2..9, "the list of secrets is too large")]
    {
        numbers.into_iter().try_for_each(|number| select(number).map(drop))?;
        eventually(|| {
            let status = kanon.get("ClusterPolicy", "copies")?["status"].to_string();
            ensure!(status.contains(reason), "{status}");
            Ok(())
        })?;
        kanon.get("Secret", "small/release-0")?;
    }
    Ok(())
}

#[test]
fn forty_large_secrets_stay_within_bounds() -> Result<()> {
    let mut kanon = Kanon::install("{cleanupController: {enabled: false}}")?;
    for component in [Webhook, Background, Reports] {
        kanon.grant(
            component,
            "",
            &["secrets"],
            &["get", "list", "watch", "create", "update", "patch", "delete"],
        )?;
        kanon.spawn(Launch::deployed(&kanon, component)?.flag("maxLookupBytes", 8 << 20))?;
    }
    kanon.await_ready()?;
    large_objects_are_read_a_few_at_a_time(&mut kanon)?;
    a_tenants_edit_scans_only_its_namespace(&kanon)?;
    a_list_past_the_limit_is_refused_with_the_reason(&kanon)?;
    clones_past_the_limit_are_refused_and_the_earlier_ones_stay(&kanon)
}

/// A Role of 400 KB that takes 7 MB once parsed.
fn heavy_role(namespace: &str) -> Value {
    let rule = json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]});
    json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "rules": vec![rule; 6000],
        "metadata": {"name": "heavy", "namespace": namespace, "labels": {"sweep": "me"}}})
}

fn a_heavy_object_is_not_judged_in_part(kanon: &Kanon) -> Result<()> {
    kanon.create_namespace("roles")?;
    kanon.post(&heavy_role("roles"), "")?.text()?;
    kanon.create("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: empty, namespace: roles, labels: {sweep: me}}}")?;
    let roles = "match: {any: [resources: {kinds: [Role], selector: {matchLabels: {sweep: me}}}]}";
    kanon.apply_policy(format!(
        "{{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: no-rules}}, spec: {{admission: false,
          rules: [{{name: none, {roles}, validate: {{pattern: {{=(rules): null}}}}}}]}}}}"
    ))?;
    eventually(|| {
        let reports = kanon.list("PolicyReport", "roles")?;
        let report = reports.iter().find(|it| it["scope"]["name"] == "heavy");
        let result = &report.context("no report")?["results"][0];
        ensure!(result["result"] == "error", "{result}");
        assert_contains(result["message"].to_string(), "raise --maxLookupBytes");
        Ok(())
    })?;
    // A tenant's policy has the object read by its name.
    kanon.apply_policy(
        audit("Policy", "{name: own, namespace: roles}", "team").replace("Secret", "Role"),
    )?;
    eventually(|| {
        let reports = kanon.list("PolicyReport", "roles")?;
        ensure!(reports.iter().any(|it| it["summary"]["error"] == 2), "no report has both errors");
        Ok(())
    })?;

    kanon.apply(format!(
        "{{apiVersion: kyverno.io/v2, kind: ClusterCleanupPolicy, metadata: {{name: empty}}, spec: {{schedule: '@every 1s', {roles},
          conditions: {{all: [{{key: '{{{{ length(target.rules || `[]`) }}}}', operator: Equals, value: 0}}]}}}}}}"
    ))?;
    eventually(|| {
        let status = kanon.get("ClusterCleanupPolicy", "empty")?["status"].to_string();
        ensure!(status.contains("raise --maxLookupBytes"), "{status}");
        Ok(())
    })?;
    let left = kanon.list("Role", "roles")?;
    ensure!(left.len() == 1 && left[0]["metadata"]["name"] == "heavy", "{} are left", left.len());

    kanon.apply_policy(
        "{apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy, metadata: {name: rules}, spec: {
          validationActions: [Deny], evaluation: {background: {enabled: false}},
          matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [serviceaccounts], resourceNames: [counted]}]},
          validations: [{expression: 'false', messageExpression:
            \"resource.List('rbac.authorization.k8s.io/v1', 'roles', 'roles').items.map(it, it.kind + string(it.rules.size())).join()\"}]}}",
    )?;
    let account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: counted}}";
    assert_contains(kanon.refusal(account)?, "Role6000");
    Ok(())
}

fn roles_are_known_with_more_bindings_than_the_cache_holds(kanon: &Kanon) -> Result<()> {
    let bind = |name: &str, role: &str, subjects: Vec<Value>| {
        let binding = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding",
            "metadata": {"name": name, "namespace": "roles"}, "subjects": subjects,
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": role}});
        kanon.post(&binding, "")?.text().map(drop)
    };
    let crowd = vec![json!({"kind": "User", "name": "u".repeat(10_000)}); 100];
    (0..2).try_for_each(|number| bind(&format!("crowd-{number}"), "other", crowd.clone()))?;
    let everyone = json!({"kind": "Group", "name": "system:authenticated"});
    bind("last", "barred", [crowd, vec![everyone]].concat())?;
    kanon.apply_policy(
        "{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: barred}, spec: {background: false, rules: [{name: all,
          match: {any: [{resources: {kinds: [ConfigMap], names: [barred]}, roles: ['roles:barred']}]},
          validate: {failureAction: Enforce, message: you are barred, deny: {}}}]}}",
    )?;
    let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: barred}}";
    assert_contains(kanon.refusal(map)?, "you are barred");

    let lists = || {
        let metrics = kanon.replica(Webhook)?.metrics()?;
        let line = metrics.lines().find(|it| it.contains("queries") && it.contains("\"List\""));
        line.map(String::from).context("no list is counted")
    };
    kanon.delete("RoleBinding", "roles/crowd-0")?;
    eventually(|| {
        let before = lists()?;
        assert_contains(kanon.refusal(map)?, "you are barred");
        ensure!(lists()? == before, "the cache is not whole again");
        Ok(())
    })
}

fn a_namespace_has_a_quota_of_policies(kanon: &Kanon) -> Result<()> {
    let policy = |name: &str, maps: usize| {
        let patterns = vec![json!({"data": {"a": "b"}}); maps / 2];
        json!({"apiVersion": "kyverno.io/v1", "kind": "Policy", "metadata": {"name": name, "namespace": "roles"},
            "spec": {"background": false, "rules": [{"name": "r", "match": {"any": [{"resources": {"kinds": ["LimitRange"]}}]},
                "validate": {"anyPattern": patterns}}]}})
        .to_string()
    };
    assert_contains(kanon.refusal(policy("heavy", 7000))?, "may take at most 4 MiB");
    (0..8)
        .try_for_each(|number| kanon.apply_policy(policy(&format!("p{number}"), 6000)).map(drop))?;
    assert_contains(kanon.refusal(policy("more", 6000))?, "one namespace may take at most 32 MiB");
    kanon.apply_policy(policy("p0", 2))?;
    kanon.apply_policy(policy("more", 6000)).map(drop)
}

#[test]
fn what_a_tenant_can_store_stays_within_bounds() -> Result<()> {
    let mut kanon = Kanon::install("{backgroundController: {enabled: false}}")?;
    for component in [Webhook, Cleanup, Reports] {
        let verbs = ["get", "list", "watch", "delete"];
        kanon.grant(component, "rbac.authorization.k8s.io", &["roles"], &verbs)?;
        kanon.spawn(Launch::deployed(&kanon, component)?.flag("maxLookupBytes", 8 << 20))?;
    }
    kanon.await_ready()?;
    a_heavy_object_is_not_judged_in_part(&kanon)?;
    roles_are_known_with_more_bindings_than_the_cache_holds(&kanon)?;
    a_namespace_has_a_quota_of_policies(&kanon)
}
