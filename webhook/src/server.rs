//! HTTPS, in HTTP/1.1 and HTTP/2, with a bound on everything that a client can make us hold.

use std::{convert::Infallible, sync::Arc, time::Duration};

use bytes::Bytes;
use cluster::{
    Context,
    metrics::{Counter, Histogram},
};
use http::{HeaderValue, Method, Request, Response, StatusCode, Version, header};
use http_body_util::Full;
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::{conn::auto, graceful::GracefulShutdown},
};
use tokio::{
    net::TcpListener,
    sync::Semaphore,
    time::{Instant, sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use crate::{
    admission::{Admission, Endpoint, Posted},
    intake::{Intake, Refusal},
};

static REQUESTS: Counter = Counter::new("kyverno_http_requests", "Requests to the webhook");
static DURATION: Histogram =
    Histogram::new("kyverno_http_requests_duration_seconds", "Time taken to answer");

const MAX_CONNECTIONS: usize = 4096;
const MAX_STREAMS: u32 = 250;
/// What an HTTP/2 stream may send before it is read.
const STREAM_WINDOW: u32 = 128 << 10;
const HANDSHAKE: Duration = Duration::from_secs(10);
/// Longer than the API server keeps an idle connection, so that we never close one that it is about to use.
const IDLE: Duration = Duration::from_secs(300);
const DRAIN: Duration = Duration::from_secs(15);

struct Server {
    admission: Arc<Admission>,
    context: Context,
    intake: Intake,
}

/// Serves until `delay` after shutdown, then finishes the requests in flight.
pub async fn serve(
    listener: TcpListener,
    tls: TlsAcceptor,
    admission: Admission,
    context: Context,
    delay: Duration,
) {
    let admission = Arc::new(admission);
    let server = Arc::new(Server { admission, context: context.clone(), intake: Intake::new() });
    let mut http = auto::Builder::new(TokioExecutor::new());
    http.http1().timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(64 << 10);
    http.http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(IDLE)
        .max_concurrent_streams(MAX_STREAMS);
    // With less, streams that wait for memory would starve those that hold it.
    http.http2().initial_connection_window_size(MAX_STREAMS * STREAM_WINDOW);
    http.http2().initial_stream_window_size(STREAM_WINDOW);
    let (graceful, slots) = (GracefulShutdown::new(), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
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
            let _ = stream.set_nodelay(true);
            let (tls, http, server, watcher) =
                (tls.clone(), http.clone(), server.clone(), graceful.watcher());
            tokio::spawn(async move {
                let _slot = slot;
                let stream = match timeout(HANDSHAKE, tls.accept(stream)).await {
                    Ok(Ok(stream)) => stream,
                    Ok(Err(error)) => return tracing::debug!(%error, "TLS handshake failed"),
                    Err(_) => return,
                };
                // ALPN has settled the protocol. Guessing it would wait for the first bytes without a limit.
                let http = if stream.get_ref().1.alpn_protocol() == Some(b"h2") {
                    http.http2_only()
                } else {
                    http.http1_only()
                };
                let service = service_fn(move |request| server.clone().answer(request));
                let _ = watcher.watch(http.serve_connection(TokioIo::new(stream), service)).await;
            });
        }
    };
    let stop = async {
        context.shutdown.cancelled().await;
        sleep(delay).await;
    };
    tokio::select! {
        () = accept => {}
        () = stop => {}
    }
    drop(listener);
    let _ = timeout(DRAIN, graceful.shutdown()).await;
    server.admission.finish().await;
}

impl Server {
    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<Full<Bytes>>, Infallible> {
        if let Some((status, text)) = self.context.readiness.probe(request.uri().path()) {
            return Ok(respond(status, "text/plain", text.into()));
        }
        let Some(endpoint) = Endpoint::parse(request.uri().path()) else {
            return Ok(respond(StatusCode::NOT_FOUND, "text/plain", "no such webhook\n".into()));
        };
        let (start, labels) =
            (Instant::now(), [("http_method", "POST"), ("http_url", endpoint.label())]);
        let closes = request.version() < Version::HTTP_2 && self.context.shutdown.is_cancelled();
        let mut response = match self.review(endpoint, request).await {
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
        REQUESTS.add(&labels);
        DURATION.record(start.elapsed(), &labels);
        Ok(response)
    }

    async fn review(
        &self,
        endpoint: Endpoint,
        request: Request<Incoming>,
    ) -> Result<Vec<u8>, Refusal> {
        let (head, body) = request.into_parts();
        if head.method != Method::POST {
            return Err((
                StatusCode::METHOD_NOT_ALLOWED,
                "an AdmissionReview must be posted".into(),
            ));
        }
        let deadline = Instant::now() + allowance(head.uri.query());
        let (body, share) = self.intake.read(body, deadline).await?;
        let posted = Posted { body, size: share.size, headers: head.headers, deadline };
        self.admission
            .review(endpoint, posted)
            .await
            .map_err(|fault| (StatusCode::BAD_REQUEST, fault))
    }
}

/// The time for a request: what the API server allows, less a tenth for the answer to get there.
fn allowance(query: Option<&str>) -> Duration {
    let given = query
        .into_iter()
        .flat_map(|query| query.split('&'))
        .find_map(|pair| pair.strip_prefix("timeout="));
    let given = given
        .and_then(|text| cluster::flags::duration(text).ok())
        .unwrap_or(Duration::from_secs(10));
    given.min(Duration::from_secs(30)).mul_f32(0.9)
}

fn respond(status: StatusCode, media: &'static str, body: Bytes) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(media));
    response
}
