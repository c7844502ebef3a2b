//! JMESPath in Kyverno's dialect.
//!
//! The dialect tells an absent key from null. Reading an absent key fails, unless an enclosing
//! `||`, comparison, projection, pipe, multi-select or function call takes it for null.
//!
//! Functions are rows in the tables of `functions`. It may use `value` and the layers below that.

mod eval;
mod flow;
mod functions;
mod gist;
mod lexer;
mod parser;
mod references;
mod shapes;
#[allow(missing_docs, reason = "the nodes have the names that JMESPath gives them")]
pub mod syntax;

use std::sync::OnceLock;

pub(crate) use eval::Filling;
pub(crate) use flow::{Flow, Flows};
pub use functions::{Function, functions};
pub(crate) use syntax::hole;

use crate::{
    budget::Budget,
    error::Error,
    flaw::Flaw,
    format::quoting::Marks,
    shape::{Record, Shape},
    syntax::{Reference, SyntaxError},
    value::Val,
};

/// A compiled expression.
#[derive(Clone, Debug)]
pub struct JmesPath {
    source: Box<str>,
    root: syntax::Node,
    flows: OnceLock<Box<Flows>>,
}

impl JmesPath {
    /// Compiles an expression.
    pub fn compile(source: &str) -> Result<Self, SyntaxError> {
        Self::with_holes(source, 0)
    }

    /// Compiles an expression whose names and literals may hold the first `holes` [`hole`]s.
    pub(crate) fn with_holes(source: &str, holes: usize) -> Result<Self, SyntaxError> {
        Ok(Self {
            source: source.into(),
            root: parser::parse(source, holes)?,
            flows: OnceLock::new(),
        })
    }

    /// Evaluates the expression against `root`.
    pub fn eval<'a>(&'a self, root: &Val<'a>, budget: &Budget) -> Result<Val<'a>, Error> {
        self.eval_filled(root, &[], None, budget)
    }

    /// With `quoting`, request text is data in the patterns that functions get. It holds the marks
    /// to quote in a pattern that is computed.
    pub(crate) fn eval_filled<'a>(
        &'a self,
        root: &Val<'a>,
        fillings: &[Filling],
        quoting: Option<Marks>,
        budget: &Budget,
    ) -> Result<Val<'a>, Error> {
        eval::Evaluator { root, fillings, quoting, budget }.run(&self.root)
    }

    /// The shape of its result over `input`, or else over the variables. Flaws are placed in `source`.
    pub(crate) fn check(
        &self,
        source: &str,
        variables: &dyn Record,
        input: Option<&Shape>,
    ) -> (Shape, Vec<Flaw>) {
        let mut check = shapes::ShapeCheck::new(source, variables);
        (check.walk(&self.root, input), check.flaws)
    }

    pub(crate) fn calls_for_each_element(&self) -> bool {
        self.root.calls_for_each_element()
    }

    pub(crate) fn defaults_to_null(&self) -> bool {
        self.root.defaults_to_null()
    }

    pub(crate) fn root(&self) -> &syntax::Node {
        &self.root
    }

    pub(crate) fn flows(&self) -> &Flows {
        self.flows.get_or_init(|| Flows::of(&self.root).into())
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
        self.root.any_call(&syntax::Call::uses_clock_or_random)
    }

    /// Whether evaluation may block on resolving a host name, as `is_external_url` does.
    pub fn resolves_hosts(&self) -> bool {
        self.root.any_call(&|call| call.has(functions::Property::ResolvesHosts))
    }
}
