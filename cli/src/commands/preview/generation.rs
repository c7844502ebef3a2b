//! The plans that the background controller would carry out.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use anyhow::{Result, ensure};
use cluster::Resource;
use plan::{
    Active, Cause, Claim, Demand, Engine, Held, Kept, Key, KyvernoOwner, Ledger, Memory,
    Observation, POLICY_NAME, Plan, Reason, RuleId, RuleRecord, Unit, label, label_value,
    ledger::resource_key,
    request::{RECORD, UpdateRequest},
    targets::Progress,
};
use policy_model::{Action, Candidate, ObjectRef, Served, expr::Moment};
use serde_json::Value;

use super::{Preview, forecast::Fate, mutation::paths};
use crate::world::installation::Installation;

/// What the controller knows of each changed rule.
#[derive(Default)]
pub struct Inventories(HashMap<RuleId, Inventory>);

#[derive(Default)]
struct Inventory {
    id: Arc<RuleId>,
    ledger: Ledger,
    units: HashMap<Arc<Unit>, Vec<Held>>,
    /// The objects that have only Kyverno's labels.
    inherited: HashMap<KyvernoOwner, Vec<Held>>,
    /// The requests that their objects stem from.
    requests: HashMap<Arc<Unit>, UpdateRequest>,
    /// As the ledger would have it after the change.
    record: RuleRecord,
    /// Whether the controller would go through its triggers.
    is_scanned: bool,
}

impl Inventories {
    pub(super) fn read(preview: &Preview<'_>) -> Self {
        let mut inventories = Self::default();
        let proposal = preview.proposal;
        let rules =
            |set| proposal.changed_rules(set).filter(|it| plan::is_background(it.rule.action()));
        for rule in rules(&proposal.before).chain(rules(&proposal.after)) {
            inventories.0.entry(RuleId::from(&rule)).or_insert_with(|| {
                let mut inventory =
                    Inventory { id: Arc::new(RuleId::from(&rule)), ..Inventory::default() };
                if let Err(error) = inventory.read(preview) {
                    preview
                        .forecast
                        .cannot_judge(&rule, format!("its objects are not known: {error:#}"));
                }
                inventory
            });
        }
        inventories
    }
}

impl Inventory {
    fn read(&mut self, preview: &Preview<'_>) -> Result<()> {
        let installation = preview.installation;
        let id = self.id.clone();
        let catalog = installation.cluster.discovery.current();
        let find = |set| {
            let mut rules = preview.proposal.changed_rules(set);
            rules.find(|it| plan::is_background(it.rule.action()) && RuleId::from(it) == *id)
        };
        let before = find(&preview.proposal.before);
        let after = find(&preview.proposal.after);
        let lifecycle = |rule: Option<Candidate<'_>>| {
            rule.and_then(|it| it.rule.lifecycle()).unwrap_or_default()
        };
        let synchronizes = lifecycle(before).synchronize || lifecycle(after).synchronize;
        let revision = |rule: Option<Candidate<'_>>| rule.map(|it| plan::revision(it.policy));
        self.is_scanned = synchronizes || revision(before) != revision(after);

        let ledger = if synchronizes { installation.ledger(&id.policy) } else { Ok(None) };
        self.ledger = ledger.as_ref().ok().cloned().flatten().unwrap_or_default();
        // No stored trigger is newer than the change.
        let triggers = after.iter().flat_map(|it| catalog.triggers(it));
        let now = triggers.map(|it| (resource_key(&Served::from(&it)), u64::MAX)).collect();
        let uid = before.map_or("", |it| &it.policy.reference().uid);
        let state = (&*id.rule, lifecycle(after.or(before)));
        self.record = self.ledger.renewed(uid, state, now, &cluster::micro_time());
        if !synchronizes {
            return Ok(());
        }

        let recorded =
            self.ledger.kinds.iter().filter_map(|(version, kind)| catalog.by_kind(version, kind));
        let stated = before.iter().chain(&after).flat_map(|it| it.rule.accesses());
        let kinds = recorded.chain(stated.filter_map(|it| catalog.select(&it.kinds).next()));
        let kinds: BTreeSet<_> =
            kinds.filter_map(|it| catalog.by_plural(&it.group, &it.plural)).collect();
        ensure!(
            ledger?.is_some() || before.is_none() || !kinds.is_empty(),
            "no ledger names their kinds"
        );
        let selector = format!("{POLICY_NAME}={}", label_value(&id.policy.name));
        for resource in kinds {
            for object in
                installation.cluster.list(resource, |it| it.labels(&selector).metadata_only())?
            {
                self.add(&object, installation.key());
            }
        }
        if after.is_some_and(|it| !plan::is_watched(&it)) {
            let key = policy_model::Cluster::LABEL;
            let whose =
                installation.guest().map_or(format!("!{key}"), |name| format!("{key}={name}"));
            self.read_requests(installation, &format!("{selector},{RECORD},{whose}"))?;
        }
        Ok(())
    }

    fn read_requests(&mut self, installation: &Installation, selector: &str) -> Result<()> {
        let narrow = |it: cluster::Query| it.namespace(&installation.namespace).labels(selector);
        let stored = installation.home.list(&Resource::update_requests(), narrow)?;
        for mut request in
            stored.iter().flat_map(UpdateRequest::read).filter(|it| it.rule == *self.id)
        {
            let parts = request
                .part_names()
                .filter_map(|name| installation.find_own("v1", "Secret", &name).transpose());
            let parts: Vec<_> = parts.collect::<Result<_>>()?;
            if request.complete(&parts) {
                self.requests.insert(Unit::new(self.id.clone(), &request.trigger), request);
            }
        }
        Ok(())
    }

    fn add(&mut self, object: &Value, key: &Key) {
        match Claim::of(object, key) {
            Claim::Ours(it, standing) if it.rule == *self.id => {
                let unit = Unit::new(self.id.clone(), &it.trigger);
                self.units.entry(unit).or_default().push(Held::new(&it, standing, object));
            }
            Claim::Inherited(it)
                if it == KyvernoOwner::new(&self.id, label(object, "trigger-uid")) =>
            {
                self.inherited.entry(it).or_default().push(Held::inherited(object));
            }
            _ => {}
        }
    }
}

impl Preview<'_> {
    fn is_in_force(&self, id: &RuleId) -> bool {
        let mut rules = self.proposal.after.rules();
        rules.any(|it| plan::is_background(it.rule.action()) && RuleId::from(&it) == *id)
    }

    /// The objects of the rules that are removed.
    pub(super) fn plan_removed_rules(&self, inventories: &Inventories) {
        for rule in self.proposal.changed_rules(&self.proposal.before) {
            let id = RuleId::from(&rule);
            let Some(inventory) = inventories.0.get(&id).filter(|_| !self.is_in_force(&id)) else {
                continue;
            };
            let demand = Demand::RuleRemoved(Some(inventory.record.clone()));
            let without_trigger = Unit::new(inventory.id.clone(), &ObjectRef::default());
            for (unit, held) in inventory
                .units
                .iter()
                .chain(inventory.inherited.values().map(|it| (&without_trigger, it)))
            {
                let mut held = held.clone();
                held.retain(|it| ["", &it.object.namespace].contains(&&*self.options.namespace));
                let observation = Observation::new(
                    unit,
                    Default::default(),
                    &demand,
                    &held,
                    self.installation.key(),
                );
                self.forecast_plan(&rule, None, &self.installation.plan(observation));
            }
        }
    }

    /// What a changed rule would do for a stored trigger.
    pub(super) fn plan_trigger(
        &self,
        candidate: Candidate<'_>,
        resource: &Resource,
        stored: &Value,
        inventories: &Inventories,
    ) {
        let Some(inventory) =
            inventories.0.get(&RuleId::from(&candidate)).filter(|it| it.is_scanned)
        else {
            return;
        };
        let rule = Active { id: &inventory.id, candidate, record: &inventory.record };
        let kind = Served::from(resource);
        let trigger = ObjectRef::of(stored);
        let unit = Unit::new(inventory.id.clone(), &trigger);
        let memory =
            Memory { held: inventory.units.get(&unit).cloned().unwrap_or_default(), waits: false };
        let lookups = &self.world.sources(&self.proposal.after, &trigger.name);
        let engine = Engine {
            lookups,
            config: &self.settings.engine,
            key: self.installation.key(),
            filters: &|it| self.settings.filters(it),
        };

        let has_heir =
            inventory.inherited.contains_key(&KyvernoOwner::new(&inventory.id, &trigger.uid));
        let counts = rule.counts(
            &kind,
            &rule.as_request(&kind, stored.clone()),
            plan::Sighting::Scan,
            has_heir,
            &engine,
        );
        let cause = Cause { counts, ..Cause::WITNESSED };
        let record = inventory.requests.get(&unit);
        let Some(request) = rule.request_for((&kind, stored), record, (cause, &memory), &engine)
        else {
            return;
        };
        let evaluation = engine.evaluation(&request);
        if candidate.rule.action() == Action::MutateExisting {
            let results = evaluation.mutate_existing(&candidate);
            let (mutations, failures) = Progress::default().plan(results, evaluation.outage());
            for it in mutations {
                let before = it.before.unpack();
                let detail = paths(&json_patch::diff(&before, &it.after.unpack()));
                self.forecast.add(Fate::Mutated, &candidate, &before, "now", &detail);
            }
            return self.forecast_plan(
                &candidate,
                Some(&trigger),
                &Plan { failures, ..Plan::default() },
            );
        }
        let moment = record.and_then(|it| it.moment.clone()).unwrap_or_else(Moment::now);
        let demand = moment.replay(|| Demand::of(&rule, &request, &trigger, &evaluation));
        let demand = demand.blame(&rule, (&kind, stored), record.is_some(), cause);
        let is_in_force = |id: &_| self.is_in_force(id);
        let mut observation =
            Observation::new(&unit, rule.terms(), &demand, &memory.held, engine.key);
        observation.is_steady = rule.is_steady(record, &memory);
        observation.cause = cause;
        observation.is_in_force = &is_in_force;
        self.forecast_plan(&candidate, Some(&trigger), &self.installation.plan(observation));
    }

    fn forecast_plan(&self, rule: &Candidate<'_>, trigger: Option<&ObjectRef>, plan: &Plan) {
        let whose = trigger.map(|it| format!("for {it}: ")).unwrap_or_default();
        for step in &plan.steps {
            let fate = match step.reason {
                _ if step.deletes() => Fate::Deleted,
                Reason::Absent => Fate::Generated,
                _ => Fate::Updated,
            };
            self.forecast.add_for(
                fate,
                rule,
                step.object.clone(),
                "now",
                &format!("{whose}{}", step.reason),
            );
        }
        for failure in &plan.failures {
            self.forecast.cannot_judge(rule, format!("{whose}{}", failure.message));
        }
        for (object, why) in &plan.kept {
            let why = match why {
                Kept::Inherited => "is Kyverno's, which would delete it",
                Kept::Unsealed => "would be deleted by its marks, but they are not sealed",
                Kept::AsAsked | Kept::Unproven | Kept::ForNow => continue,
            };
            self.forecast.cannot_judge(rule, format!("{object} {why}; Kanon keeps it"));
        }
    }
}
