//! Deletion, and the proofs that it takes. Whatever cannot be read means keep.

use cluster::{Resource, generated::Claim, handover::RuleId, object};
use policy_model::{Policy, PolicyKind};
use tokio::time::Instant;

use crate::{
    announce,
    controller::{Controller, Failure},
    index::{Owned, Unit},
    reconcile::Pass,
};

impl Controller {
    /// Whether uncached reads show that a rule or its policy has been removed.
    pub async fn is_retired(&self, rule: &RuleId) -> Result<bool, Failure> {
        let unknown = || {
            Failure::lasting(format!(
                "{} is not a kind of policy that this version knows",
                rule.policy.kind
            ))
        };
        let kind = PolicyKind::ALL
            .iter()
            .find(|kind| kind.kind == rule.policy.kind)
            .ok_or_else(unknown)?;
        let client = &self.context.client;
        if let Some(stored) = client
            .find(&Resource::from(kind).path(&rule.policy.namespace, &rule.policy.name))
            .await?
        {
            let has_rule = |policy: Policy| {
                policy.rules().iter().any(|it| {
                    it.name() == rule.rule && cluster::handover::is_background(it.action())
                })
            };
            return Ok(Policy::compile(&stored).is_ok_and(|policy| !has_rule(policy)));
        }
        // Uninstalling the CRDs deletes every policy, and must not take the objects with it.
        let definitions = Resource::new(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            "customresourcedefinitions",
            false,
        );
        let definition =
            client.get(&definitions.path("", &format!("{}.{}", kind.plural, kind.group))).await?;
        Ok(definition.pointer("/metadata/deletionTimestamp").is_none())
    }
}

impl Pass<'_> {
    /// Looks after a unit whose rule is not in the plan.
    pub async fn retire(&self) -> Result<(), Failure> {
        let controller = self.controller;
        self.forget_needs();
        let record = controller.ledgers.record(&self.unit.rule).await;
        let (lost, mut doomed): (Vec<_>, Vec<_>) =
            self.objects().into_iter().partition(|owned| owned.seen == 0);
        lost.iter().for_each(|owned| controller.index().disown(self.unit, &owned.object));
        doomed.retain(|owned| record.as_ref().is_some_and(|record| owned.goes_with(record)));
        let requests = self.update_requests().await?;
        if doomed.is_empty() && requests.is_empty() {
            return Ok(());
        }
        if !controller.is_retired(&self.unit.rule).await? {
            return Err(Failure {
                message: "the rule is not in force, but has not been removed".into(),
                passing: true,
            });
        }
        if self.remove(doomed, self.cause.witnessed).await? {
            self.drop_requests(&requests).await?;
        }
        Ok(())
    }

    /// Deletes objects whose reason to exist has just been shown to be gone. Unless that is
    /// `certain` to last, they first stay for the grace period. Returns whether they are gone.
    pub async fn remove(&self, objects: Vec<Owned>, certain: bool) -> Result<bool, Failure> {
        let controller = self.controller;
        let since =
            controller.index().facts(self.unit).orphaned_since.take().unwrap_or_else(Instant::now);
        let grace = controller.flags.orphan_grace_period.saturating_sub(since.elapsed());
        if !(objects.is_empty() || certain || grace.is_zero()) {
            controller.index().facts(self.unit).orphaned_since = Some(since);
            controller.queue.add_after(
                self.unit.clone(),
                self.cause | crate::queue::Cause::RENDER,
                grace,
            );
            return Ok(false);
        }
        let mut result = Ok(true);
        for owned in objects {
            if let Err(failure) = self.delete(&owned).await {
                controller.index().facts(self.unit).orphaned_since = Some(since);
                result = Err(failure);
            }
        }
        result
    }

    async fn delete(&self, owned: &Owned) -> Result<(), Failure> {
        let controller = self.controller;
        let is_ours = |stored: &_| matches!(Claim::of(stored), Claim::Ours(it) if !it.preexisting && Unit::new(it.rule.clone().into(), &it.trigger) == *self.unit);
        if let Some(stored) = controller.read(&owned.object).await?.filter(is_ours) {
            controller
                .context
                .client
                .delete(&controller.path(&owned.object)?, &stored, Some("Background"))
                .await?;
            announce::deleted(self, &owned.object, object::uid(&stored));
        }
        controller.index().disown(self.unit, &owned.object);
        Ok(())
    }
}
