//! The project's own tools, behind the aliases in `.cargo/config.toml`.

mod conformance;
mod demo;
mod differential;
mod fetch;
mod manifests;
mod regenerate;
mod release;
mod script;
mod smoke;

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo")]
enum Tool {
    /// Runs the public test suites that DIR/index.tsv lists.
    Conformance(conformance::Options),
    #[command(hide = true)]
    ConformanceWorker(conformance::worker::Options),
    /// Starts a local cluster with Kanon in it, and shows it at work.
    Demo(demo::Options),
    /// Builds the charts, install.yaml, the binaries' tarball and the images.
    ReleaseFiles(release::Options),
    /// Pushes the images and charts, and writes the downloads, of several platforms' builds.
    ReleasePublish(release::publish::Options),
    /// Compares `kanon apply` with `kyverno apply` on the policy library under DIR.
    Differential(differential::Options),
    /// Fetches the public test suites with git, at pinned revisions.
    FetchSuites(fetch::Options),
    /// Measures speed and memory, on optimized builds.
    #[command(disable_help_flag = true)]
    Perf {
        /// Builds without link-time optimization. Give it before any other argument.
        #[arg(long)]
        quick: bool,
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Prints the path of an outside program, after installing it if need be.
    Program { name: String },
    /// Writes the files that derive from the types, the flags and the chart.
    Regenerate(regenerate::Options),
    /// Installs the release files into a cluster with nodes, and checks them at work.
    Smoke(smoke::Options),
}

fn main() -> ExitCode {
    let result = match Tool::parse() {
        Tool::Conformance(options) => conformance::run(&options),
        Tool::ConformanceWorker(options) => conformance::worker::run(&options),
        Tool::Demo(options) => demo::run(&options),
        Tool::ReleaseFiles(options) => release::run(&options),
        Tool::ReleasePublish(options) => release::publish::run(&options),
        Tool::Differential(options) => differential::run(&options),
        Tool::FetchSuites(options) => fetch::run(&options),
        Tool::Perf { quick, arguments } => {
            perf(if quick { "quick" } else { "release" }, &arguments)
        }
        Tool::Program { name } => e2e::program(&name).map(|path| println!("{}", path.display())),
        Tool::Regenerate(options) => regenerate::run(&options),
        Tool::Smoke(options) => smoke::run(&options),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// The benchmarks are a program of their own, since their load and their peers must be optimized too.
fn perf(profile: &str, arguments: &[String]) -> e2e::Result<()> {
    let dir = e2e::build_static(profile, &[e2e::shipped(), vec!["kanon-perf"]].concat())?;
    Err(Command::new(dir.join("kanon-perf"))
        .args(arguments)
        .env("KANON_BIN_DIR", dir)
        .exec()
        .into())
}
