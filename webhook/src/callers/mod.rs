//! Tells the API server from whoever else reaches the port.
//!
//! It is known by a token in the webhook's path, or by a client certificate where it presents one.

mod certificate;
mod guest;
mod keys;
mod rollout;
mod rotation;

use std::{sync::Arc, time::Duration};

use cluster::{Backoff, Context, Error, guests::Guests};
use futures::StreamExt;
use rustls::pki_types::CertificateDer;
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep},
};

pub use self::{
    certificate::verifier,
    guest::GuestCallers,
    keys::{Keys, split},
};
use self::{keys::UNSIGNED, rotation::Paths};
use crate::flags::Flags;

/// The longest life of a token, for failed calls that no replica has seen.
const PERIOD: Duration = Duration::from_secs(600);
/// The least time between two rotations. Each makes the API server open new connections.
const PAUSE: Duration = Duration::from_secs(20);
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a new replica lets the API server read the new tokens, before it refuses the old ones.
const SETTLE: Duration = Duration::from_millis(500);

/// Who posted a review.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    ApiServer,
    /// It gets the verdicts that follow from the review alone, and causes nothing.
    Unknown,
}

impl Caller {
    /// Why an unknown caller is refused something.
    pub const REFUSAL: &str = "the webhook cannot tell that its caller is the API server; try \
        again, or give a copied webhook configuration a token of its own";
}

pub struct Callers {
    context: Context,
    flags: Arc<Flags>,
    keys: watch::Sender<Keys>,
    /// The epoch that this replica began. Calls may have failed while it was down.
    since: u64,
    /// The same for guests.
    since_round: u64,
    exposed: Notify,
}

impl Callers {
    /// Begins a new epoch. Returns `None` on shutdown.
    pub async fn start(context: &Context, flags: Arc<Flags>) -> Option<Self> {
        let begin = async {
            let found = retry(async || rotation::stored_paths(context).await).await;
            let is_unsigned = flags.client_ca_bundle.is_some() || found == Paths::Unsigned;
            let change = if is_unsigned { rotation::unsign } else { rotation::advance };
            let keys = retry(async || rotation::edit(context, &Keys::random(), change).await).await;
            if found == Paths::Signed {
                retry(async || rotation::sign_stored(context, &keys).await).await;
                sleep(SETTLE).await;
            }
            keys
        };
        let keys = context.shutdown.run_until_cancelled(begin).await?;
        Some(Self {
            context: context.clone(),
            flags,
            since: keys.epoch,
            since_round: keys.round,
            keys: watch::Sender::new(keys),
            exposed: Notify::new(),
        })
    }

    pub fn subscribe(&self) -> watch::Receiver<Keys> {
        self.keys.subscribe()
    }

    /// Who is at the other end of a connection. The handshake has verified the chain.
    pub fn of_connection(&self, chain: Option<&[CertificateDer<'_>]>) -> Caller {
        match chain.and_then(<[_]>::first) {
            Some(leaf) if certificate::is_for(leaf, &self.flags.client_names) => Caller::ApiServer,
            _ => Caller::Unknown,
        }
    }

    pub fn of_request(&self, connection: Caller, token: Option<&str>, path: &str) -> Caller {
        let keys = self.keys.borrow();
        // The Secret has started over if its epoch is behind ours.
        let since = self.since.min(keys.epoch);
        let is_known = self.takes_tokens() && keys.has_issued(token, path, since)
            || token.is_some_and(|it| keys.is_fixed(it));
        if is_known { Caller::ApiServer } else { connection }
    }

    /// Notes that a call may have failed, and its token been quoted.
    pub fn token_exposed(&self) {
        self.exposed.notify_one();
    }

    /// Follows the Secret and replaces the tokens, for ever.
    pub async fn maintain(&self, guests: Guests) {
        let states = self.context.client.watch(&self.context.namespace).object(rotation::SECRET);
        let following = states.for_each(async |secret| {
            if let Some(keys) = secret.as_deref().and_then(Keys::read) {
                self.keys.send_replace(keys);
            }
        });
        tokio::join!(following, self.rotate(guests), self.watch_for_stalls());
    }

    /// The leader's part: the first tokens after an upgrade.
    pub async fn issue_first_tokens(&self) {
        let mut keys = self.subscribe();
        while self.takes_tokens() && keys.wait_for(|it| it.epoch == UNSIGNED).await.is_ok() {
            rollout::finished(&self.context).await;
            self.renew().await;
        }
    }

    fn takes_tokens(&self) -> bool {
        self.flags.client_ca_bundle.is_none()
    }

    fn current(&self) -> Keys {
        self.keys.borrow().clone()
    }

    /// A call that times out while the process stands still seems to be answered in time.
    async fn watch_for_stalls(&self) {
        loop {
            let start = Instant::now();
            sleep(SHORTEST_TIMEOUT / 2).await;
            if start.elapsed() > SHORTEST_TIMEOUT {
                self.token_exposed();
            }
        }
    }

    async fn rotate(&self, guests: Guests) {
        self.retire().await;
        let mut keys = self.subscribe();
        loop {
            let Keys { epoch, round, .. } = self.current();
            tokio::select! {
                // Another replica's rotation counts for the period.
                true = async { keys.wait_for(|it| (it.epoch, it.round) != (epoch, round)).await.is_ok() } => continue,
                () = sleep(PERIOD.mul_f64(rand::random_range(0.9..1.0))) => {}
                () = self.exposed.notified() => {}
            }
            let has_guests = !guests.borrow().is_empty();
            if epoch != UNSIGNED {
                tokio::join!(self.renew(), sleep(PAUSE));
            } else if has_guests {
                tokio::join!(self.edit(rotation::advance_guests), sleep(PAUSE));
            }
        }
    }

    async fn renew(&self) {
        self.edit(rotation::advance).await;
        self.retire().await;
    }

    async fn edit(&self, change: fn(&mut Keys)) {
        let edit = async || rotation::edit(&self.context, &self.current(), change).await;
        self.keys.send_replace(retry(edit).await);
    }

    async fn retire(&self) {
        let keys = self.current();
        if keys.oldest < keys.epoch {
            retry(async || rotation::retire(&self.context, &self.current()).await).await;
        }
    }
}

async fn retry<T>(step: impl AsyncFn() -> Result<T, Error>) -> T {
    let mut backoff = Backoff::default();
    loop {
        match step().await {
            Ok(done) => return done,
            // Another replica wrote first.
            Err(error) if error.code() == 409 => {}
            Err(error) => {
                tracing::warn!(%error, "cannot replace the tokens in the webhooks' paths")
            }
        }
        backoff.wait().await;
    }
}
