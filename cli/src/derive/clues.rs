//! Reads a policy's document for the places that it looks at, and the constants that it has for them.
//!
//! It goes by the names of fields, which all kinds of policy share. A clue that is wrong costs only
//! a few tries, since the engine alone judges.

mod flow;
mod matching;
mod pod_security;
mod stored;

use std::collections::BTreeSet;

use expr::JmesPath;
use policy_model::{KindSelector, object};
use serde_json::Value;

use self::flow::{Flow, HOLE};
pub use self::stored::Slot;
use crate::derive::{
    place::{Place, Step, place, under},
    texts,
};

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
        if let Some((key, operand)) =
            fields.get("key").zip(fields.get("operator")).map(|(key, _)| (key, fields.get("value")))
        {
            let key = self.template(key, scope);
            let operand = self.template(operand.unwrap_or(&Value::Null), scope);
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
        let mut scope = self.parameters(value, value, outer.clone());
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

    fn cel(&mut self, source: &str, scope: &Flow) -> Flow {
        expr::cel::gist(source).map(|gist| self.follow(&gist, scope)).unwrap_or_default()
    }

    /// Against `root`, or else against the variables.
    fn jmespath(&mut self, source: &str, root: Option<Flow>, scope: &Flow) -> Flow {
        let (source, holes) = self.fill(source, scope);
        let scope = scope.clone().with(HOLE, holes);
        // A hole in backticks must be JSON.
        let source = source.replace(&format!("`{HOLE}`"), &format!("'{HOLE}'"));
        let Ok(path) = JmesPath::compile(&source) else { return scope.field(HOLE) };
        let root = root.unwrap_or_else(|| scope.clone());
        self.follow(&path.gist(), &scope.with("@", root))
    }

    /// Puts a [`HOLE`] in place of each outermost `{{ }}` variable, and follows those.
    fn fill(&mut self, text: &str, scope: &Flow) -> (String, Flow) {
        let mut filled = String::new();
        let mut flows = Vec::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("{{") {
            let mut depth = 2_usize;
            let end = after.find(|c| {
                depth = depth + usize::from(c == '{') - usize::from(c == '}');
                depth == 0
            });
            let Some((inside, after)) = end.and_then(|end| after.split_at_checked(end + 1)) else {
                break;
            };
            if let Some(inside) =
                inside.strip_suffix("}}").filter(|it| it.matches("{{").count() < 16)
            {
                flows.push(self.jmespath(inside.trim_start_matches('-').trim(), None, scope));
            }
            filled.extend([before, HOLE]);
            rest = after;
        }
        (filled + rest, Flow::union(flows))
    }

    fn template(&mut self, value: &Value, scope: &Flow) -> Flow {
        match value {
            Value::String(text) if text.contains("{{") => match self.fill(text, scope) {
                (filled, flow) if filled.trim() == HOLE => flow,
                (filled, flow) => Flow::union([
                    flow.computed(),
                    Flow::constant(&filled.replace(HOLE, "*").into()),
                ]),
            },
            Value::Array(items) => {
                let items: Vec<_> = items.iter().map(|it| self.template(it, scope)).collect();
                Flow::union(items).wrapped()
            }
            constant => Flow::constant(constant),
        }
    }

    fn whole_pattern(&mut self, pattern: &Value, scope: &Flow) {
        // In a `foreach`, a pattern is for the element, unless it starts as an object does.
        let is_whole = ["spec", "metadata"].iter().any(|key| pattern.get(key).is_some());
        let elements = scope.named.iter().rfind(|(name, _)| name == "element" && !is_whole);
        let roots: Vec<_> = match elements {
            Some((_, flow)) => flow.origins.iter().map(|it| it.place.clone()).collect(),
            None => vec![place("object")],
        };
        roots.iter().for_each(|root| self.pattern(root, pattern, scope));
        self.close(Role::Check, pattern);
    }

    fn pattern(&mut self, here: &[Step], pattern: &Value, scope: &Flow) {
        match pattern {
            Value::Object(fields) if !fields.is_empty() => {
                for (key, value) in fields {
                    let anchored = key.strip_suffix(')').and_then(|it| it.split_once('('));
                    let (anchor, name) = anchored.unwrap_or(("", key));
                    let step = if name.contains(['*', '?', '{']) {
                        let names = self.template(&name.into(), scope);
                        self.meet(&[&Flow::at(under(here, Step::KeyName)), &names]);
                        match name.contains('{') {
                            true => Step::AnyKey,
                            false => Step::Key(texts::instance(name, "a")),
                        }
                    } else {
                        Step::Key(name.into())
                    };
                    match anchor {
                        "X" => self.clue(under(here, step), Vec::new(), Wish::Absent),
                        _ => self.pattern(&under(here, step), value, scope),
                    }
                }
            }
            Value::Array(items) if !items.is_empty() => {
                items.iter().for_each(|it| self.pattern(&under(here, Step::Element), it, scope));
            }
            Value::String(text) if text.contains("{{") => {
                let flow = self.template(pattern, scope);
                self.meet(&[&Flow::at(here.to_vec()), &flow]);
            }
            Value::Null => self.clue(here.to_vec(), Vec::new(), Wish::Absent),
            _ => {
                let wish = Wish::Value(texts::satisfying(pattern));
                self.clue(here.to_vec(), Flow::constant(pattern).constants, wish);
            }
        }
    }

    fn patches(&mut self, text: &str, scope: &Flow) {
        let (filled, holes) = self.fill(text, scope);
        self.meet(&[&holes]);
        let operations: Vec<Value> = serde_saphyr::from_str(&filled).unwrap_or_default();
        for operation in &operations {
            let value = operation.get("value").unwrap_or(&Value::Null);
            self.pattern(&patched(object::text(operation, "/path")), value, scope);
        }
        self.close(Role::Check, &text.into());
    }

    fn built_patches(&mut self, flow: &Flow) {
        let paths = flow.named.iter().filter(|(name, _)| name == "path");
        for path in paths.filter_map(|(_, it)| it.constants.first()?.as_str()) {
            self.clue(patched(path), Vec::new(), Wish::Any);
        }
    }

    fn has_room(&self) -> bool {
        self.count < MOST_CLUES
    }

    fn clue(&mut self, place: Place, constants: Vec<Value>, wish: Wish) {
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

/// The place that the path of a JSON patch names.
fn patched(path: &str) -> Place {
    let step = |word: &str| match word == "-" || word == HOLE || word.parse::<usize>().is_ok() {
        true => Step::Element,
        false => Step::Key(word.replace("~1", "/").replace("~0", "~")),
    };
    place("object")
        .into_iter()
        .chain(path.split('/').filter(|it| !it.is_empty()).map(step))
        .collect()
}
