//! `kanon create`: writes tests and exceptions.

mod exception;
mod test;

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};

use crate::output::note;

#[derive(Subcommand)]
pub enum Command {
    /// Writes a test that expects today's results, and the objects that rules write into expected/ beside it
    Test(Box<test::Options>),
    /// Writes the exceptions for today's violations, or with --policy-rules one as described
    Exception(Box<exception::Options>),
}

#[derive(Args)]
struct Destination {
    /// The file to write, in place of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replaces files that exist
    #[arg(long)]
    force: bool,
}

pub fn run(command: &Command, kubeconfig: Option<&Path>, out: &mut dyn Write) -> Result<()> {
    match command {
        Command::Test(options) => test::run(options, out),
        Command::Exception(options) => exception::run(options, kubeconfig, out),
    }
}

impl Destination {
    /// The folder from which what is written names other files.
    fn folder(&self) -> &Path {
        let parent = self.output.as_deref().and_then(Path::parent);
        parent.filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    /// Writes the text, and the files beside it that it names. If one would be lost, none is written.
    fn write(
        &self,
        text: String,
        beside: Vec<(String, String)>,
        out: &mut dyn Write,
    ) -> Result<()> {
        let beside = beside.into_iter().map(|(name, text)| (self.folder().join(name), text));
        let files: Vec<_> =
            beside.chain(self.output.clone().map(|it| (it, text.clone()))).collect();
        for (file, text) in &files {
            let is_free = fs::read(file).map_or(!file.exists(), |stored| stored == text.as_bytes());
            ensure!(is_free || self.force, "{} exists; --force replaces it", file.display());
        }
        for (file, text) in files {
            let written = fs::create_dir_all(file.parent().unwrap_or(&file))
                .and_then(|()| fs::write(&file, text));
            written.with_context(|| format!("cannot write {}", file.display()))?;
            note(format_args!("wrote {}", file.display()));
        }
        if self.output.is_none() {
            write!(out, "{text}")?;
        }
        Ok(())
    }
}
