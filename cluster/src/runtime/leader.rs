//! Leader election on a Lease, with client-go's timings, so that it also excludes a running Kyverno.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use kube::{Api, api::PostParams};
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until, timeout, timeout_at},
};

use super::context::{Context, Home};
use crate::api::{Error, Found};

/// The Lease of the background controller.
pub const BACKGROUND_LEASE: &str = "kyverno-background-controller";

/// Runs `work` whenever this replica holds the Lease, until shutdown.
///
/// `work` is dropped when the term ends, and the client in its context starts no write after that.
pub async fn lead<F: Future<Output = ()>>(
    context: &Context,
    lease: &str,
    mut work: impl FnMut(Context) -> F,
) {
    let retry = context.flags.leader_election_retry_period.max(Duration::from_millis(100));
    let mut election = Election {
        // A backlog of other writes must not cost the Lease.
        leases: context.client.unpaced().api(&context.namespace),
        name: lease,
        identity: &context.identity,
        retry,
        observed: None,
    };
    let terms = async {
        loop {
            let (end, term) = watch::channel(election.acquire().await);
            tracing::info!(lease, "became the leader");
            let client = context.client.for_term(term);
            let home = Home { client: client.clone(), ..context.home.clone() };
            let context = Context { client, home, ..context.clone() };
            tokio::select! {
                biased;
                () = election.hold(&end) => tracing::warn!(lease, "no longer the leader"),
                () = work(context) => sleep(retry).await,
            }
            end.send_replace(Instant::now());
        }
    };
    context.shutdown.run_until_cancelled(terms).await;
    // Releasing spares the next leader the wait; failing to is harmless.
    let _ = timeout(Duration::from_secs(1), election.release()).await;
}

struct Election<'a> {
    leases: Api<Lease>,
    name: &'a str,
    identity: &'a str,
    retry: Duration,
    observed: Option<Observed>,
}

/// Another holder's Lease.
struct Observed {
    version: Option<String>,
    /// When it runs out unless it changes, by our own clock, since theirs may differ.
    expiry: Instant,
}

impl Election<'_> {
    fn term(&self) -> Duration {
        self.retry * 5
    }

    /// Waits for the Lease, and returns the end of the term.
    async fn acquire(&mut self) -> Instant {
        loop {
            let end = Instant::now() + self.term();
            match timeout_at(end, self.claim()).await {
                Ok(Ok(true)) => return end,
                Ok(Err(error)) if error.code() != 409 => {
                    tracing::warn!(lease = self.name, %error, "cannot take the Lease")
                }
                _ => {}
            }
            let now = Instant::now();
            let poll = now + self.retry / 2;
            let expiry = self.observed.as_ref().map(|it| it.expiry).filter(|it| *it > now);
            sleep_until(expiry.map_or(poll, |it| it.min(poll))).await;
        }
    }

    /// Extends the term until the Lease is lost or cannot be renewed in time.
    async fn hold(&mut self, end: &watch::Sender<Instant>) {
        loop {
            let deadline = *end.borrow();
            sleep_until(deadline.min(Instant::now() + self.retry)).await;
            let start = Instant::now();
            if start >= deadline {
                return;
            }
            match timeout_at(deadline, self.claim()).await {
                Ok(Ok(true)) => _ = end.send_replace(start + self.term()),
                Ok(Err(error)) => {
                    tracing::warn!(lease = self.name, %error, "cannot renew the Lease")
                }
                Ok(Ok(false)) | Err(_) => return,
            }
        }
    }

    /// Takes or renews the Lease, unless another holds it.
    async fn claim(&mut self) -> Result<bool, Error> {
        let now = MicroTime(Timestamp::now());
        let seconds = (self.retry * 6).as_secs().max(1).try_into().unwrap_or(i32::MAX);
        let mut spec = LeaseSpec {
            holder_identity: Some(self.identity.into()),
            lease_duration_seconds: Some(seconds),
            renew_time: Some(now.clone()),
            acquire_time: Some(now),
            lease_transitions: Some(0),
            ..LeaseSpec::default()
        };
        let Some(Lease { metadata, spec: held }) = self.leases.get(self.name).await.found()? else {
            // Whoever held a Lease that was just deleted still has a term to run out.
            if self.observed.as_ref().is_some_and(|it| Instant::now() < it.expiry) {
                return Ok(false);
            }
            let metadata = ObjectMeta { name: Some(self.name.into()), ..ObjectMeta::default() };
            self.leases
                .create(&PostParams::default(), &Lease { metadata, spec: Some(spec) })
                .await?;
            return Ok(true);
        };
        let held = held.unwrap_or_default();
        let holder = held.holder_identity.unwrap_or_default();
        let transitions = held.lease_transitions.unwrap_or_default();
        if holder == self.identity {
            spec.acquire_time = held.acquire_time.or(spec.acquire_time);
            spec.lease_transitions = Some(transitions);
        } else {
            self.observed.take_if(|it| it.version != metadata.resource_version);
            let seconds = held.lease_duration_seconds.unwrap_or_default().try_into();
            let observed = self.observed.get_or_insert_with(|| Observed {
                version: metadata.resource_version.clone(),
                expiry: Instant::now() + Duration::from_secs(seconds.unwrap_or_default()),
            });
            if !holder.is_empty() && Instant::now() < observed.expiry {
                return Ok(false);
            }
            spec.lease_transitions = Some(transitions.saturating_add(1));
        }
        self.replace(metadata, spec).await?;
        self.observed = None;
        Ok(true)
    }

    async fn release(&self) -> Result<(), Error> {
        let Lease { metadata, spec } = self.leases.get(self.name).await?;
        if spec.and_then(|it| it.holder_identity).as_deref() == Some(self.identity) {
            let released = LeaseSpec { lease_duration_seconds: Some(1), ..LeaseSpec::default() };
            self.replace(metadata, released).await?;
        }
        Ok(())
    }

    async fn replace(&self, metadata: ObjectMeta, spec: LeaseSpec) -> Result<Lease, Error> {
        let lease = Lease { metadata, spec: Some(spec) };
        Ok(self.leases.replace(self.name, &PostParams::default(), &lease).await?)
    }
}
