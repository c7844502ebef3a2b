//! Deletes the labelled objects of one kind as they expire.

use std::collections::{BTreeSet, HashMap};

use cluster::metrics::Counter;
use cluster::watch::Change;
use cluster::{Context, Error, Event, Resource, object};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use jiff::{SignedDuration, Timestamp};
use policy_model::ObjectRef;
use policy_model::ttl::{LABEL, Ttl};
use serde_json::{Value, json};

use crate::clock;

static DELETED: Counter =
    Counter::new("kyverno_ttl_controller_deletedobjects", "Objects deleted for their TTL label");
static ERRORS: Counter =
    Counter::new("kyverno_ttl_controller_errors", "Expired objects that could not be deleted");

const CONCURRENT_DELETES: usize = 16;
const RETRY: SignedDuration = SignedDuration::from_secs(30);

/// One version of a labelled object.
#[derive(Clone, Debug, PartialEq)]
struct Doomed {
    target: ObjectRef,
    version: String,
    ttl: Ttl,
}

/// The labelled objects by UID, and the order in which they are due.
#[derive(Default)]
struct Queue {
    objects: HashMap<String, Doomed>,
    order: BTreeSet<(Timestamp, String)>,
}

impl Queue {
    fn insert(&mut self, doomed: Doomed) {
        self.remove(&doomed.target.uid);
        self.order.insert((doomed.ttl.due, doomed.target.uid.clone()));
        self.objects.insert(doomed.target.uid.clone(), doomed);
    }

    fn remove(&mut self, uid: &str) {
        if let Some(old) = self.objects.remove(uid) {
            self.order.remove(&(old.ttl.due, old.target.uid));
        }
    }

    fn next_due(&self) -> Option<Timestamp> {
        self.order.first().map(|(due, _)| *due)
    }

    /// The object stays known, so that a retry can tell whether it has changed meanwhile.
    fn take_next(&mut self) -> Option<Doomed> {
        self.objects.get(&self.order.pop_first()?.1).cloned()
    }

    fn retry(&mut self, mut doomed: Doomed, due: Timestamp) {
        if self.objects.get(&doomed.target.uid) == Some(&doomed) {
            doomed.ttl.due = due;
            self.insert(doomed);
        }
    }
}

pub async fn enforce(cx: Context, resource: Resource) {
    tracing::info!(%resource, "honouring the TTL label");
    let mut changes = cx.client.query(&resource).labels(LABEL).metadata_only().watch();
    let mut queue = Queue::default();
    let mut deletes = FuturesUnordered::new();
    loop {
        tokio::select! {
            Some(change) = changes.next() => match change {
                Change::Applied(object) => observe(&cx, &mut queue, &object),
                Change::Deleted(object) => queue.remove(object::uid(&object)),
                Change::Listed(_) | Change::Failed(_) => {}
            },
            () = clock::until(queue.next_due()), if deletes.len() < CONCURRENT_DELETES => {
                deletes.extend(queue.take_next().map(|doomed| delete(&cx, &resource, doomed)));
            }
            Some(failed) = deletes.next() => {
                if let Some(doomed) = failed {
                    queue.retry(doomed, Timestamp::now() + RETRY);
                }
            }
        }
    }
}

fn observe(cx: &Context, queue: &mut Queue, object: &Value) {
    let target = ObjectRef::of(object);
    queue.remove(&target.uid);
    match Ttl::of(object) {
        _ if object.pointer("/metadata/deletionTimestamp").is_some() => {}
        Ok(ttl) => queue.insert(Doomed { target, version: object::version(object).into(), ttl }),
        Err(fault) => warn(cx, target, "InvalidTTL", format!("{fault}, so the object is kept")),
    }
}

/// Returns the object if it is to be tried again.
async fn delete(cx: &Context, resource: &Resource, doomed: Doomed) -> Option<Doomed> {
    let ObjectRef { namespace, name, uid, .. } = &doomed.target;
    let seen = json!({"metadata": {"uid": uid, "resourceVersion": doomed.version}});
    let labels = [&labels(resource)[..], &[("resource_namespace", namespace)]].concat();
    match cx.client.delete(&resource.path(namespace, name), &seen, doomed.ttl.propagation).await {
        Ok(()) => {
            tracing::info!(%resource, namespace, name, "deleted an expired object");
            DELETED.add(&labels);
            return None;
        }
        // The watch is about to bring the newer version.
        Err(Error::Status { code: 409, .. } | Error::NotLeader) => {}
        Err(error) => {
            ERRORS.add(&labels);
            warn(
                cx,
                doomed.target.clone(),
                "TTLDeleteFailed",
                format!("failed to delete the expired object: {error}"),
            );
        }
    }
    Some(doomed)
}

fn warn(cx: &Context, regarding: ObjectRef, reason: &'static str, message: String) {
    tracing::warn!(
        kind = regarding.kind,
        namespace = regarding.namespace,
        name = regarding.name,
        "{message}"
    );
    cx.events.emit(Event {
        regarding,
        related: None,
        warning: true,
        reason,
        action: "None",
        message,
    });
}

pub fn labels(resource: &Resource) -> [(&'static str, &str); 3] {
    [
        ("resource_group", &resource.group),
        ("resource_version", &resource.version),
        ("resource_resource", &resource.plural),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn doomed(uid: &str, version: &str, due: i64) -> Doomed {
        let target = ObjectRef { uid: uid.into(), ..ObjectRef::default() };
        Doomed { target, version: version.into(), ttl: Ttl { due: at(due), propagation: None } }
    }

    #[test]
    fn a_failed_delete_is_retried_only_if_the_object_is_unchanged() {
        let mut queue = Queue::default();
        queue.insert(doomed("a", "1", 10));
        let first = queue.take_next().unwrap();
        assert_eq!(queue.next_due(), None);
        queue.retry(first, at(40));
        assert_eq!(queue.next_due(), Some(at(40)));

        let second = queue.take_next().unwrap();
        queue.insert(doomed("a", "2", 900));
        queue.retry(second, at(70));
        assert_eq!(queue.next_due(), Some(at(900)));

        let third = queue.take_next().unwrap();
        queue.remove("a");
        queue.retry(third, at(930));
        assert_eq!(queue.next_due(), None);
    }
}
