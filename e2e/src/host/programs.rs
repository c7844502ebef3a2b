//! Finds or installs the outside programs that tests run.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::command::output;
use super::files::copy_dir;
use crate::manifest::text;

const CHAINSAW: &str = "github.com/kyverno/chainsaw@v0.2.12";
const NOTATION: &str = "github.com/notaryproject/notation@v1.3.2";
const OLAREG: &str = "github.com/olareg/olareg@v0.1.2";

/// The conda-forge package that holds a program.
fn package(name: &str) -> Option<&'static str> {
    Some(match name {
        "etcd" => "etcd",
        "kube-apiserver" | "kube-controller-manager" | "kube-scheduler" => {
            "kubernetes-server=1.34.3"
        }
        "kubelet" | "kube-proxy" => "kubernetes-node=1.34.3",
        "act" => "act",
        "check-jsonschema" => "check-jsonschema",
        "pre-commit" => "pre-commit",
        "actionlint" => "actionlint",
        "kubectl" => "kubernetes-client=1.34.3",
        "helm" => "kubernetes-helm",
        "crane" => "crane",
        "cosign" => "cosign",
        "openssl" => "openssl",
        "go" => "go-nocgo",
        "kyverno" => "kyverno-cli=1.17.1",
        "opa" => "opa",
        "shellcheck" => "shellcheck",
        "syft" => "syft",
        "vault" => "vault",
        "moto_server" => "moto",
        _ => return None,
    })
}

/// A program from `KUBEBUILDER_ASSETS`, Kanon's cache or `PATH`; failing those, installs it into the cache.
pub fn program(name: &str) -> Result<PathBuf> {
    let cache = cache()?;
    let prefix = cache.join(package(name).unwrap_or(name).replace('=', "-"));
    let cached = prefix.join("bin").join(name);
    let marker = prefix.join("complete");
    // A server from the cache gets a client of its own version, whatever else is installed.
    let pinned = name == "kubectl" && program("kube-apiserver")?.starts_with(&cache);
    let installed = on_path(name).filter(|_| !pinned);
    let asset = env::var_os("KUBEBUILDER_ASSETS")
        .map(|dir| Path::new(&dir).join(name))
        .filter(|path| path.is_file());
    if let Some(found) = asset.or_else(|| marker.exists().then(|| cached.clone())).or(installed) {
        return Ok(found);
    }

    fs::create_dir_all(&cache)?;
    let lock = File::create(cache.join(format!("{}.lock", package(name).unwrap_or(name))))?;
    lock.lock()?;
    if !marker.exists() {
        let _ = fs::remove_dir_all(&prefix);
        match package(name) {
            Some(package) => install_from_conda(name, package, &prefix)?,
            None if name == "chainsaw" => build_chainsaw(&cached)?,
            None if name == "notation" => build_with_go(NOTATION, "./cmd/notation", &[], &cached)?,
            None if name == "olareg" => build_with_go(OLAREG, "./cmd/olareg", &[], &cached)?,
            None if name == "tinyproxy" => unpack_from_debian(&cached, "tinyproxy-bin")?,
            None if name == "promtool" => unpack_from_debian(&cached, "promtool prometheus")?,
            None if name == "docker-registry" => unpack_from_debian(&cached, name)?,
            None => bail!("{name} is not on PATH: install it with your package manager"),
        }
        File::create(marker)?;
    }
    Ok(cached)
}

fn cache() -> Result<PathBuf> {
    let base = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(base.context("neither XDG_CACHE_HOME nor HOME is set")?.join("kanon"))
}

fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(name)).find(|path| path.is_file())
}

fn install_from_conda(name: &str, package: &str, prefix: &Path) -> Result<()> {
    let Some(conda) = ["micromamba", "mamba", "conda"].into_iter().find_map(on_path) else {
        bail!(
            "{name} is missing: put it on PATH or in KUBEBUILDER_ASSETS, or install micromamba and it is fetched"
        )
    };
    eprintln!("Installing {package} into {}", prefix.display());
    let arguments =
        ["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", package];
    output(Command::new(conda).args(arguments).arg("--prefix").arg(prefix), "").map(drop)
}

/// For what conda-forge lacks. The first of the packages that Debian or Ubuntu has unpacks without root.
fn unpack_from_debian(target: &Path, packages: &str) -> Result<()> {
    let work = tempfile::tempdir()?;
    let script = r#"for package in $1; do apt-get download "$package" && break; done
        dpkg-deb --extract ./*.deb . && install -D "usr/bin/${0##*/}" "$0""#;
    output(
        Command::new("sh").args(["-ec", script]).arg(target).arg(packages).current_dir(&work),
        "",
    )
    .map(drop)
}

fn build_chainsaw(target: &Path) -> Result<()> {
    // Chainsaw implements an internal interface of Go's testing package, to which Go 1.26 added a method.
    let method = "package internal\n\nfunc (*TestDeps) ModulePath() string { return \"\" }\n";
    build_with_go(CHAINSAW, ".", &[("pkg/runner/internal/module_path.go", method)], target)
}

/// Builds one package of a module, after adding these files to it.
fn build_with_go(module: &str, package: &str, added: &[(&str, &str)], target: &Path) -> Result<()> {
    eprintln!("Building {module}, which may take a few minutes");
    let go = program("go")?;
    let work = tempfile::tempdir()?;
    let download = ["mod", "download", "-json", module];
    let downloaded = output(Command::new(&go).args(download).current_dir(&work), "")?;
    let downloaded: serde_json::Value = serde_json::from_str(&downloaded)?;
    let source = work.path().join("source");
    copy_dir(Path::new(text(&downloaded, "/Dir")), &source)?;
    for (path, content) in added {
        fs::write(source.join(path), content)?;
    }
    let mut build = Command::new(go);
    build.args(["build", "-o"]).arg(target).arg(package).env("CGO_ENABLED", "0");
    output(build.current_dir(source), "").map(drop)
}
