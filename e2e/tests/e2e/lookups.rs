//! Data from outside the request, as the webhook fetches it.

use std::{
    net::TcpListener,
    time::{Duration, Instant},
};

use Component::Webhook;
use e2e::*;

use crate::fixtures::*;

/// Denies the ConfigMap of this name, with the value of the context entry `found` as the message.
fn tells(name: &str, action: &str, mut entry: Value) -> String {
    entry["name"] = "found".into();
    let validate = json!({"failureAction": action, "message": "found {{ to_string(found) }}.",
        "deny": {"conditions": {"all": [{"key": "{{ to_string(found) }}", "operator": "NotEquals", "value": "-"}]}}});
    let rule = json!({"name": "tell", "match": {"resources": {"kinds": ["ConfigMap"], "names": [name]}}, "context": [entry], "validate": validate});
    let spec = json!({"background": false, "webhookConfiguration": {"timeoutSeconds": 15}, "rules": [rule]});
    json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": name}, "spec": spec}).to_string()
}

fn ask(cluster: &Cluster, name: &str) -> Result<String> {
    Ok(cluster
        .post(
            &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}),
            "dryRun=All",
        )?
        .body)
}

fn await_answer(cluster: &Cluster, name: &str, part: &str) -> Result<()> {
    eventually(|| {
        let answer = ask(cluster, name)?;
        ensure!(answer.contains(part), "{answer}");
        Ok(())
    })
}

#[test]
fn look_ups_stay_fresh_and_one_that_hangs_holds_up_nothing_else() -> Result<()> {
    let mut kanon = Kanon::install(WEBHOOK_ONLY)?;
    kanon.spawn(Launch::deployed(&kanon, Webhook)?.flag("httpBlocklist", ""))?.wait_ready()?;

    kanon.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: data, labels: {cache.kyverno.io/enabled: 'true'}}, data: {k: one}}")?;
    kanon.apply_policy(
        tells("map", "Enforce", json!({"configMap": {"namespace": "default", "name": "data"}}))
            .replace("(found)", "(found.data.k)"),
    )?;
    assert_contains(ask(&kanon, "map")?, "found one.");
    kanon.patch("ConfigMap", "data", json!({"data": {"k": "two"}}))?;
    await_answer(&kanon, "map", "found two.")?;

    kanon.apply_policy(tells(
        "roles",
        "Enforce",
        json!({"variable": {"jmesPath": "contains(request.clusterRoles, 'system:basic-user')"}}),
    ))?;
    assert_contains(ask(&kanon, "roles")?, "found true.");

    // Without `watch`, the entry is kept by listing.
    kanon.apply_object(&open_crd("toys.example", "v1", "Kite"))?;
    kanon.grant(Webhook, "toys.example", &["kites"], &["list"])?;
    kanon.apply(
        "{apiVersion: kyverno.io/v2, kind: GlobalContextEntry, metadata: {name: kites}, spec: {
          kubernetesResource: {group: toys.example, version: v1, resource: kites}, projections: [{name: count, jmesPath: length(@)}]}}",
    )?;
    kanon.apply_policy(tells(
        "global",
        "Enforce",
        json!({"globalReference": {"name": "kites.count"}}),
    ))?;
    kanon.create("{apiVersion: toys.example/v1, kind: Kite, metadata: {name: red}}")?;
    await_answer(&kanon, "global", "found 1.")?;
    kanon.delete("Kite", "red")?;
    await_answer(&kanon, "global", "found 0.")?;
    kanon.kubectl(&["wait", "--for=condition=Ready", "globalcontextentry/kites"])?;

    let silent = TcpListener::bind((kanon.new_address(), 0))?;
    let call =
        json!({"apiCall": {"service": {"url": format!("http://{}/", silent.local_addr()?)}}});
    kanon.apply_policy(tells("hangs", "Enforce", call.clone()))?;
    kanon.apply_policy(tells("audited", "Audit", call))?;
    let cluster: &Cluster = &kanon;
    std::thread::scope(|scope| {
        let hanging: Vec<_> = (0..8).map(|_| scope.spawn(|| ask(cluster, "hangs"))).collect();
        let _connections =
            hanging.iter().map(|_| silent.accept()).collect::<Result<Vec<_>, _>>()?;
        let start = Instant::now();
        assert_contains(ask(cluster, "map")?, "found two.");
        assert_contains(ask(cluster, "audited")?, r#""kind":"ConfigMap""#);
        assert!(start.elapsed() < Duration::from_secs(2), "{:?}", start.elapsed());
        for thread in hanging {
            assert_contains(
                thread.join().unwrap()?.replace("\\n    ", " "),
                "no answer came before the deadline",
            );
        }
        Ok(())
    })
}

#[test]
fn audit_results_past_the_queues_bound_are_all_reported() -> Result<()> {
    let kanon = Kanon::start(
        "{backgroundController: {enabled: false}, cleanupController: {enabled: false},
          admissionController: {container: {extraArgs: {maxAuditWorkers: 1, maxAuditCapacity: 1}}}}",
    )?;
    let call = json!({"apiCall": {"urlPath": "/version", "jmesPath": "major"}});
    kanon.apply_policy(tells("late", "Audit", call).replace(r#"["late"]"#, r#"["late-*"]"#))?;
    let create = |number| {
        kanon.create(format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: late-{number}}}}}"
        ))
    };
    let made = std::thread::scope(|scope| {
        let creating: Vec<_> = (0..20).map(|number| scope.spawn(move || create(number))).collect();
        creating.into_iter().map(|it| it.join().unwrap()).collect::<Result<Vec<_>>>()
    })?;
    for object in made {
        let report = eventually(|| kanon.get("PolicyReport", text(&object, "/metadata/uid")))?;
        assert_eq!(report["results"][0]["result"], "fail");
    }
    Ok(())
}
