//! All that the two sides' policies tell of the requests that are worth a try.

use std::{collections::BTreeSet, sync::Arc};

use expr::{Listed, Shape};
use policy_model::{Catalog, Interest, KindSelector, Operation, Policy, Served, object};
use rand::{SeedableRng, rngs::StdRng};
use serde_json::Value;

use crate::derive::{
    clues::{Clues, Reader, Slot},
    sites::Sites,
    targets::{self, Schema, Target},
};

/// A policy, exception or binding.
pub struct Source<'s> {
    pub document: &'s Value,
    pub policy: Option<&'s Policy>,
}

/// Tells a compiled rule from the others.
#[derive(Clone, Copy, PartialEq)]
pub struct RuleId(*const policy_model::Rule);

impl RuleId {
    pub fn of(rule: &policy_model::Rule) -> Self {
        Self(rule)
    }
}

pub struct Space {
    pub(super) regions: Vec<Region>,
    pub(super) stores: Vec<Store>,
    pub(super) namespace: Shape,
}

/// The requests for one target.
pub(super) struct Region {
    pub target: Target,
    pub sites: Sites,
    /// For each position that a recipe can have as its rule, what that was compiled to.
    pub rules: Vec<Vec<RuleId>>,
    /// Those that a rule asks for.
    pub operations: Vec<Operation>,
    /// Its share of the search; 0 if no policy names it.
    pub weight: u32,
}

/// A slot, with its kind.
pub(super) struct Store {
    pub slot: Slot,
    pub served: Served,
    pub schema: Schema,
}

struct Rule<'s> {
    clues: Clues,
    side: u8,
    ids: Vec<RuleId>,
    /// Each with whether autogen has added it. An exception has none, and is about every target.
    interests: Vec<(&'s Interest, bool)>,
}

impl Space {
    /// `given` are the resources of requests that are at hand. Without `derives_stored`, look-ups
    /// have another source.
    pub fn new(
        sides: [&[Source<'_>]; 2],
        given: &[Served],
        catalog: &Catalog<'_>,
        derives_stored: bool,
    ) -> Self {
        let mut reader = Reader::default();
        let mut rules = read(&mut reader, sides[0], 1);
        rules.extend(read(&mut reader, sides[1], 2));
        let [old, new] = [1, 2].map(|side| {
            let clauses =
                rules.iter().filter(|it| it.side == side).flat_map(|it| &it.clues.clauses);
            clauses.map(|it| it.digest).collect::<BTreeSet<_>>()
        });
        let shared = &old & &new;

        let interests = rules.iter().flat_map(|it| &it.interests);
        let mut selectors: Vec<_> = interests.map(|(it, _)| it.kinds.clone()).collect();
        selectors.extend(reader.kinds);
        selectors.extend(targets::narrow(&selectors, &reader.api_versions, &reader.compared_kinds));
        let is_known = |served: &&Served| catalog.known().contains(served);
        let custom: Vec<_> = given.iter().filter(|it| !is_known(it)).collect();
        // An object at hand tells what a policy leaves open of a kind that nothing defines.
        selectors.retain(|kinds| kinds.is_wildcard() || !custom.iter().any(|it| kinds.selects(it)));
        let mut served = targets::select(&selectors, catalog);
        let named = served.len();
        for resource in given {
            if !served.contains(resource) {
                served.push(resource.clone());
            }
        }

        let slots = reader.slots.into_iter().filter(|_| derives_stored);
        let stores: Vec<_> = slots.map(|slot| Store::new(slot, catalog)).collect();
        let namespace = catalog.core("Namespace");
        // The values do not depend on the search's seed, so a fault in them shows with every seed.
        let random = &mut StdRng::seed_from_u64(0);
        let regions = served.into_iter().enumerate().map(|(position, served)| {
            let target = Target::new(served, catalog);
            let selects = |(it, _): &&(&Interest, bool)| target.is_selected_by(&it.kinds);
            let interests: Vec<_> =
                rules.iter().flat_map(|it| &it.interests).filter(selects).collect();
            let own = rules
                .iter()
                .filter(|it| it.interests.is_empty() || it.interests.iter().any(|it| selects(&it)));
            let (own, ids): (Vec<_>, _) =
                own.map(|it| ((&it.clues, it.side), it.ids.clone())).unzip();
            let sites =
                Sites::new(&target, &body(&target, &namespace, &stores), &own, &shared, random);
            let mut operations = target.operations().to_vec();
            operations.retain(|it| interests.iter().any(|(own, _)| own.operations.contains(it)));
            let is_stated = |(it, is_autogen): &&(&Interest, bool)| {
                !is_autogen && it.kinds.selects(&target.served)
            };
            let is_main = target.schema.pod() == Some("") && target.served.subresource.is_empty();
            let weight = match interests.iter().any(is_stated) {
                true if is_main => 12,
                true if target.schema.pod().is_some() => 3,
                true => 6,
                false => u32::from(position < named || !interests.is_empty()),
            };
            let weight = weight * if sites.recipes.iter().any(|it| it.is_novel) { 4 } else { 1 };
            Region { target, sites, rules: ids, operations, weight }
        });
        Self { regions: regions.collect(), stores, namespace }
    }

    /// The kinds of the stored objects that it derives.
    pub fn stored_kinds(&self) -> impl Iterator<Item = &Served> {
        self.stores.iter().map(|it| &it.served)
    }
}

impl Store {
    fn new(slot: Slot, catalog: &Catalog<'_>) -> Self {
        let kinds = KindSelector::of_resource(&slot.api_version, &slot.resource);
        let known = catalog.known().iter().find(|it| kinds.selects(it)).cloned();
        let served = known.unwrap_or_else(|| targets::make_up(&kinds, &[]));
        Self { slot, schema: Schema::of(&served.gvk, catalog), served }
    }
}

fn read<'s>(reader: &mut Reader, sources: &[Source<'s>], side: u8) -> Vec<Rule<'s>> {
    let specs = || sources.iter().filter_map(|it| Some((it.document.get("spec")?, it.policy)));
    let mut all = Vec::new();
    for (spec, policy) in specs().filter(|(spec, _)| spec.get("policyName").is_none()) {
        let binds = |it: &&Value| {
            policy.is_some_and(|policy| object::text(it, "/policyName") == policy.name())
        };
        let bindings: Vec<_> = specs().map(|it| it.0).filter(binds).collect();
        let home = policy.and_then(Policy::namespace);
        let mut rest = spec.clone();
        let rules = rest.as_object_mut().and_then(|it| it.remove("rules")).unwrap_or_default();
        let rules = rules.as_array().into_iter().flatten().enumerate();
        let rules = rules.map(|(index, rule)| (Some(format!("spec.rules[{index}]")), rule));
        for (field, rule) in rules.chain([(None, &rest)]) {
            let compiled = policy.into_iter().flat_map(Policy::rules);
            let compiled =
                compiled.filter(|it| field.as_ref().is_none_or(|field| it.field() == field));
            let ids = compiled.clone().map(RuleId::of).collect();
            let interests =
                compiled.flat_map(|rule| rule.interests().iter().map(|it| (it, rule.is_autogen())));
            all.push(Rule {
                clues: reader.read(rule, home, &bindings),
                side,
                ids,
                interests: interests.collect(),
            });
        }
    }
    all
}

/// The shape of a draft's body.
fn body(target: &Target, namespace: &Shape, stores: &[Store]) -> Shape {
    let texts = || Shape::list(Shape::Text);
    let lists = stores.iter().enumerate();
    let fields =
        lists.map(|(position, it)| (position.to_string(), Shape::list(it.schema.shape.clone())));
    let stored = Listed { name: "", fields: fields.collect(), is_open: false };
    let user = [("username", Shape::Text), ("groups", texts()), ("extra", Shape::map(texts()))];
    Shape::record(
        "",
        [
            ("object", target.schema.shape.clone()),
            ("namespaceObject", namespace.clone()),
            ("userInfo", Shape::record("", user)),
            ("roles", texts()),
            ("clusterRoles", texts()),
            ("dryRun", Shape::Bool),
            ("stored", Shape::Record(Arc::new(stored))),
        ],
    )
}
