//! Turns what watches and lists show into entries of the index and work in the queue.

mod nominate;
mod resync;

use std::{collections::HashSet, sync::Arc, time::Duration};

use cluster::{Backoff, Change, Document, Error, Metadata, Resource, object};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use plan::{Cause, POLICY_NAME, RuleId, Sighting, key};
use policy_model::{ObjectRef, Request};
use serde_json::Value;
use tokio::{
    sync::watch,
    time::{interval, timeout},
};

use crate::state::Controller;

/// What one watch is on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Subject {
    Triggers(Resource),
    Sources(Resource),
    Generated(Resource),
    Requests,
    Ledgers,
}

impl Subject {
    fn changes(&self, controller: &Controller) -> BoxStream<'static, Change> {
        let client = &controller.context.client;
        let home = &controller.context.home.client;
        let namespace = &controller.context.namespace;
        match self {
            Self::Triggers(resource) => client.query(resource).watch(),
            Self::Sources(resource) => client.query(resource).metadata_only().watch(),
            Self::Generated(resource) => {
                client.query(resource).labels(POLICY_NAME).metadata_only().watch()
            }
            Self::Requests => {
                let requests =
                    home.watch_resource::<Document>(&Resource::update_requests(), namespace);
                requests
                    .labels(&controller.context.own_selector())
                    .signal_lists(controller.is_listing_requests.clone())
                    .json()
            }
            // Only their deletions are of interest.
            Self::Ledgers => {
                let ledgers = home.watch_resource::<Metadata>(&Resource::config_maps(), namespace);
                ledgers
                    .labels(&controller.ledgers.selector())
                    .changes()
                    .map(|it| it.map(|_| Value::Null))
                    .boxed()
            }
        }
    }
}

pub async fn follow(controller: Arc<Controller>, subject: Subject, listed: watch::Sender<bool>) {
    let mut changes = subject.changes(&controller);
    let mut seen = HashSet::new();
    // Also true of a list that had more than fit, for which `listed` is not.
    let mut live = false;
    let mut resync = interval(resync::PERIOD);
    loop {
        let change = tokio::select! {
            Some(change) = changes.next() => change,
            _ = resync.tick() => {
                match &subject {
                    Subject::Triggers(kind) if live => resync::requeue_missing_triggers(&controller, kind, &seen),
                    Subject::Generated(kind) if live => resync::fetch_unseen(&controller, kind, &seen).await,
                    _ => {}
                }
                continue;
            }
        };
        if change.ends_list() {
            live = true;
            listed.send_replace(matches!(change, Change::Listed));
            resync.reset_immediately();
            list_ended(&controller, &subject, &change);
        }
        match (&subject, change) {
            (_, Change::Listed | Change::Failed(_)) => {}
            (Subject::Triggers(resource), Change::Applied(trigger)) => {
                seen.insert(key(&ObjectRef::of(&trigger)));
                let rules = controller.rules();
                let mut request = Request::for_stored(&resource.into(), trigger);
                let cause = Cause { trigger_changed: live, witnessed: live, ..Cause::RENDER };
                for rule in rules.all_active().filter(|rule| {
                    rule.synchronizes() && rules.triggers(rule.id).contains(resource)
                }) {
                    nominate::trigger_seen(
                        &controller,
                        &rule,
                        resource,
                        &mut request,
                        cause,
                        Sighting::Watch,
                    );
                }
            }
            (Subject::Triggers(_), Change::Deleted(trigger)) => {
                seen.remove(&key(&trigger));
                nominate::trigger_deleted(&controller, &trigger);
            }
            (Subject::Sources(_), Change::Deleted(source)) if live => {
                nominate::source_changed(&controller, &source, Cause::WITNESSED);
            }
            (Subject::Sources(_), Change::Applied(source)) if live => {
                nominate::source_changed(&controller, &ObjectRef::of(&source), Cause::WITNESSED);
            }
            (Subject::Generated(_), Change::Applied(object)) => {
                seen.insert(key(&ObjectRef::of(&object)));
                nominate::object_seen(&controller, &object);
            }
            (Subject::Generated(_), Change::Deleted(object)) => {
                seen.remove(&key(&object));
                nominate::object_lost(&controller, &object);
            }
            (Subject::Requests, Change::Applied(request)) => {
                nominate::request_seen(&controller, &request)
            }
            (Subject::Requests, Change::Deleted(request)) => {
                let mut index = controller.index();
                index.remove_request(&request.name);
                controller.backlog.set(index.request_count());
            }
            (Subject::Ledgers, Change::Deleted(ledger)) => {
                if let Err(error) = controller.ledgers.restore(&ledger.name).await {
                    tracing::warn!(%error, "cannot restore a deleted ledger");
                }
            }
            (Subject::Sources(_) | Subject::Ledgers, _) => {}
        }
    }
}

/// A watch that leaves objects out comes here again every minute.
fn list_ended(controller: &Controller, subject: &Subject, end: &Change) {
    match subject {
        // A source may have changed unseen since its render.
        Subject::Sources(resource) => {
            let kind = ObjectRef {
                api_version: resource.api_version(),
                kind: resource.kind.clone(),
                ..ObjectRef::default()
            };
            nominate::source_changed(controller, &kind, Cause::RENDER);
        }
        Subject::Triggers(resource) => {
            let cause = if let Change::Failed(full) = end { Some(full) } else { None };
            let rules = controller.rules();
            for rule in rules
                .all_active()
                .filter(|it| it.synchronizes() && rules.triggers(it.id).contains(resource))
            {
                controller.problems.set_left_out(rule.id, resource, cause);
            }
        }
        _ => {}
    }
}

/// Goes through a rule's stored triggers once, after the `lists` of generated objects are in.
pub async fn scan(
    controller: Arc<Controller>,
    id: Arc<RuleId>,
    lists: Vec<watch::Receiver<bool>>,
    cause: Cause,
) {
    let known = controller.index().units(|unit, _| unit.rule == id);
    known.into_iter().for_each(|unit| controller.queue.add(unit, cause));
    let waits =
        lists.into_iter().map(async |mut listed| drop(listed.wait_for(|listed| *listed).await));
    // A kind that may not be listed must not hold the rest up.
    drop(timeout(Duration::from_secs(10), futures::future::join_all(waits)).await);
    let mut backoff = Backoff::default();
    while let Err(error) = scan_once(&controller, &id, cause).await {
        tracing::warn!(rule = %id, %error, "cannot list a rule's triggers; retrying");
        backoff.wait().await;
    }
}

async fn scan_once(controller: &Controller, id: &RuleId, cause: Cause) -> Result<(), Error> {
    let rules = controller.rules();
    let Some(rule) = rules.active(id) else { return Ok(()) };
    let mut quota = controller.context.client.quota_for_list();
    for resource in rules
        .triggers(id)
        .iter()
        .filter(|_| rule.covers_existing() || plan::is_watched(&rule.candidate))
    {
        let mut triggers =
            controller.context.client.query(resource).namespace(&id.policy.namespace).list();
        while let Some(trigger) = triggers.try_next().await? {
            if let Err(error) = quota.add(object::key(&trigger).len()) {
                tracing::warn!(rule = %id, %resource, "some triggers are left out: {error}");
                controller.problems.set_left_out(rule.id, resource, Some(&error));
                return Ok(());
            }
            nominate::trigger_seen(
                controller,
                &rule,
                resource,
                &mut Request::for_stored(&resource.into(), trigger),
                cause,
                Sighting::Scan,
            );
        }
    }
    Ok(())
}
