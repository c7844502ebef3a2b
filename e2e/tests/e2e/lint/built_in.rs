//! The tables of Kubernetes' kinds and types are the API server's.

use std::collections::{BTreeMap, BTreeSet};

use e2e::*;
use serde_json::Map;

use crate::fixtures::{is_current, open_api_schemas};

struct Types<'s> {
    schemas: &'s Map<String, Value>,
    lines: BTreeMap<String, String>,
}

impl Types<'_> {
    /// How the table writes a type. Each that it names gets a line.
    fn name(&mut self, schema: &Value) -> String {
        let reference = schema.get("$ref").or(schema.pointer("/allOf/0/$ref"));
        match (reference.and_then(|it| it.as_str()?.rsplit('/').next()), text(schema, "/type")) {
            (Some(key), _) => self.add(key),
            (_, "array") => format!("[{}", self.name(&schema["items"])),
            (_, "object") if schema["additionalProperties"].is_object() => {
                format!("{{{}", self.name(&schema["additionalProperties"]))
            }
            (_, "") if schema["oneOf"].is_array() => "scalar".into(),
            (_, "" | "object") => "any".into(),
            (_, plain) => plain.into(),
        }
    }

    fn add(&mut self, key: &str) -> String {
        let schema = &self.schemas[key];
        let Some(fields) = schema["properties"].as_object() else { return self.name(schema) };
        let parts: Vec<_> = key.split('.').collect();
        let name = parts[parts.len() - 3..].join(".");
        if !self.lines.contains_key(&name) {
            self.lines.insert(name.clone(), String::new());
            let line = fields.iter().map(|(field, it)| [" ", field, ":", &self.name(it)].concat());
            let line = line.collect();
            self.lines.insert(name.clone(), line);
        }
        name
    }
}

#[test]
fn the_built_in_kinds_and_types_are_the_api_servers() -> Result<()> {
    let cluster = Cluster::without_controllers()?;
    let get = |path: &str| anyhow::Ok(serde_json::from_str::<Value>(&cluster.api().get(path)?)?);
    let schemas = open_api_schemas(&cluster)?;
    let view = eventually(|| {
        get("/apis/rbac.authorization.k8s.io/v1/clusterroles/system:aggregate-to-view")
    })?;
    let groups = get("/apis")?;
    let versions = groups["groups"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|it| it["versions"].as_array().unwrap());
    let versions = versions.map(|it| text(it, "/groupVersion")).chain(["v1"]);
    let mut types = Types { schemas: &schemas, lines: BTreeMap::new() };
    let mut kinds = BTreeSet::new();
    for api_version in versions {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        if group.ends_with("kyverno.io") || ["wgpolicyk8s.io", "openreports.io"].contains(&group) {
            continue;
        }
        let root = if group.is_empty() { "api" } else { "apis" };
        let listed = get(&format!("/{root}/{api_version}"))?["resources"].take();
        let listed = listed.as_array().unwrap();
        for resource in listed {
            let name = text(resource, "/name");
            let parent =
                listed.iter().find(|it| it["name"] == name.split('/').next().unwrap()).unwrap();
            let own = json!({
                "group": resource.get("group").unwrap_or(&json!(group)),
                "version": resource.get("version").unwrap_or(&json!(version)),
                "kind": resource["kind"],
            });
            let lists =
                |list: &Value, item: &Value| list.as_array().is_some_and(|it| it.contains(item));
            let key =
                schemas.iter().find(|(_, it)| lists(&it["x-kubernetes-group-version-kind"], &own));
            let allows = |rule: &Value| {
                lists(&rule["apiGroups"], &json!(group)) && lists(&rule["resources"], &json!(name))
            };
            let own_version = format!("{}/{}", text(&own, "/group"), text(&own, "/version"));
            let words = [
                api_version,
                text(parent, "/kind"),
                name,
                if resource["namespaced"] == true { "Namespaced" } else { "Cluster" },
                if view["rules"].as_array().unwrap().iter().any(allows) { "view" } else { "-" },
                own_version.trim_start_matches('/'),
                text(&own, "/kind"),
                &key.map_or("any".into(), |(key, _)| types.add(key)),
            ];
            kinds.insert(words.join(" ") + "\n");
        }
    }
    let table = |name| format!("policy-model/src/resource/built_in/{name}.txt");
    let lines = types.lines.iter().map(|(name, fields)| [name, fields, "\n"].concat());
    is_current(&table("kinds"), &kinds.into_iter().collect::<String>())?;
    is_current(&table("types"), &lines.collect::<String>())
}
