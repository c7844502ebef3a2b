//! Keeps one policy report for each resource.
//!
//! `feed` turns watches into jobs, and `worker` brings one report up to date for each. No object is kept: `index`
//! holds only a hash of each result, which is enough to know that nothing needs writing.

mod feed;
mod handover;
mod index;
mod plan;
mod report;
mod worker;

use std::{process::ExitCode, sync::Arc, time::Duration};

use clap::Parser;
use cluster::{
    Component, Context,
    flags::{Shared, duration},
};

/// Kanon's reports controller. Flags take one dash or two.
#[derive(Parser, Debug)]
#[command(name = "kanon-reports-controller", version, rename_all = "camelCase")]
struct Flags {
    /// Scan stored objects; if false, only those that change from now on get results
    #[arg(long, default_value_t = true)]
    background_scan: bool,
    /// Time between full scans, which pick up changes in what policies look up
    #[arg(long, default_value = "1h", value_parser = duration)]
    background_scan_interval: Duration,
    /// Write reports; if false, scans yield only Events and metrics
    #[arg(long, default_value_t = true)]
    policy_reports: bool,
    /// The same as --policyReports
    #[arg(long, default_value_t = true)]
    aggregate_reports: bool,
    /// Report the results that only admission can know
    #[arg(long, default_value_t = true)]
    admission_reports: bool,
    /// Write openreports.io Reports in place of PolicyReports
    #[arg(long)]
    openreports_enabled: bool,
    /// Scan also what the ConfigMap's resourceFilters hide from admission
    #[arg(long, default_value_t = true)]
    skip_resource_filters: bool,
    /// Report on ValidatingAdmissionPolicies labelled reports.kyverno.io/enabled=true
    #[arg(long, default_value_t = true)]
    validating_admission_policy_reports: bool,
    /// The same for MutatingAdmissionPolicies
    #[arg(long)]
    mutating_admission_policy_reports: bool,
    /// Reports that are worked on at once
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u8).range(1..))]
    aggregation_workers: u8,
    #[command(flatten)]
    shared: Shared,
}

fn main() -> ExitCode {
    cluster::run(
        Component { name: "kanon-reports-controller", event_source: "kyverno-scan" },
        |flags: &Flags| &flags.shared,
        run,
    )
}

async fn run(context: Context, flags: Flags) -> anyhow::Result<()> {
    anyhow::ensure!(
        flags.background_scan_interval >= Duration::from_secs(1),
        "--backgroundScanInterval must be at least 1s"
    );
    let native = [
        ("vap", flags.validating_admission_policy_reports),
        ("map", flags.mutating_admission_policy_reports),
    ];
    let Some(policies) = context
        .policies_and_native(|kind| !kind.scheduled, |kind| native.contains(&(kind.family, true)))
        .await
    else {
        return Ok(());
    };
    context.readiness.set(true);
    let flags = Arc::new(flags);
    context
        .lead("kyverno-reports-controller", |term| feed::run(term, flags.clone(), policies.clone()))
        .await;
    Ok(())
}
