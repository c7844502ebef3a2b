//! ValidatingPolicies as native policies, with the API server as the judge.

mod expressions;

use e2e::*;
use policy_model::{Converter, Dialect, NoLookups, Obstacle, OldViolations, Refusal, Rewrite};

use crate::fixtures::WEBHOOK_ONLY;

const PODS: &str =
    "{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}";

fn convert(policy: &Value, exceptions: &[Value]) -> Result<Rewrite, Refusal> {
    let converter = Converter::new(&NoLookups, Dialect::Native, OldViolations::Excused);
    converter.convert(policy, exceptions).remove(0).result
}

fn parse(text: &str) -> Value {
    documents(text).unwrap().remove(0)
}

/// A policy for the namespace of the same name.
fn policy(name: &str, rule: &str, fields: &str) -> Value {
    parse(&format!(
        "{{apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy, metadata: {{name: {name}}}, spec: {{{fields},
          matchConstraints: {{resourceRules: [{rule}], namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {name}}}}}}}}}}}"
    ))
}

fn exception(policy: &str, name: &str, fields: &str) -> Value {
    parse(&format!(
        "{{apiVersion: policies.kyverno.io/v1, kind: PolicyException, metadata: {{name: {name}, namespace: default}},
          spec: {{policyRefs: [{{name: {policy}, kind: ValidatingPolicy}}], {fields}}}}}"
    ))
}

fn when(expression: &str) -> String {
    format!("matchConditions: [{{name: when, expression: {expression:?}}}]")
}

const CONTAINERS: &str = "variables: [{name: all, expression: 'object.spec.containers + object.spec.ephemeralContainers.orValue([])'}]";
const NOT_BAD: &str = "validations: [{expression: \"variables.all.all(c, c.image != 'bad')\", message: \"No\\nbad\"}]";

fn policies() -> (Vec<Value>, Vec<Value>) {
    let plain = format!("{CONTAINERS}, {NOT_BAD}");
    let allowing = "validations: [expression: \"variables.all.all(c, c.image != 'bad' || c.image in exceptions.allowedImages)\"]";
    let limits = "validations: [expression: 'variables.all.all(c, has(c.resources.limits))']";
    let mut tenants = policy("tenant", PODS, &plain);
    tenants["kind"] = json!("NamespacedValidatingPolicy");
    tenants["metadata"]["namespace"] = json!("tenant");
    tenants["spec"]["matchConstraints"].as_object_mut().unwrap().remove("namespaceSelector");
    let gate = when(
        "namespaceObject.metadata.name == request.namespace && variables.all.size() > 0 && request.name != 'free'",
    );
    let policies = vec![
        policy(
            "plain",
            PODS,
            &format!("{plain}, failurePolicy: Ignore, validationActions: [Deny, Warn]"),
        ),
        policy("erring", PODS, &plain),
        policy("gated", PODS, &format!("{plain}, {gate}")),
        policy("created", PODS, &format!("{plain}, {}", when("request.operation == 'CREATE'"))),
        policy("allowing", PODS, &format!("{CONTAINERS}, {allowing}")),
        policy("limits", PODS, &format!("{CONTAINERS}, {limits}")),
        policy("audit", PODS, &format!("{plain}, validationActions: [Audit]")),
        tenants,
    ];
    let is_free = when("object.kind == 'Pod' && object.metadata.?labels.free.hasValue()");
    let exceptions = vec![
        exception("plain", "plain", &is_free),
        exception("erring", "erring", &when("object.metadata.labels.free == 'yes'")),
        exception("allowing", "allowing", &format!("images: [bad], {is_free}")),
    ];
    (policies, exceptions)
}

fn template(name: &str, image: &str) -> Value {
    let labels = if name == "free" { json!({"a": "b", "free": "yes"}) } else { json!({"a": "b"}) };
    let resources = if image == "bad" { json!({}) } else { json!({"limits": {"cpu": "1"}}) };
    let containers = json!([{"name": "app", "image": image, "resources": resources}]);
    json!({"metadata": {"labels": labels}, "spec": {"containers": containers}})
}

fn object(kind: &str, namespace: &str, name: &str, image: &str) -> Value {
    let mut pod = template(name, image);
    let mut object = match kind {
        "Pod" => json!({"apiVersion": "v1", "metadata": pod["metadata"], "spec": pod["spec"]}),
        "Deployment" => {
            json!({"apiVersion": "apps/v1", "spec": {"selector": {"matchLabels": {"a": "b"}}, "template": pod}})
        }
        _ => {
            pod["spec"]["restartPolicy"] = json!("Never");
            json!({"apiVersion": "batch/v1", "spec": {"schedule": "@daily", "jobTemplate": {"spec": {"template": pod}}}})
        }
    };
    object["kind"] = json!(kind);
    object["metadata"]["name"] = json!(name);
    object["metadata"]["namespace"] = json!(namespace);
    object
}

/// The requests that are denied in one namespace.
fn denied(cluster: &Cluster, namespace: &str) -> Result<Vec<String>> {
    let mut replies = Vec::new();
    for kind in ["Pod", "Deployment", "CronJob"] {
        for (name, image) in [("good", "good"), ("bad", "bad"), ("free", "bad")] {
            let reply = cluster.post(&object(kind, namespace, name, image), "dryRun=All")?;
            replies.push((format!("{kind} {name}"), reply));
        }
    }
    for (pod, image) in [("good", "good"), ("good", "bad"), ("bad", "good"), ("bad", "bad")] {
        let path = cluster.path("Pod", &format!("{namespace}/old-{pod}"))?;
        let patch = json!({"spec": {"ephemeralContainers": [{"name": "debug", "image": image}]}});
        let headers = [("content-type", "application/merge-patch+json")];
        let path = format!("{path}/ephemeralcontainers?dryRun=All");
        let reply = cluster.api().send("PATCH", &path, &headers, patch.to_string())?;
        replies.push((format!("debug {pod} with {image}"), reply));
    }
    replies.retain(|(_, reply)| reply.status >= 300);
    for (request, reply) in &replies {
        ensure!(reply.body.contains("denied"), "{request}: {reply:?}");
    }
    Ok(replies.into_iter().map(|it| it.0).collect())
}

#[test]
fn the_api_server_denies_what_the_webhook_denied() -> Result<()> {
    let kanon = Kanon::start(&format!(
        "{WEBHOOK_ONLY}\nfeatures: {{policyExceptions: {{enabled: true, namespace: '*'}}}}"
    ))?;
    let (policies, exceptions) = policies();
    let names = || policies.iter().map(|it| text(it, "/metadata/name")).chain(["outside"]);
    for namespace in names() {
        kanon.create_namespace(namespace)?;
        for image in ["good", "bad"] {
            kanon.post(&object("Pod", namespace, &format!("old-{image}"), image), "")?.text()?;
        }
    }
    exceptions.iter().try_for_each(|it| kanon.apply_object(it).map(drop))?;
    policies.iter().try_for_each(|it| kanon.apply_policy(it.to_string()).map(drop))?;
    let verdicts = || names().map(|it| Ok((it, denied(&kanon, it)?))).collect::<Result<Vec<_>>>();
    let expected = verdicts()?;
    let plain =
        ["Pod bad", "Deployment bad", "CronJob bad", "debug good with bad", "debug bad with bad"];
    assert_eq!(expected[0].1, plain);

    for policy in &policies {
        let namespace = text(policy, "/metadata/namespace");
        let key = format!("{namespace}/{}", text(policy, "/metadata/name"));
        kanon.delete(text(policy, "/kind"), &key)?;
    }
    eventually(|| {
        ensure!(verdicts()?.iter().all(|it| it.1.is_empty()));
        Ok(())
    })?;
    for policy in &policies {
        let documents = convert(policy, &exceptions)?.documents;
        documents.iter().try_for_each(|it| kanon.apply_object(it).map(drop))?;
    }
    eventually_within(std::time::Duration::from_secs(15), || {
        let found = verdicts()?;
        let differing: Vec<_> = found.iter().zip(&expected).filter(|(a, b)| a != b).collect();
        ensure!(differing.is_empty(), "natively, and by the webhook: {differing:#?}");
        Ok(())
    })
}

#[test]
fn a_refusal_names_its_field() {
    let valid = "validations: [expression: 'true']";
    let lookup = "variables: [{name: a, expression: \"resource.List('v1', 'pods', '')\"}]";
    let erring = exception("p", "e", &when("object.metadata.labels.a == 'b'"));
    let expiring = exception("p", "e", "expiresAt: '2999-01-01T00:00:00Z'");
    let named = PODS.replace('}', ", resourceNames: [web-*]}");
    let cases = [
        (PODS, lookup, None, Obstacle::NativeLookup, "spec.variables[0].expression"),
        (
            PODS,
            "evaluation: {admission: {enabled: false}}",
            None,
            Obstacle::Feature,
            "spec.evaluation",
        ),
        (
            &named,
            "failurePolicy: Fail",
            None,
            Obstacle::Feature,
            "spec.matchConstraints.resourceRules[0].resourceNames",
        ),
        (PODS, "failurePolicy: Ignore", Some(erring), Obstacle::Expression, "spec.matchConditions"),
        (PODS, "failurePolicy: Fail", Some(expiring), Obstacle::Expiry, "spec.expiresAt"),
    ];
    for (rule, fields, exception, obstacle, field) in cases {
        let policy = policy("p", rule, &format!("{valid}, {fields}"));
        let refusal = convert(&policy, exception.as_slice()).unwrap_err();
        assert_eq!((refusal.obstacle, &*refusal.field), (obstacle, field));
        assert_eq!(refusal.exception, exception.map(|_| 0));
    }
}

#[test]
fn a_policy_that_is_in_cel_already_stays_as_it_is() {
    let policy = policy("p", PODS, "validations: [expression: \"image('a').tag() == ''\"]");
    let converter = Converter::new(&NoLookups, Dialect::Cel, OldViolations::Excused);
    assert_eq!(converter.convert(&policy, &[]).remove(0).result.unwrap().documents, [policy]);
}
