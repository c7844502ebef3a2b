//! Text from a request is never a pattern or a piece of a patch's syntax.

use super::*;

fn pod(note: &str) -> Request {
    let mut pod = parse(POD);
    pod["metadata"]["annotations"] = json!({ "note": note });
    pod["spec"]["extra"] = serde_json::from_str(note).unwrap_or_default();
    sent(pod)
}

fn patched(patches: &str, note: &str) -> Value {
    let patches = patches.replace("NOTE", "request.object.metadata.annotations.note");
    let rule = format!("mutate: {{patchesJson6902: {}}}", json!(patches));
    admitted(&set(&document(&rule)), &pod(note)).unwrap_or_else(|| panic!("{patches} with {note}"))
}

#[test]
fn a_json_patch_takes_any_text_as_one_value() {
    let notes = [
        "x\"\n- op: add\n  path: /spec/hostPID\n  value: \"true",
        "x'}, {op: add, path: /spec/hostPID, value: 'true",
        "a: b # c",
        "back\\slash\n\ttab",
        "*anchor",
        "---",
        "{{ request.uid }}",
        "\u{FDEF}0\u{FDEF}",
    ];
    for patches in [
        "- op: add\n  path: /spec/note\n  value: \"{{ NOTE }}\"",
        "- op: add\n  path: /spec/note\n  value: {{ NOTE }}",
        "- op: add\n  path: /spec/note\n  value: |-\n    {{ NOTE }}",
        "[{op: add, path: /spec/note, value: '{{ NOTE }}'}]",
    ] {
        for note in notes {
            let mut expected = pod(note).object;
            expected["spec"]["note"] = note.into();
            assert_eq!(patched(patches, note), expected, "{patches}");
        }
    }
}

#[test]
fn a_value_without_quotes_keeps_its_type() {
    let value = |written: &str, note| {
        patched(&format!("- op: add\n  path: /spec/x\n  value: {written}"), note)["spec"]["x"]
            .clone()
    };
    assert_eq!(value("{{ NOTE }}", "3"), 3);
    assert_eq!(value("'{{ NOTE }}'", "3"), "3");
    assert_eq!(value("{{ NOTE }}", r#"[{"a": "it's"}]"#), json!([{"a": "it's"}]));
    assert_eq!(value("{{ request.object.metadata.annotations }}", "it's"), json!({"note": "it's"}));
    assert_eq!(
        value("'<{{ request.object.metadata.annotations }}>'", "it's"),
        r#"<{"note":"it's"}>"#
    );
    assert_eq!(value("{'{{ NOTE }}': 1}", "a', b: '"), json!({"a', b: '": 1}));
}

#[test]
fn text_in_a_path_stays_in_its_segment() {
    for variable in ["NOTE", "replace_all(NOTE, '/', '~1')"] {
        let patches =
            format!("- {{op: add, path: \"/metadata/labels/{{{{ {variable} }}}}\", value: x}}");
        let labels = &patched(&patches, "example.com/a")["metadata"]["labels"];
        assert_eq!(*labels, json!({"app": "web", "example.com/a": "x"}));
    }
    let whole = patched("- {op: add, path: '{{ NOTE }}/b', value: x}", "/spec/a");
    assert_eq!(whole["spec"]["a"]["b"], "x");
}

#[test]
fn a_copied_map_has_no_anchor_or_directive() {
    let rule = "mutate: {patchStrategicMerge: {spec: {copy: '{{ request.object.spec.extra }}'}}}";
    for extra in [
        json!({"$patch": "delete"}),
        json!({"(a)": "b*", "+(c)": [{"$patch": "replace"}, "x | y"]}),
    ] {
        let object = admitted(&set(&document(rule)), &pod(&extra.to_string())).unwrap();
        assert_eq!(object["spec"]["copy"], extra);
    }
}

#[test]
fn an_anchor_matches_the_requests_text_literally() {
    let rule = "mutate: {patchStrategicMerge: {spec: {containers: [{(image): '{{ request.object.metadata.annotations.note }}*', stdin: true}]}}}";
    let marked = |note| {
        let object = admitted(&set(&document(rule)), &pod(note)).unwrap();
        object["spec"]["containers"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["stdin"] == true)
            .count()
    };
    assert_eq!(["b:", "?", "*", "x | b"].map(marked), [1, 0, 0, 0]);
}

#[test]
fn the_stricter_reading_of_a_wildcard_counts() {
    let denies = |key: &str, operator: &str, value: &str, note| {
        let rule = format!(
            "validate: {{deny: {{conditions: {{all: [{{key: {key}, operator: {operator}, value: {value}}}]}}}}}}"
        );
        let rule = rule.replace("NOTE", "'{{ request.object.metadata.annotations.note }}'");
        verdict(&rule, &pod(note)) == Some(Verdict::Fail)
    };
    assert!(denies("ALL", "AnyNotIn", "[NOTE]", "*"));
    assert!(!denies("ALL", "AnyNotIn", "[NOTE]", "ALL"));
    assert!(denies("admin", "NotEquals", "NOTE", "adm?n"));
    assert!(denies("delete", "AnyIn", "[NOTE]", "*"));
    assert!(denies("NOTE", "AnyIn", "['x-*']", "x-1"));
    let pattern = "validate: {pattern: {metadata: {labels: {app: '{{ request.object.metadata.annotations.note }}'}}}}";
    for (note, expected) in [
        ("web", Verdict::Pass),
        ("*", Verdict::Fail),
        ("!a", Verdict::Fail),
        ("a | web", Verdict::Fail),
    ] {
        assert_eq!(verdict(pattern, &pod(note)), Some(expected), "{note}");
    }
}
