//! The engine through its public entry points, one file for each part of the language.
#![cfg(test)]

mod autogen;
mod calls;
mod cel;
mod cleanup;
mod clusters;
mod conditions;
mod deadline;
mod exceptions;
mod generate;
mod image_scope;
mod images;
mod invariants;
mod kms;
mod lint;
mod managed_fields;
mod matching;
mod mutate;
mod outages;
mod permissions;
mod properties;
mod request_text;
mod review;
mod secrets;
mod stored;
mod targets;
mod twins;
mod updates;
mod validate;
mod verdicts;

use std::sync::Arc;

use policy_model::{
    expr::{Packed, yaml},
    *,
};
use serde_json::{Value, json};

const POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop, labels: {app: web}},
    spec: {containers: [{name: a, image: 'reg.example/a:1'}, {name: b, image: 'b:latest', tty: true}]}}";

fn parse(text: &str) -> Value {
    yaml::from_str(text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// A ClusterPolicy with one rule for Pods, unless the rule has a `match` of its own.
fn document(rule: &str) -> Value {
    let mut rule = parse(&format!("{{{rule}}}"));
    rule["name"] = json!("r");
    rule.as_object_mut()
        .unwrap()
        .entry("match")
        .or_insert(json!({ "resources": { "kinds": ["Pod"] } }));
    json!({ "apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": { "name": "p" }, "spec": { "rules": [rule] } })
}

fn set(policy: &Value) -> PolicySet {
    PolicySet::new(vec![Arc::new(Policy::compile(policy).unwrap())], &[])
}

fn create(object: &str) -> Request {
    Request::create(parse(object))
}

/// The verdict and message of the one validate rule that matches.
fn judge(rule: &str, request: &Request) -> Option<(Verdict, String)> {
    let set = set(&document(rule));
    let config = Config::default();
    let outcomes = Evaluation::new(request, &NoLookups, &config)
        .validate(&set.select(Action::Validate, request));
    assert!(outcomes.len() < 2);
    outcomes.first().map(|outcome| (outcome.verdict, outcome.message.to_string()))
}

fn verdict(rule: &str, request: &Request) -> Option<Verdict> {
    judge(rule, request).map(|(verdict, _)| verdict)
}

/// An object of a built-in kind, as an API server would send it.
fn sent(object: Value) -> Request {
    let mut request = Request::create(object);
    let Gvk { group, version, .. } = request.kind.clone();
    request.resource = Gvr { group, version, resource: request.kind.likely_plural() };
    request
}

/// A ValidatingPolicy for the creation and update of Pods.
fn cel_policy(fields: &str) -> Value {
    parse(&format!(
        "{{apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy, metadata: {{name: p}}, spec: {{{fields},
          matchConstraints: {{resourceRules: [{{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}}]}}}}}}"
    ))
}

/// A policy of `policies.kyverno.io`. A namespaced one is in `shop`.
fn of_kind(kind: &str, spec: &str) -> Value {
    parse(&format!(
        "{{apiVersion: policies.kyverno.io/v1, kind: {kind}, metadata: {{name: p, namespace: shop}}, spec: {{{spec}}}}}"
    ))
}

/// What a small cluster serves of these kinds.
fn served(kinds: &KindSelector) -> Vec<Served> {
    let all = [
        ("v1", "Namespace", ""),
        ("v1", "Secret", ""),
        ("v1", "ConfigMap", ""),
        ("v1", "Pod", ""),
        ("v1", "Pod", "resize"),
        ("v1", "Pod", "exec"),
        ("apps/v1", "StatefulSet", "scale"),
        ("apps/v1", "Deployment", ""),
        ("apps/v1", "Deployment", "scale"),
        ("batch/v1", "Job", ""),
    ];
    let all = all.into_iter().map(|(api_version, kind, subresource)| {
        let gvk = Gvk::new(api_version, kind);
        let subresource_kind = match subresource {
            "" => None,
            "scale" => Some(Gvk::new("autoscaling/v1", "Scale")),
            _ => Some(gvk.clone()),
        };
        let plural = gvk.likely_plural();
        let namespaced = kind != "Namespace";
        Served { gvk, plural, namespaced, subresource: subresource.into(), subresource_kind }
    });
    all.filter(|it| kinds.selects(it)).collect()
}

/// The object as it would be stored; `None` if the request is denied.
fn admitted(set: &PolicySet, request: &Request) -> Option<Value> {
    let config = Config::default();
    let candidates = set.select_for(Rounds::Both, request);
    let decision = Sequence::new(&NoLookups, &config).admit(Rounds::Both, request, &candidates);
    (!decision.denied).then(|| decision.object.unwrap_or(request.object.clone()))
}
