//! Kanon, installed in a cluster.

pub mod launch;
pub mod replica;
mod service_proxy;

use std::net::SocketAddr;
use std::ops::Deref;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use self::launch::Launch;
use self::replica::Replica;
use self::service_proxy::{Backends, ServiceProxy};
use crate::binaries::binary_dir;
use crate::cluster::Cluster;
use crate::component::{Component, NAMESPACE};
use crate::expect::eventually;

/// Kanon's processes in a [`Cluster`], whose methods it also has.
pub struct Kanon {
    replicas: Vec<Replica>,
    backends: Backends,
    proxy: Option<ServiceProxy>,
    quiet: bool,
    cluster: Cluster,
}

impl Kanon {
    /// Starts a cluster, installs the chart with values given as YAML, and runs every controller.
    pub fn start(values: &str) -> Result<Self> {
        let mut kanon = Self::install(values)?;
        kanon.run_all()?;
        Ok(kanon)
    }

    /// The same, but runs no controller yet.
    pub fn install(values: &str) -> Result<Self> {
        binary_dir()?;
        Ok(Self::on(Cluster::with_chart(values)?.with_controllers()?))
    }

    /// Takes charge of whatever Deployments the cluster has or will have.
    pub fn on(cluster: Cluster) -> Self {
        Self {
            replicas: Vec::new(),
            backends: Backends::default(),
            proxy: None,
            quiet: false,
            cluster,
        }
    }

    /// Keeps the logs from being printed at the end, which a test harness shows on failure.
    pub fn quiet(mut self) -> Self {
        self.quiet = true;
        self
    }

    /// Brings every Deployment to its number of replicas, and waits until they are ready.
    pub fn run_all(&mut self) -> Result<()> {
        self.run_each(&Component::ALL)
    }

    /// Brings one Deployment to its number of replicas, and waits until they are ready.
    pub fn run(&mut self, component: Component) -> Result<()> {
        self.run_each(&[component])?;
        self.replica(component).map(drop)
    }

    /// Starts one replica without waiting for it.
    pub fn spawn(&mut self, launch: Launch) -> Result<&mut Replica> {
        if launch.component == Component::Webhook {
            self.proxy_service(
                launch.env.get("KYVERNO_SVC").map_or("kyverno-svc", String::as_str),
            )?;
        }
        Ok(self.replicas.push_mut(Replica::spawn(&self.cluster, launch, self.backends.clone())?))
    }

    /// Waits until every replica is ready.
    pub fn await_ready(&mut self) -> Result<()> {
        self.replicas.iter_mut().try_for_each(Replica::wait_ready)
    }

    /// Ends a component's replicas with SIGTERM, and checks that they end well.
    pub fn stop(&mut self, component: Component) -> Result<()> {
        while let Some(replica) = self.take(component) {
            let status = replica.stop()?;
            ensure!(status.success(), "{} ended with {status}", component.binary());
        }
        Ok(())
    }

    /// Ends a component's replicas with SIGKILL.
    pub fn kill(&mut self, component: Component) {
        self.replicas.retain(|replica| replica.launch.component != component);
    }

    /// Ends every replica with SIGKILL.
    pub fn kill_all(&mut self) {
        self.replicas.clear();
    }

    /// Stops a component and runs it again, as its Deployment now says.
    pub fn restart(&mut self, component: Component) -> Result<()> {
        self.stop(component)?;
        self.run(component)
    }

    /// Hands over a component's oldest replica, to be stopped or dropped.
    pub fn take(&mut self, component: Component) -> Option<Replica> {
        let index =
            self.replicas.iter().position(|replica| replica.launch.component == component)?;
        Some(self.replicas.remove(index))
    }

    /// A component's replicas, oldest first.
    pub fn replicas(&self, component: Component) -> impl Iterator<Item = &Replica> {
        self.replicas.iter().filter(move |replica| replica.launch.component == component)
    }

    /// A component's oldest replica.
    pub fn replica(&self, component: Component) -> Result<&Replica> {
        self.replicas(component)
            .next()
            .with_context(|| format!("{} is not running", component.binary()))
    }

    /// The address of the webhook's Service, which other API servers can reach too.
    pub fn service_address(&self) -> Result<SocketAddr> {
        address_of(&self.get("Service", &format!("{NAMESPACE}/kyverno-svc"))?)
    }

    /// An error if a replica has ended by itself.
    pub fn check_alive(&mut self) -> Result<()> {
        self.replicas.iter_mut().try_for_each(|replica| match replica.exit_status()? {
            Some(status) => {
                anyhow::bail!("{} ended with {status}", replica.launch.component.binary())
            }
            None => Ok(()),
        })
    }

    /// All that a component's replicas have logged, ended ones included.
    pub fn logs(&self, component: Component) -> String {
        self.sandbox.log(component.binary())
    }

    /// Lets a component do more, by a ClusterRole that aggregates into its own, and waits until it may.
    pub fn grant(
        &self,
        component: Component,
        group: &str,
        resources: &[&str],
        verbs: &[&str],
    ) -> Result<String> {
        let role = component.deployment().replacen('-', ":", 1);
        let name = format!("{role}:{:08x}", rand::random::<u32>());
        let label = component.deployment().replacen("kyverno", "rbac.kyverno.io/aggregate-to", 1);
        self.apply_object(&json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRole",
            "metadata": {"name": name, "labels": {label: "true"}},
            "rules": [{"apiGroups": [group], "resources": resources, "verbs": verbs}],
        }))?;
        for (resource, verb) in
            resources.iter().flat_map(|resource| verbs.iter().map(move |verb| (resource, verb)))
        {
            self.wait_allowed(component, group, resource, verb)?;
        }
        Ok(name)
    }

    fn run_each(&mut self, components: &[Component]) -> Result<()> {
        for &component in components {
            let deployment =
                self.find("Deployment", &format!("{NAMESPACE}/{}", component.deployment()))?;
            let wanted = deployment
                .and_then(|it| it.pointer("/spec/replicas")?.as_u64())
                .unwrap_or_default();
            for _ in self.replicas(component).count()..usize::try_from(wanted)? {
                // Roles are aggregated a moment after they are made.
                self.wait_allowed(component, "kyverno.io", "clusterpolicies", "list")?;
                self.spawn(Launch::deployed(&self.cluster, component)?)?;
            }
        }
        self.replicas
            .iter_mut()
            .filter(|it| components.contains(&it.launch.component))
            .try_for_each(Replica::wait_ready)
    }

    fn wait_allowed(
        &self,
        component: Component,
        group: &str,
        resource: &str,
        verb: &str,
    ) -> Result<()> {
        let user = format!("system:serviceaccount:{NAMESPACE}:{}", component.deployment());
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let attributes =
            json!({"group": group, "resource": resource, "subresource": subresource, "verb": verb});
        let review = json!({"spec": {"user": user, "resourceAttributes": attributes}});
        eventually(|| {
            let reply = self.api().exchange(
                "POST",
                "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                &review,
            )?;
            ensure!(
                reply.pointer("/status/allowed") == Some(&Value::Bool(true)),
                "{user} may not {verb} {resource}"
            );
            Ok(())
        })
    }

    fn proxy_service(&mut self, name: &str) -> Result<()> {
        let Some(service) = self.find("Service", &format!("{NAMESPACE}/{name}"))? else {
            return Ok(());
        };
        let address = address_of(&service)?;
        if self.proxy.as_ref().is_none_or(|proxy| proxy.address != address) {
            self.proxy = Some(ServiceProxy::start(address, self.backends.clone())?);
        }
        Ok(())
    }
}

fn address_of(service: &Value) -> Result<SocketAddr> {
    let host = service
        .pointer("/spec/clusterIP")
        .and_then(Value::as_str)
        .context("the Service has no address")?;
    let port = service.pointer("/spec/ports/0/port").context("the Service has no port")?;
    Ok(format!("{host}:{port}").parse()?)
}

impl Deref for Kanon {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl Drop for Kanon {
    fn drop(&mut self) {
        for name in Component::ALL.map(Component::binary) {
            let log = self.sandbox.log_tail(name);
            if !self.quiet && !log.is_empty() {
                eprintln!("--- the end of {name}'s log\n{log}");
            }
        }
    }
}
