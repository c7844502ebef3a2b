//! Objects that are too heavy to parse: as triggers, as targets, and as what a user makes of a generated one.

use super::*;

const POLICY: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: walls}
spec:
  rules:
  - name: copy
    match: {any: [resources: {kinds: [NetworkPolicy], names: [trigger]}]}
    generate:
      {synchronize: true, apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, namespace: shop, name: wall,
       data: {spec: {podSelector: {}, policyTypes: [Ingress]}}}
  - name: types
    match: {any: [resources: {kinds: [NetworkPolicy], names: [trigger]}]}
    generate:
      {synchronize: true, apiVersion: v1, kind: ConfigMap, namespace: shop, name: types,
       data: {data: {first: '{{ request.object.spec.policyTypes[0] }}'}}}
";

const MARKING: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: marks}
spec:
  rules:
  - name: all
    match: {any: [resources: {kinds: [Namespace], names: [shop]}]}
    mutate:
      mutateExistingOnPolicyUpdate: true
      targets: [{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, namespace: shop, name: 't*'}]
      patchStrategicMerge: {metadata: {labels: {marked: 'yes'}}}
";

fn create(kanon: &Kanon, name: &str) -> Result<Value> {
    let metadata = json!({"namespace": "shop", "name": name});
    kanon.apply_object(&json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata, "spec": {}}))
}

/// 150 KB that take 6 MB once parsed.
fn make_heavy(kanon: &Kanon, name: &str) -> Result<Value> {
    let rules = vec![json!({"ports": [{"port": 80}]}); 4000];
    let patch = json!({"metadata": {"annotations": {"own": "note"}}, "spec": {"ingress": rules}});
    kanon.patch("NetworkPolicy", &format!("shop/{name}"), patch)
}

fn await_limit_in_status(kanon: &Kanon, policy: &str) -> Result<()> {
    eventually(|| {
        let status = kanon.get("ClusterPolicy", policy)?["status"].to_string();
        ensure!(status.contains("--maxLookupBytes"), "{status}");
        Ok(())
    })
}

#[test]
fn nothing_is_lost_or_left_open_and_the_status_names_the_limit() -> Result<()> {
    let mut kanon = Kanon::install(VALUES)?;
    kanon.run(Component::Webhook)?;
    let launch = Launch::deployed(&kanon, Component::Background)?;
    kanon.spawn(launch.flag("maxLookupBytes", 8 << 20))?.wait_ready()?;
    kanon.create_namespace("shop")?;
    kanon.apply_policy(POLICY)?;
    create(&kanon, "trigger")?;
    let wall = uid(&kanon, "NetworkPolicy", "shop/wall")?;

    uid(&kanon, "ConfigMap", "shop/types")?;
    make_heavy(&kanon, "wall")?;
    becomes(
        &kanon,
        "NetworkPolicy",
        "shop/wall",
        "/spec",
        json!({"podSelector": {}, "policyTypes": ["Ingress"]}),
    )?;
    assert_eq!(kanon.get("NetworkPolicy", "shop/wall")?["metadata"]["annotations"]["own"], "note");

    make_heavy(&kanon, "trigger")?;
    await_limit_in_status(&kanon, "walls")?;
    stay(&kanon, "NetworkPolicy", &[("shop/wall", &wall)])?;
    uid(&kanon, "ConfigMap", "shop/types")?;
    // This rule reads only the trigger's metadata, so it goes on.
    kanon.delete("NetworkPolicy", "shop/wall")?;
    assert_ne!(uid(&kanon, "NetworkPolicy", "shop/wall")?, wall);

    // It is listed after the heavy one.
    create(&kanon, "tunnel")?;
    kanon.apply_policy(MARKING)?;
    becomes(&kanon, "NetworkPolicy", "shop/tunnel", "/metadata/labels/marked", json!("yes"))?;
    await_limit_in_status(&kanon, "marks")?;

    kanon.delete("NetworkPolicy", "shop/trigger")?;
    eventually(|| kanon.absent("NetworkPolicy", "shop/wall"))?;

    // While no rule kept it in step it was its user's, and what cannot be read cannot be saved.
    let copy = POLICY
        .split("  - name: types")
        .next()
        .unwrap()
        .replace("[trigger]", "[tunnel]")
        .replace("walls", "once");
    kanon.apply_policy(copy.replace("synchronize: true", "generateExisting: true"))?;
    uid(&kanon, "NetworkPolicy", "shop/wall")?;
    let edited = make_heavy(&kanon, "wall")?;
    kanon.apply(copy.replace("synchronize: true", "generateExisting: true, synchronize: true"))?;
    await_limit_in_status(&kanon, "once")?;
    assert!(kanon.get("NetworkPolicy", "shop/wall")?["spec"] == edited["spec"]);
    Ok(())
}
