//! Saved copies of the objects that rules have taken over. They are kept in Kanon's namespace: a
//! Secret in Secrets, and anything else in ConfigMaps.

use std::collections::{BTreeMap, HashSet};

use policy_model::{ObjectRef, object};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    objects::ids::stored_name,
    storage::parts::{self, Holder},
};

/// The label of each part. Its value is the namespace of the original; empty if that has none.
const LABEL: &str = "kanon.io/copy-from";
/// A guest's parts have this one instead, with its name, and so all share one limit.
const GUEST_LABEL: &str = "kanon.io/copy-from-cluster";
/// The bytes that the copies of one namespace may take, unless a flag says otherwise.
pub const DEFAULT_LIMIT: usize = 16 << 20;
const ANNOTATION: &str = "kanon.io/copy";
/// About what a part takes besides its text, so that many small copies count too.
const OVERHEAD: usize = 1 << 10;

/// The label selector for the parts of one namespace's copies, or of all.
pub fn selector(namespace: Option<&str>) -> String {
    namespace.map_or_else(|| LABEL.into(), |namespace| format!("{LABEL}={namespace}"))
}

pub fn selector_of_guest(guest: &str) -> String {
    format!("{GUEST_LABEL}={guest}")
}

/// What each part says of the whole. Fields may be added; none may change its meaning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub name: String,
    pub object: ObjectRef,
    /// The rule that took the object over, or the command that replaced it.
    pub saved_by: String,
    pub bytes: usize,
}

/// A copy to store.
pub struct Saved {
    pub name: String,
    pub parts: Vec<Value>,
    bytes: usize,
}

impl Saved {
    /// Copies of the same content have the same name, so a takeover that is retried saves one.
    pub fn of(stored: &Value, saved_by: &str, guest: Option<&str>) -> Self {
        let object = ObjectRef::of(stored);
        let is_secret = object.gvk().is_core("Secret");
        let text = manifest(stored).to_string();
        // A name that followed from a Secret's data would let those who see it guess that data.
        let content = if is_secret { object::version(stored) } else { &text };
        let name = stored_name("kanon-copy", guest, &format!("{}/{content}", object.uid));
        let bytes = text.len();
        let labels = guest
            .map_or_else(|| json!({ LABEL: object.namespace }), |it| json!({ GUEST_LABEL: it }));
        let entry = Entry { name: name.clone(), object, saved_by: saved_by.into(), bytes };
        let annotations = json!({ ANNOTATION: json!(entry).to_string() });
        let holder = if is_secret { Holder::Secret } else { Holder::ConfigMap };
        Self { parts: parts::split(&name, &text, holder, &labels, &annotations), name, bytes }
    }
}

/// The object without what the API server sets anew whenever it is created.
fn manifest(stored: &Value) -> Value {
    const SERVERS: [&str; 5] =
        ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"];
    let mut manifest = stored.clone();
    if let Some(Value::Object(metadata)) = manifest.get_mut("metadata") {
        metadata.retain(|field, _| !SERVERS.contains(&field.as_str()));
    }
    // A status that its own controller keeps rewriting would make a new copy at each attempt.
    let mut managers = object::items(stored, "/metadata/managedFields").iter();
    if let Some(fields) = manifest.as_object_mut()
        && managers.any(|it| object::text(it, "/subresource") == "status")
    {
        fields.remove("status");
    }
    manifest
}

/// A copy that is stored.
pub struct Stored {
    pub entry: Entry,
    /// In order.
    pub parts: Vec<Value>,
}

impl Stored {
    /// Sorts parts, or their metadata, into copies.
    pub fn all(parts: impl IntoIterator<Item = Value>) -> Vec<Self> {
        let mut copies = BTreeMap::new();
        for part in parts {
            let text = object::annotation(&part, ANNOTATION).unwrap_or_default();
            if let Ok(entry) = serde_json::from_str::<Entry>(text) {
                let new = Self { entry, parts: Vec::new() };
                copies.entry(new.entry.name.clone()).or_insert(new).parts.push(part);
            }
        }
        let place = |part: &Value| (object::name(part).len(), object::name(part).to_owned());
        copies.values_mut().for_each(|copy| copy.parts.sort_by_cached_key(place));
        copies.into_values().collect()
    }

    /// The saved object. `None` if a part is missing, in which case nothing was taken over.
    pub fn object(&self) -> Option<Value> {
        parts::join(&self.parts)
    }
}

/// The copies of one namespace.
pub(crate) struct SavedCopies {
    names: HashSet<String>,
    /// The UIDs of their originals.
    originals: HashSet<String>,
    bytes: usize,
}

impl SavedCopies {
    pub fn of(parts: &[Value]) -> Self {
        let entries: Vec<_> =
            Stored::all(parts.iter().cloned()).into_iter().map(|it| it.entry).collect();
        let bytes = entries
            .iter()
            .fold(0, |sum: usize, it| sum.saturating_add(it.bytes).saturating_add(OVERHEAD));
        let (names, originals) = entries.into_iter().map(|it| (it.name, it.object.uid)).unzip();
        Self { bytes, names, originals }
    }

    pub fn has_copy_of(&self, stored: &Value) -> bool {
        self.originals.contains(object::uid(stored))
    }

    /// Returns whether the copy is there already or fits.
    pub fn reserve(&mut self, copy: &Saved, limit: usize) -> bool {
        if !self.names.contains(&copy.name) {
            let bytes = self.bytes.saturating_add(copy.bytes + OVERHEAD);
            if bytes > limit {
                return false;
            }
            self.bytes = bytes;
        }
        true
    }
}
