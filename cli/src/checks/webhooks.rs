//! Whether the API server's calls arrive anywhere.

use anyhow::Result;
use cluster::object;
use policy_model::{Cluster, ObjectRef};
use serde_json::Value;

use super::{Findings, controllers::has_leader};
use crate::world::installation::Installation;

const OURS: &str = "webhook.kyverno.io/managed-by=kyverno";

/// The `clientConfig` of each webhook that the installation has in the cluster.
pub fn clients(installation: &Installation) -> Result<Vec<Value>> {
    let of_guest = installation.guest().map(|name| format!("{}={name}", Cluster::LABEL));
    let selector = of_guest.as_deref().unwrap_or(OURS);
    let mut clients = Vec::new();
    for plural in ["validatingwebhookconfigurations", "mutatingwebhookconfigurations"] {
        for configuration in
            installation
                .cluster
                .list_served("admissionregistration.k8s.io", plural, |it| it.labels(selector))?
        {
            let webhooks = object::items(&configuration, "/webhooks").iter();
            clients.extend(webhooks.filter_map(|it| it.get("clientConfig")).cloned());
        }
    }
    Ok(clients)
}

pub fn check(installation: &Installation, findings: &mut Findings) -> Result<()> {
    let clients = clients(installation)?;
    let led = has_leader(installation, "admission")?;
    if clients.is_empty() && (led || installation.controller("admission").is_some()) {
        findings.problem(
            "there is no webhook, so no policy is enforced",
            "The admission controller writes them once it runs; see its log.",
        );
    }
    let mut checked = Vec::new();
    for client in &clients {
        let address =
            ["/service/namespace", "/service/name", "/service/port"].map(|it| client.pointer(it));
        if checked.contains(&address) {
            continue;
        }
        checked.push(address);
        let fault = match client.get("service") {
            Some(service) => fault_of(installation, service, led)?,
            None => (!led).then(|| "a URL, and no admission controller runs".into()),
        };
        if let Some(fault) = fault {
            findings.problem(
                format_args!("webhooks call {fault}"),
                format_args!("Restore it, as by helm upgrade. To unblock the cluster now, with no policy enforced: \
                    kubectl delete validatingwebhookconfigurations,mutatingwebhookconfigurations -l {OURS}"),
            );
        }
    }
    Ok(())
}

fn fault_of(installation: &Installation, called: &Value, led: bool) -> Result<Option<String>> {
    let cluster = &installation.cluster;
    let [namespace, name] = ["/namespace", "/name"].map(|it| object::text(called, it));
    let api_version = "v1".into();
    let kind = "Service".into();
    let reference = ObjectRef {
        api_version,
        kind,
        namespace: namespace.into(),
        name: name.into(),
        ..ObjectRef::default()
    };
    let Some(service) = cluster.find(&reference)? else {
        return Ok(Some(format!("the {reference}, which does not exist")));
    };
    if object::text(&service, "/spec/type") == "ExternalName" {
        return Ok(None);
    }
    let port = called.get("port").unwrap_or(&Value::Null);
    if !object::items(&service, "/spec/ports").iter().any(|it| it.get("port") == Some(port)) {
        return Ok(Some(format!("the {reference}, which has no port {port}")));
    }
    let selector = format!("kubernetes.io/service-name={name}");
    let slices = cluster.list_served("discovery.k8s.io", "endpointslices", |it| {
        it.namespace(namespace).labels(&selector)
    })?;
    let mut endpoints = slices.iter().flat_map(|it| object::items(it, "/endpoints"));
    let ready = endpoints.any(|it| it.pointer("/conditions/ready") != Some(&Value::Bool(false)));
    // A webhook that leads while no Pod runs is served from elsewhere, by a route that cannot be seen here.
    let pods = cluster.list_served("", "pods", |it| it.namespace(namespace))?;
    let elsewhere = led && pods.iter().all(|it| object::text(it, "/status/phase") != "Running");
    Ok((!ready && !elsewhere).then(|| format!("the {reference}, which has no ready endpoint")))
}
