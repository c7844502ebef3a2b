//! JMESPath in Kyverno's dialect.
//!
//! The dialect tells an absent key from null. Reading an absent key fails, unless an enclosing
//! `||`, comparison, projection, pipe, multi-select or function call takes it for null.

mod eval;
mod functions;
mod lexer;
mod parser;
mod references;
mod syntax;

pub use functions::{Function, functions};
pub use references::Reference;
pub(crate) use syntax::hole;

use crate::{Budget, Error, SyntaxError, Val};

/// A compiled expression.
#[derive(Clone, Debug)]
pub struct JmesPath {
    source: Box<str>,
    root: syntax::Node,
}

impl JmesPath {
    /// Compiles an expression.
    pub fn compile(source: &str) -> Result<Self, SyntaxError> {
        Self::with_holes(source, 0)
    }

    /// Compiles an expression whose names and literals may hold the first `holes` [`hole`]s.
    pub(crate) fn with_holes(source: &str, holes: usize) -> Result<Self, SyntaxError> {
        Ok(Self { source: source.into(), root: parser::parse(source, holes)? })
    }

    /// Evaluates the expression against `root`.
    pub fn eval<'a>(&'a self, root: &Val<'a>, budget: &Budget) -> Result<Val<'a>, Error> {
        self.eval_filled(root, &[], budget)
    }

    pub(crate) fn eval_filled<'a>(
        &'a self,
        root: &Val<'a>,
        fillings: &[String],
        budget: &Budget,
    ) -> Result<Val<'a>, Error> {
        eval::Evaluator { root, fillings, budget }.run(&self.root)
    }

    /// The text that was compiled.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The syntax tree as indented text.
    pub fn outline(&self) -> String {
        self.root.outline(0)
    }

    /// The chains of fields that the expression reads from its root.
    pub fn references(&self) -> Vec<Reference> {
        references::collect(&self.root)
    }

    /// Whether two evaluations over the same data can differ.
    pub fn uses_clock_or_random(&self) -> bool {
        self.root.any_call(&|call| match call.name.as_ref() {
            "time_now" | "time_now_utc" | "random" => true,
            "time_since" => !call.arguments.get(2).is_some_and(syntax::Node::is_nonempty_text),
            _ => false,
        })
    }

    /// Whether evaluation may block on resolving a host name, as `is_external_url` does.
    pub fn resolves_hosts(&self) -> bool {
        self.root.any_call(&|call| &*call.name == "is_external_url")
    }
}
