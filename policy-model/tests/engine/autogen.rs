//! Rules for Pod controllers.

use super::*;

const RULE: &str = "preconditions: [{key: '{{ request.object.metadata.namespace }}', operator: Equals, value: shop},
    {key: '{{ request.object.metadata.labels.app }}', operator: Equals, value: web}],
    validate: {pattern: {spec: {hostname: '?*'}}}";

#[test]
fn a_pod_rule_reaches_into_templates_but_keeps_the_namespace() {
    let template = "template: {metadata: {labels: {app: web}}, spec: {}}";
    for (kind, spec, message) in [
        (
            "apiVersion: apps/v1, kind: Deployment",
            template.to_owned(),
            "autogen-r failed at path /spec/template/spec/hostname/",
        ),
        (
            "apiVersion: batch/v1, kind: CronJob",
            format!("jobTemplate: {{spec: {{{template}}}}}"),
            "autogen-cronjob-r failed at path /spec/jobTemplate/spec/template/spec/hostname/",
        ),
    ] {
        let request =
            create(&format!("{{{kind}, metadata: {{namespace: shop}}, spec: {{{spec}}}}}"));
        assert_eq!(
            judge(RULE, &request),
            Some((Verdict::Fail, format!("validation error: rule {message}")))
        );
    }
}

#[test]
fn the_annotation_or_a_pod_name_narrows_it() {
    let rules = |policy: &Value| Policy::compile(policy).unwrap().rules().len();
    let annotated = |controllers: &str| {
        let mut policy = document(RULE);
        policy["metadata"]["annotations"] =
            json!({ "pod-policies.kyverno.io/autogen-controllers": controllers });
        rules(&policy)
    };
    assert_eq!([annotated("Job,CronJob"), annotated("Deployment"), annotated("none")], [3, 2, 1]);
    assert_eq!(
        rules(&document(&format!("match: {{resources: {{kinds: [Pod], names: [a]}}}}, {RULE}"))),
        1
    );
}

#[test]
fn the_annotation_can_name_a_custom_controller() {
    let mut policy =
        document("validate: {failureAction: Enforce, pattern: {spec: {hostname: '?*'}}}");
    policy["metadata"]["annotations"] =
        json!({ "pod-policies.kyverno.io/autogen-controllers": "Rollout" });
    let admits = |spec: &str| {
        let rollout = format!(
            "{{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {{name: r}}, spec: {{template: {{spec: {spec}}}}}}}"
        );
        admitted(&set(&policy), &sent(parse(&rollout))).is_some()
    };
    assert_eq!(["{hostname: h}", "{}"].map(admits), [true, false]);
}
