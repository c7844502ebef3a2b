//! What the workers are to do for each resource.

use std::{sync::Arc, time::Duration};

use cluster::{Queue, object};
use policy_model::ObjectRef;
use serde_json::Value;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

/// The memory that objects may take while they wait for a worker. A larger one waits alone.
const QUEUED_BYTES: usize = 4 << 20;
/// An object that would wait longer is let go, and read again in its turn. Otherwise a namespace
/// that is slow to evaluate would hold up the list that others' objects come by.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

pub struct Job {
    pub resource: ObjectRef,
    pub task: Task,
}

pub enum Task {
    /// Evaluate the resource as given. The permit stands for its memory.
    Scan(Value, OwnedSemaphorePermit),
    /// Read the resource first.
    Refresh,
    /// Take in the EphemeralReport at this path.
    Merge(String),
}

impl Job {
    fn makes_needless(&self, earlier: &Self) -> bool {
        match (&self.task, &earlier.task) {
            (Task::Merge(path), Task::Merge(other)) => path == other,
            (Task::Merge(_), _) | (_, Task::Merge(_)) => false,
            _ => self.resource == earlier.resource,
        }
    }

    fn let_go(&mut self) {
        if let Task::Scan(..) = self.task {
            self.task = Task::Refresh;
        }
    }
}

/// A resource's name. Its jobs keep their order.
#[derive(PartialEq, Eq, Hash)]
pub struct Place {
    namespace: Box<str>,
    digest: u64,
}

pub struct Jobs {
    pub queue: Queue<Place, Vec<Job>>,
    /// The bytes left for objects that wait.
    room: Arc<Semaphore>,
}

impl Jobs {
    pub fn new(workers: usize) -> Self {
        let merge = |mut jobs: Vec<Job>, later: Vec<Job>| {
            jobs.retain(|earlier| !later.iter().any(|it| it.makes_needless(earlier)));
            jobs.extend(later);
            jobs
        };
        let queue = Queue::new(workers, |place: &Place| &place.namespace, merge);
        Self { queue, room: Semaphore::new(QUEUED_BYTES).into() }
    }

    pub fn add(&self, job: Job) {
        let ObjectRef { kind, namespace, name, .. } = &job.resource;
        let digest = object::digest(format!("{kind}/{name}"));
        self.queue.add(Place { namespace: namespace.as_str().into(), digest }.into(), vec![job]);
    }

    /// Waits until there is room for the object, unless its namespace is behind.
    pub async fn scan(&self, object: Value) {
        let resource = ObjectRef::of(&object);
        let weight = object::weight(&object).min(QUEUED_BYTES) as u32;
        while self.queue.lag(&resource.namespace) <= LONGEST_WAIT {
            let room = self.room.clone().acquire_many_owned(weight);
            if let Ok(Ok(room)) = timeout(LONGEST_WAIT / 4, room).await {
                return self.add(Job { resource, task: Task::Scan(object, room) });
            }
            self.queue.amend_overdue(LONGEST_WAIT, |jobs| jobs.iter_mut().for_each(Job::let_go));
        }
        self.add(Job { resource, task: Task::Refresh });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_namespace_that_no_worker_gets_through_holds_the_list_up_only_once() {
        let jobs = Jobs::new(2);
        let object = |namespace: &str, name: usize| {
            let metadata = json!({"namespace": namespace, "name": name.to_string()});
            json!({"metadata": metadata, "data": "x".repeat(QUEUED_BYTES / 5)})
        };
        let start = Instant::now();
        for name in 0..100 {
            jobs.scan(object("slow", name)).await;
        }
        jobs.scan(object("calm", 0)).await;
        assert!(start.elapsed() < LONGEST_WAIT * 2);

        let (_, slow) = jobs.queue.next().await;
        assert!(matches!(slow[0].task, Task::Refresh));
        let (_, calm) = jobs.queue.next().await;
        assert!(matches!(calm[0].task, Task::Scan(..)) && calm[0].resource.namespace == "calm");
    }
}
