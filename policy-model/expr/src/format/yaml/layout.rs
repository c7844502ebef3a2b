//! Where each key and value of a document lies in its text.

use std::ops::Range;

use serde_saphyr::granit_parser::{Event, Parser, Span};

use crate::format::wildcard;

/// The place of a value.
pub struct Node {
    /// Its first line, which is that of its key.
    pub line: usize,
    /// Its last line.
    pub last: usize,
    /// The bytes of the value.
    pub value: Range<usize>,
    /// Those of its key, if it has one.
    pub key: Option<Range<usize>>,
    /// The elements of a list have no key.
    children: Vec<(Option<String>, Node)>,
}

/// A collection whose end is yet to be read.
struct Open {
    node: Node,
    is_map: bool,
    /// A key that waits for its value, with its line and bytes.
    waiting: Option<(String, usize, Range<usize>)>,
}

/// How a key is looked up among a node's children.
#[derive(Clone, Copy, PartialEq)]
pub enum Lookup {
    /// The key is written as it is.
    Exact,
    /// A written key may have an anchor or wildcards, and a first element stands for all.
    InPattern,
}

impl Node {
    /// The root of each document, up to the first that is not YAML.
    pub fn documents(text: &str) -> impl Iterator<Item = Self> {
        let mut events = Parser::new_from_str(text).map_while(Result::ok);
        std::iter::from_fn(move || Self::read(&mut events))
    }

    fn read<'t>(events: impl Iterator<Item = (Event<'t>, Span)>) -> Option<Self> {
        let mut open = Vec::<Open>::new();
        for (event, span) in events {
            // A block of text ends where the next line begins.
            let last = span.end.line() - usize::from(span.end.col() <= span.start.col());
            let line = span.start.line();
            let bytes = span.start.byte_offset()?..span.end.byte_offset()?;
            let blank = Self {
                line,
                last: last.max(line),
                value: bytes.clone(),
                key: None,
                children: Vec::new(),
            };
            let mut node = match event {
                Event::MappingStart { .. } | Event::SequenceStart { .. } => {
                    let is_map = matches!(event, Event::MappingStart { .. });
                    open.push(Open { node: Self { last: line, ..blank }, is_map, waiting: None });
                    continue;
                }
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => open.pop()?.node,
                _ if event.is_node() => blank,
                _ => continue,
            };
            let Some(Open { node: parent, is_map, waiting }) = open.last_mut() else {
                return Some(node);
            };
            let key = match waiting.take() {
                None if *is_map => {
                    *waiting = Some((event.scalar().map_or("", |it| it.0).to_owned(), line, bytes));
                    continue;
                }
                key => key,
            };
            if let Some((_, line, bytes)) = &key {
                node.line = *line;
                node.key = Some(bytes.clone());
            }
            parent.value.end = parent.value.end.max(node.value.end);
            parent.last = node.last;
            parent.children.push((key.map(|(key, ..)| key), node));
        }
        None
    }

    /// Whether it is a scalar, or a collection with nothing in it.
    pub fn is_leaf(&self) -> bool {
        self.children.is_empty()
    }

    /// What lies under a key or an index.
    pub fn child(&self, key: &str, lookup: Lookup) -> Option<&Self> {
        let in_pattern = lookup == Lookup::InPattern;
        let describes = |written: &str| {
            let anchored = written.strip_suffix(')').and_then(|it| it.split_once('('));
            wildcard::matches(anchored.map_or(written, |(_, name)| name), key)
        };
        let named = |fits: &dyn Fn(&str) -> bool| {
            self.children.iter().rfind(|(name, _)| name.as_deref().is_some_and(fits))
        };
        let found = match self.children.first()? {
            // A list may be written without the object around it.
            (None, _) if key == "items" && !in_pattern => return Some(self),
            (None, _) if in_pattern => self.children.first(),
            (None, _) => self.children.get(key.parse::<usize>().ok()?),
            _ => named(&|it| it == key).or_else(|| named(&describes).filter(|_| in_pattern)),
        };
        found.map(|(_, node)| node)
    }
}
