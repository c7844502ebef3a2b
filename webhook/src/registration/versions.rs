//! Lets a rule for one version of a resource meet the requests in its other versions.
//!
//! The API server converts a request only for a webhook that does not name its version. If other
//! rules of the webhook do, it gets a twin that names only the version that the rule asks for.

use std::collections::{BTreeMap, BTreeSet};

use cluster::{Catalog, Resource};
use policy_model::{Operation, Rule};

use super::rules::Rules;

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
) -> BTreeMap<&'a str, Rules> {
    let pins: Vec<_> = rules.flat_map(|rule| pins(rule, catalog)).collect();
    let key = |pin: &Pin<'a>| (&pin.served.group, &pin.served.plural);
    let hidden: BTreeSet<_> =
        pins.iter().filter(|pin| pin.others.iter().any(|it| own.covers(it))).map(key).collect();
    let mut twins: BTreeMap<_, Rules> = BTreeMap::new();
    for pin in pins.iter().filter(|pin| hidden.contains(&key(pin))) {
        pin.others.iter().for_each(|other| own.add_served(other, pin.operations));
        twins
            .entry(pin.served.version.as_str())
            .or_default()
            .add_served(pin.served, pin.operations);
    }
    twins
}

fn pins<'a>(rule: &'a Rule, catalog: &'a Catalog) -> Vec<Pin<'a>> {
    let mut pins = Vec::new();
    for interest in rule.interests().iter().filter(|it| it.kinds.version != "*") {
        let is_named = |other: &Resource| {
            let mut as_wide = rule
                .interests()
                .iter()
                .filter(|it| interest.operations.iter().all(|own| it.operations.contains(own)));
            as_wide.any(|it| catalog.select(&it.kinds).any(|it| it == other))
        };
        for served in catalog.select(&interest.kinds) {
            let versions = catalog.resources.iter().filter(|it| {
                it.plural == served.plural
                    && it.group == served.group
                    && it.version != served.version
            });
            let others: Vec<_> = versions.filter(|it| !is_named(it)).collect();
            if !others.is_empty() {
                pins.push(Pin { served, others, operations: &interest.operations });
            }
        }
    }
    pins
}
