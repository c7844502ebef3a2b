//! Patterns: the shape that an object must have, with anchors and operators.

pub(crate) mod list;
pub(crate) mod mismatch;
pub(crate) mod scalar;

use std::sync::LazyLock;

use expr::{unquote, wildcard};
use serde_json::{Map, Value};

use self::{
    list::List,
    mismatch::{Cause, Mismatch, Step},
    scalar::Scalar,
};
use crate::{language::anchor::Anchor, resource::malformed::Malformed};

#[derive(Debug)]
pub(crate) struct Pattern(pub Node);

#[derive(Debug)]
pub(crate) enum Node {
    Scalar(Scalar),
    List(List),
    Map { conditions: Box<[Field]>, anchored: Box<[Field]>, plain: Box<[Field]> },
}

#[derive(Debug)]
pub(crate) struct Field {
    pub anchor: Option<Anchor>,
    pub key: String,
    /// The key as a wildcard pattern. Only those of labels and annotations may be one.
    pub wildcard: Option<String>,
    pub node: Node,
}

/// Where a map lies, as far as it matters for wildcard keys.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Elsewhere,
    Metadata,
    Labels,
}

/// How many violations are looked for.
#[derive(Clone, Copy, PartialEq)]
enum Report {
    First,
    Every,
}

type Fit<'a> = Result<(), Mismatch<'a>>;

impl Pattern {
    pub fn new(source: &Value) -> Self {
        Self(Node::new(source, Place::Elsewhere))
    }

    pub fn fit<'a>(&'a self, value: &'a Value) -> Fit<'a> {
        self.0.fit(value, Report::First)
    }

    /// The same, but see [`Mismatch::violations`].
    pub fn fit_fully<'a>(&'a self, value: &'a Value) -> Fit<'a> {
        self.0.fit(value, Report::Every)
    }

    /// Refuses what can never be meant.
    pub fn check(source: &Value) -> Result<(), Malformed> {
        match source {
            Value::Object(map) => {
                map.iter().try_for_each(|(key, value)| match Anchor::split(key).0 {
                    Some(Anchor::Add) => {
                        Err(format!("the anchor {key} is only for mutation").into())
                    }
                    Some(Anchor::Existence) => {
                        match value.as_array().filter(|items| !items.is_empty()) {
                            Some(items) => items.iter().try_for_each(Self::check),
                            None => {
                                Err(format!("the anchor {key} needs a list of patterns").into())
                            }
                        }
                    }
                    _ => Self::check(value),
                })
            }
            Value::Array(items) => items.iter().try_for_each(Self::check),
            _ => Ok(()),
        }
    }
}

impl Node {
    fn new(source: &Value, place: Place) -> Self {
        match source {
            Value::Object(map) => Self::map(map, place),
            Value::Array(items) => Self::List(List::new(
                items.iter().map(|item| Self::new(item, Place::Elsewhere)).collect(),
            )),
            scalar => Self::Scalar(Scalar::new(scalar)),
        }
    }

    /// The order of the fields decides which of several mismatches is reported, and so whether
    /// an object is skipped or fails: those that hold anchors go first, last key first.
    fn map(map: &Map<String, Value>, place: Place) -> Self {
        let mut conditions = Vec::new();
        let mut anchored = Vec::new();
        let mut plain = Vec::new();
        for (key, value) in map {
            let (anchor, key) = Anchor::split(key);
            let inner = match (place, key) {
                (_, "metadata") => Place::Metadata,
                (Place::Metadata, "labels" | "annotations") => Place::Labels,
                _ => Place::Elsewhere,
            };
            let wildcard =
                (place == Place::Labels && wildcard::contains_wildcard(key)).then(|| key.into());
            let field =
                Field { anchor, key: unquote(key).into(), wildcard, node: Self::new(value, inner) };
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
        Self::Map { conditions: conditions.into(), anchored: anchored.into(), plain: plain.into() }
    }

    fn fit<'a>(&'a self, value: &'a Value, report: Report) -> Fit<'a> {
        match (self, value) {
            (Self::Scalar(_), Value::Array(items)) if report == Report::Every => {
                let flat = |item: &'a Value| {
                    if item.is_array() {
                        Err(Cause::NotAList.into())
                    } else {
                        self.fit(item, report)
                    }
                };
                unless_all_skip(indexed(items.iter().map(flat)), report)
            }
            (Self::Scalar(scalar), _) => {
                let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                match items.iter().all(|item| scalar.accepts(item)) {
                    true => Ok(()),
                    false => Err(Cause::Differs { actual: value, expected: &scalar.source }.into()),
                }
            }
            (Self::Map { conditions, anchored, plain }, Value::Object(map)) => {
                let unmet: Vec<_> =
                    conditions.iter().filter_map(|field| field.fit(map, report).err()).collect();
                if !unmet.is_empty() {
                    return Err(Cause::AllUnmet(unmet).into());
                }
                let met = conditions.iter().map(|_| Ok(()));
                let fit = |field: &'a Field| field.fit(map, report);
                let first = unless_all_skip(met.chain(anchored.iter().map(fit)), report);
                until_skip([first].into_iter().chain(plain.iter().map(fit)), report)
            }
            // An absent map lacks the same fields as an empty one, so adding another field is no new violation.
            (Self::Map { .. }, Value::Null) if report == Report::Every => {
                static EMPTY: LazyLock<Value> = LazyLock::new(|| Map::new().into());
                let lacking = self.fit(&EMPTY, report).err().filter(|it| !it.is_skip());
                Err(lacking.unwrap_or(Cause::NotAMap(value).into()))
            }
            (Self::Map { .. }, _) => Err(Cause::NotAMap(value).into()),
            (Self::List(list), Value::Array(items)) => list.fit(value, items, report),
            (Self::List(_), _) => Err(Cause::NotAList.into()),
        }
    }

    pub fn is_violated_by(&self, value: &Value) -> bool {
        self.fit(value, Report::First).is_err_and(|mismatch| !mismatch.is_skip())
    }

    /// Whether it demands anything, as opposed to stating conditions only.
    fn checks(&self) -> bool {
        match self {
            Self::Scalar(_) => true,
            Self::List(list) => list.checks,
            Self::Map { anchored, plain, .. } => (anchored.iter().chain(plain))
                .any(|field| field.anchor != Some(Anchor::Global) && field.node.checks()),
        }
    }
}

fn indexed<'a>(fits: impl Iterator<Item = Fit<'a>>) -> impl Iterator<Item = Fit<'a>> {
    fits.enumerate().map(|(index, fit)| fit.map_err(|it| it.under(Step::Index(index))))
}

/// The violations; or a skip, if every part is one.
fn unless_all_skip<'a>(parts: impl Iterator<Item = Fit<'a>>, report: Report) -> Fit<'a> {
    let mut applied = false;
    let mut skips = Vec::new();
    let mut violations = Vec::new();
    for part in parts {
        match part {
            Ok(()) => applied = true,
            Err(skip) if skip.is_skip() => skips.extend((!applied).then_some(skip)),
            Err(violation) if report == Report::First => return Err(violation),
            Err(violation) => violations.push(violation),
        }
    }
    if !violations.is_empty() {
        return Err(Cause::Several(violations).into());
    }
    if applied || skips.is_empty() {
        return Ok(());
    }
    let local = skips.iter().all(|skip| skip.local);
    let mut skip = Mismatch::from(Cause::AllUnmet(skips));
    skip.local = local;
    Err(skip)
}

/// The violations up to the first skip, or else that skip. A list with nothing to check does not
/// end the search, or a harmless init container would hide what is wrong with the others.
fn until_skip<'a>(parts: impl Iterator<Item = Fit<'a>>, report: Report) -> Fit<'a> {
    let mut skip = None;
    let mut violations = Vec::new();
    for mismatch in parts.filter_map(Result::err) {
        if mismatch.local {
            skip.get_or_insert(mismatch);
        } else if mismatch.is_skip() {
            skip = Some(mismatch);
            break;
        } else if report == Report::First {
            return Err(mismatch);
        } else {
            violations.push(mismatch);
        }
    }
    match violations.is_empty() {
        true => skip.map_or(Ok(()), Err),
        false => Err(Cause::Several(violations).into()),
    }
}

impl Field {
    fn fit<'a>(&'a self, map: &'a Map<String, Value>, report: Report) -> Fit<'a> {
        let Some(pattern) = &self.wildcard else {
            return self.fit_entry(&self.key, map.get(&self.key), report);
        };
        let entries = map.iter().filter(|(key, _)| wildcard::matches(pattern, key));
        let mut fits =
            entries.map(|(key, value)| self.fit_entry(key, Some(value), report)).peekable();
        match fits.peek() {
            None => self.fit_entry(&self.key, None, report),
            Some(_) => unless_all_skip(fits, report),
        }
    }

    fn fit_entry<'a>(&'a self, key: &'a str, value: Option<&'a Value>, report: Report) -> Fit<'a> {
        let unmet = |because: Option<Mismatch<'a>>| {
            Mismatch::from(Cause::Unmet {
                global: self.anchor == Some(Anchor::Global),
                because: because.map(Box::new),
            })
        };
        let fit = match (self.anchor, value) {
            (None | Some(Anchor::Add), _) => match (&self.node, value.unwrap_or(&Value::Null)) {
                (Node::Scalar(star), Value::Null) if star.is_star => {
                    return Err(Cause::Missing(key).into());
                }
                (Node::Scalar(star), _) if star.is_star => Ok(()),
                (node, value) => node.fit(value, report),
            },
            (Some(Anchor::Condition), None) => Err(unmet(None)),
            (Some(_), None) => Ok(()),
            (Some(Anchor::Condition | Anchor::Global), Some(value)) => {
                self.node.fit(value, Report::First).map_err(|m| unmet(Some(m)))
            }
            (Some(Anchor::Equality), Some(value)) => self.node.fit(value, report),
            (Some(Anchor::Negation), Some(_)) => Err(Cause::Forbidden.into()),
            (Some(Anchor::Existence), Some(value)) => match (&self.node, value) {
                (Node::List(list), Value::Array(items)) => list.exist_in(items, report),
                _ => Err(Cause::NotAList.into()),
            },
        };
        fit.map_err(|mismatch| mismatch.under(Step::Key(key)))
    }
}
