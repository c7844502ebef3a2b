//! Tells whether a snapshot has the stored exceptions. Their watch may be behind that of the
//! objects which they spare, and a write or a deletion is not taken back once it catches up.

use std::{collections::BTreeMap, time::Duration};

use futures::TryStreamExt;
use policy_model::{Exception, PolicyKind, object};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep_until},
};

use super::snapshot::Snapshot;
use crate::{
    api::{Error, Resource},
    runtime::Context,
};

/// The next list waits this many times as long as the last one took, so that many callers share it.
const REST: u32 = 4;
const LONGEST_REST: Duration = Duration::from_secs(1);

/// Why an exception may be missing from a snapshot.
#[derive(Debug, thiserror::Error)]
pub enum Doubt {
    #[error("cannot list the PolicyExceptions: {0}")]
    List(#[from] Error),
    #[error("the watch on PolicyExceptions is behind")]
    Behind,
}

/// The latest list of the exceptions.
#[derive(Default)]
pub struct Freshness(Mutex<Option<Listing>>);

struct Listing {
    began: Instant,
    rested: Instant,
    /// By UID, the namespace and the version of each.
    stored: BTreeMap<String, (String, u64)>,
}

impl Freshness {
    /// Succeeds if the snapshot has the exceptions that could reach a namespace, as they were stored
    /// at `since` or later.
    pub async fn check(
        &self,
        context: &Context,
        snapshot: &Snapshot,
        namespace: &str,
        since: Instant,
    ) -> Result<(), Doubt> {
        let mut latest = self.0.lock().await;
        let listing = match &mut *latest {
            Some(listing) if listing.began >= since => listing,
            outdated => {
                if let Some(listing) = outdated {
                    sleep_until(listing.rested).await;
                }
                outdated.insert(Listing::read(context).await?)
            }
        };
        let reaches = |home: &str| {
            home == namespace || !Exception::is_tenants(home, context.exception_namespace())
        };
        let shown = snapshot.all_exceptions.iter().filter(|it| reaches(&it.reference.namespace));
        let shown = shown.map(|it| (it.reference.uid.as_str(), it.version)).collect();
        let stored = listing.stored.iter().filter(|(_, (home, _))| reaches(home));
        let stored = stored.map(|(uid, (_, version))| (uid.as_str(), *version));
        if is_abreast(shown, stored) { Ok(()) } else { Err(Doubt::Behind) }
    }
}

/// One that is only shown has been deleted, or is newer than the list. The next list tells which.
fn is_abreast<'a>(
    mut shown: BTreeMap<&str, u64>,
    mut stored: impl Iterator<Item = (&'a str, u64)>,
) -> bool {
    stored.all(|(uid, version)| shown.remove(uid).is_some_and(|it| it >= version))
        && shown.is_empty()
}

impl Listing {
    async fn read(context: &Context) -> Result<Self, Error> {
        let began = Instant::now();
        let client = context.home.client.unpaced();
        let catalog = context.home.discovery.current();
        let mut stored = BTreeMap::new();
        for resource in PolicyKind::EXCEPTIONS.iter().map(Resource::from) {
            if catalog.by_kind(&resource.api_version(), &resource.kind).is_none() {
                continue;
            }
            let mut exceptions = client.query(&resource).metadata_only().list();
            while let Some(exception) = exceptions.try_next().await? {
                let state = (object::namespace(&exception).into(), plan::version(&exception));
                stored.insert(object::uid(&exception).into(), state);
            }
        }
        let rested = Instant::now() + LONGEST_REST.min(began.elapsed() * REST);
        Ok(Self { began, rested, stored })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_creation_an_edit_and_a_deletion_each_put_a_snapshot_behind() {
        let shown = || BTreeMap::from([("a", 5)]);
        let holds = |stored: &[(&str, u64)]| is_abreast(shown(), stored.iter().copied());
        assert!(holds(&[("a", 5)]) && holds(&[("a", 4)]));
        assert!(!holds(&[("a", 5), ("b", 6)]) && !holds(&[("a", 6)]) && !holds(&[]));
    }
}
