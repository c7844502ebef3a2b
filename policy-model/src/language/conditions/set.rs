//! The values that a set operator looks its keys up in.

use std::borrow::Cow;

use expr::{
    Error, Val, unquote,
    wildcard::{contains_wildcard, either_matches},
};

use crate::{language::pattern::scalar::Range, resource::document::GoText};

/// A scalar or the items of a list, as text.
pub(super) fn texts<'a>(value: &Val<'a>) -> Result<Option<Vec<Cow<'a, str>>>, Error> {
    let text = |item: &Val<'a>| {
        Ok(match item {
            Val::Str(text) => Cow::Borrowed(*text),
            other => Cow::Owned(GoText(&*other.to_json()?).to_string()),
        })
    };
    match value.items() {
        Some(items) => items.map(|item| text(&item)).collect::<Result<_, _>>().map(Some),
        None if value.is_null() || value.is_map() => Ok(None),
        None => Ok(Some(vec![text(value)?])),
    }
}

/// How a key is compared with the items of a set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Comparison {
    Wildcards,
    Exact,
}

/// For fewer keys, going through the items costs less than sorting them.
const MANY_KEYS: usize = 16;

pub(super) enum Set<'a> {
    Items(Vec<Cow<'a, str>>),
    Sorted {
        /// Those without a wildcard, in the order of their unquoted text.
        literals: Vec<Cow<'a, str>>,
        /// The others, in the same order.
        patterns: Vec<Cow<'a, str>>,
    },
    Range(Range),
}

impl<'a> Set<'a> {
    /// A list, a string that holds a JSON list of strings, or one item.
    pub fn of_items(value: &Val<'a>) -> Result<Option<Self>, Error> {
        match value.as_str().and_then(|text| serde_json::from_str::<Vec<String>>(text).ok()) {
            Some(items) => Ok(Some(Self::Items(items.into_iter().map(Cow::Owned).collect()))),
            None => Ok(texts(value)?.map(Self::Items)),
        }
    }

    /// The same, or a range such as `1-10`.
    pub fn of_range_or_items(value: &Val<'a>) -> Result<Option<Self>, Error> {
        match value.as_str().and_then(Range::parse) {
            Some(range) => Ok(Some(Self::Range(range))),
            None => Self::of_items(value),
        }
    }

    /// The same set, ready for this many keys.
    pub fn for_keys(self, count: usize) -> Self {
        let mut items = match self {
            Self::Items(items) if count >= MANY_KEYS => items,
            other => return other,
        };
        items.sort_unstable_by(|a, b| unquote(a).cmp(&unquote(b)));
        let patterns = items.extract_if(.., |item| contains_wildcard(item)).collect();
        Self::Sorted { literals: items, patterns }
    }

    pub fn has(&self, key: &str, comparison: Comparison) -> bool {
        let scan = |items: &[Cow<'_, str>]| {
            items.iter().any(|item| match comparison {
                Comparison::Wildcards => either_matches(item, key),
                Comparison::Exact => item == key || unquote(item) == unquote(key),
            })
        };
        let search = |items: &[Cow<'_, str>]| {
            let text = unquote(key);
            items.binary_search_by(|item| unquote(item).cmp(&text)).is_ok()
        };
        match (self, comparison) {
            (Self::Range(range), _) => range.has(&key.into()),
            (Self::Items(items), _) => scan(items),
            (Self::Sorted { literals, patterns }, Comparison::Exact) => {
                search(literals) || search(patterns)
            }
            (Self::Sorted { literals, patterns }, Comparison::Wildcards) => {
                scan(patterns)
                    || if contains_wildcard(key) { scan(literals) } else { search(literals) }
            }
        }
    }

    /// What it takes to look all these keys up.
    pub fn cost(&self, keys: &[Cow<'_, str>], comparison: Comparison) -> u64 {
        let scanned = |key: &Cow<'_, str>| match (self, comparison) {
            (Self::Range(_), _) | (Self::Sorted { .. }, Comparison::Exact) => 1,
            (Self::Items(items), _) => items.len(),
            (Self::Sorted { literals, patterns }, Comparison::Wildcards) => {
                patterns.len() + if contains_wildcard(key) { literals.len() } else { 1 }
            }
        };
        let sorted = match self {
            Self::Sorted { literals, patterns } => MANY_KEYS * (literals.len() + patterns.len()),
            _ => 0,
        };
        keys.iter().map(scanned).fold(sorted, usize::saturating_add) as u64 / 4
    }
}
