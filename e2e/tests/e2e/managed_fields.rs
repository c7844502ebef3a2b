//! The webhook leaves `managedFields` unparsed where it can, and no rule notices.

use e2e::*;

#[test]
fn a_rule_that_reads_managed_fields_gets_them() -> Result<()> {
    let mut kanon = Kanon::install("{}")?;
    kanon.spawn(Launch::deployed(&kanon, Component::Webhook)?)?.wait_ready()?;
    let policy = |name: &str, action: &str| {
        format!(
            "{{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: {name}}}, spec: {{rules: [
              {{name: r, match: {{any: [resources: {{kinds: [ConfigMap], names: ['by-*']}}]}}, {action}}}]}}}}"
        )
    };
    let create = |manager: &str| {
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "b"},
            "metadata": {"name": format!("by-{manager}"), "namespace": "default"}});
        kanon.post(&map, &format!("fieldManager={manager}"))
    };
    kanon.apply_policy(policy(
        "other",
        "validate: {failureAction: Enforce, pattern: {data: {a: b}}}",
    ))?;
    assert_eq!(create("anyone")?.status, 201);

    let only_flux =
        "validate: {failureAction: Enforce, pattern: {metadata: {managedFields: [manager: flux]}}}";
    let noted = "mutate: {patchStrategicMerge: {data: {by: '{{ request.object.metadata.managedFields[0].manager }}'}}}";
    kanon.apply_policy(policy("only-flux", only_flux))?;
    kanon.apply_policy(policy("noted", noted))?;
    assert_contains(create("helm")?.body, "/metadata/managedFields/0/manager/");
    assert_eq!(create("flux")?.json()?["data"]["by"], "flux");
    Ok(())
}
