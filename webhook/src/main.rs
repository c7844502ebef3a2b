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
//! registration, twins             write the webhook configurations; native twins of rules
//! callers, certificates           who is calling; what the server presents
//! configurations, replicas, …     what several of those need to name or read
//! route, flags
//! ```

mod admission;
mod callers;
mod certificates;
mod configurations;
mod flags;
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

use cluster::{Component, Context, policies::Keep};
use policy_model::PolicyKind;
use tokio::sync::watch;

use crate::{
    admission::Admission, callers::Callers, certificates::Certificates, flags::Flags,
    replicas::OwnLease, server::Server,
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
    let certificates = Certificates::follow(&context, &flags)?;
    let tls = certificates.acceptor(callers::verifier(&flags)?)?;
    let Some(callers) = Callers::start(&context, flags.clone()).await.map(Arc::new) else {
        return Ok(());
    };
    let listener = cluster::listen(&flags.webhook_server_host, flags.webhook_server_port).await?;
    // Before the policies are listed, so that the leader cannot call one Ready that this replica then misses.
    let lease = OwnLease::announce(&context).await;
    let Some(policies) =
        cluster::policies::follow(&context, PolicyKind::ALL.iter(), |_| Keep::Whole).await
    else {
        lease.withdraw().await;
        return Ok(());
    };
    inventory::expose(policies.clone(), &context.tasks);
    let admission = Admission::new(&context, flags.clone(), policies.clone());
    // A task of its own, so that nothing the leader does can hold up a new connection.
    let server = Server::new(admission, callers.clone(), context.clone());
    let server =
        context.tasks.scoped("the server", server.serve(listener, tls, flags.shutdown_delay()));
    let serving = async {
        tokio::select! {
            ended = server => ended?,
            () = lease.renew(policies.clone()) => {}
            () = callers.maintain() => {}
        }
        lease.withdraw().await;
        anyhow::Ok(())
    };
    let readiness =
        context.shutdown.run_until_cancelled(certificates.keep_readiness(&context.readiness));
    let leading = cluster::lead(&context, "kyverno", |term| {
        let flags = &flags;
        let policies = &policies;
        let certificates = &certificates;
        let callers = &callers;
        async move {
            let (registered, progress) = watch::channel(None);
            let (publish, published) = watch::channel(Vec::new());
            let (covered, coverage) = watch::channel(Default::default());
            tokio::join!(
                certificates.maintain(&term, flags, published),
                registration::maintain(
                    &term,
                    flags,
                    policies.clone(),
                    certificates,
                    callers.subscribe(),
                    registered,
                    publish
                ),
                callers.issue_first_tokens(),
                status::maintain(&term, flags, policies.clone(), certificates, progress, coverage),
                twins::maintain(&term, flags, policies.clone(), covered),
                status::exceptions::maintain(&term, policies.clone()),
                status::global_context::maintain(&term),
            );
        }
    });
    tokio::join!(serving, readiness, leading).0
}
