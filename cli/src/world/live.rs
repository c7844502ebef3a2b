//! Resources and outside data from a running cluster.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use anyhow::{Context, Result};
use cluster::{Client, Discovery, Query, Resource, Sources, flags};
use expr::wildcard;
use futures::{StreamExt, TryStreamExt};
use policy_model::{Candidate, Gvk, ObjectRef, PolicyKind, PolicySet};
use serde_json::Value;
use tokio::runtime::Runtime;

/// How many objects are worked on together.
const PAGE: usize = 250;

#[derive(Clone)]
pub struct Cluster {
    pub client: Client,
    pub discovery: Discovery,
    pub sources: Sources,
    /// Home, or the guest that it is.
    pub identity: Arc<policy_model::Cluster>,
    posts: flags::Posts,
    runtime: Arc<Runtime>,
}

impl Cluster {
    /// `posts` are those that rules may send.
    pub fn connect(
        kubeconfig: Option<&Path>,
        context: Option<&str>,
        posts: flags::Posts,
    ) -> Result<Self> {
        let runtime = Runtime::new()?;
        let connected = runtime.block_on(async {
            let client = Client::connect(kubeconfig, context).await?;
            let discovery = Discovery::once(&client).await?;
            let lookups = flags::Lookups { posts, ..Default::default() };
            let sources = Sources::new(&client, &discovery, &lookups, &cluster::Tasks::default())?;
            anyhow::Ok((client, discovery, sources))
        });
        let (client, discovery, sources) = connected.context("cannot reach the cluster")?;
        Ok(Self {
            client,
            discovery,
            sources,
            identity: Arc::default(),
            posts,
            runtime: runtime.into(),
        })
    }

    /// A guest of this cluster, which still holds the GlobalContextEntries and the policies' keys.
    pub fn guest(&self, identity: policy_model::Cluster, client: Client) -> Result<Self> {
        let discovery = self.wait(Discovery::once(&client))?;
        let lookups = flags::Lookups { posts: self.posts, ..Default::default() };
        let _entered = self.runtime.enter();
        let tasks = cluster::Tasks::default();
        let sources =
            self.sources.for_guest(&client, &discovery, identity.name().into(), &lookups, &tasks);
        Ok(Self { client, discovery, sources, identity: identity.into(), ..self.clone() })
    }

    pub fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    /// The listable resources that the rules match, each in one version.
    pub fn matched<'s>(&self, rules: impl Iterator<Item = Candidate<'s>>) -> Vec<Resource> {
        let catalog = self.discovery.current();
        let mut seen = BTreeSet::new();
        let interests = rules.flat_map(|candidate| candidate.rule.interests());
        interests
            .flat_map(|interest| catalog.select(&interest.kinds).collect::<Vec<_>>())
            .filter(|resource| resource.supports("list"))
            .filter(|resource| seen.insert((resource.group.clone(), resource.plural.clone())))
            .cloned()
            .collect()
    }

    /// The API versions that may serve a kind that the rules match, but did not say what they serve.
    pub fn unreachable(&self, set: &PolicySet) -> impl Iterator<Item = String> {
        let catalog = self.discovery.current();
        let may_serve = |api_version: &String| {
            let group = Gvk::new(api_version, "").group;
            let mut kinds = set.rules().flat_map(|it| it.rule.interests()).map(|it| &it.kinds);
            // A kind that is named without its group and served elsewhere has been found.
            kinds.any(|it| {
                wildcard::matches(&it.group, &group)
                    && (it.is_wildcard() || catalog.select(it).next().is_none())
            })
        };
        catalog
            .unreachable
            .iter()
            .filter(|it| may_serve(it))
            .cloned()
            .collect::<Vec<_>>()
            .into_iter()
    }

    /// The best version of a resource, if it is served.
    pub fn resource(&self, group: &str, plural: &str) -> Option<Resource> {
        self.discovery.current().by_plural(group, plural).cloned()
    }

    /// `None` on proof that the object does not exist.
    pub fn find(&self, object: &ObjectRef) -> Result<Option<Value>> {
        let catalog = self.discovery.current();
        let resource = catalog.of_object(object);
        let resource = resource.with_context(|| format!("{} is not served", object.gvk()))?;
        let found = self.wait(self.client.find(&resource.path(&object.namespace, &object.name)));
        found.with_context(|| format!("cannot read {object}"))
    }

    pub fn list(
        &self,
        resource: &Resource,
        narrow: impl FnOnce(Query) -> Query,
    ) -> Result<Vec<Value>> {
        self.wait(narrow(self.client.query(resource)).list().try_collect())
            .with_context(|| format!("cannot list {resource}"))
    }

    /// The same for a resource that may not be served, and then has no objects.
    pub fn list_served(
        &self,
        group: &str,
        plural: &str,
        narrow: impl FnOnce(Query) -> Query,
    ) -> Result<Vec<Value>> {
        self.resource(group, plural).map_or(Ok(Vec::new()), |it| self.list(&it, narrow))
    }

    /// The policies or exceptions of these kinds.
    pub fn stored(&self, kinds: &[PolicyKind]) -> Result<Vec<Value>> {
        let lists = kinds.iter().map(|kind| self.list_served(kind.group, kind.plural, |it| it));
        Ok(lists.collect::<Result<Vec<_>>>()?.concat())
    }

    /// The objects of a resource, a page at a time; an empty namespace stands for all.
    pub fn pages(
        &self,
        resource: &Resource,
        namespace: &str,
    ) -> impl Iterator<Item = Result<Vec<Value>>> {
        let mut pages = self.client.query(resource).namespace(namespace).list().try_chunks(PAGE);
        let pages = std::iter::from_fn(move || self.wait(pages.next()));
        pages.map(move |page| {
            page.map_err(|error| error.1).with_context(|| format!("cannot list {resource}"))
        })
    }
}
