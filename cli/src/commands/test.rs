//! `kanon test`: compares what policies do with what test files expect.

mod check;
mod compare;
mod coverage;
mod output;

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use clap::{ArgAction, Args};
use expr::wildcard;
use rayon::prelude::*;

use self::{check::Row, coverage::Coverage, output::Results};
use crate::{
    input::{files, remote::Remote, walk::find_tests},
    judge::manifest::{Expectation, Manifest},
    output::{Colour, Progress, findings::Format, warn},
};

#[derive(Args)]
pub struct Options {
    /// Folders to search for tests, test files, or git URLs
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
    /// The name of test files
    #[arg(short, long, default_value = Manifest::FILE_NAME)]
    file_name: String,
    /// The branch of git URLs, which then go on with the path
    #[arg(short = 'b', long)]
    git_branch: Option<String>,
    /// Runs only some results
    #[arg(short, long, default_value = "policy=*,rule=*,resource=*", value_parser = Selector::parse)]
    test_case_selector: Selector,
    /// Also fails an expected pass that no rule reached
    #[arg(long)]
    strict: bool,
    /// Fails if a path holds no test, or no result is checked
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value_t = true, default_missing_value = "true")]
    require_tests: bool,
    /// The namespace whose exceptions count everywhere, while others are tenants'
    #[arg(long = "exceptionNamespace", alias = "exception-namespace", value_name = "NAMESPACE")]
    #[arg(default_value = "*")]
    exception_namespace: String,
    /// Lets rules read image registries
    #[arg(long)]
    registry: bool,
    /// The format; with any but text, standard output holds that document alone
    #[arg(short, long, default_value = "text")]
    output_format: Format,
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
    fn colour(&self) -> Colour {
        if self.remove_color { Colour::Never } else { Colour::Auto }
    }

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
    /// How much was applied, and what was left out.
    applied: String,
    rows: Vec<Row>,
    warnings: Vec<String>,
    coverage: Coverage,
}

pub fn run(options: &Options, out: &mut dyn Write) -> Result<u8> {
    let mut remote = Remote::new(options.git_branch.as_deref(), None, None);
    let mut files = Vec::new();
    for (argument, path) in options.paths.iter().zip(remote.resolve(&options.paths)?) {
        let found = find_tests(&path, &options.file_name)?;
        ensure!(
            !(found.is_empty() && options.require_tests),
            "no tests found in {argument}; --require-tests=false accepts that"
        );
        files.extend(found);
    }
    let is_text = options.output_format == Format::Text;
    if files.is_empty() && is_text {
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

    let mut results = Results { rows: Vec::new(), broken: Vec::new(), options };
    let mut coverage = Coverage::default();
    let mut sink = io::sink();
    let narration = if is_text { &mut *out } else { &mut sink };
    for (file, run) in files.iter().zip(runs) {
        writeln!(narration, "Loading test  ( {} ) ...", file.display())?;
        let tests = run.unwrap_or_else(|error| {
            let _ = narration.flush();
            eprintln!("Error: {error:#}");
            results.broken.push((file.clone(), format!("{error:#}")));
            Vec::new()
        });
        for test in tests {
            writeln!(narration, "  {}\n  Checking results ...\n", test.applied)?;
            output::rows(&test.rows, options, narration)?;
            narration.flush()?;
            test.warnings
                .iter()
                .for_each(|warning| warn(format_args!("{}: {warning}", file.display())));
            results.rows.extend(test.rows);
            coverage.add(test.coverage);
        }
    }
    let (checked, broken) = (results.rows.len(), results.broken.len());
    let unchecked = files.iter().filter(|_| checked + broken == 0 && options.require_tests);
    results.broken.extend(unchecked.map(|file| (file.clone(), "no result was checked".into())));
    options.output_format.write(&results, out)?;
    out.flush()?;
    let mut stderr = io::stderr();
    let out = if is_text { out } else { &mut stderr };
    let failed = output::summary(&results.rows, options, out)?;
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
    ensure!(
        checked > 0 || !options.require_tests,
        "no result was checked; --require-tests=false accepts that"
    );
    Ok(0)
}

fn run_file(file: &Path, options: &Options) -> Result<Vec<Ran>> {
    let documents = files::read(file)?;
    ensure!(!documents.is_empty(), "{}: the file holds no test", file.display());
    let tests = documents.into_iter().map(|document| {
        let origin = document.origin.clone();
        let mut manifest: Manifest = document.parse()?;
        if manifest.results.is_empty() {
            warn(format_args!("{origin}: the test expects no result"));
        }
        manifest.validate().with_context(|| origin.to_string())?;
        manifest.results.retain_mut(|expected| options.test_case_selector.narrow(expected));
        check::run(&manifest, &origin, options)
    });
    tests.collect()
}
