//! The release's ClusterRole, which owns what must go with the release even when no Pod runs.

use cluster::{Client, Error, Resource, object};
use k8s_openapi::api::rbac::v1::ClusterRole;
use serde_json::{Value, json};

pub fn role_name() -> String {
    cluster::env("KYVERNO_ROLE_NAME").unwrap_or_else(|| "kyverno:admission-controller".into())
}

#[derive(Default)]
pub struct Owner {
    was_seen: bool,
}

impl Owner {
    /// The `ownerReferences`. An error if the role has gone, since what is written then would stay.
    pub async fn references(&mut self, client: &Client) -> Result<Vec<Value>, Error> {
        let roles = Resource::of::<ClusterRole>();
        let name = role_name();
        let role = match client.find(&roles.path("", &name)).await {
            Err(error) if error.code() == 403 => None,
            other => other?,
        };
        if self.was_seen && role.is_none() {
            return Err(Error::Withheld(
                "the release's ClusterRole is gone, so it is being uninstalled".into(),
            ));
        }
        self.was_seen = role.is_some();
        let owner = |role: Value| json!({ "apiVersion": roles.api_version(), "kind": roles.kind, "name": name, "uid": object::uid(&role) });
        Ok(role.map(owner).into_iter().collect())
    }
}
