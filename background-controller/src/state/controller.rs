//! What the tasks of one term as leader share.

use std::{
    collections::{HashMap, HashSet},
    ops::BitOr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use cluster::{Context, Queue, Resource, reports::Reporter};
use futures::TryStreamExt;
use plan::{Cause, Demand, Engine, Failure, FailureKind, RuleId, Unit, copies};
use policy_model::{Evaluation, Exposure, ObjectRef, Policy, PolicyKind, Request, expr::Moment};
use serde_json::Value;
use tokio::sync::{Notify, watch};

use super::{
    backlog, exceptions::Exceptions, index::Index, ledger::Ledgers, problems::Problems, room::Room,
    rules::Rules, sealing::Sealing,
};
use crate::flags::Flags;

/// How long the look-ups of one evaluation may take.
const LOOKUP_TIME: Duration = Duration::from_secs(120);

const GUEST_WORKERS: usize = 4;

pub struct Controller {
    pub context: Context,
    pub flags: Arc<Flags>,
    pub workers: usize,
    pub reporter: Reporter,
    pub rules: watch::Sender<Arc<Rules>>,
    /// Rules that must not act as they stand, since an edit is being taken up.
    pub edited: watch::Sender<HashSet<Arc<RuleId>>>,
    pub exceptions: Exceptions,
    pub ledgers: Ledgers,
    pub sealing: Sealing,
    /// For each resource of triggers, whether its resourceVersions and those of UpdateRequests come from one counter.
    pub shared_counters: tokio::sync::Mutex<HashMap<Resource, bool>>,
    /// Whether the index may hold only some of the UpdateRequests.
    pub is_listing_requests: watch::Sender<bool>,
    pub queue: Queue<Unit, Cause>,
    pub room: Room,
    /// Wakes the supervisor, when a kind needs a watch or a ledger may be finished with.
    pub review: Notify,
    pub problems: Problems,
    pub backlog: backlog::Share,
    /// Held from counting a namespace's saved copies until the next is stored.
    pub saving_copy: tokio::sync::Mutex<()>,
    index: Mutex<Index>,
}

impl Controller {
    pub fn new(
        context: Context,
        flags: Arc<Flags>,
        reporter: Reporter,
        sealing: Sealing,
        exceptions: Exceptions,
    ) -> Arc<Self> {
        let workers =
            if context.guest.is_some() { GUEST_WORKERS } else { flags.gen_workers.into() };
        Arc::new(Self {
            ledgers: Ledgers::new(&context),
            workers,
            queue: Queue::new(workers, |it| &it.trigger.namespace, BitOr::bitor),
            context,
            flags,
            reporter,
            sealing,
            exceptions,
            shared_counters: Default::default(),
            problems: Problems::default(),
            backlog: backlog::Share::default(),
            saving_copy: Default::default(),
            rules: watch::Sender::default(),
            edited: watch::Sender::default(),
            is_listing_requests: watch::Sender::default(),
            room: Room::default(),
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

    /// Evaluates for a trigger in this namespace.
    pub fn with_engine<T>(&self, namespace: &str, run: impl FnOnce(&Engine<'_>) -> T) -> T {
        let settings = self.context.settings.borrow().clone();
        self.context.evaluate(namespace, LOOKUP_TIME, |lookups| {
            run(&Engine {
                lookups,
                config: &settings.engine,
                key: &self.sealing.key,
                filters: &|it| settings.filters(it),
            })
        })
    }

    /// Also tells whether what was rendered may hold values of Secrets.
    pub fn evaluate<T>(
        &self,
        request: &Request,
        moment: &Moment,
        run: impl FnOnce(&Evaluation<'_>) -> T,
    ) -> (T, Exposure) {
        self.with_engine(&request.namespace, |engine| {
            let evaluation = engine.evaluation(request);
            (moment.replay(|| run(&evaluation)), evaluation.exposure())
        })
    }

    pub fn resource(&self, object: &ObjectRef) -> Result<Resource, Failure> {
        let found = self.context.discovery.current().of_object(object).cloned();
        found.ok_or_else(|| {
            FailureKind::Lasting.because(format!("the kind {} is not served", object.gvk()))
        })
    }

    /// An uncached read. `None` is proof that the object does not exist. A heavy one gives
    /// [a stand-in](cluster::object::unreadable).
    pub async fn read(&self, object: &ObjectRef) -> Result<Option<Value>, Failure> {
        let path = self.resource(object)?.path(&object.namespace, &object.name);
        Ok(self.context.client.find_bounded(&path).await?)
    }

    /// Whether uncached reads show that a rule or its policy has been removed, or left this cluster.
    pub async fn is_retired(&self, rule: &RuleId) -> Result<bool, Failure> {
        let Some(kind) = PolicyKind::ALL.iter().find(|kind| kind.kind == rule.policy.kind) else {
            let kind = &rule.policy.kind;
            return Err(FailureKind::Lasting
                .because(format!("{kind} is not a kind of policy that this version knows")));
        };
        let Some(cluster) = cluster::guests::reread(&self.context).await? else { return Ok(false) };
        let client = &self.context.home.client;
        let path = Resource::from(kind).path(&rule.policy.namespace, &rule.policy.name);
        if let Some(policy) = client.find(&path).await? {
            let has_left = Policy::stays_out_of(&policy, &cluster);
            return Ok(has_left || Demand::is_removed(rule, Some(&policy), None));
        }
        let path = format!(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{}.{}",
            kind.plural, kind.group
        );
        Ok(Demand::is_removed(rule, None, Some(&client.get(&path).await?)))
    }

    /// The metadata of the saved copies of one namespace's objects, or of all of a guest's.
    pub async fn copies_of(&self, namespace: &str) -> Result<Vec<Value>, Failure> {
        let guest = self.context.cluster.guest();
        let selector =
            guest.map_or_else(|| copies::selector(Some(namespace)), copies::selector_of_guest);
        let mut parts = Vec::new();
        for resource in [Resource::config_maps(), Resource::secrets()] {
            let query =
                self.context.home.client.query(&resource).namespace(&self.context.namespace);
            let listed = query.labels(&selector).metadata_only().list();
            parts.extend(listed.try_collect::<Vec<_>>().await?);
        }
        Ok(parts)
    }
}
