//! Carries a plan out, and remembers what it has shown.

use std::time::Duration;

use cluster::{Error, Resource};
use plan::{
    Cause, Claim, Failure, FailureKind, Held, MANAGER, Plan, Reason, Scaling, Step, Write,
    identity, version,
};
use policy_model::{Exposure, Lifecycle, ObjectRef};
use serde_json::Value;
use tokio::time::Instant;

use super::{
    announce,
    pass::{Pass, backoff},
    refusal,
};

/// Repairs closer together than this count as a fight with another controller.
const FIGHT_WINDOW: Duration = Duration::from_secs(90);
/// Repairs that are made without delay.
const PROMPT_REPAIRS: u32 = 5;

/// A new object's status is often written at once, which gets in the way of its seal.
const SEAL_ATTEMPTS: usize = 3;

/// What came of a plan.
#[derive(Default)]
pub struct Done {
    /// The objects that were created or changed.
    pub written: Vec<ObjectRef>,
    /// Whether a deletion waits for the grace period.
    pub is_deferred: bool,
    pub failures: Vec<Failure>,
}

impl Pass<'_> {
    pub async fn carry_out(&self, plan: Plan, lifecycle: Lifecycle, exposure: Exposure) -> Done {
        let Plan { kinds, steps, failures, verified, forgotten, contenders, kept: _ } = plan;
        let mut done = Done { failures, ..Done::default() };
        if !kinds.is_empty() {
            let policy = &self.unit.rule.policy;
            if let Err(error) =
                self.controller.ledgers.edit(policy, |it| it.kinds.extend(kinds)).await
            {
                done.failures.push(error.into());
                return done;
            }
            self.controller.review.notify_one();
        }
        {
            let mut index = self.controller.index();
            for object in &forgotten {
                index.disown(self.unit, object);
                // One that is kept for want of a seal tells no watch that it is free.
                for rival in index.contenders(object) {
                    self.controller.queue.add(rival, Cause::RENDER);
                }
            }
            contenders.iter().for_each(|(unit, object)| index.contend(unit, object));
            for held in verified.into_iter().filter(|_| lifecycle.synchronize) {
                index.own(self.unit, held);
            }
        }
        for step in steps.iter().filter(|step| !self.is_fighting(step)) {
            let stored = match self.take(step, lifecycle, exposure).await {
                Ok(stored) => stored,
                Err(failure) => {
                    done.failures.push(failure.about(&step.object));
                    continue;
                }
            };
            announce::stepped(self, step);
            let Some(stored) = stored else {
                self.controller.index().disown(self.unit, &step.object);
                continue;
            };
            if let Claim::Ours(ownership, standing) =
                Claim::of(&stored, &self.controller.sealing.key)
                && lifecycle.synchronize
            {
                let held = Held::new(&ownership, standing, &stored);
                // One whose seal is not complete is looked at again when its watch shows it.
                let is_done = self.controller.sealing.key.is_complete(&stored);
                self.controller
                    .index()
                    .own(self.unit, if is_done { held.verified() } else { held });
            }
            // The API server may have found that an update changes nothing.
            let is_unchanged = |write: &Write| matches!(write, Write::Update { object, .. } if version(object) == version(&stored));
            if step.reason != Reason::Orphaned && !step.writes.iter().any(is_unchanged) {
                done.written.push(ObjectRef::of(&stored));
            }
        }
        done
    }

    /// Returns the object as it is stored afterwards.
    async fn take(
        &self,
        step: &Step,
        lifecycle: Lifecycle,
        exposure: Exposure,
    ) -> Result<Option<Value>, Failure> {
        let resource = self.controller.resource(&step.object)?;
        // An unsynchronized rule may not update, and never deletes.
        let send = async |write: &Write| match lifecycle.synchronize {
            true => self.send_and_seal(&resource, &step.object, write, MANAGER).await,
            false => self.send(&resource, &step.object, write, MANAGER).await,
        };
        let mut result = Ok(None);
        for write in &step.writes {
            result = send(write).await;
            match (&result, write) {
                (Err(refusal), Write::Update { .. })
                    if step.falls_back_on(refusal.code(), &refusal.to_string()) =>
                {
                    for write in &step.if_immutable {
                        result = send(write).await;
                        if result.is_err() {
                            break;
                        }
                    }
                }
                (Err(_), _) => break,
                (Ok(_), _) => {}
            }
        }
        match result {
            Err(error)
                if error.is_namespace_terminating() && matches!(step.reason, Reason::Absent) =>
            {
                Ok(None)
            }
            result => result.map_err(|error| {
                let mut failure = refusal::failure(error, &step.object, exposure);
                // The policy is sound, but the stored object cannot become what it says.
                if failure.nature == FailureKind::Lasting && step.reason != Reason::Absent {
                    failure.nature = FailureKind::Blocked;
                }
                failure
            }),
        }
    }

    /// Makes a write, and then completes its seal.
    pub async fn send_and_seal(
        &self,
        resource: &Resource,
        target: &ObjectRef,
        write: &Write,
        manager: &str,
    ) -> Result<Option<Value>, Error> {
        let mut stored = self.send(resource, target, write, manager).await?;
        for _ in 0..SEAL_ATTEMPTS {
            let Some(written) = &stored else { break };
            let Some(reseal) = self.controller.sealing.key.reseal(write, written) else { break };
            // The first write stands whatever comes of this one, which the next look makes up for.
            match self.send(resource, target, &reseal, manager).await {
                Ok(sealed) => return Ok(sealed),
                Err(error) if error.code() == 409 => {}
                Err(_) => break,
            }
            match self.controller.read(target).await {
                Ok(Some(latest)) if plan::differs_only_in_status(written, &latest) => {
                    stored = Some(latest)
                }
                _ => break,
            }
        }
        Ok(stored)
    }

    async fn send(
        &self,
        resource: &Resource,
        target: &ObjectRef,
        write: &Write,
        manager: &str,
    ) -> Result<Option<Value>, Error> {
        let controller = self.controller;
        let client = &self.controller.context.client;
        let collection = resource.path(&target.namespace, "");
        let path = resource.path(&target.namespace, &target.name);
        let unless_it_exists = |created: Result<Value, Error>| match created {
            Err(error) if error.code() != 409 => Err(error),
            _ => Ok(None),
        };
        let catalog = controller.context.discovery.current();
        let scale = catalog.by_plural(&resource.group, &format!("{}/scale", resource.plural));
        let scaling = scale.map_or(Scaling::Impossible, |_| Scaling::Possible);
        match &controller.sealing.key.sealed(write, client.server_time(), scaling) {
            Write::Save(part) => {
                let copies = Resource::holding(part).path(&controller.context.namespace, "");
                unless_it_exists(controller.context.home.client.create(&copies, part).await)
            }
            Write::Create { object, apply: false } => {
                // It is the default, but a guest's webhook knows our writes only if they state it.
                let stated =
                    controller.context.guest.as_ref().map(|_| format!("?fieldManager={manager}"));
                client.create(&(collection + &stated.unwrap_or_default()), object).await.map(Some)
            }
            Write::Create { object, apply: true } => {
                // An apply ignores the version if it creates, and otherwise fails on this one.
                let mut object = object.clone();
                policy_model::document::overlay(
                    &mut object,
                    &serde_json::json!({ "metadata": { "resourceVersion": "1" } }),
                );
                client.apply(&path, manager, &object).await.map(Some)
            }
            Write::Update { object, apply: false } => {
                client.replace(&format!("{path}?fieldManager={manager}"), object).await.map(Some)
            }
            Write::Update { object, apply: true } => {
                client.apply(&path, manager, object).await.map(Some)
            }
            Write::DryRunCreate(object) => unless_it_exists(
                client
                    .create(&format!("{collection}?dryRun=All&fieldManager={manager}"), object)
                    .await,
            ),
            Write::Delete(seen) => {
                client.delete(&path, seen, Some("Background")).await.map(|()| None)
            }
        }
    }

    /// Whether to put a repair off, because another controller keeps undoing ours.
    fn is_fighting(&self, step: &Step) -> bool {
        let mut index = self.controller.index();
        let facts = index.facts(self.unit);
        let tampered =
            |it: &Held| identity(&it.object) == identity(&step.object) && it.is_tampered();
        if self.cause.render || step.deletes() || !facts.objects.iter().any(tampered) {
            return false;
        }
        let (count, last) = facts
            .repairs
            .filter(|(_, last)| last.elapsed() < FIGHT_WINDOW)
            .unwrap_or((0, Instant::now()));
        let allowance =
            PROMPT_REPAIRS.saturating_mul(facts.objects.len().try_into().unwrap_or(u32::MAX));
        let pause = count.checked_sub(allowance).map_or(Duration::ZERO, backoff);
        let pause = pause.saturating_sub(last.elapsed());
        if pause.is_zero() {
            facts.repairs = Some((count.saturating_add(1), Instant::now()));
        } else {
            self.again(pause);
        }
        !pause.is_zero()
    }
}
