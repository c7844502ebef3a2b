//! Kanon or Kyverno as a cluster has it.

use std::{path::Path, sync::OnceLock};

use anyhow::Result;
use clap::Args;
use cluster::{Settings, object};
use jiff::{SignedDuration, Timestamp};
use plan::Key;
use policy_model::{ObjectRef, Policy, PolicyKind, Presence};
use serde::Deserialize;
use serde_json::Value;

use crate::world::{guests::Choice, live::Cluster};

const COMPONENT: &str = "app.kubernetes.io/component";
/// A leader renews every few seconds. The rest allows for this machine's clock.
const LEASE_STALE_AFTER: SignedDuration = SignedDuration::from_secs(60);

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
    /// The one whose objects are looked at: home, or a guest.
    pub cluster: Cluster,
    /// The one that holds the policies, and all that the controllers store.
    pub home: Cluster,
    /// Whether a guest is reached by its Secret, and so with the controllers' own rights.
    pub is_reached_as_by_kanon: bool,
    pub namespace: String,
    /// None where the controllers run outside the cluster.
    deployments: Vec<Value>,
    /// All of them, wherever they apply.
    pub policies: Vec<Value>,
    pub exceptions: Vec<Value>,
    /// Read when it is first needed.
    pub(crate) key: OnceLock<Key>,
}

/// One controller's Deployment.
#[derive(Clone, Copy)]
pub struct Controller<'i>(pub &'i Value);

impl Installation {
    pub fn read(options: &Options, choice: &Choice, kubeconfig: Option<&Path>) -> Result<Self> {
        let home =
            Cluster::connect(kubeconfig, options.context.as_deref(), cluster::flags::Posts::None)?;
        let namespace = options.installed_in.clone();
        let cluster = choice.connect(&home, &namespace, kubeconfig)?;
        let deployments = deployments(&home, &namespace)?;
        let policies = home.stored(PolicyKind::ALL)?;
        let exceptions = home.stored(PolicyKind::EXCEPTIONS)?;
        let is_reached_as_by_kanon = choice.guest.is_some() && choice.guest_context.is_none();
        Ok(Self {
            cluster,
            home,
            is_reached_as_by_kanon,
            namespace,
            deployments,
            policies,
            exceptions,
            key: OnceLock::new(),
        })
    }

    /// The name of [`Self::cluster`], unless that is home.
    pub fn guest(&self) -> Option<&str> {
        self.cluster.identity.guest()
    }

    /// What of a policy applies in [`Self::cluster`].
    pub fn applying(&self, policy: Policy) -> Option<Policy> {
        match policy.presence(&self.cluster.identity) {
            Presence::Whole => Some(policy),
            Presence::AdmissionRules => Some(policy.into_admission_rules()),
            Presence::Absent => None,
        }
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
        self.home.find(&ObjectRef { api_version, kind, namespace, name, ..ObjectRef::default() })
    }

    pub fn settings(&self) -> Result<Settings> {
        let webhook = self.controller("admission");
        let name = webhook.and_then(|it| it.variable("INIT_CONFIG")).unwrap_or("kyverno");
        let stored = self.find_own("v1", "ConfigMap", name)?;
        let data = stored.map(|it| {
            Deserialize::deserialize(it.get("data").unwrap_or(&Value::Null)).unwrap_or_default()
        });
        let old_filters = webhook.and_then(|it| it.flag("filterK8sResources"));
        let settings = Settings::parse(data.as_ref(), &self.namespace, old_filters);
        Ok(match self.guest() {
            Some(_) => settings.for_guest(self.cluster.identity.clone(), &self.namespace),
            None => settings,
        })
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

/// Whether a leader holds a Lease now.
pub fn has_holder(lease: &Value) -> bool {
    let renewed = object::text(lease, "/spec/renewTime").parse::<Timestamp>();
    !object::text(lease, "/spec/holderIdentity").is_empty()
        && renewed.is_ok_and(|it| Timestamp::now().duration_since(it) < LEASE_STALE_AFTER)
}

pub fn deployments(cluster: &Cluster, namespace: &str) -> Result<Vec<Value>> {
    cluster.list_served("apps", "deployments", |it| it.namespace(namespace).labels(COMPONENT))
}

pub fn controller<'i>(deployments: &'i [Value], role: &str) -> Option<Controller<'i>> {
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

    pub fn account(self) -> &'i str {
        object::text(self.0, "/spec/template/spec/serviceAccountName")
    }

    /// The user name of that.
    pub fn user(self) -> String {
        format!("system:serviceaccount:{}:{}", object::namespace(self.0), self.account())
    }
}
