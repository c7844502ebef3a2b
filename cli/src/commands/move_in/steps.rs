//! What is left to do, for the tool that manages the release.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::{
    prepare::VALUES,
    release::{Manager, Release},
};
use crate::world::installation::Installation;

#[derive(Serialize)]
pub struct Step {
    pub what: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

/// The cluster, as the command line named it.
pub struct Target<'a> {
    pub kubeconfig: Option<&'a Path>,
    pub context: Option<&'a str>,
}

impl Target<'_> {
    /// A command line for this cluster. `context` is the program's flag for that.
    fn command(&self, words: &[&str], context: &str) -> Result<String> {
        let kubeconfig = self.kubeconfig.map(Path::to_string_lossy);
        let flags = [("--kubeconfig", kubeconfig.as_deref()), (context, self.context)];
        let flags = flags.into_iter().filter_map(|(flag, value)| Some([flag, value?])).flatten();
        Ok(shlex::try_join(words.iter().copied().chain(flags))?)
    }
}

pub fn of(
    installation: &Installation,
    release: &Release,
    target: &Target<'_>,
    is_prepared: bool,
) -> Result<Vec<Step>> {
    let kanon = |words: &[&str]| {
        let place = ["--installed-in", &installation.namespace];
        target.command(&[&["kanon"], words, &place].concat(), "--context").map(Some)
    };
    let Release { name, namespace, revision, .. } = release;
    let helm = |words: &[&str]| {
        target.command(&[&["helm"], words, &["--namespace", namespace]].concat(), "--kube-context")
    };
    let mut steps = Vec::new();
    let mut add = |what: &str, command| steps.push(Step { what: what.into(), command });
    if !is_prepared {
        add("Make the backup, and mark the CRDs as kept.", kanon(&["move-in", "--prepare"])?);
    }
    let back = match &release.manager {
        Manager::Helm => {
            let upgrade = helm(&["upgrade", name, "kanon", "--values", VALUES])?;
            add(
                "Upgrade the release, with CHARTS the URL of Kanon's charts. Never uninstall it.",
                Some(format!("{upgrade} --repo \"$CHARTS\"")),
            );
            ("Should you want to go back:", Some(helm(&["rollback", name, &revision.to_string()])?))
        }
        Manager::Flux(namespace, name) => {
            add(&flux_edit(installation, namespace, name)?, None);
            let reconcile = ["flux", "reconcile", "helmrelease", name, "--namespace", namespace];
            let reconcile = [&reconcile[..], &["--with-source"]].concat();
            add("Once Flux has applied that:", Some(target.command(&reconcile, "--context")?));
            ("Should you want to go back, revert the edit.", None)
        }
        Manager::Parent(chart) => {
            add(
                &format!(
                    "The release {name} is of the chart {chart}, and an upgrade to Kanon's would delete its other objects. \
                     In {chart}, give the dependency kyverno the repository of Kanon's charts and version 3.101 or later. \
                     Then upgrade as you usually do."
                ),
                None,
            );
            ("Should you want to go back, revert the edit.", None)
        }
        Manager::Other => {
            add(
                "No Helm release manages it. Have your tool render Kanon's chart with the same values, and \
                 with fullnameOverride set to what precedes -svc in the Service's name. It must not prune CRDs, which the marks see to for Argo CD.",
                None,
            );
            ("Should you want to go back, have it render Kyverno's again.", None)
        }
    };
    add("Check that every policy is in force.", kanon(&["doctor"])?);
    add(back.0, back.1);
    Ok(steps)
}

fn flux_edit(installation: &Installation, namespace: &str, name: &str) -> Result<String> {
    let found =
        installation.cluster.list_served("helm.toolkit.fluxcd.io", "helmreleases", |it| {
            it.namespace(namespace).named(name)
        })?;
    let release = found.into_iter().next().unwrap_or_default();
    let source = match release.pointer("/spec/chartRef") {
        Some(_) => {
            "an OCIRepository for Kanon's chart kyverno, at tag 3.101.0 or later, and name it in the chartRef"
        }
        None => {
            "a HelmRepository for Kanon's charts, and name it with version 3.101 or later of the chart kyverno in the sourceRef"
        }
    };
    Ok(format!(
        "In Git, add {source} of the HelmRelease {namespace}/{name}. Leave its name, releaseName and namespaces alone. \
         Keep the old source if kyverno-policies comes from it."
    ))
}
