//! `kanon explain`. `INSTA_UPDATE=always` rewrites the snapshots.

use insta::assert_snapshot;

use crate::Folder;

fn folder() -> Folder {
    Folder::new()
        .with("rules.yaml", include_str!("explain/rules.yaml"))
        .with("cel.yaml", include_str!("explain/cel.yaml"))
        .with("mutations.yaml", include_str!("explain/mutations.yaml"))
        .with("workloads.yaml", include_str!("explain/workloads.yaml"))
        .with("review.json", include_str!("explain/review.json"))
}

fn explain(arguments: &str) -> String {
    let folder = folder();
    let [explained, applied] =
        ["explain", "apply"].map(|it| folder.kanon(&format!("{it} {arguments}")));
    explained.expect(applied.code, applied.stdout.lines().last().unwrap().trim());
    explained.stdout
}

#[test]
fn rules_show_their_clauses_variables_exceptions_and_the_failing_spot() {
    assert_snapshot!("rules", explain("rules.yaml -r workloads.yaml"));
}

#[test]
fn cel_shows_its_variables_conditions_and_the_element_at_fault() {
    assert_snapshot!("cel", explain("cel.yaml -r workloads.yaml"));
}

#[test]
fn mutations_are_diffs_in_order_and_later_rules_see_their_result() {
    assert_snapshot!("mutations", explain("mutations.yaml -r workloads.yaml"));
}

#[test]
fn a_saved_review_brings_its_user_operation_and_old_object() {
    assert_snapshot!("review", explain("rules.yaml -r review.json"));
}

#[test]
fn rules_can_be_picked_by_name() {
    let picked = folder().kanon("explain rules.yaml -r workloads.yaml --rule shop/reg*");
    assert!(picked.stdout.contains("shop/registry") && !picked.stdout.contains("shop/owner"));
    folder()
        .kanon("explain rules.yaml -r workloads.yaml --rule typo")
        .expect(1, "no rule is named typo");
}

#[test]
fn the_value_of_a_secret_is_masked() {
    let folder = Folder::new()
        .with(
            "resources.yaml",
            "{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {key: c3dvcmRmaXNo}}",
        )
        .with(
            "policy.yaml",
            crate::POLICY.replace("ConfigMap", "Secret").replace(
                "{data: {owner: '?*'}}",
                "{kind: 'Secret | {{ base64_decode(request.object.data.key) }}'}",
            ),
        );
    let output = folder.kanon("explain policy.yaml -r resources.yaml");
    assert!(!output.expect(0, "= \"**REDACTED**\"").stdout.contains("swordfish"));
}
