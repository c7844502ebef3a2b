//! Resources and outside data from a running cluster.

use std::{collections::BTreeSet, path::Path};

use anyhow::{Context, Result};
use cluster::{Client, Discovery, Resource, Sources};
use futures::TryStreamExt;
use policy_model::PolicySet;
use serde_json::Value;
use tokio::runtime::Runtime;

pub struct Cluster {
    client: Client,
    discovery: Discovery,
    pub sources: Sources,
    runtime: Runtime,
}

impl Cluster {
    pub fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Self> {
        let runtime = Runtime::new()?;
        let connected = runtime.block_on(async {
            let client = Client::connect(kubeconfig, context).await?;
            let discovery = Discovery::once(&client).await?;
            let sources = Sources::new(&client, &discovery, &Default::default())?;
            anyhow::Ok((client, discovery, sources))
        });
        let (client, discovery, sources) = connected.context("cannot reach the cluster")?;
        Ok(Self { client, discovery, sources, runtime })
    }

    /// The listable resources that the rules match, each in one version.
    pub fn matched(&self, set: &PolicySet) -> Vec<Resource> {
        let catalog = self.discovery.current();
        let mut seen = BTreeSet::new();
        let interests = set.rules().flat_map(|candidate| candidate.rule.interests());
        interests
            .flat_map(|interest| catalog.select(&interest.kinds).collect::<Vec<_>>())
            .filter(|resource| resource.supports("list"))
            .filter(|resource| seen.insert((resource.group.clone(), resource.plural.clone())))
            .cloned()
            .collect()
    }

    /// The objects of a resource; an empty namespace stands for all.
    pub fn list(&self, resource: &Resource, namespace: &str, page_size: u32) -> Result<Vec<Value>> {
        let namespace = if resource.namespaced { namespace } else { "" };
        let query = self.client.query(resource).namespace(namespace).page_size(page_size);
        self.runtime
            .block_on(query.list().try_collect())
            .with_context(|| format!("cannot list {resource}"))
    }
}
