//! A request that Kanon admits and another webhook denies is not acted on.

use super::*;

/// Its Service does not exist, so it denies all that Mallory sends.
const GUARD: &str = "
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: guard},
 webhooks: [{name: guard.example.com, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: Fail,
   clientConfig: {service: {namespace: default, name: absent}},
   matchConditions: [{name: mallory, expression: 'request.userInfo.username == \"mallory\"'}],
   rules: [{apiGroups: [''], apiVersions: [v1], resources: [configmaps, pods/eviction], operations: ['*']}]}]}";
const ORDER: &str = "/api/v1/namespaces/default/configmaps/order";

#[test]
fn a_denied_request_is_not_borne_out_by_the_next_one() -> Result<()> {
    let mut kanon = Kanon::start(VALUES)?;
    let generate = "generate: {apiVersion: v1, kind: ConfigMap, namespace: default, \
        name: 'did-{{ request.userInfo.username }}-{{ to_lower(request.operation) }}'}";
    let orders = "{kinds: [ConfigMap], names: [order], operations: [UPDATE, DELETE]}";
    kanon.apply_policy(policy("orders", orders, generate))?;
    kanon.apply_policy(policy("evictions", "{kinds: [Pod/eviction]}", generate))?;
    kanon.create(config_map("order", "data: {size: small}"))?;
    eventually(|| kanon.create(crate::fixtures::pod("web", json!({})).to_string()))?;
    // This rule reads only the stored trigger, so an update that changes nothing is enough for it.
    kanon.create(config_map("bell", "data: {}"))?;
    let echo = "generate: {apiVersion: v1, kind: ConfigMap, namespace: default, name: echo}";
    kanon.apply_policy(policy("bells", "{kinds: [ConfigMap], names: [bell]}", echo))?;
    kanon.patch("ConfigMap", "bell", json!({}))?;
    uid(&kanon, "ConfigMap", "echo")?;
    eventually(|| {
        kanon.list("UpdateRequest", NAMESPACE)?.is_empty().then_some(()).context("busy")
    })?;
    kanon.delete("ConfigMap", "echo")?;
    kanon.create(GUARD)?;
    let send = |kanon: &Kanon, user: &str, method: &str, path: &str, body: Value| {
        let media =
            if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let headers = [
            ("content-type", media),
            ("impersonate-user", user),
            ("impersonate-group", "system:masters"),
        ];
        kanon.api().send(method, path, &headers, body.to_string())?.text()
    };
    let size = |size: &str| json!({ "data": { "size": size } });
    let dry = format!("{ORDER}?dryRun=All");
    eventually(|| {
        send(&kanon, "mallory", "PATCH", &dry, size("huge")).err().context("no guard yet")
    })?;
    let eviction =
        json!({ "apiVersion": "policy/v1", "kind": "Eviction", "metadata": { "name": "web" } });
    let evict = "/api/v1/namespaces/default/pods/web/eviction";
    let made = |kanon: &Kanon, expected: &[&str]| {
        eventually(|| {
            ensure!(kanon.list("UpdateRequest", NAMESPACE)?.is_empty(), "requests are left");
            Ok(())
        })?;
        let all = kanon.list("ConfigMap", "default")?;
        let names: Vec<_> =
            all.iter().filter_map(|it| text(it, "/metadata/name").strip_prefix("did-")).collect();
        ensure!(names == expected, "{names:?}");
        Ok(())
    };

    // Bob undoes what Alice did, so only the trigger's history shows that she did it.
    kanon.stop(Component::Background)?;
    assert!(send(&kanon, "mallory", "PATCH", ORDER, size("huge")).is_err());
    send(&kanon, "alice", "PATCH", ORDER, size("large"))?;
    send(&kanon, "bob", "PATCH", ORDER, size("small"))?;
    // One that changes nothing.
    assert!(send(&kanon, "mallory", "PATCH", ORDER, size("small")).is_err());
    assert!(
        send(&kanon, "mallory", "PATCH", &kanon.path("ConfigMap", "bell")?, json!({})).is_err()
    );
    kanon.run(Component::Background)?;
    made(&kanon, &["alice-update", "bob-update"])?;
    kanon.absent("ConfigMap", "echo")?;

    assert!(send(&kanon, "mallory", "PATCH", ORDER, size("huge")).is_err());
    send(&kanon, "carol", "PATCH", ORDER, size("medium"))?;
    made(&kanon, &["alice-update", "bob-update", "carol-update"])?;

    for (method, path, body) in [("DELETE", ORDER, json!({})), ("POST", evict, eviction)] {
        assert!(send(&kanon, "mallory", method, path, body.clone()).is_err());
        send(&kanon, "dave", method, path, body)?;
    }
    made(&kanon, &["alice-update", "bob-update", "carol-update", "dave-create", "dave-delete"])
}
