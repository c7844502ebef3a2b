//! Asks whether a guest answers, and keeps its record.

use std::time::Duration;

use cluster::{Context, Resource, guests::Record};
use k8s_openapi::api::coordination::v1::Lease;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};

use super::Entry;
use crate::registration::Progress;

const PERIOD: Duration = Duration::from_secs(10);
const PERIOD_IN_OUTAGE: Duration = Duration::from_secs(2);
const ANSWER: Duration = Duration::from_secs(5);
/// A record is written this often even if it is the same, in case it has been deleted.
const REWRITE: Duration = Duration::from_secs(60);
/// The least time between two records, which a guest could otherwise have written without end.
const PAUSE: Duration = Duration::from_secs(1);
/// A guest chooses the words of its errors.
const LONGEST_FAULT: usize = 400;

pub async fn follow(guest: &Context, entry: &Entry, progress: Progress) {
    let probed = Notify::new();
    tokio::join!(probe(guest, entry, &probed), record(guest, entry, progress, &probed));
}

async fn probe(guest: &Context, entry: &Entry, probed: &Notify) {
    let client = guest.client.unpaced();
    loop {
        // Unlike /version, it is refused if the credentials are.
        let cause = match timeout(ANSWER, client.get("/api")).await {
            Ok(answer) => answer.err().map(|error| error.to_string()),
            Err(_) => Some(format!("it has not answered within {ANSWER:?}")),
        };
        let wait = if cause.is_some() { PERIOD_IN_OUTAGE } else { PERIOD };
        entry.states.send_if_modified(|states| {
            let Some(state) = states.get_mut(&entry.name) else { return false };
            let began = state.outage.take().map(|(began, _)| began);
            state.outage = cause.map(|cause| (began.unwrap_or_else(Instant::now), cause));
            began.is_some() || state.outage.is_some()
        });
        probed.notify_one();
        sleep(wait).await;
    }
}

async fn record(guest: &Context, entry: &Entry, mut progress: Progress, probed: &Notify) {
    let Some(mut version) = guest.guest.as_ref().map(|it| it.secret_version.clone()) else {
        return;
    };
    let client = guest.home.client.unpaced();
    let path = Resource::of::<Lease>().path(&guest.namespace, &Record::lease_name(&entry.name));
    let tell = async |progress: &mut Progress| {
        while progress.changed().await.is_ok() {
            entry.states.send_modify(|_| {});
            probed.notify_one();
        }
    };
    let write = async {
        let mut written: Option<(Record, Instant)> = None;
        loop {
            let record = current(guest, entry);
            if written.as_ref().is_none_or(|(old, at)| *old != record || at.elapsed() > REWRITE) {
                match client.apply(&path, "kanon", &guest.as_own(record.lease())).await {
                    Ok(_) => written = Some((record, Instant::now())),
                    Err(error) => {
                        tracing::warn!(guest = entry.name, %error, "cannot write a guest's record");
                        probed.notify_one();
                    }
                }
                sleep(PAUSE).await;
            }
            tokio::select! {
                () = probed.notified() => {}
                Ok(()) = version.changed() => {}
            }
        }
    };
    tokio::join!(tell(&mut progress), write);
}

fn current(guest: &Context, entry: &Entry) -> Record {
    let states = entry.states.borrow();
    let state = states.get(&entry.name);
    let policies = state.and_then(|it| Some(it.progress.borrow().as_ref()?.policies.len()));
    let starting =
        || policies.is_none().then(|| "its webhook configurations are being written".into());
    Record {
        fault: state.and_then(|it| it.fault()).or_else(starting),
        policies: policies.unwrap_or_default(),
        ..Record::new(guest)
    }
}

pub fn shortened(mut fault: String) -> String {
    fault.truncate(fault.floor_char_boundary(LONGEST_FAULT));
    fault
}
