//! Keeps a run from deleting what an exception spares that the watch has not shown yet.

use std::time::Duration;

use cluster::{
    Context, Policies,
    policies::{Doubt, Freshness},
};
use tokio::time::{Instant, sleep};

/// How long one list of the exceptions holds.
const VALIDITY: Duration = Duration::from_secs(1);
/// How long a run may wait for the watch to catch up, in all.
const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(250);

/// One run's wait for the watch.
#[derive(Default)]
pub struct Exceptions {
    freshness: Freshness,
    waited: Duration,
}

impl Exceptions {
    /// Succeeds once the watch has shown every exception that can reach the namespace.
    pub async fn check(
        &mut self,
        context: &Context,
        watched: &Policies,
        namespace: &str,
    ) -> Result<(), Doubt> {
        let mut since = Instant::now().checked_sub(VALIDITY).unwrap_or_else(Instant::now);
        loop {
            let snapshot = watched.borrow().clone();
            match self.freshness.check(context, &snapshot, namespace, since).await {
                Err(Doubt::Behind) if self.waited < PATIENCE => sleep(POLL).await,
                checked => return checked,
            }
            self.waited += POLL;
            since = Instant::now();
        }
    }
}
