//! What `kanon move-in` reports and saves. The move itself is in `takeover`.

use e2e::*;

use crate::fixtures::{command_line, example};
use crate::takeover::{Release, USUAL, install_kyverno};

fn report(cluster: &Cluster, flags: &[&str]) -> Result<(i32, String, String)> {
    let (code, printed) = command_line(cluster, &[&["move-in", "-o", "json"], flags].concat())?;
    let report: Value = serde_json::from_str(&printed).context(printed)?;
    Ok((code, report["findings"].to_string(), report["steps"].to_string()))
}

#[test]
fn it_reports_without_writing_and_prepares_without_overwriting() -> Result<()> {
    let cluster = Cluster::without_controllers()?;
    assert_contains(command_line(&cluster, &["move-in"])?.1, "--installed-in");
    let mut crds = api::crd::all();
    crds.retain(|crd| text(crd, "/metadata/name") == "clusterpolicies.kyverno.io");
    let mut exceptions = open_crd("kyverno.io", "v2alpha1", "PolicyException");
    exceptions["spec"]["names"]["plural"] = "policyexceptions".into();
    crds.push(exceptions);
    let values = "cleanupController.featuresOverride.deferredLoading.enabled=false,global.image.registry=mirror.test";
    install_kyverno(&cluster, &Release { values, version: "v1.20.1", ..USUAL }, &crds)?;
    eventually(|| cluster.apply(example("require-team")))?;
    cluster.apply(
        "{apiVersion: kyverno.io/v2alpha1, kind: PolicyException, metadata: {name: newer},
          spec: {exceptions: [{policyName: require-team, ruleNames: [team-label], until: soon}]}}",
    )?;

    let mark = cluster.audit_mark()?;
    let (code, findings, steps) = report(&cluster, &["--context", "kanon"])?;
    assert_eq!(code, 1);
    for part in [
        "ClusterPolicy require-team has no effect under this Kyverno, and would have again",
        "cleanupController.featuresOverride.deferredLoading has no effect",
        "would lose spec.exceptions[].until",
        "global.image.registry is mirror.test",
        r#"policyexceptions.kyverno.io may have objects stored as \"v2alpha1\""#,
    ] {
        assert_contains(&findings, part);
    }
    assert_eq!(findings.matches("would lose").count(), 1, "{findings}");
    assert_contains(&steps, "helm rollback kyverno 1 --namespace kyverno --kube-context kanon");
    let mut writes = cluster.writes_since(mark)?;
    writes.retain(|it| it.user == "kubernetes-admin" && !it.resource.contains("accessreviews"));
    assert!(writes.is_empty(), "{writes:?}");
    assert!(!cluster.dir().join("kyverno-backup.yaml").exists());

    report(&cluster, &["--prepare"])?;
    assert_contains(read(cluster.dir().join("kyverno-values.yaml"))?, "mirror.test");
    let flux = json!({"helm.toolkit.fluxcd.io/namespace": "flux-system", "helm.toolkit.fluxcd.io/name": "policy"});
    cluster.patch(
        "Deployment",
        "kyverno/kyverno-admission-controller",
        json!({"metadata": {"labels": flux}}),
    )?;
    cluster.apply_object(&open_crd("helm.toolkit.fluxcd.io", "v2", "HelmRelease"))?;
    cluster.apply(
        "{apiVersion: v1, kind: Namespace, metadata: {name: flux-system}}\n---
         {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {namespace: flux-system, name: policy},
          spec: {chart: {spec: {sourceRef: {kind: HelmRepository, name: charts}}}}}",
    )?;
    let (_, _, steps) = report(&cluster, &[])?;
    assert_contains(&steps, "the sourceRef of the HelmRelease flux-system/policy");

    cluster.delete("PolicyException", "newer")?;
    let backup = cluster.dir().join("kyverno-backup.yaml");
    let policy = cluster.get("ClusterPolicy", "require-team")?;
    cluster.delete("ClusterPolicy", "require-team")?;
    assert_contains(
        command_line(&cluster, &["move-in", "--prepare"])?.1,
        "kyverno-backup.yaml exists",
    );
    cluster.kubectl(&["create", "--filename", backup.to_str().unwrap()])?;
    assert_eq!(cluster.get("ClusterPolicy", "require-team")?["spec"], policy["spec"]);

    // The same objects, as a part of another chart.
    let chart = cluster.dir().join("kyverno");
    std::fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: platform, version: 1.0.0}")?;
    let nested = "--set=kyverno.test.sleep=1";
    cluster.helm(&[
        "upgrade",
        "kyverno",
        chart.to_str().unwrap(),
        "--namespace",
        NAMESPACE,
        nested,
    ])?;
    let (_, findings, steps) = report(&cluster, &[])?;
    assert_contains(findings, "test has no effect");
    assert!(steps.contains("give the dependency") && !steps.contains("helm upgrade"), "{steps}");

    // And as Argo CD applies them.
    let unmanaged = json!({"metadata": {"annotations": {"meta.helm.sh/release-name": null}}});
    cluster.patch("Deployment", "kyverno/kyverno-admission-controller", unmanaged)?;
    ["backup", "values"].iter().try_for_each(|it| {
        std::fs::remove_file(cluster.dir().join(format!("kyverno-{it}.yaml")))
    })?;
    report(&cluster, &["--prepare"])?;
    let crd = cluster.get("CustomResourceDefinition", "clusterpolicies.kyverno.io")?;
    assert_eq!(crd["metadata"]["annotations"]["argocd.argoproj.io/sync-options"], "Prune=false");
    Ok(())
}
