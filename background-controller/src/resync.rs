//! Compares the index with the keys that a watch has shown. No watch tells of an object that came
//! and went before its list, although a worker may have read or made it.

use std::{collections::HashSet, time::Duration};

use cluster::Resource;
use plan::{Cause, Held, identity, key};
use policy_model::ObjectRef;

use crate::controller::Controller;

/// The time between comparisons. One also follows a watch's first list, and each after a failure.
pub const PERIOD: Duration = Duration::from_secs(30);

impl Controller {
    /// Has each trigger looked at that has objects, but is not among those `shown`.
    pub fn requeue_missing_triggers(&self, resource: &Resource, shown: &HashSet<u64>) {
        let rules = self.rules();
        let doubtful = self.index().units(|unit, facts| {
            is_unshown(&unit.trigger, resource, shown)
                && facts.failures == 0
                && facts
                    .objects
                    .iter()
                    .any(|it| !(it.outlives_trigger || it.preexisting || it.orphaned))
                && rules.active(&unit.rule).is_some_and(|rule| rule.synchronizes())
        });
        doubtful.into_iter().for_each(|unit| self.queue.add(unit, Cause::RENDER));
    }

    /// Reads each generated object that is not among those `shown`. To take it for lost unread
    /// would draw its random values anew whenever the watch lags.
    pub async fn fetch_unseen(&self, resource: &Resource, shown: &HashSet<u64>) {
        let doubtful =
            |owned: &Held| !owned.is_lost() && is_unshown(&owned.object, resource, shown);
        let owners = self.index().units(|_, facts| facts.objects.iter().any(doubtful));
        for owner in owners {
            let objects = self.index().memory(&owner).held;
            for owned in objects.into_iter().filter(doubtful) {
                match self.read(&owned.object).await {
                    Ok(Some(stored)) => self.object_seen(&stored),
                    Ok(None) => self.object_lost(&owned.object),
                    Err(_) => return,
                }
            }
        }
    }
}

fn is_unshown(object: &ObjectRef, resource: &Resource, shown: &HashSet<u64>) -> bool {
    let [group, kind, ..] = identity(object);
    (group, kind) == (&resource.group, &resource.kind) && !shown.contains(&key(object))
}
