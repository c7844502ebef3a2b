//! One `{{ }}` variable, with the variables nested in it.
//!
//! A nested variable between quotes fills a hole in an expression that is compiled once, so data
//! cannot break out of the quotes. Outside quotes its text is syntax, and is compiled each time,
//! unless it comes from the request: then it is one name or one number.

use super::{
    append,
    scanner::{Found, Piece},
};
use crate::{
    budget::Budget,
    error::{Error, VariableError},
    format::quoting::Marks,
    jmespath::{Filling, Flow, JmesPath, hole},
    syntax::{Reference, SyntaxError},
    value::Val,
};

#[derive(Clone, Debug)]
pub(super) struct Variable {
    pub(super) source: Box<str>,
    nested: Vec<Nested>,
    pub(super) form: Form,
}

#[derive(Clone, Debug)]
struct Nested {
    variable: Variable,
    hole: char,
    quoted: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Form {
    Compiled(JmesPath),
    /// The text with its holes, and a likeness of it that tells what it reads.
    Spliced(String, Option<JmesPath>),
}

impl From<JmesPath> for Variable {
    fn from(path: JmesPath) -> Self {
        Self { source: path.source().into(), nested: Vec::new(), form: Form::Compiled(path) }
    }
}

impl Variable {
    pub(super) fn compile(found: &Found<'_>) -> Result<Self, SyntaxError> {
        match Self::compile_leniently(found)? {
            (variable, None) => Ok(variable),
            (_, Some(error)) => Err(error),
        }
    }

    /// Also gives the fault of an expression that will not compile however its holes are filled.
    pub(super) fn compile_leniently(
        found: &Found<'_>,
    ) -> Result<(Self, Option<SyntaxError>), SyntaxError> {
        let mut text = String::new();
        let mut nested = Vec::new();
        for piece in &found.pieces {
            match piece {
                Piece::Text(piece) => text.push_str(piece),
                Piece::Variable(inner) => {
                    let hole = hole(nested.len())
                        .ok_or_else(|| SyntaxError::new("Too many variables", found.source, 0))?;
                    let quoted = ends_in_quotes(&text);
                    nested.push(Nested { variable: Self::compile(inner)?, hole, quoted });
                    text.push(hole);
                }
            }
        }
        let compile = |text: &str| JmesPath::with_holes(text.trim_end(), nested.len());
        let (form, fault) = if nested.iter().all(|inner| inner.quoted) {
            let expression = found.source.to_owned();
            match compile(&text) {
                Ok(path) => (Form::Compiled(path), None),
                Err(error) => {
                    (Form::Spliced(text, None), Some(SyntaxError { expression, ..error }))
                }
            }
        } else {
            let indexed = (nested.iter()).fold(text.clone(), |text, inner| {
                text.replace(&format!("[{}]", inner.hole), "[0]")
            });
            (Form::Spliced(text, compile(&indexed).ok()), None)
        };
        Ok((Self { source: found.source.into(), nested, form }, fault))
    }

    /// With `quoting`, those marks are plain characters where the request put them, and so is
    /// request text in a pattern that a function gets.
    pub(super) fn eval<'a>(
        &'a self,
        root: &Val<'a>,
        path: &str,
        quoting: Option<Marks>,
        budget: &Budget,
    ) -> Result<Val<'a>, Error> {
        let fillings = self.fill(root, path, budget)?;
        let in_patterns = match (quoting, self.likeness().map(JmesPath::flows)) {
            (Some(_), Some(flows)) if flows.computes_pattern => {
                Some(self.chosen_in(&flows.patterns, root, None, Marks::WILDCARDS, budget)?)
            }
            _ => None,
        };
        let value = match &self.form {
            Form::Compiled(expression) => {
                expression.eval_filled(root, &fillings, in_patterns, budget)
            }
            Form::Spliced(text, _) => self.splice(text, &fillings, budget).and_then(|expression| {
                let value = expression.eval_filled(root, &fillings, in_patterns, budget)?;
                Ok(value.build_json(budget)?.into())
            }),
        };
        if let Val::Object(root) = root {
            root.hear(&self.source, &value);
        }
        let value = value.and_then(|value| {
            let present = quoting.unwrap_or_default() - Marks::TEXT;
            match self.chosen(root, None, present.found_in(&value, budget)?, budget)? {
                Marks::NONE => Ok(value),
                marks => marks.quote_in(&value),
            }
        });
        value.map_err(|cause| {
            let variable = self.source.to_string();
            let path = path.to_owned();
            Error::Variable(Box::new(VariableError { variable, path, cause }))
        })
    }

    pub(super) fn nested(&self) -> impl Iterator<Item = &Self> {
        self.nested.iter().map(|it| &it.variable)
    }

    pub(super) fn splices(&self) -> bool {
        matches!(self.form, Form::Spliced(..)) || self.nested.iter().any(|it| it.variable.splices())
    }

    pub(super) fn is_one_nested(&self) -> bool {
        matches!((&self.form, self.nested.as_slice()),
            (Form::Spliced(text, _), [only]) if text.chars().eq([only.hole]))
    }

    /// The text of each nested variable.
    pub(super) fn fill(
        &self,
        root: &Val<'_>,
        path: &str,
        budget: &Budget,
    ) -> Result<Vec<Filling>, Error> {
        let fill = |Nested { variable, .. }: &Nested| {
            let value = variable.eval(root, path, None, budget)?;
            let mut text = String::new();
            append(&value, &mut text, budget)?;
            let present = (Marks::WILDCARDS | Marks::TEXT).found_in(&value, budget)?;
            let chosen = variable.chosen(root, None, present, budget)?;
            Ok(Filling { text, was_text: value.as_str().is_some(), chosen })
        };
        self.nested.iter().map(fill).collect()
    }

    pub(super) fn splice(
        &self,
        text: &str,
        fillings: &[Filling],
        budget: &Budget,
    ) -> Result<JmesPath, Error> {
        let is_syntax = |it: &Filling| it.chosen.is_empty() || it.text.parse::<i64>().is_ok();
        let mut spliced = String::new();
        for c in text.chars() {
            match self.nested.iter().zip(fillings).find(|(inner, _)| inner.hole == c) {
                Some((inner, filling)) if !inner.quoted && is_syntax(filling) => {
                    spliced.push_str(&filling.text)
                }
                _ => spliced.push(c),
            }
        }
        budget.charge_items(spliced.len())?;
        JmesPath::with_holes(&spliced, fillings.len())
            .map_err(|error| Error::invalid(format!("SyntaxError: {}", error.message)))
    }

    /// Which of `wanted` the requester may have put into the result. The expression runs over
    /// `variables`, or else over data in which the requester chose the marks `in_data`.
    pub(super) fn chosen(
        &self,
        variables: &Val<'_>,
        in_data: Option<Marks>,
        wanted: Marks,
        budget: &Budget,
    ) -> Result<Marks, Error> {
        if wanted.is_empty() {
            return Ok(wanted);
        }
        match self.likeness() {
            Some(path) => self.chosen_in(&path.flows().result, variables, in_data, wanted, budget),
            None => self.chosen_in(&Flow::anything(), variables, in_data, wanted, budget),
        }
    }

    fn chosen_in(
        &self,
        flow: &Flow,
        variables: &Val<'_>,
        in_data: Option<Marks>,
        wanted: Marks,
        budget: &Budget,
    ) -> Result<Marks, Error> {
        let sought = if flow.decoded { Marks::TEXT } else { wanted };
        let mut found = Marks::NONE;
        for chain in &flow.chains {
            found = found
                | match in_data {
                    Some(marks) => marks & sought,
                    None => chosen_at(variables, chain, sought - found, budget)?,
                };
        }
        for (_, inner) in self.nested.iter().enumerate().filter(|(at, _)| flow.has_hole(*at)) {
            found = found | inner.variable.chosen(variables, None, sought - found, budget)?;
        }
        Ok(if flow.decoded && !found.is_empty() { wanted } else { found })
    }

    pub(super) fn is_optional_data(&self, variables: &Val<'_>) -> bool {
        let Val::Object(fields) = variables else { return false };
        let is_own = |name: &str| fields.chosen(name).is_empty();
        self.likeness().filter(|path| path.defaults_to_null()).is_some_and(|path| {
            path.flows().result.chains.iter().all(|it| it.first().is_some_and(|name| is_own(name)))
        })
    }

    pub(super) fn computes_pattern(&self) -> bool {
        self.likeness().is_some_and(|path| path.flows().computes_pattern)
    }

    pub(super) fn likeness(&self) -> Option<&JmesPath> {
        match &self.form {
            Form::Compiled(expression) => Some(expression),
            Form::Spliced(_, likeness) => likeness.as_ref(),
        }
    }

    pub(super) fn references(&self) -> Vec<Reference> {
        let anything = || vec![Reference { path: Vec::new(), guarded: true }];
        let mut references = self.likeness().map_or_else(anything, JmesPath::references);
        references.extend(self.nested.iter().flat_map(|inner| inner.variable.references()));
        references
    }

    /// Whether `test` holds for this or a nested expression, or cannot be ruled out.
    pub(super) fn any(&self, test: fn(&JmesPath) -> bool) -> bool {
        self.likeness().is_none_or(test) || self.nested.iter().any(|inner| inner.variable.any(test))
    }
}

/// Which of `wanted` the requester put at or beneath the end of a chain of fields.
fn chosen_at(
    variables: &Val<'_>,
    chain: &[Box<str>],
    wanted: Marks,
    budget: &Budget,
) -> Result<Marks, Error> {
    let Val::Object(fields) = variables else { return Ok(Marks::NONE) };
    let wanted = chain.first().map_or(wanted, |name| wanted & fields.chosen(name));
    if (wanted - Marks::TEXT).is_empty() {
        return Ok(wanted);
    }
    let mut value = variables.clone();
    for name in chain {
        // Where the expression needed a variable that fails, it has failed itself.
        value = value.get(name).ok().flatten().unwrap_or_default();
    }
    wanted.found_in(&value, budget)
}

fn ends_in_quotes(text: &str) -> bool {
    let mut open = None;
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match open {
            None if matches!(c, '\'' | '"' | '`') => open = Some(c),
            Some(quote) if c == quote => open = None,
            Some(quote) if c == '\\' => _ = chars.next_if(|next| quote != '\'' || *next == quote),
            _ => {}
        }
    }
    open.is_some()
}
