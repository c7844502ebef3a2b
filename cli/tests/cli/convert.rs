//! `kanon convert`.

use serde_json::{Value, json};

use crate::{Folder, Output, POLICY};

/// A rule that converts, and on line 9 one that does not.
const MIXED: &str = "apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: fruit}
spec:
  rules:
  - name: has-owner
    match: {any: [{resources: {kinds: [ConfigMap]}}]}
    validate: {pattern: {data: {owner: '?*'}}}
  - name: add-colour
    mutate: {patchStrategicMerge: {data: {colour: red}}}
    match: {any: [{resources: {kinds: [ConfigMap]}}]}
";

pub const EXCEPTION: &str = "apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: plums, namespace: kyverno}
spec:
  exceptions: [{policyName: fruit, ruleNames: [has-owner]}]
  match: {any: [{resources: {kinds: [ConfigMap], names: [plum]}}]}
";

fn names(output: &Output) -> Vec<String> {
    let name = |it: &Value| policy_model::ObjectRef::of(it).to_string();
    output.objects().iter().map(name).collect()
}

#[test]
fn each_target_judges_as_the_original_does() {
    let native = ["ValidatingAdmissionPolicy fruit", "ValidatingAdmissionPolicyBinding fruit"];
    for (target, expected) in [("cel", &["ValidatingPolicy fruit"][..]), ("native", &native)] {
        let folder = Folder::new();
        let output = folder.piped(&format!("convert - --to {target}"), POLICY);
        assert_eq!(names(output.expect(0, "")), expected);
        assert_eq!(folder.with("policy.yaml", output.stdout).results(""), ["pass", "fail"]);
    }
}

#[test]
fn fields_are_in_reading_order() {
    let folder = Folder::new().with_rule(
        "preconditions: {all: [{key: '{{ request.name }}', operator: NotEquals, value: fig}]}, \
         validate: {message: Name an owner., pattern: {data: {owner: '?*'}}}",
    );
    let text = folder.kanon("convert policy.yaml --to native").expect(0, "").stdout.clone();
    assert!(text.starts_with("apiVersion: admissionregistration.k8s.io/v1\nkind: "), "{text}");
    let fields = [
        "\nmetadata:",
        "\nspec:",
        " matchConstraints:",
        "- apiGroups:",
        " apiVersions:",
        " operations:",
        " resources:",
        "- name: ",
        " validations:",
        "- expression: ",
        " message: Name an owner.",
        "\n---\n",
    ];
    fields
        .iter()
        .fold(&*text, |rest, it| rest.split_once(it).unwrap_or_else(|| panic!("{it} in {text}")).1);
}

#[test]
fn any_text_reads_back_as_it_was() {
    let long = "a long line, ".repeat(30);
    let texts = [
        "yes",
        "0755",
        "1e3",
        "~",
        "",
        " lead",
        "trail ",
        "a: b",
        "a #b",
        "!x",
        "'a' \"b\" \\c",
        "a\nb",
        "a\nb\n",
        "a\n\n\n",
        "\na",
        " a\nb",
        "a \nb",
        "a\tb",
        "a\r\nb",
        "é\u{85}\u{2028}\u{feff}",
        "\u{7}",
        "a\n---\nb",
        "<<",
        "2024-01-01",
        "1:30",
        " '\"",
        &long,
    ];
    let annotations: Value =
        (0..).zip(texts).map(|(n, text)| (format!("example.com/a{n}"), text)).collect();
    let mut policy = expr::yaml::from_str(POLICY).unwrap();
    policy["metadata"]["annotations"] = annotations.clone();
    let output = Folder::new().piped("convert - --to cel", &policy.to_string());
    assert!(output.expect(0, "").stdout.starts_with("apiVersion: "), "{}", output.stdout);
    assert_eq!(output.objects()[0]["metadata"]["annotations"], annotations);
}

#[test]
fn a_refused_rule_is_named_and_the_others_are_printed() {
    let output = Folder::new().with("policy.yaml", MIXED).kanon("convert policy.yaml --to cel");
    output.expect(
        1,
        "Error: policy.yaml:9: rule add-colour of ClusterPolicy fruit is not converted: ",
    );
    output.expect(1, "only validate rules are converted");
    assert_eq!(names(&output), ["ValidatingPolicy fruit-has-owner"]);
}

#[test]
fn a_refusal_in_an_exception_has_that_file_and_line() {
    let by_role = EXCEPTION.replace("names: [plum]}", "names: [plum]},\n    clusterRoles: [admin]");
    let folder = Folder::new()
        .with("exception.yaml", by_role.replace("spec:", "spec:\n  background: false"));
    let output = folder.kanon("convert policy.yaml exception.yaml --to native");
    output.expect(1, "Error: exception.yaml:").expect(1, "rule has-owner of ClusterPolicy fruit");
    assert_eq!(output.stdout, "");
}

#[test]
fn an_exception_is_converted_or_reported() {
    let folder = Folder::new().with("exception.yaml", EXCEPTION);
    let output = folder.kanon("convert . --to cel");
    assert_eq!(
        output.expect(0, "").objects()[1]["apiVersion"].as_str().unwrap().split('/').next(),
        Some("policies.kyverno.io")
    );
    folder.kanon("convert exception.yaml --to cel").expect(1, "give the policies that they name");

    let folder = folder.with("exception.yaml", EXCEPTION.replace("fruit", "nuts"));
    let output = folder.kanon("convert . --to cel");
    output.expect(0, "Warning: ./exception.yaml:1: PolicyException kyverno/plums is left out");
    assert_eq!(names(&output), ["ValidatingPolicy fruit"]);

    let folder = folder.with("exception.yaml", EXCEPTION.replace("[has-owner]", "7"));
    folder.kanon("convert . --to cel").expect(1, "PolicyException kyverno/plums is invalid");
}

#[test]
fn two_objects_of_one_name_are_an_error() {
    let folder = Folder::new().with("second.yaml", POLICY.replace("owner: '", "keeper: '"));
    let output = folder.kanon("convert . --to cel");
    output.expect(1, "second.yaml:7: rule has-owner of ClusterPolicy fruit is not converted: it gives ValidatingPolicy fruit");
    output.expect(1, "at ./policy.yaml:7");
    assert_eq!(names(&output), ["ValidatingPolicy fruit"]);
    // One file that is named twice is no second policy.
    folder.kanon("convert policy.yaml ./policy.yaml --to cel").expect(0, "");
}

#[test]
fn no_input_is_dropped_silently() {
    let convert = |other: &str| {
        let folder = Folder::new().with("policy.yaml", format!("{POLICY}---\n{other}"));
        folder.kanon("convert policy.yaml --to cel")
    };
    convert("{apiVersion: v1, kind: Secret}").expect(0, "policy.yaml:11: not a policy");
    convert(&POLICY.replace("ClusterPolicy", "ClusterPolicyy"))
        .expect(1, "did you mean `ClusterPolicy`");
    convert("a: [").expect(1, "Error: policy.yaml:");
    Folder::new().kanon("convert resources.yaml --to cel").expect(1, "no policy in resources.yaml");
}

#[test]
fn old_violations_are_excused_unless_the_flag_says_otherwise() {
    for (flag, is_denied) in [("", false), (" --no-existing-violations", true)] {
        let folder = Folder::new()
            .with_rule("validate: {failureAction: Enforce, pattern: {data: {owner: '?*'}}}");
        let converted = folder.kanon(&format!("convert policy.yaml --to cel{flag}")).stdout;
        let results =
            folder.with("policy.yaml", converted).results("--set request.operation=UPDATE");
        assert_eq!(results.contains(&"fail".into()), is_denied, "{results:?}");
    }
}

#[test]
fn a_definition_gives_a_custom_kind_its_plural() {
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "geese.example.com"},
        "spec": {
            "group": "example.com", "scope": "Namespaced", "names": {"kind": "Goose", "plural": "geese"},
            "versions": [{"name": "v1", "served": true, "storage": true}],
        },
    });
    let folder = Folder::new()
        .with("policy.yaml", POLICY.replace("ConfigMap", "Goose"))
        .with("crd.json", definition.to_string());
    folder
        .kanon("convert policy.yaml --to native --crd-paths crd.json")
        .expect(0, "resources: [geese]\n");
    folder.kanon("convert . --to native").expect(0, "resources: [geese]\n");
}

#[test]
fn a_tenants_exception_does_not_become_part_of_a_native_policy() {
    let folder = Folder::new().with("exception.yaml", EXCEPTION);
    let convert = |flag| {
        folder.kanon(format!("convert policy.yaml exception.yaml --to native {flag}").trim())
    };
    assert!(convert("").expect(0, "will count everywhere").stdout.contains("plum"));
    assert!(convert("--exceptionNamespace=kyverno").expect(0, "").stdout.contains("plum"));
    assert!(
        !convert("--exceptionNamespace=platform")
            .expect(1, "it is a tenant's")
            .stdout
            .contains("plum")
    );
}
