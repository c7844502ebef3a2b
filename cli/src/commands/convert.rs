//! `kanon convert`: rewrites policies as ValidatingPolicies, or as Kubernetes' own policies.

mod conversion;
mod data;
mod folder;
mod rows;
mod tests;
mod trial;
mod values;

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use cluster::flags::Posts;
use policy_model::{Converter, Dialect, OldViolations};

use self::{conversion::Conversion, tests::Tests};
use crate::{
    input::{
        files, load,
        remote::Remote,
        sources::{Fault, Sources},
    },
    output::{error, manifest, warn},
    world::{definitions::Definitions, live::Cluster},
};

#[derive(Args)]
pub struct Options {
    /// Policies and exceptions: files, folders, git URLs, or - for standard input
    #[arg(required = true, value_name = "POLICY")]
    paths: Vec<String>,
    /// What to write
    #[arg(long)]
    to: Target,
    /// Denies an update that keeps an old violation, even where the rule excuses it
    #[arg(long)]
    no_existing_violations: bool,
    /// Converts the tests too: those beside or beneath the policies, or those in these paths
    #[arg(long, value_name = "PATH", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    tests: Option<Vec<PathBuf>>,
    /// The folder for the tests, with their policies and resources; no file is replaced
    #[arg(short, long, value_name = "FOLDER", default_value = "converted", requires = "tests")]
    output: PathBuf,
    /// CustomResourceDefinitions, beside those among the policies
    #[arg(long, alias = "crd-path", value_name = "PATH", value_delimiter = ',')]
    crd_paths: Vec<PathBuf>,
    /// Takes kinds and schemas from a cluster
    #[arg(short, long)]
    cluster: bool,
    /// The kubeconfig context
    #[arg(long, requires = "cluster")]
    context: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Target {
    /// ValidatingPolicies
    Cel,
    /// ValidatingAdmissionPolicies and their bindings
    Native,
}

pub fn run(options: &Options, kubeconfig: Option<&Path>, out: &mut dyn Write) -> Result<u8> {
    let mut remote = Remote::new(None, None, None);
    let paths = remote.resolve(&options.paths)?;
    let Sources { policies, mut definitions, faults, others, .. } =
        Sources::of(&options.paths, &paths, Some("if it holds CRDs, give it to --crd-paths"))?;
    faults.iter().for_each(report);
    others.iter().for_each(|it| warn(format_args!("{it}: not a policy, so it is left out")));
    let (exceptions, policies): (Vec<_>, Vec<_>) =
        policies.into_iter().partition(|it| load::is_exception(&it.value));
    ensure!(
        !policies.is_empty() || !faults.is_empty(),
        "there are only exceptions; give the policies that they name too"
    );

    definitions.extend(load::resources(files::read_all(&options.crd_paths)?)?);
    let connect = || Cluster::connect(kubeconfig, options.context.as_deref(), Posts::None);
    let cluster = options.cluster.then(connect).transpose()?;
    let lookups = Definitions::new(definitions, cluster.as_ref());
    let dialect = match options.to {
        Target::Cel => Dialect::Cel,
        Target::Native => Dialect::Native,
    };
    let old_violations = match options.no_existing_violations {
        true => OldViolations::Denied,
        false => OldViolations::Excused,
    };
    let converter = Converter::new(&lookups, dialect, old_violations);
    let conversion = Conversion::of(&converter, &policies, &exceptions);
    let mut is_whole = faults.is_empty() && conversion.is_whole;
    if let Some(named) = &options.tests {
        let found = match named.is_empty() {
            true => tests::beside(&paths)?,
            false => tests::within(named)?,
        };
        is_whole &= Tests::new(&converter, &conversion)?.convert(&found, &options.output)?;
    }
    out.write_all(manifest::write(conversion.documents())?.as_bytes())?;
    Ok((!is_whole).into())
}

fn report(fault: &Fault) {
    match fault {
        Fault::Unreadable(unreadable) => error(unreadable),
        Fault::UnknownKind { document, key, message, help } => {
            let place = document.origin.find(&[key.to_string()], &[]);
            let help = help.as_ref().map(|it| format!("; {it}")).unwrap_or_default();
            error(format_args!("{place}: {message}{help}"));
        }
    }
}
