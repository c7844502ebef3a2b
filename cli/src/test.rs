//! `kanon test`: compares what policies do with what test files expect.

mod check;
mod compare;
mod coverage;
mod manifest;
mod output;

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use expr::wildcard;
use rayon::prelude::*;

use self::{
    check::Row,
    coverage::Coverage,
    manifest::{Expectation, Manifest},
    output::Format,
};
use crate::{
    files,
    remote::Remote,
    terminal::{Progress, warn},
};

#[derive(Args)]
pub struct Options {
    /// Folders to search for tests, test files, or git URLs
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
    /// The name of test files
    #[arg(short, long, default_value = "kyverno-test.yaml")]
    file_name: String,
    /// The branch of git URLs, which then go on with the path
    #[arg(short = 'b', long)]
    git_branch: Option<String>,
    /// Runs only some results
    #[arg(short, long, default_value = "policy=*,rule=*,resource=*", value_parser = Selector::parse)]
    test_case_selector: Selector,
    /// Fails an expected pass or fail that no rule reached
    #[arg(long)]
    strict: bool,
    /// Fails if there is no test
    #[arg(long)]
    require_tests: bool,
    /// Lets rules read image registries
    #[arg(long)]
    registry: bool,
    /// Prints results in this format rather than as a table
    #[arg(short, long)]
    output_format: Option<Format>,
    /// Prints only the results that failed
    #[arg(long)]
    fail_only: bool,
    /// Adds messages and differences
    #[arg(long)]
    detailed_results: bool,
    /// Prints no colour, even on a terminal
    #[arg(long)]
    remove_color: bool,
    /// Lists the rules and conditions that no test drove both ways
    #[arg(long)]
    coverage: bool,
    /// Writes the coverage to this file, as LCOV
    #[arg(long, value_name = "FILE")]
    lcov: Option<PathBuf>,
}

impl Options {
    fn measures_coverage(&self) -> bool {
        self.coverage || self.lcov.is_some()
    }
}

#[derive(Clone)]
struct Selector {
    policy: String,
    rule: String,
    resource: String,
}

impl Selector {
    fn parse(text: &str) -> Result<Self> {
        let mut selector = Self { policy: "*".into(), rule: "*".into(), resource: "*".into() };
        for term in text.split(',').map(str::trim).filter(|term| !term.is_empty()) {
            match term.split_once('=') {
                Some(("policy", pattern)) => selector.policy = pattern.into(),
                Some(("rule", pattern)) => selector.rule = pattern.into(),
                Some(("resource", pattern)) => selector.resource = pattern.into(),
                _ => bail!("expected policy=, rule= or resource= in {term:?}"),
            }
        }
        Ok(selector)
    }

    /// Narrows an expectation to the selected resources, and tells whether anything is left.
    fn narrow(&self, expected: &mut Expectation) -> bool {
        let named_none = expected.resources.is_empty();
        expected.resources.retain(|name| wildcard::matches(&self.resource, name));
        (named_none || !expected.resources.is_empty())
            && wildcard::matches(&self.policy, &expected.policy)
            && (expected.rule.is_empty() || wildcard::matches(&self.rule, &expected.rule))
    }
}

/// One Test document that was run.
struct Ran {
    /// The line that says how much was applied.
    applied: String,
    rows: Vec<Row>,
    warnings: Vec<String>,
    coverage: Coverage,
}

pub fn run(options: &Options, out: &mut dyn Write) -> Result<u8> {
    let mut remote = Remote::new(options.git_branch.as_deref(), None, None);
    let files = find(&remote.resolve(&options.paths)?, &options.file_name)?;
    if files.is_empty() {
        ensure!(!options.require_tests, "no tests found");
        writeln!(out, "No test yamls available")?;
        return Ok(0);
    }
    let progress = Progress::new("test files", files.len());
    let runs: Vec<_> = files
        .par_iter()
        .map(|file| run_file(file, options))
        .inspect(|_| progress.advance())
        .collect();
    drop(progress);

    let (mut rows, mut broken, mut coverage) = (Vec::new(), 0, Coverage::default());
    for (file, run) in files.iter().zip(runs) {
        writeln!(out, "Loading test  ( {} ) ...", file.display())?;
        let tests = run.unwrap_or_else(|error| {
            broken += 1;
            let _ = out.flush();
            eprintln!("Error: {error:#}");
            Vec::new()
        });
        for test in tests {
            writeln!(out, "  {}\n  Checking results ...\n", test.applied)?;
            output::rows(&test.rows, options, out)?;
            out.flush()?;
            test.warnings
                .iter()
                .for_each(|warning| warn(format_args!("{}: {warning}", file.display())));
            rows.extend(test.rows);
            coverage.add(test.coverage);
        }
    }
    let failed = output::summary(rows, options, out)?;
    if options.coverage {
        coverage.write_text(out)?;
    }
    if let Some(file) = &options.lcov {
        std::fs::write(file, coverage.lcov())
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    out.flush()?;
    ensure!(broken == 0, "{broken} test file(s) could not be run");
    ensure!(failed == 0, "{failed} tests failed");
    Ok(0)
}

fn find(paths: &[PathBuf], name: &str) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in paths {
        if path.is_file() {
            found.push(path.clone());
        } else {
            found.extend(files::walk(
                path,
                |file| file.file_name().is_some_and(|it| it == name),
                true,
            )?);
        }
    }
    Ok(found)
}

fn run_file(file: &Path, options: &Options) -> Result<Vec<Ran>> {
    let folder = file.parent().unwrap_or(Path::new("."));
    let documents = files::read(file)?;
    ensure!(!documents.is_empty(), "{}: the file holds no test", file.display());
    let tests = documents.into_iter().map(|document| {
        let origin = document.origin.to_string();
        let mut manifest: Manifest = document.parse()?;
        manifest.validate().context(origin)?;
        manifest.results.retain_mut(|expected| options.test_case_selector.narrow(expected));
        check::run(&manifest, folder, options)
    });
    tests.collect()
}
