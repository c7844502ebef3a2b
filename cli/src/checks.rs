//! What is wrong with an installation, or would be under Kanon, and how to mend it.

pub mod certificates;
pub mod controllers;
pub mod guests;
pub mod orphans;
pub mod policies;
pub mod webhooks;

use std::{
    fmt::Display,
    io::{self, Write},
};

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;

use crate::{
    output::{Progress, paint},
    world::installation::Installation,
};

/// A check's name, and what it does.
pub type Check<'a> = (&'static str, &'a dyn Fn(&Installation, &mut Findings) -> Result<()>);

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(PartialEq, Serialize)]
struct Finding {
    /// A `problem`, or a `note` on what may be meant as it is.
    severity: &'static str,
    check: &'static str,
    message: String,
    mend: String,
}

#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Findings {
    #[serde(skip)]
    check: &'static str,
    all: Vec<Finding>,
}

impl Findings {
    /// A check that cannot be made is a problem too.
    pub fn of(installation: &Installation, checks: &[Check<'_>]) -> Self {
        let mut findings = Self::default();
        let progress = Progress::new("checks", checks.len());
        for (name, check) in checks {
            findings.check = name;
            if let Err(error) = check(installation, &mut findings) {
                findings.problem(
                    format_args!("could not be checked: {error:#}"),
                    "Run this as a user who may read that.",
                );
            }
            progress.advance();
        }
        findings
    }

    pub fn problem(&mut self, message: impl Display, mend: impl Display) {
        self.add("problem", message, mend);
    }

    pub fn note(&mut self, message: impl Display, mend: impl Display) {
        self.add("note", message, mend);
    }

    fn add(&mut self, severity: &'static str, message: impl Display, mend: impl Display) {
        let finding = Finding {
            severity,
            check: self.check,
            message: message.to_string(),
            mend: mend.to_string(),
        };
        if !self.all.contains(&finding) {
            self.all.push(finding);
        }
    }

    fn problems(&self) -> usize {
        self.all.iter().filter(|it| it.severity == "problem").count()
    }

    pub fn exit_code(&self) -> u8 {
        (self.problems() > 0).into()
    }

    pub fn write(&self, installation: &Installation, out: &mut dyn Write) -> io::Result<()> {
        for Finding { severity, check, message, mend } in &self.all {
            let colour = if *severity == "note" { "warn" } else { "fail" };
            let word = paint(&format!("{severity:<7}"), colour);
            writeln!(out, "{word}  {check}: {message}\n{:9}{mend}\n", "")?;
        }
        let policies = installation.policies.len();
        let problems = self.problems();
        let notes = self.all.len() - problems;
        writeln!(out, "policies: {policies}, problems: {problems}, notes: {notes}")
    }
}
