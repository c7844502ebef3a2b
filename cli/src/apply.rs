//! `kanon apply`: policies on resources.

mod objects;
mod options;
mod report;
mod summary;

use std::{collections::BTreeSet, io::Write, path::Path, time::Instant};

use anyhow::{Result, ensure};
use policy_model::{PolicySet, document};
use rayon::prelude::*;
use serde_json::Value;

pub use self::options::Options;
use self::summary::Counts;
use crate::{
    files,
    judge::{Judge, Judgement, Subject},
    live::Cluster,
    load::{self, Policies},
    remote::Remote,
    sources::World,
    terminal::{Progress, warn},
    values::{User, Values},
};

pub fn run(options: &Options, kubeconfig: Option<&Path>, out: &mut dyn Write) -> Result<u8> {
    let has_subjects = options.cluster || !options.resource.is_empty() || !options.json.is_empty();
    ensure!(has_subjects, "resource file(s) or cluster required");
    let from_stdin = options.policies.iter().chain(&options.resource).filter(|path| *path == "-");
    ensure!(
        from_stdin.count() < 2,
        "a stdin pipe can be used for either policies or resources, not both"
    );

    let mut remote = Remote::new(
        options.git_branch.as_deref(),
        options.username.as_deref(),
        options.password.as_deref(),
    );
    let mut read = |arguments: &[String]| files::read_all(&remote.resolve(arguments)?);
    let mut policies = Policies::default();
    policies.add(read(&options.policies)?)?;
    policies.add(read(&options.exception)?)?;
    ensure!(!policies.policies.is_empty(), "no policy in {}", options.policies.join(", "));

    let mut world = world(options)?;
    world.store.add(load::resources(read(&options.target_resource)?)?);
    world.store.add(load::resources(read(&options.parameter_resource)?)?);
    let started = Instant::now();
    let mut documents =
        if options.cluster { Vec::new() } else { load::unlist(read(&options.resource)?) };
    if options.exceptions_with_resources {
        policies.add(
            documents.extract_if(.., |document| load::is_exception(&document.value)).collect(),
        )?;
    }
    let set = policies.to_set();
    let cluster = options
        .cluster
        .then(|| Cluster::connect(kubeconfig, options.context.as_deref()))
        .transpose()?;
    let resources = match &cluster {
        Some(cluster) => {
            world.cluster = Some(cluster.sources.clone());
            fetch(cluster, &set, options)?
        }
        None => settle(load::resources(documents)?, &set, &mut world),
    };
    let mut subjects: Vec<_> = resources.into_iter().map(Subject::resource).collect();
    for path in &options.json {
        subjects.push(Subject::payload(&path.to_string_lossy(), files::read_one(path)?.value));
    }
    if options.show_performance {
        eprintln!("Loaded {} resource(s) in {:.2?}", subjects.len(), started.elapsed());
    }

    if options.narrates() {
        let (rules, resources) = (set.rules().count(), subjects.len());
        let exceptions = match policies.exceptions.len() {
            0 => String::new(),
            count => format!(" with {count} exception(s)"),
        };
        writeln!(
            out,
            "\nApplying {rules} policy rule(s) to {resources} resource(s){exceptions}..."
        )?;
        out.flush()?;
    }
    let judgements = judge_all(&Judge { set: &set, world: &world, operation: None }, subjects)?;
    if judgements.iter().all(|judgement| judgement.results.is_empty()) {
        warn(format_args!("no rule applies to any of the {} resource(s)", judgements.len()));
    }
    present(&judgements, options, out)?;
    Ok(Counts::of(&judgements, options.audit_warn).exit_code(options))
}

fn world(options: &Options) -> Result<World> {
    let mut world = World {
        values: Values::read(options.values_file.as_deref())?,
        user: User::read(options.userinfo.as_deref())?,
        store_is_complete: !options.cluster,
        reads_registries: options.registry,
        ..World::default()
    };
    options.set.iter().try_for_each(|assignment| world.values.set(assignment))?;
    options
        .context_file
        .iter()
        .chain(&options.crd_paths)
        .try_for_each(|path| world.store.add_file(path))?;
    Ok(world)
}

/// Gives the resources their namespaces, and lets rules look them up as if they were stored.
fn settle(mut resources: Vec<Value>, set: &PolicySet, world: &mut World) -> Vec<Value> {
    warn_of_miscased_kinds(&resources, set);
    resources.iter().for_each(|object| world.store.kinds.define(object));
    resources.iter_mut().for_each(|object| world.store.kinds.default_namespace(object));
    if set.rules().any(|candidate| candidate.needs.outside || candidate.needs.namespace) {
        world.store.add(resources.clone());
    }
    resources
}

/// No rule matches `kind: pod`, so such an object would seem to be in order.
fn warn_of_miscased_kinds(resources: &[Value], set: &PolicySet) {
    let written: BTreeSet<_> = resources.iter().filter_map(|it| it.get("kind")?.as_str()).collect();
    let matched: BTreeSet<_> =
        set.rules().flat_map(|it| it.rule.interests()).map(|it| it.kinds.kind.as_str()).collect();
    for kind in written.difference(&matched) {
        if let Some(meant) = matched.iter().find(|it| it.eq_ignore_ascii_case(kind)) {
            warn(format_args!("the rules for {meant} do not match `kind: {kind}`"));
        }
    }
}

/// With `--cluster`, `--resource` gives names.
fn fetch(cluster: &Cluster, set: &PolicySet, options: &Options) -> Result<Vec<Value>> {
    let mut kinds = cluster.matched(set);
    kinds.retain(|kind| !(options.cluster_wide_resources && kind.namespaced));
    let progress = Progress::new("kinds listed", kinds.len());
    let mut objects = Vec::new();
    for kind in &kinds {
        match cluster.list(kind, &options.namespace, options.batch_size) {
            Ok(listed) => objects.extend(listed),
            Err(error) if options.continue_on_error => warn(format_args!("{error:#}")),
            Err(error) => return Err(error),
        }
        progress.advance();
    }
    let is_named = |object: &Value, name: &String| document::metadata(object, "name") == name;
    for name in &options.resource {
        ensure!(objects.iter().any(|object| is_named(object, name)), "{name} not found in cluster");
    }
    objects.retain(|object| {
        options.resource.is_empty() || options.resource.iter().any(|name| is_named(object, name))
    });
    Ok(objects)
}

fn judge_all<'s>(judge: &Judge<'s>, subjects: Vec<Subject>) -> Result<Vec<Judgement<'s>>> {
    let progress = Progress::new("resources", subjects.len());
    subjects
        .into_par_iter()
        .map(|subject| judge.judge(subject))
        .inspect(|_| progress.advance())
        .collect()
}

fn present(judgements: &[Judgement<'_>], options: &Options, out: &mut dyn Write) -> Result<()> {
    match &options.output {
        Some(path) => objects::save(judgements, path)?,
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
    } else if options.table {
        Ok(summary::table(judgements, options).write(options.remove_color, out)?)
    } else {
        summary::violations(judgements, options.audit_warn, out)
    }
}
