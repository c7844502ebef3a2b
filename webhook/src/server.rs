//! HTTPS, in HTTP/1.1 and HTTP/2, with a bound on everything that a client can make us hold.

use std::{convert::Infallible, sync::Arc, time::Duration};

use bytes::Bytes;
use cluster::{Context, metrics::Timer};
use http::{HeaderValue, Method, Request, Response, StatusCode, Version, header};
use http_body_util::Full;
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::{conn::auto, graceful::GracefulShutdown},
};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::{Instant, sleep, timeout},
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use crate::{
    admission::{Admission, Desks, Endpoint, Endpoints, Posted, Unanswered},
    callers::{self, Caller, Callers},
    intake::{Intake, Refusal},
    route::split_guest,
};

static REQUESTS: Timer = Timer::new(
    ("kyverno_http_requests", "Requests to the webhook"),
    ("kyverno_http_requests_duration_seconds", "Time taken to answer"),
);

const MAX_CONNECTIONS: usize = 4096;
const MAX_STREAMS: u32 = 250;
/// What an HTTP/2 stream may send before it is read.
const STREAM_WINDOW: u32 = 128 << 10;
const HANDSHAKE: Duration = Duration::from_secs(10);
/// Longer than the API server keeps an idle connection, so that we never close one that it is about to use.
const IDLE: Duration = Duration::from_secs(300);
const DRAIN: Duration = Duration::from_secs(15);
const NO_GUEST: &str = "this cluster is no guest of Kanon; delete its webhook configurations with \
    the label kanon.io/cluster\n";

pub struct Server {
    admission: Arc<Admission>,
    guests: Arc<Desks>,
    callers: Arc<Callers>,
    context: Context,
    endpoints: Endpoints,
    intake: Intake,
}

/// A call of the API server. One that ends unanswered or too late has its URL quoted to the requester.
struct Call<'a> {
    callers: &'a Callers,
    expires: Instant,
    is_answered: bool,
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if !self.is_answered || Instant::now() >= self.expires {
            self.callers.token_exposed();
        }
    }
}

impl Server {
    pub fn new(
        admission: Arc<Admission>,
        guests: Arc<Desks>,
        callers: Arc<Callers>,
        context: Context,
    ) -> Self {
        Self {
            admission,
            guests,
            callers,
            context,
            endpoints: Endpoints::default(),
            intake: Intake::new(),
        }
    }

    /// Serves until `delay` after shutdown, then finishes the requests in flight.
    pub async fn serve(self, listener: TcpListener, tls: TlsAcceptor, delay: Duration) {
        let server = Arc::new(self);
        let mut http = auto::Builder::new(TokioExecutor::new());
        http.http1().timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(64 << 10);
        http.http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(IDLE)
            .max_concurrent_streams(MAX_STREAMS);
        // With less, streams that wait for memory would starve those that hold it.
        http.http2().initial_connection_window_size(MAX_STREAMS * STREAM_WINDOW);
        http.http2().initial_stream_window_size(STREAM_WINDOW);
        let graceful = GracefulShutdown::new();
        let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        let accept = async {
            while let Ok(slot) = slots.clone().acquire_owned().await {
                let Ok((stream, _)) = listener
                    .accept()
                    .await
                    .inspect_err(|error| tracing::warn!(%error, "cannot accept"))
                else {
                    sleep(Duration::from_millis(100)).await;
                    continue;
                };
                // The API server's next connection has to wait, and may time out.
                if slots.available_permits() == 0 {
                    server.callers.token_exposed();
                }
                let _ = stream.set_nodelay(true);
                let tls = tls.clone();
                let http = http.clone();
                let server = server.clone();
                let watcher = graceful.watcher();
                // A panic ends only this connection. If it ended the process, one request could stop admission.
                tokio::spawn(async move {
                    let _slot = slot;
                    let Ok(Some(stream)) = timeout(HANDSHAKE, server.handshake(&tls, stream)).await
                    else {
                        return;
                    };
                    // ALPN has settled the protocol. Guessing it would wait for the first bytes without a limit.
                    let http = if stream.get_ref().1.alpn_protocol() == Some(b"h2") {
                        http.http2_only()
                    } else {
                        http.http1_only()
                    };
                    let peer = server.callers.of_connection(stream.get_ref().1.peer_certificates());
                    let service = service_fn(move |request| server.clone().answer(peer, request));
                    let _ =
                        watcher.watch(http.serve_connection(TokioIo::new(stream), service)).await;
                });
            }
        };
        let stop = async {
            server.context.shutdown.cancelled().await;
            sleep(delay).await;
        };
        tokio::select! {
            () = accept => {}
            () = stop => {}
        }
        drop(listener);
        let _ = timeout(DRAIN, graceful.shutdown()).await;
        server.guests.finish().await;
    }

    async fn handshake(
        &self,
        tls: &TlsAcceptor,
        stream: TcpStream,
    ) -> Option<TlsStream<TcpStream>> {
        // A load balancer's check sends nothing, and is no failed call.
        stream.peek(&mut [0]).await.ok().filter(|read| *read > 0)?;
        let shaken = tls.accept(stream).await.inspect_err(|error| {
            tracing::debug!(%error, "TLS handshake failed");
            self.callers.token_exposed();
        });
        shaken.ok()
    }

    async fn answer(
        self: Arc<Self>,
        peer: Caller,
        request: Request<Incoming>,
    ) -> Result<Response<Full<Bytes>>, Infallible> {
        if let Some((status, text)) = self.context.readiness.probe(request.uri().path()) {
            return Ok(respond(status, "text/plain", text.into()));
        }
        let (token, path) = callers::split(request.uri().path());
        let (name, rest) = split_guest(path);
        let is_open = |it: &Endpoint| {
            name.is_none()
                || matches!(it, Endpoint::Resources(_) | Endpoint::Ttl | Endpoint::Reserved)
        };
        let Some(endpoint) = self.endpoints.of(rest).filter(is_open) else {
            return Ok(respond(StatusCode::NOT_FOUND, "text/plain", "no such webhook\n".into()));
        };
        let guest = name.and_then(|name| self.guests.get(name));
        if name.is_some() && guest.is_none() {
            return Ok(respond(StatusCode::NOT_FOUND, "text/plain", NO_GUEST.into()));
        }
        let start = Instant::now();
        let labels = [("http_method", "POST"), ("http_url", endpoint.label())];
        let closes = request.version() < Version::HTTP_2 && self.context.shutdown.is_cancelled();
        let (admission, caller) = match &guest {
            Some(guest) => (&guest.admission, guest.callers.of_request(token, path)),
            None => (&self.admission, self.callers.of_request(peer, token, path)),
        };
        let allowed = timeout_of(request.uri().query());
        let call = (caller == Caller::ApiServer).then(|| Call {
            callers: &self.callers,
            expires: start + allowed,
            is_answered: false,
        });
        // Whoever merely uses a guest's name must not use up its part.
        let part = guest.as_ref().filter(|_| caller == Caller::ApiServer).map(|it| &it.intake);
        // A tenth is left for the answer to get there.
        let reviewed = self
            .review(admission, part, endpoint, caller, start + allowed.mul_f32(0.9), request)
            .await;
        call.into_iter().for_each(|mut call| call.is_answered = true);
        let mut response = match reviewed {
            Ok(review) => respond(StatusCode::OK, "application/json", review.into()),
            Err((status, text)) => respond(status, "text/plain", format!("{text}\n").into()),
        };
        if response.status() == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        // Closing a connection unannounced would race with the API server's next request on it.
        if closes {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        REQUESTS.record(start.elapsed(), &labels);
        Ok(response)
    }

    async fn review(
        &self,
        admission: &Arc<Admission>,
        part: Option<&Intake>,
        endpoint: Endpoint,
        caller: Caller,
        deadline: Instant,
        request: Request<Incoming>,
    ) -> Result<Vec<u8>, Refusal> {
        let (head, body) = request.into_parts();
        if head.method != Method::POST {
            return Err((
                StatusCode::METHOD_NOT_ALLOWED,
                "an AdmissionReview must be posted".into(),
            ));
        }
        let (body, share) = self.intake.read(part, body, deadline).await?;
        let posted = Posted { body, size: share.size, headers: head.headers, caller, deadline };
        admission.review(endpoint, posted).await.map_err(|fault| match fault {
            Unanswered::Bad(_) => (StatusCode::BAD_REQUEST, fault.to_string()),
            Unanswered::KindsUnknown => (StatusCode::SERVICE_UNAVAILABLE, fault.to_string()),
        })
    }
}

/// The time that the API server allows for a request.
fn timeout_of(query: Option<&str>) -> Duration {
    let given = query
        .into_iter()
        .flat_map(|query| query.split('&'))
        .find_map(|pair| pair.strip_prefix("timeout="));
    let given = given
        .and_then(|text| cluster::flags::duration(text).ok())
        .unwrap_or(Duration::from_secs(10));
    given.min(Duration::from_secs(30))
}

fn respond(status: StatusCode, media: &'static str, body: Bytes) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(media));
    response
}
