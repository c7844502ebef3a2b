//! Replaces every Pod while good and violating requests keep coming.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use e2e::{Endpoint, NAMESPACE, Result, ensure, eventually_within, json};

use super::target::Target;

/// Between one client's requests, so that an emulated node has time left to start Pods.
const PAUSE: Duration = Duration::from_millis(100);

pub fn run(target: &Target) -> Result<()> {
    let api = Endpoint::of_kubeconfig(&target.kubeconfig)?;
    let is_over = AtomicBool::new(false);
    let (upgraded, good, violating) = std::thread::scope(|scope| {
        let good = scope.spawn(|| load(&api, Some("shop"), &is_over));
        let violating = scope.spawn(|| load(&api, None, &is_over));
        let upgraded = replace_pods(target);
        is_over.store(true, Ordering::Relaxed);
        (upgraded, good.join().unwrap_or_default(), violating.join().unwrap_or_default())
    });
    upgraded?;
    ensure!(!good.is_empty() && !violating.is_empty(), "no request was sent");
    let failed: Vec<_> = good.iter().filter_map(|it| it.as_ref().err()).collect();
    let is_denied = |it: &&Result<()>| {
        it.as_ref().is_err_and(|error| error.to_string().contains("needs a team label"))
    };
    let undenied: Vec<_> = violating.iter().filter(|it| !is_denied(it)).collect();
    println!("  {} good requests, of which {} failed", good.len(), failed.len());
    println!("  {} violations, of which {} were not denied", violating.len(), undenied.len());
    ensure!(failed.is_empty(), "a good request failed: {:?}", failed.first());
    ensure!(undenied.is_empty(), "a violation was not denied: {:?}", undenied.first());
    Ok(())
}

fn replace_pods(target: &Target) -> Result<()> {
    let pods = || target.kubectl(&["get", "pods", "--namespace", NAMESPACE, "--output=name"]);
    let before = pods()?;
    // It changes every Pod, and only a kubelet shows that the certificates are mounted and probed.
    let changes = ["admission", "background", "cleanup", "reports"]
        .map(|role| format!("--set={role}Controller.metering.secure=true"));
    target.deploy("upgrade", &changes)?;
    // Helm does not wait for the old Pods to go, which is when requests could be lost.
    eventually_within(Duration::from_secs(180), || {
        let now = pods()?;
        ensure!(before.lines().all(|old| !now.contains(old)), "old Pods remain:\n{now}");
        Ok(())
    })
}

/// The result of each attempt to create a Pod of this team, or of none.
fn load(api: &Endpoint, team: Option<&str>, is_over: &AtomicBool) -> Vec<Result<()>> {
    let labels = team.map(|team| json!({"team": team}));
    let pod = json!({
        "metadata": {"name": "load", "labels": labels},
        "spec": {"containers": [{"name": "app", "image": "registry.invalid/app:1"}]},
    });
    let mut results = Vec::new();
    while !is_over.load(Ordering::Relaxed) {
        let path = "/api/v1/namespaces/kanon-smoke/pods?dryRun=All";
        results.push(api.exchange("POST", path, &pod).map(drop));
        std::thread::sleep(PAUSE);
    }
    results
}
