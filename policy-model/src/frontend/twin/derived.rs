//! Where a value that a mutation writes ends up: in fields that the API server fills in from it,
//! and in objects that controllers make from a template.

use expr::wildcard;

type Steps = &'static [&'static str];

/// A field whose entries are copied to another, which lies beside its first step.
const COPIED: [(Steps, Steps); 2] =
    [(&["resources", "limits"], &["resources", "requests"]), (&["stringData"], &["data"])];

/// A field, and those beside its first step that defaults or built-in admission take from it.
const DECIDING: [(Steps, &[Steps]); 13] = [
    (&["serviceAccount"], &[&["serviceAccountName"], &["imagePullSecrets"]]),
    (&["serviceAccountName"], &[&["serviceAccount"], &["imagePullSecrets"]]),
    (&["priorityClassName"], &[&["priority"], &["preemptionPolicy"]]),
    (&["runtimeClassName"], &[&["overhead"], &["nodeSelector"], &["tolerations"]]),
    (&["hostNetwork"], &[&["containers", "ports"], &["initContainers", "ports"]]),
    (&["metadata", "generateName"], &[&["metadata", "name"]]),
    (&["strategy", "type"], &[&["strategy"]]),
    (&["updateStrategy", "type"], &[&["updateStrategy"]]),
    (&["sessionAffinity"], &[&["sessionAffinityConfig"]]),
    (&["clusterIP"], &[&["clusterIPs"]]),
    (&["dataSource"], &[&["dataSourceRef"]]),
    (
        &["spec", "type"],
        &[
            &["spec", "externalTrafficPolicy"],
            &["spec", "allocateLoadBalancerNodePorts"],
            &["spec", "ports", "nodePort"],
        ],
    ),
    (
        &["metadata", "annotations", "container.apparmor.security.beta.kubernetes.io/*"],
        &[
            &["spec", "containers", "securityContext", "appArmorProfile"],
            &["spec", "initContainers", "securityContext", "appArmorProfile"],
        ],
    ),
];

/// The kinds that are made from a template, other than Pods: each with its maker and the template's place.
pub(super) const TEMPLATES: [(&str, &str, Steps); 5] = [
    ("Job", "CronJob", &["spec", "jobTemplate"]),
    ("ReplicaSet", "Deployment", &[]),
    ("PersistentVolumeClaim", "StatefulSet", &["spec", "volumeClaimTemplates"]),
    ("PersistentVolumeClaim", "Pod", &["spec", "volumes", "ephemeral", "volumeClaimTemplate"]),
    ("ResourceClaim", "ResourceClaimTemplate", &["spec"]),
];

/// The fields that may change with a written one.
pub(super) fn following(path: &[String]) -> Vec<Vec<String>> {
    // Each gives what comes before the steps, and what comes after.
    let around = |steps: Steps| {
        let is_at =
            |it: &[String]| steps.iter().zip(it).all(|(step, key)| wildcard::matches(step, key));
        let at = path.windows(steps.len()).position(is_at)?;
        Some((path.get(..at)?, path.get(at + steps.len()..)?))
    };
    let joined = |before: &[String], steps: Steps, after: &[String]| {
        let steps = steps.iter().map(|it| it.to_string());
        before.iter().cloned().chain(steps).chain(after.iter().cloned()).collect()
    };
    let mut found = Vec::new();
    for (from, to) in COPIED {
        found.extend(around(from).map(|(before, after)| joined(before, to, after)));
    }
    for (from, all) in DECIDING {
        let before = around(from).map(|it| it.0);
        found.extend(before.into_iter().flat_map(|it| all.iter().map(|to| joined(it, to, &[]))));
    }
    found
}
