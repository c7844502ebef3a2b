//! Lint, and the files and formats around it, against the real tools.

mod action;
mod admission;
mod built_in;
mod formats;
mod hook;
mod library;
mod schemas;
mod typos;

use std::path::{Path, PathBuf};
use std::process::Command;

use e2e::*;

/// A policy with an error on line 9.
const MISSPELT: &str = "apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: hosts}
spec:
  rules:
  - name: no-host
    match: {any: [{resources: {kinds: [Pod]}}]}
    validate:
      pattern: {spec: {=(hostPid): false}}
";

/// Runs the command line in a folder, and returns its exit code and its standard output.
pub fn kanon(folder: &Path, arguments: &[&str]) -> Result<(i32, String)> {
    let done = Command::new(binary("kanon")?).args(arguments).current_dir(folder).output()?;
    Ok((done.status.code().context("it was killed")?, String::from_utf8(done.stdout)?))
}

fn write(file: PathBuf, text: impl AsRef<[u8]>) -> Result<()> {
    std::fs::create_dir_all(file.parent().context("no folder")?)?;
    Ok(std::fs::write(file, text)?)
}

/// Each finding in a folder, with the library's own definitions.
fn findings_in(folder: &Path) -> Result<Vec<Value>> {
    let definitions = shared("suites/library/.chainsaw/crds")?;
    let arguments = ["lint", ".", "-o", "json", "--crd-paths", &definitions.to_string_lossy()];
    let mut report: Value = serde_json::from_str(&kanon(folder, &arguments)?.1)?;
    Ok(serde_json::from_value(report["findings"].take())?)
}

/// The library's YAML files, with or without those in its hidden folders, that pass a test.
fn library_files(hidden: bool, is_wanted: impl Fn(&Path, &str) -> bool) -> Result<Vec<PathBuf>> {
    let walk = walkdir::WalkDir::new(shared("suites/library")?).sort_by_file_name().into_iter();
    let walk =
        walk.filter_entry(|it| hidden || !it.file_name().as_encoded_bytes().starts_with(b"."));
    let files = walk.flatten().map(walkdir::DirEntry::into_path);
    let files = files.filter(|it| it.extension().is_some_and(|it| it == "yaml"));
    Ok(files.filter(|it| read(it).is_ok_and(|text| is_wanted(it, &text))).collect())
}

pub fn library_policies() -> Result<Vec<PathBuf>> {
    library_files(false, |_, text| {
        text.lines().any(|it| it.starts_with("apiVersion:") && it.contains("kyverno.io/"))
            && text.lines().any(|it| it.starts_with("kind:") && it.trim_end().ends_with("Policy"))
    })
}
