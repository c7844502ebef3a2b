//! The manual's pages of flags and chart values.

use std::process::Command;

use e2e::{Component, Result, Value, binary, output};

const HEADER: &str = "<!-- Written by `cargo regenerate`. Do not edit. -->\n\n";
const COMMANDS: [&str; 16] = [
    "apply",
    "explain",
    "test",
    "lint",
    "convert",
    "compare",
    "create test",
    "create exception",
    "preview",
    "doctor",
    "clusters",
    "clusters add",
    "restore",
    "move-in",
    "jp query",
    "jp parse",
];

type Row = [String; 2];

pub fn flags() -> Result<String> {
    let mut page = format!(
        "{HEADER}# Flags\n\nWhat `--help` prints. [Operating](operating.md#flags-and-environment) gives the controllers' syntax.\n"
    );
    let controllers = Component::ALL.map(Component::binary);
    let all = controllers.iter().map(|name| help(name, "")).collect::<Result<Vec<_>>>()?;
    let is_shared = |row: &&Row| all.iter().all(|rows| rows.contains(row));
    page += &section("Every controller", all.first().into_iter().flatten().filter(is_shared));
    for (name, rows) in controllers.iter().zip(&all) {
        page += &section(name, rows.iter().filter(|row| !is_shared(row)));
    }
    let of_apply = help("kanon", "apply")?;
    for command in COMMANDS {
        let mut rows = help("kanon", command)?;
        if matches!(command, "explain" | "create exception") {
            rows.retain(|row| !of_apply.contains(row));
            rows.push([
                "…".into(),
                "The flags of `apply`, less those for its output and exit code".into(),
            ]);
        }
        page += &section(&format!("kanon {command}"), rows.iter());
    }
    Ok(page)
}

fn help(name: &str, command: &str) -> Result<Vec<Row>> {
    let mut program = Command::new(binary(name)?);
    let printed = output(program.args(command.split_whitespace()).arg("--help").env_clear(), "")?;
    let mut rows = Vec::<Row>::new();
    for line in printed.lines().filter(|line| line.starts_with("  ")) {
        let text = line.trim();
        let (flag, meaning) = text.split_once("  ").unwrap_or((text, ""));
        if line.len() - line.trim_start().len() <= 6 && text.starts_with(['-', '<', '[']) {
            rows.push([flag.into(), meaning.trim().into()]);
        } else if let Some([_, meaning]) = rows.last_mut() {
            *meaning = format!("{meaning} {text}").trim().into();
        }
    }
    rows.retain(|[flag, _]| !flag.ends_with("--help") && !flag.ends_with("--version"));
    rows.iter_mut().for_each(|[_, it]| *it = it.replace(" [possible values: true, false]", ""));
    Ok(rows)
}

fn section<'r>(title: &str, rows: impl Iterator<Item = &'r Row>) -> String {
    let rows = rows.map(|[flag, meaning]| {
        format!("| `{flag}` | {} |\n", meaning.replace('|', "\\|").replace('*', "\\*"))
    });
    format!("\n## {title}\n\n| Flag | Meaning |\n|---|---|\n{}", rows.collect::<String>())
}

/// Each key that `values.yaml` spells out, with the comment above it.
pub fn values(text: &str, defaults: &Value) -> String {
    let mut page = format!(
        "{HEADER}# Chart values\n\nThe keys are those of Kyverno's chart. Every controller takes the values listed \
         under `backgroundController`.\n\n| Value | Default | Meaning |\n|---|---|---|\n"
    );
    let mut keys = Vec::new();
    let mut comment = Vec::new();
    for line in text.lines() {
        let depth = (line.len() - line.trim_start().len()) / 2;
        let line = line.trim();
        if let Some(said) = line.strip_prefix("# ") {
            comment.push(said);
            continue;
        }
        let meaning = std::mem::take(&mut comment).join(" ");
        keys.truncate(depth);
        let Some((key, rest)) = line.split_once(':').filter(|_| keys.len() == depth) else {
            continue;
        };
        keys.push(key);
        let Some(default) = keys.iter().try_fold(defaults, |value, key| value.get(key)) else {
            continue;
        };
        let opens = default.is_object() && rest.split_whitespace().all(|it| it.starts_with('&'));
        let default = match default.to_string() {
            _ if opens && meaning.is_empty() => continue,
            _ if opens => String::new(),
            long if long.len() > 70 => "In [values.yaml](../deploy/helm/kanon/values.yaml)".into(),
            short => format!("`{short}`"),
        };
        page += &format!("| `{}` | {default} | {meaning} |\n", keys.join("."));
    }
    page
}
