//! Settings and status that the CEL policy kinds share.

use serde_json::Value;

use crate::{Condition, PolicyState, Time};

objects! {
    /// When a validating policy is evaluated.
    pub struct Evaluation {
        /// Whether it applies to admission requests.
        pub admission: Option<OnByDefault>,
        /// Whether it applies to stored resources in scans.
        pub background: Option<OnByDefault>,
        /// What it judges: `Kubernetes` resources, the default, or any `JSON` document.
        pub mode: Option<String>,
    }

    /// A switch that is on unless turned off.
    pub struct OnByDefault {
        /// Whether it is on.
        #[schemars(extend("default" = true))]
        pub enabled: Option<bool>,
    }

    /// A switch that is off unless turned on.
    pub struct OffByDefault {
        /// Whether it is on.
        #[schemars(extend("default" = false))]
        pub enabled: Option<bool>,
    }

    /// Generation of a native admission policy.
    pub struct NativeGeneration {
        /// Whether one is generated; false when absent.
        pub enabled: Option<bool>,
    }

    /// The Pod controllers for which a policy on Pods is derived.
    pub struct PodControllers {
        /// Plural resource names; absent for all of the built-in ones, empty for none.
        pub controllers: Option<Vec<String>>,
    }

    /// Settings of the webhook that serves a policy.
    pub struct WebhookConfiguration {
        /// How long the API server waits for the webhook, from 1 to 30.
        pub timeout_seconds: Option<i32>,
    }

    /// Whether a CEL policy is in force.
    pub struct Status {
        /// The policy's state in a word.
        #[schemars(extend("default" = "unscheduled"))]
        pub policy_status: Option<PolicyState>,
        /// What is missing and how to mend it, or else the state in a sentence.
        pub message: Option<String>,
        /// The generation that this status describes.
        pub observed_generation: Option<i64>,
        /// Whether the policy is ready, and why.
        pub condition_status: Option<ConditionStatus>,
        /// Under `configs`, the specs derived for Pod controllers.
        #[schemars(extend("type" = "object", "x-kubernetes-preserve-unknown-fields" = true))]
        pub autogen: Option<Value>,
        /// Whether a native admission policy was generated from this one.
        pub generated: Option<bool>,
        /// Whether the API server enforces it while Kanon is down.
        pub native_twins: Vec<crate::NativeTwinStatus>,
        /// When a deleting policy last ran.
        pub last_execution_time: Option<Time>,
        /// What went wrong in a deleting policy's last run; absent if nothing did.
        pub last_error: Option<String>,
    }

    /// Whether a policy is ready, and why.
    pub struct ConditionStatus {
        /// Whether every condition holds.
        pub ready: Option<bool>,
        /// The conditions.
        pub conditions: Vec<Condition>,
        /// Why no native policy was generated.
        pub message: Option<String>,
    }
}

choices! {
    /// What a failed validation leads to.
    pub enum ValidationAction { Deny = "Deny", Audit = "Audit", Warn = "Warn", }
}
