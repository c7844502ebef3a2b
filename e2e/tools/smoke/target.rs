//! The cluster under test, of which only a kubeconfig is known.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use e2e::{NAMESPACE, Result, output, program, project};

/// The cluster's other Pods must not depend on a webhook that is being tried out.
const OWN_NAMESPACE_ONLY: &str = r"--set=config.webhooks.namespaceSelector.matchLabels.kubernetes\.io/metadata\.name=kanon-smoke";

pub struct Target {
    pub kubeconfig: PathBuf,
    chart: PathBuf,
    /// Flags for Helm.
    values: Vec<String>,
}

impl Target {
    pub fn new(kubeconfig: &Path, chart: &Path, values: Vec<String>) -> Result<Self> {
        // kubectl takes a file that is missing for an empty one, and then tries localhost.
        e2e::read(kubeconfig)?;
        Ok(Self { kubeconfig: std::path::absolute(kubeconfig)?, chart: chart.into(), values })
    }

    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env("KUBECONFIG", &self.kubeconfig).current_dir(project("e2e/tools/smoke"));
        command
    }

    pub fn kubectl(&self, arguments: &[&str]) -> Result<String> {
        self.kubectl_with_input(arguments, "")
    }

    pub fn kubectl_with_input(&self, arguments: &[&str], input: &str) -> Result<String> {
        output(self.command(&program("kubectl")?).args(arguments), input)
    }

    pub fn helm(&self, arguments: &[&str]) -> Result<String> {
        output(self.command(&program("helm")?).args(["--namespace", NAMESPACE]).args(arguments), "")
    }

    /// Installs or upgrades the release, and waits for its Pods.
    pub fn deploy(&self, verb: &str, flags: &[String]) -> Result<()> {
        let chart = self.chart.to_string_lossy();
        let mut arguments = vec![verb, "kyverno", &chart, "--wait", OWN_NAMESPACE_ONLY];
        arguments.extend(self.values.iter().chain(flags).map(String::as_str));
        println!("$ helm {}", arguments.join(" "));
        let start = Instant::now();
        self.helm(&arguments)?;
        println!("  done in {} s", start.elapsed().as_secs());
        Ok(())
    }

    /// What helps to find out why a check has failed.
    pub fn show_state(&self) {
        let logs =
            ["logs", "--selector=app.kubernetes.io/instance=kyverno", "--prefix", "--tail=30"];
        for arguments in [&["get", "pods"][..], &["events", "--types=Warning"], &logs] {
            let shown = self.kubectl(&[arguments, &["--namespace", NAMESPACE]].concat());
            eprintln!("{}", shown.unwrap_or_else(|error| error.to_string()));
        }
    }
}
