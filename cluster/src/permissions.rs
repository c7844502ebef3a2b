//! Whether the controller that carries out a rule may do what the rule asks.

use std::collections::{BTreeSet, HashMap};

use policy_model::{Action, KindSelector, Policy, Rule};

use crate::{Access, Client, Discovery, Error, Resource};

/// The user names of the controllers. An empty one is not checked.
#[derive(Clone, Copy)]
pub struct Accounts<'a> {
    pub background: &'a str,
    pub cleanup: &'a str,
    pub reports: &'a str,
}

/// Remembers its answers until [`Self::forget`].
pub struct Checker<'a> {
    client: &'a Client,
    discovery: &'a Discovery,
    accounts: Accounts<'a>,
    answers: HashMap<(&'a str, &'static str, Resource, [String; 2]), bool>,
}

impl<'a> Checker<'a> {
    pub fn new(client: &'a Client, discovery: &'a Discovery, accounts: Accounts<'a>) -> Self {
        Self { client, discovery, accounts, answers: HashMap::new() }
    }

    pub fn forget(&mut self) {
        self.answers.clear();
    }

    /// Each kind or permission that the policy's actions lack, with the mend. `fresh` looks for an unknown kind again.
    pub async fn lacking(&mut self, policy: &Policy, fresh: bool) -> Result<Vec<String>, Error> {
        let mut lacking = Vec::new();
        for rule in policy.rules() {
            let (user, role) = match rule.action() {
                Action::Delete => (self.accounts.cleanup, "cleanup"),
                _ => (self.accounts.background, "background"),
            };
            let place = if rule.name().is_empty() {
                String::new()
            } else {
                format!("rule {}: ", rule.name())
            };
            for access in rule.accesses() {
                let mut catalog = self.discovery.current();
                if fresh && catalog.select(&access.kinds).next().is_none() {
                    catalog = self.discovery.refresh().await?;
                }
                // A new policy may name a version that is yet to come; its status will say so.
                let any_version = KindSelector { version: "*".into(), ..access.kinds.clone() };
                let other = || catalog.select(&any_version).next().filter(|_| fresh);
                let Some(resource) = catalog.select(&access.kinds).next().or_else(other) else {
                    lacking.push(format!(
                        "{place}the kind {} is not served; install its CRD",
                        access.kinds
                    ));
                    continue;
                };
                let namespace = access.namespace.as_deref().unwrap_or_default();
                let mut refused = Vec::new();
                for &verb in access.verbs.iter().filter(|_| !user.is_empty()) {
                    let all = access.kinds.is_wildcard().then(|| Resource {
                        group: access.kinds.group.clone(),
                        ..Resource::new("*", "*", "*", true)
                    });
                    let resource = all.as_ref().unwrap_or(resource);
                    let name = access.name.as_deref().unwrap_or_default();
                    if !self.allows(user, verb, resource, [namespace, name]).await? {
                        refused.push(verb);
                    }
                }
                if !refused.is_empty() {
                    let scope = if namespace.is_empty() || !resource.namespaced {
                        String::new()
                    } else {
                        format!(" in namespace {namespace}")
                    };
                    lacking.push(format!(
                        "{place}{user} requires permissions {} for resource {} ({resource}){scope}; grant them in a \
                         ClusterRole labelled rbac.kyverno.io/aggregate-to-{role}-controller=true",
                        refused.join(","),
                        access.kinds,
                    ));
                }
            }
        }
        lacking.dedup();
        Ok(lacking)
    }

    /// Each verb and resource that the reports controller lacks to scan what the policy matches.
    pub async fn unreadable(
        &mut self,
        policy: &Policy,
        is_reported: impl Fn(&Rule) -> bool,
    ) -> Result<Vec<(&'static str, Resource)>, Error> {
        let (user, catalog) = (self.accounts.reports, self.discovery.current());
        let scanned = |rule: &&Rule| rule.is_auditable() && is_reported(rule);
        let interests = policy.rules().iter().filter(scanned).flat_map(Rule::interests);
        let mut resources = BTreeSet::new();
        for kinds in interests
            .map(|interest| &interest.kinds)
            .filter(|kinds| !(kinds.is_wildcard() || kinds.subresource == "*"))
        {
            // RBAC knows plural names, whether they are served or not.
            let as_written = Resource {
                group: kinds.group.clone(),
                ..Resource::new(&kinds.version, "", &kinds.resource, true)
            };
            resources.extend(
                catalog
                    .select(kinds)
                    .next()
                    .cloned()
                    .or((kinds.resource != "*").then_some(as_written)),
            );
        }
        let mut refused = Vec::new();
        for resource in resources.into_iter().filter(|_| !user.is_empty()) {
            for verb in ["get", "list", "watch"] {
                if !self.allows(user, verb, &resource, ["", ""]).await? {
                    refused.push((verb, resource.clone()));
                }
            }
        }
        Ok(refused)
    }

    async fn allows(
        &mut self,
        user: &'a str,
        verb: &'static str,
        resource: &Resource,
        [namespace, name]: [&str; 2],
    ) -> Result<bool, Error> {
        let key = (user, verb, resource.clone(), [namespace, name].map(String::from));
        if let Some(&known) = self.answers.get(&key) {
            return Ok(known);
        }
        let allowed =
            self.client.allows(Some(user), Access { verb, resource, namespace, name }).await?;
        self.answers.insert(key, allowed);
        Ok(allowed)
    }
}
