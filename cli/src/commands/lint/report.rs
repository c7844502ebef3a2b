//! All that lint has found, for a terminal and for programs.

use std::io::{self, Write};

use annotate_snippets::Renderer;
use policy_model::{ObjectRef, Severity};
use serde_json::{Value, json};

use super::finding::Found;
use crate::{
    input::origin::Origin,
    output::{
        Table,
        findings::{Finding, Level, Results},
        has_colour,
    },
};

pub struct Report<'r> {
    pub found: Vec<Found>,
    /// The policies without a finding.
    pub clean: Vec<(ObjectRef, &'r Origin)>,
    pub checked: usize,
    pub strict: bool,
}

fn severity(found: &Found) -> &'static str {
    match found.code.severity() {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "note",
    }
}

fn with_help(found: &Found) -> String {
    found.help.iter().fold(found.message.clone(), |message, help| format!("{message}; {help}"))
}

impl Report<'_> {
    fn count(&self, severity: Severity) -> usize {
        self.found.iter().filter(|it| it.code.severity() == severity).count()
    }

    fn level(&self, found: &Found) -> Level {
        match found.code.severity() {
            Severity::Note => Level::Note,
            Severity::Warning if !self.strict => Level::Warning,
            _ => Level::Error,
        }
    }

    pub fn fails(&self) -> bool {
        self.found.iter().any(|it| self.level(it) == Level::Error)
    }

    fn summary(&self) -> String {
        let [errors, warnings] = [Severity::Error, Severity::Warning].map(|it| self.count(it));
        format!("checked: {}, errors: {errors}, warnings: {warnings}", self.checked)
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let renderer = if has_colour() { Renderer::styled() } else { Renderer::plain() };
        self.found.iter().try_for_each(|it| writeln!(out, "{}\n", it.render(&renderer)))?;
        writeln!(out, "{}", self.summary())
    }
}

impl Results for Report<'_> {
    fn findings(&self) -> Vec<Finding> {
        let found = self.found.iter().map(|it| Finding {
            level: self.level(it),
            code: Some(it.code.name()),
            about: it.code.summary(),
            policy: it.policy.clone(),
            rule: String::new(),
            subject: it.field.clone(),
            reason: String::new(),
            message: with_help(it),
            location: Some(it.location.clone()),
        });
        let clean = self.clean.iter().map(|(reference, origin)| Finding {
            level: Level::Pass,
            policy: reference.name.clone(),
            subject: reference.to_string(),
            location: Some(origin.location()),
            ..Finding::default()
        });
        found.chain(clean).collect()
    }

    fn json(&self) -> Value {
        let findings = self.found.iter().map(|it| {
            json!({
                "severity": severity(it),
                "code": it.code.name(),
                "policy": it.policy,
                "field": it.field,
                "message": it.message,
                "help": it.help,
                "file": it.location.path(),
                "line": it.location.line,
                "column": it.column(),
                "source": it.source,
            })
        });
        let [errors, warnings] = [Severity::Error, Severity::Warning].map(|it| self.count(it));
        let summary = json!({"checked": self.checked, "errors": errors, "warnings": warnings});
        json!({"findings": findings.collect::<Value>(), "summary": summary})
    }

    fn markdown(&self) -> String {
        let row = |it: &Found| {
            let place = format!("{}:{}", it.location.path(), it.location.line);
            vec![
                severity(it).into(),
                it.code.name().into(),
                it.policy.clone(),
                with_help(it),
                place,
            ]
        };
        let header = vec!["SEVERITY", "CODE", "POLICY", "MESSAGE", "FILE"];
        Table { header, rows: self.found.iter().map(row).collect() }.markdown_above(self.summary())
    }
}
