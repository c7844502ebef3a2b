//! Runs the rules that act on stored objects: generate, mutate-existing and delete.

use std::sync::Arc;

use crate::{
    action::{
        body::Body,
        finding::{Finding, Verdict},
        generate::desired::Desired,
        mutate::existing::Target,
    },
    eval::{
        evaluation::Evaluation,
        outcome::{Generation, Outcome, Ruling, TargetMutation},
    },
    language::{
        cel::ActiveRule,
        scope::{Local, Scope},
    },
    policy::{exception::Exception, set::Candidate},
    runtime::{rule_info::Action, view::Meter},
};

impl Evaluation<'_> {
    /// A pass if the rule matches and its gates let it through. This is all there is to evaluate of
    /// a delete rule.
    pub fn triggers<'a>(&self, candidate: &Candidate<'a>) -> Option<Outcome<'a>> {
        self.run(candidate, &self.env.request.object, |active| {
            Some(match candidate.rule.action() {
                Action::Delete => confirm_deletion(candidate, &active.scope),
                _ => Finding::pass(""),
            })
        })
    }

    /// False only if the rule's `match` and `exclude` show that it does not apply.
    pub fn may_match(&self, candidate: &Candidate<'_>) -> bool {
        let meter = Meter::default();
        let view = self.view(candidate, &self.env.request.object, &meter);
        candidate.rule.matcher.matches(&view) != Ok(false)
    }

    /// False only if [`Self::triggers`] would find that the rule does not apply. It makes no
    /// look-up but of the namespace and roles.
    pub fn may_trigger(&self, candidate: &Candidate<'_>) -> bool {
        let meter = Meter::default();
        let view = self.view(candidate, &self.env.request.object, &meter);
        let frame = Scope::new(&view).enter(Local::Nothing, &candidate.rule.bindings);
        let active = ActiveRule::new(frame.scope(), candidate.rule.cel.as_deref());
        // An exception's allowances may make a condition hold.
        let closed = || {
            candidate.gate_exceptions(self.env.request).next().is_none()
                && active.cel().open(&active).is_ok_and(|it| it.is_empty())
        };
        let unmet = || {
            candidate.rule.preconditions.judge(&active.scope).is_ok_and(|it| !it.holds) || closed()
        };
        let is_unknown = candidate.rule.gate_needs.outside || self.env.request.unreadable.is_some();
        self.may_match(candidate) && (is_unknown || !unmet())
    }

    /// Whether the rule is certain to act, so that its gates need not be evaluated again later.
    pub fn settles(&self, candidate: &Candidate<'_>) -> bool {
        candidate.exceptions.is_empty()
            && candidate.tenant_exceptions(self.env.request).is_empty()
            && !candidate.rule.gate_needs.outside
            && self.triggers(candidate).is_some_and(|it| it.verdict == Verdict::Pass)
    }

    /// What a generate rule wants to exist for this trigger.
    pub fn generate<'a>(&self, candidate: &Candidate<'a>) -> Option<Generation<'a>> {
        let Body::Generate(generate) = &candidate.rule.body else { return None };
        let mut desired = Desired::default();
        let mut exceptions = Vec::new();
        let mut outcome = self.run(candidate, &self.env.request.object, |active| {
            let accesses = candidate.rule.accesses.iter().chain(&candidate.rule.sources);
            let finding = generate.run(active, accesses, &mut desired);
            let is_local = finding.verdict == Verdict::Pass
                && desired.is_all_in(self.env.request.home_namespace());
            let excusing =
                if is_local { tenant_excuses(candidate, &active.scope) } else { Vec::new() };
            if excusing.is_empty() {
                return Some(finding);
            }
            desired = Desired::default();
            let excepted = Ruling::excepted(excusing);
            exceptions = excepted.exceptions;
            Some(excepted.finding)
        })?;
        outcome.exceptions.extend(exceptions);
        let Desired { objects, missing_sources, sources, has_secret_names, .. } = desired;
        Some(Generation { outcome, objects, missing_sources, sources, has_secret_names })
    }

    /// What a mutate-existing rule would do to each of its targets.
    pub fn mutate_existing<'a>(&self, candidate: &Candidate<'a>) -> Vec<TargetMutation<'a>> {
        let Body::MutateExisting(mutate) = &candidate.rule.body else { return Vec::new() };
        let mut mutations = Vec::new();
        let stopped = self.run(candidate, &self.env.request.object, |active| {
            let excusing = tenant_excuses(candidate, &active.scope);
            let is_excused = |target: &Target| {
                !excusing.is_empty()
                    && target.kind.namespaced
                    && target.object.text_at(&["metadata", "namespace"])
                        == self.env.request.home_namespace()
            };
            mutate.run(active, &mut |finding, target| {
                let (ruling, target) = match target {
                    Some(target) if is_excused(&target) => (
                        Ruling::excepted(excusing.clone()),
                        Some(Target { mutated: None, ..target }),
                    ),
                    target => (finding.into(), target),
                };
                mutations.push(TargetMutation {
                    outcome: self.report(candidate, &active.scope, ruling),
                    target,
                });
            });
            None
        });
        mutations.extend(stopped.map(|outcome| TargetMutation { outcome, target: None }));
        mutations
    }
}

/// The exceptions from the trigger's namespace that apply to a rule with targets.
fn tenant_excuses(candidate: &Candidate<'_>, scope: &Scope<'_>) -> Vec<Arc<Exception>> {
    let own = candidate.tenant_exceptions(scope.view.request());
    own.iter().filter(|exception| exception.applies(scope)).cloned().collect()
}

/// The finding of a delete rule that has passed its gates. Elsewhere an exception that cannot be
/// evaluated excuses nothing, but a deletion cannot be taken back.
fn confirm_deletion(candidate: &Candidate<'_>, scope: &Scope<'_>) -> Finding<'static> {
    match candidate.gate_exceptions(scope.view.request()).find_map(|it| it.evaluation_error(scope))
    {
        Some(cause) => Finding::error("failed to evaluate an exception", cause),
        None => Finding::pass(""),
    }
}
