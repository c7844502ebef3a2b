//! A control plane, and the programs that talk to it.

pub mod audit;
mod chart;
mod control_plane;
mod discovery;
mod objects;
mod reuse;
mod store;
mod stored_crds;

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::process::Signal;
use serde_json::{Value, json};

use self::control_plane::{ApiServer, Layout, start_controller_manager, start_scheduler};
use self::discovery::Discovery;
use crate::endpoint::Endpoint;
use crate::expect::eventually;
use crate::host::command::output;
use crate::host::files::project;
use crate::host::programs::program;
use crate::host::sandbox::{Process, Sandbox};

/// etcd, kube-apiserver and kube-controller-manager. There is no kubelet, so Pods stay Pending.
pub struct Cluster {
    controller_manager: Option<Process>,
    scheduler: Option<Process>,
    kubeconfig: PathBuf,
    discovery: Discovery,
    /// Where this cluster's part of the server's audit log begins.
    audit_start: u64,
    pub(crate) sandbox: Sandbox,
    /// Dropped last, since another cluster may then take it.
    server: Arc<ApiServer>,
}

impl Cluster {
    /// Starts a cluster with nothing installed.
    pub fn start() -> Result<Self> {
        Self::start_with(|_| Ok(()))
    }

    /// Starts a cluster, and prepares it before its controllers run. The garbage collector knows
    /// CRDs made then at once, and later ones only after half a minute.
    pub fn start_with(prepare: impl FnOnce(&Self) -> Result<()>) -> Result<Self> {
        let cluster = Self::without_controllers()?;
        prepare(&cluster)?;
        cluster.with_controllers()
    }

    /// Starts an API server alone: cheaper, but with no garbage collection, role aggregation or ServiceAccounts.
    pub fn without_controllers() -> Result<Self> {
        Self::on(Arc::new(ApiServer::start(Layout::without_nodes)?))
    }

    /// Starts a cluster that nodes can join. It needs a network namespace in which 10.0.0.0/8 is
    /// on loopback.
    pub fn for_nodes() -> Result<Self> {
        let server = ApiServer::start(Layout::with_nodes)?;
        let mut cluster = Self::on(Arc::new(server))?.with_controllers()?;
        cluster.scheduler = Some(start_scheduler(&cluster.server)?);
        Ok(cluster)
    }

    fn on(server: Arc<ApiServer>) -> Result<Self> {
        let sandbox = server.sandbox.sibling()?;
        let mut cluster = Self {
            controller_manager: None,
            scheduler: None,
            kubeconfig: sandbox.path("admin.kubeconfig"),
            discovery: Discovery::new(server.admin.clone()),
            audit_start: 0,
            sandbox,
            server,
        };
        cluster.write_kubeconfig("admin", &cluster.server.admin_token)?;
        eventually(|| cluster.api().get("/api/v1/namespaces/default"))?;
        cluster.audit_start = cluster.audit_mark()?;
        Ok(cluster)
    }

    /// Starts the controller manager.
    pub fn with_controllers(mut self) -> Result<Self> {
        self.controller_manager = Some(start_controller_manager(&self.server, &self.kubeconfig)?);
        eventually(|| {
            let role = self.api().get("/apis/rbac.authorization.k8s.io/v1/clusterroles/admin")?;
            let role: Value = serde_json::from_str(&role)?;
            role.pointer("/rules/0").context("roles are not aggregated yet")?;
            self.api().get("/api/v1/namespaces/default/serviceaccounts/default")
        })
        .with_context(|| self.server.sandbox.log_tail("kube-controller-manager"))?;
        Ok(self)
    }

    /// Kills the API server, until [`Self::restart_api_server`].
    pub fn stop_api_server(&self) -> Result<()> {
        self.server.stop()
    }

    /// Freezes the API server: its connections stay open, new ones are taken, and none is answered.
    pub fn hang_api_server(&self) -> Result<()> {
        self.server.signal(Signal::STOP)
    }

    /// Ends [`Self::hang_api_server`].
    pub fn resume_api_server(&self) -> Result<()> {
        self.server.signal(Signal::CONT)
    }

    /// Kills the API server if it runs, and starts it again.
    pub fn restart_api_server(&self) -> Result<()> {
        self.restart_api_server_with("")
    }

    /// The same, with more flags.
    pub fn restart_api_server_with(&self, flags: &str) -> Result<()> {
        self.server.restart(flags)
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// The API server, as the administrator.
    pub fn api(&self) -> &Endpoint {
        &self.server.admin
    }

    /// The API server's URL.
    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// The certificate of the API server's authority, as PEM.
    pub fn authority(&self) -> &str {
        &self.server.authority
    }

    /// A folder that goes with the cluster.
    pub fn dir(&self) -> &Path {
        self.sandbox.group.dir()
    }

    /// A loopback address that nothing else uses, for a server of the caller's.
    pub fn new_address(&self) -> Ipv4Addr {
        self.sandbox.new_address()
    }

    /// A command that runs in the project's folder, talks to this cluster as its administrator, and ends with it.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = self.sandbox.group.command(program);
        command.current_dir(project(""));
        command
            .env("KUBECONFIG", &self.kubeconfig)
            .env("KUBECACHEDIR", self.sandbox.path("kubectl"));
        for name in ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"] {
            command.env(name, self.sandbox.path("helm"));
        }
        command
    }

    /// Runs kubectl and returns its output; the error holds its complaint.
    pub fn kubectl(&self, arguments: &[&str]) -> Result<String> {
        self.kubectl_with_input(arguments, "")
    }

    /// The same, with text on its standard input.
    pub fn kubectl_with_input(&self, arguments: &[&str], input: &str) -> Result<String> {
        output(self.command(program("kubectl")?).args(arguments), input)
    }

    /// Runs helm and returns its output; the error holds its complaint.
    pub fn helm(&self, arguments: &[&str]) -> Result<String> {
        output(self.command(program("helm")?).args(arguments), "")
    }

    /// A token of a ServiceAccount, for the API server unless audiences are given.
    pub fn token(&self, namespace: &str, account: &str, audiences: &[&str]) -> Result<String> {
        let request =
            json!({"spec": {"audiences": audiences, "expirationSeconds": 30 * 24 * 3600}});
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let reply = self.api().exchange("POST", &path, &request)?;
        Ok(reply
            .pointer("/status/token")
            .and_then(Value::as_str)
            .context("the reply holds no token")?
            .into())
    }

    /// Writes a kubeconfig for the holder of a token.
    pub fn write_kubeconfig(&self, name: &str, token: &str) -> Result<PathBuf> {
        let config = self.kubeconfig_for(name, token);
        self.sandbox.write(&format!("{name}.kubeconfig"), config.to_string())
    }

    /// The content of the administrator's kubeconfig.
    pub fn admin_kubeconfig(&self) -> Value {
        self.kubeconfig_for("admin", &self.server.admin_token)
    }

    pub(crate) fn kubeconfig_for(&self, name: &str, token: &str) -> Value {
        let authority = BASE64_STANDARD.encode(&self.server.authority);
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "kanon", "cluster": {"server": self.url(), "certificate-authority-data": authority}}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "kanon", "context": {"cluster": "kanon", "user": name}}],
            "current-context": "kanon",
        })
    }
}
