//! A reader's terminal: it has `kubectl`, and gets `kanon` and a cluster from the pages' commands.

use std::os::unix::fs::symlink;
use std::path::Path;

use e2e::*;

use super::blocks::{Step, steps};
use super::demo::Demo;

const DENIAL: &str = "denied the request";

pub struct Terminal {
    group: ProcessGroup,
    demo: Option<Demo>,
}

impl Terminal {
    pub fn new() -> Result<Self> {
        let group = ProcessGroup::new()?;
        symlink(program("kubectl")?, group.dir().join("kubectl"))?;
        Ok(Self { group, demo: None })
    }

    /// Runs a page's commands in a folder.
    pub fn follow(&mut self, page: &str, dir: &Path) -> Result<()> {
        let steps = steps(&read(project(page))?).with_context(|| page.to_owned())?;
        ensure!(!steps.is_empty(), "{page} has no commands");
        for step in steps {
            let done = match step.command.strip_prefix("cargo ") {
                Some(arguments) if step.shown.is_none() => self.cargo(arguments),
                // Reports and statuses follow a moment after the change, so a reader looks again.
                _ if step.command.starts_with("kubectl get ") => {
                    eventually(|| self.run(&step, dir))
                }
                // A policy that was deleted a moment ago may still be the first to deny.
                _ if step.shown.as_ref().is_some_and(|it| it.contains(DENIAL)) => {
                    eventually(|| {
                        self.run(&step, dir)
                            .inspect_err(|it| assert_contains(it.to_string(), DENIAL))
                    })
                }
                _ => self.run(&step, dir),
            };
            done.with_context(|| format!("{page}: {}", step.command))?;
        }
        Ok(())
    }

    pub fn close(self) -> Result<()> {
        self.demo.context("no page starts the demo")?.stop()
    }

    /// A command whose output is shown must print just that. Any other must succeed.
    fn run(&self, step: &Step, dir: &Path) -> Result<()> {
        let own = self.group.dir();
        let kubeconfig = self.demo.as_ref().map_or(Path::new("/dev/null"), |it| &it.kubeconfig);
        let mut shell = self.group.command("sh");
        shell.args(["-c", &format!("exec 2>&1\n{}", step.command)]).current_dir(dir);
        shell.env("PATH", format!("{}:{}", own.display(), std::env::var("PATH")?));
        let done = shell.env("KUBECONFIG", kubeconfig).env("KUBECACHEDIR", own).output()?;
        let printed = String::from_utf8(done.stdout)?;
        match &step.shown {
            Some(shown) => ensure!(trimmed(&printed) == trimmed(shown), "it printed:\n{printed}"),
            None => ensure!(done.status.success(), "{}:\n{printed}", done.status),
        }
        Ok(())
    }

    /// Cargo cannot run as typed within its own test run, where it would build everything again.
    fn cargo(&mut self, arguments: &str) -> Result<()> {
        match arguments {
            "demo" if self.demo.is_some() => {}
            "demo" => self.demo = Some(Demo::start(&self.group)?),
            "test --workspace" => {
                assert_contains(read(project(".ci/run"))?, "step cargo test --workspace --locked");
            }
            "install --locked --path cli" => self.install_command_line()?,
            _ => bail!("no test runs this command"),
        }
        Ok(())
    }

    /// Installs the workspace's build of the binaries that cargo finds in `cli`.
    fn install_command_line(&self) -> Result<()> {
        let metadata = output(cargo().args(["metadata", "--no-deps", "--format-version=1"]), "")?;
        let metadata: Value = serde_json::from_str(&metadata)?;
        let manifest = json!(project("cli/Cargo.toml"));
        let mut packages = metadata["packages"].as_array().unwrap().iter();
        let package = packages.find(|it| it["manifest_path"] == manifest).context("no package")?;
        let targets = package["targets"].as_array().unwrap().iter();
        for name in targets.filter(|it| it["kind"][0] == "bin").map(|it| text(it, "/name")) {
            let link = self.group.dir().join(name);
            if !link.exists() {
                symlink(binary(name)?, link)?;
            }
        }
        Ok(())
    }
}

/// Without the blanks that Markdown does not show: at the ends of lines, and around the whole.
fn trimmed(text: &str) -> Vec<&str> {
    text.trim_matches('\n').lines().map(str::trim_end).collect()
}
