//! A ledger: what must be known of a policy after it has changed or gone.

use std::collections::{BTreeMap, BTreeSet};

use policy_model::{Lifecycle, Served, object};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::objects::ids::PolicyId;

/// The label of a ledger's ConfigMap.
pub const LABEL: &str = "kanon.io/ledger";
/// These annotations repeat what a policy's status is made from, for those who watch only metadata.
pub const IN_FORCE: &str = "kanon.io/in-force";
pub const FAULT: &str = "kanon.io/fault";
pub const FORBIDDEN: &str = "kanon.io/forbidden";
pub const PROBLEM: &str = "kanon.io/problem";
const FORMAT: u32 = 1;
const KEY: &str = "ledger.json";

/// Fields may be added; none may change its meaning within a format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ledger {
    format: u32,
    pub policy: PolicyId,
    /// The guest that it is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    pub uid: String,
    /// The [`revision`](crate::revision) that is in force.
    pub revision: String,
    /// Why the policy's latest revision is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    /// Why some of its objects or targets are not as it says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// The same, if the reason is a permission that the controller lacks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forbidden: Option<String>,
    /// The `apiVersion` and `kind` of every synchronized object, noted before the first is made.
    pub kinds: BTreeSet<(String, String)>,
    /// A removed rule stays until its objects have gone.
    pub rules: BTreeMap<String, RuleRecord>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RuleRecord {
    /// By trigger resource, the resourceVersion at which the rule came into force.
    pub since: BTreeMap<String, u64>,
    /// Triggers that were created after this time count, whatever their version.
    pub since_time: String,
    /// By trigger resource, the resourceVersion at which the policy last changed.
    pub edited: BTreeMap<String, u64>,
    /// Whether its `data` objects go when it does.
    pub deletes_data: bool,
    pub deletes_clones: bool,
    /// Names the unbroken time for which it has been synchronized. An object with another epoch in
    /// its marks has been its user's in between.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epoch: Option<String>,
}

/// The key of a trigger resource in a [`RuleRecord`].
pub fn resource_key(kind: &Served) -> String {
    format!("{}.{}", kind.plural, kind.gvk.group).trim_end_matches('.').into()
}

impl Ledger {
    /// A rule's record once a revision of the policy with this UID is in force. `now` has the
    /// present resourceVersion of each trigger resource, if the rule is synchronized.
    pub fn renewed(
        &self,
        uid: &str,
        (rule, lifecycle): (&str, Lifecycle),
        now: BTreeMap<String, u64>,
        time: &str,
    ) -> RuleRecord {
        if !lifecycle.synchronize {
            return RuleRecord { since_time: time.into(), ..RuleRecord::default() };
        }
        let earlier = self.rules.get(rule).filter(|it| self.uid == uid && !it.since.is_empty());
        let mut since = now.clone();
        since.extend(earlier.into_iter().flat_map(|it| it.since.clone()));
        // A policy of another UID may have been deleted for a while, and left its objects behind.
        let unbroken = self.rules.get(rule).filter(|it| {
            it.deletes_data || self.uid == uid && (it.epoch.is_some() || !it.since.is_empty())
        });
        let new_epoch = || Some(format!("{:016x}", object::digest(format!("{uid}{now:?}{time}"))));
        let epoch = unbroken.map_or_else(new_epoch, |it| it.epoch.clone());
        RuleRecord {
            epoch,
            since,
            since_time: earlier.map_or(time, |it| &it.since_time).into(),
            edited: now,
            deletes_data: lifecycle.deletes_data(),
            deletes_clones: lifecycle.deletes_clones(),
        }
    }

    /// A blank one.
    pub fn new(policy: PolicyId) -> Self {
        Self { format: FORMAT, policy, ..Self::default() }
    }

    /// `None` if it is damaged or of a later format. Nothing is deleted on the word of such a one.
    pub fn read(config_map: &Value) -> Option<Self> {
        let ledger = serde_json::from_str::<Self>(config_map.get("data")?.get(KEY)?.as_str()?).ok();
        ledger.filter(|it| it.format == FORMAT && it.name() == object::name(config_map))
    }

    /// That of its ConfigMap.
    pub fn name(&self) -> String {
        self.policy.ledger(self.cluster.as_deref())
    }

    /// The ConfigMap that holds it.
    pub fn config_map(&self) -> Value {
        let troubles =
            [(FAULT, &self.fault), (PROBLEM, &self.problem), (FORBIDDEN, &self.forbidden)];
        let troubles = troubles.into_iter().filter_map(|(key, text)| Some((key, text.as_ref()?)));
        let notes = troubles.chain([(IN_FORCE, &self.revision)]);
        json!({
            "apiVersion": "v1", "kind": "ConfigMap",
            "metadata": { "name": self.name(), "labels": { LABEL: "true" }, "annotations": notes.collect::<BTreeMap<_, _>>() },
            "data": { KEY: json!(self).to_string() },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_is_read_whole() {
        let text = r#"{"format":1,"kinds":[["v1","Secret"]],"policy":{"kind":"Policy","name":"p","namespace":"a"},
            "revision":"u/2","uid":"u","rules":{"r":{"deletesClones":false,"deletesData":true,
            "edited":{"services":9},"since":{"services":7},"sinceTime":"2030-01-01T00:00:00Z"}}}"#;
        let name = PolicyId { kind: "Policy".into(), namespace: "a".into(), name: "p".into() }
            .ledger(None);
        let ledger =
            Ledger::read(&json!({ "metadata": { "name": name }, "data": { KEY: text } })).unwrap();
        assert_eq!(json!(ledger), serde_json::from_str::<Value>(text).unwrap());
    }
}
