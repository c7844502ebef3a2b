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

use cluster::{Component, Context, policies::Keep};
use policy_model::{Policy, PolicyKind};

use crate::{
    flags::Flags,
    state::{Controller, Sealing, backlog},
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
    let flags = Arc::new(flags);
    let reporter = cluster::reports::Reporter::start(&context, flags.max_background_reports);
    backlog::expose(context.namespace.clone());
    context.readiness.set(true);
    let lead = |term: Context| {
        let flags = flags.clone();
        let reporter = reporter.clone();
        let policies = policies.clone();
        async move {
            let sealing = Sealing::start(&term).await;
            supervisor::run(Controller::new(term, flags, reporter, sealing), policies).await
        }
    };
    cluster::lead(&context, cluster::BACKGROUND_LEASE, lead).await;
    Ok(())
}
