//! Prometheus accepts the metrics, and the chart's alerts and graphs read ones that exist.

use std::process::Command;

use e2e::*;

use crate::fixtures::*;

#[test]
fn promtool_accepts_the_metrics_the_alerts_and_the_graphs() -> Result<()> {
    let promtool = program("promtool")?;
    let kanon = Kanon::start("")?;
    kanon.apply_policy(example("require-team"))?;
    assert_enforces_teams(&kanon)?;
    let promtool =
        |arguments: &[&str], input: &str| output(Command::new(&promtool).args(arguments), input);

    let mut exposed = String::new();
    for replica in Component::ALL.into_iter().flat_map(|component| kanon.replicas(component)) {
        let metrics = replica.metrics()?;
        // Dashboards know these gauges by Kyverno's names, which end as only a counter's should.
        let misnamed = |line: &&str| {
            ["kyverno_policy_rule_info_total", "kyverno_updaterequest_total"]
                .iter()
                .any(|name| line.contains(name))
        };
        promtool(
            &["check", "metrics"],
            &metrics
                .lines()
                .filter(|line| !misnamed(line))
                .map(|line| format!("{line}\n"))
                .collect::<String>(),
        )?;
        exposed += &metrics;
    }

    let alerts = project("deploy/helm/kanon/monitoring/alerts.yaml");
    let panels = documents(&read(alerts.with_file_name("panels.yaml"))?)?.remove(0);
    let graphs = panels.as_array().unwrap().iter().enumerate();
    let graphs: Vec<_> = graphs.map(|(n, panel)| json!({"record": format!("graph{n}"), "expr": text(panel, "/expr").replace("$__rate_interval", "5m")})).collect();
    let graphs_file = kanon.dir().join("graphs.yaml");
    std::fs::write(
        &graphs_file,
        json!({"groups": [{"name": "graphs", "rules": graphs}]}).to_string(),
    )?;
    promtool(&["check", "rules", alerts.to_str().unwrap(), graphs_file.to_str().unwrap()], "")?;

    // A counter or histogram appears only with its first count, so those that nothing here causes are sought in the code.
    let declared = read(project("cleanup-controller/src/metrics.rs"))?
        + &read(project("cluster/src/runtime/events.rs"))?
        + &read(project("cluster/src/reports/outcomes.rs"))?;
    let is_declared = |name: &str| {
        let is_counted_here = name.starts_with("kyverno_policy_");
        let stem = name.strip_suffix("_total").or(name.strip_suffix("_sum"));
        stem.filter(|_| !is_counted_here).is_some_and(|it| declared.contains(&format!("{it:?}")))
    };
    let queries = read(alerts)? + &read(graphs_file)?;
    let names = queries
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| word.starts_with("kyverno_"));
    for name in names.filter(|name| !is_declared(name)) {
        assert!(exposed.lines().any(|line| line.starts_with(name)), "no controller exposes {name}");
    }
    Ok(())
}

#[test]
fn the_runbook_has_an_entry_for_each_alert() -> Result<()> {
    let alerts = documents(&read(project("deploy/helm/kanon/monitoring/alerts.yaml"))?)?.remove(0);
    let alerts: Vec<_> = alerts["groups"][0]["rules"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| text(it, "/alert"))
        .collect();
    let runbook = read(project("docs/runbook.md"))?;
    let entries = runbook.lines().filter_map(|line| line.strip_prefix("## "));
    assert_eq!(entries.filter(|it| it.starts_with("Kanon")).collect::<Vec<_>>(), alerts);
    Ok(())
}
