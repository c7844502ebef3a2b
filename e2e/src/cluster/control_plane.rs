//! Starts etcd, kube-apiserver and kube-controller-manager.

use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
};
use rustix::process::{Pid, Signal, kill_process};

use crate::endpoint::Endpoint;
use crate::expect::eventually_within;
use crate::host::programs::program;
use crate::host::sandbox::{Process, Sandbox};

const API_PORT: u16 = 26443;

/// Writes only, without bodies.
const AUDIT_POLICY: &str = "
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: Metadata, verbs: [create, update, patch, delete, deletecollection]}
";

/// All but those that tend nodes, volumes and traffic, of which there are none.
const CONTROLLERS: &str = "*,-nodeipam,-nodelifecycle,-taint-eviction-controller,-ttl,-attachdetach,\
    -persistentvolume-binder,-persistentvolume-expander,-ephemeral-volume,-horizontalpodautoscaling,\
    -endpointslicemirroring,-csrcleaner,-legacy-service-account-token-cleaner";

/// Where the API server listens and puts Services, and what tends the cluster.
pub(crate) struct Layout {
    address: Ipv4Addr,
    services: String,
    /// Its certificate's other names and addresses.
    aliases: &'static [&'static str],
    flags: &'static str,
    controllers: &'static str,
}

impl Layout {
    /// Controllers run as local processes, which listen on their Services' addresses.
    pub fn without_nodes(sandbox: &Sandbox) -> Self {
        Self {
            address: sandbox.new_address(),
            services: sandbox.service_range(),
            aliases: &["localhost"],
            flags: "--endpoint-reconciler-type=none --enable-priority-and-fairness=false",
            controllers: CONTROLLERS,
        }
    }

    /// To a Pod, an address in 127.0.0.0/8 would be its own.
    pub fn with_nodes(_: &Sandbox) -> Self {
        Self {
            address: Ipv4Addr::new(10, 1, 0, 1),
            services: "10.96.0.0/16".into(),
            aliases: &["10.96.0.1"],
            flags: "--kubelet-preferred-address-types=InternalIP",
            controllers: "*",
        }
    }
}

/// The API server and its store.
pub(crate) struct ApiServer {
    pub url: String,
    pub authority: String,
    pub admin_token: String,
    pub admin: Endpoint,
    pub etcd: Endpoint,
    flags: String,
    controllers: &'static str,
    process: Mutex<Process>,
    was_disturbed: AtomicBool,
    _store: Process,
    pub sandbox: Sandbox,
}

impl ApiServer {
    pub fn start(layout: fn(&Sandbox) -> Layout) -> Result<Self> {
        let sandbox = Sandbox::new()?;
        let Layout { address, services, aliases, flags, controllers } = layout(&sandbox);
        let names = aliases.iter().map(|it| it.to_string()).chain([address.to_string()]);
        let authority = write_keys(&sandbox, names.collect())?;
        let admin_token = format!("{:032x}", rand::random::<u128>());
        sandbox.write(
            "tokens.csv",
            format!("{admin_token},kubernetes-admin,admin,system:masters\n"),
        )?;
        sandbox.write("audit-policy.yaml", AUDIT_POLICY)?;

        let store = format!("http://{address}:22379");
        let peer = format!("http://{address}:22380");
        let etcd = format!(
            "--data-dir=etcd --logger=zap --log-level=warn --unsafe-no-fsync
             --listen-client-urls={store} --advertise-client-urls={store}
             --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}
             --heartbeat-interval=50 --election-timeout=250 --experimental-watch-progress-notify-interval=5s"
        );
        let store_process = start(&sandbox, "etcd", &etcd)?;
        let flags = format!(
            "--etcd-servers={store} --bind-address={address} --secure-port={API_PORT}
             --advertise-address={address} {flags}
             --tls-cert-file=server.crt --tls-private-key-file=server.key --client-ca-file=ca.crt
             --token-auth-file=tokens.csv --authorization-mode=RBAC --allow-privileged=true
             --service-account-issuer=https://kubernetes.default.svc.cluster.local
             --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key
             --service-cluster-ip-range={services} --audit-policy-file=audit-policy.yaml --audit-log-path=audit.log
             --audit-log-maxsize=100000 --profiling=false"
        );
        let process = start(&sandbox, "kube-apiserver", &flags)?.into();
        let url = format!("https://{address}:{API_PORT}");
        let admin = Endpoint::new(&url, Some(&admin_token))?;
        let etcd = Endpoint::new(&store, None)?;
        let server = Self {
            url,
            authority,
            admin_token,
            admin,
            etcd,
            flags,
            controllers,
            process,
            was_disturbed: AtomicBool::new(false),
            _store: store_process,
            sandbox,
        };
        server.await_ready().map(|()| server)
    }

    /// Ends it with SIGKILL. Its store stays.
    pub fn stop(&self) -> Result<()> {
        self.was_disturbed.store(true, Ordering::Relaxed);
        self.process().0.kill()?;
        self.process().0.wait()?;
        Ok(())
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        self.was_disturbed.store(true, Ordering::Relaxed);
        Ok(kill_process(Pid::from_child(&self.process().0), signal)?)
    }

    /// Stops it if it runs, and starts it again on the same store, with any more flags.
    pub fn restart(&self, more: &str) -> Result<()> {
        self.stop()?;
        *self.process() =
            start(&self.sandbox, "kube-apiserver", &format!("{} {more}", self.flags))?;
        self.await_ready()
    }

    /// Whether it still runs as it was started.
    pub fn is_intact(&self) -> bool {
        !self.was_disturbed.load(Ordering::Relaxed)
            && self.process().0.try_wait().is_ok_and(|ended| ended.is_none())
    }

    fn process(&self) -> MutexGuard<'_, Process> {
        self.process.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn await_ready(&self) -> Result<()> {
        let ready =
            eventually_within(Duration::from_secs(180), || match self.process().0.try_wait()? {
                Some(status) => Ok(Err(anyhow!("it ended with {status}"))),
                None => self.admin.get("/readyz").map(Ok),
            });
        ready.flatten().map(drop).with_context(|| {
            let logs = ["etcd", "kube-apiserver"].map(|name| self.sandbox.log_tail(name));
            format!("the API server did not start:\n{}", logs.join("\n"))
        })
    }
}

pub(crate) fn start_controller_manager(server: &ApiServer, kubeconfig: &Path) -> Result<Process> {
    let ApiServer { sandbox, controllers, .. } = server;
    std::fs::copy(kubeconfig, sandbox.path("admin.kubeconfig"))?;
    let flags = format!(
        "--kubeconfig=admin.kubeconfig --secure-port=0 --leader-elect=false --controllers={controllers}
         --use-service-account-credentials --service-account-private-key-file=accounts.key --root-ca-file=ca.crt
         --cluster-signing-cert-file=ca.crt --cluster-signing-key-file=ca.key --flex-volume-plugin-dir=volumes
         --kube-api-qps=200 --kube-api-burst=400"
    );
    start(sandbox, "kube-controller-manager", &flags)
}

/// Call it after [`start_controller_manager`], whose kubeconfig it shares.
pub(crate) fn start_scheduler(server: &ApiServer) -> Result<Process> {
    let flags = "--kubeconfig=admin.kubeconfig --secure-port=0 --leader-elect=false";
    start(&server.sandbox, "kube-scheduler", flags)
}

fn start(sandbox: &Sandbox, name: &str, flags: &str) -> Result<Process> {
    let mut command = sandbox.group.command(program(name)?);
    command.args(flags.split_whitespace()).current_dir(sandbox.group.dir());
    // Trades memory for the CPU that Go's collector would take from the tests, up to what the largest benchmark can spare.
    command.envs([("GOGC", "200"), ("GOMEMLIMIT", "14GiB")]);
    sandbox.spawn(name, &mut command)
}

/// Writes the cluster's keys and certificates, and returns the authority's certificate.
fn write_keys(sandbox: &Sandbox, addresses: Vec<String>) -> Result<String> {
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, "kubernetes");
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    let key = KeyPair::generate()?;
    let certificate = CertificateParams::new(addresses)?.signed_by(&key, &authority)?;
    sandbox.write("ca.crt", authority.pem())?;
    sandbox.write("ca.key", authority.key().serialize_pem())?;
    sandbox.write("server.crt", certificate.pem())?;
    sandbox.write("server.key", key.serialize_pem())?;
    let accounts = KeyPair::generate()?;
    sandbox.write("accounts.key", accounts.serialize_pem() + &accounts.public_key_pem())?;
    Ok(authority.pem())
}
