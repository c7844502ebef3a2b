//! The constants that mutate rules set, and where two of them disagree.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::{
    calls::VARIABLE,
    diagnostic::Diagnostic,
    kinds::Matched,
    patches::constants,
    walk::{LONGEST_KEY, Walk, text},
};
use crate::{
    language::{anchor::Anchor, warning::Code},
    policy::compiled::Policy,
    resource::object,
};

/// Of one policy, no more constants than this are compared.
const MOST_ASSIGNMENTS: usize = 500;

/// When a rule applies.
#[derive(Clone)]
pub(super) struct Occasion {
    kinds: BTreeSet<u64>,
    /// A digest of what narrows it beyond kinds; `None` if nothing does.
    gate: Option<u64>,
    rule: String,
}

impl Occasion {
    pub fn new(rule: &str, matched: &Matched, gates: &[&Value]) -> Self {
        let kinds = matched.served.iter().map(|it| object::digest(format!("{it:?}"))).collect();
        let gate = (!gates.is_empty()).then(|| object::digest(format!("{gates:?}")));
        Self { kinds, gate, rule: rule.chars().take(LONGEST_KEY).collect() }
    }

    /// Whether it is sure that some object meets both. Different conditions may rule each other out.
    fn meets(&self, other: &Self) -> bool {
        !self.kinds.is_disjoint(&other.kinds)
            && self.gate.zip(other.gate).is_none_or(|(own, theirs)| own == theirs)
    }
}

pub(super) struct Assignment {
    /// Where it is written.
    keys: Vec<String>,
    /// The object's field, such as `.spec.containers[app].image`.
    field: String,
    value: Value,
    occasion: Occasion,
}

/// Those of the policies so far by field, each with its policy's name and namespace.
#[derive(Default)]
pub(super) struct Assignments(HashMap<String, Vec<(Assignment, String, Option<String>)>>);

impl Assignments {
    /// Adds a policy's, and says which of them disagree with an earlier one.
    pub fn add(&mut self, policy: &Policy, assigned: Vec<Assignment>) -> Vec<Diagnostic> {
        let name = format!("{} {}", policy.kind().kind, policy.key());
        let mut found = Vec::new();
        for own in assigned {
            let earlier = self.0.entry(own.field.clone()).or_default();
            let rival = earlier.iter().find(|(other, of, namespace)| {
                let is_apart = match *of == name {
                    true => {
                        policy.settings().first_rule_only
                            || other.occasion.rule == own.occasion.rule
                    }
                    false => {
                        namespace.as_deref().zip(policy.namespace()).is_some_and(|(a, b)| a != b)
                    }
                };
                !is_apart && other.value != own.value && other.occasion.meets(&own.occasion)
            });
            found.extend(rival.map(|(Assignment { value, occasion, .. }, of, _)| {
                let field = own.field.trim_start_matches('.');
                let rival = format!("{of}/{}", occasion.rule);
                let rival = rival.trim_end_matches('/');
                let message =
                    format!("this sets `{field}` to {}, and {rival} to {value}", own.value);
                let mut conflict =
                    Diagnostic::new(Code::ConflictingMutations, own.keys.clone(), message);
                conflict.help("the one that runs last wins".to_owned());
                conflict
            }));
            earlier.push((own, name.clone(), policy.namespace().map(String::from)));
        }
        found
    }
}

impl Walk<'_> {
    /// Notes the constants of a patch. What depends on a condition, or only fills a gap, is left out.
    pub fn assigns(&mut self, patch: &Value, field: &str, occasion: &Occasion) {
        let is_every = |value: &Value| value == "*" || value == "?*";
        match patch {
            _ if self.assigned.len() >= MOST_ASSIGNMENTS || field.len() > 4 * LONGEST_KEY => {}
            Value::Object(map) => {
                let is_condition = |key: &str| Anchor::split(key).0 == Some(Anchor::Condition);
                if map.iter().any(|(key, value)| is_condition(key) && !is_every(value))
                    || Anchor::occurs_in(patch, |it| it == Anchor::Global)
                {
                    return;
                }
                self.fields(patch, |w, key, value| {
                    if Anchor::split(key).0.is_none() && !key.contains("{{") {
                        w.assigns(value, &format!("{field}.{key}"), occasion);
                    }
                });
            }
            Value::Array(_) => self.items(patch, |w, item| {
                let name = text(item, "name");
                if item.get("(name)").is_some_and(is_every) {
                    w.assigns(item, &format!("{field}[*]"), occasion);
                } else if !name.is_empty() && !name.contains("{{") {
                    w.assigns(item, &format!("{field}[{name}]"), occasion);
                }
            }),
            Value::Null => {}
            Value::String(text) if text.contains("{{") || text.len() > LONGEST_KEY => {}
            value => self.assigned.push(Assignment {
                keys: self.keys.clone(),
                field: field.into(),
                value: value.clone(),
                occasion: occasion.clone(),
            }),
        }
    }

    /// The same for the operations of a JSON patch.
    pub fn operations_assign(&mut self, operations: &[Value], occasion: &Occasion) {
        for operation in operations.iter().filter(|it| matches!(text(it, "op"), "add" | "replace"))
        {
            let Ok(pointer) = jsonptr::Pointer::parse(text(operation, "path")) else { continue };
            let field: String = pointer.tokens().map(|it| format!(".{}", it.decoded())).collect();
            let is_fixed = !field.contains(VARIABLE) && !field.ends_with(".-");
            if let Some(value) = operation.get("value").filter(|_| is_fixed) {
                self.assigns(&constants(value, VARIABLE), &field, occasion);
            }
        }
    }

    /// Warns of each string in a patch that builds on the very field that it replaces. `field` is
    /// how a variable would read the patch's root.
    pub fn self_references(&mut self, patch: &Value, field: &[&str], element: Option<&[&str]>) {
        match patch {
            Value::String(source) => {
                let Ok(template) = expr::Template::compile(source) else { return };
                let reads_itself = template.references().iter().any(|it| it.path == field);
                if reads_itself && !template.skeleton("").is_empty() {
                    self.grows();
                }
            }
            Value::Array(_) => self.items(patch, |w, item| {
                element.into_iter().for_each(|element| w.self_references(item, element, None));
            }),
            // A condition may well keep it from running twice.
            Value::Object(map) if map.keys().any(|key| key.starts_with(['(', '<'])) => {}
            _ => self.fields(patch, |w, key, value| {
                w.self_references(value, &[field, &[key]].concat(), element);
            }),
        }
    }
}
