//! Objects that are no longer called for, and the proof that deleting one takes.

use policy_model::object;
use serde_json::json;

use crate::{
    decision::{
        demand::Demand,
        observation::Observation,
        step::{Kept, Plan, Reason, Step},
    },
    failure::{Failure, FailureKind},
    marks::{Claim, Held, Standing},
    objects::write::Write,
};

enum Fate {
    Keep(Kept),
    Orphan,
    Delete(Reason, Timing),
}

/// When an object that should go is deleted.
#[derive(Clone, Copy)]
enum Timing {
    AtOnce,
    /// A restore from backup may be under way, and bring back the rule, trigger or source. So the
    /// deletion waits for the grace period, unless a watch saw the cause.
    AfterGrace,
}

impl Observation<'_> {
    /// Whether an object is read, because what is remembered of it calls for a write.
    pub(crate) fn may_need_pruning(&self, held: &Held) -> bool {
        !matches!(self.fate(held), Fate::Keep(_))
    }

    pub(crate) fn prune(&self, held: &Held, plan: &mut Plan) -> Result<(), Failure> {
        if let Fate::Keep(why) = self.fate(held) {
            if why == Kept::Unproven && self.demand.is_guess() && !held.is_lost() {
                let doubt = FailureKind::Passing.because(
                    "it may no longer be called for, but is kept because a look-up failed",
                );
                plan.failures.push(doubt.about(&held.object));
            }
            match held.is_lost() && why == Kept::AsAsked {
                true => plan.forgotten.push(held.object.clone()),
                false => plan.kept.push((held.object.clone(), why)),
            }
            return Ok(());
        }
        let stored = self.stored(&held.object)?.filter(|it| !object::is_going(it));
        let (stored, mut ownership, standing) = match stored.map(|it| (it, Claim::of(it, self.key)))
        {
            Some((stored, Claim::Ours(it, standing))) if self.unit.is(&it.rule, &it.trigger) => {
                (stored, it, standing)
            }
            Some((_, Claim::Inherited(_))) => {
                plan.kept.push((held.object.clone(), Kept::Inherited));
                plan.forgotten.push(held.object.clone());
                return Ok(());
            }
            _ => {
                plan.forgotten.push(held.object.clone());
                return Ok(());
            }
        };
        let held = Held::new(&ownership, standing, stored);
        match self.fate(&held) {
            Fate::Keep(why) => plan.kept.push((held.object, why)),
            Fate::Delete(_, Timing::AfterGrace)
                if !(self.cause.witnessed || self.grace_is_over) =>
            {
                plan.kept.push((held.object, Kept::ForNow));
            }
            fate if standing != Standing::Sealed => {
                let why = if matches!(fate, Fate::Orphan) { Kept::AsAsked } else { Kept::Unsealed };
                plan.kept.push((held.object.clone(), why));
                plan.forgotten.push(held.object);
            }
            Fate::Delete(reason, _) => {
                let seen = json!({ "metadata": {
                    "uid": object::uid(stored), "resourceVersion": object::version(stored),
                } });
                plan.steps.push(Step::new(&held.object, reason, vec![Write::Delete(seen)]));
            }
            Fate::Orphan => {
                Failure::unless_whole(stored)?;
                let mut object = stored.clone();
                ownership.orphaned = true;
                ownership.stamp(&mut object);
                let update = Write::Update { object, apply: false };
                plan.steps.push(Step::new(&held.object, Reason::Orphaned, vec![update]));
            }
        }
        Ok(())
    }

    fn fate(&self, held: &Held) -> Fate {
        let is_clone = held.source.is_some();
        let is_orphaned_by_edit = held.predates_edit(self.terms);
        match self.demand {
            Demand::RuleRemoved(Some(record)) if held.goes_with(record) => {
                Fate::Delete(Reason::RuleRemoved, Timing::AfterGrace)
            }
            Demand::RuleRemoved(_) => Fate::Keep(Kept::AsAsked),
            _ if !self.terms.lifecycle.synchronize || held.is_released(self.terms) => {
                Fate::Keep(Kept::AsAsked)
            }
            Demand::TriggerGone if held.outlives_trigger => Fate::Keep(Kept::AsAsked),
            // Seal the object as orphaned. Otherwise somebody could put back the marks that it had
            // before the edit, and so have it deleted.
            Demand::TriggerGone if is_orphaned_by_edit && held.standing == Standing::Sealed => {
                Fate::Orphan
            }
            Demand::TriggerGone => Fate::Delete(Reason::TriggerGone, Timing::AfterGrace),
            Demand::TriggerChanged | Demand::Unmatched { .. } if is_orphaned_by_edit => {
                Fate::Orphan
            }
            Demand::TriggerChanged => Fate::Delete(Reason::TriggerChanged, Timing::AtOnce),
            Demand::Rendered(render) if render.misses(held.source) && !render.is_guess => {
                Fate::Delete(Reason::SourceGone, Timing::AfterGrace)
            }
            Demand::Rendered(render) if !render.is_complete() => Fate::Keep(Kept::Unproven),
            Demand::Rendered(_) if is_orphaned_by_edit => Fate::Orphan,
            // A clone may be restored before its source is.
            Demand::Rendered(_) if is_clone => Fate::Delete(Reason::Dropped, Timing::AfterGrace),
            Demand::Rendered(_) => Fate::Delete(Reason::Dropped, Timing::AtOnce),
            Demand::Unknown
            | Demand::Guessed { .. }
            | Demand::Unmatched { .. }
            | Demand::Excepted(_) => Fate::Keep(Kept::Unproven),
        }
    }
}
