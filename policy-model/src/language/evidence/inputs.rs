//! The fields of the object that an expression's value is made of.

use std::collections::BTreeSet;

use expr::{
    JsonTemplate, Parsed, Query,
    jmespath::syntax::{Filled, Node},
};
use serde_json::{Value, json};

/// The context entries in sight, by name.
pub(crate) type Entries<'a> = [(&'a str, &'a Inputs)];

/// The paths that an expression or a context entry reads.
#[derive(Clone, Debug, Default)]
pub(crate) struct Inputs {
    reads: Vec<Read>,
    is_lookup: bool,
    /// A variable becomes part of its syntax.
    is_spliced: bool,
}

#[derive(Clone, Debug)]
struct Read {
    path: Vec<Node>,
    /// A part of it decides, so it may change without changing the violation.
    in_part: bool,
}

impl Inputs {
    pub fn of_template(template: &JsonTemplate) -> Self {
        let mut inputs = Self::default();
        template.variables().for_each(|it| inputs.add(&it, true));
        inputs
    }

    pub fn of_entry(entry: &api::ContextEntry) -> Self {
        let mut written = json!(entry);
        let is_over_variables = entry.variable.as_ref().is_some_and(|it| it.value.is_none());
        let sources = written.as_object_mut().into_iter().flat_map(|it| it.values_mut());
        let query = sources.filter_map(|it| it.as_object_mut()?.remove("jmesPath")).next();
        let query = query.as_ref().and_then(Value::as_str).and_then(|it| Query::compile(it).ok());
        let mut inputs = JsonTemplate::compile(&written)
            .map_or(Self { is_spliced: true, ..Self::default() }, |it| Self::of_template(&it));
        if let Some(query) = query {
            // The query selects from the value.
            let selects = entry.variable.as_ref().is_some_and(|it| it.value.is_some());
            inputs.reads.iter_mut().for_each(|it| it.in_part |= selects);
            inputs.add(&query.parsed(), is_over_variables);
        }
        Self { is_lookup: entry.variable.is_none(), ..inputs }
    }

    fn add(&mut self, parsed: &Parsed<'_>, is_over_variables: bool) {
        match parsed.root {
            Some(root) if is_over_variables => self.reads.extend(reads(root, &[])),
            Some(_) => {}
            None => self.is_spliced = true,
        }
        parsed.nested.iter().for_each(|it| self.add(it, true));
    }

    /// Those in the object or an element, through context entries too. `None` if one is read in part.
    pub fn fields(&self, entries: &Entries<'_>, through_lookups: bool) -> Option<Vec<Node>> {
        let mut fields = Vec::new();
        let mut seen = BTreeSet::new();
        let mut left = vec![(self, false)];
        while let Some((inputs, is_part)) = left.pop() {
            if inputs.is_spliced {
                return None;
            }
            for Read { path, in_part } in &inputs.reads {
                let in_part = *in_part || is_part;
                match (name(path, 0), name(path, 1)) {
                    _ if is_of_object(path) && !in_part => fields.push(Node::Path(path.clone())),
                    _ if is_of_object(path) => return None,
                    ("images", _) | ("request", "") => return None,
                    (root, _) if root.starts_with("elementIndex") => return None,
                    (root, _) if seen.insert((root, in_part || path.len() > 1)) => {
                        let named = entries.iter().filter(|(name, _)| *name == root);
                        let read = named.filter(|(_, it)| through_lookups || !it.is_lookup);
                        let selects = in_part || path.len() > 1;
                        left.extend(read.map(|(_, it)| (*it, selects && !it.is_lookup)));
                    }
                    _ => {}
                }
            }
        }
        Some(fields)
    }
}

/// The fields of an operand that is `a || b`, perhaps with a default.
pub(super) fn alternatives(operand: &JsonTemplate) -> Option<Vec<Node>> {
    fn collect(node: &Node, fields: &mut Vec<Node>) -> Option<()> {
        match node {
            Node::Or(pair) => collect(&pair.0, fields).and(collect(&pair.1, fields)),
            _ if is_default(node) => Some(()),
            _ => plain(node).filter(|it| is_of_object(it)).map(|_| fields.push(node.clone())),
        }
    }
    let mut fields = Vec::new();
    collect(operand.as_variable()?.root?, &mut fields)?;
    (fields.len() > 1).then_some(fields)
}

/// The paths that a filter or a function reads of one element.
pub(super) fn of_element(node: &Node) -> Vec<Node> {
    let paths = reads(node, &[]).into_iter().map(|it| it.path);
    paths.filter(|it| !it.is_empty()).map(Node::Path).collect()
}

/// Whether all that it reads lies in the object or an element.
pub(super) fn reads_only_object(node: &Node) -> bool {
    let reads = reads(node, &[]);
    !reads.is_empty() && reads.iter().all(|it| is_of_object(&it.path))
}

fn is_of_object(path: &[Node]) -> bool {
    let is_element = name(path, 0)
        .strip_prefix("element")
        .is_some_and(|it| it.bytes().all(|c| c.is_ascii_digit()));
    is_element || (name(path, 0), name(path, 1)) == ("request", "object")
}

fn name(path: &[Node], position: usize) -> &str {
    if let Some(Node::Field(name)) = path.get(position) { name } else { "" }
}

/// `""` and `null` name no field, and are the usual ways to write a default of null.
pub(super) fn is_default(node: &Node) -> bool {
    matches!(node, Node::Literal(_))
        || matches!(node, Node::Field(it) if matches!(&**it, "" | "null"))
}

/// Its steps, if it only selects keys and indexes.
pub(super) fn plain(node: &Node) -> Option<&[Node]> {
    let steps = if let Node::Path(steps) = node { steps } else { std::slice::from_ref(node) };
    steps.iter().all(|it| matches!(it, Node::Field(_) | Node::Index(_))).then_some(steps)
}

/// What the node reads, where its input lies at `start`.
fn reads(node: &Node, start: &[Node]) -> Vec<Read> {
    let of = |node| reads(node, start);
    let in_part =
        |reads: Vec<Read>| reads.into_iter().map(|it| Read { in_part: true, ..it }).collect();
    let whole = |steps: &[Node]| vec![Read { path: [start, steps].concat(), in_part: false }];
    // What follows anything but a path reads a value that was computed.
    let then = |first: &Node, second: &Node| {
        let first = if let Node::Or(pair) = first
            && is_default(&pair.1)
        {
            &pair.0
        } else {
            first
        };
        plain(first).map_or_else(|| reads(first, start), |it| reads(second, &[start, it].concat()))
    };
    match node {
        _ if is_default(node) => Vec::new(),
        Node::Current => whole(&[]),
        Node::Field(_) | Node::Index(_) => whole(std::slice::from_ref(node)),
        Node::Filled(Filled::Field, _) | Node::Slice(_) | Node::Deferred(_) => in_part(whole(&[])),
        Node::Literal(_) | Node::Filled(..) => Vec::new(),
        Node::Path(steps) => {
            let (first, rest) =
                steps.split_at(steps.iter().take_while(|it| plain(it).is_some()).count());
            rest.first().map_or_else(|| whole(first), |it| reads(it, &[start, first].concat()))
        }
        Node::Pipe(pair) => then(&pair.0, &pair.1),
        // Either side may be mended while the other stays.
        Node::Or(pair) | Node::And(pair) => match (of(&pair.0), of(&pair.1)) {
            (only, none) | (none, only) if none.is_empty() => only,
            (left, right) => in_part([left, right].concat()),
        },
        Node::Compare(_, pair) => [of(&pair.0), of(&pair.1)].concat(),
        Node::Not(inner) => of(inner),
        Node::Project(projection) => in_part(of(&projection.source)),
        Node::List(items) => items.iter().flat_map(of).collect(),
        Node::Hash(entries) => entries.iter().flat_map(|(_, it)| of(it)).collect(),
        Node::Call(call) => {
            let arguments = call.arguments.iter().filter(|it| !matches!(it, Node::Deferred(_)));
            let reads = arguments.flat_map(of).collect();
            if SELECTING.contains(&&*call.name) { in_part(reads) } else { reads }
        }
    }
}

/// The functions whose result rests on a part of a list or a map.
const SELECTING: [&str; 10] =
    ["keys", "values", "items", "length", "lookup", "map", "merge", "sort_by", "min_by", "max_by"];
