//! Namespaces are created as fast as the API server takes them, under three unsynchronized rules.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use e2e::*;

const RULES: [&str; 3] = ["quota", "limits", "defaults"];
const CLIENTS: usize = 20;

fn create(kanon: &Kanon, numbers: std::ops::Range<usize>) -> Result<()> {
    let next = AtomicUsize::new(numbers.start);
    let client = || {
        while let number = next.fetch_add(1, Ordering::Relaxed)
            && number < numbers.end
        {
            let namespace = json!({ "metadata": { "name": format!("team-{number}") } });
            kanon.api().exchange("POST", "/api/v1/namespaces", &namespace)?;
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        [(); CLIENTS]
            .map(|()| scope.spawn(client))
            .into_iter()
            .try_for_each(|it| it.join().unwrap())
    })
}

fn burst(count: usize, values: &str, starts_down: bool) -> Result<()> {
    let mut kanon = Kanon::start(&format!("reportsController: {{enabled: false}}\n{values}"))?;
    let rules = RULES.map(|name| json!({
        "name": name, "match": { "any": [{ "resources": { "kinds": ["Namespace"], "names": ["team-*"] } }] },
        "generate": {
            "apiVersion": "v1", "kind": "ConfigMap", "name": name, "namespace": "{{ request.object.metadata.name }}",
            "data": { "data": { "rule": name } },
        },
    }));
    let policy = json!({ "apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": { "name": "teams" }, "spec": { "rules": rules } });
    kanon.apply_policy(policy.to_string())?;
    if starts_down {
        kanon.kill(Component::Background);
    }
    let start = Instant::now();
    create(&kanon, 0..count / 2)?;
    kanon.run(Component::Background)?;
    create(&kanon, count / 2..count)?;
    let admitted = start.elapsed();
    eventually_within(Duration::from_secs(60 + count as u64 / 4), || {
        std::thread::sleep(Duration::from_secs(1));
        let waiting = kanon.api().get("/apis/kyverno.io/v2/updaterequests?limit=1")?;
        ensure!(waiting.contains(r#""items":[]"#), "UpdateRequests are left");
        Ok(())
    })?;
    let selector = "--selector=generate.kyverno.io/policy-name=teams";
    let made =
        kanon.kubectl(&["get", "configmaps", "-A", selector, "--no-headers"])?.lines().count();
    let peak = kanon.replica(Component::Background)?.peak_memory_kib()? / 1024;
    eprintln!(
        "{count} namespaces in {admitted:.0?}; {made} objects after {:.0?}; the controller peaked at {peak} MiB",
        start.elapsed()
    );
    assert_eq!(made, count * RULES.len());
    kanon.check_alive()
}

#[test]
fn more_requests_wait_than_one_namespace_may_have() -> Result<()> {
    burst(200, "config: {updateRequestThreshold: 20}", true)
}

#[test]
fn slow_5000_namespaces_get_all_their_objects() -> Result<()> {
    burst(5000, "", false)
}

#[test]
fn slow_5000_namespaces_get_them_if_the_controller_comes_late() -> Result<()> {
    burst(5000, "", true)
}
