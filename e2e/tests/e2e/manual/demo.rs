//! `cargo demo` shows its steps, and leaves a cluster until Ctrl-C.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use e2e::*;
use rustix::process::{Pid, Signal, kill_process};

pub struct Demo {
    process: Child,
    pub kubeconfig: PathBuf,
}

impl Demo {
    /// Runs what the alias names. `cargo run` would build the workspace again, with other features.
    pub fn start(group: &ProcessGroup) -> Result<Self> {
        let aliases = read(project(".cargo/config.toml"))?;
        assert_contains(aliases, "\ndemo = \"run --bin kanon-e2e -- demo\"\n");
        let mut command = group.command(env!("CARGO_BIN_EXE_kanon-e2e"));
        command.arg("demo").env("KANON_BIN_DIR", binary_dir()?).stdout(Stdio::piped());
        let mut process = command.spawn()?;
        let lines = BufReader::new(process.stdout.take().unwrap()).lines().map_while(Result::ok);
        let shown: Vec<_> = lines.take_while(|line| !line.starts_with("Ctrl-C")).collect();
        let shown = shown.join("\n");
        assert_contains(&shown, "denied the request");
        assert_contains(&shown, r#"{"seccompProfile":{"type":"RuntimeDefault"}}"#);
        assert_contains(&shown, "pinned-images: validation error: Pin the image");
        assert_contains(&shown, r#"{"nets":["192.0.2.7"],"ports":[443]}"#);

        let kubeconfig = shown.lines().find_map(|line| line.strip_prefix("  export KUBECONFIG="));
        let kubeconfig = PathBuf::from(kubeconfig.with_context(|| shown.clone())?);
        let mut kubectl = group.command(program("kubectl")?);
        kubectl.args(["get", "clusterpolicies", "--kubeconfig"]).arg(&kubeconfig);
        assert_contains(output(kubectl.arg("--cache-dir").arg(group.dir()), "")?, "require-team");
        Ok(Self { process, kubeconfig })
    }

    pub fn stop(mut self) -> Result<()> {
        kill_process(Pid::from_child(&self.process), Signal::TERM)?;
        self.process.wait()?;
        eventually(|| {
            ensure!(!self.kubeconfig.exists());
            Ok(())
        })
    }
}

#[test]
fn the_demo_serves_two_guests() -> Result<()> {
    let group = ProcessGroup::new()?;
    let mut command = group.command(env!("CARGO_BIN_EXE_kanon-e2e"));
    command.args(["demo", "--guests", "2", "--once"]).env("KANON_BIN_DIR", binary_dir()?);
    let shown = output(&mut command, "")?;
    for part in ["denied the request", r#"{"nets":["192.0.2.7"],"ports":[443]}"#] {
        assert_eq!(shown.matches(part).count(), 2, "{shown}");
    }
    assert_contains(&shown, "open-default-shop");
    Ok(())
}
