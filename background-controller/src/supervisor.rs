//! Takes policies up, and keeps running the watches and workers that they call for.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use cluster::{
    Catalog, Error, Policies, Resource,
    generated::RuleRecord,
    handover::{self, PolicyId, RuleId},
    object,
    watch::Backoff,
};
use policy_model::{Candidate, ObjectRef};
use tokio::{
    sync::watch,
    task::{AbortHandle, JoinSet},
    time::{Instant, sleep_until},
};

use crate::{
    controller::Controller,
    ledger::resource_key,
    observe::{self, Subject},
    plan::Plan,
    queue::Cause,
    reconcile,
};

/// How soon what failed or is unfinished is looked at again.
const RETRY: Duration = Duration::from_secs(2);

struct Supervisor {
    controller: Arc<Controller>,
    /// Dropping this ends every task of the term.
    tasks: JoinSet<()>,
    /// Each watch, and whether it has listed in full.
    watches: HashMap<Subject, (AbortHandle, watch::Receiver<bool>)>,
    /// For each rule, what its triggers were last gone through for.
    scans: HashMap<Arc<RuleId>, (String, AbortHandle)>,
    /// Whether the plan has been published before, so that a change in it was witnessed.
    started: bool,
}

pub async fn run(controller: Arc<Controller>, mut policies: Policies) {
    let mut backoff = Backoff::default();
    while let Err(error) = controller.ledgers.load().await {
        tracing::warn!(%error, "cannot read the ledgers; retrying");
        backoff.wait().await;
    }
    let mut catalog = controller.context.discovery.subscribe();
    let interval = controller.flags.background_scan_interval.max(Duration::from_secs(1));
    let mut sweep = Instant::now() + interval;
    let mut supervisor = Supervisor {
        controller: controller.clone(),
        tasks: JoinSet::new(),
        watches: HashMap::new(),
        scans: HashMap::new(),
        started: false,
    };
    loop {
        let (snapshot, served) =
            (policies.borrow_and_update().clone(), catalog.borrow_and_update().clone());
        let sweeping = sweep <= Instant::now();
        if sweeping {
            sweep = Instant::now() + interval;
        }
        let settled = supervisor.pass(Plan::new(snapshot, &served), &served, sweeping).await;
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
    async fn pass(&mut self, mut plan: Plan, catalog: &Catalog, sweeping: bool) -> bool {
        let controller = self.controller.clone();
        while self.tasks.try_join_next().is_some() {}
        let mut settled = true;
        controller.edited.send_replace(controller.plan().edited_in(&plan));
        let policies: BTreeSet<PolicyId> =
            plan.rules.keys().map(|rule| rule.policy.clone()).collect();
        for policy in &policies {
            match self.take_up(&plan, policy).await {
                Ok(mut records) => (plan.rules.iter_mut().filter(|(id, _)| id.policy == *policy))
                    .for_each(|(id, planned)| planned.record = records.remove(&id.rule)),
                Err(fault) => {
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
        let plan = Arc::new(plan);
        let before = controller.plan.send_replace(plan.clone());
        controller.edited.send_replace(HashSet::new());
        let removed = controller.index().units(|unit, _| {
            before.rules.contains_key(&unit.rule) && !plan.rules.contains_key(&unit.rule)
        });
        removed.into_iter().for_each(|unit| controller.queue.add(unit, Cause::WITNESSED));
        if sweeping {
            let all = controller.index().units(|_, _| true);
            all.into_iter().for_each(|unit| controller.queue.add(unit, Cause::RENDER));
        }
        self.keep_watches(&plan, catalog).await;
        self.scan(&plan, sweeping);
        if !std::mem::replace(&mut self.started, true) {
            for _ in 0..controller.flags.gen_workers {
                self.tasks.spawn(reconcile::work(controller.clone()));
            }
        }
        self.close_ledgers(&plan, catalog).await && settled
    }

    /// Writes the ledger for the policy's revision, which is what makes it Ready.
    async fn take_up(
        &self,
        plan: &Plan,
        id: &PolicyId,
    ) -> Result<BTreeMap<String, RuleRecord>, String> {
        let rules: Vec<_> = (plan.rules.iter().filter(|(rule, _)| rule.policy == *id))
            .filter_map(|(_, planned)| {
                Some((plan.candidate(planned)?, planned.triggers.as_slice()))
            })
            .collect();
        let Some(policy) = rules.first().map(|(candidate, _)| candidate.policy) else {
            return Ok(BTreeMap::new());
        };
        let old = self.controller.ledgers.get(id).await.unwrap_or_default();
        let (revision, uid) = (handover::revision(policy), &policy.reference().uid);
        if old.revision == revision {
            return Ok(old.rules);
        }
        // Triggers that came with a new policy, before we saw it, are not from before it.
        let stored = plan
            .snapshot
            .stored
            .iter()
            .find(|stored| stored.reference.uid == *uid && stored.generation == 1);
        let created = stored.map(|stored| {
            object::text(&stored.document(), "/metadata/creationTimestamp").to_owned()
        });
        let since_time = created.unwrap_or_else(cluster::micro_time);
        let (mut records, mut kinds) = (old.rules.clone(), old.kinds.clone());
        for (candidate, triggers) in rules {
            let lifecycle = candidate.rule.lifecycle().unwrap_or_default();
            let now = self.versions(&candidate, triggers).await?;
            let earlier = old
                .rules
                .get(candidate.rule.name())
                .filter(|it| old.uid == *uid && !it.since.is_empty());
            let record = RuleRecord {
                since: now
                    .clone()
                    .into_iter()
                    .chain(earlier.into_iter().flat_map(|it| it.since.clone()))
                    .collect(),
                since_time: earlier.map_or(&since_time, |it| &it.since_time).clone(),
                edited: now,
                deletes_data: lifecycle.deletes_with_rule(false),
                deletes_clones: lifecycle.deletes_with_rule(true),
            };
            records.insert(candidate.rule.name().into(), record);
            let catalog = self.controller.context.discovery.current();
            let targets = candidate.rule.accesses().iter().filter(|_| lifecycle.synchronize);
            kinds.extend(
                targets
                    .filter_map(|access| catalog.select(&access.kinds).next())
                    .map(|it| (it.api_version(), it.kind.clone())),
            );
        }
        let written = self.controller.ledgers.edit(id, |ledger| {
            (ledger.uid, ledger.revision, ledger.fault, ledger.rules) =
                (uid.clone(), revision, None, records.clone());
            ledger.kinds.extend(kinds);
        });
        written.await.map_err(|error| {
            format!("the background controller cannot write its ledger: {error}")
        })?;
        Ok(records)
    }

    /// The present resourceVersion of each trigger resource of a synchronized rule.
    async fn versions(
        &self,
        candidate: &Candidate<'_>,
        triggers: &[Resource],
    ) -> Result<BTreeMap<String, u64>, String> {
        let client = self.controller.context.client.paced(0.0, 0);
        let mut versions = BTreeMap::new();
        for resource in
            triggers.iter().filter(|_| candidate.rule.lifecycle().is_some_and(|it| it.synchronize))
        {
            let path = resource.path(candidate.policy.namespace().unwrap_or_default(), "");
            match client.get(&format!("{path}?limit=1")).await {
                Ok(list) => _ = versions.insert(resource_key(resource), observe::version(&list)),
                // Its UpdateRequests still bring it work.
                Err(_) if !handover::is_watched(candidate) => {}
                Err(error) => return Err(unlisted(resource, &error)),
            }
        }
        Ok(versions)
    }

    async fn keep_watches(&mut self, plan: &Plan, catalog: &Catalog) {
        let controller = &self.controller;
        let resource = |(api_version, kind): (String, String)| {
            controller.resource(&ObjectRef { api_version, kind, ..ObjectRef::default() }).ok()
        };
        let generated = controller.ledgers.all().await.into_iter().flat_map(|ledger| ledger.kinds);
        let mut wanted: HashSet<Subject> =
            generated.filter_map(resource).map(Subject::Generated).collect();
        let triggers = plan
            .all_active()
            .filter(|rule| rule.synchronizes())
            .flat_map(|rule| rule.triggers.to_vec());
        wanted.extend(triggers.map(Subject::Triggers));
        let sources = {
            let mut index = controller.index();
            if plan.rules.is_empty() {
                index.source_kinds.clear();
            }
            index.source_kinds.clone()
        };
        wanted.extend(sources.into_iter().filter_map(resource).map(Subject::Sources));
        wanted.insert(Subject::Ledgers);
        wanted.extend(catalog.by_kind("kyverno.io/v2", "UpdateRequest").map(|_| Subject::Requests));
        self.watches
            .extract_if(|subject, _| !wanted.contains(subject))
            .for_each(|(_, (task, _))| task.abort());
        for subject in wanted {
            self.watches.entry(subject).or_insert_with_key(|subject| {
                let (listed, state) = watch::channel(false);
                (
                    self.tasks.spawn(observe::follow(controller.clone(), subject.clone(), listed)),
                    state,
                )
            });
        }
    }

    /// Goes through the stored triggers of each rule that is new or has changed.
    fn scan(&mut self, plan: &Plan, sweeping: bool) {
        self.scans
            .extract_if(|rule, _| !plan.rules.contains_key(rule))
            .for_each(|(_, (_, task))| task.abort());
        for rule in plan.all_active().filter(|rule| rule.synchronizes() || rule.covers_existing()) {
            let kinds: Vec<_> = rule.triggers.iter().map(resource_key).collect();
            let exceptions =
                if rule.synchronizes() { rule.candidate.exception_keys() } else { Vec::new() };
            let state =
                format!("{} {kinds:?} {exceptions:?}", handover::revision(rule.candidate.policy));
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
                let task = self.tasks.spawn(observe::scan(
                    self.controller.clone(),
                    rule.id.clone(),
                    lists,
                    cause,
                ));
                self.scans
                    .insert(rule.id.clone(), (state, task))
                    .inspect(|(_, earlier)| earlier.abort());
            }
        }
    }

    /// Strikes out the removed rules that have nothing left to delete. Returns whether none remain.
    async fn close_ledgers(&self, plan: &Plan, catalog: &Catalog) -> bool {
        let (controller, mut closed) = (&self.controller, true);
        for ledger in controller.ledgers.all().await {
            let id = |rule: &String| RuleId { policy: ledger.policy.clone(), rule: rule.clone() };
            let mut open: BTreeSet<_> = ledger
                .rules
                .keys()
                .filter(|rule| plan.rules.contains_key(&id(rule)))
                .cloned()
                .collect();
            let current = plan.rules.keys().any(|rule| rule.policy == ledger.policy);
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
            for (name, record) in
                ledger.rules.iter().filter(|(name, _)| !plan.rules.contains_key(&id(name)))
            {
                let rule = id(name);
                let doomed = |facts: &crate::index::Facts| {
                    facts.objects.iter().any(|owned| owned.goes_with(record))
                };
                let emptied = ledger.kinds.iter().all(listed)
                    && controller
                        .index()
                        .units(|unit, facts| *unit.rule == rule && doomed(facts))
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

fn unlisted(resource: &Resource, error: &Error) -> String {
    match error.code() {
        403 => format!(
            "the background controller may not list {resource}, which trigger a synchronized rule; grant get and list in a \
             ClusterRole labelled rbac.kyverno.io/aggregate-to-background-controller=true"
        ),
        _ => format!("the background controller cannot list {resource}: {error}"),
    }
}
