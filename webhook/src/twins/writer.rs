//! Stores the planned twins, repairs them, and deletes the others.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use cluster::{Catalog, Change, Client, Error, Resource, object};
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use policy_model::{TWIN_LABEL, Twin, api::NativeTwinStatus, document::overlay};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::plan::{PolicyPlan, Wanted};
use crate::{
    native::{self, Seen, TAKE_UP},
    owner::Owner,
};

const RETRY: Duration = Duration::from_secs(1);
/// Rules whose objects are written at once.
const AT_ONCE: usize = 8;
/// The most of an error that goes into a status.
const LONGEST_MESSAGE: usize = 1000;

type Settled = Vec<(u64, Arc<[NativeTwinStatus]>)>;

pub struct Writer<'a> {
    client: &'a Client,
    owner: Owner,
    pub changes: BoxStream<'static, (String, Change)>,
    /// The collections whose first list is still to come, if they are being watched.
    unlisted: Option<HashSet<String>>,
    /// Whether twins that an earlier leader has left were looked for.
    has_looked: bool,
    seen: Seen,
    /// By the digest of a rule's objects.
    tried: HashMap<u64, Attempt>,
}

struct Attempt {
    paths: Vec<String>,
    at: Instant,
    fault: Option<Error>,
}

impl Attempt {
    /// What the API server calls invalid stays so.
    fn is_final(&self) -> bool {
        self.fault.as_ref().is_none_or(|it| it.code() == 422 || it.is_too_large())
    }

    /// Whether what is stored under its names must go, since this version cannot replace it.
    fn is_refused(&self) -> bool {
        self.fault.as_ref().is_some_and(|it| self.is_final() || matches!(it, Error::Withheld(_)))
    }
}

impl<'a> Writer<'a> {
    pub fn new(client: &'a Client) -> Self {
        Self {
            client,
            owner: Owner::default(),
            changes: stream::pending().boxed(),
            unlisted: None,
            has_looked: false,
            seen: Seen::default(),
            tried: HashMap::new(),
        }
    }

    pub fn observe(&mut self, (path, change): (String, Change)) {
        let is_end = matches!(&change, Change::Listed)
            || matches!(&change, Change::Failed(error) if error.code() == 403);
        if is_end {
            self.unlisted.as_mut().map(|unlisted| unlisted.remove(&path));
        }
        if !self.seen.observe(&path, change) {
            self.tried.retain(|_, attempt| attempt.is_refused() || !attempt.paths.contains(&path));
        }
    }

    /// Returns the status of each policy whose twins are in force, and when another round is due.
    pub async fn write(
        &mut self,
        plans: &[PolicyPlan],
        catalog: &Catalog,
    ) -> (Settled, Option<Duration>) {
        let wanted: Vec<_> = plans.iter().flat_map(|it| &it.rules).flat_map(|it| &it.1).collect();
        let digests: HashSet<_> = wanted.iter().map(|it| it.digest).collect();
        self.tried.retain(|digest, _| digests.contains(digest));
        let mut again = None;
        if let Some(resources) = native::resources(catalog, "ValidatingAdmissionPolicy") {
            self.follow(resources, !wanted.is_empty());
            // A twin that is no longer wanted may deny good requests, so it goes first.
            let is_pruned = self.prune(&wanted, resources).await;
            let has_refusals = self.store_due(&wanted, resources).await;
            let is_done = is_pruned && self.tried.values().all(Attempt::is_final);
            again = if has_refusals { Some(Duration::ZERO) } else { (!is_done).then_some(RETRY) };
        }
        let mut settled = Settled::new();
        for plan in plans {
            let attempts =
                plan.rules.iter().flat_map(|it| &it.1).filter_map(|it| self.tried.get(&it.digest));
            // A write that lost to the API server's write of the status is tried again first.
            let stored = attempts.filter(|it| it.fault.as_ref().is_none_or(|it| it.code() == 409));
            match stored.filter_map(|it| TAKE_UP.checked_sub(it.at.elapsed())).max() {
                Some(wait) => again = Some(again.map_or(wait, |it| it.min(wait))),
                None => settled
                    .push((plan.digest, plan.rules.iter().map(|it| self.status(it)).collect())),
            }
        }
        (settled, again)
    }

    /// Watches only while there is a twin, so that the feature costs nothing where it is not used.
    fn follow(&mut self, resources: [&Resource; 2], is_wanted: bool) {
        match &self.unlisted {
            None if is_wanted || !self.has_looked => {
                self.changes = native::watch(self.client, resources.into_iter(), TWIN_LABEL);
                self.unlisted = Some(resources.map(|it| it.path("", "")).into());
                self.has_looked = true;
            }
            Some(unlisted)
                if unlisted.is_empty() && !is_wanted && !self.seen.has(Twin::is_ours) =>
            {
                self.changes = stream::pending().boxed();
                self.unlisted = None;
                self.seen = Seen::default();
            }
            _ => {}
        }
    }

    async fn prune(&self, wanted: &[&Wanted], resources: [&Resource; 2]) -> bool {
        let is_refused = |it: &Wanted| self.tried.get(&it.digest).is_some_and(Attempt::is_refused);
        let kept = wanted.iter().filter(|it| !is_refused(it)).flat_map(|it| paths(it, resources));
        let kept: HashSet<_> = kept.collect();
        self.seen.prune(self.client, |path, old| !kept.contains(path) && Twin::is_ours(old)).await
    }

    /// Returns whether one is newly refused.
    async fn store_due(&mut self, wanted: &[&Wanted], resources: [&Resource; 2]) -> bool {
        let is_due = |it: &&&Wanted| {
            let attempt = self.tried.get(&it.digest);
            attempt.is_none_or(|it| !it.is_final() && it.at.elapsed() >= RETRY)
        };
        let due: Vec<_> = wanted.iter().filter(is_due).copied().collect();
        if due.is_empty() {
            return false;
        }
        let client = self.client;
        let owners = &self.owner.references(client).await;
        let writes = due.into_iter().map(|wanted| store(client, wanted, resources, owners));
        let mut writes = stream::iter(writes.collect::<Vec<_>>()).buffer_unordered(AT_ONCE);
        let mut has_refusals = false;
        while let Some((digest, attempt, written)) = writes.next().await {
            for (path, object) in attempt.paths.iter().zip(&written) {
                self.seen.note(path, object);
            }
            let was_refused = self.tried.get(&digest).is_some_and(Attempt::is_refused);
            has_refusals |= attempt.is_refused() && !was_refused;
            self.tried.insert(digest, attempt);
        }
        has_refusals
    }

    fn status(&self, (rule, wanted): &(String, Result<Wanted, String>)) -> NativeTwinStatus {
        let outcome = wanted.as_ref().map_err(String::clone).and_then(|wanted| {
            match self.tried.get(&wanted.digest).map(|it| &it.fault) {
                None => Err("the API server does not serve ValidatingAdmissionPolicies".into()),
                Some(Some(error)) => Err(format!("its twin cannot be stored: {error}")),
                Some(None) => Ok(wanted),
            }
        });
        let message = outcome.as_ref().map_or_else(String::as_str, |it| &it.remark);
        let message = message.split_at(message.floor_char_boundary(LONGEST_MESSAGE)).0;
        NativeTwinStatus {
            rule: Some(rule.clone()).filter(|it| !it.is_empty()),
            covered: outcome.is_ok(),
            policies: outcome.as_ref().map(|it| it.names.clone()).unwrap_or_default(),
            message: Some(message.to_owned()).filter(|it| !it.is_empty()),
        }
    }
}

/// In the order of its objects.
fn paths(wanted: &Wanted, resources: [&Resource; 2]) -> Vec<String> {
    wanted.names.iter().flat_map(|name| resources.map(|it| it.path("", name))).collect()
}

/// Returns the digest, how it went, and what was written.
async fn store(
    client: &Client,
    wanted: &Wanted,
    resources: [&Resource; 2],
    owners: &Result<Vec<Value>, Error>,
) -> (u64, Attempt, Vec<Value>) {
    // Under a twin's own name, either mark will do, so that the loss of one is repaired.
    let is_ours = |it: &Value| Twin::is_ours(it) || object::label(it, TWIN_LABEL).is_some();
    let paths = paths(wanted, resources);
    let mut written = Vec::new();
    let write = async {
        let owners = owners.clone()?;
        let objects: Vec<Value> = object::parse(wanted.objects.as_bytes()).unwrap_or_default();
        for (path, mut object) in paths.iter().zip(objects) {
            overlay(&mut object, &json!({"metadata": {"ownerReferences": owners}}));
            written.push(native::store(client, path, &object, is_ours).await?);
        }
        Ok(())
    };
    let fault = write.await.err();
    (wanted.digest, Attempt { paths, at: Instant::now(), fault }, written)
}
