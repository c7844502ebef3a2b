//! Audit evaluations that wait on look-ups, which run after the answer while there is room.

use std::{sync::Arc, time::Duration};

use cluster::Context;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::Instant,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::flags::Flags;

/// The memory that the waiting requests may take.
const BUDGET: usize = 64 << 20;
const BUDGET_OF_GUEST: usize = 1 << 20;
/// How long an evaluation after the answer may take.
const TIME: Duration = Duration::from_secs(30);
/// The same once the process has been told to stop.
const TIME_AT_SHUTDOWN: Duration = Duration::from_secs(4);

pub struct Audits {
    places: Arc<Semaphore>,
    bytes: Arc<Semaphore>,
    workers: Arc<Semaphore>,
    tasks: TaskTracker,
    shutdown: CancellationToken,
}

/// Room in the queue for one request.
pub struct Place {
    _permits: [OwnedSemaphorePermit; 2],
}

impl Audits {
    pub fn new(flags: &Flags, context: &Context) -> Self {
        let (bytes, workers) = match context.guest {
            Some(_) => (BUDGET_OF_GUEST, flags.max_audit_workers.min(2)),
            None => (BUDGET, flags.max_audit_workers),
        };
        Self {
            places: Semaphore::new(flags.max_audit_capacity as usize).into(),
            bytes: Semaphore::new(bytes).into(),
            workers: Semaphore::new(workers.into()).into(),
            tasks: TaskTracker::new(),
            shutdown: context.shutdown.clone(),
        }
    }

    /// `None` if a request of this weight must be evaluated before its answer.
    pub fn reserve(&self, weight: usize) -> Option<Place> {
        if self.shutdown.is_cancelled() {
            return None;
        }
        let place = self.places.clone().try_acquire_owned().ok()?;
        let bytes = self.bytes.clone().try_acquire_many_owned(weight.try_into().ok()?).ok()?;
        Some(Place { _permits: [place, bytes] })
    }

    /// Runs `evaluate` with its deadline once a worker is free, or at once on shutdown.
    pub fn defer(&self, place: Place, evaluate: impl FnOnce(Instant) + Send + 'static) {
        let workers = self.workers.clone();
        let shutdown = self.shutdown.clone();
        self.tasks.spawn(async move {
            let worker = shutdown.run_until_cancelled(workers.acquire()).await;
            let deadline = Instant::now() + if worker.is_some() { TIME } else { TIME_AT_SHUTDOWN };
            tokio::task::block_in_place(|| evaluate(deadline));
            drop(place);
        });
    }

    /// Waits for those that are under way.
    pub async fn finish(&self) {
        self.tasks.close();
        let _ = tokio::time::timeout(TIME_AT_SHUTDOWN, self.tasks.wait()).await;
    }
}
