//! The other clusters that an installation serves. Each has a [`Context`] of its own, so a
//! controller does for a guest what it does at home.

mod access;
mod link;
mod record;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, StreamExt};
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use policy_model::Cluster;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

pub use self::{
    access::{Access, Refusal, connect, reread},
    record::Record,
};
use crate::{
    api::{Change, Metadata, Resource},
    runtime::Context,
    tasks::Task,
};

/// Further ones are left out. It also bounds the values of the metrics' label `cluster`.
pub const MAX_GUESTS: usize = 1000;
/// How long a controller's start waits for the Secrets to be read.
const FIRST_READ: Duration = Duration::from_secs(5);

/// The time between the starts of guests' work. All at once could cost a new leader its Lease.
const STAGGER: Duration = Duration::from_millis(20);

/// The guests by name. A context is replaced when its guest's labels or annotations change.
pub type Guests = watch::Receiver<Fleet>;
pub type Fleet = BTreeMap<Arc<str>, Arc<Context>>;

/// Where a controller learns the guests' names.
#[derive(Clone, Copy, PartialEq)]
pub enum Roster {
    Secrets,
    /// For a controller that may get a Secret, but not list them.
    Records,
}

/// Follows the guests. Returns once those that exist are known, or with `None` on shutdown.
pub async fn follow(home: &Context, roster: Roster) -> Option<Guests> {
    let resource = match roster {
        Roster::Secrets => Resource::secrets(),
        Roster::Records => Resource::of::<Lease>(),
    };
    let listed = home.client.watch_resource::<Metadata>(&resource, &home.namespace);
    let mut changes = listed.labels(Cluster::LABEL).changes();
    let (fleet, mut guests) = watch::channel(Fleet::new());
    let (first, mut first_names) = watch::channel(None);
    let context = home.clone();
    home.tasks.spawn("guests", async move {
        let mut links: HashMap<String, (watch::Sender<Record>, Task)> = HashMap::new();
        while let Some(change) = changes.next().await {
            match change {
                Change::Applied(seen) => {
                    let record = match roster {
                        Roster::Secrets => {
                            Some(Record { name: seen.name_any(), ..Record::default() })
                        }
                        Roster::Records => Record::of_lease(&seen),
                    };
                    let Some(record) = record else { continue };
                    if let Some((records, _)) = links.get(&seen.name_any()) {
                        records.send_replace(record);
                    } else if links.len() < MAX_GUESTS {
                        let (records, current) = watch::channel(record);
                        let keep = link::keep(context.clone(), current, fleet.clone());
                        let task = context.tasks.scoped("a guest", keep);
                        links.insert(seen.name_any(), (records, task));
                    } else {
                        tracing::error!(guest = record.name, "only {MAX_GUESTS} guests are served");
                    }
                }
                Change::Deleted(gone) => {
                    let Some((records, task)) = links.remove(&gone.name) else { continue };
                    task.abort();
                    _ = task.await;
                    let name = records.borrow().name.clone();
                    fleet.send_if_modified(|fleet| fleet.remove(&*name).is_some());
                }
                Change::Failed(error) if error.code() != 403 => {}
                Change::Listed | Change::Failed(_) => _ = first.send_replace(Some(links.len())),
            }
        }
    });
    let known = async {
        let count = (*first_names.wait_for(Option::is_some).await.ok()?)?;
        drop(timeout(FIRST_READ, guests.wait_for(|fleet| fleet.len() >= count)).await);
        Some(())
    };
    home.shutdown.run_until_cancelled(known).await??;
    Some(guests)
}

/// Runs `work` for each guest, in a task that is dropped when the guest's context is replaced or
/// gone. If `home` is a leader's, the guests' clients stop writing with it.
pub async fn serve<F>(home: &Context, mut guests: Guests, mut work: impl FnMut(Context) -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    let mut running: HashMap<Arc<str>, (Arc<Context>, Task)> = HashMap::new();
    loop {
        let fleet = guests.borrow_and_update().clone();
        let is_current = |name: &str, old| fleet.get(name).is_some_and(|it| Arc::ptr_eq(it, old));
        let outdated: Vec<_> = running
            .iter()
            .filter(|(name, it)| !is_current(name, &it.0))
            .map(|it| it.0.clone())
            .collect();
        for (_, task) in outdated.iter().filter_map(|name| running.remove(name)).collect::<Vec<_>>()
        {
            // Its successor must be the only writer.
            task.abort();
            _ = task.await;
        }
        let mut delay = Duration::ZERO;
        for (name, guest) in fleet {
            running.entry(name).or_insert_with(|| {
                let work = work(guest.in_term_of(home));
                let task = guest.tasks.scoped("a guest's work", sleep(delay).then(|()| work));
                delay += STAGGER;
                (guest, task)
            });
        }
        if guests.changed().await.is_err() {
            return std::future::pending().await;
        }
    }
}
