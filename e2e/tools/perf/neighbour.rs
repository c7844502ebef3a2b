//! A namespace's latency while another's policies use all the CPU that they may.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use e2e::{Component, Kanon, Result, Value, ensure, json};

use crate::figure::{Goal, percentile, ratio};
use crate::rig::{self, GOVERNED};
use crate::workload::{Action, Language, Library, Pod};

const BUSY: &str = "busy";
/// The tenant's requests in flight.
const FLOOD: usize = 16;
const ROUNDS: usize = 5;
const PER_ROUND: usize = 300;

pub fn measure(library: &Library) -> Result<()> {
    let mut kanon = rig::install_for(&[GOVERNED, BUSY])?;
    rig::run(&mut kanon, Component::Webhook)?;
    let mut policies = library.policies(Language::ClusterPolicy, Action::Enforce);
    policies.extend((0..4).map(costly_policy));
    rig::enact(&kanon, &policies)?;
    let mut quiet = Vec::new();
    let mut beside = Vec::new();
    for _ in 0..ROUNDS {
        quiet.extend(create_pods(&kanon)?);
        beside.extend(during_flood(&kanon, || create_pods(&kanon))?);
    }
    for percent in [50, 99] {
        let name = format!("Pod creation beside a costly tenant, p{percent}");
        let quiet = ("without it", percentile(&quiet, percent));
        ratio(&name, percentile(&beside, percent), quiet, Goal::Within(3.0));
    }
    Ok(())
}

/// Its nested loops take most of a rule's budget.
fn costly_policy(number: usize) -> Value {
    let unique =
        json!({"expression": "variables.hosts.all(a, variables.hosts.exists_one(b, a == b))"});
    json!({"apiVersion": "kyverno.io/v1", "kind": "Policy", "metadata": {"name": format!("costly-{number}"), "namespace": BUSY},
        "spec": {"background": false, "rules": [{"name": "unique", "match": {"any": [{"resources": {"kinds": ["ConfigMap"]}}]},
            "validate": {"failureAction": "Enforce", "cel": {
                "variables": [{"name": "hosts", "expression": "object.data.hosts.split(',')"}], "expressions": vec![unique; 8]}}}]}})
}

/// The time that each Pod takes. The liveness probe must answer between them.
fn create_pods(kanon: &Kanon) -> Result<Vec<Duration>> {
    let launch = &kanon.replica(Component::Webhook)?.launch;
    let probes = e2e::Endpoint::new(&format!("https://{}", launch.webhook_address()), None)?;
    let create = |number| {
        let pod = Pod::numbered(number, 2, GOVERNED);
        let start = Instant::now();
        let reply = kanon.post(&pod.object, "dryRun=All")?;
        let took = start.elapsed();
        pod.check((reply.status >= 300).then_some(&reply.body))?;
        probes.get("/health/liveness")?;
        ensure!(start.elapsed() - took < Duration::from_secs(1), "the probe was late");
        Ok(took)
    };
    (0..PER_ROUND).map(create).collect()
}

fn during_flood<T>(kanon: &Kanon, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let hosts: Vec<_> = (0..300).map(|number| format!("host-{number}")).collect();
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "hosts", "namespace": BUSY},
        "data": {"hosts": hosts.join(",")}});
    let pid = kanon.replica(Component::Webhook)?.pid();
    let is_over = AtomicBool::new(false);
    let cluster: &e2e::Cluster = kanon;
    std::thread::scope(|threads| {
        for _ in 0..FLOOD {
            // The tenant's own requests may well run out of time.
            threads.spawn(|| {
                while !is_over.load(Ordering::Relaxed) {
                    _ = cluster.post(&map, "dryRun=All");
                }
            });
        }
        let measured = || {
            let start = Instant::now();
            let before = rig::cpu(pid)?;
            let result = work()?;
            let cores = (rig::cpu(pid)? - before).div_duration_f64(start.elapsed());
            ensure!(cores > 0.7, "the tenant kept only {cores:.2} cores busy");
            Ok(result)
        };
        let result = measured();
        is_over.store(true, Ordering::Relaxed);
        result
    })
}
