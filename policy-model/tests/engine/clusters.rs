//! `cluster` in expressions, and that no API server is given it.

use super::*;

const IS_EDGE: &str = "cluster.name == 'edge-1' && cluster.labels.env == 'edge'";
const ON_EDGE: &str = "{all: [{key: '{{ cluster.name }} {{ cluster.labels.env || `0` }}', operator: Equals, value: edge-1 edge}]}";
const PODS: &str = "{resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}]}";
const NO_AUTOGEN: &str = "autogen: {podControllers: {controllers: []}}";

/// Home, and a guest.
fn configs() -> [Config; 2] {
    let guest = Cluster::new("edge-1", [("env".into(), "edge".into())]);
    [Config::default(), Config { cluster: guest.into(), ..Config::default() }]
}

fn denies(set: &PolicySet) -> [bool; 2] {
    let request = sent(parse(POD));
    let rules = set.select_for(Rounds::Both, &request);
    configs().map(|it| Sequence::new(&NoLookups, &it).admit(Rounds::Both, &request, &rules).denied)
}

fn deny_if(fields: &str) -> Value {
    document(&format!("{fields}, validate: {{failureAction: Enforce, deny: {{}}}}"))
}

fn validating(fields: &str) -> Value {
    cel_policy(&format!("{NO_AUTOGEN}, {fields}"))
}

fn in_rule(expression: &str) -> Value {
    let cel = format!("{{generate: true, expressions: [expression: {expression:?}]}}");
    let fields = "failureAction: Enforce, allowExistingViolations: false";
    document(&format!("validate: {{{fields}, cel: {cel}}}"))
}

fn exception(api_version: &str, spec: &str) -> Value {
    let mut exception = of_kind("PolicyException", spec);
    exception["apiVersion"] = json!(api_version);
    exception
}

/// Each policy with an exception that reads `cluster`.
fn excused() -> [(Value, Value); 2] {
    let rules = "exceptions: [{policyName: p, ruleNames: [r]}], match: {resources: {kinds: [Pod]}}";
    let policies = "policyRefs: [{kind: ValidatingPolicy, name: p}]";
    let conditions = format!("matchConditions: [{{name: c, expression: {IS_EDGE:?}}}]");
    [
        (in_rule("false"), exception("kyverno.io/v2", &format!("{rules}, conditions: {ON_EDGE}"))),
        (
            validating("validations: [expression: 'false']"),
            exception("policies.kyverno.io/v1", &format!("{policies}, {conditions}")),
        ),
    ]
}

fn with_exceptions(policy: &Value, exceptions: &[Value]) -> PolicySet {
    let exceptions = exceptions.iter().map(|it| Arc::new(Exception::compile(it).unwrap()));
    PolicySet::new(vec![Policy::compile(policy).unwrap().into()], &Vec::from_iter(exceptions))
}

/// Each denies in the guest alone.
fn readers() -> [Value; 5] {
    let unless = format!("!({IS_EDGE})");
    let variable = format!("variables: [{{name: v, expression: {unless:?}}}]");
    let condition = format!("matchConditions: [{{name: c, expression: {IS_EDGE:?}}}]");
    [
        deny_if(&format!("preconditions: {ON_EDGE}")),
        in_rule(&unless),
        validating(&format!("validations: [expression: {unless:?}]")),
        validating(&format!("{variable}, validations: [expression: variables.v]")),
        validating(&format!("{condition}, validations: [expression: 'false']")),
    ]
}

#[track_caller]
fn assert_accepted(policy: &Value) {
    assert_eq!(review(policy, None, &NoLookups).unwrap().warnings, [""; 0], "{policy}");
    let found = Linter::new(&NoLookups).check(policy);
    assert_eq!(Vec::from_iter(found.iter().map(|it| &it.message)), [""; 0], "{policy}");
}

#[test]
fn validations_and_exceptions_tell_clusters_apart() {
    for policy in readers() {
        review(&policy, None, &NoLookups).unwrap();
        assert_eq!(denies(&set(&policy)), [false, true], "{policy}");
    }
    for (policy, exception) in excused() {
        assert_eq!(
            denies(&with_exceptions(&policy, std::slice::from_ref(&exception))),
            [true, false]
        );
        Exception::compile_under(&exception, "kyverno").unwrap();
    }
}

#[test]
fn a_scan_reads_it_too() {
    let request = Request { scan: true, ..sent(parse(POD)) };
    for policy in readers() {
        let set = set(&policy);
        let fails = configs().map(|config| {
            let outcomes =
                Evaluation::new(&request, &NoLookups, &config).audit(&set.select_audits(&request));
            outcomes.iter().any(|it| it.verdict == Verdict::Fail)
        });
        assert_eq!(fails, [false, true], "{policy}");
    }
}

#[test]
fn rules_that_write_or_delete_read_it() {
    let request = sent(parse(POD));
    let patch = "Object{metadata: Object.metadata{labels: {'in': cluster.name}}}";
    let mutation =
        format!("{{patchType: ApplyConfiguration, applyConfiguration: {{expression: {patch:?}}}}}");
    for policy in [
        document("mutate: {patchStrategicMerge: {metadata: {labels: {in: '{{ cluster.name }}'}}}}"),
        of_kind("MutatingPolicy", &format!("matchConstraints: {PODS}, mutations: [{mutation}]")),
    ] {
        assert_accepted(&policy);
        let set = set(&policy);
        let rules = set.select_for(Rounds::Both, &request);
        let labels = configs().map(|it| {
            let decision = Sequence::new(&NoLookups, &it).admit(Rounds::Both, &request, &rules);
            decision.object.unwrap()["metadata"]["labels"]["in"].clone()
        });
        assert_eq!(labels, ["home", "edge-1"]);
    }
    let apply = "generator.Apply('shop', [{'apiVersion': dyn('v1'), 'kind': dyn('ConfigMap'), 'metadata': dyn({'name': cluster.name})}])";
    for policy in [
        document(
            "generate: {apiVersion: v1, kind: ConfigMap, namespace: shop, name: '{{ cluster.name }}', data: {data: {a: b}}}",
        ),
        of_kind(
            "GeneratingPolicy",
            &format!("matchConstraints: {PODS}, generate: [expression: {apply:?}]"),
        ),
    ] {
        assert_accepted(&policy);
        let set = set(&policy);
        let names = configs().map(|it| {
            let evaluation = Evaluation::new(&request, &NoLookups, &it);
            let generation = evaluation.generate(&set.rule(0).unwrap()).unwrap();
            generation.objects[0].object["metadata"]["name"].clone()
        });
        assert_eq!(names, ["home", "edge-1"]);
    }
    let mut cleanup = of_kind(
        "ClusterCleanupPolicy",
        &format!(
            "schedule: '@daily', match: {{any: [resources: {{kinds: [Pod]}}]}}, conditions: {ON_EDGE}"
        ),
    );
    cleanup["apiVersion"] = json!("kyverno.io/v2");
    let conditions = format!("conditions: [{{name: c, expression: {IS_EDGE:?}}}]");
    let deleting = format!("schedule: '@daily', matchConstraints: {PODS}, {conditions}");
    for policy in [cleanup, of_kind("DeletingPolicy", &deleting)] {
        review(&policy, None, &NoLookups).unwrap();
        let set = set(&policy);
        let deletes = configs().map(|it| {
            let outcome =
                Evaluation::new(&request, &NoLookups, &it).triggers(&set.rule(0).unwrap());
            outcome.is_some_and(|it| it.verdict == Verdict::Pass)
        });
        assert_eq!(deletes, [false, true], "{policy}");
    }
}

#[test]
fn lint_knows_its_fields() {
    let found = |policy: &Value| {
        let found = Linter::new(&NoLookups).check(policy).into_iter();
        Vec::from_iter(found.map(|it| it.message).filter(|it| it.contains("cluster")))
    };
    for policy in readers() {
        assert_eq!(found(&policy), [""; 0], "{policy}");
        let misspelt = parse(&policy.to_string().replace("cluster.name", "cluster.nmae"));
        assert_ne!(found(&misspelt), [""; 0], "{policy}");
    }
}

#[test]
fn a_policys_own_name_goes_first() {
    let own = |source: &str, key: &str| {
        let condition = format!("{{key: \"{{{{ {key} }}}}\", operator: Equals, value: own}}");
        deny_if(&format!(
            "context: [{{name: cluster, {source}}}], preconditions: {{all: [{condition}]}}"
        ))
    };
    for policy in [
        own("variable: {value: {region: own}}", "cluster.region"),
        // The look-up is unavailable here.
        own("configMap: {name: a, namespace: b}", "cluster.name || 'own'"),
        validating("validations: [expression: \"['own'].all(cluster, cluster != 'own')\"]"),
        validating(
            "variables: [{name: cluster, expression: 'false'}], validations: [expression: variables.cluster]",
        ),
    ] {
        review(&policy, None, &NoLookups).unwrap();
        let found = Linter::new(&NoLookups).check(&policy);
        assert!(!found.iter().any(|it| it.message.contains("region")), "{policy}");
        let set = set(&policy);
        assert!(!set.rules().any(|it| it.needs.cluster), "{policy}");
        assert_eq!(denies(&set), [true, true], "{policy}");
    }
}

#[test]
fn no_native_policy_reads_it() {
    let alone = readers().map(|policy| (policy, Vec::new()));
    for (policy, exceptions) in alone.into_iter().chain(excused().map(|(a, b)| (a, vec![b]))) {
        let set = with_exceptions(&policy, &exceptions);
        let compiled = &set.policies()[0];
        let converter = Converter::new(&NoLookups, Dialect::Native, OldViolations::Denied);
        let refusal = converter.convert(&policy, &exceptions).remove(0).result.unwrap_err();

        let export =
            if policy["kind"] == "ClusterPolicy" { Export::Rule } else { Export::Validation };
        let unexported = export.translate(compiled, &set, &policy, &exceptions, &NoLookups);

        let drafts = Draft::all(compiled, policy.clone(), &exceptions, true, &NoLookups);
        let around =
            Surroundings { writes: &[], exclusions: &Exclusions::default(), lookups: &NoLookups };
        let no_twin = drafts[0].finish(&Vec::from_iter(set.rules()), &around).unwrap_err();
        for reason in
            [refusal.to_string(), unexported.unwrap_err().to_string(), no_twin.to_string()]
        {
            assert!(
                reason.contains("`cluster`") || reason.contains("'cluster'"),
                "{reason}: {policy}"
            );
        }
    }
    let unread = validating(
        "variables: [{name: v, expression: cluster.name}], validations: [expression: 'true']",
    );
    let set = set(&unread);
    Export::Validation.translate(&set.policies()[0], &set, &unread, &[], &NoLookups).unwrap_err();

    let mut native = cel_policy(&format!("validations: [expression: {IS_EDGE:?}]"));
    native["apiVersion"] = json!("admissionregistration.k8s.io/v1");
    native["kind"] = json!("ValidatingAdmissionPolicy");
    let invalid = Policy::compile_native(&native, &[]).unwrap_err();
    assert!(invalid.cause.contains("`cluster`"), "{invalid}");
}

#[test]
fn no_webhook_condition_reads_it() {
    let forwarded = |expression: &str| {
        let condition = format!("matchConditions: [{{name: c, expression: {expression:?}}}]");
        let policy = cel_policy(&format!("{condition}, validations: [expression: {IS_EDGE:?}]"));
        !Policy::compile(&policy).unwrap().settings().match_conditions.is_empty()
    };
    assert!(!forwarded(IS_EDGE));
    assert!(forwarded("has(object.metadata.labels.cluster)"));

    let mut policy = in_rule("true");
    policy["spec"]["webhookConfiguration"] =
        json!({"matchConditions": [{"name": "c", "expression": IS_EDGE}]});
    let invalid = review(&policy, None, &NoLookups).unwrap_err();
    assert!(invalid.cause.contains("`cluster`"), "{invalid}");
    assert_eq!(Policy::compile_stored(&policy).unwrap().settings().match_conditions, []);
}
