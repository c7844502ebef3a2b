//! `kanon compare`: looks for a request that two sets of policies judge differently.

mod given;
mod lookups;
mod report;
mod side;

use std::{
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use cluster::flags::Posts;
use expr::Moment;
use policy_model::{Catalog, Operation};

use self::{
    lookups::Surroundings,
    report::Tally,
    side::{Compared, Side},
};
use crate::{
    derive::{Draft, Search, Space, shrink},
    input::{clusters::Described, files, load, remote::Remote},
    output::Progress,
    world::{definitions::Definitions, live::Cluster},
};

/// The search ends at this many differences, and shrinks each.
const ENOUGH_DIFFERENCES: usize = 4;

#[derive(Args)]
pub struct Options {
    /// Policies with their exceptions and bindings: a file, a folder, a git URL, or - for standard input
    old: String,
    /// Those to compare them with
    new: String,
    /// Resources or AdmissionReviews to try, and to derive others from: files, folders, URLs or -
    #[arg(short, long, alias = "resources", value_name = "PATH", value_delimiter = ',')]
    resource: Vec<String>,
    /// CustomResourceDefinitions, which give the schemas of custom kinds
    #[arg(long, alias = "crd-path", value_name = "PATH", value_delimiter = ',')]
    crd_paths: Vec<PathBuf>,
    /// Takes resources, schemas and look-ups from a cluster, and writes nothing to it
    #[arg(short, long)]
    cluster: bool,
    /// The kubeconfig context
    #[arg(long, requires = "cluster")]
    context: Option<String>,
    /// The namespace whose exceptions count everywhere, while others are tenants'
    #[arg(long = "exceptionNamespace", alias = "exception-namespace")]
    #[arg(default_value = "*", value_name = "NAMESPACE")]
    exception_namespace: String,
    /// How many requests to derive
    #[arg(long, default_value_t = 1000, value_name = "N", value_parser = clap::value_parser!(u32).range(..=1_000_000))]
    count: u32,
    /// Another number gives other requests
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// Tries only requests with these operations
    #[arg(long, value_name = "OPERATION", value_delimiter = ',', value_parser = operation)]
    #[arg(default_value = "CREATE,UPDATE,DELETE,CONNECT")]
    operations: Vec<Operation>,
    /// Compares in a guest with this name and these labels, and not at home
    #[arg(long, value_name = "NAME[,KEY=VALUE...]", value_parser = Described::parse)]
    as_guest: Option<Arc<policy_model::Cluster>>,
    /// Writes each request that was tried, with how OLD judged it, as a line of JSON
    #[arg(long, value_name = "FILE")]
    save_inputs: Option<PathBuf>,
}

fn operation(text: &str) -> Result<Operation> {
    Operation::parse(&text.trim().to_uppercase()).context("not CREATE, UPDATE, DELETE or CONNECT")
}

pub fn run(options: &Options, kubeconfig: Option<&Path>, out: &mut dyn Write) -> Result<u8> {
    let arguments = [&options.old, &options.new].into_iter().chain(&options.resource);
    ensure!(arguments.filter(|it| *it == "-").count() < 2, "only one argument can be -");
    let mut remote = Remote::new(None, None, None);
    let old = Side::load(&options.old, options, &mut remote)?;
    let new = Side::load(&options.new, options, &mut remote)?;
    let sides = [&old, &new];
    ensure!(
        !sides.iter().all(|it| it.is_left_out()),
        "every policy is left out, so nothing was compared"
    );
    let connect = || Cluster::connect(kubeconfig, options.context.as_deref(), Posts::AccessReviews);
    let cluster = options.cluster.then(connect).transpose()?;
    let subjects = given::read(&options.resource, sides, &mut remote)?;
    let mut definitions = load::resources(files::read_all(&options.crd_paths)?)?;
    let objects = subjects.iter().map(|it| &it.object);
    definitions.extend(objects.filter(|it| it["kind"] == "CustomResourceDefinition").cloned());
    let lookups = Definitions::new(definitions.clone(), cluster.as_ref());
    let catalog = Catalog::new(&lookups);

    let mut given = given::requests(subjects, &catalog);
    let stored: Vec<_> = given.iter().map(|(_, request)| request.subject().clone()).collect();
    if let Some(cluster) = &cluster {
        given.extend(given::list(cluster, sides, &catalog)?);
    }
    let mut kinds: Vec<_> = given.iter().map(|(served, _)| served.clone()).collect();
    kinds.sort();
    kinds.dedup();
    let space = Space::new([&old.sources(), &new.sources()], &kinds, &catalog, cluster.is_none());
    let surroundings = Surroundings::new(&space, &catalog, definitions, stored, cluster.as_ref());
    // Both sides see one time and the same random values.
    let moment = Moment::foreseeable();
    let compare =
        |draft: &Draft| Some(Compared::new(space.trial(draft)?, sides, &surroundings, &moment));

    let mut saved = options.save_inputs.as_deref().map(report::create).transpose()?;
    let mut search = Search::new(&space, &options.operations, options.seed);
    let mut tally = Tally::default();
    let mut differences = Vec::new();
    let progress = Progress::new("requests", given.len() + options.count as usize);
    let mut given = given.into_iter().filter_map(|(served, request)| {
        space.adopt(&served, &request, surroundings.namespace(request.home_namespace()))
    });
    while differences.len() < ENOUGH_DIFFERENCES {
        let (draft, count) = match given.next() {
            Some(draft) => (Some(draft), &mut tally.given),
            None if tally.derived < options.count as usize => (search.derive(), &mut tally.derived),
            None => break,
        };
        let Some((compared, draft)) = draft.as_ref().and_then(compare).zip(draft) else { break };
        if options.operations.contains(&draft.operation()) {
            *count += 1;
            tally.add(&compared);
            saved.iter_mut().try_for_each(|file| report::save(&compared, file))?;
            differences.extend(compared.differs().then(|| draft.clone()));
        }
        search.learn(draft, compared.feedback());
        progress.advance();
    }
    drop(progress);
    saved.iter_mut().try_for_each(Write::flush)?;
    ensure!(tally.given + tally.derived > 0, "no request was tried, so nothing was compared");

    let differs = |draft: &Draft| {
        options.operations.contains(&draft.operation())
            && compare(draft).is_some_and(|it| it.differs())
    };
    let shrunk = differences.into_iter().map(|draft| shrink(&space, draft, differs));
    let shrunk = shrunk.filter_map(|draft| Some((compare(&draft)?, draft.size())));
    // A difference that rests on a failed look-up may not be one in a cluster.
    match shrunk.min_by_key(|(compared, size)| (!compared.unavailable.is_empty(), *size)) {
        Some((compared, _)) => report::difference(&compared, &tally, out).map(|()| 1),
        None => report::agreement(&tally, sides, out).map(|()| 0),
    }
}
