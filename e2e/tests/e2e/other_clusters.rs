//! The webhook serves API servers in whose cluster it does not run.

use Component::Webhook;
use e2e::*;

use crate::fixtures::*;

fn reachable_by_url(launch: Launch) -> Launch {
    let address = launch.webhook_address();
    launch.flag("serverIP", address)
}

#[test]
fn a_deployment_written_for_an_old_kyverno_works_with_only_the_crds_and_the_namespace() -> Result<()>
{
    let old_spelling = example("require-team")
        .replace("        failureAction: Enforce\n", "")
        .replace("\nspec:\n", "\nspec:\n  validationFailureAction: enforce\n");
    enforce_under_an_old_deployment(&old_spelling)
}

#[test]
#[ignore = "needs ../shared/scenarios, which has no public source to fetch"]
fn unfetched_a_users_policy_works_under_a_deployment_written_for_an_old_kyverno() -> Result<()> {
    enforce_under_an_old_deployment(&scenario("require-labels")?)
}

fn enforce_under_an_old_deployment(policy: &str) -> Result<()> {
    let cluster = Cluster::without_controllers()?;
    cluster.kubectl(&["apply", "--server-side", "-k", "deploy/crds"])?;
    cluster.kubectl(&["create", "namespace", NAMESPACE])?;
    let mut launch = reachable_by_url(Launch::bare(&cluster, Webhook)?);
    launch.args.extend(
        [
            "--filterK8sResources=[Event,*,*][*,kube-system,*][*,*,exempt*][Node,*,*]",
            "-v=2",
            "--autogenInternals=false",
        ]
        .map(String::from),
    );
    let environment = [
        ("INIT_CONFIG", "kyverno"),
        ("METRICS_CONFIG", "kyverno-metrics"),
        ("KYVERNO_NAMESPACE", NAMESPACE),
        ("KYVERNO_SVC", "kyverno-svc"),
        ("TUF_ROOT", "/.sigstore"),
    ];
    launch.env.extend(environment.map(|(name, value)| (name.into(), value.into())));
    let mut kanon = Kanon::on(cluster);
    kanon.spawn(launch)?.wait_ready()?;
    for probe in ["/health/liveness", "/health/readiness"] {
        kanon.replica(Webhook)?.server.get(probe)?;
    }

    let policy = kanon.apply_policy(policy)?;
    let denial =
        kanon.kubectl(&["create", "deployment", "nginx", "--image=nginx"]).unwrap_err().to_string();
    assert_contains(&denial, r#"admission webhook "validate.kyverno.svc-fail" denied the request"#);
    assert_contains(&denial, &format!("autogen-{}", text(&policy, "/spec/rules/0/name")));
    kanon.kubectl(&["create", "deployment", "exempt", "--image=nginx", "--dry-run=server"])?;
    kanon.delete("ClusterPolicy", text(&policy, "/metadata/name"))?;
    Ok(())
}

#[test]
fn a_copied_configuration_mutates_in_a_cluster_that_has_no_crds() -> Result<()> {
    mutate_through_a_copied_configuration(LABEL_CONFIG_MAPS)
}

#[test]
#[ignore = "needs ../shared/scenarios, which has no public source to fetch"]
fn unfetched_a_users_policy_mutates_through_a_copied_configuration() -> Result<()> {
    mutate_through_a_copied_configuration(&scenario("add-labels")?)
}

fn mutate_through_a_copied_configuration(policy: &str) -> Result<()> {
    let mut kanon = Kanon::install(WEBHOOK_ONLY)?;
    let launch = reachable_by_url(Launch::deployed(&kanon, Webhook)?);
    kanon.spawn(launch)?.wait_ready()?;
    let second = Cluster::without_controllers()?;
    second.kubectl(&["create", "namespace", "only-here"])?;

    let policy = kanon.apply_policy(policy)?;
    let mut copy =
        kanon.get("MutatingWebhookConfiguration", "kyverno-resource-mutating-webhook-cfg")?;
    copy["metadata"] = json!({"name": copy["metadata"]["name"]});
    second.apply_object(&copy)?;
    eventually(|| {
        let made = second.create(
            "{apiVersion: v1, kind: ConfigMap, metadata: {generateName: a-, namespace: only-here}}",
        )?;
        ensure!(made["metadata"]["labels"] == json!({"foo": "bar"}), "{made}");
        Ok(())
    })?;
    kanon.delete("ClusterPolicy", text(&policy, "/metadata/name"))?;
    assert!(second.list("CustomResourceDefinition", "")?.is_empty());
    kanon.absent("Namespace", "only-here")
}

#[test]
fn the_remote_overlays_run_the_pods_in_one_cluster_for_another() -> Result<()> {
    let served = Cluster::start_with(|cluster| {
        cluster.kubectl(&["apply", "--server-side", "-k", "deploy/kustomize/base"])?;
        cluster.kubectl(&["apply", "-k", "deploy/kustomize/overlays/remote/served"]).map(drop)
    })?;
    let mut host = Kanon::on(Cluster::without_controllers()?);
    host.kubectl(&["create", "namespace", NAMESPACE])?;
    host.kubectl(&["apply", "-k", "deploy/kustomize/overlays/remote/host"])?;
    host.absent("ClusterRole", "kyverno:admission-controller")?;
    assert!(served.list("Deployment", "")?.is_empty());

    let place = Launch::bare(&host, Webhook)?;
    let address = format!("--from-literal=address={}", place.webhook_address());
    host.kubectl(&["create", "configmap", "kyverno-remote", "--namespace", NAMESPACE, &address])?;
    let kubeconfig =
        served.write_kubeconfig("webhook", &served.token(NAMESPACE, Webhook.deployment(), &[])?)?;
    let launch = Launch::deployed(&host, Webhook)?
        .at(place.address)
        .flag("kubeconfig", kubeconfig.display());
    host.spawn(launch)?.wait_ready()?;

    served.apply_policy(example("require-team"))?;
    assert_enforces_teams(&served)
}
