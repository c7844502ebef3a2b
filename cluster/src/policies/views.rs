//! The part of the policies that applies in each cluster.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use policy_model::Cluster;
use tokio::sync::watch;

use super::snapshot::Snapshot;

/// The current [`Snapshot`]. It wakes its readers when a policy or exception changes or expires, but not for a status.
pub type Policies = watch::Receiver<Arc<Snapshot>>;

/// Every stored policy, whichever clusters it selects.
#[derive(Clone, Default)]
pub struct AllPolicies {
    whole: watch::Sender<Arc<Snapshot>>,
    views: Arc<Mutex<Vec<View>>>,
}

struct View {
    cluster: Arc<Cluster>,
    snapshot: watch::Sender<Arc<Snapshot>>,
}

impl AllPolicies {
    /// All of them, for their status. Nothing is to be judged by these.
    pub fn stored(&self) -> Policies {
        self.whole.subscribe()
    }

    /// Those that apply in a cluster. Clusters with the same ones share a snapshot.
    pub fn of(&self, cluster: &Arc<Cluster>) -> Policies {
        let mut views = self.views();
        let known: Vec<_> = views.iter().map(|it| it.snapshot.borrow().clone()).collect();
        let whole = self.whole.borrow().clone();
        let (snapshot, policies) = watch::channel(whole.part_in(cluster, &known, &whole));
        views.push(View { cluster: cluster.clone(), snapshot });
        policies
    }

    pub(super) fn publish(&self, whole: Snapshot) {
        let whole = Arc::new(whole);
        let replace = |sender: &watch::Sender<Arc<Snapshot>>, new: Arc<Snapshot>| {
            sender.send_if_modified(|old| std::mem::replace(old, new).digest != old.digest)
        };
        let mut views = self.views();
        views.retain(|it| !it.snapshot.is_closed());
        let mut known: Vec<Arc<Snapshot>> = Vec::new();
        for View { cluster, snapshot } in views.iter() {
            let part = whole.part_in(cluster, &known, &snapshot.borrow());
            if !known.iter().any(|it| Arc::ptr_eq(it, &part)) {
                known.push(part.clone());
            }
            replace(snapshot, part);
        }
        // Last, since a replica reports from this that it holds a policy.
        replace(&self.whole, whole);
    }

    fn views(&self) -> MutexGuard<'_, Vec<View>> {
        self.views.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
