//! Lists every violation of a rule, where a verdict stops at the first.

use std::{collections::BTreeSet, ops::ControlFlow, sync::Arc};

use expr::{Reads, Val};
use serde_json::Value;

use super::{
    Method, Validate,
    check::{Check, Element},
    pattern::{PatternCheck, Reading},
    violation::Violation,
};
use crate::{
    action::foreach::ForEach,
    language::{
        cel::ActiveRule,
        conditions::{Conditions, DenyReason, witnesses::Witness},
        evidence::{
            route::{Route, Step},
            walk::{element_step, walk},
        },
        scope::Scope,
    },
};

impl Validate {
    /// What cannot be evaluated counts as a violation of its own.
    pub(super) fn violations(
        &self,
        active: &ActiveRule<'_>,
        preconditions: &Conditions,
    ) -> Vec<Violation> {
        let scope = &active.scope;
        let object = scope.view.object;

        let mut found = Vec::new();
        match &self.method {
            // A `deny` without conditions always denies, so the preconditions state what is
            // forbidden.
            Method::Check(check) if check.always_denies() => {
                deny(preconditions, scope, &[], &mut found)
            }
            Method::Check(check) => check.violations(scope, Some(object), &[], &mut found),
            Method::Expressions(expressions) => expressions.violations(active, &mut found),
            Method::Assert(assertion) => match super::faults(assertion, scope) {
                Ok(faults) => found.extend(faults.into_iter().map(|fault| {
                    Violation::opaque(without_indexes(&fault.path), &[], fault.reads)
                })),
                Err(_) => found.push(error(scope.view.rule.field, &[])),
            },
            Method::PodSecurity(standard) => {
                let excused: Vec<_> =
                    active.allowances.iter().flat_map(|it| &it.pod_security).collect();
                for failed in standard.check(object, &excused) {
                    for (keys, value) in failed.faults() {
                        let control = failed.control().into();
                        let mut violation =
                            Violation::at(control, &[], object, &keys, value.is_none());
                        violation.place.extend(value.map(String::from));
                        found.push(violation);
                    }
                }
            }
            Method::Manifest(_) => {}
        }
        found
    }
}

impl Check {
    fn always_denies(&self) -> bool {
        matches!(self, Self::Deny(conditions) if conditions.is_empty())
    }

    fn violations(
        &self,
        scope: &Scope<'_>,
        subject: Option<&Value>,
        within: &[String],
        found: &mut Vec<Violation>,
    ) {
        match (self, subject) {
            (Self::Pattern(shape), Some(subject)) => {
                for reading in readings(std::slice::from_ref(shape), scope) {
                    let misfits = misfits(shape, scope, subject, reading, within);
                    found.extend(misfits.into_iter().flatten().map(|it| it.violation));
                }
            }
            (Self::AnyPattern(shapes), Some(subject)) => {
                for reading in readings(shapes, scope) {
                    found.extend(any_pattern(shapes, scope, subject, reading, within));
                }
            }
            (Self::Pattern(_) | Self::AnyPattern(_), None) => {}
            (Self::Deny(conditions), _) => deny(conditions, scope, within, found),
            (Self::ForEach(entries), _) => {
                entries.iter().for_each(|entry| for_each(entry, scope, subject, within, found))
            }
        }
    }
}

fn readings(shapes: &[PatternCheck], scope: &Scope<'_>) -> impl Iterator<Item = Reading> + use<> {
    let is_ambiguous = shapes.iter().any(|shape| shape.is_ambiguous(scope));
    [Reading::Text].into_iter().chain(is_ambiguous.then_some(Reading::Wildcards))
}

struct Misfit {
    violation: Violation,
    /// The keys of the outermost map in a list that it lies in.
    element: Option<Vec<String>>,
}

/// `None` if the pattern fits, and no violation if it does not apply.
fn misfits(
    shape: &PatternCheck,
    scope: &Scope<'_>,
    subject: &Value,
    reading: Reading,
    within: &[String],
) -> Option<Vec<Misfit>> {
    scope.view.meter.read_object.set(true);
    let found = shape.with(scope, subject, reading, |pattern| {
        let violations = pattern.fit_fully(subject).err()?.violations().into_iter();
        let misfit = |(keys, at_fault): (Vec<String>, bool)| Misfit {
            violation: Violation::at(shape.field.clone(), within, subject, &keys, at_fault),
            element: outermost_element(subject, &keys),
        };
        Some(violations.map(misfit).collect())
    });
    found.unwrap_or_else(|_| {
        Some(vec![Misfit { violation: error(&shape.field, within), element: None }])
    })
}

fn outermost_element(subject: &Value, keys: &[String]) -> Option<Vec<String>> {
    let mut value = subject;
    for (position, key) in keys.iter().enumerate() {
        if value.is_array() {
            let is_map = value.get(key.parse::<usize>().ok()?)?.is_object();
            return keys.get(..=position).filter(|_| is_map).map(Vec::from);
        }
        value = value.get(key)?;
    }
    None
}

/// The mismatches of all alternatives, but for those in an element that another would accept alone.
fn any_pattern(
    shapes: &[PatternCheck],
    scope: &Scope<'_>,
    subject: &Value,
    reading: Reading,
    within: &[String],
) -> Vec<Violation> {
    let fits: Vec<_> =
        shapes.iter().map(|it| misfits(it, scope, subject, reading, within)).collect();
    let Some(first) = shapes.first() else { return Vec::new() };
    if fits.iter().flatten().flatten().any(|it| it.violation.check.1) {
        return vec![error(&first.field, within)];
    }
    let fits = fits.into_iter().collect::<Option<Vec<_>>>().unwrap_or_default();
    let failing = fits.iter().filter(|it| !it.is_empty());
    let rejected: Vec<BTreeSet<_>> =
        failing.map(|it| it.iter().map(|it| it.element.clone()).collect()).collect();
    let counts = |misfit: &Misfit| {
        misfit.element.is_none()
            || rejected.iter().all(|it| it.contains(&None) || it.contains(&misfit.element))
    };
    // Each element may fit some alternative, and yet none fit them all.
    let whole = (!rejected.is_empty()).then(|| Violation::known_by(first.field.clone(), within, 0));
    fits.into_iter().flatten().filter(counts).map(|it| it.violation).chain(whole).collect()
}

fn deny(conditions: &Conditions, scope: &Scope<'_>, within: &[String], found: &mut Vec<Violation>) {
    match conditions.witnesses(scope) {
        Some(Ok(all)) => found.extend(known(all, within)),
        Some(Err(_)) => {
            found.push(Violation::known_by(conditions.first_field(), within, 0).erred(true))
        }
        None => found.extend(conditions.deny_reasons(scope).into_iter().map(
            |DenyReason { field, erred, reads }| {
                Violation::opaque(field, within, reads).erred(erred)
            },
        )),
    }
}

fn known(witnesses: Vec<Witness>, within: &[String]) -> impl Iterator<Item = Violation> {
    witnesses.into_iter().map(|(field, digest)| Violation::known_by(field, within, digest))
}

fn for_each(
    entry: &ForEach<Element>,
    scope: &Scope<'_>,
    outer: Option<&Value>,
    within: &[String],
    found: &mut Vec<Violation>,
) {
    let budget = scope.budget();
    let bare = scope.bare();
    let steps = Route::to_elements(&entry.list);
    let items = steps.as_ref().and_then(|it| walk(it, Val::Object(&bare), budget).ok());
    let mut items = items.into_iter().flatten();
    let is_field = matches!(steps.as_deref(), Some([.., Step::Select(_)]));
    let ran = entry.run(scope, |iteration| {
        let item = items.next();
        let mut within = within.to_vec();
        within.extend(item.as_ref().map(|it| format!("{:x}", it.place)));
        within.extend((!is_field).then(|| element_step(iteration.element)));
        match entry.body.subject(&iteration, outer) {
            Err(_) => found.push(error(&entry.field, &within)),
            Ok(None) => {}
            // A `deny` without conditions always denies, so the list's filter and the preconditions
            // state what is forbidden.
            Ok(Some(_)) if entry.body.check.always_denies() => {
                let identity = item.and_then(|it| it.identity(budget).ok());
                match identity.zip(entry.preconditions.witnesses(&iteration.scope)) {
                    Some((identity, Ok(witnesses))) => {
                        found.push(Violation::known_by(entry.field.clone(), &within, identity));
                        found.extend(known(witnesses, &within));
                    }
                    _ => {
                        let mut reads = Reads::default();
                        reads.add(iteration.reads);
                        found.push(Violation::opaque(entry.field.clone(), &within, reads));
                    }
                }
            }
            Ok(Some(subject)) => {
                entry.body.check.violations(&iteration.scope, subject, &within, found)
            }
        }
        if scope.view.meter.is_spent() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    if ran.is_err_and(|no_list| !no_list.absent) {
        found.push(error(&entry.field, within));
    }
}

fn error(check: &Arc<str>, within: &[String]) -> Violation {
    Violation::opaque(check.clone(), within, Reads::default()).erred(true)
}

/// `a.b` for `a[0].b`.
fn without_indexes(path: &str) -> Arc<str> {
    let parts = path.split(['[', ']']).filter(|part| part.parse::<usize>().is_err());
    parts.collect::<String>().into()
}
