//! The values of a release that Kanon's chart has no use for, or that have to change.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;

use crate::checks::Findings;

/// The chart's own list, by the reason.
const MOOT: &str = include_str!("../../../../deploy/helm/kanon/moot-values.yaml");
const ROLES: [&str; 4] = ["admission", "background", "cleanup", "reports"];
const IMAGES: [&str; 5] = [
    "global.image",
    "admissionController.container.image",
    "backgroundController.image",
    "cleanupController.image",
    "reportsController.image",
];

pub fn check(values: &Value, findings: &mut Findings) -> Result<()> {
    let given = |path: &str| {
        let value = path.split('.').try_fold(values, |value, key| value.get(key));
        value.filter(|it| !it.is_null())
    };
    for (reason, patterns) in serde_saphyr::from_str::<BTreeMap<String, Vec<String>>>(MOOT)? {
        for path in patterns.iter().flat_map(|it| paths(it)).filter(|it| given(it).is_some()) {
            findings.note(format_args!("{path} has no effect in Kanon"), format_args!("{reason}."));
        }
    }
    for image in IMAGES {
        let parts = ["registry", "repository", "tag"].into_iter();
        let mut parts = parts.filter_map(|part| given(&format!("{image}.{part}")));
        if parts.any(|it| it != "") {
            findings.note(
                format_args!("{image} says where Kyverno's images lie, or which to run"),
                "Remove it. For a registry of your own, copy Kanon's images there and set global.image.registry.",
            );
        }
    }
    if given("reportsServer.enabled") == Some(&Value::Bool(true)) {
        findings.problem(
            "reportsServer.enabled installs no server in Kanon's chart, which refuses to delete yours",
            "Move the server to a release of its own, and set crds.reportsServer.enabled instead.",
        );
    }
    Ok(())
}

/// What a pattern of the list stands for.
fn paths(pattern: &str) -> impl Iterator<Item = String> {
    ROLES.into_iter().flat_map(move |role| {
        let feature = pattern.strip_prefix("features");
        let overridden = feature.map(|it| format!("{role}Controller.featuresOverride{it}"));
        [pattern.replace('*', role)].into_iter().chain(overridden)
    })
}
