//! The command line.

use std::time::Duration;

use clap::Parser;
use cluster::flags::{Shared, duration};

use crate::report::Format;

/// Kanon's reports controller. Flags take one dash or two.
#[derive(Parser, Debug)]
#[command(name = "kanon-reports-controller", version, rename_all = "camelCase")]
pub struct Flags {
    /// Scan stored objects; if false, only those that change from now on get results
    #[arg(long, default_value_t = true)]
    pub background_scan: bool,
    /// Time between full scans, which pick up changes in what policies look up
    #[arg(long, default_value = "1h", value_parser = duration)]
    pub background_scan_interval: Duration,
    /// Write reports; if false, scans yield only Events and metrics
    #[arg(long, default_value_t = true)]
    pub policy_reports: bool,
    /// The same as --policyReports
    #[arg(long, default_value_t = true)]
    pub aggregate_reports: bool,
    /// Report the results that only admission can know
    #[arg(long, default_value_t = true)]
    pub admission_reports: bool,
    /// Write openreports.io Reports in place of PolicyReports
    #[arg(long)]
    pub openreports_enabled: bool,
    /// Scan also what the ConfigMap's resourceFilters hide from admission
    #[arg(long, default_value_t = true)]
    pub skip_resource_filters: bool,
    /// Report on ValidatingAdmissionPolicies labelled reports.kyverno.io/enabled=true
    #[arg(long, default_value_t = true)]
    pub validating_admission_policy_reports: bool,
    /// The same for MutatingAdmissionPolicies
    #[arg(long)]
    pub mutating_admission_policy_reports: bool,
    /// Workers. Each scans objects and writes reports
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u8).range(1..))]
    pub aggregation_workers: u8,
    /// More such workers
    #[arg(long, default_value_t = 0)]
    pub background_scan_workers: u16,
    #[command(flatten)]
    pub shared: Shared,
}

impl Flags {
    pub fn format(&self) -> Format {
        if self.openreports_enabled { Format::OpenReports } else { Format::WorkingGroup }
    }

    /// Kyverno has a pool for each of the two flags.
    pub fn workers(&self) -> usize {
        usize::from(self.aggregation_workers) + usize::from(self.background_scan_workers)
    }
}
