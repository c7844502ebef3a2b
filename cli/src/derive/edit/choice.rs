//! Which value, element and key a change takes.

use expr::Shape;
use rand::{
    RngExt,
    seq::{IndexedRandom, IteratorRandom},
};
use serde_json::{Value, json};

use super::Editor;
use crate::derive::{
    leaf::{Leaf, OTHER},
    place::{self, Place, Step, place},
    sites::Site,
};

/// The metadata that a user states.
const STATED: [&str; 4] = ["name", "namespace", "labels", "annotations"];

impl Editor<'_> {
    /// Sets a field of the object's schema, whether or not a policy is known to read it.
    pub fn stray(&mut self, object: &Shape) -> Option<()> {
        let mut pointer = place("object");
        let mut shape = object.clone();
        let mut within = [String::new(), String::new()];
        // A schema may hold itself.
        while pointer.len() < 16 {
            let (step, inner) = match &shape {
                Shape::Record(record) => {
                    let name = *record.names().choose(self.random)?;
                    within = [record.name().into(), name.into()];
                    (Step::Key(name.into()), record.field(name)?)
                }
                Shape::List(element) => (Step::Index(0), Shape::clone(element)),
                Shape::Map(value) => (Step::Key(OTHER.into()), Shape::clone(value)),
                _ => break,
            };
            pointer.push(step);
            shape = inner;
        }
        // The API server fills these in.
        let keys = place::keys(&pointer);
        if keys.contains(&"status")
            || (keys.contains(&"metadata") && !STATED.contains(&within[1].as_str()))
        {
            return None;
        }
        let value = Leaf::of(&shape, &within[0], &within[1]).stock().choose(self.random)?.clone();
        place::set(&mut self.draft.body, &pointer, value);
        Some(())
    }

    pub(super) fn value(&mut self, site: &Site) -> Option<Value> {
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
            // As where a selector must match labels.
            whole @ Value::Object(_)
                if matches!(site.leaf, Leaf::Map | Leaf::Scalar)
                    && self.random.random_bool(0.5) =>
            {
                return Some(whole.clone());
            }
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
    pub(super) fn locate(&mut self, place: &[Step], mut index: Option<usize>) -> Place {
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
}
