//! Metrics about the policies themselves.

use std::{collections::HashMap, sync::Arc};

use cluster::{
    Policies, Snapshot, Tasks,
    metrics::{self, Counter},
    outcomes::{flag_label, policy_labels, rule_label},
};
use policy_model::{Policy, Rule};

static CHANGES: Counter =
    Counter::new("kyverno_policy_changes", "Policies created, updated and deleted");

/// Keeps the metrics current from now on.
pub fn expose(mut policies: Policies, tasks: &Tasks) {
    let current = policies.clone();
    metrics::gauge("kyverno_policy_rule_info_total", "The rules that are loaded", move |out| {
        let snapshot = current.borrow().clone();
        for stored in snapshot.stored.iter().filter(|stored| !stored.kind.scheduled) {
            let Ok(policy) = &stored.compiled else { continue };
            let ready = flag_label(stored.is_ready);
            for rule in policy.rules() {
                let own = [
                    ("status_ready", ready),
                    ("rule_name", rule.name()),
                    ("rule_type", rule_label(rule)),
                ];
                out(1, &[&policy_labels(policy, rule.enforces())[..], &own].concat());
            }
        }
    });
    tasks.spawn("metrics of policies", async move {
        let mut before = by_uid(&policies.borrow_and_update());
        while policies.changed().await.is_ok() {
            let after = by_uid(&policies.borrow_and_update());
            for (uid, policy) in &after {
                match before.remove(uid) {
                    None => count(policy, "created"),
                    Some(old) if old.generation() != policy.generation() => {
                        count(policy, "updated")
                    }
                    Some(_) => {}
                }
            }
            before.values().for_each(|policy| count(policy, "deleted"));
            before = after;
        }
    });
}

fn by_uid(snapshot: &Snapshot) -> HashMap<String, Arc<Policy>> {
    snapshot
        .set
        .policies()
        .iter()
        .map(|policy| (policy.reference().uid.clone(), policy.clone()))
        .collect()
}

fn count(policy: &Policy, change: &str) {
    let labels = policy_labels(policy, policy.rules().iter().any(Rule::enforces));
    CHANGES.add(&[&labels[..], &[("policy_change_type", change)]].concat());
}
