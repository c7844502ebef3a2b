//! Metrics and probes.

use std::{
    convert::Infallible,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Context as _;
use bytes::Bytes;
use futures::stream;
use http::{Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::{body::Frame, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    task::JoinSet,
};

use super::tls;
use crate::telemetry::metrics;

const MAX_CONNECTIONS: usize = 64;

/// Whether the controller is ready. It is not until it says so.
#[derive(Clone, Default)]
pub struct Readiness(Arc<AtomicBool>);

impl Readiness {
    /// Says so.
    pub fn set(&self, ready: bool) {
        self.0.store(ready, Ordering::Relaxed);
    }

    /// The answer, if `path` is that of a probe.
    pub fn probe(&self, path: &str) -> Option<(StatusCode, &'static str)> {
        match path {
            "/health/readiness" if !self.0.load(Ordering::Relaxed) => {
                Some((StatusCode::SERVICE_UNAVAILABLE, "not ready\n"))
            }
            "/health/readiness" | "/health/liveness" => Some((StatusCode::OK, "ok\n")),
            _ => None,
        }
    }
}

/// Listens on `host`, or on every IPv6 and IPv4 address if that is empty.
pub async fn listen(host: &str, port: u16) -> anyhow::Result<TcpListener> {
    let bound = match host {
        "" => {
            TcpListener::bind(
                [(std::net::Ipv6Addr::UNSPECIFIED, port).into(), ([0; 4], port).into()].as_slice(),
            )
            .await
        }
        _ => TcpListener::bind((host, port)).await,
    };
    bound.with_context(|| format!("cannot listen on {host}:{port}"))
}

pub(crate) async fn serve(
    listener: TcpListener,
    readiness: Readiness,
    certificates: Option<PathBuf>,
) {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let readiness = readiness.clone();
        let certificates = certificates.clone();
        let served = async move {
            // Read for each connection, so that a renewed certificate needs no restart.
            match certificates.as_deref().map(tls::acceptor) {
                None => converse(stream, readiness).await,
                Some(Ok(tls)) => converse(tls.accept(stream).await.ok()?, readiness).await,
                Some(Err(error)) => tracing::warn!("{error:#}"),
            }
            Some(())
        };
        connections.spawn(tokio::time::timeout(Duration::from_secs(30), served));
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, readiness: Readiness) {
    let service =
        service_fn(|request| std::future::ready(Ok::<_, Infallible>(answer(&request, &readiness))));
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).keep_alive(false);
    _ = server.serve_connection(TokioIo::new(stream), service).await;
}

fn answer<B>(
    request: &Request<B>,
    readiness: &Readiness,
) -> Response<UnsyncBoxBody<Bytes, Infallible>> {
    let path = request.uri().path();
    let (status, body) = if path == "/metrics" {
        let pieces = metrics::render().map(|piece| Ok(Frame::data(Bytes::from(piece))));
        (StatusCode::OK, StreamBody::new(stream::iter(pieces)).boxed_unsync())
    } else {
        let (status, text) = readiness.probe(path).unwrap_or((StatusCode::NOT_FOUND, ""));
        (status, Full::from(text).boxed_unsync())
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let media = header::HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
    response.headers_mut().insert(header::CONTENT_TYPE, media);
    response
}
