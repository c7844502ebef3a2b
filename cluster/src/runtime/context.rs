//! What a running controller has at hand.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{events::Events, flags::Shared, probes::Readiness, settings::Settings};
use crate::{
    api::{Client, Discovery},
    lookups::{Session, Sources},
    tasks::Tasks,
    turns::Turns,
};

/// What a running controller has at hand. It is cheap to clone.
#[derive(Clone)]
pub struct Context {
    /// The API server.
    pub client: Client,
    /// What it serves.
    pub discovery: Discovery,
    /// Where Events go.
    pub events: Events,
    /// The engine's look-ups.
    pub sources: Sources,
    /// Shares the CPU among namespaces.
    pub turns: Arc<Turns>,
    /// The `kyverno` ConfigMap, always current.
    pub settings: watch::Receiver<Arc<Settings>>,
    /// The flags that all controllers share.
    pub flags: Arc<Shared>,
    /// The installation's namespace.
    pub namespace: Arc<str>,
    /// This replica's name.
    pub identity: Arc<str>,
    /// What the readiness probe says.
    pub readiness: Readiness,
    /// Starts tasks, and ends the process if one is lost.
    pub tasks: Tasks,
    /// Cancelled on SIGTERM or SIGINT.
    pub shutdown: CancellationToken,
}

impl Context {
    /// Evaluates within a namespace's share of the CPU and of the memory for look-ups. Those fail
    /// once `time` has passed.
    pub fn evaluate<T>(
        &self,
        namespace: &str,
        time: Duration,
        run: impl FnOnce(&Session) -> T,
    ) -> T {
        let session = self.sources.within(time, namespace);
        self.turns.run(namespace, Instant::now() + time, || run(&session))
    }

    /// The namespace whose exceptions count everywhere: `*` for all, and empty for none.
    pub fn exception_namespace(&self) -> &str {
        if self.flags.enable_policy_exception { &self.flags.exception_namespace } else { "" }
    }
}
