//! Ledgers: one ConfigMap for each policy, with what must be known of it after it has changed or gone.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::OnceLock,
};

use cluster::{
    Client, Context, Error, Resource,
    handover::{self, PolicyId, RuleId},
    object,
};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Mutex;

const FORMAT: u32 = 1;
const KEY: &str = "ledger.json";

/// Fields may be added; none may change its meaning within a format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ledger {
    format: u32,
    pub policy: PolicyId,
    pub uid: String,
    /// The [`handover::revision`] that is in force.
    pub revision: String,
    /// Why the policy's latest revision is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    /// The `apiVersion` and `kind` of every synchronized object, noted before the first is made.
    pub kinds: BTreeSet<(String, String)>,
    /// A removed rule stays until its objects have gone.
    pub rules: BTreeMap<String, RuleRecord>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RuleRecord {
    /// By trigger resource, the resourceVersion at which the rule came into force.
    pub since: BTreeMap<String, u64>,
    /// Triggers that were created after this time count, whatever their version.
    pub since_time: String,
    /// By trigger resource, the resourceVersion at which the policy last changed.
    pub edited: BTreeMap<String, u64>,
    /// Whether its `data` objects go when it does.
    pub deletes_data: bool,
    pub deletes_clones: bool,
}

/// The key of a trigger resource in a [`RuleRecord`].
pub fn resource_key(resource: &Resource) -> String {
    format!("{}.{}", resource.plural, resource.group).trim_end_matches('.').into()
}

/// The ledgers as stored. Only the leader writes them, so what it holds is current.
pub struct Ledgers {
    client: Client,
    namespace: String,
    held: Mutex<HashMap<PolicyId, Ledger>>,
    /// The names of those that are damaged or of a later format. They are never overwritten.
    unreadable: OnceLock<BTreeSet<String>>,
}

impl Ledgers {
    pub fn new(context: &Context) -> Self {
        // A backlog of generated objects must not hold up a policy's readiness.
        Self {
            client: context.client.paced(0.0, 0),
            namespace: context.namespace.to_string(),
            held: Mutex::default(),
            unreadable: OnceLock::new(),
        }
    }

    pub async fn load(&self) -> Result<(), Error> {
        let query = self
            .client
            .query(&Resource::config_maps())
            .namespace(&self.namespace)
            .labels(handover::LEDGER);
        let stored: Vec<Value> = query.list().try_collect().await?;
        let unreadable =
            stored.iter().filter(|it| read(it).is_none()).map(|it| object::name(it).to_owned());
        drop(self.unreadable.set(unreadable.collect()));
        *self.held.lock().await =
            stored.iter().filter_map(read).map(|ledger| (ledger.policy.clone(), ledger)).collect();
        Ok(())
    }

    pub async fn all(&self) -> Vec<Ledger> {
        self.held.lock().await.values().cloned().collect()
    }

    pub async fn get(&self, policy: &PolicyId) -> Option<Ledger> {
        self.held.lock().await.get(policy).cloned()
    }

    pub async fn record(&self, rule: &RuleId) -> Option<RuleRecord> {
        self.held.lock().await.get(&rule.policy)?.rules.get(&rule.rule).cloned()
    }

    /// Changes a ledger, which is made if need be. Returns whether that took a write.
    pub async fn edit(
        &self,
        policy: &PolicyId,
        change: impl FnOnce(&mut Ledger),
    ) -> Result<bool, Error> {
        let mut held = self.held.lock().await;
        let blank = || Ledger { format: FORMAT, policy: policy.clone(), ..Ledger::default() };
        let mut ledger = held.get(policy).cloned().unwrap_or_else(blank);
        change(&mut ledger);
        if held.get(policy) == Some(&ledger) {
            return Ok(false);
        }
        self.store(&ledger).await?;
        held.insert(policy.clone(), ledger);
        Ok(true)
    }

    /// Writes a ledger again that somebody has deleted.
    pub async fn restore(&self, name: &str) -> Result<(), Error> {
        let held = self.held.lock().await;
        match held.values().find(|ledger| ledger.policy.ledger() == name) {
            Some(ledger) => self.store(ledger).await,
            None => Ok(()),
        }
    }

    pub async fn remove(&self, policy: &PolicyId) -> Result<(), Error> {
        let mut held = self.held.lock().await;
        self.client.delete(&self.path(policy), &Value::Null, None).await?;
        held.remove(policy);
        Ok(())
    }

    fn path(&self, policy: &PolicyId) -> String {
        Resource::config_maps().path(&self.namespace, &policy.ledger())
    }

    async fn store(&self, ledger: &Ledger) -> Result<(), Error> {
        let name = ledger.policy.ledger();
        if self.unreadable.get().is_some_and(|names| names.contains(&name)) {
            return Err(Error::Transport(format!(
                "the ConfigMap {name} cannot be read; delete it and restart the controller to start afresh"
            )));
        }
        let notes = [(handover::IN_FORCE, &ledger.revision)]
            .into_iter()
            .chain(ledger.fault.iter().map(|it| (handover::FAULT, it)));
        let config_map = json!({
            "apiVersion": "v1", "kind": "ConfigMap",
            "metadata": { "name": name, "labels": { handover::LEDGER: "true" }, "annotations": notes.collect::<BTreeMap<_, _>>() },
            "data": { KEY: json!(ledger).to_string() },
        });
        self.client.apply(&self.path(&ledger.policy), "kanon", &config_map).await.map(drop)
    }
}

/// Nothing is deleted on the word of a ledger that cannot be read.
fn read(config_map: &Value) -> Option<Ledger> {
    let ledger = serde_json::from_str::<Ledger>(config_map.get("data")?.get(KEY)?.as_str()?).ok();
    ledger.filter(|it| it.format == FORMAT && it.policy.ledger() == object::name(config_map))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_is_read_whole() {
        let text = r#"{"format":1,"kinds":[["v1","Secret"]],"policy":{"kind":"Policy","name":"p","namespace":"a"},
            "revision":"u/2","uid":"u","rules":{"r":{"deletesClones":false,"deletesData":true,
            "edited":{"services":9},"since":{"services":7},"sinceTime":"2030-01-01T00:00:00Z"}}}"#;
        let name =
            PolicyId { kind: "Policy".into(), namespace: "a".into(), name: "p".into() }.ledger();
        let ledger = read(&json!({ "metadata": { "name": name }, "data": { KEY: text } })).unwrap();
        assert_eq!(json!(ledger), serde_json::from_str::<Value>(text).unwrap());
    }
}
