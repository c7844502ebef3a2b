//! The webhooks that Kanon's is compared with: the same stack, and no policies.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use e2e::{Result, Value, json};
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use serde::Deserialize;

/// Admits everything, and reads only the UID.
pub const ALLOW: &str = "/allow";
/// Admits everything, after parsing the review into a `Value`.
pub const PARSE: &str = "/parse";

#[derive(clap::Args)]
#[group(id = "peer")]
pub struct Options {
    #[arg(long, hide = true)]
    pub serve: Option<SocketAddr>,
    /// A file with the certificate and its key.
    #[arg(long, hide = true, default_value = "")]
    pem: String,
}

#[tokio::main]
pub async fn serve(address: SocketAddr, options: &Options) -> Result<()> {
    // As in the webhook.
    #[cfg(target_os = "linux")]
    rustix::thread::disable_transparent_huge_pages(true)?;
    let pem = PathBuf::from(&options.pem);
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let mut tls = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(
            vec![CertificateDer::from_pem_file(&pem)?],
            PrivateKeyDer::from_pem_file(&pem)?,
        )?;
    tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    let tls = tokio_rustls::TlsAcceptor::from(Arc::new(tls));
    let listener = tokio::net::TcpListener::bind(address).await?;
    let accept = async move {
        while let Ok((stream, _)) = listener.accept().await {
            let _ = stream.set_nodelay(true);
            let handshake = tls.accept(stream);
            tokio::spawn(async move {
                let Ok(stream) = handshake.await else { return };
                let service = hyper::service::service_fn(answer);
                let http = auto::Builder::new(TokioExecutor::new());
                let _ = http.serve_connection(TokioIo::new(stream), service).await;
            });
        }
    };
    Ok(tokio::spawn(accept).await?)
}

async fn answer(request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
    #[derive(Deserialize)]
    struct Review {
        request: Identified,
    }
    #[derive(Deserialize)]
    struct Identified {
        uid: String,
    }
    let parses = request.uri().path() == PARSE;
    let body = request.into_body().collect().await?.to_bytes();
    let uid = match parses {
        true => e2e::text(&serde_json::from_slice::<Value>(&body)?, "/request/uid").to_owned(),
        false => serde_json::from_slice::<Review>(&body)?.request.uid,
    };
    let answer = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
        "response": {"uid": uid, "allowed": true}});
    let response = Response::builder().header("content-type", "application/json");
    Ok(response.body(Full::from(answer.to_string()))?)
}
