//! Brings one resource's report up to date.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use cluster::{Context, Error, Scope, metrics::Counter, object, outcomes, reports};
use policy_model::{Evaluation, Gvr, ObjectRef, Request};
use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc, watch};

use crate::{
    flags::Flags,
    handover,
    index::Index,
    jobs::{Job, Jobs, Task},
    plan::{self, Origin, Plan},
    report::{self, Fingerprint, Format, RuleKey},
};

static RECONCILED: Counter = Counter::new("kyverno_controller_reconcile", "Jobs done");
static REQUEUED: Counter = Counter::new("kyverno_controller_requeue", "Jobs put off");
static DROPPED: Counter = Counter::new("kyverno_controller_drop", "Jobs left to the next scan");
const CONTROLLER: [(&str, &str); 1] = [("controller_name", "background-scan-controller")];

const LOOKUP_TIME: Duration = Duration::from_secs(30);
pub const AFTER_ERROR: Duration = Duration::from_secs(5);

/// The memory for the large objects that workers read by name. A larger one is worked on alone.
pub const READ_BYTES: usize = 8 << 20;
/// The number of workers is bound enough for objects up to this size.
const SMALL: usize = 256 << 10;

pub struct Worker {
    pub context: Context,
    pub flags: Arc<Flags>,
    pub format: Format,
    pub index: Index,
    /// What is left of [`READ_BYTES`].
    pub room: Semaphore,
    pub plan: watch::Receiver<Arc<Plan>>,
    /// Jobs to be done again after a time.
    pub later: mpsc::Sender<(Duration, Job)>,
}

/// An object, and the permit that stands for its memory.
type Held<'a> = (Value, Option<SemaphorePermit<'a>>);

/// What evaluating a resource showed.
#[derive(Default)]
struct Findings {
    /// Whether `results` has those of every scanned rule that matches.
    scanned: bool,
    results: Vec<Value>,
    /// Rules with a result from admission that no longer match.
    unmatched: Vec<RuleKey>,
}

impl Findings {
    /// Whether a stored result of this rule stays, where there is no new one.
    fn keeps(&self, plan: &Plan, rule: RuleKey) -> bool {
        match plan.origin(rule) {
            Some(Origin::Scan) => !self.scanned,
            Some(Origin::Admission) => !self.unmatched.contains(&rule),
            None => false,
        }
    }
}

impl Worker {
    pub async fn work(self: Arc<Self>, queue: Arc<Jobs>) {
        loop {
            let (place, jobs) = queue.next().await;
            for (job, _place) in jobs {
                self.run(job).await;
            }
            queue.finish(&place);
        }
    }

    async fn run(&self, Job { resource, task }: Job) {
        RECONCILED.add(&CONTROLLER);
        let plan = self.plan.borrow().clone();
        let (again, task) = match task {
            Task::Scan(object, _room) => {
                (self.scan(&plan, &resource, object).await.map(|()| None), Task::Read)
            }
            Task::Read => (self.refresh(&plan, &resource, true).await.map(|()| None), Task::Read),
            Task::Refresh => (
                self.refresh(&plan, &resource, self.flags.background_scan).await.map(|()| None),
                Task::Refresh,
            ),
            Task::Merge(path) => (self.merge(&plan, &path).await, Task::Merge(path)),
        };
        let again = again.unwrap_or_else(|error| {
            // A report that is too large or invalid will be so next time too.
            let hopeless = matches!(error.code(), 400 | 413 | 422);
            if error.code() != 409 {
                tracing::warn!(%resource, %error, "cannot update a report");
            }
            (!hopeless).then_some(if error.code() == 409 {
                Duration::from_millis(200)
            } else {
                AFTER_ERROR
            })
        });
        if let Some(wait) = again {
            if self.later.try_send((wait, Job { resource, task })).is_ok() {
                &REQUEUED
            } else {
                &DROPPED
            }
            .add(&CONTROLLER);
        }
    }

    async fn scan(&self, plan: &Plan, resource: &ObjectRef, object: Value) -> Result<(), Error> {
        // Its report would only be collected again.
        if object.pointer("/metadata/deletionTimestamp").is_some()
            && self.index.fingerprints(&resource.uid).is_none()
        {
            return Ok(());
        }
        self.update(plan, resource, self.evaluate(plan, resource, object)).await
    }

    async fn refresh(&self, plan: &Plan, resource: &ObjectRef, scans: bool) -> Result<(), Error> {
        let Some(watched) = plan.watched(resource.gvk()) else {
            return self
                .update(plan, resource, Findings { scanned: true, ..Findings::default() })
                .await;
        };
        if !scans {
            return self.update(plan, resource, Findings::default()).await;
        }
        match self.fetch(&watched.resource.path(&resource.namespace, &resource.name)).await? {
            Some((object, _room)) if object::uid(&object) == resource.uid => {
                self.scan(plan, &ObjectRef::of(&object), object).await
            }
            // The garbage collector takes its report.
            _ => Ok(()),
        }
    }

    /// Returns when to look again, if some results must wait for their request or their policy to show.
    async fn merge(&self, plan: &Plan, path: &str) -> Result<Option<Duration>, Error> {
        let client = &self.context.client;
        let Some(ephemeral) = client.find(path).await? else { return Ok(None) };
        let about = handover::resource(&ephemeral);
        let results = object::items(&ephemeral, "/spec/results").iter();
        let results: Vec<_> = results
            .filter(|result| plan.origin(RuleKey::of(result)) != Some(Origin::Scan))
            .collect();
        let mut unconfirmed = results.clone();
        if let Some((stored, _room)) =
            self.read(plan, &about).await?.filter(|_| self.flags.admission_reports)
        {
            let resource = ObjectRef::of(&stored);
            let mut confirmed = Vec::new();
            unconfirmed.retain(|result| {
                let result = plan
                    .origin(RuleKey::of(result))
                    .and_then(|_| handover::confirm(result, &about, &stored));
                result.map(|result| confirmed.push(result)).is_none()
            });
            let whole = plan.watched(resource.gvk()).is_some()
                && stored.pointer("/metadata/resourceVersion").is_some();
            let mut findings =
                if whole { self.evaluate(plan, &resource, stored) } else { Findings::default() };
            confirmed.retain(|result| !findings.unmatched.contains(&RuleKey::of(result)));
            findings.results.extend(confirmed);
            self.update(plan, &resource, findings).await?;
        }
        let age = unconfirmed
            .into_iter()
            .map(|result| jiff::Timestamp::now().as_second() - handover::time(result))
            .min();
        match age.filter(|age| age.abs() < handover::GRACE && self.flags.admission_reports) {
            Some(age) => Ok(Some(Duration::from_secs(age.unsigned_abs() / 2 + 1))),
            None => client.delete(path, &ephemeral, None).await.map(|()| None),
        }
    }

    /// The stored object of this name. Of one that we may not read, it is only the identity that admission saw.
    async fn read(&self, plan: &Plan, about: &ObjectRef) -> Result<Option<Held<'_>>, Error> {
        let catalog = self.context.discovery.current();
        let kind = plan
            .watched(about.gvk())
            .map(|watched| &watched.resource)
            .or_else(|| catalog.by_kind(&about.api_version, &about.kind));
        let Some(kind) = kind.filter(|kind| plan::can_have_report(kind) && !about.name.is_empty())
        else {
            return Ok(None);
        };
        match self.fetch(&kind.path(&about.namespace, &about.name)).await {
            Err(error) if error.code() == 403 => Ok((!about.uid.is_empty()).then(|| {
                let metadata = serde_json::json!({ "namespace": about.namespace, "name": about.name, "uid": about.uid });
                (serde_json::json!({ "apiVersion": about.api_version, "kind": about.kind, "metadata": metadata }), None)
            })),
            other => other,
        }
    }

    /// Reads an object, and parses it once there is room.
    async fn fetch(&self, path: &str) -> Result<Option<Held<'_>>, Error> {
        let Some(found) = self.context.client.find_unparsed(path).await? else { return Ok(None) };
        let room = match found.weight(SMALL) {
            ..=SMALL => None,
            weight => self.room.acquire_many(weight.min(READ_BYTES) as u32).await.ok(),
        };
        Ok(Some((found.parse()?, room)))
    }

    fn evaluate(&self, plan: &Plan, resource: &ObjectRef, object: Value) -> Findings {
        let flags = &self.context.flags;
        let settings = self.context.settings.borrow().clone();
        let mut request = Request { scan: true, ..Request::create(object) };
        if let Some(watched) = plan.watched(resource.gvk()) {
            let cluster::Resource { group, version, plural, .. } = watched.resource.clone();
            request.resource = Gvr { group, version, resource: plural };
        }
        let mut candidates = plan.set.select_audits(&request);
        let hidden = !self.flags.skip_resource_filters && settings.filters(&request);
        candidates.retain(|candidate| {
            !hidden && reports::is_reported(flags, candidate.policy, candidate.rule)
        });
        let (scanned, admitted): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(reports::is_scanned);

        let (found, unmatched) =
            self.context.evaluate(&request.namespace, LOOKUP_TIME, |lookups| {
                let start = Instant::now();
                let evaluation = Evaluation::new(&request, lookups, &settings.engine);
                let found = evaluation.audit(&scanned);
                outcomes::count(&self.context.cluster, &found, &request, start.elapsed());
                // Whether a rule that reads the user still matches, only a request can show.
                let unmatched = admitted.iter().filter(|c| {
                    !c.needs.user && !c.needs.roles && evaluation.triggers(c).is_none()
                });
                (found, unmatched.map(|candidate| RuleKey::of_rule(candidate)).collect())
            });

        let known = self.index.fingerprints(&resource.uid).unwrap_or_default();
        let mut results = Vec::new();
        let mut news = Vec::new();
        for outcome in found {
            let Some(result) = reports::result(flags, &outcome) else { continue };
            if !known.contains(&Fingerprint::of(&result)) {
                news.push(outcome);
            }
            results.push(result);
        }
        outcomes::announce(
            &self.context.events,
            &settings,
            &news,
            &request,
            outcomes::Fate::Passed,
        );
        Findings { scanned: true, results, unmatched }
    }

    async fn update(
        &self,
        plan: &Plan,
        resource: &ObjectRef,
        findings: Findings,
    ) -> Result<(), Error> {
        let known = self.index.fingerprints(&resource.uid);
        let new = Fingerprint::of_all(&findings.results);
        let before = known.as_deref().unwrap_or_default();
        let stays = |old: &Fingerprint| {
            new.contains(old)
                || findings.keeps(plan, old.rule) && new.iter().all(|new| new.rule != old.rule)
        };
        if before.iter().all(stays)
            && new.iter().all(|new| before.contains(new))
            && before.is_empty() == known.is_none()
        {
            return Ok(());
        }
        if !(self.flags.policy_reports && self.flags.aggregate_reports) {
            self.index.expect(resource, &new);
            return Ok(());
        }
        let written = self.write(plan, resource, &findings, known.is_some()).await;
        if written.is_err() {
            // What is stored is now unknown, and an empty list makes the next attempt read it.
            self.index.expect(resource, &[]);
        }
        match written {
            Err(error) if error.is_gone() || error.is_namespace_terminating() => {
                self.index.forget(&resource.uid);
                Ok(())
            }
            other => other,
        }
    }

    async fn write(
        &self,
        plan: &Plan,
        resource: &ObjectRef,
        findings: &Findings,
        exists: bool,
    ) -> Result<(), Error> {
        let client = &self.context.client;
        let kind = self.format.resource(Scope::of(&resource.namespace));
        let path = kind.path(&resource.namespace, &resource.uid);
        let stored = if exists { client.find(&path).await? } else { None };
        let before = stored.as_ref().map_or(&[][..], |stored| object::items(stored, "/results"));
        let results = report::merge(before, &findings.results, |rule| findings.keeps(plan, rule));
        if results.is_empty() {
            self.index.forget(&resource.uid);
            return match &stored {
                Some(stored) => client.delete(&path, stored, None).await,
                None => Ok(()),
            };
        }
        self.index.expect(resource, &Fingerprint::of_all(&results));
        let written = match &stored {
            Some(stored)
                if results == before
                    && object::label(stored, "app.kubernetes.io/managed-by").is_some() =>
            {
                return Ok(());
            }
            Some(stored) => {
                client.replace(&path, &self.format.render(resource, Some(stored), results)).await?
            }
            None => {
                client
                    .create(
                        &kind.path(&resource.namespace, ""),
                        &self.format.render(resource, None, results),
                    )
                    .await?
            }
        };
        self.index.observe(&written);
        Ok(())
    }
}
