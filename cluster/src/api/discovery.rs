//! Keeps the catalog current as CRDs and aggregated APIs come and go.

use std::{
    hash::{BuildHasher, RandomState},
    sync::{Arc, LazyLock},
    time::Duration,
};

use futures::{FutureExt, StreamExt, stream::BoxStream};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use tokio::{
    sync::{Mutex, watch},
    time::{Instant, sleep, timeout},
};

use super::{
    backoff::Backoff,
    catalog::{Catalog, Digests},
    change::Change,
    client::Client,
    error::Error,
    resource::Resource,
};
use crate::{tasks::Tasks, weak_map::WeakMap};

/// The current [`Catalog`].
#[derive(Clone)]
pub struct Discovery {
    client: Client,
    catalog: watch::Sender<Arc<Catalog>>,
    /// When the latest fetch began, and what it found.
    fetched: Arc<Mutex<(Instant, Digests)>>,
}

impl Discovery {
    /// Fetches the catalog once. It changes again only on [`Self::refresh`].
    pub async fn once(client: &Client) -> Result<Self, Error> {
        let discovery = Self::empty(client);
        discovery.refresh().await?;
        Ok(discovery)
    }

    fn empty(client: &Client) -> Self {
        let fetched = Arc::new(Mutex::new((Instant::now(), None)));
        Self { client: client.clone(), catalog: watch::Sender::default(), fetched }
    }

    /// Waits for the first catalog, then keeps it current.
    pub(crate) async fn start(client: &Client, tasks: &Tasks) -> Self {
        let mut backoff = Backoff::default();
        loop {
            match Self::once(client).await {
                Ok(discovery) => {
                    tasks.spawn("discovery", discovery.clone().follow());
                    return discovery;
                }
                Err(error) => tracing::warn!(%error, "cannot reach the API server; retrying"),
            }
            backoff.wait().await;
        }
    }

    /// Starts with an empty catalog, for a cluster that may be out of reach.
    pub(crate) fn in_background(client: &Client, tasks: &Tasks) -> Self {
        let discovery = Self::empty(client);
        let own = discovery.clone();
        tasks.spawn("discovery", async move {
            let mut backoff = Backoff::default();
            let mut is_told = false;
            while let Err(error) = own.refresh().await {
                if !std::mem::replace(&mut is_told, true) {
                    tracing::warn!(%error, "cannot learn a guest's kinds; retrying");
                }
                backoff.wait().await;
            }
            own.follow().await
        });
        discovery
    }

    /// Waits for the first catalog.
    pub async fn known(&self) {
        drop(self.subscribe().wait_for(|it| !it.resources.is_empty()).await);
    }

    /// The catalog as last seen.
    pub fn current(&self) -> Arc<Catalog> {
        self.catalog.borrow().clone()
    }

    /// Tells of each change.
    pub fn subscribe(&self) -> watch::Receiver<Arc<Catalog>> {
        self.catalog.subscribe()
    }

    /// Follows one of Kanon's own kinds, whose CRD may be absent: it then has no objects.
    pub fn watch_if_served(&self, resource: &Resource) -> BoxStream<'static, Change> {
        let watch = self.client.watch_resource(resource, "").page_size(50);
        let mut catalog = self.subscribe();
        let resource = resource.clone();
        let served = move |catalog: &Arc<Catalog>| {
            catalog.by_kind(&resource.api_version(), &resource.kind).is_some()
        };
        Box::pin(async_stream::stream! {
            if !served(&catalog.borrow()) {
                yield Change::Listed;
                drop(catalog.wait_for(served).await);
            }
            for await change in watch.json() {
                yield change;
            }
        })
    }

    /// A catalog fetched after this call began. Callers that wait together share one fetch.
    pub async fn refresh(&self) -> Result<Arc<Catalog>, Error> {
        let asked = Instant::now();
        let (fetched, digests) = &mut *self.fetched.lock().await;
        if *fetched <= asked {
            let began = Instant::now();
            let previous = self.current();
            let news = Catalog::fetch(&self.client, &previous, *digests).await?;
            *fetched = began;
            if let Some((catalog, read_from)) = news {
                *digests = read_from;
                if catalog != *previous {
                    self.catalog.send_replace(shared(catalog));
                }
            }
        }
        Ok(self.current())
    }

    async fn follow(self) {
        const IDLE: Duration = Duration::from_secs(30);
        const SOON: Duration = Duration::from_millis(250);
        let crds = Resource::of::<CustomResourceDefinition>();
        let changes = self.client.query(&crds).metadata_only().watch();
        let mut changes = changes
            .filter(|c| std::future::ready(!matches!(c, Change::Failed(_))))
            .ready_chunks(1000);
        // Discovery trails a CRD's change by a moment, so each change is followed by a few ever later looks.
        // Aggregated APIs come and go rarely enough to be left to the idle look.
        let mut wait = IDLE;
        loop {
            wait =
                if timeout(wait, changes.next()).await.is_ok() { SOON } else { IDLE.min(wait * 4) };
            sleep(Duration::from_millis(50)).await;
            while changes.next().now_or_never().flatten().is_some() {}
            if let Err(error) = self.refresh().await {
                tracing::debug!(%error, "discovery failed; keeping what is known");
                wait = Duration::from_secs(2);
            }
        }
    }
}

/// The clusters of a fleet mostly serve the same, which is then held once.
fn shared(catalog: Catalog) -> Arc<Catalog> {
    static KNOWN: LazyLock<(RandomState, WeakMap<u64, Catalog>)> = LazyLock::new(Default::default);
    let (hasher, known) = &*KNOWN;
    known.get_or(hasher.hash_one((&catalog.resources, &catalog.unreachable)), || catalog)
}
