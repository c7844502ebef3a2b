//! What a command has found, in the one form from which the formats of CI systems are written.

use std::{
    io::Write,
    ops::Range,
    path::{self, PathBuf},
};

use anyhow::Result;
use clap::ValueEnum;
use serde_json::Value;

use super::{github, junit, sarif, to_yaml};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    #[value(alias = "table")]
    Text,
    Json,
    Yaml,
    Junit,
    Sarif,
    Github,
    #[value(alias = "md")]
    Markdown,
}

/// A command's results. Each command has its own JSON and Markdown.
pub trait Results {
    fn findings(&self) -> Vec<Finding>;
    fn json(&self) -> Value;
    fn markdown(&self) -> String;
}

impl Format {
    /// Writes the one document. Text is left to the command, which prints it as it goes.
    pub fn write(self, results: &dyn Results, out: &mut dyn Write) -> Result<()> {
        let findings = || {
            let mut findings = results.findings();
            // Standard input is no file of the repository.
            findings
                .iter_mut()
                .for_each(|it| _ = it.location.take_if(|it| it.file.as_os_str() == "-"));
            findings
        };
        match self {
            Self::Text => {}
            Self::Json => writeln!(out, "{:#}", results.json())?,
            Self::Yaml => write!(out, "{}", to_yaml(&results.json())?)?,
            Self::Junit => junit::write(&findings(), out)?,
            Self::Sarif => writeln!(out, "{:#}", sarif::log(&findings()))?,
            Self::Github => github::write(&findings(), out)?,
            Self::Markdown => write!(out, "{}", results.markdown())?,
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Level {
    /// It makes the command exit with 1.
    #[default]
    Error,
    Warning,
    Note,
    Pass,
    Skip,
}

#[derive(Default)]
pub struct Finding {
    pub level: Level,
    /// The check of Kanon's own that gave it, if no rule did.
    pub code: Option<&'static str>,
    /// What that check is for.
    pub about: &'static str,
    pub policy: String,
    pub rule: String,
    /// The resource or the field that it is about.
    pub subject: String,
    /// The outcome in a word or two.
    pub reason: String,
    pub message: String,
    pub location: Option<Location>,
}

impl Finding {
    /// For what kept a command from judging.
    pub fn of_input(message: String, location: Option<Location>) -> Self {
        let subject = location.iter().map(Location::path).collect();
        let reason = "Invalid input".into();
        Self { code: Some("invalid-input"), subject, reason, message, location, ..Self::default() }
    }

    /// Its code, or else `policy/rule`.
    pub fn source(&self) -> String {
        match (self.code, self.rule.as_str()) {
            (Some(code), _) => code.into(),
            (None, "") => self.policy.clone(),
            (None, rule) => format!("{}/{rule}", self.policy),
        }
    }

    /// What it says, for a format that has no place for the parts.
    pub fn text(&self) -> String {
        let parts = [&self.subject, &self.reason, &self.message].map(String::as_str);
        parts.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(": ")
    }

    /// `file:line`, or nothing.
    pub fn place(&self) -> String {
        self.location.iter().map(|it| format!("{}:{}", it.path(), it.line)).collect()
    }
}

#[derive(Clone)]
pub struct Location {
    pub file: PathBuf,
    pub line: usize,
    /// In characters, counted from 1.
    pub columns: Option<Range<usize>>,
}

impl Location {
    /// The file as a repository names it: from the working directory if it lies there, with `/`.
    pub fn path(&self) -> String {
        let here = std::env::current_dir().unwrap_or_default();
        let climbs = self.file.components().any(|it| it == path::Component::ParentDir);
        let whole = climbs
            .then(|| self.file.canonicalize().ok())
            .flatten()
            .filter(|it| it.starts_with(&here));
        let file = whole.as_ref().unwrap_or(&self.file);
        let file = file.strip_prefix(here).unwrap_or(file);
        let file: PathBuf = file.components().filter(|it| *it != path::Component::CurDir).collect();
        file.to_string_lossy().replace(path::MAIN_SEPARATOR, "/")
    }
}
