//! `kanon clusters`: the guests of an installation.

mod account;
mod add;
mod kubeconfig;
mod rights;

use std::{io::Write, path::Path};

use anyhow::Result;
use clap::{Args, Subcommand};
use cluster::flags::Posts;
use serde_json::json;

use crate::{
    checks::Format,
    output::{Colour, Table},
    world::{guests::Guest, installation, live::Cluster},
};

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    /// The format of the list
    #[arg(short, long, default_value = "text")]
    output: Format,
    /// The kubeconfig context of the home cluster
    #[arg(long, global = true)]
    context: Option<String>,
    /// The namespace of Kanon
    #[arg(long, global = true, default_value = "kyverno", value_name = "NAMESPACE")]
    installed_in: String,
}

#[derive(Subcommand)]
enum Command {
    /// Makes an account in a cluster, and at home the Secret that makes that cluster a guest
    Add(add::Options),
}

pub fn run(options: &Options, kubeconfig: Option<&Path>, out: &mut dyn Write) -> Result<()> {
    let home = Cluster::connect(kubeconfig, options.context.as_deref(), Posts::None)?;
    let namespace = &options.installed_in;
    if let Some(Command::Add(addition)) = &options.command {
        let deployments = installation::deployments(&home, namespace)?;
        let home = add::Home { cluster: &home, namespace, deployments };
        return add::run(addition, &home, kubeconfig, out);
    }
    let guests = Guest::all(&home, namespace)?;
    match options.output {
        Format::Json => writeln!(out, "{:#}", json!({ "clusters": guests }))?,
        Format::Text if guests.is_empty() => {
            writeln!(out, "The namespace {namespace} has no guests.")?
        }
        Format::Text => {
            let header = vec!["NAME", "HEALTH", "POLICIES", "LABELS", "REASON"];
            Table { header, rows: guests.iter().map(row).collect() }.write(Colour::Auto, out)?
        }
    }
    Ok(())
}

fn row(guest: &Guest) -> Vec<String> {
    let labels = guest.labels.iter().filter(|(key, _)| *key != policy_model::Cluster::LABEL);
    vec![
        guest.name.clone(),
        guest.health.to_string(),
        guest.policies.map(|it| it.to_string()).unwrap_or_default(),
        labels.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(","),
        guest.reason.clone().unwrap_or_default(),
    ]
}
