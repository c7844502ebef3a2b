//! The exceptions that no native policy can carry, for which the webhook goes on enforcing.

use std::{collections::BTreeSet, ptr};

use serde_json::json;

use crate::policy::{compiled::Policy, set::PolicySet};

/// So many names keep an expression below the API server's limit on its length.
const NAMESPACES_PER_CONDITION: usize = 1000;

pub(super) struct WebhookExceptions<'a> {
    /// Why the webhook must see the policy's requests too.
    pub cause: Option<String>,
    /// The namespaces with tenants' exceptions. Their text stays out of a native policy, where an
    /// error or a great cost would fall on everyone.
    tenants: Vec<&'a str>,
}

impl<'a> WebhookExceptions<'a> {
    pub fn of(policy: &Policy, set: &'a PolicySet) -> Self {
        let rules = || set.rules().filter(|it| ptr::eq(it.policy, policy));
        // A native policy has no clock.
        let expiring = rules().flat_map(|it| it.exceptions).find(|it| it.expiry().is_some());
        let cause = match policy.takes_tenant_exceptions() {
            true => Some("it takes tenants' exceptions".into()),
            false => expiring.map(|it| format!("{} expires", it.reference())),
        };
        let tenants: BTreeSet<_> = rules().flat_map(|it| it.tenants()).map(|it| it.0).collect();
        Self { cause, tenants: tenants.into_iter().collect() }
    }

    /// Match conditions that leave what is in those namespaces to the webhook.
    pub fn conditions(&self) -> impl Iterator<Item = (String, String)> {
        leave_out(&self.tenants)
    }
}

/// Match conditions that are false for what is in these namespaces.
pub(in crate::frontend) fn leave_out(
    namespaces: &[&str],
) -> impl Iterator<Item = (String, String)> {
    namespaces.chunks(NAMESPACES_PER_CONDITION).map(|namespaces| {
        let expression = format!(
            "!has(request.namespace) || !(request.namespace in {}) \
                 || request.resource.group == '' && request.resource.resource == 'namespaces'",
            json!(namespaces)
        );
        ("tenant-exceptions".into(), expression)
    })
}
