//! Observes, plans and writes.

use plan::{Active, Cause, Demand, Failure, Kept, Observation, Read, Terms};
use policy_model::{Action, Exposure, MASK, ObjectRef, Request};
use tokio::time::Instant;

use super::{announce, pass::Pass, write::Done};
use crate::state::Attempt;

impl Pass<'_> {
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
        let mut room = self.controller.room.reserve(rule.id, rule.candidate.rule.clones()).await;
        let (demand, exposure) = self
            .controller
            .evaluate(request, &attempt.moment, |it| Demand::of(rule, request, trigger, it));
        let render = match &demand {
            Demand::Rendered(render) => render,
            Demand::Excepted(outcome) => {
                self.controller.reporter.report(trigger.clone(), "", [outcome]);
                return Ok(None);
            }
            _ => {
                return Failure::worst(demand.retry_reason(rule.terms())).map(|()| Some(demand));
            }
        };
        room.settle(render.weight());
        if rule.synchronizes() && self.controller.index().expect(self.unit, &render.sources) {
            self.controller.review.notify_one();
        }
        let done = self.converge(rule.terms(), &demand, exposure).await;
        announce::generated(self.controller, &render.outcome, request, trigger, &done.written);
        Failure::worst(done.failures).map(|()| None)
    }

    pub async fn converge(&self, terms: Terms, demand: &Demand<'_>, exposure: Exposure) -> Done {
        let controller = self.controller;
        let held = self.memory().held;
        let since = controller.index().facts(self.unit).orphaned_since.unwrap_or_else(Instant::now);
        let grace = controller.flags.orphan_grace_period.saturating_sub(since.elapsed());
        let rules = controller.rules();
        let is_in_force = |rule: &_| rules.contains(rule);
        let is_held = |object: &_| controller.index().is_owned(object);
        let mut observation =
            Observation::new(self.unit, terms, demand, &held, &controller.sealing.key);
        observation.is_key_new = controller.sealing.is_new();
        observation.is_steady = self.is_steady;
        observation.is_held = &is_held;
        observation.cause = self.cause;
        observation.grace_is_over = grace.is_zero();
        observation.kinds = controller.ledgers.kinds(&self.unit.rule.policy).await;
        observation.is_in_force = &is_in_force;
        observation.guest = controller.context.cluster.guest();
        observation.copy_limit = controller.flags.max_saved_copy_bytes;
        // Two workers must not both find room for the last copy that fits.
        let mut saving_copy = None;
        while let reads = observation.unread()
            && !reads.is_empty()
        {
            for read in reads {
                match read {
                    Read::Object(object) => {
                        observation.saw_object(&object, controller.read(&object).await)
                    }
                    Read::Copies(namespace) => {
                        if saving_copy.is_none() {
                            saving_copy = Some(controller.saving_copy.lock().await);
                        }
                        let parts = controller.copies_of(&namespace).await;
                        observation.saw_copies(namespace, parts);
                    }
                }
            }
        }
        let plan = observation.plan();
        let is_deferred = plan.kept.iter().any(|(_, why)| *why == Kept::ForNow);
        let mut done =
            Done { is_deferred, ..self.carry_out(plan, terms.lifecycle, exposure).await };
        if matches!(demand, Demand::Rendered(render) if render.has_secret_names) {
            let told =
                format!("an object or source whose name comes from a Secret's value: {MASK}");
            done.failures.iter_mut().for_each(|failure| failure.message.clone_from(&told));
        }
        // A look that failed has not shown that the orphans are wanted again.
        let stays = is_deferred || !done.failures.is_empty() && grace.is_zero();
        controller.index().facts(self.unit).orphaned_since = stays.then_some(since);
        if is_deferred {
            controller.queue.add_after(self.unit.clone(), self.cause | Cause::RENDER, grace);
        }
        done
    }
}
