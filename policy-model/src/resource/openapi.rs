//! The schemas of the kinds of one group and version, from the API server's OpenAPI document or
//! from CustomResourceDefinitions.

use std::{collections::BTreeMap, sync::Arc};

use expr::{Record, Shape};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use crate::resource::{built_in, kinds::Gvk};

/// An OpenAPI 3 document, less all that does not say which fields exist and of what type.
#[derive(Debug, Default, Deserialize)]
pub struct OpenApi {
    components: Components,
}

#[derive(Debug, Default, Deserialize)]
struct Components {
    schemas: BTreeMap<String, Arc<Schema>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Schema {
    #[serde(rename = "$ref")]
    reference: Option<Box<str>>,
    /// Kubernetes wraps a reference in this to give it a description.
    all_of: Vec<Schema>,
    r#type: Type,
    properties: BTreeMap<String, Arc<Schema>>,
    additional_properties: Option<Others>,
    items: Option<Arc<Schema>>,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    is_open: bool,
    #[serde(rename = "x-kubernetes-embedded-resource")]
    is_embedded: bool,
    #[serde(rename = "x-kubernetes-group-version-kind")]
    kinds: Vec<Gvk>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Type {
    Array,
    Boolean,
    Integer,
    Number,
    String,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Others {
    Described(Arc<Schema>),
    Any(IgnoredAny),
}

/// A schema with fields.
struct Node {
    document: Arc<OpenApi>,
    schema: Arc<Schema>,
    name: String,
}

impl OpenApi {
    /// Adds a kind with the `openAPIV3Schema` of its CustomResourceDefinition.
    pub fn define(&mut self, gvk: Gvk, schema: &Value) -> Result<(), serde_json::Error> {
        let name = gvk.kind.clone();
        self.components.schemas.retain(|_, it| !it.kinds.contains(&gvk));
        let schema = Schema { kinds: vec![gvk], ..Schema::deserialize(schema)? };
        self.components.schemas.insert(name, schema.into());
        Ok(())
    }

    pub(crate) fn kind(self: &Arc<Self>, gvk: &Gvk) -> Option<Shape> {
        let schema = self.components.schemas.values().find(|it| it.kinds.contains(gvk))?;
        Some(self.shape(schema, &gvk.kind, 0))
    }

    /// Takes the fields that its kind lacks out of an object.
    pub fn prune(self: &Arc<Self>, gvk: &Gvk, object: &mut Value) {
        prune(&self.kind(gvk).unwrap_or_default(), object);
    }

    fn shape(self: &Arc<Self>, schema: &Arc<Schema>, name: &str, depth: usize) -> Shape {
        // A list or a map may refer to itself.
        const DEEPEST: usize = 8;
        let inner = |schema, name| self.shape(schema, name, depth + 1);
        let reference = schema.all_of.first().unwrap_or(schema).reference.as_deref();
        match (reference, &schema.r#type, &schema.additional_properties) {
            _ if depth > DEEPEST => Shape::Any,
            (Some(reference), ..) => {
                let key = reference.rsplit('/').next().unwrap_or_default();
                let name = key.rsplit('.').next().unwrap_or_default();
                self.components.schemas.get(key).map_or(Shape::Any, |it| inner(it, name))
            }
            (_, Type::Boolean, _) => Shape::Bool,
            (_, Type::Integer | Type::Number, _) => Shape::Number,
            (_, Type::String, _) => Shape::Text,
            (_, Type::Array, _) => {
                Shape::list(schema.items.as_ref().map_or(Shape::Any, |it| inner(it, name)))
            }
            _ if !schema.properties.is_empty() => {
                let node =
                    Node { document: self.clone(), schema: schema.clone(), name: name.into() };
                Shape::Record(Arc::new(node))
            }
            (_, _, Some(Others::Described(value))) => Shape::map(inner(value, name)),
            _ => Shape::Any,
        }
    }
}

fn prune(shape: &Shape, value: &mut Value) {
    match (shape, value) {
        (Shape::Record(record), Value::Object(fields)) => {
            fields.retain(|name, value| record.field(name).map(|it| prune(&it, value)).is_some());
        }
        (Shape::List(element), Value::Array(items)) => {
            items.iter_mut().for_each(|item| prune(element, item));
        }
        _ => {}
    }
}

impl Record for Node {
    fn name(&self) -> &str {
        &self.name
    }

    fn field(&self, name: &str) -> Option<Shape> {
        let Schema { properties, additional_properties, is_open, is_embedded, kinds, .. } =
            &*self.schema;
        let stated = properties.get(name);
        // A definition leaves out what every object has.
        let is_object = *is_embedded || !kinds.is_empty();
        let refers = stated.is_some_and(|it| it.reference.is_some() || !it.all_of.is_empty());
        match (name, stated) {
            ("metadata", _) if is_object && !refers => Some(built_in::metadata()),
            (_, Some(schema)) => {
                Some(self.document.shape(schema, &format!("{}.{name}", self.name), 0))
            }
            ("apiVersion" | "kind", _) if is_object => Some(Shape::Text),
            _ => (additional_properties.is_some() || *is_open).then_some(Shape::Any),
        }
    }

    fn names(&self) -> Vec<&str> {
        let of_objects = ["apiVersion", "kind", "metadata"];
        let implied = of_objects.into_iter().filter(|_| !self.schema.kinds.is_empty());
        self.schema.properties.keys().map(String::as_str).chain(implied).collect()
    }
}
