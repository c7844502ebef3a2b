//! One guest hangs, another is removed, and the certificates and credentials change, while a third
//! is under load.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use Component::Webhook;
use base64::prelude::{BASE64_STANDARD, Engine};
use e2e::*;

use crate::load::{DENIAL, KITES, Load, kite};
use crate::rotation::{self, AUTHORITY, SERVING};
use crate::stage::{Stage, config_map, definition, forbidding, policy};

const PROMPTLY: Duration = Duration::from_secs(5);
/// More than may wait on look-ups at once.
const HUNG_REVIEWS: usize = 160;
/// With this many bytes each, they also take more than the memory for reviews of their size.
const HUNG_BYTES: usize = 240 << 10;

/// With it, each Kite's admission needs an answer from its own cluster.
const LOOKING_UP: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: open-shop}
spec:
  background: false
  rules:
  - name: open
    match: {any: [resources: {kinds: [toys.example/v1/Kite], operations: [CREATE]}]}
    context: [{name: shop, apiCall: {urlPath: '/api/v1/namespaces/shop?for={{ request.name }}'}}]
    validate:
      failureAction: Enforce
      deny: {conditions: {all: [{key: '{{ shop.status.phase }}', operator: NotEquals, value: Active}]}}
";

#[test]
fn a_guest_notices_nothing_of_the_others_faults_or_of_rotations() -> Result<()> {
    let mut stage = Stage::start([2, 1, 1, 1])?;
    let home = &stage.kanon;
    let everywhere =
        json!({"metadata": {"annotations": {"kanon.io/clusters": "kanon.io/cluster"}}});
    home.patch("ClusterPolicy", "kites", everywhere)?;
    home.apply_policy(LOOKING_UP)?;
    let stamp =
        json!({"mutate": {"patchStrategicMerge": {"metadata": {"labels": {"foo": "bar"}}}}});
    home.apply_policy(policy("stamped", stamp).to_string())?;
    let steady = welcome(home, "steady")?;
    let hung = welcome(home, "hung")?;
    let leaving = welcome(home, "leaving")?;
    let mut load = Load::start(steady.api().clone());
    load.await_progress()?;

    let hung_path = url(&hung)?.path().to_owned();
    hung.hang_api_server()?;
    hung_look_ups_delay_nobody_else(home, &hung_path, &steady)?;
    leaving.leave(home)?;
    eventually_within(PROMPTLY, || {
        ensure!(leaving.configurations()?.is_empty(), "its webhooks are left");
        Ok(())
    })?;
    rotate_authority(home, &steady)?;
    steady.rotate(home, &steady.credentials("kanon-next")?)?;
    home.apply_policy(forbidding("meanwhile"))?;
    let forbidden = &documents(&config_map("meanwhile"))?[0];
    eventually_within(PROMPTLY, || refuses(&steady, forbidden, "It is forbidden."))?;
    std::thread::sleep(PROMPTLY);
    steady.revoke("kanon")?;
    load.await_progress()?;

    // The leader goes first.
    let launch = stage.launch(Webhook)?;
    stage.kanon.spawn(launch)?.wait_ready()?;
    stage.kanon.take(Webhook).context("no replica")?.stop()?;
    load.await_progress()?;

    // It has missed a policy, an authority and some tokens.
    hung.resume_api_server()?;
    eventually(|| refuses(&hung, forbidden, "It is forbidden."))?;
    eventually(|| hung.api().exchange("POST", KITES, &kite("good-late", true)))?;
    load.await_progress()?;
    load.stop();
    load.check_no_failure()?;

    for guest in [&steady, &hung, &leaving] {
        converges(guest)?;
        let asked = &load.tally().deleted;
        for write in guest.writes_since(0)? {
            let is_asked = guest.name() == "steady"
                && asked.get(&write.name).is_some_and(|at| *at <= write.time);
            let is_removal =
                guest.name() == "leaving" && write.resource.ends_with("webhookconfigurations");
            let deletes = write.verb.starts_with("delete") && write.user.contains(":kanon");
            ensure!(!deletes || is_asked || is_removal, "deleted in {}: {write:?}", guest.name());
        }
    }
    stage.load.check_no_failure()?;
    stage.finish()
}

/// Starts a guest, and gives it one Kite with its Permit.
fn welcome(home: &Kanon, name: &str) -> Result<Guest> {
    let guest = Guest::start(name)?;
    guest.add_namespace("shop", json!({}))?;
    guest.apply_object(&definition("Kite", "Namespaced"))?;
    guest.apply_object(&definition("Permit", "Cluster"))?;
    let secret = guest.secret(home, &guest.credentials("kanon")?)?;
    let stamped = &documents(&config_map("stamped"))?[0];
    let start = Instant::now();
    home.apply_object(&secret)?;
    eventually_within(PROMPTLY, || {
        let made = guest.post(stamped, "dryRun=All")?.json()?;
        ensure!(text(&made, "/metadata/labels/foo") == "bar", "{made}");
        Ok(())
    })?;
    eprintln!("{name} was served {:.1?} after its Secret", start.elapsed());
    eventually(|| refuses(&guest, &kite("bad", false), DENIAL))?;
    eventually(|| {
        let ledgers = home.kubectl(&[
            "get",
            "configmaps",
            "-n",
            NAMESPACE,
            "-o",
            "name",
            "-l",
            &format!("kanon.io/cluster={name}"),
        ])?;
        ensure!(!ledgers.is_empty(), "{name} has no ledger");
        Ok(())
    })?;
    guest.api().exchange("POST", KITES, &kite("good-first", true))?;
    eventually(|| guest.get("Permit", "good-first"))?;
    Ok(guest)
}

fn refuses(guest: &Guest, object: &Value, words: &str) -> Result<()> {
    let reply = guest.post(object, "dryRun=All")?;
    ensure!(reply.body.contains(words), "{reply:?}");
    Ok(())
}

fn webhook(guest: &Guest) -> Result<Value> {
    let name = format!("kanon-{}-validating", guest.name());
    Ok(guest.get("ValidatingWebhookConfiguration", &name)?["webhooks"][0].take())
}

fn url(guest: &Guest) -> Result<http::Uri> {
    Ok(text(&webhook(guest)?, "/clientConfig/url").parse()?)
}

fn padded(name: &str, bytes: usize) -> Value {
    let mut kite = kite(name, true);
    kite["spec"]["tail"] = "x".repeat(bytes).into();
    kite
}

/// A guest that still calls but no longer answers has every one of its look-ups wait.
fn hung_look_ups_delay_nobody_else(home: &Kanon, path: &str, steady: &Guest) -> Result<()> {
    let median_and_longest = || {
        let once = |number| {
            let start = Instant::now();
            steady.post(&padded(&format!("timed-{number}"), 20 << 10), "dryRun=All")?.text()?;
            Ok(start.elapsed())
        };
        let mut times = (0..21).map(once).collect::<Result<Vec<_>>>()?;
        times.sort();
        anyhow::Ok((times[10], times[20]))
    };
    let (usual, _) = median_and_longest()?;
    let servers: Vec<_> = home.replicas(Webhook).map(|it| &it.server).collect();
    let ask = |server: &Endpoint, number: usize| {
        let name = format!("hung-{number}");
        let request = json!({
            "uid": name, "name": name, "namespace": "shop", "operation": "CREATE", "dryRun": true,
            "kind": {"group": "toys.example", "version": "v1", "kind": "Kite"},
            "resource": {"group": "toys.example", "version": "v1", "resource": "kites"},
            "userInfo": {"username": "someone"}, "object": padded(&name, HUNG_BYTES),
        });
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        server.exchange("POST", &format!("{path}?timeout=10s"), &review)
    };
    std::thread::scope(|scope| {
        let start = |number| {
            std::thread::sleep(Duration::from_millis(10));
            let server = servers[number % servers.len()];
            scope.spawn(move || ask(server, number))
        };
        let asked: Vec<_> = (0..HUNG_REVIEWS * servers.len()).map(start).collect();
        let (meanwhile, longest) = median_and_longest()?;
        ensure!(longest < Duration::from_secs(2), "one request waited {longest:?}");
        ensure!(asked.iter().any(|thread| !thread.is_finished()), "the look-ups did not hang");
        let allowed = usual * 3 + Duration::from_millis(30);
        ensure!(meanwhile < allowed, "{meanwhile:?} in place of {usual:?}");
        for thread in asked {
            let answer = thread.join().unwrap().unwrap_or_default();
            ensure!(answer["response"]["allowed"] != true, "{answer}");
        }
        Ok(())
    })
}

fn rotate_authority(home: &Kanon, guest: &Guest) -> Result<()> {
    let bundle =
        || anyhow::Ok(BASE64_STANDARD.decode(text(&webhook(guest)?, "/clientConfig/caBundle"))?);
    rotation::replace(home, &[AUTHORITY, SERVING], bundle, Duration::from_secs(2))
}

fn converges(guest: &Guest) -> Result<()> {
    let names = |kind: &str| {
        let all = guest.list(kind, "")?;
        anyhow::Ok(
            all.iter().map(|it| text(it, "/metadata/name").to_owned()).collect::<BTreeSet<_>>(),
        )
    };
    let kites = names("Kite")?;
    ensure!(kites.iter().all(|name| name.starts_with("good-")), "stored: {kites:?}");
    eventually(|| {
        let permits = names("Permit")?;
        ensure!(permits == kites, "{} has the Permits {permits:?} for {kites:?}", guest.name());
        Ok(())
    })
}
