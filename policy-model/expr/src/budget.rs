//! The bound on the work of an evaluation, and on request a record of what the work read.
//!
//! It may use only `error` and `pause`.

pub(crate) mod reads;

use std::{
    cell::{Cell, RefCell},
    time::Instant,
};

pub use self::reads::Reads;
use crate::{error::Error, pause::pause};

/// The units between two pauses, which take well under a millisecond.
const STRIDE: u64 = 1 << 13;

/// Counts cost down. One unit is about one step of evaluation or ten bytes of text.
#[derive(Debug)]
pub struct Budget {
    left: Cell<u64>,
    reads: Option<RefCell<Reads>>,
    deadline: Option<Instant>,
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
        Self { left: Cell::new(limit), reads: None, deadline: None }
    }

    /// The same, but nothing is left soon after the deadline.
    pub fn until(self, deadline: Option<Instant>) -> Self {
        Self { deadline, ..self }
    }

    /// The same, but [`Self::record`] tells what expressions read.
    pub fn recording(limit: u64) -> Self {
        Self { reads: Some(RefCell::default()), ..Self::new(limit) }
    }

    /// A recording budget with what this one has left, and its deadline.
    pub fn rest_recording(&self) -> Self {
        Self::recording(self.remaining()).until(self.deadline)
    }

    /// Runs `work` on at most `limit` of what is left, and charges what it spends.
    pub(crate) fn part<T>(
        &self,
        limit: u64,
        work: impl FnOnce(&Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let granted = self.remaining().min(limit);
        let part = if self.is_recording() { Self::recording(granted) } else { Self::new(granted) };
        let part = part.until(self.deadline);
        let result = work(&part);
        part.reads.iter().for_each(|reads| self.recall(&reads.borrow()));
        self.charge(granted - part.remaining()).and(result)
    }

    #[inline]
    pub(crate) fn is_recording(&self) -> bool {
        self.reads.is_some()
    }

    /// What has been read so far, if that is recorded.
    #[inline]
    pub(crate) fn reads(&self) -> Option<&RefCell<Reads>> {
        self.reads.as_ref()
    }

    /// Runs `work`, and keeps what it reads apart from what is read around it.
    #[inline]
    pub fn record<T>(&self, work: impl FnOnce() -> T) -> (T, Reads) {
        let Some(reads) = &self.reads else { return (work(), Reads::default()) };
        let outer = reads.take();
        let result = work();
        (result, reads.replace(outer))
    }

    /// Counts these as read again, as where a value is cached.
    #[inline]
    pub fn recall(&self, earlier: &Reads) {
        if let Some(reads) = &self.reads
            && self.charge_items(earlier.count()).is_ok()
        {
            reads.borrow_mut().extend(earlier);
        }
    }

    /// Spends `cost`, or fails if less is left.
    #[inline]
    pub fn charge(&self, cost: u64) -> Result<(), Error> {
        let before = self.left.get();
        if cost <= before % STRIDE {
            self.left.set(before - cost);
            return Ok(());
        }
        self.charge_past_stride(cost)
    }

    #[cold]
    fn charge_past_stride(&self, cost: u64) -> Result<(), Error> {
        pause();
        let is_late = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        let left = self.left.get().checked_sub(cost).filter(|_| !is_late);
        self.left.set(left.unwrap_or(0));
        left.map(drop).ok_or(Error::CostLimit)
    }

    /// What is left to spend.
    pub fn remaining(&self) -> u64 {
        self.left.get()
    }

    #[inline]
    pub(crate) fn charge_items(&self, count: usize) -> Result<(), Error> {
        self.charge(count as u64)
    }

    /// Spends what this much text costs.
    #[inline]
    pub fn charge_text(&self, bytes: usize) -> Result<(), Error> {
        self.charge(bytes.div_ceil(10) as u64)
    }
}
