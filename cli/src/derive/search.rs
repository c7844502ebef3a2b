//! Chooses the next request from what became of the earlier ones.
//!
//! A draft that takes a new way through the rules is kept, and later changed a little. Where one
//! field's value has turned a judgement, that field is at a boundary, and all its values are tried
//! in that same draft.

mod moves;

use std::collections::{BTreeMap, BTreeSet};

use policy_model::Operation;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::derive::{
    draft::Draft,
    edit::Spot,
    space::{RuleId, Space},
};

/// The bytes of JSON in all drafts that are kept.
const MOST_KEPT_BYTES: usize = 16 << 20;
/// How many drafts in a row may be repeats before the search gives up.
const PATIENCE: usize = 300;

/// What became of a draft.
pub struct Feedback {
    /// A digest of how the two sides judged it.
    pub judgement: u64,
    /// A digest of each rule's verdict.
    pub verdicts: u64,
    /// A digest of each condition's and pattern's result.
    pub steps: u64,
    /// The rules that it violated. One violation hides what the other rules say.
    pub violated: Vec<RuleId>,
    pub passes: usize,
}

impl Feedback {
    /// The less, the more of the rules it has passed.
    fn distance(&self) -> isize {
        self.violated.len().cast_signed() - self.passes.cast_signed()
    }
}

struct Kept {
    draft: Draft,
    feedback: Feedback,
}

/// A draft in which one site decides.
struct Boundary {
    draft: Draft,
    spot: Spot,
    /// How many of the site's values have been tried.
    tried: usize,
}

pub struct Search<'s> {
    space: &'s Space,
    /// Those that may be derived.
    operations: &'s [Operation],
    random: StdRng,
    seen: BTreeSet<u64>,
    /// By region, and then by verdicts.
    kept: BTreeMap<usize, BTreeMap<u64, Vec<Kept>>>,
    kept_bytes: usize,
    /// By region and site.
    boundaries: BTreeMap<(usize, usize), Boundary>,
    /// What the last draft was made of, if only one site was changed.
    last: Option<(Boundary, u64)>,
}

impl<'s> Search<'s> {
    pub fn new(space: &'s Space, operations: &'s [Operation], seed: u64) -> Self {
        Self {
            space,
            operations,
            random: StdRng::seed_from_u64(seed),
            seen: BTreeSet::new(),
            kept: BTreeMap::new(),
            kept_bytes: 0,
            boundaries: BTreeMap::new(),
            last: None,
        }
    }

    /// One that has not been tried; `None` if it finds no more.
    pub fn derive(&mut self) -> Option<Draft> {
        (0..PATIENCE).find_map(|_| {
            self.last = None;
            let mut draft = self.attempt().filter(|it| self.operations.contains(&it.operation))?;
            self.space.settle(&mut draft);
            self.seen.insert(draft.digest()).then_some(draft)
        })
    }

    /// Takes in what became of the last draft, or of one that was given.
    pub fn learn(&mut self, draft: Draft, feedback: Feedback) {
        let size = draft.size();
        let has_room = self.kept_bytes + size <= MOST_KEPT_BYTES;
        if let Some((boundary, _)) =
            self.last.take().filter(|it| has_room && it.1 != feedback.judgement)
        {
            let key = (draft.region, boundary.spot.site);
            // A site may decide in several ways, so one that is through starts again in another draft.
            if self.boundaries.get(&key).is_none_or(|it| self.remaining(it) == 0) {
                let tried = self.boundaries.get(&key).map_or(0, |it| it.tried);
                self.kept_bytes += if tried == 0 { size } else { 0 };
                if tried == 0 || self.random.random_bool(0.25) {
                    self.boundaries.insert(key, boundary);
                }
            }
        }
        let alike =
            self.kept.entry(draft.region).or_default().entry(feedback.verdicts).or_default();
        let is_same = |it: &&mut Kept| {
            it.feedback.steps == feedback.steps && it.draft.operation == draft.operation
        };
        match alike.iter_mut().find(is_same) {
            // The search drifts, since an expression may take several changes to turn.
            Some(kept)
                if size < 2 * kept.draft.size().min(4000) && self.random.random_bool(0.3) =>
            {
                *kept = Kept { draft, feedback };
            }
            None if has_room => {
                self.kept_bytes += size;
                alike.push(Kept { draft, feedback });
            }
            _ => {}
        }
    }

    fn remaining(&self, boundary: &Boundary) -> usize {
        let site = self
            .space
            .regions
            .get(boundary.draft.region)
            .and_then(|it| it.sites.all.get(boundary.spot.site));
        site.map_or(0, |it| (it.values.len() + 1).saturating_sub(boundary.tried))
    }
}
