//! `kanon test --coverage`.

use crate::Folder;

fn test(results: &str) -> String {
    format!(
        "{{policies: [../rules.yaml, ../cel.yaml], resources: [../workloads.yaml], results: [{results}]}}"
    )
}

#[test]
fn only_what_a_test_checks_counts_and_the_tests_of_one_file_add_up() {
    let folder = Folder::new()
        .with("rules.yaml", include_str!("explain/rules.yaml"))
        .with("cel.yaml", include_str!("explain/cel.yaml"))
        .with("workloads.yaml", include_str!("explain/workloads.yaml"))
        .with("a/kyverno-test.yaml", test("{policy: shop, rule: ports, resources: [web], result: fail}, {policy: tags, resources: [web], result: fail}"))
        .with("b/kyverno-test.yaml", test("{policy: shop, rule: ports, resources: [trial], result: skip}, {policy: shop, rule: baseline, resources: [web], result: fail}, {policy: shop, rule: baseline, resources: [api], result: pass}"));
    let output = folder.kanon("test . --coverage --lcov out.info");
    let text = output.expect(0, "5 tests passed").stdout.split_once("failed\n\n").unwrap().1;
    insta::assert_snapshot!("text", text);
    insta::assert_snapshot!(
        "lcov",
        std::fs::read_to_string(folder.0.path().join("out.info")).unwrap()
    );
}
