//! The values of a release that Kanon's chart has no use for, or that have to change.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;

use crate::checks::Findings;

/// The chart's own list, by the reason.
const MOOT: &str = include_str!("../../../../deploy/helm/kanon/moot-values.yaml");
const ROLES: [&str; 4] = ["admission", "background", "cleanup", "reports"];
const IMAGES: [&str; 4] = [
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
    let text = |path: &str| given(path).and_then(Value::as_str).unwrap_or_default();
    let global = text("global.image.registry");
    if !global.is_empty() {
        findings.problem(
            format_args!(
                "global.image.registry is {global}, where Kanon's images would be looked for"
            ),
            "Copy them to a registry of your own and name their path there, or remove the value.",
        );
    }
    for image in IMAGES.into_iter().filter(|it| given(it).is_some()) {
        let [registry, repository, tag] =
            ["registry", "repository", "tag"].map(|part| text(&format!("{image}.{part}")));
        let place = format!("{registry}/{repository}");
        let place = place.trim_matches('/');
        let is_public = ["reg.kyverno.io", "ghcr.io", "kyverno"]
            .contains(&place.split('/').next().unwrap_or_default());
        if !(place.is_empty() || is_public) {
            findings.problem(
                format_args!("{image} names a copy of Kyverno's image, which Kanon's chart refuses"),
                "Remove it, copy Kanon's images to that registry, and set global.image.registry to their path.",
            );
        } else if !(place.is_empty() && tag.is_empty()) {
            findings.note(
                format_args!("{image} names Kyverno's image, so Kanon's default runs"),
                "Remove it.",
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
