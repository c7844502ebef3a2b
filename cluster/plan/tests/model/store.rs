//! As much of an API server as the plan can tell: versions, UIDs, preconditions, field managers
//! and one immutable field.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use kanon_plan::Key as SealKey;
use policy_model::{
    ApiCall, KindSelector, LookupError, Lookups, ObjectRef, Served, expr::Packed, object,
};
use serde_json::{Value, json};

pub type Key = (String, String, String);

pub fn key(object: &ObjectRef) -> Key {
    (object.kind.clone(), object.namespace.clone(), object.name.clone())
}

pub fn at(kind: &str, namespace: &str, name: &str) -> Key {
    (kind.into(), namespace.into(), name.into())
}

/// Older than every object.
pub fn seal_key() -> SealKey {
    let mut secret = SealKey::secret([7; 32]);
    secret["metadata"]["creationTimestamp"] = Timestamp::UNIX_EPOCH.to_string().into();
    SealKey::read(&secret).unwrap()
}

/// Minutes pass from one write to the next.
pub fn time_of(version: u64) -> Timestamp {
    Timestamp::from_second(i64::try_from(version).unwrap() * 100).unwrap()
}

#[derive(Default)]
pub struct Store {
    pub objects: BTreeMap<Key, Value>,
    pub version: u64,
    /// What a service answers to a rule's look-up.
    pub directory: Vec<&'static str>,
    /// Whether the look-ups of the evaluation at hand fail.
    pub is_refusing: bool,
}

impl Store {
    /// Stores an object whatever is there. The manager comes to own the fields that it changes.
    pub fn put(&mut self, mut object: Value, manager: &str) -> Value {
        self.version += 1;
        let key = key(&ObjectRef::of(&object));
        let old = self.objects.remove(&key).unwrap_or_default();
        let mut sets = BTreeMap::<String, Value>::new();
        for path in [&["data"][..], &["metadata", "labels"], &["metadata", "annotations"]] {
            let pointer = format!("/{}", path.join("/"));
            for (field, value) in
                object.pointer(&pointer).and_then(Value::as_object).into_iter().flatten()
            {
                let steps =
                    || path.iter().copied().chain([field.as_str()]).map(|it| format!("f:{it}"));
                let owns = |entry: &&Value| {
                    steps().try_fold(&entry["fieldsV1"], |set, it| set.get(it)).is_some()
                };
                let is_same = old.pointer(&pointer).and_then(|it| it.get(field)) == Some(value);
                let earlier = object::items(&old, "/metadata/managedFields")
                    .iter()
                    .find(owns)
                    .filter(|_| is_same);
                let set =
                    sets.entry(earlier.map_or(manager, |it| object::text(it, "/manager")).into());
                *steps().fold(set.or_default(), |set, it| &mut set[it]) = json!({});
            }
        }
        let uid = Some(object::uid(&old)).filter(|it| !it.is_empty());
        let metadata = &mut object["metadata"];
        metadata["uid"] = uid.map_or_else(|| format!("uid-{}", self.version), String::from).into();
        let created = old.pointer("/metadata/creationTimestamp").cloned();
        metadata["creationTimestamp"] =
            created.unwrap_or_else(|| time_of(self.version).to_string().into());
        metadata["resourceVersion"] = self.version.to_string().into();
        metadata["managedFields"] = sets
            .into_iter()
            .map(|(manager, set)| json!({ "manager": manager, "fieldsV1": set }))
            .collect();
        self.objects.insert(key, object.clone());
        object
    }

    pub fn remove(&mut self, key: &Key) -> Option<Value> {
        self.objects.remove(key).inspect(|_| self.version += 1)
    }

    /// The stored object, if it meets the preconditions in `sent`.
    pub fn meets(&self, key: &Key, sent: &Value) -> Option<&Value> {
        let fits = |stored: &Value, field: &str| {
            sent["metadata"].get(field).is_none_or(|it| *it == stored["metadata"][field])
        };
        self.objects.get(key).filter(|it| fits(it, "uid") && fits(it, "resourceVersion"))
    }

    pub fn within<'s>(
        &'s self,
        kind: &'s str,
        namespace: &'s str,
    ) -> impl Iterator<Item = &'s Value> {
        self.objects
            .iter()
            .filter(move |(key, _)| key.0 == kind && key.1 == namespace)
            .map(|(_, it)| it)
    }

    fn answer<T>(&self, answer: T) -> Result<T, LookupError> {
        if self.is_refusing { Err(LookupError::Failed("forbidden".into())) } else { Ok(answer) }
    }
}

pub fn served(kind: &str) -> Served {
    let gvk = policy_model::Gvk::new("v1", kind);
    Served {
        plural: format!("{}s", kind.to_lowercase()),
        gvk,
        namespaced: true,
        ..Served::default()
    }
}

impl Lookups for Store {
    fn served(&self, _: &KindSelector) -> Result<Vec<Served>, LookupError> {
        Ok(vec![served("ConfigMap")])
    }

    fn get(
        &self,
        kind: &Served,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, LookupError> {
        self.answer(self.objects.get(&at(&kind.gvk.kind, namespace, name)).cloned())
    }

    fn list(&self, kind: &Served, namespace: &str, _: &str) -> Result<Arc<[Packed]>, LookupError> {
        self.answer(self.within(&kind.gvk.kind, namespace).map(Packed::from).collect())
    }

    fn api_call(&self, _: &ApiCall<'_>) -> Result<Packed, LookupError> {
        self.answer(json!(self.directory).into())
    }
}
