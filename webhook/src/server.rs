//! HTTPS, in HTTP/1.1 and HTTP/2, with a bound on everything that a client can make us hold.

use std::{convert::Infallible, sync::Arc, time::Duration};

use bytes::Bytes;
use cluster::{
    Context, Readiness,
    metrics::{Counter, Histogram},
};
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::{
    body::{Body, Incoming},
    service::service_fn,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::{conn::auto, graceful::GracefulShutdown},
};
use tokio::{
    net::TcpListener,
    sync::Semaphore,
    time::{Instant, sleep, timeout, timeout_at},
};
use tokio_rustls::TlsAcceptor;

use crate::admission::{Admission, Endpoint, Posted};

static REQUESTS: Counter = Counter::new("kyverno_http_requests", "Requests to the webhook");
static DURATION: Histogram =
    Histogram::new("kyverno_http_requests_duration_seconds", "Time taken to answer");

const MAX_BODY: usize = 8 << 20;
const MAX_CONNECTIONS: usize = 4096;
/// Bodies past this size share a budget, so that many at once cannot exhaust memory or hold up ordinary ones.
pub const LARGE: usize = 256 << 10;
const LARGE_BUDGET: usize = 2 * MAX_BODY;
const HANDSHAKE: Duration = Duration::from_secs(10);
/// Longer than the API server keeps an idle connection, so that we never close one that it is about to use.
const IDLE: Duration = Duration::from_secs(300);
const DRAIN: Duration = Duration::from_secs(15);

struct Server {
    admission: Arc<Admission>,
    readiness: Readiness,
    large: Semaphore,
}

/// Serves until `delay` after shutdown, then finishes the requests in flight.
pub async fn serve(
    listener: TcpListener,
    tls: TlsAcceptor,
    admission: Admission,
    context: Context,
    delay: Duration,
) {
    let (admission, readiness) = (Arc::new(admission), context.readiness.clone());
    let server = Arc::new(Server { admission, readiness, large: Semaphore::new(LARGE_BUDGET) });
    let mut http = auto::Builder::new(TokioExecutor::new());
    http.http1().timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(64 << 10);
    http.http2().timer(TokioTimer::new()).keep_alive_interval(IDLE).max_concurrent_streams(250);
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
}

impl Server {
    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<Full<Bytes>>, Infallible> {
        if let Some((status, text)) = self.readiness.probe(request.uri().path()) {
            return Ok(respond(status, "text/plain", text.into()));
        }
        let Some(endpoint) = Endpoint::parse(request.uri().path()) else {
            return Ok(respond(StatusCode::NOT_FOUND, "text/plain", "no such webhook\n".into()));
        };
        let (start, labels) =
            (Instant::now(), [("http_method", "POST"), ("http_url", endpoint.label())]);
        let response = match self.review(endpoint, request).await {
            Ok(review) => respond(StatusCode::OK, "application/json", review.into()),
            Err((status, text)) => respond(status, "text/plain", format!("{text}\n").into()),
        };
        REQUESTS.add(&labels);
        DURATION.record(start.elapsed(), &labels);
        Ok(response)
    }

    async fn review(
        &self,
        endpoint: Endpoint,
        request: Request<Incoming>,
    ) -> Result<Vec<u8>, (StatusCode, String)> {
        let (head, body) = request.into_parts();
        if head.method != Method::POST {
            return Err((
                StatusCode::METHOD_NOT_ALLOWED,
                "an AdmissionReview must be posted".into(),
            ));
        }
        let too_large = || {
            (
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("an AdmissionReview may have at most {MAX_BODY} bytes"),
            )
        };
        let size = body.size_hint().exact().map_or(Some(MAX_BODY), |size| size.try_into().ok());
        let Some(size) = size.filter(|&size| size <= MAX_BODY) else {
            // A client that is still sending would see a reset in place of the answer.
            let discard = async move {
                let mut rest = Limited::new(body, 8 * MAX_BODY);
                while let Some(Ok(_)) = rest.frame().await {}
            };
            tokio::spawn(timeout_at(Instant::now() + Duration::from_secs(5), discard));
            return Err(too_large());
        };
        let deadline = Instant::now() + allowance(head.uri.query());
        let read = async {
            let share = match size {
                ..=LARGE => None,
                _ => self.large.acquire_many(size.try_into().unwrap_or(u32::MAX)).await.ok(),
            };
            (Limited::new(body, MAX_BODY).collect().await, share)
        };
        let late = |_| {
            (StatusCode::REQUEST_TIMEOUT, "the AdmissionReview could not be read in time".into())
        };
        let (body, _share) = timeout_at(deadline, read).await.map_err(late)?;
        let body = body.map_err(|error| match error.is::<LengthLimitError>() {
            true => too_large(),
            false => (StatusCode::BAD_REQUEST, error.to_string()),
        })?;
        let posted = Posted { body: body.to_bytes(), headers: head.headers, deadline };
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
