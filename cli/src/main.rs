//! `kanon`: applies and tests policies with the engine that the controllers use.
//!
//! The layers, from the bottom up. Each may use only those before it.
//!
//! 1. `output`: what is printed, for people and for programs
//! 2. `input`: files, URLs, values, and where each document is written
//! 3. `world`: what stands in for a cluster, or reads one
//! 4. `judge`: takes resources through the policies; `checks`: finds faults in an installation;
//!    `derive`: makes requests from policies
//! 5. `commands`: one module for each subcommand

mod checks;
mod commands;
mod derive;
mod input;
mod judge;
mod output;
mod world;

use std::{io, path::Path, process::ExitCode};

use clap::{CommandFactory, FromArgMatches};

use crate::commands::{Cli, run};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Documents and expressions nest deeply, and are walked by recursion.
const STACK_BYTES: usize = 16 << 20;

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
