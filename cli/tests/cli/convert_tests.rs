//! `kanon convert --tests`.

use std::fs;

use serde_json::{Value, json};

use crate::{Folder, POLICY, convert::EXCEPTION};

const TEST: &str = ".kyverno-test/kyverno-test.yaml";

impl Folder {
    /// Each row is `RULE RESOURCES RESULT [KIND]`, of the policy `fruit`.
    fn with_test_of_fruit(self, more: &str, rows: &[&str]) -> Self {
        let rows = rows.iter().map(|row| {
            let mut words = row.split(' ');
            let [rule, resources, result, kind] = [(); 4].map(|()| words.next().unwrap_or_default());
            format!("- {{policy: fruit, rule: {rule}, kind: '{kind}', resources: [{resources}], result: {result}}}\n")
        });
        let head = "apiVersion: cli.kyverno.io/v1alpha1\nkind: Test\npolicies: [../policy.yaml]\nresources: [../resources.yaml]";
        self.with(TEST, format!("{head}\n{more}\nresults:\n{}", String::from_iter(rows)))
    }

    fn converted_test(&self) -> Value {
        let text = fs::read_to_string(self.0.path().join("converted").join(TEST)).unwrap();
        expr::yaml::from_str(&text).unwrap()
    }

    /// Each as `POLICY RESOURCES RESULT`.
    fn converted_rows(&self) -> Vec<String> {
        let row = |it: &Value| {
            let resources = it.get("resources").unwrap_or(&it["resourceSpecs"][0]["kind"]);
            format!("{} {resources} {}", it["policy"], it["result"]).replace(['"', '[', ']'], "")
        };
        self.converted_test()["results"].as_array().unwrap().iter().map(row).collect()
    }

    /// Converts a test that passes, and sees that it still does.
    #[track_caller]
    fn convert_and_test(&self, target: &str) -> Vec<String> {
        self.kanon("test .kyverno-test").expect(0, "");
        self.kanon(&format!("convert policy.yaml --to {target} --tests"))
            .expect(0, "1 test(s) written");
        self.kanon("test converted").expect(0, " 0 tests failed");
        self.converted_rows()
    }
}

fn simple() -> Folder {
    Folder::new().with_test_of_fruit("", &["has-owner pear pass", "has-owner plum fail"])
}

#[test]
fn the_folder_stands_by_itself() {
    for (target, flag) in [("cel", "isValidatingPolicy"), ("native", "isValidatingAdmissionPolicy")]
    {
        let folder = simple();
        let output = folder.kanon(&format!("convert . --to {target} --tests"));
        let written = fs::read_to_string(folder.0.path().join("converted/policy.yaml")).unwrap();
        assert_eq!(output.expect(0, "kanon test converted").stdout, written);
        assert_eq!(
            folder.converted_test()["results"][1],
            json!({"policy": "fruit", flag: true, "kind": "", "resources": ["plum"], "result": "fail"})
        );
        let folder = folder.with("policy.yaml", "").with("resources.yaml", "");
        folder.kanon("test converted --strict").expect(0, "2 tests passed");
    }
}

#[test]
fn no_file_is_replaced() {
    let folder = simple().with("taken/resources.yaml", "mine");
    for output in [".", "taken"] {
        let done = folder.kanon(&format!("convert policy.yaml --to cel --tests -o {output}"));
        done.expect(1, "exists, so nothing is written");
    }
    let read = |name: &str| fs::read_to_string(folder.0.path().join(name)).unwrap();
    assert_eq!([read("policy.yaml"), read("taken/resources.yaml")], [POLICY, "mine"]);
    assert_eq!(fs::read_dir(folder.0.path().join("taken")).unwrap().count(), 1);
}

#[test]
fn tests_elsewhere_are_named() {
    let folder = simple().with("copy/policy.yaml", POLICY);
    folder.kanon("convert copy --to cel --tests").expect(1, "no test of these policies was found");
    folder.piped("convert - --to cel --tests=.kyverno-test", POLICY).expect(0, "1 test(s) written");
    folder.kanon("test converted").expect(0, "2 tests passed");
}

#[test]
fn a_skip_by_an_anchor_becomes_a_pass_for_that_resource_alone() {
    for target in ["cel", "native"] {
        let folder = Folder::new()
            .with(
                "policy.yaml",
                POLICY.replace(
                    "{data: {owner: '?*'}}",
                    "{metadata: {(name): pear}, data: {owner: Ada}}",
                ),
            )
            .with(
                "resources.yaml",
                format!(
                    "{}---\n{{apiVersion: v1, kind: Secret, metadata: {{name: fig}}}}",
                    crate::RESOURCES
                ),
            )
            .with_test_of_fruit("", &["has-owner pear fail", "has-owner plum,fig skip"]);
        assert_eq!(
            folder.convert_and_test(target),
            ["fruit pear fail", "fruit plum pass", "fruit fig skip"]
        );
    }
}

#[test]
fn a_wrong_expectation_stays_wrong() {
    let folder = Folder::new().with_test_of_fruit(
        "",
        &["has-owner pear skip", "has-owner plum skip", "has-owner plum error"],
    );
    folder.kanon("convert . --to cel --tests").expect(0, "the original does not give skip");
    assert_eq!(folder.converted_rows(), ["fruit pear skip", "fruit plum skip", "fruit plum error"]);
    folder.kanon("test converted").expect(1, "3 tests failed");
}

#[test]
fn autogen_rows_fold_into_the_policy() {
    let policy = POLICY
        .replace("ConfigMap", "Pod")
        .replace("{data: {owner: '?*'}}", "{spec: {=(hostPID): false}}");
    let resources = "
{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: a, image: a}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {hostPID: true}}}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: daily}, spec: {jobTemplate: {spec: {template: {spec: {hostPID: true}}}}}}
";
    for target in ["cel", "native"] {
        let rows =
            ["autogen-cronjob-has-owner daily fail", "autogen-has-owner web fail Deployment"];
        let folder = Folder::new()
            .with("policy.yaml", &policy)
            .with("resources.yaml", resources)
            .with_test_of_fruit("", &rows);
        assert_eq!(folder.convert_and_test(target), ["fruit daily fail", "fruit Deployment fail"]);
    }
}

#[test]
fn a_tests_own_exceptions_are_converted() {
    for target in ["cel", "native"] {
        let folder =
            Folder::new().with(".kyverno-test/exception.yaml", EXCEPTION).with_test_of_fruit(
                "exceptions: [exception.yaml]",
                &["has-owner plum skip", "has-owner pear pass"],
            );
        assert_eq!(folder.convert_and_test(target).len(), 2);
        assert_eq!(folder.converted_test()["policies"], json!(["policies.yaml"]));
    }
}

#[test]
fn a_mutation_still_comes_first() {
    let mutation = "  - name: add\n    match: {any: [{resources: {kinds: [ConfigMap]}}]}\n    mutate: {patchStrategicMerge: {data: {+(owner): Ada}}}\n";
    let folder = Folder::new()
        .with("policy.yaml", format!("{POLICY}{mutation}"))
        .with_test_of_fruit("", &["has-owner plum pass", "add plum pass"]);
    let output = folder.kanon("convert . --to cel --tests");
    output.expect(1, "kyverno-test.yaml:8: the result is left out: its rule is not converted");
    assert_eq!(folder.converted_rows(), ["fruit-has-owner plum pass"]);
    folder.kanon("test converted --strict").expect(0, "1 tests passed");
}

#[test]
fn values_stand_in_for_the_variable_that_a_look_up_became() {
    let rule = "context: [{name: owners, configMap: {name: owners, namespace: default}}], \
        validate: {deny: {conditions: {all: [{key: '{{ request.namespace }}', operator: Equals, value: '{{ owners.data.banned }}'}]}}}";
    let values = "policies: [{name: fruit, rules: [{name: r, values: {owners.data.banned: cellar}}], \
        resources: [{name: plum, values: {request.namespace: cellar}}]}]";
    for more in ["variables: values.yaml".into(), format!("values: {{{values}}}")] {
        let folder = Folder::new()
            .with_rule(rule)
            .with(".kyverno-test/values.yaml", values)
            .with_test_of_fruit(&more, &["r pear pass", "r plum fail"]);
        assert_eq!(folder.convert_and_test("cel"), ["fruit pear pass", "fruit plum fail"]);
    }
}

#[test]
fn a_row_that_rests_on_values_for_elements_is_refused() {
    let rule = "validate: {foreach: [{list: request.object.metadata.finalizers, \
        context: [{name: owners, configMap: {name: owners, namespace: default}}], \
        deny: {conditions: {all: [{key: '{{ owners.data.a }}', operator: Equals, value: nobody}]}}}]}";
    let folder = Folder::new()
        .with_rule(rule)
        .with("resources.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: pear, finalizers: [a, b]}}")
        .with_test_of_fruit(
            "values: {policies: [{name: fruit, rules: [{name: r, foreachValues: {owners.data.a: [Ada, nobody]}}]}]}",
            &["r pear fail"],
        );
    folder.kanon("test .").expect(0, "1 tests passed");
    folder.kanon("convert . --to cel --tests").expect(1, "takes the value owners.data.a");
}

#[test]
fn a_number_that_is_given_as_text_is_decoded() {
    let rule = "context: [{name: count, apiCall: {urlPath: /api/v1/nodes, jmesPath: 'items | length(@)'}}], \
        validate: {deny: {conditions: {all: [{key: '{{ count }}', operator: LessThan, value: 1}]}}}";
    let values = "values: {policies: [{name: fruit, resources: \
        [{name: pear, values: {count: '2'}}, {name: plum, values: {count: '0'}}]}]}";
    let folder =
        Folder::new().with_rule(rule).with_test_of_fruit(values, &["r pear pass", "r plum fail"]);
    assert_eq!(folder.convert_and_test("cel"), ["fruit pear pass", "fruit plum fail"]);
}
