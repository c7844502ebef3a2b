//! `allowExistingViolations`: an update passes if it adds no violation to the old ones.
//!
//! A pattern says where each violation lies, and so do most conditions. CEL and the other conditions
//! only say that there is one, so each change is also tried alone, in a copy of the object without
//! the elements that might hide it.

mod changes;
pub(crate) mod ephemeral;

use std::collections::BTreeSet;

use serde_json::Value;

use self::changes::{Changes, Collection, Path};
use super::{
    Method, Validate,
    violation::{CheckId, Likeness, Violation, added},
};
use crate::{
    action::finding::{Finding, Verdict},
    language::{
        cel::ActiveRule,
        conditions::Conditions,
        context::Binding,
        matching::Matcher,
        needs::Needs,
        scope::{Local, Scope},
    },
    resource::{interest::Interest, request::Operation},
    runtime::view::{Meter, View},
};

/// What one trial of a rule with look-ups costs besides its work, so that they stay few.
const LOOKUP_COST: u64 = 100_000;

type Checks = BTreeSet<CheckId>;

/// The parts of a rule that decide whether it applies, which each trial goes through again.
#[derive(Clone, Copy)]
pub(crate) struct Gates<'a> {
    pub matcher: &'a Matcher,
    pub bindings: &'a [Binding],
    pub preconditions: &'a Conditions,
    pub needs: Needs,
}

/// Judges a rule on objects that might have been sent. All trials share one budget.
struct Trials<'a> {
    validate: &'a Validate,
    active: &'a ActiveRule<'a>,
    gates: Gates<'a>,
    meter: Meter,
}

impl Validate {
    /// A skip in place of `finding`, if an update is not to blame for it.
    pub(super) fn unless_existing<'a>(
        &self,
        active: &ActiveRule<'_>,
        gates: Gates<'_>,
        finding: Finding<'a>,
    ) -> Finding<'a> {
        let view = active.scope.view;
        let by_subresource = self.allows_on_subresources && view.reaches_by_subresource();
        let may_excuse = (by_subresource
            || (self.allows_existing && finding.verdict == Verdict::Fail))
            && !matches!(self.method, Method::Manifest(_))
            && view.request().operation == Operation::Update
            && !view.request().old_object.get().is_null()
            && !view.meter.is_impaired()
            && self.failure_action.enforces(view.env) == Ok(true);
        if !may_excuse {
            return finding;
        }
        let budget = view.meter.budget.rest_recording();
        let trials =
            Trials { validate: self, active, gates, meter: Meter { budget, ..Meter::default() } };
        if trials.excuse(by_subresource) && !trials.meter.is_impaired() {
            return Finding::skip(
                "skipping the rule evaluation as pre-existing violations are allowed",
            );
        }
        finding
    }
}

impl Trials<'_> {
    fn excuse(&self, by_subresource: bool) -> bool {
        let view = self.active.scope.view;
        let old = view.request().old_object.get();
        let new = view.object;
        let now = self.violations(new);
        let is_of_object = self.meter.read_object.get() || self.validate.checks_pod_security();
        // A rule on who may create a Pod, or where, has nothing to say of one that exists.
        if by_subresource
            && !is_of_object
            && (view.as_created || !view.pod_operations().any(|it| it == Operation::Update))
        {
            return true;
        }
        // A violation that depends on the user belongs to this request, and is never an old one.
        if now.is_empty() || self.meter.read_user.get() {
            return false;
        }

        let may_be_old = if is_of_object {
            by_subresource || self.creation_fails(&now)
        } else {
            let allowed = if self.validate.allows_existing_unread {
                self.validate.allows_existing
            } else {
                by_subresource
            };
            allowed && self.creation_fails(&now)
        };
        if !may_be_old {
            return false;
        }
        let before = if self.applies(&view.of(old).traced(None)) {
            self.violations(old)
        } else {
            Vec::new()
        };
        let debuggers = if by_subresource { ephemeral::steps(new) } else { Vec::new() };
        let blamed = |new: &Value, mut now: Vec<Violation>| {
            now.retain(|violation| !ephemeral::is_unavoidable(violation, &debuggers));
            self.blame((old, &before), (new, &now))
        };
        let mut checks = blamed(new, now);
        if view.request().sub_resource == "ephemeralcontainers" && by_subresource {
            let mut completions = ephemeral::completions(old, new);
            while !checks.is_empty()
                && !self.meter.is_spent()
                && let Some(completed) = completions.next()
            {
                // A check that now errs has not been passed.
                let still = blamed(&completed, self.violations(&completed));
                checks.retain(|(check, _)| still.iter().any(|(other, _)| other == check));
            }
        }
        checks.is_empty()
    }

    /// Whether creating the old object would have had these violations. Otherwise the rule is
    /// about updates, and not about the object.
    fn creation_fails(&self, now: &[Violation]) -> bool {
        let view = self.active.scope.view.replay();

        let request = view.request();
        // A subresource is never created, so only a rule for the resource itself can have failed.
        let for_resource = |it: &Interest| it.kinds.selects_parts(&request.kind, "", None);
        if !view.rule.interests.iter().any(for_resource)
            || request.resource_kind() != &request.kind
            || self.gates.matcher.matches(&view) != Ok(true)
            || !self.applies(&view)
        {
            return false;
        }
        added(&self.violations_in(view), now, Likeness::Place).is_empty()
    }

    /// Whether the rule's preconditions and match conditions hold.
    fn applies(&self, view: &View<'_>) -> bool {
        view.meter.context_bytes.set(0);
        let frame = Scope::new(view).enter(Local::Nothing, self.gates.bindings);
        let active = self.admit(frame.scope());
        self.gates.preconditions.judge(&active.scope).is_ok_and(|judgement| judgement.holds)
            && active.cel().open(&active).is_ok_and(|params| !params.is_empty())
    }

    fn violations(&self, object: &Value) -> Vec<Violation> {
        self.violations_in(self.active.scope.view.of(object))
    }

    fn violations_in(&self, original: View<'_>) -> Vec<Violation> {
        let mut view = original.metered(&self.meter).traced(None);
        view.replayed = original.replayed;

        let lookups = if self.gates.needs.outside { LOOKUP_COST } else { 0 };
        let copy = expr::Val::from(view.object).json_size(usize::MAX) as u64 / 10;
        if self.meter.budget.charge(lookups + copy).is_err() {
            return Vec::new();
        }
        self.meter.context_bytes.set(0);
        let frame = Scope::new(&view).enter(Local::Nothing, self.gates.bindings);
        self.validate.violations(&self.admit(frame.scope()), self.gates.preconditions)
    }

    fn admit<'s>(&'s self, scope: Scope<'s>) -> ActiveRule<'s> {
        ActiveRule { params: self.active.params.clone(), ..self.active.in_scope(scope) }
    }

    /// The checks that have a violation which the old object did not have.
    fn blame(
        &self,
        (old, before): (&Value, &[Violation]),
        (new, now): (&Value, &[Violation]),
    ) -> Checks {
        let mut blamed = added(before, now, Likeness::Place);
        let opaque = now.iter().filter(|it| it.reads.is_some() && !blamed.contains(&it.check));
        let suspects: Checks = opaque.map(|it| it.check.clone()).collect();
        if !suspects.is_empty() {
            let mut found = Checks::new();
            self.try_changes(old, new, &Path::default(), &suspects, &mut found);
            blamed.extend(found.intersection(&suspects).cloned());
        }
        blamed
    }

    /// Adds the checks that one of the changes beneath `path` fails anew.
    fn try_changes(
        &self,
        old: &Value,
        new: &Value,
        path: &Path,
        suspects: &Checks,
        found: &mut Checks,
    ) {
        let changes = Changes::between(old, new, path);
        let compare = |old: &Value, new: &Value| {
            added(&self.violations(old), &self.violations(new), Likeness::Reads)
        };
        // The changes to plain fields, with the old lists and then with none.
        let flat = changes.without_list_changes(new);
        if flat != *old {
            found.extend(compare(old, &flat));
            self.try_unmasked(old, &flat, suspects, found);
            found.extend(compare(
                &changes::without_lists(old, path),
                &changes::without_lists(&flat, path),
            ));
        }
        // Changes to two lists may offend only together, and each may hide the other.
        let bases = [Some(&flat), Some(new).filter(|_| changes.lists() > 1)];
        for collection in changes.collections.iter().filter(|it| it.has_grown()) {
            for base in bases.into_iter().flatten() {
                let empty = self.violations(&collection.alone(base, None));
                self.try_elements(collection, base, &empty, suspects, found);
                // A field that offends may hide the elements, so try them without it as well.
                if let Some(cleared) =
                    changes::without_fields_read(&collection.alone(base, None), &empty, suspects)
                {
                    let empty = self.violations(&collection.alone(&cleared, None));
                    self.try_elements(collection, &cleared, &empty, suspects, found);
                }
            }
            let joint = self.joint_checks(collection, new, suspects);
            if !joint.is_empty() {
                let changed =
                    if collection.added.is_empty() { compare(old, new) } else { joint.clone() };
                found.extend(changed.intersection(&joint).cloned());
            }
        }
    }

    /// An old field that offends can end an expression before it reads the new one.
    fn try_unmasked(&self, old: &Value, new: &Value, suspects: &Checks, found: &mut Checks) {
        let mut old = old.clone();
        let mut new = new.clone();
        let mut before = self.violations(&old);
        while !self.meter.is_spent()
            && let Some(cleared) = changes::without_fields_read(&new, &before, suspects)
        {
            old = changes::without_fields_read(&old, &before, suspects).unwrap_or(old);
            new = cleared;
            before = self.violations(&old);
            found.extend(added(&before, &self.violations(&new), Likeness::Reads));
        }
    }

    fn try_elements(
        &self,
        collection: &Collection<'_>,
        base: &Value,
        empty: &[Violation],
        suspects: &Checks,
        found: &mut Checks,
    ) {
        let goes_on = |_: &_| !self.meter.is_spent();
        for element in collection.added.iter().take_while(goes_on) {
            let with_it = self.violations(&collection.alone(base, Some(element)));
            found.extend(added(empty, &with_it, Likeness::Place));
        }
        for (old, new) in collection.changed.iter().take_while(|_| !self.meter.is_spent()) {
            let old = collection.alone(base, Some(old));
            let new = collection.alone(base, Some(new));
            self.try_changes(&old, &new, &collection.only_element(), suspects, found);
        }
    }

    /// The checks that a list's elements fail only together, as by their number or their sum.
    fn joint_checks(
        &self,
        collection: &Collection<'_>,
        object: &Value,
        suspects: &Checks,
    ) -> Checks {
        let mut joint = &checks_of(&self.violations(object)) & suspects;
        let mut parts = collection.each_alone(object);
        while !joint.is_empty()
            && !self.meter.is_spent()
            && let Some(part) = parts.next()
        {
            joint = &joint - &checks_of(&self.violations(&part));
        }
        joint
    }
}

fn checks_of(violations: &[Violation]) -> Checks {
    violations.iter().map(|violation| violation.check.clone()).collect()
}
