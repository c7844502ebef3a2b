//! Work that waits, shared fairly among namespaces.
//!
//! It holds each key once, so the number of objects bounds it, and never hands out one that is
//! being worked on. Namespaces take turns, and the last free worker is kept for one that has none.

use std::{
    collections::{BTreeMap, HashMap},
    hash::Hash,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

/// What is to be done for each key.
pub struct Queue<K, W> {
    workers: usize,
    /// Whose turn a key takes.
    namespace: fn(&K) -> &str,
    /// Joins the work that waits for a key with later work.
    merge: fn(W, W) -> W,
    state: Mutex<State<K, W>>,
    changed: Notify,
}

/// When something is due, and a serial number that keeps equal times apart.
type Slot = (Instant, u64);

struct State<K, W> {
    waiting: HashMap<Arc<K>, Waiting<W>>,
    /// With [`Waiting::added`].
    running: HashMap<Arc<K>, Instant>,
    lanes: HashMap<Arc<str>, Lane<K>>,
    /// The lanes in which something waits, by their [`Lane::turn`].
    turns: BTreeMap<Slot, Arc<str>>,
    serial: u64,
}

struct Waiting<W> {
    slot: Slot,
    /// When the last of its work came.
    added: Instant,
    work: W,
}

/// One namespace's part.
struct Lane<K> {
    /// Its keys that wait and are not running.
    order: BTreeMap<Slot, Arc<K>>,
    running: usize,
    /// When it was last given a worker.
    served: Option<Slot>,
}

impl<K> Lane<K> {
    fn turn(&self) -> Option<Slot> {
        self.order.keys().next().map(|due| self.served.map_or(*due, |served| served.max(*due)))
    }
}

impl<K, W> State<K, W> {
    fn slot(&mut self, time: Instant) -> Slot {
        self.serial += 1;
        (time, self.serial)
    }

    /// Changes a lane, and keeps its turn up to date.
    fn edit<T>(&mut self, namespace: &str, edit: impl FnOnce(&mut Lane<K>) -> T) -> T {
        let empty =
            || (namespace.into(), Lane { order: BTreeMap::new(), running: 0, served: None });
        let (namespace, mut lane) = self.lanes.remove_entry(namespace).unwrap_or_else(empty);
        lane.turn().map(|turn| self.turns.remove(&turn));
        let result = edit(&mut lane);
        self.turns.extend(lane.turn().map(|turn| (turn, namespace.clone())));
        if lane.running > 0 || !lane.order.is_empty() {
            self.lanes.insert(namespace, lane);
        }
        result
    }
}

impl<K: Hash + Eq, W> Queue<K, W> {
    /// An empty queue for so many workers.
    pub fn new(workers: usize, namespace: fn(&K) -> &str, merge: fn(W, W) -> W) -> Self {
        let state = State {
            waiting: HashMap::new(),
            running: HashMap::new(),
            lanes: HashMap::new(),
            turns: BTreeMap::new(),
            serial: 0,
        };
        Self { workers, namespace, merge, state: state.into(), changed: Notify::new() }
    }

    fn state(&self) -> MutexGuard<'_, State<K, W>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds work that is due now.
    pub fn add(&self, key: Arc<K>, work: W) {
        self.add_after(key, work, Duration::ZERO);
    }

    /// Adds work that is due later, or with the key's other work if that is due sooner.
    pub fn add_after(&self, key: Arc<K>, work: W, delay: Duration) {
        let mut state = self.state();
        let added = Instant::now();
        let slot = state.slot(added + delay);
        let (earlier, work) = match state.waiting.remove(&key) {
            Some(before) => (before.slot, (self.merge)(before.work, work)),
            None => (slot, work),
        };
        let slot = slot.min(earlier);
        if !state.running.contains_key(&key) {
            state.edit((self.namespace)(&key), |lane| {
                lane.order.remove(&earlier);
                lane.order.insert(slot, key.clone());
            });
        }
        state.waiting.insert(key, Waiting { slot, added, work });
        self.changed.notify_one();
    }

    /// Waits for work that is due. The caller must [`Self::finish`] it.
    pub async fn next(&self) -> (Arc<K>, W) {
        loop {
            match self.take() {
                Ok(work) => return work,
                Err(Some(due)) => drop(timeout_at(due, self.changed.notified()).await),
                Err(None) => self.changed.notified().await,
            }
        }
    }

    /// Work that is due, or the time at which the next will be.
    fn take(&self) -> Result<(Arc<K>, W), Option<Instant>> {
        let mut state = self.state();
        let is_last_worker = state.running.len() + 1 >= self.workers;
        let has_worker = |name: &str| state.lanes.get(name).is_some_and(|lane| lane.running > 0);
        let mut turns = state.turns.iter().filter(|(_, it)| !(is_last_worker && has_worker(it)));
        let (&(due, _), namespace) = turns.next().ok_or(None)?;
        let now = Instant::now();
        if due > now {
            return Err(Some(due));
        }
        let namespace = namespace.clone();
        let served = state.slot(now);
        let first = state.edit(&namespace, |lane| {
            lane.running += 1;
            lane.served = Some(served);
            lane.order.pop_first()
        });
        let (key, Waiting { added, work, .. }) =
            first.and_then(|(_, it)| state.waiting.remove_entry(&it)).ok_or(None)?;
        state.running.insert(key.clone(), added);
        // Another worker has to look at whatever is next.
        self.changed.notify_one();
        Ok((key, work))
    }

    /// When the last of the work came that a key was handed out with.
    pub fn added(&self, key: &K) -> Instant {
        self.state().running.get(key).copied().unwrap_or_else(Instant::now)
    }

    /// Lets the key be handed out again.
    pub fn finish(&self, key: &Arc<K>) {
        let mut state = self.state();
        state.running.remove(key);
        let again = state.waiting.get(key).map(|it| (it.slot, key.clone()));
        state.edit((self.namespace)(key), |lane| {
            lane.running = lane.running.saturating_sub(1);
            lane.order.extend(again);
        });
        self.changed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Sums = Queue<(&'static str, u32), u32>;

    fn queue(workers: usize, keys: impl IntoIterator<Item = (&'static str, u32)>) -> Sums {
        let queue = Sums::new(workers, |key| key.0, |a, b| a + b);
        keys.into_iter().for_each(|key| queue.add(key.into(), 1));
        queue
    }

    #[tokio::test(start_paused = true)]
    async fn work_merges_and_a_running_key_is_not_handed_out_again() {
        let queue = queue(3, []);
        let key = Arc::new(("a", 0));
        let start = Instant::now();
        queue.add_after(key.clone(), 1, Duration::from_secs(9));
        queue.add_after(key.clone(), 2, Duration::from_secs(2));
        assert_eq!(queue.next().await.1, 3);
        assert_eq!(start.elapsed(), Duration::from_secs(2));

        queue.add(key.clone(), 4);
        assert!(queue.take().is_err());
        queue.finish(&key);
        assert_eq!(queue.next().await.1, 4);
        queue.finish(&key);
        assert!(queue.state().lanes.is_empty());
    }

    #[tokio::test(start_paused = true)]
    async fn namespaces_take_turns() {
        let queue = queue(1, (0..3).map(|it| ("busy", it)).chain([("calm", 0), ("calm", 1)]));
        let done = std::iter::from_fn(|| {
            queue.take().ok().inspect(|(key, _)| queue.finish(key)).map(|(key, _)| *key)
        });
        let expected = [("busy", 0), ("calm", 0), ("busy", 1), ("calm", 1), ("busy", 2)];
        assert_eq!(done.collect::<Vec<_>>(), expected);
    }

    #[tokio::test(start_paused = true)]
    async fn one_namespace_cannot_take_every_worker() {
        let queue = queue(4, (0..100).map(|it| ("busy", it)));
        assert_eq!(std::iter::from_fn(|| queue.take().ok()).count(), 3);
        queue.add(("calm", 0).into(), 1);
        assert_eq!(*queue.next().await.0, ("calm", 0));
    }
}
