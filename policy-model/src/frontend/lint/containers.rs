//! Finds the checks of a Pod's containers that leave its other containers out.

use expr::find_word;
use serde_json::Value;

use super::walk::Walk;
use crate::language::warning::Code;

/// Each other list, with the words for what its containers cannot have.
const OTHERS: [(&str, &[&str]); 2] = [
    ("initContainers", &["Probe", "lifecycle"]),
    ("ephemeralContainers", &["Probe", "lifecycle", "resources", "ports"]),
];

fn is_prose(key: &str) -> bool {
    matches!(key, "message" | "messageExpression" | "match" | "exclude" | "matchConstraints")
}

/// Whether a key or a string holds a word, outside messages and matches.
fn mentions(value: &Value, word: &str) -> bool {
    match value {
        Value::String(text) => text.contains(word),
        Value::Array(items) => items.iter().any(|it| mentions(it, word)),
        Value::Object(map) => {
            map.iter().any(|(key, it)| !is_prose(key) && (key.contains(word) || mentions(it, word)))
        }
        _ => false,
    }
}

/// The lists that `check` could be about, and that nothing in its policy names.
pub(super) fn missed(check: &Value, spec: &Value) -> Vec<&'static str> {
    let is_missed = |(list, foreign): &(&str, &[&str])| {
        !foreign.iter().any(|it| mentions(check, it)) && !mentions(spec, list)
    };
    OTHERS.into_iter().filter(is_missed).map(|(list, _)| list).collect()
}

impl Walk<'_> {
    /// Warns at the first place that reads every container. `^(containers)` and `exists` ask for one.
    pub fn missed_containers(&mut self, value: &Value, missed: &[&str]) {
        let before = self.found.len();
        if !missed.is_empty() {
            self.find_containers(value, &missed.join(" or "), before);
        }
    }

    fn find_containers(&mut self, value: &Value, missed: &str, before: usize) {
        let message = || format!("`containers` are checked, but not {missed}");
        match value {
            _ if self.found.len() > before => {}
            Value::String(text) => {
                let at = find_word(text, "containers");
                let (head, tail) = text.split_at(at);
                if head.ends_with(['.', '?']) && !tail.starts_with("containers.exists") {
                    self.report(Code::MissedContainers, message()).at(text, at);
                }
            }
            Value::Array(_) => self.items(value, |w, it| w.find_containers(it, missed, before)),
            _ => self.fields(value, |w, key, inner| match key {
                _ if is_prose(key) || w.found.len() > before => {}
                "containers" | "=(containers)" => {
                    _ = w.report(Code::MissedContainers, message()).on_key()
                }
                "preconditions" | "celPreconditions" | "matchConditions" => {}
                _ => w.find_containers(inner, missed, before),
            }),
        }
    }
}
