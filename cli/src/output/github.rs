//! The workflow commands of GitHub Actions, which become annotations.

use std::io::{self, Write};

use super::findings::{Finding, Level};

pub fn write(findings: &[Finding], out: &mut dyn Write) -> io::Result<()> {
    for finding in findings {
        let command = match finding.level {
            Level::Error => "error",
            Level::Warning => "warning",
            Level::Note => "notice",
            Level::Pass | Level::Skip => continue,
        };
        let mut properties = Vec::new();
        if let Some(location) = &finding.location {
            properties.push(format!("file={},line={}", property(&location.path()), location.line));
            let columns = location.columns.iter();
            properties
                .extend(columns.map(|it| format!("col={},endColumn={}", it.start, it.end - 1)));
        }
        properties.push(format!("title={}", property(&finding.source())));
        writeln!(out, "::{command} {}::{}", properties.join(","), data(&finding.text()))?;
    }
    Ok(())
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
