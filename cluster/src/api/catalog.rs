//! Which resources the API server serves.

mod documents;

use std::collections::{BTreeSet, HashMap};

use http::Method;
use policy_model::{KindSelector, Served, object};

use self::documents::{Room, versions, weight};
use super::{client::Client, error::Error, resource::Resource};

/// Whether the API server has finished starting, without the checks that fail for other reasons.
const STARTED: &str =
    "/readyz?exclude=etcd&exclude=etcd-readiness&exclude=kms-providers&exclude=shutdown";

/// Everything that the API server serves, at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Catalog {
    /// Every version of every resource and subresource.
    pub resources: Vec<Resource>,
    /// API versions that are registered but did not answer. What they last served is still listed.
    pub unreachable: Vec<String>,
    /// `resources` again, as the engine names them.
    served: Vec<Served>,
    /// Positions in both, by each kind and plural name that selects them.
    by_name: HashMap<String, Vec<usize>>,
}

/// Those of the two discovery documents, if they say everything.
pub(super) type Digests = Option<[u64; 2]>;

impl Catalog {
    /// What a policy's kind stands for, in every version, each group's best first.
    pub fn select<'a>(&'a self, kinds: &KindSelector) -> impl Iterator<Item = &'a Resource> {
        let named = self.by_name.get(kinds.name()).map_or(&[][..], Vec::as_slice);
        let any = 0..if kinds.is_wildcard() { self.resources.len() } else { 0 };
        (named.iter().copied().chain(any))
            .filter(|at| self.served.get(*at).is_some_and(|served| kinds.selects(served)))
            .filter_map(|at| self.resources.get(at))
    }

    /// The resource of a kind; in its preferred version if `api_version` is empty.
    pub fn by_kind(&self, api_version: &str, kind: &str) -> Option<&Resource> {
        let mut named = self.resources.iter().filter(|r| r.kind == kind && !r.plural.contains('/'));
        named.find(|r| {
            if api_version.is_empty() { r.preferred } else { r.api_version() == api_version }
        })
    }

    /// The resource of an object: in the version named, or in the best one if that is no longer served.
    pub fn of_object(&self, object: &policy_model::ObjectRef) -> Option<&Resource> {
        let group = object.gvk().group;
        let is_its = |it: &&Resource| {
            it.group == group && it.kind == object.kind && !it.plural.contains('/')
        };
        self.by_kind(&object.api_version, &object.kind)
            .or_else(|| self.resources.iter().find(is_its))
    }

    /// One version of each listable kind whose objects, or their subresources, a rule matches.
    pub fn triggers(&self, candidate: &policy_model::Candidate<'_>) -> Vec<Resource> {
        let mut found: Vec<Resource> = Vec::new();
        let matched = candidate.rule.interests().iter().flat_map(|it| self.select(&it.kinds));
        for resource in matched.filter_map(|it| self.by_kind(&it.api_version(), &it.kind)) {
            let known =
                found.iter().any(|it| it.group == resource.group && it.plural == resource.plural);
            let in_reach = resource.namespaced
                || resource.kind == "Namespace"
                || candidate.policy.namespace().is_none();
            if !known && in_reach && resource.supports("list") {
                found.push(resource.clone());
            }
        }
        found
    }

    /// The preferred version of a resource.
    pub fn by_plural(&self, group: &str, plural: &str) -> Option<&Resource> {
        self.resources.iter().find(|r| r.preferred && r.group == group && r.plural == plural)
    }

    /// Asks the API server. A group that does not answer keeps what it had in `previous`.
    ///
    /// `None` if the answers are those that `previous` was read from, which saves parsing them.
    pub(super) async fn fetch(
        client: &Client,
        previous: &Self,
        read_from: Digests,
    ) -> Result<Option<(Self, Digests)>, Error> {
        let core = documents::fetch(client, "/api").await?;
        // One that is starting answers without its CRDs, whose kinds would then lose their webhooks.
        // At first it refuses every path, so a refusal is taken as final only now that it has answered one.
        if let Err(error) = client.fetch(Method::GET, STARTED, "*/*", None, 1 << 20).await
            && !matches!(error.code(), 401..=405)
        {
            return Err(Error::Transport(format!("the API server is not ready: {error}")));
        }
        let groups = documents::fetch(client, "/apis").await?;
        let digests = Some([&core, &groups].map(object::digest));
        if digests == read_from {
            return Ok(None);
        }
        let (core, has_core) = versions(client, "/api", &core).await?;
        let (groups, has_groups) = versions(client, "/apis", &groups).await?;
        let mut catalog = Self::default();
        let mut room = Room::of(client);
        for (api_version, resources) in core.into_iter().chain(groups) {
            // What is kept from `previous` takes room too.
            let known = catalog.resources.len();
            catalog.add(api_version, resources, previous);
            room.take(catalog.resources.iter().skip(known).map(weight).sum())?;
        }
        Ok(Some((catalog, digests.filter(|_| has_core && has_groups))))
    }

    /// A catalog of these resources, each group's best version first.
    pub fn of(resources: impl IntoIterator<Item = Resource>) -> Self {
        let mut catalog = Self::default();
        for resource in resources {
            catalog.add(String::new(), Some(vec![resource]), &Self::default());
        }
        catalog
    }

    /// Adds one API version. Those of a group must come best first.
    fn add(&mut self, api_version: String, resources: Option<Vec<Resource>>, previous: &Self) {
        let mut resources = resources.unwrap_or_else(|| {
            let kept = previous
                .resources
                .iter()
                .filter(|r| r.api_version() == api_version)
                .cloned()
                .collect();
            self.unreachable.push(api_version);
            kept
        });
        resources.sort();
        for resource in resources {
            let served = Served::from(&resource);
            let named = self.by_name.get(&served.plural).into_iter().flatten();
            let preferred = !named
                .filter_map(|at| self.resources.get(*at))
                .any(|it| it.group == resource.group && it.plural == resource.plural);
            let own_kind = served.subresource_kind.iter().map(|it| &it.kind);
            for name in own_kind.chain([&served.gvk.kind, &served.plural]).collect::<BTreeSet<_>>()
            {
                self.by_name.entry(name.clone()).or_default().push(self.served.len());
            }
            self.served.push(served);
            self.resources.push(Resource { preferred, ..resource });
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{documents::aggregated, *};

    #[test]
    fn a_dead_aggregated_api_keeps_what_it_served() {
        let read = |version: Value, previous: &Catalog| {
            let mut catalog = Catalog::default();
            for (name, resources) in aggregated(
                &json!({"items": [{"metadata": {"name": "m.io"}, "versions": [version]}]}),
                &mut Room(usize::MAX),
            )
            .unwrap()
            {
                catalog.add(name, resources, previous);
            }
            catalog
        };
        let gauges = json!({"version": "v1", "resources": [{"resource": "gauges", "responseKind": {"kind": "Gauge"}}]});
        let dead = read(
            json!({"version": "v1", "freshness": "Stale"}),
            &read(gauges, &Catalog::default()),
        );
        assert_eq!(dead.unreachable, ["m.io/v1"]);
        assert_eq!(dead.by_kind("", "Gauge").unwrap().plural, "gauges");
    }
}
