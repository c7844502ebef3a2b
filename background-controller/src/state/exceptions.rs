//! Keeps a rule from acting on a trigger before it has the exceptions that were stored earlier.

use std::sync::Arc;

use cluster::{Context, Policies, Snapshot, policies::Freshness};
use plan::{Failure, FailureKind};
use policy_model::Policy;
use tokio::time::Instant;

pub struct Exceptions {
    /// Shared by all clusters.
    pub freshness: Arc<Freshness>,
    pub watched: Policies,
}

impl Exceptions {
    /// Fails unless the snapshot has each exception that was stored by `since` and could spare a
    /// trigger of this namespace.
    pub async fn check(
        &self,
        context: &Context,
        (snapshot, policy): (&Snapshot, &Policy),
        namespace: &str,
        since: Instant,
    ) -> Result<(), Failure> {
        let takes_tenants = policy.takes_tenant_exceptions() && context.guest.is_none();
        if !takes_tenants && context.exception_namespace().is_empty() {
            return Ok(());
        }
        // The rules stay as they are when only a status changes, or another cluster's exception.
        let latest = self.watched.borrow().clone();
        let snapshot = if latest.digest == snapshot.digest { &latest } else { snapshot };
        let tenant = if takes_tenants { namespace } else { "" };
        let checked = self.freshness.check(context, snapshot, tenant, since).await;
        checked.map_err(|doubt| FailureKind::Passing.because(doubt))
    }
}
