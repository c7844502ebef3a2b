//! An upgrade from the first release, with its own chart and binaries, and the way back.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use Component::{Background, Webhook};
use e2e::*;

const FIRST_RELEASE: &str = "38846b9";

const POLICIES: &str = r#"
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: quotas}
spec:
  rules:
  - name: quota
    match: {any: [resources: {kinds: [Namespace], names: [shop-*]}]}
    generate: {apiVersion: v1, kind: ConfigMap, namespace: '{{ request.object.metadata.name }}', name: quota,
               synchronize: true, data: {data: {pods: '10'}}}
---
apiVersion: policies.kyverno.io/v1
kind: GeneratingPolicy
metadata: {name: owners}
spec:
  evaluation: {synchronize: {enabled: true}}
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [namespaces]}]
  generate:
  - expression: >-
      generator.Apply(object.metadata.name, [{'apiVersion': dyn('v1'), 'kind': dyn('ConfigMap'),
        'metadata': dyn({'name': 'owner'}), 'data': dyn({'pods': '10'})}])
"#;

/// Its folder, with the binaries in `target/debug`. It is kept, since the build takes minutes.
fn build_first_release() -> Result<PathBuf> {
    let dir = project("target/first-release");
    let unpack =
        r#"[ -e "$0/Cargo.toml" ] || { mkdir -p "$0" && git archive "$1" | tar -x -C "$0"; }"#;
    let mut shell = Command::new("sh");
    output(shell.args(["-ec", unpack]).arg(&dir).arg(FIRST_RELEASE).current_dir(project("")), "")?;
    let mut build = cargo();
    build.args(["build", "--locked", "--target-dir=target"]);
    build.args([Webhook, Background].into_iter().flat_map(|it| ["--bin", it.binary()]));
    output(build.current_dir(&dir), "").map(|_| dir)
}

fn replace_replicas(kanon: &mut Kanon, binaries: &Path) -> Result<()> {
    for component in [Webhook, Background] {
        kanon.stop(component)?;
        let launch = Launch::deployed(kanon, component)?;
        kanon.spawn(Launch { program: binaries.join(component.binary()), ..launch })?;
    }
    kanon.await_ready()
}

/// The UID of each policy and generated object.
fn uids(kanon: &Kanon) -> Result<BTreeMap<String, String>> {
    let mut objects = kanon.list("ConfigMap", "")?;
    objects.retain(|it| ["quota", "owner"].contains(&text(it, "/metadata/name")));
    objects.extend(kanon.list("ClusterPolicy", "")?);
    objects.extend(kanon.list("GeneratingPolicy", "")?);
    let entry = |it: &Value| {
        let [namespace, name, uid] =
            ["namespace", "name", "uid"].map(|field| text(it, &format!("/metadata/{field}")));
        (format!("{namespace}/{name}"), uid.to_owned())
    };
    Ok(objects.iter().map(entry).collect())
}

/// A new namespace gets its objects, all namespaces' are kept right, and a violation is denied.
fn check_at_work(kanon: &Kanon, namespace: &str) -> Result<()> {
    let before = uids(kanon)?;
    eventually(|| {
        let refusal = kanon.kubectl(&["run", "web", "--image=web", "--dry-run=server"]);
        ensure!(refusal.is_err_and(|it| it.to_string().contains("needs a team label")));
        Ok(())
    })?;
    eventually(|| kanon.create_namespace(namespace))?;
    for name in [namespace, "shop-a"]
        .into_iter()
        .flat_map(|it| [format!("{it}/quota"), format!("{it}/owner")])
    {
        eventually(|| kanon.patch("ConfigMap", &name, json!({"data": {"pods": "999"}})))?;
        eventually(|| {
            ensure!(
                kanon.get("ConfigMap", &name)?["data"]["pods"] == "10",
                "{name} is not restored"
            );
            Ok(())
        })?;
    }
    let after = uids(kanon)?;
    ensure!(
        before.iter().all(|(name, uid)| after.get(name) == Some(uid)),
        "{before:?} became {after:?}"
    );
    Ok(())
}

#[test]
fn slow_an_upgrade_from_the_first_release_and_its_rollback_keep_every_uid() -> Result<()> {
    let old = build_first_release()?;
    let mut kanon = Kanon::on(Cluster::start()?);
    let port = format!("--set=admissionController.service.port={}", kanon.service_port());
    let helm = |kanon: &Kanon, command: &str, more: &[&str]| {
        kanon.helm(&[&[command, "kyverno", "--namespace", NAMESPACE], more].concat())
    };
    let old_chart = old.join("deploy/helm/kanon");
    helm(&kanon, "install", &[old_chart.to_str().unwrap(), "--create-namespace", &port])?;
    replace_replicas(&mut kanon, &old.join("target/debug"))?;
    for policy in
        POLICIES.split("\n---").chain([&*read(project("deploy/examples/require-team.yaml"))?])
    {
        eventually(|| kanon.apply(policy))?;
    }
    kanon.kubectl(&["wait", "--for=condition=Ready", "clusterpolicies", "--all"])?;
    check_at_work(&kanon, "shop-a")?;
    let first = uids(&kanon)?;
    assert_eq!(first.len(), 5, "{first:?}");

    helm(&kanon, "upgrade", &["deploy/helm/kanon", &port])?;
    replace_replicas(&mut kanon, &binary_dir()?)?;
    check_at_work(&kanon, "shop-b")?;

    helm(&kanon, "rollback", &[])?;
    replace_replicas(&mut kanon, &old.join("target/debug"))?;
    check_at_work(&kanon, "shop-c")?;
    let last = uids(&kanon)?;
    assert!(
        first.iter().all(|(name, uid)| last.get(name) == Some(uid)),
        "{first:?} became {last:?}"
    );
    assert_eq!(last.len(), 9, "{last:?}");
    Ok(())
}
