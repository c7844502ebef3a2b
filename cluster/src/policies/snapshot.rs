//! The stored policies at one moment.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use policy_model::{
    Cluster, Invalid, ObjectRef, Policy, PolicyKind, PolicySet, Presence, api::Placement, object,
};
use serde_json::Value;

use super::exceptions::StoredException;
use crate::api::Resource;

/// Every policy and exception at one moment, or those that apply in one cluster.
#[derive(Debug, Default)]
pub struct Snapshot {
    /// Those that compile, by kind and then by name.
    pub set: Arc<PolicySet>,
    /// Every policy, whether it compiles or not.
    pub stored: Vec<Arc<Stored>>,
    /// By UID, the policies whose status names another webhook than they ask for, and that webhook.
    pub moving: BTreeMap<String, Placement>,
    /// The same in any process that holds the same policies and exceptions.
    pub digest: u64,
    /// The part of `digest` of the exceptions that count everywhere.
    pub exceptions_digest: u64,
    /// Every exception, whether it counts or not.
    pub exceptions: Vec<Arc<StoredException>>,
    /// With those of other clusters.
    pub(super) all_exceptions: Arc<[Arc<StoredException>]>,
}

fn digest(stored: &[Arc<Stored>], exceptions: &[Arc<StoredException>]) -> u64 {
    let policies = stored.iter().map(|it| it.digest.wrapping_add(it.is_part.into()));
    // One that does not count has a status to keep all the same.
    let exceptions = exceptions.iter().map(|it| it.digest.wrapping_add(it.live().is_some().into()));
    policies.chain(exceptions).fold(0, u64::wrapping_add)
}

impl Snapshot {
    pub(super) fn new(
        stored: Vec<Arc<Stored>>,
        exceptions: Vec<Arc<StoredException>>,
        all_exceptions: Arc<[Arc<StoredException>]>,
        previous: &Self,
    ) -> Self {
        // Before the set, so that an exception which expires in between changes the next digest.
        let digest = digest(&stored, &exceptions);
        let set = if digest == previous.digest {
            previous.set.clone()
        } else {
            let policies = stored.iter().filter_map(|it| it.compiled.clone().ok()).collect();
            let live: Vec<_> = exceptions.iter().filter_map(|it| it.live().cloned()).collect();
            Arc::new(PolicySet::new(policies, &live))
        };
        let everywhere = exceptions.iter().filter(|it| !it.is_tenants && it.live().is_some());
        Self {
            set,
            moving: stored.iter().filter_map(|it| it.moving()).collect(),
            stored,
            digest,
            exceptions_digest: everywhere.map(|it| it.digest).fold(0, u64::wrapping_add),
            exceptions,
            all_exceptions,
        }
    }

    /// What applies in a cluster. That may be this snapshot, or one of its `known` parts.
    pub(super) fn part_in(
        self: &Arc<Self>,
        cluster: &Cluster,
        known: &[Arc<Self>],
        previous: &Self,
    ) -> Arc<Self> {
        let stored: Vec<_> = self.stored.iter().filter_map(|it| it.part_in(cluster)).collect();
        let counts = |it: &&Arc<StoredException>| {
            it.compiled.as_ref().map_or(cluster.guest().is_none(), |it| it.counts_in(cluster))
        };
        let exceptions: Vec<_> = self.exceptions.iter().filter(counts).cloned().collect();
        let digest = digest(&stored, &exceptions);
        let same = known.iter().chain([self]).find(|it| it.digest == digest);
        same.cloned().unwrap_or_else(|| {
            Arc::new(Self::new(stored, exceptions, self.all_exceptions.clone(), previous))
        })
    }

    /// The documents of the exceptions that count everywhere.
    pub fn exceptions_everywhere(&self) -> impl Iterator<Item = Value> {
        let counting = self.exceptions.iter().filter(|it| !it.is_tenants && it.live().is_some());
        counting.map(|it| it.outline())
    }
}

/// One stored policy.
#[derive(Debug)]
pub struct Stored {
    /// Its kind.
    pub kind: &'static PolicyKind,
    /// Its name and UID.
    pub reference: ObjectRef,
    /// Its `metadata.generation`.
    pub generation: i64,
    /// Changes with whatever the compiler reads: UID, generation, labels and annotations.
    pub digest: u64,
    /// The policy, or why it does not compile.
    pub compiled: Result<Arc<Policy>, Invalid>,
    /// Its `status.webhook`.
    pub placement: Option<Placement>,
    /// Whether its status calls this generation Ready.
    pub is_ready: bool,
    /// About the bytes that its `spec` takes once parsed.
    pub weight: usize,
    /// Whether rules that write have been left out of it.
    pub(super) is_part: bool,
    /// Itself without those, once a cluster has needed that.
    pub(super) admission_part: OnceLock<Arc<Self>>,
    /// As text, which takes a tenth of the memory.
    pub(super) document: Box<str>,
}

impl Stored {
    /// The object as last seen, with its status.
    pub fn document(&self) -> Value {
        object::parse(self.document.as_bytes()).unwrap_or_default()
    }

    fn part_in(self: &Arc<Self>, cluster: &Cluster) -> Option<Arc<Self>> {
        let Ok(policy) = &self.compiled else {
            return cluster.guest().is_none().then(|| self.clone());
        };
        let part = || {
            let compiled = Policy::compile_stored(&self.document());
            Arc::new(Self {
                compiled: compiled.map(|it| Arc::new(it.into_admission_rules())),
                reference: self.reference.clone(),
                document: self.document.clone(),
                is_part: true,
                admission_part: OnceLock::new(),
                ..**self
            })
        };
        match policy.presence(cluster) {
            Presence::Whole => Some(self.clone()),
            Presence::AdmissionRules => Some(self.admission_part.get_or_init(part).clone()),
            Presence::Absent => None,
        }
    }

    fn moving(&self) -> Option<(String, Placement)> {
        let wanted = self.compiled.as_ref().ok()?.settings().placement();
        self.placement.filter(|it| *it != wanted).map(|it| (self.reference.uid.clone(), it))
    }

    /// Its URL path.
    pub fn path(&self) -> String {
        Resource::from(self.kind).path(&self.reference.namespace, &self.reference.name)
    }
}
