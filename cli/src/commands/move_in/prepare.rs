//! Makes the backup, and then marks the CRDs so that no upgrade deletes them.

use std::io::{BufWriter, Write};

use anyhow::{Context, Result, ensure};
use cluster::object;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::release::{Manager, Release};
use crate::{
    output::{note, to_yaml},
    world::{installation::Installation, live::Cluster},
};

pub const BACKUP: &str = "kyverno-backup.yaml";
pub const VALUES: &str = "kyverno-values.yaml";

/// With these, an object could not be created again.
const ASSIGNED: [&str; 5] =
    ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"];

pub fn run(installation: &Installation, release: &Release, crds: &[Value]) -> Result<()> {
    let cluster = &installation.cluster;
    for name in [BACKUP, VALUES] {
        ensure!(!std::fs::exists(name)?, "{name} exists; move it away, or run this elsewhere");
    }
    let count = save(BACKUP, |file| write_objects(cluster, crds, file))?;
    note(format_args!("saved {count} objects in {BACKUP}"));
    // Any other release has its values in Git.
    if let Manager::Helm = release.manager {
        let values = if release.values.is_null() { &json!({}) } else { &release.values };
        save(VALUES, |file| Ok(file.write_all(to_yaml(values)?.as_bytes())?))?;
        note(format_args!("saved the release's values in {VALUES}; they may hold credentials"));
    }
    for crd in crds {
        let name = object::name(crd);
        let mark = json!({ "metadata": { "annotations": marks(crd, &release.manager) } });
        let path = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}");
        let marked = cluster.wait(cluster.client.merge(&path, &mark));
        marked
            .with_context(|| format!("cannot mark the CRD {name} as kept; do not upgrade yet"))?;
    }
    note(format_args!("marked {} CRDs as kept", crds.len()));
    Ok(())
}

/// Argo CD takes no notice of Helm's annotation when it prunes.
fn marks(crd: &Value, manager: &Manager) -> Value {
    const KEEP: &str = "helm.sh/resource-policy";
    const ARGO: &str = "argocd.argoproj.io/sync-options";
    let Manager::Other = manager else { return json!({ KEEP: "keep" }) };
    let options = object::annotation(crd, ARGO).unwrap_or_default().split(',').map(str::trim);
    let others = options.filter(|it| !it.is_empty() && !it.starts_with("Prune="));
    json!({ KEEP: "keep", ARGO: others.chain(["Prune=false"]).collect::<Vec<_>>().join(",") })
}

/// The file appears whole or not at all, and only its owner may read it.
fn save<T>(name: &str, write: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    let saved = || {
        let mut file = BufWriter::new(NamedTempFile::new_in(".")?);
        let result = write(&mut file)?;
        file.into_inner()?.persist_noclobber(name)?;
        anyhow::Ok(result)
    };
    saved().with_context(|| format!("cannot write {name}"))
}

/// Reports are left out, since a scan makes them anew, and so are UpdateRequests, which can hold
/// the data of Secrets.
fn write_objects(cluster: &Cluster, crds: &[Value], file: &mut dyn Write) -> Result<usize> {
    let mut count = 0;
    for crd in crds {
        let [group, plural] = ["/spec/group", "/spec/names/plural"].map(|it| object::text(crd, it));
        if !group.ends_with("kyverno.io")
            || plural.ends_with("reports")
            || plural == "updaterequests"
        {
            continue;
        }
        let resource = cluster.resource(group, plural);
        let resource = resource.with_context(|| format!("{} is not served", object::name(crd)))?;
        for page in cluster.pages(&resource, "") {
            for mut stored in page? {
                plan::Failure::unless_whole(&stored)
                    .map_err(|it| anyhow::anyhow!(it.about(object::key(&stored)).message))?;
                if let Some(Value::Object(metadata)) = stored.get_mut("metadata") {
                    metadata.retain(|field, _| !ASSIGNED.contains(&field.as_str()));
                }
                write!(file, "---\n{}", to_yaml(&stored)?)?;
                count += 1;
            }
        }
    }
    Ok(count)
}
