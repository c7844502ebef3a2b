//! Follows docs/moving-from-kyverno.md, command for command, over a release shaped like Kyverno's.

use std::collections::BTreeMap;
use std::fs;

use Component::{Background, Webhook};
use base64::prelude::{BASE64_STANDARD, Engine};
use e2e::*;

use crate::fixtures::*;
use crate::helm::{publish, webhook_configurations};

const QUOTAS: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: quotas}
spec:
  rules:
  - name: quota
    match: {any: [resources: {kinds: [Namespace], names: [shop]}]}
    generate: {apiVersion: v1, kind: ConfigMap, namespace: shop, name: quota, synchronize: true, data: {data: {pods: '10'}}}
";

/// A release of Kyverno's chart.
pub struct Release {
    pub name: &'static str,
    /// What that chart puts before the names of its Service and roles.
    pub full_name: &'static str,
    pub values: &'static str,
    pub version: &'static str,
}

pub const USUAL: Release = Release {
    name: "kyverno",
    full_name: "kyverno",
    values: "webhooksCleanup.enabled=true",
    version: "v1.19.0",
};

impl Release {
    fn service(&self) -> String {
        format!("{}-svc", self.full_name)
    }
}

/// Installs a release that owns the CRDs without a keep annotation, and has Kyverno's selectors.
pub fn install_kyverno(cluster: &Cluster, release: &Release, crds: &[Value]) -> Result<()> {
    let chart = cluster.dir().join("kyverno");
    fs::create_dir_all(chart.join("templates"))?;
    fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: kyverno, version: 3.9.0}")?;
    let mut objects = crds.to_vec();
    for component in Component::ALL {
        let name = component.deployment();
        let labels = json!({
            "app.kubernetes.io/component": name.trim_start_matches("kyverno-"),
            "app.kubernetes.io/instance": release.name,
            "app.kubernetes.io/part-of": release.full_name,
        });
        let container = json!({"name": if component == Webhook { "kyverno" } else { "controller" }, "image": format!("kyverno:{}", release.version), "args": ["--old"]});
        let pod = json!({"serviceAccountName": name, "initContainers": [{"name": "kyverno-pre", "image": "kyvernopre"}], "containers": [{"name": "sidecar", "image": "proxy:1.9"}, container]});
        let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
        objects.push(json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "labels": labels}, "spec": spec}));
    }
    for name in [&release.service(), "kyverno-cleanup-controller"] {
        let spec = json!({"ports": [{"name": "https", "port": cluster.service_port()}]});
        objects.push(json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}));
    }
    fs::write(
        chart.join("templates/all.yaml"),
        objects.iter().map(|object| format!("---\n{object}\n")).collect::<String>(),
    )?;
    let values = format!(
        "--set=admissionController.service.port={},{}",
        cluster.service_port(),
        release.values
    );
    cluster
        .helm(&[
            "install",
            release.name,
            chart.to_str().unwrap(),
            "--namespace",
            NAMESPACE,
            "--create-namespace",
            &values,
        ])
        .map(drop)
}

/// What a Kyverno that ran for a while leaves, in the forms in which it writes them.
fn fill(cluster: &Cluster, service: &str) -> Result<()> {
    cluster.apply(example("require-team"))?;
    cluster.apply(QUOTAS)?;
    cluster.create_namespace("shop")?;
    let uid = cluster.get("Namespace", "shop")?["metadata"]["uid"].take();
    let mut labels =
        json!({"app.kubernetes.io/managed-by": "kyverno", "generate.kyverno.io/trigger-uid": uid});
    for (key, value) in [
        ("policy-name", "quotas"),
        ("policy-namespace", ""),
        ("rule-name", "quota"),
        ("trigger-group", ""),
        ("trigger-version", "v1"),
        ("trigger-kind", "Namespace"),
        ("trigger-namespace", ""),
    ] {
        labels[format!("generate.kyverno.io/{key}")] = value.into();
    }
    let metadata = json!({"name": "quota", "namespace": "shop", "labels": labels});
    cluster.apply_object(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"pods": "10"}}))?;
    cluster.apply(
        "{apiVersion: wgpolicyk8s.io/v1alpha2, kind: PolicyReport, metadata: {name: web, namespace: shop},
          scope: {apiVersion: v1, kind: Pod, name: web, namespace: shop}, summary: {pass: 0, fail: 1},
          results: [{policy: require-team, rule: team-label, result: fail, scored: true, severity: medium, source: kyverno,
                     properties: {process: background scan}, timestamp: {seconds: 1700000000, nanos: 0}}]}",
    )?;

    // RSA keys in PKCS #1, as Go writes them.
    let script = r#"for name in ca pair; do "$0" genrsa -traditional -out $name.key 2048; done
        "$0" req -x509 -new -key ca.key -subj '/CN=*.kyverno.svc' -days 365 -out ca.crt
        "$0" req -x509 -new -key pair.key -subj /CN=$1 -days 150 -out pair.crt -CA ca.crt -CAkey ca.key \
          -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:$1,DNS:$1.kyverno,DNS:$1.kyverno.svc"#;
    output(
        cluster
            .command("sh")
            .args(["-ec", script])
            .arg(program("openssl")?)
            .arg(service)
            .current_dir(cluster.dir()),
        "",
    )?;
    for name in ["ca", "pair"] {
        let file = |extension| {
            read(cluster.dir().join(format!("{name}.{extension}")))
                .map(|pem| BASE64_STANDARD.encode(pem))
        };
        let labels = json!({"cert.kyverno.io/managed-by": "kyverno"});
        let metadata = json!({"name": format!("{service}.kyverno.svc.kyverno-tls-{name}"), "namespace": NAMESPACE, "labels": labels});
        let data = json!({"tls.crt": file("crt")?, "tls.key": file("key")?});
        cluster.apply_object(&json!({"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls", "metadata": metadata, "data": data}))?;
    }
    Ok(())
}

/// Fail-closed webhooks that nothing answers; the resource webhook catches the given core resources, or everything.
fn leave_dead_webhooks(cluster: &Cluster, service: &str, resources: &str) -> Result<()> {
    for (name, service, group, resources) in [
        ("policy", service, "kyverno.io", "clusterpolicies/*"),
        ("cleanup", "kyverno-cleanup-controller", "kyverno.io", "cleanuppolicies/*"),
        ("resource", service, if resources == "*" { "*" } else { "" }, resources),
    ] {
        cluster.create(format!(
            "{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration,
              metadata: {{name: kyverno-{name}-validating-webhook-cfg, labels: {{webhook.kyverno.io/managed-by: kyverno}}}},
              webhooks: [{{name: dead.kyverno.svc, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: Fail,
                clientConfig: {{service: {{namespace: kyverno, name: {service}, port: {}}}}},
                namespaceSelector: {{matchExpressions: [{{key: kubernetes.io/metadata.name, operator: NotIn, values: [kyverno, kube-system]}}]}},
                rules: [{{apiGroups: ['{group}'], apiVersions: ['*'], resources: ['{resources}'], operations: [CREATE, UPDATE]}}]}}]}}",
            cluster.service_port()
        ))?;
    }
    Ok(())
}

/// Everything that must outlive the move, without what a controller may rightly change.
fn inventory(cluster: &Cluster, crds: &[Value]) -> Result<BTreeMap<String, Value>> {
    let mut objects = vec![cluster.get("ConfigMap", "shop/quota")?];
    objects.extend(
        cluster
            .list("Secret", NAMESPACE)?
            .into_iter()
            .filter(|secret| secret["type"] == "kubernetes.io/tls"),
    );
    for name in crds
        .iter()
        .map(|crd| text(crd, "/metadata/name"))
        .filter(|name| !name.contains("ephemeral") && !name.contains("update"))
    {
        objects.extend(cluster.list(name, "")?);
    }
    let entries = objects.into_iter().map(|mut object| {
        let metadata = object["metadata"].take();
        object["status"].take();
        (format!("{} {}", metadata["name"], metadata["uid"]), object)
    });
    Ok(entries.collect())
}

fn take_over(
    release: &Release,
    crds: &[Value],
    more: impl FnOnce(&Cluster) -> Result<()>,
    blocked: &str,
    enforces: impl Fn(&Kanon) -> Result<()>,
) -> Result<Kanon> {
    let mut kanon = Kanon::on(Cluster::start()?);
    install_kyverno(&kanon, release, crds)?;
    fill(&kanon, &release.service())?;
    more(&kanon)?;
    leave_dead_webhooks(&kanon, &release.service(), blocked)?;
    let before = inventory(&kanon, crds)?;
    let deployment =
        |kanon: &Kanon| kanon.get("Deployment", "kyverno/kyverno-admission-controller");
    let old = deployment(&kanon)?;
    let service =
        |kanon: &Kanon| kanon.get("Service", &format!("{NAMESPACE}/{}", release.service()));
    let old_service = service(&kanon)?;

    let mut page = read(project("docs/moving-from-kyverno.md"))?;
    for command in ["helm upgrade", "helm rollback"] {
        page = page.replace(&format!("{command} kyverno"), &format!("{command} {}", release.name));
    }
    let blocks: Vec<_> =
        page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    let [unblock, steps @ .., back] = &blocks[..] else { bail!("the page has too few commands") };
    let (_, charts) = publish(&kanon)?;
    let follow = |kanon: &Kanon, block: &str| {
        let folders = [program("kubectl")?, program("helm")?, binary("kanon")?]
            .map(|path| path.parent().unwrap().display().to_string());
        let path = format!("{}:{}", folders.join(":"), std::env::var("PATH")?);
        output(
            kanon
                .command("sh")
                .args(["-ec", block])
                .env("PATH", path)
                .env("CHARTS", &charts)
                .current_dir(kanon.dir()),
            "",
        )
    };
    if blocked == "*" {
        follow(&kanon, unblock)?;
    }
    steps.iter().try_for_each(|step| follow(&kanon, step).map(drop))?;
    assert_contains(read(kanon.dir().join("kyverno-backup.yaml"))?, "require-team");
    let new = deployment(&kanon)?;
    assert_eq!(new["metadata"]["uid"], old["metadata"]["uid"]);
    assert_eq!(service(&kanon)?["metadata"]["uid"], old_service["metadata"]["uid"]);
    assert_eq!(
        text(&new, "/spec/template/spec/containers/0/image"),
        format!("registry.test/kanon/kanon-webhook:{}", env!("CARGO_PKG_VERSION"))
    );
    assert_eq!(new.pointer("/spec/template/spec/initContainers"), None);
    assert!(inventory(&kanon, crds)? == before, "the upgrade changed or lost an object");

    kanon.run(Webhook)?;
    kanon.run(Background)?;
    // Unoptimized builds take their time over hundreds of policies.
    eventually_within(std::time::Duration::from_secs(300), || {
        let configurations = json!(webhook_configurations(&kanon)?).to_string();
        ensure!(!configurations.contains("dead.kyverno.svc"), "a dead webhook is left");
        enforces(&kanon)?;
        // The adopted object is looked after.
        let status = kanon.get("ClusterPolicy", "quotas")?["status"].take();
        ensure!(status["policyStatus"] == "active", "{status}");
        Ok(())
    })?;
    eventually(|| kanon.patch("ConfigMap", "shop/quota", json!({"data": {"pods": "999"}})))?;
    eventually(|| {
        ensure!(inventory(&kanon, crds)? == before, "running Kanon changed or lost an object");
        Ok(())
    })?;

    // Going back.
    follow(&kanon, back)?;
    assert_eq!(deployment(&kanon)?["spec"]["template"], old["spec"]["template"]);
    assert!(inventory(&kanon, crds)? == before, "the rollback changed or lost an object");
    Ok(kanon)
}

fn denies_pod(denial: &str) -> impl Fn(&Kanon) -> Result<()> {
    move |kanon| {
        let reply = kanon.post(&pod("nobodys", json!({})), "dryRun=All")?.body;
        ensure!(reply.contains(denial), "{reply}");
        Ok(())
    }
}

fn take_over_a_small_cluster(release: &Release) -> Result<Kanon> {
    // One of them is not in Kanon's chart, so only the page's annotation saves it.
    let mut crds = api::crd::all();
    crds.retain(|crd| ["kyverno.io", "wgpolicyk8s.io"].contains(&text(crd, "/spec/group")));
    crds.push(open_crd("kyverno.io", "v1", "Relic"));
    let relic = |cluster: &Cluster| {
        cluster.create("{apiVersion: kyverno.io/v1, kind: Relic, metadata: {name: old}}").map(drop)
    };
    take_over(release, &crds, relic, "pods", denies_pod("Every Pod needs a team label"))
}

#[test]
fn a_release_is_taken_over_and_handed_back_without_losing_an_object() -> Result<()> {
    take_over_a_small_cluster(&USUAL).map(drop)
}

#[test]
fn so_is_one_of_another_name_with_three_replicas() -> Result<()> {
    let values = "admissionController.replicas=3";
    let release = Release { name: "policy", full_name: "policy-kyverno", values, ..USUAL };
    assert_eq!(take_over_a_small_cluster(&release)?.replicas(Webhook).count(), 3);
    Ok(())
}

#[test]
fn so_is_one_with_a_fullname_override_and_kyvernos_version_pinned() -> Result<()> {
    let values = "fullnameOverride=farm,admissionController.container.image.tag=v1.19.0";
    take_over_a_small_cluster(&Release { full_name: "farm", values, ..USUAL }).map(drop)
}

#[test]
fn so_is_one_of_v1_20_which_stores_the_cel_kinds_as_v1() -> Result<()> {
    let mut crds = api::crd::all();
    crds.retain(|crd| !text(crd, "/spec/group").contains("reports"));
    for crd in crds.iter_mut().filter(|it| it["spec"]["group"] == "policies.kyverno.io") {
        for version in crd["spec"]["versions"].as_array_mut().unwrap() {
            version["storage"] = (version["name"] == "v1").into();
        }
    }
    let store = |cluster: &Cluster| {
        cluster.apply(
            "{apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy, metadata: {name: no-secrets}, spec: {validationActions: [Deny],
              matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]},
              validations: [{expression: \"object.metadata.name != 'barred'\", message: it is barred}]}}",
        )?;
        let crd =
            cluster.get("CustomResourceDefinition", "validatingpolicies.policies.kyverno.io")?;
        assert_eq!(crd["status"]["storedVersions"], json!(["v1"]));
        Ok(())
    };
    let values = "upgrade.allowLegacyPolicies=true,features.blockLegacyPolicyAPIs.enabled=true";
    let release = Release { values, version: "v1.20.0", ..USUAL };
    let enforces = |kanon: &Kanon| {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "barred"}});
        ensure!(kanon.post(&secret, "dryRun=All")?.body.contains("it is barred"));
        Ok(())
    };
    take_over(&release, &crds, store, "pods", enforces).map(drop)
}

#[test]
#[ignore = "needs the public suites in ../shared"]
fn the_whole_policy_library_survives_under_kyvernos_own_crds() -> Result<()> {
    let crds = shared_crds("kyverno")?;
    let library = shared("suites/library")?;
    let store_library = |cluster: &Cluster| {
        let mut find = cluster.command("find");
        find.arg(library).args(["-name", ".*", "-prune", "-o", "-name", "*.yaml", "-print"]);
        let files = output(&mut find, "")?;
        let objects =
            files.lines().flat_map(|file| documents(&read(file).unwrap()).unwrap_or_default());
        let policies = objects.filter(|object| {
            text(object, "/apiVersion").contains("kyverno.io/")
                && text(object, "/kind").ends_with("Policy")
        });
        let stored = policies
            .filter(|policy| cluster.post(policy, "").is_ok_and(|reply| reply.status == 201))
            .count();
        assert!(stored > 400, "only {stored} policies were stored");
        Ok(())
    };
    // Many of these deny the Pod, and any may be the first.
    take_over(
        &USUAL,
        &crds,
        store_library,
        "*",
        denies_pod(r#"kyverno.svc-fail\" denied the request"#),
    )
    .map(drop)
}
