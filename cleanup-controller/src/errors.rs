//! Joins what went wrong in each cluster's last run, for a policy's one `lastError`.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use policy_model::Cluster;

const MOST_NAMED: usize = 10;

/// By the policy's digest and then by the guest's name, which is empty for home.
#[derive(Clone, Default)]
pub struct Errors(Arc<Mutex<HashMap<u64, BTreeMap<String, String>>>>);

/// The place of one schedule's error, until the schedule is dropped.
pub struct Slot {
    errors: Errors,
    policy: u64,
    guest: String,
}

impl Errors {
    pub fn slot(&self, policy: u64, cluster: &Cluster) -> Slot {
        Slot { errors: self.clone(), policy, guest: cluster.guest().unwrap_or_default().into() }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<u64, BTreeMap<String, String>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Slot {
    /// Returns whether that is news.
    pub fn set(&self, error: Option<String>) -> bool {
        let mut all = self.errors.lock();
        let mut own = all.remove(&self.policy).unwrap_or_default();
        let earlier = match error.clone() {
            Some(error) => own.insert(self.guest.clone(), error),
            None => own.remove(&self.guest),
        };
        all.extend((!own.is_empty()).then_some((self.policy, own)));
        earlier != error
    }

    /// The policy's errors in all clusters.
    pub fn joined(&self) -> Option<String> {
        let all = self.errors.lock();
        let told =
            all.get(&self.policy)?.iter().take(MOST_NAMED).map(|(guest, error)| match &**guest {
                "" => error.clone(),
                _ => format!("in the cluster {guest}: {error}"),
            });
        Some(told.collect::<Vec<_>>().join("; "))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.set(None);
    }
}
