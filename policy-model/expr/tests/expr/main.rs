//! The expression languages, through the crate's public interface.
#![cfg(test)]

mod cel;
mod formats;
mod jmespath;
mod jmespath_suite;
mod robustness;
mod templates;

use std::path::{Path, PathBuf};

/// A public suite beside the workspace, if it is there.
fn suite(name: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/suites").join(name);
    if !path.is_dir() {
        eprintln!("skipped: {} is absent", path.display());
    }
    path.is_dir().then_some(path)
}
