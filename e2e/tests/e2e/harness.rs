//! The test harness keeps its own promises.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use e2e::*;

#[test]
fn a_killed_test_leaves_no_process_and_no_file() -> Result<()> {
    if std::env::var_os("KANON_AWAIT_KILL").is_some() {
        let group = ProcessGroup::new()?;
        let mut child = group.command("sleep").arg("600").spawn()?;
        println!("\nstarted {} {}", child.id(), group.dir().display());
        child.wait()?;
        return Ok(());
    }
    let mut test = Command::new(std::env::current_exe()?)
        .args(["a_killed_test_leaves_no_process", "--nocapture"])
        .env("KANON_AWAIT_KILL", "1")
        .stdout(Stdio::piped())
        .spawn()?;
    let mut lines = BufReader::new(test.stdout.take().unwrap()).lines().map_while(Result::ok);
    let started = lines.find_map(|line| Some(line.strip_prefix("started ")?.to_owned())).unwrap();
    let (pid, dir) = started.split_once(' ').unwrap();
    let running = || read(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
    assert!(running() && Path::new(dir).exists());

    test.kill()?;
    test.wait()?;
    eventually(|| {
        ensure!(!running() && !Path::new(dir).exists());
        Ok(())
    })
}
