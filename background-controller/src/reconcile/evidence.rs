//! Reads the evidence that an admitted request was really stored.

use std::time::Duration;

use cluster::{Resource, WatchEvent, object};
use futures::{StreamExt, TryStreamExt};
use plan::request::{ADMISSION_TIMEOUT, Confirmation, Evidence, History, UpdateRequest};
use plan::{Failure, Unit};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::pass::{Pass, Waiting};

/// How long a worker listens for a write that an uncached read has already shown: at first, and
/// once the request is old enough for silence to have it dropped.
const LISTENING: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(10)];

/// How often one look reads a trigger that keeps changing.
const MAX_READS: usize = 5;

/// The trigger, as read after the unit's requests.
pub struct Reading {
    pub trigger: Option<Value>,
    /// Whether it may show requests that have not been read.
    pub is_ahead: bool,
}

impl Reading {
    /// A failure if the trigger is too heavy to read, and so cannot bear a change out.
    pub fn whole(&self) -> Result<(), Failure> {
        self.trigger.as_ref().map_or(Ok(()), Failure::unless_whole)
    }
}

impl Pass<'_> {
    /// An update that the trigger no longer shows may be borne out by the next one, whose request
    /// the watch need not have brought yet. So that is added to `waiting`.
    pub async fn read_trigger(&self, waiting: &mut Vec<Waiting>) -> Result<Reading, Failure> {
        let mut reads = 1..MAX_READS;
        loop {
            let trigger = self.controller.read(&self.unit.trigger).await?;
            let unread = self.unread_requests(waiting, trigger.as_ref()).await?;
            if unread.is_empty() || reads.next().is_none() {
                return Ok(Reading { trigger, is_ahead: !unread.is_empty() });
            }
            self.read_requests(unread, waiting).await?;
        }
    }

    /// From an uncached list, which is made only if some request depends on it.
    async fn unread_requests(
        &self,
        waiting: &[Waiting],
        trigger: Option<&Value>,
    ) -> Result<Vec<(String, Instant)>, Failure> {
        let mut overwritten = waiting.iter().filter(|it| it.request.is_overwritten(trigger));
        let Some(selector) = overwritten.find_map(|it| it.request.unit_selector()) else {
            return Ok(Vec::new());
        };
        let context = &self.controller.context;
        let selector = format!("{selector},{}", context.own_selector());
        let query = context.home.client.query(&Resource::update_requests());
        let stored = query.namespace(&context.namespace).labels(&selector).metadata_only().list();
        let names: Vec<_> = stored.map_ok(|it| object::name(&it).to_owned()).try_collect().await?;
        let is_unread = |name: &String| waiting.iter().all(|it| it.request.name() != name);
        Ok(names.into_iter().filter(is_unread).map(|name| (name, Instant::now())).collect())
    }

    /// A confirmation for each request.
    pub async fn confirm(&self, waiting: &[Waiting], reading: &Reading) -> Vec<Confirmation> {
        let trigger = reading.trigger.as_ref();
        let mut found = Vec::new();
        for Waiting { request, is_whole, seen } in waiting {
            let [at_first, at_last] = LISTENING;
            let time =
                if seen.elapsed() + at_last < ADMISSION_TIMEOUT { at_first } else { at_last };
            // A retry may come when the history is gone.
            let has_begun = self.controller.index().has_begun(self.unit, request.name());
            let confirmation = match (is_whole, has_begun) {
                (false, _) => Confirmation::NotYet,
                (true, true) => Confirmation::Stored { write: None },
                (true, false) => request.confirmation(&self.evidence(request, trigger, time).await),
            };
            found.push((request, confirmation));
        }
        let mut settled = Confirmation::settle(&found, trigger);
        let last_stored = settled.iter().rposition(|it| it.is_stored());
        for (place, (confirmation, waiting)) in settled.iter_mut().zip(waiting).enumerate() {
            if *confirmation != Confirmation::Unknowable || waiting.request.is_record() {
                continue;
            }
            if reading.is_ahead && last_stored < Some(place) || reading.whole().is_err() {
                *confirmation = Confirmation::NotYet;
            } else {
                let Unit { rule, trigger } = &**self.unit;
                tracing::warn!(%rule, %trigger, "an update is not acted on: the trigger no longer shows it, and its history cannot be read");
            }
        }
        settled
    }

    /// Whether the watch has shown a request of the unit that is not among these.
    pub fn has_later_request(&self, waiting: &[Waiting]) -> bool {
        let is_new = |name: &String| waiting.iter().all(|it| it.request.name() != name);
        self.controller.index().facts(self.unit).requests.iter().any(|(name, _)| is_new(name))
    }

    async fn evidence<'t>(
        &self,
        request: &UpdateRequest,
        trigger: Option<&'t Value>,
        time: Duration,
    ) -> Evidence<'t> {
        let mut evidence = Evidence { trigger, ..Evidence::default() };
        let Ok(resource) = self.controller.resource(&request.trigger) else { return evidence };
        if request.compares_versions(trigger) {
            evidence.shares_counter = self.shares_counter(&resource).await.unwrap_or(false);
        }
        if let Some(start) = request.history_start(&evidence) {
            evidence.history = self.history(&resource, start, request, time).await;
        }
        evidence
    }

    /// An aggregated API, a guest, or a resource with an etcd of its own counts by itself.
    async fn shares_counter(&self, resource: &Resource) -> Option<bool> {
        let context = &self.controller.context;
        if context.guest.is_some() {
            return Some(false);
        }
        if let Some(known) = self.controller.shared_counters.lock().await.get(resource) {
            return Some(*known);
        }
        let now = async |resource: &Resource, namespace: &str| {
            context.client.query(resource).namespace(namespace).version().await.ok()
        };
        let before = now(&Resource::update_requests(), &context.namespace).await?;
        let its = now(resource, &self.unit.trigger.namespace).await?;
        let after = now(&Resource::update_requests(), &context.namespace).await?;
        let shares = (before..=after).contains(&its);
        self.controller.shared_counters.lock().await.insert(resource.clone(), shares);
        Some(shares)
    }

    async fn history(
        &self,
        resource: &Resource,
        start: &str,
        request: &UpdateRequest,
        time: Duration,
    ) -> History {
        let trigger = &self.unit.trigger;
        let query = self.controller.context.client.query(resource);
        let query = query.namespace(&trigger.namespace).named(&trigger.name);
        let mut changes = std::pin::pin!(query.follow(start.into()));
        // The first item tells that the watch has begun.
        let Some(Ok(_)) = changes.next().await else { return History::Lost };
        let listening = async {
            loop {
                match changes.next().await {
                    Some(Ok(WatchEvent::Applied(it)))
                        if request.removes() && !object::is_going(&it) => {}
                    Some(Ok(WatchEvent::Applied(it) | WatchEvent::Deleted(it))) => {
                        return match object::unreadable(&it) {
                            Some(_) => History::Lost,
                            None => History::Shows(it),
                        };
                    }
                    Some(Ok(WatchEvent::Bookmark(_))) => {}
                    Some(Err(_)) | None => return History::Lost,
                }
            }
        };
        timeout(time, listening).await.unwrap_or(History::Silent)
    }
}
