//! The webhook configurations, and the settings that shape them.

use std::time::Duration;

use Component::Webhook;
use e2e::*;

use crate::fixtures::*;

const KIND: &str = "ValidatingWebhookConfiguration";
const RESOURCES: &str = "kyverno-resource-validating-webhook-cfg";

fn forbids_config_maps(condition: &str) -> String {
    let rule = json!({"name": "never", "match": {"resources": {"kinds": ["ConfigMap"]}}, "validate": {"failureAction": "Enforce", "deny": {}}});
    let spec = json!({"webhookConfiguration": {"matchConditions": [{"name": "c", "expression": condition}]}, "rules": [rule]});
    json!({"apiVersion": "kyverno.io/v1", "kind": "Policy", "metadata": {"name": "own", "namespace": "default"}, "spec": spec}).to_string()
}

#[test]
fn configurations_follow_policies_and_settings_and_are_repaired_at_a_bounded_rate() -> Result<()> {
    let mut kanon = Kanon::start(WEBHOOK_ONLY)?;
    kanon.apply_policy(example("require-team"))?;
    let owner = &kanon.get(KIND, RESOURCES)?["metadata"]["ownerReferences"][0];
    assert_eq!(owner["name"], "kyverno:admission-controller");

    // Match conditions give a policy a webhook of its own.
    assert_contains(
        kanon.refusal(forbids_config_maps("1 +"))?,
        "spec.webhookConfiguration.matchConditions[0].expression",
    );
    kanon.apply_policy(forbids_config_maps("object.metadata.name == 'bad'"))?;
    let config_map =
        |name| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}");
    assert_contains(
        kanon.refusal(config_map("bad"))?,
        "validate.kyverno.svc-fail-finegrained-default-own",
    );
    kanon.create(config_map("good"))?;

    // A bad condition that was stored past admission harms no other policy.
    kanon.stop(Webhook)?;
    kanon.delete(KIND, "kyverno-policy-validating-webhook-cfg")?;
    kanon.delete("MutatingWebhookConfiguration", "kyverno-policy-mutating-webhook-cfg")?;
    eventually(|| kanon.apply(forbids_config_maps("1 +")))?;
    kanon.delete(KIND, RESOURCES)?;
    kanon.run(Webhook)?;
    assert_enforces_teams(&kanon)?;
    eventually(|| {
        (kanon.get("Policy", "own")?["status"]["policyStatus"] == "unschedulable")
            .then_some(())
            .context("not marked")
    })?;

    let mark = kanon.audit_mark()?;
    let settings =
        json!({"resourceFilters": "[Pod,default,exempt-*]", "webhookLabels": r#"{"a": "b"}"#});
    kanon.patch("ConfigMap", "kyverno/kyverno", json!({"data": settings}))?;
    eventually(|| kanon.create(pod("exempt-1", json!({})).to_string()))?;
    eventually(|| {
        (kanon.get(KIND, RESOURCES)?["metadata"]["labels"]["a"] == "b")
            .then_some(())
            .context("no label")
    })?;

    let start = jiff::Timestamp::now();
    consistently(Duration::from_secs(4), || kanon.patch(KIND, RESOURCES, json!({"webhooks": []})))?;
    let mut writes = kanon.writes_since(mark)?;
    writes.retain(|write| write.is_by(Webhook) && write.status < 300);
    let repairs = writes.iter().filter(|it| it.name == RESOURCES && it.time >= start).count();
    // New tokens, as after a stall, are written at once and start the pauses anew.
    let rotations = writes.iter().filter(|it| it.name == "kanon-webhook-callers").count();
    assert!((1..=4 * (rotations + 1)).contains(&repairs), "{writes:#?}");
    assert_enforces_teams(&kanon)
}

#[test]
fn managed_objects_are_protected_on_request() -> Result<()> {
    let kanon = Kanon::start(&format!(
        "{WEBHOOK_ONLY}\nfeatures: {{protectManagedResources: {{enabled: true}}}}"
    ))?;
    kanon.apply_policy(example("require-team"))?;
    let labels = json!({"team": "shop", "app.kubernetes.io/managed-by": "kyverno"});
    assert_contains(
        kanon.refusal(pod("managed", labels).to_string())?,
        "can only be modified by kyverno",
    );
    assert_enforces_teams(&kanon)
}
