//! Deletes resources on a policy's schedule, or when their TTL label expires.

mod clock;
mod exceptions;
mod metrics;
mod roles;
mod run;
mod schedules;
mod status;
mod ttl;

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use cluster::flags::{Shared, duration};
use cluster::policies::Keep;
use policy_model::PolicyKind;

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
    cluster::run(
        COMPONENT,
        |flags: &Flags| &flags.shared,
        async |context, flags| {
            let kinds = PolicyKind::ALL.iter().filter(|kind| kind.scheduled);
            let Some(policies) = cluster::policies::follow(&context, kinds, |_| Keep::Whole).await
            else {
                return Ok(());
            };
            let watched = ttl::Watched::exported();
            context.readiness.set(true);
            cluster::lead(&context, LEASE, |context| {
                let schedules = schedules::keep(
                    context.clone(),
                    policies.clone(),
                    flags.protect_managed_resources,
                );
                let (changed, roles) = tokio::sync::watch::channel(());
                let statuses = status::keep(context.clone(), policies.clone(), roles.clone());
                let labels =
                    ttl::keep(context.clone(), flags.ttl_reconciliation_interval, roles, &watched);
                async {
                    _ = tokio::join!(schedules, statuses, labels, roles::follow(context, changed))
                }
            })
            .await;
            Ok(())
        },
    )
}
