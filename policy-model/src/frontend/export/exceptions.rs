//! The exceptions of the CEL kinds, as a native policy's conditions and variables.

use serde_json::{Value, json};

use super::{conditions, is_set, list};
use crate::{policy::compiled::Policy, resource::document::text_at};

/// The names under `exceptions` in CEL, each with the field that fills it.
const ALLOWANCES: [(&str, &str); 2] =
    [("allowedImages", "images"), ("allowedValues", "allowedValues")];

/// Those that name one policy.
pub(in crate::frontend) struct Exceptions<'a>(Vec<&'a Value>);

impl<'a> Exceptions<'a> {
    pub fn of(policy: &Policy, all: &'a [Value]) -> Self {
        let names_policy = |it: &Value| {
            text_at(it, &["name"]) == policy.name() && text_at(it, &["kind"]) == policy.kind().kind
        };
        let own =
            all.iter().filter(|it| list(it, &["spec", "policyRefs"]).iter().any(names_policy));
        Self(own.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A match condition for each exception that excuses the whole policy.
    pub fn conditions(&self) -> impl Iterator<Item = (String, String)> {
        let is_whole =
            |it: &&&Value| !ALLOWANCES.iter().any(|(_, field)| is_set(it, &["spec", field]));
        self.0.iter().filter(is_whole).map(|exception| {
            let first = conditions(exception, &["spec", "matchConditions"]).next();
            let name = first.map_or_else(|| "excepted".into(), |(name, _)| name);
            (name, applies(exception).map_or_else(|| "false".into(), |it| format!("!{it}")))
        })
    }

    /// Makes variables of `exceptions.allowedImages` and `exceptions.allowedValues`.
    pub fn supply_allowances(&self, spec: &mut super::Spec) {
        for (name, field) in ALLOWANCES {
            let variable = format!("variables.{name}");
            let mut is_read_by = |list: &str| {
                spec.get_mut(list)
                    .is_some_and(|it| rename(it, &format!("exceptions.{name}"), &variable))
            };
            let is_read_early = is_read_by("variables");
            let reads =
                ["matchConditions", "validations", "auditAnnotations", "mutations"].map(is_read_by);
            let lists = self.0.iter().filter(|it| is_set(it, &["spec", field])).map(|exception| {
                // A JSON list of strings is a CEL literal, so their text stays text.
                let allowed = json!(list(exception, &["spec", field]));
                applies(exception)
                    .map_or_else(|| allowed.to_string(), |it| format!("({it} ? {allowed} : [])"))
            });
            let lists: Vec<_> = lists.collect();
            if lists.is_empty() && !is_read_early && !reads.contains(&true) {
                continue;
            }
            let expression = if lists.is_empty() { "[]".into() } else { lists.join(" + ") };
            if let Value::Array(variables) = spec.entry("variables").or_insert(json!([])) {
                let position = if is_read_early { 0 } else { variables.len() };
                variables.insert(position, json!({ "name": name, "expression": expression }));
            }
        }
    }
}

/// The CEL, in parentheses, that holds where all of an exception's conditions do.
fn applies(exception: &Value) -> Option<String> {
    // A comment at the end would take the closing parenthesis with it.
    let enclose =
        |(_, it): (_, String)| format!("({it}{})", if it.contains("//") { "\n" } else { "" });
    let all: Vec<_> = conditions(exception, &["spec", "matchConditions"]).map(enclose).collect();
    match all.as_slice() {
        [] | [_] => all.into_iter().next(),
        _ => Some(format!("({})", all.join(" && "))),
    }
}

/// Replaces a name in every expression beneath `value`. Returns whether any had it.
fn rename(value: &mut Value, old: &str, new: &str) -> bool {
    let mut found = false;
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| found |= rename(item, old, new)),
        Value::Object(fields) => fields.iter_mut().for_each(|(key, value)| match value {
            Value::String(text) if key == "expression" || key.ends_with("Expression") => {
                found |= text.contains(old);
                *text = text.replace(old, new);
            }
            _ => found |= rename(value, old, new),
        }),
        _ => {}
    }
    found
}
