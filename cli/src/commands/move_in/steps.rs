//! What is left to do, for the tool that manages the release.

use std::path::Path;

use anyhow::Result;
use cluster::object;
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
        Manager::Other => {
            add(
                "No Helm release manages it. Have your tool render Kanon's chart with the same values, and \
                 with fullnameOverride set to what precedes -svc in the Service's name. It must not prune CRDs.",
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
    let source = ["/spec/chart/spec/sourceRef", "/spec/chartRef"].map(|it| release.pointer(it));
    let source = source.into_iter().flatten().next().map_or("source".into(), |it| {
        let own = Some(object::text(it, "/namespace")).filter(|it| !it.is_empty());
        let [kind, name] = ["/kind", "/name"].map(|field| object::text(it, field));
        format!("{kind} {}/{name}", own.unwrap_or(namespace))
    });
    Ok(format!(
        "In Git, point the url of the {source} to Kanon's charts, and let the HelmRelease {namespace}/{name} \
         take version 3.101 or later of the chart kyverno. Leave its name, releaseName and namespaces alone."
    ))
}
