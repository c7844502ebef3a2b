//! `cargo release-files`: everything that a release publishes.

mod charts;
mod image;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use e2e::{Component, Result, cargo, ensure, output, project};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(clap::Args)]
pub struct Options {
    /// The registry and path under which you will push the images, such as registry.example.com/kanon.
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    registry: String,
    /// Where the files go [default: target/release-files].
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Only the charts and install.yaml, which need no compiling.
    #[arg(long)]
    manifests_only: bool,
    /// The PEM root certificates for the images.
    #[arg(long, value_name = "FILE", default_value = "/etc/ssl/certs/ca-certificates.crt")]
    ca_roots: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    let out = std::path::absolute(
        options.out.clone().unwrap_or_else(|| project("target/release-files")),
    )?;
    let registry = options.registry.trim_end_matches('/');
    fs::create_dir_all(out.join("charts"))?;
    charts::write(registry, &out)?;
    if !options.manifests_only {
        let built = build()?;
        let binaries: Vec<_> =
            Component::ALL.map(Component::binary).into_iter().chain(["kanon"]).collect();
        let tarball = out.join(format!("kanon-{VERSION}-linux-{}.tar.gz", std::env::consts::ARCH));
        output(
            tar(&tarball, &built)
                .arg("--gzip")
                .args(&binaries)
                .arg("--directory")
                .arg(project(""))
                .arg("LICENSE"),
            "",
        )?;
        fs::create_dir_all(out.join("images"))?;
        for name in binaries {
            let target = out.join(format!("images/{name}.tar"));
            image::write(
                &built.join(name),
                &options.ca_roots,
                &format!("{registry}/{name}:{VERSION}"),
                &target,
            )?;
        }
    }
    let sums = "find . -type f ! -name SHA256SUMS | sort | xargs sha256sum | tee SHA256SUMS";
    print!("{}", output(Command::new("sh").args(["-c", sums]).current_dir(&out), "")?);
    println!("in {}", out.display());
    Ok(())
}

/// Builds static binaries and returns their folder.
fn build() -> Result<PathBuf> {
    // With --target, the flag stays away from procedural macros, which cannot be static.
    let target = output(Command::new("rustc").args(["--print", "host-tuple"]), "")?;
    let dir = std::env::var_os("CARGO_TARGET_DIR").map_or_else(|| project("target"), PathBuf::from);
    let mut build = cargo();
    build.args([
        "build",
        "--release",
        "--locked",
        "--workspace",
        "--exclude=e2e",
        "--target",
        target.trim(),
    ]);
    ensure!(
        build
            .arg("--target-dir")
            .arg(&dir)
            .env("RUSTFLAGS", "-C target-feature=+crt-static")
            .status()?
            .success(),
        "the build failed"
    );
    Ok(dir.join(target.trim()).join("release"))
}

/// An archive whose bytes depend only on its files' names and contents.
fn tar(archive: &Path, dir: &Path) -> Command {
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
