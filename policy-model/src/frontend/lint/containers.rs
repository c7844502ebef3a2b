//! Finds the checks of a Pod's containers that leave its other containers out.

use expr::find_word;
use serde_json::Value;

use super::{kinds::Matched, walk::Walk};
use crate::{language::warning::Code, resource::images::pod_template};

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

/// The other lists that nothing in a policy names. One rule may well be for each list.
pub(super) fn unnamed(spec: &Value) -> Vec<&'static str> {
    OTHERS.into_iter().map(|(list, _)| list).filter(|list| !mentions(spec, list)).collect()
}

/// Whether the chain of fields at the end of a text has a `!` before it.
fn is_negated(head: &str) -> bool {
    head.trim_end_matches(|c: char| c.is_alphanumeric() || ".?_( ".contains(c)).ends_with('!')
}

impl Walk<'_> {
    /// Warns at the first place that reads every container. `^(containers)` and `exists` ask for one.
    pub fn missed_containers(&mut self, check: &Value, matched: &Matched, unnamed: &[&str]) {
        // A template has no ephemeral containers.
        let has_pods = matched.served.iter().any(|it| it.gvk.is_core("Pod"));
        let is_missed = |(list, foreign): &(&str, &[&str])| {
            unnamed.contains(list)
                && (has_pods || *list == "initContainers")
                && !foreign.iter().any(|it| mentions(check, it))
        };
        let missed: Vec<_> = OTHERS.into_iter().filter(is_missed).map(|(list, _)| list).collect();
        if !missed.is_empty() && matched.all(|it| pod_template(&it.gvk.kind).is_some()) {
            self.find_containers(check, &missed.join(" or "), self.found.len());
        }
    }

    fn find_containers(&mut self, value: &Value, missed: &str, before: usize) {
        let message = || format!("`containers` are checked, but not {missed}");
        match value {
            _ if self.found.len() > before => {}
            Value::String(text) => {
                let at = find_word(text, "containers");
                let (head, tail) = text.split_at(at);
                if head.ends_with(['.', '?'])
                    && (is_negated(head) || !tail.starts_with("containers.exists"))
                {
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
