//! What the runs of scheduled policies count.

use cluster::Resource;
use cluster::metrics::Counter;
use policy_model::Policy;

/// Kyverno has one name for cleanup policies and another for DeletingPolicies.
pub struct Counters {
    all: Counter,
    deleting: Counter,
}

pub static DELETED: Counters = Counters {
    all: Counter::new(
        "kyverno_cleanup_controller_deletedobjects",
        "Objects deleted by scheduled policies",
    ),
    deleting: Counter::new(
        "kyverno_deleting_controller_deletedobjects",
        "Objects deleted by DeletingPolicies",
    ),
};
pub static ERRORS: Counters = Counters {
    all: Counter::new(
        "kyverno_cleanup_controller_errors",
        "Objects and lists that scheduled policies failed on",
    ),
    deleting: Counter::new(
        "kyverno_deleting_controller_errors",
        "Objects and lists that DeletingPolicies failed on",
    ),
};

impl Counters {
    pub fn add(
        &self,
        policy: &Policy,
        resource: &Resource,
        namespace: &str,
        propagation: Option<&str>,
    ) {
        let labels = |subject| {
            [
                ("policy_type", policy.kind().kind),
                ("policy_namespace", policy.namespace().unwrap_or_default()),
                ("policy_name", policy.name()),
                subject,
                ("resource_namespace", namespace),
                ("deletion_propagation", propagation.unwrap_or_default()),
            ]
        };
        self.all.add(&labels(("resource_kind", &resource.kind)));
        if policy.kind().metric == "deleting_controller" {
            self.deleting.add(&labels(("resource", &resource.plural)));
        }
    }
}
