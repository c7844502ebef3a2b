//! `kanon lint`: what makes a policy do other than it says.

mod finding;
mod report;

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::Result;
use clap::Args;
use cluster::flags::Posts;
use policy_model::{Linter, ObjectRef, Policy, PolicyKind};

use self::{finding::Found, report::Report};
use crate::{
    input::{files, load, remote::Remote, sources::Sources},
    output::{Progress, findings::Format},
    world::{definitions::Definitions, live::Cluster},
};

#[derive(Args)]
pub struct Options {
    /// Policies and exceptions: files, folders, git URLs, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
    /// CustomResourceDefinitions, beside those among the policies
    #[arg(long, alias = "crd-path", value_name = "PATH", value_delimiter = ',')]
    crd_paths: Vec<PathBuf>,
    /// Takes kinds and schemas from a cluster, and the policies that exceptions may name
    #[arg(short, long)]
    cluster: bool,
    /// The kubeconfig context
    #[arg(long, requires = "cluster")]
    context: Option<String>,
    /// Exits with 1 on a warning too
    #[arg(long)]
    strict: bool,
    /// Accepts paths that hold no policy
    #[arg(long)]
    allow_empty: bool,
    /// The format; with any but text, standard output holds that document alone
    #[arg(short, long, default_value = "text")]
    output_format: Format,
}

pub fn run(options: &Options, kubeconfig: Option<&Path>, out: &mut dyn Write) -> Result<u8> {
    let mut remote = Remote::new(None, None, None);
    let paths = remote.resolve(&options.paths)?;
    let if_empty = (!options.allow_empty).then_some("--allow-empty accepts that");
    let Sources { mut policies, mut definitions, faults, .. } =
        Sources::of(&options.paths, &paths, if_empty)?;
    let mut found: Vec<_> = faults.into_iter().map(Found::from).collect();
    definitions.extend(load::resources(files::read_all(&options.crd_paths)?)?);
    let connect = || Cluster::connect(kubeconfig, options.context.as_deref(), Posts::None);
    let cluster = options.cluster.then(connect).transpose()?;
    let lookups = Definitions::new(definitions, cluster.as_ref());
    let mut linter = Linter::new(&lookups);
    if let Some(cluster) =
        cluster.as_ref().filter(|_| policies.iter().any(|it| load::is_exception(&it.value)))
    {
        let stored = cluster.stored(PolicyKind::ALL)?;
        linter.know(stored.iter().filter_map(|it| Some(Policy::compile_stored(it).ok()?.into())));
    }

    policies.sort_by_key(|it| load::is_exception(&it.value));
    let progress = Progress::new("policies", policies.len());
    let mut clean = Vec::new();
    for document in &policies {
        let diagnostics = linter.check(&document.value);
        clean.extend(
            diagnostics.is_empty().then(|| (ObjectRef::of(&document.value), &document.origin)),
        );
        found.extend(diagnostics.iter().map(|it| Found::of(document, it)));
        progress.advance();
    }
    drop(progress);
    found.sort_by_cached_key(|it| (it.location.file.clone(), it.location.line, it.column()));

    let report = Report { found, clean, checked: policies.len(), strict: options.strict };
    match options.output_format {
        Format::Text => report.write(out)?,
        format => format.write(&report, out)?,
    }
    Ok(report.fails().into())
}
