//! `kanon jp`, `version` and `completion`.

use crate::Folder;

#[test]
fn queries_parses_and_describes() {
    let folder = Folder::new();
    assert_eq!(
        folder.kanon("jp query -u -i resources.yaml to_upper(data.owner)").stdout,
        "# to_upper(data.owner)\nJOSÉ\n"
    );
    folder.piped("jp query -c a", r#"{"a": [1, 2]}"#).expect(0, "[1,2]");
    folder.piped("jp query b", "a: 1").expect(1, r#"Unknown key "b" in path"#);
    folder.kanon("jp parse a[0]").expect(0, "Path\n  Field \"a\"\n  Index(0)");
    folder.kanon("jp function truncate").expect(0, "Signature: truncate(string, number) string");
}

#[test]
fn tells_its_version_and_completes() {
    Folder::new().kanon("version").expect(0, env!("CARGO_PKG_VERSION"));
    Folder::new().kanon("completion bash").expect(0, "--audit-warn");
}

#[cfg(unix)]
#[test]
fn runs_as_a_kubectl_plugin() {
    let plugin = Folder::new();
    let link = plugin.0.path().join("kubectl-kanon");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_kanon"), &link).unwrap();
    let help = std::process::Command::new(link).arg("--help").output().unwrap().stdout;
    assert!(String::from_utf8(help).unwrap().contains("Usage: kubectl kanon"));
}
