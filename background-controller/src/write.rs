//! Creates, adopts and repairs generated objects.

use std::time::Duration;

use cluster::{
    Resource,
    generated::{Claim, Ownership, drift, identity, marked},
    object,
};
use policy_model::{Generation, ObjectRef, Operation, Request};
use serde_json::Value;
use tokio::time::Instant;

use crate::{
    announce,
    controller::Failure,
    index::{Owned, Unit},
    plan::Active,
    reconcile::{Pass, backoff, is_namespace_closing},
};

/// Repairs closer together than this count as a fight with another controller.
const CALM: Duration = Duration::from_secs(90);
/// Repairs that are made without delay.
const PROMPT_REPAIRS: u32 = 5;

impl Pass<'_> {
    /// Makes every object of a render exist. One that fails holds up no other.
    pub async fn write_all(
        &self,
        rule: &Active<'_>,
        generation: &Generation<'_>,
        request: &Request,
        trigger: &ObjectRef,
    ) -> Result<(), Failure> {
        self.controller.index().facts(self.unit).contends = false;
        let (mut result, mut written) = (Ok(()), Vec::new());
        for generated in &generation.objects {
            let (wanted, ownership) =
                marked(generated, rule.id, trigger, request.operation == Operation::Delete);
            match self.write(rule, wanted, ownership).await {
                Ok(stored) => written.extend(stored),
                Err(failure) => {
                    result = Err(Failure {
                        message: format!(
                            "{}: {}",
                            ObjectRef::of(&generated.object),
                            failure.message
                        ),
                        ..failure
                    })
                }
            }
        }
        announce::generated(self.controller, &generation.outcome, request, trigger, &written);
        result
    }

    /// Returns the object if it was written.
    async fn write(
        &self,
        rule: &Active<'_>,
        mut wanted: Value,
        mut ownership: Ownership,
    ) -> Result<Option<ObjectRef>, Failure> {
        let (controller, target) = (self.controller, ObjectRef::of(&wanted));
        let resource = controller.resource(&target)?;
        if rule.synchronizes() {
            let kind = (target.api_version.clone(), target.kind.clone());
            if controller
                .ledgers
                .edit(&rule.id.policy, |ledger| _ = ledger.kinds.insert(kind))
                .await?
            {
                controller.review.notify_one();
            }
        }
        let stored =
            controller.context.client.find(&resource.path(&target.namespace, &target.name)).await?;
        let lifecycle = rule.candidate.rule.lifecycle().unwrap_or_default();
        let shared = lifecycle.server_side_apply;
        let mut may_write = |stored| match lifecycle.synchronize {
            true => self.claim(stored, &mut ownership),
            false => lifecycle.reapplies && self.has_made(stored),
        };
        if stored.as_ref().is_some_and(|stored| !may_write(stored)) {
            return Ok(None);
        }
        ownership.stamp(&mut wanted);
        let wanted = &wanted;
        let after = match &stored {
            Some(stored) if !drift::has_drifted(wanted, stored, shared) => stored.clone(),
            _ if self.is_fighting(&target) => return Ok(None),
            _ => match self.send(&resource, wanted, stored.as_ref(), shared).await {
                Err(error) if is_namespace_closing(&error) => {
                    controller.index().disown(self.unit, &target);
                    return Ok(None);
                }
                sent => sent.map_err(|error| without_values(error.into(), wanted))?,
            },
        };
        if rule.synchronizes() {
            controller.index().own(self.unit, Owned::new(&ownership, &after, true));
        }
        Ok(stored
            .is_none_or(|before| object::version(&before) != object::version(&after))
            .then(|| ObjectRef::of(&after)))
    }

    async fn send(
        &self,
        resource: &Resource,
        wanted: &Value,
        stored: Option<&Value>,
        shared: bool,
    ) -> Result<Value, cluster::Error> {
        let (client, path) = (&self.controller.context.client, |name| {
            resource.path(object::namespace(wanted), name)
        });
        match stored {
            _ if shared => client.apply(&path(object::name(wanted)), "kanon", wanted).await,
            Some(stored) => {
                client
                    .replace(&path(object::name(wanted)), &drift::replacement(wanted, stored))
                    .await
            }
            None => client.create(&path(""), wanted).await,
        }
    }

    fn has_made(&self, stored: &Value) -> bool {
        let Claim::Ours(before) = Claim::of(stored) else { return false };
        !before.preexisting && Unit::new(before.rule.into(), &before.trigger) == *self.unit
    }

    /// Whether the unit may write a stored object under a name that its rule yields. One that was
    /// not generated is kept in step like any other, but marked so that it is never deleted.
    fn claim(&self, stored: &Value, ownership: &mut Ownership) -> bool {
        let target = ObjectRef::of(stored);
        match Claim::of(stored) {
            Claim::Inherited(_) => true,
            Claim::Foreign => {
                // Its marks may have been taken off, but then its UID shows that we made it.
                let made = |owned: &Owned| owned.object.uid == target.uid && !owned.preexisting;
                ownership.preexisting = !self.objects().iter().any(made);
                true
            }
            Claim::Ours(before) => {
                ownership.preexisting = before.preexisting;
                let owner = Unit::new(before.rule.into(), &before.trigger);
                if owner == *self.unit {
                    return true;
                }
                // Among triggers that yield one name, the last to change or be requested has it.
                let is_latest = self.cause.trigger_changed || !self.cause.render;
                let takes = is_latest || !self.controller.plan().rules.contains_key(&owner.rule);
                self.controller.index().contend(if takes { &owner } else { self.unit }, &target);
                takes
            }
        }
    }

    /// Whether to put a repair off, because another controller keeps undoing ours.
    fn is_fighting(&self, target: &ObjectRef) -> bool {
        let mut index = self.controller.index();
        let facts = index.facts(self.unit);
        let tampered = |owned: &Owned| {
            identity(&owned.object) == identity(target)
                && owned.verified != 0
                && !owned.is_verified()
        };
        if self.cause.render || !facts.objects.iter().any(tampered) {
            return false;
        }
        let (count, last) =
            facts.repairs.filter(|(_, last)| last.elapsed() < CALM).unwrap_or((0, Instant::now()));
        let allowance =
            PROMPT_REPAIRS.saturating_mul(facts.objects.len().try_into().unwrap_or(u32::MAX));
        let pause = count
            .checked_sub(allowance)
            .map_or(Duration::ZERO, backoff)
            .saturating_sub(last.elapsed());
        if pause.is_zero() {
            facts.repairs = Some((count.saturating_add(1), Instant::now()));
        } else {
            self.again(pause);
        }
        !pause.is_zero()
    }
}

/// An API server's complaint may quote what it was sent.
pub fn without_values(mut failure: Failure, sent: &Value) -> Failure {
    if object::text(sent, "/kind") == "Secret" {
        let values = cluster::handover::SECRET_DATA
            .iter()
            .filter_map(|field| sent.get(field)?.as_object())
            .flatten();
        for secret in
            values.filter_map(|(_, value)| value.as_str()).filter(|secret| secret.len() > 3)
        {
            failure.message = failure.message.replace(secret, "[redacted]");
        }
    }
    failure
}
