//! Takes policies up, and keeps running the watches and workers that they call for.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use cluster::{Backoff, Catalog, Error, Guest, Policies, Resource, Snapshot, Task, object};
use jiff::{SignedDuration, Timestamp};
use plan::{Cause, PolicyId, RuleId, RuleRecord, ledger::resource_key};
use policy_model::{Candidate, ObjectRef};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use crate::{
    observe::{self, Subject},
    reconcile,
    state::{Controller, Facts, Rules, problems},
};

/// How soon what failed or is unfinished is looked at again.
const RETRY: Duration = Duration::from_secs(2);
/// Long enough for a new leader to take over.
const JUST_NOW: SignedDuration = SignedDuration::from_secs(30);

/// Dropping it ends every task of the term.
struct Supervisor {
    controller: Arc<Controller>,
    workers: Vec<Task>,
    /// Each watch, and whether it has listed in full.
    watches: HashMap<Subject, (Task, watch::Receiver<bool>)>,
    /// For each rule, what its triggers were last gone through for.
    scans: HashMap<Arc<RuleId>, (String, Task)>,
    /// Whether the rules have been published before, so that a change in them was witnessed.
    started: bool,
}

/// Why the supervisor goes through the rules.
#[derive(Clone, Copy, PartialEq)]
enum Reason {
    Change,
    /// `--backgroundScanInterval` has passed.
    Sweep,
}

pub async fn run(controller: Arc<Controller>, mut policies: Policies) {
    let mut backoff = Backoff::default();
    while let Err(error) = controller.ledgers.load().await {
        tracing::warn!(%error, "cannot read the ledgers; retrying");
        backoff.wait().await;
    }
    // A guest that has no work costs no watch. Its kinds must be known before any counts as gone.
    if controller.context.guest.is_some() && controller.ledgers.all().await.is_empty() {
        let has_work =
            |it: &Arc<Snapshot>| it.set.rules().any(|it| plan::is_background(it.rule.action()));
        drop(policies.wait_for(has_work).await);
    }
    controller.context.discovery.known().await;
    let mut catalog = controller.context.discovery.subscribe();
    let interval = controller.flags.background_scan_interval.max(Duration::from_secs(1));
    let mut sweep = Instant::now() + interval;
    let mut supervisor = Supervisor {
        controller: controller.clone(),
        workers: Vec::new(),
        watches: HashMap::new(),
        scans: HashMap::new(),
        started: false,
    };
    loop {
        let snapshot = policies.borrow_and_update().clone();
        let served = catalog.borrow_and_update().clone();
        let reason = if sweep <= Instant::now() { Reason::Sweep } else { Reason::Change };
        if reason == Reason::Sweep {
            sweep = Instant::now() + interval;
        }
        let settled = supervisor.pass(Rules::new(snapshot, &served), &served, reason).await;
        tokio::select! {
            Ok(()) = policies.changed() => {}
            Ok(()) = catalog.changed() => {}
            () = controller.review.notified() => {}
            () = sleep_until(if settled { sweep } else { Instant::now() + RETRY }) => {}
        }
    }
}

impl Supervisor {
    /// Returns whether nothing is left to try again.
    async fn pass(&mut self, mut rules: Rules, catalog: &Catalog, reason: Reason) -> bool {
        let sweeping = reason == Reason::Sweep;
        let controller = self.controller.clone();
        let mut settled = true;
        let edited = controller.rules().edited_in(&rules);
        let failing = controller.problems.take(|rule| edited.contains(rule));
        controller.room.retain(|rule| rules.contains(rule) && !edited.contains(rule));
        controller.edited.send_replace(edited);
        let policies: BTreeSet<PolicyId> =
            rules.entries.keys().map(|rule| rule.policy.clone()).collect();
        for policy in &policies {
            match self.activate(&rules, policy).await {
                Ok(mut records) => {
                    (rules.entries.iter_mut().filter(|(id, _)| id.policy == *policy))
                        .for_each(|(id, entry)| entry.record = records.remove(&id.rule))
                }
                Err(fault) => {
                    let fault = fault.to_string();
                    tracing::warn!(
                        policy = policy.name,
                        fault,
                        "cannot take a policy up; retrying"
                    );
                    drop(
                        controller.ledgers.edit(policy, |ledger| ledger.fault = Some(fault)).await,
                    );
                    settled = false;
                }
            }
        }
        let rules = Arc::new(rules);
        let before = controller.rules.send_replace(rules.clone());
        controller.edited.send_replace(HashSet::new());
        let removed = controller
            .index()
            .units(|unit, _| before.contains(&unit.rule) && !rules.contains(&unit.rule));
        removed.into_iter().for_each(|unit| controller.queue.add(unit, Cause::WITNESSED));
        failing.into_iter().for_each(|unit| controller.queue.add(unit, Cause::default()));
        if sweeping {
            let all = controller.index().units(|_, _| true);
            all.into_iter().for_each(|unit| controller.queue.add(unit, Cause::RENDER));
        }
        self.keep_watches(&rules).await;
        self.scan(&rules, reason);
        if !std::mem::replace(&mut self.started, true) {
            let shared = controller.clone();
            let tasks = &controller.context.tasks;
            let publish = async move { problems::publish(&shared.problems, &shared.ledgers).await };
            self.workers.push(tasks.scoped("policies' problems", publish));
            for _ in 0..controller.workers {
                self.workers.push(tasks.scoped("a worker", reconcile::work(controller.clone())));
            }
        }
        self.close_ledgers(&rules, catalog).await && settled
    }

    /// Writes the ledger for the policy's revision, which is what makes it Ready.
    async fn activate(
        &self,
        rules: &Rules,
        id: &PolicyId,
    ) -> Result<BTreeMap<String, RuleRecord>, ActivationError> {
        let own: Vec<_> = (rules.entries.iter().filter(|(rule, _)| rule.policy == *id))
            .filter_map(|(_, entry)| Some((rules.candidate(entry)?, entry.triggers.as_slice())))
            .collect();
        let Some(policy) = own.first().map(|(candidate, _)| candidate.policy) else {
            return Ok(BTreeMap::new());
        };
        let old = self.controller.ledgers.get(id).await.unwrap_or_default();
        let revision = plan::revision(policy);
        let uid = &policy.reference().uid;
        if old.revision == revision {
            return Ok(old.rules);
        }
        // Triggers that came with a new policy, before we saw it, are not from before it.
        let stored = rules
            .snapshot
            .stored
            .iter()
            .find(|stored| stored.reference.uid == *uid && stored.generation == 1);
        let created = stored.map(|stored| {
            object::text(&stored.document(), "/metadata/creationTimestamp").to_owned()
        });
        let since_time = match &self.controller.context.guest {
            Some(guest) => arrival(guest, created.as_deref()),
            None => created,
        };
        let since_time = since_time.unwrap_or_else(cluster::micro_time);
        let mut records = old.rules.clone();
        let mut kinds = old.kinds.clone();
        for (candidate, triggers) in own {
            let lifecycle = candidate.rule.lifecycle().unwrap_or_default();
            let now = self.versions(&candidate, triggers).await?;
            let record = old.renewed(uid, (candidate.rule.name(), lifecycle), now, &since_time);
            records.insert(candidate.rule.name().into(), record);
            let catalog = self.controller.context.discovery.current();
            let targets = candidate.rule.accesses().iter().filter(|_| lifecycle.synchronize);
            let targets = targets.filter_map(|it| catalog.select(&it.kinds).next());
            kinds.extend(targets.map(|it| (it.api_version(), it.kind.clone())));
        }
        let written = self.controller.ledgers.edit(id, |ledger| {
            ledger.uid = uid.clone();
            ledger.revision = revision;
            ledger.rules = records.clone();
            ledger.fault = None;
            ledger.problem = None;
            ledger.forbidden = None;
            ledger.kinds.extend(kinds);
        });
        written.await.map_err(ActivationError::Ledger)?;
        Ok(records)
    }

    /// The present resourceVersion of each trigger resource of a synchronized rule.
    async fn versions(
        &self,
        candidate: &Candidate<'_>,
        triggers: &[Resource],
    ) -> Result<BTreeMap<String, u64>, ActivationError> {
        let client = self.controller.context.client.unpaced();
        let mut versions = BTreeMap::new();
        for resource in
            triggers.iter().filter(|_| candidate.rule.lifecycle().is_some_and(|it| it.synchronize))
        {
            let namespace = candidate.policy.namespace().unwrap_or_default();
            match client.query(resource).namespace(namespace).version().await {
                Ok(version) => _ = versions.insert(resource_key(&resource.into()), version),
                // Its UpdateRequests still bring it work.
                Err(_) if !plan::is_watched(candidate) => {}
                Err(error) if error.code() == 403 => {
                    return Err(ActivationError::Forbidden(resource.to_string()));
                }
                Err(error) => return Err(ActivationError::List(resource.to_string(), error)),
            }
        }
        Ok(versions)
    }

    async fn keep_watches(&mut self, rules: &Rules) {
        let controller = &self.controller;
        let resource = |(api_version, kind): (String, String)| {
            controller.resource(&ObjectRef { api_version, kind, ..ObjectRef::default() }).ok()
        };
        let generated = controller.ledgers.all().await.into_iter().flat_map(|ledger| ledger.kinds);
        let mut wanted: HashSet<Subject> =
            generated.filter_map(resource).map(Subject::Generated).collect();
        let triggers = rules
            .all_active()
            .filter(|rule| rule.synchronizes())
            .flat_map(|rule| rules.triggers(rule.id).to_vec());
        wanted.extend(triggers.map(Subject::Triggers));
        let sources = {
            let mut index = controller.index();
            if rules.entries.is_empty() {
                index.source_kinds.clear();
            }
            index.source_kinds.clone()
        };
        wanted.extend(sources.into_iter().filter_map(resource).map(Subject::Sources));
        wanted.insert(Subject::Ledgers);
        let at_home = controller.context.home.discovery.current();
        wanted.extend(at_home.by_kind("kyverno.io/v2", "UpdateRequest").map(|_| Subject::Requests));
        self.watches.retain(|subject, _| wanted.contains(subject));
        if !self.watches.contains_key(&Subject::Requests) {
            controller.is_listing_requests.send_replace(wanted.contains(&Subject::Requests));
        }
        for subject in wanted {
            self.watches.entry(subject).or_insert_with_key(|subject| {
                let (listed, state) = watch::channel(false);
                (
                    controller.context.tasks.scoped(
                        "a watch",
                        observe::follow(controller.clone(), subject.clone(), listed),
                    ),
                    state,
                )
            });
        }
    }

    /// Goes through the stored triggers of each rule that is new or has changed.
    fn scan(&mut self, rules: &Rules, reason: Reason) {
        let sweeping = reason == Reason::Sweep;
        self.scans.retain(|rule, _| rules.contains(rule));
        for rule in rules.all_active().filter(|rule| rule.synchronizes() || rule.covers_existing())
        {
            let kinds: Vec<_> = rules.triggers(rule.id).iter().map(Resource::to_string).collect();
            let exceptions =
                if rule.synchronizes() { rule.candidate.exception_keys() } else { Vec::new() };
            let state =
                format!("{} {kinds:?} {exceptions:?}", plan::revision(rule.candidate.policy));
            // What an unsynchronized rule has made is the user's to delete, so a sweep leaves it.
            let again =
                sweeping && (rule.synchronizes() || rule.candidate.rule.runs_on_policy_update());
            if again || self.scans.get(rule.id).is_none_or(|(scanned, _)| *scanned != state) {
                let cause =
                    if self.started && !sweeping { Cause::WITNESSED } else { Cause::RENDER };
                // An object from Kyverno's time has to be known before its trigger is looked at.
                let generated = self
                    .watches
                    .iter()
                    .filter(|(subject, _)| matches!(subject, Subject::Generated(_)));
                let lists = generated.map(|(_, (_, listed))| listed.clone()).collect();
                let task = self.controller.context.tasks.scoped(
                    "a scan",
                    observe::scan(self.controller.clone(), rule.id.clone(), lists, cause),
                );
                self.scans.insert(rule.id.clone(), (state, task));
            }
        }
    }

    /// Strikes out the removed rules that have nothing left to delete. Returns whether none remain.
    async fn close_ledgers(&self, rules: &Rules, catalog: &Catalog) -> bool {
        let controller = &self.controller;
        let mut closed = true;
        for ledger in controller.ledgers.all().await {
            let id = |rule: &String| RuleId { policy: ledger.policy.clone(), rule: rule.clone() };
            let mut open: BTreeSet<_> =
                ledger.rules.keys().filter(|rule| rules.contains(&id(rule))).cloned().collect();
            let current = rules.entries.keys().any(|rule| rule.policy == ledger.policy);
            if current && open.len() == ledger.rules.len() {
                continue;
            }
            let listed =
                |(api_version, kind): &(String, String)| match controller.resource(&ObjectRef {
                    api_version: api_version.clone(),
                    kind: kind.clone(),
                    ..ObjectRef::default()
                }) {
                    Ok(resource) => self
                        .watches
                        .get(&Subject::Generated(resource))
                        .is_some_and(|(_, listed)| *listed.borrow()),
                    Err(_) => !catalog.unreachable.contains(api_version),
                };
            for (name, record) in ledger.rules.iter().filter(|(name, _)| !rules.contains(&id(name)))
            {
                let rule = id(name);
                let has_deletions =
                    |facts: &Facts| facts.objects.iter().any(|owned| owned.goes_with(record));
                let emptied = ledger.kinds.iter().all(listed)
                    && controller
                        .index()
                        .units(|unit, facts| *unit.rule == rule && has_deletions(facts))
                        .is_empty();
                if !(emptied && controller.is_retired(&rule).await.unwrap_or(false)) {
                    open.insert(name.clone());
                    closed = false;
                }
            }
            let written = match open.is_empty() && !current {
                true => controller.ledgers.remove(&ledger.policy).await,
                false => controller
                    .ledgers
                    .edit(&ledger.policy, |it| it.rules.retain(|name, _| open.contains(name)))
                    .await
                    .map(drop),
            };
            closed &= written.is_ok();
        }
        closed
    }
}

/// When a policy came to a guest, if that was when either was created. Otherwise an edit of a label
/// or annotation has brought it there, at a time that nothing records.
fn arrival(guest: &Guest, created: Option<&str>) -> Option<String> {
    let latest = guest.joined.max(created?.parse().ok()?);
    (Timestamp::now().duration_since(latest) < JUST_NOW).then(|| latest.to_string())
}

/// Why a policy's rules cannot come into force. Its status shows the text.
#[derive(Debug, thiserror::Error)]
enum ActivationError {
    #[error(
        "the background controller may not list {0}, which trigger a synchronized rule; grant get and list in a \
         ClusterRole labelled rbac.kyverno.io/aggregate-to-background-controller=true"
    )]
    Forbidden(String),
    #[error("the background controller cannot list {0}: {1}")]
    List(String, Error),
    #[error("the background controller cannot write its ledger: {0}")]
    Ledger(Error),
}
