//! Results for programs: a report, or the exceptions that would allow each violation.

use std::io::Write;

use anyhow::Result;
use policy_model::ObjectRef;
use serde_json::{Value, json};

use super::Options;
use crate::{
    judge::{Audit, Judgement, RuleResult, counts::Counts, excuses},
    output::{findings::Format, to_yaml},
};

pub fn policy_report(
    judgements: &[Judgement<'_>],
    options: &Options,
    out: &mut dyn Write,
) -> Result<()> {
    let now = jiff::Timestamp::now().as_second();
    let results = judgements.iter().flat_map(|judgement| {
        judgement
            .results
            .iter()
            .map(|result| entry(&judgement.subject, result, now, options.audit()))
    });
    let mut report = json!({
        "apiVersion": "openreports.io/v1alpha1",
        "kind": "ClusterReport",
        "metadata": {"name": "merged"},
        "summary": Counts::of(judgements, options.audit()),
    });
    if let Value::Object(fields) = &mut report {
        fields.insert("results".into(), results.collect());
    }
    print(&report, options.output_format, out)
}

fn print(document: &Value, format: Format, out: &mut dyn Write) -> Result<()> {
    match format {
        Format::Json => writeln!(out, "{document}")?,
        _ => write!(out, "---\n{}", to_yaml(document)?)?,
    }
    Ok(())
}

fn entry(subject: &ObjectRef, result: &RuleResult<'_>, now: i64, audit: Audit) -> Value {
    let mut properties = result.properties.clone();
    let process =
        if result.policy.settings().background { "background scan" } else { "admission review" };
    properties.insert("process".into(), process.into());
    let mut entry = json!({
        "source": "kyverno",
        "policy": result.policy.key(),
        "rule": result.rule.name(),
        "category": result.policy.annotation("policies.kyverno.io/category"),
        "severity": result.policy.annotation("policies.kyverno.io/severity"),
        "timestamp": {"seconds": now, "nanos": 0},
        "result": result.status(audit),
        "scored": result.is_scored(),
        "resources": [subject],
        "message": result.message,
        "properties": properties,
    });
    if let Value::Object(fields) = &mut entry {
        fields.retain(|_, value| !value.is_null() && value != "");
    }
    entry
}

pub fn exceptions(
    judgements: &[Judgement<'_>],
    options: &Options,
    out: &mut dyn Write,
) -> Result<()> {
    let namespace = options.inputs.exception_namespace.as_deref();
    let all = excuses::of(judgements, namespace, &options.generated_exception_ttl);
    if options.output_format == Format::Json {
        return print(
            &json!({"apiVersion": "v1", "kind": "List", "items": all}),
            Format::Json,
            out,
        );
    }
    all.iter().try_for_each(|exception| print(exception, options.output_format, out))
}
