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
use cluster::{flags::Posts, object};
use policy_model::{Converter, Dialect, Exception, ObjectRef, OldViolations};

use self::{conversion::Conversion, tests::Tests};
use crate::{
    input::{
        document::Document,
        files, load,
        remote::Remote,
        sources::{Fault, Sources},
    },
    output::{error, manifest, note, warn},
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
    /// The namespace whose exceptions count everywhere, while others are tenants'
    #[arg(long = "exceptionNamespace", alias = "exception-namespace", value_name = "NAMESPACE")]
    exception_namespace: Option<String>,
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
    let (mut exceptions, policies): (Vec<_>, Vec<_>) =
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
    let keeps_all =
        leave_out_tenants(&mut exceptions, dialect, options.exception_namespace.as_deref());
    let conversion = Conversion::of(&converter, dialect, &policies, &exceptions);
    let mut is_whole = faults.is_empty() && keeps_all && conversion.is_whole;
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

/// A tenant's exception must not become part of a policy, where it would count everywhere. Returns
/// whether there was none such.
fn leave_out_tenants(
    exceptions: &mut Vec<Document>,
    dialect: Dialect,
    configured: Option<&str>,
) -> bool {
    let count = exceptions.len();
    exceptions.retain(|Document { value, origin }| {
   let reference = ObjectRef::of(value);
   let namespace = Some(&*reference.namespace).filter(|it| !it.is_empty()).unwrap_or("default");
   let joins_policy = dialect == Dialect::Native || !object::items(value, "/spec/podSecurity").is_empty();
   match configured.filter(|_| joins_policy).map(|it| Exception::is_tenants(namespace, it)) {
     Some(true) => {
        error(format_args!("{origin}: {reference} is left out: it is a tenant's, and would count everywhere"));
        return false;
     }
     None if joins_policy => note(format_args!("{origin}: {reference} will count everywhere; if it is a tenant's, give --exceptionNamespace")),
     _ => {}
   }
   true
 });
    exceptions.len() == count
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
