//! Whether the background controller is there, and which policies it has taken up.

use std::{collections::HashMap, time::Duration};

use cluster::{BACKGROUND_LEASE, Change, Context, Metadata, Resource};
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use plan::{PolicyId, ledger};
use policy_model::Policy;
use tokio::time::Instant;

use super::state::State;

/// Long enough for another replica to take the Lease over.
const SILENCE: Duration = Duration::from_secs(20);

pub struct Background {
    /// Until when it counts as running, by our own clock.
    alive_until: Instant,
    /// By the ledger's name.
    ledgers: HashMap<String, Notes>,
}

/// The annotations of a ledger.
#[derive(Clone, PartialEq)]
struct Notes {
    revision: Option<String>,
    fault: Option<String>,
    forbidden: Option<String>,
    problem: Option<String>,
}

impl Background {
    pub fn new() -> Self {
        Self { alive_until: Instant::now() + SILENCE, ledgers: HashMap::new() }
    }

    pub fn watch(context: &Context) -> BoxStream<'static, Change<Metadata>> {
        let watch = |resource| context.client.watch_resource(&resource, &context.namespace);
        let lease = watch(Resource::of::<Lease>()).named(BACKGROUND_LEASE).changes();
        let renewals =
            lease.filter(|change| std::future::ready(matches!(change, Change::Applied(_))));
        stream::select(renewals, watch(Resource::config_maps()).labels(ledger::LABEL).changes())
            .boxed()
    }

    /// When it will count as missing, unless it already does.
    pub fn expiry(&self) -> Option<Instant> {
        Some(self.alive_until).filter(|until| *until > Instant::now())
    }

    /// Returns whether any policy's state may have changed.
    pub fn observe(&mut self, change: Change<Metadata>) -> bool {
        match change {
            Change::Applied(lease) if lease.name_any() == BACKGROUND_LEASE => {
                std::mem::replace(&mut self.alive_until, Instant::now() + SILENCE) <= Instant::now()
            }
            Change::Applied(stored) => {
                let note = |key| stored.annotation(key).map(String::from);
                let notes = Notes {
                    revision: note(ledger::IN_FORCE),
                    fault: note(ledger::FAULT),
                    forbidden: note(ledger::FORBIDDEN),
                    problem: note(ledger::PROBLEM),
                };
                self.ledgers.insert(stored.name_any(), notes.clone()) != Some(notes)
            }
            Change::Deleted(ledger) => self.ledgers.remove(&ledger.name).is_some(),
            Change::Listed | Change::Failed(_) => false,
        }
    }

    /// Waits for the ledgers, so that a new leader takes no policy's readiness back.
    pub async fn catch_up(&mut self, changes: &mut BoxStream<'static, Change<Metadata>>) {
        while let Some(change) = changes.next().await {
            let done = matches!(change, Change::Listed | Change::Failed(_));
            self.observe(change);
            if done {
                break;
            }
        }
    }

    /// Adds what the policy's background rules lack or wait for.
    pub fn assess(&self, policy: &Policy, guest: Option<&str>, state: &mut State) {
        if !policy.rules().iter().any(|rule| plan::is_background(rule.action())) {
            return;
        }
        match self.ledgers.get(&PolicyId::from(policy.reference()).ledger(guest)) {
            _ if self.expiry().is_none() => state.lacking.push(
                "the background controller, which carries out generate and mutate-existing rules, is not running; \
                 enable or repair it"
                    .into(),
            ),
            Some(notes) if notes.revision == Some(plan::revision(policy)) => {
                state.lacking.extend(notes.forbidden.clone());
                state.problems.extend(notes.problem.clone());
            }
            Some(Notes { fault: Some(fault), .. }) => state.lacking.push(fault.clone()),
            _ => _ = state.waiting.get_or_insert_with(|| "waiting for the background controller".into()),
        }
    }
}
