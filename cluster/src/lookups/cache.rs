//! A copy of some objects, which starts to follow them when it is first read.

use std::{collections::HashMap, sync::Once};

use futures::StreamExt;
use policy_model::object;
use serde_json::Value;
use tokio::sync::watch;

use crate::{
    api::{Change, Error, Query, key},
    tasks::Tasks,
};

pub(super) struct Cache<T> {
    query: Query,
    tasks: Tasks,
    started: Once,
    objects: watch::Sender<Objects<T>>,
    /// How the first list went. Once it has succeeded, the copy is served even while the watch is down.
    listed: watch::Sender<Option<Result<(), Error>>>,
}

/// By `namespace/name`.
pub(super) struct Objects<T> {
    pub kept: HashMap<String, T>,
    /// The weights of those that did not fit.
    left_out: HashMap<String, usize>,
    /// Whether the watch itself leaves some out.
    is_partial: bool,
    room: usize,
    reduce: fn(Value) -> T,
    weigh: fn(&T) -> usize,
}

impl<T> Objects<T> {
    pub fn is_whole(&self) -> bool {
        self.left_out.is_empty() && !self.is_partial
    }

    fn remove(&mut self, key: &str) {
        self.room += self.kept.remove(key).as_ref().map_or(0, self.weigh);
        self.left_out.remove(key);
    }

    fn insert(&mut self, object: Value) {
        let key = object::key(&object);
        self.remove(&key);
        let reduced = object::unreadable(&object).is_none().then(|| (self.reduce)(object));
        let weight = reduced.as_ref().map_or(usize::MAX, self.weigh);
        match reduced.filter(|_| weight <= self.room) {
            Some(reduced) => {
                self.room -= weight;
                self.kept.insert(key, reduced);
            }
            None => _ = self.left_out.insert(key, weight),
        }
    }

    /// Those that were left out, once there is room for them all.
    fn returning(&self) -> Vec<String> {
        let left = self.left_out.values().try_fold(self.room, |room, it| room.checked_sub(*it));
        left.map(|_| self.left_out.keys().cloned().collect()).unwrap_or_default()
    }
}

impl<T: Send + Sync + 'static> Cache<T> {
    /// `reduce` picks what is kept of each object. Those past `limit` bytes are left out, unless that is 0.
    pub fn new(
        query: Query,
        reduce: fn(Value) -> T,
        weigh: fn(&T) -> usize,
        limit: usize,
        tasks: &Tasks,
    ) -> Self {
        let room = if limit == 0 { usize::MAX } else { limit };
        let objects = Objects {
            kept: HashMap::new(),
            left_out: HashMap::new(),
            is_partial: false,
            room,
            reduce,
            weigh,
        };
        Self {
            query,
            tasks: tasks.clone(),
            started: Once::new(),
            objects: watch::Sender::new(objects),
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
            let following = follow(self.query.clone(), self.objects.clone(), self.listed.clone());
            self.tasks.spawn("a cache for look-ups", following);
        });
    }
}

async fn follow<T>(
    query: Query,
    objects: watch::Sender<Objects<T>>,
    listed: watch::Sender<Option<Result<(), Error>>>,
) {
    let mut changes = query.clone().watch();
    while let Some(change) = changes.next().await {
        match change {
            Change::Applied(new) => objects.send_modify(|all| all.insert(new)),
            Change::Deleted(old) => objects.send_modify(|all| all.remove(&key(&old))),
            end @ (Change::Listed | Change::Failed(Error::TooMany(_))) => {
                objects.send_modify(|all| all.is_partial = !matches!(end, Change::Listed));
                listed.send_modify(|first| *first = Some(Ok(())));
            }
            Change::Failed(error) => listed.send_modify(|first| {
                if !matches!(first, Some(Ok(()))) {
                    *first = Some(Err(error));
                }
            }),
        }
        let returning = objects.borrow().returning();
        for key in returning {
            let (namespace, name) = key.split_once('/').unwrap_or(("", &key));
            match query.clone().namespace(namespace).named(name).list().next().await {
                Some(Ok(object)) => objects.send_modify(|all| all.insert(object)),
                Some(Err(_)) => break,
                None => objects.send_modify(|all| all.remove(&key)),
            }
        }
    }
}

/// An object without what no policy reads.
pub(super) fn without_managed_fields(mut object: Value) -> Value {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("managedFields");
    }
    object
}
