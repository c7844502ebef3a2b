//! `kanon lint`: its files, its places in them, and its exit code.

use serde_json::Value;

use crate::{Folder, POLICY};

const FAULTY: &str = r#"# Each fault is in another style of YAML.
apiVersion: v1
kind: Namespace
metadata: {name: été}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: hosts
spec:
  rules:
  - name: no-host
    match: {any: [{resources: {names: [é], kinds: [Pod]}}, {resources: {kinds: [Pod]}}]}
    exclude: {any: [{resources: {names: [é], kinds: [Pods]}}]}
    preconditions:
      all:
      - operator: Equals
        value: "é\"{{ to_uper(request.name) }}"
        key: >-
          {{ request.object.metadata.name
          || request.object.name }}
    validate:
      pattern:
        spec:
          =(hostPid): false
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: users}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations:
  - expression: |
      object.spec.securityContext.runAsUser > 0 &&
      object.spec.runAsUser > 0
"#;

/// Each finding's code, line and column.
fn places(folder: &Folder, arguments: &str) -> Vec<String> {
    let output = folder.kanon(&format!("lint -o json {arguments}"));
    let report: Value = serde_json::from_str(&output.stdout).expect(&output.stderr);
    let place =
        |it: &Value| format!("{} {}:{}", it["code"].as_str().unwrap(), it["line"], it["column"]);
    report["findings"].as_array().unwrap().iter().map(place).collect()
}

#[test]
fn diagnostics_show_the_source() {
    let output = Folder::new().with("policy.yaml", FAULTY).kanon("lint policy.yaml");
    insta::assert_snapshot!(output.expect(1, "errors: 5").stdout);
}

#[test]
fn places_hold_however_the_file_was_saved() {
    let expected = [
        "unknown-kind 14:54",
        "unknown-function 18:23",
        "unknown-field 21:29",
        "unknown-field 25:11",
        "unknown-field 36:19",
    ];
    let windows = format!("\u{feff}{}", FAULTY.replace('\n', "\r\n"));
    let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [FAULTY.into(), windows.into_bytes(), wide] {
        assert_eq!(places(&Folder::new().with("policy.yaml", saved), "."), expected);
    }
}

#[test]
fn a_warning_fails_only_a_strict_run_and_a_note_none() {
    let idle = Folder::new().with_rule("validate: {pattern: {(data): {}}}");
    idle.kanon("lint .").expect(0, "warning[never-fails]");
    idle.kanon("lint . --strict").expect(1, "warning[never-fails]");
    let custom = Folder::new().with("policy.yaml", POLICY.replace("[ConfigMap]", "[Orchard]"));
    custom.kanon("lint . --strict").expect(0, "note[no-schema]");
}

#[test]
fn a_definition_gives_a_custom_kind_its_schema() {
    let definition = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a}, spec: {
        group: fruit.example, scope: Namespaced, names: {kind: Orchard, plural: orchards}, versions: [{name: v1, schema: {
        openAPIV3Schema: {type: object, properties: {data: {type: object, properties: {owners: {type: string}}}}}}}]}}";
    let folder = |kind| {
        Folder::new()
            .with("crds/a.yaml", definition)
            .with("policy.yaml", POLICY.replace("ConfigMap", kind))
    };
    folder("Orchard")
        .kanon("lint policy.yaml --crd-paths crds")
        .expect(1, "did you mean `owners`?");
    folder("Orchard").kanon("lint .").expect(1, "did you mean `owners`?");
    folder("Orchad").kanon("lint .").expect(1, "did you mean `Orchard`?");
}

#[test]
fn what_was_meant_for_a_policy_is_reported_and_other_files_are_not() {
    let beside = |text: &str| Folder::new().with("other.yaml", text);
    assert_eq!(places(&beside("{{- if .Values.policy }}\nkind: [Pod"), "."), [""; 0]);
    assert_eq!(places(&beside(&POLICY.replace("fruit}", "fruit")), ".").len(), 1);
    for (old, new, meant) in [
        ("ClusterPolicy", "ClusterPlicy", "`ClusterPolicy`"),
        ("kyverno.io/v1", "kyverno.io/v3", "`kyverno.io/v1`"),
        ("kyverno.io/v1", "kyverno.oi/v1", "`kyverno.io/v1`"),
    ] {
        beside(&POLICY.replace(old, new)).kanon("lint .").expect(1, meant);
    }
    Folder::new().kanon("lint resources.yaml").expect(1, "no policy in resources.yaml");
    Folder::new().kanon("lint resources.yaml --allow-empty").expect(0, "checked: 0");
    Folder::new().kanon("lint . policy.yaml").expect(0, "checked: 1");
}

#[test]
fn a_misspelt_field_of_the_policy_itself_is_an_error() {
    for (fields, meant) in [
        ("validate: {deny: {}, failureActoin: Enforce}", "failureAction"),
        ("validate: {pattren: {data: {}}}", "pattern"),
        (
            "validate: {foreach: [{list: '`[]`', foreach: [{list: element, deny: {}, contxt: []}]}]}",
            "context",
        ),
        (
            "validate: {deny: {conditions: [{key: '{{ request.name }}', operator: Equals, vaule: a}]}}",
            "value",
        ),
    ] {
        let output = Folder::new().with_rule(fields).kanon("lint .");
        output.expect(1, &format!("did you mean `{meant}`?")).expect(1, "errors: 1");
    }
}
