//! Chooses the next request from what became of the earlier ones.
//!
//! A draft that takes a new way through the rules is kept, and later changed a little. Where one
//! field's value has turned a judgement, that field is at a boundary, and all its values are tried
//! in that same draft.

use std::collections::{BTreeMap, BTreeSet};

use policy_model::Operation;
use rand::{
    RngExt, SeedableRng,
    rngs::StdRng,
    seq::{IndexedRandom, IteratorRandom, SliceRandom},
};
use serde_json::json;

use crate::derive::{
    clues::Role,
    draft::Draft,
    edit::{Editor, Reach, Spot},
    sites::Recipe,
    space::{Region, RuleId, Space},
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

    fn attempt(&mut self) -> Option<Draft> {
        let (position, region) = self.region()?;
        if self.random.random_bool(0.4)
            && let Some(draft) = self.mend(position, region)
        {
            return Some(draft);
        }
        let roll = self.random.random_range(0..100);
        if roll < 30
            && let Some(draft) = self.sweep(position, region)
        {
            return Some(draft);
        }
        if (30..45).contains(&roll) {
            let (other, _) =
                self.region().filter(|(other, _)| *other != position).unwrap_or((position, region));
            if other != position
                && let Some((draft, _)) = self.parent(other)
            {
                return self.space.retarget(&draft, position);
            }
        }
        let Some((draft, judgement)) = self.parent(position).filter(|_| roll < 85) else {
            return self.fresh(position, region);
        };
        let mut editor =
            Editor { draft: draft.clone(), sites: &region.sites, random: &mut self.random };
        match editor.random.random_range(0..100) {
            0..45 => {
                let spot = editor.change_site()?;
                self.last = Some((Boundary { draft, spot, tried: 0 }, judgement));
            }
            45..55 => (0..editor.random.random_range(2..5)).for_each(|_| _ = editor.change_site()),
            55..72 => {
                let weight = |it: &Recipe| if it.is_novel { 3 } else { 1 };
                let recipe = region.sites.recipes.choose_weighted(editor.random, weight).ok()?;
                editor.follow(recipe, Reach::Any);
            }
            72..80 => editor.reshape()?,
            80..83 => editor.stray(&region.target.schema.shape)?,
            _ => {
                let all = region.target.operations();
                let operation =
                    *all.choose_weighted(editor.random, |it| {
                        if *it == Operation::Update { 3 } else { 1 }
                    })
                    .ok()?;
                editor.set_operation(operation);
            }
        }
        Some(editor.draft)
    }

    fn region(&mut self) -> Option<(usize, &'s Region)> {
        let regions: Vec<_> = self.space.regions.iter().enumerate().collect();
        regions.choose_weighted(&mut self.random, |(_, it)| it.weight).ok().copied()
    }

    /// With its judgement. Each outcome is as likely as another, however many ways lead to it.
    fn parent(&mut self, region: usize) -> Option<(Draft, u64)> {
        let classes =
            self.kept.get(&region)?.values().filter_map(|all| Some((all, &all.first()?.feedback)));

        let (class, _) = match self.random.random_range(0..10) {
            0..4 => classes.min_by_key(|(_, it)| (it.passes == 0, it.distance())),
            4..6 => {
                let some = classes.sample(&mut self.random, 4);
                some.into_iter().min_by_key(|(_, it)| (it.violated.is_empty(), it.distance()))
            }
            _ => classes.choose(&mut self.random),
        }?;
        // Reports see no update, and few objects are deleted, so most of a rule is about creation.
        let weight = |it: &Kept| if it.draft.operation == Operation::Create { 3 } else { 1 };
        let kept = class.choose_weighted(&mut self.random, weight).ok()?;
        Some((kept.draft.clone(), kept.feedback.judgement))
    }

    /// Works on one violation of the draft that has passed the most rules, while that has any.
    fn mend(&mut self, position: usize, region: &Region) -> Option<Draft> {
        let classes = self
            .kept
            .get(&position)?
            .values()
            .filter_map(|all| Some((all, &all.first()?.feedback)));
        let (class, best) =
            classes.filter(|(_, it)| it.passes > 0).min_by_key(|(_, it)| it.distance())?;
        let rule = best.violated.choose(&mut self.random)?;
        let is_its = |it: &&Recipe| region.rules.get(it.rule).is_some_and(|ids| ids.contains(rule));
        let recipe = region.sites.recipes.iter().filter(is_its).choose(&mut self.random)?;
        let draft =
            class.sample(&mut self.random, 2).min_by_key(|it| it.draft.size())?.draft.clone();
        let mut editor = Editor { draft, sites: &region.sites, random: &mut self.random };
        match editor.random.random_bool(0.6) {
            true => editor.follow(recipe, Reach::Existing),
            false => {
                let (site, _) = recipe.parts.choose(editor.random)?;
                editor.change(*site)?;
            }
        }
        Some(editor.draft)
    }

    /// The next value at a boundary.
    fn sweep(&mut self, position: usize, region: &Region) -> Option<Draft> {
        let own = self.boundaries.range((position, 0)..=(position, usize::MAX));
        let open: Vec<_> =
            own.filter(|(_, it)| self.remaining(it) > 0).map(|(key, _)| *key).collect();
        let weight = |key: &(usize, usize)| {
            if region.sites.all.get(key.1).is_some_and(|it| it.is_novel) { 6 } else { 1 }
        };
        let key = open.choose_weighted(&mut self.random, weight).ok()?;
        let boundary = self.boundaries.get_mut(key)?;
        let value = region.sites.all.get(key.1)?.values.get(boundary.tried);
        boundary.tried += 1;
        let mut editor = Editor {
            draft: boundary.draft.clone(),
            sites: &region.sites,
            random: &mut self.random,
        };
        editor.assign(&boundary.spot, value);
        Some(editor.draft)
    }

    /// From nothing, by the clauses of one rule or of all.
    fn fresh(&mut self, position: usize, region: &Region) -> Option<Draft> {
        let random = &mut self.random;
        let asked = region.operations.iter().filter(|it| self.operations.contains(it));
        let operation = match random.random_bool(0.7) {
            true => asked.min(),
            false => None,
        };
        let operation = *operation.or_else(|| region.target.operations().choose(random))?;
        let focus = region
            .sites
            .recipes
            .choose(random)
            .filter(|_| random.random_bool(0.4))
            .map(|it| it.rule);
        let density = *[0.2, 0.6, 1.0, 1.0].choose(random)?;
        let mut recipes: Vec<_> = region.sites.recipes.iter().collect();
        recipes.retain(|it| {
            let chance = match it.role {
                Role::Match => 0.9,
                Role::Exclude => 0.15,
                Role::Check => density,
            };
            focus.is_none_or(|rule| rule == it.rule) && random.random_bool(chance)
        });
        recipes.shuffle(random);
        let draft =
            Draft { region: position, operation: Operation::Create, body: json!({"object": {}}) };
        let mut editor = Editor { draft, sites: &region.sites, random };
        // Values are copied from the name and the namespace.
        self.space.settle(&mut editor.draft);
        recipes.into_iter().for_each(|recipe| editor.follow(recipe, Reach::Any));
        editor.set_operation(operation);
        Some(editor.draft)
    }
}
