//! What a rule asks of registries and signatures. Every kind of policy asks in these terms.

mod kms;
mod region;

use std::{collections::BTreeMap, sync::Arc};

use expr::image::Reference;

pub use self::{kms::KmsKey, region::AwsRegion};
use crate::lookup::privilege::Privilege;

/// Sigstore's public TUF repository.
pub const PUBLIC_MIRROR: &str = "https://tuf-repo-cdn.sigstore.dev";

/// One question. Two calls that are equal have the same answer, so a call is its own cache key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ImageCall {
    /// The policy and its generation.
    pub asker: String,
    /// The registries that the text of a cluster-wide policy names, as `host` or `host:port`.
    pub named: Arc<[String]>,
    pub login: Login,
    /// Whether an earlier answer will do.
    pub cached: bool,
    pub question: Question,
}

/// What is asked, and what the answer holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Question {
    /// The digest that a tag stands for now, as a string.
    Digest(Reference),
    /// An image's `manifest` and `config`, with the parts of its name.
    Data(Reference),
    /// Whether the signer signed this digest. With an `attestation` type, the answer lists the
    /// signer's statements of that type: in-toto statements, or for Notary the referrers' content.
    Signed { image: Reference, signer: Box<Signer>, attestation: Option<String> },
    /// Whether the signer made one of these signatures over `text`. It takes no registry.
    SignedText { text: Vec<u8>, signatures: Vec<Detached>, signer: Box<Signer> },
}

/// Why a question has no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ImageFault {
    /// The answer is no, whatever the failure policy.
    #[error("{0}")]
    Denied(String),
    /// There is no telling.
    #[error("{0}")]
    Failed(String),
    #[error("registries are read only with --registry")]
    Unavailable,
}

impl ImageFault {
    pub(crate) fn denied(cause: impl std::fmt::Display) -> Self {
        Self::Denied(cause.to_string())
    }

    pub(crate) fn failed(cause: impl std::fmt::Display) -> Self {
        Self::Failed(cause.to_string())
    }

    /// The same fault, with the step that it stopped.
    pub fn during(self, step: impl std::fmt::Display) -> Self {
        match self {
            Self::Denied(cause) => Self::Denied(format!("{step}: {cause}")),
            other => Self::Failed(format!("{step}: {other}")),
        }
    }
}

/// How to log in to a registry, besides the installation's own ways.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Login {
    /// Namespaces and names of pull Secrets. An empty namespace is Kanon's. Tenancy has been checked.
    pub secrets: Vec<(String, String)>,
    /// Those that the Pod itself names, which are tried last.
    pub pod_secrets: Vec<(String, String)>,
    /// The guest that holds those of both that are not in Kanon's namespace.
    pub guest: Option<u64>,
    pub providers: Vec<api::CredentialProvider>,
    /// Whether unverified TLS and plain HTTP will do.
    pub insecure: bool,
    pub privilege: Privilege,
}

impl Login {
    /// Has its Secrets read in a guest, but for those that the policy names in Kanon's namespace.
    /// If none is, the answer can be shared with other clusters.
    pub fn move_to_guest(&mut self, guest: u64, own_namespace: &str) {
        self.secrets.iter_mut().filter(|it| it.0 == own_namespace).for_each(|it| it.0.clear());
        let reads = !self.pod_secrets.is_empty() || self.secrets.iter().any(|it| !it.0.is_empty());
        self.guest = reads.then_some(guest);
    }

    pub(crate) fn of(source: &api::RegistryCredentials) -> Self {
        let place = |name: &String| {
            let (namespace, name) = name.split_once('/').unwrap_or(("", name));
            (namespace.into(), name.into())
        };
        Self {
            secrets: source.secrets.iter().map(place).collect(),
            providers: source.providers.clone(),
            insecure: source.allow_insecure_registry.unwrap_or_default(),
            ..Self::default()
        }
    }
}

/// Who must have signed, and how. Text that is not stated is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signer {
    pub format: Format,
    pub anchor: Anchor,
    pub hash: Hash,
    /// What the signature must carry.
    pub annotations: BTreeMap<String, String>,
    /// Where the signatures lie, if not beside the image.
    pub repository: String,
    pub tag_prefix: String,
    /// Whether classic signatures are looked for among the referrers too.
    pub referrers: bool,
    pub witnesses: Witnesses,
}

/// The signatures that count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Format {
    /// Either of cosign's.
    #[default]
    Cosign,
    Classic,
    Bundle,
    Notary,
}

/// The hash under a signature.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Hash {
    #[default]
    Sha256,
    Sha384,
    Sha512,
}

/// What a signer is known by, in PEM.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Anchor {
    /// Public keys, or the URI of a [`KmsKey`].
    Key(String),
    /// Without a `leaf`, any certificate that the `chain` issued.
    Certificate { leaf: String, chain: String },
    /// Any of the `identities`, with all of the `extensions`, which are by OID.
    Keyless { roots: String, identities: Vec<Identity>, extensions: Vec<(String, Pattern)> },
}

impl Default for Anchor {
    fn default() -> Self {
        Self::Key(String::new())
    }
}

/// An OIDC identity that fits all of these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Identity {
    pub issuer: Vec<Pattern>,
    pub subject: Vec<Pattern>,
}

/// A demand on a text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Pattern {
    Exact(String),
    Wildcard(String),
    Regex(String),
}

impl Pattern {
    /// Whether the text meets it. Nothing meets an invalid regular expression.
    pub fn fits(&self, text: &str) -> bool {
        match self {
            Self::Exact(exact) => exact == text,
            Self::Wildcard(pattern) => expr::wildcard::matches(pattern, text),
            Self::Regex(pattern) => expr::regex(pattern).is_ok_and(|regex| regex.is_match(text)),
        }
    }

    /// As it was written.
    pub fn source(&self) -> &str {
        let (Self::Exact(text) | Self::Wildcard(text) | Self::Regex(text)) = self;
        text
    }
}

/// The logs and timestamp authorities that vouch for a signature. PEM stands in for its part of `root`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Witnesses {
    pub root: TrustRoot,
    pub log_key: String,
    pub certificate_log_key: String,
    /// If stated, a signature needs a timestamp of this authority.
    pub timestamp_chain: String,
    pub ignore_log: bool,
    pub ignore_certificate_log: bool,
}

/// Where a Sigstore trusted root comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum TrustRoot {
    /// The installation's.
    #[default]
    Installed,
    Json(String),
    /// The first TUF root is `data`, in base64, or lies at the file or URL `path`.
    Tuf {
        mirror: String,
        data: String,
        path: String,
    },
}

impl TrustRoot {
    /// Whether it is fetched from a place of the policy's choice.
    pub fn names_service(&self) -> bool {
        let Self::Tuf { mirror, path, .. } = self else { return false };
        !(path.is_empty() && matches!(mirror.trim_end_matches('/'), "" | PUBLIC_MIRROR))
    }
}

/// A signature apart from what it signs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Detached {
    pub signature: Vec<u8>,
    /// PEM.
    pub certificate: String,
    /// The log entry, as cosign writes it.
    pub log_entry: String,
}
