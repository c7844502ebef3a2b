//! Reproducible tar archives, and their checksums.

use std::path::Path;
use std::process::Command;

use aws_lc_rs::digest::{SHA256, digest};
use e2e::{Result, output};

/// An archive whose bytes depend only on its files' names and contents.
pub fn tar(archive: &Path, dir: &Path) -> Command {
    let mut tar = Command::new("tar");
    tar.args([
        "--create",
        "--sort=name",
        "--mtime=@0",
        "--owner=0",
        "--group=0",
        "--numeric-owner",
        "--mode=u=rwX,go=rX",
    ]);
    tar.arg("--file").arg(archive).arg("--directory").arg(dir);
    tar
}

pub fn sha256(bytes: &[u8]) -> String {
    digest(&SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Writes and shows `SHA256SUMS` for every file in the folder.
pub fn write_sums(dir: &Path) -> Result<()> {
    let sums = "find . -type f ! -name SHA256SUMS | sort | xargs sha256sum | tee SHA256SUMS";
    print!("{}", output(Command::new("sh").args(["-c", sums]).current_dir(dir), "")?);
    println!("in {}", dir.display());
    Ok(())
}
