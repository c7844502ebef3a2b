//! `cargo smoke`: installs the release files into a cluster with nodes, and checks them at work.

mod target;
mod upgrade;
mod vm;

use std::path::{Path, PathBuf};

use e2e::{Component, NAMESPACE, Result, Value, ensure, eventually, project, text};

use self::target::Target;
use crate::{release, script};

#[derive(clap::Args)]
pub struct Options {
    /// A cluster without Kanon or Kyverno, whose nodes can pull the release's images.
    #[arg(long, value_name = "FILE", required_unless_present = "vm", conflicts_with = "vm")]
    kubeconfig: Option<PathBuf>,
    /// Start a cluster whose one node is a virtual machine.
    #[arg(long)]
    vm: bool,
    /// What `cargo release-files` wrote [default: target/release-files].
    #[arg(long, value_name = "DIR")]
    release: Option<PathBuf>,
    /// The node's files, once this process has a network of its own.
    #[arg(long, hide = true)]
    node_root: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    let release = options.release.clone().unwrap_or_else(|| project("target/release-files"));
    let chart = std::path::absolute(release::chart(&release))?;
    ensure!(chart.exists(), "there is no {}: run `cargo release-files` first", chart.display());
    match (&options.kubeconfig, &options.node_root) {
        (Some(kubeconfig), _) => check(&Target::new(kubeconfig, &chart, Vec::new())?),
        (None, None) => vm::prepare_and_isolate(),
        (None, Some(root)) => {
            let node = vm::Node::start(root, &release)?;
            let target = Target::new(node.kubeconfig(), &chart, vm::Node::values())?;
            check(&target).inspect_err(|_| node.show_console())
        }
    }
}

fn check(target: &Target) -> Result<()> {
    let kinds = target.kubectl(&["get", "customresourcedefinitions", "--output=name"])?;
    ensure!(
        !kinds.contains(".kyverno.io\n"),
        "the cluster has Kyverno's CRDs, and this check ends by deleting them: use another cluster"
    );
    let namespaces = target.kubectl(&["get", "namespaces", "--output=name"])?;
    for name in [NAMESPACE, "kanon-smoke"] {
        let exists = namespaces.lines().any(|it| it.strip_prefix("namespace/") == Some(name));
        ensure!(!exists, "the cluster has a namespace {name}, which this check would delete");
    }
    let used = use_release(target).inspect_err(|_| target.show_state());
    let removed = remove(target);
    if let (Err(_), Err(error)) = (&used, &removed) {
        eprintln!("Some of the check's objects are left: {error:#}");
    }
    used.and(removed)?;
    println!("\nAll checks hold.");
    Ok(())
}

fn use_release(target: &Target) -> Result<()> {
    script::heading("The chart installs, in a namespace that enforces the restricted standard.");
    target.kubectl(&["create", "namespace", NAMESPACE])?;
    let restricted = "pod-security.kubernetes.io/enforce=restricted";
    target.kubectl(&["label", "namespace", NAMESPACE, restricted])?;
    target.deploy("install", &[])?;
    check_pods(target)?;
    script::run(include_str!("jobs.txt"), || target.command(Path::new("sh")))?;
    check_pods(target)?;
    script::heading("A rolling upgrade under load.");
    upgrade::run(target)?;
    check_pods(target)
}

fn check_pods(target: &Target) -> Result<()> {
    let pods = eventually(|| {
        let pods = target.kubectl(&["get", "pods", "--namespace", NAMESPACE, "--output=json"])?;
        let pods: Vec<Value> = serde_json::from_value(
            serde_json::from_str::<Value>(&pods)?.get("items").cloned().unwrap_or_default(),
        )?;
        ensure!(pods.len() == Component::ALL.len(), "there are {} Pods", pods.len());
        Ok(pods)
    })?;
    for pod in pods {
        let expected = [
            ("/status/containerStatuses/0/ready", Value::from(true)),
            ("/status/containerStatuses/0/restartCount", 0.into()),
            ("/spec/containers/0/securityContext/runAsNonRoot", true.into()),
            ("/spec/containers/0/securityContext/readOnlyRootFilesystem", true.into()),
        ];
        for (field, value) in expected {
            let name = text(&pod, "/metadata/name");
            ensure!(pod.pointer(field) == Some(&value), "{field} of {name} is not {value}");
        }
    }
    print!("{}", target.kubectl(&["get", "pods", "--namespace", NAMESPACE])?);
    Ok(())
}

fn remove(target: &Target) -> Result<()> {
    script::heading("Uninstalling leaves no webhook configuration.");
    let manifest = target.helm(&["get", "manifest", "kyverno"])?;
    target.helm(&["uninstall", "kyverno", "--wait"])?;
    eventually(|| {
        let kinds = "validatingwebhookconfigurations,mutatingwebhookconfigurations";
        let ours = "--selector=webhook.kyverno.io/managed-by=kyverno";
        let left = target.kubectl(&["get", kinds, ours, "--output=name"])?;
        ensure!(left.is_empty(), "left behind: {left}");
        Ok(())
    })?;
    // The policies go with the release's CRDs.
    let delete = ["delete", "--ignore-not-found", "--filename=-"];
    for objects in [include_str!("setup.yaml"), include_str!("tenant-kind.yaml"), &manifest] {
        target.kubectl_with_input(&delete, objects)?;
    }
    target.kubectl(&["delete", "namespace", NAMESPACE]).map(drop)
}
