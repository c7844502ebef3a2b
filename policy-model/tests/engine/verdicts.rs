//! An error is never a pass, values are what they look like, and a policy reaches what it means.

use super::*;

fn pod(spec: &str) -> Request {
    sent(parse(&format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: web, namespace: shop}}, spec: {spec}}}"
    )))
}

fn cel_admits(expression: &str, request: &Request) -> bool {
    let policy = cel_policy(&format!("validations: [{{expression: {}}}]", json!(expression)));
    admitted(&set(&policy), request).is_some()
}

#[test]
fn an_error_in_any_element_of_a_foreach_counts() {
    let rule = "validate: {foreach: [{list: request.object.spec.containers,
        deny: {conditions: {any: [{key: '{{ element.limit }}', operator: GreaterThan, value: 1}]}}}]}";
    for containers in ["[{name: a}, {name: b, limit: 1}]", "[{name: b, limit: 1}, {name: a}]"] {
        assert_eq!(
            verdict(rule, &pod(&format!("{{containers: {containers}}}"))),
            Some(Verdict::Error)
        );
    }
}

#[test]
fn a_pattern_judges_every_element_of_a_list() {
    let rule = "validate: {pattern: {spec: {ports: ['<1024']}}}";
    assert_eq!(verdict(rule, &pod("{ports: [80, 443]}")), Some(Verdict::Pass));
    assert_eq!(verdict(rule, &pod("{ports: [80, 8080]}")), Some(Verdict::Fail));
}

#[test]
fn or_value_hides_no_error() {
    let request = pod("{containers: []}");
    assert!(cel_admits("object.spec.?a.b.orValue(1) == 1", &request));
    assert!(!cel_admits("object.sepc.a.orValue(1) == 1", &request));
}

#[test]
fn numbers_and_quantities_compare_as_they_look() {
    for (condition, holds) in [
        ("key: 22, operator: AnyIn, value: [22, 23]", true),
        ("key: [22], operator: AnyIn, value: 22", true),
        ("key: 80, operator: AllNotIn, value: [22]", true),
        ("key: 500m, operator: GreaterThan, value: 1", false),
        ("key: 1500m, operator: GreaterThan, value: 1", true),
        ("key: 90m, operator: GreaterThan, value: 1h", true),
    ] {
        let rule = format!("validate: {{deny: {{conditions: {{all: [{{{condition}}}]}}}}}}");
        assert_eq!(verdict(&rule, &pod("{}")) == Some(Verdict::Fail), holds, "{condition}");
    }
}

#[test]
fn no_key_is_in_a_null_list_unless_the_policy_defaults_its_own_list_to_null() {
    for (list, denied) in [
        ("request.object.spec.drop[]", true),
        ("request.object.spec.drop || \"\"", true),
        ("spec.drop || `null`", true),
        ("allowed.shop[]", true),
        ("allowed.other || `null`", true),
        ("allowed.shop || `null`", false),
        ("allowed.\"{{ request.namespace }}\" || \"\"", false),
    ] {
        let rule = format!(
            "context: [{{name: allowed, variable: {{value: {{other: [a]}}}}}},
                {{name: spec, variable: {{jmesPath: request.object.spec}}}}],
            validate: {{deny: {{conditions: {{all: [{{key: b, operator: AnyNotIn, value: {}}}]}}}}}}",
            json!(format!("{{{{ {list} }}}}"))
        );
        let expected = if denied { Verdict::Fail } else { Verdict::Pass };
        assert_eq!(verdict(&rule, &pod("{containers: []}")), Some(expected), "{list}");
    }
}

#[test]
fn an_absent_list_lacks_a_required_item_as_an_empty_one_does() {
    let rule = "validate: {deny: {conditions: {all: [
        {key: '{{ request.object.spec.drop[] }}', operator: AllNotIn, value: [ALL]}]}}}";
    for (spec, expected) in
        [("{drop: [ALL]}", Verdict::Pass), ("{drop: []}", Verdict::Fail), ("{}", Verdict::Fail)]
    {
        assert_eq!(verdict(rule, &pod(spec)), Some(expected), "{spec}");
    }
}

#[test]
fn a_list_in_place_of_a_query_is_an_error_that_no_default_hides() {
    let rule = "context: [{name: found, variable: {jmesPath: '{{ request.object.spec.containers }}', default: a}}],
        validate: {deny: {conditions: {all: [{key: '{{ found }}', operator: NotEquals, value: a}]}}}";
    assert_eq!(verdict(rule, &pod("{containers: [{name: a}]}")), Some(Verdict::Error));
}

#[test]
fn an_image_keeps_its_tag_beside_a_digest() {
    let image = format!("reg.example/a:latest@sha256:{}", "a".repeat(64));
    assert!(cel_admits(&format!("image('{image}').tag() == 'latest'"), &pod("{}")));
}

#[test]
fn a_cel_policy_may_have_any_name_that_kubernetes_allows() {
    let mut policy = cel_policy("validations: [{expression: 'false'}]");
    policy["metadata"]["name"] = "a".repeat(200).into();
    assert_eq!(admitted(&set(&policy), &pod("{}")), None);
}

#[test]
fn an_exception_for_a_pod_excuses_its_controller() {
    let policy = Policy::compile(&cel_policy("validations: [{expression: 'false'}]")).unwrap();
    let exception = parse(
        "{apiVersion: policies.kyverno.io/v1, kind: PolicyException, metadata: {name: e, namespace: shop}, spec: {
          policyRefs: [{name: p, kind: ValidatingPolicy}],
          matchConditions: [{name: c, expression: \"object.spec.containers.all(c, c.name == 'agent')\"}]}}",
    );
    let set =
        PolicySet::new(vec![policy.into()], &[Exception::compile(&exception).unwrap().into()]);
    let admits = |name: &str| {
        let deployment = format!(
            "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: d, namespace: shop}},
            spec: {{template: {{spec: {{containers: [{{name: {name}}}]}}}}}}}}"
        );
        admitted(&set, &sent(parse(&deployment))).is_some()
    };
    assert_eq!(["agent", "web"].map(admits), [true, false]);
}

#[test]
fn a_deprecated_operator_draws_a_warning() {
    let policy =
        document("validate: {deny: {conditions: {all: [{key: a, operator: NotIn, value: [b]}]}}}");
    let warnings = review(&policy, None, &NoLookups).unwrap().warnings;
    assert!(
        warnings.iter().any(|it| it.contains("NotIn") && it.contains("deprecated")),
        "{warnings:?}"
    );
}

#[test]
fn as_in_a_cluster_policies_mutate_by_webhook_and_name_and_some_twice() {
    let appends = |name: &str, failure: &str| {
        let mut policy = document(&format!(
            "mutate: {{patchesJson6902: '[{{op: add, path: /spec/log/-, value: {name}}}]'}}"
        ));
        policy["metadata"]["name"] = name.into();
        policy["spec"]["failurePolicy"] = failure.into();
        Arc::new(Policy::compile(&policy).unwrap())
    };
    let set = PolicySet::as_in_cluster(
        vec![appends("b", "Fail"), appends("a", "Fail"), appends("c", "Ignore")],
        &[],
    );
    let log = &admitted(&set, &pod("{log: []}")).unwrap()["spec"]["log"];
    assert_eq!(*log, json!(["c", "a", "b", "c", "a", "b"]));
}

#[test]
fn resource_rules_that_multiply_are_refused() {
    let mut policy = cel_policy("validations: [{expression: 'true'}]");
    for list in ["apiGroups", "apiVersions", "resources"] {
        policy["spec"]["matchConstraints"]["resourceRules"][0][list] =
            (0..1000).map(|it| format!("v{it}")).collect();
    }
    assert!(Policy::compile(&policy).unwrap_err().cause.contains("combinations"));
}
