//! The GitHub Action under `act`, which also reads the workflow commands.

use std::path::Path;
use std::process::Command;

use e2e::*;

use super::{MISSPELT, write};
use crate::fixtures::pod;

/// Runs one job on this machine, in a network of its own. Gives whether it passed, and the log.
pub fn run_job(dir: &Path, steps: Value) -> Result<(bool, Vec<Value>)> {
    let workflow = json!({"on": "push", "jobs": {"check": {"runs-on": "here", "steps": steps}}});
    write(dir.join(".github/workflows/check.yaml"), workflow.to_string())?;
    let home = tempfile::tempdir()?;
    let mut act = Command::new("unshare");
    act.args(["--map-root-user", "--net"]).arg(program("act")?);
    act.args([
        "--json",
        "--platform=here=-self-hosted",
        "--no-cache-server",
        "--container-daemon-socket=-",
    ]);
    act.env("DOCKER_HOST", format!("unix://{}/none", home.path().display()));
    act.envs(["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"].map(|it| (it, home.path())));
    let done = act.env("ACT_DISABLE_VERSION_CHECK", "1").current_dir(dir).output()?;
    let printed = String::from_utf8([done.stdout, done.stderr].concat())?;
    let log: Vec<Value> = printed.lines().filter_map(|it| serde_json::from_str(it).ok()).collect();
    ensure!(log.iter().any(|it| it.get("jobResult").is_some()), "{printed}");
    Ok((done.status.success(), log))
}

/// act copies the folder in place of this step, and fetches nothing for it.
pub fn checkout() -> Value {
    json!({"uses": "actions/checkout@v4"})
}

#[test]
fn the_action_installs_a_release_and_annotates_the_files() -> Result<()> {
    let [dir, downloads] = [tempfile::tempdir()?, tempfile::tempdir()?];
    for file in ["action.yml", "deploy/action/install", "deploy/action/check"] {
        write(dir.path().join(".kanon").join(file), read(project(file))?)?;
    }
    // The debug binary is large, so the archive holds a link to it.
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let pack = format!(
        r#"ln -s "$0" kanon && tar -czf kanon-cli-1.2.3-linux-{arch}.tar.gz kanon && sha256sum ./*.gz >SHA256SUMS"#
    );
    output(
        Command::new("sh").args(["-c", &pack]).arg(binary("kanon")?).current_dir(&downloads),
        "",
    )?;
    let mut hosted = pod("web", json!({}));
    hosted["spec"]["hostPID"] = json!(true);
    write(dir.path().join("pod.json"), hosted.to_string())?;
    let run = |policy: &str, resources: &str| {
        write(dir.path().join("my policies/hosts.yaml"), policy)?;
        let from = format!("file://{}", downloads.path().display());
        let inputs = json!({"policies": "my policies\n", "resources": resources, "version": "v1.2.3", "downloads": from});
        let (passed, log) =
            run_job(dir.path(), json!([checkout(), {"uses": "./.kanon", "with": inputs}]))?;
        let errors = log.iter().filter(|it| it["command"] == "error");
        let errors = errors.map(|it| {
            format!(
                "{}:{} {}",
                text(it, "/kvPairs/file"),
                text(it, "/kvPairs/line"),
                text(it, "/arg")
            )
        });
        anyhow::Ok((passed, errors.collect::<String>()))
    };
    let sound = MISSPELT.replace("hostPid", "hostPID");
    assert_eq!(run(&sound, "")?, (true, String::new()));
    for (policy, place) in [(MISSPELT, "my policies/hosts.yaml:9 "), (&sound, "pod.json:1 ")] {
        let (passed, errors) = run(policy, "pod.json")?;
        assert!(!passed && errors.starts_with(place), "{errors}");
    }
    write(downloads.path().join("SHA256SUMS"), "")?;
    assert_contains(run(&sound, "")?.1, "does not match its checksum");
    Ok(())
}
