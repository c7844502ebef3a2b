//! What the workers are to do for each resource, and the bounds on what waits for them.

use std::{sync::Arc, time::Duration};

use cluster::{Queue, object};
use policy_model::ObjectRef;
use serde_json::Value;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout},
};

/// The memory that objects may take until they are scanned. A larger one waits alone.
pub const QUEUED_BYTES: usize = 4 << 20;
/// The same for a guest. A new leader scans them all at once, and the allocator keeps the peak.
pub const QUEUED_OF_GUEST: usize = 64 << 10;
/// A job that holds no object takes about 500 bytes.
const MAX_JOBS: usize = 20_000;
/// How long a list may wait for memory on average, for each object. Beyond that the object is let
/// go and read again in its turn, so that a namespace which is slow to evaluate holds up no other.
/// A busy API server takes about 10 ms for each report, and reading again would only add to its load.
const WAIT_FOR_EACH: Duration = Duration::from_millis(20);
const LONGEST_WAIT: Duration = Duration::from_secs(2);

pub struct Job {
    pub resource: ObjectRef,
    pub task: Task,
}

pub enum Task {
    /// Evaluate the resource as given. The permit stands for its memory.
    Scan(Value, OwnedSemaphorePermit),
    /// Read the resource, and evaluate it.
    Read,
    /// The same if stored resources are scanned. Otherwise only drop the results that must go.
    Refresh,
    /// Take in the EphemeralReport at this path.
    Merge(String),
}

impl Job {
    fn makes_needless(&self, earlier: &Self) -> bool {
        match (&self.task, &earlier.task) {
            (Task::Merge(path), Task::Merge(other)) => path == other,
            (Task::Merge(_), _) | (_, Task::Merge(_)) => false,
            (Task::Refresh, Task::Scan(..) | Task::Read) => false,
            _ => self.resource == earlier.resource,
        }
    }
}

/// A resource's name. Its jobs keep their order.
#[derive(PartialEq, Eq, Hash)]
pub struct Place {
    namespace: Box<str>,
    digest: u64,
}

/// Each job has one of [`MAX_JOBS`] permits.
pub type Jobs = Queue<Place, Vec<(Job, OwnedSemaphorePermit)>>;

/// The way into the queue.
pub struct Intake {
    pub jobs: Arc<Jobs>,
    places: Arc<Semaphore>,
    /// The bytes left for objects.
    room: Arc<Semaphore>,
    capacity: usize,
    /// How long the next object may wait for them.
    patience: Duration,
}

impl Intake {
    pub fn new(workers: usize, capacity: usize) -> Self {
        let jobs = Jobs::new(
            workers,
            |place| &place.namespace,
            |mut jobs, later| {
                jobs.retain(|(earlier, _)| !later.iter().any(|(it, _)| it.makes_needless(earlier)));
                jobs.extend(later);
                jobs
            },
        );
        let [places, room] = [MAX_JOBS, capacity].map(|it| Semaphore::new(it).into());
        Self { jobs: jobs.into(), places, room, capacity, patience: LONGEST_WAIT }
    }

    /// Waits while the queue is full.
    pub async fn add(&self, job: Job) {
        let Ok(permit) = self.places.clone().acquire_owned().await else { return };
        let ObjectRef { kind, namespace, name, .. } = &job.resource;
        let digest = object::digest(format!("{kind}/{name}"));
        let place = Place { namespace: namespace.as_str().into(), digest };
        self.jobs.add(place.into(), vec![(job, permit)]);
    }

    pub async fn scan(&mut self, object: Value) {
        let resource = ObjectRef::of(&object);
        let weight = object::weight(&object).min(self.capacity) as u32;
        let start = Instant::now();
        let task = match timeout(self.patience, self.room.clone().acquire_many_owned(weight)).await
        {
            Ok(Ok(room)) => Task::Scan(object, room),
            _ => Task::Read,
        };
        self.patience =
            LONGEST_WAIT.min(self.patience.saturating_sub(start.elapsed()) + WAIT_FOR_EACH);
        self.add(Job { resource, task }).await;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn large(namespace: &str, name: usize) -> Value {
        let metadata = json!({"namespace": namespace, "name": name.to_string()});
        json!({"metadata": metadata, "data": "x".repeat(QUEUED_BYTES)})
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_namespace_that_holds_all_the_memory_does_not_hold_the_list_up() {
        let mut intake = Intake::new(3, QUEUED_BYTES);
        let jobs = intake.jobs.clone();
        tokio::spawn(async move {
            loop {
                let (place, work) = jobs.next().await;
                tokio::time::sleep(Duration::from_secs(1)).await;
                drop(work);
                jobs.finish(&place);
            }
        });
        let start = Instant::now();
        for name in 0..100 {
            intake.scan(large("slow", name)).await;
        }
        intake.scan(large("calm", 0)).await;
        assert!(start.elapsed() < LONGEST_WAIT * 2);
        let next = [intake.jobs.next().await, intake.jobs.next().await];
        assert!(next.iter().any(|(place, _)| &*place.namespace == "calm"));
    }

    #[tokio::test(start_paused = true)]
    async fn nothing_is_read_again_while_the_workers_keep_a_usual_pace() {
        let mut intake = Intake::new(1, QUEUED_BYTES);
        let jobs = intake.jobs.clone();
        let worker = tokio::spawn(async move {
            let mut scans = 0;
            for _ in 0..500 {
                let (place, work) = jobs.next().await;
                tokio::time::sleep(Duration::from_millis(12)).await;
                scans +=
                    work.into_iter().filter(|(job, _)| matches!(job.task, Task::Scan(..))).count();
                jobs.finish(&place);
            }
            scans
        });
        for name in 0..500 {
            intake.scan(large("a", name)).await;
        }
        assert_eq!(worker.await.unwrap(), 500);
    }

    #[tokio::test(start_paused = true)]
    async fn a_change_is_evaluated_whatever_is_asked_after_it() {
        let mut intake = Intake::new(1, QUEUED_BYTES);
        intake.scan(large("a", 0)).await;
        intake.scan(large("a", 0)).await;
        for _ in 0..2 {
            intake.add(Job { resource: ObjectRef::of(&large("a", 0)), task: Task::Refresh }).await;
        }
        let (_, jobs) = intake.jobs.next().await;
        let tasks: Vec<_> = jobs.iter().map(|(job, _)| &job.task).collect();
        assert!(matches!(tasks[..], [Task::Read, Task::Refresh]));
    }
}
