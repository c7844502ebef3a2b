//! JSON documents with variables in their keys and strings.

use std::borrow::Cow;

use serde_json::Value;

use super::{Parsed, Segment, Template, variable::Variable};
use crate::{
    budget::Budget,
    error::Error,
    format::quoting::Marks,
    syntax::{Reference, SyntaxError},
    value::{Map, Val},
};

/// A compiled document. Its parts without variables are borrowed, not rebuilt.
#[derive(Clone, Debug)]
pub struct JsonTemplate(Node);

#[derive(Clone, Debug)]
enum Node {
    Literal(Value),
    Text(Template),
    List(Vec<Node>),
    Map(Vec<(Template, Node)>),
}

impl JsonTemplate {
    /// Compiles a document.
    pub fn compile(document: &Value) -> Result<Self, SyntaxError> {
        Self::compile_at(document, "")
    }

    /// Compiles a document whose errors name paths under the JSON pointer `prefix`.
    pub fn compile_at(document: &Value, prefix: &str) -> Result<Self, SyntaxError> {
        Node::compile(document, prefix).map(Self)
    }

    /// The document with its variables replaced.
    pub fn eval<'a>(&'a self, root: &Val<'a>, budget: &Budget) -> Result<Val<'a>, Error> {
        self.0.eval(root, None, budget)
    }

    /// The same, but where the request put any of `marks`, they are quoted, and request text is data
    /// in the patterns that functions get. [`unquote`](crate::unquote) gives the plain text.
    pub fn eval_quoted<'a>(
        &'a self,
        root: &Val<'a>,
        marks: Marks,
        budget: &Budget,
    ) -> Result<Val<'a>, Error> {
        self.0.eval(root, Some(marks), budget)
    }

    /// Which of `wanted` the requester may have put into the document.
    pub fn chosen(&self, root: &Val<'_>, wanted: Marks, budget: &Budget) -> Result<Marks, Error> {
        self.0
            .templates()
            .into_iter()
            .flat_map(Template::variables)
            .try_fold(Marks::NONE, |found, variable| {
                Ok(found | variable.chosen(root, None, wanted - found, budget)?)
            })
    }

    /// Whether it reads only data of the policy's own, and names null as the default for that.
    pub fn is_optional_data(&self, root: &Val<'_>) -> bool {
        let mut variables = self.0.templates().into_iter().flat_map(Template::variables);
        variables.next().is_some_and(|variable| variable.is_optional_data(root))
    }

    /// Whether a variable hands a function a pattern that is no constant.
    pub fn computes_pattern(&self) -> bool {
        self.0.templates().into_iter().flat_map(Template::variables).any(Variable::computes_pattern)
    }

    /// The document with its variables replaced, as JSON.
    pub fn render<'a>(&'a self, root: &Val<'a>, budget: &Budget) -> Result<Cow<'a, Value>, Error> {
        match self.as_literal() {
            Some(literal) => Ok(Cow::Borrowed(literal)),
            None => self.eval(root, budget)?.to_json(),
        }
    }

    /// The document with its escapes undone, if it has no variable.
    pub fn as_literal(&self) -> Option<&Value> {
        self.0.as_literal()
    }

    /// The syntax of its variables.
    pub fn variables(&self) -> impl Iterator<Item = Parsed<'_>> {
        let segments = self.0.templates().into_iter().flat_map(Template::segments);
        segments.filter_map(|it| if let Segment::Variable(it) = it { Some(it) } else { None })
    }

    /// The same, if it is one variable and nothing else.
    pub fn as_variable(&self) -> Option<Parsed<'_>> {
        let is_alone = matches!(&self.0, Node::Text(text) if text.segments().count() == 1);
        self.variables().next().filter(|_| is_alone)
    }

    /// The chains of fields that the variables read.
    pub fn references(&self) -> Vec<Reference> {
        self.0.templates().into_iter().flat_map(Template::references).collect()
    }

    /// Whether a variable becomes part of an expression, which may then read more than [`Self::references`].
    pub fn splices(&self) -> bool {
        self.0.templates().into_iter().any(Template::splices)
    }

    /// Whether two evaluations over the same data can differ.
    pub fn uses_clock_or_random(&self) -> bool {
        self.0.templates().into_iter().any(Template::uses_clock_or_random)
    }

    /// Whether evaluation may block on resolving a host name.
    pub fn resolves_hosts(&self) -> bool {
        self.0.templates().into_iter().any(Template::resolves_hosts)
    }
}

impl Node {
    fn compile(value: &Value, path: &str) -> Result<Self, SyntaxError> {
        let node = match value {
            Value::String(text) => Self::Text(Template::compile_at(text, path)?),
            Value::Array(items) => {
                let items = items.iter().enumerate();
                let items = items.map(|(at, item)| Self::compile(item, &format!("{path}/{at}")));
                Self::List(items.collect::<Result<_, _>>()?)
            }
            Value::Object(map) => {
                let entries = map.iter().map(|(key, value)| {
                    let below = format!("{path}/{}", key.replace('/', "\\/"));
                    Ok((Template::compile_at(key, path)?, Self::compile(value, &below)?))
                });
                Self::Map(entries.collect::<Result<_, _>>()?)
            }
            scalar => return Ok(Self::Literal(scalar.clone())),
        };
        Ok(node.fold().map_or(node, Self::Literal))
    }

    /// The node as a constant, if all its parts are.
    fn fold(&self) -> Option<Value> {
        match self {
            Self::Literal(value) => Some(value.clone()),
            Self::Text(template) => template.as_literal().map(Value::from),
            Self::List(items) => items.iter().map(|item| item.as_literal().cloned()).collect(),
            Self::Map(entries) => entries
                .iter()
                .map(|(key, value)| Some((key.as_literal()?, value.as_literal()?.clone())))
                .collect(),
        }
    }

    fn as_literal(&self) -> Option<&Value> {
        if let Self::Literal(value) = self { Some(value) } else { None }
    }

    fn eval<'a>(
        &'a self,
        root: &Val<'a>,
        quoting: Option<Marks>,
        budget: &Budget,
    ) -> Result<Val<'a>, Error> {
        match self {
            Self::Literal(value) => Ok(value.into()),
            Self::Text(template) => template.eval_with(root, quoting, budget),
            Self::List(items) => {
                items.iter().map(|item| item.eval(root, quoting, budget)).collect()
            }
            Self::Map(entries) => {
                let entries = entries.iter().map(|(key, value)| {
                    match key.eval_with(root, quoting, budget)? {
                        name if name.as_str().is_some() => {
                            Ok((name, value.eval(root, quoting, budget)?))
                        }
                        _ => Err(Error::invalid(format!(
                            "expected string after substituting variables in key \"{}\"",
                            key.source()
                        ))),
                    }
                });
                entries.collect::<Result<Map<'a>, _>>().map(Val::from)
            }
        }
    }

    fn templates(&self) -> Vec<&Template> {
        match self {
            Self::Literal(_) => Vec::new(),
            Self::Text(template) => vec![template],
            Self::List(items) => items.iter().flat_map(Self::templates).collect(),
            Self::Map(entries) => entries
                .iter()
                .flat_map(|(key, value)| value.templates().into_iter().chain([key]))
                .collect(),
        }
    }
}
