//! Bounds the rendered objects that the workers hold together.
//!
//! A render's size is known only afterwards, so each takes room for its rule's largest so far.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use plan::RuleId;
use tokio::sync::{Semaphore, SemaphorePermit};

/// A worker also holds the stored objects and the writes, which each take about as much again.
const ROOM: usize = 16 << 20;
/// The number of workers is bound enough for renders up to this size.
const SMALL: usize = 256 << 10;

pub struct Room {
    free: Semaphore,
    largest: Mutex<HashMap<Arc<RuleId>, usize>>,
}

/// One render's part of the room, until it is dropped.
pub struct Reservation<'a> {
    room: &'a Room,
    rule: Arc<RuleId>,
    permit: Option<SemaphorePermit<'a>>,
}

impl Default for Room {
    fn default() -> Self {
        Self { free: Semaphore::new(ROOM), largest: Mutex::default() }
    }
}

impl Room {
    /// A rule that clones takes all the room until it has rendered something.
    pub async fn reserve(&self, id: &Arc<RuleId>, clones: bool) -> Reservation<'_> {
        let known = self.largest().get(id).copied();
        let expected = known.unwrap_or(if clones { ROOM } else { 0 });
        let permit = match expected {
            ..=SMALL => None,
            _ => self.free.acquire_many(expected.min(ROOM) as u32).await.ok(),
        };
        Reservation { room: self, rule: id.clone(), permit }
    }

    /// Forgets the sizes of the other rules.
    pub fn retain(&self, is_kept: impl Fn(&RuleId) -> bool) {
        self.largest().retain(|rule, _| is_kept(rule));
    }

    fn largest(&self) -> MutexGuard<'_, HashMap<Arc<RuleId>, usize>> {
        self.largest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Reservation<'_> {
    /// Notes the render's size, and gives back the room that it does not need.
    pub fn settle(&mut self, weight: usize) {
        let mut largest = self.room.largest();
        let known = largest.entry(self.rule.clone()).or_default();
        *known = weight.max(*known);
        if let Some(permit) = &mut self.permit {
            let needed = if weight > SMALL { weight } else { 0 };
            drop(permit.split(permit.num_permits().saturating_sub(needed)));
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn large_renders_wait_for_room_and_small_ones_do_not() {
        let room = Room::default();
        let rule = |name: &str| Arc::new(RuleId { rule: name.into(), ..RuleId::default() });
        let reserve = |name, clones| room.reserve(&rule(name), clones).now_or_never();
        let mut first = reserve("clone", true).unwrap();
        assert!(reserve("clone", true).is_none());
        assert!(reserve("data", false).is_some());

        first.settle(ROOM / 2);
        let _second = reserve("clone", true).unwrap();
        assert!(reserve("clone", true).is_none());
        drop(first);
        assert!(reserve("clone", true).is_some());
    }
}
