//! The names, labels and annotations of what a conversion gives.

use serde_json::{Map, Value, json};

use super::{Dialect, Obstacle, Refusal};
use crate::{lookup::author::Author, resource::document};

const LONGEST_NAME: usize = 253;

/// The source's metadata under a new name, less what is about it as a stored object. A native
/// policy has no namespace, and no use for what only Kanon acts on.
pub(super) fn kept(
    source: &Value,
    name: &str,
    dialect: Dialect,
) -> Result<Map<String, Value>, Refusal> {
    if name.len() > LONGEST_NAME {
        return Err(Refusal::new(Obstacle::Size, name).at("metadata.name").placed());
    }
    let own = if dialect == Dialect::Native { "kanon.io/" } else { Author::ANNOTATION };
    let mut metadata = Map::from_iter([("name".into(), json!(name))]);
    let namespace = document::metadata(source, "namespace");
    if dialect == Dialect::Cel
        && !namespace.is_empty()
        && !document::text_at(source, &["kind"]).starts_with("Cluster")
    {
        metadata.insert("namespace".into(), namespace.into());
    }
    for (field, map) in
        [("labels", document::labels(source)), ("annotations", document::annotations(source))]
    {
        let mut map = map.cloned().unwrap_or_default();
        map.retain(|key, _| !key.starts_with("kubectl.kubernetes.io/") && !key.starts_with(own));
        metadata.extend((!map.is_empty()).then(|| (field.into(), map.into())));
    }
    Ok(metadata)
}

/// A ValidatingAdmissionPolicy and its binding, which has the same name.
pub(super) fn native_pair(
    metadata: &Map<String, Value>,
    spec: Map<String, Value>,
    actions: Value,
) -> [Value; 2] {
    let binding = json!({"policyName": metadata.get("name"), "validationActions": actions});
    let mut plain = metadata.clone();
    plain.remove("annotations");
    [("", metadata, spec.into()), ("Binding", &plain, binding)].map(|(kind, metadata, spec)| {
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": format!("ValidatingAdmissionPolicy{kind}"),
            "metadata": metadata,
            "spec": spec,
        })
    })
}

/// A rule's name as part of an object's.
pub(super) fn slug(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
}
