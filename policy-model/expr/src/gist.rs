//! The structure that CEL and JMESPath share, for those who want to know what an expression reads
//! and what it compares that with.

use serde_json::Value;

/// An expression, less all that matters only to its evaluation.
#[derive(Clone, Debug, PartialEq)]
pub enum Gist {
    /// A literal.
    Constant(Value),
    /// A variable. JMESPath's current value is `@`.
    Name(String),
    /// What is read, and the field or index.
    Select(Box<(Gist, Gist)>),
    /// A list that is spelt out.
    List(Vec<Gist>),
    /// A map that is spelt out.
    Map(Vec<(Gist, Gist)>),
    /// A function, operator or macro, with its receiver first. JMESPath's projections, filters and
    /// pipes are CEL's `map`, `filter` and `bind`.
    Call(String, Vec<Gist>),
}

impl Gist {
    pub(crate) fn select(self, key: Self) -> Self {
        Self::Select(Box::new((self, key)))
    }

    pub(crate) fn call<const N: usize>(name: &str, arguments: [Self; N]) -> Self {
        Self::Call(name.into(), arguments.into())
    }
}
