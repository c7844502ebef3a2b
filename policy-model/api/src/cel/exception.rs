//! The PolicyException of the CEL policy kinds.

use super::MatchCondition;
use crate::{ExceptionStatus, StringMap, Time};

kinds! {
    "policies.kyverno.io" / "v1", {
        /// Which resources are exempt from which policies.
        spec: PolicyExceptionSpec,
        /// Whether it is in effect.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        status: Option<ExceptionStatus>,
    }
    /// Exempts some resources, images or values from some CEL policies.
    PolicyException: "policyexceptions" in NamespaceResourceScope;
}

objects! {
    /// The spec of a PolicyException.
    pub struct PolicyExceptionSpec {
        required {
            /// The policies from which resources are exempt.
            pub policy_refs: Vec<PolicyRef>,
        }
        /// Conditions under which the exception holds.
        pub match_conditions: Vec<MatchCondition>,
        /// Images for the policy to read as `exceptions.allowedImages`, in place of a full exemption.
        pub images: Vec<String>,
        /// Values for the policy to read as `exceptions.allowedValues`, in place of a full exemption.
        pub allowed_values: Vec<String>,
        /// When the exception ends.
        pub expires_at: Option<Time>,
        /// The evaluation mode of the policies that it applies to.
        pub evaluation_mode: Option<String>,
        /// How an exempt resource is reported.
        #[schemars(extend("default" = "skip"))]
        pub report_result: Option<ExceptionResult>,
        /// Free notes, such as a reason or a ticket.
        pub properties: StringMap,
    }

    /// A policy.
    pub struct PolicyRef {
        required {
            /// Its kind.
            pub kind: String,
            /// Its name.
            pub name: String,
        }
    }
}

choices! {
    /// How an exempt resource is reported.
    pub enum ExceptionResult { Skip = "skip", Pass = "pass", }
}
