//! Mutate-existing: which targets are still to be written for one trigger.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use policy_model::{
    ObjectRef, Outcome, Served, Target, TargetMutation, Verdict, expr::Packed, object,
};

use crate::{failure::Failure, objects::ids::key};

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
    pub before: Packed,
    pub after: Packed,
    key: u64,
}

impl Progress {
    /// The writes that remain, and the errors of the rule.
    pub fn plan<'a>(
        &mut self,
        results: Vec<TargetMutation<'a>>,
        outage: Option<&str>,
    ) -> (Vec<Mutation<'a>>, Vec<Failure>) {
        let mut writes = Vec::new();
        let mut failures = Vec::new();
        let mut mentions = HashMap::<u64, u64>::new();
        let mut planned = HashSet::new();
        for TargetMutation { outcome, target } in results {
            let failure = (outcome.verdict == Verdict::Error)
                .then(|| Failure::of_rule(&outcome.message, outage));
            let Some(Target { kind, object, mutated }) = target else {
                failures.extend(failure);
                continue;
            };
            // Several entries of a rule may name one target, each with a patch of its own.
            let place = key(&ObjectRef::of(&object::head(&object)))
                ^ object::digest(format!("{}/{}", kind.plural, kind.subresource));
            let key =
                place.wrapping_add(*mentions.entry(place).and_modify(|it| *it += 1).or_default());
            if self.done.contains(&key)
                || self.sent.get(&key).is_some_and(|it| *it == content(&object))
            {
                continue;
            }
            failures.extend(failure);
            match mutated {
                Some(after) if planned.insert((place, content(&after))) => {
                    writes.push(Mutation { outcome, kind, before: object, after, key });
                }
                Some(_) => _ = self.done.insert(key),
                None => {}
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
fn content(object: &Packed) -> u64 {
    let volatile = ["resourceVersion", "generation", "managedFields"].map(|it| (it, Packed::Null));
    let metadata = object.at(&["metadata"]).with(volatile);
    BuildHasherDefault::<DefaultHasher>::new().hash_one(object.with([("metadata", metadata)]))
}
