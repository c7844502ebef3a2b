//! Takes the webhook configurations out of a guest whose Secret has gone, and out of all when Kanon
//! is uninstalled. Every replica does, so that none stay for want of a leader.

use std::{collections::HashMap, sync::Arc, time::Duration};

use cluster::{
    Backoff, Change, Context, Error, Found, Metadata, Resource, Task,
    guests::{Access, Guests, Record},
};
use futures::{StreamExt, future::join_all};
use k8s_openapi::api::{coordination::v1::Lease, core::v1::Secret, rbac::v1::ClusterRole};
use serde_json::Value;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use crate::{
    configurations::{self, OF_GUEST},
    owner,
};

const PATIENCE: Duration = Duration::from_secs(60);
const PATIENCE_AT_SHUTDOWN: Duration = Duration::from_secs(5);
/// How long the process waits to learn of an uninstallation once all else has ended. In a Pod it has
/// had the shutdown delay too.
const LAST_WAIT: Duration = Duration::from_secs(1);
/// A write that was under way has arrived by then.
const SETTLE: Duration = Duration::from_secs(2);

pub struct Removal {
    task: Task,
    guests: Guests,
    is_uninstalled: watch::Receiver<bool>,
}

impl Removal {
    pub fn start(home: &Context, guests: &Guests) -> Self {
        let (told, is_uninstalled) = watch::channel(false);
        let task =
            home.tasks.scoped("the removal of guests", follow(home.clone(), guests.clone(), told));
        Self { task, guests: guests.clone(), is_uninstalled }
    }

    /// Waits for the configurations to be removed, if the process stops for an uninstallation.
    pub async fn finish(mut self) {
        let has_guests = !self.guests.borrow().is_empty();
        if has_guests && timeout(LAST_WAIT, self.is_uninstalled.changed()).await.is_ok() {
            _ = self.task.await;
        }
    }
}

async fn follow(home: Context, mut guests: Guests, is_uninstalled: watch::Sender<bool>) {
    tokio::select! {
        () = follow_secrets(&home, guests.clone()) => {}
        () = uninstalled(&home, &mut guests) => {}
    }
    is_uninstalled.send_replace(true);
    let fleet = guests.borrow().clone();
    let removals = fleet.values().map(async |guest| {
        if !matches!(timeout(PATIENCE_AT_SHUTDOWN, delete_configurations(guest)).await, Ok(Ok(())))
        {
            tracing::warn!(
                guest = guest.cluster.name(),
                "a guest keeps its webhook configurations"
            );
        }
    });
    join_all(removals).await;
}

/// Waits until the release's ClusterRole has gone and the process is told to stop. By then its
/// account is refused, so only a watch that is already open can tell.
async fn uninstalled(home: &Context, guests: &mut Guests) {
    drop(guests.wait_for(|it| !it.is_empty()).await);
    let roles = home.client.watch_resource::<Metadata>(&Resource::of::<ClusterRole>(), "");
    let mut changes = roles.named(&owner::role_name()).changes();
    let mut is_gone = false;
    loop {
        tokio::select! {
            Some(change) = changes.next() => match change {
                Change::Applied(_) => is_gone = false,
                Change::Deleted(_) => is_gone = true,
                Change::Listed | Change::Failed(_) => {}
            },
            () = home.shutdown.cancelled(), if is_gone => return,
        }
    }
}

async fn follow_secrets(home: &Context, mut guests: Guests) {
    let mut before = guests.borrow_and_update().clone();
    let mut removals = HashMap::<Arc<str>, Task>::new();
    while guests.changed().await.is_ok() {
        let now = guests.borrow_and_update().clone();
        removals.retain(|name, task| !(now.contains_key(name) || task.is_finished()));
        for (name, guest) in before.into_iter().filter(|(name, _)| !now.contains_key(name)) {
            removals.insert(name, home.tasks.scoped("a guest's removal", remove(guest)));
        }
        before = now;
    }
    std::future::pending().await
}

async fn remove(guest: Arc<Context>) {
    let twice = async {
        let mut backoff = Backoff::default();
        for pause in [SETTLE, Duration::ZERO] {
            while remove_unless_back(&guest).await.is_err() {
                backoff.wait().await;
            }
            sleep(pause).await;
        }
    };
    let name = guest.cluster.name();
    match timeout(PATIENCE, twice).await {
        Ok(()) => tracing::info!(guest = name, "a guest has been removed"),
        Err(_) => tracing::warn!(guest = name, "a removed guest keeps its webhook configurations"),
    }
}

/// A Secret that is replaced is deleted and then created, and must leave no gap.
async fn remove_unless_back(guest: &Context) -> Result<(), Error> {
    let name = guest.cluster.name();
    let home = &guest.home.client;
    let secret = home.api::<Secret>(&guest.namespace).get(name).await.found()?;
    if secret.is_some_and(|it| Access::read(&it).is_ok()) {
        return Ok(());
    }
    let record = Resource::of::<Lease>().path(&guest.namespace, &Record::lease_name(name));
    home.delete(&record, &Value::Null, None).await?;
    delete_configurations(guest).await
}

async fn delete_configurations(guest: &Context) -> Result<(), Error> {
    for (phase, suffix) in OF_GUEST {
        let name = configurations::in_guest(guest.cluster.name(), suffix);
        let path = configurations::resource(phase).path("", &name);
        guest.client.delete(&path, &Value::Null, None).await?;
    }
    Ok(())
}
