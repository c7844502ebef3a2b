//! `kanon apply`: policies on resources.

mod objects;
mod options;
mod report;
mod results;
mod summary;

use std::{io::Write, path::Path};

use anyhow::{Result, ensure};

pub use self::options::Options;
use self::results::Results;
use crate::{
    input::load::Policies,
    judge::{
        Judge,
        counts::{Counts, warn_if_idle},
        inputs::Inputs,
    },
    output::findings::Format,
};

pub fn run(options: &Options, kubeconfig: Option<&Path>, out: &mut dyn Write) -> Result<u8> {
    ensure!(
        !options.prints_objects()
            || matches!(options.output_format, Format::Text | Format::Yaml | Format::Json),
        "--policy-report and --generate-exceptions print Kubernetes objects, in yaml or json"
    );
    let loaded = Inputs::load(&options.inputs, kubeconfig);
    if let Some(failure) =
        loaded.as_ref().err().filter(|_| !(options.stdin || options.prints_objects()))
    {
        let policies = &Policies::default();
        let results = Results {
            judgements: &[],
            origins: Vec::new(),
            policies,
            options,
            failure: Some(failure),
        };
        options.output_format.write(&results, out)?;
        out.flush()?;
    }
    let Inputs { policies, set, world, subjects, unlisted, _cluster } = loaded?;
    if options.narrates() {
        let cluster = &world.values.cluster;
        let rules = set.rules().filter(|it| it.policy.applies(it.rule, cluster)).count();
        let resources = subjects.len();
        let exceptions = match policies.exceptions_in(cluster).len() {
            0 => String::new(),
            count => format!(" with {count} exception(s)"),
        };
        writeln!(
            out,
            "\nApplying {rules} policy rule(s) to {resources} resource(s){exceptions}..."
        )?;
        out.flush()?;
    }
    let origins: Vec<_> = subjects.iter().map(|it| it.origin.clone()).collect();
    let judgements =
        Judge { set: &set, world: &world, operation: None, traced: false }.judge_all(subjects)?;
    warn_if_idle(&judgements);
    let listed = unlisted.check();
    let failure = listed.as_ref().err();
    let results =
        Results { judgements: &judgements, origins, policies: &policies, options, failure };
    present(&results, out)?;
    out.flush()?;
    listed?;
    Ok(exit_code(&Counts::of(&judgements, options.audit()), options))
}

fn exit_code(counts: &Counts, options: &Options) -> u8 {
    if counts.has_faults() {
        1
    } else if counts.warn > 0 || (options.warn_no_pass && counts.pass == 0) {
        options.warn_exit_code
    } else {
        0
    }
}

fn present(results: &Results<'_>, out: &mut dyn Write) -> Result<()> {
    let Results { judgements, options, .. } = *results;
    match &options.output {
        Some(path) => objects::save(judgements, &results.origins, path)?,
        None if options.stdin => objects::pipe(judgements, out)?,
        None if options.narrates() => objects::narrate(judgements, out)?,
        None => {}
    }
    // What is piped to kubectl must hold nothing but objects.
    let mut stderr = std::io::stderr();
    let out = if options.stdin { &mut stderr } else { out };
    if options.policy_report {
        report::policy_report(judgements, options, out)
    } else if options.generate_exceptions {
        report::exceptions(judgements, options, out)
    } else if options.output_format != Format::Text {
        options.output_format.write(results, out)
    } else if options.table {
        Ok(summary::table(judgements, options).write(options.colour(), out)?)
    } else {
        summary::violations(judgements, options.audit(), out)
    }
}
