//! The syntax of templates and queries, for whoever translates them.

use super::{
    Part, Query, Template,
    variable::{Form, Variable},
};
use crate::jmespath::syntax::Node;

/// A part of a template.
pub enum Segment<'a> {
    /// Text, with its escapes undone.
    Text(&'a str),
    /// A variable.
    Variable(Parsed<'a>),
}

/// One expression.
pub struct Parsed<'a> {
    /// The text that was compiled.
    pub source: &'a str,
    /// `None` if a nested variable becomes part of its syntax.
    pub root: Option<&'a Node>,
    /// The variables that fill its holes.
    pub nested: Vec<Parsed<'a>>,
}

impl<'a> Parsed<'a> {
    fn of(variable: &'a Variable) -> Self {
        let root = if let Form::Compiled(path) = &variable.form { Some(path.root()) } else { None };
        Self { source: &variable.source, root, nested: variable.nested().map(Self::of).collect() }
    }
}

impl Template {
    /// Its parts in order.
    pub fn segments(&self) -> impl Iterator<Item = Segment<'_>> {
        self.parts.iter().map(|part| match part {
            Part::Text(text) => Segment::Text(text),
            Part::Variable(variable) => Segment::Variable(Parsed::of(variable)),
        })
    }
}

impl Query {
    /// Its syntax.
    pub fn parsed(&self) -> Parsed<'_> {
        Parsed::of(&self.0)
    }
}
