//! A list in a pattern. Every element of it counts.

use serde_json::Value;

use super::{
    Field, Fit, Node, Report, indexed,
    mismatch::{Cause, Mismatch},
    unless_all_skip,
};

#[derive(Debug)]
pub(crate) struct List {
    /// Each describes every element of the object's list.
    pub universal: Box<[Node]>,
    /// These rule one another out, as `a` and `b` do, so together they spell out the object's list:
    /// each must be in it, in any order, and nothing else may be.
    pub listed: Box<[Node]>,
    /// Whether it demands anything, as opposed to stating conditions only.
    pub checks: bool,
}

impl List {
    pub fn new(nodes: Vec<Node>) -> Self {
        let has_rival = |(index, node): (usize, &Node)| {
            (nodes.iter().enumerate()).any(|(at, other)| at != index && node.excludes(other))
        };
        let rivals: Vec<bool> = nodes.iter().enumerate().map(has_rival).collect();
        let checks = nodes.is_empty() || nodes.iter().any(Node::checks);
        let mut universal = Vec::new();
        let mut listed = Vec::new();
        for (node, has_rival) in nodes.into_iter().zip(rivals) {
            if has_rival { &mut listed } else { &mut universal }.push(node);
        }
        Self { universal: universal.into(), listed: listed.into(), checks }
    }

    pub(super) fn fit<'a>(
        &'a self,
        list: &'a Value,
        items: &'a [Value],
        report: Report,
    ) -> Fit<'a> {
        if self.universal.is_empty() && self.listed.is_empty() && !items.is_empty() {
            return Err(Cause::NotAList.into());
        }
        // Lists of lists go by position.
        if matches!(self.universal.first(), Some(Node::List(_))) && self.listed.is_empty() {
            if items.len() < self.universal.len() {
                return Err(Cause::TooShort.into());
            }
            let fits = self.universal.iter().zip(items).map(|(node, item)| node.fit(item, report));
            return unless_all_skip(indexed(fits), report);
        }
        let every = |node: &'a Node| match node {
            Node::Scalar(_) => node.fit(list, report),
            _ => unless_all_skip(indexed(items.iter().map(|item| node.fit(item, report))), report),
        };
        let fit = match (&*self.universal, self.listed.is_empty()) {
            ([only], true) => every(only),
            (nodes, true) => unless_all_skip(nodes.iter().map(every), report),
            (nodes, false) => {
                let spelled_out =
                    [self.only_listed(items, report), found(&self.listed, items, report)];
                unless_all_skip(nodes.iter().map(every).chain(spelled_out), report)
            }
        };
        fit.map_err(|mut mismatch| {
            mismatch.local = mismatch.is_skip() && self.checks && !mismatch.is_global();
            mismatch
        })
    }

    /// Under `^()`, each element must describe some element of the object's list.
    pub(super) fn exist_in<'a>(&'a self, items: &'a [Value], report: Report) -> Fit<'a> {
        let groups = [&self.universal, &self.listed].into_iter();
        unless_all_skip(groups.map(|nodes| found(nodes, items, report)), report)
    }

    fn only_listed<'a>(&'a self, items: &'a [Value], report: Report) -> Fit<'a> {
        let is_listed = |item| self.listed.iter().any(|node| node.accepts(item));
        let fits = items.iter().map(|item| unless(is_listed(item), Cause::Unlisted));
        unless_all_skip(indexed(fits), report)
    }
}

fn found<'a>(nodes: &'a [Node], items: &'a [Value], report: Report) -> Fit<'a> {
    let is_found = |node: &Node| items.iter().any(|item| node.accepts(item));
    unless_all_skip(nodes.iter().map(|node| unless(is_found(node), Cause::NoElementFits)), report)
}

fn unless(holds: bool, cause: Cause<'_>) -> Fit<'_> {
    if holds { Ok(()) } else { Err(Mismatch::from(cause)) }
}

impl Node {
    fn accepts(&self, value: &Value) -> bool {
        self.fit(value, Report::First).is_ok()
    }

    /// Whether it is sure that no value fits both. One with a condition picks its own elements.
    fn excludes(&self, other: &Self) -> bool {
        let is_required = |field: &&Field| field.anchor.is_none() && field.wildcard.is_none();
        match (self, other) {
            (Self::Scalar(a), Self::Scalar(b)) => a.excludes(b),
            (Self::Map { plain: a, .. }, Self::Map { plain: b, .. }) => {
                let clashes = |a: &Field| {
                    b.iter().filter(is_required).any(|b| a.key == b.key && a.node.excludes(&b.node))
                };
                a.iter().filter(is_required).any(clashes) && !self.may_skip() && !other.may_skip()
            }
            _ => false,
        }
    }

    fn may_skip(&self) -> bool {
        match self {
            Self::Scalar(_) => false,
            Self::List(list) => list.universal.iter().any(Self::may_skip),
            Self::Map { conditions, anchored, plain } => {
                !conditions.is_empty()
                    || (anchored.iter().chain(plain)).any(|field| {
                        field.anchor == Some(super::Anchor::Global) || field.node.may_skip()
                    })
            }
        }
    }
}
