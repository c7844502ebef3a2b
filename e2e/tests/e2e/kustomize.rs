//! Each overlay installs alone on the base, and goes without taking anything else along.

use Component::{Background, Cleanup, Reports, Webhook};
use e2e::*;

use crate::fixtures::*;

const TWINS: [&str; 2] = ["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"];
const GENERATE: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: settings}
spec:
  rules:
  - name: settings
    match: {any: [resources: {kinds: [Namespace], names: [shop]}]}
    generate: {apiVersion: v1, kind: ConfigMap, namespace: shop, name: settings, synchronize: true, generateExisting: true, data: {data: {a: b}}}
";

const CLEANUP: &str = "
apiVersion: kyverno.io/v2
kind: ClusterCleanupPolicy
metadata: {name: scratch}
spec: {schedule: '@every 1s', match: {any: [resources: {kinds: [Secret], names: [scratch]}]}}
";

/// Applies twice, both ways, and checks that the second time changes nothing.
fn apply(cluster: &Cluster, source: &[&str]) -> Result<()> {
    for side in ["--server-side=false", "--server-side=true"] {
        cluster.kubectl(&[&["apply", side], source].concat())?;
        assert_eq!(cluster.kubectl(&[&["diff", side], source].concat())?, "");
    }
    Ok(())
}

fn does_its_job(kanon: &mut Kanon, component: Component) -> Result<()> {
    match component {
        Webhook => {
            let port = kanon.service_port();
            kanon.patch(
                "Service",
                "kyverno/kyverno-svc",
                json!({"spec": {"ports": [{"port": port}]}}),
            )?;
            let launch = Launch::deployed(kanon, Webhook)?.flag("servicePort", port);
            kanon.spawn(launch)?.wait_ready()?;
            for (side, name) in
                [("--server-side=false", "require-team"), ("--server-side=true", "safe-defaults")]
            {
                let file = format!("--filename=deploy/examples/{name}.yaml");
                kanon.kubectl(&["apply", side, &file])?;
                kanon.kubectl(&["wait", "--for=condition=Ready", "--timeout=60s", &file])?;
                assert_eq!(kanon.kubectl(&["diff", side, &file])?, "");
            }
            assert_enforces_teams(kanon)?;
            let twins = "kanon.io/enforce-natively=true";
            kanon.kubectl(&["annotate", "clusterpolicy", "require-team", twins])?;
            eventually(|| kanon.list(TWINS[1], "")?.pop().map(drop).context("there is no twin"))
        }
        Background => {
            kanon.run(component)?;
            kanon.apply(GENERATE)?;
            kanon.create_namespace("shop")?;
            eventually(|| kanon.delete("ConfigMap", "shop/settings"))?;
            eventually(|| kanon.get("ConfigMap", "shop/settings")).map(drop)
        }
        Cleanup => {
            kanon.grant(component, "", &["secrets"], &["list", "delete"])?;
            kanon.run(component)?;
            kanon.create("{apiVersion: v1, kind: Secret, metadata: {name: scratch}}")?;
            kanon.apply(CLEANUP)?;
            eventually(|| kanon.absent("Secret", "scratch"))
        }
        Reports => {
            kanon.run(component)?;
            let pod = kanon.create(pod("nobodys", json!({})).to_string())?;
            let report = eventually(|| kanon.get("PolicyReport", text(&pod, "/metadata/uid")))?;
            assert_eq!(report["summary"]["fail"], 1);
            Ok(())
        }
    }
}

#[test]
fn each_overlay_works_alone_and_its_removal_leaves_the_rest() -> Result<()> {
    let mut kanon =
        Kanon::on(Cluster::start_with(|cluster| apply(cluster, &["-k", "deploy/kustomize/base"]))?);
    let overlay =
        |name: &str| format!("deploy/kustomize/overlays/{}", name.trim_start_matches("kanon-"));
    for component in Component::ALL {
        let overlay = overlay(component.binary());
        apply(&kanon, &["-k", &overlay])?;
        does_its_job(&mut kanon, component)?;
        kanon.kill(component);
        kanon.kubectl(&["delete", "-k", &overlay])?;
        eventually(|| {
            ensure!(crate::helm::webhook_configurations(&kanon)?.is_empty());
            for kind in TWINS {
                ensure!(kanon.list(kind, "")?.is_empty(), "a {kind} is left");
            }
            Ok(())
        })?;
    }

    apply(&kanon, &["-k", &overlay("high-availability")])?;
    assert_eq!(
        kanon.get("Deployment", "kyverno/kyverno-admission-controller")?["spec"]["replicas"],
        3
    );
    assert_eq!(kanon.list("PodDisruptionBudget", NAMESPACE)?.len(), 4);
    kanon.kubectl(&["delete", "-k", &overlay("reports-controller")])?;
    assert_eq!(kanon.list("Deployment", NAMESPACE)?.len(), 3);
    assert_eq!(kanon.list("ClusterPolicy", "")?.len(), 3);
    kanon.get("ConfigMap", "shop/settings")?;
    kanon.run(Background)?;
    kanon.delete("ConfigMap", "shop/settings")?;
    eventually(|| kanon.get("ConfigMap", "shop/settings")).map(drop)
}
