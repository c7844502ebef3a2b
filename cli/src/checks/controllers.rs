//! Whether the controllers run, and may do their own work.

use anyhow::Result;
use cluster::{Access, object};

use super::Findings;
use crate::world::installation::{Installation, has_holder};

/// Each role with its Lease.
const LEASES: [(&str, &str); 4] = [
    ("admission", "kyverno"),
    ("background", cluster::BACKGROUND_LEASE),
    ("cleanup", "kyverno-cleanup-controller"),
    ("reports", "kyverno-reports-controller"),
];

/// The role, or all if it is empty; the verb, group and resource.
const NEEDS: [[&str; 4]; 9] = [
    ["", "update", "coordination.k8s.io", "leases"],
    ["admission", "list", "kyverno.io", "clusterpolicies"],
    ["admission", "update", "admissionregistration.k8s.io", "validatingwebhookconfigurations"],
    ["admission", "update", "admissionregistration.k8s.io", "mutatingwebhookconfigurations"],
    ["background", "list", "kyverno.io", "clusterpolicies"],
    ["background", "list", "kyverno.io", "updaterequests"],
    ["cleanup", "list", "kyverno.io", "clustercleanuppolicies"],
    ["reports", "list", "kyverno.io", "clusterpolicies"],
    ["reports", "create", "wgpolicyk8s.io", "policyreports"],
];

/// A Lease tells this wherever the controller runs.
pub fn has_leader(installation: &Installation, role: &str) -> Result<bool> {
    let name = LEASES.iter().find(|(it, _)| *it == role).map_or("", |(_, lease)| lease);
    let lease = installation.find_own("coordination.k8s.io/v1", "Lease", name)?.unwrap_or_default();
    Ok(has_holder(&lease))
}

/// Whether no controller is deployed, and none leads from outside the cluster.
pub fn is_uninstalled(installation: &Installation) -> Result<bool> {
    for (role, _) in LEASES {
        if installation.controller(role).is_some() || has_leader(installation, role)? {
            return Ok(false);
        }
    }
    Ok(true)
}

pub fn check_running(installation: &Installation, findings: &mut Findings) -> Result<()> {
    let namespace = &installation.namespace;
    for (role, _) in LEASES {
        let controller = installation.controller(role);
        let leads = has_leader(installation, role)?;
        if let Some(name) = controller.filter(|_| !leads).map(|it| object::name(it.0)) {
            findings.problem(
                format_args!("no replica of {name} holds its Lease"),
                format_args!("See why it does not run: kubectl -n {namespace} describe deployment/{name}, and its log."),
            );
        }
    }
    if is_uninstalled(installation)? {
        findings.problem(
            format_args!("no controller runs in the namespace {namespace}"),
            "Install Kanon, or name its namespace with --installed-in.",
        );
    }
    Ok(())
}

pub fn check_permissions(installation: &Installation, findings: &mut Findings) -> Result<()> {
    let cluster = &installation.home;
    for (role, lease) in LEASES {
        let Some(user) = installation.controller(role).map(|it| it.user()) else { continue };
        for [whose, verb, group, plural] in
            NEEDS.into_iter().filter(|it| ["", role].contains(&it[0]))
        {
            let Some(resource) = &cluster.resource(group, plural) else { continue };
            let own = whose.is_empty() || plural == "updaterequests";
            let namespace = if own { &installation.namespace } else { "" };
            let access = Access {
                verb,
                resource,
                namespace,
                name: if whose.is_empty() { lease } else { "" },
            };
            if !cluster.wait(cluster.client.allows(Some(&user), access))? {
                findings.problem(
                    format_args!("{user} may not {verb} {resource}"),
                    "Apply the chart's roles and bindings again, as by helm upgrade.",
                );
            }
        }
    }
    Ok(())
}
