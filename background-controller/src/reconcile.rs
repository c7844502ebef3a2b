//! Brings about what one rule calls for, for one trigger.

use std::{sync::Arc, time::Duration};

use cluster::{generated::identity, handover};
use policy_model::{Action, ObjectRef, Request, Verdict};
use serde_json::Value;

use crate::{
    announce,
    controller::{Controller, Failure},
    index::{Owned, Unit, key},
    ledger::resource_key,
    observe::{self, stored_operation},
    plan::Active,
    queue::Cause,
};

/// Failures with a lasting cause after which work that only a request asked for is given up.
pub const MAX_ATTEMPTS: u32 = 12;
const MAX_BACKOFF: Duration = Duration::from_secs(60);

/// One look at one unit.
pub struct Pass<'a> {
    pub controller: &'a Controller,
    pub unit: &'a Arc<Unit>,
    pub cause: Cause,
    /// How many looks before this one failed in a row.
    pub failures: u32,
}

/// One worker.
pub async fn work(controller: Arc<Controller>) {
    loop {
        let (unit, cause) = controller.queue.next().await;
        // This enters the unit in the index, so that a change of its trigger during the pass is not dropped.
        let failures = controller.index().facts(&unit).failures;
        let edited = controller.edited.borrow().contains(&unit.rule);
        let plan = controller.plan();
        let pass = Pass { controller: &controller, unit: &unit, cause, failures };
        let rule = plan.active(&unit.rule).filter(|_| !edited);
        let result = match &rule {
            Some(rule) => pass.run(rule).await,
            None if plan.rules.contains_key(&unit.rule) => {
                pass.again(Duration::from_secs(1));
                Ok(())
            }
            None => pass.retire().await,
        };
        let hopeless = |failure: &Failure| {
            !failure.passing
                && failures >= MAX_ATTEMPTS
                && rule.is_some_and(|rule| !rule.synchronizes())
        };
        let retried = result.as_ref().is_err_and(|failure| !hopeless(failure));
        announce::attempt(&pass, rule.as_ref(), &result, retried);
        if retried {
            pass.again(backoff(failures));
        }
        let mut index = controller.index();
        index.facts(&unit).failures = if retried { failures + 1 } else { 0 };
        index.tidy(&unit);
        controller.queue.finish(&unit);
    }
}

pub fn backoff(attempts: u32) -> Duration {
    Duration::from_millis(200).saturating_mul(2u32.saturating_pow(attempts)).min(MAX_BACKOFF)
}

impl Pass<'_> {
    pub fn again(&self, delay: Duration) {
        self.controller.queue.add_after(self.unit.clone(), self.cause, delay);
    }

    pub fn objects(&self) -> Vec<Owned> {
        self.controller.index().objects(self.unit)
    }

    async fn run(&self, rule: &Active<'_>) -> Result<(), Failure> {
        let waiting = self.update_requests().await?;
        let objects = self.objects();
        let doubtful = objects.iter().any(|owned| !owned.is_verified());
        let follows = rule.synchronizes() && (self.cause.render || doubtful);
        if !(follows || self.cause.counts || waiting.iter().any(|it| !it.is_record())) {
            return Ok(());
        }
        let trigger = self.controller.read(&self.unit.trigger).await?;
        let served = self.serve(rule, waiting, trigger.as_ref()).await;
        let Some(trigger) = trigger else {
            self.forget_needs();
            let doomed = objects
                .into_iter()
                .filter(|owned| rule.synchronizes() && !owned.outlives_trigger)
                .collect();
            if self.remove(doomed, self.cause.witnessed).await? {
                self.drop_requests(served.record.as_slice()).await?;
            }
            return served.result;
        };
        let started = served.record.is_some()
            || self.controller.index().get(self.unit).is_some_and(|it| it.is_started());
        // What reads the clock or `random` renders anew each time, so it does so only for a reason.
        let tampered = objects.iter().any(|owned| owned.verified != 0 && !owned.is_verified());
        let steady = rule.candidate.needs.clock && started && !tampered;
        let going = trigger.pointer("/metadata/deletionTimestamp").is_some();
        if !(served.acted || steady || going) && (self.cause.counts || follows && started) {
            let request = match &served.record {
                Some(record) => record.over(&trigger),
                None => self.as_request(rule, &trigger)?,
            };
            self.follow(rule, &request, &trigger, served.record.is_some()).await?;
        }
        served.result
    }

    fn as_request(&self, rule: &Active<'_>, trigger: &Value) -> Result<Request, Failure> {
        let resource = self.controller.resource(&self.unit.trigger)?;
        Ok(Request {
            operation: stored_operation(rule, &resource),
            ..Request::for_stored(&(&resource).into(), trigger.clone())
        })
    }

    /// Acts on a stored trigger, and removes its objects if it has stopped calling for them.
    async fn follow(
        &self,
        rule: &Active<'_>,
        request: &Request,
        trigger: &Value,
        recorded: bool,
    ) -> Result<(), Failure> {
        // Without the record of its request, such a rule cannot be evaluated as it was.
        let knows_enough = recorded || self.cause.counts || !rule.candidate.needs.request();
        let visible = recorded || self.controller.is_visible(rule, request);
        let applies = |interest: &policy_model::Interest| interest.covers(request);
        if !(knows_enough && visible && rule.candidate.rule.interests().iter().any(applies)) {
            return Ok(());
        }
        if self.act(rule, request, &ObjectRef::of(trigger)).await? {
            return Ok(());
        }
        self.forget_needs();
        if rule.synchronizes()
            && (recorded || handover::is_watched(&rule.candidate))
            && self.trigger_is_to_blame(rule, trigger)
        {
            self.remove(self.objects(), true).await?;
        }
        Ok(())
    }

    /// Whether it is a change of the trigger that made the rule stop applying. Unless a watch saw
    /// one, that is known only if the rule reads nothing else and is older than the change.
    fn trigger_is_to_blame(&self, rule: &Active<'_>, trigger: &Value) -> bool {
        let needs = rule.candidate.rule.gate_needs();
        let edited = self
            .controller
            .resource(&self.unit.trigger)
            .ok()
            .and_then(|it| rule.record.edited.get(&resource_key(&it)));
        self.cause.trigger_changed
            || !(needs.outside || needs.namespace || needs.clock)
                && edited.is_some_and(|at| observe::version(trigger) > *at)
    }

    /// Carries the rule out for a request. Returns false if it does not match or its preconditions fail.
    pub async fn act(
        &self,
        rule: &Active<'_>,
        request: &Request,
        trigger: &ObjectRef,
    ) -> Result<bool, Failure> {
        if rule.candidate.rule.action() == Action::MutateExisting {
            return self.mutate(rule, request).await.map(|()| true);
        }
        let (generation, secrets) =
            self.controller.evaluate(request, |it| (it.generate(&rule.candidate), it.secrets()));
        let Some(generation) = generation else { return Ok(false) };
        let outcome = &generation.outcome;
        if rule.synchronizes() && outcome.verdict != Verdict::Skip {
            self.note_sources(&generation.sources);
        }
        match outcome.verdict {
            _ if !outcome.exceptions.is_empty() => {
                self.controller.reporter.report(trigger.clone(), "", [outcome]);
                return Ok(true);
            }
            Verdict::Skip => return Ok(false),
            Verdict::Error | Verdict::Fail => {
                // The render is incomplete, but a source that it missed is proven gone.
                let missing: Vec<_> = generation.missing_sources.iter().map(key).collect();
                let mut bereft = self.objects();
                bereft.retain(|owned| {
                    rule.synchronizes() && owned.source.is_some_and(|it| missing.contains(&it))
                });
                self.remove(bereft, self.cause.witnessed).await?;
                return Err(Failure::lasting(&*outcome.message));
            }
            Verdict::Pass => {}
        }

        let written = self.write_all(rule, &generation, request, trigger).await;
        written.map_err(|failure| failure.without(&secrets))?;
        if !rule.synchronizes() {
            return generation.missing_sources.first().map_or(Ok(true), |it| {
                Err(Failure::lasting(format!("the source {it} does not exist")))
            });
        }
        let rendered: Vec<_> =
            generation.objects.iter().map(|it| ObjectRef::of(&it.object)).collect();
        let mut dropped = self.objects();
        dropped.retain(|owned| !rendered.iter().any(|it| identity(it) == identity(&owned.object)));
        // Taking a kind out of a rule spares its clones, as removing the rule would.
        if rule.candidate.rule.lifecycle().is_some_and(|it| it.orphans_clones)
            && !self.cause.trigger_changed
        {
            let still_cloned = |kind: &str| generation.sources.iter().any(|it| it.kind == kind);
            dropped.retain(|owned| owned.source.is_none() || still_cloned(&owned.object.kind));
        }
        // A clone may be restored from backup before its source is.
        let certain = self.cause.witnessed || dropped.iter().all(|owned| owned.source.is_none());
        self.remove(dropped, certain).await.map(|_| true)
    }

    fn note_sources(&self, sources: &[ObjectRef]) {
        let mut index = self.controller.index();
        index.facts(self.unit).sources = sources.to_vec();
        for source in sources {
            if index.source_kinds.insert((source.api_version.clone(), source.kind.clone())) {
                self.controller.review.notify_one();
            }
        }
    }

    /// The unit no longer waits for a source, or for another's object.
    pub fn forget_needs(&self) {
        let mut index = self.controller.index();
        let facts = index.facts(self.unit);
        (facts.sources, facts.contends) = (Vec::new(), false);
    }
}

/// Whether the API server refused a write because its namespace is going.
pub fn is_namespace_closing(error: &cluster::Error) -> bool {
    error.code() == 403 && error.to_string().contains("because it is being terminated")
}
