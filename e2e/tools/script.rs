//! Runs and shows kubectl and kanon commands, as a user would type them.
//!
//! A script is paragraphs of a heading and commands. After `$` a command must succeed, and after
//! `!` be denied. `until TEXT:` repeats it until its output has that text, and `until no TEXT:`
//! until it has not.

use std::io::IsTerminal;
use std::process::Command;

use e2e::{Result, bail, ensure, eventually, output, program};

/// `shell` gives an `sh` whose environment names the cluster, and in `KANON` the command line if that is used.
pub fn run(script: &str, shell: impl Fn() -> Command) -> Result<()> {
    for paragraph in script.split("\n\n") {
        let mut lines = paragraph.lines();
        heading(lines.next().unwrap_or_default());
        lines.try_for_each(|line| step(line, &shell))?;
    }
    Ok(())
}

pub fn heading(text: &str) {
    match std::io::stdout().is_terminal() {
        true => println!("\n\x1b[1m{text}\x1b[0m"),
        false => println!("\n{text}"),
    }
}

fn step(line: &str, shell: impl Fn() -> Command) -> Result<()> {
    let start = [" kubectl ", " kanon "].iter().filter_map(|name| line.find(name)).min();
    let Some((expectation, command)) = start.and_then(|it| line.split_at_checked(it)) else {
        bail!("not a step: {line}")
    };
    let run = || {
        let mut shell = shell();
        let kubectl = "kubectl() { command \"$0\" \"$@\"; }";
        let kanon = "kanon() { command \"$KANON\" \"$@\"; }";
        shell.args(["-c", &format!("{kubectl}; {kanon}; {command} 2>&1")]);
        output(shell.arg(program("kubectl")?), "")
    };
    println!("${command}");
    let printed = match expectation.strip_prefix("until ").map(|text| text.trim_end_matches(':')) {
        Some(text) => eventually(|| {
            let printed = run()?;
            let (wanted, text) =
                text.strip_prefix("no ").map_or((true, text), |text| (false, text));
            ensure!(printed.contains(text) == wanted, "waiting {expectation}\n{printed}");
            Ok(printed)
        })?,
        None if expectation == "!" => match run().map_err(|error| error.to_string()) {
            Err(error) if error.contains("denied the request") => {
                error.split_once("` failed: ").map_or("", |it| it.1).into()
            }
            other => bail!("expected a denial: {other:?}"),
        },
        None => run()?,
    };
    printed.trim_end().lines().for_each(|line| println!("  {line}"));
    Ok(())
}
