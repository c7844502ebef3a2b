//! The reports, background and cleanup controllers, each on a cluster that is already full.

use std::time::Duration;

use e2e::{Cluster, Component, Kanon, Result, Value, ensure, eventually_within, json};

use crate::figure::{Goal, memory, ratio};
use crate::rig::{self, GOVERNED};
use crate::workload::{Action, Language, Library, Pod};

const GENERATING: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: settings}
spec:
  rules:
  - name: settings
    match: {any: [resources: {kinds: [ServiceAccount], names: [app-*]}]}
    generate:
      synchronize: true
      generateExisting: true
      apiVersion: v1
      kind: ConfigMap
      name: '{{ request.object.metadata.name }}'
      namespace: '{{ request.object.metadata.namespace }}'
      data: {data: {team: '{{ request.object.metadata.labels.team }}', tier: standard}}
";

/// What a controller has used by the time that it is done.
struct Cost {
    cpu_each: Duration,
    peak_kib: u64,
}

pub fn measure(library: &Library) -> Result<()> {
    idle(library)?;
    let few = scan(library, 1000)?;
    let many = scan(library, 10_000)?;
    ratio(
        "Reports, CPU per Pod of 10,000",
        many.cpu_each,
        ("of 1,000", few.cpu_each),
        Goal::Within(1.2),
    );
    memory("reports controller, 10,000 Pods", many.peak_kib, 50);
    let few = generate(1000)?;
    let many = generate(10_000)?;
    ratio(
        "Generate, CPU per trigger of 10,000",
        many.cpu_each,
        ("of 1,000", few.cpu_each),
        Goal::Within(1.2),
    );
    memory("background controller, 10,000 generated objects", many.peak_kib, 64);
    Ok(())
}

pub fn measure_large(library: &Library) -> Result<()> {
    memory("reports controller, 50,000 Pods", scan(library, 50_000)?.peak_kib, 64);
    Ok(())
}

fn with_policies(library: &Library) -> Result<Kanon> {
    let kanon = rig::install()?;
    for policy in library.policies(Language::ClusterPolicy, Action::Enforce) {
        kanon.apply_object(&policy)?;
    }
    Ok(kanon)
}

fn idle(library: &Library) -> Result<()> {
    let mut kanon = with_policies(library)?;
    let components = [Component::Background, Component::Cleanup, Component::Reports];
    components.into_iter().try_for_each(|component| rig::run(&mut kanon, component))?;
    std::thread::sleep(Duration::from_secs(30));
    for component in components {
        let name = rig::title(component);
        memory(&format!("{name}, idle"), kanon.replica(component)?.peak_memory_kib()?, 16);
    }
    Ok(())
}

fn scan(library: &Library, pods: usize) -> Result<Cost> {
    let mut kanon = with_policies(library)?;
    rig::fill(&kanon, 0..pods, |number| Pod::numbered(number, 2, GOVERNED).object)?;
    let reports = format!("/apis/wgpolicyk8s.io/v1alpha2/namespaces/{GOVERNED}/policyreports");
    let cost = work(&mut kanon, Component::Reports, &reports, pods)?;
    let failures = failures(&kanon, &reports)?;
    ensure!(failures == pods as u64 / 10, "{failures} results of {pods} Pods are failures");
    Ok(cost)
}

/// The sum of the stored reports' FAIL column.
fn failures(cluster: &Cluster, reports: &str) -> Result<u64> {
    let as_table = [("accept", "application/json;as=Table;v=v1;g=meta.k8s.io")];
    let mut sum = 0;
    let mut next = String::new();
    loop {
        let path = format!("{reports}?limit=2000&includeObject=None&continue={next}");
        let page = cluster.api().send("GET", &path, &as_table, "")?.json()?;
        let list = |field| page.get(field).and_then(Value::as_array).into_iter().flatten();
        let column = list("columnDefinitions")
            .position(|it| e2e::text(it, "/name").eq_ignore_ascii_case("fail"));
        sum += list("rows").filter_map(|row| row.get("cells")?.get(column?)?.as_u64()).sum::<u64>();
        next = e2e::text(&page, "/metadata/continue").into();
        if next.is_empty() {
            return Ok(sum);
        }
    }
}

fn generate(triggers: usize) -> Result<Cost> {
    let mut kanon = rig::install()?;
    rig::fill(&kanon, 0..triggers, |number| {
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {
            "name": format!("app-{number}"), "namespace": GOVERNED, "labels": {"team": format!("team-{}", number % 7)}}})
    })?;
    kanon.apply(GENERATING)?;
    let generated = format!("/api/v1/namespaces/{GOVERNED}/configmaps");
    let cost = work(&mut kanon, Component::Background, &generated, triggers)?;
    let sample = kanon.get("ConfigMap", &format!("{GOVERNED}/app-9"))?;
    ensure!(e2e::text(&sample, "/data/team") == "team-2", "it generated {sample}");
    Ok(cost)
}

/// Runs a controller until a collection holds this many objects and it has come to rest.
fn work(kanon: &mut Kanon, component: Component, collection: &str, count: usize) -> Result<Cost> {
    rig::run(kanon, component)?;
    eventually_within(Duration::from_secs(60 + count as u64 / 10), || {
        std::thread::sleep(Duration::from_secs(2));
        let made = rig::count(kanon, collection)?;
        ensure!(made == count, "{made} of {count} are in {collection}");
        Ok(())
    })?;
    let replica = kanon.replica(component)?;
    rig::await_rest(replica.pid())?;
    let cpu_each = rig::cpu(replica.pid())? / u32::try_from(count)?;
    Ok(Cost { cpu_each, peak_kib: replica.peak_memory_kib()? })
}
