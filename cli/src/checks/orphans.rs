//! Generated objects that have outlived their trigger or rule.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use anyhow::Result;
use cluster::{Resource, object};
use plan::{
    Claim, Demand, Held, Kept, Ledger, Observation, POLICY_NAME, PolicyId, RuleId, Step, Terms,
    Unit, label, label_value,
};
use policy_model::{Gvk, ObjectRef, Operation, Policy, Rule};
use serde_json::Value;

use super::Findings;
use crate::world::installation::Installation;

/// How many objects a finding names.
const NAMED: usize = 5;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Orphan {
    /// It should have gone with its trigger.
    OfTrigger,
    /// It should have gone with its rule.
    OfRule,
    /// Its policy is gone, and it stays.
    Left,
}

pub fn check(installation: &Installation, findings: &mut Findings) -> Result<()> {
    let cluster = &installation.cluster;
    let catalog = installation.cluster.discovery.current();
    // A policy that does not select this cluster counts as removed here.
    let present =
        installation.policies.iter().filter(|it| !Policy::stays_out_of(it, &cluster.identity));
    let policies = present.map(|it| (it, Policy::compile(it).ok())).collect();
    let mut search =
        Search { installation, policies, ledgers: HashMap::new(), triggers: HashMap::new() };
    let mut orphans = BTreeMap::<_, Vec<_>>::new();
    for resource in catalog.resources.iter().filter(|it| may_be_generated(it)) {
        let listed = cluster.list(resource, |it| it.labels(POLICY_NAME).metadata_only());
        let listed = listed.unwrap_or_else(|error| {
            let is_forbidden = error.downcast_ref().map(cluster::Error::code) == Some(403);
            if is_forbidden && installation.is_reached_as_by_kanon {
                let message = "only the kinds that Kanon's account may list are searched";
                findings.note(message, "To search all, give --guest-context.");
            } else {
                findings
                    .note(format_args!("{error:#}"), "Orphans of that kind are not looked for.");
            }
            Vec::new()
        });
        // What Kubernetes derives from a generated object has its labels, and an owner.
        for object in
            listed.iter().filter(|it| object::items(it, "/metadata/ownerReferences").is_empty())
        {
            if let Some(orphan) = search.judge(object)? {
                let key = (orphan, label(object, "policy-name").to_owned());
                orphans.entry(key).or_default().push(ObjectRef::of(object).to_string());
            }
        }
    }
    for ((orphan, policy), mut names) in orphans {
        if names.len() > NAMED {
            let more = names.split_off(NAMED).len();
            names.push(format!("and {more} more"));
        }
        let names = names.join(", ");
        let mend = "Delete them. Once it runs, Kanon's background controller deletes those that it has sealed.";
        match orphan {
            Orphan::OfTrigger => findings
                .problem(format_args!("{policy} generated {names}, whose trigger is gone"), mend),
            Orphan::OfRule => findings
                .problem(format_args!("{policy} generated {names}, whose rule is removed"), mend),
            Orphan::Left => findings.note(
                format_args!("the policy {policy} is gone, and has left {names}"),
                format_args!("Delete them, or keep them and take off the label {POLICY_NAME}."),
            ),
        }
    }
    Ok(())
}

/// UpdateRequests carry the label too, and Events are many.
fn may_be_generated(resource: &Resource) -> bool {
    resource.preferred
        && resource.supports("list")
        && resource.supports("delete")
        && !["UpdateRequest", "Event"].contains(&&*resource.kind)
}

struct Search<'i> {
    installation: &'i Installation,
    policies: Vec<(&'i Value, Option<Policy>)>,
    ledgers: HashMap<PolicyId, Ledger>,
    /// The UIDs of each kind that has been listed.
    triggers: HashMap<Gvk, HashSet<String>>,
}

impl Search<'_> {
    /// Observes an object's rule and trigger, and reports what the plan makes of it.
    fn judge(&mut self, object: &Value) -> Result<Option<Orphan>> {
        let (ownership, mut held) = match Claim::of(object, self.installation.key()) {
            Claim::Ours(it, standing) if !it.preexisting => {
                (Some(it.clone()), Held::new(&it, standing, object))
            }
            Claim::Inherited(_) => (None, Held::inherited(object)),
            _ => return Ok(None),
        };
        let is_its = |policy: &Value| match &ownership {
            Some(it) => PolicyId::from(&ObjectRef::of(policy)) == it.rule.policy,
            None => {
                label_value(object::name(policy)) == label(object, "policy-name")
                    && object::namespace(policy) == label(object, "policy-namespace")
            }
        };
        let policy = self.policies.iter().find(|(policy, _)| is_its(policy));
        let mut rules =
            policy.into_iter().flat_map(|(_, compiled)| compiled).flat_map(Policy::rules);
        let rule = rules.find(|it| {
            it.lifecycle().is_some() && label_value(it.name()) == label(object, "rule-name")
        });
        let has_policy = policy.is_some();
        let compiles = policy.is_none_or(|(_, it)| it.is_some());
        let lifecycle = rule.and_then(Rule::lifecycle);
        held.outlives_trigger |= rule
            .is_some_and(|it| it.interests().iter().all(|it| it.operations == [Operation::Delete]));

        let record = match ownership.as_ref().map(|it| &it.rule) {
            Some(RuleId { policy, rule }) => {
                if !self.ledgers.contains_key(policy) {
                    self.ledgers.insert(
                        policy.clone(),
                        self.installation.ledger(policy)?.unwrap_or_default(),
                    );
                }
                self.ledgers.get(policy).and_then(|it| it.rules.get(rule)).cloned()
            }
            None => None,
        };
        let terms = Terms::new(lifecycle.unwrap_or_default(), &record.clone().unwrap_or_default());
        let demand = match (&ownership, lifecycle) {
            (Some(_), None) if compiles => Demand::RuleRemoved(record.clone()),
            (Some(it), Some(_))
                if matches!(self.installation.cluster.find(&it.trigger), Ok(None)) =>
            {
                Demand::TriggerGone
            }
            (None, Some(_)) if self.lacks_labelled_trigger(object)? => Demand::TriggerGone,
            _ => Demand::Unknown,
        };
        let (rule, trigger): (RuleId, _) =
            ownership.map(|it| (it.rule, it.trigger)).unwrap_or_default();
        let unit = Unit::new(Arc::new(rule), &trigger);
        let held = [held];
        let plan = self.installation.plan(Observation::new(
            &unit,
            terms,
            &demand,
            &held,
            self.installation.key(),
        ));
        let should_go = plan.steps.iter().any(Step::deletes)
            || plan.kept.iter().any(|(_, why)| matches!(why, Kept::Inherited | Kept::Unsealed));
        Ok(match demand {
            Demand::TriggerGone if should_go => Some(Orphan::OfTrigger),
            _ if should_go => Some(Orphan::OfRule),
            _ => {
                (!has_policy && !held.iter().any(|it| it.outlives_trigger)).then_some(Orphan::Left)
            }
        })
    }

    /// Kyverno's labels name a trigger only by kind and UID.
    fn lacks_labelled_trigger(&mut self, generated: &Value) -> Result<bool> {
        let [group, version, kind, uid] = ["group", "version", "kind", "uid"]
            .map(|it| label(generated, &format!("trigger-{it}")).to_owned());
        let gvk = Gvk { group, version, kind };
        let cluster = &self.installation.cluster;
        let catalog = cluster.discovery.current();
        let resource = catalog.by_kind(&gvk.api_version(), &gvk.kind);
        let Some(resource) = resource.filter(|_| !uid.is_empty()) else { return Ok(false) };
        if !self.triggers.contains_key(&gvk) {
            let listed = cluster.list(resource, |it| it.metadata_only())?;
            let uids = listed.iter().map(|it| object::uid(it).into()).collect();
            self.triggers.insert(gvk.clone(), uids);
        }
        Ok(self.triggers.get(&gvk).is_some_and(|uids| !uids.contains(&uid)))
    }
}
