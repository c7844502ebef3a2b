//! Keeps the ledgers: one ConfigMap for each policy.

use std::{
    collections::{BTreeSet, HashMap},
    sync::OnceLock,
};

use cluster::{Client, Context, Error, Resource, object};
use futures::TryStreamExt;
use plan::{Ledger, PolicyId, RuleId, RuleRecord};
use serde_json::Value;
use tokio::sync::Mutex;

/// The ledgers as stored. Only the leader writes them, so what it holds is current.
pub struct Ledgers {
    client: Client,
    context: Context,
    held: Mutex<HashMap<PolicyId, Ledger>>,
    /// The names of those that are damaged or of a later format. They are never overwritten.
    unreadable: OnceLock<BTreeSet<String>>,
}

impl Ledgers {
    pub fn new(context: &Context) -> Self {
        // A backlog of generated objects must not hold up a policy's readiness.
        Self {
            client: context.home.client.unpaced(),
            context: context.clone(),
            held: Mutex::default(),
            unreadable: OnceLock::new(),
        }
    }

    pub fn selector(&self) -> String {
        format!("{},{}", plan::ledger::LABEL, self.context.own_selector())
    }

    pub async fn load(&self) -> Result<(), Error> {
        let query = self
            .client
            .query(&Resource::config_maps())
            .namespace(&self.context.namespace)
            .labels(&self.selector());
        let stored: Vec<Value> = query.list().try_collect().await?;
        let unreadable = stored
            .iter()
            .filter(|it| Ledger::read(it).is_none())
            .map(|it| object::name(it).to_owned());
        drop(self.unreadable.set(unreadable.collect()));
        *self.held.lock().await = stored
            .iter()
            .filter_map(Ledger::read)
            .filter(|ledger| ledger.cluster.as_deref() == self.context.cluster.guest())
            .map(|ledger| (ledger.policy.clone(), ledger))
            .collect();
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

    pub async fn kinds(&self, policy: &PolicyId) -> BTreeSet<(String, String)> {
        self.held.lock().await.get(policy).map(|it| it.kinds.clone()).unwrap_or_default()
    }

    /// Changes a ledger, unless it has been removed.
    pub async fn amend(
        &self,
        policy: &PolicyId,
        change: impl FnOnce(&mut Ledger),
    ) -> Result<bool, Error> {
        self.change(policy, None, change).await
    }

    /// Changes a ledger, which is made if need be. Returns whether that took a write.
    pub async fn edit(
        &self,
        policy: &PolicyId,
        change: impl FnOnce(&mut Ledger),
    ) -> Result<bool, Error> {
        let mut blank = Ledger::new(policy.clone());
        blank.cluster = self.context.cluster.guest().map(String::from);
        self.change(policy, Some(blank), change).await
    }

    async fn change(
        &self,
        policy: &PolicyId,
        blank: Option<Ledger>,
        change: impl FnOnce(&mut Ledger),
    ) -> Result<bool, Error> {
        let mut held = self.held.lock().await;
        let Some(mut ledger) = held.get(policy).cloned().or(blank) else { return Ok(false) };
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
        match held.values().find(|ledger| ledger.name() == name) {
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
        Resource::config_maps()
            .path(&self.context.namespace, &policy.ledger(self.context.cluster.guest()))
    }

    async fn store(&self, ledger: &Ledger) -> Result<(), Error> {
        let name = ledger.name();
        if self.unreadable.get().is_some_and(|names| names.contains(&name)) {
            return Err(Error::Withheld(format!(
                "the ConfigMap {name} cannot be read; delete it and restart the controller to start afresh"
            )));
        }
        self.client
            .apply(&self.path(&ledger.policy), "kanon", &self.context.as_own(ledger.config_map()))
            .await
            .map(drop)
    }
}
