//! Follows a route through one object.

use std::{
    hash::{BuildHasher, Hash, RandomState},
    sync::LazyLock,
};

use expr::{Budget, Error, Val, jmespath::syntax::Node};
use serde_json::Value;

use super::route::Step;

/// A value at the end of a route.
#[derive(Clone)]
pub(crate) struct Item<'a> {
    pub value: Val<'a>,
    /// A digest of the elements that it lies in.
    pub place: u64,
    /// A digest of what was noted on the way.
    notes: u64,
}

impl<'a> Item<'a> {
    pub fn new(value: Val<'a>) -> Self {
        Self { value, place: 0, notes: 0 }
    }

    /// What it is known by: its place, the notes, and its value if that is a scalar.
    pub fn identity(&self, budget: &Budget) -> Result<u64, Error> {
        let is_scalar = !self.value.is_list() && !self.value.is_map();
        let value = if is_scalar { digest_of(&self.value, budget)? } else { 0 };
        Ok(digest((self.place, self.notes, value)))
    }

    fn with(&self, value: Val<'a>) -> Self {
        Self { value, ..*self }
    }

    fn inside(&self, step: &str, value: Val<'a>) -> Self {
        Self { value, place: digest((self.place, step)), ..*self }
    }

    fn elements_of(&self, list: &Val<'a>) -> Result<Vec<Self>, Error> {
        let element = |it: Val<'a>| Ok(self.inside(&element_step(&*it.to_json()?), it));
        list.items().into_iter().flatten().map(element).collect()
    }

    fn after(self, step: &'a Step, budget: &Budget) -> Result<Vec<Self>, Error> {
        let value = &self.value;
        Ok(match step {
            Step::Select(node) => vec![self.with(select(node, value, budget))],
            Step::Note(paths) => {
                let noted = paths.iter().map(|it| digest_of(&select(it, value, budget), budget));
                let notes = digest((self.notes, noted.collect::<Result<Vec<_>, _>>()?));
                vec![Self { notes, ..self }]
            }
            Step::Where(test) if select(test, value, budget).is_truthy() => vec![self],
            Step::Where(_) => Vec::new(),
            Step::Spread if !value.is_list() => vec![self],
            Step::Each | Step::Spread => self.elements_of(value)?,
            Step::Flatten => {
                let flat = value.items().into_iter().flatten().flat_map(|it| match it.items() {
                    Some(inner) => inner.collect(),
                    None => vec![it.clone()],
                });
                self.elements_of(&flat.collect::<Vec<_>>().into())?
            }
            Step::Keys | Step::Values if !value.is_map() => Vec::new(),
            Step::Keys | Step::Values => {
                let entry = |(key, value): (Val<'a>, Val<'a>)| {
                    let item = if matches!(step, Step::Keys) { key.clone() } else { value };
                    self.inside(key.as_str().unwrap_or_default(), item)
                };
                value.entries()?.into_iter().map(entry).collect()
            }
        })
    }
}

pub(crate) fn walk<'a>(
    steps: &'a [Step],
    start: Val<'a>,
    budget: &Budget,
) -> Result<Vec<Item<'a>>, Error> {
    steps.iter().try_fold(vec![Item::new(start)], |items, step| {
        let mut next = Vec::new();
        for item in items {
            next.extend(item.after(step, budget)?.into_iter().filter(|it| !it.value.is_null()));
        }
        budget.charge(next.len() as u64)?;
        Ok(next)
    })
}

/// The whole expression has a value, so an error in this part is one that it absorbs.
pub(crate) fn select<'a>(node: &'a Node, input: &Val<'a>, budget: &Budget) -> Val<'a> {
    node.eval(input, budget).unwrap_or_default()
}

/// The key is secret, so that nobody can make a new violation look like an old one.
pub(crate) fn digest(fact: impl Hash) -> u64 {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEY.hash_one(fact)
}

pub(crate) fn digest_of(value: &Val<'_>, budget: &Budget) -> Result<u64, Error> {
    budget.charge(value.json_size(usize::MAX) as u64 / 10)?;
    Ok(digest(&*value.to_json()?))
}

/// How an element of a list is known: by its name, or a scalar by its value. Others are only counted.
pub(crate) fn element_step(element: &Value) -> String {
    match element.get("name").unwrap_or(element) {
        Value::Object(_) | Value::Array(_) => "[]".into(),
        name => format!("[{name}]"),
    }
}
