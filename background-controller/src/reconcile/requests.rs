//! Serves UpdateRequests.

use std::time::Duration;

use cluster::Resource;
use plan::{
    Active, Failure, FailureKind,
    request::{Confirmation, RECORD, Stage, UpdateRequest},
};
use policy_model::{ObjectRef, Operation, object};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    evidence::Reading,
    pass::{Pass, Waiting},
};

/// How long a request waits for a look at later ones, of which a busy trigger always has more.
const WAIT_FOR_LATER: Duration = Duration::from_secs(3);

/// What came of a unit's requests.
#[derive(Default)]
pub struct Served {
    /// Whether the rule has just been carried out, or tried.
    pub acted: bool,
    /// The request that a synchronized rule's objects stem from.
    pub record: Option<Waiting>,
    pub failures: Vec<Failure>,
}

impl Pass<'_> {
    fn own_path(&self, resource: Resource, name: &str) -> String {
        resource.path(&self.controller.context.namespace, name)
    }

    /// The unit's UpdateRequests that the watch has shown, oldest first.
    pub async fn update_requests(&self) -> Result<Vec<Waiting>, Failure> {
        let names = self.controller.index().facts(self.unit).requests.clone();
        let mut waiting = Vec::new();
        self.read_requests(names, &mut waiting).await.map(|()| waiting)
    }

    /// Adds those that still exist, and keeps the oldest first.
    pub async fn read_requests(
        &self,
        names: Vec<(String, Instant)>,
        waiting: &mut Vec<Waiting>,
    ) -> Result<(), Failure> {
        let client = &self.controller.context.home.client;
        for (name, seen) in names {
            let document = client.find(&self.own_path(Resource::update_requests(), &name)).await?;
            let mut entries = document.iter().flat_map(UpdateRequest::read);
            let Some(mut request) = entries.find(|it| self.unit.is(&it.rule, &it.trigger)) else {
                continue;
            };
            let mut parts = Vec::new();
            for name in request.part_names() {
                parts.extend(client.find(&self.own_path(Resource::secrets(), &name)).await?);
            }
            waiting.push(Waiting { is_whole: request.complete(&parts), request, seen });
        }
        waiting.sort_by(|a, b| a.request.admitted().cmp(b.request.admitted()));
        Ok(())
    }

    /// Acts on each request that took effect. One that fails holds up no other.
    pub async fn serve(
        &self,
        rule: &Active<'_>,
        waiting: Vec<Waiting>,
        reading: &Reading,
    ) -> Served {
        let mut served = Served::default();
        let trigger = reading.trigger.as_ref();
        let confirmations = self.confirm(&waiting, reading).await;
        // One that has come since the list was read may be the true author of what the trigger shows.
        let is_behind = self.has_later_request(&waiting);
        let stage = |(it, confirmation): (&Waiting, Confirmation)| match it.is_whole {
            true if is_behind
                && confirmation.may_have_rivals()
                && it.seen.elapsed() < WAIT_FOR_LATER =>
            {
                Stage::Wait
            }
            true if reading.is_ahead && confirmation == Confirmation::NotYet => Stage::Wait,
            true => it.request.stage(rule.synchronizes(), confirmation, trigger, it.seen.elapsed()),
            false => UpdateRequest::stage_without_parts(it.seen.elapsed()),
        };
        let stages: Vec<_> =
            waiting.iter().zip(confirmations).map(|it| (stage(it), it.1)).collect();
        let count = waiting.len();
        for (place, (waiting, (mut stage, confirmation))) in
            waiting.into_iter().zip(stages).enumerate()
        {
            let is_unconfirmed =
                confirmation == Confirmation::NotYet && !waiting.request.is_record();
            if stage == Stage::Act {
                // A synchronized rule never gives up its latest request.
                let never_gives_up = rule.synchronizes() && place + 1 == count;
                let acted = self
                    .act_on(rule, &waiting.request, trigger, never_gives_up, &mut served.acted)
                    .await;
                stage = acted.unwrap_or_else(|failure| {
                    let next =
                        if failure.nature == FailureKind::Final { Stage::Drop } else { Stage::Act };
                    served.failures.push(failure);
                    next
                });
            }
            let finished = match stage {
                Stage::Act => None,
                Stage::Wait => {
                    let pause = waiting
                        .seen
                        .elapsed()
                        .clamp(Duration::from_millis(20), Duration::from_secs(2));
                    self.controller.queue.add_after(self.unit.clone(), Default::default(), pause);
                    None
                }
                Stage::Keep => served.record.replace(waiting),
                // It waits until the trigger is lighter or gone, or the limit is raised.
                Stage::Drop if is_unconfirmed && reading.whole().is_err() => {
                    served.failures.extend(reading.whole().err());
                    None
                }
                Stage::Drop if waiting.is_whole => Some(waiting),
                Stage::Drop => {
                    let lost = format!("the Secrets of {} are missing", waiting.request.name());
                    served.failures.push(FailureKind::Final.because(lost));
                    Some(waiting)
                }
            };
            served.failures.extend(self.drop_requests(finished.as_slice()).await.err());
        }
        served
    }

    /// Returns whether the request is then kept or dropped.
    async fn act_on(
        &self,
        rule: &Active<'_>,
        waiting: &UpdateRequest,
        trigger: Option<&Value>,
        never_gives_up: bool,
        acted: &mut bool,
    ) -> Result<Stage, Failure> {
        let controller = self.controller;
        let name = waiting.name();
        let request = waiting.as_sent(rule.candidate.policy, trigger);
        let stored = trigger.filter(|_| request.operation != Operation::Delete).map(ObjectRef::of);
        let reference = stored.as_ref().unwrap_or(&waiting.trigger);
        let mut attempt =
            controller.index().resume(self.unit, name, waiting.admitted(), waiting.moment.clone());
        let result = self.act(rule, &request, reference, &mut attempt).await;
        let failing = attempt.began.elapsed();
        // Even after a success, since the request is served again if it cannot be deleted.
        controller.index().suspend(self.unit, name, attempt);
        let applied = !matches!(result, Ok(Some(_)));
        *acted |= applied;
        result.map_err(|failure| if never_gives_up { failure } else { failure.after(failing) })?;
        if !(applied && waiting.becomes_record(rule.synchronizes()) && trigger.is_some()) {
            return Ok(Stage::Drop);
        }
        let version = object::version(&waiting.stored);
        let mark =
            json!({ "metadata": { "resourceVersion": version, "labels": { RECORD: "true" } } });
        controller
            .context
            .home
            .client
            .merge(&self.own_path(Resource::update_requests(), name), &mark)
            .await?;
        Ok(Stage::Keep)
    }

    /// Deletes requests, unless another has joined one meanwhile.
    pub async fn drop_requests(&self, requests: &[Waiting]) -> Result<(), Failure> {
        let client = &self.controller.context.home.client;
        for Waiting { request, .. } in requests {
            if !self.controller.index().finish_request(request.name(), self.unit) {
                continue;
            }
            let path = self.own_path(Resource::update_requests(), request.name());
            match client.delete(&path, &request.stored, None).await {
                // The watch shows the newer version, which brings the unit back.
                Err(error) if error.code() == 409 => continue,
                deleted => deleted?,
            }
            // The garbage collector deletes any that are left.
            for name in request.part_names() {
                drop(
                    client
                        .delete(&self.own_path(Resource::secrets(), &name), &Value::Null, None)
                        .await,
                );
            }
        }
        Ok(())
    }
}
