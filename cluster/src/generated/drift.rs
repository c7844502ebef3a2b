//! Whether a stored object still is what its rule renders, and what to write if it is not.

use policy_model::expr::quantity::Quantity;
use serde_json::Value;

use crate::object;

/// Field managers whose additions are no tampering: ourselves and Kubernetes' own controllers.
const TRUSTED: [&str; 4] = ["kanon", "kube-controller-manager", "kube-scheduler", "kubelet"];

/// `shared` says that others may add fields, as under server-side apply.
pub fn has_drifted(wanted: &Value, stored: &Value, shared: bool) -> bool {
    let differs = |(field, value): (&String, &Value)| match (field.as_str(), stored.get(field)) {
        ("status", _) => false,
        ("stringData", _) if object::text(wanted, "/kind") == "Secret" => {
            !holds_encoded(stored.get("data"), value)
        }
        (_, actual) => !holds(actual.unwrap_or(&Value::Null), value),
    };
    wanted.as_object().into_iter().flatten().any(differs)
        || (!shared && has_additions(wanted, stored))
}

/// Whether `stored` says all that `wanted` does. The API server adds defaults, drops empty values
/// and rewrites quantities.
fn holds(stored: &Value, wanted: &Value) -> bool {
    let quantity = |value: &Value| {
        value.as_str().map_or_else(|| Quantity::parse(&value.to_string()), Quantity::parse)
    };
    match (stored, wanted) {
        (_, Value::Null) => true,
        (Value::Object(_) | Value::Null, Value::Object(map)) => {
            map.iter().all(|(key, value)| {
                match (key.as_str(), stored.get(key).unwrap_or(&Value::Null), value) {
                    (
                        "hard" | "limits" | "requests" | "default" | "defaultRequest" | "max"
                        | "min",
                        amounts,
                        Value::Object(map),
                    ) => map.iter().all(|(name, it)| {
                        amounts.get(name).is_some_and(|have| {
                            holds(have, it)
                                || quantity(it).is_some() && quantity(have) == quantity(it)
                        })
                    }),
                    (_, stored, value) => holds(stored, value),
                }
            })
        }
        (Value::Array(have), Value::Array(items)) => {
            have.len() == items.len() && have.iter().zip(items).all(|(a, b)| holds(a, b))
        }
        (Value::Null, Value::Array(items)) => items.is_empty(),
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        _ => stored == wanted,
    }
}

fn holds_encoded(data: Option<&Value>, plain: &Value) -> bool {
    use base64::{Engine, engine::general_purpose::STANDARD};
    plain.as_object().into_iter().flatten().all(|(key, text)| {
        data.and_then(|data| data.get(key)?.as_str())
            == text.as_str().map(|text| STANDARD.encode(text)).as_deref()
    })
}

/// Whether somebody has added content. Only field management tells that from a default.
fn has_additions(wanted: &Value, stored: &Value) -> bool {
    let foreign = |entry: &&Value| {
        entry.get("subresource").is_none() && !TRUSTED.contains(&object::text(entry, "/manager"))
    };
    let managed = object::items(stored, "/metadata/managedFields")
        .iter()
        .filter(foreign)
        .filter_map(|it| it.get("fieldsV1"));
    managed.flat_map(fields).any(|(field, inner)| match field {
        "metadata" | "status" => false,
        "data" => fields(inner).any(|(key, _)| {
            ["data", "stringData"]
                .iter()
                .all(|map| wanted.get(map).and_then(|it| it.get(key)).is_none())
        }),
        _ => exceeds(inner, wanted.get(field)),
    })
}

fn exceeds(managed: &Value, wanted: Option<&Value>) -> bool {
    wanted.is_none_or(|wanted| {
        fields(managed).any(|(field, inner)| exceeds(inner, wanted.get(field)))
    })
}

fn fields(managed: &Value) -> impl Iterator<Item = (&str, &Value)> {
    managed
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(key, inner)| Some((key.strip_prefix("f:")?, inner)))
}

/// `wanted` as a replacement of `stored`. What ties the object to other controllers is kept.
pub fn replacement(wanted: &Value, stored: &Value) -> Value {
    let mut replacement = wanted.clone();
    if let Some(Value::Object(metadata)) = replacement.get_mut("metadata") {
        for field in ["uid", "resourceVersion", "finalizers", "ownerReferences"] {
            if let Some(value) = stored.get("metadata").and_then(|it| it.get(field)) {
                metadata.entry(field).or_insert_with(|| value.clone());
            }
        }
    }
    replacement
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_the_api_server_does_to_an_object_is_no_drift() {
        let wanted = json!({ "kind": "Secret", "stringData": { "a": "x" }, "spec": { "hard": { "cpu": "1000m", "pods": 4 }, "list": [] } });
        let stored = json!({ "kind": "Secret", "data": { "a": "eA==" }, "type": "Opaque", "spec": { "hard": { "cpu": "1", "pods": "4" } } });
        assert!(!has_drifted(&wanted, &stored, false));
        assert!(has_drifted(
            &json!({ "data": { "n": "1000m" } }),
            &json!({ "data": { "n": "1" } }),
            false
        ));
    }

    #[test]
    fn a_field_that_a_user_added_is_drift_unless_the_object_is_shared() {
        let wanted = json!({ "spec": { "podSelector": {} } });
        let stored = |manager| {
            let managed =
                json!([{ "manager": manager, "fieldsV1": { "f:spec": { "f:ingress": {} } } }]);
            json!({ "metadata": { "managedFields": managed }, "spec": { "podSelector": {}, "ingress": [{}] } })
        };
        assert!(has_drifted(&wanted, &stored("kubectl-edit"), false));
        assert!(!has_drifted(&wanted, &stored("kubectl-edit"), true));
        assert!(!has_drifted(&wanted, &stored("kube-controller-manager"), false));
    }
}
