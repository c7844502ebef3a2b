//! Keeps one sleeping task for each scheduled policy.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use cluster::{AllPolicies, Backoff, Context, Error, Policies, Stored, guests, object};
use jiff::Timestamp;
use policy_model::{Cluster, Policy, Presence};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::clock;
use crate::errors::Errors;
use crate::places::Places;
use crate::run::Run;

/// Many policies fire on the same minute, and each run holds a page of objects.
const CONCURRENT_RUNS: usize = 4;

/// A guest that takes longer to name its kinds misses the run, and takes no other's place.
const GUEST_ANSWER: Duration = Duration::from_secs(10);

/// What the schedules of all clusters share.
#[derive(Clone)]
pub struct Schedules {
    all: AllPolicies,
    errors: Errors,
    runs_in_guests: Arc<Places>,
    spare_managed: bool,
}

#[derive(Clone)]
struct Scheduler {
    context: Context,
    /// Those that apply in the cluster.
    policies: Policies,
    runs: Arc<Semaphore>,
    shared: Schedules,
}

impl Schedules {
    pub fn new(all: AllPolicies, spare_managed: bool) -> Self {
        Self { all, errors: Errors::default(), runs_in_guests: Arc::default(), spare_managed }
    }

    /// Runs each policy at its times. Editing or deleting a policy ends its run at once.
    pub async fn keep(self, context: Context) {
        let own = self.all.of(&context.cluster);
        // Home records the time of each run, also for a policy that only selects guests.
        let (mut policies, runs) = match context.guest {
            Some(_) => (own.clone(), 1),
            None => (self.all.stored(), CONCURRENT_RUNS),
        };
        let runs = Semaphore::new(runs).into();
        let scheduler = Scheduler { context, policies: own, runs, shared: self };
        let mut tasks = HashMap::new();
        loop {
            let snapshot = policies.borrow_and_update().clone();
            tasks.retain(|digest, _| snapshot.stored.iter().any(|stored| stored.digest == *digest));
            for stored in &snapshot.stored {
                let follow = || scheduler.clone().follow(stored.clone());
                let start = || scheduler.context.tasks.scoped("a schedule", follow());
                tasks.entry(stored.digest).or_insert_with(start);
            }
            if policies.changed().await.is_err() {
                return;
            }
        }
    }
}

impl Scheduler {
    async fn follow(self, stored: Arc<Stored>) {
        let (policy, schedule) = match &stored.compiled {
            Ok(policy) => {
                (policy, policy.rules().iter().find_map(|rule| Some(&rule.deletion()?.schedule)))
            }
            Err(invalid) => {
                return self.record(&stored, json!({"lastError": invalid.to_string()})).await;
            }
        };
        let Some(schedule) = schedule else { return };
        let mut last = last_run(&stored.document()).unwrap_or_else(Timestamp::now);
        let mut backoff = Backoff::default();
        let errors = self.shared.errors.slot(stored.digest, &self.context.cluster);
        loop {
            // After downtime this time lies in the past, so the missed runs are made up by one.
            clock::until(schedule.next_after(last)).await;
            let Some((began, error)) = self.run(&stored, policy).await else {
                backoff.wait().await;
                continue;
            };
            last = began;
            let is_news = errors.set(error);
            let status = match self.context.guest {
                None => {
                    json!({"lastExecutionTime": format!("{last:.0}"), "lastError": errors.joined()})
                }
                Some(_) if is_news => json!({"lastError": errors.joined()}),
                Some(_) => continue,
            };
            self.record(&stored, status).await;
        }
    }

    /// When the run began, and what went wrong. `None` if it has to wait.
    async fn run(&self, stored: &Stored, policy: &Policy) -> Option<(Timestamp, Option<String>)> {
        let context = &self.context;
        let _own = self.runs.acquire().await;
        if context.guest.is_none() {
            return self.run_now(stored, policy).await;
        }
        let fault = match timeout(GUEST_ANSWER, context.discovery.refresh()).await {
            Ok(answer) => answer.err().map(|error| error.to_string()),
            Err(_) => Some("it does not answer".into()),
        };
        if fault.is_some() {
            return Some((Timestamp::now(), fault));
        }
        self.shared.runs_in_guests.run(self.run_now(stored, policy)).await
    }

    async fn run_now(
        &self,
        stored: &Stored,
        policy: &Policy,
    ) -> Option<(Timestamp, Option<String>)> {
        let context = &self.context;
        let is_current = self.is_current(stored).await.inspect_err(|error| {
            tracing::warn!(policy = stored.reference.name, %error, "cannot read the policy before its run; retrying");
        });
        let began = is_current.ok().filter(|it| *it).map(|_| Timestamp::now())?;
        if policy.presence(&context.cluster) != Presence::Whole {
            return Some((began, None));
        }
        let run = Run::new(context, &self.policies, self.shared.spare_managed);
        Some((began, run.carry_out(policy).await))
    }

    /// The watch may be behind, and a policy that has been narrowed or deleted must delete nothing.
    async fn is_current(&self, stored: &Stored) -> Result<bool, Error> {
        let cluster = guests::reread(&self.context).await?;
        let found = self.context.home.client.find(&stored.path()).await?;

        Ok(cluster.as_ref() == Some(&self.context.cluster)
            && found.as_ref().is_some_and(|it| {
                object::uid(it) == stored.reference.uid
                    && it.pointer("/metadata/generation") == Some(&stored.generation.into())
                    && object::annotation(it, Cluster::SELECTOR)
                        == object::annotation(&stored.document(), Cluster::SELECTOR)
            }))
    }

    async fn record(&self, stored: &Stored, status: Value) {
        let patch = json!({"metadata": {"uid": stored.reference.uid}, "status": status});
        let mut backoff = Backoff::default();
        for attempts_left in (0..5).rev() {
            match self.context.home.client.merge(&format!("{}/status", stored.path()), &patch).await
            {
                Err(error) if error.is_gone() => return,
                Err(_) if attempts_left > 0 => backoff.wait().await,
                Err(error) => {
                    tracing::warn!(policy = stored.reference.name, %error, "cannot record the run")
                }
                Ok(_) => return,
            }
        }
    }
}

/// When the policy last ran, or else when it was made.
fn last_run(policy: &Value) -> Option<Timestamp> {
    ["/status/lastExecutionTime", "/metadata/creationTimestamp"]
        .iter()
        .find_map(|field| object::text(policy, field).parse().ok())
}
