//! Logs, Events, and what is pushed by OTLP.

use std::{io::Read, net::TcpListener, time::Duration};

use Component::Webhook;
use e2e::*;

use crate::fixtures::*;

/// Reads what an exporter sends until it holds `part`. Names are plain text in protobuf.
fn await_export(collector: &TcpListener, part: &str) -> Result<()> {
    collector.set_nonblocking(true)?;
    eventually(|| {
        let mut stream = collector.accept()?.0;
        let mut sent = Vec::new();
        stream.set_read_timeout(Some(Duration::from_secs(1)))?;
        // It ends by the timeout, since the exporter waits for an answer.
        let _ = stream.read_to_end(&mut sent);
        ensure!(
            String::from_utf8_lossy(&sent).contains(part),
            "{part} is not among {} bytes",
            sent.len()
        );
        Ok(())
    })
}

#[test]
fn a_denial_shows_in_events_metrics_and_traces_and_a_secret_in_no_log() -> Result<()> {
    let mut kanon = Kanon::install(WEBHOOK_ONLY)?;
    let address = kanon.new_address();
    let metrics = TcpListener::bind((address, 8000))?;
    let traces = TcpListener::bind((address, 4317))?;
    let mut launch = Launch::deployed(&kanon, Webhook)?
        .flag("loggingFormat", "json")
        .flag("v", 6)
        .flag("dumpPayload", true);
    launch = launch
        .flag("otelConfig", "grpc")
        .flag("otelCollector", address)
        .flag("metricsPort", 8000)
        .flag("enableTracing", true)
        .flag("tracingAddress", address);
    launch.env.extend(
        ["OTEL_METRIC_EXPORT_INTERVAL", "OTEL_BSP_SCHEDULE_DELAY"]
            .map(|name| (name.into(), "500".into())),
    );
    kanon.spawn(launch)?.wait_ready()?;
    kanon.apply_policy(example("require-team"))?;

    kanon.refusal(pod("nobodys", json!({})).to_string())?;
    eventually(|| {
        let events =
            kanon.kubectl(&["get", "events", "--field-selector=reason=PolicyViolation"])?;
        ensure!(
            events.contains("Pod default/nobodys") && events.contains("fail (blocked)"),
            "{events}"
        );
        Ok(())
    })?;
    await_export(&traces, "ADMISSION /")?;
    await_export(&metrics, "kyverno_policy_results")?;

    kanon.apply_policy(
        "{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: secrets}, spec: {rules: [
          {name: audit, match: {resources: {kinds: [Secret]}}, validate: {pattern: {data: {key: other}}}}]}}",
    )?;
    kanon.create(
        "{apiVersion: v1, kind: Secret, metadata: {name: login}, data: {key: aHVudGVyMg==}}",
    )?;
    let logs = kanon.logs(Webhook);
    assert!(logs.contains("**REDACTED**") && !logs.contains("aHVudGVyMg"));
    logs.lines()
        .try_for_each(|line| serde_json::from_str::<Value>(line).map(drop).context(line.to_owned()))
}

#[test]
fn metrics_and_probes_are_served_under_the_certificate_that_the_chart_makes() -> Result<()> {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let mut kanon = Kanon::install("cleanupController: {metering: {secure: true}}")?;
    let secret = kanon.get("Secret", "kyverno/kyverno-cleanup-controller-metrics-tls")?;
    for (name, content) in secret["data"].as_object().unwrap() {
        std::fs::write(kanon.dir().join(name), BASE64_STANDARD.decode(text(content, ""))?)?;
    }
    let launch = Launch::deployed(&kanon, Component::Cleanup)?;
    let launch = launch.flag("metricsCertDir", kanon.dir().display());
    let plain = launch.metrics_url();
    kanon.spawn(launch)?;
    let secure = Endpoint::new(&plain.replace("http:", "https:"), None)?;
    eventually(|| secure.get("/health/readiness"))?;
    assert_contains(secure.get("/metrics")?, "kyverno_");
    assert!(Endpoint::new(&plain, None)?.get("/metrics").is_err());
    let mut check = kanon.command(program("openssl")?);
    check.args(["s_client", "-verify_return_error", "-CAfile", "ca.crt", "-verify_hostname"]);
    check.args([
        "kyverno-cleanup-controller-metrics.kyverno.svc",
        plain.trim_start_matches("http://"),
    ]);
    output(check.current_dir(kanon.dir()), "").map(drop)
}
