//! What every request passes: the rate limit, the end of a leader's term, and bounds on time and size.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use arc_swap::ArcSwap;
use bytes::Bytes;
use futures::StreamExt;
use http::{Method, Request, Response, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use kube::client::Body;
use tokio::{sync::watch, time::Instant};

use super::{
    document::Parser,
    error::Error,
    lanes::{Lane, Lanes, Place, SMALL_REPLY},
    paging::{MAX_REPLY, Paging},
    quota::Quota,
    server_clock::ServerClock,
};
use crate::telemetry::metrics::Counter;

static QUERIES: Counter = Counter::new("kyverno_client_queries", "Requests to the API server");

/// The API server gives up on a request after a minute.
const TIMEOUT: Duration = Duration::from_secs(65);
/// Less than kube-runtime waits for a watch to begin. It would try again without telling of a failure.
const WATCH_START: Duration = Duration::from_secs(50);

#[derive(Clone)]
pub struct Transport {
    /// A guest's is replaced when its credentials are.
    pub inner: Arc<ArcSwap<kube::Client>>,
    pub is_guest: bool,
    pub quota: Option<Arc<Quota>>,
    pub clock: Arc<ServerClock>,
    pub parser: Parser,
    pub lanes: Arc<Lanes>,
    /// That of the namespace for which it looks data up.
    pub lane: Option<Arc<Lane>>,
    pub pace: Option<Arc<Pace>>,
    /// When the term as leader ends, for a client that was handed to one.
    pub term: Option<watch::Receiver<Instant>>,
}

impl Transport {
    /// Reads a whole reply of at most `limit` bytes.
    pub async fn fetch(&self, request: Request<Bytes>, limit: usize) -> Result<Bytes, Error> {
        let whole = async {
            read_body(self.send(request).await?.into_body(), limit, self.lane.as_deref()).await
        };
        within(TIMEOUT, whole).await
    }

    /// Reads a whole reply, which for a list is one page of a bounded size.
    pub async fn page(&self, request: Request<Bytes>, paging: &Paging) -> Result<Bytes, Error> {
        paging.fetch(request, |request, limit| self.fetch(request, limit)).await
    }

    /// Any status but a success is an error.
    pub async fn send(&self, request: Request<Bytes>) -> Result<Response<Body>, Error> {
        QUERIES.add(&[("operation", operation(&request)), ("client_type", "dynamic")]);
        let mut retries = 0..4;
        loop {
            match (&self.pace, &self.lane) {
                (Some(pace), Some(lane)) => lane.queue(pace.wait()).await,
                (Some(pace), None) => pace.wait().await,
                (None, _) => {}
            }
            if request.method() != Method::GET
                && self.term.as_ref().is_some_and(|end| *end.borrow() <= Instant::now())
            {
                return Err(Error::NotLeader);
            }
            let sent = self.inner.load_full().send(request.clone().map(Body::from)).await;
            let response = sent?;
            self.clock.set(response.headers());
            let code = response.status().as_u16();
            if response.status().is_success() {
                return Ok(response);
            }
            if code == 429 && retries.next().is_some() {
                let asked = response
                    .headers()
                    .get(header::RETRY_AFTER)
                    .and_then(|v| v.to_str().ok()?.parse().ok());
                tokio::time::sleep(Duration::from_secs(asked.unwrap_or(1).min(10))).await;
                continue;
            }
            let status = read_body(response.into_body(), 1 << 20, None).await?;
            return Err(Error::from_status(
                code,
                serde_json::from_slice(&status).unwrap_or_default(),
            ));
        }
    }

    /// A client for `kube::Api` that sends through this, each body after `amend` has seen it.
    pub fn into_kube(self, amend: impl Fn(Bytes) -> Bytes + Send + Sync + 'static) -> kube::Client {
        let namespace = self.inner.load().default_namespace().to_owned();
        // kube-runtime starts a watch again as soon as it ends, even if a proxy ends each at once.
        let watches = Pace::new(Duration::from_secs(1), 3);
        let shared = Arc::new((self, watches, Paging::default(), amend));
        let service = tower::service_fn(move |request: Request<Body>| {
            let shared = shared.clone();
            async move {
                let (transport, watches, paging, amend) = &*shared;
                let (head, body) = request.into_parts();
                let request =
                    Request::from_parts(head, amend(read_body(body, MAX_REPLY, None).await?));
                if operation(&request) == "Watch" {
                    watches.wait().await;
                    return Ok(within(WATCH_START, transport.send(request))
                        .await?
                        .map(short_lines));
                }
                Ok::<_, Error>(Response::new(short_lines(
                    transport.page(request, paging).await?.into(),
                )))
            }
        });
        kube::Client::new(service, namespace)
    }
}

/// kube collects a watch's event for as long as its line goes on.
fn short_lines(body: Body) -> impl hyper::body::Body<Data = Bytes, Error = Error> {
    let mut length = 0;
    StreamBody::new(body.into_data_stream().map(move |data| {
        let data = data.map_err(Error::transport)?;
        length = data.iter().rev().position(|it| *it == b'\n').unwrap_or(length + data.len());
        if length > MAX_REPLY { Err(Error::TooLong(MAX_REPLY)) } else { Ok(Frame::data(data)) }
    }))
}

async fn within<T>(
    time: Duration,
    reply: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    tokio::time::timeout(time, reply)
        .await
        .map_err(|_| Error::transport("the API server did not answer"))?
}

/// A body, with its place among the large replies if it needs one.
#[derive(Default)]
struct Content {
    bytes: Vec<u8>,
    place: Option<Place>,
}

impl AsRef<[u8]> for Content {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

async fn read_body(mut body: Body, limit: usize, lane: Option<&Lane>) -> Result<Bytes, Error> {
    // Collecting the frames and then joining them would hold the reply twice.
    let mut content = Content::default();
    while let Some(frame) = body.frame().await {
        let data = frame.map_err(Error::transport)?.into_data().unwrap_or_default();
        let length = content.bytes.len() + data.len();
        if length > limit {
            return Err(Error::TooLong(limit));
        }
        if let Some(lane) = lane.filter(|_| length > SMALL_REPLY && content.place.is_none()) {
            content.place = lane.large_reply().await;
        }
        content.bytes.extend_from_slice(&data);
    }
    Ok(Bytes::from_owner(content))
}

fn operation(request: &Request<Bytes>) -> &'static str {
    let query = request.uri().query().unwrap_or_default();
    match *request.method() {
        Method::POST => "Create",
        Method::PUT => "Update",
        Method::PATCH => "Patch",
        Method::DELETE => "Delete",
        _ if query.contains("watch=true") => "Watch",
        _ if query.contains("limit=") => "List",
        _ => "Get",
    }
}

/// A rate limit with a burst: each request books the next free slot, and may go `credit` ahead of it.
pub struct Pace {
    gap: Duration,
    credit: Duration,
    next: Mutex<Instant>,
}

impl Pace {
    pub fn new(gap: Duration, burst: u32) -> Self {
        Self { gap, credit: gap.saturating_mul(burst), next: Mutex::new(Instant::now()) }
    }

    async fn wait(&self) {
        let now = Instant::now();
        let ahead = {
            let mut next = self.next.lock().unwrap_or_else(PoisonError::into_inner);
            *next = now.max(*next) + self.gap;
            *next - now
        };
        if ahead > self.credit {
            tokio::time::sleep(ahead - self.credit).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_line_without_end_is_refused() {
        let read = async |bytes: Vec<u8>| short_lines(bytes.into()).collect().await.map(drop);
        assert!(matches!(read(vec![b' '; MAX_REPLY + 1]).await, Err(Error::TooLong(_))));
        assert!(read([vec![b' '; MAX_REPLY], b"\n ".into()].concat()).await.is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_goes_at_once_and_the_rest_at_the_rate() {
        let start = Instant::now();
        let pace = Pace::new(Duration::from_millis(100), 5);
        for _ in 0..15 {
            pace.wait().await;
        }
        assert_eq!(start.elapsed(), Duration::from_secs(1));
    }

    #[tokio::test(start_paused = true)]
    async fn namespaces_take_turns_at_the_rate_limit() {
        let start = Instant::now();
        let pace = Pace::new(Duration::from_secs(1), 0);
        let lanes = Lanes::default();
        let send = async |namespace| {
            lanes.of(namespace).queue(pace.wait()).await;
            start.elapsed().as_secs()
        };
        let busy = futures::future::join_all((0..20).map(|_| send("busy")));
        let (busy, quiet) = tokio::join!(busy, send("quiet"));
        assert_eq!((busy.into_iter().max(), quiet), (Some(21), 2));
    }
}
