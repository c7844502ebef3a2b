//! Files are judged as at home, or as in a guest that the values describe.

use super::*;

const APPLY: &str = "apply policy.yaml -r resources.yaml";
const EDGE: &str = "cluster: {name: edge-1, labels: {env: edge}}";
const CONFIG_MAPS: &str = "match: {any: [resources: {kinds: [ConfigMap]}]}";

fn selecting(document: &str, selector: &str) -> String {
    let annotations = format!("metadata: {{annotations: {{kanon.io/clusters: '{selector}'}}, ");
    document.replacen("metadata: {", &annotations, 1)
}

fn exception(more: &str) -> String {
    format!(
        "{{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {{name: e, namespace: default}}, \
         spec: {{exceptions: [{{policyName: fruit, ruleNames: ['*']}}], {more}}}}}"
    )
}

fn for_edge() -> Folder {
    Folder::new().with("policy.yaml", selecting(POLICY, "env=edge")).with("edge.yaml", EDGE)
}

#[test]
fn a_policy_applies_where_it_selects_and_is_named_elsewhere() {
    let folder = for_edge().with("core.yaml", "cluster: {name: core}");
    folder.kanon(APPLY).expect(0, "fruit is left out at home: kanon.io/clusters is \"env=edge\"");
    folder.kanon(APPLY).expect(0, "Applying 0 policy rule(s)");
    folder.kanon(&format!("{APPLY} -f core.yaml")).expect(0, "is left out in the cluster core");
    assert_eq!(folder.results("-f edge.yaml"), ["pass", "fail"]);
    let explain = "explain policy.yaml -r resources.yaml";
    folder.kanon(explain).expect(0, "=> not tried: the policy is left out at home");
    folder.kanon(&format!("{explain} -f edge.yaml")).expect(1, "FAIL  fruit/has-owner");

    let folder = folder.with("policy.yaml", selecting(POLICY, "kanon.io/cluster=core"));
    assert_eq!(folder.results("-f core.yaml"), ["pass", "fail"]);
}

#[test]
fn rules_that_write_stay_at_home_unless_they_are_sent() {
    let generate = "generate: {apiVersion: v1, kind: Secret, namespace: a, name: '{{ cluster.name }}', data: {type: Opaque}}";
    let both = format!("{POLICY}  - {{name: makes, {CONFIG_MAPS}, {generate}}}\n");
    let folder = for_edge().with("policy.yaml", &both);
    folder.kanon(APPLY).expect(1, "name: home");
    assert_eq!(folder.results("-f edge.yaml"), ["pass", "fail"]);
    let in_edge = format!("{APPLY} -f edge.yaml");
    folder.kanon(&in_edge).expect(1, "is left out in part in the cluster edge-1");
    folder.with("policy.yaml", selecting(&both, "env")).kanon(&in_edge).expect(1, "name: edge-1");
}

#[test]
fn an_exception_counts_where_it_selects() {
    let folder = for_edge().with("policy.yaml", POLICY);
    let folder = folder.with("e.yaml", selecting(&exception(CONFIG_MAPS), "env=edge"));
    assert_eq!(folder.results("-e e.yaml"), ["pass", "fail"]);
    folder.kanon(&format!("{APPLY} -e e.yaml")).expect(1, "default/e is left out at home");
    assert_eq!(folder.results("-e e.yaml -f edge.yaml"), ["skip", "skip"]);
}

#[test]
fn a_test_says_which_cluster_it_is_about() {
    let run = |values: &str, result: &str| {
        let test = format!(
            "{{policies: [policy.yaml], resources: [resources.yaml], values: {{{values}}}, \
             results: [{{policy: fruit, rule: has-owner, resources: [plum], result: {result}}}]}}"
        );
        for_edge().with("kyverno-test.yaml", test).kanon("test . --strict --detailed-results")
    };
    run(EDGE, "fail").expect(0, "1 tests passed");
    run(EDGE, "skip").expect(1, "Want skip, got fail");
    run("", "skip").expect(0, "fruit is left out at home");
    run("", "fail").expect(1, "so the expected fail is not tested");
}

#[test]
fn values_that_no_cluster_could_have_are_refused() {
    for (cluster, cause) in [
        ("{name: Edge_1}", "cannot name a cluster"),
        ("{labels: {env: edge}}", "name"),
        ("{name: a, label: {env: edge}}", "label"),
        ("{name: a, labels: {env: 'a b'}}", "cannot be the value of a label"),
        ("{name: home, labels: {env: edge}}", "home alone"),
        ("{name: a, labels: {kanon.io/cluster: home}}", "home alone"),
    ] {
        let folder = for_edge().with("edge.yaml", format!("cluster: {cluster}"));
        folder.kanon(&format!("{APPLY} -f edge.yaml")).expect(1, cause).expect(1, "edge.yaml");
    }
    let folder = Folder::new().with("home.yaml", "cluster: {name: home}");
    assert_eq!(folder.results("-f home.yaml"), ["pass", "fail"]);
}

#[test]
fn compare_takes_one_cluster_at_a_time() {
    let folder = for_edge().with("everywhere.yaml", POLICY);
    folder.kanon("compare everywhere.yaml policy.yaml").expect(1, "is left out at home");
    folder.kanon("compare everywhere.yaml policy.yaml --as-guest a,env=edge").expect(0, "");
    folder.kanon("compare policy.yaml policy.yaml").expect(1, "nothing was compared");
}

#[test]
fn a_conversion_keeps_the_selector_or_is_refused() {
    let selectors = |output: &Output| {
        let objects = output.expect(0, "").objects().into_iter();
        Vec::from_iter(objects.map(|it| it["metadata"]["annotations"]["kanon.io/clusters"].clone()))
    };
    let folder = for_edge().with("e.yaml", selecting(&exception(CONFIG_MAPS), "tier=a"));
    let converted = folder.kanon("convert policy.yaml e.yaml --to cel");
    assert_eq!(selectors(&converted), ["env=edge", "tier=a"]);

    let folder = folder.with("plain.yaml", POLICY);
    for (files, place) in [("policy.yaml", "policy.yaml:4"), ("plain.yaml e.yaml", "e.yaml:1")] {
        let output = folder.kanon(&format!("convert {files} --to native"));
        output.expect(1, "a native policy cannot select clusters").expect(1, place);
        assert_eq!(output.stdout, "");
    }

    let pods = "match: {any: [resources: {kinds: [Pod]}]}";
    let baseline = format!(
        "{{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: fruit}}, spec: {{rules: [\
         {{name: r, {pods}, validate: {{podSecurity: {{level: baseline, version: latest}}}}}}]}}}}"
    );
    let partial = exception(&format!("{pods}, podSecurity: [controlName: Host Namespaces]"));
    let folder = folder.with("policy.yaml", baseline).with("e.yaml", selecting(&partial, "env"));
    folder.kanon("convert policy.yaml e.yaml --to cel").expect(1, "would count in every cluster");
}
