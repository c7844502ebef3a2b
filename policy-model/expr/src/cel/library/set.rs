//! A set of values under CEL's equality.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use crate::{budget::Budget, error::Error, value::Val};

/// The members, by their hashes.
#[derive(Default)]
pub(super) struct Set<'a>(HashMap<u64, Vec<Val<'a>>>);

impl<'a> Set<'a> {
    /// Returns whether the value is new.
    pub fn insert(&mut self, value: &Val<'a>, budget: &Budget) -> Result<bool, Error> {
        let alike = self.0.entry(hash(value, budget)?).or_default();
        let is_new = !has_equal(alike, value, budget)?;
        alike.extend(is_new.then(|| value.clone()));
        Ok(is_new)
    }

    pub fn contains(&self, value: &Val<'_>, budget: &Budget) -> Result<bool, Error> {
        self.0.get(&hash(value, budget)?).map_or(Ok(false), |alike| has_equal(alike, value, budget))
    }
}

fn has_equal(members: &[Val<'_>], value: &Val<'_>, budget: &Budget) -> Result<bool, Error> {
    for member in members {
        budget.charge(1)?;
        if member.equals(value, budget)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The same for equal values, such as `1`, `1u` and `1.0`. Those that JSON lacks all have one.
fn hash(value: &Val<'_>, budget: &Budget) -> Result<u64, Error> {
    budget.charge_text(value.as_str().map_or(1, |text| text.len().max(1)))?;
    let mut state = DefaultHasher::new();
    // Adding zero makes -0.0 into 0.0.
    let number = value.as_f64().map(|number| (number + 0.0).to_bits());
    (value.as_str(), value.as_bool(), number).hash(&mut state);
    let values = value.entries()?.into_iter().map(|(_, value)| value);
    for part in value.items().into_iter().flatten().chain(values) {
        hash(&part, budget)?.hash(&mut state);
    }
    Ok(state.finish())
}
