//! Turns the JSON Schema of a type into the structural schema that a CRD needs.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

/// Deeper fields lose their descriptions, so that each CRD fits client-side apply.
const DESCRIBED_DEPTH: usize = 4;
/// Longer descriptions come with Kubernetes' own types, and speak of other kinds than ours.
const DESCRIPTION_LENGTH: usize = 110;

/// The structural schema of a kind.
pub(crate) fn of<K: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<K>().to_value();
    restructure(&mut schema, 0);
    if let Some(metadata) = schema.pointer_mut("/properties/metadata") {
        *metadata = json!({"type": "object"});
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|field| field == "spec");
    }
    if let Some(root) = schema.as_object_mut() {
        root.retain(|_, value| *value != json!([]));
    }
    schema
}

fn restructure(schema: &mut Value, depth: usize) {
    if schema.is_boolean() {
        *schema = json!({});
    }
    let Some(node) = schema.as_object_mut() else { return };
    forbid_null(node);
    node.remove("title");
    if let Some(Value::String(text)) = node.remove("description")
        && depth <= DESCRIBED_DEPTH
        && text.len() <= DESCRIPTION_LENGTH
    {
        node.insert("description".into(), text.into());
    }
    if !node.contains_key("type") {
        node.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
    }
    // Two owners' halves of a selector would select what neither meant.
    if node.get("properties").is_some_and(|fields| {
        fields.get("matchLabels").is_some() || fields.get("resourceRules").is_some()
    }) {
        node.insert("x-kubernetes-map-type".into(), "atomic".into());
    }
    for (key, child) in node {
        match (key.as_str(), child) {
            ("properties", Value::Object(fields)) => {
                fields.values_mut().for_each(|field| restructure(field, depth + 1))
            }
            ("items" | "additionalProperties", child) => restructure(child, depth),
            _ => {}
        }
    }
}

/// The API server drops a null where the schema allows none, which is what `Option` means here.
fn forbid_null(node: &mut Map<String, Value>) {
    if let Some(Value::Array(types)) = node.get("type")
        && let Some(only) = types.iter().find(|name| *name != "null").cloned()
    {
        node.insert("type".into(), only);
    }
    if let Some(Value::Array(choices)) = node.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(Value::Array(branches)) = node.remove("anyOf")
        && let Some(Value::Object(inner)) = branches.into_iter().next()
    {
        for (key, value) in inner {
            node.entry(key).or_insert(value);
        }
    }
}

/// Keeps serde's zero values out of the schema, or the API server would write them into objects.
pub(crate) fn without_defaults(schema: &mut schemars::Schema) {
    schema.remove("default");
    schemars::transform::transform_subschemas(&mut without_defaults, schema);
}
