//! The policies and subjects that a command line names, from files or a cluster.

mod options;

use std::{collections::BTreeSet, path::Path, time::Instant};

use anyhow::{Result, ensure};
use policy_model::{Gvk, ObjectRef, PolicySet};
use serde_json::Value;

pub use self::options::Options;
use crate::{
    files::{self, Document},
    judge::Subject,
    live::Cluster,
    load::{self, Policies},
    remote::Remote,
    sources::World,
    terminal::{Progress, warn},
    values::{User, Values},
};

pub struct Inputs {
    pub policies: Policies,
    pub set: PolicySet,
    pub world: World,
    pub subjects: Vec<Subject>,
    /// Its look-ups run on this connection.
    pub _cluster: Option<Cluster>,
}

impl Inputs {
    pub fn load(options: &Options, kubeconfig: Option<&Path>) -> Result<Self> {
        let has_subjects =
            options.cluster || !options.resource.is_empty() || !options.json.is_empty();
        ensure!(has_subjects, "resource file(s) or cluster required");
        let from_stdin =
            options.policies.iter().chain(&options.resource).filter(|path| *path == "-");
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
            .then(|| Cluster::connect(kubeconfig, options.context.as_deref(), false))
            .transpose()?;
        let mut subjects = match &cluster {
            Some(cluster) => {
                world.cluster = Some(cluster.sources.clone());
                fetch(cluster, &set, options)?.into_iter().map(Subject::resource).collect()
            }
            None => settle(load::resource_documents(documents)?, &set, &mut world)?,
        };
        for path in &options.json {
            let Document { value, origin } = files::read_one(path)?;
            subjects.push(Subject {
                origin: Some(origin),
                ..Subject::payload(&path.to_string_lossy(), value)
            });
        }
        if options.show_performance {
            eprintln!("Loaded {} resource(s) in {:.2?}", subjects.len(), started.elapsed());
        }
        Ok(Self { policies, set, world, subjects, _cluster: cluster })
    }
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
fn settle(documents: Vec<Document>, set: &PolicySet, world: &mut World) -> Result<Vec<Subject>> {
    warn_of_miscased_kinds(&documents, set);
    documents.iter().for_each(|document| world.store.kinds.define(&document.value));
    let subject = |mut document: Document| match Gvk::of(&document.value) {
        gvk if gvk.group == "admission.k8s.io" => Subject::review(document),
        _ => {
            world.store.kinds.default_namespace(&mut document.value);
            Ok(Subject { origin: Some(document.origin), ..Subject::resource(document.value) })
        }
    };
    let subjects = documents.into_iter().map(subject).collect::<Result<Vec<_>>>()?;
    if set.rules().any(|candidate| candidate.needs.outside || candidate.needs.namespace) {
        world.store.add(subjects.iter().map(|subject| subject.object.clone()).collect());
    }
    Ok(subjects)
}

/// No rule matches `kind: pod`, so such an object would seem to be in order.
fn warn_of_miscased_kinds(documents: &[Document], set: &PolicySet) {
    let written: BTreeSet<_> =
        documents.iter().filter_map(|it| it.value.get("kind")?.as_str()).collect();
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
    let mut kinds = cluster.matched(set.rules());
    kinds.retain(|kind| !(options.cluster_wide_resources && kind.namespaced));
    let progress = Progress::new("kinds listed", kinds.len());
    let mut objects = Vec::new();
    for kind in &kinds {
        match cluster
            .list(kind, |it| it.namespace(&options.namespace).page_size(options.batch_size))
        {
            Ok(listed) => objects.extend(listed),
            Err(error) if options.continue_on_error => warn(format_args!("{error:#}")),
            Err(error) => return Err(error),
        }
        progress.advance();
    }
    let is_named = |object: &Value, wanted: &String| {
        let ObjectRef { kind, name, .. } = ObjectRef::of(object);
        let is_kind = |it: &str| {
            it.eq_ignore_ascii_case(&kind)
                || kinds.iter().any(|known| known.kind == kind && known.plural == it)
        };
        wanted.split_once('/').map_or(*wanted == name, |(it, rest)| rest == name && is_kind(it))
    };
    for name in &options.resource {
        ensure!(
            objects.iter().any(|object| is_named(object, name)),
            "{name} not found in cluster, among the kinds that the rules match"
        );
    }
    objects.retain(|object| {
        options.resource.is_empty() || options.resource.iter().any(|name| is_named(object, name))
    });
    Ok(objects)
}
