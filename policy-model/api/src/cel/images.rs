//! ImageValidatingPolicy and NamespacedImageValidatingPolicy.

use k8s_openapi::api::core::v1::LocalObjectReference;

use super::{
    AuditAnnotation, Evaluation, MatchCondition, MatchResources, PodControllers, Validation,
    ValidationAction, Variable, WebhookConfiguration, policy_kinds,
};
use crate::{FailurePolicy, RegistryCredentials, StringMap};

policy_kinds! {
    ImageValidatingPolicySpec,
    /// Checks the signatures and attestations of images anywhere in the cluster.
    ImageValidatingPolicy: "imagevalidatingpolicies" in ClusterResourceScope;
    /// Checks the signatures and attestations of images in the policy's own namespace.
    NamespacedImageValidatingPolicy: "namespacedimagevalidatingpolicies" in NamespaceResourceScope;
}

objects! {
    /// The spec of an image validating policy.
    pub struct ImageValidatingPolicySpec {
        required {
            /// The signers that expressions may name.
            pub attestors: Vec<Attestor>,
            /// Expressions on the images that must hold.
            pub validations: Vec<Validation>,
        }
        /// The signed statements that expressions may name.
        pub attestations: Vec<Attestation>,
        /// The images to verify; absent for all.
        pub match_image_references: Vec<ImageMatch>,
        /// Named expressions that find images in other kinds than Pods.
        pub images: Vec<MatchCondition>,
        /// How to log in to the registry.
        pub credentials: Option<RegistryCredentials>,
        /// How digests are treated.
        #[schemars(extend("default" = {}))]
        pub validation_configurations: Option<ValidationConfigurations>,
        /// The requests and resources whose images are checked.
        pub match_constraints: Option<MatchResources>,
        /// Conditions under which they are.
        pub match_conditions: Vec<MatchCondition>,
        /// Named expressions for the validations to read.
        pub variables: Vec<Variable>,
        /// What a failed verification leads to.
        #[schemars(extend("x-kubernetes-list-type" = "set"))]
        pub validation_actions: Vec<ValidationAction>,
        /// Properties added to the results.
        pub audit_annotations: Vec<AuditAnnotation>,
        /// What happens to a request when the webhook or a registry errs.
        pub failure_policy: Option<FailurePolicy>,
        /// When images are verified.
        pub evaluation: Option<Evaluation>,
        /// What is derived from the policy.
        pub autogen: Option<ImageAutogen>,
        /// Settings of the webhook that serves this policy.
        pub webhook_configuration: Option<WebhookConfiguration>,
    }

    /// What is derived from an image validating policy.
    pub struct ImageAutogen {
        /// The same checks for Pod controllers.
        pub pod_controllers: Option<PodControllers>,
    }

    /// Images by reference.
    #[schemars(extend("oneOf" = [{"required": ["glob"]}, {"required": ["expression"]}]))]
    pub struct ImageMatch {
        /// A reference with wildcards.
        pub glob: Option<String>,
        /// A condition on `ref` instead.
        pub expression: Option<String>,
    }

    /// How digests are treated.
    pub struct ValidationConfigurations {
        /// Whether a tag is replaced by tag and digest.
        #[schemars(extend("default" = true))]
        pub mutate_digest: Option<bool>,
        /// Whether an image without a digest fails.
        #[schemars(extend("default" = true))]
        pub verify_digest: Option<bool>,
        /// Whether an image that was not verified fails.
        #[schemars(extend("default" = true))]
        pub required: Option<bool>,
    }

    /// A named type of signed statement.
    pub struct Attestation {
        required {
            /// The name by which expressions read it.
            pub name: String,
        }
        /// An in-toto statement, by predicate type.
        pub intoto: Option<AttestationType>,
        /// An OCI referrer, by artifact type.
        pub referrer: Option<AttestationType>,
    }

    /// The type of a statement.
    pub struct AttestationType {
        required {
            /// Its URI or media type.
            pub r#type: String,
        }
    }

    /// A named signer.
    #[schemars(extend("oneOf" = [{"required": ["cosign"]}, {"required": ["notary"]}]))]
    pub struct Attestor {
        required {
            /// The name by which expressions read it.
            pub name: String,
        }
        /// A signer who uses cosign.
        pub cosign: Option<Cosign>,
        /// A signer who uses Notary.
        pub notary: Option<Notary>,
    }

    /// A signer who uses Notary.
    pub struct Notary {
        /// PEM certificates to trust.
        pub certs: Option<TextSource>,
        /// The PEM certificates of a timestamp authority.
        pub tsa_certs: Option<TextSource>,
    }

    /// A signer who uses cosign.
    pub struct Cosign {
        /// Known by a public key.
        pub key: Option<Key>,
        /// Known by an OIDC identity.
        pub keyless: Option<Keyless>,
        /// Known by a certificate.
        pub certificate: Option<Certificate>,
        /// Annotations that the signature must carry.
        pub annotations: StringMap,
        /// The transparency logs.
        pub ctlog: Option<Logs>,
        /// Where the signatures are kept.
        pub source: Option<SignatureSource>,
        /// A Sigstore trusted root, as JSON.
        pub trusted_root: Option<TextSource>,
        /// A TUF repository that serves the trusted root.
        pub tuf: Option<Tuf>,
    }

    /// Text, given or computed.
    #[schemars(extend("oneOf" = [{"required": ["value"]}, {"required": ["expression"]}]))]
    pub struct TextSource {
        /// The text.
        pub value: Option<String>,
        /// An expression that yields it.
        pub expression: Option<String>,
    }

    /// A public key.
    pub struct Key {
        /// The key as PEM.
        pub data: Option<String>,
        /// An expression that yields it.
        pub expression: Option<String>,
        /// Its URI in a key management service.
        pub kms: Option<String>,
        /// The hash under the signature.
        pub hash_algorithm: Option<String>,
    }

    /// OIDC identities.
    pub struct Keyless {
        required {
            /// The identities, of which any may have signed.
            pub identities: Vec<Identity>,
        }
        /// PEM root certificates to trust.
        pub roots: Option<String>,
        /// Extensions that the certificate must carry.
        pub additional_extensions: StringMap,
    }

    /// An OIDC identity.
    pub struct Identity {
        /// Its issuer.
        pub issuer: Option<String>,
        /// Its issuer as a regular expression.
        pub issuer_reg_exp: Option<String>,
        /// Its subject.
        pub subject: Option<String>,
        /// Its subject as a regular expression.
        pub subject_reg_exp: Option<String>,
        /// An expression that yields its subject.
        pub subject_expression: Option<String>,
    }

    /// A certificate and its issuers.
    pub struct Certificate {
        /// The PEM certificate.
        pub cert: Option<TextSource>,
        /// The PEM certificates that issued it.
        pub cert_chain: Option<TextSource>,
    }

    /// The transparency logs of signatures and certificates.
    pub struct Logs {
        /// The signature log's address.
        pub url: Option<String>,
        /// The signature log's PEM public key.
        pub rekor_pub_key: Option<String>,
        /// The certificate log's PEM public key.
        pub ct_log_pub_key: Option<String>,
        /// The PEM certificates of a timestamp authority.
        pub tsa_cert_chain: Option<String>,
        /// Whether a signature may lack a log entry.
        pub insecure_ignore_tlog: Option<bool>,
        /// Whether a certificate may lack proof of being logged.
        #[serde(rename = "insecureIgnoreSCT")]
        pub insecure_ignore_sct: Option<bool>,
    }

    /// Where signatures are kept.
    pub struct SignatureSource {
        /// The repository.
        pub repository: Option<String>,
        /// A prefix of the signatures' tags.
        pub tag_prefix: Option<String>,
        /// Pull Secrets for the repository.
        #[serde(rename = "PullSecrets")]
        #[schemars(extend("items" = {"type": "object", "properties": {"name": {"type": "string", "default": ""}}}))]
        pub pull_secrets: Vec<LocalObjectReference>,
    }

    /// A TUF repository.
    pub struct Tuf {
        /// Its address.
        pub mirror: Option<String>,
        /// Its root of trust.
        pub root: Option<TufRoot>,
    }

    /// The root of trust of a TUF repository.
    pub struct TufRoot {
        /// The root, in base64.
        pub data: Option<String>,
        /// A file or URL that holds it.
        pub path: Option<String>,
    }
}
