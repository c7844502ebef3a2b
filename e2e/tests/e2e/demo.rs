//! `cargo demo`.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use e2e::*;
use rustix::process::{Pid, Signal, kill_process};

#[test]
fn the_demo_shows_its_steps_and_leaves_a_cluster_until_ctrl_c() -> Result<()> {
    let group = ProcessGroup::new()?;
    let mut demo = group.command(env!("CARGO_BIN_EXE_kanon-e2e"));
    let mut demo =
        demo.arg("demo").env("KANON_BIN_DIR", binary_dir()?).stdout(Stdio::piped()).spawn()?;
    let lines = BufReader::new(demo.stdout.take().unwrap()).lines().map_while(Result::ok);
    let shown: Vec<_> = lines.take_while(|line| !line.starts_with("Ctrl-C")).collect();
    assert_contains(shown.join("\n"), "denied the request");
    assert_contains(shown.join("\n"), r#"{"seccompProfile":{"type":"RuntimeDefault"}}"#);

    assert_contains(shown.join("\n"), "pinned-images: validation error: Pin the image");
    assert_contains(shown.join("\n"), r#"{"nets":["192.0.2.7"],"ports":[443]}"#);

    let kubeconfig = shown
        .iter()
        .find_map(|line| line.strip_prefix("  export KUBECONFIG="))
        .with_context(|| shown.join("\n"))?;
    let mut kubectl = Command::new(program("kubectl")?);
    kubectl
        .args(["get", "clusterpolicies", "--kubeconfig", kubeconfig, "--cache-dir"])
        .arg(group.dir());
    assert_contains(output(&mut kubectl, "")?, "require-team");

    kill_process(Pid::from_child(&demo), Signal::TERM)?;
    demo.wait()?;
    eventually(|| {
        ensure!(!Path::new(kubeconfig).exists());
        Ok(())
    })
}
