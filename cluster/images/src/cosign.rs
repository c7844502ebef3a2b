//! Finds cosign's signatures and attestations of an image, and sees which count.

pub(crate) mod certificate_log;
pub(crate) mod formats;
pub(crate) mod identity;
mod log;
mod verifier;

use futures::StreamExt;
use policy_model::image_call::{Detached, Format, Signer};
use serde_json::Value;

use self::formats::{BUNDLE, Signature};
pub use self::verifier::Verifier;
use crate::{
    Fault, Objections,
    encoding::{self, annotation, items, text},
    registry::{self, Repository},
};

const CLASSIC_REFERRER: &str = "application/vnd.dev.cosign.artifact.sig.v1+json";
const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";

/// One signature is enough, so the search ends there. Attestations are all gathered.
pub async fn verify(
    store: &Repository<'_>,
    digest: &str,
    verifier: &Verifier<'_>,
    attestation: Option<&str>,
) -> Result<Value, Fault> {
    let (signer, wanted) = (verifier.signer, attestation.map(predicate_type));
    let (mut objections, mut statements) = (Objections::default(), Vec::new());
    for by_tag in [true, false] {
        let layers = match by_tag {
            true => tagged_layers(store, digest, signer, wanted).await?,
            false => referring_layers(store, digest, signer, wanted, &mut objections).await?,
        };
        let mut fetches = Vec::new();
        for layer in registry::bounded(&layers, "signatures")? {
            fetches.push(async move {
                formats::read(layer, store.blob(layer).await?).map_err(Fault::Denied)
            });
        }
        let mut fetched = std::pin::pin!(registry::in_order(fetches));
        while let Some(signatures) = fetched.next().await {
            for signature in objections.note(signatures).unwrap_or_default() {
                let claim = claim(&signature, digest, verifier).map_err(Fault::Denied);
                match (objections.note(claim), wanted) {
                    (Some(_), None) => return Ok(Value::Null),
                    (Some(statement), Some(wanted))
                        if signature.is_statement
                            && text(&statement, "/predicateType") == wanted =>
                    {
                        statements.push(statement);
                    }
                    _ => {}
                }
            }
        }
    }
    match wanted {
        Some(wanted) => objections.conclude(statements, wanted),
        None => Err(objections.fault("signatures")),
    }
}

pub fn verify_text(
    text: &[u8],
    signatures: &[Detached],
    verifier: &Verifier<'_>,
) -> Result<(), Fault> {
    let mut objections = Objections::default();
    let counts = |detached| {
        let checked = formats::detached(text, detached).and_then(|it| verifier.check(&it));
        objections.note(checked.map_err(Fault::Denied))
    };
    signatures.iter().find_map(counts).ok_or_else(|| objections.fault("signatures"))
}

/// The classic format keeps its layers under a tag that is made of the digest.
async fn tagged_layers(
    store: &Repository<'_>,
    digest: &str,
    signer: &Signer,
    wanted: Option<&str>,
) -> Result<Vec<Value>, Fault> {
    if signer.format == Format::Bundle {
        return Ok(Vec::new());
    }
    let suffix = if wanted.is_some() { "att" } else { "sig" };
    let tag = format!("{}{}.{suffix}", signer.tag_prefix, digest.replace(':', "-"));
    let manifest = store.tagged(&tag).await?.unwrap_or_default();
    let fits = |layer: &&Value| match wanted {
        Some(_) => may_be(annotation(layer, "predicateType"), wanted),
        None => text(layer, "/mediaType") == formats::SIMPLE_SIGNING,
    };
    Ok(items(&manifest, "/layers").iter().filter(fits).cloned().collect())
}

async fn referring_layers(
    store: &Repository<'_>,
    digest: &str,
    signer: &Signer,
    wanted: Option<&str>,
    objections: &mut Objections,
) -> Result<Vec<Value>, Fault> {
    let bundles = signer.format != Format::Classic;
    let classic = signer.format != Format::Bundle && signer.referrers && wanted.is_none();
    if !(bundles || classic) {
        return Ok(Vec::new());
    }
    let counts =
        |kind: &str| bundles && kind.starts_with(BUNDLE) || classic && kind == CLASSIC_REFERRER;
    let found = store.referrers(digest, counts).await?.into_iter();
    let mut manifests: Vec<_> =
        found.filter_map(|it| Some(objections.note(it)?.manifest)).collect();
    fn hint(manifest: &Value) -> &str {
        annotation(manifest, "dev.sigstore.bundle.predicateType")
    }
    manifests.retain(|manifest| may_be(hint(manifest), wanted));
    // As for cosign, a bundle of any type is a signature. The plain ones are the smallest.
    manifests.sort_by_key(|manifest| hint(manifest) != SIGNATURE_PREDICATE);
    Ok(manifests.iter().flat_map(|manifest| items(manifest, "/layers")).cloned().collect())
}

/// A hint is not signed. It only spares a download.
fn may_be(hint: &str, wanted: Option<&str>) -> bool {
    wanted.is_none_or(|wanted| hint.is_empty() || predicate_type(hint) == wanted)
}

/// What a signature says, if it is the signer's and about this digest.
fn claim(signature: &Signature, digest: &str, verifier: &Verifier<'_>) -> Result<Value, String> {
    verifier.check(signature)?;
    let claim = encoding::json(&signature.payload, "the signed payload")?;
    let annotations = if signature.is_statement {
        let (algorithm, hex) = digest.split_once(':').unwrap_or_default();
        let is_image = |subject: &&Value| text(subject, &format!("/digest/{algorithm}")) == hex;
        items(&claim, "/subject").iter().find(is_image).map(|subject| subject.get("annotations"))
    } else {
        (text(&claim, "/critical/image/docker-manifest-digest") == digest)
            .then(|| claim.get("optional"))
    };
    let annotations = annotations.ok_or("the signature is for another image")?;
    crate::check_annotations(verifier.signer, annotations)?;
    Ok(claim)
}

/// The URI behind one of cosign's short names.
fn predicate_type(name: &str) -> &str {
    match name {
        "custom" => "https://cosign.sigstore.dev/attestation/v1",
        "vuln" => "https://cosign.sigstore.dev/attestation/vuln/v1",
        "slsaprovenance" | "slsaprovenance02" => "https://slsa.dev/provenance/v0.2",
        "slsaprovenance1" => "https://slsa.dev/provenance/v1",
        "spdx" | "spdxjson" => "https://spdx.dev/Document",
        "cyclonedx" => "https://cyclonedx.org/bom",
        "link" => "https://in-toto.io/Link/v1",
        "openvex" => "https://openvex.dev/ns",
        uri => uri,
    }
}
