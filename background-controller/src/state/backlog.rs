//! The gauge of stored UpdateRequests.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use cluster::metrics;

static BACKLOG: AtomicUsize = AtomicUsize::new(0);

pub fn expose(namespace: Arc<str>) {
    metrics::gauge(
        "kyverno_updaterequest_total",
        "UpdateRequests that are stored",
        move |observe| {
            observe(BACKLOG.load(Ordering::Relaxed) as u64, &[("resource_namespace", &namespace)])
        },
    );
}

/// One cluster's part of it, until this is dropped.
#[derive(Default)]
pub struct Share(AtomicUsize);

impl Share {
    pub fn set(&self, requests: usize) {
        // A decrease wraps around.
        let change = requests.wrapping_sub(self.0.swap(requests, Ordering::Relaxed));
        BACKLOG.fetch_add(change, Ordering::Relaxed);
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(0);
    }
}
