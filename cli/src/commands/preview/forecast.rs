//! What a preview has found so far.

use std::{
    collections::BTreeSet,
    sync::{Mutex, MutexGuard, PoisonError},
};

use policy_model::{Candidate, ObjectRef, Outcome, Policy, Rule};
use serde::Serialize;
use serde_json::Value;

/// What would happen to an object.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    NewlyFailing,
    Deleted,
    /// It fails already, and its next write would now be denied.
    NewlyEnforced,
    Mutated,
    Generated,
    Updated,
    NewlyPassing,
}

impl Fate {
    pub fn is_harmful(self) -> bool {
        matches!(self, Self::NewlyFailing | Self::NewlyEnforced | Self::Deleted)
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    pub namespace: String,
    pub kind: String,
    pub name: String,
    api_version: String,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Change {
    pub change: Fate,
    pub resource: Resource,
    pub policy: String,
    pub rule: String,
    /// `now`, a time, or the event that it waits for.
    pub when: String,
    pub detail: String,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Unjudged {
    pub policy: String,
    pub rule: String,
    pub reason: String,
}

#[derive(Serialize)]
pub struct Findings {
    pub changes: Vec<Change>,
    pub unjudged: Vec<Unjudged>,
}

#[derive(Default)]
pub struct Forecast(Mutex<Notes>);

#[derive(Default)]
struct Notes {
    changes: BTreeSet<Change>,
    unjudged: BTreeSet<Unjudged>,
}

/// The rule behind a change.
pub struct Cause<'a>(&'a Policy, &'a Rule);

impl<'a> From<&Candidate<'a>> for Cause<'a> {
    fn from(candidate: &Candidate<'a>) -> Self {
        Self(candidate.policy, candidate.rule)
    }
}

impl<'a> From<&Outcome<'a>> for Cause<'a> {
    fn from(outcome: &Outcome<'a>) -> Self {
        Self(outcome.policy, outcome.rule)
    }
}

impl Forecast {
    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add<'a>(
        &self,
        change: Fate,
        cause: impl Into<Cause<'a>>,
        object: &Value,
        when: &str,
        detail: &str,
    ) {
        self.add_for(change, cause, ObjectRef::of(object), when, detail);
    }

    pub fn add_for<'a>(
        &self,
        change: Fate,
        cause: impl Into<Cause<'a>>,
        ObjectRef { api_version, kind, namespace, name, .. }: ObjectRef,
        when: &str,
        detail: &str,
    ) {
        let Cause(policy, rule) = cause.into();
        self.notes().changes.insert(Change {
            change,
            resource: Resource { namespace, kind, name, api_version },
            policy: policy.key(),
            rule: rule.name().into(),
            when: when.into(),
            detail: detail.into(),
        });
    }

    /// What holds for an autogen rule is said of its source.
    pub fn cannot_judge<'a>(&self, cause: impl Into<Cause<'a>>, reason: String) {
        let Cause(policy, rule) = cause.into();
        let source = policy.rules().iter().find(|it| it.field() == rule.field()).unwrap_or(rule);
        let unjudged = Unjudged { policy: policy.key(), rule: source.name().into(), reason };
        self.notes().unjudged.insert(unjudged);
    }

    /// For a rule's error on one object.
    pub fn fails_on(&self, outcome: &Outcome<'_>, object: &Value) {
        self.cannot_judge(outcome, format!("for {}: {}", ObjectRef::of(object), outcome.message));
    }

    pub fn finish(&self) -> Findings {
        let Notes { changes, unjudged } = std::mem::take(&mut *self.notes());
        Findings {
            changes: changes.into_iter().collect(),
            unjudged: unjudged.into_iter().collect(),
        }
    }
}
