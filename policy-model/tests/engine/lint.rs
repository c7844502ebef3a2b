//! What holds for all of lint's checks, and the policies that their tests build on.

mod errors;
mod spelt_out;
mod warnings;

use super::*;

const ALL_CONTAINERS: &str =
    "request.object.spec.[containers, initContainers, ephemeralContainers][]";

/// Each finding as `code: message; help`, less those about other containers.
fn lint(documents: &[Value]) -> Vec<String> {
    let mut linter = Linter::new(&NoLookups);
    let found = documents.iter().flat_map(|it| linter.check(it));
    let found = found.filter(|it| it.code != Code::MissedContainers);
    let line = |it: Diagnostic| {
        format!("{}: {}; {}", it.code.name(), it.message, it.help.unwrap_or_default())
    };
    found.map(line).collect()
}

#[track_caller]
fn assert_finds(documents: &[Value], code: &str, part: &str) {
    let found = lint(documents);
    let is_right = matches!(&*found, [only] if only.starts_with(code) && only.contains(part));
    assert!(is_right, "wanted {code} with {part:?} for {}, got {found:#?}", json!(documents));
}

fn denying(expression: &str) -> Value {
    let mut policy = document("validate: {deny: {conditions: [{operator: Equals, value: a}]}}");
    policy["spec"]["rules"][0]["validate"]["deny"]["conditions"][0]["key"] =
        json!(format!("{{{{ {expression} }}}}"));
    policy
}

fn cel(kind: &str, fields: Value) -> Value {
    let mut policy = json!({"apiVersion": "policies.kyverno.io/v1", "kind": kind, "metadata": {"name": "c"}, "spec": {
        "matchConstraints": {"resourceRules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["pods"]},
        ]},
    }});
    document::overlay(&mut policy, &json!({"spec": fields}));
    policy
}

fn validating(expression: &str) -> Value {
    let all = "object.spec.containers + object.spec.?initContainers.orValue([])";
    let fields = json!({"variables": [{"name": "all", "expression": all}], "validations": [{"expression": expression}]});
    cel("ValidatingPolicy", fields)
}

fn mutating(expression: &str) -> Value {
    let (sort, field) = match expression.starts_with('[') {
        true => ("JSONPatch", "jsonPatch"),
        false => ("ApplyConfiguration", "applyConfiguration"),
    };
    cel(
        "MutatingPolicy",
        json!({"mutations": [{"patchType": sort, field: {"expression": expression}}]}),
    )
}

#[test]
fn sound_policies_draw_nothing() {
    let policies = [
        denying("request.object.spec.securityContext.runAsUser || `0`"),
        denying("(request.object.metadata.labels || `{}`).anything"),
        denying("request.oldObject == null"),
        document(
            "context: [{name: a, apiCall: {urlPath: /api/v1/namespaces/a/status, jmesPath: status.phase}}], validate: {deny: {}}",
        ),
        document(
            "mutate: {patchesJson6902: '[{op: add, path: /spec/volumes, value: []}, {op: add, path: /spec/volumes/-, value: {}}]'}",
        ),
        denying("request.object.spec.containers[{{ length(request.name) }}].name"),
        document(
            "match: {resources: {kinds: [Pod, Deployment]}}, validate: {pattern: {spec: {=(replicas): '>1', =(hostPID): 'false'}}}",
        ),
        document("match: {resources: {kinds: ['*']}}, validate: {pattern: {anything: a}}"),
        document(
            "validate: {message: '{{ element.name }}', foreach: [{list: request.object.spec.volumes, deny: {}}]}",
        ),
        document("mutate: {patchStrategicMerge: {spec: {volumes: [{name: a, $patch: delete}]}}}"),
        validating("object.metadata.labels.all(key, key.startsWith('a'))"),
        validating("object.spec.containers.all(at, c, c.name != string(at))"),
    ];
    policies
        .into_iter()
        .for_each(|policy| assert_eq!(lint(std::slice::from_ref(&policy)), [""; 0], "{policy}"));
}

#[test]
fn every_fault_of_a_policy_is_found_at_once() {
    let mut policy = validating("objcet.a");
    policy["spec"]["validations"]
        .as_array_mut()
        .unwrap()
        .extend([json!({"expression": "1 +"}), json!({"expression": "object.sepc"})]);
    let mut codes: Vec<_> =
        lint(&[policy]).iter().map(|it| it.split(':').next().unwrap().to_owned()).collect();
    codes.sort();
    assert_eq!(codes, ["invalid", "unknown-field", "unknown-variable"]);
}

#[test]
fn an_annotation_silences_a_code_unless_the_policy_would_be_refused() {
    let allowing = |mut policy: Value, codes: &str| {
        policy["metadata"]["annotations"] = json!({Linter::ANNOTATION: codes});
        [policy]
    };
    let misspelt = || denying("request.object.sepc");
    assert_eq!(lint(&allowing(misspelt(), "never-fails, unknown-field")), [""; 0]);
    assert_finds(&allowing(misspelt(), "wrong-type"), "unknown-field", "`spec`");
    assert_finds(
        &allowing(denying("request.name"), "unknown-feild"),
        "no-effect",
        "`unknown-field`",
    );
    assert_finds(
        &allowing(denying("requst.name"), "unknown-variable"),
        "unknown-variable",
        "`request`",
    );
}

#[test]
fn a_context_entry_is_fatal_only_if_its_error_would_reach_the_rule() {
    for (fields, read, always_errs) in
        [("", "sizes", true), (", default: 1", "sizes", false), ("", "request.name", false)]
    {
        let policy = document(&format!(
            "context: [{{name: sizes, variable: {{jmesPath: 'lenght(request)'{fields}}}}}], validate: {{pattern: {{kind: '{{{{ {read} }}}}'}}}}"
        ));
        assert_eq!(Linter::new(&NoLookups).check(&policy)[0].always_errs, always_errs, "{policy}");
    }
}

#[test]
fn the_findings_of_a_large_policy_are_bounded() {
    let mut patches = document("mutate: {}");
    let operation = json!({"op": "add", "path": "/spec/volumes/-", "value": {"nmae": "a"}});
    patches["spec"]["rules"][0]["mutate"]["patchesJson6902"] =
        json!(vec![operation; 5000]).to_string().into();
    let mut keys = document("validate: {}");
    let faults: Value = (0..500).map(|it| (format!("x({it})"), 1)).collect();
    keys["spec"]["rules"][0]["validate"]["pattern"] =
        json!({"a".repeat(100_000): faults, "spec": faults});
    for policy in [patches, keys] {
        let found = Linter::new(&NoLookups).check(&policy);
        assert!(found.len() >= 200 && format!("{found:?}").len() < 1 << 20, "{}", found.len());
    }
}

#[test]
fn the_manual_has_every_code() {
    let page = include_str!("../../../docs/lint.md");
    let absent = Code::ALL.iter().filter(|it| !page.contains(&format!("| `{}` |", it.name())));
    assert_eq!(absent.collect::<Vec<_>>(), [&Code::Invalid; 0]);
}
