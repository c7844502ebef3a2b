//! Whether the controller that carries out a rule may do what the rule asks.

use std::collections::HashMap;

use cluster::{Access, Context, Error, Resource};
use policy_model::{Action, Policy};

use crate::flags::Flags;

/// Remembers its answers until [`Self::forget`].
pub struct Checker<'a> {
    context: &'a Context,
    flags: &'a Flags,
    answers: HashMap<(&'a str, &'static str, Resource, String), bool>,
}

impl<'a> Checker<'a> {
    pub fn new(context: &'a Context, flags: &'a Flags) -> Self {
        Self { context, flags, answers: HashMap::new() }
    }

    pub fn forget(&mut self) {
        self.answers.clear();
    }

    /// Each kind or permission that the policy's actions lack, with the mend. `fresh` looks for an unknown kind again.
    pub async fn lacking(&mut self, policy: &Policy, fresh: bool) -> Result<Vec<String>, Error> {
        let mut lacking = Vec::new();
        for rule in policy.rules() {
            let (user, role) = match rule.action() {
                Action::Delete => (self.flags.cleanup_service_account_name.as_str(), "cleanup"),
                _ => (self.flags.background_service_account_name.as_str(), "background"),
            };
            let place = if rule.name().is_empty() {
                String::new()
            } else {
                format!("rule {}: ", rule.name())
            };
            for access in rule.accesses() {
                let mut catalog = self.context.discovery.current();
                if fresh && catalog.select(&access.kinds).next().is_none() {
                    catalog = self.context.discovery.refresh().await?;
                }
                let Some(resource) = catalog.select(&access.kinds).next() else {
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
                    if !self.allows(user, verb, all.as_ref().unwrap_or(resource), namespace).await?
                    {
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

    async fn allows(
        &mut self,
        user: &'a str,
        verb: &'static str,
        resource: &Resource,
        namespace: &str,
    ) -> Result<bool, Error> {
        let key = (user, verb, resource.clone(), namespace.to_owned());
        if let Some(&known) = self.answers.get(&key) {
            return Ok(known);
        }
        let allowed = self
            .context
            .client
            .allows(Some(user), Access { verb, resource, namespace, name: "" })
            .await?;
        self.answers.insert(key, allowed);
        Ok(allowed)
    }
}
