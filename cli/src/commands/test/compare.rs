//! Compares mutated and generated objects with those that a test expects.

use std::path::Path;

use anyhow::Result;
use policy_model::ObjectRef;
use serde_json::Value;

use crate::{
    input::{files, load},
    output::diff,
};

/// How an object differs from the expected one.
pub struct Difference {
    pub text: String,
    /// Whether it lies only in the order of lists.
    pub in_order: bool,
}

/// The objects of an expectation's files, or `None` if it names no file.
pub struct Expected(Option<Vec<Value>>);

impl Expected {
    pub fn read<'n>(folder: &Path, names: impl IntoIterator<Item = &'n String>) -> Result<Self> {
        let paths: Vec<_> = names
            .into_iter()
            .filter(|name| !name.is_empty())
            .map(|name| folder.join(name))
            .collect();
        let objects = load::resources(files::read_all(&paths)?)?;
        Ok(Self((!paths.is_empty()).then(|| objects.into_iter().map(normalized).collect())))
    }

    /// How `actual` differs from the expected object of its name.
    pub fn difference(&self, actual: &Value) -> Option<Difference> {
        let objects = self.0.as_ref()?;
        let actual = normalized(actual.clone());
        if objects.contains(&actual) {
            return None;
        }
        let reference = ObjectRef::of(&actual);
        let likeness = |object: &&Value| {
            let other = ObjectRef::of(object);
            (
                other.name == reference.name,
                other.namespace == reference.namespace,
                other.kind == reference.kind,
            )
        };
        let expected = objects.iter().max_by_key(likeness).unwrap_or(&Value::Null);
        Some(Difference {
            text: diff([expected, &actual], ["expected", "actual"]),
            in_order: sorted(expected) == sorted(&actual),
        })
    }

    /// Whether there is a file, but without an object of this name.
    pub fn omits(&self, name: &str) -> bool {
        self.0
            .as_ref()
            .is_some_and(|all| all.iter().all(|object| ObjectRef::of(object).name != name))
    }

    /// The expected objects that are none of these.
    pub fn absent_from(&self, written: &[ObjectRef]) -> Vec<ObjectRef> {
        let is_same = |a: &ObjectRef, b: &ObjectRef| {
            (&a.kind, &a.name) == (&b.kind, &b.name)
                && (a.namespace.is_empty() || a.namespace == b.namespace)
        };
        let expected = self.0.iter().flatten().map(ObjectRef::of);
        expected.filter(|own| !written.iter().any(|it| is_same(own, it))).collect()
    }

    /// The difference if a rule made nothing.
    pub fn absence(&self) -> Option<Difference> {
        let text = format!("{} was not generated", ObjectRef::of(self.0.as_ref()?.first()?));
        Some(Difference { text, in_order: false })
    }
}

fn sorted(value: &Value) -> Value {
    match value {
        Value::Array(items) => {
            let mut items: Vec<_> = items.iter().map(sorted).collect();
            items.sort_by_cached_key(Value::to_string);
            items.into()
        }
        Value::Object(map) => map.iter().map(|(key, value)| (key, sorted(value))).collect(),
        scalar => scalar.clone(),
    }
}

/// An object less what does not count: the default namespace, ownership labels and empty fields.
fn normalized(mut object: Value) -> Value {
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|key, value| !(key == "namespace" && (value == "default" || value == "")));
    }
    if let Some(Value::Object(labels)) = object.pointer_mut("/metadata/labels") {
        labels.retain(|key, value| {
            !key.starts_with("generate.kyverno.io/")
                && (key != "app.kubernetes.io/managed-by" || value != "kyverno")
        });
    }
    prune(&mut object);
    object
}

/// Removes nulls and empty collections, and tells whether anything is left. An empty map stays
/// where it means "all": as an element, such as a NetworkPolicy's rule, and as a namespaceSelector.
fn prune(value: &mut Value) -> bool {
    match value {
        Value::Null => false,
        Value::Array(items) => {
            items.retain_mut(|item| prune(item) || item.is_object());
            !items.is_empty()
        }
        Value::Object(map) => {
            map.retain(|key, value| {
                prune(value) || (key == "namespaceSelector" && value.is_object())
            });
            !map.is_empty()
        }
        _ => true,
    }
}
