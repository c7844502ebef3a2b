//! Observes one rule for one trigger, and has its plan carried out.

use std::{sync::Arc, time::Duration};

use futures::TryStreamExt;
use plan::{Active, Cause, Demand, Failure, Kept, Memory, Observation, Read, Unit, copies};
use policy_model::{Action, Lifecycle, ObjectRef, Request, Served};
use serde_json::Value;
use tokio::time::Instant;

use crate::{
    announce,
    controller::Controller,
    index::{Attempt, STORED},
};

const MAX_BACKOFF: Duration = Duration::from_secs(60);

/// One look at one unit.
pub struct Pass<'a> {
    pub controller: &'a Controller,
    pub unit: &'a Arc<Unit>,
    pub cause: Cause,
    /// How many looks before this one failed in a row.
    pub failures: u32,
}

/// What came of a plan.
#[derive(Default)]
pub struct Done {
    /// The objects that were created or changed.
    pub written: Vec<ObjectRef>,
    /// Whether a deletion waits for the grace period.
    pub is_deferred: bool,
    pub failures: Vec<Failure>,
}

/// One worker.
pub async fn work(controller: Arc<Controller>) {
    loop {
        let (unit, cause) = controller.queue.next().await;
        // This enters the unit in the index, so that a change of its trigger during the pass is not dropped.
        let failures = controller.index().facts(&unit).failures;
        let edited = controller.edited.borrow().contains(&unit.rule);
        let rules = controller.rules();
        let pass = Pass { controller: &controller, unit: &unit, cause, failures };
        let rule = rules.active(&unit.rule).filter(|_| !edited);
        let result = match &rule {
            Some(rule) => pass.run(rule).await,
            None if rules.contains(&unit.rule) => {
                pass.again(Duration::from_secs(1));
                Ok(())
            }
            None => pass.retire().await,
        };
        let may_give_up = rule.is_some_and(|rule| !rule.synchronizes());
        let retried = result.as_ref().is_err_and(|it| !(may_give_up && it.is_hopeless(failures)));
        announce::attempt(&pass, rule.as_ref(), &result, retried);
        if retried {
            pass.again(backoff(failures));
        }
        controller.index().finish(&unit, retried);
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

    pub fn memory(&self) -> Memory {
        self.controller.index().memory(self.unit)
    }

    async fn run(&self, rule: &Active<'_>) -> Result<(), Failure> {
        let waiting = self.update_requests().await?;
        if !rule.is_due(self.cause, &self.memory())
            && waiting.iter().all(|it| it.request.is_record())
        {
            return Ok(());
        }
        let trigger = self.controller.read(&self.unit.trigger).await?;
        let served = self.serve(rule, waiting, trigger.as_ref()).await;
        let followed = match &trigger {
            Some(_) if served.acted => Ok(()),
            Some(trigger) => {
                self.follow(rule, trigger, served.record.as_ref().map(|it| &it.request)).await
            }
            None => {
                self.wind_up(rule.lifecycle(), &Demand::TriggerGone, served.record.as_slice()).await
            }
        };
        Failure::worst(served.failures.into_iter().chain(followed.err()))
    }

    /// Acts on the stored trigger.
    async fn follow(
        &self,
        rule: &Active<'_>,
        trigger: &Value,
        record: Option<&plan::request::UpdateRequest>,
    ) -> Result<(), Failure> {
        let kind = Served::from(&self.controller.resource(&self.unit.trigger)?);
        let (stored, memory) = ((&kind, trigger), self.memory());
        let request = self
            .controller
            .with_engine(|engine| rule.request_for(stored, record, (self.cause, &memory), engine));
        let Some(request) = request else { return Ok(()) };
        let revision = plan::revision(rule.candidate.policy);
        let mut attempt = self.controller.index().resume(self.unit, STORED, &revision, None);
        let result = match self.act(rule, &request, &ObjectRef::of(trigger), &mut attempt).await {
            Ok(Some(unmatched)) => {
                let demand = rule.blame(unmatched, stored, record.is_some(), self.cause);
                self.wind_up(rule.lifecycle(), &demand, &[]).await
            }
            acted => acted.map(drop),
        };
        if result.is_err() {
            self.controller.index().suspend(self.unit, STORED, attempt);
        }
        result
    }

    /// Carries the rule out for a request. If it does not apply, returns what that proves.
    pub async fn act<'r>(
        &self,
        rule: &Active<'r>,
        request: &Request,
        trigger: &ObjectRef,
        attempt: &mut Attempt,
    ) -> Result<Option<Demand<'r>>, Failure> {
        if rule.candidate.rule.action() == Action::MutateExisting {
            return self.mutate(rule, request, attempt).await.map(|()| None);
        }
        let (demand, secrets) = self
            .controller
            .evaluate(request, &attempt.moment, |it| Demand::of(rule, request, trigger, it));
        let render = match &demand {
            Demand::Rendered(render) => render,
            Demand::Excepted(outcome) => {
                self.controller.reporter.report(trigger.clone(), "", [outcome]);
                return Ok(None);
            }
            _ => return Ok(Some(demand)),
        };
        if rule.synchronizes() && self.controller.index().expect(self.unit, &render.sources) {
            self.controller.review.notify_one();
        }
        let done = self.converge(rule.lifecycle(), &demand).await;
        announce::generated(self.controller, &render.outcome, request, trigger, &done.written);
        announce::without(&secrets, Failure::worst(done.failures)).map(|()| None)
    }

    /// Lets go of the unit's objects as far as the demand proves, and then of these requests.
    pub async fn wind_up(
        &self,
        lifecycle: Lifecycle,
        demand: &Demand<'_>,
        requests: &[crate::requests::Waiting],
    ) -> Result<(), Failure> {
        self.controller.index().expect(self.unit, &[]);
        let done = self.converge(lifecycle, demand).await;
        Failure::worst(done.failures)?;
        if done.is_deferred { Ok(()) } else { self.drop_requests(requests).await }
    }

    /// Observes, plans and writes.
    async fn converge(&self, lifecycle: Lifecycle, demand: &Demand<'_>) -> Done {
        let (controller, held) = (self.controller, self.memory().held);
        let since = controller.index().facts(self.unit).orphaned_since.unwrap_or_else(Instant::now);
        let grace = controller.flags.orphan_grace_period.saturating_sub(since.elapsed());
        let rules = controller.rules();
        let is_in_force = |rule: &_| rules.contains(rule);
        let mut observation = Observation::new(self.unit, lifecycle, demand, &held);
        observation.cause = self.cause;
        observation.grace_is_over = grace.is_zero();
        observation.kinds = controller.ledgers.kinds(&self.unit.rule.policy).await;
        observation.is_in_force = &is_in_force;
        observation.copy_limit = controller.flags.max_saved_copy_bytes;
        // Two workers must not both find room for the last copy that fits.
        let mut shelving = None;
        while let reads = observation.unread()
            && !reads.is_empty()
        {
            for read in reads {
                match read {
                    Read::Object(object) => {
                        observation.saw_object(&object, controller.read(&object).await)
                    }
                    Read::Copies(namespace) => {
                        if shelving.is_none() {
                            shelving = Some(controller.shelving.lock().await);
                        }
                        let parts = controller.copies_of(&namespace).await;
                        observation.saw_copies(namespace, parts);
                    }
                }
            }
        }
        let plan = observation.plan();
        let is_deferred = plan.kept.iter().any(|(_, why)| *why == Kept::ForNow);
        let done = Done { is_deferred, ..self.carry_out(plan, lifecycle).await };
        // A look that failed has not shown that the orphans are wanted again.
        let stays = is_deferred || !done.failures.is_empty() && grace.is_zero();
        controller.index().facts(self.unit).orphaned_since = stays.then_some(since);
        if is_deferred {
            controller.queue.add_after(self.unit.clone(), self.cause | Cause::RENDER, grace);
        }
        done
    }
}

impl Controller {
    async fn copies_of(&self, namespace: &str) -> Result<Vec<Value>, Failure> {
        let mut parts = Vec::new();
        for resource in [cluster::Resource::config_maps(), cluster::Resource::secrets()] {
            let query = self.context.client.query(&resource).namespace(&self.context.namespace);
            let listed = query.labels(&copies::selector(Some(namespace))).metadata_only().list();
            parts.extend(listed.try_collect::<Vec<_>>().await?);
        }
        Ok(parts)
    }
}
