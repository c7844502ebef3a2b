//! The guests of an installation, as its home cluster knows them.

use std::{collections::BTreeMap, fmt, path::Path};

use anyhow::{Context, Result, ensure};
use clap::Args;
use cluster::{
    Client, Resource,
    guests::{Access, Record, Refusal},
    object,
};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use serde::Serialize;
use serde_json::Value;

use crate::world::{installation::has_holder, live::Cluster};

/// The annotation in which `kanon clusters add` notes the cluster's [`uid`].
pub const UID: &str = "kanon.io/cluster-uid";
const LABEL: &str = policy_model::Cluster::LABEL;

/// The flags that turn a command to a guest.
#[derive(Args, Default)]
#[group(id = "guests")]
pub struct Choice {
    /// Takes objects and look-ups from this guest, and the policies from home
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    pub guest: Option<String>,
    /// Reaches the guest by this kubeconfig context, and not by its Secret
    #[arg(long, value_name = "CONTEXT", requires = "guest", help_heading = "Cluster")]
    pub guest_context: Option<String>,
}

impl Choice {
    /// The guest, or home if none is named.
    pub fn connect(
        &self,
        home: &Cluster,
        namespace: &str,
        kubeconfig: Option<&Path>,
    ) -> Result<Cluster> {
        let Some(name) = &self.guest else { return Ok(home.clone()) };
        let absent = || {
            format!("the namespace {namespace} has no guest {name}; `kanon clusters` lists them")
        };
        ensure!(expr::cel::has_format("dns1123Label", name), absent());
        let secret = home.wait(home.client.find(&Resource::secrets().path(namespace, name)));
        let secret =
            secret.with_context(|| format!("cannot read the Secret {namespace}/{name}"))?;
        let secret = secret.filter(|it| object::label(it, LABEL).is_some()).with_context(absent)?;
        let Some(context) = &self.guest_context else {
            let connected = home.wait(cluster::guests::connect(&home.client, namespace, name));
            return connected.and_then(|(identity, client)| home.guest(identity, client)).with_context(|| {
                format!("cannot reach the guest {name} by its Secret (--guest-context names another way)")
            });
        };
        let identity = Access::read(&serde_json::from_value(secret.clone())?)?.cluster;
        let guest = home.guest(identity, home.wait(Client::connect(kubeconfig, Some(context)))?);
        let guest = guest.with_context(|| format!("cannot reach the guest {name}"))?;
        let own = uid(&guest)?;
        ensure!(
            may_be(&secret, &own) && uid(home).ok() != Some(own),
            "the context {context} is of another cluster than the guest {name}"
        );
        Ok(guest)
    }
}

#[derive(Serialize)]
pub struct Guest {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub health: Health,
    /// Why it is not healthy.
    pub reason: Option<String>,
    /// How many are in force.
    pub policies: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Healthy,
    Unhealthy,
    /// No webhook has judged its Secret as it is now, or none is there to say.
    Unknown,
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Guest {
    /// One for each Secret with the label, by name.
    pub fn all(home: &Cluster, namespace: &str) -> Result<Vec<Self>> {
        let secrets =
            home.list(&Resource::secrets(), |it| it.namespace(namespace).labels(LABEL))?;
        if secrets.is_empty() {
            return Ok(Vec::new());
        }
        let leases =
            home.list_served("coordination.k8s.io", "leases", |it| it.namespace(namespace))?;
        let lease = |name: &str| leases.iter().find(|it| object::name(it) == name);
        let is_led = lease("kyverno").is_some_and(has_holder);
        let guests = secrets.into_iter().map(|secret| {
            let secret: Secret =
                serde_json::from_value(secret).ok().context("a Secret is malformed")?;
            let record = lease(&Record::lease_name(&secret.name_any())).and_then(Record::read);
            Ok(Self::of(&secret, home.wait(refusal(&secret)), record, is_led))
        });
        guests.collect()
    }

    fn of(secret: &Secret, refusal: Option<Refusal>, record: Option<Record>, is_led: bool) -> Self {
        let record = record
            .filter(|it| is_led && Some(&it.secret_version) == secret.resource_version().as_ref());
        let (health, reason) = match (refusal, &record) {
            (Some(refusal), _) => (Health::Unhealthy, Some(refusal.to_string())),
            (_, Some(Record { fault: Some(fault), .. })) => {
                (Health::Unhealthy, Some(fault.clone()))
            }
            (_, Some(_)) => (Health::Healthy, None),
            _ if is_led => {
                (Health::Unknown, Some("the webhook has not reported on its Secret yet".into()))
            }
            _ => (Health::Unknown, Some("no admission controller runs".into())),
        };
        Self {
            name: secret.name_any(),
            labels: secret.labels().clone(),
            health,
            // A guest's own words must not steer the terminal.
            reason: reason.map(|it| it.replace(char::is_control, " ")),
            policies: record.map(|it| it.policies),
        }
    }
}

/// A referenced Secret is left to the webhook, whose rights may not be this user's.
async fn refusal(secret: &Secret) -> Option<Refusal> {
    match Access::read(secret) {
        Ok(access) if access.source.is_some() => None,
        Ok(access) => access.check().await.err(),
        Err(refusal) => Some(refusal),
    }
}

/// Kubernetes has no identity for a cluster but that of this namespace.
pub fn uid(cluster: &Cluster) -> Result<String> {
    let namespace =
        cluster.wait(cluster.client.get(&Resource::namespaces().path("", "kube-system")));
    Ok(object::uid(&namespace.context("cannot read the namespace kube-system")?).into())
}

/// False if a guest's Secret was made for another cluster than the one with this [`uid`].
pub fn may_be(secret: &Value, uid: &str) -> bool {
    object::annotation(secret, UID).is_none_or(|it| it == uid)
}
