//! A pattern in its place in a rule.

use std::sync::Arc;

use expr::{Error, JsonTemplate, Marks};
use serde_json::Value;

use crate::{
    language::{
        compiler::Compiler,
        invalid::Invalid,
        location,
        needs::MANAGED_FIELDS,
        pattern::{Pattern, mismatch::Mismatch},
        prepared::Prepared,
        scope::Scope,
    },
    lookup::eval_error::EvalError,
    resource::{
        document::text_at,
        images::pod_template,
        secret::{MASK, may_hold_values},
    },
    runtime::{
        trace::{Step, StepKind},
        view::View,
    },
};

#[derive(Debug)]
pub(super) struct PatternCheck {
    pub field: Arc<str>,
    pattern: Prepared<Pattern>,
}

/// How `*` and `?` count where a variable brings them from the request.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Text,
    Wildcards,
}

impl PatternCheck {
    pub fn compile(c: &mut Compiler, source: &Value) -> Result<Self, Invalid> {
        Pattern::check(source).map_err(|cause| c.invalid(cause))?;
        c.needs.managed_fields |= may_reach(source, &MANAGED_FIELDS);
        Ok(Self { field: c.field(), pattern: Prepared::compile(c, source)? })
    }

    /// Whether the two readings may differ.
    pub fn is_ambiguous(&self, scope: &Scope<'_>) -> bool {
        let Prepared::Templated(template) = &self.pattern else { return false };
        template.chosen(&expr::Val::Object(scope), Marks::WILDCARDS, scope.budget())
            != Ok(Marks::NONE)
    }

    /// The error is that of a variable in the pattern.
    pub fn with<R>(
        &self,
        scope: &Scope<'_>,
        subject: &Value,
        reading: Reading,
        then: impl FnOnce(&Pattern) -> R,
    ) -> Result<R, EvalError> {
        match &self.pattern {
            Prepared::Ready(pattern) => Ok(then(pattern)),
            Prepared::Templated(template) => render(template, scope, subject, reading)
                .map(|pattern| then(&pattern))
                .map_err(EvalError::from),
        }
    }

    /// The same, with a step in the trace.
    pub fn fit<R>(
        &self,
        scope: &Scope<'_>,
        subject: &Value,
        reading: Reading,
        then: impl FnOnce(Result<(), Mismatch<'_>>) -> R,
    ) -> Result<R, EvalError> {
        let fitted = self.with(scope, subject, reading, |pattern| {
            let fit = pattern.fit(subject);
            scope.view.note(|| match &fit {
                Ok(()) => self.step("").holding(true),
                Err(mismatch) => self.misfit(scope.view, subject, mismatch),
            });
            then(fit)
        });
        fitted.inspect_err(|_| scope.view.note(|| self.step("a variable has no value")))
    }

    /// The path of a mismatch, for a message.
    pub fn place(&self, scope: &Scope<'_>, mismatch: &Mismatch<'_>) -> String {
        if self.may_hold_secrets(scope) { MASK.into() } else { mismatch.path() }
    }

    /// A mismatch in words, for a message.
    pub fn describe(&self, scope: &Scope<'_>, mismatch: &Mismatch<'_>) -> String {
        if self.may_hold_secrets(scope) {
            return MASK.into();
        }
        let secrets = &scope.view.env.secrets;
        mismatch.describe(&|path| {
            let fields = || path.split('/').filter(|it| !it.is_empty()).take(2).collect::<Vec<_>>();
            secrets.is_exposed() || secrets.in_request && may_hold_values(&fields())
        })
    }

    /// Its variables may have put values of Secrets into it, even as keys.
    fn may_hold_secrets(&self, scope: &Scope<'_>) -> bool {
        matches!(self.pattern, Prepared::Templated(_)) && scope.view.env.secrets.is_exposed()
    }

    fn step(&self, text: &str) -> Step {
        Step::new(StepKind::Shape, &self.field, text)
    }

    fn misfit(&self, view: &View<'_>, subject: &Value, mismatch: &Mismatch<'_>) -> Step {
        let mut inside = mismatch.keys();
        let locations =
            location::of(view.subject(), subject).map(|start| [start, inside.clone()].concat());
        // The pattern was written for a Pod, and autogen has moved it down to the template.
        let moved = pod_template(text_at(subject, &["kind"])).filter(|_| view.rule.autogen);
        inside.drain(..moved.map_or(0, <[_]>::len).min(inside.len()));
        let step = self.step(&mismatch.describe(&|_| false)).holding(false);
        Step { inside, locations: locations.into_iter().collect(), ..step }
    }
}

/// Whether a pattern may describe the field at this path, or take what holds it as a whole.
fn may_reach(pattern: &Value, path: &[&str]) -> bool {
    let (Value::Object(fields), [name, rest @ ..]) = (pattern, path) else { return true };
    // A key may have an anchor, and be a wildcard, a variable or a reference.
    let may_name = |key: &str| key.contains(name) || key.contains(['*', '?', '{', '$']);
    fields.iter().any(|(key, inner)| may_name(key) && may_reach(inner, rest))
}

/// Request text is never an operator or an anchor.
fn render(
    template: &JsonTemplate,
    scope: &Scope<'_>,
    subject: &Value,
    reading: Reading,
) -> Result<Pattern, Error> {
    let marks = match reading {
        Reading::Text => Marks::ALL,
        Reading::Wildcards => Marks::ALL - Marks::WILDCARDS,
    };
    let source = scope.quoted(template, marks)?.to_json()?;
    // Each element of a list is tried against the others, and against each of the object's.
    let elements = longest_list(&source);
    if elements > 1 {
        scope.budget().charge(elements.saturating_mul(elements + nodes(subject)) / 4)?;
    }
    Ok(Pattern::new(&source))
}

fn longest_list(value: &Value) -> u64 {
    match value {
        Value::Array(items) => items.iter().map(longest_list).fold(items.len() as u64, u64::max),
        Value::Object(map) => map.values().map(longest_list).max().unwrap_or(0),
        _ => 0,
    }
}

fn nodes(value: &Value) -> u64 {
    1 + match value {
        Value::Array(items) => items.iter().map(nodes).sum(),
        Value::Object(map) => map.values().map(nodes).sum(),
        _ => 0,
    }
}
