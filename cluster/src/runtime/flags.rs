//! Command lines in the syntax of Go's `flag` package, which is what Kyverno's users pass.

use std::{ffi::OsString, path::PathBuf, time::Duration};

use clap::{ArgAction, Args, Command, Parser};

pub use crate::{
    config::duration,
    lookups::{Lookups, Posts},
};

/// Flags that Kyverno or klog has or had, and that take a value.
const UNNEEDED: &str = "autoMemLimitRatio backgroundScanWorkers aggregationWorkers cleanupServerHost \
    cleanupServerPort controllerRuntimeMetricsAddress exemplarFilter genWorkers gen-workers \
    log_backtrace_at log_dir log_file log_file_max_size maxAuditCapacity \
    maxAuditWorkers maxBackgroundReports maxReportChangeRequests metricsCASecretName metricsKeyAlgorithm \
    metricsRenewBefore metricsServerIP profileAddress profilePort reportsChunkSize \
    resyncPeriod stderrthreshold ttlReconciliationInterval vmodule webhookRegistrationTimeout \
    webhooktimeout background-scan caSecretName tlsSecretName servicePort serverIP \
    tlsKeyAlgorithm renewBefore webhookServerPort webhookServerHost";

/// The same, for flags that stand alone.
const UNNEEDED_SWITCHES: &str = "add_dir_header alsologtostderr autoDeleteWebhooks autoMemLimitEnabled \
    autogenInternals crdWatcher disableCertManagerController dumpPayload enableConfigMapCaching \
    enableCosignLogging enableDeferredLoading logtostderr one_output profile protectManagedResources \
    reportsCRDsSanityChecks skip_headers skip_log_headers splitPolicyReport";

/// Flags that every controller takes.
#[derive(Args, Clone, Debug)]
#[command(rename_all = "camelCase")]
pub struct Shared {
    /// Path to a kubeconfig, for running outside the cluster
    #[arg(long)]
    pub kubeconfig: Option<PathBuf>,
    /// Requests per second to the API server
    #[arg(long = "clientRateLimitQPS", default_value_t = 300.0)]
    pub client_rate_limit_qps: f64,
    /// Requests that may go to the API server at once, above that rate
    #[arg(long, default_value_t = 300)]
    pub client_rate_limit_burst: u32,
    /// Least time between two attempts on the leader's Lease
    #[arg(long, default_value = "2s", value_parser = duration)]
    pub leader_election_retry_period: Duration,
    /// Resource filters, used where the ConfigMap has no resourceFilters
    #[arg(long = "filterK8sResources")]
    pub filter_k8s_resources: Option<String>,
    /// Let the PolicyExceptions of --exceptionNamespace count against every policy
    #[arg(long)]
    pub enable_policy_exception: bool,
    /// The namespace whose PolicyExceptions count everywhere; * for all
    #[arg(long, default_value = "")]
    pub exception_namespace: String,
    /// Kinds of rule whose results are reported
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "validate,mutate,mutateExisting,generate,imageVerify"
    )]
    pub enable_reporting: Vec<String>,
    /// Results that are reported
    #[arg(long, value_delimiter = ',', default_value = "pass,fail,error,warn,skip")]
    pub allowed_results: Vec<String>,
    /// Kyverno's flag. Ignoring it would serve in plain HTTP what is meant to be private.
    #[arg(long = "metricsTLSSecretName", hide = true, value_parser = no_secret)]
    _metrics_secret: Option<String>,
    /// Flags for Events.
    #[command(flatten)]
    pub events: super::events::Flags,
    /// Flags for look-ups.
    #[command(flatten)]
    pub lookups: Lookups,
    /// Flags for logs, metrics and traces.
    #[command(flatten)]
    pub telemetry: crate::telemetry::Flags,
}

fn no_secret(name: &str) -> Result<String, &'static str> {
    name.is_empty()
        .then(String::new)
        .ok_or("mount the Secret, and name its folder with --metricsCertDir")
}

/// Parses a command line, and returns it with the names of the flags that were given but are not needed.
pub(crate) fn parse<T: Parser>(
    args: impl IntoIterator<Item = OsString>,
) -> Result<(T, Vec<String>), clap::Error> {
    let mut command = T::command().args_override_self(true).mut_args(|arg| {
        if !matches!(arg.get_action(), ArgAction::SetTrue) {
            return arg;
        }
        let arg = arg
            .action(ArgAction::Set)
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true");
        let arg = arg.value_parser(clap::builder::BoolishValueParser::new()).value_name("BOOL");
        if arg.get_default_values().is_empty() { arg.default_value("false") } else { arg }
    });
    let (args, unneeded) = normalize(&command, args);
    let matches = command.try_get_matches_from_mut(args)?;
    Ok((T::from_arg_matches(&matches)?, unneeded))
}

/// Gives each flag two dashes and its value, and takes out the unneeded ones.
fn normalize(
    command: &Command,
    args: impl IntoIterator<Item = OsString>,
) -> (Vec<OsString>, Vec<String>) {
    let mut args = args.into_iter();
    let mut kept: Vec<OsString> = args.next().into_iter().collect();
    let mut unneeded = Vec::new();
    while let Some(arg) = args.next() {
        let Some(flag) =
            arg.to_str().and_then(|a| a.strip_prefix("--").or_else(|| a.strip_prefix('-')))
        else {
            kept.push(arg);
            continue;
        };
        let name = flag.split_once('=').map_or(flag, |(name, _)| name);
        let bare = name == flag;
        let listed = |list: &str| list.split_whitespace().any(|known| known == name);
        match command.get_arguments().find(|known| known.get_long() == Some(name)) {
            None if listed(UNNEEDED) || listed(UNNEEDED_SWITCHES) => {
                if bare && listed(UNNEEDED) {
                    args.next();
                }
                if !unneeded.iter().any(|seen| seen == name) {
                    unneeded.push(name.to_owned());
                }
            }
            None if name == "h" => kept.push("--help".into()),
            known => {
                let mut whole = OsString::from(format!("--{flag}"));
                if let Some(value) =
                    known.filter(|k| bare && !k.is_require_equals_set()).and_then(|_| args.next())
                {
                    whole.push("=");
                    whole.push(value);
                }
                kept.push(whole);
            }
        }
    }
    (kept, unneeded)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Parser, Debug)]
    struct Example {
        #[command(flatten)]
        shared: Shared,
        #[arg(long = "backgroundScan", default_value_t = true)]
        scan: bool,
    }

    fn read(line: &str) -> Result<(Example, Vec<String>), clap::Error> {
        parse(line.split(' ').map(OsString::from))
    }

    #[test]
    fn one_dash_or_two_and_the_last_value_wins() {
        let (flags, _) =
            read("x -kubeconfig a --kubeconfig=b -enablePolicyException -apiCallTimeout 1m30s")
                .unwrap();
        assert_eq!(flags.shared.kubeconfig, Some("b".into()));
        assert!(flags.shared.enable_policy_exception && flags.scan);
        assert_eq!(flags.shared.lookups.api_call_timeout, Duration::from_secs(90));
        assert!(!read("x --backgroundScan=false").unwrap().0.scan);
    }

    #[test]
    fn unneeded_flags_are_named_once_and_unknown_ones_refused() {
        let (_, unneeded) =
            read("x --autogenInternals=false -resyncPeriod 1m -profile --resyncPeriod=2m -v=4")
                .unwrap();
        assert_eq!(unneeded, ["autogenInternals", "resyncPeriod", "profile"]);
        assert!(read("x --kubeConfig=a").unwrap_err().to_string().contains("--kubeConfig"));
        assert!(read("x --metricsTLSSecretName=a").unwrap_err().to_string().contains("CertDir"));
        assert!(read("x --apiCallTimeout=soon").is_err());
    }
}
