//! Deletes resources on a policy's schedule, or when their TTL label expires.

mod clock;
mod errors;
mod exceptions;
mod metrics;
mod places;
mod roles;
mod run;
mod schedules;
mod status;
mod ttl;

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use cluster::flags::{Shared, duration};
use cluster::guests::{self, Roster};
use cluster::{Context, policies::Keep};
use policy_model::PolicyKind;
use tokio::sync::watch;

use crate::schedules::Schedules;

const COMPONENT: cluster::Component =
    cluster::Component { name: "kanon-cleanup-controller", event_source: "kyverno-cleanup" };
const LEASE: &str = "kyverno-cleanup-controller";

/// Deletes resources on a policy's schedule, or when their TTL label expires
#[derive(Parser)]
#[command(version, rename_all = "camelCase")]
struct Flags {
    /// Longest time between two checks of which kinds may be deleted; changes of ClusterRoles show at once
    #[arg(long, default_value = "10m", value_parser = duration)]
    ttl_reconciliation_interval: Duration,
    /// Keep cleanup policies away from generated objects, which are labelled app.kubernetes.io/managed-by=kyverno
    #[arg(long, env = "FLAG_PROTECT_MANAGED_RESOURCES")]
    protect_managed_resources: bool,
    #[command(flatten)]
    shared: Shared,
}

fn main() -> ExitCode {
    cluster::run(COMPONENT, |flags: &Flags| &flags.shared, run)
}

async fn run(context: Context, flags: Flags) -> anyhow::Result<()> {
    let kinds = PolicyKind::ALL.iter().filter(|kind| kind.scheduled);
    let Some(policies) = cluster::policies::follow(&context, kinds, |_| Keep::Whole).await else {
        return Ok(());
    };
    let Some(guests) = guests::follow(&context, Roster::Records).await else { return Ok(()) };
    let watched = ttl::Watched::exported();
    let interval = flags.ttl_reconciliation_interval;
    let schedules = Schedules::new(policies.clone(), flags.protect_managed_resources);
    context.readiness.set(true);
    let lead = async |term: Context| {
        let (changed, roles) = watch::channel(());
        tokio::join!(
            schedules.clone().keep(term.clone()),
            status::keep(term.clone(), policies.stored(), roles.clone()),
            ttl::keep(term.clone(), interval, roles, Some(&watched)),
            roles::follow(term.clone(), changed),
            guests::serve(&term, guests.clone(), |it| serve_guest(it, schedules.clone(), interval)),
        );
    };
    cluster::lead(&context, LEASE, lead).await;
    Ok(())
}

async fn serve_guest(guest: Context, schedules: Schedules, interval: Duration) {
    let ttls = async {
        if guest.guest.as_ref().is_some_and(|it| it.has_ttls) {
            let (changed, roles) = watch::channel(());
            tokio::join!(
                ttl::keep(guest.clone(), interval, roles, None),
                roles::follow(guest.clone(), changed)
            );
        }
    };
    tokio::join!(schedules.keep(guest.clone()), ttls);
}
