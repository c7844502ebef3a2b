//! The background controller.

mod clones;
mod denials;
mod edits;
mod firewall;
mod forgeries;
mod formats;
mod heavy;
mod proof;
mod requests;
mod scale;
mod takeovers;
mod tenants;
mod upkeep;

use std::time::Duration;

use e2e::*;
use serde_json::{Value, json};

/// Long enough for a wrong write or deletion to happen, under the grace period of [`VALUES`].
const QUIET: Duration = Duration::from_secs(4);
const VALUES: &str = "
backgroundController: {extraArgs: {orphanGracePeriod: 1s}}
reportsController: {enabled: false}
cleanupController: {enabled: false}";
const ALL_VERBS: [&str; 7] = ["get", "list", "watch", "create", "update", "patch", "delete"];

/// A CRD that takes any content, served in each of `versions` and stored in the first.
fn definition(group: &str, kind: &str, plural: &str, scope: &str, versions: &[&str]) -> Value {
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    let version = |name: &&str| json!({ "name": name, "served": true, "storage": *name == versions[0], "schema": schema });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": { "name": format!("{plural}.{group}") },
        "spec": {
            "group": group, "scope": scope, "names": { "kind": kind, "plural": plural },
            "versions": versions.iter().map(version).collect::<Vec<_>>(),
        },
    })
}

/// A ClusterPolicy with one rule, whose fields after `match` are given as flow YAML.
fn policy(name: &str, resources: &str, rest: &str) -> String {
    format!(
        "{{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: {name}}}, spec: {{background: false, \
         rules: [{{name: main, match: {{any: [{{resources: {resources}}}]}}, {rest}}}]}}}}"
    )
}

fn config_map(name: &str, rest: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, namespace: default}}, {rest}}}"
    )
}

/// The UID of an object, once it exists.
fn uid(kanon: &Kanon, kind: &str, name: &str) -> Result<String> {
    eventually(|| Ok(text(&kanon.get(kind, name)?, "/metadata/uid").to_owned()))
}

/// Waits until a field has a value.
fn becomes(kanon: &Kanon, kind: &str, name: &str, pointer: &str, expected: Value) -> Result<()> {
    eventually(|| {
        let actual = kanon.get(kind, name)?.pointer(pointer).cloned().unwrap_or_default();
        anyhow::ensure!(
            actual == expected,
            "{kind} {name} has {actual} at {pointer}, not {expected}"
        );
        Ok(())
    })
}

/// Checks for a while that these objects exist with these UIDs.
fn stay(kanon: &Kanon, kind: &str, objects: &[(&str, &str)]) -> Result<()> {
    consistently(QUIET, || {
        objects.iter().try_for_each(|(name, uid)| {
            anyhow::ensure!(
                text(&kanon.get(kind, name)?, "/metadata/uid") == *uid,
                "{kind} {name} was replaced"
            );
            Ok(())
        })
    })
}
