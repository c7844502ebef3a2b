//! Watches and writes the native admission policies and bindings that the webhook makes.

use std::{collections::HashMap, time::Duration};

use cluster::{Catalog, Change, Client, Error, Resource, object};
use futures::{StreamExt, stream::BoxStream};
use serde_json::{Value, json};

pub const GROUP: &str = "admissionregistration.k8s.io";
/// The API server compiles its admission policies once a second, and a busy one later.
pub const TAKE_UP: Duration = Duration::from_secs(3);

/// The resources of a kind of native policy and of its bindings.
pub fn resources<'c>(catalog: &'c Catalog, kind: &str) -> Option<[&'c Resource; 2]> {
    let stem = kind.to_lowercase();
    Some([
        catalog.by_plural(GROUP, &stem.replace("policy", "policies"))?,
        catalog.by_plural(GROUP, &format!("{stem}bindings"))?,
    ])
}

/// Changes to the objects with these labels, each with its URL path, or that of its collection.
pub fn watch<'r>(
    client: &Client,
    resources: impl Iterator<Item = &'r Resource>,
    labels: &str,
) -> BoxStream<'static, (String, Change)> {
    let watches = resources.cloned().map(|resource| {
        client.watch_resource(&resource, "").labels(labels).json().map(move |change| {
            let name = match &change {
                Change::Applied(it) => object::name(it),
                Change::Deleted(it) => &it.name,
                Change::Listed | Change::Failed(_) => "",
            };
            (resource.path("", name), change)
        })
    });
    futures::stream::select_all(watches).boxed()
}

/// The metadata of those objects as the API server holds them, by path.
#[derive(Default)]
pub struct Seen(HashMap<String, Value>);

impl Seen {
    /// Returns whether the object is still as it was last seen or written.
    pub fn observe(&mut self, path: &str, change: Change) -> bool {
        match change {
            // The API server's own writes to the status leave the generation alone.
            Change::Applied(new) => self.note(path, &new).is_none_or(|old| {
                object::uid(&old) == object::uid(&new)
                    && object::generation(&old) >= object::generation(&new)
            }),
            Change::Deleted(_) => self.0.remove(path).is_none(),
            Change::Listed | Change::Failed(_) => true,
        }
    }

    /// Returns what was known before.
    pub fn note(&mut self, path: &str, object: &Value) -> Option<Value> {
        let mut metadata = object.get("metadata").cloned().unwrap_or_default();
        metadata.as_object_mut().map(|fields| fields.remove("managedFields"));
        self.0.insert(path.into(), json!({ "metadata": metadata }))
    }

    pub fn has(&self, wanted: impl Fn(&Value) -> bool) -> bool {
        self.0.values().any(wanted)
    }

    /// Deletes those that are no longer wanted. Returns whether all are gone.
    pub async fn prune(&self, client: &Client, unwanted: impl Fn(&str, &Value) -> bool) -> bool {
        let mut is_done = true;
        for (path, old) in self.0.iter().filter(|(path, old)| unwanted(path, old)) {
            if let Err(error) = client.delete(path, old, None).await {
                tracing::debug!(path, %error, "cannot delete a native policy yet");
                is_done = false;
            }
        }
        is_done
    }
}

/// Creates or replaces an object, unless somebody else's has its name.
pub async fn store(
    client: &Client,
    path: &str,
    object: &Value,
    is_ours: fn(&Value) -> bool,
) -> Result<Value, Error> {
    match client.find(path).await? {
        None => client.create(path.rsplit_once('/').map_or("", |it| it.0), object).await,
        Some(old) if !is_ours(&old) => {
            Err(Error::Withheld(format!("{} exists and is not ours", object::name(&old))))
        }
        Some(old) => {
            let mut object = object.clone();
            if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
                metadata.insert("resourceVersion".into(), object::version(&old).into());
            }
            client.replace(path, &object).await
        }
    }
}

/// Answers from one catalog, so that the native rules and the webhook's are made from the same.
pub struct Served<'a>(pub &'a Catalog);

impl policy_model::Lookups for Served<'_> {
    fn served(
        &self,
        kinds: &policy_model::KindSelector,
    ) -> Result<Vec<policy_model::Served>, policy_model::LookupError> {
        Ok(self.0.select(kinds).map(Into::into).collect())
    }
}
