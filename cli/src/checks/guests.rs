//! Whether the guests are served, and the policies are in force in one of them.

use anyhow::Result;
use cluster::{
    Access, object,
    permissions::{Checker, Lack, Stage},
};
use policy_model::{Action, Necessity, ObjectRef, Policy};

use super::{Findings, webhooks};
use crate::world::{
    guests::{Guest, Health},
    installation::Installation,
};

/// What comes before each guest that a policy's status names.
pub const GAP: &str = "; not in force in the cluster ";

/// What applies in the guest.
fn policies(installation: &Installation) -> impl Iterator<Item = Policy> {
    installation.policies.iter().filter_map(|it| installation.applying(Policy::compile(it).ok()?))
}

/// Of all guests, unless one is named.
pub fn check_health(installation: &Installation, findings: &mut Findings) -> Result<()> {
    let Installation { home, namespace, .. } = installation;
    for Guest { name, health, reason, .. } in Guest::all(home, namespace)? {
        let reason = reason.unwrap_or_default();
        match health {
            _ if installation.guest().is_some_and(|it| it != name) => {}
            Health::Healthy => {}
            Health::Unhealthy => findings.problem(
                format_args!("the guest {name} is not healthy: {reason}"),
                format_args!("Mend that, in the guest or in the Secret {namespace}/{name}. `kanon clusters add {name}` renews its account."),
            ),
            Health::Unknown => findings.problem(
                format_args!("nothing is known of the guest {name}: {reason}"),
                "If it has not just been changed, see the admission controller's log.",
            ),
        }
    }
    Ok(())
}

pub fn check_webhooks(installation: &Installation, findings: &mut Findings) -> Result<()> {
    let judges = |policy: Policy| {
        let mut actions = policy.rules().iter().map(|it| it.action());
        policy.settings().admission
            && actions
                .any(|it| matches!(it, Action::Validate | Action::Mutate | Action::VerifyImages))
    };
    if policies(installation).any(judges) && webhooks::clients(installation)?.is_empty() {
        findings.problem(
            "the guest has no webhook, so no policy is enforced there",
            "The admission controller writes them once the guest is healthy and serves a kind that a rule matches; see its log.",
        );
    }
    Ok(())
}

pub fn check_permissions(installation: &Installation, findings: &mut Findings) -> Result<()> {
    let cluster = &installation.cluster;
    if !installation.is_reached_as_by_kanon {
        findings.note(
            "the rights of Kanon's account are not checked",
            "For that, leave out --guest-context.",
        );
        return Ok(());
    }
    let guest = cluster.identity.name();
    for plural in ["validatingwebhookconfigurations", "mutatingwebhookconfigurations"] {
        let Some(resource) = &cluster.resource("admissionregistration.k8s.io", plural) else {
            continue;
        };
        let access = Access { verb: "create", resource, namespace: "", name: "" };
        if !cluster.wait(cluster.client.allows(None, access))? {
            findings.problem(
                format_args!("Kanon's account may not create {resource}"),
                format_args!("`kanon clusters add {guest}` makes one that may."),
            );
        }
    }
    let mut checker =
        Checker::own(&cluster.client, &cluster.discovery).in_cluster(&cluster.identity);
    let mend = format!(
        "Grant that with `kanon clusters add {guest} --allow RESOURCE.GROUP`, once the guest serves it."
    );
    for policy in policies(installation) {
        let name = policy.reference();
        let lacking = cluster.wait(checker.lacking(&policy, Stage::Stored))?.into_iter();
        for Lack { fault, .. } in lacking.filter(|it| it.necessity > Necessity::Optional) {
            findings.problem(format_args!("{name}: {fault}"), &mend);
        }
    }
    Ok(())
}

pub fn check_status(installation: &Installation, findings: &mut Findings) -> Result<()> {
    let own = format!("{}: ", installation.cluster.identity.name());
    for policy in &installation.policies {
        let mut absences = object::text(policy, "/status/message").split(GAP).skip(1);
        if let Some(reason) = absences.find_map(|it| it.strip_prefix(&own)) {
            let reason =
                reason.split("; nor in ").next().unwrap_or(reason).replace(char::is_control, " ");
            findings.problem(
                format_args!("{} is not in force: {reason}", ObjectRef::of(policy)),
                "Mend that, or leave the guest out with the annotation kanon.io/clusters.",
            );
        }
    }
    Ok(())
}
