//! The kinds that exist, and the shapes of their objects.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use expr::Shape;

use crate::{
    lookup::lookups::{LookupError, Lookups},
    resource::{
        built_in,
        kinds::{Gvk, KindSelector, Served},
        openapi::OpenApi,
    },
};

/// The OpenAPI documents that are held at once, and that one rule may call for.
const MOST_DOCUMENTS: usize = 8;

/// The built-in kinds, and those that look-ups tell of.
pub struct Catalog<'c> {
    lookups: &'c dyn Lookups,
    /// With whether they are a cluster's, and so all that there are.
    known: OnceCell<(Vec<Served>, bool)>,
    prefers_cluster: Cell<bool>,
    documents: RefCell<BTreeMap<String, Option<Arc<OpenApi>>>>,
}

/// For policy admission's checks of kinds.
impl Lookups for Catalog<'_> {
    fn served(&self, kinds: &KindSelector) -> Result<Vec<Served>, LookupError> {
        Ok(self.known().iter().filter(|it| kinds.selects(it)).cloned().collect())
    }
}

impl<'c> Catalog<'c> {
    pub fn new(lookups: &'c dyn Lookups) -> Self {
        let documents = RefCell::default();
        Self { lookups, known: OnceCell::new(), prefers_cluster: false.into(), documents }
    }

    fn load(&self) -> &(Vec<Served>, bool) {
        self.known.get_or_init(|| {
            let mut served = self.lookups.served(&KindSelector::of("", "*/*")).unwrap_or_default();
            let is_cluster = served.iter().any(|it| it.gvk.is_core("Pod"));
            if !is_cluster {
                served.splice(..0, built_in::kinds().iter().map(|it| it.served.clone()));
            }
            (served, is_cluster)
        })
    }

    /// Every resource and subresource.
    pub fn known(&self) -> &[Served] {
        &self.load().0
    }

    pub fn is_cluster(&self) -> bool {
        self.load().1
    }

    /// From now on, a cluster's schemas go before the built-in ones. False if that changes nothing.
    pub fn prefer_cluster(&self) -> bool {
        self.is_cluster() && !self.prefers_cluster.replace(true)
    }

    pub fn schema(&self, gvk: &Gvk) -> Option<Shape> {
        match self.prefers_cluster.get() {
            true => self.published(gvk).or_else(|| built_in::schema(gvk)),
            false => built_in::schema(gvk).or_else(|| self.published(gvk)),
        }
    }

    fn published(&self, gvk: &Gvk) -> Option<Shape> {
        let mut documents = self.documents.borrow_mut();
        let version = gvk.api_version();
        if documents.len() >= MOST_DOCUMENTS && !documents.contains_key(&version) {
            documents.clear();
        }
        let fetch = |version: &String| self.lookups.open_api(version).ok().map(Arc::new);
        documents.entry(version).or_insert_with_key(fetch).as_ref()?.kind(gvk)
    }

    /// What an object of one of these kinds can be.
    pub fn shape(&self, kinds: &BTreeSet<Gvk>) -> Shape {
        let custom = kinds.iter().filter(|it| built_in::schema(it).is_none());
        let versions: BTreeSet<_> = custom.map(Gvk::api_version).collect();
        match kinds.is_empty() || versions.len() > MOST_DOCUMENTS {
            true => Shape::Any,
            false => Shape::one_of(kinds.iter().map(|it| self.schema(it).unwrap_or_default())),
        }
    }

    /// The shape of one of Kubernetes' core kinds.
    pub fn core(&self, kind: &str) -> Shape {
        self.schema(&Gvk::new("v1", kind)).unwrap_or_default()
    }
}
