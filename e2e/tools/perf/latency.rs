//! Pod creation through the API server. The namespace decides what admits a Pod.

use std::path::Path;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use e2e::{Cluster, Component, Result, eventually, json};

use crate::figure::{Goal, cost, percentile, ratio};
use crate::rig::{self, GOVERNED, Server};
use crate::workload::{Action, Language, Library, Pod, merged, selecting};

const ALLOWED: &str = "allowed";
const NATIVE: &str = "native";
const WARM_UP: usize = 200;

pub fn measure(library: &Library) -> Result<()> {
    for language in Language::BOTH {
        let mut kanon = rig::install()?;
        rig::run(&mut kanon, Component::Webhook)?;
        rig::enact(&kanon, &library.policies(language, Action::Enforce))?;
        let name = |percent| format!("Pod creation, p{percent}, {}", language.name());

        let _peer = allow_everything(&kanon)?;
        let [own, allowed] = interleave([(&kanon, GOVERNED), (&kanon, ALLOWED)], 4000)?;
        for (percent, most) in [(50, 1.05), (99, 1.12)] {
            let beside = ("a webhook that allows", percentile(&allowed, percent));
            ratio(&name(percent), percentile(&own, percent), beside, Goal::Within(most));
        }

        // Only now, since the API server would match them against the requests above too.
        rig::add_namespace(&kanon, NATIVE)?;
        library.native(NATIVE).iter().try_for_each(|it| kanon.apply_object(it).map(drop))?;
        eventually(|| (0..100).try_for_each(|number| create(&kanon, NATIVE, number).map(drop)))?;
        let [own, native] = interleave([(&kanon, GOVERNED), (&kanon, NATIVE)], 1000)?;
        let beside = ("native policies", percentile(&native, 50));
        ratio(&name(50), percentile(&own, 50), beside, Goal::Ahead(2.5));
    }
    Ok(())
}

/// Twins reach every namespace that the webhook does, so each side has an API server of its own.
pub fn measure_twins(library: &Library) -> Result<()> {
    let start = |twins: &str| {
        let annotations =
            json!({"metadata": {"annotations": {"kanon.io/enforce-natively": twins}}});
        let policies = library.policies(Language::ClusterPolicy, Action::Enforce).into_iter();
        let policies: Vec<_> = policies.map(|it| merged(it, annotations.clone())).collect();
        let mut kanon = rig::install()?;
        rig::run(&mut kanon, Component::Webhook)?;
        rig::enact(&kanon, &policies).map(|()| kanon)
    };
    let with = start("true")?;
    for policy in with.list("ClusterPolicy", "")? {
        let rules = policy.pointer("/status/nativeTwins").and_then(|it| it.as_array());
        let is_covered =
            rules.is_some_and(|it| it.iter().all(|it| it.get("covered") == Some(&json!(true))));
        e2e::ensure!(
            is_covered,
            "{} lacks a twin: {rules:?}",
            e2e::text(&policy, "/metadata/name")
        );
    }
    let without = start("false")?;
    let [own, plain] = interleave([(&with, GOVERNED), (&without, GOVERNED)], 1000)?;
    for percent in [50, 99] {
        let name = format!("Pod creation with native twins, p{percent}");
        cost(&name, percentile(&own, percent), ("without", percentile(&plain, percent)));
    }
    Ok(())
}

/// Each build has an API server of its own, since its webhook configurations cost time there too.
pub fn compare(library: &Library, baseline: &Path) -> Result<()> {
    let own_build = e2e::binary(Component::Webhook.binary())?;
    for language in Language::BOTH {
        let start = |build: &Path| {
            let mut kanon = rig::install()?;
            rig::run_build(&mut kanon, Component::Webhook, build)?;
            rig::enact(&kanon, &library.policies(language, Action::Enforce)).map(|()| kanon)
        };
        let mut own = Vec::new();
        let mut before = Vec::new();
        // No two API servers are equally fast, so several take part.
        for _ in 0..4 {
            let first = start(&own_build)?;
            let second = start(baseline)?;
            let [a, b] = interleave([(&first, GOVERNED), (&second, GOVERNED)], 1500)?;
            own.extend(a);
            before.extend(b);
        }
        let name = format!("Pod creation, p50, {}", language.name());
        let beside = ("the baseline", percentile(&before, 50));
        ratio(&name, percentile(&own, 50), beside, Goal::Within(1.02));
    }
    Ok(())
}

fn allow_everything(cluster: &Cluster) -> Result<Server> {
    let peer = Server::peer(cluster)?;
    rig::add_namespace(cluster, ALLOWED)?;
    let client = json!({"url": format!("https://{}{}", peer.address, crate::peer::ALLOW),
        "caBundle": BASE64_STANDARD.encode(&peer.certificate)});
    cluster.apply_object(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": {"name": "peer"},
        "webhooks": [{"name": "peer.example.com", "clientConfig": client, "namespaceSelector": selecting(ALLOWED),
            "sideEffects": "None", "admissionReviewVersions": ["v1"],
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]}],
    }))?;
    eventually(|| {
        create(cluster, ALLOWED, 0)?;
        let called = cluster.api().get("/metrics")?.contains("name=\"peer.example.com\"");
        e2e::ensure!(called, "the API server does not call the peer");
        Ok(peer.pid())
    })?;
    Ok(peer)
}

/// The times in two namespaces, taken in turns that swap which goes first.
fn interleave([first, second]: [(&Cluster, &str); 2], count: usize) -> Result<[Vec<Duration>; 2]> {
    let mut own = Vec::new();
    let mut others = Vec::new();
    for number in 0..WARM_UP + count {
        let mut turns = [(first, &mut own), (second, &mut others)];
        turns.rotate_left(usize::from(rand::random::<bool>()));
        for ((cluster, namespace), times) in turns {
            times.push(create(cluster, namespace, number)?);
        }
    }
    Ok([own.split_off(WARM_UP), others.split_off(WARM_UP)])
}

/// A dry run, so that etcd's time does not flatter the ratios.
fn create(cluster: &Cluster, namespace: &str, number: usize) -> Result<Duration> {
    let mut pod = Pod::numbered(number, 2, namespace);
    pod.breaks.take_if(|_| namespace == ALLOWED);
    let path = format!("/api/v1/namespaces/{namespace}/pods?dryRun=All");
    let body = pod.object.to_string();
    let start = Instant::now();
    let reply = cluster.api().send("POST", &path, &[("content-type", "application/json")], body)?;
    let took = start.elapsed();
    pod.check((reply.status != 201).then_some(&reply.body))?;
    Ok(took)
}
