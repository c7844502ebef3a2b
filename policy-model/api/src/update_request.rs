//! UpdateRequest, by which the webhook hands work to the background controller.

use k8s_openapi::api::authentication::v1::UserInfo;
use serde_json::Value;

kinds! {
    "kyverno.io" / "v2", {
        /// The rule to run and the request that triggered it.
        #[serde(default)]
        #[schemars(transform = crate::schema::without_defaults)]
        spec: UpdateRequestSpec,
        /// How far the work has come.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        status: Option<UpdateRequestStatus>,
    }
    /// An admitted request for which a generate or mutate-existing rule is to run.
    UpdateRequest: "updaterequests" in NamespaceResourceScope;
}

objects! {
    /// The spec of an UpdateRequest.
    pub struct UpdateRequestSpec {
        required {
            /// The policy's name, or `namespace/name`.
            pub policy: String,
            /// The rule's name.
            pub rule: String,
            /// The trigger.
            pub resource: ResourceSpec,
            /// The request.
            pub context: UpdateRequestContext,
            /// Whether the generated objects are to be deleted.
            pub delete_downstream: bool,
        }
        /// The rule's action.
        pub request_type: Option<RequestType>,
        /// Whether the rule is synchronized.
        pub synchronize: Option<bool>,
        /// Several rules and triggers, in place of rule and resource.
        pub rule_context: Vec<RuleContext>,
    }

    /// One rule and trigger of an UpdateRequest.
    pub struct RuleContext {
        required {
            /// The rule's name.
            pub rule: String,
            /// The trigger.
            pub trigger: ResourceSpec,
            /// Whether the generated objects are to be deleted.
            pub delete_downstream: bool,
        }
        /// Whether the rule is synchronized.
        pub synchronize: Option<bool>,
        /// Set by Kyverno when it refills its caches.
        pub cache_restore: Option<bool>,
    }

    /// One object, by type and name.
    pub struct ResourceSpec {
        /// Its group and version.
        pub api_version: Option<String>,
        /// Its kind.
        pub kind: Option<String>,
        /// Its namespace.
        pub namespace: Option<String>,
        /// Its name.
        pub name: Option<String>,
        /// Its UID.
        pub uid: Option<String>,
    }

    /// An admission request and who made it.
    pub struct UpdateRequestContext {
        /// The request.
        pub admission_request_info: Option<AdmissionRequestInfo>,
        /// Who made it.
        pub user_info: Option<RequestInfo>,
    }

    /// An admission request.
    pub struct AdmissionRequestInfo {
        /// The `request` of the AdmissionReview.
        #[schemars(extend("type" = "object", "x-kubernetes-preserve-unknown-fields" = true))]
        pub admission_request: Option<Value>,
        /// Its operation.
        pub operation: Option<String>,
    }

    /// A requester and the roles bound to them.
    pub struct RequestInfo {
        /// The requester.
        pub user_info: Option<UserInfo>,
        /// Their Roles, as `namespace:name`.
        pub roles: Vec<String>,
        /// Their ClusterRoles.
        pub cluster_roles: Vec<String>,
        /// Kept for objects that Kyverno wrote.
        pub synchronize: Option<bool>,
    }

    /// How far an UpdateRequest has come.
    pub struct UpdateRequestStatus {
        required {
            /// Pending, Failed, Completed or Skip.
            pub state: String,
        }
        /// Why it failed.
        pub message: Option<String>,
        /// How often it failed.
        pub retry_count: Option<i64>,
        /// The objects generated for it.
        pub generated_resources: Vec<ResourceSpec>,
        /// Kept for objects that Kyverno wrote.
        pub handler: Option<String>,
    }
}

choices! {
    /// The action that an UpdateRequest asks for.
    pub enum RequestType {
        Generate = "generate", Mutate = "mutate", CelGenerate = "cel-generate", CelMutate = "cel-mutate",
    }
}
