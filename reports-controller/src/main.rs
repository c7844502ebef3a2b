//! Keeps one policy report for each resource.
//!
//! `feed` turns watches into jobs, and `worker` brings one report up to date for each. No object is kept: `index`
//! holds only a hash of each result, which is enough to know that nothing needs writing.

mod feed;
mod flags;
mod guest;
mod handover;
mod index;
mod jobs;
mod plan;
mod report;
mod rescans;
mod worker;

use std::{process::ExitCode, sync::Arc, time::Duration};

use cluster::{
    Component, Context,
    guests::{self, Roster},
    policies::Keep,
    reports,
};
use policy_model::{Action, Policy, PolicyKind, Rule};

use crate::flags::Flags;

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
    let own = PolicyKind::ALL.iter().filter(|kind| !kind.scheduled);
    let native = PolicyKind::NATIVE.iter().filter(|kind| native.contains(&(kind.family, true)));
    let shared = context.flags.clone();
    // A rule that requires verified images counts on the others that verify, reported or not.
    let keep = move |it: &Policy| {
        let is_needed = |rule: &Rule| {
            rule.action() == Action::VerifyImages || reports::is_reported(&shared, it, rule)
        };
        if it.rules().iter().any(is_needed) { Keep::Compiled } else { Keep::Nothing }
    };
    let Some(policies) = cluster::policies::follow(&context, own.chain(native), keep).await else {
        return Ok(());
    };
    let Some(guests) = guests::follow(&context, Roster::Records).await else { return Ok(()) };
    context.readiness.set(true);
    let flags = Arc::new(flags);
    let serve_guest = |guest: Context| {
        let flags = flags.clone();
        let policies = policies.of(&guest.cluster);
        async move {
            let run = || feed::run(guest.clone(), flags.clone(), policies.clone());
            guest::report(&guest, flags.format(), run).await
        }
    };
    let lead = async |term: Context| {
        let at_home = feed::run(term.clone(), flags.clone(), policies.of(&term.cluster));
        tokio::join!(at_home, guests::serve(&term, guests.clone(), serve_guest));
    };
    cluster::lead(&context, "kyverno-reports-controller", lead).await;
    Ok(())
}
