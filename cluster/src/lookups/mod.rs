//! The engine's look-ups, answered from the cluster.

mod cache;
mod calls;
mod flags;
mod global;
mod global_objects;
mod global_spec;
mod lists;
mod memory;
mod roles;
mod service;
mod session;

use std::{sync::Arc, time::Duration};

use images::Images;
use policy_model::object;
use serde_json::Value;
use tokio::{runtime::Handle, time::Instant};

use self::{
    cache::{Cache, without_managed_fields},
    calls::Calls,
    lists::Lists,
    memory::Memory,
    roles::Bindings,
};
pub use self::{
    flags::{Lookups, Posts},
    global::GlobalContext,
    session::Session,
};
use crate::{
    api::{Client, Discovery, Resource},
    config::own_namespace,
    tasks::Tasks,
};

const REVIEWS_PER_SECOND: u32 = 1000;

/// Where outside data comes from. Each cache starts on its first use, so an unused one costs nothing.
#[derive(Clone)]
pub struct Sources(Arc<Shared>);

struct Shared {
    runtime: Handle,
    discovery: Discovery,
    calls: Arc<Calls>,
    memory: Arc<Memory>,
    /// Apart from that, so that no namespaced policy can make a cluster-wide one fail.
    tenants_memory: Arc<Memory>,
    lists: Lists,
    /// As text, which takes a tenth of the memory.
    namespaces: Cache<String>,
    config_maps: Cache<Arc<Value>>,
    bindings: Bindings,
    global: global::Entries,
    images: Images,
    /// With a rate limit of its own, since tenants decide how many there are.
    reviews: Client,
}

impl Sources {
    /// Call this inside a multi-threaded runtime. It fails on a bad entry in the block or allow list.
    pub fn new(
        client: &Client,
        discovery: &Discovery,
        flags: &Lookups,
        tasks: &Tasks,
    ) -> anyhow::Result<Self> {
        let outbound = flags.outbound()?;
        let calls = Arc::new(Calls::new(client, outbound.clone(), flags));
        let text = |object| without_managed_fields(object).to_string();
        let lean = |object| Arc::new(without_managed_fields(object));
        let cached_bytes = flags.max_lookup_bytes / 4;
        let cached_maps = client.query(&Resource::config_maps()).labels("cache.kyverno.io/enabled");
        Ok(Self(Arc::new(Shared {
            runtime: Handle::current(),
            discovery: discovery.clone(),
            namespaces: Cache::new(
                client.query(&Resource::namespaces()),
                text,
                String::capacity,
                cached_bytes,
                tasks,
            ),
            config_maps: Cache::new(
                cached_maps,
                lean,
                |it| object::weight(it),
                cached_bytes,
                tasks,
            ),
            bindings: Bindings::new(client, cached_bytes, tasks),
            global: global::Entries::new(
                calls.clone(),
                // Apart from the rest, so that no request can cost an entry its data.
                Memory::new(flags.max_lookup_bytes),
                discovery.clone(),
                flags.max_global_context_entries,
                tasks.clone(),
            ),
            images: Images::new(flags.images.clone(), outbound, Some(pull_secrets(client))),
            reviews: client.paced(REVIEWS_PER_SECOND.into(), REVIEWS_PER_SECOND),
            lists: Lists::default(),
            memory: Memory::new(flags.max_lookup_bytes),
            tenants_memory: Memory::new(flags.max_lookup_bytes.div_ceil(4)),
            calls,
        })))
    }

    /// Look-ups that together may take this long, and count against the share of a namespace.
    pub fn within(&self, time: Duration, namespace: &str) -> Session {
        Session::new(self.0.clone(), namespace, Instant::now() + time)
    }

    /// Loads every GlobalContextEntry ahead of its use, and returns their states once any has changed.
    pub async fn global_context_changes(&self) -> Vec<GlobalContext> {
        self.0.global.changes().await
    }
}

fn pull_secrets(client: &Client) -> images::Secrets {
    let client = client.clone();
    let own = own_namespace();
    Box::new(move |namespace, name| {
        let namespace = if namespace.is_empty() { &*own } else { namespace };
        let client = client.clone();
        let path = Resource::secrets().path(namespace, name);
        Box::pin(async move { client.get(&path).await.map_err(|error| error.to_string()) })
    })
}
