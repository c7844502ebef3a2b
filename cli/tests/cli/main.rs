//! The `kanon` binary, run on files.
#![cfg(test)]

mod apply;
mod clusters;
mod compare;
mod convert;
mod convert_rules;
mod convert_tests;
mod convert_updates;
mod coverage;
mod create;
mod examples;
mod exceptions;
mod explain;
mod files;
mod formats;
mod jp;
mod known_faults;
mod lint;
mod test_command;
mod unchecked;

use std::{
    fs,
    io::{Seek, Write},
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;

const POLICY: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: fruit}
spec:
  rules:
  - name: has-owner
    match: {any: [{resources: {kinds: [ConfigMap]}}]}
    validate: {message: Name an owner., pattern: {data: {owner: '?*'}}}
";
const RESOURCES: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: pear}
data: {owner: José}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: plum, namespace: orchard}
data: {}
";

/// A folder that holds `policy.yaml` and `resources.yaml` to begin with.
struct Folder(TempDir);

struct Output {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap()).with("policy.yaml", POLICY).with("resources.yaml", RESOURCES)
    }

    fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// Replaces the policy with one whose only rule, `r`, matches ConfigMaps and has these fields.
    fn with_rule(self, fields: &str) -> Self {
        let policy = format!(
            "{{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: fruit}}, spec: {{background: false, \
             rules: [{{name: r, match: {{any: [{{resources: {{kinds: [ConfigMap]}}}}]}}, {fields}}}]}}}}"
        );
        self.with("policy.yaml", policy)
    }

    fn kanon(&self, arguments: &str) -> Output {
        self.piped(arguments, "")
    }

    fn piped(&self, arguments: &str, input: &str) -> Output {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_kanon"));
        let done =
            command.args(arguments.split(' ')).current_dir(&self.0).stdin(stdin).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output {
            code: done.status.code().unwrap(),
            stdout: text(done.stdout),
            stderr: text(done.stderr),
        }
    }

    /// The result of each rule on each resource, with more arguments if there are any.
    fn results(&self, more: &str) -> Vec<String> {
        let output = self.kanon(
            format!("apply policy.yaml -r resources.yaml -p --output-format=json {more}").trim(),
        );
        let report: Value = serde_json::from_str(&output.stdout).expect(&output.stderr);
        report["results"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["result"].as_str().unwrap().to_owned())
            .collect()
    }
}

impl Output {
    #[track_caller]
    fn expect(&self, code: i32, part: &str) -> &Self {
        let printed = format!("{}{}", self.stdout, self.stderr);
        assert!(
            self.code == code && printed.contains(part),
            "exit {}, wanted {part:?} in:\n{printed}",
            self.code
        );
        self
    }

    fn objects(&self) -> Vec<Value> {
        let parts = expr::yaml::split_documents(&self.stdout).into_iter();
        parts
            .map(|(_, part)| expr::yaml::from_str(part).unwrap())
            .filter(Value::is_object)
            .collect()
    }
}
