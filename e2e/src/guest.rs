//! A cluster that an installation in another one serves.

use std::ops::Deref;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::component::NAMESPACE;
use crate::expect::eventually;
use crate::kanon::Kanon;
use crate::manifest::text;

const ACCOUNTS: &str = "kube-system";

/// A [`Cluster`] without Kanon's CRDs, whose methods it also has, and its name as a guest.
pub struct Guest {
    name: String,
    cluster: Cluster,
}

impl Guest {
    /// Starts an API server alone, in whose namespace `default` Pods can be created.
    pub fn start(name: &str) -> Result<Self> {
        let guest = Self { name: name.into(), cluster: Cluster::without_controllers()? };
        guest.add_account("default", "default")?;
        Ok(guest)
    }

    /// Starts its controller manager.
    pub fn with_controllers(self) -> Result<Self> {
        Ok(Self { name: self.name, cluster: self.cluster.with_controllers()? })
    }

    /// The name of its Secret.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Creates a namespace in which Pods can be created, even with no controller manager.
    pub fn add_namespace(&self, name: &str, labels: Value) -> Result<()> {
        let metadata = json!({"name": name, "labels": labels});
        self.apply_object(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))?;
        self.add_account(name, "default")
    }

    /// The kubeconfig of a new ServiceAccount that may do everything, until [`Self::revoke`].
    pub fn credentials(&self, account: &str) -> Result<Value> {
        self.add_account(ACCOUNTS, account)?;
        self.apply_object(&json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": account},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "namespace": ACCOUNTS, "name": account}],
        }))?;
        Ok(self.kubeconfig_for(account, &self.token(ACCOUNTS, account, &[])?))
    }

    /// Takes every right from [`Self::credentials`] at once. The API server would cache a deleted account's token.
    pub fn revoke(&self, account: &str) -> Result<()> {
        self.delete("ClusterRoleBinding", account)
    }

    /// Its Secret, with a kubeconfig and the address of the webhook's Service.
    pub fn secret(&self, home: &Kanon, kubeconfig: &Value) -> Result<Value> {
        Ok(json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {
                "name": self.name,
                "namespace": NAMESPACE,
                "labels": {"kanon.io/cluster": self.name},
                "annotations": {"kanon.io/webhook-address": home.service_address()?.to_string()},
            },
            "data": {"kubeconfig": BASE64_STANDARD.encode(kubeconfig.to_string())},
        }))
    }

    /// Stores its Secret, with the administrator's kubeconfig and a merge patch of its metadata, and
    /// waits for its webhook configurations.
    pub fn join(&self, home: &Kanon, metadata: Value) -> Result<()> {
        let mut secret = self.secret(home, &self.admin_kubeconfig())?;
        json_patch::merge(&mut secret, &json!({"metadata": metadata}));
        home.apply_object(&secret)?;
        eventually(|| {
            ensure!(!self.configurations()?.is_empty(), "{} has no webhooks", self.name);
            Ok(())
        })
    }

    /// Applies a merge patch to its Secret.
    pub fn amend(&self, home: &Cluster, patch: Value) -> Result<()> {
        home.patch("Secret", &format!("{NAMESPACE}/{}", self.name), patch).map(drop)
    }

    /// Replaces the kubeconfig in its Secret.
    pub fn rotate(&self, home: &Cluster, kubeconfig: &Value) -> Result<()> {
        self.amend(home, json!({"stringData": {"kubeconfig": kubeconfig.to_string()}}))
    }

    /// Deletes its Secret.
    pub fn leave(&self, home: &Cluster) -> Result<()> {
        home.delete("Secret", &format!("{NAMESPACE}/{}", self.name))
    }

    /// The webhook configurations that are labelled with its name.
    pub fn configurations(&self) -> Result<Vec<Value>> {
        let mut all = self.list("MutatingWebhookConfiguration", "")?;
        all.extend(self.list("ValidatingWebhookConfiguration", "")?);
        all.retain(|it| text(it, "/metadata/labels/kanon.io~1cluster") == self.name);
        Ok(all)
    }

    fn add_account(&self, namespace: &str, name: &str) -> Result<()> {
        let metadata = json!({"name": name, "namespace": namespace});
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata});
        self.apply_object(&account).map(drop)
    }
}

impl Deref for Guest {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}
