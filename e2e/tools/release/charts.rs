//! The chart repository and install.yaml.

use std::fs;
use std::path::Path;
use std::process::Command;

use e2e::{Result, copy_dir, ensure, output, program, project, read};

use super::version::{VERSION, version_above_kyvernos};
use crate::manifests;

pub fn write(registry: &str, out: &Path) -> Result<()> {
    let work = tempfile::tempdir()?;
    let chart = work.path().join("chart");
    let repository = out.join("charts");
    copy_dir(&project("deploy/helm/kanon"), &chart)?;
    // The first is global.image.registry. An edit of the text keeps the comments for `helm show values`.
    replace_first(
        &chart.join("values.yaml"),
        "registry: \"\"",
        &format!("registry: {registry:?}"),
    )?;
    let package = |version: &str| {
        let mut helm = Command::new(program("helm")?);
        helm.args(["package", "--version", version, "--app-version", VERSION, "--destination"]);
        output(helm.args([&repository, &chart]), "")
    };

    package(VERSION)?;
    let packaged = super::chart(out);
    fs::write(out.join("install.yaml"), manifests::yaml(&manifests::render(&packaged, &[])?)?)?;
    replace_first(&chart.join("Chart.yaml"), "name: kanon", "name: kyverno")?;
    package(&version_above_kyvernos()?)?;
    output(Command::new(program("helm")?).args(["repo", "index"]).arg(&repository), "").map(drop)
}

fn replace_first(file: &Path, old: &str, new: &str) -> Result<()> {
    let text = read(file)?;
    ensure!(text.contains(old), "{} lacks `{old}`", file.display());
    Ok(fs::write(file, text.replacen(old, new, 1))?)
}
