//! Native admission policies for the policies that ask for one.
//!
//! The webhook lets go of a policy only once its native one has been in force for a while, and takes it back before
//! that is deleted, so there is no moment at which neither enforces it.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use cluster::{Catalog, Change, Context, Error, Resource, Snapshot, object};
use futures::stream::BoxStream;
use policy_model::{Export, Exported, NotExportable};
use serde_json::Value;
use tokio::time::Instant;

use crate::{
    flags::Flags,
    native::{self, Seen, Served, TAKE_UP},
};

const RETRY: Duration = Duration::from_secs(5);

/// For each policy that asks, by its digest: what for, and why it was not done.
pub type Exports = HashMap<u64, (Export, Option<String>)>;

/// The objects of one export.
#[derive(Clone, PartialEq)]
struct Wanted {
    /// Each with its URL path.
    objects: [(String, Value); 2],
    complete: bool,
}

pub struct Natives<'a> {
    context: &'a Context,
    flags: &'a Flags,
    /// What each policy asks for, by its digest.
    requests: HashMap<u64, Option<Export>>,
    wanted: HashMap<u64, (Export, Result<Wanted, NotExportable>)>,
    /// What was last tried for each policy, and since when it is stored or why it is not.
    tried: HashMap<u64, (Wanted, Result<Instant, Error>)>,
    stored: Seen,
}

fn resources(catalog: &Catalog, export: Export) -> Option<[&Resource; 2]> {
    native::resources(catalog, export.kind().1)
}

impl<'a> Natives<'a> {
    pub fn new(context: &'a Context, flags: &'a Flags) -> Self {
        Self {
            context,
            flags,
            requests: HashMap::new(),
            wanted: HashMap::new(),
            tried: HashMap::new(),
            stored: Seen::default(),
        }
    }

    fn allowed(&self, export: Export) -> bool {
        if export == Export::Mutation {
            self.flags.generate_mutating_admission_policy
        } else {
            self.flags.generate_validating_admission_policy
        }
    }

    /// Changes to the native objects that we made, each with its path.
    pub fn watch(&self) -> BoxStream<'static, (String, Change)> {
        let catalog = self.context.discovery.current();
        let kinds = [Export::Validation, Export::Mutation]
            .into_iter()
            .filter(|export| self.allowed(*export));
        let resources = kinds.filter_map(|export| resources(&catalog, export)).flatten();
        native::watch(&self.context.client, resources, "app.kubernetes.io/managed-by=kyverno")
    }

    pub fn observe(&mut self, (path, change): (String, Change)) {
        let intact = self.stored.observe(&path, change);
        self.tried
            .retain(|_, (wanted, _)| intact || wanted.objects.iter().all(|(own, _)| *own != path));
    }

    /// Works out what should exist. Returns the digests of the policies that the webhook can leave to the API server.
    pub fn plan(&mut self, snapshot: &Snapshot, catalog: &Catalog) -> HashSet<u64> {
        let earlier = std::mem::take(&mut self.requests);
        let lookups = Served(catalog);
        let exceptions =
            std::cell::LazyCell::new(|| snapshot.exceptions_everywhere().collect::<Vec<_>>());
        self.wanted.clear();
        for stored in &snapshot.stored {
            let request = earlier
                .get(&stored.digest)
                .copied()
                .unwrap_or_else(|| Export::requested(&stored.document()));
            self.requests.insert(stored.digest, request);
            let (Some(export), Ok(policy)) = (request, &stored.compiled) else { continue };
            let wanted = match resources(catalog, export) {
                _ if !self.allowed(export) => {
                    Err(format!("--generate{} is off", export.kind().1).into())
                }
                None => Err("the API server does not serve it".into()),
                Some(kinds) => export
                    .translate(policy, &snapshot.set, &stored.document(), &exceptions, &lookups)
                    .map(|exported| place(exported, kinds)),
            };
            self.wanted.insert(stored.digest, (export, wanted));
        }
        let wanted = &self.wanted;
        self.tried.retain(|digest, (tried, _)| {
            wanted.get(digest).is_some_and(|(_, wanted)| wanted.as_ref() == Ok(tried))
        });
        let in_force = |(wanted, since): &(Wanted, Result<Instant, Error>)| {
            wanted.complete && since.as_ref().is_ok_and(|at| at.elapsed() >= TAKE_UP)
        };
        self.tried.iter().filter(|(_, tried)| in_force(tried)).map(|(digest, _)| *digest).collect()
    }

    /// Carries the plan out. Returns how it went, and when another round is due.
    pub async fn write(&mut self) -> (Exports, Option<Duration>) {
        let mut exports = Exports::new();
        let mut again = None;
        let mut kept = HashSet::new();
        for (digest, (export, wanted)) in self.wanted.clone() {
            let wanted = match wanted {
                Ok(wanted) => wanted,
                Err(cause) => {
                    exports.insert(digest, (export, Some(cause.to_string())));
                    continue;
                }
            };
            // What the API server calls invalid, such as a function that only Kyverno has, stays so.
            let outcome = match self.tried.remove(&digest).map(|(_, outcome)| outcome) {
                Some(outcome) if outcome.as_ref().err().is_none_or(|error| error.code() == 422) => {
                    outcome
                }
                _ => self.store(&wanted).await.map(|()| Instant::now()),
            };
            match &outcome {
                Err(error) if error.code() == 422 => {}
                _ => {
                    let due = outcome.as_ref().map_or(Some(RETRY), |since| {
                        (TAKE_UP * 2).checked_sub(since.elapsed()).map(|_| TAKE_UP)
                    });
                    again = again.into_iter().chain(due).min();
                    kept.extend(wanted.objects.iter().map(|(path, _)| path.clone()));
                }
            }
            exports.insert(digest, (export, outcome.as_ref().err().map(Error::to_string)));
            self.tried.insert(digest, (wanted, outcome));
        }
        let is_unwanted = |path: &str, old: &Value| !kept.contains(path) && is_export(old);
        if !self.stored.prune(&self.context.client, is_unwanted).await {
            again = Some(Duration::from_secs(1));
        }
        (exports, again)
    }

    async fn store(&mut self, wanted: &Wanted) -> Result<(), Error> {
        for (path, object) in &wanted.objects {
            let written = native::store(&self.context.client, path, object, is_export).await?;
            self.stored.note(path, &written);
        }
        Ok(())
    }
}

/// A generate rule's objects carry our label too, but have no policy as their owner.
fn is_export(object: &Value) -> bool {
    let by_policy = |owner| object::text(owner, "/apiVersion").contains("kyverno.io/");
    object::items(object, "/metadata/ownerReferences").iter().any(by_policy)
}

fn place(
    Exported { policy, binding, complete }: Exported,
    [policies, bindings]: [&Resource; 2],
) -> Wanted {
    let objects = [(policies, policy), (bindings, binding)].map(|(resource, mut object)| {
        if let Some(fields) = object.as_object_mut() {
            fields.insert("apiVersion".into(), resource.api_version().into());
        }
        (resource.path("", object::name(&object)), object)
    });
    Wanted { objects, complete }
}
