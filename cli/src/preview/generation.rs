//! Objects that the background controller would create, update or delete.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, ensure};
use cluster::{
    generated::{Claim, Ledger, drift, identity, label, marked},
    handover::{POLICY_NAME, RuleId, label_value},
    object,
};
use policy_model::{Candidate, Generated, ObjectRef, Request, Verdict};
use serde_json::Value;

use super::{Preview, forecast::Fate};

/// The objects of the changed rules that synchronize, by rule and the UID of the trigger.
#[derive(Default)]
pub struct Holdings(HashMap<RuleId, HashMap<String, Vec<Held>>>);

struct Held {
    /// Only its metadata.
    object: Value,
    is_clone: bool,
    preexisting: bool,
}

impl Holdings {
    pub(super) fn read(preview: &Preview<'_>) -> Self {
        let (mut holdings, proposal) = (Self::default(), preview.proposal);
        let synchronizes =
            |it: &Candidate<'_>| it.rule.lifecycle().is_some_and(|it| it.synchronize);
        for rule in proposal.changed_rules(&proposal.before).filter(synchronizes) {
            if let Err(error) = holdings.add(preview, &rule) {
                preview
                    .forecast
                    .cannot_judge(&rule, format!("its objects are not known: {error:#}"));
            }
        }
        holdings
    }

    fn add(&mut self, preview: &Preview<'_>, rule: &Candidate<'_>) -> Result<()> {
        let (id, installation) = (RuleId::from(rule), preview.installation);
        let catalog = installation.cluster.discovery.current();
        let ledger = installation
            .own("v1", "ConfigMap", &id.policy.ledger())?
            .as_ref()
            .and_then(Ledger::read);
        let recorded = ledger
            .iter()
            .flat_map(|it| &it.kinds)
            .filter_map(|(version, kind)| catalog.by_kind(version, kind));
        let stated = rule.rule.accesses().iter().filter_map(|it| catalog.select(&it.kinds).next());
        let kinds: BTreeSet<_> = recorded
            .chain(stated)
            .filter_map(|it| catalog.by_plural(&it.group, &it.plural))
            .collect();
        ensure!(ledger.is_some() || !kinds.is_empty(), "no ledger names their kinds");
        let selector = format!("{POLICY_NAME}={}", label_value(&id.policy.name));
        for resource in kinds {
            for object in
                installation.cluster.list(resource, |it| it.labels(&selector).metadata_only())?
            {
                let label = |name| label(&object, name);
                let (trigger, is_clone, preexisting) = match Claim::of(&object) {
                    Claim::Ours(it) if it.rule == id => {
                        (it.trigger.uid, it.source.is_some(), it.preexisting)
                    }
                    Claim::Inherited(_)
                        if label("rule-name") == label_value(&id.rule)
                            && label("policy-namespace") == id.policy.namespace =>
                    {
                        (label("trigger-uid").into(), !label("source-kind").is_empty(), false)
                    }
                    _ => continue,
                };
                let by_trigger = self.0.entry(id.clone()).or_default();
                by_trigger.entry(trigger).or_default().push(Held { object, is_clone, preexisting });
            }
        }
        Ok(())
    }
}

impl Preview<'_> {
    /// The objects that go with rules which are removed.
    pub(super) fn retire(&self, holdings: &Holdings) {
        let remaining: BTreeSet<_> = self
            .proposal
            .after
            .rules()
            .filter(|it| it.rule.lifecycle().is_some())
            .map(|it| RuleId::from(&it))
            .collect();
        for rule in self.proposal.before.rules() {
            let (id, lifecycle) = (RuleId::from(&rule), rule.rule.lifecycle().unwrap_or_default());
            let held = holdings.0.get(&id).filter(|_| !remaining.contains(&id));
            for held in held.into_iter().flat_map(HashMap::values).flatten() {
                let in_sight =
                    ["", object::namespace(&held.object)].contains(&&*self.options.namespace);
                if in_sight && !held.preexisting && lifecycle.deletes_with_rule(held.is_clone) {
                    self.forecast.expect(
                        Fate::Deleted,
                        &rule,
                        &held.object,
                        "now",
                        "its rule is removed",
                    );
                }
            }
        }
    }

    pub(super) fn generate(&self, rule: &Candidate<'_>, trigger: &Request, holdings: &Holdings) {
        let lifecycle = rule.rule.lifecycle().unwrap_or_default();
        let held = holdings.0.get(&rule.into()).and_then(|it| it.get(object::uid(&trigger.object)));
        let going = trigger.object.pointer("/metadata/deletionTimestamp").is_some();
        if going || !(lifecycle.generate_existing || lifecycle.synchronize && held.is_some()) {
            return;
        }
        let Some(generation) = self.evaluate(trigger, |it| it.generate(rule)) else { return };
        match generation.outcome.verdict {
            Verdict::Pass if generation.outcome.exceptions.is_empty() => {}
            Verdict::Error | Verdict::Fail => {
                return self.forecast.fails_on(&generation.outcome, &trigger.object);
            }
            _ => return,
        }
        for source in &generation.missing_sources {
            self.forecast.cannot_judge(rule, format!("the source {source} does not exist"));
        }
        let trigger = ObjectRef::of(&trigger.object);
        for generated in &generation.objects {
            match self.fate(rule, &trigger, generated) {
                Ok(Some(fate)) => self.forecast.expect(
                    fate,
                    rule,
                    &generated.object,
                    "now",
                    &format!("for {trigger}"),
                ),
                Ok(None) => {}
                Err(error) => self.forecast.cannot_judge(rule, format!("{error:#}")),
            }
        }
        for Held { object, is_clone, preexisting } in held.into_iter().flatten() {
            let own = ObjectRef::of(object);
            let rendered = generation
                .objects
                .iter()
                .any(|it| identity(&ObjectRef::of(&it.object)) == identity(&own));
            // Taking a kind out of a rule spares its clones.
            let spared = *is_clone
                && lifecycle.orphans_clones
                && generation.sources.iter().all(|it| it.kind != own.kind);
            if lifecycle.synchronize && !(rendered || spared || *preexisting) {
                self.forecast.expect(
                    Fate::Deleted,
                    rule,
                    object,
                    "now",
                    &format!("no longer made for {trigger}"),
                );
            }
        }
    }

    fn fate(
        &self,
        rule: &Candidate<'_>,
        trigger: &ObjectRef,
        generated: &Generated,
    ) -> Result<Option<Fate>> {
        let Some(stored) = self.installation.cluster.find(&ObjectRef::of(&generated.object))?
        else {
            return Ok(Some(Fate::Generated));
        };
        let lifecycle = rule.rule.lifecycle().unwrap_or_default();
        let (mut wanted, mut ownership) = marked(generated, &rule.into(), trigger, false);
        let (ours, wanted) = match Claim::of(&stored) {
            Claim::Ours(owner) => {
                // Its digest shows a field that the rule no longer has.
                ownership.preexisting = owner.preexisting;
                ownership.stamp(&mut wanted);
                (
                    owner.rule == ownership.rule && identity(&owner.trigger) == identity(trigger),
                    &wanted,
                )
            }
            Claim::Inherited(_) => (true, &generated.object),
            Claim::Foreign => (lifecycle.synchronize, &wanted),
        };
        let writes = ours && (lifecycle.synchronize || lifecycle.reapplies);
        Ok((writes && drift::has_drifted(wanted, &stored, lifecycle.server_side_apply))
            .then_some(Fate::Updated))
    }
}
