//! GlobalContextEntries. Each starts to load when it is first read, and is then kept fresh.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use expr::Packed;
use futures::{StreamExt, stream::BoxStream};
use policy_model::{
    ApiCall, Privilege, ServiceCall,
    api::{self, Method, RepeatedApiCall},
    namespace_read_by, object,
};
use serde_json::Value;
use tokio::{
    sync::{Notify, watch},
    time::sleep,
};

use super::{
    calls::{Calls, Weighed},
    global_objects,
    global_spec::{Data, Invalid, Plan, Source, Unavailable},
    memory::{Claim, Memory},
};
use crate::{
    api::{Backoff, Change, Discovery, Resource},
    tasks::{Task, Tasks},
};

/// The state of one GlobalContextEntry.
#[derive(Clone, Debug, PartialEq)]
pub struct GlobalContext {
    /// Its name.
    pub name: String,
    /// Its `metadata.generation`.
    pub generation: i64,
    /// When its data was read, or why it could not be.
    pub refreshed: Result<jiff::Timestamp, Unavailable>,
}

impl GlobalContext {
    /// The resource of GlobalContextEntries.
    pub fn resource() -> Resource {
        Resource::of::<api::GlobalContextEntry>()
    }

    /// Says what is wrong with a GlobalContextEntry, beginning with the field's path.
    pub fn check(document: &Value) -> Result<(), Invalid> {
        Plan::read(document).map(drop)
    }
}

type State = Option<Result<Data, Unavailable>>;

struct Entry {
    document: Value,
    loading: OnceLock<(watch::Receiver<State>, Task)>,
}

type Listed = Option<Result<BTreeMap<String, Arc<Entry>>, Unavailable>>;

pub(super) struct Entries {
    calls: Arc<Calls>,
    memory: Arc<Memory>,
    /// Whose share of that all entries take, if not each its own.
    tenant: Option<Arc<str>>,
    /// Of the cluster that holds the entries. Their data comes through `calls`.
    discovery: Discovery,
    limit: usize,
    tasks: Tasks,
    changed: Arc<Notify>,
    listed: OnceLock<watch::Receiver<Listed>>,
}

impl Entries {
    pub fn new(
        calls: Arc<Calls>,
        memory: Arc<Memory>,
        tenant: Option<Arc<str>>,
        discovery: Discovery,
        limit: usize,
        tasks: Tasks,
    ) -> Self {
        let limit = if limit == 0 { usize::MAX } else { limit };
        Self {
            calls,
            memory,
            tenant,
            discovery,
            limit,
            tasks,
            changed: Arc::default(),
            listed: OnceLock::new(),
        }
    }

    /// The data of `entry` or `entry.projection`; `None` if there is no such entry.
    pub async fn read(&self, key: &str) -> Result<Option<Packed>, Unavailable> {
        let missing = || Unavailable(format!("failed to fetch entry key={key}"));
        let mut listed = self.listed();
        let (entry, view) = {
            let listed = listed.wait_for(Option::is_some).await.map_err(|_| missing())?;
            let entries = listed.as_ref().ok_or_else(missing)?.as_ref().map_err(Clone::clone)?;
            let splits = key
                .match_indices('.')
                .filter_map(|(at, _)| Some((key.get(..at)?, key.get(at + 1..)?)));
            let mut splits = std::iter::once((key, "")).chain(splits);
            match splits.find_map(|(name, view)| Some((entries.get(name)?.clone(), view))) {
                Some(found) => found,
                None => return Ok(None),
            }
        };
        let mut state = self.load(&entry);
        let state = state.wait_for(Option::is_some).await.map_err(|_| missing())?;
        let data = state.as_ref().ok_or_else(missing)?.as_ref().map_err(Clone::clone)?;
        data.views.get(view).cloned().map(Some).ok_or_else(|| {
            Unavailable(format!(
                "projection {view} not found in entry {}",
                object::name(&entry.document)
            ))
        })
    }

    pub async fn changes(&self) -> Vec<GlobalContext> {
        let listed = self.listed();
        self.changed.notified().await;
        let entries: Vec<_> =
            listed.borrow().iter().flatten().flat_map(BTreeMap::values).cloned().collect();
        let state = |entry: &Arc<Entry>| {
            let refreshed = self
                .load(entry)
                .borrow()
                .as_ref()?
                .as_ref()
                .map(|data| data.read)
                .map_err(Clone::clone);
            let name = object::name(&entry.document).into();
            let generation = object::generation(&entry.document);
            Some(GlobalContext { name, generation, refreshed })
        };
        entries.iter().filter_map(state).collect()
    }

    /// The namespaces that the entries read, at first and after each change.
    pub fn namespaces(&self) -> BoxStream<'static, Vec<String>> {
        let mut listed = self.listed();
        let read = |entry: &Arc<Entry>| {
            let path = object::text(&entry.document, "/spec/apiCall/urlPath");
            let watched = object::text(&entry.document, "/spec/kubernetesResource/namespace");
            let mut named = [watched.to_owned()].into_iter().chain(namespace_read_by(path));
            named.find(|it| expr::cel::has_format("dns1123Label", it))
        };
        Box::pin(async_stream::stream! {
            drop(listed.wait_for(Option::is_some).await);
            listed.mark_changed();
            while listed.changed().await.is_ok() {
                let entries = listed.borrow().clone().and_then(Result::ok).unwrap_or_default();
                yield entries.values().filter_map(read).collect();
            }
        })
    }

    fn listed(&self) -> watch::Receiver<Listed> {
        let start = || {
            let mut changes = self.discovery.watch_if_served(&GlobalContext::resource());
            let changed = self.changed.clone();
            let limit = self.limit;
            let (sender, receiver) = watch::channel(None);
            self.tasks.spawn("GlobalContextEntries", async move {
                let mut entries = BTreeMap::<String, Arc<Entry>>::new();
                let mut complete = false;
                while let Some(change) = changes.next().await {
                    match change {
                        Change::Applied(document) => {
                            let name = object::name(&document).to_owned();
                            if entries
                                .get(&name)
                                .is_some_and(|old| old.document.get("spec") == document.get("spec"))
                            {
                                continue;
                            }
                            entries.insert(
                                name,
                                Arc::new(Entry { document, loading: OnceLock::new() }),
                            );
                        }
                        Change::Deleted(entry) => _ = entries.remove(&entry.name),
                        Change::Listed => complete = true,
                        Change::Failed(error) if !complete => {
                            _ = sender.send_replace(Some(Err(Unavailable(error.to_string()))))
                        }
                        Change::Failed(_) => {}
                    }
                    if complete {
                        if entries.len() > limit {
                            tracing::warn!(
                                limit,
                                "GlobalContextEntries past --maxGlobalContextEntries are not loaded"
                            );
                        }
                        sender.send_replace(Some(Ok(entries
                            .clone()
                            .into_iter()
                            .take(limit)
                            .collect())));
                        changed.notify_one();
                    }
                }
            });
            receiver
        };
        self.listed.get_or_init(start).clone()
    }

    fn load(&self, entry: &Entry) -> watch::Receiver<State> {
        let start = || {
            let (state, receiver) = watch::channel(None);
            let plan = Plan::read(&entry.document);
            let calls = self.calls.clone();
            let share = self.tenant.as_deref().unwrap_or(object::name(&entry.document));
            let claim = self.memory.claim(share);
            let mut projections = self.memory.claim(share);
            let changed = self.changed.clone();
            let publish = move |data: Result<Data, Unavailable>| {
                state.send_replace(Some(data));
                changed.notify_one();
            };
            let task = self.tasks.scoped("a GlobalContextEntry", async move {
                let plan = match plan {
                    Ok(plan) => plan,
                    Err(error) => return publish(Err(Unavailable(error.to_string()))),
                };
                let publish = |read: Result<Packed, Unavailable>| {
                    publish(read.and_then(|whole| plan.project(whole, &mut projections)))
                };
                match &plan.source {
                    Source::Objects(objects) => {
                        global_objects::follow(&calls.client, objects, claim, publish).await
                    }
                    Source::Call(call, interval) => {
                        repeat(&calls, call, *interval, claim, publish).await
                    }
                }
            });
            (receiver, task)
        };
        entry.loading.get_or_init(start).0.clone()
    }
}

async fn repeat(
    calls: &Calls,
    call: &RepeatedApiCall,
    interval: Duration,
    mut claim: Claim,
    mut publish: impl FnMut(Result<Packed, Unavailable>),
) {
    let body =
        Value::from_iter(call.data.iter().map(|field| (field.key.clone(), field.value.clone())));
    let body = (call.method == Some(Method::Post)).then_some(&body);
    let mut failures = 0;
    let mut backoff = Backoff::default();
    loop {
        let reply = match &call.service {
            Some(service) => {
                let headers = service
                    .headers
                    .iter()
                    .map(|header| (header.key.clone(), header.value.clone()))
                    .collect();
                let ca_bundle = service.ca_bundle.as_deref().unwrap_or_default();
                calls
                    .service(&ServiceCall {
                        url: &service.url,
                        body,
                        headers,
                        ca_bundle,
                        with_status: false,
                        privilege: Privilege::Cluster,
                    })
                    .await
                    .map(Weighed::from)
            }
            None => {
                calls
                    .api(
                        &calls.client,
                        &ApiCall { path: call.url_path.as_deref().unwrap_or_default(), body },
                    )
                    .await
            }
        };
        let reply = reply.map_err(|error| Unavailable(error.to_string())).and_then(
            |Weighed(reply, weight)| {
                claim.resize(weight).map_err(|full| Unavailable(full.to_string()))?;
                Ok(reply)
            },
        );
        failures = if reply.is_ok() { 0 } else { failures + 1 };
        if (1..call.retry_limit.unwrap_or(3)).contains(&failures) {
            backoff.wait().await;
            continue;
        }
        publish(reply);
        backoff = Backoff::default();
        // A failure must not stand for a whole interval of, say, an hour.
        sleep(if failures == 0 { interval } else { interval.min(Duration::from_secs(30)) }).await;
    }
}
