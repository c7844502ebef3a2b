//! Connections to a webhook that check its certificate as the API server does.

use std::net::SocketAddr;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use e2e::*;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::stage::RESOURCE_WEBHOOKS;

/// The authorities that the API server has been told to trust.
pub fn bundle(cluster: &Cluster) -> Result<Vec<u8>> {
    let stored = cluster.get("ValidatingWebhookConfiguration", RESOURCE_WEBHOOKS)?;
    Ok(BASE64_STANDARD.decode(text(&stored, "/webhooks/0/clientConfig/caBundle"))?)
}

pub fn connector(bundle: &[u8], protocol: &str) -> Result<TlsConnector> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(bundle).flatten());
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let mut config = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![protocol.into()];
    config.resumption = rustls::client::Resumption::disabled();
    Ok(Arc::new(config).into())
}

pub async fn connect(tls: &TlsConnector, address: SocketAddr) -> Result<TlsStream<TcpStream>> {
    let stream = TcpStream::connect(address).await?;
    Ok(tls.connect("kyverno-svc.kyverno.svc".try_into()?, stream).await?)
}
