//! Keeps native twins of the Enforce rules of the policies that ask for them.

mod plan;
mod writer;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use cluster::{Context, Policies};
use futures::{FutureExt, StreamExt};
use policy_model::api::NativeTwinStatus;
use tokio::{sync::watch, task::block_in_place, time::sleep};

use self::{plan::Planner, writer::Writer};
use crate::flags::Flags;

/// The least time between two rounds, in which changes gather.
const PAUSE: Duration = Duration::from_millis(100);

/// By its digest, the status of each policy that asks for twins, once the API server enforces them.
pub type Coverage = watch::Receiver<HashMap<u64, Arc<[NativeTwinStatus]>>>;

/// The leader's part.
pub async fn maintain(
    context: &Context,
    flags: &Flags,
    mut policies: Policies,
    coverage: watch::Sender<HashMap<u64, Arc<[NativeTwinStatus]>>>,
) {
    let mut catalogs = context.discovery.subscribe();
    let mut settings = context.settings.clone();
    let mut planner = Planner::new(flags, &context.namespace);
    let mut writer = Writer::new(&context.client);
    loop {
        let snapshot = policies.borrow_and_update().clone();
        let catalog = catalogs.borrow_and_update().clone();
        let current = settings.borrow_and_update().clone();
        if planner.is_outdated(&snapshot, &catalog, &current) {
            // Converting hundreds of policies takes too long for a thread that answers requests.
            block_in_place(|| planner.update(&snapshot, &catalog, &current));
        }
        let (settled, again) = writer.write(planner.plans(), &catalog).await;
        let planned: HashSet<_> = planner.plans().iter().map(|it| it.digest).collect();
        coverage.send_if_modified(|known| {
            let before = known.clone();
            known.retain(|digest, _| planned.contains(digest));
            known.extend(settled);
            *known != before
        });
        sleep(PAUSE).await;
        tokio::select! {
            Ok(()) = policies.changed() => {}
            Ok(()) = catalogs.changed() => {}
            Ok(()) = settings.changed() => {}
            Some(change) = writer.changes.next() => writer.observe(change),
            () = sleep(again.unwrap_or_default()), if again.is_some() => {}
            else => return,
        }
        while let Some(change) = writer.changes.next().now_or_never().flatten() {
            writer.observe(change);
        }
    }
}
