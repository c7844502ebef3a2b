//! Writes webhook configurations: at once when the policies change, and ever more slowly when someone else edits them.

use std::{collections::HashMap, time::Duration};

use cluster::{Change, Context, Error, Metadata, object};
use kube::ResourceExt;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::desired::Configuration;
use crate::{configurations, owner::Owner};

const MAX_REPAIR_GAP: Duration = Duration::from_secs(60);
const RIVAL: &str = "another controller keeps changing it";

pub struct Writer<'a> {
    context: &'a Context,
    written: HashMap<String, Written>,
    /// Only at home.
    owner: Option<Owner>,
}

struct Written {
    wanted: Configuration,
    /// What the API server made of it.
    stored: Value,
    /// Whether it has been changed since.
    edited: bool,
    repaired: Instant,
    /// The least time between two repairs.
    repair_gap: Duration,
}

/// How one round of writes went.
#[derive(Default)]
pub struct Pass {
    pub wrote: bool,
    pub fault: Option<String>,
    /// Whether the API server finds a configuration invalid or too large.
    pub refused: bool,
    /// When another round is due even if nothing changes.
    pub again: Option<Duration>,
}

impl<'a> Writer<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self {
            context,
            written: HashMap::new(),
            owner: context.guest.is_none().then(Owner::default),
        }
    }

    pub fn observe(&mut self, change: Change<Metadata>) {
        let (name, version) = match change {
            Change::Applied(seen) => (seen.name_any(), seen.resource_version()),
            Change::Deleted(seen) => (seen.name, None),
            Change::Listed | Change::Failed(_) => return,
        };
        if let Some(written) = self.written.get_mut(name.as_str()) {
            written.edited |= version.as_deref() != Some(object::version(&written.stored));
        }
    }

    pub async fn write(&mut self, configurations: Vec<Configuration>) -> Pass {
        let mut pass = Pass::default();
        for wanted in configurations {
            let name = &wanted.name.clone();
            let due = match self.written.get(name).filter(|written| written.wanted == wanted) {
                Some(written) if !written.edited => continue,
                Some(written) => written.repair_gap.saturating_sub(written.repaired.elapsed()),
                None => Duration::ZERO,
            };
            let outcome = if due.is_zero() {
                self.reconcile(wanted).await.map_err(|error| {
                    tracing::warn!(name, %error, "a webhook configuration is out of date");
                    pass.refused |= error.code() == 422 || error.is_too_large();
                    error.to_string()
                })
            } else {
                Err(RIVAL.into())
            };
            match outcome {
                Ok(wrote) => pass.wrote |= wrote,
                Err(cause) => {
                    pass.fault =
                        Some(format!("the webhook configuration {name} is out of date: {cause}"));
                    pass.again = Some(
                        pass.again.unwrap_or(MAX_REPAIR_GAP).min(due.max(Duration::from_secs(1))),
                    );
                }
            }
        }
        pass
    }

    /// Returns whether it wrote.
    async fn reconcile(&mut self, wanted: Configuration) -> Result<bool, Error> {
        let client = &self.context.client;
        let resource = configurations::resource(wanted.phase);
        let path = resource.path("", &wanted.name);
        let owners = async {
            match &mut self.owner {
                Some(owner) => owner.references(client).await,
                None => Ok(Vec::new()),
            }
        };
        let (found, owners) = tokio::try_join!(client.find(&path), owners)?;
        let metadata = json!({
            "name": wanted.name, "labels": wanted.labels, "annotations": wanted.annotations, "ownerReferences": owners,
            "resourceVersion": found.as_ref().map(object::version),
        });
        let whole = json!({ "metadata": metadata, "webhooks": wanted.webhooks });
        let earlier = self.written.get(&wanted.name).filter(|written| written.wanted == wanted);
        // Labels and annotations that others add may stay, until we have a reason to write.
        let right = |found: &Value| match earlier {
            Some(written) => same(found, &written.stored, "/webhooks") && holds(found, &wanted),
            None => [
                "/webhooks",
                "/metadata/labels",
                "/metadata/annotations",
                "/metadata/ownerReferences",
            ]
            .iter()
            .all(|at| same(found, &whole, at)),
        };
        let (stored, wrote) = match found {
            Some(found) if right(&found) => (Ok(found), false),
            Some(_) => (client.replace(&path, &whole).await, true),
            None => (client.create(&resource.path("", ""), &whole).await, true),
        };
        let (repaired, repair_gap) = match earlier {
            Some(written) if !wrote => (written.repaired, written.repair_gap),
            Some(written) if written.repaired.elapsed() < MAX_REPAIR_GAP * 2 => {
                if !written.repair_gap.is_zero() {
                    tracing::warn!(name = wanted.name, "{RIVAL}");
                }
                (
                    Instant::now(),
                    (written.repair_gap * 2).clamp(Duration::from_secs(1), MAX_REPAIR_GAP),
                )
            }
            _ => (Instant::now(), Duration::ZERO),
        };
        // A repair that loses to the rival's next edit was a write all the same.
        if stored.as_ref().is_err_and(|error| error.code() == 409)
            && let Some(written) = self.written.get_mut(&wanted.name)
        {
            written.repaired = repaired;
            written.repair_gap = repair_gap;
        }
        let written = Written { wanted, stored: stored?, edited: false, repaired, repair_gap };
        self.written.insert(written.wanted.name.clone(), written);
        Ok(wrote)
    }
}

/// The API server leaves out what is empty.
fn same(a: &Value, b: &Value, pointer: &str) -> bool {
    let filled = |value: &&Value| **value != json!([]) && **value != json!({});
    a.pointer(pointer).filter(filled) == b.pointer(pointer).filter(filled)
}

fn holds(found: &Value, wanted: &Configuration) -> bool {
    wanted.labels.iter().all(|(key, value)| object::label(found, key) == Some(value))
        && wanted
            .annotations
            .iter()
            .all(|(key, value)| object::annotation(found, key) == Some(value))
}
