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
const CONTROLLER: &str = "system:serviceaccount:kyverno:kyverno-background-controller";

fn send(kanon: &Kanon, user: &str, method: &str, path: &str, body: Value) -> Result<String> {
    let media = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
    let headers = [
        ("content-type", media),
        ("impersonate-user", user),
        ("impersonate-group", "system:masters"),
    ];
    kanon.api().send(method, path, &headers, body.to_string())?.text()
}

/// What follows `did-` in the names of ConfigMaps, once no request is left.
fn made(kanon: &Kanon) -> Result<Vec<String>> {
    eventually(|| {
        ensure!(kanon.list("UpdateRequest", NAMESPACE)?.is_empty(), "requests are left");
        Ok(())
    })?;
    let all = kanon.list("ConfigMap", "default")?;
    Ok(all
        .iter()
        .filter_map(|it| text(it, "/metadata/name").strip_prefix("did-"))
        .map(Into::into)
        .collect())
}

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
    let size = |size: &str| json!({ "data": { "size": size } });
    let dry = format!("{ORDER}?dryRun=All");
    eventually(|| {
        send(&kanon, "mallory", "PATCH", &dry, size("huge")).err().context("no guard yet")
    })?;
    let eviction =
        json!({ "apiVersion": "policy/v1", "kind": "Eviction", "metadata": { "name": "web" } });
    let evict = "/api/v1/namespaces/default/pods/web/eviction";
    let has_made = |kanon: &Kanon, expected: &[&str]| {
        let names = made(kanon)?;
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
    has_made(&kanon, &["alice-update", "bob-update"])?;
    kanon.absent("ConfigMap", "echo")?;

    assert!(send(&kanon, "mallory", "PATCH", ORDER, size("huge")).is_err());
    send(&kanon, "carol", "PATCH", ORDER, size("medium"))?;
    has_made(&kanon, &["alice-update", "bob-update", "carol-update"])?;

    for (method, path, body) in [("DELETE", ORDER, json!({})), ("POST", evict, eviction)] {
        assert!(send(&kanon, "mallory", method, path, body.clone()).is_err());
        send(&kanon, "dave", method, path, body)?;
    }
    has_made(&kanon, &["alice-update", "bob-update", "carol-update", "dave-create", "dave-delete"])
}

#[test]
fn each_stored_change_of_a_custom_resource_counts_and_a_pods_deletion_once() -> Result<()> {
    let kanon = Kanon::start(VALUES)?;
    let mut crd = definition("toys.example", "Top", "tops", "Namespaced", &["v1"]);
    let spec = json!({ "size": { "type": "integer" }, "extra": { "type": "object" }, "tag": { "type": "string" } });
    let properties = json!({ "spec": { "type": "object", "properties": spec } });
    let version = &mut crd["spec"]["versions"][0];
    version["schema"]["openAPIV3Schema"] = json!({ "type": "object", "properties": properties });
    version["subresources"] = json!({ "scale": { "specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size" } });
    kanon.apply_object(&crd)?;
    kanon.grant(
        Component::Background,
        "toys.example",
        &["tops", "tops/scale"],
        &["get", "list", "watch"],
    )?;
    eventually(|| kanon.api().get("/openapi/v3/apis/toys.example/v1"))?;
    let generate = "generate: {apiVersion: v1, kind: ConfigMap, namespace: default, \
        name: 'did-{{ request.userInfo.username }}-{{ request.uid }}'}";
    let matched = "{kinds: [Top, Top/scale], operations: [UPDATE]}";
    eventually(|| kanon.apply_policy(policy("tops", matched, generate)))?;
    kanon.apply_policy(policy("pods", "{kinds: [Pod], operations: [DELETE]}", generate))?;
    let unknown = "mutate: {patchStrategicMerge: {spec: {unknown: pruned}}}";
    kanon.apply_policy(policy("unknown", "{kinds: [Top]}", unknown))?;
    kanon.create(
        "{apiVersion: toys.example/v1, kind: Top, metadata: {name: red}, spec: {size: 1}}",
    )?;
    let mut pod = crate::fixtures::pod("web", json!({}));
    // Only a Pod on a node is given time to end.
    pod["spec"]["nodeName"] = "node".into();
    eventually(|| kanon.create(pod.to_string()))?;
    kanon.create(
        GUARD
            .replace("['']", "[toys.example]")
            .replace("configmaps, pods/eviction", "tops, tops/scale"),
    )?;

    let top = kanon.path("Top", "red")?;
    let scale = format!("{top}/scale");
    let patch = |user, path: &str, spec| send(&kanon, user, "PATCH", path, json!({ "spec": spec }));
    eventually(|| {
        patch("mallory", &format!("{top}?dryRun=All"), json!({})).err().context("no guard yet")
    })?;
    // The write that follows each denial is one that the rule passes by, so it is no rival.
    let denied = [(&scale, json!({ "replicas": 99 })), (&top, json!({ "extra": {} }))];
    for (number, (path, spec)) in denied.into_iter().enumerate() {
        assert!(patch("mallory", path, spec).is_err());
        patch(CONTROLLER, &top, json!({ "tag": number.to_string() }))?;
    }
    patch("alice", &scale, json!({ "replicas": 2 }))?;
    patch("bob", &top, json!({ "extra": {} }))?;
    patch("carol", &top, json!({ "tag": "new" }))?;
    let pod = kanon.path("Pod", "web")?;
    send(&kanon, "dave", "DELETE", &pod, json!({}))?;
    send(&kanon, "kubelet", "DELETE", &pod, json!({ "gracePeriodSeconds": 0 }))?;

    let done = made(&kanon)?;
    let users: Vec<_> = done.iter().filter_map(|it| it.split('-').next()).collect();
    assert_eq!(users, ["alice", "bob", "carol", "dave"]);
    Ok(())
}
