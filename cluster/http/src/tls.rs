//! Which certificates a server may show.

use std::sync::Arc;

use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::Error;

/// Which certificates a server may show.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Trust {
    /// Those of the system's roots.
    System,
    /// Those of these roots, in PEM.
    Bundle(String),
    Any,
}

impl Trust {
    pub(crate) fn config(&self) -> Result<ClientConfig, Error> {
        let tls = ClientConfig::builder_with_provider(default_provider().into());
        let tls = tls.with_safe_default_protocol_versions().map_err(Error::failed)?;
        let tls = match self {
            Self::System => tls.with_platform_verifier().map_err(Error::failed)?,
            Self::Any => tls.dangerous().with_custom_certificate_verifier(Arc::new(AnyServer)),
            Self::Bundle(pem) => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(
                    CertificateDer::pem_slice_iter(pem.as_bytes()).flatten(),
                );
                if roots.is_empty() {
                    return Err(Error::failed("caBundle holds no PEM certificate"));
                }
                tls.with_root_certificates(roots)
            }
        };
        Ok(tls.with_no_client_auth())
    }
}

/// What `allowInsecureRegistry` asks for.
#[derive(Debug)]
struct AnyServer;

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verify_tls12_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        default_provider().signature_verification_algorithms.supported_schemes()
    }
}
