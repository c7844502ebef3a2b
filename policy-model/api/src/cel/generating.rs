//! GeneratingPolicy and NamespacedGeneratingPolicy.

use super::{
    AuditAnnotation, MatchCondition, MatchResources, OffByDefault, OnByDefault, Variable,
    WebhookConfiguration, keyed_by_name, policy_kinds,
};

policy_kinds! {
    GeneratingPolicySpec,
    /// Creates resources anywhere in the cluster with CEL.
    GeneratingPolicy: "generatingpolicies" in ClusterResourceScope;
    /// Creates resources in the policy's own namespace with CEL.
    NamespacedGeneratingPolicy: "namespacedgeneratingpolicies" in NamespaceResourceScope;
}

objects! {
    /// The spec of a generating policy.
    pub struct GeneratingPolicySpec {
        required {
            /// What to create for each trigger.
            #[schemars(length(min = 1))]
            pub generate: Vec<Generation>,
        }
        /// The triggers.
        pub match_constraints: Option<MatchResources>,
        /// Conditions that a trigger must meet.
        #[schemars(transform = keyed_by_name)]
        pub match_conditions: Vec<MatchCondition>,
        /// Named expressions for the generations to read.
        #[schemars(transform = keyed_by_name)]
        pub variables: Vec<Variable>,
        /// Properties added to the results.
        pub audit_annotations: Vec<AuditAnnotation>,
        /// When objects are generated, updated and deleted.
        pub evaluation: Option<GeneratingEvaluation>,
        /// Whether generated objects are written by server-side apply.
        pub use_server_side_apply: Option<bool>,
        /// Settings of the webhook that serves this policy.
        pub webhook_configuration: Option<WebhookConfiguration>,
    }

    /// Objects to create.
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "has(self.expression) != has(self.template)",
        "message": "exactly one of expression or template must be set",
    }]))]
    pub struct Generation {
        /// An expression that calls `generator.Apply`.
        pub expression: Option<String>,
        /// The objects as YAML instead.
        pub template: Option<Template>,
    }

    /// Objects written as YAML.
    pub struct Template {
        required {
            /// One or more YAML documents.
            #[schemars(length(min = 1))]
            pub value: String,
        }
        /// Whether CEL placeholders in the text are evaluated.
        #[schemars(extend("default" = "none"))]
        pub interpolate: Option<Interpolation>,
    }

    /// When objects are generated, updated and deleted.
    pub struct GeneratingEvaluation {
        /// Whether admission requests are triggers.
        pub admission: Option<OnByDefault>,
        /// Whether resources older than the policy are triggers too.
        pub generate_existing: Option<OffByDefault>,
        /// Whether generated objects follow their trigger, source and policy, and go with them.
        pub synchronize: Option<OffByDefault>,
        /// Whether generated objects stay when the policy is deleted.
        pub orphan_downstream_on_policy_delete: Option<OffByDefault>,
        /// Whether the background controller's own writes are no triggers.
        #[schemars(extend("default" = true))]
        pub skip_background_requests: Option<bool>,
    }
}

choices! {
    /// The language of a template's placeholders.
    pub enum Interpolation { None = "none", Cel = "cel", }
}
