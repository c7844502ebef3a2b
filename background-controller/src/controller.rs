//! What the tasks of one term as leader share.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use cluster::{Context, Resource, reports::Reporter};
use plan::{Engine, Failure, Nature, RuleId};
use policy_model::{Evaluation, Exposure, ObjectRef, Request, expr::Moment};
use serde_json::Value;
use tokio::sync::{Notify, watch};

use crate::{
    Flags, evidence::Counters, index::Index, key::Sealing, ledger::Ledgers, problems::Problems,
    queue::Queue, rules::Rules,
};

/// How long the look-ups of one evaluation may take.
const LOOKUP_TIME: Duration = Duration::from_secs(120);

pub struct Controller {
    pub context: Context,
    pub flags: Arc<Flags>,
    pub reporter: Reporter,
    pub rules: watch::Sender<Arc<Rules>>,
    /// Rules that must not act as they stand, since an edit is being taken up.
    pub edited: watch::Sender<HashSet<Arc<RuleId>>>,
    pub ledgers: Ledgers,
    pub sealing: Sealing,
    pub counters: Counters,
    pub queue: Queue,
    /// Wakes the supervisor, when a kind needs a watch or a ledger may be finished with.
    pub review: Notify,
    pub problems: Problems,
    /// Held from counting a namespace's saved copies until the next is stored.
    pub shelving: tokio::sync::Mutex<()>,
    index: Mutex<Index>,
}

impl Controller {
    pub fn new(
        context: Context,
        flags: Arc<Flags>,
        reporter: Reporter,
        sealing: Sealing,
    ) -> Arc<Self> {
        Arc::new(Self {
            ledgers: Ledgers::new(&context),
            context,
            flags,
            reporter,
            sealing,
            counters: Counters::default(),
            problems: Problems::default(),
            shelving: Default::default(),
            rules: watch::Sender::default(),
            edited: watch::Sender::default(),
            queue: Queue::default(),
            review: Notify::new(),
            index: Mutex::default(),
        })
    }

    pub fn index(&self) -> MutexGuard<'_, Index> {
        self.index.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn rules(&self) -> Arc<Rules> {
        self.rules.borrow().clone()
    }

    pub fn with_engine<T>(&self, run: impl FnOnce(&Engine<'_>) -> T) -> T {
        let lookups = &self.context.sources.within(LOOKUP_TIME);
        let settings = self.context.settings.borrow().clone();
        run(&Engine {
            lookups,
            config: &settings.engine,
            key: &self.sealing.key,
            filters: &|it| settings.filters(it),
        })
    }

    /// Also tells whether what was rendered may hold values of Secrets.
    pub fn evaluate<T>(
        &self,
        request: &Request,
        moment: &Moment,
        run: impl FnOnce(&Evaluation<'_>) -> T,
    ) -> (T, Exposure) {
        self.with_engine(|engine| {
            let evaluation = engine.evaluation(request);
            (moment.replay(|| run(&evaluation)), evaluation.exposure())
        })
    }

    pub fn resource(&self, object: &ObjectRef) -> Result<Resource, Failure> {
        let found = self.context.discovery.current().of_object(object).cloned();
        found.ok_or_else(|| {
            Nature::Lasting.because(format!("the kind {} is not served", object.gvk()))
        })
    }

    /// An uncached read. `None` is proof that the object does not exist.
    pub async fn read(&self, object: &ObjectRef) -> Result<Option<Value>, Failure> {
        let path = self.resource(object)?.path(&object.namespace, &object.name);
        Ok(self.context.client.find(&path).await?)
    }
}
