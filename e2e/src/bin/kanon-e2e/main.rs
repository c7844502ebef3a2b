//! The project's own tools, behind the aliases in `.cargo/config.toml`.

mod regenerate;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo")]
enum Tool {
    /// Writes the files under deploy/ that derive from the types and the chart.
    Regenerate(regenerate::Options),
}

fn main() -> ExitCode {
    let result = match Tool::parse() {
        Tool::Regenerate(options) => regenerate::run(&options),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
