//! Patterns: the shape that an object must have, with anchors and operators.

mod mismatch;
mod scalar;

use expr::wildcard;
use serde_json::{Map, Value};

pub(crate) use self::{mismatch::Mismatch, scalar::Range};
use self::{
    mismatch::{Cause, Step},
    scalar::Scalar,
};
use crate::{anchor::Anchor, prepared::Prepare};

#[derive(Debug)]
pub(crate) struct Pattern(Node);

#[derive(Debug)]
enum Node {
    Scalar(Scalar),
    List(Vec<Node>),
    Map { conditions: Vec<Field>, anchored: Vec<Field>, plain: Vec<Field> },
}

#[derive(Debug)]
struct Field {
    anchor: Option<Anchor>,
    key: String,
    /// Only the keys of labels and annotations may be wildcards.
    wildcard: bool,
    node: Node,
}

/// Where a map lies, as far as it matters for wildcard keys.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Elsewhere,
    Metadata,
    Labels,
}

type Fit<'a> = Result<(), Mismatch<'a>>;

impl Prepare for Pattern {
    fn prepare(value: &Value) -> Result<Self, String> {
        Ok(Self::new(value))
    }
}

impl Pattern {
    pub fn new(source: &Value) -> Self {
        Self(Node::new(source, Place::Elsewhere))
    }

    pub fn fit<'a>(&'a self, value: &'a Value) -> Fit<'a> {
        self.0.fit(value)
    }

    /// Refuses what can never be meant, and notes what may surprise.
    pub fn check(source: &Value, warn: &mut dyn FnMut(&str)) -> Result<(), String> {
        match source {
            Value::Object(map) => {
                map.iter().try_for_each(|(key, value)| match Anchor::split(key).0 {
                    Some(Anchor::Add) => Err(format!("the anchor {key} is only for mutation")),
                    Some(Anchor::Existence) => match value
                        .as_array()
                        .filter(|items| !items.is_empty())
                    {
                        Some(items) => items.iter().try_for_each(|item| Self::check(item, warn)),
                        None => Err(format!("the anchor {key} needs a list of patterns")),
                    },
                    _ => Self::check(value, warn),
                })
            }
            Value::Array(items) => {
                if matches!(items.as_slice(), [first, _, ..] if !first.is_array()) {
                    warn(
                        "a list in a pattern is checked by its first element alone, against every element of the object's list",
                    );
                }
                items.iter().try_for_each(|item| Self::check(item, warn))
            }
            _ => Ok(()),
        }
    }
}

impl Node {
    fn new(source: &Value, place: Place) -> Self {
        match source {
            Value::Object(map) => Self::map(map, place),
            Value::Array(items) => {
                Self::List(items.iter().map(|item| Self::new(item, Place::Elsewhere)).collect())
            }
            scalar => Self::Scalar(Scalar::new(scalar)),
        }
    }

    /// The order of the fields decides which of several mismatches is reported, and so whether
    /// an object is skipped or fails: those that hold anchors go first, last key first.
    fn map(map: &Map<String, Value>, place: Place) -> Self {
        let (mut conditions, mut anchored, mut plain) = (Vec::new(), Vec::new(), Vec::new());
        for (key, value) in map {
            let (anchor, key) = Anchor::split(key);
            let inner = match (place, key) {
                (_, "metadata") => Place::Metadata,
                (Place::Metadata, "labels" | "annotations") => Place::Labels,
                _ => Place::Elsewhere,
            };
            let wildcard = place == Place::Labels && wildcard::contains_wildcard(key);
            let field = Field { anchor, key: key.into(), wildcard, node: Self::new(value, inner) };
            match anchor {
                Some(Anchor::Condition) => conditions.push(field),
                Some(Anchor::Equality | Anchor::Existence | Anchor::Negation) => {
                    anchored.push(field)
                }
                _ if anchor.is_some() || Anchor::occurs_in(value, |_| true) => {
                    plain.insert(0, field)
                }
                _ => plain.push(field),
            }
        }
        Self::Map { conditions, anchored, plain }
    }

    fn fit<'a>(&'a self, value: &'a Value) -> Fit<'a> {
        match (self, value) {
            (Self::Scalar(scalar), _) => {
                let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                match items.iter().all(|item| scalar.accepts(item)) {
                    true => Ok(()),
                    false => Err(Cause::Differs { actual: value, expected: &scalar.source }.into()),
                }
            }
            (Self::Map { conditions, anchored, plain }, Value::Object(map)) => {
                let unmet: Vec<_> =
                    conditions.iter().filter_map(|field| field.fit(map).err()).collect();
                if !unmet.is_empty() {
                    return Err(Cause::AllUnmet(unmet).into());
                }
                let met = conditions.iter().map(|_| Ok(()));
                unless_all_skip(met.chain(anchored.iter().map(|field| field.fit(map))))?;
                plain.iter().try_for_each(|field| field.fit(map))
            }
            (Self::Map { .. }, _) => Err(Cause::NotAMap(value).into()),
            (Self::List(patterns), Value::Array(items)) => {
                let at = |index, fit: Fit<'a>| {
                    fit.map_err(|mismatch| mismatch.under(Step::Index(index)))
                };
                match patterns.first() {
                    None => items.is_empty().then_some(()).ok_or_else(|| Cause::NotAList.into()),
                    Some(scalar @ Self::Scalar(_)) => scalar.fit(value),
                    Some(map @ Self::Map { .. }) => unless_all_skip(
                        items.iter().enumerate().map(|(index, item)| at(index, map.fit(item))),
                    ),
                    Some(Self::List(_)) if items.len() < patterns.len() => {
                        Err(Cause::TooShort.into())
                    }
                    Some(Self::List(_)) => unless_all_skip(
                        patterns
                            .iter()
                            .zip(items)
                            .enumerate()
                            .map(|(index, (node, item))| at(index, node.fit(item))),
                    ),
                }
            }
            (Self::List(_), _) => Err(Cause::NotAList.into()),
        }
    }
}

/// The first violation; or a skip, if every part is one.
fn unless_all_skip<'a>(parts: impl Iterator<Item = Fit<'a>>) -> Fit<'a> {
    let (mut applied, mut skips) = (false, Vec::new());
    for part in parts {
        match part {
            Ok(()) => applied = true,
            Err(mismatch) if !mismatch.is_skip() => return Err(mismatch),
            Err(_) if applied => {}
            Err(skip) => skips.push(skip),
        }
    }
    if applied || skips.is_empty() { Ok(()) } else { Err(Cause::AllUnmet(skips).into()) }
}

impl Field {
    fn fit<'a>(&'a self, map: &'a Map<String, Value>) -> Fit<'a> {
        if !self.wildcard {
            return self.fit_entry(&self.key, map.get(&self.key));
        }
        let entries = map.iter().filter(|(key, _)| wildcard::matches(&self.key, key));
        let mut fits = entries.map(|(key, value)| self.fit_entry(key, Some(value))).peekable();
        match fits.peek() {
            None => self.fit_entry(&self.key, None),
            Some(_) => unless_all_skip(fits),
        }
    }

    fn fit_entry<'a>(&'a self, key: &'a str, value: Option<&'a Value>) -> Fit<'a> {
        let unmet = |because: Option<Mismatch<'a>>| {
            Mismatch::from(Cause::Unmet {
                global: self.anchor == Some(Anchor::Global),
                because: because.map(Box::new),
            })
        };
        let fit = match (self.anchor, value) {
            (None | Some(Anchor::Add), _) => match (&self.node, value.unwrap_or(&Value::Null)) {
                // A lone star asks only that the field is set, whatever its type.
                (Node::Scalar(star), Value::Null) if star.source == "*" => {
                    return Err(Cause::Missing(key).into());
                }
                (Node::Scalar(star), _) if star.source == "*" => Ok(()),
                (node, value) => node.fit(value),
            },
            (Some(Anchor::Condition), None) => Err(unmet(None)),
            (Some(_), None) => Ok(()),
            (Some(Anchor::Condition | Anchor::Global), Some(value)) => {
                self.node.fit(value).map_err(|m| unmet(Some(m)))
            }
            (Some(Anchor::Equality), Some(value)) => self.node.fit(value),
            (Some(Anchor::Negation), Some(_)) => Err(Cause::Forbidden.into()),
            (Some(Anchor::Existence), Some(value)) => match (&self.node, value) {
                (Node::List(patterns), Value::Array(items)) => {
                    let found = |pattern: &Node| items.iter().any(|item| pattern.fit(item).is_ok());
                    patterns
                        .iter()
                        .all(found)
                        .then_some(())
                        .ok_or_else(|| Cause::NoElementFits.into())
                }
                _ => Err(Cause::NotAList.into()),
            },
        };
        fit.map_err(|mismatch| mismatch.under(Step::Key(key)))
    }
}
