//! The bound on the work of an evaluation.

use std::cell::Cell;

use crate::Error;

/// Counts cost down. One unit is about one step of evaluation or ten bytes of text.
#[derive(Debug)]
pub struct Budget {
    left: Cell<u64>,
}

impl Default for Budget {
    /// What Kubernetes grants one policy for one request.
    fn default() -> Self {
        Self::new(10_000_000)
    }
}

impl Budget {
    /// A budget of `limit` units.
    pub fn new(limit: u64) -> Self {
        Self { left: Cell::new(limit) }
    }

    /// Spends `cost`, or fails if less is left.
    #[inline]
    pub fn charge(&self, cost: u64) -> Result<(), Error> {
        let left = self.left.get().checked_sub(cost);
        self.left.set(left.unwrap_or(0));
        match left {
            Some(_) => Ok(()),
            None => Err(Error::CostLimit),
        }
    }

    /// What is left to spend.
    pub fn remaining(&self) -> u64 {
        self.left.get()
    }

    #[inline]
    pub(crate) fn charge_items(&self, count: usize) -> Result<(), Error> {
        self.charge(count as u64)
    }

    #[inline]
    pub(crate) fn charge_text(&self, bytes: usize) -> Result<(), Error> {
        self.charge(bytes.div_ceil(10) as u64)
    }
}
