//! The hooks under the real pre-commit.

use std::path::Path;
use std::process::Command;

use e2e::*;

use super::{MISSPELT, kanon, write};
use crate::fixtures::pod;

fn commit(repository: &Path) -> Result<String> {
    let script = "git init -q && git add -A && git -c user.name=a -c user.email=a@example.com commit -qm a \
        && git rev-parse HEAD";
    output(Command::new("sh").args(["-c", script]).current_dir(repository), "")
}

#[test]
fn pre_commit_stops_a_typo_and_a_failing_test() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let [hooks, user] = ["hooks", "user"].map(|it| dir.path().join(it));
    write(hooks.join(".pre-commit-hooks.yaml"), read(project(".pre-commit-hooks.yaml"))?)?;
    let ids = [json!({"id": "kanon-lint"}), json!({"id": "kanon-test"})];
    let config = json!({"repos": [{"repo": hooks, "rev": commit(&hooks)?.trim(), "hooks": ids}]});
    write(user.join(".pre-commit-config.yaml"), config.to_string())?;
    let sound = MISSPELT.replace("hostPid", "hostPID");
    write(user.join("my policy.yaml"), &sound)?;
    write(user.join("pod.json"), pod("web", json!({})).to_string())?;
    write(user.join("chart/templates/a.yaml"), "{{- if .Values.policy }}\nkind: [")?;
    let create = ["create", "test", "my policy.yaml", "-r", "pod.json", "-o", "kyverno-test.yaml"];
    assert_eq!(kanon(&user, &create)?.0, 0);
    commit(&user)?;

    let path =
        format!("{}:{}", binary("kanon")?.with_file_name("").display(), std::env::var("PATH")?);
    let run = |policy: &str| {
        write(user.join("my policy.yaml"), policy)?;
        let mut command = Command::new(program("pre-commit")?);
        command.args(["run", "--all-files"]).current_dir(&user);
        output(command.env("PATH", &path).env("PRE_COMMIT_HOME", dir.path().join("home")), "")
    };
    assert_eq!(run(&sound)?.matches("Passed").count(), 2);
    assert_contains(run(MISSPELT).unwrap_err().to_string(), "my policy.yaml:9:24");
    assert_contains(
        run(&sound.replace("=(hostPID)", "hostPID")).unwrap_err().to_string(),
        "Want pass, got fail",
    );
    Ok(())
}
