//! `cargo regenerate`: files that derive from others.

mod references;
mod values_schema;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use e2e::{Context, Result, Value, binary, documents, ensure, json, output, project, read, text};

use crate::manifests;

const HEADER: &str = "# Written by `cargo regenerate`. Do not edit.\n";

#[derive(clap::Args)]
pub struct Options {
    /// Write nothing, and fail if a file is out of date.
    #[arg(long)]
    check: bool,
}

type Files = BTreeMap<PathBuf, String>;

pub fn run(options: &Options) -> Result<()> {
    let chart = project("deploy/helm/kanon");
    let values = read(chart.join("values.yaml"))?;
    let defaults = documents(&values)?.pop().context("the chart has no values")?;
    let schema = serde_json::to_string_pretty(&values_schema::of("", &defaults))? + "\n";
    let mut files = crds()?;
    files.insert(chart.join("values.schema.json"), schema);
    files.insert(project("docs/flags.md"), references::flags()?);
    files.insert(project("docs/values.md"), references::values(&values, &defaults));
    for name in ["policy", "test", "values"] {
        let schema = output(Command::new(binary("kanon")?).args(["schema", name]), "")?;
        files.insert(project(&format!("deploy/schemas/{name}.json")), schema);
    }
    update(&files, options)?;
    // These come from the chart, which reads those.
    update(&kustomize()?, options)
}

fn kustomize() -> Result<Files> {
    let mut values = vec!["crds.install=false".to_owned()];
    values.extend(["admission", "background", "cleanup", "reports"].map(|role| {
        format!("{role}Controller.enabled=true,{role}Controller.podDisruptionBudget.enabled=true")
    }));
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for object in manifests::render(&project("deploy/helm/kanon"), &[&values.join(",")])? {
        let folder = match text(&object, "/metadata/labels/app.kubernetes.io~1component") {
            _ if text(&object, "/kind") == "PodDisruptionBudget" => {
                "overlays/high-availability".into()
            }
            "admission-controller" => "overlays/webhook".into(),
            component if component.ends_with("-controller") => format!("overlays/{component}"),
            _ => "base".into(),
        };
        folders
            .entry(project("deploy/kustomize").join(folder).join("resources.yaml"))
            .or_default()
            .push(object);
    }
    folders.into_iter().map(|(path, objects)| Ok((path, yaml(&objects)?))).collect()
}

fn crds() -> Result<Files> {
    let mut files = Files::new();
    let mut names = Vec::new();
    for crd in api::crd::all() {
        let name = format!("{}.yaml", text(&crd, "/metadata/name"));
        files.insert(project("deploy/crds").join(&name), yaml(&[crd])?);
        names.push(name);
    }
    names.sort();
    let kustomization = json!({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": names});
    files.insert(project("deploy/crds/kustomization.yaml"), yaml(&[kustomization])?);
    Ok(files)
}

fn yaml(objects: &[Value]) -> Result<String> {
    Ok(format!("{HEADER}{}", manifests::yaml(objects)?))
}

/// Writes the files, and removes those beside them that were generated once but are no longer.
fn update(files: &Files, options: &Options) -> Result<()> {
    let mut stale = BTreeMap::new();
    for (path, content) in files {
        if fs::read_to_string(path).ok().as_ref() != Some(content) {
            stale.insert(path.clone(), Some(content));
        }
        for sibling in path.parent().into_iter().flat_map(fs::read_dir).flatten() {
            let sibling = sibling?.path();
            if !files.contains_key(&sibling)
                && fs::read_to_string(&sibling).is_ok_and(|text| text.starts_with(HEADER))
            {
                stale.insert(sibling, None);
            }
        }
    }
    let paths: Vec<_> = stale.keys().collect();
    ensure!(
        !options.check || stale.is_empty(),
        "out of date, so run `cargo regenerate`: {paths:#?}"
    );
    for (path, content) in &stale {
        println!("{}", path.display());
        match content {
            Some(content) => fs::write(path, content)?,
            None => fs::remove_file(path)?,
        }
    }
    Ok(())
}
