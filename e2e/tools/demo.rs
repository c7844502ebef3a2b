//! `cargo demo`: Kanon at work in a local cluster, through the commands that a user would type.

mod fleet;

use std::time::Duration;

use e2e::{Kanon, Result, bail, program};

use self::fleet::Fleet;
use crate::script;

#[derive(clap::Args)]
pub struct Options {
    /// Exit after the demonstration, instead of leaving the cluster up until Ctrl-C.
    #[arg(long)]
    once: bool,
    /// Start this many more API servers, and show the one installation serving them instead.
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u8).range(1..=8))]
    guests: Option<u8>,
}

pub fn run(options: &Options) -> Result<()> {
    println!(
        "Building Kanon and starting a local Kubernetes control plane. The first run takes a few minutes."
    );
    let mut kanon = Kanon::start("")?;
    let fleet = options.guests.map(|count| Fleet::start(&kanon, count)).transpose()?;
    match &fleet {
        Some(fleet) => fleet.show(&kanon)?,
        None => script::run(include_str!("demo/home.txt"), || kanon.command("sh"))?,
    }
    let kubeconfig = fleet.as_ref().map_or(kanon.kubeconfig(), |it| &it.kubeconfig).to_owned();
    kanon = kanon.quiet();
    script::heading("The cluster is yours. It has no nodes, so Pods stay Pending.");
    println!("  export KUBECONFIG={}", kubeconfig.display());
    println!("  {} get clusterpolicies", program("kubectl")?.display());
    if options.once {
        println!("Stopping it now, because of --once.");
        return Ok(());
    }
    println!("Ctrl-C stops it and removes its files.");
    loop {
        std::thread::sleep(Duration::from_secs(2));
        if let Err(error) = kanon.check_alive() {
            bail!(
                "{error}\n{}",
                e2e::Component::ALL.map(|component| kanon.logs(component)).concat()
            );
        }
    }
}
