//! Kanon's ServiceAccount in a guest, with its roles and its token.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use cluster::{Resource, Scope, object};
use policy_model::ObjectRef;
use serde_json::{Value, json};

use super::rights;
use crate::world::live::Cluster;

pub const RBAC: &str = "rbac.authorization.k8s.io/v1";
const NAMESPACE: &str = "kube-system";
/// How long a controller manager gets to fill a token's Secret.
const TOKEN_WAIT: Duration = Duration::from_secs(5);
/// Asked for in place of a token that lasts. The API server may give less.
const LONG: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

pub struct Account<'a> {
    pub cluster: &'a Cluster,
    pub guest: &'a str,
}

pub struct Token {
    pub text: String,
    pub expiry: Option<String>,
}

/// Where an object of a built-in kind with a regular plural is.
fn path(object: &Value) -> String {
    let ObjectRef { api_version, kind, namespace, name, .. } = ObjectRef::of(object);
    let plural = format!("{}s", kind.to_lowercase());
    Resource::new(&api_version, &kind, &plural, Scope::of(&namespace)).path(&namespace, &name)
}

pub fn apply(cluster: &Cluster, object: &Value) -> Result<Value> {
    let applied = cluster.wait(cluster.client.apply(&path(object), "kanon-clusters", object));
    applied.with_context(|| format!("cannot write {}", ObjectRef::of(object)))
}

/// `role` is its kind and name, and `account` its namespace and name.
pub fn binding(
    metadata: &Value,
    [kind, role]: [&str; 2],
    [namespace, account]: [&str; 2],
) -> Value {
    json!({
        "apiVersion": RBAC, "kind": format!("{kind}Binding"), "metadata": metadata,
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": role},
        "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": account}],
    })
}

impl Account<'_> {
    fn name(&self) -> String {
        format!("kanon-{}", self.guest)
    }

    pub fn user(&self) -> String {
        format!("system:serviceaccount:{NAMESPACE}:{}", self.name())
    }

    fn metadata(&self, name: &str) -> Value {
        json!({"name": name, "labels": {policy_model::Cluster::LABEL: self.guest}})
    }

    fn service_account(&self) -> Value {
        let labels = json!({policy_model::Cluster::LABEL: self.guest});
        json!({
            "apiVersion": "v1", "kind": "ServiceAccount", "automountServiceAccountToken": false,
            "metadata": {"namespace": NAMESPACE, "name": self.name(), "labels": labels},
        })
    }

    fn role(&self, part: &str, rules: &[Value]) -> Value {
        let metadata = self.metadata(&format!("kanon:{}:{part}", self.guest));
        json!({"apiVersion": RBAC, "kind": "ClusterRole", "metadata": metadata, "rules": rules})
    }

    fn bind(&self, name: &str, role: &str) -> Value {
        binding(&self.metadata(name), ["ClusterRole", role], [NAMESPACE, &self.name()])
    }

    fn find(&self, object: &Value) -> Result<Option<Value>> {
        let found = self.cluster.wait(self.cluster.client.find(&path(object)));
        found.with_context(|| format!("cannot read {}", ObjectRef::of(object)))
    }

    /// `granted` joins what earlier runs have granted.
    pub fn make(&self, granted: Vec<Value>) -> Result<()> {
        let earlier = self.find(&self.role("additional", &[]))?.unwrap_or_default();
        let mut additional = object::items(&earlier, "/rules").to_vec();
        for rule in granted {
            additional.extend((!additional.contains(&rule)).then_some(rule));
        }
        let mut objects = vec![self.service_account()];
        for (part, rules) in [("core", rights::core(self.guest)), ("additional", additional)] {
            let role = self.role(part, &rules);
            let binding = self.bind(object::name(&role), object::name(&role));
            objects.extend([role, binding].into_iter().filter(|_| !rules.is_empty()));
        }
        let views =
            rights::VIEW_ROLES.map(|it| self.bind(&format!("kanon:{}:{it}", self.guest), it));
        objects.extend(views);
        for wanted in &objects {
            let is_ours = |it| object::label(&it, policy_model::Cluster::LABEL) == Some(self.guest);
            ensure!(
                self.find(wanted)?.is_none_or(is_ours),
                "the cluster has a {} that is not this guest's; choose another name",
                ObjectRef::of(wanted)
            );
        }
        objects.iter().try_for_each(|it| apply(self.cluster, it).map(drop))
    }

    /// Without a `lifetime`, one that does not expire if the cluster gives such.
    pub fn token(&self, lifetime: Option<Duration>) -> Result<Token> {
        if lifetime.is_none()
            && let Some(text) = self.lasting_token()?
        {
            return Ok(Token { text, expiry: None });
        }
        let request = json!({"spec": {"expirationSeconds": lifetime.unwrap_or(LONG).as_secs()}});
        let path = format!("{}/token", path(&self.service_account()));
        let reply = self.cluster.wait(self.cluster.client.create(&path, &request));
        let reply = reply.context("the cluster gives no token")?;
        let [text, expiry] = ["/status/token", "/status/expirationTimestamp"]
            .map(|it| object::text(&reply, it).to_owned());
        ensure!(!text.is_empty(), "the cluster gives an empty token");
        Ok(Token { text, expiry: Some(expiry) })
    }

    /// Its Secret lacks the guest's label, which would make it a guest of a Kanon in that namespace.
    fn lasting_token(&self) -> Result<Option<String>> {
        let annotations = json!({"kubernetes.io/service-account.name": self.name()});
        let wanted = json!({
            "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token",
            "metadata": {"namespace": NAMESPACE, "name": format!("{}-token", self.name()), "annotations": annotations},
        });
        let is_ours = |it: Value| {
            object::annotation(&it, "kubernetes.io/service-account.name") == Some(&self.name())
        };
        if !self.find(&wanted)?.is_none_or(is_ours) {
            return Ok(None);
        }
        let started = Instant::now();
        loop {
            let secret = apply(self.cluster, &wanted)?;
            let token = STANDARD.decode(object::text(&secret, "/data/token"))?;
            if !token.is_empty() {
                return Ok(Some(String::from_utf8(token).ok().context("its token is no text")?));
            }
            if started.elapsed() > TOKEN_WAIT {
                self.cluster.wait(self.cluster.client.delete(&path(&wanted), &secret, None))?;
                return Ok(None);
            }
            sleep(Duration::from_millis(250));
        }
    }
}
