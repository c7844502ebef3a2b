//! Reports: the Policy Working Group's, OpenReports', and the ephemeral ones that feed both.

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;

use crate::declare::or_absent;
use crate::schema::without_defaults;
use crate::{LabelSelector, StringMap};

/// The two public formats differ only in the fields that OpenReports adds.
macro_rules! reports {
    ($group:literal / $version:literal, { $($added:tt)* } $($kinds:tt)*) => {
        kinds! {
            $group / $version, {
                /// The resource that the results are about.
                #[serde(default, skip_serializing_if = "Option::is_none")]
                scope: Option<ObjectReference>,
                /// The resources that the results are about, by label.
                #[serde(default, skip_serializing_if = "Option::is_none")]
                scope_selector: Option<LabelSelector>,
                /// The number of results by outcome.
                #[serde(default)]
                #[schemars(transform = without_defaults)]
                summary: ReportSummary,
                /// One result for each rule.
                #[serde(default, deserialize_with = "or_absent", skip_serializing_if = "Vec::is_empty")]
                results: Vec<ReportResult>,
                $($added)*
            }
            $($kinds)*
        }
    };
}

reports! {
    "wgpolicyk8s.io" / "v1alpha2", {}
    /// Policy results for a namespaced resource.
    PolicyReport: "policyreports" in NamespaceResourceScope;
    /// Policy results for a cluster-scoped resource.
    ClusterPolicyReport: "clusterpolicyreports" in ClusterResourceScope;
}

reports! {
    "openreports.io" / "v1alpha1", {
        /// The engine that wrote the report.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        source: Option<String>,
        /// Which results the report holds.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        configuration: Option<ReportConfiguration>,
    }
    /// Policy results for a namespaced resource, in the OpenReports format.
    Report: "reports" in NamespaceResourceScope;
    /// Policy results for a cluster-scoped resource, in the OpenReports format.
    ClusterReport: "clusterreports" in ClusterResourceScope;
}

kinds! {
    "reports.kyverno.io" / "v1", {
        /// The results and their resource.
        spec: EphemeralReportSpec,
    }
    /// Results for a namespaced resource, on their way into its report.
    EphemeralReport: "ephemeralreports" in NamespaceResourceScope;
    /// Results for a cluster-scoped resource, on their way into its report.
    ClusterEphemeralReport: "clusterephemeralreports" in ClusterResourceScope;
}

objects! {
    /// The spec of an ephemeral report.
    pub struct EphemeralReportSpec {
        required {
            /// The resource that the results are about.
            pub owner: OwnerReference,
            /// The number of results by outcome.
            #[serde(default)]
            #[schemars(transform = without_defaults)]
            pub summary: ReportSummary,
        }
        /// The results.
        pub results: Vec<ReportResult>,
    }

    /// The number of results by outcome.
    #[serde(default)]
    pub struct ReportSummary {
        required {
            /// Rules that were met.
            pub pass: i64,
            /// Rules that were violated.
            pub fail: i64,
            /// Unscored rules that were violated.
            pub warn: i64,
            /// Rules that could not be evaluated.
            pub error: i64,
            /// Rules that did not apply.
            pub skip: i64,
        }
    }

    /// The outcome of one rule for one resource.
    pub struct ReportResult {
        required {
            /// The policy's name.
            pub policy: String,
        }
        /// The rule's name.
        pub rule: Option<String>,
        /// The outcome.
        pub result: Option<ReportOutcome>,
        /// The outcome in words.
        pub message: Option<String>,
        /// The engine that found it.
        pub source: Option<String>,
        /// The policy's category.
        pub category: Option<String>,
        /// The policy's severity.
        pub severity: Option<Severity>,
        /// Whether a violation counts as a failure.
        pub scored: Option<bool>,
        /// When the result last changed.
        pub timestamp: Option<ReportTimestamp>,
        /// Further facts.
        pub properties: StringMap,
        /// The resources, where the report has no scope.
        pub resources: Vec<ObjectReference>,
        /// The resources by label, where the report has no scope.
        pub resource_selector: Option<LabelSelector>,
    }

    /// A time since the Unix epoch.
    pub struct ReportTimestamp {
        required {
            /// Whole seconds.
            pub seconds: i64,
            /// Nanoseconds within the second.
            pub nanos: i32,
        }
    }

    /// Which results a report holds.
    pub struct ReportConfiguration {
        required {
            /// Limits on the results.
            pub limits: ReportLimits,
        }
    }

    /// Limits on a report's results.
    pub struct ReportLimits {
        /// The greatest number of results.
        pub max_results: Option<i64>,
        /// The outcomes that are listed.
        pub status_filter: Vec<ReportOutcome>,
    }
}

choices! {
    /// The outcome of a rule in a report.
    pub enum ReportOutcome { Pass = "pass", Fail = "fail", Warn = "warn", Error = "error", Skip = "skip", }

    /// How grave a violation is.
    pub enum Severity { Info = "info", Low = "low", Medium = "medium", High = "high", Critical = "critical", }
}
