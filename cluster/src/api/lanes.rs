//! Shares a client's rate limit and its room for large replies among the namespaces that look data up.

use std::sync::Arc;

use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};

use crate::weak_map::WeakMap;

/// A reply of more bytes than this needs a place.
pub const SMALL_REPLY: usize = 64 << 10;
const LARGE_REPLIES: usize = 8;

pub struct Lanes {
    by_namespace: WeakMap<Box<str>, Lane>,
    large_replies: Arc<Semaphore>,
}

/// One namespace's way to the API server.
pub struct Lane {
    gate: Mutex<()>,
    /// Its half of the places, so that slow replies cannot take them all.
    share: Arc<Semaphore>,
    large_replies: Arc<Semaphore>,
}

/// A place among the large replies.
pub type Place = [OwnedSemaphorePermit; 2];

impl Default for Lanes {
    fn default() -> Self {
        Self {
            by_namespace: WeakMap::default(),
            large_replies: Semaphore::new(LARGE_REPLIES).into(),
        }
    }
}

impl Lanes {
    pub fn of(&self, namespace: &str) -> Arc<Lane> {
        self.by_namespace.get_or(namespace.into(), || Lane {
            gate: Mutex::default(),
            share: Semaphore::new(LARGE_REPLIES / 2).into(),
            large_replies: self.large_replies.clone(),
        })
    }
}

impl Lane {
    /// Joins a queue that holds one request of each namespace, so that they take turns.
    pub async fn queue<T>(&self, wait: impl Future<Output = T>) -> T {
        let _first = self.gate.lock().await;
        wait.await
    }

    pub async fn large_reply(&self) -> Option<Place> {
        let own = self.share.clone().acquire_owned().await.ok()?;
        Some([own, self.large_replies.clone().acquire_owned().await.ok()?])
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::future::join_all;
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_namespace_with_many_large_replies_leaves_places_for_another() {
        let lanes = Lanes::default();
        let start = Instant::now();
        let read = async |namespace| {
            let lane = lanes.of(namespace);
            let _place = lane.large_reply().await;
            sleep(Duration::from_secs(1)).await;
            start.elapsed().as_secs()
        };
        let (busy, quiet) = tokio::join!(join_all((0..24).map(|_| read("busy"))), read("quiet"));
        assert_eq!(busy.iter().filter(|ended| **ended == 1).count(), LARGE_REPLIES / 2);
        assert_eq!((busy.into_iter().max(), quiet), (Some(6), 1));
    }
}
