//! The command line, with one module for each subcommand.
//!
//! A subcommand may use every other layer, but no other subcommand.

mod apply;
mod clusters;
mod compare;
mod convert;
mod create;
mod doctor;
mod explain;
mod jp;
mod lint;
mod move_in;
mod preview;
mod restore;
mod schema;
mod test;

use std::{
    io::{self, BufWriter, Write},
    path::PathBuf,
};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

/// Applies and tests Kyverno policies
#[derive(Parser)]
#[command(name = "kanon", version)]
pub struct Cli {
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
    /// Finds what makes a policy do other than it says
    Lint(lint::Options),
    /// Rewrites policies in CEL, or as Kubernetes' own policies
    Convert(convert::Options),
    /// Looks for a request that two sets of policies judge differently
    Compare(compare::Options),
    /// Writes a test or an exception
    #[command(subcommand)]
    Create(create::Command),
    /// Shows step by step why each rule did or did not apply to a resource
    Explain(Box<explain::Options>),
    /// Lists what would change in a cluster if policies were applied or deleted, and writes nothing
    Preview(preview::Options),
    /// Checks an installation of Kanon or Kyverno, and says how to mend each fault
    Doctor(doctor::Options),
    /// Lists the other clusters that an installation serves, or adds one
    Clusters(clusters::Options),
    /// Says what a move from Kyverno would change and which steps it takes, and prepares it
    MoveIn(move_in::Options),
    /// Lists the saved copies of objects that generate rules took over, or puts one back
    Restore(restore::Options),
    /// Evaluates and explains JMESPath expressions
    #[command(subcommand)]
    Jp(jp::Command),
    /// Prints the JSON Schema of a kind of file, for editors
    Schema { of: schema::Subject },
    /// Prints the version
    Version,
    /// Prints the completion script for a shell
    Completion { shell: clap_complete::Shell },
}

/// Runs the subcommand, and returns the exit code.
pub fn run(cli: Cli) -> Result<u8> {
    let out = &mut BufWriter::new(io::stdout());
    let kubeconfig = cli.kubeconfig.as_deref();
    let code = match cli.command {
        Command::Apply(options) => apply::run(&options, kubeconfig, out)?,
        Command::Explain(options) => explain::run(&options, kubeconfig, out)?,
        Command::Preview(options) => preview::run(&options, kubeconfig, out)?,
        Command::Doctor(options) => doctor::run(&options, kubeconfig, out)?,
        Command::Clusters(options) => clusters::run(&options, kubeconfig, out).map(|()| 0)?,
        Command::MoveIn(options) => move_in::run(&options, kubeconfig, out)?,
        Command::Restore(options) => restore::run(&options, kubeconfig, out).map(|()| 0)?,
        Command::Test(options) => test::run(&options, out)?,
        Command::Lint(options) => lint::run(&options, kubeconfig, out)?,
        Command::Convert(options) => convert::run(&options, kubeconfig, out)?,
        Command::Compare(options) => compare::run(&options, kubeconfig, out)?,
        Command::Create(command) => create::run(&command, kubeconfig, out).map(|()| 0)?,
        Command::Schema { of } => writeln!(out, "{:#}", schema::of(of)).map(|()| 0)?,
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
