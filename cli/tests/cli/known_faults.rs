//! Kinds of fault that Kyverno is known to have, each in several shapes.

use serde_json::json;

use crate::Folder;

#[test]
fn an_exception_that_does_not_apply_hides_no_other() {
    let exception = |name: &str, resource: &str| {
        json!({"apiVersion": "kyverno.io/v2", "kind": "PolicyException", "metadata": {"name": name, "namespace": "a"}, "spec": {
            "exceptions": [{"policyName": "fruit", "ruleNames": ["has-owner"]}],
            "match": {"any": [{"resources": {"kinds": ["ConfigMap"]}}]},
            "conditions": {"all": [{"key": "{{request.object.metadata.name}}", "operator": "Equals", "value": resource}]},
        }})
    };
    for order in [["quince", "plum"], ["plum", "quince"]] {
        let folder = Folder::new()
            .with("e.yaml", format!("{}\n{}", exception("a", order[0]), exception("b", order[1])));
        assert_eq!(folder.results("-e e.yaml"), ["pass", "skip"]);
    }
}

#[test]
fn a_list_that_cannot_be_evaluated_is_an_error() {
    for action in [
        "validate: {foreach: [{list: 'length(`1`)', deny: {}}]}",
        "validate: {foreach: [{list: '[request.name]', foreach: [{list: 'abs(element)', deny: {}}]}]}",
        "mutate: {foreach: [{list: 'length(`1`)', patchStrategicMerge: {data: {a: b}}}]}",
    ] {
        assert_eq!(Folder::new().with_rule(action).results(""), ["error", "error"], "{action}");
    }
}

#[test]
fn a_condition_on_an_absent_field_skips() {
    for pattern in
        ["{data: {(owner): '?*', ripe: 'yes'}}", "{(data): {(owner): '?*'}, ripe: 'yes'}"]
    {
        let folder = Folder::new().with_rule(&format!("validate: {{pattern: {pattern}}}"));
        assert_eq!(folder.results(""), ["fail", "skip"], "{pattern}");
    }
}

#[test]
fn patching_init_containers_keeps_their_order() {
    let containers = ["a", "b", "c"].map(|name| json!({"name": name, "image": name}));
    let object = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"initContainers": containers}});
    for patch in [
        "[{name: c, image: x}]",
        "[{(image): b, stdin: true}]",
        "[{name: a, tty: true}, {name: c, tty: true}]",
        "[{(name): c, tty: true}, {(name): a, tty: true}]",
    ] {
        let policy = format!(
            "{{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: p}}, spec: {{rules: [{{name: r, \
             match: {{resources: {{kinds: [Pod]}}}}, mutate: {{patchStrategicMerge: {{spec: {{initContainers: {patch}}}}}}}}}]}}}}"
        );
        let folder =
            Folder::new().with("policy.yaml", policy).with("resources.yaml", object.to_string());
        let mutated = folder
            .kanon("apply policy.yaml -r resources.yaml -i")
            .expect(0, "pass: 1")
            .objects()
            .remove(0);
        let names: Vec<_> = mutated["spec"]["initContainers"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["name"])
            .collect();
        assert_eq!(names, ["a", "b", "c"], "{patch}");
    }
}
