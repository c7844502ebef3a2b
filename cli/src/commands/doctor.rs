//! `kanon doctor`: what is wrong with an installation, and how to mend it.

use std::{io::Write, path::Path};

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::{
    checks::{
        Check, Findings, Format, certificates, controllers, guests, orphans, policies, webhooks,
    },
    world::{
        guests::Choice,
        installation::{self, Installation},
    },
};

const CHECKS: [Check<'_>; 10] = [
    ("controllers", &controllers::check_running),
    ("webhooks", &webhooks::check),
    ("certificates", &certificates::check),
    ("permissions", &controllers::check_permissions),
    ("permissions", &policies::check_permissions),
    ("authors", &policies::check_authors),
    ("policies", &policies::check_status),
    ("orphans", &orphans::check),
    ("differences", &policies::check_differences),
    ("guests", &guests::check_health),
];
const CHECKS_OF_GUEST: [Check<'_>; 8] = [
    ("controllers", &controllers::check_running),
    ("guests", &guests::check_health),
    ("webhooks", &guests::check_webhooks),
    ("certificates", &certificates::check),
    ("permissions", &guests::check_permissions),
    ("policies", &policies::check_status),
    ("policies", &guests::check_status),
    ("orphans", &orphans::check),
];

#[derive(Args)]
pub struct Options {
    /// The format
    #[arg(short, long, default_value = "text")]
    output: Format,
    #[command(flatten)]
    installation: installation::Options,
    #[command(flatten)]
    guest: Choice,
}

pub fn run(options: &Options, kubeconfig: Option<&Path>, out: &mut dyn Write) -> Result<u8> {
    let installation = Installation::read(&options.installation, &options.guest, kubeconfig)?;
    let checks = if installation.guest().is_some() { &CHECKS_OF_GUEST[..] } else { &CHECKS };
    let findings = Findings::of(&installation, checks);
    match options.output {
        Format::Json => writeln!(out, "{:#}", json!({ "findings": findings }))?,
        Format::Text => findings.write(&installation, out)?,
    }
    Ok(findings.exit_code())
}
