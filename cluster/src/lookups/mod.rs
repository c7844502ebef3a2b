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

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use futures::stream::BoxStream;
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
    weak_map::WeakMap,
};

const REVIEWS_PER_SECOND: u32 = 1000;
/// The bytes of each of a guest's caches. What does not fit is read when it is needed.
const CACHED_OF_GUEST: usize = 128 << 10;

/// Where outside data comes from. Each cache starts on its first use, so an unused one costs nothing.
#[derive(Clone)]
pub struct Sources(Arc<Shared>);

struct Shared {
    runtime: Handle,
    discovery: Discovery,
    calls: Arc<Calls>,
    memory: Arc<Memory>,
    lists: Lists,
    /// As text, which takes a tenth of the memory.
    namespaces: Cache<String>,
    config_maps: Cache<Arc<Value>>,
    bindings: Bindings,
    global: global::Entries,
    /// With a rate limit of its own, since tenants decide how many there are.
    reviews: Client,
    guest: Option<Guest>,
    common: Arc<Common>,
}

/// What all clusters have in common.
struct Common {
    home: Client,
    home_discovery: Discovery,
    namespace: Arc<str>,
    images: Images,
    /// Apart from the home cluster's, so that no tenant can make a cluster-wide policy fail there.
    tenants_memory: Arc<Memory>,
    guests_memory: Arc<Memory>,
    guests_entries_memory: Arc<Memory>,
    /// For the pull Secrets of guests.
    guests: Arc<WeakMap<u64, Client>>,
}

struct Guest {
    tenant: Arc<str>,
    /// Its key in [`Common::guests`].
    id: u64,
    _client: Arc<Client>,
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
        let calls = Calls::new(client, outbound.clone(), flags);
        let guests = Arc::<WeakMap<_, _>>::default();
        let secrets = pull_secrets(client, guests.clone());
        let common = Common {
            home: client.clone(),
            home_discovery: discovery.clone(),
            namespace: own_namespace(),
            images: Images::new(flags.images.clone(), outbound, Some(secrets)),
            tenants_memory: Memory::new(flags.max_lookup_bytes.div_ceil(4)),
            guests_memory: Memory::new(flags.max_lookup_bytes),
            guests_entries_memory: Memory::new(flags.max_lookup_bytes),
            guests,
        };
        Ok(Self::of(common.into(), None, calls, discovery, flags, tasks))
    }

    /// The look-ups in a guest, which count against the share of `tenant`.
    pub fn for_guest(
        &self,
        client: &Client,
        discovery: &Discovery,
        tenant: Arc<str>,
        flags: &Lookups,
        tasks: &Tasks,
    ) -> Self {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        let common = self.0.common.clone();
        let id = LAST_ID.fetch_add(1, Ordering::Relaxed);
        let guest = Guest { tenant, id, _client: common.guests.get_or(id, || client.clone()) };
        Self::of(common, Some(guest), self.0.calls.through(client), discovery, flags, tasks)
    }

    fn of(
        common: Arc<Common>,
        guest: Option<Guest>,
        calls: Calls,
        discovery: &Discovery,
        flags: &Lookups,
        tasks: &Tasks,
    ) -> Self {
        let calls = Arc::new(calls);
        let client = calls.client.clone();
        let text = |object| without_managed_fields(object).to_string();
        let lean = |object| Arc::new(without_managed_fields(object));
        let cached_maps = client.query(&Resource::config_maps()).labels("cache.kyverno.io/enabled");
        // The entries' memory is apart from the rest, so that no request can cost one its data.
        let (cached_bytes, memory, entries_memory) = match guest {
            Some(_) => (
                CACHED_OF_GUEST,
                common.guests_memory.clone(),
                common.guests_entries_memory.clone(),
            ),
            None => {
                let limit = flags.max_lookup_bytes;
                (limit / 4, Memory::new(limit), Memory::new(limit))
            }
        };
        Self(Arc::new(Shared {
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
            bindings: Bindings::new(&client, cached_bytes, tasks),
            global: global::Entries::new(
                calls.clone(),
                entries_memory,
                guest.as_ref().map(|it| it.tenant.clone()),
                common.home_discovery.clone(),
                flags.max_global_context_entries,
                tasks.clone(),
            ),
            reviews: client.paced(REVIEWS_PER_SECOND.into(), REVIEWS_PER_SECOND),
            lists: Lists::default(),
            memory,
            calls,
            guest,
            common,
        }))
    }

    /// Look-ups that together may take this long, and count against the share of a namespace.
    pub fn within(&self, time: Duration, namespace: &str) -> Session {
        let tenant = self.0.guest.as_ref().map_or(namespace, |it| &it.tenant);
        Session::new(self.0.clone(), tenant, Instant::now() + time)
    }

    /// The namespaces that GlobalContextEntries read, at first and after each change.
    pub fn global_context_namespaces(&self) -> BoxStream<'static, Vec<String>> {
        self.0.global.namespaces()
    }

    /// Loads every GlobalContextEntry ahead of its use, and returns their states once any has changed.
    pub async fn global_context_changes(&self) -> Vec<GlobalContext> {
        self.0.global.changes().await
    }
}

fn pull_secrets(home: &Client, guests: Arc<WeakMap<u64, Client>>) -> images::Secrets {
    let home = Arc::new(home.clone());
    let own = own_namespace();
    Box::new(move |guest, namespace, name| {
        let namespace = if namespace.is_empty() { &*own } else { namespace };
        let client = guest.map_or_else(|| Some(home.clone()), |id| guests.get(&id));
        let path = Resource::secrets().path(namespace, name);
        Box::pin(async move {
            client.ok_or("its cluster is gone")?.get(&path).await.map_err(|error| error.to_string())
        })
    })
}
