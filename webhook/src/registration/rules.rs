//! The `rules` of a webhook: the least that covers what its policies match.

use std::collections::{BTreeMap, BTreeSet};

use cluster::Catalog;
use expr::wildcard::contains_wildcard;
use policy_model::{KindSelector, Operation};
use serde_json::{Value, json};

/// One resource or subresource. Each part is a name or `*`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Target {
    group: String,
    version: String,
    resource: String,
    subresource: String,
    namespaced_only: bool,
}

impl Target {
    fn covers(&self, other: &Self) -> bool {
        let part = |own: &str, other: &str| own == "*" || own == other;
        part(&self.group, &other.group)
            && part(&self.version, &other.version)
            && part(&self.resource, &other.resource)
            && part(&self.subresource, &other.subresource)
            && (other.namespaced_only || !self.namespaced_only)
    }
}

#[derive(Debug, Default)]
pub struct Rules {
    targets: BTreeMap<Target, BTreeSet<&'static str>>,
    /// Kyverno gives them a rule of their own in the webhooks of some kinds.
    pub cron_jobs_apart: bool,
}

impl Rules {
    /// Adds what is served of these kinds. `confined` says that the policy sees only namespaced objects.
    pub fn add(
        &mut self,
        kinds: &KindSelector,
        operations: &[Operation],
        confined: bool,
        catalog: &Catalog,
    ) {
        let KindSelector { group, version, kind, resource: named, subresource } = kinds;
        let mut add =
            |group: &str, version: &str, resource: &str, subresource: &str, namespaced_only| {
                // Otherwise a container could be added to a running Pod unseen.
                let pods = named == "*"
                    && matches!((group, resource, subresource), ("" | "*", "pods" | "*", ""));
                for (resource, subresource) in [(resource, subresource)]
                    .into_iter()
                    .chain(pods.then_some(("pods", "ephemeralcontainers")))
                {
                    let [group, version, resource, subresource] =
                        [group, version, resource, subresource].map(String::from);
                    let entry = self
                        .targets
                        .entry(Target { group, version, resource, subresource, namespaced_only })
                        .or_default();
                    entry.extend(operations.iter().map(|operation| operation.as_str()));
                }
            };
        // The API server knows `*`, but not `app*`.
        if kind == "*"
            && [group, version, named, subresource]
                .iter()
                .all(|part| *part == "*" || !contains_wildcard(part))
        {
            return add(group, version, named, subresource, confined);
        }
        for served in catalog.select(kinds).filter(|served| served.namespaced || !confined) {
            let (resource, subresource) =
                served.plural.split_once('/').unwrap_or((&served.plural, ""));
            add(&served.group, &served.version, resource, subresource, served.namespaced);
        }
    }

    pub fn render(&self) -> Vec<Value> {
        let wide: Vec<_> = self
            .targets
            .iter()
            .filter(|(target, _)| target.group == "*" || target.resource == "*")
            .collect();
        let mut grouped: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
        for (target, operations) in &self.targets {
            // The API server refuses a rule in which one resource repeats what a wildcard says.
            let covered = |operation: &&str| {
                wide.iter()
                    .any(|(w, all)| *w != target && w.covers(target) && all.contains(operation))
            };
            let operations: Vec<_> =
                operations.iter().copied().filter(|operation| !covered(operation)).collect();
            if !operations.is_empty() {
                let name = format!("{}/{}", target.resource, target.subresource)
                    .trim_end_matches('/')
                    .to_owned();
                let apart = self.cron_jobs_apart && name == "cronjobs";
                grouped
                    .entry((
                        &target.group,
                        &target.version,
                        operations,
                        target.namespaced_only,
                        apart,
                    ))
                    .or_default()
                    .insert(name);
            }
        }
        let mut rules: Vec<_> = grouped.into_iter().collect();
        rules.sort_by(|((group, version, ..), names), ((g, v, ..), n)| {
            (group, version, names).cmp(&(g, v, n))
        });
        let rule = |((group, version, operations, namespaced_only, _), resources)| {
            let scope = if namespaced_only { "Namespaced" } else { "*" };
            json!({ "apiGroups": [group], "apiVersions": [version], "operations": operations, "resources": resources, "scope": scope })
        };
        rules.into_iter().map(rule).collect()
    }
}

#[cfg(test)]
mod tests {
    use cluster::Resource;

    use super::*;

    fn rules(added: &[(&str, &[Operation])]) -> Vec<String> {
        let served = [("Pod", "pods"), ("Pod", "pods/exec"), ("Secret", "secrets")];
        let catalog =
            Catalog::of(served.map(|(kind, plural)| Resource::new("v1", kind, plural, true)));
        let mut rules = Rules::default();
        for (kinds, operations) in added {
            rules.add(&KindSelector::parse(kinds).unwrap(), operations, false, &catalog);
        }
        rules
            .render()
            .iter()
            .map(|rule| format!("{} {}", rule["resources"], rule["operations"]).replace('"', ""))
            .collect()
    }

    #[test]
    fn resources_with_the_same_operations_share_a_rule() {
        use Operation::{Connect, Create};
        let rules = rules(&[
            ("Secret", &[Create]),
            ("Pod", &[Create]),
            ("Pod/exec", &[Connect]),
            ("Unserved", &[Create]),
        ]);
        assert_eq!(
            rules,
            ["[pods,pods/ephemeralcontainers,secrets] [CREATE]", "[pods/exec] [CONNECT]"]
        );
    }

    #[test]
    fn a_wildcard_absorbs_only_the_operations_that_it_has() {
        use Operation::{Create, Delete};
        let rules = rules(&[("*/*", &[Create]), ("*", &[Create]), ("Secret", &[Create, Delete])]);
        assert_eq!(rules, ["[secrets] [DELETE]", "[*/*] [CREATE]"]);
    }
}
