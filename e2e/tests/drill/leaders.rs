//! A leader is paused, or can no longer renew its Lease.

use std::thread::sleep;
use std::time::{Duration, Instant};

use e2e::*;
use rustix::process::Signal;

use crate::proxy::Fault;
use crate::stage::{Stage, forbidding};

const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const TAKEOVER: Duration = Duration::from_secs(15);

fn leader(kanon: &Kanon, component: Component) -> Result<&Replica> {
    let name = if component == Component::Webhook { "kyverno" } else { component.deployment() };
    let lease = kanon.get("Lease", &format!("{NAMESPACE}/{name}"))?;
    let holder = text(&lease, "/spec/holderIdentity");
    let mut replicas = kanon.replicas(component);
    replicas.find(|it| it.launch.env["KYVERNO_POD_NAME"] == holder).context("nobody leads")
}

fn await_takeover(kanon: &Kanon, old: &[&Replica], start: Instant) -> Result<()> {
    old.iter().try_for_each(|old| {
        eventually_within(TAKEOVER.saturating_sub(start.elapsed()), || {
            let component = old.launch.component;
            ensure!(
                leader(kanon, component)?.pid() != old.pid(),
                "{component:?} has no new leader"
            );
            Ok(())
        })
    })
}

/// Gives every kind of leader something to write, and checks that the old ones leave it.
fn check_idle(stage: &Stage, old: &[&Replica], deadline: Instant) -> Result<()> {
    stage.kanon.apply(forbidding("later"))?;
    stage.kanon.create(
        "{apiVersion: toys.example/v1, kind: Kite, spec: {string: true},
          metadata: {name: fleeting, namespace: shop, labels: {cleanup.kyverno.io/ttl: 1s}}}",
    )?;
    eventually(|| stage.kanon.absent("Kite", "shop/fleeting"))?;
    sleep(Duration::from_secs(2));
    for old in old {
        // Any replica stands for election, and any webhook tells of what it admits and denies,
        // and replaces the tokens after it has stood still.
        let anyones: &[_] = match old.launch.component {
            Component::Webhook => {
                &["/leases", "/events", "/subjectaccessreviews", "/kanon-webhook-callers"]
            }
            _ => &["/leases"],
        };
        let mut late = stage.proxy(&old.launch).seen_since(deadline);
        late.retain(|it| it.is_write && !anyones.iter().any(|part| it.path.contains(part)));
        ensure!(late.is_empty(), "{:?} wrote after its term: {late:#?}", old.launch.component);
    }
    Ok(())
}

#[test]
fn a_leader_that_cannot_renew_stops_writing_before_another_starts() -> Result<()> {
    let stage = Stage::start([2; 4])?;
    let old = Component::ALL.map(|it| eventually(|| leader(&stage.kanon, it)).unwrap());
    let start = Instant::now();
    old.iter().for_each(|it| stage.proxy(&it.launch).inject(Fault::Status(500, "/leases")));
    await_takeover(&stage.kanon, &old, start)?;
    check_idle(&stage, &old, start + RENEW_DEADLINE)?;
    stage.load.check_no_failure()?;
    stage.finish()
}

#[test]
fn slow_a_paused_leader_writes_nothing_when_it_wakes() -> Result<()> {
    let stage = Stage::start([2; 4])?;
    let old = Component::ALL.map(|it| eventually(|| leader(&stage.kanon, it)).unwrap());
    // A write that has already started cannot be called back, so none is under way.
    let pause = stage.load.tally();
    sleep(Duration::from_secs(2));
    let start = Instant::now();
    old.iter().try_for_each(|it| it.signal(Signal::STOP))?;
    drop(pause);
    await_takeover(&stage.kanon, &old, start)?;
    // A stopped webhook may hold the load up, so this is work that surely waits for the sleepers.
    stage.kanon.delete("ValidatingWebhookConfiguration", "kyverno-ttl-validating-webhook-cfg")?;
    sleep(Duration::from_secs(2));
    old.iter().try_for_each(|it| it.signal(Signal::CONT))?;
    check_idle(&stage, &old, start + RENEW_DEADLINE)?;
    stage.finish()
}
