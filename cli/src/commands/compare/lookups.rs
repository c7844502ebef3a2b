//! What the rules find when they look outside a trial's request.

use std::{cell::RefCell, collections::BTreeSet, sync::Arc};

use expr::Packed;
use policy_model::{
    ApiCall, Catalog, Gvk, KindSelector, LookupError, Lookups, PolicySet, Right, Roles, Served,
    ServiceCall, UserInfo, document,
    image_call::{ImageCall, ImageFault},
};
use serde_json::Value;

use crate::{
    derive::{Space, Trial},
    world::{
        live::Cluster,
        sources::{LOOKUP_TIMEOUT, Sources, World},
    },
};

/// What all trials share.
pub struct Surroundings<'c> {
    served: Vec<Served>,
    /// Definitions, and the given objects of the kinds that look-ups name.
    stored: Vec<Value>,
    namespaces: Vec<Value>,
    cluster: Option<&'c Cluster>,
}

impl<'c> Surroundings<'c> {
    pub fn new(
        space: &Space,
        catalog: &Catalog<'_>,
        definitions: Vec<Value>,
        given: Vec<Value>,
        cluster: Option<&'c Cluster>,
    ) -> Self {
        let (namespaces, mut stored): (Vec<_>, Vec<_>) =
            given.into_iter().partition(|it| Gvk::of(it).is_core("Namespace"));
        stored.retain(|object| space.stored_kinds().any(|it| it.gvk == Gvk::of(object)));
        stored.extend(definitions);
        let mut served = catalog.known().to_vec();
        served.extend(space.stored_kinds().filter(|it| !catalog.known().contains(it)).cloned());
        Self { served, stored, namespaces, cluster }
    }

    /// The one that was given, or else the cluster's.
    pub fn namespace(&self, name: &str) -> Option<Value> {
        let given =
            self.namespaces.iter().find(|it| document::metadata(it, "name") == name).cloned();
        given.or_else(|| {
            let session =
                self.cluster.filter(|_| !name.is_empty())?.sources.within(LOOKUP_TIMEOUT, "");
            session.namespace(name).ok().map(Arc::unwrap_or_clone)
        })
    }

    pub fn world(&self, trial: &Trial, looks_up: bool) -> World {
        let mut world = World {
            store_is_complete: self.cluster.is_none(),
            cluster: self.cluster.map(|it| it.sources.clone()),
            ..World::default()
        };
        if looks_up {
            // Of two objects of one name, the first is found.
            let own =
                trial.namespace.iter().filter(|_| self.cluster.is_none()).chain(&trial.stored);
            world.store.add(own.chain(&self.stored).cloned().collect());
        }
        world
    }
}

/// The look-ups of one trial. Made-up requests are sent to no service and no registry.
pub struct Outside<'o> {
    trial: &'o Trial,
    surroundings: &'o Surroundings<'o>,
    sources: Sources<'o>,
    /// What had no source.
    pub unavailable: RefCell<BTreeSet<&'static str>>,
}

impl<'o> Outside<'o> {
    pub fn new(
        trial: &'o Trial,
        surroundings: &'o Surroundings<'o>,
        world: &'o World,
        set: &'o PolicySet,
    ) -> Self {
        Self {
            trial,
            surroundings,
            sources: world.sources(set, ""),
            unavailable: RefCell::default(),
        }
    }

    fn noted<T>(&self, answer: Result<T, LookupError>) -> Result<T, LookupError> {
        if let Err(LookupError::Unavailable(what)) = &answer {
            self.unavailable.borrow_mut().insert(what);
        }
        answer
    }
}

impl Lookups for Outside<'_> {
    fn namespace(&self, name: &str) -> Result<Arc<Value>, LookupError> {
        match self.trial.namespace.as_ref().filter(|it| document::metadata(it, "name") == name) {
            Some(own) => Ok(own.clone().into()),
            None => self.sources.namespace(name),
        }
    }

    fn roles(&self, _: &UserInfo) -> Result<Roles, LookupError> {
        Ok(self.trial.roles.clone())
    }

    fn lacking(
        &self,
        user: &UserInfo,
        namespace: &str,
        rights: &[Right],
    ) -> Result<Vec<Right>, LookupError> {
        self.sources.lacking(user, namespace, rights)
    }

    fn served(&self, kinds: &KindSelector) -> Result<Vec<Served>, LookupError> {
        let known: Vec<_> =
            self.surroundings.served.iter().filter(|it| kinds.selects(it)).cloned().collect();
        if known.is_empty() { self.sources.served(kinds) } else { Ok(known) }
    }

    fn get(
        &self,
        kind: &Served,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, LookupError> {
        match kind.gvk.is_core("Namespace") && name == self.trial.request.home_namespace() {
            true => Ok(self.trial.namespace.clone()),
            false => self.noted(self.sources.get(kind, namespace, name)),
        }
    }

    fn list(
        &self,
        kind: &Served,
        namespace: &str,
        labels: &str,
    ) -> Result<Arc<[Packed]>, LookupError> {
        self.noted(self.sources.list(kind, namespace, labels))
    }

    fn config_map(&self, namespace: &str, name: &str) -> Result<Arc<Value>, LookupError> {
        match self.sources.config_map(namespace, name) {
            Err(LookupError::Unavailable(_)) => {
                Err(LookupError::NotFound(format!("configmaps {name:?} not found")))
            }
            answer => answer,
        }
    }

    fn api_call(&self, call: &ApiCall<'_>) -> Result<Packed, LookupError> {
        let path = call.path.split('?').next().unwrap_or_default();
        match &self.trial.namespace {
            Some(own)
                if path.strip_prefix("/api/v1/namespaces/")
                    == Some(document::metadata(own, "name")) =>
            {
                Ok(own.clone().into())
            }
            _ if path.split('/').any(|it| it == "proxy") => {
                self.noted(Err(LookupError::Unavailable("a service call")))
            }
            _ => self.noted(self.sources.api_call(call)),
        }
    }

    fn service_call(&self, _: &ServiceCall<'_>) -> Result<Value, LookupError> {
        self.noted(Err(LookupError::Unavailable("a service call")))
    }

    fn global_context(&self, name: &str) -> Result<Packed, LookupError> {
        self.noted(self.sources.global_context(name))
    }

    fn image(&self, _: &ImageCall) -> Result<Value, ImageFault> {
        self.unavailable.borrow_mut().insert("an image");
        Err(ImageFault::Unavailable)
    }
}
