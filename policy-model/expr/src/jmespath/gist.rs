//! The [`Gist`] of JMESPath.

use super::{
    JmesPath,
    syntax::{Node, Over},
};
use crate::gist::Gist;

impl JmesPath {
    /// What it reads, and what it compares that with.
    pub fn gist(&self) -> Gist {
        of(&self.root)
    }
}

fn current() -> Gist {
    Gist::Name("@".into())
}

fn pipe(before: Gist, after: &Node) -> Gist {
    Gist::call("bind", [current(), before, of(after)])
}

fn of(node: &Node) -> Gist {
    match node {
        Node::Current | Node::Slice(_) | Node::Filled(..) => current(),
        Node::Field(name) => current().select(Gist::Constant((**name).into())),
        Node::Literal(value) => Gist::Constant(value.clone()),
        Node::Index(index) => current().select(Gist::Constant((*index).into())),
        // A longer path leads nowhere, and would nest too deeply.
        Node::Path(steps) => steps.iter().take(32).fold(current(), pipe),
        Node::Pipe(pair) => pipe(of(&pair.0), &pair.1),
        Node::Or(pair) => Gist::call("or", [of(&pair.0), of(&pair.1)]),
        Node::And(pair) => Gist::call("?:", [of(&pair.0), of(&pair.1)]),
        Node::Not(operand) => Gist::call("!", [of(operand)]),
        Node::Compare(_, pair) => Gist::call("==", [of(&pair.0), of(&pair.1)]),
        Node::Project(projection) => {
            let source = of(&projection.source);
            let source = match &projection.over {
                Over::Items => source,
                Over::Flattened => Gist::call("flatten", [source]),
                Over::Values => Gist::call("values", [source]),
                Over::Filtered(test) => Gist::call("filter", [source, current(), of(test)]),
            };
            Gist::call("map", [source, current(), of(&projection.each)])
        }
        Node::List(items) => Gist::List(items.iter().map(of).collect()),
        Node::Hash(entries) => {
            let key = |key: &Node| match key {
                Node::Field(name) => Gist::Constant((**name).into()),
                other => of(other),
            };
            Gist::Map(entries.iter().map(|(name, value)| (key(name), of(value))).collect())
        }
        Node::Call(call) => match (&*call.name, call.arguments.as_slice()) {
            ("map", [Node::Deferred(each), list]) => {
                Gist::call("map", [of(list), current(), of(each)])
            }
            (_, [list, Node::Deferred(key)]) => {
                Gist::call("filter", [of(list), current(), of(key)])
            }
            (name, arguments) => Gist::Call(name.into(), arguments.iter().map(of).collect()),
        },
        Node::Deferred(inner) => of(inner),
    }
}
