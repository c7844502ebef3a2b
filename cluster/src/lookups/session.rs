//! The look-ups of one evaluation.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use expr::Packed;
use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use policy_model::{
    ApiCall, KindSelector, LookupError, OpenApi, Privilege, Right, Roles, Served, ServiceCall,
    UserInfo,
    image_call::{ImageCall, ImageFault},
    object,
};
use serde_json::Value;
use tokio::time::Instant;

use super::{
    Shared,
    cache::{Cache, without_managed_fields},
    calls::Weighed,
    lists::{Listed, Selection},
    memory::Claim,
    roles,
};
use crate::api::{Access, Client, Error, JSON, Resource, Scope};

/// Kubernetes' largest OpenAPI document has 2 MB.
const MAX_OPEN_API: usize = 16 << 20;
const REVIEWS_AT_ONCE: usize = 16;

/// The look-ups of one evaluation. One that misses the caches blocks, but first frees the thread from the runtime.
pub struct Session {
    sources: Arc<Shared>,
    namespace: Box<str>,
    deadline: Instant,
    held: Mutex<Held>,
}

/// What an evaluation may be holding. A rule's own limits bound what it keeps of single replies,
/// so only the largest of those counts.
#[derive(Default)]
struct Held {
    lists: HashMap<Selection, Arc<Listed>>,
    /// Of cluster-wide policies, and of namespaced ones.
    largest_replies: [Option<Claim>; 2],
    /// Whether the rule that runs is a namespaced policy's.
    is_for_tenant: bool,
}

impl Session {
    pub(super) fn new(sources: Arc<Shared>, namespace: &str, deadline: Instant) -> Self {
        Self { sources, namespace: namespace.into(), deadline, held: Mutex::default() }
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn client(&self) -> Client {
        self.sources.calls.client.for_namespace(&self.namespace)
    }

    fn claim(&self) -> Claim {
        let Shared { memory, common, .. } = &*self.sources;
        if self.held().is_for_tenant { &common.tenants_memory } else { memory }
            .claim(&self.namespace)
    }

    /// Passes a reply on if there is memory for it.
    fn hold<T>(&self, reply: T, weight: impl FnOnce(&T) -> usize) -> Result<T, LookupError> {
        let weight = weight(&reply);
        let empty = self.claim();
        let Held { largest_replies: [wide, tenants], is_for_tenant, .. } = &mut *self.held();
        let covered =
            if *is_for_tenant { tenants } else { wide }.get_or_insert(empty).cover(weight);
        covered.map(|()| reply).map_err(|full| LookupError::TooLarge(full.to_string()))
    }

    fn wait<T, E: ToString>(
        &self,
        answer: impl Future<Output = Result<T, E>>,
    ) -> Result<T, LookupError> {
        let timed = async { tokio::time::timeout_at(self.deadline, answer).await };
        match tokio::task::block_in_place(|| self.sources.runtime.block_on(timed)) {
            Ok(answer) => answer.map_err(|error| LookupError::Failed(error.to_string())),
            Err(_) => Err(LookupError::Failed("no answer came before the deadline".into())),
        }
    }

    fn listed(&self, selection: Selection) -> Result<Arc<[Packed]>, LookupError> {
        if let Some(listed) = self.held().lists.get(&selection) {
            return Ok(listed.objects.clone());
        }
        let listed = self.wait(self.sources.lists.get(&self.client(), &selection, self.claim()))?;
        self.held().lists.insert(selection, listed.clone());
        Ok(listed.objects.clone())
    }

    fn find(
        &self,
        client: &Client,
        kind: &Served,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, LookupError> {
        let path = Resource::from(kind).path(namespace, named(name)?);
        let found = self.wait(client.find_bounded(&path))?;
        if let Some(cause) = found.as_ref().and_then(object::unreadable) {
            return Err(LookupError::TooLarge(cause.into()));
        }
        found.map(|object| self.hold(object, object::weight)).transpose()
    }

    /// An object that was made a moment ago is not in the cache yet, so a miss proves nothing.
    fn cached<T: Send + Sync + 'static>(
        &self,
        cache: &Cache<T>,
        key: &str,
        restore: impl Fn(&T) -> Option<Arc<Value>>,
        path: impl Fn() -> String,
    ) -> Result<Arc<Value>, LookupError> {
        let _runtime = self.sources.runtime.enter();
        let hit = cache.read().kept.get(key).and_then(restore);
        let read = || {
            let object = without_managed_fields(self.wait(self.client().get(&path()))?);
            self.hold(object, object::weight).map(Arc::new)
        };
        hit.map_or_else(read, Ok)
    }
}

fn named(name: &str) -> Result<&str, LookupError> {
    // Without a name, the path would be that of the whole collection.
    if name.is_empty() {
        Err(LookupError::Failed("resource name may not be empty".into()))
    } else {
        Ok(name)
    }
}

impl policy_model::Lookups for Session {
    fn act_for(&self, privilege: Privilege) {
        self.held().is_for_tenant = privilege == Privilege::Tenant;
    }

    fn namespace(&self, name: &str) -> Result<Arc<Value>, LookupError> {
        let parse = |text: &String| object::parse(text.as_bytes()).ok();
        self.cached(&self.sources.namespaces, named(name)?, parse, || {
            Resource::namespaces().path("", name)
        })
    }

    fn roles(&self, user: &UserInfo) -> Result<Roles, LookupError> {
        let bindings = &self.sources.bindings;
        if !bindings.is_loaded() {
            self.wait(bindings.load())?;
        }
        let listed = || {
            let list = |resource| {
                self.listed(Selection { resource, namespace: String::new(), labels: String::new() })
            };
            let [roles, cluster_roles] = roles::resources().map(list);
            Ok(roles::among(roles?.iter().chain(cluster_roles?.iter()), user))
        };
        bindings.cached(user).map_or_else(listed, Ok)
    }

    fn served(&self, kinds: &KindSelector) -> Result<Vec<Served>, LookupError> {
        let mut catalog = self.sources.discovery.current();
        if catalog.select(kinds).next().is_none() {
            catalog = self.wait(self.sources.discovery.refresh())?;
        }
        Ok(catalog.select(kinds).map(Served::from).collect())
    }

    fn open_api(&self, api_version: &str) -> Result<OpenApi, LookupError> {
        let root = if api_version.contains('/') { "apis" } else { "api" };
        let path = format!("/openapi/v3/{root}/{api_version}");
        let client = self.client();
        let document = self.wait(client.fetch(Method::GET, &path, JSON, None, MAX_OPEN_API))?;
        serde_json::from_slice(&document).map_err(|error| LookupError::Failed(error.to_string()))
    }

    fn get(
        &self,
        kind: &Served,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, LookupError> {
        self.find(&self.client(), kind, namespace, name)
    }

    fn key_secret(
        &self,
        kind: &Served,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, LookupError> {
        self.find(&self.sources.common.home.for_namespace(&self.namespace), kind, namespace, name)
    }

    fn list(
        &self,
        kind: &Served,
        namespace: &str,
        labels: &str,
    ) -> Result<Arc<[Packed]>, LookupError> {
        let selection =
            Selection { resource: kind.into(), namespace: namespace.into(), labels: labels.into() };
        self.listed(selection)
    }

    fn config_map(&self, namespace: &str, name: &str) -> Result<Arc<Value>, LookupError> {
        let key = format!("{namespace}/{}", named(name)?);
        self.cached(
            &self.sources.config_maps,
            &key,
            |it| Some(it.clone()),
            || Resource::config_maps().path(namespace, name),
        )
    }

    fn api_call(&self, call: &ApiCall<'_>) -> Result<Packed, LookupError> {
        let Weighed(reply, weight) = self.wait(self.sources.calls.api(&self.client(), call))?;
        self.hold(reply, |_| weight)
    }

    fn lacking(
        &self,
        user: &UserInfo,
        namespace: &str,
        rights: &[Right],
    ) -> Result<Vec<Right>, LookupError> {
        let lacks = async |right: &Right| {
            let Right { verb, group, resource, name, cluster_wide } = right;
            let resource = &Resource {
                group: group.clone(),
                ..Resource::new("*", "", resource, Scope::namespaced_if(!cluster_wide))
            };
            let access = Access { verb, resource, namespace, name };
            let allowed = self.sources.reviews.allows_user(user, access).await?;
            Ok::<_, Error>((!allowed).then(|| right.clone()))
        };
        let answers = stream::iter(rights).map(lacks).buffered(REVIEWS_AT_ONCE);
        self.wait(answers.try_filter_map(async |lack| Ok(lack)).try_collect())
    }

    fn service_call(&self, call: &ServiceCall<'_>) -> Result<Value, LookupError> {
        self.hold(self.wait(self.sources.calls.service(call))?, object::weight)
    }

    fn global_context(&self, name: &str) -> Result<Packed, LookupError> {
        self.wait(self.sources.global.read(name))?.ok_or_else(|| LookupError::NoEntry(name.into()))
    }

    fn image(&self, call: &ImageCall) -> Result<Value, ImageFault> {
        let Shared { runtime, common, guest, .. } = &*self.sources;
        let in_guest = guest.as_ref().map(|guest| {
            let mut call = call.clone();
            call.login.move_to_guest(guest.id, &common.namespace);
            call
        });
        let answer = common.images.ask(in_guest.as_ref().unwrap_or(call), self.deadline);
        tokio::task::block_in_place(|| runtime.block_on(answer))
    }
}
