//! Everything is dead under a policy that matches everything and fails closed.

use std::time::{Duration, Instant};

use e2e::*;

use crate::stage::{RESOURCE_WEBHOOKS, Stage, config_map};

const EVERYTHING: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: everything}
spec:
  background: false
  rules:
    - name: not-cursed
      match: {any: [resources: {kinds: ['*', '*/*']}]}
      validate: {failureAction: Enforce, pattern: {=(metadata): {=(name): '!cursed'}}}
";

#[test]
fn the_system_namespaces_stay_writable_and_a_cold_start_recovers() -> Result<()> {
    let mut stage = Stage::start([1; 4])?;
    stage.kanon.apply_policy(EVERYTHING)?;
    let launches = Component::ALL.map(|component| stage.launch(component));
    stage.kanon.kill_all();

    assert_contains(stage.kanon.refusal(config_map("plain"))?, "failed calling webhook");
    for namespace in ["kube-system", NAMESPACE] {
        stage.kanon.create(config_map("plain").replace("shop", namespace))?;
    }
    stage.kanon.kubectl(&["delete", "secrets,leases", "--all", "--namespace", NAMESPACE])?;

    let start = Instant::now();
    for launch in launches {
        stage.kanon.spawn(launch?)?;
    }
    stage.kanon.await_ready()?;
    eventually(|| stage.kanon.create(config_map("plain")))?;
    assert!(start.elapsed() < Duration::from_secs(15), "it took {:?}", start.elapsed());
    assert_contains(stage.kanon.refusal(config_map("cursed"))?, "not-cursed");
    stage.finish()
}

/// The way out that the manual gives.
#[test]
fn deleting_the_webhook_configurations_frees_the_cluster() -> Result<()> {
    let mut stage = Stage::start([1; 4])?;
    stage.kanon.apply_policy(EVERYTHING)?;
    let launch = stage.launch(Component::Webhook)?;
    // Nothing is enforced meanwhile, so the load pauses.
    let pause = stage.load.tally();
    stage.kanon.kill(Component::Webhook);
    let kinds = "validatingwebhookconfigurations,mutatingwebhookconfigurations";
    stage.kanon.kubectl(&["delete", kinds, "-l", "webhook.kyverno.io/managed-by=kyverno"])?;
    eventually(|| stage.kanon.create(config_map("plain")))?;
    stage.kanon.delete("ClusterPolicy", "everything")?;

    stage.kanon.spawn(launch)?.wait_ready()?;
    eventually(|| stage.kanon.get("ValidatingWebhookConfiguration", RESOURCE_WEBHOOKS))?;
    stage.kanon.apply_policy(crate::stage::forbidding("back"))?;
    drop(pause);
    stage.finish()
}
