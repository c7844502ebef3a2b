//! The changes that the search makes to a draft.

mod choice;

use policy_model::Operation;
use rand::{
    RngExt,
    rngs::StdRng,
    seq::{IndexedRandom, SliceRandom},
};
use serde_json::{Value, json};

use crate::derive::{
    draft::Draft,
    leaf::Leaf,
    place::{self, Place, Step, keys, place, under},
    sites::{Recipe, Site, Sites},
};

/// How many of a clause's constants are put into one list.
const LONGEST_LIST: usize = 16;

/// Where a site is in one draft. An update may have it in both of its objects.
#[derive(Clone)]
pub struct Spot {
    pub site: usize,
    pointers: Vec<Place>,
}

pub struct Editor<'e> {
    pub draft: Draft,
    pub sites: &'e Sites,
    pub random: &'e mut StdRng,
}

impl Editor<'_> {
    /// Gives one site another value, or none.
    pub fn change_site(&mut self) -> Option<Spot> {
        let positions: Vec<_> = self.sites.all.iter().enumerate().collect();
        let weight = |(_, it): &(usize, &Site)| if it.is_novel { 4 } else { 1 };
        let &(position, site) = positions.choose_weighted(self.random, weight).ok()?;
        let pointer = self.locate(&site.place, None);
        let spot = Spot { site: position, pointers: self.versions(&pointer) };
        match self.random.random_range(0..10) {
            0 => self.assign(&spot, None),
            // What holds it goes, or is left empty.
            1 => {
                let length = self.random.random_range(1..=pointer.len());
                for pointer in spot.pointers.iter().filter_map(|it| it.get(..length.max(2))) {
                    match self.random.random_bool(0.5) {
                        true => _ = place::remove(&mut self.draft.body, pointer),
                        false if length < spot.pointers.first()?.len() => {
                            self.empty(pointer, &site.place)
                        }
                        false => {}
                    }
                }
            }
            _ => {
                let value = self.value(site);
                self.assign(&spot, value.as_ref());
            }
        }
        Some(spot)
    }

    fn empty(&mut self, pointer: &[Step], site: &[Step]) {
        let is_list = site.get(pointer.len()) == Some(&Step::Element);
        place::set(&mut self.draft.body, pointer, if is_list { json!([]) } else { json!({}) });
    }

    /// Sets all that a clause reads, mostly so that it holds.
    pub fn follow(&mut self, recipe: &Recipe) {
        let random = &mut *self.random;
        let skipped = [("initContainers", 0.6), ("ephemeralContainers", 0.8)];
        let skipped: Vec<_> =
            skipped.iter().filter(|it| random.random_bool(it.1)).map(|it| it.0).collect();
        let fidelity = *[1.0, 1.0, 0.85, 0.5].choose(random).unwrap_or(&1.0);
        let indexes: &[usize] =
            [&[0][..], &[0], &[0], &[0, 1], &[1]].choose(random).copied().unwrap_or_default();
        // Of several clues for one site, the last counts, unless they go to different elements.
        let spreads = random.random_bool(0.3);
        let mut parts: Vec<_> = recipe.parts.iter().collect();
        parts.shuffle(random);
        let sites = self.sites;
        parts.sort_by_key(|(position, _)| sites.all.get(*position).map(|it| it.place.len()));
        let is_whole = self.draft.operation != Operation::Update || self.random.random_bool(0.5);
        for index in indexes {
            for (position, likely) in &parts {
                let Some(site) = sites.all.get(*position) else { continue };
                if keys(&site.place).iter().any(|key| skipped.contains(key)) {
                    continue;
                }
                let pointer = self.locate(&site.place, Some(*index));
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

    /// Removes anything, or adds to, repeats or reverses any list.
    pub fn reshape(&mut self) -> Option<()> {
        let body = &mut self.draft.body;
        let mut pointers = place::pointers(body);
        if self.random.random_bool(0.35) {
            return place::remove(body, pointers.choose(self.random)?).map(drop);
        }
        pointers.retain(|it| place::get(body, it).is_some_and(Value::is_array));
        let items = place::reach(body, pointers.choose(self.random)?)?.as_array_mut()?;
        let item = items.choose(self.random)?.clone();
        match self.random.random_range(0..4) {
            0 if items.len() > 1 => items.reverse(),
            0 | 1 if item.is_object() => {
                items.insert(self.random.random_range(0..=items.len()), json!({}))
            }
            _ => items.push(item),
        }
        Some(())
    }

    /// An update starts from the object as it is, and so from its violations.
    pub fn set_operation(&mut self, operation: Operation) {
        self.draft.operation = operation;
        if operation != Operation::Update {
            return;
        }
        let object = self.draft.body.get("object").cloned().unwrap_or_default();
        place::set(&mut self.draft.body, &place("oldObject"), object);
        match self.random.random_range(0..6) {
            0 => place::set(
                &mut self.draft.body,
                &place("object.metadata.labels.unrelated"),
                "a".into(),
            ),
            1 => _ = self.reshape(),
            _ => _ = self.change_site(),
        }
    }

    pub fn assign(&mut self, spot: &Spot, value: Option<&Value>) {
        let Some(site) = self.sites.all.get(spot.site) else { return };
        let body = &mut self.draft.body;
        for pointer in &spot.pointers {
            match (site.leaf, value) {
                (_, None) => {
                    place::remove(body, pointer);
                    // An empty map is left out, so it takes another key to show that one is missing.
                    if let Some((Step::Key(_), map @ [_, _, ..])) = pointer.split_last()
                        && (place::get(body, map).is_some()
                            || keys(map).starts_with(&["object", "metadata"]))
                        && place::get(body, map).is_none_or(|it| *it == json!({}))
                        && self.random.random_bool(0.5)
                    {
                        place::set(body, map, json!({"other": "1"}));
                    }
                }
                (Leaf::Map, Some(whole @ Value::Object(_))) => {
                    place::set(body, pointer, whole.clone())
                }
                (Leaf::Map, Some(Value::String(key))) => {
                    // Text and quantities can both be this.
                    place::set(body, &under(pointer, Step::Key(key.clone())), "1".into());
                }
                (Leaf::List, Some(length)) => {
                    let mut items = place::get(body, pointer)
                        .and_then(Value::as_array)
                        .cloned()
                        .unwrap_or_default();
                    let element = self
                        .sites
                        .all
                        .iter()
                        .find(|it| it.place == under(&site.place, Step::Element));
                    let plain = element
                        .filter(|it| it.leaf != Leaf::Map)
                        .and_then(|it| it.leaf.stock().into_iter().next());
                    let filling = items.first().cloned().or(plain).unwrap_or(json!({}));
                    items.resize(length.as_u64().unwrap_or(1) as usize, filling);
                    place::set(body, pointer, items.into());
                }
                (Leaf::Record, _) if place::get(body, pointer).is_some() => {}
                (_, Some(value)) => place::set(body, pointer, value.clone()),
            }
        }
    }

    /// In an update, a change is to the new object, the old one or both.
    fn versions(&mut self, pointer: &[Step]) -> Vec<Place> {
        let old = in_old(pointer).filter(|_| self.draft.operation == Operation::Update);
        match (old, self.random.random_range(0..4)) {
            (Some(old), 0) => vec![old],
            (Some(old), 1) => vec![pointer.to_vec(), old],
            _ => vec![pointer.to_vec()],
        }
    }
}

fn in_old(pointer: &[Step]) -> Option<Place> {
    Some([&place("oldObject"), pointer.strip_prefix(&*place("object"))?].concat())
}
