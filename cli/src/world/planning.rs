//! Makes the reads that a plan needs, as the background controller would.

use anyhow::Result;
use cluster::Resource;
use plan::{FailureKind, Key, Ledger, Observation, Plan, PolicyId, Read, copies};
use serde_json::Value;

use crate::world::installation::Installation;

impl Installation {
    pub fn plan<'a>(&'a self, mut observation: Observation<'a>) -> Plan {
        let failed = |error: anyhow::Error| FailureKind::Passing.because(format!("{error:#}"));
        let flag = self.controller("background").and_then(|it| it.flag("maxSavedCopyBytes"));
        observation.copy_limit =
            flag.and_then(|it| it.parse().ok()).unwrap_or(copies::DEFAULT_LIMIT);
        observation.guest = self.guest();
        observation.grace_is_over = true;
        while let reads = observation.unread()
            && !reads.is_empty()
        {
            for read in reads {
                match read {
                    Read::Object(object) => {
                        observation.saw_object(&object, self.cluster.find(&object).map_err(failed))
                    }
                    Read::Copies(namespace) => {
                        let parts = self.copies(Some(&namespace)).map_err(failed);
                        observation.saw_copies(namespace, parts);
                    }
                }
            }
        }
        observation.plan()
    }

    /// The key that checks seals. A user who may not read its Secret gets one that believes every
    /// seal, which is safe because no write depends on it.
    pub fn key(&self) -> &Key {
        self.key.get_or_init(|| {
            let secret = self.find_own("v1", "Secret", Key::SECRET).ok().flatten();
            let key = secret.as_ref().and_then(Key::read).unwrap_or_default();
            self.guest().map(|name| key.for_guest(name)).unwrap_or(key)
        })
    }

    pub fn ledger(&self, policy: &PolicyId) -> Result<Option<Ledger>> {
        Ok(self
            .find_own("v1", "ConfigMap", &policy.ledger(self.guest()))?
            .as_ref()
            .and_then(Ledger::read))
    }

    /// The metadata of the parts of saved copies: of one namespace's objects, or of all. A guest's
    /// are not kept by namespace, so it gives all of those.
    pub fn copies(&self, namespace: Option<&str>) -> Result<Vec<Value>> {
        let selector =
            self.guest().map_or_else(|| copies::selector(namespace), copies::selector_of_guest);
        let lists = [Resource::config_maps(), Resource::secrets()].map(|resource| {
            self.home.list(&resource, |it| {
                it.namespace(&self.namespace).labels(&selector).metadata_only()
            })
        });
        Ok(lists.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }
}
