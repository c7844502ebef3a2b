//! The data of a GlobalContextEntry that follows the objects of a resource.

use std::{collections::BTreeMap, time::Duration};

use expr::{Packed, Packer};
use futures::StreamExt;
use policy_model::{api::KubernetesResource, object};
use tokio::time::{Instant, sleep};

use super::{
    cache::without_managed_fields,
    global_spec::Unavailable,
    lists::ListError,
    memory::{Claim, Full},
};
use crate::api::{Change, Client, Error, Resource, Scope, key, pack};

/// The wait before objects that did not fit are listed again.
const AFTER_OVERFLOW: Duration = Duration::from_secs(30);

/// Publishes the list of the objects, and again as they change. It never ends.
pub async fn follow(
    client: &Client,
    wanted: &KubernetesResource,
    mut claim: Claim,
    mut publish: impl FnMut(Result<Packed, Unavailable>),
) {
    let group = wanted.group.clone().unwrap_or_default();
    // The engine knows Secrets by their kind, which the items of a list come without.
    let kind = if group.is_empty() && wanted.resource == "secrets" { "Secret" } else { "" };
    let resource = Resource {
        group,
        ..Resource::new(&wanted.version, kind, &wanted.resource, Scope::Namespaced)
    };
    let namespace = wanted.namespace.as_deref().unwrap_or_default();
    while let Err(error) = watch(client, &resource, namespace, &mut claim, &mut publish).await {
        publish(Err(Unavailable(error.to_string())));
        _ = claim.resize(0);
        sleep(AFTER_OVERFLOW).await;
    }
}

async fn watch(
    client: &Client,
    resource: &Resource,
    namespace: &str,
    claim: &mut Claim,
    publish: &mut impl FnMut(Result<Packed, Unavailable>),
) -> Result<(), ListError> {
    let mut changes = client.query(resource).namespace(namespace).watch();
    let mut objects = Objects::default();
    let mut is_complete = false;
    let mut is_changed = false;
    let mut due = Instant::now();
    loop {
        let change = tokio::select! {
            change = changes.next() => change,
            () = tokio::time::sleep_until(due), if is_complete && is_changed => {
                let began = Instant::now();
                publish(Ok(objects.by_key.values().cloned().collect()));
                // However busy the kind, its projections take at most a tenth of the time.
                due = Instant::now() + began.elapsed() * 10;
                is_changed = false;
                continue;
            }
        };
        match change {
            None => return Ok(()),
            Some(Change::Applied(new)) => {
                let key = object::key(&new);
                objects
                    .by_key
                    .insert(key, pack(&without_managed_fields(new), &mut objects.packer)?);
            }
            Some(Change::Deleted(old)) => _ = objects.by_key.remove(&key(&old)),
            Some(Change::Listed) => is_complete = true,
            Some(Change::Failed(error)) if !is_complete || matches!(error, Error::TooMany(_)) => {
                is_complete = false;
                publish(Err(Unavailable(format!("cannot list {resource}: {error}"))));
            }
            Some(Change::Failed(_)) => continue,
        }
        is_changed = true;
        objects.account(claim).map_err(|full| ListError::Full(resource.to_string(), full))?;
    }
}

#[derive(Default)]
struct Objects {
    by_key: BTreeMap<String, Packed>,
    packer: Packer,
    /// The changes since the packer was last swept.
    changes: usize,
}

impl Objects {
    /// Claims their memory, after a change. Replaced versions count until they are swept.
    fn account(&mut self, claim: &mut Claim) -> Result<(), Full> {
        /// A key, and the object's place in the map and in the published list.
        const ENTRY: usize = 160;
        let index = self.by_key.len() * ENTRY;
        self.changes += 1;
        if self.changes > self.by_key.len() / 4
            || claim.resize(index + self.packer.weight()).is_err()
        {
            self.packer.sweep();
            self.changes = 0;
        }
        claim.resize(index + self.packer.weight())
    }
}
