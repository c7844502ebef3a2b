//! One running process of a controller.

use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};

use super::launch::Launch;
use super::service_proxy::Backends;
use crate::cluster::Cluster;
use crate::component::Component;
use crate::endpoint::Endpoint;
use crate::expect::{eventually, eventually_within};
use crate::host::files::read;
use crate::host::sandbox::Process;

/// A running controller. Dropping it is a SIGKILL.
pub struct Replica {
    /// How it was started.
    pub launch: Launch,
    /// The server that answers its probes: the webhook's TLS port, or else the metrics port.
    pub server: Endpoint,
    metrics: Endpoint,
    process: Process,
    backends: Backends,
}

impl Replica {
    pub(crate) fn spawn(cluster: &Cluster, launch: Launch, backends: Backends) -> Result<Self> {
        let mut command = cluster.sandbox.group.command(&launch.program);
        let process = cluster.sandbox.spawn(
            launch.component.binary(),
            command.args(&launch.args).env_clear().envs(&launch.env),
        )?;
        let metrics = Endpoint::new(&launch.metrics_url(), None)?;
        let server = match launch.component {
            Component::Webhook => {
                Endpoint::new(&format!("https://{}", launch.webhook_address()), None)?
            }
            _ => metrics.clone(),
        };
        Ok(Self { launch, server, metrics, process, backends })
    }

    /// Waits for the readiness probe; a webhook then gets its share of the Service's connections.
    pub fn wait_ready(&mut self) -> Result<()> {
        let ended = eventually(|| match self.exit_status()? {
            None => self.server.get("/health/readiness").map(|_| None),
            ended => Ok(ended),
        });
        let name = self.launch.component.binary();
        if let Some(status) = ended.with_context(|| format!("{name} is not ready"))? {
            bail!("{name} ended with {status}");
        }
        if self.launch.component == Component::Webhook {
            self.leave_service();
            self.backends.edit(|backends| backends.push(self.launch.webhook_address()));
        }
        Ok(())
    }

    /// Ends it as the kubelet would, with SIGTERM, and waits.
    pub fn stop(mut self) -> Result<ExitStatus> {
        self.leave_service();
        self.signal(Signal::TERM)?;
        eventually_within(Duration::from_secs(30), || {
            self.exit_status()?.context("it is still running")
        })
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.process.0), signal)?)
    }

    /// How it ended, if it has.
    pub fn exit_status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.process.0.try_wait()?)
    }

    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.process.0.id()
    }

    /// Its metrics, in Prometheus' text format.
    pub fn metrics(&self) -> Result<String> {
        self.metrics.get("/metrics")
    }

    /// The most memory that it has held, in KiB.
    pub fn peak_memory_kib(&self) -> Result<u64> {
        self.memory_kib("VmHWM:")
    }

    /// The memory that it holds now, in KiB.
    pub fn resident_memory_kib(&self) -> Result<u64> {
        self.memory_kib("VmRSS:")
    }

    fn memory_kib(&self, field: &str) -> Result<u64> {
        let status = read(format!("/proc/{}/status", self.pid()))?;
        let size = status
            .lines()
            .find_map(|line| line.strip_prefix(field))
            .context("the process has ended")?;
        Ok(size.trim_end_matches("kB").trim().parse()?)
    }

    fn leave_service(&self) {
        self.backends
            .edit(|backends| backends.retain(|backend| *backend != self.launch.webhook_address()));
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        self.leave_service();
    }
}
