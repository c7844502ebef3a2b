//! Places in a draft's body, and how to read and write them.

use serde_json::{Map, Value};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Key(String),
    Index(usize),
    /// Any element of a list.
    Element,
    /// The value of any key of a map.
    AnyKey,
    /// Any key of a map itself. No step follows it.
    KeyName,
}

/// One that has only keys and indexes is a pointer.
pub type Place = Vec<Step>;

/// From text such as `object.spec.containers.[].image`, where `*` is any key.
pub fn place(text: &str) -> Place {
    let step = |word| match word {
        "[]" => Step::Element,
        "*" => Step::AnyKey,
        key => Step::Key(String::from(key)),
    };
    text.split('.').filter(|word| !word.is_empty()).map(step).collect()
}

pub fn under(place: &[Step], step: Step) -> Place {
    [place, &[step]].concat()
}

/// Its keys, with `*` for every other step.
pub fn keys(place: &[Step]) -> Vec<&str> {
    place.iter().map(|step| if let Step::Key(key) = step { key } else { "*" }).collect()
}

pub fn get<'v>(body: &'v Value, pointer: &[Step]) -> Option<&'v Value> {
    pointer.iter().try_fold(body, |value, step| match step {
        Step::Key(key) => value.get(key),
        Step::Index(index) => value.get(index),
        _ => None,
    })
}

/// Makes what is missing on the way, as null. An index past the end adds one element.
pub fn reach<'v>(body: &'v mut Value, pointer: &[Step]) -> Option<&'v mut Value> {
    pointer.iter().try_fold(body, |value, step| match step {
        Step::Key(key) => {
            if !value.is_object() {
                *value = Map::new().into();
            }
            Some(value.as_object_mut()?.entry(key).or_insert(Value::Null))
        }
        Step::Index(index) => {
            if !value.is_array() {
                *value = Value::Array(Vec::new());
            }
            let items = value.as_array_mut()?;
            if *index >= items.len() {
                items.push(Value::Null);
                return items.last_mut();
            }
            items.get_mut(*index)
        }
        _ => None,
    })
}

pub fn set(body: &mut Value, pointer: &[Step], value: Value) {
    if let Some(slot) = reach(body, pointer) {
        *slot = value;
    }
}

pub fn remove(body: &mut Value, pointer: &[Step]) -> Option<Value> {
    get(body, pointer)?;
    let (last, parent) = pointer.split_last()?;
    match (reach(body, parent)?, last) {
        (Value::Object(map), Step::Key(key)) => map.remove(key),
        (Value::Array(items), Step::Index(index)) => Some(items.remove(*index)),
        _ => None,
    }
}

/// A pointer to everything beneath `body`, parents first.
pub fn pointers(body: &Value) -> Vec<Place> {
    fn walk(value: &Value, here: &[Step], all: &mut Vec<Place>) {
        let fields = value.as_object().into_iter().flatten();
        let items = value.as_array().into_iter().flatten().enumerate();
        let fields = fields.map(|(key, it)| (Step::Key(key.clone()), it));
        for (step, child) in fields.chain(items.map(|(index, it)| (Step::Index(index), it))) {
            let pointer = under(here, step);
            all.push(pointer.clone());
            walk(child, &pointer, all);
        }
    }
    let mut all = Vec::new();
    walk(body, &[], &mut all);
    all
}
