//! Mutations written in CEL: apply configurations and JSON patches.

use std::cell::LazyCell;

use expr::cel::{Expect, Program};
use serde_json::{Value, json};

use super::{
    merge::{ListKind, Schema},
    operations::Operations,
};
use crate::{
    Gvk, Invalid, KindSelector, compile::Compiler, evaluation::Admitted, prepared::Prepare,
    scope::View, script::Scribe, stored,
};

#[derive(Debug)]
pub(crate) struct Steps {
    steps: Vec<Step>,
    /// Where in the object the Pod lies that the steps were written for.
    template: &'static [&'static str],
}

#[derive(Debug)]
enum Step {
    Apply(Program),
    Patch(Program),
}

impl Steps {
    pub fn compile(
        c: &mut Compiler,
        scribe: &Scribe,
        sources: &[api::cel::Mutation],
        template: &'static [&'static str],
    ) -> Result<Self, Invalid> {
        let steps = c.each("mutations", sources, |c, source| {
            let apply = source.apply_configuration.as_ref().and_then(|it| it.expression.as_deref());
            match (source.patch_type.as_str(), apply, source.json_patch.as_ref().and_then(|it| it.expression.as_deref())) {
                ("ApplyConfiguration", Some(text), None) => scribe.program(c, "applyConfiguration.expression", text, Expect::Map).map(Step::Apply),
                ("JSONPatch", None, Some(text)) => scribe.program(c, "jsonPatch.expression", text, Expect::List).map(Step::Patch),
                _ => Err(c.invalid("patchType must be ApplyConfiguration or JSONPatch, with just the field of that name")),
            }
        })?;
        Ok(Self { steps, template })
    }

    /// Each step sees the object as the steps before it left it.
    pub fn apply(&self, admitted: &Admitted<'_>, object: &mut Value) -> Result<(), String> {
        for params in admitted.params.iter() {
            for step in &self.steps {
                let (Step::Apply(program) | Step::Patch(program)) = step;
                let mut value = admitted
                    .script()
                    .run(admitted, Some(object), params, |cel| cel.json(program))?;
                match step {
                    Step::Apply(_) => {
                        let configuration = self
                            .template
                            .iter()
                            .rev()
                            .fold(value, |inner, key| json!({ *key: inner }));
                        merge_configuration(admitted.scope.view, object, &configuration);
                    }
                    Step::Patch(_) => {
                        self.move_paths(&mut value);
                        Operations::prepare(&value)?.apply_unless_tested(object)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn move_paths(&self, operations: &mut Value) {
        let fields = operations
            .as_array_mut()
            .into_iter()
            .flatten()
            .filter_map(Value::as_object_mut)
            .flatten();
        for (_, path) in fields.filter(|(name, _)| {
            matches!(name.as_str(), "path" | "from") && !self.template.is_empty()
        }) {
            *path =
                format!("/{}{}", self.template.join("/"), path.as_str().unwrap_or_default()).into();
        }
    }
}

/// How the elements of a list are told apart.
enum Keys {
    /// They are not: the list is replaced.
    Atomic,
    Whole,
    Fields(Vec<String>),
}

/// Merges as server-side apply does: lists by the keys that the kind's schema gives them, and
/// with new elements last.
fn merge_configuration(view: &View<'_>, object: &mut Value, configuration: &Value) {
    let (built_in, gvk) = (Schema::of(object), Gvk::of(object));
    let definition = LazyCell::new(|| custom_schema(view, &gvk));
    merge(object, configuration, &mut Vec::new(), &|path| {
        let (parent, field) = match path {
            [.., parent, field] => (*parent, *field),
            _ => ("", path.first().copied().unwrap_or_default()),
        };
        // Metadata has one schema for all kinds.
        let schema = if path.first() == Some(&"metadata") { Schema::BUILT_IN } else { built_in };
        match schema.list(parent, field) {
            ListKind::Set => Keys::Whole,
            ListKind::Keyed(key) | ListKind::KeyedInPlace(key) => {
                let second = match field {
                    "ports" => Some("protocol"),
                    "topologySpreadConstraints" => Some("whenUnsatisfiable"),
                    _ => None,
                };
                Keys::Fields([key].into_iter().chain(second).map(String::from).collect())
            }
            ListKind::Replaced if schema.is_built_in() => Keys::Atomic,
            ListKind::Replaced => definition
                .as_ref()
                .and_then(|root| declared_keys(root, path))
                .unwrap_or(Keys::Atomic),
        }
    });
}

fn custom_schema(view: &View<'_>, gvk: &Gvk) -> Option<Value> {
    let plural = stored::resolve_one(view, &gvk.into(), true).ok()?.plural;
    let definitions = stored::resolve_one(
        view,
        &KindSelector::of("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
        false,
    )
    .ok()?;
    // A schema is no tenant's data, so this goes around the tenancy check.
    let definition = view
        .evaluation
        .lookups
        .get(&definitions, "", &format!("{plural}.{}", gvk.group))
        .ok()??;
    let version = definition
        .pointer("/spec/versions")?
        .as_array()?
        .iter()
        .find(|it| it.get("name").is_some_and(|name| *name == gvk.version))?;
    version.pointer("/schema/openAPIV3Schema").cloned()
}

fn declared_keys(root: &Value, path: &[&str]) -> Option<Keys> {
    let list = path.iter().try_fold(root, |schema, field| {
        let map = schema.get("items").unwrap_or(schema);
        map.get("properties")
            .and_then(|fields| fields.get(field))
            .or(map.get("additionalProperties"))
    })?;
    match list.get("x-kubernetes-list-type")?.as_str()? {
        "set" => Some(Keys::Whole),
        "map" => serde::Deserialize::deserialize(list.get("x-kubernetes-list-map-keys")?)
            .ok()
            .map(Keys::Fields),
        _ => None,
    }
}

fn merge<'a>(
    target: &mut Value,
    configuration: &'a Value,
    path: &mut Vec<&'a str>,
    keys_at: &dyn Fn(&[&str]) -> Keys,
) {
    match (target, configuration) {
        (Value::Object(map), Value::Object(fields)) => {
            for (field, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
                path.push(field);
                merge(map.entry(field).or_insert(Value::Null), value, path, keys_at);
                path.pop();
            }
        }
        (Value::Array(list), Value::Array(items)) if !list.is_empty() => {
            let keys = keys_at(path);
            let same = |a: &Value, b: &Value| match &keys {
                // A key that one side leaves to its default does not tell them apart.
                Keys::Fields(keys) => {
                    let mut stated =
                        keys.iter().filter_map(|key| a.get(key).zip(b.get(key))).peekable();
                    stated.peek().is_some() && stated.all(|(a, b)| a == b)
                }
                _ => a == b,
            };
            if matches!(keys, Keys::Atomic) {
                return list.clone_from(items);
            }
            for item in items {
                match list.iter_mut().find(|existing| same(existing, item)) {
                    Some(existing) => merge(existing, item, path, keys_at),
                    None => list.push(item.clone()),
                }
            }
        }
        (target, value) => *target = value.clone(),
    }
}
