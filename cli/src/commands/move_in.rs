//! `kanon move-in`: what a move from Kyverno would change, and the steps that it takes.

mod definitions;
mod dormant;
mod prepare;
mod release;
mod steps;
mod values;

use std::{io::Write, path::Path};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;

use self::release::Release;
use crate::{
    checks::{Findings, Format, policies},
    world::installation::{self, Installation},
};

#[derive(Args)]
pub struct Options {
    /// Save the policies and the release's values in the current folder, and mark the CRDs as kept
    #[arg(long)]
    prepare: bool,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: Format,
    #[command(flatten)]
    installation: installation::Options,
}

pub fn run(options: &Options, kubeconfig: Option<&Path>, out: &mut dyn Write) -> Result<u8> {
    let installation = Installation::read(&options.installation, &Default::default(), kubeconfig)?;
    let webhook = installation.controller("admission").with_context(|| {
        let namespace = &installation.namespace;
        format!("the namespace {namespace} has no admission controller; name Kyverno's with --installed-in")
    })?;
    ensure!(
        !webhook.image().contains("kanon-webhook"),
        "Kanon has moved in already; try kanon doctor"
    );
    let release = Release::of(&installation, webhook)?;
    let crds = definitions::list(&installation)?;
    let findings = Findings::of(
        &installation,
        &[
            ("differences", &policies::check_differences),
            ("differences", &|it, findings| dormant::check(it, webhook, findings)),
            ("exceptions", &policies::check_exceptions),
            ("authors", &policies::check_authors),
            ("permissions", &policies::check_permissions),
            ("crds", &|it, findings| definitions::check(it, &crds, findings)),
            ("values", &|_, findings| values::check(release.own_values(), findings)),
        ],
    );
    if options.prepare {
        prepare::run(&installation, &release, &crds)?;
    }
    let target = steps::Target { kubeconfig, context: options.installation.context.as_deref() };
    let steps = steps::of(&installation, &release, &target, options.prepare)?;
    match options.output {
        Format::Json => writeln!(out, "{:#}", json!({ "findings": findings, "steps": steps }))?,
        Format::Text => {
            findings.write(&installation, out)?;
            for (number, step) in (1..).zip(&steps) {
                writeln!(out, "\n{number}. {}", step.what)?;
                step.command.iter().try_for_each(|command| writeln!(out, "   {command}"))?;
            }
        }
    }
    // The steps go on after a preparation that has worked.
    Ok(if options.prepare { 0 } else { findings.exit_code() })
}
