//! A rule renders the same from what was recorded of a request as from the request itself.
#![cfg(test)]

use kanon_plan::request::{Recording, UpdateRequest};
use policy_model::{
    Config, Evaluation, NoLookups, ObjectRef, Operation, Policy, PolicySet, Request, Roles, Verdict,
};
use serde_json::{Value, json};

fn pod(stage: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {
            "name": "web", "namespace": "shop", "uid": "u", "resourceVersion": "7",
            "labels": { "pick": "stage", "stage": stage, "is-stage": stage, "a.b/c": stage },
            "annotations": { "note": stage },
        },
        "spec": { "containers": [{ "name": "app", "image": format!("shop:{stage}") }], "securityContext": {} },
        "status": { "message": "never read" },
    })
}

fn cluster_policy(expression: &str, operation: Operation) -> Value {
    json!({ "apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": { "name": "p" }, "spec": { "rules": [{
        "name": "r", "match": { "any": [{ "resources": { "kinds": ["Pod"], "operations": [operation] } }] },
        "context": [{ "name": "labels", "variable": { "jmesPath": "request.oldObject.metadata.labels" } }],
        "preconditions": { "all": [{ "key": "{{ request.oldObject.status.message }}", "operator": "NotEquals", "value": "" }] },
        "generate": {
            "apiVersion": "v1", "kind": "ConfigMap", "namespace": "shop", "name": "made",
            "data": { "value": format!("{{{{ {expression} }}}}") },
        },
    }] } })
}

fn generating_policy(expression: &str, operation: Operation) -> Value {
    let made = format!(
        "{{'apiVersion': dyn('v1'), 'kind': dyn('ConfigMap'), 'metadata': dyn({{'name': 'made'}}), 'value': dyn({expression})}}"
    );
    json!({ "apiVersion": "policies.kyverno.io/v1", "kind": "GeneratingPolicy", "metadata": { "name": "p" }, "spec": {
        "matchConstraints": { "resourceRules": [{ "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": [operation] }] },
        "matchConditions": [{ "name": "gate", "expression": "oldObject.status.message != ''" }],
        "variables": [{ "name": "spec", "expression": "oldObject.spec" }],
        "generate": [{ "expression": format!("generator.Apply('shop', [{made}])") }],
    } })
}

fn check(policy: &Value, operation: Operation) {
    let set = PolicySet::new(vec![Policy::compile(policy).unwrap().into()], &[]);
    let rule = set.rules().next().unwrap();
    let config = Config::default();
    let mut request =
        Request { operation, old_object: pod("old").into(), ..Request::create(pod("new")) };
    if operation == Operation::Delete {
        request.object = Value::Null;
    }
    let render = |request: &Request| {
        let generation = Evaluation::new(request, &NoLookups, &config).generate(&rule).unwrap();
        assert_eq!(generation.outcome.verdict, Verdict::Pass, "{}", generation.outcome.message);
        generation.objects[0].object.clone()
    };
    let settles = || Evaluation::new(&request, &NoLookups, &config).settles(&rule);
    let recording = Recording::new(
        &rule,
        (&request, &ObjectRef::of(&pod("new"))),
        None,
        &Roles::default(),
        settles,
        "",
    );
    assert!(!recording.document.to_string().contains("never read"), "{policy}");
    let read = UpdateRequest::read(&recording.document).remove(0);
    assert_eq!(
        render(&read.as_sent(rule.policy, Some(&pod("later")))),
        render(&request),
        "{policy}"
    );
}

#[test]
fn whatever_an_expression_reads_is_recorded_and_a_gate_is_not() {
    let jmespath = [
        "request.object.metadata.labels.stage",
        r#"request.object.metadata.labels."a.b/c""#,
        "request.object.metadata.labels.{{ request.object.metadata.labels.pick }}",
        r#"request.object.metadata.labels."is-{{ request.object.metadata.labels.pick }}""#,
        "request.object.metadata.labels.absent || request.oldObject.metadata.annotations.note",
        "request.object.spec.containers[?name == 'app'].image | [0]",
        "request.object.metadata.[labels.stage, annotations.note]",
        "request.object.metadata.*.stage",
        "keys(request.oldObject.spec)",
        "type(request.object.spec.securityContext)",
        "map(&image, request.oldObject.spec.containers)",
        "images.containers.app.tag",
        "labels.stage",
    ];
    let cel = [
        "object.metadata.labels['a.b/c']",
        "object.metadata.labels[object.metadata.labels.pick]",
        "has(object.spec.securityContext)",
        "has(oldObject.spec.securityContext.runAsUser)",
        "object.metadata.?annotations.note.orValue('none')",
        "'stage' in oldObject.metadata.labels",
        "oldObject.spec.containers.map(it, it.image)",
        "variables.spec.containers[0].image",
        "size(object.metadata.labels)",
    ];
    for operation in [Operation::Update, Operation::Delete] {
        jmespath.iter().for_each(|it| check(&cluster_policy(it, operation), operation));
        cel.iter().for_each(|it| check(&generating_policy(it, operation), operation));
    }
}

#[test]
fn a_variable_that_holds_the_whole_request_needs_the_old_object() {
    let mut policy = generating_policy("variables.all.oldObject.spec", Operation::Update);
    policy["spec"]["matchConditions"] = json!([]);
    policy["spec"]["variables"] = json!([{ "name": "all", "expression": "request" }]);
    assert!(Policy::compile(&policy).unwrap().rules()[0].needs().old_object);
}
