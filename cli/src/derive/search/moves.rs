//! The ways to come by the next draft.

use policy_model::Operation;
use rand::{
    RngExt,
    seq::{IndexedRandom, IteratorRandom, SliceRandom},
};
use serde_json::json;

use super::{Boundary, Kept, Search};
use crate::derive::{
    clues::Role,
    draft::Draft,
    edit::{Editor, Reach, favour},
    sites::Recipe,
    space::Region,
};

impl<'s> Search<'s> {
    pub(super) fn attempt(&mut self) -> Option<Draft> {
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
                let recipe = favour(region.sites.recipes.iter(), |it| it.is_novel, editor.random)?;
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
        // A controller gets its Pod from there.
        let is_ahead =
            |it: &Region| it.target.schema.pod() == Some("") && it.weight > region.weight;
        if region.target.schema.pod().is_some() && self.space.regions.iter().any(is_ahead) {
            return None;
        }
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
        let (site, likely) = recipe.parts.choose(editor.random)?.clone();
        let parts = match editor.random.random_range(0..10) {
            0..3 => recipe.parts.clone(),
            3..7 => vec![(site, likely)],
            7..9 => vec![(site, None)],
            _ => return editor.reshape().map(|()| editor.draft),
        };
        editor.follow(&Recipe { parts, ..*recipe }, Reach::Existing);
        Some(editor.draft)
    }

    /// The next value at a boundary.
    fn sweep(&mut self, position: usize, region: &Region) -> Option<Draft> {
        let own = self.boundaries.range((position, 0)..=(position, usize::MAX));
        let open: Vec<_> =
            own.filter(|(_, it)| self.remaining(it) > 0).map(|(key, _)| *key).collect();
        let is_novel =
            |key: &&(usize, usize)| region.sites.all.get(key.1).is_some_and(|it| it.is_novel);
        let key = favour(open.iter(), is_novel, &mut self.random)?;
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
