//! Scheduled deletion and the TTL label.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::Duration;

use Component::Cleanup;
use e2e::*;
use jiff::Timestamp;

const VALUES: &str =
    "{backgroundController: {enabled: false}, reportsController: {enabled: false}}";

fn config_map(name: &str, labels: Value, data: Value) -> String {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": labels}, "data": data}).to_string()
}

/// Deletes each ConfigMap labelled `job` for which the context entry `lease` says so.
fn policy(schedule: &str, lease: &str, finished: &str) -> String {
    format!(
        "
apiVersion: kyverno.io/v2
kind: CleanupPolicy
metadata: {{name: finished-jobs, namespace: default}}
spec:
  schedule: '{schedule}'
  match: {{any: [resources: {{kinds: [ConfigMap], selector: {{matchLabels: {{job: 'yes'}}}}}}]}}
  exclude: {{any: [resources: {{names: ['keep-*']}}]}}
  context: [{{name: lease, {lease}}}]
  conditions: {{all: [{{key: '{{{{ {finished} }}}}', operator: Equals, value: finished}}]}}"
    )
}

#[test]
fn a_policy_judges_each_object_by_its_own_context_and_outlives_errors() -> Result<()> {
    let mut kanon = Kanon::start(VALUES)?;
    let by_lease = |schedule| {
        policy(
            schedule,
            "configMap: {namespace: default, name: '{{ target.data.lease }}'}",
            "lease.data.state",
        )
    };
    assert_contains(kanon.refusal(by_lease("@every 1s"))?, "delete");
    kanon.grant(Cleanup, "", &["configmaps"], &["list", "delete"])?;
    assert_contains(kanon.refusal(by_lease("61 * * * *"))?, "spec.schedule");

    kanon.create(config_map("over", json!({}), json!({"state": "finished"})))?;
    kanon.create(config_map("held", json!({}), json!({"state": "running"})))?;
    let job = |name, lease| config_map(name, json!({"job": "yes"}), json!({"lease": lease}));
    for (name, lease) in
        [("a-broken", "missing"), ("b-done", "over"), ("c-busy", "held"), ("keep-me", "over")]
    {
        kanon.create(job(name, lease))?;
    }
    kanon.create_namespace("other")?;
    kanon.create(job("b-done", "over").replace(r#""name""#, r#""namespace":"other","name""#))?;
    kanon.apply(by_lease("@every 1s"))?;

    let status = |kanon: &Kanon| {
        Ok::<_, anyhow::Error>(kanon.get("CleanupPolicy", "finished-jobs")?["status"].clone())
    };
    eventually(|| kanon.absent("ConfigMap", "b-done"))?;
    assert_contains(
        eventually(|| status(&kanon)?["lastError"].as_str().map(String::from).context("no error"))?,
        "a-broken",
    );
    for kept in ["a-broken", "c-busy", "keep-me", "other/b-done"] {
        kanon.get("ConfigMap", kept)?;
    }

    kanon.patch("ConfigMap", "a-broken", json!({"data": {"lease": "over"}}))?;
    eventually(|| {
        ensure!(status(&kanon)?["lastError"].is_null());
        kanon.absent("ConfigMap", "a-broken")
    })?;
    let metrics = kanon.replica(Cleanup)?.metrics()?;
    assert_contains(&metrics, "kyverno_cleanup_controller_deletedobjects_total");
    assert!(!metrics.contains("kyverno_deleting_controller"), "{metrics}");

    // Years of missed runs are made up by one.
    kanon.stop(Cleanup)?;
    kanon.apply(by_lease("@yearly"))?;
    kanon.patch_status(
        "CleanupPolicy",
        "finished-jobs",
        json!({"lastExecutionTime": "2020-06-01T00:00:00Z"}),
    )?;
    kanon.create(job("d-missed", "over"))?;
    kanon.run(Cleanup)?;
    eventually(|| {
        ensure!(status(&kanon)?["lastExecutionTime"] != "2020-06-01T00:00:00Z");
        kanon.absent("ConfigMap", "d-missed")
    })?;
    kanon.create(job("e-later", "over"))?;
    consistently(Duration::from_secs(3), || kanon.get("ConfigMap", "e-later"))
}

#[test]
fn an_object_changed_or_recreated_after_its_evaluation_is_kept() -> Result<()> {
    // The default block list keeps service calls away from loopback, where this test's own server is.
    let mut kanon = Kanon::install(
        "{admissionController: {enabled: false}, backgroundController: {enabled: false}, reportsController: {enabled: false},
          cleanupController: {extraArgs: {httpBlocklist: blocked.invalid}}}",
    )?;
    kanon.grant(Cleanup, "", &["configmaps"], &["list", "delete"])?;
    let service = TcpListener::bind((kanon.new_address(), 0))?;
    service.set_nonblocking(true)?;
    let job = |name| config_map(name, json!({"job": "yes"}), json!({}));
    for name in ["changed", "recreated", "untouched"] {
        kanon.create(job(name))?;
    }
    let lease = format!(
        "apiCall: {{service: {{url: 'http://{}/{{{{ target.metadata.name }}}}'}}}}",
        service.local_addr()?
    );
    let cluster_wide =
        policy("@yearly", &lease, "lease.state").replace("CleanupPolicy", "ClusterCleanupPolicy");
    kanon.apply(cluster_wide.replace(", namespace: default}", "}"))?;
    kanon.patch_status(
        "ClusterCleanupPolicy",
        "finished-jobs",
        json!({"lastExecutionTime": "2020-06-01T00:00:00Z"}),
    )?;
    kanon.run(Cleanup)?;

    // Each look-up is answered only after the object has been tampered with.
    for _ in 0..3 {
        let (mut call, _) = eventually(|| Ok(service.accept()?))?;
        let head: Vec<_> = BufReader::new(&call)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        if head[0].contains("/changed") {
            kanon.patch("ConfigMap", "changed", json!({"data": {"in": "use"}}))?;
        } else if head[0].contains("/recreated") {
            kanon.delete("ConfigMap", "recreated")?;
            kanon.create(job("recreated"))?;
        }
        write!(
            call,
            "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 20\r\n\r\n{}",
            json!({"state": "finished"})
        )?;
    }
    eventually(|| kanon.absent("ConfigMap", "untouched"))?;
    kanon.get("ConfigMap", "changed")?;
    kanon.get("ConfigMap", "recreated").map(drop)
}

#[test]
fn a_ttl_fires_on_time_and_only_where_it_is_readable_and_allowed() -> Result<()> {
    let kanon = Kanon::start(VALUES)?;
    let labelled =
        |name, ttl: &str| config_map(name, json!({"cleanup.kyverno.io/ttl": ttl}), json!({}));
    kanon.create(labelled("overdue", "2020-01-01"))?;
    kanon.create(labelled("unreadable", "1fortnight"))?;
    kanon.create(labelled("not-allowed", "2020-01-01").replace("ConfigMap", "Secret"))?;
    kanon.grant(Cleanup, "", &["configmaps"], &["list", "watch", "delete"])?;
    eventually(|| kanon.absent("ConfigMap", "overdue"))?;

    let mark = kanon.audit_mark()?;
    kanon.create(labelled("extended", "3s"))?;
    kanon.patch(
        "ConfigMap",
        "extended",
        json!({"metadata": {"labels": {"cleanup.kyverno.io/ttl": "1h"}}}),
    )?;
    kanon.create(labelled("pardoned", "3s"))?;
    kanon.patch(
        "ConfigMap",
        "pardoned",
        json!({"metadata": {"labels": {"cleanup.kyverno.io/ttl": null}}}),
    )?;
    let date = Timestamp::from_second(Timestamp::now().as_second() + 5)?;
    kanon.create(labelled("dated", &date.strftime("%Y-%m-%dT%H%M%SZ").to_string()))?;
    let before = Timestamp::now();
    kanon.create(labelled("brief", "3s"))?;
    let after = Timestamp::now();

    let life = Duration::from_secs(3);
    for (name, earliest, due) in [("brief", before + life, after + life), ("dated", date, date)] {
        let deleted = eventually(|| {
            let mut writes = kanon.writes_since(mark)?.into_iter();
            writes.find(|write| write.verb == "delete" && write.name == name).context("not deleted")
        })?;
        assert!(
            earliest <= deleted.time && deleted.time <= due + Duration::from_secs(2),
            "{name}: {} for {due}",
            deleted.time
        );
        kanon.absent("ConfigMap", name)?;
    }
    for (kind, kept) in [
        ("ConfigMap", "extended"),
        ("ConfigMap", "pardoned"),
        ("ConfigMap", "unreadable"),
        ("Secret", "not-allowed"),
    ] {
        kanon.get(kind, kept)?;
    }
    eventually(|| {
        let warns = |event: &Value| {
            event["reason"] == "InvalidTTL" && event["involvedObject"]["name"] == "unreadable"
        };
        kanon.list("Event", "default")?.into_iter().find(warns).context("no warning")
    })
    .map(drop)
}

#[test]
fn an_excluded_or_excepted_namespace_is_itself_kept() -> Result<()> {
    let kanon = Kanon::start(
        "{backgroundController: {enabled: false}, reportsController: {enabled: false},
          features: {policyExceptions: {enabled: true, namespace: '*'}}}",
    )?;
    kanon.grant(Cleanup, "", &["namespaces"], &["list", "delete"])?;
    // Lists are in the order of names, so `z-scrap` is judged last.
    for (name, labels) in [("excepted", ""), ("excluded", "keep: 'yes'"), ("z-scrap", "")] {
        kanon.create(format!(
            "{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}, labels: {{preview: 'yes', {labels}}}}}}}"
        ))?;
    }
    kanon.apply(
        "
apiVersion: policies.kyverno.io/v1
kind: PolicyException
metadata: {name: excepted, namespace: default}
spec:
  policyRefs: [{kind: ClusterCleanupPolicy, name: previews}]
  matchConditions: [{name: it, expression: object.metadata.name == 'excepted'}]
---
apiVersion: kyverno.io/v2
kind: ClusterCleanupPolicy
metadata: {name: previews}
spec:
  schedule: '@every 3s'
  match: {any: [resources: {kinds: [Namespace], namespaceSelector: {matchLabels: {preview: 'yes'}}}]}
  exclude: {any: [resources: {namespaceSelector: {matchLabels: {keep: 'yes'}}}]}",
    )?;
    let is_kept = |name| {
        let found = kanon.find("Namespace", name)?;
        Ok::<_, anyhow::Error>(
            found.is_some_and(|it| it["metadata"]["deletionTimestamp"].is_null()),
        )
    };
    eventually(|| {
        ensure!(!is_kept("z-scrap")?);
        Ok(())
    })?;
    assert!(is_kept("excepted")? && is_kept("excluded")?);
    Ok(())
}

#[test]
fn a_run_that_outlasts_compaction_reaches_the_end_of_the_list() -> Result<()> {
    let mut kanon = Kanon::install(
        "{admissionController: {enabled: false}, backgroundController: {enabled: false}, reportsController: {enabled: false},
          cleanupController: {extraArgs: {httpBlocklist: blocked.invalid}}}",
    )?;
    kanon.restart_api_server_with("--etcd-compaction-interval=1s --watch-cache=false")?;
    kanon.grant(Cleanup, "", &["configmaps"], &["list", "delete"])?;
    // Only the first of page one and the last of page two are looked up.
    for number in 0..260 {
        let labels = if matches!(number, 0 | 259) { json!({"job": "yes"}) } else { json!({}) };
        kanon.create(config_map(&format!("job-{number:03}"), labels, json!({})))?;
    }
    let service = TcpListener::bind((kanon.new_address(), 0))?;
    service.set_nonblocking(true)?;
    let lease = format!("apiCall: {{service: {{url: 'http://{}/'}}}}", service.local_addr()?);
    let cluster_wide =
        policy("@yearly", &lease, "lease.state").replace("CleanupPolicy", "ClusterCleanupPolicy");
    kanon.apply(cluster_wide.replace(", namespace: default}", "}"))?;
    let overdue = json!({"lastExecutionTime": "2020-06-01T00:00:00Z"});
    kanon.patch_status("ClusterCleanupPolicy", "finished-jobs", overdue)?;
    kanon.run(Cleanup)?;

    for page in 0..2 {
        let (mut call, _) = eventually(|| Ok(service.accept()?))?;
        BufReader::new(&call).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).count();
        if page == 0 {
            // Once a later token has expired, so has the controller's.
            let list: Value =
                serde_json::from_str(&kanon.api().get("/api/v1/configmaps?limit=1")?)?;
            let next = format!(
                "/api/v1/configmaps?limit=1&continue={}",
                text(&list, "/metadata/continue")
            );
            eventually(|| {
                ensure!(kanon.api().send("GET", &next, &[], String::new())?.status == 410);
                Ok(())
            })?;
        }
        let body = json!({"state": "finished"});
        write!(call, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 20\r\n\r\n{body}")?;
    }
    eventually(|| kanon.absent("ConfigMap", "job-259"))
}
