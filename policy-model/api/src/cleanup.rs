//! CleanupPolicy and ClusterCleanupPolicy.

use serde_json::Value;

use crate::{AnyAllConditions, Condition, ContextEntry, MatchResources, Time};

kinds! {
    "kyverno.io" / "v2", {
        /// What is deleted, and when.
        spec: CleanupPolicySpec,
        /// How the last run went.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        status: Option<CleanupPolicyStatus>,
    }
    /// Deletes resources anywhere in the cluster on a schedule.
    ClusterCleanupPolicy: "clustercleanuppolicies" in ClusterResourceScope;
    /// Deletes resources in the policy's own namespace on a schedule.
    CleanupPolicy: "cleanuppolicies" in NamespaceResourceScope;
}

objects! {
    /// The spec of a CleanupPolicy or ClusterCleanupPolicy.
    pub struct CleanupPolicySpec {
        required {
            /// When to run, in cron format.
            pub schedule: String,
            /// The resources to delete.
            pub r#match: MatchResources,
        }
        /// Matched resources that are kept.
        pub exclude: Option<MatchResources>,
        /// Variables and look-ups, loaded for each resource.
        pub context: Vec<ContextEntry>,
        /// Conditions under which a resource, read as `target`, is deleted.
        #[schemars(with = "Option<AnyAllConditions>")]
        pub conditions: Option<Value>,
        /// What happens to a deleted resource's dependents.
        pub deletion_propagation_policy: Option<DeletionPropagation>,
    }

    /// How a cleanup policy's last run went.
    pub struct CleanupPolicyStatus {
        /// When the policy last ran.
        pub last_execution_time: Option<Time>,
        /// What went wrong in the last run; absent if nothing did.
        pub last_error: Option<String>,
        /// Kept for other writers.
        pub conditions: Vec<Condition>,
    }
}

choices! {
    /// What happens to a deleted resource's dependents.
    pub enum DeletionPropagation { Background = "Background", Foreground = "Foreground", Orphan = "Orphan", }
}
