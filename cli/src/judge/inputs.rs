//! The policies and subjects that a command line names, from files or a cluster.

mod options;

use std::{path::Path, time::Instant};

use anyhow::{Context, Result, ensure};
use cluster::flags::Posts;
use policy_model::{Gvk, ObjectRef, PolicyKind, PolicySet};
use serde_json::Value;

pub use self::options::Options;
use crate::{
    input::{
        document::Document,
        files,
        load::{self, Policies},
        manifests,
        remote::Remote,
        values::{User, Values},
    },
    judge::Subject,
    output::{Progress, note},
    world::{installation, live::Cluster, sources::World},
};

pub struct Inputs {
    pub policies: Policies,
    pub set: PolicySet,
    pub world: World,
    pub subjects: Vec<Subject>,
    pub unlisted: Unlisted,
    /// Its look-ups run on this connection.
    pub _cluster: Option<Cluster>,
}

/// Why each kind that the rules match could not be listed.
#[derive(Default)]
pub struct Unlisted(Vec<String>);

impl Unlisted {
    /// Ends a run that has judged the rest.
    pub fn check(&self) -> Result<()> {
        ensure!(self.0.is_empty(), "not everything was checked:\n  {}", self.0.join("\n  "));
        Ok(())
    }
}

impl Inputs {
    pub fn load(options: &Options, kubeconfig: Option<&Path>) -> Result<Self> {
        ensure!(
            options.cluster || options.guest.guest.is_none(),
            "--guest goes with --cluster; for files, a Values file describes the cluster"
        );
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
        let mut policies = Policies::default();
        let paths = remote.resolve(&options.policies)?;
        policies.add(files::read_all(&paths)?)?;
        for (argument, path) in options.policies.iter().zip(&paths) {
            let mut origins = policies.documents.iter().map(|(_, it)| it.origin.path());
            let is_empty = path.is_dir() && !origins.any(|it| it.starts_with(path));
            ensure!(!is_empty || options.allow_empty, "no policy in {argument}");
        }
        let mut read = |arguments: &[String]| files::read_all(&remote.resolve(arguments)?);
        policies.add(read(&options.exception)?)?;
        let home = options
            .cluster
            .then(|| Cluster::connect(kubeconfig, options.context.as_deref(), Posts::AccessReviews))
            .transpose()?;
        let cluster =
            home.as_ref().map(|it| options.guest.connect(it, &options.installed_in, kubeconfig));
        let cluster = cluster.transpose()?;
        if let Some(home) = home.as_ref().filter(|_| options.policies.is_empty()) {
            policies.add_stored(home.stored(PolicyKind::ALL)?)?;
            policies.add_stored(home.stored(PolicyKind::EXCEPTIONS)?)?;
            ensure!(!policies.policies.is_empty(), "no policy is installed in the cluster");
        }
        ensure!(!policies.policies.is_empty(), "no policy in {}", options.policies.join(", "));

        let mut world = world(options)?;
        if let Some(guest) = cluster.as_ref().filter(|it| it.identity.guest().is_some()) {
            ensure!(
                world.values.cluster.guest().is_none(),
                "the values describe a cluster, and so does --guest"
            );
            world.values.cluster = guest.identity.clone();
        }
        world.store.add(load::resources(read(&options.target_resource)?)?);
        world.store.add(load::resources(read(&options.parameter_resource)?)?);
        let started = Instant::now();
        let mut documents =
            if options.cluster { Vec::new() } else { read_manifests(options, &mut remote)? };
        if options.exceptions_with_resources {
            policies.add(
                documents.extract_if(.., |document| load::is_exception(&document.value)).collect(),
            )?;
        }
        let configured = match (&options.exception_namespace, &home) {
            (Some(namespace), _) => namespace.clone(),
            (None, Some(home)) if !policies.exceptions.is_empty() => {
                installation::exception_namespace(home, &options.installed_in).context(
                    "cannot tell where exceptions count; say so with --exceptionNamespace",
                )?
            }
            (None, _) => "*".into(),
        };
        policies.confine_exceptions(&configured)?;
        let here = world.values.cluster.clone();
        policies.left_out(&here).for_each(note);
        let set =
            PolicySet::as_in_cluster(policies.policies.clone(), &policies.exceptions_in(&here));
        let mut unlisted = Unlisted::default();
        let mut subjects = match &cluster {
            Some(cluster) => {
                world.cluster = Some(cluster.sources.clone());
                fetch(cluster, (&set, &here), options, &mut unlisted)?
                    .into_iter()
                    .map(Subject::resource)
                    .collect()
            }
            None => subjects_from_files(documents, &set, &mut world)?,
        };
        for path in &options.json {
            let Document { value, origin } = files::read_one(path)?;
            subjects.push(Subject {
                origin: Some(origin),
                ..Subject::payload(&path.to_string_lossy(), value)
            });
        }
        ensure!(
            !subjects.is_empty() || options.cluster || options.allow_empty,
            "no resource in {}; --allow-empty accepts that",
            options.resource.join(", ")
        );
        if options.show_performance {
            eprintln!("Loaded {} resource(s) in {:.2?}", subjects.len(), started.elapsed());
        }
        Ok(Self { policies, set, world, subjects, unlisted, _cluster: cluster })
    }
}

fn read_manifests(options: &Options, remote: &mut Remote) -> Result<Vec<Document>> {
    let mut all = Vec::new();
    for (argument, path) in options.resource.iter().zip(remote.resolve(&options.resource)?) {
        let found = manifests::select(files::search(&path)?)?;
        // An empty pipe is what a renderer that failed leaves behind.
        let must_hold_some = (path.is_dir() || argument == "-") && !options.allow_empty;
        ensure!(
            !(found.is_empty() && must_hold_some),
            "no resource in {argument}; --allow-empty accepts that"
        );
        all.extend(found);
    }
    Ok(all)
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
fn subjects_from_files(
    documents: Vec<Document>,
    set: &PolicySet,
    world: &mut World,
) -> Result<Vec<Subject>> {
    crate::input::matchable::check(&documents, set)?;
    documents.iter().for_each(|document| world.store.kinds.define(&document.value));
    let subject = |mut document: Document| match Gvk::of(&document.value) {
        gvk if gvk.group == "admission.k8s.io" => Subject::review(document),
        _ => {
            world.store.kinds.default_namespace(&mut document.value);
            Ok(Subject { origin: Some(document.origin), ..Subject::resource(document.value) })
        }
    };
    let subjects = documents.into_iter().map(subject).collect::<Result<Vec<_>>>()?;
    let looks_up = set.rules().any(|it| it.needs.outside || it.needs.namespace);
    // A mutation reads the CRD of its object's kind.
    let stored =
        subjects.iter().filter(|it| looks_up || it.reference.kind == "CustomResourceDefinition");
    world.store.add(stored.map(|subject| subject.object.clone()).collect());
    Ok(subjects)
}

/// With `--cluster`, `--resource` gives names.
fn fetch(
    cluster: &Cluster,
    (set, here): (&PolicySet, &policy_model::Cluster),
    options: &Options,
    unlisted: &mut Unlisted,
) -> Result<Vec<Value>> {
    let mut kinds = cluster.matched(set.rules().filter(|it| it.policy.applies(it.rule, here)));
    kinds.retain(|kind| !(options.cluster_wide_resources && kind.namespaced));
    unlisted.0.extend(cluster.unreachable(set).map(|it| format!("{it} does not answer")));
    let progress = Progress::new("kinds listed", kinds.len());
    let mut objects = Vec::new();
    for kind in &kinds {
        match cluster
            .list(kind, |it| it.namespace(&options.namespace).page_size(options.batch_size))
        {
            Ok(listed) => objects.extend(listed),
            Err(error) if options.continue_on_error => unlisted.0.push(format!("{error:#}")),
            Err(error) => return Err(error),
        }
        progress.advance();
    }
    if objects.is_empty() {
        unlisted.check()?;
    }
    if !options.namespace.is_empty() && objects.is_empty() && !options.allow_empty {
        let namespace = ObjectRef {
            api_version: "v1".into(),
            kind: "Namespace".into(),
            name: options.namespace.clone(),
            ..ObjectRef::default()
        };
        // Whoever may not read Namespaces has still listed this one's objects.
        ensure!(!matches!(cluster.find(&namespace), Ok(None)), "{namespace} does not exist");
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
