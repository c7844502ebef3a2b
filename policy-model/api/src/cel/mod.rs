//! The kinds of `policies.kyverno.io`, whose expressions are CEL.

mod deleting;
mod exception;
mod generating;
mod images;
mod mutating;
mod settings;
mod validating;

pub use deleting::*;
pub use exception::*;
pub use generating::*;
pub use images::*;
pub use mutating::*;
pub use settings::*;
pub use validating::*;

pub use k8s_openapi::api::admissionregistration::v1::{
    AuditAnnotation, MatchCondition, MatchResources, NamedRuleWithOperations, Validation, Variable,
};
pub use k8s_openapi::api::admissionregistration::v1beta1::Mutation;

/// Declares a cluster-scoped policy kind and its namespaced twin.
macro_rules! policy_kinds {
    ($spec:ty, $($kinds:tt)*) => {
        kinds! {
            "policies.kyverno.io" / "v1", {
                /// What the policy does.
                spec: $spec,
                /// Whether the policy is in force.
                #[serde(default, skip_serializing_if = "Option::is_none")]
                #[schemars(extend("default" = {"policyStatus": "unscheduled"}))]
                status: Option<$crate::cel::Status>,
            }
            $($kinds)*
        }
    };
}
use policy_kinds;

/// Makes a list's entries unique by name, and mergeable by server-side apply.
fn keyed_by_name(schema: &mut schemars::Schema) {
    schema.insert("x-kubernetes-list-type".into(), "map".into());
    schema.insert("x-kubernetes-list-map-keys".into(), serde_json::json!(["name"]));
}
