//! Units whose rule or trigger has gone. Whatever cannot be read means keep.

use cluster::Resource;
use plan::{Demand, Failure, Nature, RuleId, Terms};
use policy_model::PolicyKind;

use crate::{controller::Controller, pass::Pass, requests::Waiting};

impl Controller {
    /// Whether uncached reads show that a rule or its policy has been removed.
    pub async fn is_retired(&self, rule: &RuleId) -> Result<bool, Failure> {
        let Some(kind) = PolicyKind::ALL.iter().find(|kind| kind.kind == rule.policy.kind) else {
            let kind = &rule.policy.kind;
            return Err(Nature::Lasting
                .because(format!("{kind} is not a kind of policy that this version knows")));
        };
        let client = &self.context.client;
        let path = Resource::from(kind).path(&rule.policy.namespace, &rule.policy.name);
        if let Some(policy) = client.find(&path).await? {
            return Ok(Demand::is_removed(rule, Some(&policy), None));
        }
        let path = format!(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{}.{}",
            kind.plural, kind.group
        );
        Ok(Demand::is_removed(rule, None, Some(&client.get(&path).await?)))
    }
}

impl Pass<'_> {
    /// Lets go of the unit's objects as far as the demand proves, and then of these requests.
    pub async fn wind_up(
        &self,
        terms: Terms,
        demand: &Demand<'_>,
        requests: &[Waiting],
    ) -> Result<(), Failure> {
        self.controller.index().expect(self.unit, &[]);
        let done = self.converge(terms, demand, policy_model::Exposure::None).await;
        Failure::worst(done.failures)?;
        if done.is_deferred { Ok(()) } else { self.drop_requests(requests).await }
    }

    /// Looks after a unit whose rule is not in force.
    pub async fn retire(&self) -> Result<(), Failure> {
        let record = self.controller.ledgers.record(&self.unit.rule).await;
        let requests = self.update_requests().await?;
        let goes = |held| record.as_ref().is_some_and(|record| plan::Held::goes_with(held, record));
        let needs_proof = !requests.is_empty() || self.memory().held.iter().any(goes);
        if needs_proof && !self.controller.is_retired(&self.unit.rule).await? {
            return Err(
                Nature::Passing.because("the rule is not in force, but has not been removed")
            );
        }
        let demand = Demand::RuleRemoved(record.filter(|_| needs_proof));
        self.wind_up(Terms::default(), &demand, &requests).await
    }
}
