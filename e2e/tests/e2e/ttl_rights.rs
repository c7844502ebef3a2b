//! Who may add or shorten a TTL.

use e2e::*;

const TTL: &str = "cleanup.kyverno.io/ttl";
const PROPAGATION: &str = "cleanup.kyverno.io/propagation-policy";

/// Anyone may write, and the group `owners` may also delete.
const RBAC: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: write}
rules: [{apiGroups: [''], resources: [configmaps, namespaces, services/status], verbs: [get, create, patch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: write}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: write}
subjects: [{kind: Group, name: 'system:authenticated'}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: owners}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: Group, name: owners}]
";
const POLICY: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: expire}
spec:
  rules:
  - name: fixed
    match: {any: [resources: {kinds: [ConfigMap], names: ['scratch*']}]}
    mutate: {patchStrategicMerge: {metadata: {labels: {+(cleanup.kyverno.io/ttl): 2h}}}}
  - name: dated
    match: {any: [resources: {kinds: [ConfigMap], names: [dated]}]}
    mutate:
      patchStrategicMerge:
        metadata:
          labels: {cleanup.kyverno.io/ttl: \"{{ replace_all(time_add(time_now_utc(), '1h'), ':', '') }}\"}
";

/// Sends a dry run with this metadata. Returns the refusal, or nothing if it is admitted.
fn write(kanon: &Kanon, group: &str, path: &str, metadata: Value) -> Result<String> {
    let is_new = metadata.get("name").or(metadata.get("generateName")).is_some();
    let (method, media) = if is_new {
        ("POST", "application/json")
    } else {
        ("PATCH", "application/merge-patch+json")
    };
    let headers =
        [("impersonate-user", "alice"), ("impersonate-group", group), ("content-type", media)];
    let body = json!({"metadata": metadata}).to_string();
    let reply = kanon.api().send(method, &format!("/api/v1/{path}?dryRun=All"), &headers, body)?;
    Ok(if reply.status < 300 { String::new() } else { reply.body })
}

#[test]
fn a_ttl_takes_the_right_to_delete_unless_a_policy_sets_it() -> Result<()> {
    let mut kanon =
        Kanon::start("{cleanupController: {enabled: false}, reportsController: {enabled: false}}")?;
    kanon.apply(RBAC)?;
    kanon.apply_policy(POLICY)?;
    for (name, ttl, propagation) in
        [("day", "1d", "Orphan"), ("unreadable", "1mo", ""), ("misspelt", "1d", "orphan")]
    {
        let metadata =
            json!({"name": name, "labels": {TTL: ttl}, "annotations": {PROPAGATION: propagation}});
        kanon.apply_object(
            &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}),
        )?;
    }
    kanon.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: plain}}")?;
    kanon.create(
        "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {clusterIP: None}}",
    )?;

    let ttl = |value: &str| json!({"labels": {TTL: value}});
    let propagation = |value: Value| json!({"annotations": {PROPAGATION: value}});
    let collection = || "namespaces/default/configmaps".to_owned();
    let maps = |name: &str| format!("{}/{name}", collection());
    let refused = [
        (maps("plain"), ttl("1h")),
        (maps("day"), ttl("23h")),
        (maps("day"), ttl("2020-01-01")),
        (maps("day"), propagation(json!("Foreground"))),
        (maps("day"), propagation(Value::Null)),
        (maps("unreadable"), ttl("1w")),
        (maps("misspelt"), propagation(json!("Orphan"))),
        (collection(), json!({"name": "new", "labels": {TTL: "1h"}})),
        (collection(), json!({"generateName": "new-", "labels": {TTL: "1h"}})),
        (collection(), json!({"name": "scratch", "labels": {TTL: "1h"}})),
        ("namespaces/default/services/web/status".into(), ttl("1h")),
        ("namespaces/default".into(), ttl("1h")),
    ];
    for (path, metadata) in &refused {
        let refusal = write(&kanon, "others", path, metadata.clone())?;
        assert!(refusal.contains("takes the right to delete"), "{path} {metadata}: {refusal}");
        assert_eq!(write(&kanon, "owners", path, metadata.clone())?, "", "{path} {metadata}");
    }
    assert_contains(
        write(&kanon, "others", &maps("plain"), ttl("1h"))?,
        r#"delete configmaps \"plain\" in the namespace default, and alice lacks it"#,
    );
    // No mutate rule runs there.
    let scratch = json!({"name": "scratch", "labels": {TTL: "2h"}});
    assert_contains(
        write(&kanon, "others", "namespaces/kube-system/configmaps", scratch)?,
        "lacks",
    );
    for (path, metadata) in [
        (maps("day"), ttl("2d")),
        (maps("day"), ttl("2999-01-01")),
        (maps("plain"), ttl("1mo")),
        (collection(), json!({"name": "scratch"})),
        (collection(), json!({"generateName": "scratch-"})),
        (collection(), json!({"name": "dated"})),
    ] {
        assert_eq!(write(&kanon, "others", &path, metadata.clone())?, "", "{path} {metadata}");
    }

    // An outage stops only the writes that might be refused.
    kanon.delete("ClusterPolicy", "expire")?;
    eventually(|| {
        let mutating = "kyverno-resource-mutating-webhook-cfg";
        let stored = kanon.get("MutatingWebhookConfiguration", mutating)?;
        ensure!(!stored["webhooks"].to_string().contains("configmaps"));
        Ok(())
    })?;
    kanon.kill(Component::Webhook);
    // The API server's own copy of that configuration may be behind.
    eventually(|| {
        let refusal = write(&kanon, "owners", &maps("plain"), ttl("1h"))?;
        ensure!(refusal.is_empty(), "{refusal}");
        Ok(())
    })?;
    assert_contains(write(&kanon, "others", &maps("plain"), ttl("1h"))?, "failed calling webhook");
    assert_eq!(write(&kanon, "others", &maps("day"), json!({"labels": {"a": "b"}}))?, "");
    assert_eq!(write(&kanon, "others", &maps("day"), json!({"labels": {TTL: null}}))?, "");
    let background = "--as=system:serviceaccount:kyverno:kyverno-background-controller";
    kanon.kubectl(&[background, "label", "configmap", "plain", &format!("{TTL}=1h")])?;
    // It copies the labels of a Pod's template to a claim that it may not delete.
    let volumes = "--as=system:serviceaccount:kube-system:ephemeral-volume-controller";
    let claim = format!(
        "{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: tmp, labels: {{{TTL}: 1h}}}},
          spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}}}"
    );
    kanon.kubectl_with_input(&[volumes, "create", "--validate=false", "-f-"], &claim).map(drop)
}
