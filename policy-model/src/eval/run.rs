//! Takes one rule through its match and its gates, up to its action.

use std::{fmt::Display, ptr, sync::Arc, time::Instant};

use expr::Budget;
use serde_json::Value;

use crate::{
    action::{
        body::Body,
        finding::{Finding, Verdict},
        verify::selection::{ImageRule, ImageUse, new_images, present_images},
    },
    eval::{
        evaluation::Evaluation,
        outcome::{Outcome, Ruling},
    },
    language::{
        cel::ActiveRule,
        scope::{Local, Scope},
    },
    policy::{compiled::Policy, exception::Exception, rule::Rule, set::Candidate},
    resource::request::Operation,
    runtime::{rule_info::Action, trace::Trace, view::Meter},
};

impl Evaluation<'_> {
    /// Matches a rule and passes its gates, then lets `act` finish.
    pub(crate) fn run<'a>(
        &self,
        candidate: &Candidate<'a>,
        object: &Value,
        act: impl FnOnce(&ActiveRule<'_>) -> Option<Finding<'a>>,
    ) -> Option<Outcome<'a>> {
        self.run_with(self.env.trace, candidate, object, act)
    }

    /// Like [`Self::run`], with a trace of the caller's choice. A rule that is run only to answer a
    /// question of another rule is not traced.
    pub(crate) fn run_with<'a>(
        &self,
        trace: Option<&Trace>,
        candidate: &Candidate<'a>,
        object: &Value,
        act: impl FnOnce(&ActiveRule<'_>) -> Option<Finding<'a>>,
    ) -> Option<Outcome<'a>> {
        self.env.secrets.during(
            || candidate.rule.reads_secret_values(),
            || self.run_rule(trace, candidate, object, act),
        )
    }

    fn run_rule<'a>(
        &self,
        trace: Option<&Trace>,
        candidate: &Candidate<'a>,
        object: &Value,
        act: impl FnOnce(&ActiveRule<'_>) -> Option<Finding<'a>>,
    ) -> Option<Outcome<'a>> {
        expr::pause();
        let rule = candidate.rule;
        let deadline = self.env.deadline.filter(|_| candidate.policy.namespace().is_some());
        let meter = Meter { budget: Budget::default().until(deadline), ..Meter::default() };
        let mut view = self.view(candidate, object, &meter).traced(trace);
        if let Some(trace) = trace {
            trace.begin(candidate.position(), view.subject());
        }
        let error =
            |step, cause: &dyn Display| Outcome::new(candidate, Finding::error(step, cause));
        let settled = self.env.request.settled;
        match if settled { Ok(true) } else { rule.matcher.matches(&view) } {
            Ok(true) => {}
            Ok(false) => return None,
            Err(cause) => return Some(error("failed to match the rule", &cause)),
        }
        match self.is_for_author(candidate) {
            Ok(true) => {}
            Ok(false) => return None,
            Err(cause) => return Some(error("failed to match the rule", &cause)),
        }
        if let Some(cause) = &self.env.request.unreadable
            && !candidate.generates_from_metadata(self.env.request)
        {
            return Some(error("the object cannot be read", cause));
        }
        let is_late = || deadline.is_some_and(|it| Instant::now() >= it);
        if is_late() {
            return Some(error("the rule did not run", &"the request's time is up"));
        }
        view.as_created = self.is_for_creation_alone(candidate, object);
        let local = if rule.deletion().is_some() { Local::Target(object) } else { Local::Nothing };
        let outer = Scope::new(&view).enter(local, &[]);
        let frame = outer.scope().enter(Local::Nothing, &rule.bindings);
        let scope = frame.scope();
        let filter = rule.filter.as_ref().filter(|_| !settled);
        let filtered = filter.map(|filter| filter.open(&ActiveRule::new(scope, None)));
        if matches!(&filtered, Some(Ok(params)) if params.is_empty()) {
            return None;
        }
        if let Some(trace) = trace {
            trace.amend(|attempt| attempt.matched = true);
        }
        let mut ruling = match filtered {
            Some(Err(cause)) => Finding::error("failed to match the rule", cause).into(),
            _ => match pass_gates(candidate, scope) {
                Ok(active) => {
                    let mut ruling = match act(&active)? {
                        Finding { is_allowed: true, .. } => {
                            Ruling::excepted(allowing(candidate, &active))
                        }
                        finding => finding.into(),
                    };
                    ruling.finding.properties.extend(active.cel().annotations(&active));
                    with_fault(rule, ruling)
                }
                Err(stopped) => stopped,
            },
        };
        if is_late() && meter.is_spent() {
            return Some(error("the rule was stopped", &"the request's time is up"));
        }
        if self.is_image_to_blame(candidate, &scope, ruling.finding.verdict) {
            ruling.finding.verdict = Verdict::Fail;
        }
        Some(self.report(candidate, &scope, ruling))
    }

    /// Whether the request changes a Pod's spec through a subresource, and the rule's gates would
    /// let it through only as a CREATE.
    fn is_for_creation_alone(&self, candidate: &Candidate<'_>, object: &Value) -> bool {
        let is_gated = |operation| {
            let meter = Meter::default();
            let mut view = self.view(candidate, object, &meter);
            view.as_created = operation == Operation::Create;
            let frame = Scope::new(&view).enter(Local::Nothing, &candidate.rule.bindings);
            let stopped = pass_gates(candidate, frame.scope()).err();
            stopped
                .is_some_and(|it| it.finding.verdict == Verdict::Skip && it.exceptions.is_empty())
        };
        candidate.rule.pod_operations(self.env.request).any(|it| it == Operation::Create)
            && is_gated(Operation::Update)
            && !is_gated(Operation::Create)
    }

    pub(super) fn report<'a>(
        &self,
        candidate: &Candidate<'a>,
        scope: &Scope<'_>,
        mut ruling: Ruling<'a>,
    ) -> Outcome<'a> {
        ruling.finding.mask(&self.env.secrets);
        let mut outcome = Outcome::new(candidate, ruling);
        // A property that cannot be filled in is left out rather than change the verdict.
        let properties = candidate.rule.properties.iter();
        outcome.properties.extend(properties.filter_map(|(key, value)| {
            Some((key.clone(), scope.message(value).ok()?.into_owned()))
        }));
        outcome
    }

    /// Whether a rule erred over an image that cannot be read. It then fails instead: whoever
    /// writes the object chose that image, and an error may be admitted.
    fn is_image_to_blame(
        &self,
        candidate: &Candidate<'_>,
        scope: &Scope<'_>,
        verdict: Verdict,
    ) -> bool {
        let view = scope.view;
        let rule = InSet { evaluation: self, candidate };
        let has_only_old_images = || {
            present_images(view, rule.image_use()).is_ok_and(|it| !it.is_empty())
                && new_images(scope, &rule).is_ok_and(|it| it.is_empty())
        };
        // Finding the new images runs the rule on the old object, which leads back here.
        let is_old_object = || ptr::eq(view.object, view.request().old_object.get());
        view.meter.image_denied.get()
            && verdict == Verdict::Error
            && matches!(view.rule.action, Action::Validate | Action::VerifyImages)
            && !view.object.is_null()
            && !is_old_object()
            && !has_only_old_images()
    }
}

/// Turns the result of a stand-in for a rule that does not compile into an error. A violation is
/// kept, and so is the skip of an image rule that matches no image.
fn with_fault<'a>(rule: &Rule, ruling: Ruling<'a>) -> Ruling<'a> {
    match (&rule.fault, ruling.finding.verdict) {
        (None, _) | (_, Verdict::Fail) => ruling,
        (_, Verdict::Skip) if rule.action() == Action::VerifyImages => ruling,
        (Some(fault), _) => {
            Finding::new(Verdict::Error, format!("the rule does not compile: {fault}")).into()
        }
    }
}

/// Preconditions, then exceptions, then CEL conditions, which may read an exception's allowances.
fn pass_gates<'s>(
    candidate: &Candidate<'s>,
    scope: Scope<'s>,
) -> Result<ActiveRule<'s>, Ruling<'static>> {
    let rule = candidate.rule;
    let request = scope.view.request();
    let mut active = ActiveRule::new(scope, rule.cel.as_deref());
    if request.settled {
        return Ok(active);
    }
    let judgement = rule
        .preconditions
        .judge(&scope)
        .map_err(|cause| Finding::error("failed to evaluate preconditions", cause))?;
    if !judgement.holds {
        return Err(Finding::unmet(&judgement, &scope).into());
    }
    let mut whole = Vec::new();
    for exception in candidate.gate_exceptions(request).filter(|it| it.applies(&scope)) {
        if exception.is_partial(rule) {
            active.allowances.push(&exception.allowance);
        } else {
            whole.push(exception.clone());
        }
    }
    if !whole.is_empty() {
        let mut excepted = Ruling::excepted(whole);
        // A delete rule that passes deletes, whatever an exception would have reports say.
        if rule.action() == Action::Delete {
            excepted.finding.verdict = Verdict::Skip;
        }
        return Err(excepted);
    }
    let Some(cel) = &rule.cel else { return Ok(active) };
    let params = cel
        .open(&active)
        .map_err(|cause| Finding::error("failed to evaluate match conditions", cause))?;
    if params.is_empty() {
        return Err(Finding::skip(rule.unmet_message).into());
    }
    Ok(ActiveRule { params, ..active })
}

/// The exceptions whose allowances the rule runs with.
fn allowing(candidate: &Candidate<'_>, active: &ActiveRule<'_>) -> Vec<Arc<Exception>> {
    let allows =
        |it: &&Arc<Exception>| active.allowances.iter().any(|used| ptr::eq(*used, &it.allowance));
    candidate.gate_exceptions(active.scope.view.request()).filter(allows).cloned().collect()
}

/// Evaluates each candidate, honouring `applyRules: One`.
pub(crate) fn run_in_order<'a>(
    candidates: &[Candidate<'a>],
    mut evaluate: impl FnMut(&Candidate<'a>) -> Option<Outcome<'a>>,
) -> Vec<Outcome<'a>> {
    let mut outcomes = Vec::with_capacity(candidates.len());
    let mut finished: Option<&Policy> = None;
    for candidate in candidates {
        if finished.is_some_and(|policy| ptr::eq(policy, candidate.policy)) {
            continue;
        }
        let Some(outcome) = evaluate(candidate) else { continue };
        if candidate.policy.settings.first_rule_only
            && matches!(outcome.verdict, Verdict::Pass | Verdict::Fail)
        {
            finished = Some(candidate.policy);
        }
        outcomes.push(outcome);
    }
    outcomes
}

/// Lets the verify-images action run its own rule again, and the others of its set.
pub(super) struct InSet<'a> {
    pub evaluation: &'a Evaluation<'a>,
    pub candidate: &'a Candidate<'a>,
}

impl ImageRule for InSet<'_> {
    fn image_use(&self) -> ImageUse<'_> {
        match &self.candidate.rule.body {
            Body::VerifyImages(verify) => verify.image_use(),
            _ => ImageUse::Lookups,
        }
    }

    fn if_applies_to(&self, object: &Value, visit: impl FnOnce(&ActiveRule<'_>)) {
        self.evaluation.run_with(None, self.candidate, object, |active| {
            visit(active);
            None
        });
    }
}
