//! The status of a ClusterPolicy or Policy.

use serde_json::Value;

use crate::Condition;

objects! {
    /// Whether a policy is in force.
    pub struct PolicyStatus {
        /// The policy's state in a word.
        #[schemars(extend("default" = "unscheduled"))]
        pub policy_status: Option<PolicyState>,
        /// What is missing and how to mend it, or else the state in a sentence.
        pub message: Option<String>,
        /// The generation that this status describes.
        pub observed_generation: Option<i64>,
        /// The webhook that evaluates it. After an edit, this changes once every API server has followed.
        pub webhook: Option<Placement>,
        /// Ready: the next matching request meets this generation of the policy.
        pub conditions: Vec<Condition>,
        /// Under `rules`, the rules derived for Pod controllers.
        #[schemars(extend("type" = "object", "x-kubernetes-preserve-unknown-fields" = true))]
        pub autogen: Option<Value>,
        /// The number of rules by action.
        pub rulecount: Option<RuleCount>,
        /// Whether a native policy was generated from this one.
        pub validatingadmissionpolicy: Option<NativePolicyStatus>,
        /// Which rules the API server enforces while Kanon is down.
        pub native_twins: Vec<NativeTwinStatus>,
        /// Older form of the Ready condition.
        pub ready: Option<bool>,
    }

    /// The number of rules by action.
    pub struct RuleCount {
        required {
            /// Validate rules.
            pub validate: i64,
            /// Mutate rules.
            pub mutate: i64,
            /// Generate rules.
            pub generate: i64,
            /// Image verification rules.
            pub verifyimages: i64,
        }
    }

    /// Whether one rule has a native twin.
    pub struct NativeTwinStatus {
        required {
            /// Whether the API server enforces the rule by itself too.
            pub covered: bool,
        }
        /// The rule's name, if it has one.
        pub rule: Option<String>,
        /// The names of its ValidatingAdmissionPolicies, which their bindings have too.
        pub policies: Vec<String>,
        /// Why it has none, or where they do not reach.
        pub message: Option<String>,
    }

    /// Whether a native ValidatingAdmissionPolicy was generated.
    pub struct NativePolicyStatus {
        required {
            /// Whether it was.
            pub generated: bool,
            /// Why it was not.
            pub message: String,
        }
    }
}

choices! {
    /// A policy's state: not yet seen, lacking something that it refers to, converging, or in force.
    pub enum PolicyState {
        Unscheduled = "unscheduled", Unschedulable = "unschedulable", Pending = "pending", Active = "active",
    }

    /// The webhook that the policies of one failure policy share, or a policy's own.
    pub enum Placement {
        Ignore = "ignore", Fail = "fail", Own = "own",
    }
}
