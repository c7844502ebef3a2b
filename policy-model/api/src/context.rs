//! Context entries, and GlobalContextEntry, which shares look-ups between policies.

use serde_json::Value;

use crate::{Condition, RegistryCredentials, Time};

kinds! {
    "kyverno.io" / "v2", {
        /// The data to keep.
        spec: GlobalContextEntrySpec,
        /// When the data was last read.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        status: Option<GlobalContextEntryStatus>,
    }
    /// Data that is kept in memory for every policy to read.
    GlobalContextEntry: "globalcontextentries" in ClusterResourceScope;
}

objects! {
    /// A named value, from exactly one source.
    #[schemars(extend("oneOf" = [
        {"required": ["configMap"]}, {"required": ["apiCall"]}, {"required": ["imageRegistry"]},
        {"required": ["variable"]}, {"required": ["globalReference"]},
    ]))]
    pub struct ContextEntry {
        required {
            /// The name by which expressions read the value.
            pub name: String,
        }
        /// A ConfigMap.
        pub config_map: Option<ConfigMapReference>,
        /// The reply of the API server or of a service.
        pub api_call: Option<ApiCall>,
        /// An image's manifest and configuration.
        pub image_registry: Option<ImageRegistry>,
        /// A literal or computed value.
        pub variable: Option<Variable>,
        /// The data of a GlobalContextEntry.
        pub global_reference: Option<GlobalReference>,
    }

    /// A ConfigMap to read.
    pub struct ConfigMapReference {
        required {
            /// Its name.
            pub name: String,
        }
        /// Its namespace.
        pub namespace: Option<String>,
    }

    /// A call to the API server or to a service.
    pub struct ApiCall {
        /// A path on the API server.
        pub url_path: Option<String>,
        /// A service to call instead.
        pub service: Option<ServiceCall>,
        /// The HTTP method.
        #[schemars(extend("default" = "GET"))]
        pub method: Option<Method>,
        /// The fields of a POST's JSON body.
        pub data: Vec<RequestData>,
        /// Applied to the reply.
        pub jmes_path: Option<String>,
        /// The value when the call fails.
        pub default: Option<Value>,
    }

    /// An HTTP service.
    pub struct ServiceCall {
        required {
            /// The whole URL.
            pub url: String,
        }
        /// PEM certificates to trust.
        pub ca_bundle: Option<String>,
        /// Headers to send.
        pub headers: Vec<HttpHeader>,
    }

    /// One request header.
    pub struct HttpHeader {
        required {
            /// Its name.
            pub key: String,
            /// Its value.
            pub value: String,
        }
    }

    /// One field of a request body.
    pub struct RequestData {
        required {
            /// Its name.
            pub key: String,
            /// Its value.
            pub value: Value,
        }
    }

    /// An image to look up.
    pub struct ImageRegistry {
        required {
            /// The image's reference.
            pub reference: String,
        }
        /// Applied to the image's data.
        pub jmes_path: Option<String>,
        /// How to log in to the registry.
        pub image_registry_credentials: Option<RegistryCredentials>,
    }

    /// A literal or computed value.
    pub struct Variable {
        /// A literal, which may hold variables.
        pub value: Option<Value>,
        /// Applied to the literal or, without one, to the context.
        pub jmes_path: Option<String>,
        /// The value when the expression yields nothing.
        pub default: Option<Value>,
    }

    /// A GlobalContextEntry to read.
    pub struct GlobalReference {
        required {
            /// The entry's name, or `entry.projection`.
            pub name: String,
        }
        /// Applied to the entry's data.
        pub jmes_path: Option<String>,
    }

    /// The spec of a GlobalContextEntry.
    #[schemars(extend("oneOf" = [{"required": ["kubernetesResource"]}, {"required": ["apiCall"]}]))]
    pub struct GlobalContextEntrySpec {
        /// Resources to watch.
        pub kubernetes_resource: Option<KubernetesResource>,
        /// A call to repeat.
        pub api_call: Option<RepeatedApiCall>,
        /// Named views of the data.
        pub projections: Vec<Projection>,
    }

    /// Resources to watch.
    pub struct KubernetesResource {
        required {
            /// The API version.
            pub version: String,
            /// The plural resource name.
            pub resource: String,
        }
        /// The API group; absent for the core group.
        pub group: Option<String>,
        /// One namespace; absent for all.
        pub namespace: Option<String>,
    }

    /// A call whose reply is kept and refreshed.
    pub struct RepeatedApiCall {
        /// A path on the API server.
        pub url_path: Option<String>,
        /// A service to call instead.
        pub service: Option<ServiceCall>,
        /// The HTTP method.
        #[schemars(extend("default" = "GET"))]
        pub method: Option<Method>,
        /// The fields of a POST's JSON body.
        pub data: Vec<RequestData>,
        /// The time between calls, such as `30s`.
        #[schemars(extend("default" = "10m", "format" = "duration"))]
        pub refresh_interval: Option<String>,
        /// How often a failing call is tried.
        #[schemars(extend("default" = 3, "minimum" = 1))]
        pub retry_limit: Option<i64>,
    }

    /// A named view of an entry's data.
    pub struct Projection {
        required {
            /// The view's name.
            pub name: String,
            /// Applied to the data.
            pub jmes_path: String,
        }
    }

    /// The status of a GlobalContextEntry.
    pub struct GlobalContextEntryStatus {
        /// Whether the data can be read.
        pub conditions: Vec<Condition>,
        /// When the data was last read.
        pub last_refresh_time: Option<Time>,
        /// Older form of the Ready condition.
        pub ready: Option<bool>,
    }
}

choices! {
    /// The HTTP method of a call.
    pub enum Method { Get = "GET", Post = "POST", }
}
