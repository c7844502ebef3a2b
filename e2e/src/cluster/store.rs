//! Changes made straight in etcd, which the API server need not be up for. A key is a path below
//! `/registry`, such as `configmaps/default/settings`.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::Cluster;
use crate::manifest::text;

impl Cluster {
    /// Removes an object that must exist.
    pub fn erase(&self, key: &str) -> Result<()> {
        let request = json!({"key": encoded(key)});
        let reply = self.server.etcd.exchange("POST", "/v3/kv/deleterange", &request)?;
        ensure!(text(&reply, "/deleted") == "1", "etcd lacks {key}");
        Ok(())
    }

    /// Gives another cluster the same object, with the same UID.
    pub fn replicate(&self, key: &str, to: &Self) -> Result<()> {
        let request = json!({"key": encoded(key)});
        let found = self.server.etcd.exchange("POST", "/v3/kv/range", &request)?;
        let value = found.pointer("/kvs/0/value").with_context(|| format!("etcd lacks {key}"))?;
        let entry = json!({"key": encoded(key), "value": value});
        to.server.etcd.exchange("POST", "/v3/kv/put", &entry).map(drop)
    }
}

fn encoded(key: &str) -> String {
    BASE64_STANDARD.encode(format!("/registry/{key}"))
}
