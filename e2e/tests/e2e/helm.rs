//! The chart through its life, as Helm and Flux install it.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use Component::Webhook;
use e2e::*;

use crate::fixtures::*;

/// Builds the release's manifests, serves its chart repository, and returns their folder and its URL.
pub fn publish(cluster: &Cluster) -> Result<(PathBuf, String)> {
    let dir = cluster.dir().join("release");
    let mut tool = Command::new(env!("CARGO_BIN_EXE_kanon-e2e"));
    output(
        tool.args(["release-files", "--manifests-only", "--registry=registry.test/kanon", "--out"])
            .arg(&dir),
        "",
    )?;
    let listener = TcpListener::bind((cluster.new_address(), 0))?;
    let url = format!("http://{}", listener.local_addr()?);
    let charts = dir.join("charts");
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let file =
                std::fs::read(charts.join(&head[0].split(' ').nth(1).unwrap()[1..])).unwrap();
            write!(
                client,
                "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
                file.len()
            )
            .unwrap();
            client.write_all(&file).unwrap();
        }
    });
    Ok((dir, url))
}

pub fn webhook_configurations(cluster: &Cluster) -> Result<Vec<Value>> {
    Ok([
        cluster.list("ValidatingWebhookConfiguration", "")?,
        cluster.list("MutatingWebhookConfiguration", "")?,
    ]
    .concat())
}

#[test]
fn install_upgrade_rollback_and_uninstall_from_a_repository_under_kyvernos_name() -> Result<()> {
    let mut kanon = Kanon::on(Cluster::start()?);
    let (_, url) = publish(&kanon)?;
    let port = format!("--set=admissionController.service.port={}", kanon.service_port());
    let helm = |kanon: &Kanon, command: &str, more: &[&str]| {
        kanon.helm(&[&[command, "kyverno-kyverno", "--namespace", NAMESPACE], more].concat())
    };
    kanon.helm(&["repo", "add", "kyverno", &url])?;
    helm(
        &kanon,
        "install",
        &["kyverno/kyverno", "--version=>=3.4.2", "--create-namespace", &port],
    )?;
    let webhook = |kanon: &Kanon| kanon.get("Deployment", "kyverno/kyverno-admission-controller");
    let image = format!("registry.test/kanon/kanon-webhook:{}", env!("CARGO_PKG_VERSION"));
    assert_eq!(text(&webhook(&kanon)?, "/spec/template/spec/containers/0/image"), image);
    kanon.run_all()?;
    let policy = kanon.apply_policy(example("require-team"))?;
    assert_enforces_teams(&kanon)?;

    let admitted = |kanon: &Kanon| kanon.post(&pod("nobodys", json!({})), "dryRun=All")?.text();
    let changes = "--set=admissionController.replicas=2,config.resourceFiltersIncludeNamespaces={default},crds.annotations.a=b";
    helm(&kanon, "upgrade", &["kyverno/kyverno", &port, changes])?;
    assert_eq!(webhook(&kanon)?["spec"]["replicas"], 2);
    assert_eq!(
        kanon.get("CustomResourceDefinition", "policies.kyverno.io")?["metadata"]["annotations"]["a"],
        "b"
    );
    kanon.get("PodDisruptionBudget", "kyverno/kyverno-admission-controller")?;
    kanon.restart(Webhook)?;
    eventually(|| admitted(&kanon))?;

    helm(&kanon, "rollback", &[])?;
    kanon.absent("PodDisruptionBudget", "kyverno/kyverno-admission-controller")?;
    assert_enforces_teams(&kanon)?;

    Component::ALL.into_iter().try_for_each(|it| kanon.stop(it))?;
    assert!(!webhook_configurations(&kanon)?.is_empty());
    helm(&kanon, "uninstall", &[])?;
    eventually(|| {
        ensure!(webhook_configurations(&kanon)?.is_empty(), "a webhook configuration is left");
        admitted(&kanon)
    })?;
    assert_eq!(
        kanon.get("ClusterPolicy", "require-team")?["metadata"]["uid"],
        policy["metadata"]["uid"]
    );

    let (code, findings) = command_line(&kanon, &["doctor"])?;
    assert_eq!(code, 1);
    assert_contains(findings, "still read active, but none is enforced");

    // What was kept does not stand in the way of a new installation.
    helm(&kanon, "install", &["deploy/helm/kanon", &port])?;
    kanon.run(Webhook)?;
    assert_enforces_teams(&kanon)
}

#[test]
fn certificates_that_helm_made_are_served_and_outlast_an_upgrade() -> Result<()> {
    let mut kanon = Kanon::on(Cluster::start()?);
    let port = format!("--set=admissionController.service.port={}", kanon.service_port());
    let upgrade = |kanon: &Kanon, more: &str| {
        let release = ["upgrade", "--install", "policy", "deploy/helm/kanon", "--create-namespace"];
        let own = "--set=admissionController.createSelfSignedCert=true";
        kanon.helm(&[&release[..], &["--namespace", NAMESPACE, &port, own, more]].concat())?;
        let secret = "kyverno/kyverno-svc.kyverno.svc.kyverno-tls-pair";
        anyhow::Ok(kanon.get("Secret", secret)?["data"].take())
    };
    let made = upgrade(&kanon, "--set=customLabels.revision=one")?;
    kanon.run(Webhook)?;
    kanon.apply_policy(example("require-team"))?;
    assert_enforces_teams(&kanon)?;
    // The override would change the Deployments' selectors, which the API server refuses.
    assert_eq!(upgrade(&kanon, "--set=fullnameOverride=kyverno")?, made);
    assert_enforces_teams(&kanon)
}

/// The `spec` of the HelmRelease.
fn flux_release() -> Result<Value> {
    Ok(documents(&read(project("deploy/flux/release/release.yaml"))?)?[0]["spec"].take())
}

#[test]
fn the_values_of_the_flux_release_install() -> Result<()> {
    let cluster = Cluster::without_controllers()?;
    let (_, url) = publish(&cluster)?;
    let release = &flux_release()?;
    let name = text(release, "/releaseName");
    let chart = text(release, "/chart/spec/chart");
    let namespace = text(release, "/targetNamespace");
    let mut helm = cluster.command(program("helm")?);
    helm.args([
        "install",
        name,
        chart,
        "--repo",
        &url,
        "--version",
        text(release, "/chart/spec/version"),
    ]);
    output(
        helm.args(["--namespace", namespace, "--create-namespace", "--values=-"]),
        &release["values"].to_string(),
    )?;
    assert_eq!(
        cluster.get("Deployment", "kyverno/kyverno-admission-controller")?["spec"]["replicas"],
        3
    );
    Ok(())
}

#[test]
#[ignore = "needs ../shared/schemas/flux, which `cargo fetch-suites` does not fetch"]
fn unfetched_flux_accepts_its_files() -> Result<()> {
    let crds = shared_crds("flux")?;
    let release = &flux_release()?;
    let cluster = Cluster::without_controllers()?;
    crds.iter().try_for_each(|crd| cluster.apply_object(crd).map(drop))?;
    cluster.kubectl(&["create", "namespace", "flux-system"])?;
    cluster.kubectl(&["apply", "--validate=strict", "-k", "deploy/flux/release"])?;
    cluster.kubectl(&["apply", "--validate=strict", "-f", "deploy/flux/sync.yaml"])?;
    cluster.get(
        "HelmRepository",
        &format!("flux-system/{}", text(release, "/chart/spec/sourceRef/name")),
    )?;
    let policies = cluster.get("Kustomization", "flux-system/policies")?;
    cluster
        .get("Kustomization", &format!("flux-system/{}", text(&policies, "/spec/dependsOn/0/name")))
        .map(drop)
}

#[test]
fn install_yaml_and_every_option_of_the_chart_are_accepted() -> Result<()> {
    let cluster = Cluster::without_controllers()?;
    let (release, _) = publish(&cluster)?;
    cluster.kubectl(&["apply", "-f", release.join("install.yaml").to_str().unwrap()])?;
    let webhook = cluster.get("Deployment", "kyverno/kyverno-admission-controller")?;
    assert_contains(
        text(&webhook, "/spec/template/spec/containers/0/image"),
        "registry.test/kanon/",
    );

    cluster.delete("Deployment", "kyverno/kyverno-admission-controller")?;
    for (group, kind) in [
        ("monitoring.coreos.com", "ServiceMonitor"),
        ("monitoring.coreos.com", "PrometheusRule"),
        ("cert-manager.io", "Issuer"),
        ("cert-manager.io", "Certificate"),
    ] {
        cluster.apply_object(&open_crd(group, "v1", kind))?;
    }
    cluster.apply_object(&open_crd("grafana.integreatly.org", "v1beta1", "GrafanaDashboard"))?;
    cluster.install_chart(&project("deploy/helm/kanon"), &[include_str!("every-option.yaml")])?;
    let pod = &cluster.get("Deployment", "kyverno/kyverno-admission-controller")?["spec"]["template"]
        ["spec"];
    let container = &pod["containers"][0];
    assert_eq!(container["image"], "mirror.test/own/webhook:7");
    assert_eq!(container["resources"]["limits"]["memory"], "1Gi");
    assert_eq!(container["securityContext"].get("runAsUser"), None);
    for part in [
        "--maxAPICallResponseLength=30000000",
        "--v=6",
        "--imagePullSecrets=made,held",
        "--disableCertManagerController=true",
    ] {
        assert_contains(container["args"].to_string(), part);
    }
    assert_contains(container["env"].to_string(), "HTTPS_PROXY");
    assert_eq!(
        (&pod["tolerations"][0]["key"], &pod["priorityClassName"]),
        (&json!("infra"), &json!("system-cluster-critical"))
    );
    let cleanup = cluster.get("Deployment", "kyverno/kyverno-cleanup-controller")?["spec"]["template"]["spec"].take();
    assert_eq!(cleanup["containers"][0]["livenessProbe"]["httpGet"]["scheme"], "HTTP");
    cluster
        .get("ConfigMap", &format!("kyverno/{}", text(&cleanup, "/volumes/1/configMap/name")))?;
    let filters =
        cluster.get("ConfigMap", "kyverno/kyverno")?["data"]["resourceFilters"].to_string();
    assert!(
        filters.contains("[Secret,kyverno,*]")
            && filters.contains("[*/*,ci,*]")
            && !filters.contains("kube-system"),
        "{filters}"
    );
    let dashboard = cluster.get("ConfigMap", "kyverno/kyverno-grafana")?;
    assert!(serde_json::from_str::<Value>(text(&dashboard, "/data/kanon.json"))?["panels"][0]["targets"][0]["expr"].is_string());
    for (kind, name) in [
        ("NetworkPolicy", "kyverno-admission-controller"),
        ("ServiceMonitor", "kyverno-admission-controller"),
        ("PrometheusRule", "kyverno"),
        ("Certificate", "kyverno-svc"),
        ("Secret", "made"),
        ("HorizontalPodAutoscaler", "kyverno-admission-controller"),
        ("GrafanaDashboard", "kyverno-grafana"),
    ] {
        cluster.get(kind, &format!("{NAMESPACE}/{name}"))?;
    }
    let flows = cluster.get("FlowSchema", "kyverno-admission-controller")?;
    let level = text(&flows, "/spec/priorityLevelConfiguration/name");
    let limits = cluster.get("PriorityLevelConfiguration", level)?["spec"]["limited"].take();
    assert_eq!(limits["limitResponse"]["queuing"]["queues"], 64);

    let refusal = cluster
        .install_chart(&project("deploy/helm/kanon"), &["features: {logging: {format: xml}}"])
        .unwrap_err();
    assert_contains(refusal.to_string(), "format");
    Ok(())
}
