//! A short value of a Secret, through every controller.

use Component::*;
use e2e::*;

/// No valid label, so the API server quotes it. No name or message holds it by chance.
const VALUE: &str = "z^q";
const ENCODED: &str = "el5x";

fn policy(name: &str, kind: &str, mut rule: Value) -> String {
    rule["name"] = "r".into();
    rule["match"] = json!({"resources": {"kinds": [kind], "names": ["login", name]}});
    json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": name}, "spec": {"rules": [rule]}}).to_string()
}

#[test]
fn no_value_reaches_a_denial_an_event_a_report_a_status_or_a_log() -> Result<()> {
    let mut kanon = Kanon::install("{}")?;
    let components = [Webhook, Background, Reports, Cleanup];
    for component in components {
        let verbs = ["get", "list", "watch", "update", "delete"];
        kanon.grant(component, "", &["secrets", "configmaps"], &verbs)?;
    }
    let launch = Launch::deployed(&kanon, Webhook)?;
    kanon.spawn(launch.flag("dumpPayload", true).flag("dumpPatches", true))?;
    kanon.run_all()?;

    let plain = "{{ to_upper(base64_decode(request.object.data.key)) }}";
    let labelled = json!({"metadata": {"labels": {"key": plain}}});
    let target =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": "default", "name": "target"});
    kanon.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: target}}")?;
    for (name, rule) in [
        (
            "scanned",
            json!({"validate": {"message": format!("{plain} of {{{{ request.object.metadata.name }}}}"), "deny": {}}}),
        ),
        (
            "made",
            json!({"generate": {"apiVersion": "v1", "kind": "ConfigMap", "namespace": "default", "name": "made", "data": labelled}}),
        ),
        ("target", json!({"mutate": {"targets": [target], "patchStrategicMerge": labelled}})),
    ] {
        kanon.apply_policy(policy(name, "Secret", rule))?;
    }
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"key": VALUE}});
    kanon.kubectl_with_input(&["apply", "-f", "-"], &secret.to_string())?;
    let broken = "time_to_cron(base64_decode(target.data.key))";
    kanon.apply(format!(
        "{{apiVersion: kyverno.io/v2, kind: ClusterCleanupPolicy, metadata: {{name: errs}}, spec: {{schedule: '@every 1s',
          match: {{any: [resources: {{kinds: [Secret], names: [login]}}]}}, conditions: {{all: [{{key: \"{{{{ {broken} }}}}\", operator: Equals, value: 1}}]}}}}}}"
    ))?;
    for (name, path) in [("all", "[0].data.key"), ("broken", &broken.replace("target", "[0]"))] {
        let secrets = json!({"version": "v1", "resource": "secrets", "namespace": "default"});
        let spec = json!({"kubernetesResource": secrets, "projections": [{"name": "key", "jmesPath": path}]});
        kanon.apply_object(&json!({"apiVersion": "kyverno.io/v2", "kind": "GlobalContextEntry", "metadata": {"name": name}, "spec": spec}))?;
    }

    let context = json!([
        {"name": "one", "apiCall": {"urlPath": "/api/v1/namespaces/default/secrets/login"}},
        {"name": "all", "globalReference": {"name": "all"}},
        {"name": "key", "globalReference": {"name": "all.key"}},
    ]);
    let message = "{{ all[0].data.key }} {{ key }} {{ one.data.key }} of {{ one.metadata.name }}";
    let validate = json!({"failureAction": "Enforce", "message": message, "deny": {}});
    kanon.apply_policy(policy(
        "denied",
        "ConfigMap",
        json!({"context": context, "validate": validate}),
    ))?;
    let denial = kanon.refusal("{apiVersion: v1, kind: ConfigMap, metadata: {name: denied}}")?;
    assert_contains(denial.replace("**REDACTED**", "#"), "# # # of login");

    // Only the patch could tell, since no rule validates this object.
    let mutate = json!({"patchStrategicMerge": {"metadata": {"annotations": {"copy": "{{ one.data.key }}"}}}});
    kanon.apply_policy(policy(
        "patched",
        "ServiceAccount",
        json!({"context": context, "mutate": mutate}),
    ))?;
    let patched =
        kanon.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: patched}}")?;
    assert_eq!(text(&patched, "/metadata/annotations/copy"), ENCODED);

    let kinds = [
        "Event",
        "PolicyReport",
        "UpdateRequest",
        "ClusterPolicy",
        "ClusterCleanupPolicy",
        "GlobalContextEntry",
    ];
    let told = eventually(|| {
        let stored = kinds.iter().map(|kind| Ok(format!("{:#}", json!(kanon.list(kind, "")?))));
        let told =
            stored.collect::<Result<String>>()? + &components.map(|it| kanon.logs(it)).concat();
        for sign in [
            "\"message\": \"**REDACTED** of login\"",
            "made\\\" is invalid: metadata.labels: **REDACTED**",
            "target\\\" is invalid: metadata.labels: **REDACTED**",
            "target.data.key)): **REDACTED**",
            "projection key: **REDACTED**",
        ] {
            ensure!(told.contains(sign), "nothing says {sign:?}");
        }
        Ok(told)
    })?;
    let tells = |line: &&str| line.to_lowercase().contains(VALUE) || line.contains(ENCODED);
    assert_eq!(told.lines().filter(tells).collect::<Vec<_>>(), [""; 0]);
    Ok(())
}
