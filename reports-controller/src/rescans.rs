//! Scans of one kind in one namespace, which wait their turn so that each kind has one list open.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use cluster::Resource;
use tokio::time::Instant;

pub struct Rescan {
    pub resource: Resource,
    pub namespace: String,
    pub due: Instant,
}

/// For each kind with a scan under way, the namespaces that wait. It holds each once.
#[derive(Default)]
pub struct Rescans(HashMap<Resource, VecDeque<(String, Instant)>>);

impl Rescans {
    /// Returns the scan if it is to start now. [`Self::finish`] must follow it.
    pub fn add(&mut self, resource: &Resource, namespace: &str, delay: Duration) -> Option<Rescan> {
        let due = Instant::now() + delay;
        let Some(waiting) = self.0.get_mut(resource) else {
            self.0.insert(resource.clone(), VecDeque::new());
            return Some(Rescan { resource: resource.clone(), namespace: namespace.into(), due });
        };
        waiting.retain(|(other, _)| other != namespace);
        waiting.push_back((namespace.into(), due));
        None
    }

    /// Returns the kind's next scan, which is to start now.
    pub fn finish(&mut self, resource: Resource) -> Option<Rescan> {
        let Some((namespace, due)) = self.0.get_mut(&resource)?.pop_front() else {
            return self.0.remove(&resource).and(None);
        };
        Some(Rescan { resource, namespace, due })
    }
}
