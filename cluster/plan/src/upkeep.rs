//! Objects that are called for: creating, adopting, taking over and repairing them.

use policy_model::{ObjectRef, object};
use serde_json::Value;

use crate::{
    Claim, Demand, Failure, Held, Nature, Observation, Ownership, Plan, Reason, Step, Unit, Write,
    copies::Saved, drift, replacement,
};

/// What the unit may do with a stored object under a name that its rule yields.
enum Right {
    /// The rule only creates what is absent.
    None,
    /// Another trigger or rule has it.
    Yield(Box<Ownership>),
    /// It is a user's, and the rule takes over nothing.
    Refused,
    Write {
        preexisting: bool,
        saves: bool,
        before: Option<Box<Ownership>>,
    },
}

impl Observation<'_> {
    pub(crate) fn needs_copy(&self, wanted: &(Value, Ownership)) -> bool {
        let stored = self.stored(&wanted.1.object).ok().flatten();
        stored.is_some_and(|it| matches!(self.right(wanted, it), Right::Write { saves: true, .. }))
    }

    pub(crate) fn bring_about(
        &mut self,
        wanted: &(Value, Ownership),
        plan: &mut Plan,
    ) -> Result<(), Failure> {
        let (mut object, mut ownership) = wanted.clone();
        let (target, apply) = (&wanted.1.object, self.terms.lifecycle.server_side_apply);
        let kind = (target.api_version.clone(), target.kind.clone());
        if self.terms.lifecycle.synchronize && !self.kinds.contains(&kind) {
            plan.kinds.insert(kind);
        }
        let Some(stored) = self.stored(target)?.cloned() else {
            ownership.stamp(&mut object);
            plan.steps.push(Step::new(
                target,
                Reason::Absent,
                vec![Write::Create { object, apply }],
            ));
            return Ok(());
        };
        if object::is_going(&stored) {
            return Err(
                Nature::Passing.because("it is being deleted, and is made again once it has gone")
            );
        }
        let (saves, before) = match self.right(wanted, &stored) {
            Right::None => return Ok(()),
            Right::Yield(owner) => return self.yield_to(&owner, plan),
            Right::Refused => {
                return Err(Nature::Blocked.because(
                    "it exists and was not generated, so it is left alone; delete or rename it to have it generated",
                ));
            }
            Right::Write { preexisting, saves, before } => {
                ownership.preexisting = preexisting;
                (saves, before)
            }
        };
        let has_same_content = before.as_ref().is_some_and(|it| it.has_digest_of(&ownership))
            && !drift::has_drifted(&object, &stored, apply);
        if let Some(owner) = before.filter(|it| !self.unit.is(&it.rule, &it.trigger)) {
            plan.contenders.push((Unit::new(owner.rule.into(), &owner.trigger), target.clone()));
        }
        ownership.stamp(&mut object);
        if !drift::has_drifted(&object, &stored, apply) {
            plan.verified.push(Held::new(&ownership, &stored).verified());
            return Ok(());
        }
        let mut reason = if has_same_content { Reason::Marks } else { Reason::Drifted };
        let mut writes = Vec::new();
        if saves {
            let copy = self.shelve(target, &stored)?;
            reason = Reason::TakenOver(copy.name);
            writes.extend(copy.parts.into_iter().map(Write::Save));
        }
        if !(saves || apply) {
            replacement::keep_others_marks(&mut object, &stored);
        }
        writes.push(Write::Update { object: replacement::of(&object, &stored, apply), apply });
        let mut step = Step::new(target, reason, writes);
        let is_certain = matches!(self.demand, Demand::Rendered(it) if it.is_complete());
        if is_certain
            && self.terms.lifecycle.synchronize
            && !(ownership.preexisting || saves)
            && replacement::may_recreate(&object, &stored)
        {
            let (rehearse, delete) = (Write::Rehearse(object.clone()), Write::Delete(stored));
            step.if_immutable = vec![rehearse, delete, Write::Create { object, apply }];
        }
        plan.steps.push(step);
        Ok(())
    }

    fn right(&self, (object, ownership): &(Value, Ownership), stored: &Value) -> Right {
        let write = |preexisting, saves, before| Right::Write { preexisting, saves, before };
        match Claim::of(stored) {
            Claim::Ours(before) if !self.terms.lifecycle.synchronize => {
                let has_made = !before.preexisting && self.unit.is(&before.rule, &before.trigger);
                match self.terms.lifecycle.reapplies && has_made {
                    true => write(false, false, Some(before)),
                    false => Right::None,
                }
            }
            _ if !self.terms.lifecycle.synchronize => Right::None,
            Claim::Ours(before) => {
                let is_own = self.unit.is(&before.rule, &before.trigger);
                // Among triggers that yield one name, the last to change or be requested has it.
                let is_latest = self.cause.trigger_changed || !self.cause.render;
                if !(is_own || is_latest || before.orphaned) && (self.is_in_force)(&before.rule) {
                    return Right::Yield(before);
                }
                // While no rule kept it in step, it was its user's to edit.
                let was_loose = !is_own || before.orphaned || !before.is_of_epoch(self.terms);
                let saves = was_loose
                    && drift::is_edited(stored)
                    && drift::has_drifted(object, stored, self.terms.lifecycle.server_side_apply);
                write(before.preexisting, saves, Some(before))
            }
            // Its marks may have been taken off, but then its UID shows whose it is.
            claim => match self.held.iter().find(|it| it.object.uid == object::uid(stored)) {
                Some(held) if !held.is_loose(self.terms) => write(false, false, None),
                None if matches!(claim, Claim::Inherited(_)) && ownership.is_heir(stored) => {
                    write(false, false, None)
                }
                _ if self.terms.lifecycle.takes_over => write(true, true, None),
                _ => Right::Refused,
            },
        }
    }

    fn yield_to(&self, owner: &Ownership, plan: &mut Plan) -> Result<(), Failure> {
        plan.contenders.push((self.unit.clone(), owner.object.clone()));
        match owner.rule == *self.unit.rule {
            true => Ok(()),
            false => Err(Nature::Blocked.because(format!("{} generates it too", owner.rule))),
        }
    }

    /// A copy of the object, if its namespace has room for one.
    fn shelve(&mut self, target: &ObjectRef, stored: &Value) -> Result<Saved, Failure> {
        let shelf = self.copies.get_mut(&target.namespace);
        let shelf =
            shelf.ok_or_else(|| Nature::Passing.because("its copies have not been read"))?;
        let copy = Saved::of(stored, &self.unit.rule.to_string());
        match shelf.as_mut().map_err(|it| it.clone())?.reserve(&copy, self.copy_limit) {
            true => Ok(copy),
            false => Err(Nature::Blocked.because(format!(
                "its takeover waits, because the saved copies of its namespace would exceed {} bytes; \
                 discard some with `kanon restore --discard`",
                self.copy_limit
            ))),
        }
    }
}
