//! What a rule calls for, for one trigger.

use policy_model::{
    Evaluation, Generation, ObjectRef, Operation, Outcome, Policy, Request, Served, Verdict, object,
};
use serde_json::Value;

use crate::{
    decision::rule::{Active, Cause, is_background, is_watched},
    failure::{Failure, FailureKind},
    marks::{Ownership, Terms, marked},
    objects::ids::{RuleId, key, version},
    storage::ledger::{RuleRecord, resource_key},
};

#[derive(Debug)]
pub enum Demand<'a> {
    /// Nothing has been proven.
    Unknown,
    /// An uncached read has shown that the rule is removed. This is what its ledger says of it.
    RuleRemoved(Option<RuleRecord>),
    /// An uncached read has shown that the trigger is gone.
    TriggerGone,
    /// The trigger has changed, so that the rule no longer applies.
    TriggerChanged,
    /// The rule does not apply, perhaps because of an edit, or of what it has looked up.
    Unmatched {
        has_looked_up: bool,
    },
    /// It seems not to apply, but a look-up has failed.
    Guessed {
        outage: Option<String>,
    },
    Excepted(Outcome<'a>),
    Rendered(Render<'a>),
}

#[derive(Debug)]
pub struct Render<'a> {
    pub outcome: Outcome<'a>,
    /// With their labels. There are none after an error.
    pub(crate) objects: Vec<(Value, Ownership)>,
    /// Where the rule looked for sources. An empty name or namespace stands for any.
    pub sources: Vec<ObjectRef>,
    /// Named sources that do not exist.
    pub missing_sources: Vec<ObjectRef>,
    /// See [`Generation::has_secret_names`].
    pub has_secret_names: bool,
    /// A look-up failed, so an object that is absent from it may be wanted all the same.
    pub(crate) is_guess: bool,
    /// See [`Evaluation::outage`].
    pub(crate) outage: Option<String>,
}

impl<'a> Demand<'a> {
    /// Evaluates a generate rule. `trigger` is the stored object that the request was for.
    pub fn of(
        rule: &Active<'a>,
        request: &Request,
        trigger: &ObjectRef,
        evaluation: &Evaluation<'_>,
    ) -> Self {
        let generation = evaluation.generate(&rule.candidate);
        let is_guess = evaluation.is_guess();
        let has_looked_up = evaluation.has_looked_up();
        let outage = evaluation.outage().map(String::from);
        let unmatched = match is_guess {
            true => Self::Guessed { outage: outage.clone() },
            false => Self::Unmatched { has_looked_up },
        };
        let Some(Generation { outcome, mut objects, sources, missing_sources, has_secret_names }) =
            generation
        else {
            return unmatched;
        };
        match outcome.verdict {
            _ if !outcome.exceptions.is_empty() => return Self::Excepted(outcome),
            Verdict::Skip => return unmatched,
            Verdict::Error | Verdict::Fail => objects.clear(),
            Verdict::Pass => {}
        }
        let outlives_trigger = request.operation == Operation::Delete;
        let mut distinct = Vec::<(Value, Ownership)>::new();
        let mut places = std::collections::HashMap::new();
        for generated in objects {
            let wanted = marked(generated, (rule.id, rule.terms()), trigger, outlives_trigger);
            let place = *places.entry(key(&wanted.1.object)).or_insert(distinct.len());
            // Of two objects of one name, the later would overwrite the earlier if the rule may.
            match distinct.get_mut(place) {
                Some(earlier) if rule.synchronizes() => *earlier = wanted,
                Some(_) => {}
                None => distinct.push(wanted),
            }
        }
        Self::Rendered(Render {
            outcome,
            objects: distinct,
            sources,
            missing_sources,
            has_secret_names,
            is_guess,
            outage,
        })
    }

    /// Works out why a rule did not match a stored trigger's [request](Active::request_for). Only a
    /// change of the trigger is a reason to delete, so `Unmatched` becomes `TriggerChanged` where
    /// that is proven. Any other demand is returned as it is.
    pub fn blame(
        self,
        rule: &Active<'_>,
        (kind, trigger): (&Served, &Value),
        recorded: bool,
        cause: Cause,
    ) -> Self {
        let Self::Unmatched { has_looked_up } = self else { return self };
        if !(recorded || is_watched(&rule.candidate) || rule.covers_existing()) {
            return Self::Unknown;
        }
        // Unless a watch saw the trigger change, that is known only if the rule read nothing else
        // and is older than the change.
        let read_more = has_looked_up || rule.candidate.rule.gate_needs().clock;
        let edited = rule.record.edited.get(&resource_key(kind));
        let by_trigger =
            cause.trigger_changed || !read_more && edited.is_some_and(|at| version(trigger) > *at);
        if by_trigger { Self::TriggerChanged } else { self }
    }

    /// Whether uncached reads of a policy, and else of its CRD, show that a rule has been removed.
    pub fn is_removed(rule: &RuleId, policy: Option<&Value>, definition: Option<&Value>) -> bool {
        let has_rule = |policy: Policy| {
            policy.rules().iter().any(|it| it.name() == rule.rule && is_background(it.action()))
        };
        match policy {
            Some(stored) => Policy::compile(stored).is_ok_and(|policy| !has_rule(policy)),
            // Uninstalling the CRDs deletes every policy, and must not take the objects with it.
            None => definition.is_some_and(|it| !object::is_going(it)),
        }
    }

    /// Why a synchronized rule must be evaluated again, although it made up for a failed look-up.
    /// No watch tells when the outage is over.
    pub fn retry_reason(&self, terms: Terms) -> Option<Failure> {
        let (Self::Guessed { outage } | Self::Rendered(Render { outage, .. })) = self else {
            return None;
        };
        let cause = outage.as_ref().filter(|_| terms.lifecycle.synchronize)?;
        Some(FailureKind::Passing.because(format!("a look-up failed: {cause}")))
    }

    pub(crate) fn is_guess(&self) -> bool {
        matches!(self, Self::Guessed { .. } | Self::Rendered(Render { is_guess: true, .. }))
    }

    pub(crate) fn objects(&self) -> &[(Value, Ownership)] {
        if let Self::Rendered(render) = self { &render.objects } else { &[] }
    }
}

impl Render<'_> {
    /// About the memory that its objects take.
    pub fn weight(&self) -> usize {
        self.objects.iter().map(|(it, _)| object::weight(it)).sum()
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.outcome.verdict == Verdict::Pass && !self.is_guess
    }

    pub(crate) fn misses(&self, source: Option<u64>) -> bool {
        self.missing_sources.iter().any(|it| Some(key(it)) == source)
    }
}
