//! `cargo perf`: Kanon's speed and memory, beside what it is compared with.

mod chart;
mod controllers;
mod crowd;
mod figure;
mod files;
mod guests;
mod latency;
mod lint;
mod neighbour;
mod peer;
mod reviews;
mod rig;
mod workload;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use e2e::Result;

use crate::workload::Library;

// The peers must have the webhook's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(bin_name = "cargo perf")]
struct Options {
    /// What to measure [default: everything].
    parts: Vec<Part>,
    /// A checkout of Kyverno's policy library.
    #[arg(long, value_name = "DIR", default_value = "../shared/suites/library")]
    library: PathBuf,
    /// Draws the CPU per review as SVG.
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Measures only Pod creation, beside that with another build of the webhook.
    #[arg(long, value_name = "FILE", conflicts_with = "parts")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    peer: peer::Options,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Pod creation through the API server.
    Latency,
    /// The same with and without native twins.
    Twins,
    /// The webhook's CPU and memory.
    Reviews,
    /// `kanon apply`.
    Files,
    /// `kanon lint` on the whole library.
    Lint,
    /// The other controllers, up to 10,000 objects.
    Controllers,
    /// The reports controller with 50,000 Pods.
    Large,
    /// All controllers with 5,000 namespaces, 4,000 Policies, 20,000 Pods and 300 large Secrets.
    Crowd,
    /// Pod creation beside a tenant whose policies are costly.
    Neighbour,
    /// All controllers with 100 guests.
    Guests,
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(address) = options.peer.serve {
        return peer::serve(address, &options.peer);
    }
    let library = Library::read(&options.library)?;
    let parts = if options.parts.is_empty() { Part::value_variants() } else { &options.parts };
    figure::heading();
    if let Some(baseline) = &options.baseline {
        return latency::compare(&library, &std::path::absolute(baseline)?);
    }
    for part in parts {
        match part {
            Part::Latency => latency::measure(&library)?,
            Part::Twins => latency::measure_twins(&library)?,
            Part::Reviews => {
                let bars = reviews::measure(&library)?;
                if let Some(file) = &options.chart {
                    std::fs::write(file, chart::draw("CPU per review, in microseconds", &bars))?;
                }
            }
            Part::Files => files::measure(&library)?,
            Part::Lint => lint::measure(&options.library)?,
            Part::Controllers => controllers::measure(&library)?,
            Part::Crowd => crowd::measure(&library)?,
            Part::Neighbour => neighbour::measure(&library)?,
            Part::Guests => guests::measure(&library)?,
            Part::Large => controllers::measure_large(&library)?,
        }
    }
    Ok(())
}
