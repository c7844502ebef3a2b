//! The library's policies that only validate and are not in CEL, and what they convert to.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use e2e::*;
use policy_model::{NoLookups, review};
use rayon::prelude::*;
use tempfile::TempDir;

use super::{Printed, input_count, items, kanon};

pub struct Source {
    /// Its folder, from the library's root.
    pub name: String,
    pub file: PathBuf,
    pub policy: Value,
    /// The library's CRDs of the kinds that it may name.
    pub definitions: Vec<&'static Value>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    AsWritten,
    Enforce,
    /// Enforce, and no old violation is excused.
    Strict,
}

/// A policy in `old.yaml`, and in `new.yaml` what it converts to.
pub struct Pair {
    pub folder: TempDir,
    pub old: Value,
    pub printed: Printed,
}

pub fn definitions() -> &'static [Value] {
    static ALL: LazyLock<Vec<Value>> = LazyLock::new(|| {
        let files = yaml_files(&shared("suites/library/.chainsaw/crds").unwrap());
        let mut all: Vec<_> = files.iter().flat_map(|it| objects_in(it)).collect();
        all.retain(|it| it["kind"] == "CustomResourceDefinition");
        all
    });
    &ALL
}

fn yaml_files(folder: &Path) -> Vec<PathBuf> {
    let is_shown = |it: &walkdir::DirEntry| !it.file_name().as_encoded_bytes().starts_with(b".");
    let walk = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_shown);
    let files = walk.flatten().map(walkdir::DirEntry::into_path);
    files.filter(|it| it.extension().is_some_and(|it| it == "yaml")).collect()
}

/// None if the file is not YAML, as a few of the library's descriptions are not.
fn objects_in(file: &Path) -> Vec<Value> {
    let text = read(file).unwrap();
    expr::yaml::documents(&text).flatten().filter(Value::is_object).collect()
}

pub fn is_narrowed() -> bool {
    std::env::var_os("KANON_CONVERT_ONLY").is_some()
}

pub fn sources() -> Result<Vec<Source>> {
    let root = shared("suites/library")?;
    let only = std::env::var("KANON_CONVERT_ONLY").unwrap_or_default();
    let mut sources = Vec::new();
    for file in yaml_files(&root) {
        let name = file.strip_prefix(&root)?.parent().context("no folder")?.display().to_string();
        let written = read(&file)?;
        if !name.contains(&only) || !written.contains("kind: ClusterPolicy") {
            continue;
        }
        for policy in objects_in(&file).into_iter().filter(|it| it["kind"] == "ClusterPolicy") {
            let validates =
                |rule: &Value| rule["validate"].is_object() && rule["validate"]["cel"].is_null();
            if items(&policy, "/spec/rules").iter().all(validates) {
                let rules = policy["spec"].to_string();
                let is_named = |it: &&Value| {
                    let kind = text(it, "/spec/names/kind");
                    ['"', '/', '.'].iter().any(|end| rules.contains(&format!("{kind}{end}")))
                };
                let definitions = definitions().iter().filter(is_named).collect();
                sources.push(Source {
                    name: name.clone(),
                    file: file.clone(),
                    policy,
                    definitions,
                });
            }
        }
    }
    ensure!(sources.len() > if is_narrowed() { 0 } else { 180 }, "only {} policies", sources.len());
    Ok(sources)
}

/// The policies for which inputs are derived.
pub fn sample() -> Result<Vec<Source>> {
    let is_whole = is_narrowed() || std::env::var_os("KANON_CONVERT_INPUTS").is_some();
    Ok(sources()?.into_iter().step_by(if is_whole { 1 } else { 5 }).collect())
}

/// Runs a check on every policy, and collects what it gives. An error names its policy.
pub fn each<T: Send>(
    sources: &[Source],
    check: impl Fn(&Source) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    sources.par_iter().map(|it| check(it).with_context(|| it.name.clone())).collect()
}

impl Source {
    /// A new folder with its CRDs in `crds.json`.
    pub fn folder(&self) -> Result<TempDir> {
        let folder = tempfile::tempdir()?;
        let list = json!({"apiVersion": "v1", "kind": "List", "items": self.definitions});
        fs::write(folder.path().join("crds.json"), list.to_string())?;
        Ok(folder)
    }

    pub fn convert(&self, target: &str, action: Action) -> Result<Pair> {
        let folder = self.folder()?;
        let mut old = match action {
            Action::AsWritten => self.policy.clone(),
            Action::Enforce | Action::Strict => enforced(self.policy.clone(), action),
        };
        // A rule for a subresource cannot scan, and compare refuses a policy that asks for both.
        if review(&old, None, &NoLookups)
            .is_err_and(|it| it.to_string().contains("spec.background=false"))
        {
            old["spec"]["background"] = false.into();
        }
        fs::write(folder.path().join("old.yaml"), format!("{old:#}"))?;
        let arguments = ["convert", "old.yaml", "--to", target, "--crd-paths", "crds.json"];
        let printed = kanon(folder.path(), &arguments)?;
        fs::write(folder.path().join("new.yaml"), &printed.stdout)?;
        Ok(Pair { folder, old, printed })
    }

    /// Whether forcing the action changes nothing.
    pub fn enforces(&self) -> bool {
        let spec = &self.policy["spec"];
        spec["validationFailureAction"] == "Enforce"
            && !spec["rules"].to_string().contains("\"failureAction")
            && spec["validationFailureActionOverrides"].is_null()
    }

    pub fn test_file(&self) -> Option<PathBuf> {
        Some(self.file.with_file_name(".kyverno-test/kyverno-test.yaml")).filter(|it| it.exists())
    }

    /// The resources of its own test.
    pub fn resources(&self) -> Vec<Value> {
        let Some(file) = self.test_file() else { return Vec::new() };
        let tests = objects_in(&file);
        let names = tests.iter().flat_map(|it| items(it, "/resources")).filter_map(Value::as_str);
        names.flat_map(|name| objects_in(&file.with_file_name(name))).collect()
    }
}

fn enforced(mut policy: Value, action: Action) -> Value {
    let spec = policy["spec"].as_object_mut().unwrap();
    spec.insert("validationFailureAction".into(), "Enforce".into());
    spec.remove("validationFailureActionOverrides");
    for rule in spec["rules"].as_array_mut().unwrap() {
        let validate = rule["validate"].as_object_mut().unwrap();
        validate.retain(|key, _| !key.starts_with("failureAction"));
        if action == Action::Strict {
            validate.insert("allowExistingViolations".into(), false.into());
        }
    }
    policy
}

impl Pair {
    /// Whether all that is refused is to excuse old violations.
    pub fn cannot_excuse(&self) -> bool {
        let mut errors =
            self.printed.stderr.lines().filter(|it| it.contains(" is not converted: "));
        let is_excuse = |line: &str| line.contains("which of its violations are old");
        errors.next().is_some_and(is_excuse) && errors.all(is_excuse)
    }

    pub fn compare(&self, more: &[&str]) -> Result<Printed> {
        let count = input_count();
        let arguments =
            ["compare", "old.yaml", "new.yaml", "--crd-paths", "crds.json", "--count", &count];
        kanon(self.folder.path(), &[&arguments, more].concat())
    }
}
