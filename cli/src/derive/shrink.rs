//! Makes a draft as small as it can be while something stays true of it.

use policy_model::Operation;
use serde_json::Value;

use crate::derive::{
    draft::Draft,
    place::{self, Step, keys},
    space::Space,
};

const MOST_TRIES: usize = 5000;

/// Each smaller draft is settled, so the result is one that the API server could send.
pub fn shrink(space: &Space, draft: Draft, mut holds: impl FnMut(&Draft) -> bool) -> Draft {
    let mut best = draft;
    let mut tries = 0;
    let mut offer = |best: &mut Draft, mut candidate: Draft| {
        space.settle(&mut candidate);
        let is_better = tries < MOST_TRIES && candidate.size() < best.size() && {
            tries += 1;
            holds(&candidate)
        };
        if is_better {
            *best = candidate;
        }
        is_better
    };
    loop {
        let before = best.size();
        for region in 0..space.regions.len() {
            if let Some(candidate) = space.retarget(&best, region) {
                offer(&mut best, candidate);
            }
        }
        if space
            .regions
            .get(best.region)
            .is_some_and(|it| it.target.operations().contains(&Operation::Create))
        {
            let candidate = Draft { operation: Operation::Create, ..best.clone() };
            offer(&mut best, candidate);
        }
        for pointer in place::pointers(&best.body) {
            // The next element takes the place of one that has gone.
            while edits(&best, &pointer).into_iter().any(|it| offer(&mut best, it)) {}
        }
        if best.size() == before {
            return best;
        }
    }
}

/// The draft without what is at the pointer, or with plainer text there; in an update, first in both objects.
fn edits(draft: &Draft, pointer: &[Step]) -> Vec<Draft> {
    let Some(value) = place::get(&draft.body, pointer) else { return Vec::new() };
    let mut scopes = vec![vec![pointer.to_vec()]];
    if let (Operation::Update, ["object", _, ..]) = (draft.operation, keys(pointer).as_slice()) {
        let old = place::place("oldObject").into_iter().chain(pointer.iter().skip(1).cloned());
        scopes.insert(0, vec![pointer.to_vec(), old.collect()]);
    }
    let plainer = value.is_string().then(|| Some(Value::from("a")));
    let mut all = Vec::new();
    for replacement in [None].into_iter().chain(plainer) {
        for pointers in &scopes {
            let mut draft = draft.clone();
            for pointer in pointers {
                match &replacement {
                    Some(value) if place::get(&draft.body, pointer).is_some() => {
                        place::set(&mut draft.body, pointer, value.clone())
                    }
                    _ => _ = place::remove(&mut draft.body, pointer),
                }
            }
            all.push(draft);
        }
    }
    all
}
