//! Finds the files beneath a folder.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use crate::output::warn;

#[derive(Default)]
pub struct Listing {
    /// In order of name. One that several links lead to is listed for each.
    pub files: Vec<PathBuf>,
    /// Links that lead nowhere.
    pub dangling: Vec<PathBuf>,
}

/// Follows links, enters each folder once, and leaves out only `.git`.
pub fn walk(folder: &Path) -> Result<Listing> {
    let mut entered = HashSet::new();
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let walk = walk.filter_entry(|entry| {
        let mut is_new = || entry.path().canonicalize().map_or(true, |it| entered.insert(it));
        !entry.file_type().is_dir()
            || ((entry.depth() == 0 || entry.file_name() != ".git") && is_new())
    });
    let mut listing = Listing::default();
    for entry in walk {
        match entry {
            Ok(entry) if entry.file_type().is_file() => listing.files.push(entry.into_path()),
            Ok(_) => {}
            // The link leads to a folder that is being read.
            Err(error) if error.loop_ancestor().is_some() => {}
            Err(error) => match error.path() {
                Some(path) if error.depth() > 0 && path.is_symlink() && !path.exists() => {
                    listing.dangling.push(path.into())
                }
                _ => {
                    return Err(error).with_context(|| format!("cannot read {}", folder.display()));
                }
            },
        }
    }
    Ok(listing)
}

/// The files of this name beneath a folder, or the file that `path` is.
pub fn find_tests(path: &Path, name: &str) -> Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.into()]);
    }
    let is_test = |file: &PathBuf| {
        let found = file.file_name().unwrap_or_default().to_string_lossy();
        found.replace(".yml", ".yaml").eq_ignore_ascii_case(&name.replace(".yml", ".yaml"))
    };
    let listing = walk(path)?;
    for link in &listing.dangling {
        ensure!(!is_test(link), "cannot read {}: the link leads nowhere", link.display());
        warn(format_args!("{}: the link leads nowhere", link.display()));
    }
    Ok(listing.files.into_iter().filter(is_test).collect())
}

/// Whether a name on the way from `folder` to `file` begins with a dot.
pub fn is_hidden(folder: &Path, file: &Path) -> bool {
    let names = file.strip_prefix(folder).into_iter().flatten();
    names.into_iter().any(|name| name.as_encoded_bytes().starts_with(b"."))
}
