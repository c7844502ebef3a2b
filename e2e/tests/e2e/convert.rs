//! `kanon convert` on the public library, with `kanon compare` and the real API server as judges.
//!
//! Those two judges get a few inputs for a sample of the policies, which keeps CI short. With
//! `KANON_CONVERT_INPUTS=1000` they get that many for every policy. `KANON_CONVERT_ONLY` keeps the
//! policies whose path holds its text.

mod exchange;
mod large;
mod library;
mod native;
mod offline;
mod server;
mod valid;
mod wrong;

use std::path::Path;
use std::process::Command;

use e2e::*;

/// What a run of the command line printed.
struct Printed {
    succeeded: bool,
    stdout: String,
    stderr: String,
}

fn kanon(folder: &Path, arguments: &[&str]) -> Result<Printed> {
    let done = Command::new(binary("kanon")?).args(arguments).current_dir(folder).output()?;
    let stderr = String::from_utf8(done.stderr)?;
    ensure!(matches!(done.status.code(), Some(0 | 1)), "{arguments:?}: {}\n{stderr}", done.status);
    Ok(Printed {
        succeeded: done.status.success(),
        stdout: String::from_utf8(done.stdout)?,
        stderr,
    })
}

/// How many inputs to derive for each policy.
fn input_count() -> String {
    std::env::var("KANON_CONVERT_INPUTS").unwrap_or_else(|_| "25".into())
}

fn items<'v>(value: &'v Value, pointer: &str) -> &'v [Value] {
    value.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// Fails with all the faults, so that one run shows every one.
fn none_of(faults: &[String]) -> Result<()> {
    ensure!(faults.is_empty(), "{} faults:\n\n{}", faults.len(), faults.join("\n\n"));
    Ok(())
}
