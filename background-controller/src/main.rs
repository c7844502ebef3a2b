//! The background controller: generate and mutate-existing rules.
//!
//! ```text
//! policies ──▶ supervisor ──▶ ledgers, and the rules in force
//!                  └──▶ watches on triggers, sources, generated objects and UpdateRequests
//!                            └──▶ index ──▶ queue ──▶ observe, plan and write for one rule and trigger
//! ```
//!
//! The index only nominates work. What is written is decided by the `plan` crate, from uncached reads.
//!
//! The layers, from the top: `supervisor`; `observe` and `reconcile`; the `state` that they share.

mod flags;
mod observe;
mod reconcile;
mod state;
mod supervisor;

use std::{process::ExitCode, sync::Arc};

use cluster::{
    Component, Context,
    guests::{self, Roster},
    policies::{Freshness, Keep},
    reports::Reporter,
};
use policy_model::{Policy, PolicyKind};

use crate::{
    flags::Flags,
    state::{Controller, Exceptions, Sealing, backlog},
};

fn main() -> ExitCode {
    let component =
        Component { name: "kanon-background-controller", event_source: "kyverno-generate" };
    cluster::run(component, |flags: &Flags| &flags.shared, run)
}

async fn run(context: Context, flags: Flags) -> anyhow::Result<()> {
    let kinds = PolicyKind::ALL.iter().filter(|kind| !kind.scheduled);
    let keep = |it: &Policy| {
        let has_work = it.rules().iter().any(|rule| plan::is_background(rule.action()));
        if has_work { Keep::Whole } else { Keep::Nothing }
    };
    let Some(policies) = cluster::policies::follow(&context, kinds, keep).await else {
        return Ok(());
    };
    let Some(guests) = guests::follow(&context, Roster::Records).await else { return Ok(()) };
    let flags = Arc::new(flags);
    let reporter = Reporter::start(&context, flags.max_background_reports);
    backlog::expose(context.namespace.clone());
    context.readiness.set(true);
    let lead = async |term: Context| {
        let sealing = Sealing::start(&term).await;
        let freshness = Arc::new(Freshness::default());
        let serve = |context: Context, reporter| {
            let policies = policies.of(&context.cluster);
            let sealing = sealing.of(&context.cluster);
            let exceptions = Exceptions { freshness: freshness.clone(), watched: policies.clone() };
            let controller = Controller::new(context, flags.clone(), reporter, sealing, exceptions);
            supervisor::run(controller, policies)
        };
        let in_guests = guests::serve(&term, guests.clone(), |guest| {
            let reporter = Reporter::start(&guest, flags.max_background_reports);
            serve(guest, reporter)
        });
        tokio::join!(serve(term.clone(), reporter.clone()), in_guests);
    };
    cluster::lead(&context, cluster::BACKGROUND_LEASE, lead).await;
    Ok(())
}
