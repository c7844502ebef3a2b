//! What the policies ask of this controller: which kinds to watch, and whose results a report may hold.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use cluster::{Catalog, Resource, Snapshot, flags::Shared, reports};
use policy_model::{Gvk, PolicySet};

use crate::report::RuleKey;

/// Where a rule's results come from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Scan,
    /// An EphemeralReport.
    Admission,
}

/// A kind that validate rules match.
#[derive(Clone, Debug, PartialEq)]
pub struct Watched {
    pub resource: Resource,
    /// Changes with the policies that match it, and with the exceptions that count everywhere.
    digest: u64,
    pub reads_namespace: bool,
}

#[derive(Default)]
pub struct Plan {
    pub set: Arc<PolicySet>,
    /// By group and kind.
    pub kinds: BTreeMap<(String, String), Watched>,
    /// By namespace, a digest of the tenant's exceptions that count against a reported rule.
    tenants: BTreeMap<String, u64>,
    rules: HashMap<RuleKey, Origin>,
}

impl Plan {
    pub fn new(snapshot: &Snapshot, catalog: &Catalog, flags: &Shared) -> Self {
        let digests: HashMap<_, _> =
            snapshot.stored.iter().map(|stored| (&stored.reference, stored.digest)).collect();
        let exceptions =
            snapshot.exceptions.iter().map(|stored| (&stored.reference, stored.digest));
        let exceptions: HashMap<_, _> = exceptions.collect();
        let mut plan = Self { set: snapshot.set.clone(), ..Self::default() };
        for candidate in
            snapshot.set.rules().filter(|c| reports::is_reported(flags, c.policy, c.rule))
        {
            let origin =
                if reports::is_scanned(&candidate) { Origin::Scan } else { Origin::Admission };
            plan.rules.insert(RuleKey::of_rule(&candidate), origin);
            for (namespace, own) in candidate.tenants() {
                let digest = plan.tenants.entry(namespace.into()).or_default();
                let own = own.iter().filter_map(|it| exceptions.get(it.reference()).copied());
                *digest = own.fold(*digest, u64::wrapping_add);
            }
            // Watching every kind only to see a result go out of date is not worth it.
            let interests = candidate
                .rule
                .interests()
                .iter()
                .filter(|i| origin == Origin::Scan || !i.kinds.is_wildcard());
            for interest in interests.filter(|_| candidate.rule.is_auditable()) {
                for resource in
                    catalog.select(&interest.kinds).filter(|resource| can_have_report(resource))
                {
                    let watched = plan
                        .kinds
                        .entry((resource.group.clone(), resource.kind.clone()))
                        .or_insert_with(|| Watched {
                            resource: resource.clone(),
                            digest: snapshot.exceptions_digest,
                            reads_namespace: false,
                        });
                    // An object has one report, so it is read in one version.
                    if resource.preferred {
                        watched.resource = resource.clone();
                    }
                    watched.digest = watched.digest.wrapping_add(
                        digests.get(candidate.policy.reference()).copied().unwrap_or_default(),
                    );
                    watched.reads_namespace |= candidate.needs.namespace;
                }
            }
        }
        plan
    }

    /// The namespaces whose own exceptions differ in the other plan.
    pub fn changed_tenants<'p>(&'p self, other: &'p Self) -> BTreeSet<&'p String> {
        let all = self.tenants.keys().chain(other.tenants.keys());
        all.filter(|it| self.tenants.get(*it) != other.tenants.get(*it)).collect()
    }

    /// `None` for a rule that is gone, or is not reported.
    pub fn origin(&self, rule: RuleKey) -> Option<Origin> {
        self.rules.get(&rule).copied()
    }

    pub fn watched(&self, Gvk { group, kind, .. }: Gvk) -> Option<&Watched> {
        self.kinds.get(&(group, kind))
    }
}

/// Reports on Events or on reports would breed more of themselves.
pub fn can_have_report(resource: &Resource) -> bool {
    let ours = ["wgpolicyk8s.io", "openreports.io", "reports.kyverno.io"]
        .contains(&resource.group.as_str());
    let event =
        resource.kind == "Event" && ["", "events.k8s.io"].contains(&resource.group.as_str());
    resource.supports("list") && resource.supports("delete") && !ours && !event
}
