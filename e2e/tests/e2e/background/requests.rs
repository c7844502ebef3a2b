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
    for step in ["one", "two"] {
        kanon.patch("Secret", "vault", json!({ "metadata": { "labels": { "step": step } } }))?;
    }
    let requests = waiting(&kanon)?;
    assert_eq!(
        requests.len(),
        3,
        "one for each request that is read, and one for both that are not"
    );
    assert!(!json!(requests).to_string().contains("aHVudGVyMg"));
    becomes(&kanon, "ClusterPolicy", "steps", "/status/policyStatus", json!("unschedulable"))?;
    assert_contains(
        text(&kanon.get("ClusterPolicy", "steps")?, "/status/message"),
        "background controller",
    );

    kanon.run(Component::Background)?;
    for name in ["step-one", "step-two"] {
        becomes(&kanon, "ConfigMap", name, "/data/keys", json!("pin"))?;
        assert_ne!(text(&kanon.get("ConfigMap", name)?, "/data/by"), "");
    }
    becomes(&kanon, "Secret", "mirror", "/metadata/labels/step", json!("two"))?;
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
