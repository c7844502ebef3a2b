//! The engine's table of Kubernetes' schemas is the API server's.

use std::collections::BTreeMap;

use e2e::*;
use serde_json::Map;

use crate::fixtures::{is_current, open_api_schemas};

const TABLE: &str = "policy-model/src/action/mutate/built_in.json";
const LIST_TYPE: &str = "x-kubernetes-list-type";
const MERGE_KEY: &str = "x-kubernetes-patch-merge-key";
const KEYWORDS: [&str; 5] = [
    LIST_TYPE,
    MERGE_KEY,
    "x-kubernetes-list-map-keys",
    "x-kubernetes-map-type",
    "x-kubernetes-patch-strategy",
];

struct Table<'s> {
    schemas: &'s Map<String, Value>,
    entries: BTreeMap<String, Value>,
}

impl Table<'_> {
    /// Adds a type, unless nothing in it bears on a merge, and returns its name in the table.
    fn add(&mut self, name: &str) -> Option<Value> {
        let short = name.trim_start_matches("io.k8s.");
        if !self.entries.contains_key(short) {
            let pruned = self.prune(&self.schemas[name])?;
            self.entries.insert(short.into(), pruned);
        }
        Some(short.into())
    }

    fn prune(&mut self, schema: &Value) -> Option<Value> {
        let mut kept = Map::new();
        let mut keep =
            |key: &str, value: Option<Value>| kept.extend(value.map(|it| (key.into(), it)));
        let stated =
            |key| schema.get(key).filter(|it| key != LIST_TYPE || *it != "atomic").cloned();
        KEYWORDS.into_iter().for_each(|key| keep(key, stated(key)));
        keep("default", stated("default").filter(|it| it.is_string() && it != ""));
        let reference = schema.get("$ref").or(schema.pointer("/allOf/0/$ref"));
        keep("$ref", reference.and_then(|it| self.add(it.as_str()?.rsplit('/').next()?)));
        if stated(LIST_TYPE).or(stated(MERGE_KEY)).is_some() {
            keep("items", self.prune(&schema["items"]));
        }
        keep("additionalProperties", stated("additionalProperties").and_then(|it| self.prune(&it)));
        let fields = schema["properties"].as_object().into_iter().flatten();
        let fields: Map<_, _> =
            fields.filter_map(|(name, it)| Some((name.clone(), self.prune(it)?))).collect();
        keep("properties", (!fields.is_empty()).then(|| fields.into()));
        (!kept.is_empty()).then(|| kept.into())
    }
}

#[test]
fn the_built_in_schemas_are_the_api_servers() -> Result<()> {
    let cluster = Cluster::without_controllers()?;
    let schemas = open_api_schemas(&cluster)?;
    let mut table = Table { schemas: &schemas, entries: BTreeMap::new() };
    for (name, schema) in &schemas {
        if let Some([kind]) =
            schema["x-kubernetes-group-version-kind"].as_array().map(Vec::as_slice)
            && let Some(name) = table.add(name)
        {
            let key = format!("{}/{}", text(kind, "/group"), text(kind, "/kind"));
            table.entries.insert(key, json!({"$ref": name}));
        }
    }
    let lines: Vec<_> = table.entries.iter().map(|(name, it)| format!("{name:?}: {it}")).collect();
    is_current(TABLE, &format!("{{\n{}\n}}\n", lines.join(",\n")))
}
