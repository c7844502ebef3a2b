//! ValidatingPolicy and NamespacedValidatingPolicy.

use super::{
    AuditAnnotation, Evaluation, MatchCondition, MatchResources, NativeGeneration, PodControllers,
    Validation, ValidationAction, Variable, WebhookConfiguration, keyed_by_name, policy_kinds,
};
use crate::FailurePolicy;

policy_kinds! {
    ValidatingPolicySpec,
    /// Checks resources anywhere in the cluster with CEL.
    ValidatingPolicy: "validatingpolicies" in ClusterResourceScope;
    /// Checks resources in the policy's own namespace with CEL.
    NamespacedValidatingPolicy: "namespacedvalidatingpolicies" in NamespaceResourceScope;
}

objects! {
    /// The spec of a validating policy.
    pub struct ValidatingPolicySpec {
        /// The requests and resources to check.
        pub match_constraints: Option<MatchResources>,
        /// Conditions under which they are checked.
        #[schemars(transform = keyed_by_name)]
        pub match_conditions: Vec<MatchCondition>,
        /// Named expressions for the checks to read.
        #[schemars(transform = keyed_by_name)]
        pub variables: Vec<Variable>,
        /// Expressions that must hold.
        pub validations: Vec<Validation>,
        /// What a failed validation leads to.
        #[schemars(extend("x-kubernetes-list-type" = "set"))]
        pub validation_actions: Vec<ValidationAction>,
        /// Properties added to the results.
        pub audit_annotations: Vec<AuditAnnotation>,
        /// What happens to a request when the webhook or an expression errs.
        pub failure_policy: Option<FailurePolicy>,
        /// When the policy is evaluated.
        pub evaluation: Option<Evaluation>,
        /// What is derived from the policy.
        pub autogen: Option<ValidatingAutogen>,
        /// Settings of the webhook that serves this policy.
        pub webhook_configuration: Option<WebhookConfiguration>,
    }

    /// What is derived from a validating policy.
    pub struct ValidatingAutogen {
        /// The same checks for Pod controllers.
        pub pod_controllers: Option<PodControllers>,
        /// A native ValidatingAdmissionPolicy.
        pub validating_admission_policy: Option<NativeGeneration>,
    }
}
