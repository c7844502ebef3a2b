//! Generated objects that have outlived their trigger or policy.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use cluster::{
    generated::Claim,
    handover::{POLICY_NAME, label_value},
    object,
};
use policy_model::{Gvk, ObjectRef, Operation, Policy};
use serde_json::Value;

use super::Findings;
use crate::installation::Installation;

/// How many objects a finding names.
const NAMED: usize = 5;

pub fn check(installation: &Installation, findings: &mut Findings) -> Result<()> {
    let (cluster, catalog) = (&installation.cluster, installation.cluster.discovery.current());
    let policies: Vec<_> =
        installation.policies.iter().filter_map(|it| Policy::compile(it).ok()).collect();
    let mut triggers = Triggers { installation, known: HashMap::new() };
    let mut orphans = BTreeMap::<_, Vec<_>>::new();
    // UpdateRequests carry the label too, and Events are many.
    let kinds = catalog.resources.iter().filter(|it| {
        it.preferred
            && it.supports("list")
            && it.supports("delete")
            && !["UpdateRequest", "Event"].contains(&&*it.kind)
    });
    for resource in kinds {
        let listed = cluster.list(resource, |it| it.labels(POLICY_NAME).metadata_only());
        let listed = listed.unwrap_or_else(|error| {
            findings.note(format_args!("{error:#}"), "Orphans of that kind are not looked for.");
            Vec::new()
        });
        // What Kubernetes derives from a generated object has its labels, and an owner.
        for object in
            listed.iter().filter(|it| object::items(it, "/metadata/ownerReferences").is_empty())
        {
            let (policy_name, rule_name) =
                (label(object, "policy-name"), label(object, "rule-name"));
            let is_its_policy = |it: &Value| {
                label_value(object::name(it)) == policy_name
                    && object::namespace(it) == label(object, "policy-namespace")
            };
            let named = policies.iter().filter(|it| {
                label_value(it.name()) == policy_name
                    && it.reference().namespace == label(object, "policy-namespace")
            });
            let mut rules = named
                .flat_map(Policy::rules)
                .filter(|it| it.name().is_empty() || label_value(it.name()) == rule_name);
            let follows = rules.any(|rule| {
                let on_deletion =
                    rule.interests().iter().all(|it| it.operations == [Operation::Delete]);
                rule.lifecycle().is_some_and(|it| it.synchronize) && !on_deletion
            });
            let lost = match Claim::of(object) {
                Claim::Foreign => continue,
                Claim::Ours(it) if it.preexisting || it.outlives_trigger => continue,
                _ if !installation.policies.iter().any(is_its_policy) => "policy",
                _ if !follows => continue,
                Claim::Ours(it) if cluster.find(&it.trigger).is_ok_and(|found| found.is_none()) => {
                    "trigger"
                }
                Claim::Inherited(_) if !triggers.has(object)? => "trigger",
                _ => continue,
            };
            orphans
                .entry((lost, policy_name.to_owned()))
                .or_default()
                .push(ObjectRef::of(object).to_string());
        }
    }
    for ((lost, policy), objects) in orphans {
        let more = objects
            .len()
            .checked_sub(NAMED)
            .filter(|it| *it > 0)
            .map(|it| format!(" and {it} more"));
        let names = objects.into_iter().take(NAMED).collect::<Vec<_>>().join(", ")
            + &more.unwrap_or_default();
        if lost == "policy" {
            findings.note(
                format_args!("the policy {policy} is gone, and has left {names}"),
                format_args!("Delete them, or keep them and take off the label {POLICY_NAME}."),
            );
        } else {
            findings.problem(format_args!("{policy} generated {names}, whose trigger is gone"), "Delete them. Kanon's background controller does so itself for those that it made, once it runs.");
        }
    }
    Ok(())
}

fn label<'o>(object: &'o Value, name: &str) -> &'o str {
    object::label(object, &format!("generate.kyverno.io/{name}")).unwrap_or_default()
}

/// Kyverno's labels name a trigger only by kind and UID.
struct Triggers<'i> {
    installation: &'i Installation,
    known: HashMap<Gvk, HashSet<String>>,
}

impl Triggers<'_> {
    /// True also where the labels do not say enough.
    fn has(&mut self, generated: &Value) -> Result<bool> {
        let [group, version, kind, uid] = ["group", "version", "kind", "uid"]
            .map(|it| label(generated, &format!("trigger-{it}")).to_owned());
        let (gvk, cluster) = (Gvk { group, version, kind }, &self.installation.cluster);
        let catalog = cluster.discovery.current();
        let Some(resource) =
            catalog.by_kind(&gvk.api_version(), &gvk.kind).filter(|_| !uid.is_empty())
        else {
            return Ok(true);
        };
        if !self.known.contains_key(&gvk) {
            let listed = cluster.list(resource, |it| it.metadata_only())?;
            self.known
                .insert(gvk.clone(), listed.iter().map(|it| object::uid(it).into()).collect());
        }
        Ok(self.known.get(&gvk).is_some_and(|uids| uids.contains(&uid)))
    }
}
