//! The stored policies at one moment.

use std::{collections::BTreeMap, sync::Arc};

use policy_model::{Invalid, ObjectRef, Policy, PolicyKind, PolicySet, api::Placement, object};
use serde_json::Value;

use super::exceptions::StoredException;
use crate::api::Resource;

/// Every policy and exception at one moment.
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
}

impl Snapshot {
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
    /// As text, which takes a tenth of the memory.
    pub(super) document: Box<str>,
}

impl Stored {
    /// The object as last seen, with its status.
    pub fn document(&self) -> Value {
        object::parse(self.document.as_bytes()).unwrap_or_default()
    }

    pub(super) fn moving(&self) -> Option<(String, Placement)> {
        let wanted = self.compiled.as_ref().ok()?.settings().placement();
        self.placement.filter(|it| *it != wanted).map(|it| (self.reference.uid.clone(), it))
    }

    /// Its URL path.
    pub fn path(&self) -> String {
        Resource::from(self.kind).path(&self.reference.namespace, &self.reference.name)
    }
}
