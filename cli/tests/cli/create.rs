//! `kanon create`, and the files that `apply` writes.

use std::fs;

use serde_json::json;

use crate::{Folder, POLICY, RESOURCES};

const WRITERS: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: tend}
spec:
  rules:
  - name: label
    match: {any: [{resources: {kinds: [ConfigMap]}}]}
    mutate: {patchStrategicMerge: {metadata: {labels: {tended: 'yes'}}}}
  - name: copy
    match: {any: [{resources: {kinds: [ConfigMap]}}]}
    generate:
      foreach:
      - list: '[request.name]'
        apiVersion: v1
        kind: Secret
        name: '{{ element }}'
        namespace: shed
        data: {type: first}
";
/// It shares its name with a ConfigMap, and its verdict with none.
const NAMESAKE: &str = "---\n{apiVersion: v1, kind: Secret, metadata: {name: pear}, data: {}}";

#[test]
fn a_created_test_passes_today_and_fails_once_a_rule_changes() {
    let policy = POLICY.replace("[ConfigMap]", "[ConfigMap, Secret]");
    let folder = || {
        let folder = Folder::new().with("policy.yaml", &policy).with("writers.yaml", WRITERS);
        let folder = folder.with("resources.yaml", format!("{RESOURCES}{NAMESAKE}"));
        let folder = folder.with("out/keep", "");
        folder.kanon("create test policy.yaml writers.yaml -r resources.yaml -o out/../tests/a/kyverno-test.yaml").expect(0, "wrote");
        folder
    };
    folder().kanon("test tests --strict").expect(0, "9 tests passed and 0 tests failed");
    for (file, edited) in [
        ("policy.yaml", policy.replace("'?*'", "Ann")),
        ("writers.yaml", WRITERS.replace("'yes'", "'no'")),
        ("writers.yaml", WRITERS.replace("first", "second")),
        ("writers.yaml", WRITERS.replace("[request.name]", "[request.name][?@ == `\"pear\"`]")),
        ("writers.yaml", WRITERS.replace("[ConfigMap]", "[Pod]")),
        ("writers.yaml", WRITERS.replace("[ConfigMap]", "[ConfigMap, Secret]")),
    ] {
        folder().with(file, edited).kanon("test tests").expect(1, "tests failed");
    }
}

#[test]
fn create_replaces_no_file_unasked() {
    let folder = Folder::new().with("test.yaml", "mine");
    let create = "create test policy.yaml -r resources.yaml -o test.yaml";
    folder.kanon(create).expect(1, "test.yaml exists");
    assert_eq!(fs::read_to_string(folder.0.path().join("test.yaml")).unwrap(), "mine");
    folder.kanon(&format!("{create} --force")).expect(0, "wrote");
    folder.kanon("test test.yaml").expect(0, "2 tests passed");
}

#[test]
fn a_created_exception_excuses_what_it_was_made_for() {
    for arguments in [
        "policy.yaml -r resources.yaml",
        "ripe --policy-rules fruit,has-owner --any kind=ConfigMap,name=pl* --namespace orchard",
    ] {
        let folder = Folder::new();
        folder.kanon(&format!("create exception {arguments} -o e.yaml")).expect(0, "wrote");
        assert_eq!(folder.results("-e e.yaml"), ["pass", "skip"]);
    }
    Folder::new()
        .kanon("create exception all --policy-rules fruit,has-owner")
        .expect(1, "--any or --all");
}

#[test]
fn exceptions_for_objects_of_one_name_have_names_of_their_own() {
    let folder = Folder::new()
        .with("policy.yaml", POLICY.replace("[ConfigMap]", "[ConfigMap, Secret]"))
        .with("resources.yaml", format!("{}{NAMESAKE}", RESOURCES.replace("owner", "a")));
    let made = folder.kanon("apply policy.yaml -r resources.yaml --generate-exceptions --exceptionNamespace=kyverno").objects();
    let names: std::collections::BTreeSet<_> =
        made.iter().map(|it| it["metadata"]["name"].to_string()).collect();
    assert_eq!(names.len(), 3);
    assert!(made.iter().all(|it| it["metadata"]["namespace"] == "kyverno"));
}

#[test]
fn a_saved_generated_object_has_its_labels() {
    let folder = Folder::new().with("policy.yaml", WRITERS);
    folder.kanon("apply policy.yaml -r resources.yaml -o out").expect(0, "pass: 4");
    let saved = fs::read_to_string(folder.0.path().join("out/tend-generated.yaml")).unwrap();
    let labels = &expr::yaml::from_str(&saved).unwrap()["metadata"]["labels"];
    let wanted = [
        "generate.kyverno.io/rule-name",
        "generate.kyverno.io/trigger-kind",
        "app.kubernetes.io/managed-by",
    ];
    assert_eq!(json!(wanted.map(|it| &labels[it])), json!(["copy", "ConfigMap", "kyverno"]));
}

#[test]
fn an_exception_for_a_controller_covers_its_pods_and_no_stranger() {
    let in_cel = "{apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy, metadata: {name: fruit}, spec: {
        matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]},
        validations: [{expression: has(object.spec.hostname)}]}}";
    let in_patterns = POLICY.replace("ConfigMap", "Pod").replace("data: {owner", "spec: {hostname");
    let controller = |kind| {
        format!("{{apiVersion: apps/v1, kind: {kind}, spec: {{template: {{spec: {{}}}}}}}}\n")
    };
    let pod = |metadata| {
        format!("---\n{{apiVersion: v1, kind: Pod, metadata: {{{metadata}}}, spec: {{}}}}\n")
    };
    let deployment = controller("Deployment, metadata: {name: web}");
    let replicas = controller("ReplicaSet, metadata: {name: web-5d}");
    let pods =
        ["name: web-5d-a", "name: website", "name: web-a, namespace: b", "generateName: db-"]
            .map(pod);
    for policy in [in_cel, &in_patterns] {
        let folder = Folder::new()
            .with("policy.yaml", policy)
            .with("own.yaml", format!("{deployment}{}", pods[3]));
        folder
            .kanon("create exception policy.yaml -r own.yaml -o e.yaml")
            .expect(0, "it has no name");
        let folder =
            folder.with("resources.yaml", format!("{deployment}---\n{replicas}{}", pods.concat()));
        assert_eq!(folder.results("-e e.yaml"), ["skip", "skip", "skip", "fail", "fail", "fail"]);
    }
}

#[test]
fn nothing_is_written_where_it_would_hide_or_replace_a_resource() {
    let folder = Folder::new().with("all/a.yaml", RESOURCES);
    folder
        .kanon("create test policy.yaml -r all -o all/kyverno-test.yaml")
        .expect(1, "among its own");
    folder.kanon("apply policy.yaml -r all -o all/a.yaml").expect(1, "would be lost");
    assert_eq!(fs::read_to_string(folder.0.path().join("all/a.yaml")).unwrap(), RESOURCES);
}
