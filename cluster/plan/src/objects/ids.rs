//! Names for policies, rules and objects that outlast edits and restores from backup.

use std::{fmt, sync::Arc};

use policy_model::{Candidate, ObjectRef, Policy, object};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Names a policy across deletion and restoration.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PolicyId {
    /// Such as `ClusterPolicy`.
    pub kind: String,
    /// Empty for a cluster-wide policy.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl From<&ObjectRef> for PolicyId {
    fn from(policy: &ObjectRef) -> Self {
        Self {
            kind: policy.kind.clone(),
            namespace: policy.namespace.clone(),
            name: policy.name.clone(),
        }
    }
}

impl PolicyId {
    /// The name of its ledger for a guest, or for home.
    pub fn ledger(&self, guest: Option<&str>) -> String {
        stored_name(
            "kanon-ledger",
            guest,
            &format!("{}/{}/{}", self.kind, self.namespace, self.name),
        )
    }
}

/// The name of something that is stored at home. No identity gives a guest the name of another's.
pub(crate) fn stored_name(stem: &str, guest: Option<&str>, identity: &str) -> String {
    let guest = guest.map(|name| format!("-{:016x}", object::digest(name)));
    format!("{stem}{}-{:016x}", guest.unwrap_or_default(), object::digest(identity))
}

/// Names a rule across edits of its policy.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RuleId {
    /// Its policy.
    pub policy: PolicyId,
    /// Its name.
    pub rule: String,
}

impl From<&Candidate<'_>> for RuleId {
    fn from(candidate: &Candidate<'_>) -> Self {
        Self { policy: candidate.policy.reference().into(), rule: candidate.rule.name().into() }
    }
}

impl fmt::Display for RuleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [&self.policy.namespace, &self.policy.name, &self.rule].map(String::as_str);
        f.write_str(parts.join("/").trim_matches('/'))
    }
}

/// Tells one state of a policy from every other.
pub fn revision(policy: &Policy) -> String {
    format!("{}/{}", policy.reference().uid, policy.generation())
}

/// One rule for one trigger. The trigger has no UID, so one that is restored is the same unit.
#[derive(Clone, Debug, Default)]
pub struct Unit {
    pub rule: Arc<RuleId>,
    pub trigger: ObjectRef,
}

impl Unit {
    pub fn new(rule: Arc<RuleId>, trigger: &ObjectRef) -> Arc<Self> {
        Arc::new(Self { rule, trigger: ObjectRef { uid: String::new(), ..trigger.clone() } })
    }

    /// Whether this is the unit of that rule and trigger.
    pub fn is(&self, rule: &RuleId, trigger: &ObjectRef) -> bool {
        *self.rule == *rule && identity(&self.trigger) == identity(trigger)
    }
}

impl PartialEq for Unit {
    fn eq(&self, other: &Self) -> bool {
        self.is(&other.rule, &other.trigger)
    }
}

impl Eq for Unit {}

impl std::hash::Hash for Unit {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (&self.rule, identity(&self.trigger)).hash(state);
    }
}

/// What makes two references mean the same object, whatever their API versions.
pub fn identity(object: &ObjectRef) -> [&str; 4] {
    let group = object.api_version.rsplit_once('/').map_or("", |(group, _)| group);
    [group, &object.kind, &object.namespace, &object.name]
}

/// An object's [`identity`], as a hash.
pub fn key(object: &ObjectRef) -> u64 {
    object::digest(identity(object).join("/"))
}

/// An object's or list's resourceVersion as a number; 0 where it is none.
pub fn version(object: &Value) -> u64 {
    object::version(object).parse().unwrap_or_default()
}
