//! The compiled form of an expression: names are resolved and macros are loops.

use std::sync::Arc;

use regex::Regex;
use serde_json::Value;

use super::library::Overload;

#[derive(Clone, Debug)]
pub(super) enum Node {
    /// Also a list or map of constants, which is then borrowed rather than built.
    Constant(Value),
    Uint(u64),
    Bytes(Box<[u8]>),
    Type(&'static str),
    Root(Box<str>),
    /// Counted from the innermost.
    Local(usize),
    Variable(usize),
    Access(Box<Access>),
    /// `has(…)`.
    Has(Box<Access>),
    /// `&&` if decided by `false`, `||` if by `true`.
    Logic {
        decided_by: bool,
        operands: Vec<Node>,
    },
    Conditional(Box<[Node; 3]>),
    Equal {
        wanted: bool,
        pair: Box<(Node, Node)>,
    },
    /// `or`, or if it `unwraps` then `orValue`.
    Fallback {
        unwraps: bool,
        pair: Box<(Node, Node)>,
    },
    List(Vec<Entry>),
    Map(Vec<(Node, Entry)>),
    /// `cel.bind`: a local's value, and the expression that sees it.
    Bind(Box<(Node, Node)>),
    /// `optFlatMap`, or if it `wraps` then `optMap`.
    Then {
        wraps: bool,
        pair: Box<(Node, Node)>,
    },
    Loop(Box<Loop>),
    Call(Box<Call>),
    /// What an unchecked expression gets for a fault that checking would refuse.
    Fault(Box<str>),
}

/// A field or an index.
#[derive(Clone, Debug)]
pub(super) struct Access {
    pub(super) operand: Node,
    pub(super) key: Node,
    pub(super) optional: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) value: Node,
    pub(super) optional: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Loop {
    pub(super) fold: Fold,
    pub(super) range: Node,
    /// Whether there are locals for both the index or key and the value.
    pub(super) paired: bool,
    pub(super) filter: Option<Node>,
    pub(super) body: Node,
}

/// What a loop makes of its body's results.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fold {
    All,
    Exists,
    ExistsOne,
    Filter,
    List,
    Map,
    MapEntries,
    SortBy,
}

#[derive(Clone, Debug)]
pub(super) struct Call {
    /// Those that the arguments' static types leave possible.
    pub(super) overloads: Vec<Arc<Overload>>,
    /// The receiver comes first.
    pub(super) arguments: Vec<Node>,
    /// The function's pattern, where that is a literal.
    pub(super) regex: Option<Regex>,
}
