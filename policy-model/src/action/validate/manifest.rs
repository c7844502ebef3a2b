//! `validate.manifests`: an object must be the manifest that its annotations carry, signed.

mod defaults;
mod difference;

use std::io::Read;

use base64::{Engine, engine::general_purpose::STANDARD};
use expr::wildcard;
use serde_json::{Value, json};

use self::difference::Difference;
use crate::{
    action::{attestors::Attestors, finding::Finding},
    language::{compiler::Compiler, invalid::Invalid, scope::Scope},
    lookup::{
        eval_error::EvalError,
        image_call::{Anchor, Detached, Format, ImageFault, Signer},
        lookups::ApiCall,
        tenancy,
    },
    resource::{
        document::{self, ObjectRef, metadata},
        kinds::{Gvk, KindSelector},
    },
    runtime::{
        discovery::{self, AssumedScope},
        registry::Registry,
    },
};

const LARGEST: u64 = 4 << 20;
const MOST_SIGNATURES: usize = 16;
const MOST_SHOWN: usize = 5;
const GZIP: &[u8] = &[0x1f, 0x8b];

#[derive(Debug)]
pub(super) struct SignedManifest {
    attestors: Attestors,
    domain: String,
    ignored: Vec<api::IgnoredFields>,
    /// The namespace in which the API server is asked what it would make of the manifest.
    dry_run: Option<String>,
}

impl SignedManifest {
    pub fn compile(c: &mut Compiler, source: &api::Manifests) -> Result<Self, Invalid> {
        if source.repository.as_ref().is_some_and(|it| !it.is_empty()) {
            return c.at("repository", |c| {
                Err(c.invalid("Kanon reads a signed manifest only from the object's annotations"))
            });
        }
        if source.attestors.is_empty() {
            return c.at("attestors", |c| Err(c.invalid("Required value")));
        }
        let or = |text: &Option<String>, default: &str| {
            text.clone().filter(|it| !it.is_empty()).unwrap_or(default.into())
        };
        Ok(Self {
            attestors: Attestors::compile(c, &source.attestors, Format::Classic)?,
            domain: or(&source.annotation_domain, "cosign.sigstore.dev"),
            ignored: source.ignore_fields.clone(),
            dry_run: source
                .dry_run
                .as_ref()
                .filter(|it| it.enable == Some(true))
                .map(|it| or(&it.namespace, "kyverno")),
        })
    }

    pub fn run(&self, scope: &Scope<'_>, object: &Value) -> Finding<'static> {
        match self.check(scope, object) {
            Ok(()) => Finding::pass("verified manifest signatures"),
            Err(fault) => fault.during("manifest verification failed").into(),
        }
    }

    fn check(&self, scope: &Scope<'_>, object: &Value) -> Result<(), ImageFault> {
        let annotation =
            |key: &str| document::annotations(object).and_then(|all| all.get(key)?.as_str());
        let decoded = |key: &str| {
            annotation(&format!("{}/{key}", self.domain))
                .map(|it| STANDARD.decode(it.trim()).unwrap_or_default())
        };
        let text = |key: &str| String::from_utf8(inflate(&decoded(key)?).ok()?).ok();
        let absent =
            || ImageFault::Denied(format!("the annotation {}/message is missing", self.domain));
        let message = inflate(&decoded("message").ok_or_else(absent)?)?;
        let signature = |number| {
            let suffix = if number == 0 { String::new() } else { format!("_{number}") };
            Some(Detached {
                signature: decoded(&format!("signature{suffix}"))?,
                certificate: text(&format!("certificate{suffix}")).unwrap_or_default(),
                log_entry: text(&format!("bundle{suffix}")).unwrap_or_default(),
            })
        };
        let signatures: Vec<_> = (0..MOST_SIGNATURES).filter_map(signature).collect();
        let registry = Registry::new(scope.view);
        self.attestors.satisfy(scope, &mut |mut signer: Signer, names_log| {
            if let Some((key, value)) =
                signer.annotations.iter().find(|(key, value)| annotation(key) != Some(value))
            {
                return Err(ImageFault::Denied(format!(
                    "annotations mismatch: the object lacks {key}={value}"
                )));
            }
            signer.witnesses.ignore_log |=
                !names_log && !matches!(signer.anchor, Anchor::Keyless { .. });
            registry.signed_text(&message, &signatures, signer)
        })?;
        self.compare(scope, &find(&message, object)?, object)
    }

    fn compare(&self, scope: &Scope<'_>, signed: &Value, object: &Value) -> Result<(), ImageFault> {
        let own = ["message", "signature*", "certificate*", "bundle*"]
            .map(|key| format!("metadata.annotations.{}/{key}", self.domain));
        let applies = |it: &&api::IgnoredFields| {
            it.objects.is_empty() || it.objects.iter().any(|pattern| names(pattern, object))
        };
        let ignored: Vec<_> =
            self.ignored.iter().filter(applies).flat_map(|it| &it.fields).chain(&own).collect();
        let mut differences = difference::between(signed, object);
        differences.retain(|it| !ignored.iter().any(|field| it.is_within(field)));
        if let Some(namespace) = self.dry_run.as_ref().filter(|_| !differences.is_empty()) {
            let completed = dry_run(scope, signed, namespace).map_err(|cause| {
                ImageFault::Denied(format!(
                    "the object differs from the signed manifest, and the dry run failed: {cause}"
                ))
            })?;
            differences.retain(|it| completed.pointer(&it.pointer) != object.pointer(&it.pointer));
        }
        let paths: Vec<_> =
            differences.into_iter().take(MOST_SHOWN).map(|Difference { path, .. }| path).collect();
        match paths.is_empty() {
            true => Ok(()),
            false => Err(ImageFault::Denied(format!(
                "the object differs from the signed manifest at {}",
                paths.join(", ")
            ))),
        }
    }
}

fn names(pattern: &api::ObjectPattern, object: &Value) -> bool {
    let Gvk { group, version, kind } = Gvk::of(object);
    let parts = [
        (&pattern.group, group.as_str()),
        (&pattern.version, &version),
        (&pattern.kind, &kind),
        (&pattern.namespace, metadata(object, "namespace")),
        (&pattern.name, metadata(object, "name")),
    ];
    parts.iter().all(|(pattern, text)| {
        pattern.as_ref().is_none_or(|it| it.is_empty() || wildcard::matches(it, text))
    })
}

/// The signed document for this object. A message is YAML, or an archive of YAML files.
fn find(message: &[u8], object: &Value) -> Result<Value, ImageFault> {
    let archive = message.starts_with(GZIP).then(|| inflate(message)).transpose()?;
    let files = archive.as_deref().map_or_else(|| vec![message], files);
    let documents = files.into_iter().flat_map(str::from_utf8).flat_map(expr::yaml::documents);
    let wanted = ObjectRef::of(object);
    let is_wanted = |document: &Value| {
        let ObjectRef { kind, namespace, name, .. } = ObjectRef::of(document);
        kind == wanted.kind
            && (name.is_empty() || name == wanted.name)
            && (namespace.is_empty() || namespace == wanted.namespace)
    };
    let found = documents.flatten().find(is_wanted);
    found.ok_or_else(|| {
        ImageFault::Denied(format!("the signed message holds no {} {}", wanted.kind, wanted.name))
    })
}

/// The contents of a tar archive.
fn files(mut archive: &[u8]) -> Vec<&[u8]> {
    const BLOCK: usize = 512;
    let next = || {
        let (header, rest) = archive.split_at_checked(BLOCK)?;
        let size = str::from_utf8(header.get(124..136)?).ok()?.trim_matches(['\0', ' ']);
        let content = rest.get(..usize::from_str_radix(size, 8).ok()?)?;
        archive = rest.get(content.len().next_multiple_of(BLOCK)..).unwrap_or_default();
        Some(content)
    };
    std::iter::from_fn(next).collect()
}

fn inflate(compressed: &[u8]) -> Result<Vec<u8>, ImageFault> {
    let mut plain = Vec::new();
    match flate2::read::GzDecoder::new(compressed).take(LARGEST + 1).read_to_end(&mut plain) {
        Ok(size) if size as u64 <= LARGEST => Ok(plain),
        _ => Err(ImageFault::Denied(format!(
            "the message is not gzip in base64, of at most {LARGEST} bytes"
        ))),
    }
}

fn dry_run(scope: &Scope<'_>, signed: &Value, namespace: &str) -> Result<Value, EvalError> {
    let gvk = Gvk::of(signed);
    let kind = discovery::resolve_one(
        scope.view,
        &KindSelector::of(&gvk.api_version(), &gvk.kind),
        AssumedScope::Namespaced,
    )?;
    tenancy::check_objects(scope.view.rule.principal, &kind, namespace, "")?;
    let mut body = signed.clone();
    let name = format!("{}-dryrun", metadata(signed, "name"));
    document::overlay(&mut body, &json!({"metadata": {"name": name, "namespace": namespace}}));
    let root = if gvk.group.is_empty() { "api" } else { "apis" };
    let within = if kind.namespaced { format!("namespaces/{namespace}/") } else { String::new() };
    let path = format!("/{root}/{}/{within}{}?dryRun=All", gvk.api_version(), kind.plural);
    scope.view.check_call(&path, Some(&body))?;
    scope
        .view
        .env
        .lookups
        .api_call(&ApiCall { path: &path, body: Some(&body) })
        .map(|reply| reply.unpack())
        .map_err(EvalError::from)
}
