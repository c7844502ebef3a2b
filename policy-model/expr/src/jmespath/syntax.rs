//! The compiled form of an expression.

use std::cmp::Ordering;

use regex::Regex;
use serde_json::Value;

use super::functions::{Function, Property, takes_regex};

/// Holes are marked with characters of the last private-use plane.
const FIRST_HOLE: u32 = 0x10_0000;

/// The character that stands for the text of nested variable `index`.
pub(crate) fn hole(index: usize) -> Option<char> {
    char::from_u32(FIRST_HOLE.checked_add(index.try_into().ok()?)?)
}

/// The nested variable that a character stands for.
pub fn hole_index(c: char) -> Option<usize> {
    u32::from(c).checked_sub(FIRST_HOLE).map(|index| index as usize)
}

#[derive(Clone, Debug)]
pub enum Node {
    Current,
    Field(Box<str>),
    Literal(Value),
    /// A name or literal with holes, which nested variables fill with data, never with syntax.
    Filled(Filled, Box<str>),
    Index(i64),
    Slice([Option<i64>; 3]),
    /// Steps that each read the result of the one before.
    Path(Vec<Node>),
    Pipe(Box<(Node, Node)>),
    Or(Box<(Node, Node)>),
    And(Box<(Node, Node)>),
    Not(Box<Node>),
    Compare(Comparator, Box<(Node, Node)>),
    Project(Box<Projection>),
    List(Vec<Node>),
    Hash(Vec<(Node, Node)>),
    Call(Box<Call>),
    /// `&expression`, which only a function can take.
    Deferred(Box<Node>),
}

#[derive(Clone, Copy, Debug)]
pub enum Filled {
    Field,
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparator {
    pub fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Projection {
    pub source: Node,
    pub over: Over,
    pub each: Node,
}

#[derive(Clone, Debug)]
pub enum Over {
    Items,
    Flattened,
    Values,
    Filtered(Node),
}

#[derive(Clone, Debug)]
pub struct Call {
    pub name: Box<str>,
    /// An unknown function fails only when it is called, as in Kyverno.
    pub(super) function: Option<&'static Function>,
    pub arguments: Vec<Node>,
    /// The function's pattern, where that is a valid literal.
    pub(super) regex: Option<Regex>,
}

impl Call {
    /// Whether its first argument is a wildcard pattern or a regular expression.
    pub(super) fn takes_pattern(&self) -> bool {
        self.has(Property::TakesWildcards) || takes_regex(&self.name)
    }

    pub(super) fn has(&self, wanted: Property) -> bool {
        self.properties().contains(&wanted)
    }

    pub(super) fn uses_clock_or_random(&self) -> bool {
        self.properties().iter().any(|it| match it {
            Property::Unrepeatable => true,
            Property::DefaultsToNow(index) => {
                !self.arguments.get(*index).is_some_and(Node::is_nonempty_text)
            }
            _ => false,
        })
    }

    fn properties(&self) -> &'static [Property] {
        self.function.map_or(&[], Function::properties)
    }
}

impl Node {
    fn is_nonempty_text(&self) -> bool {
        matches!(self, Self::Literal(Value::String(text)) if !text.is_empty())
    }

    /// `""` is the name of a field that nothing has, and so another spelling of null.
    pub fn defaults_to_null(&self) -> bool {
        let Self::Or(pair) = self else { return false };
        match &pair.1 {
            Self::Field(name) => name.is_empty(),
            Self::Literal(value) => value.is_null(),
            other => other.defaults_to_null(),
        }
    }

    pub(super) fn children(&self) -> Vec<&Node> {
        match self {
            Self::Path(nodes) | Self::List(nodes) => nodes.iter().collect(),
            Self::Pipe(pair) | Self::Or(pair) | Self::And(pair) | Self::Compare(_, pair) => {
                vec![&pair.0, &pair.1]
            }
            Self::Not(node) | Self::Deferred(node) => vec![node],
            Self::Project(projection) => match &projection.over {
                Over::Filtered(test) => vec![&projection.source, test, &projection.each],
                _ => vec![&projection.source, &projection.each],
            },
            Self::Hash(entries) => entries.iter().flat_map(|(key, value)| [key, value]).collect(),
            Self::Call(call) => call.arguments.iter().collect(),
            _ => Vec::new(),
        }
    }

    pub(super) fn outline(&self, depth: usize) -> String {
        let label = match self {
            Self::Field(name) | Self::Filled(_, name) => format!("Field {name:?}"),
            Self::Literal(value) => format!("Literal {value}"),
            Self::Current | Self::Index(_) | Self::Slice(_) => format!("{self:?}"),
            Self::Path(_) => "Path".into(),
            Self::Pipe(_) => "Pipe".into(),
            Self::Or(_) => "Or".into(),
            Self::And(_) => "And".into(),
            Self::Not(_) => "Not".into(),
            Self::Compare(comparator, _) => format!("{comparator:?}"),
            Self::Project(projection) => match &projection.over {
                Over::Filtered(_) => "Projection Filtered".into(),
                over => format!("Projection {over:?}"),
            },
            Self::List(_) => "List".into(),
            Self::Hash(_) => "Hash".into(),
            Self::Call(call) => format!("Function {}", call.name),
            Self::Deferred(_) => "ExpressionReference".into(),
        };
        let children = self.children().into_iter().map(|child| child.outline(depth + 1));
        format!("{}{label}\n{}", "  ".repeat(depth), children.collect::<String>())
    }

    /// Whether it calls a function for each element of some list.
    pub fn calls_for_each_element(&self) -> bool {
        let calls = |node: &Node| node.any_call(&|_| true);
        match self {
            Self::Deferred(node) => calls(node),
            Self::Project(projection) => {
                matches!(&projection.over, Over::Filtered(test) if calls(test))
                    || calls(&projection.each)
                    || projection.source.calls_for_each_element()
            }
            _ => self.children().into_iter().any(Self::calls_for_each_element),
        }
    }

    pub(super) fn any_call(&self, test: &dyn Fn(&Call) -> bool) -> bool {
        matches!(self, Self::Call(call) if test(call))
            || self.children().into_iter().any(|child| child.any_call(test))
    }
}
