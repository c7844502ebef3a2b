//! What an update changes in an object's lists and maps, and copies that hold one change alone.

use std::collections::{HashMap, VecDeque};

use serde_json::{Map, Value};

use super::{Checks, ephemeral::CONTAINERS};
use crate::{action::validate::violation::Violation, language::evidence::walk::element_step};

/// A JSON pointer.
pub(super) type Path = jsonptr::PointerBuf;

pub(super) struct Changes<'a> {
    pub collections: Vec<Collection<'a>>,
}

/// A list that differs, or a map of strings that has gained an entry.
pub(super) struct Collection<'a> {
    path: Path,
    old: Option<&'a Value>,
    is_list: bool,
    pub added: Vec<Member<'a>>,
    pub changed: Vec<(Member<'a>, Member<'a>)>,
}

#[derive(Clone, Copy)]
pub(super) enum Member<'a> {
    Element(&'a Value),
    Entry(&'a str, &'a Value),
}

impl<'a> Changes<'a> {
    /// The outermost collections beneath `path`.
    pub fn between(old: &'a Value, new: &'a Value, path: &Path) -> Self {
        let mut changes = Self { collections: Vec::new() };
        if let Some(new) = new.pointer(path.as_str()) {
            changes.find(old.pointer(path.as_str()), new, path);
        }
        changes
    }

    fn find(&mut self, old: Option<&'a Value>, new: &'a Value, path: &Path) {
        // Every update changes these, and no requester writes them.
        if old == Some(new) || path.as_str() == "/metadata/managedFields" {
            return;
        }
        let collection = || Collection {
            path: path.clone(),
            old,
            is_list: new.is_array(),
            added: Vec::new(),
            changed: Vec::new(),
        };
        match new {
            Value::Array(items) => self.collections.push(collection().with_elements(items)),
            Value::Object(map) => {
                let earlier = |key: &str| old.and_then(|old| old.get(key));
                if map.values().all(Value::is_string) {
                    let entries = map.iter().filter(|(key, _)| earlier(key).is_none());
                    let added = entries.map(|(key, value)| Member::Entry(key, value)).collect();
                    self.collections.push(Collection { added, ..collection() });
                }
                for (key, value) in map {
                    self.find(earlier(key), value, &path.with_trailing_token(key.as_str()));
                }
            }
            _ => {}
        }
    }

    /// How many lists differ.
    pub fn lists(&self) -> usize {
        self.collections.iter().filter(|it| it.is_list).count()
    }

    /// The new object with its old lists.
    pub fn without_list_changes(&self, new: &Value) -> Value {
        let mut object = new.clone();
        for list in self.collections.iter().filter(|it| it.is_list) {
            match (list.old, object.pointer_mut(list.path.as_str())) {
                (Some(old), Some(place)) => place.clone_from(old),
                _ => _ = list.path.delete(&mut object),
            }
        }
        object
    }
}

impl<'a> Collection<'a> {
    /// Pairs the elements with the old ones: first equal ones, then by name, then in order.
    fn with_elements(mut self, items: &'a [Value]) -> Self {
        let old = self.old.and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let mut unpaired = HashMap::<String, VecDeque<&Value>>::new();
        let step = |it: &Value| if it.is_object() { element_step(it) } else { String::new() };
        for element in without(old, items) {
            unpaired.entry(step(element)).or_default().push_back(element);
        }
        for element in without(items, old) {
            match unpaired.get_mut(&step(element)).and_then(VecDeque::pop_front) {
                Some(old) => self.changed.push((Member::Element(old), Member::Element(element))),
                None => self.added.push(Member::Element(element)),
            }
        }
        self
    }

    pub fn has_grown(&self) -> bool {
        !self.added.is_empty() || !self.changed.is_empty()
    }

    /// Where the element lies in a copy from [`Self::alone`].
    pub fn only_element(&self) -> Path {
        self.path.with_trailing_token(0)
    }

    /// Its own path, and for containers those of the Pod's other lists of them.
    fn family(&self) -> Vec<Path> {
        match self.path.split_back() {
            Some((parent, key)) if CONTAINERS.contains(&key.encoded()) => {
                CONTAINERS.map(|key| parent.with_trailing_token(key)).into()
            }
            _ => vec![self.path.clone()],
        }
    }

    /// A copy of `object` in which it has this member and no other.
    pub fn alone(&self, object: &Value, member: Option<&Member<'_>>) -> Value {
        let only = match member {
            Some(Member::Element(element)) => vec![(*element).clone()].into(),
            Some(Member::Entry(key, value)) => {
                Map::from_iter([((*key).into(), (*value).clone())]).into()
            }
            None if self.is_list => Value::Array(Vec::new()),
            None => Map::new().into(),
        };
        self.replaced(object, &self.path, only)
    }

    /// A copy of `object` without any of the family's elements, and then one for each alone.
    pub fn each_alone<'o>(&'o self, object: &'o Value) -> impl Iterator<Item = Value> + 'o {
        let singles = self.family().into_iter().flat_map(move |path| {
            let members = object.pointer(path.as_str());
            let elements = members.and_then(Value::as_array).into_iter().flatten();
            let entries = members.and_then(Value::as_object).into_iter().flatten();
            let alone = elements.map(|it| Value::from(vec![it.clone()])).chain(
                entries.map(|(key, value)| Map::from_iter([(key.clone(), value.clone())]).into()),
            );
            alone.map(move |only| self.replaced(object, &path, only))
        });
        std::iter::once_with(|| self.alone(object, None)).chain(singles)
    }

    fn replaced(&self, object: &Value, path: &Path, value: Value) -> Value {
        let mut object = object.clone();
        for path in self.family() {
            object
                .pointer_mut(path.as_str())
                .and_then(Value::as_array_mut)
                .into_iter()
                .for_each(Vec::clear);
        }
        // Its parent is a map in each copy, so this cannot fail.
        _ = path.assign(&mut object, value);
        object
    }
}

/// The elements of `list` that have no equal of their own in `other`.
fn without<'a>(list: &'a [Value], other: &[Value]) -> Vec<&'a Value> {
    let mut counts = HashMap::<&Value, usize>::new();
    other.iter().for_each(|element| *counts.entry(element).or_default() += 1);
    let mut claims = |element: &Value| {
        counts.get_mut(element).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
    };
    list.iter().filter(|element| !claims(element)).collect()
}

/// A copy in which the lists beneath `path` are empty.
pub(super) fn without_lists(object: &Value, path: &Path) -> Value {
    fn empty(value: &mut Value) {
        match value {
            Value::Array(items) => items.clear(),
            Value::Object(map) => map.values_mut().for_each(empty),
            _ => {}
        }
    }
    let mut object = object.clone();
    object.pointer_mut(path.as_str()).into_iter().for_each(empty);
    object
}

/// A copy without the fields that the suspect violations read; `None` if it has none of them.
pub(super) fn without_fields_read(
    object: &Value,
    violations: &[Violation],
    suspects: &Checks,
) -> Option<Value> {
    fn remove(value: &mut Value, reads: &expr::Reads) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| remove(item, reads)),
            Value::Object(map) => map.retain(|key, value| {
                remove(value, reads);
                !reads.has_field(key, &(&*value).into())
            }),
            _ => {}
        }
    }
    let mut reads = expr::Reads::default();
    let suspect = violations.iter().filter(|it| suspects.contains(&it.check));
    suspect.flat_map(|it| &it.reads).for_each(|it| reads.extend(it));
    let mut cleared = object.clone();
    remove(&mut cleared, &reads);
    (cleared != *object).then_some(cleared)
}
