//! One JSON Schema for every kind that users write, so that editors complete and check them.

use kube_core::Resource;
use schemars::{
    JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, transform::RecursiveTransform,
};
use serde_json::{Value, json};

use crate::{AnyAllConditions, Comparison, ForEachMutation, ForEachValidation, cel};

/// The settings that editors understand.
pub fn generator() -> SchemaGenerator {
    SchemaSettings::draft07().into_generator()
}

/// The schema of any policy, exception or GlobalContextEntry.
pub fn policy() -> Value {
    let g = &mut generator();
    let kinds = [
        kind::<crate::ClusterPolicy>(g),
        kind::<crate::Policy>(g),
        kind::<crate::PolicyException>(g),
        kind::<crate::GlobalContextEntry>(g),
        kind::<crate::ClusterCleanupPolicy>(g),
        kind::<crate::CleanupPolicy>(g),
        kind::<cel::ValidatingPolicy>(g),
        kind::<cel::NamespacedValidatingPolicy>(g),
        kind::<cel::MutatingPolicy>(g),
        kind::<cel::NamespacedMutatingPolicy>(g),
        kind::<cel::GeneratingPolicy>(g),
        kind::<cel::NamespacedGeneratingPolicy>(g),
        kind::<cel::DeletingPolicy>(g),
        kind::<cel::NamespacedDeletingPolicy>(g),
        kind::<cel::ImageValidatingPolicy>(g),
        kind::<cel::NamespacedImageValidatingPolicy>(g),
        kind::<cel::PolicyException>(g),
    ];
    // A CRD cannot describe these, since they have two forms or refer to themselves.
    let conditions = json!({"anyOf": [g.subschema_for::<AnyAllConditions>(), g.subschema_for::<Vec<Comparison>>()]});
    let refined = [
        ("Rule/properties/preconditions", conditions.clone()),
        ("MutationTarget/properties/preconditions", conditions.clone()),
        ("Deny/properties/conditions", conditions),
        (
            "ForEachValidation/properties/foreach",
            json!(g.subschema_for::<Vec<ForEachValidation>>()),
        ),
        ("ForEachMutation/properties/foreach", json!(g.subschema_for::<Vec<ForEachMutation>>())),
    ];
    let mut definitions = Value::from(g.take_definitions(true));
    for (path, schema) in refined {
        if let (Some(Value::Object(loose)), Value::Object(schema)) =
            (definitions.pointer_mut(&format!("/{path}")), schema)
        {
            loose.extend(schema);
        }
    }
    let mut names: Vec<_> = kinds.iter().map(|(name, _)| name).collect();
    names.sort_unstable();
    names.dedup();
    let mut schema = schemars::json_schema!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Policy",
        "description": "A policy, an exception or a GlobalContextEntry.",
        "required": ["apiVersion", "kind"],
        "properties": {"kind": {"description": "The object's kind.", "enum": names}},
        "additionalProperties": true,
        "allOf": kinds.iter().map(|(_, choice)| choice).collect::<Vec<_>>(),
        "definitions": definitions,
    });
    schemars::transform::Transform::transform(&mut RecursiveTransform(close), &mut schema);
    schema.to_value()
}

/// A kind's name, and the part of the schema that applies to it.
fn kind<K: Resource<DynamicType = ()> + JsonSchema>(
    generator: &mut SchemaGenerator,
) -> (String, Value) {
    let group = format!("^{}/", K::group(&()).replace('.', r"\."));
    let is_this = json!({
        "required": ["apiVersion", "kind"],
        "properties": {"apiVersion": {"pattern": group}, "kind": {"const": K::kind(&())}},
        "additionalProperties": true,
    });
    (K::kind(&()).into(), json!({"if": is_this, "then": generator.subschema_for::<K>()}))
}

/// A field that a type lacks is a mistake.
fn close(schema: &mut Schema) {
    if schema.get("properties").is_some() && schema.get("additionalProperties").is_none() {
        schema.insert("additionalProperties".into(), false.into());
    }
}
