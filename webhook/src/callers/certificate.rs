//! The client certificate of an API server that is configured to present one.

use std::sync::Arc;

use anyhow::Context as _;
use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
    server::{WebPkiClientVerifier, danger::ClientCertVerifier},
};
use x509_parser::{extensions::GeneralName, prelude::*};

use crate::flags::Flags;

/// A certificate is optional, since the kubelet's probes come to the same port.
pub fn verifier(flags: &Flags) -> anyhow::Result<Arc<dyn ClientCertVerifier>> {
    let Some(bundle) = &flags.client_ca_bundle else {
        return Ok(WebPkiClientVerifier::no_client_auth());
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(bundle.as_bytes()).flatten());
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = WebPkiClientVerifier::builder_with_provider(roots.into(), provider);
    builder.allow_unauthenticated().build().context("--clientCABundle holds no PEM certificate")
}

/// Whether its common name or a DNS name is one of these. A cluster's authority signs for its
/// kubelets and users too.
pub fn is_for(certificate: &CertificateDer<'_>, names: &[String]) -> bool {
    let Ok((_, certificate)) = X509Certificate::from_der(certificate) else { return false };
    let common = certificate.subject().iter_common_name().filter_map(|it| it.as_str().ok());
    let alternative = certificate.subject_alternative_name().ok().flatten();
    let hosts =
        alternative.iter().flat_map(|it| &it.value.general_names).filter_map(|it| match it {
            GeneralName::DNSName(host) => Some(*host),
            _ => None,
        });
    common.chain(hosts).any(|name| names.iter().any(|it| it == name))
}
