//! A copy of some objects, which starts to follow them when it is first read.

use std::{
    collections::{HashMap, HashSet},
    sync::Once,
};

use futures::StreamExt;
use policy_model::object;
use serde_json::Value;
use tokio::sync::watch;

use crate::{
    api::{Change, Error, Query, key},
    tasks::Tasks,
};

/// What a cache may hold.
const MAX_BYTES: usize = 16 << 20;

pub(super) struct Cache<T> {
    query: Query,
    reduce: fn(Value) -> T,
    weigh: fn(&T) -> usize,
    tasks: Tasks,
    started: Once,
    objects: watch::Sender<Objects<T>>,
    /// How the first list went. Once it has succeeded, the copy is served even while the watch is down.
    listed: watch::Sender<Option<Result<(), Error>>>,
}

/// By `namespace/name`.
pub(super) struct Objects<T> {
    pub kept: HashMap<String, T>,
    /// Those that did not fit, or could not be read.
    left_out: HashSet<String>,
}

impl<T> Objects<T> {
    pub fn is_whole(&self) -> bool {
        self.left_out.is_empty()
    }
}

impl<T: Send + Sync + 'static> Cache<T> {
    /// `reduce` picks what is kept of each object. Those that do not fit are left out.
    pub fn new(
        query: Query,
        reduce: fn(Value) -> T,
        weigh: fn(&T) -> usize,
        tasks: &Tasks,
    ) -> Self {
        Self {
            query,
            reduce,
            weigh,
            tasks: tasks.clone(),
            started: Once::new(),
            objects: watch::Sender::new(Objects { kept: HashMap::new(), left_out: HashSet::new() }),
            listed: Default::default(),
        }
    }

    /// What is known so far.
    pub fn read(&self) -> watch::Ref<'_, Objects<T>> {
        self.start();
        self.objects.borrow()
    }

    pub fn is_loaded(&self) -> bool {
        matches!(*self.listed.borrow(), Some(Ok(())))
    }

    /// Waits until every object has been listed.
    pub async fn load(&self) -> Result<(), Error> {
        self.start();
        let mut listed = self.listed.subscribe();
        let first = listed.wait_for(Option::is_some).await.map_err(Error::transport)?;
        first.clone().unwrap_or(Ok(()))
    }

    fn start(&self) {
        self.started.call_once(|| {
            let objects = self.objects.clone();
            let listed = self.listed.clone();
            let reduce = self.reduce;
            let weigh = self.weigh;
            let mut room = MAX_BYTES;
            let mut replace = move |key: String, new: Option<Value>| {
                let new = new.map(|new| object::unreadable(&new).is_none().then(|| reduce(new)));
                objects.send_modify(|Objects { kept, left_out }| {
                    room += kept.remove(&key).as_ref().map_or(0, weigh);
                    left_out.remove(&key);
                    match new.map(|new| new.filter(|new| weigh(new) <= room)) {
                        Some(Some(new)) => {
                            room -= weigh(&new);
                            kept.insert(key, new);
                        }
                        Some(None) => _ = left_out.insert(key),
                        None => {}
                    }
                })
            };
            let apply = move |change| match change {
                Change::Applied(new) => replace(object::key(&new), Some(new)),
                Change::Deleted(old) => replace(key(&old), None),
                Change::Listed => _ = listed.send_replace(Some(Ok(()))),
                Change::Failed(error) => listed.send_modify(|first| {
                    if !matches!(first, Some(Ok(()))) {
                        *first = Some(Err(error));
                    }
                }),
            };
            self.tasks.spawn(
                "a cache for look-ups",
                self.query.clone().watch().map(apply).collect::<()>(),
            );
        });
    }
}

/// An object without what no policy reads.
pub(super) fn without_managed_fields(mut object: Value) -> Value {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("managedFields");
    }
    object
}
