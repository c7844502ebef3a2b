//! The changes that the search makes to a draft.

use policy_model::Operation;
use rand::{
    RngExt,
    rngs::StdRng,
    seq::{IndexedRandom, IteratorRandom, SliceRandom},
};
use serde_json::{Value, json};

use crate::derive::{
    draft::Draft,
    leaf::Leaf,
    place::{self, Place, Step, keys, place, under},
    sites::{Recipe, Site, Sites},
    space::Space,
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
        for value in values.iter().take(LONGEST_LIST) {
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
                (_, None) => _ = place::remove(body, pointer),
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

    fn value(&mut self, site: &Site) -> Option<Value> {
        let copied = self.random.random_bool(0.6).then(|| self.linked(site)).flatten();
        // The likelier values come first.
        let [one, other] = [(); 2].map(|()| self.random.random_range(0..site.values.len().max(1)));
        let first = site.values.get(one.min(other))?;
        let joined = match (first, site.values.choose(self.random)?) {
            (Value::String(one), Value::String(other)) if self.random.random_bool(0.1) => {
                let mark = ["", "", ",", ":", "/", " "].choose(self.random)?;
                site.leaf.admit(&format!("{one}{mark}{other}").into())
            }
            _ => None,
        };
        copied.or(joined).or_else(|| Some(first.clone()))
    }

    /// The value that a site has which this one is compared with.
    fn linked(&mut self, site: &Site) -> Option<Value> {
        let other = self.sites.all.get(*site.links.choose(self.random)?)?;
        let pointer = self.locate(&other.place, None);
        let value = match place::get(&self.draft.body, &pointer)? {
            Value::Object(map) if site.leaf != Leaf::Record => {
                map.keys().choose(self.random)?.as_str().into()
            }
            value => value.clone(),
        };
        let text = value.as_str().unwrap_or_default();
        match self.random.random_range(0..8) {
            0 => site.leaf.admit(&json!([text]).to_string().into()),
            1 => site
                .leaf
                .admit(&site.values.choose(self.random)?.as_str()?.replace('*', text).into()),
            _ => site.leaf.admit(&value),
        }
    }

    /// Picks an element and a key wherever the place leaves them open. `index` is for the outermost list.
    fn locate(&mut self, place: &[Step], mut index: Option<usize>) -> Place {
        let is_steady = index.is_some();
        let mut pointer = Vec::new();
        for step in place {
            let here = place::get(&self.draft.body, &pointer);
            pointer.push(match step {
                Step::Element => {
                    let length = here.and_then(Value::as_array).map_or(0, Vec::len);
                    Step::Index(match index.take() {
                        Some(index) => index.min(length),
                        None if is_steady => 0,
                        None if length == 0 || self.random.random_bool(0.15) => length,
                        None => self.random.random_range(0..length),
                    })
                }
                Step::AnyKey => {
                    let key = here
                        .and_then(Value::as_object)
                        .and_then(|it| it.keys().choose(self.random));
                    Step::Key(key.cloned().unwrap_or_else(|| "a".into()))
                }
                step => step.clone(),
            });
        }
        pointer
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

impl Space {
    /// The same request for another target. A Pod moves into the template, or out of it.
    pub(super) fn retarget(&self, draft: &Draft, region: usize) -> Option<Draft> {
        let from = &self.regions.get(draft.region)?.target;
        let to = &self.regions.get(region)?.target;
        let kept = to.operations().iter().find(|it| **it == draft.operation);
        let operation = *kept.or(to.operations().first())?;
        let mut body = draft.body.clone();
        if let Some((from, to)) =
            from.schema.pod().zip(to.schema.pod()).filter(|(from, to)| from != to)
        {
            for object in body
                .as_object_mut()?
                .iter_mut()
                .filter(|it| it.0 == "object" || it.0 == "oldObject")
            {
                let mut pod = place::get(object.1, &place(from))?.clone();
                let metadata = object.1.get("metadata")?.clone();
                for field in ["metadata.name", "metadata.namespace"].map(place) {
                    place::remove(&mut pod, &field);
                    if let Some(value) = place::get(object.1, &field).filter(|_| to.is_empty()) {
                        place::set(&mut pod, &field, value.clone());
                    }
                }
                *object.1 = json!({"metadata": metadata});
                place::set(object.1, &place(to), pod);
            }
        }
        Some(Draft { region, operation, body })
    }
}
