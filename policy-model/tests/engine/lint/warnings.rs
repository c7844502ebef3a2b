//! What is valid, and likely not meant.

use super::*;

#[test]
fn what_is_likely_not_meant_draws_a_warning() {
    for (rule, code, part) in [
        (
            "match: {resources: {kinds: [Pod, Job]}}, validate: {pattern: {spec: {=(hostPID): false}}}",
            "never-fails",
            "every Job",
        ),
        (
            "validate: {foreach: [{list: '{{ request.object.spec.volumes }}', deny: {}}]}",
            "never-matches",
            "without {{ }}",
        ),
        (
            "exclude: {resources: {namespaces: ['*']}}, validate: {deny: {}}",
            "never-matches",
            "excludes every",
        ),
        (
            "match: {resources: {kinds: [Pod], operations: [CREATE]}}, validate: {deny: {}}, preconditions: [{key: '{{ request.operation }}', operator: Equals, value: DELETE}]",
            "never-matches",
            "this operation",
        ),
        (
            "validate: {deny: {conditions: [{key: request.name, operator: NotEquals, value: a}]}}",
            "no-effect",
            "{{ }}",
        ),
        (
            "mutate: {patchesJson6902: '[{op: add, path: /spec/hostname, value: \"a{{ request.object.spec.hostname }}\"}]'}",
            "not-idempotent",
            "again",
        ),
        (
            "generate: {apiVersion: v1, kind: Secret, name: a, namespace: a, clone: {name: b, namespace: b}}",
            "needs-permission",
            "get secrets",
        ),
        (
            "match: {all: [{resources: {kinds: [Pod]}}, {resources: {kinds: [Job]}}]}, validate: {deny: {}}",
            "never-matches",
            "`any`",
        ),
        (
            "exclude: {any: [{resources: {kinds: [Pod]}}]}, validate: {deny: {}}",
            "never-matches",
            "excludes every",
        ),
        (
            "match: {resources: {kinds: [Node], namespaces: [a]}}, validate: {deny: {}}",
            "never-matches",
            "no namespace",
        ),
        (
            "match: {resources: {kinds: [Pod], operations: [CONNECT]}}, validate: {deny: {}}",
            "never-matches",
            "CONNECT",
        ),
        (
            "preconditions: [{key: request.name, operator: Equals, value: a}], validate: {deny: {}}",
            "never-matches",
            "{{ }}",
        ),
        (
            "validate: {deny: {conditions: {any: [{key: request.name, operator: Equals, value: a}]}}}",
            "never-fails",
            "{{ }}",
        ),
        ("validate: {pattern: {spec: {(hostPID): false}}}", "never-fails", "demands nothing"),
        (
            "validate: {anyPattern: [{spec: {hostPID: false}}, {spec: {=(os): '*'}}]}",
            "never-fails",
            "demands nothing",
        ),
        (
            "mutate: {patchesJson6902: '[{op: add, path: /spec/volumes/-, value: {name: a}}]'}",
            "not-idempotent",
            "adds another",
        ),
        (
            "mutate: {patchStrategicMerge: {spec: {hostname: 'a-{{ request.object.spec.hostname }}'}}}",
            "not-idempotent",
            "again",
        ),
        (
            "context: [{name: a, apiCall: {urlPath: '/api/v1/nodes/{{ request.name }}'}}], validate: {deny: {}}",
            "needs-permission",
            "get nodes",
        ),
    ] {
        assert_finds(&[document(rule)], code, part);
    }
    let appending = mutating("[JSONPatch{op: 'add', path: '/spec/volumes/-', value: {}}]");
    assert_finds(&[appending], "not-idempotent", "adds another");
}

#[test]
fn a_pod_rule_is_told_which_containers_it_leaves_out() {
    let missed = |policy: Value| {
        let found = Linter::new(&NoLookups).check(&policy);
        found
            .into_iter()
            .map(|it| it.message.rsplit("not ").next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    let pattern = |spec: &str| document(&format!("validate: {{pattern: {{spec: {{{spec}}}}}}}"));
    assert_eq!(
        missed(pattern("containers: [{image: a}]")),
        ["initContainers or ephemeralContainers"]
    );
    assert_eq!(
        missed(pattern("containers: [{resources: {limits: {cpu: '?*'}}}]")),
        ["initContainers"]
    );
    assert_eq!(missed(validating("variables.all.all(c, c.image == 'a')")), ["ephemeralContainers"]);
    assert!(missed(pattern("containers: [{livenessProbe: {periodSeconds: '>0'}}]")).is_empty());
    let none_of = "!object.spec.containers.exists(c, c.tty)";
    assert_eq!(
        missed(cel("ValidatingPolicy", json!({"validations": [{"expression": none_of}]}))).len(),
        1
    );
    assert!(missed(pattern("^(containers): [{image: a}]")).is_empty());
}

#[test]
fn two_mutations_conflict_only_if_they_surely_meet() {
    let setting = |name: &str, fields: &str, value: &str| {
        let mut policy =
            document(&format!("{fields} mutate: {{patchStrategicMerge: {{spec: {{{value}}}}}}}"));
        policy["metadata"]["name"] = json!(name);
        policy
    };
    let first = || setting("first", "", "hostname: a");
    assert_finds(&[first(), setting("p", "", "hostname: b")], "conflicting", "first/r to \"a\"");
    assert_finds(
        &[first(), mutating("Object{spec: Object.spec{hostname: 'b'}}")],
        "conflicting",
        "spec.hostname",
    );
    let within =
        |namespace| format!("match: {{resources: {{kinds: [Pod], namespaces: [{namespace}]}}}},");
    for pair in [
        [first(), setting("p", "", "hostname: a")],
        [first(), setting("p", "", "+(hostname): b")],
        [first(), setting("p", "", "(hostPID): true, hostname: b")],
        [setting("first", &within("a"), "hostname: a"), setting("p", &within("b"), "hostname: b")],
    ] {
        assert_eq!(lint(&pair), [""; 0]);
    }
}

#[test]
fn an_exception_is_held_against_the_policies_before_it() {
    let exception = |group: &str, spec: Value| json!({"apiVersion": group, "kind": "PolicyException", "metadata": {"name": "e"}, "spec": spec});
    let for_rule = |policy, rule| {
        exception(
            "kyverno.io/v2",
            json!({"exceptions": [{"policyName": policy, "ruleNames": [rule]}], "match": {}}),
        )
    };
    let for_policy = |kind| {
        exception("policies.kyverno.io/v1", json!({"policyRefs": [{"kind": kind, "name": "c"}]}))
    };
    let with = |exception| [denying("request.name"), validating("object.kind == 'a'"), exception];
    assert_eq!(lint(&with(for_rule("p", "autogen-r"))), [""; 0]);
    assert_eq!(lint(&with(for_policy("ValidatingPolicy"))), [""; 0]);
    assert_finds(&with(for_rule("p", "autogen_r")), "unknown-rule", "`autogen-r`");
    assert_finds(&with(for_rule("P", "r")), "unknown-rule", "`p`");
    assert_finds(&with(for_policy("MutatingPolicy")), "unknown-rule", "`ValidatingPolicy`");
}
