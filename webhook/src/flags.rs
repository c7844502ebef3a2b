//! The webhook's flags, and the names that follow from them.

use std::time::Duration;

use clap::Parser;
use cluster::flags::{Shared, duration};
use cluster::{
    Context,
    permissions::{Accounts, Checker},
};

/// The match condition of `--excludeBootstrapResources`.
pub const NOT_BOOTSTRAP: &str = "!(request.resource.group == '' && request.resource.resource == 'nodes') && \
    !(request.resource.group == 'certificates.k8s.io' && request.resource.resource == 'certificatesigningrequests')";

/// A kind of key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Algorithm {
    #[value(name = "RSA")]
    Rsa,
    #[value(name = "ECDSA")]
    Ecdsa,
    #[value(name = "Ed25519")]
    Ed25519,
}

/// Kanon's admission webhook. Flags take one dash or two.
#[derive(Parser, Debug)]
#[command(name = "kanon-webhook", version, rename_all = "camelCase")]
pub struct Flags {
    /// Address on which to listen; every address if empty
    #[arg(long, default_value = "")]
    pub webhook_server_host: String,
    /// Port on which to listen
    #[arg(long, default_value_t = 9443)]
    pub webhook_server_port: u16,
    /// Host and port at which the API server reaches the webhook, in place of the Service
    #[arg(long = "serverIP", default_value = "")]
    pub server_ip: String,
    /// Port of the Service
    #[arg(long, default_value_t = 443)]
    pub service_port: u16,
    /// Seconds that the API server waits for an answer
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(i32).range(1..=30))]
    pub webhook_timeout: i32,
    /// Narrow the webhook configurations to what the policies match
    #[arg(long, default_value_t = true)]
    pub auto_update_webhooks: bool,
    /// Keep Nodes and CertificateSigningRequests away from webhooks that fail closed
    #[arg(long)]
    pub exclude_bootstrap_resources: bool,
    /// Treat every policy's failure policy as Ignore
    #[arg(long, env = "FLAG_FORCE_FAILURE_POLICY_IGNORE")]
    pub force_failure_policy_ignore: bool,
    /// Let only the installation's own accounts change generated objects
    #[arg(long, env = "FLAG_PROTECT_MANAGED_RESOURCES")]
    pub protect_managed_resources: bool,
    /// Make a ValidatingAdmissionPolicy of each policy that asks for one
    #[arg(long, default_value_t = true, env = "FLAG_GENERATE_VALIDATING_ADMISSION_POLICY")]
    pub generate_validating_admission_policy: bool,
    /// The same for MutatingAdmissionPolicies
    #[arg(long, env = "FLAG_GENERATE_MUTATING_ADMISSION_POLICY")]
    pub generate_mutating_admission_policy: bool,
    /// Keep native twins of the Enforce rules of every policy that is not annotated kanon.io/enforce-natively=false
    #[arg(long)]
    pub enforce_natively: bool,
    /// Secret of the certificate authority [default: SERVICE.NAMESPACE.svc.kyverno-tls-ca]
    #[arg(long)]
    pub ca_secret_name: Option<String>,
    /// Secret of the serving certificate [default: SERVICE.NAMESPACE.svc.kyverno-tls-pair]
    #[arg(long)]
    pub tls_secret_name: Option<String>,
    /// Kind of key in the certificates that the webhook issues
    #[arg(long, value_enum, ignore_case = true, default_value = "RSA")]
    pub tls_key_algorithm: Algorithm,
    /// How long before it expires a certificate is renewed
    #[arg(long, default_value = "360h", value_parser = duration)]
    pub renew_before: Duration,
    /// Never issue certificates; wait for them to be supplied
    #[arg(long)]
    pub disable_cert_manager_controller: bool,
    /// Authorities, as PEM, of the client certificate that the API server presents. Paths then have no token
    #[arg(long = "clientCABundle", allow_hyphen_values = true, requires = "client_names")]
    pub client_ca_bundle: Option<String>,
    /// Common or DNS names of which that certificate must have one
    #[arg(long, value_delimiter = ',', requires = "client_ca_bundle")]
    pub client_names: Vec<String>,
    /// User name of the background controller, whose permissions policies are checked against
    #[arg(long, default_value = "")]
    pub background_service_account_name: String,
    /// The same for the cleanup controller
    #[arg(long, default_value = "")]
    pub cleanup_service_account_name: String,
    /// The same for the reports controller
    #[arg(long, default_value = "")]
    pub reports_service_account_name: String,
    /// Report the results that only admission can know
    #[arg(long, default_value_t = true)]
    pub admission_reports: bool,
    /// Most EphemeralReports that may be stored
    #[arg(long, default_value_t = 10_000)]
    pub max_admission_reports: usize,
    /// Audit policies with look-ups that are evaluated at once, after the answer
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..))]
    pub max_audit_workers: u16,
    /// Requests that may wait for those; further ones are evaluated before their answer
    #[arg(long, default_value_t = 1000)]
    pub max_audit_capacity: u32,
    /// Log each request and its answer, without the data of Secrets
    #[arg(long)]
    pub dump_payload: bool,
    /// Log each patch, but none to a Secret
    #[arg(long, env = "FLAG_DUMP_PATCHES")]
    pub dump_patches: bool,
    /// How long to go on accepting connections after SIGTERM [default: 5s in a Pod, else 0]
    #[arg(long, value_parser = duration)]
    shutdown_delay: Option<Duration>,
    #[command(flatten)]
    pub shared: Shared,
}

impl Flags {
    /// A Service goes on sending to a Pod for a moment after its deletion.
    pub fn shutdown_delay(&self) -> Duration {
        let in_pod = cluster::env("KUBERNETES_SERVICE_HOST").is_some();
        self.shutdown_delay.unwrap_or(Duration::from_secs(if in_pod { 5 } else { 0 }))
    }

    pub fn checker<'a>(&'a self, context: &'a Context) -> Checker<'a> {
        let accounts = Accounts {
            background: &self.background_service_account_name,
            cleanup: &self.cleanup_service_account_name,
            reports: &self.reports_service_account_name,
        };
        Checker::new(&context.client, &context.discovery, accounts)
    }
}

/// The name of the webhook's Service.
pub fn service() -> String {
    cluster::env("KYVERNO_SVC").unwrap_or_else(|| "kyverno-svc".into())
}
