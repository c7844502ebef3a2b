//! Bounds the UpdateRequests that wait, for each tenant apart from the others.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use cluster::{Context, Resource, object, watch::Change};
use futures::StreamExt;
use plan::request::{BACKLOG, BYTES, RECORD};
use serde_json::Value;

const MAX_BYTES_OF_ONE: usize = 16 << 20;
/// Past this in all, only a backlog that is nearly empty may grow.
const CROWDED: usize = 128 << 20;
const NEARLY_EMPTY: usize = 64 << 10;
const MAX_BYTES: usize = 256 << 20;
/// For one that does not say what it takes.
const USUAL_BYTES: usize = 4 << 10;

/// Follows the waiting UpdateRequests, and so lags a moment behind them.
pub struct Backlogs(Arc<Mutex<Tally>>);

#[derive(Default)]
struct Tally {
    /// By the digest of the name: the digest of its backlog, and its bytes.
    requests: HashMap<u64, (u64, usize)>,
    /// The number and the bytes of each backlog.
    backlogs: HashMap<u64, (usize, usize)>,
    bytes: usize,
}

fn lock(tally: &Mutex<Tally>) -> MutexGuard<'_, Tally> {
    tally.lock().unwrap_or_else(PoisonError::into_inner)
}

fn weigh(request: &Value) -> (u64, usize) {
    let bytes = object::annotation(request, BYTES).and_then(|it| it.parse().ok());
    let backlog = object::annotation(request, BACKLOG).unwrap_or_default();
    (object::digest(backlog), bytes.unwrap_or(USUAL_BYTES).min(MAX_BYTES_OF_ONE))
}

impl Backlogs {
    pub fn watch(context: &Context) -> Self {
        let query =
            context.client.query(&Resource::update_requests()).namespace(&context.namespace);
        let mut changes = query.labels(&format!("!{RECORD}")).metadata_only().watch();
        let tally = Arc::new(Mutex::new(Tally::default()));
        let shared = tally.clone();
        tokio::spawn(async move {
            while let Some(change) = changes.next().await {
                match change {
                    Change::Applied(request) => lock(&shared).add(&request),
                    Change::Deleted(request) => lock(&shared).remove(&request),
                    Change::Listed(_) | Change::Failed(_) => {}
                }
            }
        });
        Self(tally)
    }

    /// Why there is no room for this one, if there is none. `most` may wait in one backlog.
    pub fn refusal(&self, request: &Value, most: usize) -> Option<String> {
        lock(&self.0).refusal(request, most)
    }
}

impl Tally {
    fn add(&mut self, request: &Value) {
        self.remove(request);
        let (backlog, bytes) = weigh(request);
        self.requests.insert(object::digest(object::name(request)), (backlog, bytes));
        let (count, sum) = self.backlogs.entry(backlog).or_default();
        (*count, *sum, self.bytes) = (*count + 1, *sum + bytes, self.bytes + bytes);
    }

    fn remove(&mut self, request: &Value) {
        let name = object::digest(object::name(request));
        let Some((backlog, bytes)) = self.requests.remove(&name) else { return };
        self.bytes -= bytes;
        if let Some((count @ 2.., sum)) = self.backlogs.remove(&backlog) {
            self.backlogs.insert(backlog, (count - 1, sum - bytes));
        }
    }

    fn refusal(&self, request: &Value, most: usize) -> Option<String> {
        let (backlog, more) = weigh(request);
        let (count, bytes) = self.backlogs.get(&backlog).copied().unwrap_or_default();
        let all = self.bytes + more;
        if count >= most {
            Some(format!(
                "{count} UpdateRequests wait for this namespace, which is updateRequestThreshold"
            ))
        } else if bytes + more > MAX_BYTES_OF_ONE {
            Some(format!("{} MiB of UpdateRequests wait for this namespace", bytes >> 20))
        } else if all > MAX_BYTES || all > CROWDED && bytes + more > NEARLY_EMPTY {
            Some(format!("{} MiB of UpdateRequests wait in all", self.bytes >> 20))
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_full_backlog_leaves_room_for_the_others() {
        let request = |backlog: usize, number: usize, bytes: usize| {
            let annotations = json!({ BACKLOG: backlog.to_string(), BYTES: bytes.to_string() });
            json!({ "metadata": { "name": format!("{backlog}-{number}"), "annotations": annotations } })
        };
        let mut tally = Tally::default();
        (0..3).for_each(|number| tally.add(&request(0, number, 100)));
        assert!(tally.refusal(&request(0, 3, 100), 3).is_some());
        assert_eq!(tally.refusal(&request(1, 0, 100), 3), None);
        tally.remove(&request(0, 1, 100));
        assert_eq!(tally.refusal(&request(0, 3, 100), 3), None);

        (1..10).for_each(|backlog| tally.add(&request(backlog, 0, 15 << 20)));
        assert!(tally.refusal(&request(1, 1, 2 << 20), 3).is_some());
        assert!(tally.refusal(&request(10, 0, 1 << 20), 3).is_some());
        assert_eq!(tally.refusal(&request(10, 0, 100), 3), None);
    }
}
