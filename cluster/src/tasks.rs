//! Starts tasks, and sees them end. A controller that has lost one would go on with stale data, so
//! its process ends instead.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use tokio::sync::watch;
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::AbortOnDropHandle,
};
use tracing::{Instrument, Span};

/// A task that stops when this is dropped.
pub type Task = AbortOnDropHandle<()>;

/// The owner of a process's tasks.
#[derive(Clone, Default)]
pub struct Tasks {
    lost: watch::Sender<Option<&'static str>>,
    end: CancellationToken,
    /// What their log entries begin with.
    span: Option<Span>,
}

impl Tasks {
    /// Starts a task that must run for as long as its owner does.
    pub fn spawn(&self, name: &'static str, work: impl Future<Output = ()> + Send + 'static) {
        let Self { lost, end, .. } = self.clone();
        let work = AssertUnwindSafe(work.instrument(self.span())).catch_unwind();
        tokio::spawn(
            end.run_until_cancelled_owned(work.map(move |_| lost.send_replace(Some(name)))),
        );
    }

    /// An owner whose lasting tasks are stopped when the guard is dropped.
    pub(crate) fn child(&self, span: Span) -> (Self, DropGuard) {
        let end = CancellationToken::new();
        (Self { lost: self.lost.clone(), end: end.clone(), span: Some(span) }, end.drop_guard())
    }

    fn span(&self) -> Span {
        self.span.clone().unwrap_or_else(Span::none)
    }

    /// Starts a task that may finish, or be dropped by the caller. Only a panic counts as its loss.
    pub fn scoped(
        &self,
        name: &'static str,
        work: impl Future<Output = ()> + Send + 'static,
    ) -> Task {
        let lost = self.lost.clone();
        let work = work.instrument(self.span());
        Task::new(tokio::spawn(AssertUnwindSafe(work).catch_unwind().map(move |ended| {
            if ended.is_err() {
                lost.send_replace(Some(name));
            }
        })))
    }

    /// Waits until a task is lost, and returns its name.
    pub async fn lost(&self) -> &'static str {
        let mut lost = self.lost.subscribe();
        let name = lost.wait_for(Option::is_some).await;
        name.ok().and_then(|name| *name).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use std::{future::pending, time::Duration};

    use super::*;

    async fn lost(tasks: &Tasks) -> Option<&'static str> {
        tokio::time::timeout(Duration::from_secs(60), tasks.lost()).await.ok()
    }

    #[tokio::test(start_paused = true)]
    async fn a_lasting_task_is_lost_however_it_ends() {
        let tasks = Tasks::default();
        tasks.spawn("runs", pending());
        assert_eq!(lost(&tasks).await, None);
        tasks.spawn("returns", async {});
        assert_eq!(lost(&tasks).await, Some("returns"));

        let tasks = Tasks::default();
        tasks.spawn("panics", async { panic!("on purpose") });
        assert_eq!(lost(&tasks).await, Some("panics"));
    }

    #[tokio::test(start_paused = true)]
    async fn a_scoped_task_is_lost_only_by_a_panic() {
        let tasks = Tasks::default();
        let _finishes = tasks.scoped("finishes", async {});
        drop(tasks.scoped("is dropped", pending()));
        assert_eq!(lost(&tasks).await, None);
        let _panics = tasks.scoped("panics", async { panic!("on purpose") });
        assert_eq!(lost(&tasks).await, Some("panics"));
    }
}
