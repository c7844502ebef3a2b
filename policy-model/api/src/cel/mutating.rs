//! MutatingPolicy and NamespacedMutatingPolicy.

use super::{
    AuditAnnotation, MatchCondition, MatchResources, Mutation, NamedRuleWithOperations,
    NativeGeneration, OffByDefault, OnByDefault, PodControllers, Variable, WebhookConfiguration,
    keyed_by_name, policy_kinds,
};
use crate::{FailurePolicy, LabelSelector};

policy_kinds! {
    MutatingPolicySpec,
    /// Changes resources anywhere in the cluster with CEL.
    MutatingPolicy: "mutatingpolicies" in ClusterResourceScope;
    /// Changes resources in the policy's own namespace with CEL.
    NamespacedMutatingPolicy: "namespacedmutatingpolicies" in NamespaceResourceScope;
}

objects! {
    /// The spec of a mutating policy.
    pub struct MutatingPolicySpec {
        /// The requests that trigger the policy.
        pub match_constraints: Option<MatchResources>,
        /// Conditions under which they do.
        #[schemars(transform = keyed_by_name)]
        pub match_conditions: Vec<MatchCondition>,
        /// Stored resources to change instead of the matched one.
        pub target_match_constraints: Option<TargetMatchConstraints>,
        /// Conditions under which a target is changed.
        #[schemars(transform = keyed_by_name)]
        pub target_match_conditions: Vec<MatchCondition>,
        /// Named expressions for the mutations to read.
        #[schemars(transform = keyed_by_name)]
        pub variables: Vec<Variable>,
        /// The changes, applied in order.
        pub mutations: Vec<Mutation>,
        /// `IfNeeded` to run again after other mutations, or `Never`.
        pub reinvocation_policy: Option<String>,
        /// Properties added to the results.
        pub audit_annotations: Vec<AuditAnnotation>,
        /// What happens to a request when the webhook or a mutation errs.
        pub failure_policy: Option<FailurePolicy>,
        /// When the policy is evaluated.
        pub evaluation: Option<MutatingEvaluation>,
        /// What is derived from the policy.
        pub autogen: Option<MutatingAutogen>,
        /// Settings of the webhook that serves this policy.
        pub webhook_configuration: Option<WebhookConfiguration>,
    }

    /// Stored resources to change.
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub struct TargetMatchConstraints {
        /// An expression that yields them.
        pub expression: Option<String>,
        /// Their types and names.
        pub resource_rules: Vec<NamedRuleWithOperations>,
        /// Those among them to leave alone.
        pub exclude_resource_rules: Vec<NamedRuleWithOperations>,
        /// Their labels.
        pub object_selector: Option<LabelSelector>,
        /// The labels of their namespaces.
        pub namespace_selector: Option<LabelSelector>,
        /// `Exact`, or `Equivalent` to match other versions too.
        pub match_policy: Option<String>,
    }

    /// When a mutating policy is evaluated.
    pub struct MutatingEvaluation {
        /// Whether it applies to admission requests.
        pub admission: Option<OnByDefault>,
        /// Whether scans report the resources that it would change.
        pub background: Option<OnByDefault>,
        /// Whether it changes stored resources.
        pub mutate_existing: Option<OffByDefault>,
        /// What it changes: `Kubernetes` resources, the default, or any `JSON` document.
        pub mode: Option<String>,
        /// Whether requests made by the background controller are ignored.
        #[schemars(extend("default" = true))]
        pub skip_background_requests: Option<bool>,
        /// Whether apply configurations are merged as server-side apply merges them.
        pub use_server_side_apply: Option<bool>,
    }

    /// What is derived from a mutating policy.
    pub struct MutatingAutogen {
        /// The same changes for Pod controllers.
        pub pod_controllers: Option<PodControllers>,
        /// A native MutatingAdmissionPolicy.
        pub mutating_admission_policy: Option<NativeGeneration>,
    }
}
