//! `cargo release-publish`: pushes the images and charts of every platform's build, and writes what
//! goes beside them for download.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use e2e::{Context, Result, Value, ensure, json, output, program, project, shipped};

use super::archive::{sha256, tar, write_sums};
use super::version::VERSION;

#[derive(clap::Args)]
pub struct Options {
    /// A folder for each platform, named as `linux-amd64` is. Those for Linux hold what
    /// `cargo release-files` wrote, and the others the command line's binary.
    builds: PathBuf,
    /// The same as for `cargo release-files`.
    #[arg(long)]
    registry: String,
    /// The URL under which the files will be offered for download.
    #[arg(long, value_name = "URL")]
    downloads: String,
    /// Where those files go.
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Reach the registry without TLS.
    #[arg(long)]
    plain_http: bool,
}

struct Build {
    os: String,
    arch: String,
    dir: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    let builds = builds(&options.builds)?;
    let linux: Vec<_> = builds.iter().filter(|it| it.os == "linux").collect();
    let first = &linux.first().context("there is no build for Linux")?.dir;
    let out = &std::path::absolute(&options.out)?;
    fs::create_dir_all(out)?;

    let platforms = builds.iter().map(|it| options.package(it, out));
    let manifest = krew_manifest(&options.downloads, platforms.collect::<Result<_>>()?);
    fs::write(out.join("kanon.yaml"), crate::manifests::yaml(&[manifest])?)?;
    fs::copy(first.join("install.yaml"), out.join("install.yaml"))?;
    write_sbom(&out.join(format!("kanon-{VERSION}.spdx.json")))?;

    let images = shipped().into_iter().map(|name| options.push_image(name, &linux));
    let mut pushed = images.collect::<Result<Vec<_>>>()?;
    for entry in fs::read_dir(first.join("charts"))? {
        let entry = entry?;
        fs::copy(entry.path(), out.join(entry.file_name()))?;
        if entry.path().extension().is_some_and(|it| it == "tgz") {
            pushed.push(options.push_chart(&entry.path())?);
        }
    }
    fs::write(out.join("digests.txt"), pushed.join("\n") + "\n")?;
    write_sums(out)
}

fn builds(parent: &Path) -> Result<Vec<Build>> {
    let mut builds = Vec::new();
    for entry in fs::read_dir(parent).with_context(|| format!("reading {}", parent.display()))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let (os, arch) = name.split_once('-').with_context(|| format!("{name} is not OS-ARCH"))?;
        builds.push(Build { os: os.into(), arch: arch.into(), dir: entry.path() });
    }
    builds.sort_by(|a, b| a.dir.cmp(&b.dir));
    Ok(builds)
}

impl Options {
    fn registry(&self) -> &str {
        self.registry.trim_end_matches('/')
    }

    fn crane(&self, arguments: &[&str]) -> Result<String> {
        let mut crane = Command::new(program("crane")?);
        crane.args(arguments).args(self.plain_http.then_some("--insecure"));
        Ok(output(&mut crane, "")?.trim().into())
    }

    /// Returns the digest of the index that the version's tag names.
    fn push_image(&self, name: &str, builds: &[&Build]) -> Result<String> {
        let tag = format!("{}/{name}:{VERSION}", self.registry());
        let mut manifests = Vec::new();
        for Build { arch, dir, .. } in builds {
            let image = dir.join(format!("images/{name}.tar"));
            let pushed =
                self.crane(&["push", &image.to_string_lossy(), &format!("{tag}-{arch}")])?;
            manifests.push(format!("--manifest={pushed}"));
        }
        let mut append = vec!["index", "append", "--tag", &tag];
        append.extend(manifests.iter().map(String::as_str));
        self.crane(&append)
    }

    fn push_chart(&self, chart: &Path) -> Result<String> {
        let file = chart.file_stem().unwrap_or_default().to_string_lossy();
        let charts = format!("{}/charts", self.registry());
        let mut helm = Command::new(program("helm")?);
        helm.arg("push").arg(chart).arg(format!("oci://{charts}"));
        output(helm.args(self.plain_http.then_some("--plain-http")), "")?;
        self.crane(&["digest", "--full-ref", &format!("{charts}/{}", file.replacen('-', ":", 1))])
    }

    /// Writes the command line's archive, and returns its entry for krew.
    fn package(&self, Build { os, arch, dir }: &Build, out: &Path) -> Result<Value> {
        let work = tempfile::tempdir()?;
        let binary = if os == "windows" { "kanon.exe" } else { "kanon" };
        if os == "linux" {
            let unpack = r#"tar -xzf "$0"/kanon-*-linux-*.tar.gz -C "$1" kanon"#;
            output(Command::new("sh").args(["-c", unpack]).arg(dir).arg(work.path()), "")?;
        } else {
            let copied = fs::copy(dir.join(binary), work.path().join(binary));
            ensure!(copied.is_ok(), "{} has no {binary}", dir.display());
        }
        // A workflow's artifacts lose their modes.
        fs::set_permissions(work.path().join(binary), fs::Permissions::from_mode(0o755))?;
        fs::copy(project("LICENSE"), work.path().join("LICENSE"))?;
        let name = format!("kanon-cli-{VERSION}-{os}-{arch}.tar.gz");
        output(tar(&out.join(&name), work.path()).args(["--gzip", binary, "LICENSE"]), "")?;
        Ok(json!({
            "selector": {"matchLabels": {"os": os, "arch": arch}},
            "uri": format!("{}/{name}", self.downloads.trim_end_matches('/')),
            "sha256": sha256(&fs::read(out.join(&name))?),
            "bin": binary,
        }))
    }
}

fn krew_manifest(homepage: &str, platforms: Vec<Value>) -> Value {
    json!({
        "apiVersion": "krew.googlecontainertools.github.com/v1alpha2",
        "kind": "Plugin",
        "metadata": {"name": "kanon"},
        "spec": {
            "version": format!("v{VERSION}"),
            "homepage": homepage,
            "shortDescription": "Apply, test and explain Kyverno policies",
            "description": "The command line of Kanon, a policy engine that is independent of the Kyverno project.",
            "platforms": platforms,
        },
    })
}

/// From the lock file, so it also names the crates that only tests and tools use.
fn write_sbom(file: &Path) -> Result<()> {
    let mut syft = Command::new(program("syft")?);
    syft.args(["scan", "file:Cargo.lock", "--source-name=kanon", "--source-version", VERSION]);
    syft.arg("--output=spdx-json").env("SYFT_CHECK_FOR_APP_UPDATE", "false");
    Ok(fs::write(file, output(syft.current_dir(project("")), "")?)?)
}
