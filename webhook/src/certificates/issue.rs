//! Decides which certificates are due, and makes them.

use std::{sync::Arc, time::Duration};

use anyhow::Context as _;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
use rustls::{
    RootCertStore,
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};

use crate::flags::Algorithm;

const DAY: Duration = Duration::from_secs(24 * 3600);
const AUTHORITY_LIFE: Duration = DAY.saturating_mul(365);
pub const SERVING_LIFE: Duration = DAY.saturating_mul(150);
/// Certificates begin this long ago, for API servers whose clocks are behind.
const SKEW: Duration = Duration::from_secs(3600);

impl Algorithm {
    fn signature(self) -> &'static rcgen::SignatureAlgorithm {
        match self {
            Self::Rsa => &rcgen::PKCS_RSA_SHA256,
            Self::Ecdsa => &rcgen::PKCS_ECDSA_P256_SHA256,
            Self::Ed25519 => &rcgen::PKCS_ED25519,
        }
    }
}

/// The PEM text in a Secret.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Material {
    pub certificates: String,
    pub key: String,
    /// `ca.crt`: whoever signed `certificates`.
    pub issuer: String,
}

/// The certificates in PEM text.
pub fn certificates(pem: &str) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect()
}

/// The inverse of [`certificates`].
pub fn pem(certificate: &CertificateDer) -> String {
    use base64::Engine;
    let lines: Vec<_> = certificate
        .chunks(48)
        .map(|line| base64::engine::general_purpose::STANDARD.encode(line))
        .collect();
    format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
}

/// Whether a certificate has not expired at this time since the epoch.
pub fn lasts_until(certificate: &CertificateDer, time: Duration) -> bool {
    x509_parser::parse_x509_certificate(certificate).is_ok_and(|(_, parsed)| {
        u64::try_from(parsed.validity().not_after.timestamp()).is_ok_and(|end| end > time.as_secs())
    })
}

/// What the certificates must be like, at one moment.
#[derive(Clone)]
pub struct Needs {
    pub names: Vec<String>,
    pub algorithm: Algorithm,
    pub renew_before: Duration,
    /// Since the epoch.
    pub now: Duration,
}

impl Material {
    /// The key, and the certificate among several that belongs to it.
    fn own(&self) -> Option<(KeyPair, CertificateDer<'static>)> {
        let key = KeyPair::from_pem(&self.key).ok()?;
        let fits = |der: &CertificateDer| {
            x509_parser::parse_x509_certificate(der)
                .is_ok_and(|(_, c)| *c.public_key().subject_public_key.data == *key.der_bytes())
        };
        let certificate = certificates(&self.certificates).into_iter().rfind(fits)?;
        Some((key, certificate))
    }
}

impl Needs {
    /// The certificate, unless it must be replaced whoever signed it.
    fn sound(&self, material: &Material) -> Option<CertificateDer<'static>> {
        let (key, certificate) = material.own()?;
        let lasts = lasts_until(&certificate, self.now + self.renew_before);
        (lasts && key.is_compatible(self.algorithm.signature())).then_some(certificate)
    }

    /// A new authority if one is due. Its bundle keeps the old ones until they expire.
    pub fn authority(&self, current: &Material) -> anyhow::Result<Option<Material>> {
        if self.sound(current).is_some() {
            return Ok(None);
        }
        let mut params =
            self.params(&format!("kanon-ca-{:08x}", rand::random::<u32>()), &[], AUTHORITY_LIFE)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages.push(KeyUsagePurpose::KeyCertSign);
        let key = KeyPair::generate_for(self.algorithm.signature())?;
        let old = certificates(&current.certificates)
            .into_iter()
            .filter(|old| lasts_until(old, self.now));
        let bundle = std::iter::once(params.self_signed(&key)?.pem())
            .chain(old.map(|old| pem(&old)))
            .collect();
        Ok(Some(Material { certificates: bundle, key: key.serialize_pem(), issuer: String::new() }))
    }

    /// A new serving certificate if one is due.
    pub fn serving(
        &self,
        authority: &Material,
        current: &Material,
    ) -> anyhow::Result<Option<Material>> {
        let (signer, root) = authority
            .own()
            .context("the certificate authority's Secret holds no key to sign with")?;
        if self.sound(current).is_some_and(|leaf| self.verifies(&leaf, &root).is_ok()) {
            return Ok(None);
        }
        anyhow::ensure!(lasts_until(&root, self.now), "the certificate authority has expired");
        let mut params =
            self.params(self.names.first().map_or("", String::as_str), &self.names, SERVING_LIFE)?;
        params.extended_key_usages.push(ExtendedKeyUsagePurpose::ServerAuth);
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate_for(self.algorithm.signature())?;
        let leaf = params.signed_by(&key, &Issuer::from_ca_cert_der(&root, signer)?)?;
        Ok(Some(Material {
            certificates: leaf.pem(),
            key: key.serialize_pem(),
            issuer: pem(&root),
        }))
    }

    fn params(
        &self,
        common_name: &str,
        names: &[String],
        life: Duration,
    ) -> anyhow::Result<CertificateParams> {
        let mut params = CertificateParams::new(names)?;
        let now = rcgen::date_time_ymd(1970, 1, 1) + self.now;
        params.not_before = now - SKEW;
        params.not_after = now + life;
        params.distinguished_name.push(DnType::CommonName, common_name);
        params.key_usages.push(KeyUsagePurpose::DigitalSignature);
        Ok(params)
    }

    /// Whether a client that trusts `root` accepts `leaf` under every name.
    fn verifies(&self, leaf: &CertificateDer, root: &CertificateDer) -> anyhow::Result<()> {
        let mut roots = RootCertStore::empty();
        roots.add(root.clone())?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier =
            WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider).build()?;
        for name in &self.names {
            verifier.verify_server_cert(
                leaf,
                &[],
                &ServerName::try_from(name.as_str())?,
                &[],
                UnixTime::since_unix_epoch(self.now),
            )?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn certificates_are_renewed_when_due_and_not_before() {
        let names = ["svc.ns.svc".to_owned(), "10.0.0.1".to_owned()];
        let on = |day: u32| Needs {
            names: names.to_vec(),
            algorithm: Algorithm::Ecdsa,
            renew_before: DAY * 15,
            now: DAY * (20_000 + day),
        };
        let none = Material::default();
        let authority = on(0).authority(&none).unwrap().unwrap();
        let serving = on(0).serving(&authority, &none).unwrap().unwrap();
        assert_eq!(on(134).serving(&authority, &serving).unwrap(), None);
        assert!(on(136).serving(&authority, &serving).unwrap().is_some());
        assert!(
            Needs { names: vec!["other".into()], ..on(1) }
                .serving(&authority, &serving)
                .unwrap()
                .is_some()
        );

        assert_eq!(on(349).authority(&authority).unwrap(), None);
        let late = on(349).serving(&authority, &none).unwrap().unwrap();
        let next = on(351).authority(&authority).unwrap().unwrap();
        assert!(
            next.certificates.ends_with(&authority.certificates),
            "the old authority stays trusted"
        );
        assert!(on(351).serving(&next, &late).unwrap().is_some());
    }

    #[test]
    fn every_algorithm_yields_a_chain_that_verifies() {
        for algorithm in [Algorithm::Rsa, Algorithm::Ecdsa, Algorithm::Ed25519] {
            let needs = Needs {
                names: vec!["svc".into()],
                algorithm,
                renew_before: DAY,
                now: DAY * 20_000,
            };
            let authority = needs.authority(&Material::default()).unwrap().unwrap();
            let serving = needs.serving(&authority, &Material::default()).unwrap().unwrap();
            assert_eq!(needs.serving(&authority, &serving).unwrap(), None, "{algorithm:?}");
        }
    }
}
