//! The background rules of one snapshot, and how far each has been taken up.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use cluster::{
    Catalog, Resource, Snapshot,
    generated::RuleRecord,
    handover::{self, RuleId},
};
use policy_model::Candidate;

#[derive(Default)]
pub struct Plan {
    pub snapshot: Arc<Snapshot>,
    pub rules: HashMap<Arc<RuleId>, Planned>,
}

pub struct Planned {
    position: usize,
    /// `None` until its ledger is written.
    pub record: Option<RuleRecord>,
    /// The stored kinds that trigger it.
    pub triggers: Vec<Resource>,
}

/// A rule that is in force.
#[derive(Clone, Copy)]
pub struct Active<'a> {
    pub id: &'a Arc<RuleId>,
    pub candidate: Candidate<'a>,
    pub record: &'a RuleRecord,
    pub triggers: &'a [Resource],
}

impl Active<'_> {
    pub fn synchronizes(&self) -> bool {
        self.candidate.rule.lifecycle().is_some_and(|lifecycle| lifecycle.synchronize)
    }

    /// Whether it also acts for triggers from before it came into force.
    pub fn covers_existing(&self) -> bool {
        let rule = self.candidate.rule;
        rule.runs_on_policy_update()
            || rule.lifecycle().is_some_and(|lifecycle| lifecycle.generate_existing)
    }
}

impl Plan {
    pub fn new(snapshot: Arc<Snapshot>, catalog: &Catalog) -> Self {
        let background = snapshot
            .set
            .rules()
            .enumerate()
            .filter(|(_, it)| handover::is_background(it.rule.action()));
        let rules = background.map(|(position, candidate)| {
            (
                Arc::new(RuleId::from(&candidate)),
                Planned { position, record: None, triggers: triggers(&candidate, catalog) },
            )
        });
        Self { rules: rules.collect(), snapshot }
    }

    /// The rules whose policy a newer plan has in another generation, or not at all.
    pub fn edited_in(&self, newer: &Self) -> HashSet<Arc<RuleId>> {
        let generation = |plan: &Self, id: &RuleId| {
            plan.candidate(plan.rules.get(id)?).map(|it| it.policy.generation())
        };
        self.rules
            .keys()
            .filter(|id| generation(self, id) != generation(newer, id))
            .cloned()
            .collect()
    }

    pub fn candidate(&self, planned: &Planned) -> Option<Candidate<'_>> {
        self.snapshot.set.rule(planned.position)
    }

    pub fn active(&self, id: &RuleId) -> Option<Active<'_>> {
        let (id, planned) = self.rules.get_key_value(id)?;
        Some(Active {
            id,
            candidate: self.candidate(planned)?,
            record: planned.record.as_ref()?,
            triggers: &planned.triggers,
        })
    }

    pub fn all_active(&self) -> impl Iterator<Item = Active<'_>> {
        self.rules.keys().filter_map(|id| self.active(id))
    }
}

/// One version of each kind whose objects, or their subresources, the rule matches.
fn triggers(candidate: &Candidate<'_>, catalog: &Catalog) -> Vec<Resource> {
    let mut found: Vec<Resource> = Vec::new();
    for matched in
        candidate.rule.interests().iter().flat_map(|interest| catalog.select(&interest.kinds))
    {
        let Some(resource) = catalog.by_kind(&matched.api_version(), &matched.kind) else {
            continue;
        };
        let known = found
            .iter()
            .any(|other| other.group == resource.group && other.plural == resource.plural);
        if !known
            && resource.supports("list")
            && (resource.namespaced
                || resource.kind == "Namespace"
                || candidate.policy.namespace().is_none())
        {
            found.push(resource.clone());
        }
    }
    found
}
