//! Derives the specs for Pod controllers from that of a CEL policy for Pods.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::{
    frontend::compile::autogen::move_to_template,
    resource::{document, images::pod_template},
};

/// Group, resource and kind.
const CONTROLLERS: [[&str; 3]; 7] = [
    ["apps", "daemonsets", "DaemonSet"],
    ["apps", "deployments", "Deployment"],
    ["apps", "replicasets", "ReplicaSet"],
    ["apps", "statefulsets", "StatefulSet"],
    ["batch", "jobs", "Job"],
    ["batch", "cronjobs", "CronJob"],
    ["", "replicationcontrollers", "ReplicationController"],
];

/// The spec for the controllers that keep their Pod template in one place.
pub(in crate::frontend) struct Derived {
    pub name: &'static str,
    pub spec: Value,
    pub template: &'static [&'static str],
    targets: Vec<[&'static str; 3]>,
}

/// The first name in `autogen.podControllers.controllers` that is no controller.
pub(super) fn unknown_controller(spec: &Value) -> Option<&Value> {
    named(spec)?.iter().find(|name| !CONTROLLERS.iter().any(|[_, resource, _]| *name == resource))
}

pub(in crate::frontend) fn is_controller(group: &str, resource: &str) -> bool {
    CONTROLLERS.iter().any(|[own, plural, _]| (*own, *plural) == (group, resource))
}

fn named(spec: &Value) -> Option<&Vec<Value>> {
    spec.pointer("/autogen/podControllers/controllers")?.as_array()
}

pub(in crate::frontend) fn specs(spec: &Value) -> Vec<Derived> {
    let Some(rule) = rule_for_pods(spec) else { return Vec::new() };
    let wanted = |[group, resource, _]: &[&str; 3]| {
        named(spec).map_or(!group.is_empty(), |names| names.iter().any(|name| name == resource))
    };
    let derive = |(name, example): (&'static str, &str)| {
        let template = pod_template(example)?;
        let targets: Vec<_> = CONTROLLERS
            .into_iter()
            .filter(|it| wanted(it) && pod_template(it[2]) == Some(template))
            .collect();
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        targets
            .iter()
            .for_each(|[group, resource, _]| groups.entry(*group).or_default().push(*resource));
        let rules = groups.iter().map(|(group, resources)| {
            json!({ "apiGroups": [group], "apiVersions": ["v1"], "operations": rule.get("operations"), "resources": resources })
        });
        let mut spec = spec.clone();
        move_expressions(
            &mut spec,
            &["object", "oldObject", "request.object", "request.oldObject"],
            template,
        );
        *spec.pointer_mut("/matchConstraints/resourceRules")? = rules.collect();
        (!targets.is_empty()).then_some(Derived { name, spec, template, targets })
    };
    [("defaults", "Job"), ("cronjobs", "CronJob")].into_iter().filter_map(derive).collect()
}

pub(in crate::frontend::compile) fn status(spec: &Value) -> Value {
    let config = |Derived { name, spec, targets, .. }| {
        let target = |[group, resource, kind]: &[&str; 3]| json!({ "group": group, "version": "v1", "resource": resource, "kind": kind });
        (
            name.to_owned(),
            json!({ "spec": spec, "targets": targets.iter().map(target).collect::<Vec<_>>() }),
        )
    };
    let configs: Map<_, _> = specs(spec).into_iter().map(config).collect();
    if configs.is_empty() { json!({}) } else { json!({ "configs": configs }) }
}

/// The match conditions for one webhook that serves Pods and their controllers: each family's own,
/// which hold for any other kind.
pub(super) fn webhook_conditions(
    spec: &Value,
    mut families: Vec<Derived>,
) -> Vec<(String, String)> {
    let listed = |spec: &Value| {
        let conditions = spec.get("matchConditions").and_then(Value::as_array);
        let text = |it: &Value, field| document::text_at(it, &[field]).to_owned();
        conditions
            .into_iter()
            .flatten()
            .map(|it| (text(it, "name"), text(it, "expression")))
            .collect::<Vec<_>>()
    };
    if families.is_empty() && rule_for_pods(spec).is_none() {
        return listed(spec);
    }
    families.push(Derived {
        name: "",
        spec: spec.clone(),
        template: &[],
        targets: vec![["", "pods", "Pod"]],
    });
    let guarded = |Derived { name: family, spec, targets, .. }: &Derived| {
        let is_kind = |[group, _, kind]: &[&str; 3]| {
            let version = format!("{group}/v1");
            format!(
                "(object.apiVersion == '{}' && object.kind =='{kind}')",
                version.trim_start_matches('/')
            )
        };
        let kinds = targets.iter().map(is_kind).collect::<Vec<_>>().join(" || ");
        let prefix =
            if family.is_empty() { "autogen-".into() } else { format!("autogen-{family}-") };
        listed(spec).into_iter().map(move |(name, it)| {
            // A comment would swallow the closing bracket.
            let end = if it.contains("//") { "\n" } else { "" };
            (format!("{prefix}{name}"), format!("!({kinds}) || ({it}{end})"))
        })
    };
    families.iter().rev().flat_map(guarded).collect()
}

/// The policy's only resource rule, if it is for every Pod. Names and labels of Pods say nothing
/// about their controllers.
fn rule_for_pods(spec: &Value) -> Option<&Value> {
    let is_blank = |value: Option<&Value>| {
        value.is_none_or(|it| it.is_null() || *it == json!({}) || *it == json!([]))
    };
    let constraints = spec.get("matchConstraints")?;
    let [rule] = constraints.get("resourceRules")?.as_array()?.as_slice() else { return None };
    let is_only = |field, name: &str| rule.get(field) == Some(&json!([name]));
    (is_only("apiGroups", "")
        && is_only("apiVersions", "v1")
        && is_only("resources", "pods")
        && [
            rule.get("resourceNames"),
            constraints.get("objectSelector"),
            constraints.get("excludeResourceRules"),
        ]
        .into_iter()
        .all(is_blank))
    .then_some(rule)
}

/// Rewrites every CEL expression beneath `value` for the Pod template of the `objects`.
pub(in crate::frontend) fn move_expressions(
    value: &mut Value,
    objects: &[&str],
    template: &[&str],
) {
    match value {
        Value::Array(items) => {
            items.iter_mut().for_each(|item| move_expressions(item, objects, template))
        }
        Value::Object(map) => {
            for (key, value) in map {
                match (key.as_str(), value) {
                    (
                        "expression" | "messageExpression" | "valueExpression",
                        Value::String(text),
                    ) => {
                        *text = move_to_template(text, objects, template, &["namespace", "name"]);
                    }
                    (_, value) => move_expressions(value, objects, template),
                }
            }
        }
        _ => {}
    }
}
