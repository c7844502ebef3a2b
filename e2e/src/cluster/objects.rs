//! Reads and writes objects. A kind is named as `Kind` or `plural`, with `.group` where two share
//! the name; an object as `name` or `namespace/name`.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::Cluster;
use crate::endpoint::Reply;
use crate::expect::eventually;
use crate::manifest::{documents, text};

impl Cluster {
    /// Applies each object of the YAML on the server side, and returns the last as stored.
    pub fn apply(&self, yaml: impl AsRef<str>) -> Result<Value> {
        documents(yaml.as_ref())?
            .iter()
            .try_fold(Value::Null, |_, object| self.apply_object(object))
    }

    /// Applies one object on the server side. A CRD is served when this returns.
    pub fn apply_object(&self, object: &Value) -> Result<Value> {
        let name = text(object, "/metadata/name");
        let path = format!("{}/{name}?fieldManager=e2e&force=true", self.collection_of(object)?);
        let headers = [("content-type", "application/apply-patch+yaml")];
        let stored = self.api().send("PATCH", &path, &headers, object.to_string())?.json();
        let stored =
            stored.with_context(|| format!("applying {} {name}", text(object, "/kind")))?;
        if text(object, "/kind") == "CustomResourceDefinition" {
            eventually(|| self.discovery.by_name(name))?;
        }
        Ok(stored)
    }

    /// Applies one policy, waits until this generation of it is Ready, and returns it.
    pub fn apply_policy(&self, yaml: impl AsRef<str>) -> Result<Value> {
        let policy = self.apply(yaml)?;
        let path = format!("{}/{}", self.collection_of(&policy)?, text(&policy, "/metadata/name"));
        eventually(|| {
            let policy: Value = serde_json::from_str(&self.api().get(&path)?)?;
            ensure!(
                crate::is_ready(&policy),
                "{path} is not ready: {}",
                policy.get("status").unwrap_or(&Value::Null)
            );
            Ok(policy)
        })
    }

    /// Creates each object of the YAML, and returns the last as stored.
    pub fn create(&self, yaml: impl AsRef<str>) -> Result<Value> {
        documents(yaml.as_ref())?
            .iter()
            .try_fold(Value::Null, |_, object| self.post(object, "")?.json())
    }

    /// Sends a create with a query such as `dryRun=All`, and returns the reply whatever it is.
    pub fn post(&self, object: &Value, query: &str) -> Result<Reply> {
        let path = format!("{}?{query}", self.collection_of(object)?);
        self.api().send("POST", &path, &[("content-type", "application/json")], object.to_string())
    }

    /// Why the object cannot be created; an error if it can.
    pub fn refusal(&self, yaml: impl AsRef<str>) -> Result<String> {
        match self.create(yaml) {
            Ok(object) => {
                bail!("{} {} was admitted", text(&object, "/kind"), text(&object, "/metadata/name"))
            }
            Err(error) => Ok(format!("{error:#}")),
        }
    }

    /// Creates a namespace, and waits until Pods can be created in it.
    pub fn create_namespace(&self, name: &str) -> Result<()> {
        self.create(format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}"))?;
        eventually(|| self.get("ServiceAccount", &format!("{name}/default"))).map(drop)
    }

    /// An object that must exist.
    pub fn get(&self, kind: &str, name: &str) -> Result<Value> {
        self.find(kind, name)?.with_context(|| format!("there is no {kind} {name}"))
    }

    /// An object, if it exists.
    pub fn find(&self, kind: &str, name: &str) -> Result<Option<Value>> {
        let reply = self.api().send("GET", &self.path(kind, name)?, &[], "")?;
        (reply.status != 404).then(|| reply.json()).transpose()
    }

    /// An error if the object exists.
    pub fn absent(&self, kind: &str, name: &str) -> Result<()> {
        ensure!(self.find(kind, name)?.is_none(), "{kind} {name} exists");
        Ok(())
    }

    /// The objects of a kind in one namespace, or in all if that is empty.
    pub fn list(&self, kind: &str, namespace: &str) -> Result<Vec<Value>> {
        let mut list: Value = serde_json::from_str(
            &self.api().get(&self.discovery.by_name(kind)?.collection(namespace))?,
        )?;
        Ok(serde_json::from_value(list.get_mut("items").map(Value::take).unwrap_or_default())?)
    }

    /// Applies a JSON merge patch.
    pub fn patch(&self, kind: &str, name: &str, patch: Value) -> Result<Value> {
        self.merge(&self.path(kind, name)?, &patch)
    }

    /// Applies a JSON merge patch to the `status` subresource; the patch starts at `status`.
    pub fn patch_status(&self, kind: &str, name: &str, status: Value) -> Result<Value> {
        self.merge(&format!("{}/status", self.path(kind, name)?), &json!({"status": status}))
    }

    /// Deletes an object that must exist, without waiting for it to go.
    pub fn delete(&self, kind: &str, name: &str) -> Result<()> {
        self.api().send("DELETE", &self.path(kind, name)?, &[], "")?.text().map(drop)
    }

    /// An object's path on the API server.
    pub fn path(&self, kind: &str, name: &str) -> Result<String> {
        let (namespace, name) = name.split_once('/').unwrap_or(("default", name));
        Ok(format!("{}/{name}", self.discovery.by_name(kind)?.collection(namespace)))
    }

    fn merge(&self, path: &str, patch: &Value) -> Result<Value> {
        self.api()
            .send(
                "PATCH",
                path,
                &[("content-type", "application/merge-patch+json")],
                patch.to_string(),
            )?
            .json()
    }

    fn collection_of(&self, object: &Value) -> Result<String> {
        let resource =
            self.discovery.by_type(text(object, "/apiVersion"), text(object, "/kind"))?;
        let namespace = text(object, "/metadata/namespace");
        Ok(resource.collection(if namespace.is_empty() { "default" } else { namespace }))
    }
}
