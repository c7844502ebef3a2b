//! All that a plan is made from.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use policy_model::{ObjectRef, Verdict};
use serde_json::Value;

use crate::{
    decision::{demand::Demand, rule::Cause, step::Plan},
    failure::{Failure, FailureKind},
    marks::{Held, Key, Terms},
    objects::ids::{RuleId, Unit, key},
    storage::copies,
};

/// An uncached read that a plan needs.
#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Read {
    Object(ObjectRef),
    /// The metadata of the saved copies of this namespace's objects.
    Copies(String),
}

/// One rule and trigger. Make the reads that [`Self::unread`] asks for until there are none, and
/// then take the [`Self::plan`].
pub struct Observation<'a> {
    pub unit: &'a Arc<Unit>,
    pub terms: Terms,
    pub demand: &'a Demand<'a>,
    pub held: &'a [Held],
    pub key: &'a Key,
    /// Whether the key has just been made, and the objects from before it are being adopted.
    pub is_key_new: bool,
    pub cause: Cause,
    /// Whether the render holds [fresh times or random values](crate::Active::is_steady). Those
    /// must not be written, so it only shows which objects the rule yields.
    pub is_steady: bool,
    /// Whether its orphans, if it has any, have been orphans for the grace period.
    pub grace_is_over: bool,
    /// The kinds that the policy's ledger has.
    pub kinds: BTreeSet<(String, String)>,
    pub is_in_force: &'a (dyn Fn(&RuleId) -> bool + Sync),
    /// Whether the unit that an object's marks name has not let go of it.
    pub is_held: &'a (dyn Fn(&ObjectRef) -> bool + Sync),
    /// The bytes that the saved copies of one namespace may take.
    pub copy_limit: usize,
    /// The guest that holds the objects.
    pub guest: Option<&'a str>,
    pub(crate) objects: HashMap<u64, Result<Option<Value>, Failure>>,
    pub(crate) copies: HashMap<String, Result<copies::SavedCopies, Failure>>,
}

impl<'a> Observation<'a> {
    pub fn new(
        unit: &'a Arc<Unit>,
        terms: Terms,
        demand: &'a Demand<'a>,
        held: &'a [Held],
        key: &'a Key,
    ) -> Self {
        Self {
            unit,
            terms,
            demand,
            held,
            key,
            is_key_new: false,
            cause: Cause::RENDER,
            is_steady: false,
            grace_is_over: false,
            kinds: BTreeSet::new(),
            is_in_force: &|_| true,
            is_held: &|_| true,
            copy_limit: copies::DEFAULT_LIMIT,
            guest: None,
            objects: HashMap::new(),
            copies: HashMap::new(),
        }
    }

    pub fn unread(&self) -> Vec<Read> {
        let wanted = self.demand.objects().iter().map(|(_, ownership)| &ownership.object);
        let nominated = self.unwanted().filter(|it| self.may_need_pruning(it)).map(|it| &it.object);
        let unread = wanted.chain(nominated).filter(|it| !self.objects.contains_key(&key(it)));
        let objects: Vec<_> = unread.cloned().map(Read::Object).collect();
        if !objects.is_empty() {
            return objects;
        }
        let saved = self.demand.objects().iter().filter(|it| self.needs_saved_copies(it));
        let namespaces: BTreeSet<_> = saved.map(|(_, it)| &it.object.namespace).collect();
        let unread = namespaces.into_iter().filter(|it| !self.copies.contains_key(*it));
        unread.cloned().map(Read::Copies).collect()
    }

    /// `None` is proof that the object does not exist.
    pub fn saw_object(&mut self, object: &ObjectRef, found: Result<Option<Value>, Failure>) {
        self.objects.insert(key(object), found);
    }

    pub fn saw_copies(&mut self, namespace: String, parts: Result<Vec<Value>, Failure>) {
        self.copies.insert(namespace, parts.map(|parts| copies::SavedCopies::of(&parts)));
    }

    pub fn plan(mut self) -> Plan {
        let mut plan = Plan::default();
        if let Demand::Rendered(render) = self.demand {
            if render.outcome.verdict != Verdict::Pass {
                plan.failures
                    .push(Failure::of_rule(&render.outcome.message, render.outage.as_deref()));
            }
            let missing = render.missing_sources.first();
            plan.failures.extend(
                missing.map(|it| {
                    FailureKind::Lasting.because(format!("the source {it} does not exist"))
                }),
            );
        }
        for wanted in self.demand.objects() {
            if let Err(failure) = self.create_or_update(wanted, &mut plan) {
                plan.failures.push(failure.about(&wanted.1.object));
            }
        }
        for held in self.unwanted() {
            if let Err(failure) = self.prune(held, &mut plan) {
                plan.failures.push(failure.about(&held.object));
            }
        }
        plan.failures.extend(self.demand.retry_reason(self.terms));
        plan
    }

    pub(crate) fn stored(&self, object: &ObjectRef) -> Result<Option<&Value>, Failure> {
        match self.objects.get(&key(object)) {
            Some(found) => found.as_ref().map(Option::as_ref).map_err(Clone::clone),
            None => Err(FailureKind::Passing.because("it has not been read")),
        }
    }

    fn unwanted(&self) -> impl Iterator<Item = &'a Held> + use<'a> {
        let wanted: HashSet<_> =
            self.demand.objects().iter().map(|(_, it)| key(&it.object)).collect();
        let held = if self.is_steady { &[] } else { self.held };
        held.iter().filter(move |held| !wanted.contains(&key(&held.object)))
    }
}
