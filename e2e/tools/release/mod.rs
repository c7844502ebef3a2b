//! `cargo release-files`: everything that a release publishes.

mod archive;
mod charts;
pub mod image;
pub mod publish;
mod version;

use std::fs;
use std::path::{Path, PathBuf};

use e2e::{Result, build_static, output, project, shipped};

use self::archive::{tar, write_sums};
use self::image::Image;
use self::version::VERSION;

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

/// The packaged chart among the release files.
pub fn chart(release: &Path) -> PathBuf {
    release.join(format!("charts/kanon-{VERSION}.tgz"))
}

pub fn run(options: &Options) -> Result<()> {
    let out = std::path::absolute(
        options.out.clone().unwrap_or_else(|| project("target/release-files")),
    )?;
    let registry = options.registry.trim_end_matches('/');
    fs::create_dir_all(out.join("charts"))?;
    charts::write(registry, &out)?;
    if !options.manifests_only {
        let binaries = shipped();
        let built = build_static("release", &binaries)?;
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
            let image = Image {
                reference: &format!("{registry}/{name}:{VERSION}"),
                files: &[
                    ("kanon", &built.join(name)),
                    ("etc/ssl/certs/ca-certificates.crt", &options.ca_roots),
                ],
                entrypoint: &["/kanon"],
            };
            image::write(&image, &target)?;
        }
    }
    write_sums(&out)
}
