//! Takes units from the queue, and looks at the requests and the trigger of each.

mod announce;
mod converge;
mod evidence;
mod mutate;
mod pass;
mod refusal;
mod requests;
mod retire;
mod write;

use std::{sync::Arc, time::Duration};

use cluster::Snapshot;
use plan::{Active, Demand, Failure, FailureKind, request::UpdateRequest};
use policy_model::{ObjectRef, Served};
use serde_json::Value;

use self::pass::{Pass, backoff};
use crate::state::{Controller, STORED};

/// One worker.
pub async fn work(controller: Arc<Controller>) {
    loop {
        let (unit, cause) = controller.queue.next().await;
        // Requests bear each other out, and a record holds objects in place. Half a list would lose both.
        _ = controller.is_listing_requests.subscribe().wait_for(|it| !it).await;
        // This enters the unit in the index, so that a change of its trigger during the pass is not dropped.
        let failures = controller.index().facts(&unit).failures;
        let edited = controller.edited.borrow().contains(&unit.rule);
        let rules = controller.rules();
        let pass = Pass { controller: &controller, unit: &unit, cause, failures, is_steady: false };
        let rule = rules.active(&unit.rule).filter(|_| !edited);
        let result = match &rule {
            Some(rule) => pass.run(rule, &rules.snapshot).await,
            None if rules.contains(&unit.rule) => {
                pass.again(Duration::from_secs(1));
                Ok(())
            }
            None => pass.retire().await,
        };
        let retried = result.as_ref().is_err_and(|it| it.nature != FailureKind::Final);
        announce::attempt(&pass, rule.as_ref(), &result, retried);
        if retried {
            pass.again(backoff(failures));
        }
        controller.index().finish(&unit, retried);
        controller.queue.finish(&unit);
    }
}

impl Pass<'_> {
    async fn run(&self, rule: &Active<'_>, snapshot: &Snapshot) -> Result<(), Failure> {
        let mut waiting = self.update_requests().await?;
        if !rule.is_due(self.cause, &self.memory())
            && waiting.iter().all(|it| it.request.is_record())
        {
            return Ok(());
        }
        let Controller { context, exceptions, queue, .. } = self.controller;
        let taken_up = (snapshot, rule.candidate.policy);
        exceptions
            .check(context, taken_up, &self.unit.trigger.namespace, queue.added(self.unit))
            .await?;
        let reading = self.read_trigger(&mut waiting).await?;
        let served = self.serve(rule, waiting, &reading).await;
        let followed = match &reading.trigger {
            Some(_) if served.acted => Ok(()),
            Some(trigger) => {
                self.follow(rule, trigger, served.record.as_ref().map(|it| &it.request)).await
            }
            None => {
                self.release(rule.terms(), &Demand::TriggerGone, served.record.as_slice()).await
            }
        };
        Failure::worst(served.failures.into_iter().chain(followed.err()))
    }

    /// Acts on the stored trigger.
    async fn follow(
        &self,
        rule: &Active<'_>,
        trigger: &Value,
        record: Option<&UpdateRequest>,
    ) -> Result<(), Failure> {
        let kind = Served::from(&self.controller.resource(&self.unit.trigger)?);
        let stored = (&kind, trigger);
        let memory = self.memory();
        let request = self.controller.with_engine(&self.unit.trigger.namespace, |engine| {
            rule.request_for(stored, record, (self.cause, &memory), engine)
        });
        let Some(request) = request else { return Ok(()) };
        let moment = record.and_then(|it| it.moment.clone());
        let revision = plan::revision(rule.candidate.policy);
        let mut attempt = self.controller.index().resume(self.unit, STORED, &revision, moment);
        let pass = Pass { is_steady: rule.is_steady(record, &memory), ..*self };
        let result = match pass.act(rule, &request, &ObjectRef::of(trigger), &mut attempt).await {
            Ok(Some(unmatched)) => {
                let demand = unmatched.blame(rule, stored, record.is_some(), self.cause);
                pass.release(rule.terms(), &demand, &[]).await
            }
            acted => acted.map(drop),
        };
        let Err(failure) = result else { return Ok(()) };
        let failing = attempt.began.elapsed();
        self.controller.index().suspend(self.unit, STORED, attempt);
        Err(if rule.synchronizes() { failure } else { failure.after(failing) })
    }
}
