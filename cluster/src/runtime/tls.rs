//! The certificate of the metrics port.

use std::{path::Path, sync::Arc};

use anyhow::Context as _;
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio_rustls::TlsAcceptor;

/// Reads `tls.crt` and `tls.key`, as a mounted Secret has them.
pub fn acceptor(folder: &Path) -> anyhow::Result<TlsAcceptor> {
    let read = || {
        let chain = CertificateDer::pem_file_iter(folder.join("tls.crt"))?;
        let key = PrivateKeyDer::from_pem_file(folder.join("tls.key"))?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain.collect::<Result<_, _>>()?, key)?;
        anyhow::Ok(Arc::new(config).into())
    };
    read().with_context(|| format!("cannot use tls.crt and tls.key in {}", folder.display()))
}
