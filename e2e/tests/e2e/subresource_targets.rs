//! Mutate-existing rules write through the subresource that they name.

use Component::Background;
use e2e::*;

fn mutating(name: &str, targets: &str, path: &str, value: &str) -> String {
    format!(
        r#"
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata: {{name: {name}}}
spec:
  matchConstraints: {{resourceRules: [{{apiGroups: [''], apiVersions: [v1], resources: [configmaps], resourceNames: [go], operations: [CREATE]}}]}}
  evaluation: {{mutateExisting: {{enabled: true}}}}
  targetMatchConstraints: {{{targets}}}
  mutations: [{{patchType: JSONPatch, jsonPatch: {{expression: "[JSONPatch{{op: 'add', path: '{path}', value: {value}}}]"}}}}]"#
    )
}

#[test]
fn pods_are_resized_and_deployments_scaled_with_a_grant_on_the_subresource_alone() -> Result<()> {
    const CPU: &str = "/spec/containers/0/resources/requests/cpu";
    let kanon =
        Kanon::start("{cleanupController: {enabled: false}, reportsController: {enabled: false}}")?;
    kanon.create_namespace("shop")?;
    let spec = "{containers: [{name: app, image: nginx, resources: {requests: {cpu: 500m}}}]}";
    for name in ["listed", "chosen"] {
        kanon.create(format!("{{apiVersion: v1, kind: Pod, metadata: {{name: {name}, namespace: shop}}, spec: {spec}}}"))?;
    }
    kanon.create(format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web, namespace: shop, labels: {{app: web}}}},
          spec: {{replicas: 0, selector: {{matchLabels: {{app: web}}}}, template: {{metadata: {{labels: {{app: web}}}}, spec: {spec}}}}}}}"
    ))?;
    let listed = format!(
        "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {{name: listed}}
spec:
  rules:
  - name: resize
    match: {{resources: {{kinds: [ConfigMap], names: [go]}}}}
    mutate:
      targets: [{{apiVersion: v1, kind: Pod/resize, namespace: shop, name: listed}}]
      patchesJson6902: '[{{op: replace, path: {CPU}, value: 100m}}]'"
    );
    let chosen = mutating(
        "chosen",
        "expression: \"resource.Get('v1', 'pods', 'shop', 'chosen')\",
         resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [pods/resize]}]",
        CPU,
        "'100m'",
    );
    let scaled = mutating(
        "scaled",
        "objectSelector: {matchLabels: {app: web}},
         resourceRules: [{apiGroups: ['', apps], apiVersions: [v1], resources: [deployments/scale]}]",
        "/spec/replicas",
        "2",
    );
    assert_contains(kanon.refusal(&listed)?, "get,update for resource v1/Pod/resize (pods/resize)");
    assert_contains(kanon.refusal(&chosen)?, " update for resource v1/Pod/resize (pods/resize)");
    kanon.grant(Background, "", &["pods/resize"], &["get", "update"])?;
    kanon.grant(Background, "apps", &["deployments/scale"], &["get", "update"])?;
    for policy in [listed, chosen, scaled] {
        kanon.apply_policy(policy)?;
    }
    kanon.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: go}}")?;
    eventually(|| {
        for name in ["shop/listed", "shop/chosen"] {
            ensure!(text(&kanon.get("Pod", name)?, CPU) == "100m", "{name} is not resized");
        }
        ensure!(kanon.get("Deployment", "shop/web")?["spec"]["replicas"] == 2);
        Ok(())
    })
}
