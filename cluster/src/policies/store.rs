//! Compiles policies and exceptions as they change, and each only when it has to.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, OnceLock},
};

use policy_model::{Invalid, ObjectRef, Policy, PolicyKind, api::Placement, object};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    exceptions::StoredException,
    native,
    snapshot::{Snapshot, Stored},
};
use crate::api::{Change, key};

type Key = (&'static PolicyKind, String);

/// What a controller needs of a policy that compiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    /// It has no work for the policy.
    Nothing,
    /// [`Stored::document`] may then be null.
    Compiled,
    /// The stored object too, with its status.
    Whole,
}

type Filter = Box<dyn Fn(&Policy) -> Keep + Send>;

pub struct Store {
    pub unlisted: BTreeSet<&'static PolicyKind>,
    policies: BTreeMap<Key, Arc<Stored>>,
    pub exceptions: BTreeMap<Key, Arc<StoredException>>,
    exception_namespace: String,
    keep: Filter,
    /// The digests of the policies that are not kept, so that a new status compiles nothing.
    unwanted: BTreeMap<Key, u64>,
}

impl Store {
    pub fn new(kinds: &[&'static PolicyKind], exception_namespace: &str, keep: Filter) -> Self {
        Self {
            unlisted: kinds.iter().copied().collect(),
            policies: BTreeMap::new(),
            exceptions: BTreeMap::new(),
            exception_namespace: exception_namespace.into(),
            keep,
            unwanted: BTreeMap::new(),
        }
    }

    pub fn apply(&mut self, kind: &'static PolicyKind, change: Change) {
        match change {
            Change::Applied(document) if PolicyKind::EXCEPTIONS.contains(kind) => {
                let key = (kind, object::key(&document));
                let old = self.exceptions.get(&key).map(Arc::as_ref);
                let digest = digest(&document);
                let stored =
                    StoredException::new(kind, &document, digest, &self.exception_namespace, old);
                self.exceptions.insert(key, Arc::new(stored));
            }
            Change::Applied(document) => self.store(kind, document),
            Change::Deleted(old) => {
                let key = (kind, key(&old));
                self.policies.remove(&key);
                self.unwanted.remove(&key);
                self.exceptions.remove(&key);
            }
            Change::Listed => _ = self.unlisted.remove(kind),
            Change::Failed(_) => {}
        }
    }

    fn store(&mut self, kind: &'static PolicyKind, mut document: Value) {
        if let Some(metadata) = document.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("managedFields");
        }
        let key = (kind, object::key(&document));
        let digest = digest(&document);
        if self.unwanted.get(&key) == Some(&digest) {
            return;
        }
        let old = self.policies.get(&key);
        let placement =
            document.pointer("/status/webhook").and_then(|it| Placement::deserialize(it).ok());
        let compiled = match old.filter(|old| old.digest == digest) {
            Some(old) => old.compiled.clone(),
            None => compile(kind, &document).map(Arc::new).inspect_err(|error| {
                tracing::error!(kind = kind.kind, policy = key.1, %error, "a policy does not compile and has no effect");
            }),
        };
        let sound = compiled.as_deref().ok().filter(|policy| policy.fault().is_none());
        let keep = sound.map_or(Keep::Whole, &self.keep);
        if keep == Keep::Nothing {
            self.policies.remove(&key);
            self.unwanted.insert(key, digest);
            return;
        }
        let may_apply_in_part = sound.is_some_and(Policy::may_apply_in_part);
        self.unwanted.remove(&key);
        let reference = ObjectRef::of(&document);
        let generation = object::generation(&document);
        let stored = Stored {
            kind,
            reference,
            generation,
            digest,
            compiled,
            placement,
            is_ready: object::is_ready(&document),
            weight: document.get("spec").map_or(0, object::weight),
            is_part: false,
            admission_part: OnceLock::new(),
            document: if keep == Keep::Whole || may_apply_in_part {
                document.to_string().as_str().into()
            } else {
                Box::default()
            },
        };
        self.policies.insert(key, Arc::new(stored));
    }

    pub fn snapshot(&self, previous: &Snapshot) -> Snapshot {
        let exceptions: Arc<[_]> = self.exceptions.values().cloned().collect();
        let stored = self.policies.values().cloned().collect();
        Snapshot::new(stored, exceptions.to_vec(), exceptions, previous)
    }
}

fn compile(kind: &PolicyKind, document: &Value) -> Result<Policy, Invalid> {
    if !PolicyKind::NATIVE.contains(kind) {
        return Policy::compile_stored(document).inspect(|policy| {
            if let Some(error) = policy.fault() {
                tracing::error!(kind = kind.kind, policy = policy.key(), %error, "a rule does not compile and errs for what it matches");
            }
        });
    }
    let bindings = document.get(native::BINDINGS).and_then(Value::as_array);
    Policy::compile_native(document, &bindings.into_iter().flatten().collect::<Vec<_>>())
}

fn digest(document: &Value) -> u64 {
    let field = |name| document.get("metadata").and_then(|metadata| metadata.get(name));
    let own = ["uid", "generation", "labels", "annotations"].map(field);
    object::digest(json!([own, document.get(native::BINDINGS)]).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(name: &str, rules: Value, status: &str) -> Change {
        Change::Applied(json!({
            "apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": name, "uid": name},
            "spec": {"rules": rules}, "status": {"message": status},
        }))
    }

    #[test]
    fn a_broken_policy_harms_no_other_and_a_status_compiles_nothing() {
        let kind = &PolicyKind::ALL[0];
        let rules = json!([{"name": "r", "match": {"resources": {"kinds": ["Secret"]}}, "validate": {"deny": {}}}]);
        let mut store = Store::new(
            &[],
            "",
            Box::new(|it| if it.name() == "unwanted" { Keep::Nothing } else { Keep::Whole }),
        );
        store.apply(kind, policy("broken", json!(7), ""));
        store.apply(kind, policy("sound", rules.clone(), ""));
        store.apply(kind, policy("unwanted", rules.clone(), ""));
        let before = store.snapshot(&Snapshot::default());
        assert_eq!((before.stored.len(), before.set.policies().len()), (2, 1));

        store.apply(kind, policy("sound", rules, "Ready"));
        let after = store.snapshot(&before);
        assert!(Arc::ptr_eq(&before.set, &after.set));
        assert_eq!(after.stored[1].document()["status"]["message"], "Ready");
    }
}
