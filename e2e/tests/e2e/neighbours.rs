//! One namespace's costly work does not hold up another's in the background and reports controllers.

use e2e::*;

const BUSY_OBJECTS: usize = 60;

/// Both rules compare every host with every other.
const POLICY: &str = r#"
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: hosts}
spec:
  rules:
  - name: unique
    match: {any: [resources: {kinds: [ConfigMap], names: [hosts-*]}]}
    validate:
      cel:
        variables: [{name: hosts, expression: "object.data.hosts.split(',')"}]
        expressions:
        - {expression: "variables.hosts.all(a, variables.hosts.exists_one(b, a == b))"}
---
apiVersion: policies.kyverno.io/v1
kind: GeneratingPolicy
metadata: {name: hosts}
spec:
  evaluation: {synchronize: {enabled: true}, generateExisting: {enabled: true}}
  matchConstraints:
    objectSelector: {matchLabels: {has: hosts}}
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}]
  variables: [{name: hosts, expression: "object.data.hosts.split(',')"}]
  matchConditions: [{name: unique, expression: "variables.hosts.all(a, variables.hosts.exists_one(b, a == b))"}]
  generate:
  - expression: >-
      generator.Apply(object.metadata.namespace,
        [{'apiVersion': dyn('v1'), 'kind': dyn('LimitRange'), 'metadata': dyn({'name': object.metadata.name})}])
"#;

#[test]
fn a_namespace_that_is_listed_after_a_costly_one_does_not_wait_for_it() -> Result<()> {
    let mut kanon = Kanon::install("")?;
    for (namespace, objects, hosts) in [("busy", BUSY_OBJECTS, 400), ("calm", 1, 2)] {
        kanon.create_namespace(namespace)?;
        let hosts: Vec<_> = (0..hosts).map(|number| format!("host-{number}")).collect();
        for number in 0..objects {
            let metadata = json!({"namespace": namespace, "name": format!("hosts-{number}"), "labels": {"has": "hosts"}});
            kanon.apply_object(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"hosts": hosts.join(",")}}))?;
        }
    }
    kanon.apply(POLICY)?;
    for (component, made) in
        [(Component::Reports, "PolicyReport"), (Component::Background, "LimitRange")]
    {
        kanon.run(component)?;
        let calm =
            eventually(|| kanon.list(made, "calm")?.pop().context("the neighbour still waits"))?;
        let version = |it: &Value| text(it, "/metadata/resourceVersion").parse::<u64>().unwrap();
        let done =
            kanon.list(made, "busy")?.iter().filter(|it| version(it) < version(&calm)).count();
        assert!(done < BUSY_OBJECTS / 2, "the neighbour's {made} came after {done} others");
        eventually(|| kanon.list(made, "busy")?.pop().context("the costly work is not done"))?;
        kanon.kill(component);
    }
    Ok(())
}
