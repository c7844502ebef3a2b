//! The cluster as which files are judged, and what is left out there.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result, ensure};
use expr::cel::has_format;
use policy_model::{Cluster, Exception, Policy, Presence};
use schemars::JsonSchema;
use serde::Deserialize;

/// A guest, or home by that name.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Described {
    /// Its name.
    pub name: String,
    /// The labels of its Secret. `kanon.io/cluster` is its name unless it is given.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
}

impl Described {
    /// Reads `NAME[,KEY=VALUE...]`.
    pub fn parse(text: &str) -> Result<Arc<Cluster>> {
        let mut parts = text.split(',');
        let name = parts.next().unwrap_or_default().trim().into();
        Self { name, labels: parts.map(label).collect::<Result<_>>()? }.into_cluster().map(Arc::new)
    }

    pub fn into_cluster(self) -> Result<Cluster> {
        let Self { name, mut labels } = self;
        ensure!(
            has_format("dns1123Label", &name),
            "{name:?} cannot name a cluster: use at most 63 lower-case letters, digits and inner dashes"
        );
        for (key, value) in &labels {
            ensure!(has_format("qualifiedName", key), "{key:?} cannot be the key of a label");
            ensure!(has_format("labelValue", value), "{value:?} cannot be the value of a label");
        }
        let mark = labels.entry(Cluster::LABEL.into()).or_insert_with(|| name.clone());
        let is_marked_home = mark == Cluster::HOME;
        let cluster = Cluster::new(&name, labels);
        ensure!(
            cluster == Cluster::default() || !(is_marked_home || cluster.guest().is_none()),
            "home alone has the label {}=home, and it has no other",
            Cluster::LABEL
        );
        Ok(cluster)
    }
}

/// Reads `KEY=VALUE`.
pub fn label(text: &str) -> Result<(String, String)> {
    let (key, value) =
        text.split_once('=').with_context(|| format!("{text:?} is not KEY=VALUE"))?;
    Ok((key.trim().into(), value.trim().into()))
}

/// `at home`, or `in the cluster NAME`.
pub fn place(cluster: &Cluster) -> String {
    cluster.guest().map_or("at home".into(), |name| format!("in the cluster {name}"))
}

/// Why a policy does not apply in a cluster, or only in part.
pub fn absence(policy: &Policy, cluster: &Cluster) -> Option<String> {
    let presence = Some(policy.presence(cluster)).filter(|it| *it != Presence::Whole)?;
    let place = place(cluster);
    let key = Cluster::SELECTOR;
    let writes = format!("rules that write or delete stored objects go only where {key} selects");
    Some(match (presence, policy.annotation(key)) {
        (Presence::AdmissionRules, _) => format!("is left out in part {place}: {writes}"),
        _ if policy.stays_home() => format!("is left out {place}: its kind applies only at home"),
        (_, Some(selector)) => format!("is left out {place}: {key} is {selector:?}"),
        (_, None) => format!("is left out {place}: {writes}"),
    })
}

/// The same for an exception.
pub fn absence_of_exception(exception: &Exception, cluster: &Cluster) -> Option<String> {
    let why = match exception.tenant() {
        Some(_) => "it is a tenant's".into(),
        None => format!("{} does not select it", Cluster::SELECTOR),
    };
    (!exception.counts_in(cluster)).then(|| format!("is left out {}: {why}", place(cluster)))
}
