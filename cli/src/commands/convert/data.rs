//! Copies the resources and other data that a test names.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use cluster::object;
use policy_model::Gvk;
use serde_json::{Map, Value};

use super::folder::{Folder, folder_of, reference};
use crate::input::files;

/// The fields of a test that name files to copy as they are.
const DATA: [&str; 8] = [
    "resources",
    "jsonPayload",
    "jsonPayloads",
    "targetResources",
    "paramResources",
    "clusterResources",
    "context",
    "userinfo",
];

/// Makes the test, which lies at `path`, name the copies.
pub fn copy(test: &mut Map<String, Value>, path: &Path, folder: &mut Folder) -> Result<()> {
    for (key, value) in test {
        if DATA.contains(&key.as_str()) {
            copy_field(value, path, folder)?;
        } else if let ("globalContextEntries", Value::Array(entries)) = (key.as_str(), value) {
            let mut fields = entries.iter_mut().filter_map(|it| it.get_mut("resourceFiles"));
            fields.try_for_each(|it| copy_field(it, path, folder))?;
        }
    }
    Ok(())
}

fn copy_field(field: &mut Value, test: &Path, folder: &mut Folder) -> Result<()> {
    let mut copies = Vec::new();
    let names = field.as_array().map_or(std::slice::from_ref(&*field), Vec::as_slice);
    for name in names.iter().filter_map(Value::as_str).filter(|it| !it.is_empty()) {
        let path = folder_of(test).join(name);
        ensure!(field.is_array() || !path.is_dir(), "{name} is a folder, where a file is expected");
        for file in files_in(&path)? {
            copies.push(Value::from(reference(test, &folder.copy(&file)?)));
            copy_definitions(&file, folder)?;
        }
    }
    *field = if field.is_array() { copies.into() } else { copies.pop().unwrap_or_default() };
    Ok(())
}

/// A Context or ClusterResource file names CRDs by their paths from itself.
fn copy_definitions(file: &Path, folder: &mut Folder) -> Result<()> {
    let documents = files::read(file)?;
    let listings = documents.iter().filter(|it| Gvk::of(&it.value).group == "cli.kyverno.io");
    let names = listings.flat_map(|it| object::items(&it.value, "/spec/crds"));
    for name in names.filter_map(Value::as_str) {
        files_in(&file.with_file_name(name))?
            .iter()
            .try_for_each(|it| folder.copy(it).map(drop))?;
    }
    Ok(())
}

fn files_in(path: &Path) -> Result<Vec<PathBuf>> {
    if path.is_dir() { files::list(path) } else { Ok(vec![path.into()]) }
}
