//! Prints the rows of a test in Kyverno's formats.

use std::{io::Write, path::PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::{Options, check::Row};
use crate::output::{
    Table,
    findings::{self, Finding, Format, Level, Location},
};

/// Those of all test files.
pub struct Results<'o> {
    pub rows: Vec<Row>,
    /// Each file that could not be run, and why.
    pub broken: Vec<(PathBuf, String)>,
    pub options: &'o Options,
}

pub fn rows(rows: &[Row], options: &Options, out: &mut dyn Write) -> Result<()> {
    let shown = shown(rows, options);
    if !shown.is_empty() {
        table(&shown, Messages::of(options)).write(options.colour(), out)?;
    }
    Ok(writeln!(out)?)
}

fn shown<'r>(rows: &'r [Row], options: &Options) -> Vec<&'r Row> {
    rows.iter().filter(|row| !(options.fail_only && row.passed)).collect()
}

/// Prints the closing line and the failures once more, and returns their number.
pub fn summary(rows: &[Row], options: &Options, out: &mut dyn Write) -> Result<usize> {
    let failures: Vec<_> = rows.iter().filter(|row| !row.passed).collect();
    let total = rows.len();
    let failed = failures.len();
    if options.fail_only {
        writeln!(out, "\nTest Summary: {failed} out of {total} tests failed\n")?;
    } else {
        writeln!(
            out,
            "\nTest Summary: {} tests passed and {failed} tests failed\n",
            total - failed
        )?;
    }
    if failed > 0 && options.output_format == Format::Text {
        writeln!(out, "Aggregated Failed Test Cases : ")?;
        table(&failures, Messages::Hidden).write(options.colour(), out)?;
        for (id, row) in (1..).zip(&failures).filter(|(_, row)| !row.message.is_empty()) {
            writeln!(out, "{id}: {}", row.message.trim_end().replace('\n', "\n   "))?;
        }
    }
    Ok(failed)
}

/// Whether a table has the column MESSAGE.
#[derive(Clone, Copy, PartialEq)]
enum Messages {
    Shown,
    Hidden,
}

impl Messages {
    fn of(options: &Options) -> Self {
        if options.detailed_results { Self::Shown } else { Self::Hidden }
    }
}

fn table(rows: &[&Row], messages: Messages) -> Table {
    let mut header = vec!["ID", "POLICY", "RULE", "RESOURCE", "RESULT", "REASON"];
    header.extend((messages == Messages::Shown).then_some("MESSAGE"));
    let rows = rows.iter().enumerate().map(|(index, row)| {
        let id = (index + 1).to_string();
        let result = if row.passed { "Pass" } else { "Fail" };
        let cells = [&id, &row.policy, &row.rule, &row.resource, result, &row.reason, &row.message];
        cells.into_iter().take(header.len()).map(String::from).collect()
    });
    Table { rows: rows.collect(), header }
}

impl findings::Results for Results<'_> {
    fn findings(&self) -> Vec<Finding> {
        let rows = shown(&self.rows, self.options).into_iter().map(|row| Finding {
            level: if row.passed { Level::Pass } else { Level::Error },
            policy: row.policy.clone(),
            rule: row.rule.clone(),
            subject: row.resource.clone(),
            reason: row.reason.clone(),
            message: row.message.clone(),
            location: Some(row.origin.location()),
            ..Finding::default()
        });
        let broken = self.broken.iter().map(|(file, cause)| {
            Finding::of_input(
                cause.clone(),
                Some(Location { file: file.clone(), line: 1, columns: None }),
            )
        });
        rows.chain(broken).collect()
    }

    fn json(&self) -> Value {
        let record = |(id, it): (usize, Finding)| {
            json!({
                "ID": id,
                "POLICY": it.policy,
                "RULE": it.rule,
                "RESOURCE": it.subject,
                "RESULT": if it.level == Level::Pass { "Pass" } else { "Fail" },
                "REASON": it.reason,
                "Message": it.message,
                "FILE": it.location.as_ref().map(Location::path),
                "LINE": it.location.map(|it| it.line),
            })
        };
        (1..).zip(self.findings()).map(record).collect()
    }

    fn markdown(&self) -> String {
        let findings = self.findings();
        let mut header = vec!["ID", "POLICY", "RULE", "RESOURCE", "RESULT", "REASON", "FILE"];
        header.extend(
            (self.options.detailed_results || !self.broken.is_empty()).then_some("MESSAGE"),
        );
        let rows = (1..).zip(findings).map(|(id, it): (usize, _)| {
            let result = if it.level == Level::Pass { "Pass" } else { "Fail" }.into();
            let place = it.place();
            let cells = [
                id.to_string(),
                it.policy,
                it.rule,
                it.subject,
                result,
                it.reason,
                place,
                it.message,
            ];
            cells.into_iter().take(header.len()).collect()
        });
        Table { rows: rows.collect(), header }.markdown()
    }
}
