//! What is remembered of each rule and trigger: names and versions, never objects.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use cluster::{
    generated::{Heritage, Ownership, RuleRecord, identity},
    handover::RuleId,
};
use policy_model::ObjectRef;
use serde_json::Value;
use tokio::time::Instant;

/// One rule for one trigger. The trigger has no UID, so one that is restored is the same unit.
#[derive(Clone, Debug, Default)]
pub struct Unit {
    pub rule: Arc<RuleId>,
    pub trigger: ObjectRef,
}

impl Unit {
    pub fn new(rule: Arc<RuleId>, trigger: &ObjectRef) -> Arc<Self> {
        Arc::new(Self { rule, trigger: ObjectRef { uid: String::new(), ..trigger.clone() } })
    }
}

impl PartialEq for Unit {
    fn eq(&self, other: &Self) -> bool {
        self.rule == other.rule && identity(&self.trigger) == identity(&other.trigger)
    }
}

impl Eq for Unit {}

impl std::hash::Hash for Unit {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (&self.rule, identity(&self.trigger)).hash(state);
    }
}

/// An object's [`identity`], as a hash.
pub fn key(object: &ObjectRef) -> u64 {
    cluster::object::digest(identity(object).join("/"))
}

#[derive(Default)]
pub struct Facts {
    pub objects: Vec<Owned>,
    /// The names of its UpdateRequests, each with when this version of it was first seen.
    pub requests: Vec<(String, Instant)>,
    /// Where its last render looked for sources.
    pub sources: Vec<ObjectRef>,
    /// It calls for an object that another owns.
    pub contends: bool,
    pub orphaned_since: Option<Instant>,
    pub failures: u32,
    /// Repairs in quick succession and the time of the last, to slow a fight with another controller.
    pub repairs: Option<(u32, Instant)>,
}

impl Facts {
    /// Whether the rule has acted for this trigger, or waits to.
    pub fn is_started(&self) -> bool {
        !self.objects.is_empty() || !self.sources.is_empty() || self.contends
    }
}

/// A generated object that names this unit as its owner.
#[derive(Clone)]
pub struct Owned {
    pub object: ObjectRef,
    /// The [`key`] of what it is a clone of.
    pub source: Option<u64>,
    pub preexisting: bool,
    pub outlives_trigger: bool,
    /// The latest resourceVersion that the watch has shown; 0 if it saw the object deleted.
    pub seen: u64,
    /// The resourceVersion at which it was last found or made right; 0 if never by this process.
    pub verified: u64,
}

impl Owned {
    pub fn new(ownership: &Ownership, stored: &Value, verified: bool) -> Self {
        let at = crate::observe::version(stored);
        Self {
            object: ObjectRef::of(stored),
            source: ownership.source.as_ref().map(key),
            outlives_trigger: ownership.outlives_trigger,
            preexisting: ownership.preexisting,
            seen: at,
            verified: if verified { at } else { 0 },
        }
    }

    /// Whether it goes when its rule does.
    pub fn goes_with(&self, record: &RuleRecord) -> bool {
        !self.preexisting
            && if self.source.is_some() { record.deletes_clones } else { record.deletes_data }
    }

    pub fn is_verified(&self) -> bool {
        self.seen != 0 && self.seen <= self.verified
    }
}

#[derive(Default)]
pub struct Index {
    units: HashMap<Arc<Unit>, Facts>,
    owners: HashMap<u64, Arc<Unit>>,
    contenders: HashMap<u64, HashSet<Arc<Unit>>>,
    requesters: HashMap<String, Vec<Arc<Unit>>>,
    /// Of each object that has only Kyverno's labels.
    heritages: HashMap<u64, Heritage>,
    heirs: HashSet<Heritage>,
    /// Kinds that renders have cloned from, as `apiVersion` and `kind`.
    pub source_kinds: BTreeSet<(String, String)>,
}

impl Index {
    pub fn get(&self, unit: &Unit) -> Option<&Facts> {
        self.units.get(unit)
    }

    pub fn facts(&mut self, unit: &Arc<Unit>) -> &mut Facts {
        self.units.entry(unit.clone()).or_default()
    }

    pub fn objects(&self, unit: &Unit) -> Vec<Owned> {
        self.get(unit).map(|facts| facts.objects.clone()).unwrap_or_default()
    }

    pub fn units(&self, wanted: impl Fn(&Unit, &Facts) -> bool) -> Vec<Arc<Unit>> {
        self.units
            .iter()
            .filter(|(unit, facts)| wanted(unit, facts))
            .map(|(unit, _)| unit.clone())
            .collect()
    }

    /// Forgets a unit of which there is nothing left to know.
    pub fn tidy(&mut self, unit: &Unit) {
        let idle = |it: &Facts| !it.is_started() && it.requests.is_empty() && it.failures == 0;
        if self.get(unit).is_some_and(idle) {
            self.units.remove(unit);
        }
    }

    /// Notes an object's owner. Versions only go up, unless the object was seen deleted.
    pub fn own(&mut self, unit: &Arc<Unit>, mut owned: Owned) {
        let key = key(&owned.object);
        self.drop_heritage(key);
        if let Some((_, before)) = self.release(&owned.object).filter(|(owner, _)| owner == unit) {
            owned.seen = owned.seen.max(before.seen);
            owned.verified = owned.verified.max(before.verified);
        }
        let unit = self.units.get_key_value(unit).map_or(unit, |(known, _)| known).clone();
        let objects = &mut self.facts(&unit).objects;
        objects.reserve_exact(1);
        objects.push(owned);
        self.owners.insert(key, unit);
    }

    /// Forgets an object, unless it has passed to another unit.
    pub fn disown(&mut self, unit: &Arc<Unit>, object: &ObjectRef) {
        if self.owners.get(&key(object)) == Some(unit) {
            self.release(object);
        }
    }

    /// Forgets an object, and returns what was known of it.
    fn release(&mut self, object: &ObjectRef) -> Option<(Arc<Unit>, Owned)> {
        let unit = self.owners.remove(&key(object))?;
        let objects = &mut self.units.get_mut(&unit)?.objects;
        let position =
            objects.iter().position(|owned| identity(&owned.object) == identity(object))?;
        Some((unit, objects.swap_remove(position)))
    }

    /// Notes that an object is gone or no longer marked. Its owner keeps it until it has looked.
    pub fn lose(&mut self, object: &ObjectRef) -> Option<Arc<Unit>> {
        self.drop_heritage(key(object));
        let unit = self.owners.get(&key(object))?;
        let owned = self
            .units
            .get_mut(unit)?
            .objects
            .iter_mut()
            .find(|it| identity(&it.object) == identity(object))?;
        owned.seen = 0;
        Some(unit.clone())
    }

    /// Notes that a unit would make this object if its owner did not.
    pub fn contend(&mut self, unit: &Arc<Unit>, object: &ObjectRef) {
        self.facts(unit).contends = true;
        self.contenders.entry(key(object)).or_default().insert(unit.clone());
    }

    /// Hands over the units that wait for an object. Each says so again if it still does.
    pub fn contenders(&mut self, object: &ObjectRef) -> HashSet<Arc<Unit>> {
        self.contenders.remove(&key(object)).unwrap_or_default()
    }

    pub fn inherit(&mut self, object: &ObjectRef, heritage: Heritage) {
        self.heritages.insert(key(object), heritage);
        self.heirs.insert(heritage);
    }

    pub fn has_heir(&self, heritage: Heritage) -> bool {
        self.heirs.contains(&heritage)
    }

    fn drop_heritage(&mut self, key: u64) {
        if let Some(heritage) = self.heritages.remove(&key) {
            self.heirs.remove(&heritage);
        }
    }

    pub fn add_request(&mut self, name: &str, units: Vec<Arc<Unit>>) {
        self.remove_request(name);
        for unit in &units {
            self.facts(unit).requests.push((name.into(), Instant::now()));
        }
        self.requesters.insert(name.into(), units);
    }

    pub fn remove_request(&mut self, name: &str) {
        for unit in self.requesters.remove(name).unwrap_or_default() {
            self.facts(&unit).requests.retain(|(other, _)| other != name);
            self.tidy(&unit);
        }
    }

    /// Notes that one unit is done with a request, and returns whether all are.
    pub fn finish_request(&mut self, name: &str, unit: &Arc<Unit>) -> bool {
        let Some(units) = self.requesters.get_mut(name).filter(|units| units.len() > 1) else {
            return true;
        };
        units.retain(|other| other != unit);
        self.facts(unit).requests.retain(|(other, _)| other != name);
        false
    }

    pub fn request_count(&self) -> usize {
        self.requesters.len()
    }
}
