//! What the tasks of one term as leader share.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use cluster::{Context, Error, Resource, handover::RuleId, reports::Reporter};
use policy_model::{Evaluation, ObjectRef, Request};
use serde_json::Value;
use tokio::sync::{Notify, watch};

use crate::{Flags, index::Index, ledger::Ledgers, plan::Plan, queue::Queue};

/// How long the look-ups of one evaluation may take.
const LOOKUP_TIME: Duration = Duration::from_secs(120);

pub struct Controller {
    pub context: Context,
    pub flags: Arc<Flags>,
    pub reporter: Reporter,
    pub plan: watch::Sender<Arc<Plan>>,
    /// Rules that must not act as the plan has them, since the next one is being taken up.
    pub edited: watch::Sender<HashSet<Arc<RuleId>>>,
    pub ledgers: Ledgers,
    pub queue: Queue,
    /// Wakes the supervisor, when a kind needs a watch or a ledger may be finished with.
    pub review: Notify,
    index: Mutex<Index>,
}

/// Why a piece of work has to be tried again.
#[derive(Clone, Debug)]
pub struct Failure {
    pub message: String,
    /// The cause lies with the moment, not with the rule or its objects.
    pub passing: bool,
}

impl Failure {
    /// An API server's complaint may quote what a rule took from a Secret.
    pub fn without(mut self, secrets: &policy_model::Secrets) -> Self {
        secrets.hide(&mut self.message);
        self
    }

    pub fn lasting(message: impl Into<String>) -> Self {
        Self { message: message.into(), passing: false }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { passing: matches!(error.code(), 0 | 409 | 429 | 500..), message: error.to_string() }
    }
}

impl Controller {
    pub fn new(context: Context, flags: Arc<Flags>, reporter: Reporter) -> Arc<Self> {
        Arc::new(Self {
            ledgers: Ledgers::new(&context),
            context,
            flags,
            reporter,
            plan: watch::Sender::default(),
            edited: watch::Sender::default(),
            queue: Queue::default(),
            review: Notify::new(),
            index: Mutex::default(),
        })
    }

    pub fn index(&self) -> MutexGuard<'_, Index> {
        self.index.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn plan(&self) -> Arc<Plan> {
        self.plan.borrow().clone()
    }

    pub fn evaluate<T>(&self, request: &Request, run: impl FnOnce(&Evaluation<'_>) -> T) -> T {
        let (lookups, settings) =
            (self.context.sources.within(LOOKUP_TIME), self.context.settings.borrow().clone());
        run(&Evaluation::new(request, &lookups, &settings.engine))
    }

    /// The resource of an object: in the version named, or in the best one if that is no longer served.
    pub fn resource(&self, object: &ObjectRef) -> Result<Resource, Failure> {
        let (catalog, gvk) = (self.context.discovery.current(), object.gvk());
        let of_group = || {
            catalog
                .resources
                .iter()
                .find(|it| it.group == gvk.group && it.kind == gvk.kind && !it.plural.contains('/'))
        };
        let found = catalog.by_kind(&object.api_version, &object.kind).or_else(of_group);
        found.cloned().ok_or_else(|| Failure::lasting(format!("the kind {gvk} is not served")))
    }

    pub fn path(&self, object: &ObjectRef) -> Result<String, Failure> {
        Ok(self.resource(object)?.path(&object.namespace, &object.name))
    }

    /// An uncached read. `None` is proof that the object does not exist.
    pub async fn read(&self, object: &ObjectRef) -> Result<Option<Value>, Failure> {
        Ok(self.context.client.find(&self.path(object)?).await?)
    }
}
