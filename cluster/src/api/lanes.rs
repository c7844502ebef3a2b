//! Shares a client's rate limit and its room for large replies among the namespaces that look data up.

use std::sync::Arc;

use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};

use crate::weak_map::WeakMap;

/// A reply of more bytes than this needs a place.
pub const SMALL_REPLY: usize = 64 << 10;
const LARGE_REPLIES: usize = 8;

pub struct Lanes {
    gates: WeakMap<Box<str>, Mutex<()>>,
    large_replies: Arc<Semaphore>,
}

/// One namespace's way to the API server.
#[derive(Clone)]
pub struct Lane {
    gate: Arc<Mutex<()>>,
    large_replies: Arc<Semaphore>,
}

impl Default for Lanes {
    fn default() -> Self {
        Self { gates: WeakMap::default(), large_replies: Semaphore::new(LARGE_REPLIES).into() }
    }
}

impl Lanes {
    pub fn of(&self, namespace: &str) -> Lane {
        let gate = self.gates.get_or(namespace.into(), Mutex::default);
        Lane { gate, large_replies: self.large_replies.clone() }
    }
}

impl Lane {
    /// Joins a queue that holds one request of each namespace, so that they take turns.
    pub async fn queue<T>(&self, wait: impl Future<Output = T>) -> T {
        let _first = self.gate.lock().await;
        wait.await
    }

    /// Waits for a place among the large replies.
    pub async fn large_reply(&self) -> Option<OwnedSemaphorePermit> {
        self.queue(self.large_replies.clone().acquire_owned()).await.ok()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::future::join_all;
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_namespace_with_many_large_replies_holds_another_up_for_one_of_them() {
        let lanes = Lanes::default();
        let start = Instant::now();
        let read = async |namespace| {
            let lane = lanes.of(namespace);
            let _place = lane.large_reply().await;
            sleep(Duration::from_secs(1)).await;
            start.elapsed().as_secs()
        };
        let (busy, quiet) = tokio::join!(join_all((0..24).map(|_| read("busy"))), read("quiet"));
        assert_eq!(busy.iter().filter(|ended| **ended == 1).count(), LARGE_REPLIES);
        assert_eq!((busy.into_iter().max(), quiet), (Some(4), 2));
    }
}
