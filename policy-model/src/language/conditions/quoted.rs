//! The reading of a condition in which request text is no syntax.

use expr::{Budget, Error, JsonTemplate, Marks, Val};

use super::{Condition, operator::Operator};
use crate::language::scope::Scope;

/// The operands with request text as plain characters, where that can change something.
pub(super) struct Quoted<'a> {
    pub key: Option<Val<'a>>,
    pub value: Option<Val<'a>>,
}

impl<'a> Quoted<'a> {
    /// `None` if the operands as they are give the same.
    pub fn holds(
        &self,
        operator: Operator,
        key: &Val<'a>,
        value: &Val<'a>,
        budget: &Budget,
    ) -> Result<Option<bool>, Error> {
        let differs = self.key.is_some() || self.value.is_some();
        let key = self.key.as_ref().unwrap_or(key);
        let value = self.value.as_ref().unwrap_or(value);
        differs.then(|| operator.holds(key, value, budget)).transpose()
    }

    /// Whether it holds by either reading.
    pub fn stricter(
        &self,
        operator: Operator,
        key: &Val<'a>,
        value: &Val<'a>,
        budget: &Budget,
    ) -> Result<bool, Error> {
        match self.holds(operator, key, value, budget)? {
            Some(as_text) if as_text || operator.is_exclusion() => Ok(as_text),
            _ => operator.holds(key, value, budget),
        }
    }
}

impl Condition {
    pub(super) fn quoted<'s>(
        &'s self,
        key: &Val<'_>,
        value: &Val<'_>,
        scope: &'s Scope<'s>,
    ) -> Result<Quoted<'s>, Error> {
        let (in_key, in_value) = self.operator.syntax(value);
        Ok(Quoted {
            key: quoted(&self.key, key, in_key, scope)?,
            value: quoted(&self.value, value, in_value, scope)?,
        })
    }
}

/// An operand with the request's `marks` as plain characters; `None` if that can change nothing.
fn quoted<'s>(
    template: &'s JsonTemplate,
    value: &Val<'_>,
    marks: Marks,
    scope: &'s Scope<'s>,
) -> Result<Option<Val<'s>>, Error> {
    if template.as_literal().is_some() {
        return Ok(None);
    }
    let present = marks.found_in(value, scope.budget())?;
    let chosen = template.chosen(&Val::Object(scope), present, scope.budget())?;
    (!chosen.is_empty() || template.computes_pattern())
        .then(|| scope.quoted(template, marks))
        .transpose()
}
