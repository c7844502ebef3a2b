//! How to find Kanon's webhook configurations.

use cluster::{Context, Resource};
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};

use crate::route::Phase;

const AT_HOME: &str = "webhook.kyverno.io/managed-by=kyverno";
/// The one that admits policies, which every installation has.
pub const FOR_POLICIES: &str = "kyverno-policy-validating-webhook-cfg";

/// The resource of one phase's configurations.
pub fn resource(phase: Phase) -> Resource {
    match phase {
        Phase::Mutate => Resource::of::<MutatingWebhookConfiguration>(),
        Phase::Validate => Resource::of::<ValidatingWebhookConfiguration>(),
    }
}

/// Those in a guest, by the ends of their names.
pub const OF_GUEST: [(Phase, &str); 4] = [
    (Phase::Validate, "validating"),
    (Phase::Validate, "pods"),
    (Phase::Validate, "ttl"),
    (Phase::Mutate, "mutating"),
];

/// Names and labels differ from home's, since a guest may have a policy engine of its own.
pub fn in_guest(guest: &str, suffix: &str) -> String {
    format!("kanon-{guest}-{suffix}")
}

/// The label selector for all in the cluster.
pub fn ours(context: &Context) -> String {
    if context.guest.is_some() { context.own_selector() } else { AT_HOME.into() }
}
