//! `kanon convert` on the public library, with `kanon compare` and the real API server as judges.
//!
//! `KANON_CONVERT_INPUTS` sets how many inputs are derived for each policy, and
//! `KANON_CONVERT_ONLY` keeps the policies whose path holds that text.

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

/// How many inputs to derive for each policy. The default keeps CI short.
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
