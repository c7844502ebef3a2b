//! What a cluster-wide rule does in a namespace is beyond that namespace's policies and editors.

use super::*;

const OPEN: &str = "patchStrategicMerge: {spec: {ingress: [{}]}}";

fn namespaced(name: &str, resources: &str, rest: &str) -> String {
    policy(name, resources, rest)
        .replace("ClusterPolicy, metadata: {", "Policy, metadata: {namespace: default, ")
}

#[test]
fn a_synchronized_object_comes_back_as_its_rule_renders_it() -> Result<()> {
    let mut kanon = Kanon::start(VALUES)?;
    let generate = |name, kind, data| {
        let generate = format!(
            "generate: {{synchronize: true, generateExisting: true, {kind}, name: {name}, namespace: default, data: {data}}}"
        );
        kanon.apply_policy(policy(name, "{kinds: [Namespace], names: [default]}", &generate))
    };
    let closed = json!({ "podSelector": {}, "policyTypes": ["Ingress"] });
    generate(
        "deny",
        "apiVersion: networking.k8s.io/v1, kind: NetworkPolicy",
        json!({ "spec": closed }),
    )?;
    generate("rules", "apiVersion: v1, kind: ConfigMap", json!({ "data": { "a": "b" } }))?;
    // Only its settled state counts, in which it is sealed.
    let settles = |kanon: &Kanon, after: &Value| {
        eventually(|| {
            let stored = kanon.get("NetworkPolicy", "deny")?;
            let seal = text(&stored, "/metadata/annotations/kanon.io~1seal");
            ensure!(
                stored != *after && seal.contains("content") && stored["spec"] == closed,
                "{stored}"
            );
            Ok(stored)
        })
    };
    let first = settles(&kanon, &Value::Null)?;

    let target =
        "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, name: deny, namespace: default}";
    let opens = format!("mutate: {{targets: [{target}], {OPEN}}}");
    kanon.apply_policy(namespaced("later", "{kinds: [ConfigMap], names: [go]}", &opens))?;
    kanon.create(config_map("go", "data: {}"))?;
    let second = settles(&kanon, &first)?;

    kanon.apply_policy(namespaced(
        "opens",
        "{kinds: [NetworkPolicy]}",
        &format!("mutate: {{{OPEN}}}"),
    ))?;
    let denies = "validate: {failureAction: Enforce, deny: {}}";
    kanon.apply_policy(namespaced(
        "denies",
        "{kinds: [NetworkPolicy], operations: [CREATE]}",
        denies,
    ))?;
    kanon.delete("NetworkPolicy", "deny")?;
    let third = settles(&kanon, &second)?;

    // An editor takes the seal off, and leaves no field manager to show the change.
    kanon.stop(Component::Background)?;
    let unsealed = json!({ "metadata": { "annotations": { "kanon.io/seal": null } }, "spec": { "ingress": [{}] } });
    kanon.patch("NetworkPolicy", "deny", unsealed)?;
    let managers = json!({ "metadata": { "managedFields": third["metadata"]["managedFields"] } });
    let hidden = kanon.patch("NetworkPolicy", "deny", managers)?;
    kanon.run(Component::Background)?;
    settles(&kanon, &hidden)?;

    kanon.patch("ConfigMap", "rules", json!({ "immutable": true, "data": { "a": "mine" } }))?;
    becomes(&kanon, "ConfigMap", "rules", "/data/a", json!("b"))
}

#[test]
fn what_a_tenants_rule_writes_triggers_cluster_wide_rules() -> Result<()> {
    let kanon = Kanon::start(VALUES)?;
    for (name, synchronize) in [("watched", true), ("requested", false)] {
        let generate = format!(
            "generate: {{synchronize: {synchronize}, apiVersion: v1, kind: ConfigMap, namespace: default, \
             name: '{name}-{{{{ request.object.metadata.name }}}}'}}"
        );
        kanon.apply_policy(policy(
            name,
            "{kinds: [ConfigMap], selector: {matchLabels: {open: 'yes'}}}",
            &generate,
        ))?;
    }
    kanon.create(config_map("mutated", "data: {}"))?;
    let posing =
        json!({ "metadata": { "labels": { "generate.kyverno.io/policy-namespace": "default" } } });
    kanon.patch("ConfigMap", "mutated", posing)?;
    let label = "{metadata: {labels: {open: 'yes'}}}";
    let target = "apiVersion: v1, kind: ConfigMap, namespace: default";
    for (name, body) in [
        ("makes", format!("generate: {{{target}, name: made, data: {label}}}")),
        (
            "mutates",
            format!(
                "mutate: {{targets: [{{{target}, name: mutated}}], patchStrategicMerge: {label}}}"
            ),
        ),
    ] {
        kanon.apply_policy(namespaced(name, "{kinds: [ConfigMap], names: [go]}", &body))?;
    }
    kanon.create(config_map("go", "data: {}"))?;
    let made = ["watched-made", "watched-mutated", "requested-made", "requested-mutated"];
    made.iter().try_for_each(|name| uid(&kanon, "ConfigMap", name).map(drop))
}
