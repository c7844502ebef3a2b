//! An API server with the chart installed, and the processes that are measured beside it.

use std::net::{SocketAddr, TcpStream};
use std::ops::Range;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use e2e::{Cluster, Component, Context, Kanon, Launch, Result, Value, ensure, eventually, json};

/// The namespace whose requests Kanon's webhook is sent.
pub const GOVERNED: &str = "governed";

/// There is no controller manager, which would compete for the cores.
pub fn install() -> Result<Kanon> {
    install_for(&[GOVERNED])
}

/// The same, with the requests of these namespaces sent to the webhook.
pub fn install_for(namespaces: &[&str]) -> Result<Kanon> {
    let cluster = Cluster::without_controllers()?;
    let named =
        json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces});
    let values =
        json!({"config": {"webhooks": {"namespaceSelector": {"matchExpressions": [named]}}}});
    cluster.install_chart(&e2e::project("deploy/helm/kanon"), &[values.to_string()])?;
    // Nothing aggregates their own roles.
    let accounts = "--group=system:serviceaccounts:kyverno";
    cluster.kubectl(&[
        "create",
        "clusterrolebinding",
        "perf",
        "--clusterrole=cluster-admin",
        accounts,
    ])?;
    namespaces.iter().try_for_each(|name| add_namespace(&cluster, name))?;
    Ok(Kanon::on(cluster).quiet())
}

pub fn add_namespace(cluster: &Cluster, name: &str) -> Result<()> {
    let objects = format!(
        "{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}\n---\n\
         {{apiVersion: v1, kind: ServiceAccount, metadata: {{name: default, namespace: {name}}}}}"
    );
    cluster.create(objects).map(drop)
}

/// Runs a component as its Deployment says. The webhook is called by URL, past the Service's proxy.
pub fn run(kanon: &mut Kanon, component: Component) -> Result<()> {
    run_build(kanon, component, &e2e::binary(component.binary())?)
}

/// The same with any build of it.
pub fn run_build(kanon: &mut Kanon, component: Component, program: &Path) -> Result<()> {
    let mut launch = Launch { program: program.into(), ..Launch::deployed(kanon, component)? };
    if component == Component::Webhook {
        let address = launch.webhook_address();
        launch = launch.flag("serverIP", address);
    }
    kanon.spawn(launch)?.wait_ready()
}

/// Applies policies, and waits until all are Ready.
pub fn enact(cluster: &Cluster, policies: &[Value]) -> Result<()> {
    policies.iter().try_for_each(|policy| cluster.apply_object(policy).map(drop))?;
    policies.iter().try_for_each(|policy| cluster.apply_policy(policy.to_string()).map(drop))
}

/// Creates an object for each number.
pub fn fill(
    cluster: &Cluster,
    numbers: Range<usize>,
    object: impl Fn(usize) -> Value + Sync,
) -> Result<()> {
    use rayon::prelude::*;
    numbers
        .into_par_iter()
        .try_for_each(|number| cluster.post(&object(number), "")?.text().map(drop))
}

/// The number of objects in a collection.
pub fn count(cluster: &Cluster, collection: &str) -> Result<usize> {
    let page: Value = serde_json::from_str(&cluster.api().get(&format!("{collection}?limit=1"))?)?;
    let rest = page.pointer("/metadata/remainingItemCount").and_then(Value::as_u64);
    Ok(usize::from(page.pointer("/items/0").is_some()) + usize::try_from(rest.unwrap_or_default())?)
}

/// A component's name in a table, such as `reports controller`.
pub fn title(component: Component) -> String {
    component.binary().trim_start_matches("kanon-").replace('-', " ")
}

/// The CPU time that the living threads of a process have used.
pub fn cpu_of_threads(pid: u32) -> Result<Duration> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task"))?.flatten();
    let times = threads.filter_map(|thread| {
        e2e::read(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<u64>().ok()
    });
    Ok(Duration::from_nanos(times.sum()))
}

/// The CPU time of a process, to a hundredth of a second.
pub fn cpu(pid: u32) -> Result<Duration> {
    const UTIME: usize = 11;
    user_and_system_time(pid, UTIME)
}

/// The CPU time of this process's ended children.
pub fn cpu_of_children() -> Result<Duration> {
    const CUTIME: usize = 13;
    user_and_system_time(std::process::id(), CUTIME)
}

/// The sum of two fields of `/proc/PID/stat`, which are counted from after the program's name.
fn user_and_system_time(pid: u32, first_field: usize) -> Result<Duration> {
    let stat = e2e::read(format!("/proc/{pid}/stat"))?;
    let fields = stat.rsplit_once(") ").context("no such process")?.1.split(' ');
    let ticks = fields.skip(first_field).take(2).map(str::parse::<u64>);
    Ok(Duration::from_millis(10 * ticks.sum::<Result<u64, _>>()?))
}

/// Waits until a process has next to nothing to do.
pub fn await_rest(pid: u32) -> Result<()> {
    eventually(|| {
        let before = cpu(pid)?;
        std::thread::sleep(Duration::from_secs(2));
        ensure!(cpu(pid)? - before <= Duration::from_millis(20), "it is still at work");
        Ok(())
    })
}

/// An HTTPS server that is not Kanon.
pub struct Server {
    pub address: SocketAddr,
    pub certificate: String,
    process: Child,
}

impl Server {
    /// This program, serving the paths of [`crate::peer`].
    pub fn peer(cluster: &Cluster) -> Result<Self> {
        Self::start(cluster, cluster.command(std::env::current_exe()?), |command, address, pem| {
            command.arg(format!("--serve={address}")).arg("--pem").arg(pem);
        })
    }

    pub fn opa(cluster: &Cluster) -> Result<Self> {
        let rules = e2e::project("e2e/tools/perf/pod_security.rego");
        Self::start(cluster, cluster.command(e2e::program("opa")?), |command, address, pem| {
            command.args(["run", "--server", "--skip-version-check", "--log-level=error"]);
            command.arg(format!("--addr=https://{address}")).arg(rules);
            command.arg("--tls-cert-file").arg(pem).arg("--tls-private-key-file").arg(pem);
        })
    }

    fn start(
        cluster: &Cluster,
        mut command: Command,
        configure: impl FnOnce(&mut Command, SocketAddr, &Path),
    ) -> Result<Self> {
        let address = SocketAddr::from((cluster.new_address(), 29443));
        let made = rcgen::generate_simple_self_signed([address.ip().to_string()])?;
        let certificate = made.cert.pem();
        let pem = cluster.dir().join(format!("{}.pem", address.ip()));
        std::fs::write(&pem, certificate.clone() + &made.signing_key.serialize_pem())?;
        configure(&mut command, address, &pem);
        let server = Self {
            address,
            certificate,
            process: command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?,
        };
        eventually(|| Ok(TcpStream::connect(address)?))?;
        Ok(server)
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
