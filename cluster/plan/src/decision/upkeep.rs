//! Objects that are called for: creating, adopting, taking over and repairing them.

use policy_model::{ObjectRef, object};
use serde_json::Value;

use crate::{
    decision::{
        demand::Demand,
        observation::Observation,
        replacement,
        right::Right,
        step::{Plan, Reason, Step},
    },
    drift::{self, Additions},
    failure::{Failure, FailureKind},
    marks::{Held, Ownership, Standing},
    objects::{ids::Unit, kinds, write::Write},
    storage::copies::{Saved, SavedCopies},
};

impl Observation<'_> {
    pub(crate) fn needs_saved_copies(&self, wanted: &(Value, Ownership)) -> bool {
        let stored = self.stored(&wanted.1.object).ok().flatten();
        stored.is_some_and(|it| match self.right(wanted, it) {
            Right::Write { saves, preexisting, .. } => {
                saves || !preexisting && self.has_unproven_marks(it)
            }
            _ => false,
        })
    }

    pub(crate) fn create_or_update(
        &mut self,
        wanted: &(Value, Ownership),
        plan: &mut Plan,
    ) -> Result<(), Failure> {
        let (mut object, mut ownership) = wanted.clone();
        let target = &wanted.1.object;
        let apply = self.terms.lifecycle.server_side_apply;
        let additions = Additions::under(self.terms.lifecycle);
        let kind = (target.api_version.clone(), target.kind.clone());
        if self.terms.lifecycle.synchronize && !self.kinds.contains(&kind) {
            plan.kinds.insert(kind);
        }
        let Some(stored) = self.stored(target)?.cloned() else {
            // A rule that reads the clock or `random` may render a new name each time, so create
            // nothing if the unit already has an object. Unsealed objects do not count: anybody
            // could forge their marks to suppress the rule.
            if self.is_steady && self.held.iter().any(|it| it.standing != Standing::Unsealed) {
                return Ok(());
            }
            ownership.stamp(&mut object);
            plan.steps.push(Step::new(
                target,
                Reason::Absent,
                vec![Write::Create { object, apply }],
            ));
            return Ok(());
        };
        if object::is_going(&stored) {
            return Err(FailureKind::Passing
                .because("it is being deleted, and is made again once it has gone"));
        }
        if self.is_steady {
            Failure::unless_whole(&stored)?;
            plan.steps.extend(self.renew_marks(wanted, stored)?);
            return Ok(());
        }
        let (saves, before) = match self.right(wanted, &stored) {
            Right::None => return Ok(()),
            Right::Yield(owner) => return self.yield_to(&owner, plan),
            Right::Refused => {
                return Err(FailureKind::Blocked.because(
                    "it exists and was not generated, so it is left alone; delete or rename it to have it generated",
                ));
            }
            Right::Write { preexisting, saves, before } => {
                ownership.preexisting = preexisting || self.was_taken_over(&stored)?;
                (saves, before)
            }
        };
        if let Err(failure) = Failure::unless_whole(&stored) {
            // Nobody keeps a change by making it too heavy to read. But what is not read cannot be
            // saved, or told from what Kubernetes has filled in.
            let is_ours = self.remembered_release(&stored) == Some(false) && !ownership.preexisting;
            let knows_status =
                stored.get("status").is_none_or(|it| it.get(object::UNREADABLE).is_none());
            if apply || !(is_ours && knows_status && kinds::is_authored(&object)) {
                return Err(failure);
            }
            ownership.stamp(&mut object);
            let update = Write::Update { object: replacement::of_unread(&object, &stored), apply };
            plan.steps.push(Step::new(target, Reason::Drifted, vec![update]));
            return Ok(());
        }
        // The seal shows a change whatever field manager its author has posed as.
        let is_altered =
            !apply && (self.key.is_intact(&stored) == Some(false) || self.has_lost_seal(&stored));
        let has_same_content = before.as_ref().is_some_and(|it| it.has_digest_of(&ownership))
            && !is_altered
            && !drift::has_drifted(&object, &stored, additions);
        if let Some(owner) = before.filter(|it| !self.unit.is(&it.rule, &it.trigger)) {
            plan.contenders.push((Unit::new(owner.rule.into(), &owner.trigger), target.clone()));
        }
        ownership.stamp(&mut object);
        let is_right = !(is_altered || drift::has_drifted(&object, &stored, additions));
        if is_right && self.key.is_bound(&stored) {
            plan.verified.push(Held::new(&ownership, Standing::Sealed, &stored).verified());
            return Ok(());
        }
        // An upgrade adds the seal and nothing else, so what other rules have mutated stays.
        if is_right && !apply && self.key.standing(&stored) == Standing::Older {
            let update = Write::Update { object: stored, apply };
            plan.steps.push(Step::new(target, Reason::Marks, vec![update]));
            return Ok(());
        }
        let mut reason = if has_same_content { Reason::Marks } else { Reason::Drifted };
        let mut writes = Vec::new();
        if saves {
            let copy = self.save_copy(target, &stored)?;
            reason = Reason::TakenOver(copy.name);
            writes.extend(copy.parts.into_iter().map(Write::Save));
        }
        if !(saves || apply) {
            replacement::keep_others_marks(&mut object, &stored);
        }
        let without_content = is_altered.then(|| replacement::without_content(&stored));
        let update = replacement::of(&object, without_content.as_ref().unwrap_or(&stored), apply);
        writes.push(Write::Update { object: update, apply });
        let mut step = Step::new(target, reason, writes);
        let is_certain = matches!(self.demand, Demand::Rendered(it) if it.is_complete());
        if is_certain
            && self.terms.lifecycle.synchronize
            && !(ownership.preexisting || saves)
            && replacement::may_recreate(&object, &stored)
            // An update would drop a user's additions too, unless it is an apply.
            && (is_altered || !drift::has_additions(&object, &stored, |it| !drift::is_by_engine(it)))
        {
            let rehearse = Write::DryRunCreate(object.clone());
            let delete = Write::Delete(stored);
            step.if_immutable = vec![rehearse, delete, Write::Create { object, apply }];
        }
        plan.steps.push(step);
        Ok(())
    }

    /// Brings the marks of the unit's own object up to date, and leaves its content as it is.
    fn renew_marks(
        &mut self,
        wanted: &(Value, Ownership),
        mut stored: Value,
    ) -> Result<Option<Step>, Failure> {
        let Right::Write { preexisting, before: Some(before), .. } = self.right(wanted, &stored)
        else {
            return Ok(None);
        };
        let mut ownership = wanted.1.clone().with_digest_of(&before);
        ownership.preexisting = preexisting || self.was_taken_over(&stored)?;
        let is_released = before.orphaned || !before.is_of_epoch(self.terms);
        let is_right = ownership == *before && self.key.is_bound(&stored);
        if is_released || is_right || !self.unit.is(&before.rule, &before.trigger) {
            return Ok(None);
        }
        ownership.stamp(&mut stored);
        let update = Write::Update { object: stored, apply: false };
        Ok(Some(Step::new(&ownership.object, Reason::Marks, vec![update])))
    }

    /// Whether an object with unproven marks was a user's before the rule took it over. Its content
    /// cannot tell, but only such an object has a saved copy.
    fn was_taken_over(&mut self, stored: &Value) -> Result<bool, Failure> {
        Ok(self.has_unproven_marks(stored)
            && self.saved_copies(object::namespace(stored))?.has_copy_of(stored))
    }

    /// Whether somebody has removed the seal. An object that is older than the key never had one.
    fn has_lost_seal(&self, stored: &Value) -> bool {
        let awaits_first = self.key.standing(stored) == Standing::Older
            || self.is_key_new
                && self.key.was_created_after(stored)
                && self.remembered_release(stored).is_none();
        self.key.lacks_content(stored) && !awaits_first
    }

    fn has_unproven_marks(&self, stored: &Value) -> bool {
        self.terms.lifecycle.synchronize
            && matches!(self.key.standing(stored), Standing::Copied | Standing::Unsealed)
            && self.remembered_release(stored).is_none()
    }

    fn saved_copies(&mut self, namespace: &str) -> Result<&mut SavedCopies, Failure> {
        let saved_copies = self.copies.get_mut(namespace);
        let saved_copies = saved_copies
            .ok_or_else(|| FailureKind::Passing.because("its copies have not been read"))?;
        saved_copies.as_mut().map_err(|it| it.clone())
    }

    fn yield_to(&self, owner: &Ownership, plan: &mut Plan) -> Result<(), Failure> {
        plan.contenders.push((self.unit.clone(), owner.object.clone()));
        match owner.rule == *self.unit.rule {
            true => Ok(()),
            false => Err(FailureKind::Blocked.because(format!("{} generates it too", owner.rule))),
        }
    }

    /// A copy of the object, if its namespace has room for one.
    fn save_copy(&mut self, target: &ObjectRef, stored: &Value) -> Result<Saved, Failure> {
        let copy = Saved::of(stored, &self.unit.rule.to_string(), self.guest);
        let limit = self.copy_limit;
        match self.saved_copies(&target.namespace)?.reserve(&copy, limit) {
            true => Ok(copy),
            false => Err(FailureKind::Blocked.because(format!(
                "its takeover waits, because the saved copies of its namespace would exceed {} bytes; \
                 discard some with `kanon restore --discard`",
                self.copy_limit
            ))),
        }
    }
}
