//! Judges a resource by the policies.

use std::{sync::Arc, time::Duration};

use cluster::{Settings, Snapshot, metrics::Counter, object, outcomes, reports};
use policy_model::{Action, Candidate, Evaluation, Lookups, Operation, Outcome, Request, Verdict};
use tokio::time::Instant;

use super::{Admission, Answer, denial};
use crate::route::{Phase, Route, fails_closed};

static DROPPED: Counter =
    Counter::new("kyverno_audits_dropped", "Requests that Audit policies had no room for");

/// How long an evaluation after the answer may take.
const AUDIT_TIME: Duration = Duration::from_secs(30);

/// Everything that one evaluation reads, fixed when the request came in.
#[derive(Clone)]
struct Case {
    request: Arc<Request>,
    route: Route,
    snapshot: Arc<Snapshot>,
    settings: Arc<Settings>,
}

impl Admission {
    pub(super) async fn resource(
        self: &Arc<Self>,
        route: &Route,
        request: &Arc<Request>,
        deadline: Instant,
        large: bool,
    ) -> Answer {
        let (snapshot, settings) =
            (self.policies.borrow().clone(), self.context.settings.borrow().clone());
        let case = Case { request: request.clone(), route: route.clone(), snapshot, settings };
        if self.is_exempt(&case, deadline) {
            return Answer::default();
        }
        if self.flags.protect_managed_resources && self.is_protected(request) {
            return Answer::deny("A kyverno managed resource can only be modified by kyverno");
        }
        let (now, later) = self.candidates(&case);
        let judge = || match route.phase {
            Phase::Mutate => self.mutate(&case, &now, deadline),
            Phase::Validate => self.validate(&case, &now, deadline, false),
        };
        let slow = large || now.iter().any(|candidate| candidate.needs.outside);
        let verifies = now.iter().any(|candidate| candidate.rule.action() == Action::VerifyImages);
        let places = if verifies { &self.verifying } else { &self.blocking };
        let mut answer = if slow { Self::aside_in(places, deadline, judge).await } else { judge() };
        if answer.denial.is_none() && route.phase == Phase::Validate && !request.dry_run {
            answer.denial = self.hand_over(&case, deadline).await;
        }
        if !later.is_empty() {
            self.audit_later(case.clone(), answer.denial.is_some(), large);
        }
        answer
    }

    /// Leaves the request for the background controller. If that fails, it follows the failure policy.
    async fn hand_over(
        &self,
        Case { request, route, snapshot, settings }: &Case,
        deadline: Instant,
    ) -> Option<String> {
        let mut candidates = snapshot.set.select(Action::Generate, request);
        candidates.extend(snapshot.set.select(Action::MutateExisting, request));
        candidates.retain(|candidate| self.serves(route, snapshot, request, candidate));
        if candidates.is_empty() {
            return None;
        }
        let due = self.handover.due(candidates, request, settings, &self.lookups(deadline));
        let write =
            async |(candidate, document): &(Candidate, Result<serde_json::Value, String>)| {
                let writing = self.handover.write(
                    candidate,
                    request,
                    document.as_ref()?,
                    settings.update_request_threshold,
                );
                let written = tokio::time::timeout_at(deadline, writing)
                    .await
                    .map_err(|_| "no answer came in time".to_owned())?;
                written.map_err(|error| error.to_string())
            };
        let results = futures::future::join_all(due.iter().map(write)).await;
        let faults = due.iter().zip(results).filter_map(|((candidate, _), result)| {
            let (policy, error) = (candidate.policy, result.err()?);
            tracing::error!(policy = policy.key(), error, "cannot write an UpdateRequest");
            fails_closed(policy, &self.flags)
                .then(|| format!("policy {} cannot be handed the request: {error}", policy.key()))
        });
        faults.reduce(|first, _| first)
    }

    fn is_exempt(&self, Case { request, settings, .. }: &Case, deadline: Instant) -> bool {
        // Judging our own intermediate objects could make more of them without end.
        let intermediate = request.kind.group == "reports.kyverno.io"
            || request.kind.group == "kyverno.io" && request.kind.kind == "UpdateRequest";
        // If the roles cannot be read, the user is not exempt.
        let by_role = |user| {
            self.lookups(deadline).roles(user).is_ok_and(|roles| settings.excludes_roles(&roles))
        };
        let by_user =
            |user| settings.excludes_user(user) || settings.excludes_any_role() && by_role(user);
        intermediate || settings.filters(request) || request.user_info.as_ref().is_some_and(by_user)
    }

    fn is_protected(&self, request: &Request) -> bool {
        let managed =
            |object| object::label(object, "app.kubernetes.io/managed-by") == Some("kyverno");
        let permitted = match request.user_info.as_ref().and_then(|user| user.service_account()) {
            Some(("kube-system", "namespace-controller" | "generic-garbage-collector")) => true,
            account => account.is_some_and(|(namespace, _)| namespace == &*self.context.namespace),
        };
        !permitted
            && request.sub_resource != "status"
            && (managed(&request.object) || managed(request.old_object.get()))
    }

    fn lookups(&self, deadline: Instant) -> cluster::Session {
        self.context.sources.within(deadline.saturating_duration_since(Instant::now()))
    }

    /// The rules that the answer waits for, and those of policies that cannot affect it but would hold it up.
    fn candidates<'a>(&self, case: &'a Case) -> (Vec<Candidate<'a>>, Vec<Candidate<'a>>) {
        let action =
            if case.route.phase == Phase::Mutate { Action::Mutate } else { Action::Validate };
        let mut all = case.snapshot.set.select_with_images(action, &case.request);
        all.retain(|candidate| self.serves(&case.route, &case.snapshot, &case.request, candidate));
        if action == Action::Mutate || !all.iter().any(|candidate| candidate.needs.outside) {
            return (all, Vec::new());
        }
        let (mut now, mut later) = (Vec::new(), Vec::new());
        for rules in by_policy(&all) {
            let answers =
                rules.iter().any(|c| c.rule.may_enforce() || c.policy.settings().emit_warning);
            let waits = rules.iter().any(|candidate| candidate.needs.outside);
            if waits && !answers { &mut later } else { &mut now }.extend_from_slice(rules);
        }
        (now, later)
    }

    fn audit_later(self: &Arc<Self>, case: Case, denied: bool, large: bool) {
        // A large request takes as much of the queue as many ordinary ones.
        let share = if large { self.flags.max_audit_capacity.div_ceil(4) } else { 1 };
        let Ok(place) = self.audit_queue.clone().try_acquire_many_owned(share) else {
            return DROPPED.add(&[]);
        };
        let admission = self.clone();
        tokio::spawn(async move {
            let _held = (place, admission.audit_workers.acquire().await);
            let deadline = Instant::now() + AUDIT_TIME;
            tokio::task::block_in_place(|| {
                admission.validate(&case, &admission.candidates(&case).1, deadline, denied)
            });
        });
    }

    fn blocks(&self, outcome: &Outcome) -> bool {
        outcome.blocks(fails_closed(outcome.policy, &self.flags))
    }

    /// `denied` says that other policies have already denied the request.
    fn validate(
        &self,
        case: &Case,
        candidates: &[Candidate],
        deadline: Instant,
        denied: bool,
    ) -> Answer {
        let (request, lookups) = (&*case.request, self.lookups(deadline));
        let start = Instant::now();
        let evaluation = Evaluation::new(request, &lookups, &case.settings.engine);
        let outcomes = evaluation.validate(candidates);
        outcomes::count(&outcomes, request, start.elapsed());
        let blocked = outcomes.iter().any(|outcome| self.blocks(outcome));
        let denial = blocked.then(|| {
            if !case.route.family.is_empty() {
                return denial::of_policies(outcomes.iter().filter(|o| self.blocks(o)));
            }
            denial::of_validation(
                &outcomes::subject(request),
                outcomes.iter().filter(|o| o.enforced),
            )
        });
        self.publish(case, candidates, &outcomes, blocked || denied);
        Answer {
            denial,
            patch: None,
            warnings: if blocked { Vec::new() } else { warnings(&outcomes) },
        }
    }

    fn mutate(&self, case: &Case, candidates: &[Candidate], deadline: Instant) -> Answer {
        let (request, lookups) = (&*case.request, self.lookups(deadline));
        let start = Instant::now();
        let evaluation = Evaluation::new(request, &lookups, &case.settings.engine);
        let mut mutation = evaluation.mutate(candidates);
        outcomes::count(&mutation.outcomes, request, start.elapsed());
        let blocks = |outcome: &Outcome| self.blocks(outcome);
        if !mutation.outcomes.iter().any(blocks) {
            // Unless they deny the request, the validating round tells of these.
            let faults = evaluation.pin(candidates, &mut mutation);
            if faults.iter().any(blocks) {
                outcomes::count(&faults, request, start.elapsed());
                self.publish(case, candidates, &faults, true);
                let enforced = faults.iter().filter(|outcome| outcome.enforced);
                return Answer::deny(denial::of_validation(&outcomes::subject(request), enforced));
            }
        }
        let fault = mutation.outcomes.iter().find(|outcome| self.blocks(outcome));
        self.publish(case, candidates, &mutation.outcomes, fault.is_some());
        if let Some(fault) = fault {
            return Answer::deny(denial::of_mutation(fault));
        }
        // A DELETE has no object to patch.
        let patch = Some(mutation.patch(&request.object))
            .filter(|patch| !patch.is_empty() && !request.object.is_null());
        let patch = patch.and_then(|patch| serde_json::to_string(&patch).ok());
        Answer { denial: None, patch, warnings: warnings(&mutation.outcomes) }
    }

    /// Hands the results to Events and reports, which are written after the answer.
    fn publish(
        &self,
        Case { request, settings, .. }: &Case,
        candidates: &[Candidate],
        outcomes: &[Outcome],
        denied: bool,
    ) {
        outcomes::announce(&self.context.events, settings, outcomes, request, denied);
        let stored = matches!(request.operation, Operation::Create | Operation::Update)
            && request.sub_resource.is_empty();
        let Some(reporter) =
            self.reporter.as_ref().filter(|_| stored && !denied && !request.dry_run)
        else {
            return;
        };
        let unscanned: Vec<_> =
            candidates.iter().filter(|candidate| !reports::is_scanned(candidate)).collect();
        let travels = |outcome: &&Outcome| {
            // Mutation may be invoked twice, and finding nothing left to do must not undo the first result.
            let idle = outcome.rule.action() == Action::Mutate
                && outcome.verdict == Verdict::Skip
                && outcome.exceptions.is_empty();
            !idle && unscanned.iter().any(|candidate| std::ptr::eq(candidate.rule, outcome.rule))
        };
        if !unscanned.is_empty() {
            reporter.report(
                outcomes::subject(request),
                object::version(&request.object),
                outcomes.iter().filter(travels),
            );
        }
    }
}

fn by_policy<'a, 'b>(candidates: &'b [Candidate<'a>]) -> impl Iterator<Item = &'b [Candidate<'a>]> {
    candidates.chunk_by(|a, b| std::ptr::eq(a.policy, b.policy))
}

fn warnings(outcomes: &[Outcome]) -> Vec<String> {
    let warns = |outcome: &&Outcome| match outcome.verdict {
        // An error that would have denied the request but for the failure policy Ignore.
        Verdict::Error if outcome.blocks(true) => true,
        Verdict::Fail | Verdict::Error => outcome.policy.settings().emit_warning,
        Verdict::Pass => {
            outcome.policy.settings().emit_warning && outcome.rule.action() == Action::Mutate
        }
        Verdict::Skip => false,
    };
    let text = |outcome: &Outcome| {
        if !outcome.policy.kind().has_named_rules() {
            return denial::of_policy(outcome);
        }
        format!("policy {}.{}: {}", outcome.policy.name(), outcome.rule.name(), outcome.message)
    };
    outcomes.iter().filter(warns).map(text).collect()
}
