//! SARIF 2.1.0, which code scanning reads.

use std::{collections::BTreeMap, path::Path};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use url::Url;

use super::findings::{Finding, Level, Location};

const IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn log(findings: &[Finding]) -> Value {
    let mut rules = BTreeMap::new();
    let mut results = Vec::new();
    for finding in findings {
        let level = match finding.level {
            Level::Error => "error",
            Level::Warning => "warning",
            Level::Note => "note",
            Level::Pass | Level::Skip => continue,
        };
        rules.insert(finding.source(), finding.about);
        results.push(json!({
            "ruleId": finding.source(),
            "level": level,
            "message": {"text": message(finding.text())},
            "locations": finding.location.iter().map(physical).collect::<Vec<_>>(),
        }));
    }
    let rules: Vec<_> = rules.into_iter().map(|(id, about)| json!({"shortDescription": {"text": if about.is_empty() { &id } else { about }}, "id": id})).collect();
    let driver = json!({"name": "kanon", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}],
    })
}

/// A reader would take `{0}` for a placeholder, unless the braces are doubled.
fn message(text: String) -> String {
    let has_placeholder =
        text.split('{').skip(1).any(|it| it.starts_with(|c: char| c.is_ascii_digit()));
    if has_placeholder { text.replace('{', "{{").replace('}', "}}") } else { text }
}

fn physical(location: &Location) -> Value {
    let path = location.path();
    let uri = Url::from_file_path(Path::new(&path))
        .map_or_else(|()| utf8_percent_encode(&path, IN_PATH).to_string(), String::from);
    let columns =
        location.columns.iter().flat_map(|it| [("startColumn", it.start), ("endColumn", it.end)]);
    let region: Value = columns.chain([("startLine", location.line)]).collect();
    json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}})
}
