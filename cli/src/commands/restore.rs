//! `kanon restore`: the saved copies of objects that generate rules have taken over.

use std::{io::Write, path::Path};

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use cluster::{Resource, object};
use plan::{
    Claim, PolicyId,
    copies::{Saved, Stored},
};
use policy_model::{ObjectRef, Policy, document::overlay};
use serde_json::{Value, json};

use crate::{
    output::{Colour, Table, note, to_yaml, warn},
    world::{
        guests::Choice,
        installation::{self, Installation},
    },
};

#[derive(Args)]
pub struct Options {
    /// The copy to put back, by its own name or as [KIND/][NAMESPACE/]NAME of its object; without it, the copies are listed
    #[arg(value_name = "COPY")]
    copy: Option<String>,
    /// Only the copies of this namespace's objects
    #[arg(short, long)]
    namespace: Option<String>,
    /// Prints the list or the saved object in this format, and writes nothing
    #[arg(short, long)]
    output: Option<Format>,
    /// Deletes the copy instead of putting it back
    #[arg(long, requires = "copy", conflicts_with = "output")]
    discard: bool,
    #[command(flatten)]
    installation: installation::Options,
    #[command(flatten)]
    guest: Choice,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Json,
    Yaml,
}

pub fn run(options: &Options, kubeconfig: Option<&Path>, out: &mut dyn Write) -> Result<()> {
    let installation = Installation::read(&options.installation, &options.guest, kubeconfig)?;
    let mut copies = Stored::all(installation.copies(options.namespace.as_deref())?);
    copies.retain(|it| {
        options.namespace.as_ref().is_none_or(|own| *own == it.entry.object.namespace)
    });
    copies.sort_by_key(|it| (it.entry.object.to_string(), saved_at(it).to_owned()));
    let Some(name) = &options.copy else { return list(&copies, options.output, out) };
    let copy = named(&copies, name)?;
    let Stored { entry, parts } = copy;
    let home = &installation.home;
    if options.discard {
        for part in parts {
            let path = Resource::holding(part).path(&installation.namespace, object::name(part));
            home.wait(home.client.delete(&path, part, None))?;
        }
        return Ok(writeln!(out, "{} is discarded", entry.name)?);
    }
    let parts = parts.iter().filter_map(|part| home.find(&ObjectRef::of(part)).transpose());
    let whole = Stored { entry: entry.clone(), parts: parts.collect::<Result<_>>()? };
    let saved = whole
        .object()
        .with_context(|| format!("a part of {} is missing or damaged", entry.name))?;
    match options.output {
        Some(format) => print(&saved, format, out),
        None => {
            put_back(&installation, saved)?;
            Ok(writeln!(out, "{} is restored from {}", entry.object, entry.name)?)
        }
    }
}

fn saved_at(copy: &Stored) -> &str {
    copy.parts.first().map_or("", |it| object::text(it, "/metadata/creationTimestamp"))
}

fn print(value: &Value, format: Format, out: &mut dyn Write) -> Result<()> {
    match format {
        Format::Json => Ok(writeln!(out, "{value:#}")?),
        Format::Yaml => Ok(write!(out, "{}", to_yaml(value)?)?),
    }
}

fn list(copies: &[Stored], format: Option<Format>, out: &mut dyn Write) -> Result<()> {
    if let Some(format) = format {
        let entry = |copy: &Stored| {
            let mut entry = json!(copy.entry);
            overlay(&mut entry, &json!({ "savedAt": saved_at(copy) }));
            entry
        };
        return print(
            &json!({ "copies": copies.iter().map(entry).collect::<Vec<_>>() }),
            format,
            out,
        );
    }
    if copies.is_empty() {
        return Ok(writeln!(out, "There are no saved copies.")?);
    }
    let row = |copy: &Stored| {
        let it = &copy.entry;
        vec![
            it.name.clone(),
            it.object.to_string(),
            it.saved_by.clone(),
            saved_at(copy).into(),
            it.bytes.to_string(),
        ]
    };
    let header = vec!["COPY", "OBJECT", "SAVED BY", "SAVED AT", "BYTES"];
    Ok(Table { header, rows: copies.iter().map(row).collect() }.write(Colour::Auto, out)?)
}

fn named<'c>(copies: &'c [Stored], name: &str) -> Result<&'c Stored> {
    let fits = |copy: &&Stored| {
        let ObjectRef { kind, namespace, name: own, .. } = &copy.entry.object;
        let forms = [
            format!("{kind}/{namespace}/{own}"),
            format!("{kind}/{own}"),
            format!("{namespace}/{own}"),
            own.clone(),
        ];
        copy.entry.name == name || forms.iter().any(|it| it.eq_ignore_ascii_case(name))
    };
    match copies.iter().filter(fits).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        [] => bail!("there is no saved copy of {name}; `kanon restore` lists them"),
        ref several => {
            let names = several
                .iter()
                .map(|it| format!("{} ({}, {})", it.entry.name, it.entry.object, saved_at(it)));
            bail!("{name} may be {}", names.collect::<Vec<_>>().join(" or "))
        }
    }
}

/// What the object holds now is saved in its turn.
fn put_back(installation: &Installation, mut saved: Value) -> Result<()> {
    let cluster = &installation.cluster;
    let target = ObjectRef::of(&saved);
    let client = &cluster.client;
    let catalog = cluster.discovery.current();
    let resource = catalog.by_kind(&target.api_version, &target.kind);
    let resource = resource.with_context(|| {
        format!("{} is not served; --output yaml prints the copy", target.gvk())
    })?;
    let failed = || format!("cannot restore {target}");
    let Some(current) = cluster.find(&target)? else {
        return cluster
            .wait(client.create(&resource.path(&target.namespace, ""), &saved))
            .map(drop)
            .with_context(failed);
    };
    let replaced = Saved::of(&current, "kanon restore", installation.guest());
    let home = &installation.home;
    for part in &replaced.parts {
        match home.wait(
            home.client.create(&Resource::holding(part).path(&installation.namespace, ""), part),
        ) {
            Err(error) if error.code() != 409 => {
                return Err(error).context(format!("cannot save {target} as it is now"));
            }
            _ => {}
        }
    }
    let preconditions =
        json!({ "uid": object::uid(&current), "resourceVersion": object::version(&current) });
    overlay(&mut saved, &json!({ "metadata": preconditions }));
    cluster
        .wait(client.replace(&resource.path(&target.namespace, &target.name), &saved))
        .with_context(failed)?;
    note(format_args!("what it held is saved as {}", replaced.name));
    if let Claim::Ours(owner, _) = Claim::of(&current, installation.key()) {
        let policies = installation
            .policies
            .iter()
            .filter(|it| PolicyId::from(&ObjectRef::of(it)) == owner.rule.policy);
        let synchronizes = |policy: Policy| {
            policy.rules().iter().any(|it| {
                it.name() == owner.rule.rule && it.lifecycle().is_some_and(|it| it.synchronize)
            })
        };
        if policies
            .flat_map(Policy::compile)
            .filter_map(|it| installation.applying(it))
            .any(synchronizes)
        {
            warn(format_args!(
                "{} is still in force, and takes the object over again for as long as it generates it",
                owner.rule
            ));
        }
    }
    Ok(())
}
