//! Queues the results that a scan cannot recompute, and writes them as EphemeralReports.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use policy_model::{
    ObjectRef, Outcome,
    object::{self, items, text},
};
use serde_json::{Value, json};
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};

use super::results::{REPLACES, ephemeral, is_reported, origin, result, summary};
use crate::{
    api::{Client, Discovery, Error, Resource, Scope},
    runtime::{Context, flags::Shared},
    tasks::Task,
    telemetry::metrics::Counter,
};

static OFFERED: Counter = Counter::new("kyverno_breaker", "Intermediate reports offered");
static DROPPED: Counter = Counter::new("kyverno_breaker_drops", "Intermediate reports dropped");
const CIRCUIT: [(&str, &str); 1] = [("circuit_name", "admission reports")];

/// The memory that results may take while they wait to be written.
const MAX_WAITING: usize = 64 << 20;
const MAX_WAITING_OF_GUEST: usize = 1 << 20;
/// About what a result takes besides its message.
const RESULT_WEIGHT: usize = 3 << 10;
/// The wait after a write that may succeed later.
const RETRY: Duration = Duration::from_secs(2);
const FLUSH: Duration = Duration::from_secs(3);

/// Writes EphemeralReports in the background, at most one for each resource.
#[derive(Clone)]
pub struct Reporter {
    flags: Arc<Shared>,
    waiting: Arc<Mutex<Waiting>>,
    arrived: Arc<Notify>,
    /// A guest need not have the CRDs.
    guest: Option<Discovery>,
    _writer: Option<Arc<Task>>,
}

/// The drafts by report name, oldest first.
#[derive(Default)]
struct Waiting {
    order: VecDeque<String>,
    drafts: HashMap<String, Draft>,
    weight: usize,
    room: usize,
    /// Whether the writer holds one more.
    writing: bool,
}

impl Waiting {
    fn new(room: usize) -> Self {
        Self { room, ..Self::default() }
    }

    /// Returns whether there was room.
    fn add(&mut self, name: String, mut draft: Draft) -> bool {
        let earlier = self.drafts.get(&name);
        if let Some(earlier) = earlier {
            draft.inherit(&earlier.resource.uid, &earlier.results);
        }
        let weight = self.weight - earlier.map_or(0, Draft::weight) + draft.weight();
        if weight > self.room {
            return false;
        }
        self.weight = weight;
        if self.drafts.insert(name.clone(), draft).is_none() {
            self.order.push_back(name);
        }
        true
    }

    /// Takes back a draft that could not be written, behind the others and beneath a newer one.
    fn put_back(&mut self, name: String, draft: Draft) -> bool {
        match self.drafts.get_mut(&name) {
            None => self.add(name, draft),
            Some(newer) => {
                self.weight -= newer.weight();
                newer.inherit(&draft.resource.uid, &draft.results);
                self.weight += newer.weight();
                true
            }
        }
    }

    fn take(&mut self) -> Option<(String, Draft)> {
        let next = self.order.pop_front().and_then(|name| self.drafts.remove_entry(&name));
        self.weight -= next.as_ref().map_or(0, |(_, draft)| draft.weight());
        self.writing = next.is_some();
        next
    }
}

struct Draft {
    resource: ObjectRef,
    results: Vec<Value>,
}

impl Draft {
    fn weight(&self) -> usize {
        self.results.iter().map(|result| RESULT_WEIGHT + text(result, "/message").len()).sum()
    }

    /// Takes over what an earlier draft says about other rules, unless it was about another object of this name.
    fn inherit(&mut self, uid: &str, results: &[Value]) {
        if self.resource.uid.is_empty() {
            self.resource.uid = uid.into();
        }
        if uid.is_empty() || uid == self.resource.uid {
            let other = |old: &&Value| self.results.iter().all(|new| origin(new) != origin(old));
            self.results.extend(results.iter().filter(other).cloned().collect::<Vec<_>>());
        }
    }
}

impl Reporter {
    /// Starts the writer. While `limit` EphemeralReports are stored, new ones wait.
    pub fn start(context: &Context, limit: usize) -> Self {
        let guest = context.guest.as_ref().map(|_| context.discovery.clone());
        let room = if guest.is_some() { MAX_WAITING_OF_GUEST } else { MAX_WAITING };
        let reporter = Self {
            flags: context.flags.clone(),
            waiting: Arc::new(Waiting::new(room).into()),
            arrived: Arc::default(),
            guest,
            _writer: None,
        };
        // Its own rate limit, so that a flood of reports cannot hold up look-ups.
        let client = context
            .client
            .paced(context.flags.client_rate_limit_qps, context.flags.client_rate_limit_burst);
        let writing = reporter.clone().write_all(Writer { client, limit, stored: None });
        Self { _writer: Some(context.tasks.scoped("EphemeralReports", writing).into()), ..reporter }
    }

    async fn write_all(self, mut writer: Writer) {
        loop {
            self.arrived.notified().await;
            // Lets the mutating and validating calls of one request arrive, and the object be stored.
            sleep(Duration::from_millis(200)).await;
            let due = self.waiting().order.len();
            for _ in 0..due {
                let Some((name, mut draft)) = self.waiting().take() else { break };
                let Err(error) = writer.write(&name, &mut draft).await else { continue };
                tracing::debug!(%error, "cannot write an EphemeralReport");
                if matches!(error.code(), 0 | 409 | 429 | 500..)
                    && self.waiting().put_back(name, draft)
                {
                    sleep(RETRY).await;
                    self.arrived.notify_one();
                } else {
                    DROPPED.add(&CIRCUIT);
                }
            }
            self.waiting().writing = false;
        }
    }

    fn waiting(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the writer a moment to write what is waiting, before the process ends.
    pub async fn flush(&self) {
        let is_idle = || {
            let waiting = self.waiting();
            waiting.order.is_empty() && !waiting.writing
        };
        let end = Instant::now() + FLUSH;
        while !is_idle() && Instant::now() < end {
            sleep(Duration::from_millis(20)).await;
        }
    }

    /// Queues results for a resource's report. The resource needs a name, but no UID yet.
    ///
    /// For an update that is only being admitted, `replaces` is the resourceVersion before it; else it is empty.
    pub fn report<'a>(
        &self,
        resource: ObjectRef,
        replaces: &str,
        outcomes: impl IntoIterator<Item = &'a Outcome<'a>>,
    ) {
        let kind = ephemeral(Scope::of(&resource.namespace));
        let lacks_kind =
            |it: &Discovery| it.current().by_plural(&kind.group, &kind.plural).is_none();
        if self.guest.as_ref().is_some_and(lacks_kind) {
            return;
        }
        let reported = outcomes
            .into_iter()
            .filter(|outcome| is_reported(&self.flags, outcome.policy, outcome.rule));
        let mut results: Vec<_> =
            reported.filter_map(|outcome| result(&self.flags, outcome)).collect();
        if results.is_empty() || resource.name.is_empty() {
            return;
        }
        for properties in
            results.iter_mut().filter_map(|result| result.get_mut("properties")?.as_object_mut())
        {
            properties.extend((!replaces.is_empty()).then(|| (REPLACES.into(), replaces.into())));
        }
        OFFERED.add(&CIRCUIT);
        let name = format!(
            "{:016x}",
            object::digest(format!(
                "{}/{}/{}/{}",
                resource.gvk().group,
                resource.kind,
                resource.namespace,
                resource.name
            ))
        );
        if !self.waiting().add(name, Draft { resource, results }) {
            return DROPPED.add(&CIRCUIT);
        }
        self.arrived.notify_one();
    }
}

struct Writer {
    client: Client,
    limit: usize,
    /// How many are stored at most, and when they were last counted.
    stored: Option<(usize, Instant)>,
}

impl Writer {
    async fn write(&mut self, name: &str, draft: &mut Draft) -> Result<(), Error> {
        let namespace = draft.resource.namespace.clone();
        let kind = ephemeral(Scope::of(&namespace));
        let mut attempts = 0..5;
        loop {
            let written = match self.client.find(&kind.path(&namespace, name)).await {
                Ok(Some(old)) => {
                    draft.inherit(text(&old, "/spec/owner/uid"), items(&old, "/spec/results"));
                    self.client
                        .replace(
                            &kind.path(&namespace, name),
                            &body(&kind, name, object::version(&old), draft),
                        )
                        .await
                }
                Ok(None) => {
                    self.reserve().await?;
                    self.client
                        .create(&kind.path(&namespace, ""), &body(&kind, name, "", draft))
                        .await
                }
                Err(error) => Err(error),
            };
            match written {
                Err(error)
                    if (error.code() == 409 || error.is_gone()) && attempts.next().is_some() => {}
                other => return other.map(drop),
            }
        }
    }

    async fn reserve(&mut self) -> Result<(), Error> {
        let fresh = |(stored, counted): &(usize, Instant)| {
            counted.elapsed().as_secs() < if *stored < self.limit { 30 } else { 2 }
        };
        let (stored, counted) = match self.stored.filter(fresh) {
            Some(known) => known,
            None => (
                self.count(Scope::Namespaced).await? + self.count(Scope::Cluster).await?,
                Instant::now(),
            ),
        };
        self.stored = Some((stored + 1, counted));
        if stored >= self.limit {
            Err(Error::Withheld("too many EphemeralReports are stored".into()))
        } else {
            Ok(())
        }
    }

    async fn count(&self, scope: Scope) -> Result<usize, Error> {
        let page = self.client.get(&format!("{}?limit=1", ephemeral(scope).path("", ""))).await?;
        let more = page
            .pointer("/metadata/remainingItemCount")
            .and_then(Value::as_u64)
            .unwrap_or_default();
        Ok(items(&page, "/items").len() + usize::try_from(more).unwrap_or_default())
    }
}

/// It has no owner reference: the garbage collector would delete it before its resource is stored.
fn body(kind: &Resource, name: &str, version: &str, Draft { resource, results }: &Draft) -> Value {
    let gvk = resource.gvk();
    json!({
        "apiVersion": kind.api_version(),
        "kind": kind.kind,
        "metadata": {
            "name": name,
            "resourceVersion": version,
            "labels": {
                "app.kubernetes.io/managed-by": "kyverno",
                "audit.kyverno.io/source": "admission",
                "audit.kyverno.io/resource.uid": resource.uid,
                "audit.kyverno.io/resource.version": gvk.version,
                "audit.kyverno.io/resource.kind": gvk.kind,
            },
            "annotations": {
                "audit.kyverno.io/resource.name": resource.name,
                "audit.kyverno.io/resource.namespace": resource.namespace,
            },
        },
        "spec": {
            "owner": { "apiVersion": resource.api_version, "kind": resource.kind, "name": resource.name, "uid": resource.uid },
            "summary": summary(results),
            "results": results,
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draft(rule: &str, message: &str) -> Draft {
        let result = json!({ "policy": "p", "rule": rule, "message": message });
        Draft { resource: ObjectRef::default(), results: vec![result] }
    }

    #[test]
    fn a_draft_that_comes_back_keeps_its_results_beneath_newer_ones() {
        let mut waiting = Waiting::new(MAX_WAITING);
        assert!(waiting.add("a".into(), draft("one", "old")));
        assert!(waiting.add("a".into(), draft("two", "old")));
        let (name, failed) = waiting.take().unwrap();
        assert!(waiting.add("a".into(), draft("one", "new")));
        assert!(waiting.put_back(name, failed));
        let (_, merged) = waiting.take().unwrap();
        let said: Vec<_> =
            merged.results.iter().map(|it| (text(it, "/rule"), text(it, "/message"))).collect();
        assert_eq!(said, [("one", "new"), ("two", "old")]);
        assert_eq!((waiting.weight, waiting.take().is_none()), (0, true));
    }

    #[test]
    fn the_queue_is_bounded_by_bytes() {
        let mut waiting = Waiting::new(MAX_WAITING);
        assert!((0..10_000).all(|n| waiting.add(n.to_string(), draft("r", "short"))));
        assert!(!waiting.add("large".into(), draft("r", &"x".repeat(MAX_WAITING / 5 * 3))));
    }
}
