//! `kanon create test`.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Write,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use policy_model::{ObjectRef, PolicySet, Verdict};
use serde_json::{Value, json};

use super::Destination;
use crate::{
    input::values::names_rule,
    judge::{Audit, Effect, Judge, Judgement, RuleResult, manifest::Manifest},
    output::{to_yaml, warn},
};

#[derive(Args)]
pub struct Options {
    /// Files or folders
    #[arg(required = true, value_name = "POLICY")]
    policies: Vec<PathBuf>,
    /// The files or folders of the resources
    #[arg(
        short,
        long,
        alias = "resources",
        required = true,
        value_name = "PATH",
        value_delimiter = ','
    )]
    resource: Vec<PathBuf>,
    /// PolicyExceptions
    #[arg(short, long, alias = "exceptions", value_name = "PATH", value_delimiter = ',')]
    exception: Vec<PathBuf>,
    /// The objects that mutate-existing rules may change
    #[arg(long, value_name = "PATH", value_delimiter = ',')]
    target_resource: Vec<PathBuf>,
    /// The parameters of admission policies
    #[arg(long, value_name = "PATH", value_delimiter = ',')]
    parameter_resource: Vec<PathBuf>,
    /// A Values file
    #[arg(short = 'f', long, alias = "values", value_name = "FILE")]
    values_file: Option<PathBuf>,
    /// A UserInfo file
    #[arg(short, long, value_name = "FILE")]
    userinfo: Option<PathBuf>,
    /// A Context file, with objects that rules may look up
    #[arg(long, value_name = "FILE")]
    context_file: Option<PathBuf>,
    /// The test's name; by default that of the first policy
    #[arg(short, long)]
    name: Option<String>,
    #[command(flatten)]
    destination: Destination,
}

/// The resources of one kind for which one rule gives one result, and the objects that it writes.
#[derive(Default)]
struct Group<'j> {
    subjects: Vec<&'j ObjectRef>,
    patched: Vec<&'j Value>,
    generated: Vec<&'j Value>,
}

/// By policy, rule, kind and result.
type Groups<'j> = BTreeMap<(String, &'j str, &'j str, &'static str), Group<'j>>;

pub fn run(options: &Options, out: &mut dyn Write) -> Result<()> {
    let folder = resolved(options.destination.folder())?;
    for resources in
        options.resource.iter().chain(&options.target_resource).filter(|it| it.is_dir())
    {
        ensure!(
            !folder.starts_with(resources.canonicalize()?),
            "the test would lie among its own resources in {}: name their files, or give --output",
            resources.display()
        );
    }
    // It is loaded as `kanon test` will load it, so that the results are the same.
    let manifest: Manifest = serde_json::from_value(inputs(options, Path::new("."))?)?;
    let loaded = manifest.load(Path::new("."))?;
    let set = loaded.policies.to_set(&loaded.world.values.cluster);
    loaded.policies.left_out(&loaded.world.values.cluster).for_each(crate::output::note);
    let first = set.policies().first().context("there is no policy among the files")?;
    let judge = Judge { set: &set, world: &loaded.world, operation: None, traced: false };
    let judgements = judge.judge_all(loaded.subjects)?;
    let mut groups = group(&judgements);
    ensure!(!groups.is_empty(), "no rule applies to any of the {} resource(s)", judgements.len());

    add_unmatched(&mut groups, &set, &judgements);

    let known: Vec<_> = judgements.iter().map(|it| &it.subject).chain(&loaded.targets).collect();
    let mut beside = Vec::new();
    let mut results = Vec::new();
    for ((policy, rule, kind, result), Group { subjects, patched, generated }) in groups {
        let mut fields =
            vec![("policy", json!(policy)), ("rule", json!(rule)), ("kind", json!(kind))];
        fields.extend([names(&subjects, &known), ("result", json!(result))]);
        for (field, objects) in [("patchedResources", patched), ("generatedResource", generated)] {
            if !objects.is_empty() {
                let stem =
                    [&policy, rule, kind].map(plan::label_value).join("-").replace("--", "-");
                let mut name = format!("expected/{}.yaml", stem.to_lowercase());
                if beside.iter().any(|(taken, _)| *taken == name) {
                    name = name.replace(".yaml", &format!("-{}.yaml", beside.len()));
                }
                fields.push((field, json!(name)));
                beside.push((
                    name,
                    objects.iter().map(to_yaml).collect::<Result<Vec<_>>>()?.join("---\n"),
                ));
            }
        }
        results.push(fields.into_iter().filter(|(_, it)| it != "").collect::<Value>());
    }
    let name = options.name.as_deref().unwrap_or(first.name());
    let head = json!({"apiVersion": "cli.kyverno.io/v1alpha1", "kind": "Test", "metadata": {"name": name, "annotations": {Manifest::EXACT: "true"}}});
    let parts = [head, inputs(options, options.destination.folder())?, json!({"results": results})];
    let text = parts.iter().map(to_yaml).collect::<Result<_>>()?;
    options.destination.write(text, beside, out)
}

/// The fields of a test that name files, as seen from a folder.
fn inputs(options: &Options, folder: &Path) -> Result<Value> {
    let folder = resolved(folder)?;
    let name = |file: &PathBuf| {
        let whole =
            file.canonicalize().with_context(|| format!("cannot read {}", file.display()))?;
        let relative = pathdiff::diff_paths(&whole, &folder).unwrap_or(whole);
        let relative = relative.to_string_lossy().replace(path::MAIN_SEPARATOR, "/");
        anyhow::Ok(json!(if relative.is_empty() { "." } else { &relative }))
    };
    let lists = [
        ("policies", &options.policies),
        ("resources", &options.resource),
        ("exceptions", &options.exception),
        ("targetResources", &options.target_resource),
        ("paramResources", &options.parameter_resource),
    ];
    let single = [
        ("variables", &options.values_file),
        ("userinfo", &options.userinfo),
        ("context", &options.context_file),
    ];
    let lists = lists.into_iter().filter(|(_, files)| !files.is_empty());
    let lists =
        lists.map(|(field, files)| Ok((field, files.iter().map(name).collect::<Result<Value>>()?)));
    let single = single
        .into_iter()
        .filter_map(|(field, file)| Some(name(file.as_ref()?).map(|it| (field, it))));
    lists.chain(single).collect()
}

fn group<'j>(judgements: &'j [Judgement<'_>]) -> Groups<'j> {
    let mut groups = Groups::new();
    for Judgement { subject, results, .. } in judgements {
        let mut by_rule = BTreeMap::<_, Vec<&RuleResult<'_>>>::new();
        for result in results {
            by_rule.entry((result.policy.key(), result.rule.name())).or_default().push(result);
        }
        for ((policy, rule), results) in by_rule {
            let statuses: BTreeSet<_> = results.iter().map(|it| it.status(Audit::Fails)).collect();
            let (Some(status), 1) = (statuses.first(), statuses.len()) else {
                warn(format_args!(
                    "{policy}/{rule} gives several results for {subject}, so none is expected"
                ));
                continue;
            };
            let group = groups.entry((policy, rule, &subject.kind, status)).or_default();
            group.subjects.push(subject);
            for result in results.iter().filter(|it| it.verdict == Verdict::Pass) {
                let is_generated = matches!(result.effect, Effect::Generated(_));
                let objects = if is_generated { &mut group.generated } else { &mut group.patched };
                objects.extend(result.effect.objects());
            }
        }
    }
    groups
}

/// Expects `skip` where a rule does not match, so that the test fails once it does.
fn add_unmatched<'j>(groups: &mut Groups<'j>, set: &'j PolicySet, judgements: &'j [Judgement<'_>]) {
    let all = judgements.iter().flat_map(|it| &it.results);
    let targets = all
        .filter(|it| matches!(it.effect, Effect::Target { .. }))
        .flat_map(|it| it.effect.objects());
    let targets: BTreeSet<_> = targets.map(ObjectRef::of).collect();
    for Judgement { subject, results, .. } in
        judgements.iter().filter(|it| !targets.contains(&it.subject))
    {
        let rules = set.rules().filter(|it| !it.rule.is_autogen());
        let names: BTreeSet<_> = rules.map(|it| (it.policy.key(), it.rule.name())).collect();
        for (policy, rule) in names {
            let is_its = |it: &RuleResult<'_>| {
                it.policy.key() == policy
                    && (rule.is_empty() || it.rule.name().is_empty() || names_rule(rule, it.rule))
            };
            if !results.iter().any(is_its) {
                groups
                    .entry((policy, rule, &subject.kind, "skip"))
                    .or_default()
                    .subjects
                    .push(subject);
            }
        }
    }
}

/// The path without links, although its last folders may be still to be made.
fn resolved(folder: &Path) -> Result<PathBuf> {
    let folder = path::absolute(folder)?;
    let found = folder
        .ancestors()
        .find_map(|it| Some(it.canonicalize().ok()?.join(folder.strip_prefix(it).ok()?)));
    found.with_context(|| format!("cannot read {}", folder.display()))
}

/// The field that names these resources and no other of those that are known.
fn names(subjects: &[&ObjectRef], known: &[&ObjectRef]) -> (&'static str, Value) {
    let shares_name = |own: &&ObjectRef| {
        let alike = |it: &&&ObjectRef| {
            it.name == own.name
                && (it.namespace == own.namespace
                    || it.namespace.is_empty()
                    || own.namespace.is_empty())
        };
        known.iter().filter(alike).any(|it| it != own)
    };
    if !subjects.iter().any(shares_name) {
        let name = |it: &&ObjectRef| {
            format!("{}/{}", it.namespace, it.name).trim_start_matches('/').to_owned()
        };
        return ("resources", subjects.iter().map(name).collect());
    }
    let spec = |it: &&ObjectRef| {
        let gvk = it.gvk();
        let fields = [
            ("group", &gvk.group),
            ("version", &gvk.version),
            ("kind", &it.kind),
            ("namespace", &it.namespace),
            ("name", &it.name),
        ];
        fields
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(key, text)| (key, text.as_str()))
            .collect::<Value>()
    };
    ("resourceSpecs", subjects.iter().map(spec).collect())
}
