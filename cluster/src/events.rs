//! Kubernetes Events, written in the background through a bounded queue.

use std::{collections::HashMap, sync::Arc, time::Duration};

use policy_model::ObjectRef;
use serde_json::json;
use tokio::{sync::mpsc, time::Instant};

use crate::{Client, Resource, leader::micro_time, object, telemetry::metrics::Counter};

static DROPPED: Counter = Counter::new("kyverno_events_dropped", "Events that were not written");

/// The API server's limit on an Event's text.
const MAX_MESSAGE: usize = 1024;
/// Repeats of an Event within this time are counted, not written.
const QUIET: Duration = Duration::from_secs(10);
const REMEMBERED: usize = 4096;

/// Flags for Events.
#[derive(clap::Args, Clone, Debug)]
#[group(id = "events")]
#[command(rename_all = "camelCase")]
pub struct Flags {
    /// Reasons of the Events not to write: PolicyViolation, PolicyApplied, PolicyError, PolicySkipped
    #[arg(long, value_delimiter = ',')]
    omit_events: Vec<String>,
    /// Most Events waiting to be written; further ones are dropped and counted
    #[arg(long, default_value_t = 1000)]
    max_queued_events: usize,
    /// Events per second
    #[arg(long = "eventsRateLimitQPS", default_value_t = 1000.0)]
    events_rate_limit_qps: f64,
    /// Events that may be written at once, above that rate
    #[arg(long, default_value_t = 2000)]
    events_rate_limit_burst: u32,
}

/// One Event.
#[derive(Clone, Debug)]
pub struct Event {
    /// The object that it is about.
    pub regarding: ObjectRef,
    /// A second object that is involved.
    pub related: Option<ObjectRef>,
    /// `Warning` rather than `Normal`.
    pub warning: bool,
    /// Such as `PolicyViolation`.
    pub reason: &'static str,
    /// Such as `Resource Blocked`.
    pub action: &'static str,
    /// The text, which is cut to fit.
    pub message: String,
}

/// Takes Events without ever waiting.
#[derive(Clone)]
pub struct Events {
    queue: mpsc::Sender<Event>,
    omitted: Arc<[String]>,
}

impl Events {
    pub(crate) fn start(
        client: &Client,
        flags: &Flags,
        source: &'static str,
        identity: &str,
    ) -> Self {
        let (queue, mut waiting) = mpsc::channel(flags.max_queued_events.clamp(1, 1 << 20));
        let client = client.paced(flags.events_rate_limit_qps, flags.events_rate_limit_burst);
        let mut writer =
            Writer { client, source, identity: identity.to_owned(), recent: HashMap::new() };
        tokio::spawn(async move {
            while let Some(event) = waiting.recv().await {
                if let Err(error) = writer.write(event).await {
                    DROPPED.add(&[]);
                    tracing::debug!(%error, "cannot write an Event");
                }
            }
        });
        Self { queue, omitted: flags.omit_events.as_slice().into() }
    }

    /// Whether Events of this reason are written, so that a caller can spare itself the message.
    pub fn wants(&self, reason: &str) -> bool {
        !self.omitted.iter().any(|omitted| omitted == reason)
    }

    /// Queues an Event, or counts it as dropped if the queue is full.
    pub fn emit(&self, mut event: Event) {
        if event.message.len() > MAX_MESSAGE {
            event.message = format!(
                "{}...",
                event.message.split_at(event.message.floor_char_boundary(MAX_MESSAGE - 3)).0
            );
        }
        if self.wants(event.reason) && self.queue.try_send(event).is_err() {
            DROPPED.add(&[]);
        }
    }
}

struct Writer {
    client: Client,
    source: &'static str,
    identity: String,
    recent: HashMap<u64, Series>,
}

/// An Event that was written, and how often it has happened.
struct Series {
    name: String,
    count: u32,
    written: Instant,
}

impl Writer {
    async fn write(&mut self, event: Event) -> Result<(), crate::Error> {
        let events = Resource::new("events.k8s.io/v1", "Event", "events", true);
        let namespace = if event.regarding.namespace.is_empty() {
            "default"
        } else {
            &event.regarding.namespace
        };
        // A denied object has a new UID at each attempt, so the related object is left out.
        let key = object::digest(format!("{:?}{}{}", event.regarding, event.reason, event.message));
        if let Some(series) = self.recent.get_mut(&key) {
            series.count = series.count.saturating_add(1);
            if series.written.elapsed() < QUIET {
                return Ok(());
            }
            series.written = Instant::now();
            let patch =
                json!({ "series": { "count": series.count, "lastObservedTime": micro_time() } });
            match self.client.merge(&events.path(namespace, &series.name), &patch).await {
                Err(error) if error.is_gone() => {}
                other => return other.map(drop),
            }
        }
        let name = format!("{}.{:016x}", name_stem(&event.regarding.name), rand::random::<u64>());
        let body = json!({
            "metadata": { "name": name },
            "eventTime": micro_time(),
            "reportingController": self.source,
            "reportingInstance": self.identity,
            "type": if event.warning { "Warning" } else { "Normal" },
            "reason": event.reason,
            "action": event.action,
            "note": event.message,
            "regarding": event.regarding,
            "related": event.related,
        });
        self.client.create(&events.path(namespace, ""), &body).await?;
        if self.recent.len() >= REMEMBERED {
            self.recent.clear();
        }
        self.recent.insert(key, Series { name, count: 1, written: Instant::now() });
        Ok(())
    }
}

/// An Event's name must be a DNS name, which that of a Role, for one, need not be.
fn name_stem(name: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    let stem: String = name.chars().take(200).map(plain).collect();
    Some(stem.trim_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("object").to_owned()
}
