//! Finds the kinds and permissions that a guest lacks for a policy, before any trigger shows it.

use std::{collections::HashMap, time::Duration};

use cluster::{
    Context, Error, Policies, Snapshot,
    permissions::{Checker, Stage},
};
use policy_model::Necessity;
use tokio::time::sleep;

use super::Entry;

/// A guest's roles are not watched, so a grant shows within this time, and a withdrawal within the next.
const WHILE_LACKING: Duration = Duration::from_secs(5);
const OTHERWISE: Duration = Duration::from_secs(120);
const PAUSE: Duration = Duration::from_secs(1);

pub async fn follow(guest: &Context, entry: &Entry, mut policies: Policies) {
    guest.discovery.known().await;
    let mut catalogs = guest.discovery.subscribe();
    loop {
        let snapshot = policies.borrow_and_update().clone();
        catalogs.mark_unchanged();
        let found = lacking(guest, &snapshot).await;
        drop(snapshot);
        let wait =
            if found.as_ref().is_ok_and(HashMap::is_empty) { OTHERWISE } else { WHILE_LACKING };
        entry.states.send_if_modified(|states| match states.get_mut(&entry.name).zip(found.ok()) {
            Some((state, found)) => std::mem::replace(&mut state.lacking, found) != state.lacking,
            None => false,
        });
        sleep(PAUSE).await;
        tokio::select! {
            Ok(()) = policies.changed() => {}
            Ok(()) = catalogs.changed() => {}
            () = sleep(wait) => {}
        }
    }
}

async fn lacking(guest: &Context, snapshot: &Snapshot) -> Result<HashMap<u64, String>, Error> {
    let mut checker = Checker::own(&guest.client, &guest.discovery).in_cluster(&guest.cluster);
    let mut found = HashMap::new();
    // The cleanup controller writes the status of the scheduled ones.
    for stored in snapshot.stored.iter().filter(|it| !it.kind.scheduled) {
        let Ok(policy) = &stored.compiled else { continue };
        let lacks = checker.lacking(policy, Stage::Stored).await?.into_iter();
        let mut certain = lacks.filter(|it| it.necessity == Necessity::Certain);
        found.extend(certain.next().map(|it| (stored.digest, it.fault)));
    }
    Ok(found)
}
