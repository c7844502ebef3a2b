//! What the webhook's leader notes of a guest, in a Lease: every controller may watch those.

use std::collections::BTreeMap;

use kube::ResourceExt;
use policy_model::{Cluster, object};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::access::identify;
use crate::{api::Metadata, runtime::Context};

const ANNOTATION: &str = "kanon.io/guest";

/// A guest's health, and what the other controllers need to find its Secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    /// A new one has the other controllers read the Secret again.
    pub secret_version: String,
    /// Why it is not healthy.
    pub fault: Option<String>,
    /// The policies that are in force.
    pub policies: usize,
}

impl Record {
    pub fn lease_name(guest: &str) -> String {
        format!("kanon-guest-{guest}")
    }

    pub fn read(lease: &Value) -> Option<Self> {
        serde_json::from_str(object::annotation(lease, ANNOTATION)?).ok()
    }

    /// That of a guest of which nothing is known but its Secret.
    pub fn new(context: &Context) -> Self {
        let labels = context.cluster.labels().into_iter().flatten();
        let version = context.guest.as_ref().map(|it| it.secret_version.borrow().clone());
        Self {
            name: context.cluster.name().into(),
            labels: labels
                .filter_map(|(key, it)| Some((key.clone(), it.as_str()?.into())))
                .collect(),
            secret_version: version.unwrap_or_default(),
            ..Self::default()
        }
    }

    /// The Lease that holds it.
    pub fn lease(&self) -> Value {
        json!({
            "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
            "metadata": {
                "name": Self::lease_name(&self.name), "labels": { Cluster::LABEL: self.name },
                "annotations": { ANNOTATION: json!(self).to_string() },
            },
        })
    }

    pub(super) fn of_lease(lease: &Metadata) -> Option<Self> {
        let record: Self = serde_json::from_str(lease.annotation(ANNOTATION)?).ok()?;
        let is_sound = identify(&record.name, &record.labels).is_ok();
        (is_sound && lease.name_any() == Self::lease_name(&record.name)).then_some(record)
    }
}
