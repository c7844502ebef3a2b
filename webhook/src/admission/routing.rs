//! Which rules a call of one webhook evaluates.

use cluster::Snapshot;
use policy_model::{Candidate, Policy, Request};

use super::Admission;
use crate::route::{Phase, Route};

impl Admission {
    pub(super) fn serves(
        &self,
        route: &Route,
        snapshot: &Snapshot,
        _request: &Request,
        Candidate { policy, .. }: &Candidate,
    ) -> bool {
        let is_same = |old: &Policy| {
            (old.kind(), old.namespace(), old.name())
                == (policy.kind(), policy.namespace(), policy.name())
        };
        // After an edit that moves a policy, the API server may not call its new webhook yet.
        let is_leaving =
            || snapshot.superseded.iter().any(|old| is_same(old) && route.serves(old, &self.flags));
        route.serves(policy, &self.flags)
            || route.phase == Phase::Validate && policy.settings().admission && is_leaving()
    }
}
