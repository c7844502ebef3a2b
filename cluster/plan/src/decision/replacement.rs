//! What to write in place of a stored object, without losing what Kubernetes has put there.

use policy_model::{
    document::{map_mut, overlay},
    object,
};
use serde_json::{Map, Value};

use crate::{drift, objects::kinds};

/// `wanted` as an update of `stored`, which fails if that has changed since.
pub(crate) fn of(wanted: &Value, stored: &Value, apply: bool) -> Value {
    let mut update = wanted.clone();
    let managers = object::items(stored, "/metadata/managedFields");
    // An apply leaves others' fields alone, and without field management nothing can be told apart.
    if !(apply || managers.is_empty()) {
        // Kubernetes writes no content into some kinds. There, a field manager with the name of one
        // of its controllers is a user who poses as that.
        let poses = |it: &Value| kinds::is_authored(wanted) && it.get("subresource").is_none();
        let authors = managers.iter().filter(|it| !drift::is_by_kubernetes(it) || poses(it));
        let authored: Vec<_> = authors.filter_map(|it| it.get("fieldsV1")).collect();
        let mut filled = stored.as_object().cloned().unwrap_or_default();
        if let Some(Value::Object(metadata)) = filled.get_mut("metadata") {
            metadata.retain(|field, _| matches!(field.as_str(), "labels" | "annotations"));
        }
        keep_server_fields(&mut update, &filled, &authored);
    }
    if let Some((status, fields)) =
        stored.get("status").zip(update.as_object_mut()).filter(|_| !apply)
    {
        fields.entry("status").or_insert_with(|| status.clone());
    }
    let ties: &[_] = if apply { &[] } else { &["finalizers", "ownerReferences"] };
    if let Some(Value::Object(metadata)) = map_mut(&mut update, "metadata") {
        let old = |field: &str| stored.get("metadata")?.get(field).cloned();
        for field in ["uid", "resourceVersion"] {
            metadata.extend(old(field).map(|value| (field.into(), value)));
        }
        for (field, value) in ties.iter().filter_map(|field| Some((*field, old(field)?))) {
            metadata.entry(field).or_insert(value);
        }
    }
    update
}

/// The same, where only the metadata is known, and not who wrote it. All labels and annotations stay.
pub(crate) fn of_unread(wanted: &Value, stand_in: &Value) -> Value {
    let marks = |map| Some((map, stand_in.get("metadata")?.get(map)?.clone()));
    let marks: Value = ["labels", "annotations"].into_iter().filter_map(marks).collect();
    let mut update = Value::from_iter([("metadata", marks)]);
    overlay(&mut update, &of(wanted, stand_in, false));
    update
}

/// The object without its content, for an update that is to keep none of that.
pub(crate) fn without_content(stored: &Value) -> Value {
    let kept = |field| Some((field, stored.get(field)?.clone()));
    ["metadata", "status"].into_iter().filter_map(kept).collect()
}

/// Adds the labels and annotations that no engine wrote.
pub(crate) fn keep_others_marks(wanted: &mut Value, stored: &Value) {
    let managers = object::items(stored, "/metadata/managedFields");
    for map in ["labels", "annotations"] {
        let pointer = format!("/fieldsV1/f:metadata/f:{map}");
        let others = managers.iter().filter(|it| !drift::is_by_engine(it));
        let names = others.filter_map(|it| it.pointer(&pointer)?.as_object()).flat_map(Map::keys);
        let marks = names.filter_map(|it| {
            stored.get("metadata")?.get(map)?.as_object()?.get_key_value(it.strip_prefix("f:")?)
        });
        let own = map_mut(wanted, "metadata").and_then(|it| map_mut(it, map));
        if let Some(Value::Object(own)) = own {
            // The labels that name a trigger or a source must not outlive it.
            for (name, value) in marks.filter(|(name, _)| !name.starts_with("generate.kyverno.io/"))
            {
                own.entry(name).or_insert_with(|| value.clone());
            }
        }
    }
}

/// Adds the stored fields that no author wrote. `authored` are the authors' sets of fields here.
fn keep_server_fields(update: &mut Value, stored: &Map<String, Value>, authored: &[&Value]) {
    let Value::Object(update) = update else { return };
    for (field, value) in stored {
        // An apply of a Secret's `stringData` is stored as `data`.
        let names = [Some(format!("f:{field}")), (field == "data").then(|| "f:stringData".into())];
        let sets =
            authored.iter().flat_map(|set| names.iter().filter_map(|it| set.get(it.as_ref()?)));
        let sets: Vec<_> = sets.collect();
        let is_atomic = sets.iter().any(|set| set.as_object().is_none_or(Map::is_empty));
        match (update.get_mut(field), value) {
            (None | Some(Value::Null), _) if sets.is_empty() => {
                _ = update.insert(field.clone(), value.clone())
            }
            (_, Value::Object(_)) if is_atomic => {}
            (Some(inner), Value::Object(stored)) => keep_server_fields(inner, stored, &sets),
            (None, Value::Object(stored)) => {
                let mut inner = Value::Object(Map::new());
                keep_server_fields(&mut inner, stored, &sets);
                if inner.as_object().is_some_and(|it| !it.is_empty()) {
                    update.insert(field.clone(), inner);
                }
            }
            _ => {}
        }
    }
}

/// Whether nothing but its content is lost if the object is deleted and made anew.
pub(crate) fn may_recreate(wanted: &Value, stored: &Value) -> bool {
    let is_tied =
        |field| !object::items(stored, field).is_empty() && wanted.pointer(field).is_none();
    kinds::is_declarative(stored)
        && object::items(stored, "/metadata/finalizers").is_empty()
        && !is_tied("/metadata/ownerReferences")
}
