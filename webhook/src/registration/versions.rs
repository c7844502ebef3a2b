//! Lets a rule for one version of a resource meet the requests in its other versions.
//!
//! The API server converts a request only for a webhook that does not name its version. If other
//! rules of the webhook do, it gets a twin that names only the version that the rule asks for.

use std::collections::{BTreeMap, BTreeSet};

use cluster::{Catalog, Resource};
use policy_model::{Operation, Rule};
use serde_json::json;

use super::rules::Rules;

/// Events are the one resource that is served in two groups.
const EVENT_GROUPS: [&str; 2] = ["", "events.k8s.io"];

/// The groups in which a resource of this group is served.
pub fn groups<'a>(group: &'a str, plural: &str) -> Vec<&'a str> {
    let is_event = plural == "events" && EVENT_GROUPS.contains(&group);
    if is_event { EVENT_GROUPS.into() } else { vec![group] }
}

/// What a twin has requests converted to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Twin<'a> {
    version: &'a str,
    /// For a resource of several groups.
    group: Option<&'a str>,
}

impl Twin<'_> {
    /// The match condition for requests that were sent otherwise.
    pub fn condition(self) -> String {
        let version = format!("request.requestResource.version != {}", json!(self.version));
        match self.group {
            Some(group) => {
                format!("{version} || request.requestResource.group != {}", json!(group))
            }
            None => version,
        }
    }

    /// What its name starts with.
    pub fn prefix(self) -> String {
        match self.group {
            Some("") => format!("{}.core", self.version),
            Some(group) => format!("{}.{group}", self.version),
            None => self.version.into(),
        }
    }
}

/// A version that a rule names, of a resource with others that it does not name.
struct Pin<'a> {
    served: &'a Resource,
    others: Vec<&'a Resource>,
    operations: &'a [Operation],
}

/// The rules of the twins, by version. `own` comes to name every version of their resources, so
/// that it is never sent a converted request as well.
pub fn twins<'a>(
    rules: impl Iterator<Item = &'a Rule>,
    own: &mut Rules,
    catalog: &'a Catalog,
) -> BTreeMap<Twin<'a>, Rules> {
    let pins: Vec<_> = rules.flat_map(|rule| pins(rule, catalog)).collect();
    let key = |pin: &Pin<'a>| (groups(&pin.served.group, &pin.served.plural), &pin.served.plural);
    let hidden: BTreeSet<_> =
        pins.iter().filter(|pin| pin.others.iter().any(|it| own.covers(it))).map(key).collect();
    let mut twins: BTreeMap<_, Rules> = BTreeMap::new();
    for pin in pins.iter().filter(|pin| hidden.contains(&key(pin))) {
        pin.others.iter().for_each(|other| own.add_served(other, pin.operations));
        let Resource { group, version, plural, .. } = pin.served;
        let group = (groups(group, plural).len() > 1).then_some(group.as_str());
        twins.entry(Twin { version, group }).or_default().add_served(pin.served, pin.operations);
    }
    twins
}

fn pins<'a>(rule: &'a Rule, catalog: &'a Catalog) -> Vec<Pin<'a>> {
    let mut pins = Vec::new();
    for interest in rule.interests() {
        let is_named = |other: &Resource| {
            let mut as_wide = rule
                .interests()
                .iter()
                .filter(|it| interest.operations.iter().all(|own| it.operations.contains(own)));
            as_wide.any(|it| catalog.select(&it.kinds).any(|it| it == other))
        };
        for served in catalog.select(&interest.kinds) {
            let groups = groups(&served.group, &served.plural);
            if interest.kinds.version == "*" && groups.len() == 1 {
                continue;
            }
            let versions = catalog.resources.iter().filter(|it| {
                it.plural == served.plural && groups.contains(&it.group.as_str()) && *it != served
            });
            let others: Vec<_> = versions.filter(|it| !is_named(it)).collect();
            if !others.is_empty() {
                pins.push(Pin { served, others, operations: &interest.operations });
            }
        }
    }
    pins
}
