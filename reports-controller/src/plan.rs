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
#[derive(Debug)]
pub struct Watched {
    pub resource: Resource,
    /// Changes with the cluster-wide policies that match it, and with the exceptions that count everywhere.
    digest: u64,
    /// By namespace, the same for the tenant's own policies and exceptions.
    tenants: BTreeMap<Arc<str>, u64>,
    pub reads_namespace: bool,
}

impl Watched {
    /// The namespaces in which its rules differ from the earlier ones; `None` if they may in any.
    pub fn changed_since<'w>(&'w self, earlier: &'w Self) -> Option<BTreeSet<&'w str>> {
        let is_alike = self.resource == earlier.resource && self.digest == earlier.digest;
        let all = self.tenants.keys().chain(earlier.tenants.keys());
        let changed = all.filter(|it| self.tenants.get(*it) != earlier.tenants.get(*it));
        is_alike.then(|| changed.map(|it| &**it).collect())
    }

    fn add(&mut self, tenant: Option<&Arc<str>>, digest: u64) {
        let sum = match tenant {
            None => &mut self.digest,
            Some(namespace) => self.tenants.entry(namespace.clone()).or_default(),
        };
        *sum = sum.wrapping_add(digest);
    }
}

#[derive(Default)]
pub struct Plan {
    pub set: Arc<PolicySet>,
    /// By group and kind.
    pub kinds: BTreeMap<(String, String), Watched>,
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
            let owner = candidate.policy.namespace().map(Arc::from);
            let digest = digests.get(candidate.policy.reference()).copied().unwrap_or_default();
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
                            tenants: BTreeMap::new(),
                            reads_namespace: false,
                        });
                    // An object has one report, so it is read in one version.
                    if resource.preferred {
                        watched.resource = resource.clone();
                    }
                    watched.add(owner.as_ref(), digest);
                    for (namespace, own) in candidate.tenants() {
                        let own =
                            own.iter().filter_map(|it| exceptions.get(it.reference()).copied());
                        watched.add(Some(&namespace.into()), own.fold(0, u64::wrapping_add));
                    }
                    watched.reads_namespace |= candidate.needs.namespace;
                }
            }
        }
        plan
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
