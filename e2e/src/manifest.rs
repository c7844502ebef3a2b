//! Kubernetes objects as JSON values.

use anyhow::Result;
use serde_json::{Value, json};

/// The objects in YAML or JSON text.
pub fn documents(text: &str) -> Result<Vec<Value>> {
    // Kubernetes reads `y` and `on` as booleans, but only where it expects one.
    let options = serde_saphyr::options! { strict_booleans: true, budget: None };
    let documents: Vec<Value> = serde_saphyr::from_str_multiple_with_options(text, options)?;
    Ok(documents.into_iter().filter(|document| !document.is_null()).collect())
}

/// The string at a JSON pointer, or an empty one.
pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// A CRD whose objects may hold anything.
pub fn open_crd(group: &str, version: &str, kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
        },
    })
}

/// Whether this generation of a policy is Ready.
pub fn is_ready(policy: &Value) -> bool {
    let conditions = policy.pointer("/status/conditions").and_then(Value::as_array);
    let holds = |it: &Value| text(it, "/type") == "Ready" && text(it, "/status") == "True";
    let is_ready = conditions.into_iter().flatten().any(holds)
        || policy.pointer("/status/conditionStatus/ready") == Some(&Value::Bool(true));
    is_ready
        && policy.pointer("/status/observedGeneration") == policy.pointer("/metadata/generation")
}
