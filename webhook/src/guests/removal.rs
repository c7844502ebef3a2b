//! Takes the webhook configurations out of a guest whose Secret has gone.

use std::{collections::HashMap, sync::Arc, time::Duration};

use cluster::{
    Backoff, Context, Error, Resource,
    guests::{Guests, Record},
};
use k8s_openapi::api::coordination::v1::Lease;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::configurations::{self, OF_GUEST};

const PATIENCE: Duration = Duration::from_secs(60);
/// A write that was under way has arrived by then.
const SETTLE: Duration = Duration::from_secs(2);

pub async fn follow(term: &Context, mut guests: Guests) {
    let mut before = guests.borrow_and_update().clone();
    let mut removals = HashMap::<Arc<str>, cluster::Task>::new();
    while guests.changed().await.is_ok() {
        let now = guests.borrow_and_update().clone();
        removals.retain(|name, task| !(now.contains_key(name) || task.is_finished()));
        for (name, guest) in before.into_iter().filter(|(name, _)| !now.contains_key(name)) {
            removals.insert(
                name,
                term.tasks.scoped("a guest's removal", remove(guest.in_term_of(term))),
            );
        }
        before = now;
    }
}

async fn remove(guest: Context) {
    let name = guest.cluster.name();
    let record = Resource::of::<Lease>().path(&guest.namespace, &Record::lease_name(name));
    let twice = async {
        let mut backoff = Backoff::default();
        for pause in [SETTLE, Duration::ZERO] {
            // The garbage collector deletes it otherwise.
            drop(guest.home.client.delete(&record, &Value::Null, None).await);
            while delete_configurations(&guest).await.is_err() {
                backoff.wait().await;
            }
            sleep(pause).await;
        }
    };
    match timeout(PATIENCE, twice).await {
        Ok(()) => tracing::info!(guest = name, "removed a guest's webhook configurations"),
        Err(_) => tracing::warn!(guest = name, "a removed guest keeps its webhook configurations"),
    }
}

async fn delete_configurations(guest: &Context) -> Result<(), Error> {
    for (phase, suffix) in OF_GUEST {
        let name = configurations::in_guest(guest.cluster.name(), suffix);
        let path = configurations::resource(phase).path("", &name);
        guest.client.delete(&path, &Value::Null, None).await?;
    }
    Ok(())
}
