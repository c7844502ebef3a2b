//! The fields that expressions read, through loops and variables.
//!
//! A path leaves out the steps into lists, so `object.spec.containers.image` is every container's.
//! A step that ends in `*` stands for all keys that start so.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::{
    Program, Variables,
    node::{Call, Fold, Loop, Node},
};

/// A value that may come from more places than this counts as a reading of all of them.
const MOST_PLACES: usize = 64;

/// Where a value, or the elements of a list, may come from.
type Places = BTreeSet<Vec<String>>;

/// A field on which a result may depend.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FieldRead {
    /// From a root, such as `object`.
    pub path: Vec<String>,
    /// Whether only its presence or size counts, and not what lies beneath it.
    pub is_shallow: bool,
}

/// All that these programs may read.
pub fn fields_read(variables: &Variables, programs: &[Program]) -> BTreeSet<FieldRead> {
    let mut flow = Flow {
        variables,
        known: HashMap::new(),
        locals: Vec::new(),
        prefixed: HashMap::new(),
        read: BTreeSet::new(),
    };
    programs.iter().for_each(|program| flow.consume(&program.root));
    flow.read
}

struct Flow<'v> {
    variables: &'v Variables,
    known: HashMap<usize, Places>,
    locals: Vec<Places>,
    /// By its position, each local that counts only where it starts with some text, and that step.
    prefixed: HashMap<usize, String>,
    read: BTreeSet<FieldRead>,
}

impl Flow<'_> {
    fn note(&mut self, places: Places, is_shallow: bool) -> Places {
        self.read.extend(places.into_iter().map(|path| FieldRead { path, is_shallow }));
        Places::new()
    }

    fn consume(&mut self, node: &Node) {
        let places = self.places(node);
        self.note(places, false);
    }

    fn probe(&mut self, node: &Node) -> Places {
        let places = self.places(node);
        self.note(places, true)
    }

    fn union<'n>(&mut self, nodes: impl IntoIterator<Item = &'n Node>) -> Places {
        let places: Places = nodes.into_iter().flat_map(|node| self.places(node)).collect();
        if places.len() > MOST_PLACES { self.note(places, false) } else { places }
    }

    fn consume_all<'n>(&mut self, nodes: impl IntoIterator<Item = &'n Node>) -> Places {
        nodes.into_iter().for_each(|node| self.consume(node));
        Places::new()
    }

    fn places(&mut self, node: &Node) -> Places {
        match node {
            Node::Root(name) => [vec![name.to_string()]].into(),
            Node::Local(depth) => self.locals.iter().rev().nth(*depth).cloned().unwrap_or_default(),
            Node::Variable(index) => self.variable(*index),
            Node::Access(access) => self.step(&access.operand, &access.key),
            Node::Has(access) => {
                let places = self.step(&access.operand, &access.key);
                self.note(places, true)
            }
            Node::Logic { operands, .. } => self.consume_all(operands),
            Node::Conditional(parts) => {
                let [condition, then, otherwise] = &**parts;
                self.consume(condition);
                self.union([then, otherwise])
            }
            Node::Equal { pair, .. } => match &pair.1 {
                Node::Constant(Value::Null) => self.probe(&pair.0),
                other => self.consume_all([&pair.0, other]),
            },
            Node::Fallback { pair, .. } => self.union([&pair.0, &pair.1]),
            Node::List(entries) => self.union(entries.iter().map(|it| &it.value)),
            Node::Map(entries) => {
                self.consume_all(entries.iter().flat_map(|it| [&it.0, &it.1.value]))
            }
            Node::Bind(pair) | Node::Then { pair, .. } => {
                let value = self.places(&pair.0);
                if matches!(node, Node::Then { .. }) {
                    self.note(value.clone(), true);
                }
                self.locals.push(value);
                let places = self.places(&pair.1);
                self.locals.pop();
                places
            }
            Node::Loop(repeated) => self.repeat(repeated),
            Node::Call(call) => self.call(call),
            Node::Constant(_) | Node::Uint(_) | Node::Bytes(_) | Node::Type(_) | Node::Fault(_) => {
                Places::new()
            }
        }
    }

    fn variable(&mut self, index: usize) -> Places {
        if let Some(places) = self.known.get(&index) {
            return places.clone();
        }
        let program = self.variables.0.get(index);
        let places = program.map(|it| self.places(&it.1.root)).unwrap_or_default();
        self.known.insert(index, places.clone());
        places
    }

    fn step(&mut self, operand: &Node, key: &Node) -> Places {
        match key {
            Node::Constant(Value::String(field)) => beneath(self.places(operand), field),
            Node::Local(depth) if let Some(step) = self.prefix_of(*depth) => {
                beneath(self.places(operand), &step)
            }
            Node::Constant(Value::Number(_)) => self.places(operand),
            _ => self.consume_all([operand, key]),
        }
    }

    fn prefix_of(&self, depth: usize) -> Option<String> {
        self.prefixed.get(&self.locals.len().checked_sub(depth + 1)?).cloned()
    }

    fn repeat(&mut self, repeated: &Loop) -> Places {
        let mut range = self.places(&repeated.range);
        let outer = self.locals.len();
        // With two locals, the second may be a map's value under any key.
        if repeated.paired {
            range = self.note(range, false);
            self.locals.push(Places::new());
        }
        if let Some(prefix) = only_prefix(repeated) {
            let step = format!("{prefix}*");
            range = beneath(range, &step);
            self.prefixed.insert(outer, step);
        }
        self.locals.push(range.clone());
        self.consume_all(&repeated.filter);
        let places = match repeated.fold {
            Fold::List => self.places(&repeated.body),
            _ => self.consume_all([&repeated.body]),
        };
        self.locals.truncate(outer);
        self.prefixed.remove(&outer);
        if matches!(repeated.fold, Fold::Filter | Fold::SortBy) { range } else { places }
    }

    fn call(&mut self, call: &Call) -> Places {
        let name = call.overloads.first().map_or("", |it| it.name);
        match (name, call.arguments.as_slice()) {
            ("_+_" | "first" | "last" | "value" | "optional.of", all) => self.union(all),
            ("hasValue" | "size", [operand]) => self.probe(operand),
            ("@in", [key @ Node::Constant(Value::String(_)), map]) => {
                let places = self.step(map, key);
                self.note(places, true)
            }
            (_, all) => self.consume_all(all),
        }
    }
}

fn beneath(places: Places, step: &str) -> Places {
    places.into_iter().map(|path| [path, vec![step.into()]].concat()).collect()
}

/// The text in `all(key, !key.startsWith(text) || …)`, to which no other key matters.
fn only_prefix(repeated: &Loop) -> Option<&str> {
    fn arguments<'n>(node: &'n Node, function: &str) -> Option<&'n [Node]> {
        let Node::Call(call) = node else { return None };
        (call.overloads.first()?.name == function).then_some(&call.arguments)
    }
    let Node::Logic { decided_by: true, operands } = &repeated.body else { return None };
    match arguments(arguments(operands.first()?, "!_")?.first()?, "startsWith")? {
        [Node::Local(0), Node::Constant(text)]
            if repeated.fold == Fold::All && !repeated.paired =>
        {
            text.as_str()
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cel::{Env, Expect};

    #[test]
    fn a_read_is_followed_through_variables_and_loops() {
        let mut env = Env::new(&["o"]);
        env.variable("all", "o.a + o.?b.orValue([])").unwrap();
        env.variable("unread", "size(o)").unwrap();
        for (source, expected) in [
            (
                "variables.all.filter(c, has(c.x)).all(c, c.y[0].z > 1)",
                "o.a.x? o.a.y.z o.b.x? o.b.y.z",
            ),
            ("o.a.map(c, c.x).exists(x, x.y == o.b[x.k])", "o.a.x.k o.a.x.y o.b"),
            ("o != null && 'k' in o.a && o.b.all(k, v, v.x)", "o? o.a.k? o.b"),
            ("o.a.all(key, key.startsWith('a'))", "o.a"),
            (
                "o.a.all(k, !k.startsWith('p') || o.b[k] == 1) && o.c.all(k, o.d[k])",
                "o.a.p* o.b.p* o.c o.d",
            ),
        ] {
            let read = fields_read(env.variables(), &[env.compile(source, Expect::Bool).unwrap()]);
            let text = |it: &FieldRead| it.path.join(".") + if it.is_shallow { "?" } else { "" };
            assert_eq!(read.iter().map(text).collect::<Vec<_>>().join(" "), expected);
        }
    }
}
