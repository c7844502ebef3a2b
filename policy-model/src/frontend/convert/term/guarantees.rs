//! What the API server guarantees of an object, beyond its schema's types.

use expr::Shape;

use super::{Sort, Term};

impl Term {
    /// Whether Kubernetes refuses an object that lacks this field of it.
    pub fn requires(&self, key: &str) -> bool {
        const WORKLOADS: [&str; 9] = [
            "Pod",
            "PodTemplate",
            "Deployment",
            "DaemonSet",
            "StatefulSet",
            "ReplicaSet",
            "Job",
            "JobTemplate",
            "CronJob",
        ];
        let requires = |shape: &Shape| {
            let Shape::Record(record) = shape else { return false };
            let name = record.name();
            let has = |key| record.names().contains(&key);
            has(key)
                && match key {
                    "apiVersion" | "kind" | "metadata" => has("apiVersion") && has("metadata"),
                    "name" => matches!(name, "ObjectMeta" | "Container"),
                    "spec" | "template" | "jobTemplate" => {
                        WORKLOADS.contains(&name.strip_suffix("Spec").unwrap_or(name))
                    }
                    "items" => name == "List",
                    "containers" => name == "PodSpec",
                    _ => false,
                }
        };
        self.is_present().is(true)
            && self.shape.choices().iter().all(requires)
            && self.may_be(Sort::Map)
    }
}

/// The API server leaves most empty fields out, but writes these as null.
const NULLABLE: [(&str, &str); 8] = [
    ("Role", "rules"),
    ("ClusterRole", "rules"),
    ("EndpointSlice", "endpoints"),
    ("EndpointSlice", "ports"),
    ("ProjectedVolumeSource", "sources"),
    ("CSINodeSpec", "drivers"),
    ("PodExecOptions", "command"),
    ("ObjectMeta", "creationTimestamp"),
];

pub(super) fn is_nullable(owner: &Shape, key: &str) -> bool {
    matches!(owner, Shape::Record(record) if NULLABLE.contains(&(record.name(), key)))
}

/// Whether a field of this name may be there and hold null, in some type.
pub(in crate::frontend::convert) fn may_hold_null(key: &str) -> bool {
    NULLABLE.iter().any(|(_, own)| *own == key)
}
