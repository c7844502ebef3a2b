//! One violation, in a form that is the same before and after an update that leaves it alone.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::Arc,
};

use expr::Reads;
use serde_json::Value;

use crate::language::evidence::walk::element_step;

/// How many violations that look alike are tried for one that read the same.
const MOST_TRIED: usize = 64;

/// A part of a rule that can fail by itself, and whether it could not be evaluated.
pub(super) type CheckId = (Arc<str>, bool);

#[derive(Debug)]
pub(super) struct Violation {
    pub check: CheckId,
    /// The way to it, in which a list's element goes by its name and not by its position. It ends
    /// in the value at fault, where that is known.
    pub place: Vec<String>,
    /// For an expression, which does not say what is at fault: what it read.
    pub reads: Option<Reads>,
}

impl Violation {
    /// One that lies at `keys` of `subject`, which in turn lies at `within`.
    pub fn at(
        check: Arc<str>,
        within: &[String],
        subject: &Value,
        keys: &[String],
        with_value: bool,
    ) -> Self {
        let mut place = within.to_vec();
        let mut value = subject;
        for key in keys {
            let element = key.parse::<usize>().ok().and_then(|index| value.get(index));
            place.push(element.map_or_else(|| key.clone(), element_step));
            value = element.or(value.get(key)).unwrap_or(&Value::Null);
        }
        place.extend(with_value.then(|| value.to_string()));
        Self { check: (check, false), place, reads: None }
    }

    /// One that is known by a digest of what is at fault.
    pub fn known_by(check: Arc<str>, within: &[String], digest: u64) -> Self {
        let place = [within, &[format!("{digest:x}")]].concat();
        Self { check: (check, false), place, reads: None }
    }

    pub fn opaque(check: Arc<str>, within: &[String], reads: Reads) -> Self {
        Self { check: (check, false), place: within.to_vec(), reads: Some(reads) }
    }

    pub fn erred(self, erred: bool) -> Self {
        Self { check: (self.check.0, erred), ..self }
    }
}

/// What makes two violations of one check in one place the same.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Likeness {
    Place,
    /// The later one also read no value that the earlier one did not.
    Reads,
}

/// The checks that have a violation in `after` without a counterpart of its own in `before`.
pub(super) fn added(
    before: &[Violation],
    after: &[Violation],
    likeness: Likeness,
) -> BTreeSet<CheckId> {
    let mut unclaimed = HashMap::<_, VecDeque<&Violation>>::new();
    for violation in before {
        unclaimed.entry((&violation.check, &violation.place)).or_default().push_back(violation);
    }
    let mut checks = BTreeSet::new();
    for violation in after {
        let is_same = |earlier: &&Violation| match (&violation.reads, &earlier.reads) {
            (Some(now), Some(then)) if likeness == Likeness::Reads => now.is_subset(then),
            _ => true,
        };
        let claimed = unclaimed.get_mut(&(&violation.check, &violation.place)).and_then(|alike| {
            let position = alike.iter().take(MOST_TRIED).position(is_same)?;
            alike.remove(position)
        });
        if claimed.is_none() {
            checks.insert(violation.check.clone());
        }
    }
    checks
}
