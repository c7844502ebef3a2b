//! `cargo regenerate`: files that derive from others.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use e2e::{Context, Result, Value, ensure, json, project};

const HEADER: &str = "# Written by `cargo regenerate`. Do not edit.\n";

/// Groups whose kinds the engine does not run. Without their CRDs, nobody can believe them in force.
const NOT_SERVED: &[&str] = &["policies.kyverno.io"];

#[derive(clap::Args)]
pub struct Options {
    /// Write nothing, and fail if a file is out of date.
    #[arg(long)]
    check: bool,
}

type Files = BTreeMap<PathBuf, String>;

pub fn run(options: &Options) -> Result<()> {
    update(&crds()?, options)
}

fn crds() -> Result<Files> {
    let mut files = Files::new();
    let mut names = Vec::new();
    for crd in api::crd::all() {
        let text =
            |pointer| crd.pointer(pointer).and_then(Value::as_str).context("a CRD lacks its names");
        if !NOT_SERVED.contains(&text("/spec/group")?) {
            let name = format!("{}.yaml", text("/metadata/name")?);
            files.insert(project("deploy/crds").join(&name), yaml(&crd)?);
            names.push(name);
        }
    }
    names.sort();
    let kustomization = json!({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": names});
    files.insert(project("deploy/crds/kustomization.yaml"), yaml(&kustomization)?);
    Ok(files)
}

fn yaml(document: &Value) -> Result<String> {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    Ok(format!("{HEADER}{}", serde_saphyr::to_string_with_options(document, options)?))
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
