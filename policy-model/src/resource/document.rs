//! Reading the well-known fields of a Kubernetes object.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::resource::kinds::Gvk;

pub(crate) fn at<'a>(value: &'a Value, path: &[&str]) -> Option<&'a Value> {
    path.iter().try_fold(value, |value, key| value.get(key))
}

/// The string at a path, or the empty string.
pub(crate) fn text_at<'a>(value: &'a Value, path: &[&str]) -> &'a str {
    at(value, path).and_then(Value::as_str).unwrap_or_default()
}

/// A string field of `metadata`, or the empty string.
pub fn metadata<'a>(object: &'a Value, field: &str) -> &'a str {
    text_at(object, &["metadata", field])
}

/// An object's labels.
pub fn labels(object: &Value) -> Option<&Map<String, Value>> {
    at(object, &["metadata", "labels"])?.as_object()
}

/// An object's annotations.
pub fn annotations(object: &Value) -> Option<&Map<String, Value>> {
    at(object, &["metadata", "annotations"])?.as_object()
}

/// The map under a key, which replaces whatever else is there. `None` only if `value` is no map.
pub fn map_mut<'a>(value: &'a mut Value, key: &str) -> Option<&'a mut Value> {
    let entry = value.as_object_mut()?.entry(key).or_insert(Value::Null);
    if !entry.is_object() {
        *entry = Value::Object(Map::new());
    }
    Some(entry)
}

/// Merges `over` into `base`, map by map; anything else is replaced.
pub fn overlay(base: &mut Value, over: &Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                overlay(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over.clone(),
    }
}

/// Which object is meant.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ObjectRef {
    pub api_version: String,
    pub kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
    /// Empty for an object that is not stored.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
}

impl ObjectRef {
    /// A reference to this object.
    pub fn of(object: &Value) -> Self {
        Self {
            api_version: text_at(object, &["apiVersion"]).into(),
            kind: text_at(object, &["kind"]).into(),
            namespace: metadata(object, "namespace").into(),
            name: metadata(object, "name").into(),
            uid: metadata(object, "uid").into(),
        }
    }

    /// The object's kind.
    pub fn gvk(&self) -> Gvk {
        Gvk::new(&self.api_version, &self.kind)
    }

    /// The object, as a result's properties name it.
    pub(crate) fn in_report(&self) -> String {
        let Gvk { group, version, kind } = self.gvk();
        format!("{group}/{version}, Kind={kind} Name={} Namespace={}", self.name, self.namespace)
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{} {}", self.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}

/// A value as Go's `%v` prints it, which is how Kyverno's messages and set operators see it.
pub(crate) struct GoText<'a>(pub &'a Value);

impl fmt::Display for GoText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Value::Null => f.write_str("<nil>"),
            Value::String(text) => f.write_str(text),
            Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().fmt(f),
            Value::Array(items) => {
                let items: Vec<_> = items.iter().map(|item| GoText(item).to_string()).collect();
                write!(f, "[{}]", items.join(" "))
            }
            Value::Object(map) => {
                let entries: Vec<_> =
                    map.iter().map(|(key, value)| format!("{key}:{}", GoText(value))).collect();
                write!(f, "map[{}]", entries.join(" "))
            }
            other => other.fmt(f),
        }
    }
}

/// The keys of a field's path, such as `spec.containers[0].image`.
pub fn field_keys(field: &str) -> Vec<String> {
    field.split(['.', '[', ']']).filter(|key| !key.is_empty()).map(String::from).collect()
}
