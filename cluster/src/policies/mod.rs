//! The stored policies and exceptions, compiled as they change.

mod exceptions;
mod freshness;
mod native;
pub mod permissions;
mod snapshot;
mod store;
mod views;

use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use policy_model::{Policy, PolicyKind};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use self::store::Store;
pub use self::{
    exceptions::StoredException,
    freshness::{Doubt, Freshness},
    snapshot::{Snapshot, Stored},
    store::Keep,
    views::{AllPolicies, Policies},
};
use crate::runtime::Context;

/// The longest wait for an exception to expire, in case the clock is set meanwhile.
const CLOCK_CHECK: Duration = Duration::from_secs(30);
/// The longest that a change waits for the next snapshot.
const LONGEST_GATHERING: Duration = Duration::from_millis(250);

/// Follows the policies of these kinds, and the exceptions. Of Kubernetes' own kinds it takes the
/// policies that are labelled for reports.
///
/// Returns once every kind has been listed in full, or with `None` on shutdown.
pub async fn follow(
    context: &Context,
    kinds: impl Iterator<Item = &'static PolicyKind>,
    keep: impl Fn(&Policy) -> Keep + Send + 'static,
) -> Option<AllPolicies> {
    let kinds: Vec<_> = kinds.chain(PolicyKind::EXCEPTIONS).collect();
    let mut store = Store::new(&kinds, context.exception_namespace(), Box::new(keep));
    let watches = kinds.into_iter().map(|kind| {
        let changes = match PolicyKind::NATIVE.contains(kind) {
            true => native::watch(context, kind),
            false => context.discovery.watch_if_served(&kind.into()),
        };
        changes.map(move |change| (kind, change))
    });
    let mut changes = stream::select_all(watches);
    let all = AllPolicies::default();
    let sender = all.clone();
    let (listed, mut first) = watch::channel(());
    context.tasks.spawn("policies", async move {
        let mut rested = Instant::now();
        let mut due = None;
        loop {
            tokio::select! {
                change = changes.next() => {
                    let Some((kind, change)) = change else { break };
                    store.apply(kind, change);
                    due = store.unlisted.is_empty().then_some(rested);
                    continue;
                }
                () = sleep_until(due.unwrap_or(rested)), if due.is_some() => {}
            }
            let began = Instant::now();
            // Before the snapshot, so that none can expire unnoticed between the two.
            let expiry = store.exceptions.values().filter_map(|it| it.live()?.expiry()).min();
            due = expiry.map(|expiry| began + time_until(expiry));
            let previous = sender.stored().borrow().clone();
            sender.publish(store.snapshot(&previous));
            listed.send_replace(());
            // A snapshot costs as much as there are policies, so with many it takes in several changes.
            rested = Instant::now() + LONGEST_GATHERING.min(began.elapsed() * 100);
        }
    });
    context.shutdown.run_until_cancelled(first.changed()).await?.ok()?;
    Some(all)
}

fn time_until(due: Timestamp) -> Duration {
    Duration::try_from(due.duration_since(Timestamp::now())).unwrap_or_default().min(CLOCK_CHECK)
}
