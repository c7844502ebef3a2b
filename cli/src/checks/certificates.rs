//! Whether the API server will go on trusting the webhook.

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use cluster::object;
use jiff::Timestamp;
use x509_parser::pem::Pem;

use super::{Findings, webhooks};
use crate::world::installation::Installation;

/// A certificate with less time left is a problem. Kanon and Kyverno both renew a day earlier.
const EXPIRY_WARNING_SECONDS: i64 = 14 * 24 * 3600;

struct Certificate {
    subject: Vec<u8>,
    issuer: Vec<u8>,
    begins: i64,
    ends: i64,
}

/// The certificates in base64-encoded PEM, as a Secret or a `caBundle` holds them.
fn certificates(encoded: &str) -> Vec<Certificate> {
    let pem = STANDARD.decode(encoded).unwrap_or_default();
    let read = |pem: Pem| {
        let parsed = pem.parse_x509().ok()?;
        Some(Certificate {
            subject: parsed.subject().as_raw().into(),
            issuer: parsed.issuer().as_raw().into(),
            begins: parsed.validity().not_before.timestamp(),
            ends: parsed.validity().not_after.timestamp(),
        })
    };
    Pem::iter_from_buffer(&pem).map_while(Result::ok).filter_map(read).collect()
}

impl Certificate {
    /// One that is meant to be short-lived is near its end only in its last tenth.
    fn expiry(&self) -> Option<String> {
        let left = self.ends - Timestamp::now().as_second();
        let end = Timestamp::from_second(self.ends).ok()?;
        let verb = if left < 0 { "expired" } else { "expires" };
        let life = self.ends - self.begins;
        (left < if life > 2 * EXPIRY_WARNING_SECONDS { EXPIRY_WARNING_SECONDS } else { life / 10 })
            .then(|| format!("{verb} at {end}"))
    }
}

pub fn check(installation: &Installation, findings: &mut Findings) -> Result<()> {
    let namespace = &installation.namespace;
    let clients = webhooks::clients(installation)?;
    let secret = |flag, suffix| {
        let stated = installation.controller("admission").and_then(|it| it.flag(flag));
        stated.map_or_else(
            || format!("kyverno-svc.{namespace}.svc.kyverno-tls-{suffix}"),
            String::from,
        )
    };
    let serving = secret("tlsSecretName", "pair");
    let authority = secret("caSecretName", "ca");
    let mend = |name| {
        format!(
            "If you supply the Secret, renew it. Otherwise have it issued anew: kubectl -n {namespace} delete secret {name}"
        )
    };
    if clients.is_empty() {
        return Ok(());
    }
    let bundles: Vec<_> =
        clients.iter().map(|it| certificates(object::text(it, "/caBundle"))).collect();
    for bundle in &bundles {
        if let Some(expiry) = bundle.iter().max_by_key(|it| it.ends).and_then(Certificate::expiry) {
            findings.problem(
                format_args!("the authority that the API server trusts {expiry}"),
                mend(&authority),
            );
        }
    }
    let stored = installation.find_own("v1", "Secret", &serving)?.unwrap_or_default();
    let chain = certificates(object::text(&stored, "/data/tls.crt"));
    let Some(leaf) = chain.first() else {
        findings.problem(format_args!("the Secret {serving} holds no certificate"), mend(&serving));
        return Ok(());
    };
    if let Some(expiry) = leaf.expiry() {
        findings.problem(format_args!("the serving certificate {expiry}"), mend(&serving));
    }
    let trusts = |bundle: &Vec<Certificate>| {
        bundle.iter().any(|root| chain.iter().any(|it| it.issuer == root.subject))
    };
    // Kyverno's cleanup controller has a certificate of its own. Without a bundle, the system's roots count.
    let is_admission =
        |client| !object::text(client, "/service/name").ends_with("cleanup-controller");
    if clients
        .iter()
        .zip(&bundles)
        .any(|(client, it)| is_admission(client) && !it.is_empty() && !trusts(it))
    {
        findings.problem(
            "a webhook's caBundle lacks the issuer of the serving certificate",
            mend(&serving),
        );
    }
    Ok(())
}
