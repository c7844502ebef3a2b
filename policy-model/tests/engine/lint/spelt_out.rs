//! Data inside a string: JSON patches and YAML templates.

use super::*;

fn templated(value: &str) -> Value {
    let template = json!({"interpolate": "cel", "value": value});
    cel("GeneratingPolicy", json!({"generate": [{"template": template}]}))
}

#[test]
fn a_finding_in_spelt_out_data_lies_where_its_key_is_and_not_at_a_namesake() {
    const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";
    for marked in [
        format!("{MAP}data: {{»name: 1}}"),
        format!("# dtaa\n{MAP}»dtaa: {{}}"),
        format!("---\n{MAP}data: {{a: b}}\n---\n---\n(( object ))\n---\n{MAP}data: {{»a: 1}}"),
        format!("{MAP}data:\n  é: ((\ntrue ? 'a: é' : 'a'\n))\n  c: \"\\(( a\"\n  »a: 1"),
        format!("{MAP}data: {{a: Configmap}}\n---\napiVersion: v1\nkind: »Configmap"),
        format!("{MAP}---\n»apiVersion: v1\nknid: ConfigMap"),
        "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Pod, spec: {}}\n- {apiVersion: v1, kind: Secret, »spec: {}}".into(),
    ] {
        assert_error_at(&marked, templated);
    }
    for value in [
        "  - name: a\n  - »name: 1",
        "  - {name: a, env: [{name: a}]}\n  - {name: a, env: [{name: a}, {»name: 1}]}",
    ] {
        assert_error_at(
            &format!("- op: add\n  path: /spec/containers\n  value:\n{value}"),
            patching,
        );
    }
}

fn patching(operations: &str) -> Value {
    document(&format!("mutate: {{patchesJson6902: {}}}", json!(operations)))
}

/// The one error of the policy around a text is at the word that follows `»`.
#[track_caller]
fn assert_error_at(marked: &str, policy: fn(&str) -> Value) {
    let source = marked.replace('»', "");
    let mut found = Linter::new(&NoLookups).check(&policy(&source));
    found.retain(|it| it.code.severity() == Code::WrongType.severity());
    let [Diagnostic { part: Part::Word { text, skipped }, .. }] = &*found else {
        panic!("{marked}: {found:#?}");
    };
    let at = source.match_indices(text.as_str()).nth(*skipped).map(|(at, _)| at);
    assert_eq!(at, marked.find('»'), "{marked}: {found:#?}");
}

#[test]
fn text_that_only_looks_like_a_variable_is_still_a_string() {
    for policy in [
        patching("[{op: add, path: /spec/containers/0/args, value: 'echo $(HOME)'}]"),
        mutating("[JSONPatch{op: 'add', path: '/spec/containers/0/args', value: '{{ a }}'}]"),
        templated("{apiVersion: v1, kind: ConfigMap, immutable: '{{ a }}'}"),
    ] {
        let found = lint(&[policy]).concat();
        assert!(found.contains("and not a string"), "{found}");
    }
}

#[test]
fn only_the_first_objects_of_a_template_are_checked() {
    let errors = |sound: usize| {
        let items = "- {apiVersion: v1, kind: Secret}\n".repeat(sound);
        let typo = "- {apiVersion: v1, kind: Secret, dtaa: {}}";
        lint(&[templated(&format!("apiVersion: v1\nkind: List\nitems:\n{items}{typo}"))]).len()
    };
    assert_eq!([errors(199), errors(200)], [1, 0]);
}

#[test]
fn a_placeholder_for_the_group_leaves_a_kind_open() {
    for kind in ["Service", "Rule"] {
        let value =
            format!("apiVersion: (( object.apiVersion ))\nkind: {kind}\nspec: {{template: {{}}}}");
        assert_eq!(lint(&[templated(&value)]), [""; 0], "{kind}");
    }
}

#[test]
fn a_yaml_template_is_checked_with_its_placeholders() {
    let generating = |kind: &str, rest: &str| {
        templated(&format!(
            "apiVersion: v1\nkind: {kind}\nmetadata: {{name: a, namespace: a}}\n{rest}"
        ))
    };
    for (kind, rest, code, part, word, skipped) in [
        ("Configmap", "", "unknown-kind", "`ConfigMap`", "Configmap", 0),
        ("ConfigMap", "dtaa: {}", "unknown-field", "`data`", "dtaa", 0),
        ("ConfigMap", "immutable: 'true'", "wrong-type", "a boolean", "immutable", 0),
        (
            "ConfigMap",
            "data: {nmae: '(( object.metadata.nmae ))'}",
            "unknown-field",
            "`name`",
            "nmae",
            1,
        ),
    ] {
        let policy = generating(kind, rest);
        assert_finds(std::slice::from_ref(&policy), code, part);
        let found = Linter::new(&NoLookups).check(&policy).remove(0);
        assert_eq!(found.field(), "spec.generate[0].template.value");
        assert_eq!(found.part, Part::Word { text: word.into(), skipped });
    }
    for (kind, rest) in [
        ("ConfigMap", "immutable: (( object.spec.hostPID ))\n# (( object.spce ))"),
        ("ConfigMap", "data: {a: '{{ upper(b) }}', '{{ c }}': d}"),
        ("(( object.kind ))", "spec: {}"),
    ] {
        assert_eq!(lint(&[generating(kind, rest)]), [""; 0], "{rest}");
    }
}

#[test]
fn braces_that_stay_text_in_a_patch_are_no_variables() {
    let escaped = r#"mutate: {patchesJson6902: '[{op: add, path: /spec/hostname, value: "\{{ upper(b) }}"}]'}"#;
    let in_cel = "[JSONPatch{op: 'add', path: '/metadata/annotations', value: {'{{ a }}': '{{ upper(b) }}'}}]";
    for policy in [document(escaped), mutating(in_cel)] {
        assert_eq!(lint(&[policy]), [""; 0]);
    }
}
