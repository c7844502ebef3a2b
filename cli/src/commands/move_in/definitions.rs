//! Whether Kanon's CRDs can take the place of those that are installed.

use anyhow::Result;
use cluster::object;
use serde_json::Value;

use crate::{checks::Findings, world::installation::Installation};

/// The installed CRDs of Kyverno and its reports.
pub fn list(installation: &Installation) -> Result<Vec<Value>> {
    let cluster = &installation.cluster;
    let Some(resource) = cluster.resource("apiextensions.k8s.io", "customresourcedefinitions")
    else {
        return Ok(Vec::new());
    };
    let is_kyvernos = |crd: &Value| {
        let groups = [".kyverno.io", ".wgpolicyk8s.io", ".openreports.io"];
        groups.iter().any(|group| object::name(crd).ends_with(group))
    };
    let mut crds = Vec::new();
    for page in cluster.pages(&resource, "") {
        crds.extend(page?.into_iter().filter(is_kyvernos));
    }
    Ok(crds)
}

pub fn check(installed: &[Value], findings: &mut Findings) -> Result<()> {
    let ours = policy_model::api::crd::all();
    for crd in installed {
        let name = object::name(crd);
        let Some(own) = ours.iter().find(|it| object::name(it) == name) else {
            findings.note(
                format_args!("Kanon does not act on {name}"),
                "Its objects stay once the CRD is marked as kept, but have no effect.",
            );
            continue;
        };
        let versions = object::items(own, "/spec/versions");
        let is_known = |version: &&Value| versions.iter().any(|it| it.get("name") == Some(version));
        for version in
            object::items(crd, "/status/storedVersions").iter().filter(|it| !is_known(it))
        {
            findings.problem(
                format_args!("{name} may have objects stored as {version}, which Kanon's CRD lacks"),
                format_args!("The API server would refuse the upgrade. First run: kyverno migrate --resource {name}"),
            );
        }
    }
    Ok(())
}
