//! Changes a draft by all the clues of one clause.

use policy_model::Operation;
use rand::{
    RngExt,
    seq::{IndexedRandom, SliceRandom},
};
use serde_json::Value;

use super::{Editor, Spot, in_old};
use crate::derive::{
    place::{self, Step, keys},
    sites::Recipe,
};

/// How many of a clause's constants are put into one list.
const LONGEST_LIST: usize = 16;

/// Which elements of a list a clause is followed for.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// One or two, which may be new.
    Any,
    /// Those that are there.
    Existing,
}

impl Editor<'_> {
    /// Sets all that a clause reads, mostly so that it holds.
    pub fn follow(&mut self, recipe: &Recipe, reach: Reach) {
        let random = &mut *self.random;
        let skipped = [("initContainers", 0.6), ("ephemeralContainers", 0.8)];
        let skipped: Vec<_> =
            skipped.iter().filter(|it| random.random_bool(it.1)).map(|it| it.0).collect();
        let fidelity =
            *[1.0, 1.0, 0.85, 0.5].choose(random).filter(|_| reach == Reach::Any).unwrap_or(&1.0);
        let some = [&[0][..], &[0], &[0], &[0, 1], &[1]].choose(random).copied();
        let indexes = some.filter(|_| reach == Reach::Any).unwrap_or(&[0, 1, 2, 3]);
        // Of several clues for one site, the last counts, unless they go to different elements.
        let spreads = reach == Reach::Any && random.random_bool(0.3);
        let mut parts: Vec<_> = recipe.parts.iter().collect();
        parts.shuffle(random);
        let sites = self.sites;
        parts.sort_by_key(|(position, _)| sites.all.get(*position).map(|it| it.place.len()));
        let is_whole = self.draft.operation != Operation::Update || self.random.random_bool(0.5);
        for index in indexes {
            for (position, likely) in &parts {
                let Some(site) = sites.all.get(*position) else { continue };
                let pointer = self.locate(&site.place, Some(*index));
                let element = pointer.split_inclusive(|it| matches!(it, Step::Index(_))).next();
                let element = element.filter(|_| site.place.contains(&Step::Element));
                let exists =
                    element.map_or(*index == 0, |it| place::get(&self.draft.body, it).is_some());
                let is_skipped = match reach {
                    Reach::Any => keys(&site.place).iter().any(|key| skipped.contains(key)),
                    Reach::Existing => !exists,
                };
                if is_skipped {
                    continue;
                }
                let old = in_old(&pointer)
                    .filter(|_| is_whole && self.draft.operation == Operation::Update);
                let spot =
                    Spot { site: *position, pointers: old.into_iter().chain([pointer]).collect() };
                match likely {
                    _ if !self.random.random_bool(fidelity) => {
                        let value = self.value(site).filter(|_| self.random.random_bool(0.5));
                        self.assign(&spot, value.as_ref());
                    }
                    None => self.assign(&spot, None),
                    Some(all)
                        if spreads && !all.is_empty() && site.place.contains(&Step::Element) =>
                    {
                        self.spread(&spot, all);
                    }
                    Some(all) => {
                        let copies = !site.links.is_empty() && self.random.random_bool(0.5);
                        let likely = all.choose(self.random).filter(|_| !copies).cloned();
                        let plain = site
                            .leaf
                            .stock()
                            .into_iter()
                            .next()
                            .filter(|_| !copies && self.random.random_bool(0.5));
                        let value = likely.or(plain).or_else(|| self.value(site));
                        self.assign(&spot, value.as_ref());
                    }
                }
            }
        }
    }

    /// Gives each value an element of its own in the innermost list.
    fn spread(&mut self, spot: &Spot, values: &[Value]) {
        let is_plain =
            matches!(spot.pointers.first().and_then(|it| it.last()), Some(Step::Index(_)));
        let most = if is_plain { LONGEST_LIST } else { 3 };
        for value in values.sample(self.random, most).collect::<Vec<_>>() {
            let mut spot = spot.clone();
            for pointer in &mut spot.pointers {
                let Some(list) = pointer.iter().rposition(|it| matches!(it, Step::Index(_))) else {
                    return;
                };
                let is_taken = place::get(&self.draft.body, pointer).is_some();
                pointer
                    .get_mut(list)
                    .into_iter()
                    .filter(|_| is_taken)
                    .for_each(|it| *it = Step::Index(usize::MAX));
            }
            self.assign(&spot, Some(value));
        }
    }
}
