//! Results in the formats of `--output-format`.

use policy_model::{Verdict, field_keys};
use serde_json::{Value, json};

use super::{Options, summary::path};
use crate::{
    input::{files::Unreadable, load::Policies, origin::Origin},
    judge::{Judgement, RuleResult, counts::Counts},
    output::{
        Table,
        findings::{self, Finding, Level, Location},
    },
};

pub struct Results<'r> {
    pub judgements: &'r [Judgement<'r>],
    /// Of each judgement's subject; `None` if it is not from a file.
    pub origins: Vec<Option<Origin>>,
    pub policies: &'r Policies,
    pub options: &'r Options,
    /// Why not everything was judged.
    pub failure: Option<&'r anyhow::Error>,
}

impl Results<'_> {
    fn each(&self) -> impl Iterator<Item = (&Judgement<'_>, &RuleResult<'_>, Option<Location>)> {
        self.judgements.iter().zip(&self.origins).flat_map(|(judgement, origin)| {
            let location = origin.as_ref().map(Origin::location);
            judgement.results.iter().map(move |result| (judgement, result, location.clone()))
        })
    }

    /// Where a rule is written, for a resource that is in no file.
    fn location_of(&self, RuleResult { policy, rule, .. }: &RuleResult<'_>) -> Option<Location> {
        let origin = self.policies.origin(policy.reference())?;
        let line = origin.find(&field_keys(rule.field()), &[]).line;
        Some(Location { line, ..origin.location() })
            .filter(|_| !self.options.inputs.policies.is_empty())
    }
}

impl findings::Results for Results<'_> {
    fn findings(&self) -> Vec<Finding> {
        let finding =
            |(judgement, result, location): (&Judgement<'_>, &RuleResult<'_>, Option<Location>)| {
                let status = result.status(self.options.audit());
                Finding {
                    level: match status {
                        "pass" => Level::Pass,
                        "skip" => Level::Skip,
                        "warn" if !(result.enforced && result.verdict == Verdict::Fail) => {
                            Level::Warning
                        }
                        _ => Level::Error,
                    },
                    code: None,
                    about: "",
                    policy: result.policy.key(),
                    rule: result.rule.name().into(),
                    subject: path(&judgement.subject),
                    reason: status.into(),
                    message: result.message.to_string(),
                    location: location.or_else(|| self.location_of(result)),
                }
            };
        let failure = self.failure.map(|error| {
            let location = error.downcast_ref::<Unreadable>().map(Unreadable::location);
            Finding::of_input(format!("{error:#}"), location)
        });
        self.each().map(finding).chain(failure).collect()
    }

    fn json(&self) -> Value {
        let results = self.each().map(|(judgement, result, location)| {
            json!({
                "policy": result.policy.key(),
                "rule": result.rule.name(),
                "resource": judgement.subject,
                "result": result.status(self.options.audit()),
                "message": result.message,
                "file": location.as_ref().map(Location::path),
                "line": location.map(|it| it.line),
            })
        });
        let summary = Counts::of(self.judgements, self.options.audit());
        json!({"results": results.collect::<Value>(), "summary": summary, "error": self.failure.map(|it| format!("{it:#}"))})
    }

    fn markdown(&self) -> String {
        let faults = self
            .findings()
            .into_iter()
            .filter(|it| matches!(it.level, Level::Error | Level::Warning));
        let row = |it: Finding| {
            let place = it.place();
            vec![it.reason, it.subject, it.policy, it.rule, it.message, place]
        };
        let header = vec!["RESULT", "RESOURCE", "POLICY", "RULE", "MESSAGE", "FILE"];
        let summary = Counts::of(self.judgements, self.options.audit());
        Table { header, rows: faults.map(row).collect() }.markdown_above(summary)
    }
}
