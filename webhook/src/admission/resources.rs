//! Judges a resource by the policies.

use std::sync::Arc;

use cluster::{
    Settings, Snapshot, object,
    outcomes::{self, Fate},
    reports,
};
use plan::request::{Recording, changes_nothing};
use policy_model::{
    Action, Candidate, Evaluation, LookupError, Lookups, Operation, Outcome, Request, Rounds,
    Sequence, Verdict, Wording,
};
use tokio::time::Instant;

use super::{Admission, Answer, denial, rivals, withheld::Withheld};
use crate::{
    callers::Caller,
    intake::Size,
    route::{Phase, Route, fails_closed},
};

/// Everything that one evaluation reads, fixed when the request came in.
#[derive(Clone)]
struct Case {
    request: Arc<Request>,
    route: Route,
    caller: Caller,
    snapshot: Arc<Snapshot>,
    settings: Arc<Settings>,
}

impl Case {
    fn rounds(&self) -> Rounds {
        match self.route.phase {
            Phase::Mutate => Rounds::Mutating,
            Phase::Validate => Rounds::Validating,
        }
    }
}

impl Admission {
    pub(super) async fn resource(
        self: &Arc<Self>,
        route: &Route,
        request: &Arc<Request>,
        snapshot: Arc<Snapshot>,
        caller: Caller,
        deadline: Instant,
        size: Size,
    ) -> Answer {
        let settings = self.context.settings.borrow().clone();
        let case =
            Case { request: request.clone(), route: route.clone(), caller, snapshot, settings };
        if self.is_own_status(request)
            || is_exempt(request, &case.settings, &*self.lookups(&case, deadline))
        {
            return Answer::default();
        }
        if self.flags.protect_managed_resources && self.is_protected(request) {
            return Answer::deny("A kyverno managed resource can only be modified by kyverno");
        }
        let (now, later) = self.candidates(&case);
        let judge = || self.judge(&case, &now, deadline, Fate::Passed);
        let mut answer = self.in_time(request, &now, deadline, size, judge).await;
        if answer.denial.is_none() && route.phase == Phase::Validate && !request.dry_run {
            let followers = self.followers(&case);
            if !followers.is_empty() {
                answer.denial = Box::pin(self.hand_over(&case, followers, deadline, size)).await;
            }
        }
        if later.is_empty() || caller == Caller::Unknown {
            return answer;
        }
        let fate = if answer.denial.is_some() { Fate::Blocked } else { Fate::Passed };
        match self.audits.reserve(size.weight) {
            Some(place) => {
                let admission = self.clone();
                let case = case.clone();
                self.audits.defer(place, move |deadline| {
                    let judge =
                        || admission.judge(&case, &admission.candidates(&case).1, deadline, fate);
                    let tenant = admission.context.tenant(&case.request.namespace);
                    admission.context.turns.run(tenant, deadline.into_std(), judge);
                });
            }
            None => {
                let judge = || self.judge(&case, &later, deadline, fate);
                self.in_time(request, &later, deadline, size, judge).await;
            }
        }
        answer
    }

    /// Judges on this thread, or on another if that may block or take long.
    async fn in_time<T>(
        &self,
        request: &Request,
        candidates: &[Candidate<'_>],
        deadline: Instant,
        size: Size,
        judge: impl FnOnce() -> T,
    ) -> T {
        let turns = &self.context.turns;
        let tenant = self.context.tenant(&request.namespace);
        let judge = || turns.run(tenant, deadline.into_std(), judge);
        let waits = candidates.iter().any(|candidate| candidate.needs.outside);
        if !(size.is_large || waits || turns.is_costly(tenant)) {
            return judge();
        }
        let verifies = candidates.iter().any(|it| it.rule.action() == Action::VerifyImages);
        let places = if verifies { &self.verifying } else { &self.blocking };
        places.run(tenant, deadline, judge).await
    }

    /// The background rules that must be handed the request.
    fn followers<'a>(&self, Case { request, route, snapshot, .. }: &'a Case) -> Vec<Candidate<'a>> {
        let mut followers = snapshot.set.select_followers(request);
        followers.retain(|it| !plan::is_watched(it) && self.serves(route, snapshot, request, it));
        followers
    }

    /// Leaves the request for the background controller. If that fails, it follows the failure policy.
    async fn hand_over(
        &self,
        case @ Case { request, settings, .. }: &Case,
        candidates: Vec<Candidate<'_>>,
        deadline: Instant,
        size: Size,
    ) -> Option<String> {
        let pruned = self.handover.schemas.prune(request, &*self.lookups(case, deadline));
        let request = &pruned.map_or_else(|| request.clone(), Arc::new);
        let case = &Case { request: request.clone(), ..case.clone() };
        let tenant = self.context.tenant(&request.namespace);
        let due = self.context.turns.run(tenant, deadline.into_std(), || {
            self.handover.due(candidates, request, settings, &*self.lookups(case, deadline))
        });
        let denies = |candidate: &Candidate| {
            let lookups = self.lookups(case, deadline);
            fails_closed(candidate.policy, &self.flags)
                && Evaluation::new(request, &*lookups, &settings.engine).may_deny(candidate)
        };
        if case.caller == Caller::Unknown {
            // It may be the API server with a token that has just expired.
            let insists = due.iter().any(|(candidate, _)| denies(candidate));
            return insists.then(|| Caller::REFUSAL.into());
        }
        if due.is_empty() || self.is_denied_elsewhere(case, deadline, size).await {
            return None;
        }
        let write = async |(_, recording): &(Candidate, Result<Recording, LookupError>)| {
            let writing = self.handover.write(
                recording.as_ref().map_err(LookupError::to_string)?,
                settings.update_request_threshold,
            );
            let written = tokio::time::timeout_at(deadline, writing).await;
            written.map_err(|_| "no answer came in time".to_owned())?.map_err(|it| it.to_string())
        };
        let results = futures::future::join_all(due.iter().map(write)).await;
        let faults = due.iter().zip(results).filter_map(|((candidate, _), result)| {
            let policy = candidate.policy;
            let error = result.err()?;
            tracing::error!(policy = policy.key(), error, "cannot write an UpdateRequest");
            let denies = denies(candidate);
            if !denies {
                self.handover.announce_loss(policy, request, &error);
            }
            denies.then(|| format!("policy {} cannot be handed the request: {error}", policy.key()))
        });
        faults.reduce(|first, _| first)
    }

    /// Whether another webhook denies a request whose fate the store will not show.
    async fn is_denied_elsewhere(&self, case: &Case, deadline: Instant, size: Size) -> bool {
        let Case { request, route, snapshot, settings, .. } = case;
        let leaves_no_trace = match request.operation {
            Operation::Update => changes_nothing(request),
            _ => !request.sub_resource.is_empty(),
        };
        if !leaves_no_trace {
            return false;
        }
        // Nothing is lost with an update that changes nothing, so doubt is enough.
        if request.operation == Operation::Update {
            let asking =
                tokio::time::timeout_at(deadline, rivals::may_deny(&self.context, request));
            if !matches!(asking.await, Ok(Ok(false))) {
                return true;
            }
        }
        let mut others = snapshot.set.select_for(Rounds::Validating, request);
        others.retain(|it| {
            it.policy.settings().admission
                && it.rule.may_enforce()
                && !self.serves(route, snapshot, request, it)
        });
        let judge = || {
            let lookups = self.lookups(case, deadline);
            let sequence = Sequence {
                fails_closed: &|policy| fails_closed(policy, &self.flags),
                deadline: Some(deadline.into_std()),
                ..Sequence::new(&*lookups, &settings.engine)
            };
            sequence.admit(Rounds::Validating, request, &others).denied
        };
        self.in_time(request, &others, deadline, size, judge).await
    }

    /// A policy that denied the write of its own status would be in force and not say so.
    fn is_own_status(&self, request: &Request) -> bool {
        request.sub_resource == "status"
            && ["kyverno.io", "policies.kyverno.io"].contains(&&*request.kind.group)
            && self.handover.is_from_installation(request)
    }

    fn is_protected(&self, request: &Request) -> bool {
        let managed =
            |object| object::label(object, "app.kubernetes.io/managed-by") == Some("kyverno");
        let permitted = match request.user_info.as_ref().and_then(|user| user.service_account()) {
            Some(("kube-system", "namespace-controller" | "generic-garbage-collector")) => true,
            _ => self.handover.is_from_installation(request),
        };
        !permitted
            && request.sub_resource != "status"
            && (managed(&request.object) || managed(request.old_object.get()))
    }

    fn lookups(&self, case: &Case, deadline: Instant) -> Box<dyn Lookups> {
        let session = self.session(&case.request, deadline);
        match case.caller {
            Caller::ApiServer => Box::new(session),
            Caller::Unknown => Box::new(Withheld(session)),
        }
    }

    /// The rules that the answer waits for, and those of policies that cannot affect it but would hold it up.
    fn candidates<'a>(&self, case: &'a Case) -> (Vec<Candidate<'a>>, Vec<Candidate<'a>>) {
        let mut all = case.snapshot.set.select_for(case.rounds(), &case.request);
        all.retain(|candidate| self.serves(&case.route, &case.snapshot, &case.request, candidate));
        // A tenant's rule could otherwise change a cluster-wide rule's object, or keep it away.
        if self.handover.is_from_controller(&case.request)
            && plan::is_cluster_synchronized(case.request.subject())
            && !plan::is_tenants_write(&case.request)
        {
            all.retain(|candidate| candidate.policy.namespace().is_none());
        }
        if case.rounds() == Rounds::Mutating || !all.iter().any(|candidate| candidate.needs.outside)
        {
            return (all, Vec::new());
        }
        let mut now = Vec::new();
        let mut later = Vec::new();
        for rules in by_policy(&all) {
            let answers =
                rules.iter().any(|c| c.rule.may_enforce() || c.policy.settings().emit_warning);
            let waits = rules.iter().any(|candidate| candidate.needs.outside);
            if waits && !answers { &mut later } else { &mut now }.extend_from_slice(rules);
        }
        (now, later)
    }

    /// `so_far` is what other policies have made of the request.
    fn judge(
        &self,
        case: &Case,
        candidates: &[Candidate],
        deadline: Instant,
        so_far: Fate,
    ) -> Answer {
        let request = &*case.request;
        let lookups = self.lookups(case, deadline);
        let sequence = Sequence {
            fails_closed: &|policy| fails_closed(policy, &self.flags),
            deadline: Some(deadline.into_std()),
            ..Sequence::new(&*lookups, &case.settings.engine)
        };
        let start = Instant::now();
        let decision = sequence.admit(case.rounds(), request, candidates);
        let took = start.elapsed();

        // The mutating round has validations only if pinning an image denies the request.
        let told = if decision.validations.is_empty() {
            &decision.mutations
        } else {
            &decision.validations
        };
        if case.caller == Caller::ApiServer {
            outcomes::count(&self.context.cluster, &decision.mutations, request, took);
            outcomes::count(&self.context.cluster, &decision.validations, request, took);
            self.publish(
                case,
                candidates,
                told,
                if decision.denied { Fate::Blocked } else { so_far },
            );
        }
        let blocking = || told.iter().filter(|outcome| sequence.blocks(outcome));
        match blocking().next() {
            Some(fault) if fault.rule.action() == Action::Mutate => {
                Answer::deny(denial::of_mutation(fault))
            }
            Some(_) if blocking().all(|it| it.policy.kind().wording == Wording::ByPolicy) => {
                Answer::deny(denial::of_policies(blocking()))
            }
            Some(_) => {
                let enforced = told.iter().filter(|outcome| outcome.enforced);
                Answer::deny(denial::of_validation(&outcomes::subject(request), enforced))
            }
            None => {
                let patch = Some(decision.patch(&request.object)).filter(|it| !it.is_empty());
                let patch = patch.and_then(|patch| serde_json::to_string(&patch).ok());
                Answer {
                    denial: None,
                    patch,
                    exposure: decision.exposure,
                    warnings: warnings(told),
                }
            }
        }
    }

    /// Hands the results to Events and reports, which are written after the answer.
    fn publish(
        &self,
        Case { request, settings, .. }: &Case,
        candidates: &[Candidate],
        outcomes: &[Outcome],
        fate: Fate,
    ) {
        outcomes::announce(&self.context.events, settings, outcomes, request, fate);
        let stored = matches!(request.operation, Operation::Create | Operation::Update)
            && request.sub_resource.is_empty();
        let Some(reporter) =
            self.reporter.as_ref().filter(|_| stored && fate == Fate::Passed && !request.dry_run)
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

pub(super) fn is_exempt(request: &Request, settings: &Settings, lookups: &dyn Lookups) -> bool {
    // Judging our own intermediate objects could make more of them without end.
    let intermediate = request.kind.group == "reports.kyverno.io"
        || request.kind.group == "kyverno.io" && request.kind.kind == "UpdateRequest";
    // If the roles cannot be read, the user is not exempt.
    let by_role = |user| lookups.roles(user).is_ok_and(|roles| settings.excludes_roles(&roles));
    let by_user =
        |user| settings.excludes_user(user) || settings.excludes_any_role() && by_role(user);
    intermediate || settings.filters(request) || request.user_info.as_ref().is_some_and(by_user)
}

fn by_policy<'a, 'b>(candidates: &'b [Candidate<'a>]) -> impl Iterator<Item = &'b [Candidate<'a>]> {
    candidates.chunk_by(|a, b| std::ptr::eq(a.policy, b.policy))
}

fn warnings(outcomes: &[Outcome]) -> Vec<String> {
    let warns = |outcome: &&Outcome| match outcome.verdict {
        // An error that would have denied the request but for the failure policy Ignore.
        Verdict::Error if outcome.would_block() => true,
        Verdict::Fail | Verdict::Error => outcome.policy.settings().emit_warning,
        Verdict::Pass => {
            outcome.policy.settings().emit_warning && outcome.rule.action() == Action::Mutate
        }
        Verdict::Skip => false,
    };
    let text = |outcome: &Outcome| {
        if outcome.policy.kind().wording == Wording::ByPolicy {
            return denial::of_policy(outcome);
        }
        format!("policy {}.{}: {}", outcome.policy.name(), outcome.rule.name(), outcome.message)
    };
    outcomes.iter().filter(warns).map(text).collect()
}
