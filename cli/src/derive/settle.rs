//! Makes a derived object such as the API server hands to validation.

use std::collections::BTreeSet;

use expr::Shape;
use policy_model::{
    NOT_EPHEMERAL,
    document::{map_mut, overlay},
};
use serde_json::{Map, Value, json};

use crate::derive::leaf::{Leaf, OTHER, is_qualified_name};

/// The fields that Go's types leave out when they are `false` or 0. The schemas do not tell.
const OMITTED_ZEROS: [&str; 12] = [
    "hostIPC",
    "hostNetwork",
    "hostPID",
    "hostPort",
    "minReadySeconds",
    "nodePort",
    "paused",
    "readOnly",
    "stdin",
    "stdinOnce",
    "tty",
    "unschedulable",
];

/// The fields without which the API server refuses an object, each with a plain value.
fn required(record: &str) -> Value {
    match record {
        "Pod"
        | "PodTemplateSpec"
        | "Deployment"
        | "DaemonSet"
        | "StatefulSet"
        | "ReplicaSet"
        | "ReplicationController"
        | "Job"
        | "CronJob"
        | "JobTemplateSpec"
        | "Service"
        | "Ingress"
        | "PersistentVolumeClaim"
        | "PersistentVolume"
        | "NetworkPolicy"
        | "PodDisruptionBudget"
        | "Scale" => json!({"spec": {}}),
        "DeploymentSpec"
        | "DaemonSetSpec"
        | "StatefulSetSpec"
        | "ReplicaSetSpec"
        | "JobSpec"
        | "ReplicationControllerSpec" => json!({"template": {}}),
        "CronJobSpec" => json!({"jobTemplate": {}, "schedule": "0 0 * * *"}),
        "PodSpec" => json!({"containers": [{}]}),
        "Container" | "EphemeralContainer" => json!({"name": "a", "image": "a"}),
        "Volume" | "EnvVar" => json!({"name": "a"}),
        "VolumeMount" => json!({"name": "a", "mountPath": "/a"}),
        "ContainerPort" => json!({"containerPort": 80}),
        "ServicePort" | "HTTPGetAction" | "TCPSocketAction" => json!({"port": 80}),
        "HostPathVolumeSource" => json!({"path": "/a"}),
        "Sysctl" => json!({"name": "a", "value": "1"}),
        "SeccompProfile" | "AppArmorProfile" => json!({"type": "RuntimeDefault"}),
        "OwnerReference" => json!({"apiVersion": "v1", "kind": "a", "name": "a", "uid": "a"}),
        "PolicyRule" => json!({"verbs": ["a"]}),
        "RoleBinding" | "ClusterRoleBinding" => json!({"roleRef": {}}),
        "RoleRef" => {
            json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "a"})
        }
        "Subject" => json!({"kind": "User", "name": "a"}),
        _ => Value::Null,
    }
}

/// A custom resource keeps its empty lists, maps and strings, but its metadata does not.
pub fn settle(object: &mut Value, shape: &Shape, is_built_in: bool) {
    if !fit(object, shape, Within { record: "", field: "", is_built_in }) {
        *object = json!({});
    }
}

#[derive(Clone, Copy)]
struct Within<'a> {
    record: &'a str,
    field: &'a str,
    is_built_in: bool,
}

/// Returns whether the value stays.
fn fit(value: &mut Value, shape: &Shape, within: Within<'_>) -> bool {
    match (shape, &mut *value) {
        (Shape::Record(record), Value::Object(fields)) => {
            let name = record.name();
            let is_built_in = within.is_built_in || name == "ObjectMeta";
            let keeps = |field: &str, value: &mut Value| {
                let within = Within { record: name, field, is_built_in };
                record.field(field).is_some_and(|shape| fit(value, &shape, within))
                    && !(is_built_in && is_omitted(field, value))
            };
            if record.field(OTHER).is_none() && fields.remove(OTHER).is_some() {
                let plain = record.names().into_iter().rev().find_map(|field| {
                    let leaf = Leaf::of(&record.field(field)?, name, field);
                    let is_plain = matches!(leaf, Leaf::Bool | Leaf::Integer | Leaf::Text);
                    Some((field, leaf.stock().into_iter().next().filter(|_| is_plain)?))
                });
                if let Some((field, value)) = plain.filter(|_| name != "ObjectMeta") {
                    fields.entry(field).or_insert(value);
                }
            }
            fields.retain(|field, value| keeps(field, value));
            if let Value::Object(required) = required(name) {
                for (field, mut value) in required {
                    if is_built_in && !fields.contains_key(&field) && keeps(&field, &mut value) {
                        fields.insert(field, value);
                    }
                }
            }
            if is_built_in {
                complete(name, fields);
            }
            true
        }
        (Shape::Map(inner), Value::Object(entries)) => {
            let is_key = |key: &str| within.record != "ObjectMeta" || is_qualified_name(key);
            entries.retain(|key, value| is_key(key) && fit(value, inner, within));
            !(within.is_built_in && entries.is_empty())
        }
        (Shape::Any, Value::Object(entries)) => {
            entries.retain(|_, value| fit(value, shape, within));
            true
        }
        (Shape::List(_) | Shape::Any, Value::Array(items)) => {
            let inner = shape.element().unwrap_or_default();
            items.retain_mut(|item| fit(item, &inner, within));
            name_apart(items, &mut BTreeSet::new());
            !(within.is_built_in && items.is_empty())
        }
        (Shape::List(_) | Shape::Map(_), _) => false,
        _ => {
            let admitted = Leaf::of(shape, within.record, within.field).admit(value);
            admitted.map(|it| *value = it).is_some()
        }
    }
}

/// Drops the nulls and the empty lists and maps that Go's types do not keep.
pub fn omit_empty(value: &mut Value, shape: &Shape) {
    match (shape, value) {
        (Shape::Record(record), Value::Object(fields)) => fields.retain(|name, value| {
            let shape = record.field(name).unwrap_or_default();
            omit_empty(value, &shape);
            let is_empty = *value == json!([]) || *value == json!({});
            !(value.is_null() || (is_empty && matches!(shape, Shape::List(_) | Shape::Map(_))))
        }),
        (Shape::List(element), Value::Array(items)) => {
            items.iter_mut().for_each(|item| omit_empty(item, element));
        }
        _ => {}
    }
}

fn is_omitted(field: &str, value: &Value) -> bool {
    let is_zero = *value == false || *value == 0;
    (value == "" && field != "storageClassName") || (is_zero && OMITTED_ZEROS.contains(&field))
}

fn name_apart(items: &mut [Value], taken: &mut BTreeSet<String>) {
    for item in items {
        if let Some(Value::String(name)) = item.get_mut("name") {
            let others = (2..).map(|count| format!("{name}{count}"));
            let free = [name.clone()].into_iter().chain(others).find(|it| !taken.contains(it));
            *name = free.unwrap_or_default();
            taken.insert(name.clone());
        }
    }
}

/// Meets the demands that span several fields.
fn complete(record: &str, fields: &mut Map<String, Value>) {
    match record {
        "PodSpec" => {
            let mut taken = BTreeSet::new();
            for list in ["containers", "initContainers", "ephemeralContainers"] {
                if let Some(Value::Array(containers)) = fields.get_mut(list) {
                    name_apart(containers, &mut taken);
                }
            }
        }
        "EphemeralContainer" => fields.retain(|field, _| !NOT_EPHEMERAL.contains(&field.as_str())),
        "JobSpec" => {
            let spec = fields.get_mut("template").and_then(|it| map_mut(it, "spec"));
            if let Some(Value::Object(spec)) = spec {
                spec.entry("restartPolicy").or_insert("Never".into());
            }
        }
        "DeploymentSpec" | "DaemonSetSpec" | "StatefulSetSpec" | "ReplicaSetSpec" => {
            let selector = fields.entry("selector").or_insert(json!({}));
            if *selector == json!({}) {
                *selector = json!({"matchLabels": {"selected": "a"}});
            }
            let labels = selector.get("matchLabels").cloned();
            if let Some((labels, template)) = labels.zip(fields.get_mut("template")) {
                overlay(template, &json!({"metadata": {"labels": labels}}));
            }
        }
        "ReplicationControllerSpec" => {
            let labels = fields.entry("selector").or_insert(json!({"selected": "a"})).clone();
            if let Some(template) = fields.get_mut("template") {
                overlay(template, &json!({"metadata": {"labels": labels}}));
            }
        }
        _ => {}
    }
}
