//! Policies that Kyverno v1.20 stores and no longer runs. Kanon runs them.

use anyhow::Result;
use cluster::object;
use policy_model::ObjectRef;

use crate::{
    checks::Findings,
    world::installation::{Controller, Installation},
};

pub fn check(
    installation: &Installation,
    webhook: Controller<'_>,
    findings: &mut Findings,
) -> Result<()> {
    let tag = webhook.image().split('@').next().and_then(|it| it.rsplit_once(':')).map(|it| it.1);
    let mut versions = [tag, object::label(webhook.0, "app.kubernetes.io/version")].into_iter();
    let is_dormant = versions.find_map(|it| minor_version(it?)).map(|minor| minor >= 20);
    let stored = installation.policies.iter().chain(&installation.exceptions);
    let mut legacy = stored.map(ObjectRef::of).filter(|it| it.gvk().group == "kyverno.io");
    match is_dormant {
        Some(true) => legacy.for_each(|policy| {
            findings.problem(
                format_args!("{policy} has no effect under this Kyverno, and would have again"),
                "Delete it, unless you want that. `kanon preview` shows what a policy would do.",
            );
        }),
        None if legacy.next().is_some() => findings.note(
            format_args!("the image {} does not tell Kyverno's version", webhook.image()),
            "From v1.20 on, the policies and exceptions of kyverno.io have no effect. Under Kanon they would have again.",
        ),
        _ => {}
    }
    Ok(())
}

/// 19 for `v1.19.2`.
fn minor_version(version: &str) -> Option<u32> {
    version.trim_start_matches('v').strip_prefix("1.")?.split(['.', '-']).next()?.parse().ok()
}
