//! What a running controller has at hand.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use policy_model::{Cluster, document::overlay};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{events::Events, flags::Shared, probes::Readiness, settings::Settings};
use crate::{
    api::{Client, Discovery},
    lookups::{Session, Sources},
    tasks::Tasks,
    turns::Turns,
};

/// What a running controller has at hand for one cluster. It is cheap to clone.
#[derive(Clone)]
pub struct Context {
    /// The cluster that is served.
    pub cluster: Arc<Cluster>,
    /// What its Secret says, unless it is home.
    pub guest: Option<Arc<Guest>>,
    /// Where the policies and Kanon's own objects are.
    pub home: Home,
    /// The API server of the cluster that is served.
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
    /// The installation's namespace, at home.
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

/// The cluster that holds the policies.
#[derive(Clone)]
pub struct Home {
    pub client: Client,
    pub discovery: Discovery,
    pub sources: Sources,
}

/// What a guest's Secret says besides its name, labels and kubeconfig.
pub struct Guest {
    pub secret_uid: String,
    pub secret_version: watch::Receiver<String>,
    /// When the Secret was created.
    pub joined: Timestamp,
    /// The user name that Kanon has there; empty until the guest has told it.
    pub user: watch::Receiver<String>,
    /// The host and port at which it reaches the webhook.
    pub webhook_address: Option<String>,
    pub has_ttls: bool,
    pub(crate) tenant: Arc<str>,
}

impl Context {
    /// Whose share of CPU and memory the work for a namespace takes. A guest has one in all.
    pub fn tenant<'a>(&'a self, namespace: &'a str) -> &'a str {
        self.guest.as_ref().map_or(namespace, |guest| &guest.tenant)
    }

    /// The label selector for what is stored at home for this cluster.
    pub fn own_selector(&self) -> String {
        let label = Cluster::LABEL;
        self.cluster.guest().map_or_else(|| format!("!{label}"), |name| format!("{label}={name}"))
    }

    /// An object to store at home for this cluster. A guest's is labelled, and goes with its Secret.
    pub fn as_own(&self, mut object: Value) -> Value {
        if let Some(guest) = &self.guest {
            let name = self.cluster.name();
            let owner = json!({ "apiVersion": "v1", "kind": "Secret", "name": name, "uid": guest.secret_uid });
            let metadata =
                json!({ "labels": { Cluster::LABEL: name }, "ownerReferences": [owner] });
            overlay(&mut object, &json!({ "metadata": metadata }));
        }
        object
    }

    /// The same, but it writes only while `leader` may.
    pub fn in_term_of(&self, leader: &Self) -> Self {
        let client = self.client.in_term_of(&leader.client);
        Self { client, home: leader.home.clone(), ..self.clone() }
    }

    /// Evaluates within a namespace's share of the CPU and of the memory for look-ups. Those fail
    /// once `time` has passed.
    pub fn evaluate<T>(
        &self,
        namespace: &str,
        time: Duration,
        run: impl FnOnce(&Session) -> T,
    ) -> T {
        let session = self.sources.within(time, namespace);
        self.turns.run(self.tenant(namespace), Instant::now() + time, || run(&session))
    }

    /// The namespace whose exceptions count everywhere: `*` for all, and empty for none.
    pub fn exception_namespace(&self) -> &str {
        if self.flags.enable_policy_exception { &self.flags.exception_namespace } else { "" }
    }
}
