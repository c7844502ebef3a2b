//! One `{{ }}` variable, with the variables nested in it.
//!
//! A nested variable between quotes fills a hole in an expression that is compiled once, so data
//! cannot break out of the quotes. Outside quotes its text is syntax, and is compiled each time.

use super::{
    append,
    scanner::{Found, Piece},
};
use crate::{
    Budget, Error, JmesPath, Reference, SyntaxError, Val, error::VariableError, jmespath::hole,
};

#[derive(Clone, Debug)]
pub(super) struct Variable {
    source: Box<str>,
    nested: Vec<Nested>,
    form: Form,
}

#[derive(Clone, Debug)]
struct Nested {
    variable: Variable,
    hole: char,
    quoted: bool,
}

#[derive(Clone, Debug)]
enum Form {
    Compiled(JmesPath),
    /// The text with its holes, and a likeness of it that tells what it reads.
    Spliced(String, Option<JmesPath>),
}

impl Variable {
    /// Whether it yields text that the requester chose.
    pub(super) fn reads_request(&self) -> bool {
        let is_theirs =
            |root: &String| ["request", "images"].contains(&&**root) || root.starts_with("element");
        self.references().iter().any(|reference| reference.path.first().is_some_and(is_theirs))
    }

    pub(super) fn compile(found: &Found<'_>) -> Result<Self, SyntaxError> {
        let (mut text, mut nested) = (String::new(), Vec::new());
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
        let form = if nested.iter().all(|inner| inner.quoted) {
            let expression = found.source.to_owned();
            Form::Compiled(compile(&text).map_err(|error| SyntaxError { expression, ..error })?)
        } else {
            let indexed = (nested.iter()).fold(text.clone(), |text, inner| {
                text.replace(&format!("[{}]", inner.hole), "[0]")
            });
            Form::Spliced(text, compile(&indexed).ok())
        };
        Ok(Self { source: found.source.into(), nested, form })
    }

    pub(super) fn eval<'a>(
        &'a self,
        root: &Val<'a>,
        path: &str,
        budget: &Budget,
    ) -> Result<Val<'a>, Error> {
        let mut fillings = Vec::with_capacity(self.nested.len());
        for inner in &self.nested {
            let mut text = String::new();
            append(&inner.variable.eval(root, path, budget)?, &mut text, budget)?;
            fillings.push(text);
        }
        let value = match &self.form {
            Form::Compiled(expression) => expression.eval_filled(root, &fillings, budget),
            Form::Spliced(text, _) => self.splice(text, &fillings, root, budget),
        };
        if let Val::Object(root) = root {
            root.hear(&self.source, &value);
        }
        value.map_err(|cause| {
            let (variable, path) = (self.source.to_string(), path.to_owned());
            Error::Variable(Box::new(VariableError { variable, path, cause }))
        })
    }

    fn splice(
        &self,
        text: &str,
        fillings: &[String],
        root: &Val<'_>,
        budget: &Budget,
    ) -> Result<Val<'static>, Error> {
        let mut spliced = String::new();
        for c in text.chars() {
            match self.nested.iter().zip(fillings).find(|(inner, _)| inner.hole == c) {
                Some((inner, filling)) if !inner.quoted => spliced.push_str(filling),
                _ => spliced.push(c),
            }
        }
        budget.charge_items(spliced.len())?;
        let expression = JmesPath::with_holes(&spliced, fillings.len())
            .map_err(|error| Error::invalid(format!("SyntaxError: {}", error.message)))?;
        Ok(expression.eval_filled(root, fillings, budget)?.build_json(budget)?.into())
    }

    fn likeness(&self) -> Option<&JmesPath> {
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
