//! The kinds that exist and their schemas: from CustomResourceDefinitions, and from a cluster.

use std::time::Duration;

use cluster::object;
use policy_model::{Gvk, KindSelector, LookupError, Lookups, OpenApi, Served, api};
use serde_json::Value;

use crate::world::{kinds::Kinds, live::Cluster};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Definitions<'c> {
    kinds: Kinds,
    definitions: Vec<Value>,
    cluster: Option<&'c Cluster>,
}

impl<'c> Definitions<'c> {
    /// Kanon's own kinds are known too. Of two definitions of one kind, the last counts.
    pub fn new(given: impl IntoIterator<Item = Value>, cluster: Option<&'c Cluster>) -> Self {
        let definitions: Vec<_> = api::crd::all().into_iter().chain(given).collect();
        let mut kinds = Kinds::default();
        definitions.iter().for_each(|it| kinds.define(it));
        Self { kinds, definitions, cluster }
    }

    fn session(&self) -> Option<cluster::Session> {
        self.cluster.map(|it| it.sources.within(LOOKUP_TIMEOUT, ""))
    }
}

impl Lookups for Definitions<'_> {
    fn served(&self, kinds: &KindSelector) -> Result<Vec<Served>, LookupError> {
        let mut served = self.session().map_or(Ok(Vec::new()), |it| it.served(kinds))?;
        for kind in self.kinds.defined() {
            let scale = Gvk::new("autoscaling/v1", "Scale");
            let parts = [("", None), ("status", Some(kind.gvk.clone())), ("scale", Some(scale))];
            let parts = parts.map(|(name, subresource_kind)| Served {
                subresource: name.into(),
                subresource_kind,
                ..kind.clone()
            });
            served.extend(parts.into_iter().filter(|it| kinds.selects(it)));
        }
        Ok(served)
    }

    fn open_api(&self, api_version: &str) -> Result<OpenApi, LookupError> {
        let Gvk { group, version, .. } = Gvk::new(api_version, "");
        let published = self.session().and_then(|it| it.open_api(api_version).ok());
        let mut document = published.unwrap_or_default();
        for definition in
            self.definitions.iter().filter(|it| object::text(it, "/spec/group") == group)
        {
            let versions = object::items(definition, "/spec/versions").iter();
            let own = versions.filter(|it| object::text(it, "/name") == version);
            for schema in own.filter_map(|it| it.pointer("/schema/openAPIV3Schema")) {
                let gvk = Gvk::new(api_version, object::text(definition, "/spec/names/kind"));
                if let Err(error) = document.define(gvk.clone(), schema) {
                    crate::output::warn(format_args!("the schema of {gvk} is not used: {error}"));
                }
            }
        }
        Ok(document)
    }
}
