//! The `verifyImages` action.

use serde_json::Value;

use crate::{AnyAllConditions, Deny, FailureAction, StringMap};

objects! {
    /// Signatures and attestations that some images must have.
    pub struct ImageVerification {
        /// The images to verify, with wildcards.
        pub image_references: Vec<String>,
        /// Images among those to leave alone.
        pub skip_image_references: Vec<String>,
        /// The signature format.
        pub r#type: Option<SignatureType>,
        /// Who must have signed.
        pub attestors: Vec<AttestorSet>,
        /// Signed statements that must exist.
        pub attestations: Vec<Attestation>,
        /// A check across the named attestations.
        pub validate: Option<AttestationValidation>,
        /// Whether a violation is reported or denied.
        #[schemars(extend("enum" = ["Audit", "Enforce"]))]
        pub failure_action: Option<FailureAction>,
        /// Whether a tag is pinned to its digest.
        #[schemars(extend("default" = true))]
        pub mutate_digest: Option<bool>,
        /// Whether images must carry a digest.
        #[schemars(extend("default" = true))]
        pub verify_digest: Option<bool>,
        /// Whether every matched image must have been verified.
        #[schemars(extend("default" = true))]
        pub required: Option<bool>,
        /// Whether earlier verifications are reused.
        #[schemars(extend("default" = true))]
        pub use_cache: Option<bool>,
        /// Another repository that holds the signatures.
        pub repository: Option<String>,
        /// Whether cosign signatures are found as OCI 1.1 referrers.
        #[serde(rename = "cosignOCI11")]
        pub cosign_oci11: Option<bool>,
        /// How to log in to the registry.
        pub image_registry_credentials: Option<RegistryCredentials>,
        /// Older form of imageReferences.
        pub image: Option<String>,
        /// Older form of an attestor's public key.
        pub key: Option<String>,
        /// Older form of a keyless attestor's issuer.
        pub issuer: Option<String>,
        /// Older form of a keyless attestor's subject.
        pub subject: Option<String>,
        /// Older form of a keyless attestor's roots.
        pub roots: Option<String>,
        /// Older form of a keyless attestor's certificate extensions.
        pub additional_extensions: StringMap,
        /// Older form of an attestor's annotations.
        pub annotations: StringMap,
    }

    /// A signed statement about an image.
    pub struct Attestation {
        /// The name by which `validate` reads it.
        pub name: Option<String>,
        /// Its predicate or artifact type.
        pub r#type: Option<String>,
        /// Older name of type.
        pub predicate_type: Option<String>,
        /// Who must have signed it.
        pub attestors: Vec<AttestorSet>,
        /// What its predicate must say.
        #[schemars(with = "Vec<AnyAllConditions>")]
        pub conditions: Vec<Value>,
    }

    /// A check across attestations.
    pub struct AttestationValidation {
        /// Shown when the check fails.
        pub message: Option<String>,
        /// The conditions on the attestations.
        pub deny: Option<Deny>,
    }

    /// Signers, of whom all or some must have signed.
    pub struct AttestorSet {
        /// How many must have signed; absent for all.
        #[schemars(range(min = 1))]
        pub count: Option<i64>,
        /// The signers.
        pub entries: Vec<Attestor>,
    }

    /// One signer.
    pub struct Attestor {
        /// A signer known by public keys.
        pub keys: Option<KeyAttestor>,
        /// A signer known by a certificate.
        pub certificates: Option<CertificateAttestor>,
        /// A signer known by an OIDC identity.
        pub keyless: Option<KeylessAttestor>,
        /// A nested set of signers.
        pub attestor: Option<Value>,
        /// Annotations that the signature must carry.
        pub annotations: StringMap,
        /// Another repository that holds this signer's signatures.
        pub repository: Option<String>,
        /// The hash under the signature.
        #[schemars(extend("default" = "sha256"))]
        pub signature_algorithm: Option<String>,
    }

    /// A signer known by public keys.
    pub struct KeyAttestor {
        /// PEM keys, each of which counts as one attestor.
        pub public_keys: Option<String>,
        /// A Secret that holds the key.
        pub secret: Option<SecretReference>,
        /// The URI of a key in a key management service.
        pub kms: Option<String>,
        /// Older place of the attestor's signatureAlgorithm.
        #[schemars(extend("default" = "sha256"))]
        pub signature_algorithm: Option<String>,
        /// The transparency log.
        pub rekor: Option<Rekor>,
        /// The certificate transparency log.
        pub ctlog: Option<CtLog>,
    }

    /// A signer known by a certificate.
    pub struct CertificateAttestor {
        /// The PEM certificate.
        pub cert: Option<String>,
        /// The PEM certificates that issued it.
        pub cert_chain: Option<String>,
        /// The transparency log.
        pub rekor: Option<Rekor>,
        /// The certificate transparency log.
        pub ctlog: Option<CtLog>,
    }

    /// A signer known by an OIDC identity.
    pub struct KeylessAttestor {
        /// The identity's issuer, with wildcards.
        pub issuer: Option<String>,
        /// The issuer as a regular expression.
        pub issuer_reg_exp: Option<String>,
        /// The identity, with wildcards.
        pub subject: Option<String>,
        /// The identity as a regular expression.
        pub subject_reg_exp: Option<String>,
        /// PEM root certificates to trust.
        pub roots: Option<String>,
        /// Extensions that the certificate must carry.
        pub additional_extensions: StringMap,
        /// The transparency log.
        pub rekor: Option<Rekor>,
        /// The certificate transparency log.
        pub ctlog: Option<CtLog>,
    }

    /// A transparency log.
    pub struct Rekor {
        /// Its address.
        pub url: Option<String>,
        /// Its PEM public key.
        pub pubkey: Option<String>,
        /// Whether a signature may lack a log entry.
        pub ignore_tlog: Option<bool>,
    }

    /// A certificate transparency log.
    pub struct CtLog {
        /// Its PEM public key.
        pub pubkey: Option<String>,
        /// Whether a certificate may lack proof of being logged.
        #[serde(rename = "ignoreSCT")]
        pub ignore_sct: Option<bool>,
        /// The PEM certificates of a timestamp authority.
        pub tsa_cert_chain: Option<String>,
    }

    /// A Secret.
    pub struct SecretReference {
        required {
            /// Its namespace.
            pub namespace: String,
            /// Its name.
            pub name: String,
        }
    }

    /// How to log in to a registry.
    pub struct RegistryCredentials {
        /// Whether the registry may be reached without verified TLS.
        pub allow_insecure_registry: Option<bool>,
        /// Credential helpers to ask.
        pub providers: Vec<CredentialProvider>,
        /// Pull Secrets to use.
        pub secrets: Vec<String>,
    }

    /// Where images are found in a kind.
    pub struct ImageExtractor {
        required {
            /// A slash-separated path, in which `*` stands for each element.
            pub path: String,
        }
        /// The field at that path that holds the image.
        pub value: Option<String>,
        /// The field at that path that names the image.
        pub key: Option<String>,
        /// The group under the `images` variable.
        pub name: Option<String>,
        /// Applied to the value to get the image.
        pub jmes_path: Option<String>,
    }
}

choices! {
    /// A signature format.
    pub enum SignatureType { Cosign = "Cosign", SigstoreBundle = "SigstoreBundle", Notary = "Notary", }

    /// A source of registry credentials.
    pub enum CredentialProvider {
        Default = "default", Amazon = "amazon", Azure = "azure", Google = "google", Github = "github",
    }
}
