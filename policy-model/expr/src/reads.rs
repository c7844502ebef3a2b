//! What an evaluation read, by which two failures of one expression can be told apart.

use std::{
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use crate::Val;

/// The scalars that were read, each with the name of its field, as hashes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reads(BTreeSet<u64>);

impl Reads {
    /// Adds a field that is a scalar, or the scalars of one that is a list.
    pub fn add_field(&mut self, name: &str, value: &Val<'_>) {
        match value.items() {
            Some(items) => self.0.extend(items.filter_map(|item| scalar(name, &item))),
            None => self.0.extend(scalar(name, value)),
        }
    }

    /// Whether a field of this name and scalar value was read.
    pub fn has_field(&self, name: &str, value: &Val<'_>) -> bool {
        scalar(name, value).is_some_and(|hash| self.0.contains(&hash))
    }

    /// Adds anything else that an outcome rests on.
    pub fn add(&mut self, fact: impl Hash) {
        self.0.insert(hash(fact));
    }

    /// Adds all that another evaluation read.
    pub fn extend(&mut self, other: &Self) {
        self.0.extend(&other.0);
    }

    /// All of them as one fact, which is cheap to add to many others.
    pub fn digest(&self) -> u64 {
        if self.0.is_empty() { 0 } else { hash(&self.0) }
    }

    /// Whether `other` read all of these.
    pub fn is_subset(&self, other: &Self) -> bool {
        self.0.is_subset(&other.0)
    }

    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }
}

fn scalar(name: &str, value: &Val<'_>) -> Option<u64> {
    let parts = (value.as_str(), value.as_bool(), value.as_f64().map(f64::to_bits));
    (parts != (None, None, None)).then(|| hash((name, parts)))
}

fn hash(fact: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    fact.hash(&mut hasher);
    hasher.finish()
}
