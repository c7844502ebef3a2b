//! Keeps a run from deleting what an exception spares that the watch has not shown yet.

use std::{collections::BTreeSet, time::Duration};

use cluster::{Context, Policies, policies};
use policy_model::Exception;
use tokio::time::{Instant, sleep};

/// How long one list of the exceptions holds.
const VALIDITY: Duration = Duration::from_secs(1);
/// How long a run may wait for the watch to catch up, in all.
const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(250);

#[derive(Debug, thiserror::Error)]
pub enum Doubt {
    #[error("cannot list the PolicyExceptions: {0}")]
    List(#[from] cluster::Error),
    #[error("the watch on PolicyExceptions is behind")]
    Behind,
}

/// How the watched exceptions compare with the stored ones, for one run.
#[derive(Default)]
pub struct Freshness {
    listed: Option<Instant>,
    /// The namespaces of the exceptions that the watch had not shown then.
    behind: BTreeSet<String>,
    waited: Duration,
}

impl Freshness {
    /// Succeeds once the watch has shown every exception that can reach the namespace.
    pub async fn check(
        &mut self,
        context: &Context,
        watched: &Policies,
        namespace: &str,
    ) -> Result<(), Doubt> {
        let reaches = |home: &String| {
            home == namespace || !Exception::is_tenants(home, context.exception_namespace())
        };
        loop {
            if self.listed.is_none_or(|listed| listed.elapsed() >= VALIDITY) {
                let began = Instant::now();
                self.behind = policies::unseen_exceptions(context, watched).await?;
                self.listed = Some(began);
            }
            if !self.behind.iter().any(reaches) {
                return Ok(());
            }
            if self.waited >= PATIENCE {
                return Err(Doubt::Behind);
            }
            sleep(POLL).await;
            self.waited += POLL;
            self.listed = None;
        }
    }
}
