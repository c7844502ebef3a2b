//! Mutate-existing: which targets are still to be written for one trigger.

use std::collections::{HashMap, HashSet};

use policy_model::{ObjectRef, Outcome, Served, Target, TargetMutation, Verdict, object};
use serde_json::Value;

use crate::{Failure, Nature, key};

/// How far one request has come. A patch need not be idempotent, so no retry may repeat it.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    done: HashSet<u64>,
    /// Writes that may have been stored though no success was heard of, by their content.
    sent: HashMap<u64, u64>,
}

/// An update of a target, whose resourceVersion is its precondition.
pub struct Mutation<'a> {
    pub outcome: Outcome<'a>,
    pub kind: Served,
    pub before: Value,
    pub after: Value,
    key: u64,
}

impl Progress {
    /// The writes that remain, and the errors of the rule.
    pub fn plan<'a>(&self, results: Vec<TargetMutation<'a>>) -> (Vec<Mutation<'a>>, Vec<Failure>) {
        let (mut writes, mut failures, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for TargetMutation { outcome, target } in results {
            let place = target.as_ref().map(|it| {
                key(&ObjectRef::of(&it.object))
                    ^ object::digest(format!("{}/{}", it.kind.plural, it.kind.subresource))
            });
            let is_done = place.zip(target.as_ref()).is_some_and(|(place, target)| {
                self.done.contains(&place)
                    || self.sent.get(&place) == Some(&content(&target.object))
            });
            match (place, target) {
                _ if is_done => {}
                _ if outcome.verdict == Verdict::Error => {
                    failures.push(Nature::Lasting.because(&outcome.message));
                }
                (Some(key), Some(Target { kind, object, mutated: Some(after) }))
                    if seen.insert(key) =>
                {
                    writes.push(Mutation { outcome, kind, before: object, after, key });
                }
                _ => {}
            }
        }
        (writes, failures)
    }

    pub fn note(&mut self, mutation: &Mutation<'_>, succeeded: bool) {
        match succeeded {
            true => _ = self.done.insert(mutation.key),
            false => _ = self.sent.insert(mutation.key, content(&mutation.after)),
        }
    }
}

/// A digest of what a write sets.
fn content(object: &Value) -> u64 {
    let mut object = object.clone();
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|field, _| {
            !["resourceVersion", "generation", "managedFields"].contains(&field.as_str())
        });
    }
    object::digest(object.to_string())
}
