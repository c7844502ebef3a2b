//! The flags of `kanon apply`, which are Kyverno's.

use std::path::PathBuf;

use clap::Args;

use crate::{
    judge::Audit,
    output::{Colour, findings::Format},
};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    pub inputs: crate::judge::inputs::Options,

    /// Writes mutated and generated objects to a .yaml file or a folder
    #[arg(short, long, value_name = "PATH", help_heading = "Output")]
    pub output: Option<PathBuf>,
    /// Prints only mutated and generated objects, for piping to kubectl
    #[arg(short = 'i', long, help_heading = "Output")]
    pub stdin: bool,
    /// Prints the results as a report
    #[arg(short, long, help_heading = "Output")]
    pub policy_report: bool,
    /// The format; with any but text, standard output holds that document alone
    #[arg(long, default_value = "text", help_heading = "Output")]
    pub output_format: Format,
    /// Prints the results as a table
    #[arg(short, long, help_heading = "Output")]
    pub table: bool,
    /// Adds messages to the table
    #[arg(long, help_heading = "Output")]
    pub detailed_results: bool,
    /// Prints a PolicyException for each violation
    #[arg(long, help_heading = "Output")]
    pub generate_exceptions: bool,
    /// How long those exceptions last
    #[arg(long, default_value = "720h", value_parser = crate::judge::excuses::ttl, help_heading = "Output")]
    pub generated_exception_ttl: String,
    /// Prints no colour, even on a terminal
    #[arg(long, help_heading = "Output")]
    remove_color: bool,

    /// Counts a failure of an Audit rule as a warning
    #[arg(long, help_heading = "Exit code")]
    audit_warn: bool,
    /// The exit code if there are warnings, but no failures or errors
    #[arg(long, default_value_t = 0, help_heading = "Exit code")]
    pub warn_exit_code: u8,
    /// Uses that code also if nothing passed
    #[arg(long, help_heading = "Exit code")]
    pub warn_no_pass: bool,
}

impl Options {
    pub fn audit(&self) -> Audit {
        if self.audit_warn { Audit::Warns } else { Audit::Fails }
    }

    pub fn colour(&self) -> Colour {
        if self.remove_color { Colour::Never } else { Colour::Auto }
    }

    /// Whether standard output is for people rather than for a program.
    pub fn narrates(&self) -> bool {
        !(self.stdin || self.prints_objects()) && self.output_format == Format::Text
    }

    /// Whether the results come as Kubernetes objects.
    pub fn prints_objects(&self) -> bool {
        self.policy_report || self.generate_exceptions
    }
}
