//! Reads a policy's document for the places that it looks at, and the constants that it has for them.
//!
//! It goes by the names of fields, which all kinds of policy share. A clue that is wrong costs only
//! a few tries, since the engine alone judges.

mod flow;
mod follow;
mod matching;
mod pattern;
mod pod_security;
mod stored;
mod text;

use std::collections::BTreeSet;

use policy_model::{KindSelector, object};
use serde_json::Value;

use self::flow::Flow;
pub use self::stored::Slot;
use crate::derive::place::{Place, Step, keys, place};

/// For one rule. Further clues and links are passed over.
const MOST_CLUES: usize = 5000;

pub struct Clue {
    pub place: Place,
    pub constants: Vec<Value>,
    pub wish: Wish,
}

/// What makes a clause hold, where its text tells.
#[derive(Clone)]
pub enum Wish {
    Any,
    Absent,
    Value(Value),
}

/// A filter, pattern, condition or expression.
pub struct Clause {
    pub role: Role,
    pub clues: Vec<Clue>,
    /// Of its text, to tell whether the other side has it too.
    pub digest: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It must hold for a rule to apply.
    Match,
    /// It keeps a rule from applying.
    Exclude,
    Check,
}

/// The clues of one rule, exception or binding.
#[derive(Default)]
pub struct Clues {
    pub clauses: Vec<Clause>,
    /// Places that are compared with each other.
    pub links: BTreeSet<(Place, Place)>,
}

#[derive(Default)]
pub struct Reader {
    /// The stored objects that look-ups name.
    pub slots: Vec<Slot>,
    /// Every kind that is named, also to exclude it.
    pub kinds: Vec<KindSelector>,
    /// The constants that `apiVersion` is compared with.
    pub api_versions: BTreeSet<String>,
    /// The same for `kind`.
    pub compared_kinds: BTreeSet<String>,
    found: Clues,
    /// Those of the clause at hand.
    clues: Vec<Clue>,
    count: usize,
    is_exception: bool,
}

impl Reader {
    /// `spec` is a rule, or the `spec` of a document that has none. A namespaced policy has a `home`.
    pub fn read(&mut self, spec: &Value, home: Option<&str>, bindings: &[&Value]) -> Clues {
        self.count = 0;
        self.is_exception = spec.get("exceptions").or(spec.get("policyRefs")).is_some();
        if let Some(home) = home {
            self.wanted("request.namespace", &[home.into()]);
            self.close(Role::Match, &home.into());
        }
        let mut scope = Flow::at(Vec::new());
        for binding in bindings {
            scope = self.parameters(spec, binding, scope);
            self.walk(binding, &scope);
        }
        self.walk(spec, &scope);
        std::mem::take(&mut self.found)
    }

    fn walk(&mut self, value: &Value, outer: &Flow) {
        let Value::Object(fields) = value else {
            return value.as_array().into_iter().flatten().for_each(|it| self.walk(it, outer));
        };
        let scope = &self.bind(value, outer);
        if let Some(key) = fields.get("key").filter(|_| fields.contains_key("operator")) {
            let key = self.template(key, scope);
            let operand = self.template(fields.get("value").unwrap_or(&Value::Null), scope);
            self.meet(&[&key, &operand]);
            return self.close(Role::Check, value);
        }
        let gate = if self.is_exception { Role::Exclude } else { Role::Match };
        for (name, field) in fields {
            match (name.as_str(), field) {
                ("context" | "variables" | "list" | "message" | "messageExpression", _) => {}
                ("generate" | "targets" | "attestors" | "attestations" | "exceptions", _) => {}
                ("match" | "matchConstraints" | "matchResources", _) => self.filter(field, gate),
                ("exclude", _) => self.filter(field, Role::Exclude),
                ("validationFailureActionOverrides" | "failureActionOverrides", _) => {
                    self.filter(field, Role::Check);
                }
                ("anyPattern", Value::Array(patterns)) => {
                    patterns.iter().for_each(|it| self.whole_pattern(it, scope));
                }
                ("pattern" | "patchStrategicMerge", _) => self.whole_pattern(field, scope),
                ("assert", _) => self.whole_pattern(field.get("object").unwrap_or(field), scope),
                ("imageExtractors", _) => self.extractors(field),
                ("podSecurity", _) => self.pod_security(field),
                ("patchesJson6902", Value::String(text)) => self.patches(text, scope),
                ("imageReferences" | "skipImageReferences" | "glob" | "images", _) => {
                    let constants = Flow::constant(field).constants;
                    self.wanted("images.containers.*", &constants);
                    self.close(Role::Check, field);
                }
                ("expression", Value::String(source)) => {
                    let flow = self.cel(source, scope);
                    self.meet(&[&flow]);
                    match flow.named.iter().any(|(name, _)| name == "op") {
                        true => self.built_patches(&flow),
                        false if flow.named.is_empty() => {}
                        false => self.overlay(&place("object"), &flow, 12),
                    }
                    self.close(Role::Check, field);
                }
                _ => self.walk(field, scope),
            }
        }
    }

    /// Adds the variables that a rule, a `foreach` or a CEL policy declares.
    fn bind(&mut self, value: &Value, outer: &Flow) -> Flow {
        // A rule's preconditions can read the parameters of its validation.
        let cel = value.pointer("/validate/cel").unwrap_or(&Value::Null);
        let mut scope = self.parameters(cel, cel, outer.clone());
        if let Some(list) = value.get("list").and_then(Value::as_str) {
            let list = match list.contains("{{") {
                true => self.template(&list.into(), &scope),
                false => self.jmespath(list, None, &scope),
            };
            let element = list.element();
            self.meet(&[&element]);
            let depth = scope.named.iter().filter(|(name, _)| name == "element").count();
            scope =
                scope.with(&format!("element{depth}"), element.clone()).with("element", element);
        }
        for entry in
            object::items(value, "/context").iter().chain(object::items(value, "/variables"))
        {
            let flow = match entry.get("expression").and_then(Value::as_str) {
                Some(source) => self.cel(source, &scope),
                None => self.entry(entry, &scope),
            };
            self.meet(&[&flow]);
            self.close(Role::Check, entry);
            scope = scope.with(object::text(entry, "/name"), flow);
        }
        scope
    }

    fn has_room(&self) -> bool {
        self.count < MOST_CLUES
    }

    fn clue(&mut self, place: Place, constants: Vec<Value>, wish: Wish) {
        let texts = constants.iter().filter_map(Value::as_str);
        match keys(&place).as_slice() {
            ["object" | "oldObject", "apiVersion"] | ["request", _, "apiVersion"] => {
                self.api_versions.extend(texts.map(String::from));
            }
            ["object" | "oldObject", "kind"] | ["request", _, "kind"] => {
                self.compared_kinds.extend(texts.map(String::from));
            }
            _ => {}
        }
        let is_known = |it: &Clue| it.place == place && it.constants == constants;
        if self.has_room() && !self.clues.iter().any(is_known) {
            self.clues.push(Clue { place, constants, wish });
            self.count += 1;
        }
    }

    /// One of these is wanted at the place.
    fn wanted(&mut self, at: &str, constants: &[Value]) {
        if !constants.is_empty() {
            self.clue(place(at), constants.to_vec(), Wish::Any);
        }
    }

    fn link(&mut self, one: &[Step], other: &[Step]) {
        if self.found.links.len() < MOST_CLUES {
            self.found.links.insert((one.to_vec(), other.to_vec()));
        }
    }

    /// Ends the clause at hand.
    fn close(&mut self, role: Role, text: &Value) {
        if !self.clues.is_empty() {
            let clues = std::mem::take(&mut self.clues);
            self.found.clauses.push(Clause {
                role,
                clues,
                digest: object::digest(text.to_string()),
            });
        }
    }
}
