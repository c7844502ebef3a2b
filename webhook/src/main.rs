//! The admission webhook.
//!
//! Every replica loads the policies and answers requests. The elected one also writes the certificates, the webhook
//! configurations and the status of policies; no answer depends on it. Any replica may put new tokens
//! into the stored configurations, in `callers`.
//!
//! Each layer uses only those below it:
//!
//! ```text
//! server                          HTTPS, and the bounds on what a client can make it hold
//! admission, status               answers reviews; writes the status of policies
//! guests                          the leader's work for other clusters
//! registration, twins              write the webhook configurations; native twins of rules
//! callers, certificates           who is calling; what the server presents
//! configurations, replicas, …     what several of those need to name or read
//! route, flags
//! ```

mod admission;
mod callers;
mod certificates;
mod configurations;
mod flags;
mod guests;
mod intake;
mod inventory;
mod native;
mod owner;
mod registration;
mod replicas;
mod route;
mod server;
mod status;
mod twins;

use std::{process::ExitCode, sync::Arc};

use cluster::{Component, Context, guests::Roster, policies::Keep};
use policy_model::PolicyKind;
use tokio::sync::watch;

use crate::{
    admission::{Admission, Desks},
    callers::Callers,
    certificates::Certificates,
    flags::Flags,
    guests::{Fleet, removal::Removal},
    replicas::OwnLease,
    server::Server,
};

// A fifth of a review's time goes to the system's allocator otherwise.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    cluster::run(
        Component { name: "kanon-webhook", event_source: "kyverno-admission" },
        |flags: &Flags| &flags.shared,
        run,
    )
}

async fn run(context: Context, flags: Flags) -> anyhow::Result<()> {
    let flags = Arc::new(flags);
    let certificates = Arc::new(Certificates::follow(&context, &flags)?);
    let tls = certificates.acceptor(callers::verifier(&flags)?)?;
    let Some(callers) = Callers::start(&context, flags.clone()).await.map(Arc::new) else {
        return Ok(());
    };
    let listener = cluster::listen(&flags.webhook_server_host, flags.webhook_server_port).await?;
    // Before the policies are listed, so that the leader cannot call one Ready that this replica then misses.
    let lease = OwnLease::announce(&context).await;
    let following = async {
        let all = cluster::policies::follow(&context, PolicyKind::ALL.iter(), |_| Keep::Whole);
        all.await.zip(cluster::guests::follow(&context, Roster::Secrets).await)
    };
    let Some((all, guests)) = following.await else {
        lease.withdraw().await;
        return Ok(());
    };
    let stored = all.stored();
    let at_home = all.of(&context.cluster);
    inventory::expose(stored.clone(), &context.tasks);
    let admission = Arc::new(Admission::new(&context, flags.clone(), all.clone()));
    let desks = Desks::start(admission.clone(), callers.clone(), guests.clone()).await;
    let fleet = Fleet {
        flags: flags.clone(),
        policies: all,
        certificates: certificates.clone(),
        keys: callers.subscribe(),
        states: watch::Sender::default(),
    };
    fleet.expose();
    // A task of its own, so that nothing the leader does can hold up a new connection.
    let server = Server::new(admission, desks, callers.clone(), context.clone());
    let server =
        context.tasks.scoped("the server", server.serve(listener, tls, flags.shutdown_delay()));
    let serving = async {
        tokio::select! {
            ended = server => ended?,
            () = lease.renew(stored.clone()) => {}
            () = callers.maintain(guests.clone()) => {}
        }
        lease.withdraw().await;
        anyhow::Ok(())
    };
    let readiness =
        context.shutdown.run_until_cancelled(certificates.keep_readiness(&context.readiness));
    let lead = async |term: Context| {
        let (registered, progress) = watch::channel(None);
        let (publish, trusted_at_home) = watch::channel(Vec::new());
        let (agreed, trusted) = watch::channel(Vec::new());
        let (covered, coverage) = watch::channel(Default::default());
        let states = fleet.states.subscribe();
        tokio::join!(
            certificates.maintain(&term, &flags, guests.clone(), trusted),
            registration::maintain(
                &term,
                &flags,
                at_home.clone(),
                &certificates,
                callers.subscribe(),
                registered,
                publish
            ),
            fleet.maintain(&term, guests.clone()),
            guests::agree_on_trust(states.clone(), trusted_at_home, agreed),
            callers.issue_first_tokens(),
            status::maintain(
                &term,
                &flags,
                stored.clone(),
                &certificates,
                progress,
                coverage,
                states
            ),
            twins::maintain(&term, &flags, at_home.clone(), covered),
            status::exceptions::maintain(&term, stored.clone()),
            status::global_context::maintain(&term),
        );
    };
    let leading = cluster::lead(&context, "kyverno", lead);
    let removal = Removal::start(&context, &guests);
    let result = tokio::join!(serving, readiness, leading).0;
    removal.finish().await;
    result
}
