//! A pattern in its place in a rule.

use std::sync::Arc;

use serde_json::Value;

use crate::{
    Invalid, Step, StepKind,
    compile::Compiler,
    document::text_at,
    images::pod_template,
    pattern::{Mismatch, Pattern},
    prepared::Prepared,
    scope::{Scope, View},
    trace::spot,
};

#[derive(Debug)]
pub(super) struct Shape {
    field: Arc<str>,
    pub pattern: Prepared<Pattern>,
}

impl Shape {
    pub fn compile(c: &mut Compiler, source: &Value) -> Result<Self, Invalid> {
        Pattern::check(source, &mut |text| c.warn(text)).map_err(|cause| c.invalid(cause))?;
        Ok(Self { field: c.field(), pattern: c.prepared(source)? })
    }

    /// The error is that of a variable in the pattern.
    pub fn fit<R>(
        &self,
        scope: &Scope<'_>,
        subject: &Value,
        then: impl FnOnce(Result<(), Mismatch<'_>>) -> R,
    ) -> Result<R, String> {
        let fitted = self.pattern.with(scope, |pattern| {
            let fit = pattern.fit(subject);
            scope.view.note(|| match &fit {
                Ok(()) => self.step("").holding(true),
                Err(mismatch) => self.misfit(scope.view, subject, mismatch),
            });
            then(fit)
        });
        fitted.inspect_err(|_| scope.view.note(|| self.step("a variable has no value")))
    }

    fn step(&self, text: &str) -> Step {
        Step::new(StepKind::Shape, &self.field, text)
    }

    fn misfit(&self, view: &View<'_>, subject: &Value, mismatch: &Mismatch<'_>) -> Step {
        let mut inside = mismatch.keys();
        let spots = spot::of(view.subject(), subject).map(|start| [start, inside.clone()].concat());
        // The pattern was written for a Pod, and autogen has moved it down to the template.
        let moved =
            pod_template(text_at(subject, &["kind"])).filter(|_| view.candidate.rule.autogen);
        inside.drain(..moved.map_or(0, <[_]>::len).min(inside.len()));
        let step = self.step(&mismatch.describe()).holding(false);
        Step { inside, spots: spots.into_iter().collect(), ..step }
    }
}
