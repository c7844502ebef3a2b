//! All four controllers on a cluster with many tenants, many Pods and large Secrets.

use std::time::Duration;

use e2e::{Component, Kanon, Result, Value, ensure, eventually_within, json};

use crate::figure::{Goal, memory, ratio};
use crate::rig;
use crate::workload::{Action, Language, Library, Pod, tenant_policy};

const COMPONENTS: [Component; 4] =
    [Component::Webhook, Component::Background, Component::Cleanup, Component::Reports];

/// Each reads every Secret. None of them is selected for deletion.
const ON_SECRETS: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: releases}
spec:
  rules:
  - name: owned
    match: {any: [resources: {kinds: [Secret]}]}
    validate: {pattern: {metadata: {labels: {owner: '?*'}}}}
  - name: noted
    match: {any: [resources: {kinds: [Secret], selector: {matchLabels: {owner: helm}}}]}
    generate:
      synchronize: true
      generateExisting: true
      apiVersion: v1
      kind: ConfigMap
      name: '{{ request.object.metadata.name }}'
      namespace: governed
      data: {data: {from: '{{ request.object.metadata.namespace }}'}}
---
apiVersion: kyverno.io/v2
kind: ClusterCleanupPolicy
metadata: {name: superseded}
spec:
  schedule: '0 0 * * *'
  match: {any: [resources: {kinds: [Secret]}]}
  conditions: {all: [{key: '{{ target.metadata.labels.status || `\"\"` }}', operator: Equals, value: superseded}]}
";

struct Size {
    namespaces: usize,
    policies: usize,
    pods: usize,
    secrets: usize,
}

impl Size {
    fn tenths(count: usize) -> Self {
        Self {
            namespaces: 500 * count,
            policies: 400 * count,
            pods: 2000 * count,
            secrets: 30 * count,
        }
    }
}

struct Cost {
    cpu: Duration,
    peak_kib: u64,
}

pub fn measure(library: &Library) -> Result<()> {
    let tenth = run(library, &Size::tenths(1))?;
    let whole = run(library, &Size::tenths(10))?;
    for ((component, tenth), whole) in COMPONENTS.into_iter().zip(tenth).zip(whole) {
        let name = format!("{}, crowded", rig::title(component));
        memory(&name, whole.peak_kib, 96);
        ratio(&format!("CPU, {name}"), whole.cpu, ("a tenth of it", tenth.cpu), Goal::Within(10.0));
    }
    Ok(())
}

/// What each controller has used by the time that all their work is done.
fn run(library: &Library, size: &Size) -> Result<Vec<Cost>> {
    let mut kanon = rig::install()?;
    fill(&kanon, library, size)?;
    COMPONENTS.into_iter().try_for_each(|component| rig::run(&mut kanon, component))?;
    eventually_within(Duration::from_secs(1800), || {
        std::thread::sleep(Duration::from_secs(2));
        let reports = rig::count(&kanon, "/apis/wgpolicyk8s.io/v1alpha2/policyreports")?;
        ensure!(reports >= size.pods + size.secrets, "there are {reports} reports");
        let generated = rig::count(&kanon, "/api/v1/namespaces/governed/configmaps")?;
        ensure!(generated == size.secrets, "{generated} objects are generated");
        let cleanup = kanon.get("ClusterCleanupPolicy", "superseded")?;
        ensure!(!e2e::text(&cleanup, "/status/lastExecutionTime").starts_with("2020"), "{cleanup}");
        let policies = kanon.list("Policy", "")?;
        let waiting = policies.iter().filter(|it| !e2e::is_ready(it)).count();
        ensure!(
            policies.len() == size.policies && waiting == 0,
            "{waiting} Policies are not Ready"
        );
        Ok(())
    })?;
    let cost = |component| {
        let replica = kanon.replica(component)?;
        rig::await_rest(replica.pid())?;
        // Tenants' policies make many series, so a scrape is part of the load.
        replica.metrics()?;
        Ok(Cost { cpu: rig::cpu(replica.pid())?, peak_kib: replica.peak_memory_kib()? })
    };
    COMPONENTS.into_iter().map(cost).collect()
}

fn fill(kanon: &Kanon, library: &Library, size: &Size) -> Result<()> {
    let tenant = |number: usize| format!("tenant-{}", number % size.namespaces);
    let object = |kind: &str, metadata: Value| json!({"apiVersion": "v1", "kind": kind, "metadata": metadata});
    rig::fill(kanon, 0..size.namespaces, |number| {
        object("Namespace", json!({"name": tenant(number)}))
    })?;
    rig::fill(kanon, 0..size.namespaces, |number| {
        object("ServiceAccount", json!({"name": "default", "namespace": tenant(number)}))
    })?;
    rig::fill(kanon, 0..size.policies, |number| tenant_policy(&tenant(number)))?;
    rig::fill(kanon, 0..size.pods, |number| Pod::numbered(number, 2, &tenant(number)).object)?;
    rig::fill(kanon, 0..size.secrets, |number| {
        let metadata = json!({"name": format!("release-{number}"), "namespace": tenant(number), "labels": {"owner": "helm"}});
        // 900 KB once decoded.
        let data = json!({"data": {"release": format!("{number:04}").repeat(300_000)}});
        crate::workload::merged(object("Secret", metadata), data)
    })?;
    for policy in library.policies(Language::ClusterPolicy, Action::Enforce) {
        kanon.apply_object(&policy)?;
    }
    kanon.apply(ON_SECRETS)?;
    // A run has been missed, so the controller makes one at once.
    let status = json!({"lastExecutionTime": "2020-01-01T00:00:00Z"});
    kanon.patch_status("ClusterCleanupPolicy", "superseded", status).map(drop)
}
