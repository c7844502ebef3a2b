//! Text with `{{ }}` variables.
//!
//! Variables are found once, in the policy's own text. What they yield is never scanned again.
//! It may use `jmespath` and the layers below that.

mod apart;
mod json;
mod parsed;
mod query;
mod scanner;
mod shapes;
mod sibling;
mod variable;

use std::borrow::Cow;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

pub use json::JsonTemplate;
pub use parsed::{Parsed, Segment};
pub use query::{FilledQuery, Query};
pub use sibling::{resolve_references, resolve_references_in_rule, resolve_references_under};

use self::{scanner::Piece, variable::Variable};
use crate::{
    budget::Budget,
    error::Error,
    format::quoting::Marks,
    syntax::{Reference, SyntaxError},
    value::{Val, go_json},
};

pub use apart::Apart;

/// A compiled string with variables.
#[derive(Clone, Debug)]
pub struct Template {
    source: Box<str>,
    /// Where the string stands in its document, for error texts.
    path: Box<str>,
    parts: Box<[Part]>,
}

#[derive(Clone, Debug)]
enum Part {
    Text(String),
    Variable(Box<Variable>),
}

impl Template {
    /// Compiles a string.
    pub fn compile(source: &str) -> Result<Self, SyntaxError> {
        Self::compile_at(source, "")
    }

    /// Compiles a string whose errors name the JSON pointer `path`.
    pub fn compile_at(source: &str, path: &str) -> Result<Self, SyntaxError> {
        let parts = scanner::scan(source)?.into_iter().map(|piece| match piece {
            Piece::Text(text) => Ok(Part::Text(text)),
            Piece::Variable(found) => Variable::compile(&found).map(|it| Part::Variable(it.into())),
        });
        Ok(Self {
            source: source.into(),
            path: path.into(),
            parts: parts.collect::<Result<_, _>>()?,
        })
    }

    /// The value: of any type if the string is one variable and nothing else.
    pub fn eval<'a>(&'a self, root: &Val<'a>, budget: &Budget) -> Result<Val<'a>, Error> {
        self.eval_with(root, None, budget)
    }

    fn eval_with<'a>(
        &'a self,
        root: &Val<'a>,
        quoting: Option<Marks>,
        budget: &Budget,
    ) -> Result<Val<'a>, Error> {
        match &*self.parts {
            // There is no string of the policy's around it that a quote could end.
            [Part::Variable(variable)] => {
                variable.eval(root, &self.path, quoting.map(|marks| marks - Marks::QUOTE), budget)
            }
            _ => self.render_with(root, quoting, budget).map(Val::from),
        }
    }

    /// The text, in which a variable that is not a string appears as JSON.
    pub fn render<'a>(&'a self, root: &Val<'a>, budget: &Budget) -> Result<Cow<'a, str>, Error> {
        self.render_with(root, None, budget)
    }

    /// The text of each variable and of what stands between them; `None` for a variable that fails.
    pub fn render_parts(&self, root: &Val<'_>, budget: &Budget) -> Vec<Option<String>> {
        let render = |part: &Part| match part {
            Part::Text(text) => Some(text.clone()),
            Part::Variable(variable) => {
                let value = variable.eval(root, "", None, budget);
                let mut text = String::new();
                append(&value.ok()?, &mut text, budget).ok().map(|()| text)
            }
        };
        self.parts.iter().map(render).collect()
    }

    /// The text as a wildcard pattern, in which text from the request matches only itself.
    pub fn render_pattern<'a>(
        &'a self,
        root: &Val<'a>,
        budget: &Budget,
    ) -> Result<Cow<'a, str>, Error> {
        self.render_with(root, Some(Marks::WILDCARDS), budget)
    }

    fn render_with<'a>(
        &'a self,
        root: &Val<'a>,
        quoting: Option<Marks>,
        budget: &Budget,
    ) -> Result<Cow<'a, str>, Error> {
        if let Some(text) = self.as_literal() {
            return Ok(text.into());
        }
        let mut out = String::new();
        for part in &self.parts {
            match part {
                Part::Text(text) => out.push_str(text),
                Part::Variable(variable) => {
                    match variable.eval(root, &self.path, quoting, budget)? {
                        Val::Str(text) if self.parts.len() == 1 => return Ok(text.into()),
                        value => append(&value, &mut out, budget)?,
                    }
                }
            }
        }
        Ok(out.into())
    }

    /// The same for a URL. Text from the request cannot end the host, path or parameter that it stands in.
    pub fn render_url<'a>(&'a self, root: &Val<'a>, budget: &Budget) -> Result<String, Error> {
        const IN_PATH: &AsciiSet = &CONTROLS.add(b'?').add(b'#');
        const IN_QUERY: &AsciiSet = &IN_PATH.add(b'&');
        const IN_HOST: &AsciiSet = &IN_PATH.add(b'/').add(b'\\').add(b'@');
        let mut url = String::new();
        for part in &self.parts {
            match part {
                Part::Text(text) => url.push_str(text),
                Part::Variable(variable) => {
                    let mut text = String::new();
                    append(&variable.eval(root, &self.path, None, budget)?, &mut text, budget)?;
                    let chosen = variable.chosen(root, None, Marks::TEXT, budget)?;
                    let escaped = match url.split_once("://") {
                        _ if url.is_empty() || chosen.is_empty() => CONTROLS,
                        _ if url.contains('?') => IN_QUERY,
                        Some((_, rest)) if !rest.contains('/') => IN_HOST,
                        _ => IN_PATH,
                    };
                    url.extend(utf8_percent_encode(&text, escaped));
                }
            }
        }
        Ok(url)
    }

    /// The text with its escapes undone, if it has no variable.
    pub fn as_literal(&self) -> Option<&str> {
        match &*self.parts {
            [] => Some(""),
            [Part::Text(text)] => Some(text),
            _ => None,
        }
    }

    /// The text that was compiled.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The chains of fields that the variables read.
    pub fn references(&self) -> Vec<Reference> {
        self.variables().flat_map(Variable::references).collect()
    }

    /// Whether a variable becomes part of an expression, which may then read more than [`Self::references`].
    pub fn splices(&self) -> bool {
        self.variables().any(Variable::splices)
    }

    /// Whether two evaluations over the same data can differ.
    pub fn uses_clock_or_random(&self) -> bool {
        self.variables()
            .any(|variable| variable.any(crate::jmespath::JmesPath::uses_clock_or_random))
    }

    /// Whether evaluation may block on resolving a host name.
    pub fn resolves_hosts(&self) -> bool {
        self.variables().any(|variable| variable.any(crate::jmespath::JmesPath::resolves_hosts))
    }

    fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.parts.iter().filter_map(|part| match part {
            Part::Variable(variable) => Some(&**variable),
            Part::Text(_) => None,
        })
    }
}

fn append(value: &Val<'_>, out: &mut String, budget: &Budget) -> Result<(), Error> {
    match value.as_str() {
        Some(text) => budget.charge_text(text.len()).map(|()| out.push_str(text)),
        None => go_json::write(value, out, budget),
    }
}
