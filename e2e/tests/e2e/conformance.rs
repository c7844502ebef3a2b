//! The conformance runner cannot be fooled into a pass.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use e2e::*;

/// Plays back each test's table and exit code, so that the runner alone is under test.
const PLAYBACK: &str = "#!/bin/sh\ncat table; exit $(cat code)\n";

#[test]
fn offline_tests_count_strictly_and_known_failures_must_be_exact() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let dir = dir.path();
    fs::write(dir.join("kanon"), PLAYBACK)?;
    fs::set_permissions(dir.join("kanon"), fs::Permissions::from_mode(0o755))?;
    let mut index = String::from("test\trunner\tarea\tneeds\treference_ok\n");
    for (name, needs, reference, reason, code) in [
        ("checked", "none", "1", "Ok", 0),
        ("crashed", "negative", "0", "Ok", 101),
        ("failed", "none", "1", "Ok", 1),
        ("refused", "negative", "0", "Not found", 1),
        ("too-few", "none", "2", "Ok", 0),
        ("unreached", "none", "-", "Excluded", 0),
        ("unrunnable", "internet", "1", "Ok", 0),
    ] {
        index += &format!("{name}\toffline\tlanguage\t{needs}\t{reference}\n");
        fs::create_dir(dir.join(name))?;
        fs::write(
            dir.join(name).join("table"),
            format!("│ 1 │ Ok │ rule │ pod │ Pass │ {reason} │\n"),
        )?;
        fs::write(dir.join(name).join("code"), code.to_string())?;
    }
    fs::write(dir.join("index.tsv"), index)?;

    let run = |known: &[&str]| {
        fs::write(
            dir.join("known"),
            known.iter().map(|name| format!("{name}\tsome cause\n")).collect::<String>(),
        )?;
        let mut tool = Command::new(env!("CARGO_BIN_EXE_kanon-e2e"));
        tool.args(
            "conformance . --json results.json --logs logs --known-failures known".split(' '),
        );
        output(tool.current_dir(dir).env("KANON_BIN_DIR", dir), "")
    };
    assert_contains(run(&[]).unwrap_err().to_string(), "4 results differ");
    assert_eq!(
        serde_json::from_str::<Value>(&read(dir.join("results.json"))?)?,
        json!({"checked": "pass", "crashed": "fail", "failed": "fail", "refused": "pass", "too-few": "fail", "unreached": "fail"})
    );
    assert_contains(read(dir.join("logs/too-few.log"))?, "1 rows are Ok, of the 2 needed");
    run(&["crashed", "failed", "too-few", "unreached", "not-in-the-index"])?;
    let listed_pass = run(&["checked", "crashed", "failed", "too-few", "unreached"]).unwrap_err();
    assert_contains(listed_pass.to_string(), "PASSES, but is a known failure: checked");
    Ok(())
}
