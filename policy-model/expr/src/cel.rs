//! The Common Expression Language, with the libraries of Kubernetes and Kyverno.
//!
//! ```text
//! text ──parser──▶ syntax ──check──▶ Program ──Activation──▶ Val
//! ```
//!
//! Functions are rows in the tables of `library`. It may use `value` and the layers below that.

mod check;
mod eval;
mod flow;
mod gist;
mod host;
mod kubernetes;
mod lexer;
mod library;
mod node;
mod outline;
mod parser;
mod patches;
mod shapes;
#[cfg(test)]
mod suite;
mod text;
mod total;
mod types;
mod values;

use std::sync::Arc;

pub use self::{
    eval::Activation,
    flow::{FieldRead, fields_read},
    gist::gist,
    host::{Call, Host, NoHost},
    library::has_format,
    outline::{Origin, Outline, Outliner, Sketch, Sort},
    patches::patch_outlines,
    shapes::{Checked, Read, ShapeCheck, spelt_out},
    text::{mark_optionals, replace_chain},
    total::cannot_fail,
};
use self::{library::Overload, node::Node, types::Type};
use crate::syntax::{Reference, SyntaxError};

/// The names that expressions may use.
#[derive(Clone, Debug, Default)]
pub struct Env {
    roots: Vec<(String, Type)>,
    functions: Vec<Arc<Overload>>,
    variables: Variables,
    namespaced: bool,
    /// The prefix under which names are looked for first.
    container: String,
    /// Leaves type errors to evaluation.
    unchecked: bool,
    /// Refuses what the API server would.
    is_kubernetes: bool,
}

/// The expressions behind `variables.NAME`.
#[derive(Clone, Debug, Default)]
pub struct Variables(Arc<Vec<(String, Arc<Program>)>>);

/// The type that an expression must be able to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    /// Anything.
    Any,
    /// A boolean.
    Bool,
    /// A string.
    String,
    /// A list.
    List,
    /// A map or an `Object{}`.
    Map,
}

/// A compiled expression.
#[derive(Clone, Debug)]
pub struct Program {
    source: Box<str>,
    root: Node,
    result: Type,
    facts: Facts,
}

/// What an expression depends on, itself and through its variables.
#[derive(Clone, Debug, Default)]
struct Facts {
    references: Vec<Reference>,
    clock: bool,
    host: bool,
    service: bool,
    images: Vec<String>,
    /// How deep evaluation can go.
    height: usize,
}

impl Env {
    /// An environment in which `roots` are read from the root value, and may have any type.
    pub fn new(roots: &[&str]) -> Self {
        let mut env = Self::default();
        roots.iter().for_each(|name| env.declare(name));
        env
    }

    /// Adds one more such name.
    pub fn declare(&mut self, name: &str) {
        self.roots.push((name.to_owned(), Type::Dyn));
    }

    /// Lets the `resource` and `generator` functions be called without a namespace.
    pub fn namespaced(&mut self, namespaced: bool) {
        self.namespaced = namespaced;
    }

    /// Declares a function such as `f(string, list(dyn)) -> int`, which is [`Call::Custom`].
    pub fn function(&mut self, signature: &'static str) -> Result<(), SyntaxError> {
        let overload = library::custom(signature);
        self.functions
            .push(overload.ok_or_else(|| SyntaxError::new("invalid signature", signature, 0))?);
        Ok(())
    }

    /// Compiles `variables.NAME` for the expressions that follow. It is evaluated when first read.
    pub fn variable(&mut self, name: &str, source: &str) -> Result<(), SyntaxError> {
        let program = self.compile(source, Expect::Any)?;
        Arc::make_mut(&mut self.variables.0).push((name.to_owned(), program.into()));
        Ok(())
    }

    /// The variables so far, which an [`Activation`] needs.
    pub fn variables(&self) -> &Variables {
        &self.variables
    }

    /// Parses and checks an expression.
    pub fn compile(&self, source: &str, expect: Expect) -> Result<Program, SyntaxError> {
        if self.is_kubernetes && text::has_quoted_field(source) {
            return Err(SyntaxError::new("a field between backquotes", source, 0));
        }
        check::program(self, source, &parser::parse(source)?, expect)
    }
}

impl Program {
    /// The text that was compiled.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Whether its result is known to have this type, such as `bool`.
    pub fn gives(&self, kind: &str) -> bool {
        matches!(self.result, Type::Named(name, _) if name == kind)
    }

    /// The chains of fields that it reads from the root.
    pub fn references(&self) -> Vec<Reference> {
        self.facts.references.clone()
    }

    /// Whether two evaluations over the same data can differ.
    pub fn uses_clock_or_random(&self) -> bool {
        self.facts.clock
    }

    /// Whether it may call the [`Host`].
    pub fn uses_host(&self) -> bool {
        self.facts.host
    }

    /// Whether its text shows a call of `http`, or of a `proxy` subresource.
    pub fn calls_service(&self) -> bool {
        self.facts.service
    }

    /// The constants that it hands to `image.GetMetadata`.
    pub fn images(&self) -> &[String] {
        &self.facts.images
    }
}
