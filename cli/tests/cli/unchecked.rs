//! `kanon apply` never exits 0 over what it left out.

use std::os::unix::fs::symlink;

use crate::{Folder, POLICY};

const APPLY: &str = "apply policy.yaml -r in";
const GOOD: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: pear}, data: {owner: a}}";
const BAD: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: plum}}";

fn beside_a_good_one(name: &str, content: &str) -> Folder {
    Folder::new().with("in/good.yaml", GOOD).with(name, content)
}

#[test]
fn a_manifest_is_found_under_any_name_and_in_any_list() {
    for name in ["in/a/b/c.YML", "in/.c.yaml", "in/.a/c.json", "in/c.yaml.txt", "in/c"] {
        beside_a_good_one(name, BAD).kanon(APPLY).expect(1, "pass: 1, fail: 1");
    }
    for list in [
        format!("[{BAD}]"),
        format!("{{items: [{BAD}]}}"),
        format!("{{apiVersion: v1, kind: list, Items: [{{kind: List, items: [{BAD}]}}]}}"),
        format!("{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, items: [{BAD}]}}"),
    ] {
        beside_a_good_one("in/c.yaml", &list).kanon(APPLY).expect(1, "pass: 1, fail: 1");
    }
}

#[test]
fn a_custom_kind_that_ends_in_list_is_judged_itself() {
    let object = "{apiVersion: a.test/v1, kind: AllowList, metadata: {name: a}, items: [b]}";
    (beside_a_good_one("in/c.yaml", object))
        .with("policy.yaml", POLICY.replace("ConfigMap", "AllowList"))
        .kanon(APPLY)
        .expect(1, "pass: 0, fail: 1");
}

#[test]
fn links_are_followed_once() {
    let folder = beside_a_good_one("elsewhere/c.yaml", BAD);
    let link = |target, name| symlink(target, folder.0.path().join("in").join(name)).unwrap();
    link("../elsewhere", "base");
    link("../elsewhere/c.yaml", "again.yaml");
    link(".", "loop");
    folder.kanon(APPLY).expect(1, "pass: 1, fail: 1");
    link("../nowhere", "gone");
    folder.kanon(APPLY).expect(1, "in/gone: the link leads nowhere");
}

#[test]
fn a_typo_that_would_hide_a_manifest_is_an_error() {
    for (right, wrong, cause) in [
        ("kind:", "Kind:", "\"Kind\" must be written `kind`"),
        ("apiVersion", "apiversion", "must be written `apiVersion`"),
        ("kind: ConfigMap, ", "", "it has no `kind`"),
        ("apiVersion: v1, ", "", "it has no `apiVersion`"),
        ("v1", "V1", "cannot be an apiVersion"),
        ("ConfigMap", "configmap", "must be written ConfigMap"),
        ("ConfigMap", "ConfigMaps", "v1 has no kind ConfigMaps"),
        ("v1", "apps/v1", "apps/v1 has no kind ConfigMap"),
        ("}}", "}}\n---\nspec: {}", "c.yaml:3: not a Kubernetes object"),
        (BAD, "{apiVersion: v1, kind: List, items: [{data: {}}]}", "it has no `kind`"),
    ] {
        beside_a_good_one("in/c.yaml", &BAD.replace(right, wrong)).kanon(APPLY).expect(1, cause);
    }
    for (right, wrong) in
        [("kind:", "Kind:"), ("ClusterPolicy", "clusterpolicy"), ("kyverno.io", "kiverno.io")]
    {
        (Folder::new().with("p/a.yaml", POLICY).with("p/b.yaml", POLICY.replace(right, wrong)))
            .kanon("apply p -r resources.yaml")
            .expect(1, "not a supported kind of policy");
    }
}

#[test]
fn what_is_plainly_no_manifest_is_skipped_with_a_note() {
    for (name, content) in [
        ("in/values.yaml", "{kind: Deployment, replicas: 2}"),
        ("in/Chart.yaml", "{apiVersion: v2, name: a}"),
        (
            "in/kustomization.yaml",
            "{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}",
        ),
        ("in/patch.yaml", "[{op: remove, path: /a}]"),
        ("in/tsconfig.json", "{\n// a comment\n\"a\": [}"),
    ] {
        let folder = beside_a_good_one(name, content);
        folder.kanon(APPLY).expect(0, "skipped, since it is no manifest").expect(0, "pass: 1,");
    }
}

#[test]
fn empty_input_is_an_error_unless_it_is_allowed() {
    let folder = Folder::new().with("in/values.yaml", "a: b").with("empty.yaml", "# nothing");
    for resources in ["in", "empty.yaml", "-"] {
        let apply = format!("apply policy.yaml -r {resources}");
        folder.kanon(&apply).expect(1, "no resource in");
        folder.kanon(&format!("{apply} --allow-empty")).expect(0, "pass: 0");
    }
    folder.kanon("explain policy.yaml -r resources.yaml -r in").expect(1, "no resource in in");
    folder.kanon("apply policy.yaml in -r resources.yaml").expect(1, "no policy in in");
}

#[test]
fn a_kind_or_version_that_only_nearly_meets_a_rule_is_an_error() {
    let policy = POLICY.replace("ConfigMap", "autoscaling/v2/HorizontalPodAutoscaler");
    for (api_version, kind, code, said) in [
        ("autoscaling/v1", "HorizontalPodAutoscaler", 1, "only a cluster can convert"),
        ("autoscaling/v2beta2", "HorizontalPodAutoscaler", 0, "only a cluster can convert"),
        ("networking.k8s.io/v1", "Ingres", 1, "but has Ingress"),
        ("app/v1", "Deployment", 1, "in the group \"apps\""),
    ] {
        let object = format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: a}}}}");
        beside_a_good_one("in/c.yaml", &object)
            .with("policy.yaml", &policy)
            .kanon(APPLY)
            .expect(code, said);
    }
}

#[test]
fn a_custom_kind_in_another_version_is_an_error_even_if_that_is_a_beta() {
    let object = "{apiVersion: example.com/v1beta1, kind: Widget, metadata: {name: a}}";
    beside_a_good_one("in/c.yaml", object)
        .with("policy.yaml", POLICY.replace("ConfigMap", "example.com/v1/Widget"))
        .kanon(APPLY)
        .expect(1, "only a cluster can convert");
}
