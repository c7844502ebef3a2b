//! Kubernetes Events, written in the background through a bounded queue.

use std::{collections::HashMap, sync::Arc, time::Duration};

use bytes::Bytes;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::events::{self, EventType, Recorder, Reporter};
use policy_model::{ObjectRef, document::overlay, object};
use serde_json::{Value, json};
use tokio::{
    sync::{mpsc, watch},
    time::Instant,
};

use crate::{
    api::{Client, Error},
    tasks::Tasks,
    telemetry::metrics::Counter,
};

static DROPPED: Counter = Counter::new("kyverno_events_dropped", "Events that were not written");

/// The API server's limit on an Event's text.
const MAX_MESSAGE: usize = 1024;
/// Repeats of an Event within this time are counted, not written.
const QUIET: Duration = Duration::from_secs(10);
/// A repeat after this time is a new Event. The recorder forgets one after six minutes.
const SERIES: Duration = Duration::from_secs(300);
/// The recorder keeps about 3 KiB for each Event, and has no bound of its own.
const REMEMBERED: usize = 400;
const QUEUED_FOR_GUEST: usize = 200;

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
    flags: Arc<Flags>,
    reporter: Arc<Reporter>,
}

impl Events {
    pub(crate) fn start(
        client: &Client,
        flags: &Flags,
        source: &'static str,
        identity: &str,
        tasks: &Tasks,
    ) -> Self {
        let reporter = Reporter { controller: source.into(), instance: Some(identity.into()) };
        Self::with(client, flags.clone().into(), reporter.into(), REMEMBERED, tasks)
    }

    /// The same for a guest, with less memory.
    pub(crate) fn elsewhere(&self, client: &Client, tasks: &Tasks) -> Self {
        let max_queued_events = self.flags.max_queued_events.min(QUEUED_FOR_GUEST);
        let flags = Flags { max_queued_events, ..(*self.flags).clone() };
        Self::with(client, flags.into(), self.reporter.clone(), REMEMBERED / 10, tasks)
    }

    fn with(
        client: &Client,
        flags: Arc<Flags>,
        reporter: Arc<Reporter>,
        remembered: usize,
        tasks: &Tasks,
    ) -> Self {
        let (queue, mut waiting) = mpsc::channel(flags.max_queued_events.clamp(1, 1 << 20));
        let client = client.paced(flags.events_rate_limit_qps, flags.events_rate_limit_burst);
        let mut writer = Writer::new(&client, (*reporter).clone(), remembered);
        tasks.spawn("Events", async move {
            while let Some(event) = waiting.recv().await {
                if let Err(error) = writer.write(event).await {
                    DROPPED.add(&[]);
                    tracing::debug!(%error, "cannot write an Event");
                }
            }
            // Every sender is gone, so the process is about to end.
            std::future::pending().await
        });
        Self { queue, flags, reporter }
    }

    /// Whether Events of this reason are written, so that a caller can spare itself the message.
    pub fn wants(&self, reason: &str) -> bool {
        !self.flags.omit_events.iter().any(|omitted| omitted == reason)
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

/// Hands Events to kube-runtime's recorder, and holds back repeats.
///
/// The recorder takes two Events that differ only in their text for one, and names an Event after its
/// object even where that is no DNS name. So it is given a stand-in for the object, and the real
/// one is put into each request, with a count that includes the repeats that were held back.
struct Writer {
    client: kube::Client,
    reporter: Reporter,
    recorder: Recorder,
    amendment: watch::Sender<Amendment>,
    recent: HashMap<u64, Series>,
    remembered: usize,
}

#[derive(Default)]
struct Amendment {
    regarding: ObjectRef,
    count: u32,
}

/// An Event that was written, and how often it has happened.
struct Series {
    /// What tells it from others in the recorder.
    id: u64,
    /// That of the first. A denied object has a new UID at each attempt.
    related: Option<ObjectRef>,
    count: u32,
    written: Instant,
}

impl Writer {
    fn new(client: &Client, reporter: Reporter, remembered: usize) -> Self {
        let (amendment, current) = watch::channel(Amendment::default());
        let client = client.amending(move |body| current.borrow().applied_to(&body));
        let recorder = Recorder::new(client.clone(), reporter.clone());
        Self { client, reporter, recorder, amendment, recent: HashMap::new(), remembered }
    }

    async fn write(&mut self, event: Event) -> Result<(), Error> {
        let key = object::digest(format!("{:?}{}{}", event.regarding, event.reason, event.message));
        if let Some(mut series) =
            self.recent.remove(&key).filter(|it| it.written.elapsed() < SERIES)
        {
            series.count = series.count.saturating_add(1);
            let mut published = Ok(());
            if series.written.elapsed() >= QUIET {
                series.written = Instant::now();
                published = self.publish(&event, &series).await;
            }
            if !published.as_ref().is_err_and(Error::is_gone) {
                self.recent.insert(key, series);
                return published;
            }
        }
        if self.recent.len() >= self.remembered {
            self.recent.clear();
            self.recorder = Recorder::new(self.client.clone(), self.reporter.clone());
        }
        let related = event.related.clone();
        let series = Series { id: rand::random(), related, count: 1, written: Instant::now() };
        self.publish(&event, &series).await?;
        self.recent.insert(key, series);
        Ok(())
    }

    async fn publish(&self, event: &Event, series: &Series) -> Result<(), Error> {
        let regarding = event.regarding.clone();
        let stand_in = reference(&ObjectRef {
            name: name_stem(&regarding.name),
            uid: series.id.to_string(),
            ..regarding.clone()
        });
        self.amendment.send_replace(Amendment { regarding, count: series.count });
        let event = events::Event {
            type_: if event.warning { EventType::Warning } else { EventType::Normal },
            reason: event.reason.into(),
            note: Some(event.message.clone()),
            action: event.action.into(),
            secondary: series.related.as_ref().map(reference),
        };
        Ok(self.recorder.publish(&event, &stand_in).await?)
    }
}

impl Amendment {
    fn applied_to(&self, body: &[u8]) -> Bytes {
        let mut event: Value = serde_json::from_slice(body).unwrap_or_default();
        if let Some(regarding) = event.get_mut("regarding") {
            *regarding = json!(self.regarding);
        }
        if let Some(series) = event.get_mut("series") {
            overlay(series, &json!({ "count": self.count }));
        }
        event.to_string().into()
    }
}

fn reference(object: &ObjectRef) -> ObjectReference {
    let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    ObjectReference {
        api_version: given(&object.api_version),
        kind: given(&object.kind),
        namespace: given(&object.namespace),
        name: given(&object.name),
        uid: given(&object.uid),
        ..ObjectReference::default()
    }
}

/// An Event's name must be a DNS name, which that of a Role, for one, need not be.
fn name_stem(name: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    let stem: String = name.chars().take(200).map(plain).collect();
    Some(stem.trim_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("object").to_owned()
}

#[cfg(test)]
mod tests {
    use http::{Request, Response};
    use kube::client::Body;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn repeats_are_counted_in_one_event_and_another_text_is_another_event() {
        let (sent, mut requests) = mpsc::unbounded_channel();
        let echo = tower::service_fn(move |request: Request<Body>| {
            let sent = sent.clone();
            async move {
                let method = request.method().to_string();
                let body = request.into_body().collect_bytes().await?;
                sent.send((method, serde_json::from_slice::<Value>(&body).unwrap())).unwrap();
                Ok::<_, kube::Error>(Response::new(Body::from(body)))
            }
        });
        let client = Client::over(kube::Client::new(echo, "default"));
        let mut writer =
            Writer::new(&client, Reporter { controller: "c".into(), instance: None }, REMEMBERED);
        let role = ObjectRef { name: "system:View".into(), uid: "u".into(), ..Default::default() };
        let event = |message: &str, attempt: &str| Event {
            regarding: role.clone(),
            related: Some(ObjectRef { uid: attempt.into(), ..Default::default() }),
            warning: true,
            reason: "PolicyViolation",
            action: "None",
            message: message.into(),
        };
        for (message, attempt) in [("a", "1"), ("a", "2"), ("b", "3"), ("a", "4")] {
            writer.write(event(message, attempt)).await.unwrap();
        }
        tokio::time::sleep(QUIET).await;
        writer.write(event("a", "5")).await.unwrap();

        let mut seen = Vec::new();
        while let Ok((method, body)) = requests.try_recv() {
            assert_eq!(body["regarding"], json!(role));
            assert!(object::name(&body).starts_with("system-view."), "{body}");
            seen.push(json!([
                method,
                body["note"],
                body["related"]["uid"],
                body["series"]["count"]
            ]));
        }
        let expected =
            json!([["POST", "a", "1", null], ["POST", "b", "3", null], ["PATCH", "a", "1", 4]]);
        assert_eq!(json!(seen), expected);
    }
}
