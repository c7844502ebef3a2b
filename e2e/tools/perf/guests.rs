//! What a hundred guests add to each controller's memory, and to the cost of a review.

use std::time::Duration;

use e2e::{
    Cluster, Component, Context, Guest, Kanon, Result, Value, ensure, eventually_within, json, text,
};

use crate::figure::{Goal, added_memory, ratio};
use crate::reviews;
use crate::rig::{self, GOVERNED};
use crate::workload::{Action, Language, Library, Pod, merged};

const SERVERS: usize = 2;
/// In each cluster, and so for each guest to scan.
const PODS: usize = 20;

/// Work for the background and the cleanup controller in every cluster. Guests that share an API
/// server each get an object of their own.
const WRITING: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: settings, annotations: {kanon.io/clusters: kanon.io/cluster}}
spec:
  rules:
  - name: settings
    match: {any: [resources: {kinds: [Namespace], names: [governed]}]}
    generate:
      synchronize: true
      generateExisting: true
      apiVersion: v1
      kind: ConfigMap
      name: 'of-{{ cluster.name }}'
      namespace: governed
      data: {data: {from: '{{ request.object.metadata.name }}'}}
---
apiVersion: kyverno.io/v2
kind: ClusterCleanupPolicy
metadata: {name: finished, annotations: {kanon.io/clusters: kanon.io/cluster}}
spec:
  schedule: '* * * * *'
  match: {any: [resources: {kinds: [Job]}]}
";

pub fn measure(library: &Library) -> Result<()> {
    let guests: usize = std::env::var("KANON_GUESTS").map_or(Ok(100), |it| it.parse())?;
    ensure!(
        guests > 0 && guests.is_multiple_of(SERVERS),
        "KANON_GUESTS must be a multiple of {SERVERS}"
    );
    let policies = library.policies(Language::ClusterPolicy, Action::Enforce);
    let alone = start(&policies)?;
    let host = start(&policies)?;
    let servers = (0..SERVERS).map(|_| server()).collect::<Result<Vec<_>>>()?;
    let server_of = |number: usize| servers.get(number % SERVERS).context("no such server");
    let reviews = reviews::reviews_of(server_of(0)?, 2)?;
    let before = resident(&host)?;

    let address = host.replica(Component::Webhook)?.launch.webhook_address().to_string();
    for number in 0..guests {
        let server = server_of(number)?;
        let name = format!("guest-{number}");
        let metadata = json!({"name": name, "labels": {"kanon.io/cluster": name},
            "annotations": {"kanon.io/webhook-address": address}});
        let secret = server.secret(&host, &server.admin_kubeconfig())?;
        host.apply_object(&merged(secret, json!({"metadata": metadata})))?;
    }
    eventually_within(Duration::from_secs(900), || {
        std::thread::sleep(Duration::from_secs(2));
        servers.iter().try_for_each(|server| is_served(server, guests / SERVERS))
    })?;
    // Each guest's first review loads whatever is loaded on demand.
    let target = |number: usize| {
        let configuration = format!("kanon-guest-{number}-validating");
        reviews::registered(&host, server_of(number)?, &configuration, &reviews)
    };
    (0..guests).try_for_each(|number| target(number)?.load(1, 20))?;
    // Past a run of the cleanup policy.
    std::thread::sleep(Duration::from_secs(60));
    for ((component, before), after) in Component::ALL.into_iter().zip(before).zip(resident(&host)?)
    {
        let name = format!("{}, for each of {guests} guests", rig::title(component));
        added_memory(&name, before, after, guests, 1024);
    }

    let at_home = || reviews::registered(&alone, &alone, reviews::AT_HOME, &reviews);
    let both = || e2e::Result::<_>::Ok([at_home()?, target(guests / 2)?]);
    let [none, among_many] = eventually_within(Duration::from_secs(600), || {
        let targets = both()?;
        let times = reviews::interleave(targets.clone())?;
        // A review with an outdated token is not counted in the metrics, and so costs less.
        let paths = |targets: [reviews::Target; 2]| targets.map(|it| it.path);
        ensure!(paths(targets) == paths(both()?), "the tokens were replaced meanwhile");
        Ok(times)
    })?;
    let name = format!("CPU per review of one of {guests} guests");
    ratio(&name, among_many, ("home, with none", none), Goal::Within(1.05));
    Ok(())
}

/// An installation that has done all its work at home.
fn start(policies: &[Value]) -> Result<Kanon> {
    let mut kanon = rig::install()?;
    add_pods(&kanon)?;
    kanon.apply(WRITING)?;
    Component::ALL.into_iter().try_for_each(|component| rig::run(&mut kanon, component))?;
    rig::enact(&kanon, policies)?;
    e2e::eventually(|| kanon.get("ConfigMap", "governed/of-home"))?;
    Ok(kanon)
}

fn server() -> Result<Guest> {
    let server = Guest::start("shared")?;
    server.add_namespace(GOVERNED, json!({}))?;
    for plural in ["policyreports", "clusterpolicyreports"] {
        let file = e2e::project(&format!("deploy/crds/{plural}.wgpolicyk8s.io.yaml"));
        server.apply(e2e::read(file)?)?;
    }
    add_pods(&server)?;
    Ok(server)
}

/// Their names differ from those of the Pods that are reviewed.
fn add_pods(cluster: &Cluster) -> Result<()> {
    rig::fill(cluster, 1000..1000 + PODS, |number| Pod::numbered(number, 2, GOVERNED).object)
}

fn is_served(server: &Guest, guests: usize) -> Result<()> {
    let configurations = server.list("ValidatingWebhookConfiguration", "")?;
    let names = configurations.iter().map(|it| text(it, "/metadata/name"));
    let registered = names.filter(|name| name.ends_with("-validating")).count();
    ensure!(registered == guests, "{registered} guests have their webhooks");
    let generated = rig::count(server, "/api/v1/namespaces/governed/configmaps")?;
    ensure!(generated == guests, "{generated} objects are generated");
    let reports = rig::count(server, "/apis/wgpolicyk8s.io/v1alpha2/policyreports")?;
    ensure!(reports >= PODS, "there are {reports} reports");
    Ok(())
}

/// The resident memory of each controller at rest, in KiB.
fn resident(kanon: &Kanon) -> Result<Vec<u64>> {
    let of = |component| {
        let replica = kanon.replica(component)?;
        rig::await_rest(replica.pid())?;
        replica.metrics()?;
        replica.resident_memory_kib()
    };
    Component::ALL.into_iter().map(of).collect()
}
