//! The exceptions that would allow each violation.

use std::collections::HashSet;

use cluster::object;
use policy_model::{Action, Verdict, document::overlay};
use serde_json::{Value, json};

use super::Judgement;
use crate::output::warn;

/// The most characters of a name, less room for a digest.
const LONGEST_NAME: usize = 240;

/// Reads how long an exception lasts, and gives the value of its label.
pub fn ttl(text: &str) -> Result<String, &'static str> {
    expr::duration::parse(text)
        .map(expr::duration::format)
        .ok_or("expected a duration such as 720h")
}

/// They go into `namespace` if it is one, since only its exceptions count everywhere.
pub fn of(judgements: &[Judgement<'_>], namespace: Option<&str>, ttl: &str) -> Vec<Value> {
    let mut taken = HashSet::new();
    let mut exceptions = Vec::new();
    for Judgement { subject, results, .. } in judgements {
        for result in results.iter().filter(|it| {
            it.verdict == Verdict::Fail
                && matches!(it.rule.action(), Action::Validate | Action::VerifyImages)
        }) {
            let (policy, rule) = (result.policy, result.rule);
            let whole = [policy.name(), rule.name(), &subject.namespace, &subject.name].join("-");
            let words =
                whole.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
            let mut name = words.collect::<Vec<_>>().join("-").to_lowercase();
            // Objects of two kinds often share a name, and one exception would replace the other.
            if name.len() > LONGEST_NAME || !taken.insert(name.clone()) {
                let digest = object::digest(format!("{} {whole} {subject}", policy.reference()));
                name.truncate(LONGEST_NAME);
                name = format!("{name}-{:08x}", digest as u32);
            }
            let mut metadata = json!({"name": name, "labels": {"cleanup.kyverno.io/ttl": ttl}});
            if let Some(namespace) = namespace.filter(|it| !matches!(*it, "" | "*")) {
                overlay(&mut metadata, &json!({"namespace": namespace}));
            }
            match policy_model::excuse(policy, rule, subject, metadata) {
                Ok(exception) => exceptions.push(exception),
                Err(cause) => {
                    warn(format_args!("no exception from {} for {subject}: {cause}", policy.key()))
                }
            }
        }
    }
    exceptions
}
