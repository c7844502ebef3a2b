//! The PolicyException of ClusterPolicy and Policy.

use serde_json::Value;

use crate::{AnyAllConditions, Condition, MatchResources, PodSecurityExclusion, Time};

kinds! {
    "kyverno.io" / "v2", {
        /// Which resources are exempt from which rules.
        spec: PolicyExceptionSpec,
        /// Whether it is in effect.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        status: Option<ExceptionStatus>,
    }
    /// Exempts some resources from some rules.
    PolicyException: "policyexceptions" in NamespaceResourceScope;
}

objects! {
    /// The spec of a PolicyException.
    pub struct PolicyExceptionSpec {
        required {
            /// The rules from which resources are exempt.
            pub exceptions: Vec<ExceptedRules>,
            /// The exempt requests and resources.
            pub r#match: MatchResources,
        }
        /// Conditions under which the exception holds.
        #[schemars(with = "Option<AnyAllConditions>")]
        pub conditions: Option<Value>,
        /// Whether the exception also holds in scans; true when absent.
        pub background: Option<bool>,
        /// Narrows the exception to these Pod Security controls.
        pub pod_security: Vec<PodSecurityExclusion>,
    }

    /// Whether an exception of either kind is in effect.
    pub struct ExceptionStatus {
        /// InEffect: it counts against some rule. The reason and message say where, or why not.
        pub conditions: Vec<Condition>,
        /// When it stops counting, by its TTL label or its spec.
        pub expires_at: Option<Time>,
    }

    /// Rules of one policy.
    pub struct ExceptedRules {
        required {
            /// A ClusterPolicy's name, or a Policy's `namespace/name`.
            pub policy_name: String,
            /// Rule names, with wildcards.
            pub rule_names: Vec<String>,
        }
    }
}
