//! The webhook parses `managedFields` only for the rules that may read them.

use super::*;

fn managed_pod() -> Request {
    let mut pod = parse(POD);
    pod["metadata"]["managedFields"] = json!([{ "manager": "helm" }]);
    sent(pod)
}

fn denying(key: &str) -> String {
    format!(
        "validate: {{deny: {{conditions: {{all: [{{key: \"{key}\", operator: Equals, value: true}}]}}}}}}"
    )
}

/// What the rules say with the fields, and without them.
fn with_and_without(set: &PolicySet) -> [Vec<String>; 2] {
    [managed_pod(), sent(parse(POD))].map(|request| {
        let config = Config::default();
        let candidates = set.select(Action::Validate, &request);
        let outcomes = Evaluation::new(&request, &NoLookups, &config).validate(&candidates);
        outcomes
            .iter()
            .map(|it| format!("{:?} {} {:?}", it.verdict, it.message, it.properties))
            .collect()
    })
}

#[test]
fn every_way_to_read_them_is_seen() {
    let has_helm = |path: &str| format!("{{{{ contains(to_string({path}), 'helm') }}}}");
    let paths = [
        "@",
        "request",
        "request.*",
        "request.object",
        "request.object.metadata",
        "request.object.*.managedFields",
    ];
    let mut rules: Vec<_> = paths.map(|path| denying(&has_helm(path))).into();
    let manager = "request.object.metadata.managedFields[0].manager";
    rules.extend([
        format!("context: [{{name: it, variable: {{value: 'a || request.object.metadata'}}}}], {}", denying(&has_helm("request.object.spec.{{ it }}"))),
        denying(&has_helm("request.object.metadata.{{ to_string('managedFields') }}")),
        format!("context: [{{name: it, variable: {{jmesPath: request.object}}}}], {}", denying(&has_helm("it"))),
        format!("preconditions: {{all: [{{key: \"{}\", operator: Equals, value: true}}]}}, validate: {{deny: {{}}}}", has_helm("request.object")),
        format!("validate: {{message: '{{{{ {manager} }}}}', deny: {{}}}}"),
        format!("reportProperties: {{by: '{{{{ {manager} }}}}'}}, validate: {{deny: {{}}}}"),
    ]);
    let checks = [
        "pattern: {metadata: {managedFields: [{manager: helm}]}}",
        "pattern: {=(metadata): {X(managedFields): null}}",
        "pattern: {metadata: {\"{{ to_lower('MANAGED') }}Fields\": [{manager: helm}]}}",
        "anyPattern: [{kind: Job}, {metadata: {^(managedFields): [{manager: flux}]}}]",
        "foreach: [{list: request.object.metadata.managedFields, pattern: {manager: flux}}]",
        "foreach: [{list: request.object.spec.containers, elementScope: false, pattern: {metadata: {managedFields: [{manager: helm}]}}}]",
        "assert: {object: {metadata: {(managedFields == null): true}}}",
        "cel: {expressions: [{expression: 'has(object.metadata.managedFields)'}]}",
        "cel: {expressions: [{expression: 'size(object.?metadata.orValue({})) == 3'}]}",
        "cel: {expressions: [{expression: \"'managedFields' in request.object.metadata\"}]}",
        "cel: {variables: [{name: it, expression: object}], expressions: [{expression: 'has(variables.it.metadata.managedFields)'}]}",
    ];
    rules.extend(checks.map(|check| format!("validate: {{{check}}}")));
    let mut sets: Vec<_> = rules.into_iter().map(|rule| (set(&document(&rule)), rule)).collect();

    let gated = "matchConditions: [{name: a, expression: 'has(object.metadata.managedFields)'}]";
    let denies = "validations: [{expression: 'false'}]";
    sets.push((set(&cel_policy(&format!("{gated}, {denies}"))), gated.into()));
    let exception = of_kind(
        "PolicyException",
        &format!("policyRefs: [{{name: p, kind: ValidatingPolicy}}], {gated}"),
    );
    let policy = Arc::new(Policy::compile(&cel_policy(denies)).unwrap());
    let exception = Arc::new(Exception::compile(&exception).unwrap());
    sets.push((PolicySet::new(vec![policy], &[exception]), "an exception".into()));

    for (set, rule) in sets {
        let [with, without] = with_and_without(&set);
        assert_ne!(with, without, "{rule}");
        assert!(set.validation_reads_managed_fields(&managed_pod()), "{rule}");
    }
}

#[test]
fn usual_rules_do_without_them() {
    let rules = [
        &denying("{{ request.object.metadata.labels.app == 'web' }}"),
        "validate: {pattern: {metadata: {labels: {'a*': web}}, spec: {'*': x}}}",
        "validate: {foreach: [{list: 'request.object.spec.[containers, initContainers][]', pattern: {name: a}}]}",
        "validate: {podSecurity: {level: restricted}}",
        "validate: {cel: {expressions: [{expression: \"object.metadata.?annotations.orValue({}).size() > 0\"}]}}",
        "match: {resources: {kinds: [Secret]}}, validate: {pattern: {metadata: {managedFields: [{manager: helm}]}}}",
    ];
    for rule in rules {
        let set = set(&document(rule));
        let [with, without] = with_and_without(&set);
        assert_eq!(with, without, "{rule}");
        assert!(!set.validation_reads_managed_fields(&managed_pod()), "{rule}");
    }
}
