//! `kanon`: applies and tests policies with the engine that the controllers use.

mod apply;
mod doctor;
mod explain;
mod files;
mod inputs;
mod installation;
mod jp;
mod judge;
mod kinds;
mod live;
mod load;
mod manifests;
mod matchable;
mod mocks;
mod origin;
mod planning;
mod preview;
mod remote;
mod restore;
mod sources;
mod store;
mod terminal;
mod test;
mod values;
mod walk;

use std::{
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Documents and expressions nest deeply, and are walked by recursion.
const STACK_BYTES: usize = 16 << 20;

/// Applies and tests Kyverno policies
#[derive(Parser)]
#[command(name = "kanon", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The kubeconfig file
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Accepted for Kyverno's sake
    #[arg(short = 'v', long = "v", global = true, hide = true)]
    _verbosity: Option<u8>,
}

#[derive(Subcommand)]
enum Command {
    /// Applies policies to resources in files or in a cluster
    Apply(Box<apply::Options>),
    /// Runs the tests in folders or a git repository
    Test(test::Options),
    /// Shows step by step why each rule did or did not apply to a resource
    Explain(Box<explain::Options>),
    /// Lists what would change in a cluster if policies were applied or deleted, and writes nothing
    Preview(preview::Options),
    /// Checks an installation of Kanon or Kyverno, and says how to mend each fault
    Doctor(doctor::Options),
    /// Lists the saved copies of objects that generate rules took over, or puts one back
    Restore(restore::Options),
    /// Evaluates and explains JMESPath expressions
    #[command(subcommand)]
    Jp(jp::Command),
    /// Prints the version
    Version,
    /// Prints the completion script for a shell
    Completion { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let mut command = Cli::command();
    let program = std::env::args_os().next().unwrap_or_default();
    if Path::new(&program).file_stem().is_some_and(|name| name == "kubectl-kanon") {
        command = command.bin_name("kubectl kanon");
    }
    let parsed = command.try_get_matches().and_then(|matches| Cli::from_arg_matches(&matches));
    let cli = match parsed {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            // Not clap's 2, which scripts often choose for --warn-exit-code.
            return ExitCode::from(u8::from(error.use_stderr()));
        }
    };
    let pool = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build();
    match pool.map_err(Into::into).and_then(|pool| pool.install(|| run(cli))) {
        Ok(code) => ExitCode::from(code),
        Err(error) => {
            let cause = error.downcast_ref::<io::Error>().map(io::Error::kind);
            if cause != Some(io::ErrorKind::BrokenPipe) {
                eprintln!("Error: {error:#}");
            }
            ExitCode::FAILURE
        }
    }
}

fn run(cli: Cli) -> Result<u8> {
    let out = &mut BufWriter::new(io::stdout());
    let kubeconfig = cli.kubeconfig.as_deref();
    let code = match cli.command {
        Command::Apply(options) => apply::run(&options, kubeconfig, out)?,
        Command::Explain(options) => explain::run(&options, kubeconfig, out)?,
        Command::Preview(options) => preview::run(&options, kubeconfig, out)?,
        Command::Doctor(options) => doctor::run(&options, kubeconfig, out)?,
        Command::Restore(options) => restore::run(&options, kubeconfig, out).map(|()| 0)?,
        Command::Test(options) => test::run(&options, out)?,
        Command::Jp(command) => jp::run(&command, out).map(|()| 0)?,
        Command::Version => writeln!(out, "Version: {}", env!("CARGO_PKG_VERSION")).map(|()| 0)?,
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "kanon", &mut script);
            out.write_all(&script).map(|()| 0)?
        }
    };
    out.flush()?;
    Ok(code)
}
