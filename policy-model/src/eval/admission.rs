//! The admission sequence: mutate, pin images, validate, and name the background rules that follow.
//!
//! A cluster runs it in several calls of the webhook, each for one round and some of the rules.
//! The CLI runs it whole.

use std::{ptr, sync::Arc, time::Instant};

use serde_json::Value;

use crate::{
    action::finding::Verdict,
    eval::{
        evaluation::Evaluation,
        outcome::{Mutation, Outcome},
        reinvocation::{self, Call, Invocation},
    },
    lookup::config::Config,
    lookup::lookups::Lookups,
    policy::{compiled::Policy, kind::Rounds, set::Candidate},
    resource::request::Request,
    runtime::{secrets::Exposure, trace::Trace},
};

/// What admission reads besides the request and the rules.
#[derive(Clone, Copy)]
pub struct Sequence<'r> {
    pub lookups: &'r dyn Lookups,
    pub config: &'r Config,
    pub trace: Option<&'r Trace>,
    /// Whether [`Decision::versions`] is filled in, which takes a copy of the object for each policy.
    pub keeps_versions: bool,
    /// No rule of a namespaced policy runs past it, so that a tenant cannot make an answer late.
    pub deadline: Option<Instant>,
    /// Whether an error of this policy denies the request.
    pub fails_closed: &'r dyn Fn(&Policy) -> bool,
}

/// What the rules made of a request.
#[derive(Debug, Default)]
pub struct Decision<'a> {
    /// The results of the mutate rules, in order.
    pub mutations: Vec<Outcome<'a>>,
    /// The results of the validate and verify-images rules, in order.
    pub validations: Vec<Outcome<'a>>,
    /// The object as it would be stored; `None` if nothing changed it.
    pub object: Option<Value>,
    /// For each of `mutations`, the object after its policy.
    pub versions: Vec<Arc<Value>>,
    /// Whether verifying images changed the object.
    pub pinned: bool,
    /// Whether the changes to the object may hold values of Secrets.
    pub exposure: Exposure,
    /// Whether a result denies the request.
    pub denied: bool,
}

impl Decision<'_> {
    /// The JSON patch from `original` to the object as it would be stored.
    pub fn patch(&self, original: &Value) -> json_patch::Patch {
        self.object.as_ref().map(|object| json_patch::diff(original, object)).unwrap_or_default()
    }
}

impl<'r> Sequence<'r> {
    /// Admission by each policy's own failure policy, with no trace.
    pub fn new(lookups: &'r dyn Lookups, config: &'r Config) -> Self {
        let fails_closed = &|policy: &Policy| policy.settings().fail_closed;
        Self { lookups, config, trace: None, keeps_versions: false, deadline: None, fails_closed }
    }

    /// Takes a request through the candidates, which come from
    /// [`PolicySet::select_for`](crate::PolicySet::select_for).
    pub fn admit<'a>(
        &self,
        rounds: Rounds,
        request: &Request,
        candidates: &[Candidate<'a>],
    ) -> Decision<'a> {
        let mut decision = Decision::default();
        if rounds != Rounds::Validating {
            let evaluation = self.evaluation(request);
            if candidates.first().is_some_and(|it| it.set.by_webhook) {
                reinvocation::invoke(candidates, |rules, invocation| {
                    let object = decision.object.as_ref().unwrap_or(&request.object);
                    let is_called = evaluation.is_called(rules, object);
                    match self.mutate(&evaluation, rules, invocation, &mut decision) {
                        true => Call::Changed,
                        false if is_called => Call::Idle,
                        false => Call::Spared,
                    }
                });
            } else {
                self.mutate(&evaluation, candidates, Invocation::First, &mut decision);
            }
            if rounds == Rounds::Both || !self.denies(&decision.mutations) {
                let before = decision.object.as_ref().unwrap_or(&request.object);
                let Mutation { outcomes: faults, object } =
                    evaluation.traced(None).pin(candidates, before);
                decision.pinned = object.is_some();
                decision.object = object.or(decision.object.take());
                // Report these only if they deny the request now. Otherwise the validating round
                // finds them again.
                if rounds == Rounds::Mutating && self.denies(&faults) {
                    decision.validations = faults;
                }
            }
        }
        if rounds != Rounds::Mutating {
            let request = request.with_object(decision.object.as_ref());
            decision.validations = self.evaluation(&request).validate(candidates);
        }
        decision.denied = self.denies(&decision.mutations) || self.denies(&decision.validations);
        decision
    }

    /// Whether this result denies the request.
    pub fn blocks(&self, outcome: &Outcome<'_>) -> bool {
        outcome.would_block()
            && (outcome.verdict != Verdict::Error || (self.fails_closed)(outcome.policy))
    }

    fn denies(&self, outcomes: &[Outcome<'_>]) -> bool {
        outcomes.iter().any(|outcome| self.blocks(outcome))
    }

    fn evaluation<'e>(&'e self, request: &'e Request) -> Evaluation<'e> {
        let mut evaluation = Evaluation::new(request, self.lookups, self.config).traced(self.trace);
        evaluation.env.deadline = self.deadline;
        evaluation
    }

    /// Returns whether the rules changed the object. A repeated call reports no skips.
    fn mutate<'a>(
        &self,
        evaluation: &Evaluation<'_>,
        rules: &[Candidate<'a>],
        invocation: Invocation,
        decision: &mut Decision<'a>,
    ) -> bool {
        let again = invocation == Invocation::Repeated;
        let untraced = again.then(|| self.evaluation(evaluation.env.request).traced(None));
        let evaluation = untraced.as_ref().unwrap_or(evaluation);
        let mut changed = false;
        evaluation.env.secrets.copied.set(decision.exposure == Exposure::Secrets);
        for rules in rules.chunk_by(|a, b| ptr::eq(a.policy, b.policy)) {
            let mutation = evaluation.mutate_from(decision.object.take(), rules);
            decision.object = mutation.object;
            changed |= mutation.outcomes.iter().any(|it| it.verdict == Verdict::Pass);
            let outcomes = mutation.outcomes.into_iter();
            decision.mutations.extend(outcomes.filter(|it| !again || it.verdict != Verdict::Skip));
            if self.keeps_versions && decision.versions.len() < decision.mutations.len() {
                let version =
                    decision.object.as_ref().unwrap_or(&evaluation.env.request.object).clone();
                decision.versions.resize(decision.mutations.len(), version.into());
            }
        }
        if evaluation.env.secrets.copied.get() {
            decision.exposure = Exposure::Secrets;
        }
        changed
    }
}
