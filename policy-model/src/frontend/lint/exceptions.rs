//! The policies and rules that an exception names.

use std::sync::Arc;

use expr::{did_you_mean, wildcard};
use serde_json::Value;

use super::walk::{Walk, text};
use crate::{
    language::warning::Code,
    policy::compiled::{NamedBy, Policy},
};

impl Walk<'_> {
    /// With no policy at hand, there is nothing to hold the names against.
    pub fn excepted(&mut self, document: &Value, policies: &[Arc<Policy>]) {
        let named_by = |how| policies.iter().filter(move |it| it.named_in_exceptions == how);
        let Some(spec) = document.get("spec").filter(|_| !policies.is_empty()) else { return };
        self.at("spec", |w| {
            w.each(spec, "exceptions", |w, entry| {
                w.excepted_rules(entry, named_by(NamedBy::KeyAndRules))
            });
            w.each(spec, "policyRefs", |w, entry| {
                let [kind, name] = ["kind", "name"].map(|key| text(entry, key));
                let all = || named_by(NamedBy::KindAndName);
                if all().any(|it| it.kind().kind == kind && it.name() == name) {
                    return;
                }
                let (key, help) = match all().find(|it| it.name() == name) {
                    Some(other) => ("kind", Some(format!("did you mean `{}`?", other.kind().kind))),
                    None => ("name", did_you_mean(name, all().map(|it| it.name()))),
                };
                w.at(key, |w| {
                    _ = w
                        .report(Code::UnknownRule, format!("no {kind} is named `{name}`"))
                        .help(help)
                });
            });
        });
    }

    fn excepted_rules<'p>(&mut self, entry: &Value, all: impl Iterator<Item = &'p Arc<Policy>>) {
        let name = text(entry, "policyName");
        let (named, others): (Vec<_>, Vec<_>) =
            all.partition(|it| wildcard::matches(name, &it.key()));
        if named.is_empty() {
            let keys: Vec<_> = others.iter().map(|it| it.key()).collect();
            // A Policy is named with its namespace.
            let help = (others.iter().find(|it| it.name() == name))
                .map(|it| format!("did you mean `{}`?", it.key()))
                .or_else(|| did_you_mean(name, keys.iter().map(String::as_str)));
            let message = format!("no ClusterPolicy or Policy is named `{name}`");
            return self.at("policyName", |w| _ = w.report(Code::UnknownRule, message).help(help));
        }
        let rules = || named.iter().flat_map(|it| it.rules()).map(|it| it.name());
        self.each(entry, "ruleNames", |w, pattern| {
            let pattern = pattern.as_str().unwrap_or_default();
            if !rules().any(|it| wildcard::matches(pattern, it)) {
                w.report(Code::UnknownRule, format!("`{name}` has no rule `{pattern}`"))
                    .help(did_you_mean(pattern, rules()));
            }
        });
    }
}
