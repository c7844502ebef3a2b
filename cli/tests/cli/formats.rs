//! Where findings lie, and what a program is told of input that cannot be judged.

use serde_json::Value;

use crate::{Folder, POLICY};

const APPLY: &str = "apply policy.yaml -r resources.yaml --output-format";

#[test]
fn a_result_has_the_line_of_its_resource() {
    let map = |name| {
        format!(r#"{{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {{"name": "{name}"}}}}"#)
    };
    let [a, b] = ["a", "b"].map(map);
    for (resources, lines) in [
        (format!("{a}\n\n{b}"), [1, 3]),
        (format!("[\n{a},\n{b}]"), [2, 3]),
        (format!("# a\n- {a}\n- {b}"), [2, 3]),
        (format!("--- {a}\n--- # b\n  # b\n \n{b}"), [1, 5]),
        (format!("kind: List\nitems:\n- {a}\n\n- {b}"), [3, 5]),
    ] {
        let output =
            Folder::new().with("resources.yaml", &resources).kanon(&format!("{APPLY} json"));
        let report: Value = serde_json::from_str(&output.stdout).unwrap();
        assert_eq!([0, 1].map(|at| report["results"][at]["line"].clone()), lines, "{resources}");
    }
}

#[test]
fn a_message_is_no_workflow_command_or_placeholder() {
    let policy = POLICY.replace("Name an owner.", r#""100%0A\n::stop-commands::{0}""#);
    let folder = Folder::new().with("policy.yaml", policy);
    let printed = folder.kanon(&format!("{APPLY} github")).stdout;
    assert!(printed.starts_with("::error file=resources.yaml,line=7,title=fruit/has-owner::"));
    assert!(printed.contains("100%250A%0A::stop") && printed.lines().count() == 1, "{printed}");
    folder.kanon(&format!("{APPLY} sarif")).expect(1, "::{{0}}");
}

#[test]
fn a_run_that_fails_on_its_input_says_so_in_the_document() {
    let broken = Folder::new().with("resources.yaml", "kind: ConfigMap\nmetadata: a: b");
    assert!(
        broken
            .kanon(&format!("{APPLY} github"))
            .stdout
            .starts_with("::error file=resources.yaml,line=2")
    );
    for test in ["policies: [policy.yaml]", "policies: [absent.yaml]"] {
        let output = Folder::new().with("kyverno-test.yaml", test).kanon("test . -o junit");
        assert!(output.code == 1 && output.stdout.contains("<failure"), "{}", output.stdout);
    }
}

#[test]
fn a_file_is_named_as_the_repository_names_it() {
    let test = "{policies: [../policy.yaml], resources: [../resources.yaml], results: [{policy: fruit, result: pass}]}";
    let output = Folder::new().with("tests/kyverno-test.yaml", test).kanon("test . -o github");
    assert!(output.stdout.starts_with("::error file=resources.yaml,line=7"), "{}", output.stdout);
}
