//! `kanon doctor`: what is wrong with an installation, and how to mend it.

use std::{io::Write, path::Path};

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::{
    checks::{Check, Findings, Format, certificates, controllers, orphans, policies, webhooks},
    world::installation::{self, Installation},
};

const CHECKS: [Check<'_>; 9] = [
    ("controllers", &controllers::check_running),
    ("webhooks", &webhooks::check),
    ("certificates", &certificates::check),
    ("permissions", &controllers::check_permissions),
    ("permissions", &policies::check_permissions),
    ("authors", &policies::check_authors),
    ("policies", &policies::check_status),
    ("orphans", &orphans::check),
    ("differences", &policies::check_differences),
];

#[derive(Args)]
pub struct Options {
    /// The format
    #[arg(short, long, default_value = "text")]
    output: Format,
    #[command(flatten)]
    installation: installation::Options,
}

pub fn run(options: &Options, kubeconfig: Option<&Path>, out: &mut dyn Write) -> Result<u8> {
    let installation = Installation::read(&options.installation, kubeconfig)?;
    let findings = Findings::of(&installation, &CHECKS);
    match options.output {
        Format::Json => writeln!(out, "{:#}", json!({ "findings": findings }))?,
        Format::Text => findings.write(&installation, out)?,
    }
    Ok(findings.exit_code())
}
