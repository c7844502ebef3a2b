//! A policy is edited so that it moves to another webhook, again and again.

use e2e::*;

use crate::load::{DENIAL, KITES, kite};
use crate::stage::Stage;

/// Keeps the shared webhooks registered for Kites, whichever one the moving policy is on.
fn bystander(failure: &str) -> String {
    let rule = json!({"name": "main", "match": {"resources": {"kinds": ["toys.example/v1/Kite"]}},
        "validate": {"failureAction": "Enforce", "pattern": {"kind": "Kite"}}});
    json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": failure.to_lowercase()},
        "spec": {"webhookConfiguration": {"failurePolicy": failure}, "rules": [rule]}})
    .to_string()
}

#[test]
fn a_policy_that_moves_to_another_webhook_misses_no_request() -> Result<()> {
    let stage = Stage::start([1; 4])?;
    let kanon = &stage.kanon;
    kanon.apply_policy(bystander("Fail"))?;
    kanon.apply_policy(bystander("Ignore"))?;
    let violate =
        |name| kanon.api().exchange("POST", &format!("{KITES}?dryRun=All"), &kite(name, false));
    let own = "matchConditions: [{name: own, expression: \"request.name != 'excused'\"}]";
    let (closed, open) = ("failurePolicy: Fail", "failurePolicy: Ignore");
    for webhook in [own, closed, open, closed].repeat(3) {
        let edited = format!("{}  webhookConfiguration: {{{webhook}}}", include_str!("stage.yaml"));
        std::thread::scope(|scope| {
            let editing = scope.spawn(|| kanon.apply_policy(edited));
            while !editing.is_finished() {
                let refusal =
                    violate("a").err().with_context(|| format!("missed at {{{webhook}}}"))?;
                assert_contains(refusal.to_string(), DENIAL);
            }
            editing.join().unwrap()
        })?;
        if webhook == own {
            violate("excused")?;
        } else {
            let refusal = violate("excused").err().context("an old match condition still holds")?;
            assert_contains(refusal.to_string(), DENIAL);
        }
    }
    stage.load.check_no_failure()?;
    stage.finish()
}
