//! Generated objects that have outlived their trigger or policy.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use cluster::{
    Resource,
    generated::{Claim, label},
    handover::{POLICY_NAME, label_value},
    object,
};
use policy_model::{Gvk, ObjectRef, Operation, Policy, Rule};
use serde_json::Value;

use super::Findings;
use crate::installation::Installation;

/// How many objects a finding names.
const NAMED: usize = 5;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Lost {
    Trigger,
    Policy,
}

pub fn check(installation: &Installation, findings: &mut Findings) -> Result<()> {
    let (cluster, catalog) = (&installation.cluster, installation.cluster.discovery.current());
    let policies = installation.policies.iter().map(|it| (it, Policy::compile(it).ok())).collect();
    let mut search = Search { installation, policies, triggers: HashMap::new() };
    let mut orphans = BTreeMap::<_, Vec<_>>::new();
    for resource in catalog.resources.iter().filter(|it| may_be_generated(it)) {
        let listed = cluster.list(resource, |it| it.labels(POLICY_NAME).metadata_only());
        let listed = listed.unwrap_or_else(|error| {
            findings.note(format_args!("{error:#}"), "Orphans of that kind are not looked for.");
            Vec::new()
        });
        for object in &listed {
            if let Some(lost) = search.loss(object)? {
                let key = (lost, label(object, "policy-name").to_owned());
                orphans.entry(key).or_default().push(ObjectRef::of(object).to_string());
            }
        }
    }
    for ((lost, policy), mut names) in orphans {
        if names.len() > NAMED {
            let more = names.split_off(NAMED).len();
            names.push(format!("and {more} more"));
        }
        let names = names.join(", ");
        match lost {
            Lost::Policy => findings.note(
                format_args!("the policy {policy} is gone, and has left {names}"),
                format_args!("Delete them, or keep them and take off the label {POLICY_NAME}."),
            ),
            Lost::Trigger => findings.problem(
                format_args!("{policy} generated {names}, whose trigger is gone"),
                "Delete them. Once it runs, Kanon's background controller deletes those that it made.",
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

/// Whether a rule's objects are meant to go with their trigger.
fn follows_trigger(rule: &Rule) -> bool {
    rule.lifecycle().is_some_and(|it| it.synchronize)
        && rule.interests().iter().any(|it| it.operations != [Operation::Delete])
}

struct Search<'i> {
    installation: &'i Installation,
    policies: Vec<(&'i Value, Option<Policy>)>,
    /// The UIDs of each kind that has been listed.
    triggers: HashMap<Gvk, HashSet<String>>,
}

impl Search<'_> {
    fn loss(&mut self, object: &Value) -> Result<Option<Lost>> {
        let named = self.policies.iter().filter(|(policy, _)| {
            label_value(object::name(policy)) == label(object, "policy-name")
                && object::namespace(policy) == label(object, "policy-namespace")
        });
        let has_policy = named.clone().next().is_some();
        let follows = (named.flat_map(|(_, compiled)| compiled).flat_map(Policy::rules))
            .filter(|it| {
                it.name().is_empty() || label_value(it.name()) == label(object, "rule-name")
            })
            .any(follows_trigger);
        let gone = match Claim::of(object) {
            // What Kubernetes derives from a generated object has its labels, and an owner.
            _ if !object::items(object, "/metadata/ownerReferences").is_empty() => false,
            Claim::Foreign => false,
            Claim::Ours(it) if it.preexisting || it.outlives_trigger => false,
            _ if !has_policy => return Ok(Some(Lost::Policy)),
            _ if !follows => false,
            Claim::Ours(it) => matches!(self.installation.cluster.find(&it.trigger), Ok(None)),
            Claim::Inherited(_) => self.lacks_labelled_trigger(object)?,
        };
        Ok(gone.then_some(Lost::Trigger))
    }

    /// Kyverno's labels name a trigger only by kind and UID.
    fn lacks_labelled_trigger(&mut self, generated: &Value) -> Result<bool> {
        let [group, version, kind, uid] = ["group", "version", "kind", "uid"]
            .map(|it| label(generated, &format!("trigger-{it}")).to_owned());
        let (gvk, cluster) = (Gvk { group, version, kind }, &self.installation.cluster);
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
