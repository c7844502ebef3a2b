//! The changes that the search makes to a draft.

mod choice;
mod recipe;

use policy_model::Operation;
use rand::{
    RngExt,
    rngs::StdRng,
    seq::{IndexedRandom, IteratorRandom},
};
use serde_json::{Value, json};

use crate::derive::{
    draft::Draft,
    leaf::{Leaf, OTHER},
    place::{self, Place, Step, keys, place, under},
    sites::Sites,
};

pub use self::recipe::Reach;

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
        let sites = self.sites.all.iter().enumerate();
        let (position, site) = favour(sites, |(_, it)| it.is_novel, self.random)?;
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
                        place::set(body, map, json!({OTHER: "1"}));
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
                (Leaf::Record, _)
                    if place::get(body, pointer).is_some_and(|it| *it != json!({})) => {}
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

/// Half the time one that only one side has, however few of those there are.
pub fn favour<T>(
    all: impl Iterator<Item = T> + Clone,
    is_novel: impl Fn(&T) -> bool,
    random: &mut StdRng,
) -> Option<T> {
    let novel = random.random_bool(0.5).then(|| all.clone().filter(is_novel).choose(random));
    novel.flatten().or_else(|| all.choose(random))
}
