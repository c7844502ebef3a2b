//! Shares the CPU among namespaces, and keeps costly evaluation off the runtime's threads.
//!
//! An evaluation starts where it is called, since nearly all end within a slice. One that does not
//! hands its thread's tasks to another thread, and from then on waits for its namespace's turn
//! after each slice. While a namespace has others waiting, a new one waits before its first too.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use tokio::{runtime::Handle, task};

/// How long an evaluation runs before it lets others go first.
const SLICE: Duration = Duration::from_millis(2);
/// How long a namespace counts as costly after its last turn.
const MEMORY: Duration = Duration::from_millis(100);

/// The turns of the namespaces whose evaluations are costly.
pub struct Turns {
    /// The cores that costly evaluation may use. One is left for everything else.
    cores: u32,
    /// Until when each has used its share.
    booked: Mutex<HashMap<Arc<str>, Instant>>,
}

impl Default for Turns {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self::new(cores.saturating_sub(1).try_into().unwrap_or(u32::MAX))
    }
}

impl Turns {
    fn new(cores: u32) -> Self {
        Self { cores: cores.max(1), booked: Mutex::default() }
    }

    /// Evaluates for a namespace. It waits for no turn past the deadline.
    pub fn run<T>(
        self: &Arc<Self>,
        namespace: &str,
        deadline: Instant,
        evaluate: impl FnOnce() -> T,
    ) -> T {
        let turns = self.clone();
        let namespace = Arc::<str>::from(namespace);
        let mut has_successor = false;
        let mut wait = move |turn: Instant| {
            task::block_in_place(|| {
                if !std::mem::replace(&mut has_successor, true) {
                    await_successor();
                }
                std::thread::sleep(turn.min(deadline).saturating_duration_since(Instant::now()));
            });
        };
        // Evaluations that share turns end together, so their successors would all start at once.
        let reserved = self.reserve(&namespace, Instant::now());
        let _refund = reserved.map(|(turn, share)| {
            wait(turn);
            Refund { turns: self, namespace: namespace.clone(), share, cpu_before: cpu_time() }
        });
        let mut began = Instant::now();
        let mut cpu_before = None;
        let hook = move || {
            // The CPU's clock is slow to read, and cannot run ahead of this one. Most evaluations
            // end before its first reading.
            if began.elapsed() < if cpu_before.is_some() { SLICE } else { SLICE / 8 } {
                return;
            }
            let now = cpu_time();
            let used = now.saturating_sub(*cpu_before.get_or_insert(now));
            if used < SLICE {
                return;
            }
            wait(turns.book(&namespace, used, Instant::now()));
            began = Instant::now();
            cpu_before = Some(cpu_time());
        };
        expr::with_pauses(hook, evaluate)
    }

    /// Whether the namespace's evaluations have been costly of late.
    pub fn is_costly(&self, namespace: &str) -> bool {
        self.booked().get(namespace).is_some_and(|until| until.elapsed() < MEMORY)
    }

    /// Books a first slice, if the namespace has others waiting. Returns its turn and its length.
    fn reserve(&self, namespace: &Arc<str>, now: Instant) -> Option<(Instant, Duration)> {
        let waiting = self.booked().get(namespace).copied().filter(|until| *until > now)?;
        let turn = self.book(namespace, SLICE, now);
        Some((turn, turn.saturating_duration_since(waiting)))
    }

    /// Counts time that a namespace has just used, and returns when it may go on.
    fn book(&self, namespace: &Arc<str>, used: Duration, now: Instant) -> Instant {
        let mut booked = self.booked();
        booked.retain(|_, until| *until + MEMORY > now);
        let is_rival = |(other, until): &(&Arc<str>, &Instant)| {
            *other != namespace && **until + SLICE * 2 > now
        };
        let sharers = booked.iter().filter(is_rival).count() + 1;
        let began = now.checked_sub(used).unwrap_or(now);
        let until = booked.entry(namespace.clone()).or_insert(began);
        *until = began.max(*until) + used.mul_f64(sharers as f64 / f64::from(self.cores));
        *until
    }

    fn booked(&self) -> MutexGuard<'_, HashMap<Arc<str>, Instant>> {
        self.booked.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Gives back what an evaluation left of its first slice, so that cheap ones keep nobody waiting.
struct Refund<'a> {
    turns: &'a Turns,
    namespace: Arc<str>,
    share: Duration,
    cpu_before: Duration,
}

impl Drop for Refund<'_> {
    fn drop(&mut self) {
        let left = SLICE.saturating_sub(cpu_time().saturating_sub(self.cpu_before));
        if let Some(until) = self.turns.booked().get_mut(&self.namespace) {
            let refund = self.share.mul_f64(left.div_duration_f64(SLICE));
            *until = until.checked_sub(refund).unwrap_or(*until);
        }
    }
}

/// Waits until another thread has taken this one's tasks over. If `block_in_place` ended sooner,
/// this thread would take them back. Blocking tasks start in order, and the takeover is one.
fn await_successor() {
    _ = Handle::current().block_on(task::spawn_blocking(|| ()));
}

#[cfg(unix)]
fn cpu_time() -> Duration {
    use rustix::time::{ClockId, clock_gettime};
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// The wall clock stands in. Only the command line is released for Windows, and it takes no turns.
#[cfg(windows)]
fn cpu_time() -> Duration {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The slices that each evaluation gets in a second, if it runs as soon as it may.
    fn slices(cores: u32, namespaces: &[&str]) -> Vec<u32> {
        let turns = Turns::new(cores);
        let start = Instant::now();
        let mut evaluations: Vec<_> =
            namespaces.iter().map(|it| (start, 0, (*it).into())).collect();
        while let Some((due, count, namespace)) = evaluations.iter_mut().min_by_key(|it| it.0)
            && *due < start + Duration::from_secs(1)
        {
            let end = *due + SLICE;
            *due = turns.book(namespace, SLICE, end).max(end);
            *count += 1;
        }
        evaluations.iter().map(|it| it.1).collect()
    }

    #[test]
    fn a_namespace_gets_one_share_however_many_evaluations_it_runs() {
        assert_eq!(slices(1, &["alone"]), [500]);
        assert_eq!(slices(3, &["a", "a", "b"]).last(), Some(&500));

        let slices = slices(1, &[&["calm"][..], &["busy"; 20]].concat());
        let calm = slices[0];
        let busy: u32 = slices[1..].iter().sum();
        assert!((240..=260).contains(&calm) && (240..=280).contains(&busy), "{slices:?}");
    }

    #[test]
    fn evaluations_that_arrive_together_start_one_by_one_in_a_busy_namespace() {
        let turns = Turns::new(1);
        let busy = Arc::from("busy");
        let now = Instant::now();
        assert_eq!(turns.reserve(&busy, now), None);

        turns.book(&busy, SLICE, now);
        turns.book(&busy, SLICE, now);
        let starts = [(); 3].map(|()| turns.reserve(&busy, now).unwrap().0 - now);
        assert_eq!(starts, [SLICE * 2, SLICE * 3, SLICE * 4]);
        assert_eq!(turns.reserve(&"calm".into(), now), None);

        let before = turns.booked()[&busy];
        drop(Refund {
            turns: &turns,
            namespace: busy.clone(),
            share: SLICE,
            cpu_before: cpu_time(),
        });
        assert!(before - turns.booked()[&busy] > SLICE / 2);
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn other_tasks_run_during_a_costly_evaluation() {
        let turns = Arc::new(Turns::default());
        let deadline = Instant::now() + Duration::from_secs(20);
        let evaluation = tokio::spawn(async move {
            let other = tokio::spawn(async {});
            turns.run("busy", deadline, || {
                while !other.is_finished() && Instant::now() < deadline {
                    expr::pause();
                }
                (other.is_finished(), turns.is_costly("calm"))
            })
        });
        assert_eq!(evaluation.await.unwrap(), (true, false));
    }
}
