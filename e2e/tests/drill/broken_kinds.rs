//! A part of the API is dead, or a stored policy is nonsense.

use e2e::*;

use crate::stage::{Stage, definition, forbidding, policy};

const DEAD_API: &str = "
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.gauges.example}
spec:
  group: gauges.example
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {namespace: default, name: absent}
";

fn await_status(kanon: &Kanon, name: &str, wanted: &str) -> Result<()> {
    eventually(|| {
        let status = &kanon.get("ClusterPolicy", name)?["status"];
        ensure!(status["policyStatus"] == wanted, "{name}: {status}");
        Ok(())
    })
}

#[test]
fn the_other_policies_are_untouched() -> Result<()> {
    let mut stage = Stage::start([1; 4])?;
    let kanon = &stage.kanon;
    kanon.apply(DEAD_API)?;

    let tops = definition("Top", "Namespaced");
    kanon.apply_object(&tops)?;
    kanon.apply_policy(forbidding("tops").replace("ConfigMap", "Top"))?;
    let policies = "mutatingpolicies.policies.kyverno.io";
    let mut removed = kanon.get("CustomResourceDefinition", policies)?;
    removed["metadata"] = json!({"name": policies});
    for name in ["tops.toys.example", policies] {
        kanon.delete("CustomResourceDefinition", name)?;
        eventually(|| kanon.absent("CustomResourceDefinition", name))?;
    }
    await_status(kanon, "tops", "unschedulable")?;

    // As if stored while no webhook looked. The leader puts the configuration back, ever more slowly.
    let deep = (0..100).fold(json!("x"), |inner, _| json!({"a": inner}));
    for (name, rule) in [
        ("mistyped", json!({"preconditions": 7, "validate": {"deny": {}}})),
        ("unparsable", json!({"validate": {"message": "{{ [ }}", "pattern": deep}})),
    ] {
        eventually(|| {
            let guard = "kyverno-policy-validating-webhook-cfg";
            kanon.patch("ValidatingWebhookConfiguration", guard, json!({"webhooks": []}))?;
            kanon.apply_object(&policy(name, rule.clone()))
        })?;
    }

    // All of it must also do no harm to a process that starts.
    for component in Component::ALL {
        let launch = stage.launch(component)?;
        stage.kanon.spawn(launch)?.wait_ready()?;
        stage.kanon.take(component).unwrap().stop()?;
    }
    let kanon = &stage.kanon;
    await_status(kanon, "mistyped", "unschedulable")?;
    await_status(kanon, "unparsable", "unschedulable")?;
    await_status(kanon, "kites", "active")?;

    kanon.apply_object(&tops)?;
    kanon.apply_object(&removed)?;
    await_status(kanon, "tops", "active")?;
    let top = "{apiVersion: toys.example/v1, kind: Top, metadata: {name: tops, namespace: shop}}";
    assert_contains(kanon.refusal(top)?, "It is forbidden.");
    kanon.apply_policy(
        "{apiVersion: policies.kyverno.io/v1, kind: MutatingPolicy, metadata: {name: spin}, spec: {
          matchConstraints: {resourceRules: [{apiGroups: [toys.example], apiVersions: [v1], resources: [tops], operations: [CREATE]}]},
          mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: 'Object{spins: true}'}}]}}",
    )?;
    assert_eq!(kanon.create(top.replace("name: tops", "name: red"))?["spins"], true);
    stage.load.check_no_failure()?;
    stage.finish()
}
