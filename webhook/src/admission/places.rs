//! Bounds the evaluations that hold a thread of their own, and each namespace's part of them.

use cluster::WeakMap;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout_at},
};

pub struct Places {
    all: Semaphore,
    /// For a namespace that holds none yet, so that two stuck ones cannot shut the others out.
    spare: Semaphore,
    share: usize,
    /// Of the namespaces that hold or await a place.
    shares: WeakMap<String, Semaphore>,
}

impl Places {
    /// One namespace may take `share` of them.
    pub fn new(count: usize, share: usize) -> Self {
        Self {
            all: Semaphore::new(count),
            spare: Semaphore::new(count),
            share,
            shares: WeakMap::default(),
        }
    }

    /// Runs work that may block or take long, so that the runtime's threads stay free for other requests.
    pub async fn run<T>(&self, namespace: &str, deadline: Instant, work: impl FnOnce() -> T) -> T {
        let share = self.shares.get_or(namespace.into(), || Semaphore::new(self.share));
        let place = async {
            let own = share.acquire().await;
            let is_first = share.available_permits() + 1 == self.share;
            match is_first.then(|| self.spare.try_acquire().ok()).flatten() {
                Some(spare) => (own, Ok(spare)),
                None => (own, self.all.acquire().await),
            }
        };
        // Past the deadline every look-up fails at once, so the work is short and needs no place.
        let _place = timeout_at(deadline, place).await;
        tokio::task::block_in_place(work)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::sync::mpsc;

    use std::sync::Arc;

    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn a_namespace_that_is_stuck_leaves_places_for_the_others() {
        let places = Arc::new(Places::new(4, 2));
        let deadline = Instant::now() + Duration::from_secs(60);
        let gate = Arc::new(tokio::sync::RwLock::new(()));
        let closed = gate.write().await;
        let (started, mut starts) = mpsc::unbounded_channel();
        let start = |namespace: &'static str| {
            let places = places.clone();
            let gate = gate.clone();
            let started = started.clone();
            let work = move || started.send(namespace).map(|()| drop(gate.blocking_read()));
            tokio::spawn(async move { places.run(namespace, deadline, work).await });
        };
        for stuck in ["one", "two"] {
            [stuck; 10].into_iter().for_each(start);
            assert_eq!([starts.recv().await, starts.recv().await], [Some(stuck); 2]);
        }
        start("calm");
        assert_eq!(starts.recv().await, Some("calm"));
        drop(closed);
    }
}
