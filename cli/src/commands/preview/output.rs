//! Prints a preview for a terminal, a pull request or a program.

use std::{collections::BTreeMap, io::Write};

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    forecast::{Change, Fate, Findings, Unjudged},
    proposal::Proposal,
};
use crate::output::{
    Colour, Table,
    findings::{Finding, Format, Level, Results},
    markdown_text,
};

/// A table cuts a detail after this many characters.
const LONGEST_DETAIL: usize = 100;
/// In a table, further reasons why one rule was not judged are only counted.
const MOST_REASONS: usize = 5;

struct Previewed<'p>(&'p Findings, &'p Proposal);

pub fn write(
    findings: &Findings,
    proposal: &Proposal,
    format: Format,
    out: &mut dyn Write,
) -> Result<()> {
    if format != Format::Text {
        return format.write(&Previewed(findings, proposal), out);
    }
    for (title, table) in tables(findings) {
        writeln!(out, "{title}")?;
        table.write(Colour::Auto, out)?;
        writeln!(out)?;
    }
    Ok(writeln!(out, "{}", summary(&findings.changes))?)
}

impl Results for Previewed<'_> {
    /// A stored object is in no file, so each finding lies where its policy does.
    fn findings(&self) -> Vec<Finding> {
        let of_rule = |policy: &String, rule: &String| Finding {
            policy: policy.clone(),
            rule: rule.clone(),
            location: self.1.locations.get(policy).cloned(),
            ..Finding::default()
        };
        let changes =
            self.0.changes.iter().map(|Change { change, resource, policy, rule, when, detail }| {
                Finding {
                    level: if change.is_harmful() { Level::Error } else { Level::Note },
                    subject: format!("{}/{}/{}", resource.namespace, resource.kind, resource.name),
                    reason: format!("{} ({when})", word(*change)),
                    message: detail.clone(),
                    ..of_rule(policy, rule)
                }
            });
        let unjudged = self.0.unjudged.iter().map(|Unjudged { policy, rule, reason }| Finding {
            level: Level::Warning,
            reason: "not judged".into(),
            message: reason.clone(),
            ..of_rule(policy, rule)
        });
        changes.chain(unjudged).collect()
    }

    fn json(&self) -> Value {
        json!(self.0)
    }

    fn markdown(&self) -> String {
        let section = |(title, table): (String, Table)| {
            format!("### {}\n\n{}\n", markdown_text(&title), table.markdown())
        };
        tables(self.0).map(section).chain([summary(&self.0.changes) + "\n"]).collect()
    }
}

fn tables(findings: &Findings) -> impl Iterator<Item = (String, Table)> {
    let mut namespaces = BTreeMap::<_, Vec<_>>::new();
    for change in &findings.changes {
        namespaces.entry(change.resource.namespace.as_str()).or_default().push(row(change));
    }
    let changes = namespaces.into_iter().map(|(namespace, rows)| {
        let title = match namespace {
            "" => "Cluster-scoped".into(),
            _ => format!("Namespace {namespace}"),
        };
        (
            title,
            Table { header: vec!["CHANGE", "RESOURCE", "POLICY", "RULE", "WHEN", "DETAIL"], rows },
        )
    });
    let mut rows = Vec::new();
    for of_rule in findings.unjudged.chunk_by(|a, b| (&a.policy, &a.rule) == (&b.policy, &b.rule)) {
        for (index, Unjudged { policy, rule, reason }) in
            of_rule.iter().enumerate().take(MOST_REASONS + 1)
        {
            let why = match index {
                MOST_REASONS => format!("and {} more", of_rule.len() - MOST_REASONS),
                _ => one_line(reason),
            };
            rows.push(vec![policy.clone(), rule.clone(), why]);
        }
    }
    let unjudged = (!rows.is_empty())
        .then(|| ("Not judged".into(), Table { header: vec!["POLICY", "RULE", "WHY"], rows }));
    changes.chain(unjudged)
}

fn word(fate: Fate) -> String {
    json!(fate).as_str().unwrap_or_default().into()
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn row(Change { change, resource, policy, rule, when, detail }: &Change) -> Vec<String> {
    let mut detail = one_line(detail);
    if let Some((end, _)) = detail.char_indices().nth(LONGEST_DETAIL) {
        detail.replace_range(end.., "…");
    }
    let name = format!("{}/{}", resource.kind, resource.name);
    vec![word(*change), name, policy.clone(), rule.clone(), when.clone(), detail]
}

/// The changes are in the order of their fates.
fn summary(changes: &[Change]) -> String {
    let groups = changes.chunk_by(|a, b| a.change == b.change);
    let counts: Vec<_> = groups
        .filter_map(|it| Some(format!("{} {}", it.len(), word(it.first()?.change))))
        .collect();
    if counts.is_empty() {
        "No object would change.".into()
    } else {
        format!("{}.", counts.join(", "))
    }
}
