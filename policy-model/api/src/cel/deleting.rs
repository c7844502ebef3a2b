//! DeletingPolicy and NamespacedDeletingPolicy.

use super::{MatchCondition, MatchResources, Variable, keyed_by_name, policy_kinds};
use crate::DeletionPropagation;

policy_kinds! {
    DeletingPolicySpec,
    /// Deletes resources anywhere in the cluster on a schedule, chosen with CEL.
    DeletingPolicy: "deletingpolicies" in ClusterResourceScope;
    /// Deletes resources in the policy's own namespace on a schedule, chosen with CEL.
    NamespacedDeletingPolicy: "namespaceddeletingpolicies" in NamespaceResourceScope;
}

objects! {
    /// The spec of a deleting policy.
    pub struct DeletingPolicySpec {
        required {
            /// When to run, in cron format.
            pub schedule: String,
        }
        /// The resources to delete.
        pub match_constraints: Option<MatchResources>,
        /// Conditions under which a resource is deleted.
        #[schemars(transform = keyed_by_name)]
        pub conditions: Vec<MatchCondition>,
        /// Named expressions for the conditions to read.
        #[schemars(transform = keyed_by_name)]
        pub variables: Vec<Variable>,
        /// What happens to a deleted resource's dependents.
        pub deletion_propagation_policy: Option<DeletionPropagation>,
    }
}
