//! Kanon or Kyverno as a cluster has it.

use std::{path::Path, sync::OnceLock};

use anyhow::Result;
use clap::Args;
use cluster::{Settings, object};
use plan::Key;
use policy_model::{ObjectRef, PolicyKind};
use serde::Deserialize;
use serde_json::Value;

use crate::world::live::Cluster;

const COMPONENT: &str = "app.kubernetes.io/component";

#[derive(Args)]
#[group(id = "installation")]
pub struct Options {
    /// The kubeconfig context
    #[arg(long)]
    pub context: Option<String>,
    /// The namespace of Kanon or Kyverno
    #[arg(long, default_value = "kyverno", value_name = "NAMESPACE")]
    installed_in: String,
}

pub struct Installation {
    pub cluster: Cluster,
    pub namespace: String,
    /// None where the controllers run outside the cluster.
    deployments: Vec<Value>,
    pub policies: Vec<Value>,
    pub exceptions: Vec<Value>,
    /// Read when it is first needed.
    pub(crate) key: OnceLock<Key>,
}

/// One controller's Deployment.
#[derive(Clone, Copy)]
pub struct Controller<'i>(pub &'i Value);

impl Installation {
    pub fn read(options: &Options, kubeconfig: Option<&Path>) -> Result<Self> {
        let cluster =
            Cluster::connect(kubeconfig, options.context.as_deref(), cluster::flags::Posts::None)?;
        let namespace = options.installed_in.clone();
        let deployments = deployments(&cluster, &namespace)?;
        let policies = cluster.stored(PolicyKind::ALL)?;
        let exceptions = cluster.stored(PolicyKind::EXCEPTIONS)?;
        Ok(Self { cluster, namespace, deployments, policies, exceptions, key: OnceLock::new() })
    }

    /// `admission`, `background`, `cleanup` or `reports`.
    pub fn controller(&self, role: &str) -> Option<Controller<'_>> {
        controller(&self.deployments, role)
    }

    /// An object in the installation's namespace.
    pub fn find_own(&self, api_version: &str, kind: &str, name: &str) -> Result<Option<Value>> {
        let api_version = api_version.into();
        let kind = kind.into();
        let name = name.into();
        let namespace = self.namespace.clone();
        self.cluster.find(&ObjectRef { api_version, kind, namespace, name, ..ObjectRef::default() })
    }

    pub fn settings(&self) -> Result<Settings> {
        let webhook = self.controller("admission");
        let name = webhook.and_then(|it| it.variable("INIT_CONFIG")).unwrap_or("kyverno");
        let stored = self.find_own("v1", "ConfigMap", name)?;
        let data = stored.map(|it| {
            Deserialize::deserialize(it.get("data").unwrap_or(&Value::Null)).unwrap_or_default()
        });
        let old_filters = webhook.and_then(|it| it.flag("filterK8sResources"));
        Ok(Settings::parse(data.as_ref(), &self.namespace, old_filters))
    }

    /// The namespace whose exceptions count everywhere: `*` for all, and empty for none.
    pub fn exception_namespace(&self) -> &str {
        configured_namespace(&self.deployments)
    }
}

/// [`Installation::exception_namespace`], without reading the policies.
pub fn exception_namespace(cluster: &Cluster, installed_in: &str) -> Result<String> {
    Ok(configured_namespace(&deployments(cluster, installed_in)?).into())
}

fn deployments(cluster: &Cluster, namespace: &str) -> Result<Vec<Value>> {
    cluster.list_served("apps", "deployments", |it| it.namespace(namespace).labels(COMPONENT))
}

fn controller<'i>(deployments: &'i [Value], role: &str) -> Option<Controller<'i>> {
    let component = format!("{role}-controller");
    deployments.iter().find(|it| object::label(it, COMPONENT) == Some(&component)).map(Controller)
}

/// Without a Deployment to say, every exception counts.
fn configured_namespace(deployments: &[Value]) -> &str {
    let Some(webhook) = controller(deployments, "admission") else { return "*" };
    let is_enabled = webhook.flag("enablePolicyException") == Some("true");
    webhook.flag("exceptionNamespace").filter(|_| is_enabled).unwrap_or_default()
}

impl<'i> Controller<'i> {
    fn container(self, field: &str) -> &'i [Value] {
        object::items(self.own_container(), &format!("/{field}"))
    }

    /// Kyverno's chart puts sidecars first.
    fn own_container(self) -> &'i Value {
        let containers = object::items(self.0, "/spec/template/spec/containers");
        let is_own = |it: &&Value| ["kyverno", "controller"].contains(&object::text(it, "/name"));
        containers.iter().find(is_own).or(containers.first()).unwrap_or(&Value::Null)
    }

    /// A flag as the chart writes it, with `=`; one that stands alone is `true`.
    pub fn flag(self, name: &str) -> Option<&'i str> {
        self.container("args").iter().rev().filter_map(Value::as_str).find_map(|argument| {
            let (flag, value) = argument.split_once('=').unwrap_or((argument, "true"));
            (flag.trim_start_matches('-') == name).then_some(value)
        })
    }

    pub fn variable(self, name: &str) -> Option<&'i str> {
        let found = self.container("env").iter().find(|it| object::text(it, "/name") == name);
        found?.get("value")?.as_str()
    }

    pub fn image(self) -> &'i str {
        object::text(self.own_container(), "/image")
    }

    /// The user name of its ServiceAccount.
    pub fn user(self) -> String {
        let account = object::text(self.0, "/spec/template/spec/serviceAccountName");
        format!("system:serviceaccount:{}:{account}", object::namespace(self.0))
    }
}
