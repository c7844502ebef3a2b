//! Whether each policy is in force, and would be under Kanon.

use std::sync::Arc;

use anyhow::Result;
use cluster::{
    object,
    permissions::{Accounts, Checker, Lack},
};
use policy_model::{
    Config, Exception, Necessity, NoLookups, ObjectRef, Policy, PolicySet, Right, Served, Standing,
};
use serde_json::Value;

use super::{Findings, controllers, guests, webhooks};
use crate::world::installation::Installation;

/// Only Kanon's CRDs have this field, and they give it a default.
fn status(policy: &Value) -> &str {
    object::text(policy, "/status/policyStatus")
}

pub fn check_permissions(installation: &Installation, findings: &mut Findings) -> Result<()> {
    let [background, cleanup, reports] = ["background", "cleanup", "reports"]
        .map(|role| installation.controller(role).map(|it| it.user()).unwrap_or_default());
    let cluster = &installation.cluster;
    let accounts = Accounts { background: &background, cleanup: &cleanup, reports: &reports };
    let mut checker = Checker::new(&cluster.client, &cluster.discovery, accounts);
    for policy in installation
        .policies
        .iter()
        .filter_map(|it| installation.applying(Policy::compile(it).ok()?))
    {
        let name = policy.reference();
        let lacking = cluster
            .wait(checker.lacking(&policy, cluster::permissions::Stage::Stored))?
            .into_iter();
        for Lack { fault, mend, .. } in lacking.filter(|it| it.necessity > Necessity::Optional) {
            findings.problem(format_args!("{name}: {fault}"), format_args!("To run it, {mend}."));
        }
        let scanned =
            policy.settings().background && policy.label("reports.kyverno.io/disabled").is_none();
        for (verb, resource) in cluster.wait(checker.unreadable(&policy, |_| scanned))? {
            if verb == "list" && resource.supports("list") {
                findings.note(
                    format_args!("{name}: {reports} may not list {resource}, so they have no reports"),
                    "For reports, grant get, list and watch in a ClusterRole labelled rbac.kyverno.io/aggregate-to-reports-controller=true.",
                );
            }
        }
    }
    Ok(())
}

/// Namespaced policies that were stored before authors were checked.
pub fn check_authors(installation: &Installation, findings: &mut Findings) -> Result<()> {
    let catalog = installation.cluster.discovery.current();
    let served = |kinds: &_| catalog.select(kinds).map(Served::from).collect();
    for policy in installation.policies.iter().filter_map(|it| Policy::compile_stored(it).ok()) {
        if policy.namespace().is_none() || policy.author().is_some() {
            continue;
        }
        if let Err(invalid) = policy.check_calls(&Config::default()) {
            findings.note(
                format_args!("{}: {invalid}", policy.reference()),
                "Unless the controllers have that flag, make it a cluster-wide policy.",
            );
        }
        let rights: Vec<_> = policy.rights(&served).iter().map(Right::to_string).collect();
        findings.note(
            format_args!(
                "{} has no checked author, and acts with the controllers' rights in its namespace. It uses: {}",
                policy.reference(),
                if rights.is_empty() { "none that its text spells out".into() } else { rights.join(", ") },
            ),
            "See that its owner should have these. The next edit of its spec is checked.",
        );
    }
    Ok(())
}

pub fn check_status(installation: &Installation, findings: &mut Findings) -> Result<()> {
    let active = installation.policies.iter().filter(|it| status(it) == "active").count();
    // With webhooks, Kanon is more likely in another namespace than the one that was named.
    if active > 0
        && controllers::is_uninstalled(installation)?
        && webhooks::clients(installation)?.is_empty()
    {
        findings.problem(
            format_args!("{active} policies still read active, but none is enforced, since there is no controller and no webhook"),
            "A status stays as it was last written. Install Kanon again, or delete the policies.",
        );
    }
    for policy in installation.policies.iter().filter(|it| is_of_concern(installation, it)) {
        let mut unmet =
            object::conditions(policy).filter(|it| object::text(it, "/status") == "False");
        let (state, why) = match (status(policy), unmet.next()) {
            ("active", _) | ("", None) => continue,
            ("", Some(condition)) => ("not ready", object::text(condition, "/message")),
            (state, _) => (state, object::text(policy, "/status/message")),
        };
        let why = why.split_once(guests::GAP).map_or(why, |(at_home, _)| at_home);
        let (why, mend) = match why.rsplit_once("; ") {
            Some((why, mend)) => (why, format!("To run it, {mend}.")),
            None if why.is_empty() => {
                ("no controller has seen it", "See that the admission controller runs.".into())
            }
            None => (why, "Mend that, or see the admission controller's log.".into()),
        };
        findings.problem(format_args!("{} is {state}: {why}", ObjectRef::of(policy)), mend);
    }
    check_exceptions(installation, findings)
}

/// One with a fault may have been meant for any cluster.
fn is_of_concern(installation: &Installation, document: &Value) -> bool {
    let sound = Policy::compile_stored(document).ok().filter(|it| it.fault().is_none());
    sound.is_none_or(|it| installation.applying(it).is_some())
}

pub fn check_exceptions(installation: &Installation, findings: &mut Findings) -> Result<()> {
    let mut exceptions = Vec::new();
    for document in &installation.exceptions {
        match Exception::compile_under(document, installation.exception_namespace()) {
            Ok(exception) => exceptions.push(Arc::new(exception)),
            Err(invalid) => findings.problem(
                format_args!("{} has no effect under Kanon: {invalid}", ObjectRef::of(document)),
                "Correct that field.",
            ),
        }
    }
    let policies = installation.policies.iter().filter_map(|it| Policy::compile_stored(it).ok());
    let live: Vec<_> = exceptions.iter().filter(|it| !it.is_expired()).cloned().collect();
    let set = PolicySet::new(policies.map(Arc::new).collect(), &live);
    for exception in
        exceptions.into_iter().filter(|it| it.counts_in(&installation.cluster.identity))
    {
        let standing = set.standing(&exception);
        let fault = format!("{} has no effect: {standing}", exception.reference());
        match standing {
            Standing::Everywhere | Standing::OwnNamespace(_) | Standing::Invalid(_) => {}
            Standing::Expired(_) | Standing::NoPolicy => findings.note(fault, "Delete or edit it."),
            Standing::OverLimit => findings.problem(fault, "Delete or merge some."),
            Standing::NotAllowed(_) | Standing::Unsuited(_) => findings.problem(
                fault,
                "Mend that, or move it to the namespace of the values features.policyExceptions.enabled and .namespace.",
            ),
        }
    }
    Ok(())
}

/// What would change for the policies that Kyverno runs now.
pub fn check_differences(installation: &Installation, findings: &mut Findings) -> Result<()> {
    for document in installation.policies.iter().filter(|it| status(it).is_empty()) {
        let name = ObjectRef::of(document);
        let policy = match Policy::compile(document) {
            Ok(policy) => policy,
            Err(invalid) => {
                findings.problem(
                    format_args!("Kanon would not run {name}: {invalid}"),
                    "Change that field before the move. After it, the rule errs for what it matches, which failurePolicy Fail turns into a denial.",
                );
                continue;
            }
        };
        match policy_model::review(document, None, &NoLookups) {
            Err(invalid) => findings.problem(
                format_args!("Kanon would run {name}, but refuse to store it again: {invalid}"),
                "Change that field.",
            ),
            Ok(reviewed) => {
                for warning in reviewed.warnings {
                    findings.note(
                        format_args!("Kanon would warn of {name}: {warning}"),
                        "It runs all the same; `kanon explain` shows how.",
                    );
                }
            }
        }
        for rule in PolicySet::new(vec![policy.into()], &[]).rules().filter(plan::is_watched) {
            findings.note(
                format_args!("under Kanon, {} follows its triggers by watches: also their status, and whoever writes them", plan::RuleId::from(&rule)),
                "Let the background controller get and list the triggers. Exclude by the object, since excludeGroups will not apply.",
            );
        }
    }
    Ok(())
}
