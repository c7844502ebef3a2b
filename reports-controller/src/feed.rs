//! Watches resources, reports, namespaces and policies, and hands the workers a job for each change.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    future::ready,
    sync::Arc,
    time::Duration,
};

use cluster::{Change, Context, Error, Policies, Resource, Scope, object, reports};
use futures::{
    StreamExt,
    stream::{self, AbortHandle, BoxStream, SelectAll},
};
use policy_model::ObjectRef;
use tokio::{
    sync::{Semaphore, mpsc, watch},
    time::{Instant, sleep, sleep_until},
};

use crate::{
    flags::Flags,
    handover,
    index::Index,
    jobs::{Intake, Job, QUEUED_BYTES, QUEUED_OF_GUEST, Task},
    plan::{Origin, Plan},
    report,
    rescans::{Rescan, Rescans},
    worker::{AFTER_ERROR, READ_BYTES, Worker},
};

/// Jobs that may wait to be done again. Further ones are left to the next scan.
const MAX_REQUEUED: usize = 10_000;
/// Policies often come many at once, and each round of scanning rewrites reports.
const GATHER: Duration = Duration::from_millis(500);
/// If the rules change in more namespaces at once, one list of the whole kind costs less.
const MOST_RESCANS: usize = 100;
const GUEST_WORKERS: usize = 2;

enum Input {
    Resource(Change),
    Report(Change),
    Ephemeral(Resource, Change),
    Namespace(Change),
    Job(Job),
    /// A scan of one namespace has ended.
    Rescanned(Rescan, Result<(), Error>),
}

/// What a new plan has scanned.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    /// The kinds whose rules have changed.
    Changes,
    Everything,
}

struct Feed {
    worker: Arc<Worker>,
    intake: Intake,
    inputs: SelectAll<BoxStream<'static, Input>>,
    plan: watch::Sender<Arc<Plan>>,
    watches: BTreeMap<(String, String), AbortHandle>,
    ephemerals: Vec<AbortHandle>,
    rescans: Rescans,
    /// A hash of each namespace's labels.
    namespaces: HashMap<String, u32>,
}

/// The leader's work. Dropping the future ends it all.
pub async fn run(context: Context, flags: Arc<Flags>, mut policies: Policies) {
    let format = flags.format();
    let (workers, queued_bytes) = match context.guest {
        Some(_) => (GUEST_WORKERS, QUEUED_OF_GUEST),
        None => (flags.workers(), QUEUED_BYTES),
    };
    let (plan, current) = watch::channel(Arc::default());
    let (later, mut requeued) = mpsc::channel(MAX_REQUEUED);
    let worker = Arc::new(Worker {
        context: context.clone(),
        flags: flags.clone(),
        format,
        index: Index::default(),
        room: Semaphore::new(READ_BYTES),
        plan: current,
        later,
    });
    let intake = Intake::new(workers, queued_bytes);
    let start = |_| context.tasks.scoped("a worker", worker.clone().work(intake.jobs.clone()));
    let _workers: Vec<_> = (0..workers).map(start).collect();
    let mut feed = Feed {
        worker,
        intake,
        inputs: SelectAll::new(),
        plan,
        watches: BTreeMap::new(),
        ephemerals: Vec::new(),
        rescans: Rescans::default(),
        namespaces: HashMap::new(),
    };
    if flags.policy_reports && flags.aggregate_reports {
        feed.load_reports().await;
    }
    let retries = stream::poll_fn(move |task| requeued.poll_recv(task)).map(async |(wait, job)| {
        sleep(wait).await;
        Input::Job(job)
    });
    feed.add(retries.buffer_unordered(MAX_REQUEUED));
    feed.add(
        context.client.query(&Resource::namespaces()).metadata_only().watch().map(Input::Namespace),
    );

    let mut catalogs = context.discovery.subscribe();
    let mut settings = context.settings.clone();
    let mut replan = None;
    // Under the empty plan, a report that changed would be deleted.
    let snapshot = policies.borrow_and_update().clone();
    feed.follow(
        Plan::new(&snapshot, &catalogs.borrow_and_update(), &context.flags),
        Extent::Everything,
    );
    drop(snapshot);
    let mut rescan = Instant::now() + flags.background_scan_interval;
    loop {
        tokio::select! {
            Some(input) = feed.inputs.next() => feed.take(input).await,
            Ok(()) = policies.changed() => { replan.get_or_insert(Instant::now() + GATHER); }
            Ok(()) = catalogs.changed() => { replan.get_or_insert(Instant::now() + GATHER); }
            Ok(()) = settings.changed() => rescan = Instant::now(),
            () = sleep_until(replan.unwrap_or(rescan).min(rescan)) => {
                let extent = if rescan <= Instant::now() { Extent::Everything } else { Extent::Changes };
                let snapshot = policies.borrow_and_update().clone();
                feed.follow(Plan::new(&snapshot, &catalogs.borrow_and_update(), &context.flags), extent);
                replan = None;
                if extent == Extent::Everything {
                    rescan = Instant::now() + flags.background_scan_interval;
                }
            }
        }
    }
}

impl Feed {
    fn add(&mut self, inputs: impl stream::Stream<Item = Input> + Send + 'static) -> AbortHandle {
        let (inputs, handle) = stream::abortable(inputs);
        self.inputs.push(inputs.boxed());
        handle
    }

    /// Reads the stored reports before anything is scanned, so that a restart writes nothing.
    async fn load_reports(&mut self) {
        for scope in Scope::ALL {
            let reports =
                self.worker.context.client.watch_resource(&self.worker.format.resource(scope), "");
            let mut changes = reports.labels(report::MANAGED).json();
            while let Some(change) = changes.next().await {
                match change {
                    Change::Applied(report) => _ = self.worker.index.observe(&report),
                    Change::Listed | Change::Failed(Error::TooMany(_)) => break,
                    Change::Deleted(report) => _ = self.worker.index.forget(&report.name),
                    Change::Failed(_) => {}
                }
            }
            self.add(changes.map(Input::Report));
        }
    }

    /// Takes up a new plan. Starting a kind's watch afresh is what scans it.
    fn follow(&mut self, plan: Plan, extent: Extent) {
        let everything = extent == Extent::Everything;
        let plan = Arc::new(plan);
        let worker = self.worker.clone();
        let scans = worker.flags.background_scan;
        let earlier = self.plan.send_replace(plan.clone());
        self.watches
            .extract_if(.., |key, _| !plan.kinds.contains_key(key))
            .for_each(|(_, it)| it.abort());
        for (key, watched) in &plan.kinds {
            let before = earlier.kinds.get(key);
            // A tenant's policy or exception must not start everyone's scan afresh.
            let namespaces = match scans {
                true if everything => None,
                true => before.and_then(|it| watched.changed_since(it)),
                false => {
                    before.filter(|it| it.resource == watched.resource).map(|_| BTreeSet::new())
                }
            };
            match namespaces.filter(|namespaces| namespaces.len() <= MOST_RESCANS) {
                Some(namespaces) => namespaces
                    .iter()
                    .for_each(|it| self.rescan(&watched.resource, it, Duration::ZERO)),
                None => self.watches.remove(key).into_iter().for_each(|it| it.abort()),
            }
            if !self.watches.contains_key(key) {
                let changes = worker.context.client.query(&watched.resource).watch();
                let changes =
                    changes.skip_while(move |change| ready(!scans && !change.ends_list()));
                let handle = self.add(changes.map(Input::Resource));
                self.watches.insert(key.clone(), handle);
            }
        }
        // Reports that hold a result which must go, and that no scan will visit.
        let stale = worker.index.select(|resource, fingerprints| {
            let watched = plan.watched(resource.gvk()).is_some();
            let goes = |origin: Option<Origin>| {
                origin.is_none_or(|origin| origin == Origin::Scan && !watched)
            };
            !(watched && scans)
                && fingerprints.iter().any(|fingerprint| goes(plan.origin(fingerprint.rule)))
        });
        self.add(
            stream::iter(stale).map(|resource| Input::Job(Job { resource, task: Task::Refresh })),
        );
        if everything {
            self.ephemerals.drain(..).for_each(|handle| handle.abort());
            for kind in Scope::ALL.map(reports::ephemeral) {
                let changes = worker.context.discovery.watch_if_served(&kind);
                let handle =
                    self.add(changes.map(move |change| Input::Ephemeral(kind.clone(), change)));
                self.ephemerals.push(handle);
            }
        }
    }

    async fn take(&mut self, input: Input) {
        let index = &self.worker.index;
        let refresh = |resource| Job { resource, task: Task::Refresh };
        let job = match input {
            Input::Job(job) => Some(job),
            Input::Resource(Change::Applied(object)) => return self.intake.scan(object).await,
            Input::Resource(Change::Deleted(object)) => index.forget(&object.uid).and(None),
            Input::Report(Change::Applied(report)) => index.observe(&report).map(refresh),
            Input::Report(Change::Deleted(report)) => index.forget(&report.name).map(refresh),
            Input::Ephemeral(kind, Change::Applied(report)) => {
                let path = kind.path(object::namespace(&report), object::name(&report));
                Some(Job { resource: handover::resource(&report), task: Task::Merge(path) })
            }
            Input::Namespace(Change::Applied(namespace)) => {
                let labels = report::hash(namespace.pointer("/metadata/labels"));
                if self
                    .namespaces
                    .insert(object::name(&namespace).into(), labels)
                    .is_some_and(|old| old != labels)
                {
                    let plan = self.plan.borrow().clone();
                    for kind in plan.kinds.values().filter(|kind| kind.reads_namespace) {
                        // The engine's look-ups learn of the labels through a watch of their own.
                        self.rescan(&kind.resource, object::name(&namespace), GATHER);
                    }
                }
                None
            }
            Input::Namespace(Change::Deleted(namespace)) => {
                self.namespaces.remove(&namespace.name).and(None)
            }
            Input::Rescanned(Rescan { resource, namespace, .. }, result) => {
                // After a refusal the kind's own watch fails as well, and scans all of it once it can.
                if result.is_err_and(|error| !matches!(error.code(), 403 | 404)) {
                    self.rescan(&resource, &namespace, AFTER_ERROR);
                }
                self.rescans.finish(resource).into_iter().for_each(|next| self.start_rescan(next));
                None
            }
            _ => None,
        };
        if let Some(job) = job {
            self.intake.add(job).await;
        }
    }

    /// Queues a scan of one kind in a namespace whose labels, policies or exceptions have changed.
    fn rescan(&mut self, resource: &Resource, namespace: &str, delay: Duration) {
        if self.worker.flags.background_scan && resource.namespaced {
            self.rescans
                .add(resource, namespace, delay)
                .into_iter()
                .for_each(|it| self.start_rescan(it));
        }
    }

    fn start_rescan(&mut self, rescan: Rescan) {
        let query = self.worker.context.client.query(&rescan.resource);
        // By name, not by content: the kind's own watch may already have brought a newer version.
        let objects = query.namespace(&rescan.namespace).metadata_only().list();
        self.add(async_stream::stream! {
            sleep_until(rescan.due).await;
            let mut result = Ok(());
            for await object in objects {
                match object {
                    Ok(it) => yield Input::Job(Job { resource: ObjectRef::of(&it), task: Task::Refresh }),
                    Err(error) => result = Err(error),
                }
            }
            yield Input::Rescanned(rescan, result);
        });
    }
}
