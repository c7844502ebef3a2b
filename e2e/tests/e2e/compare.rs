//! `kanon compare`, on the public library and on a cluster.

mod changes;
mod seeded;

use e2e::*;

use crate::fixtures::command_line;

const OBJECTS: &str = "
{apiVersion: v1, kind: ConfigMap, metadata: {name: owners, namespace: default}, data: {current: ann, former: bo}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, namespace: default, labels: {owner: ann}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: default}, data: {key: aGlkZGVu}}
";

fn policy(owner: &str) -> String {
    format!(
        "{{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: owned}}, spec: {{rules: [{{name: owned,
          match: {{any: [{{resources: {{kinds: [ServiceAccount, Secret]}}}}]}},
          context: [{{name: owners, configMap: {{name: owners, namespace: default}}}}],
          validate: {{failureAction: Enforce, pattern: {{metadata: {{labels: {{owner: '{owner}'}}}}}}}}}}]}}}}"
    )
}

#[test]
fn a_cluster_gives_the_objects_and_the_look_ups() -> Result<()> {
    let cluster = Cluster::without_controllers()?;
    cluster.apply(OBJECTS)?;
    for (file, owner) in [
        ("old", "{{ owners.data.current }}"),
        ("same", "ann"),
        ("other", "{{ owners.data.former }}"),
    ] {
        std::fs::write(cluster.dir().join(file), policy(owner))?;
    }
    let (code, printed) =
        command_line(&cluster, &["compare", "old", "other", "--cluster", "--count=0"])?;
    assert_contains(&printed, "# OLD admits this request, and NEW denies it.");
    assert_contains(&printed, "owner: ann");
    assert_eq!(code, 1);

    // They are the same only with this cluster's ConfigMap.
    let arguments = ["compare", "old", "same", "--count=100", "--save-inputs=inputs", "--cluster"];
    let (code, printed) = command_line(&cluster, &arguments)?;
    assert_contains(&printed, "1 given and 100 derived");
    assert_eq!(code, 0);
    assert!(!read(cluster.dir().join("inputs"))?.contains("aGlkZGVu"));
    assert_eq!(command_line(&cluster, &arguments[..3])?.0, 1);

    let copies = "{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: copies}, spec: {rules: [{name: r,
      match: {any: [{resources: {kinds: [ServiceAccount]}}]},
      context: [{name: key, apiCall: {urlPath: /api/v1/namespaces/default/secrets/key, jmesPath: data.key}}],
      mutate: {patchStrategicMerge: {metadata: {annotations: {key: '{{ key }}'}}}}}]}}";
    std::fs::write(cluster.dir().join("copies"), copies)?;
    std::fs::write(cluster.dir().join("fixed"), copies.replace("{{ key }}", "none"))?;
    let printed = command_line(&cluster, &["compare", "fixed", "copies", "--cluster"])?.1;
    assert_contains(&printed, "path: /metadata/annotations");
    assert!(!printed.contains("aGlkZGVu"), "{printed}");
    Ok(())
}
