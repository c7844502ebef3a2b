//! The operators of a condition. Operands of types that an operator cannot compare make it false.

use std::cmp::Ordering;

use expr::{Budget, Error, Marks, Val, duration, quantity::Quantity, unquote, version, wildcard};

use super::set::{Comparison, Set, texts};
use crate::language::pattern::scalar::Range;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Operator {
    Equals {
        negated: bool,
    },
    /// Whether any or every key is, or is not, among the values.
    Among {
        every: bool,
        negated: bool,
    },
    /// `In` and `NotIn`, which compare a list of keys without wildcards.
    Subset {
        negated: bool,
    },
    Order {
        accepts: fn(Ordering) -> bool,
        durations_only: bool,
    },
}

impl Operator {
    /// The spellings that the manual gives.
    pub const NAMES: [&str; 16] = [
        "Equals",
        "NotEquals",
        "In",
        "NotIn",
        "AnyIn",
        "AllIn",
        "AnyNotIn",
        "AllNotIn",
        "GreaterThan",
        "GreaterThanOrEquals",
        "LessThan",
        "LessThanOrEquals",
        "DurationGreaterThan",
        "DurationGreaterThanOrEquals",
        "DurationLessThan",
        "DurationLessThanOrEquals",
    ];

    pub fn parse(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let (durations_only, order) =
            name.strip_prefix("duration").map_or((false, &*name), |rest| (true, rest));
        let accepts = match order {
            "greaterthan" => Some(Ordering::is_gt as fn(_) -> _),
            "greaterthanorequals" => Some(Ordering::is_ge as _),
            "lessthan" => Some(Ordering::is_lt as _),
            "lessthanorequals" => Some(Ordering::is_le as _),
            _ => None,
        };
        Some(match name.as_str() {
            "equal" | "equals" => Self::Equals { negated: false },
            "notequal" | "notequals" => Self::Equals { negated: true },
            "in" => Self::Subset { negated: false },
            "notin" => Self::Subset { negated: true },
            "anyin" => Self::Among { every: false, negated: false },
            "allin" => Self::Among { every: true, negated: false },
            "anynotin" => Self::Among { every: false, negated: true },
            "allnotin" => Self::Among { every: true, negated: true },
            _ => Self::Order { accepts: accepts?, durations_only },
        })
    }

    /// What replaces a deprecated operator.
    pub fn successors(self) -> Option<&'static str> {
        match self {
            Self::Subset { negated: false } => Some(r#"["AllIn" "AnyIn"]"#),
            Self::Subset { negated: true } => Some(r#"["AllNotIn" "AnyNotIn"]"#),
            _ => None,
        }
    }

    /// Whether it holds for keys that are not among the values.
    pub fn is_exclusion(self) -> bool {
        matches!(self, Self::Among { negated: true, .. } | Self::Subset { negated: true })
    }

    /// The marks that it reads as syntax in the key, and in this value.
    pub fn syntax(self, value: &Val<'_>) -> (Marks, Marks) {
        let in_value = match (self, value.as_str()) {
            (Self::Order { .. }, _) | (Self::Equals { .. }, None) => Marks::NONE,
            (Self::Equals { .. }, Some(_)) | (_, None) => Marks::WILDCARDS,
            (_, Some(text)) if Range::parse(text).is_some() => Marks::RANGE,
            (_, Some(text)) if text.trim_start().starts_with('[') => Marks::WILDCARDS | Marks::JSON,
            (_, Some(_)) => Marks::WILDCARDS,
        };
        match self {
            Self::Among { .. } | Self::Subset { .. } => (Marks::WILDCARDS, in_value),
            Self::Equals { .. } | Self::Order { .. } => (Marks::NONE, in_value),
        }
    }

    /// Whether it plainly holds although an operand is null: that differs from any value but an
    /// empty one, and has no members. Kyverno takes such a condition for false.
    pub fn holds_of_null(self, key: &Val<'_>, value: &Val<'_>) -> bool {
        let is_empty = |it: &Val<'_>| {
            it.is_null() || it.as_str() == Some("") || it.items().is_some_and(|it| it.len() == 0)
        };
        match self {
            Self::Equals { negated: true } => key.is_null() && !is_empty(value),
            // As with an empty list, none of its keys is among the values.
            Self::Among { negated: true, every: true } if key.is_null() => !is_empty(value),
            Self::Among { negated: true, .. } | Self::Subset { negated: true } => {
                value.is_null() && !is_empty(key)
            }
            _ => false,
        }
    }

    pub fn holds(self, key: &Val<'_>, value: &Val<'_>, budget: &Budget) -> Result<bool, Error> {
        if let Some((text, pattern)) =
            key.as_str().zip(value.as_str()).filter(|it| it.1.contains('*'))
        {
            // Both can come from the object, and matching may try every pair of places.
            budget.charge((text.len() as u64).saturating_mul(pattern.len() as u64) / 100)?;
        }
        Ok(match self {
            Self::Equals { negated } => equal(key, value)?.is_some_and(|equal| equal != negated),
            Self::Order { accepts, durations_only: false } => {
                order(key, value).is_some_and(accepts)
            }
            Self::Order { accepts, durations_only: true } => seconds(key)
                .zip(seconds(value))
                .and_then(|(a, b)| a.partial_cmp(&b))
                .is_some_and(accepts),
            Self::Among { every, negated } => {
                let (Some(keys), Some(set)) = (texts(key)?, Set::of_range_or_items(value)?) else {
                    return Ok(false);
                };
                let set = set.for_keys(keys.len());
                budget.charge(set.cost(&keys, Comparison::Wildcards))?;
                let mut wanted =
                    keys.iter().map(|text| set.has(text, Comparison::Wildcards) != negated);
                if every { wanted.all(|is| is) } else { wanted.any(|is| is) }
            }
            Self::Subset { negated } => {
                let Some(keys) = texts(key)? else { return Ok(false) };
                if let ([only], Some(text)) = (keys.as_slice(), value.as_str())
                    && (only == text || (!key.is_list() && wildcard::matches(text, &unquote(only))))
                {
                    return Ok(!negated);
                }
                let Some(set) = Set::of_items(value)? else { return Ok(false) };
                let comparison =
                    if key.is_list() { Comparison::Exact } else { Comparison::Wildcards };
                let set = set.for_keys(keys.len());
                budget.charge(set.cost(&keys, comparison))?;
                keys.iter().all(|text| set.has(text, comparison)) != negated
            }
        })
    }
}

/// `None` where neither Equals nor NotEquals holds.
fn equal(key: &Val<'_>, value: &Val<'_>) -> Result<Option<bool>, Error> {
    if let Some(text) = key.as_str() {
        if value.as_str() == Some(text) {
            return Ok(Some(true));
        }
        if let Some(ordering) = order_durations(key, value) {
            return Ok(Some(ordering.is_eq()));
        }
        return Ok(Some(match order_quantities(key, value) {
            Some(ordering) => ordering.is_eq(),
            None => value.as_str().is_some_and(|pattern| wildcard::matches(pattern, text)),
        }));
    }
    Ok(if key.is_null() {
        None
    } else if key.as_f64().is_some() {
        Some(order(key, value).is_some_and(Ordering::is_eq))
    } else if let Some(key) = key.as_bool() {
        Some(value.as_bool() == Some(key))
    } else {
        Some(key.to_json()? == value.to_json()?)
    })
}

fn order(key: &Val<'_>, value: &Val<'_>) -> Option<Ordering> {
    let texts = key.as_str().zip(value.as_str());
    order_durations(key, value)
        .or_else(|| order_quantities(key, value))
        .or_else(|| number(key)?.partial_cmp(&number(value)?))
        .or_else(|| {
            texts.and_then(|(key, value)| Some(version::parse(key)?.cmp(&version::parse(value)?)))
        })
}

/// One side must be written as a duration; the other may be a number of seconds. Beside a number,
/// `500m` is a quantity.
fn order_durations(key: &Val<'_>, value: &Val<'_>) -> Option<Ordering> {
    let written = |side: &Val<'_>, other: &Val<'_>| {
        side.as_str().is_some_and(|text| {
            duration::parse(text).is_some()
                && (other.as_str().is_some() || Quantity::parse(text).is_none())
        })
    };
    (written(key, value) || written(value, key))
        .then(|| seconds(key)?.partial_cmp(&seconds(value)?))?
}

/// One side must be text; two numbers compare as they are.
fn order_quantities(key: &Val<'_>, value: &Val<'_>) -> Option<Ordering> {
    let quantity = |side: &Val<'_>| match side.as_str() {
        Some(text) => Quantity::parse(text),
        None => Quantity::parse(&side.as_f64()?.to_string()),
    };
    key.as_str().or(value.as_str())?;
    Some(quantity(key)?.cmp(&quantity(value)?))
}

fn seconds(value: &Val<'_>) -> Option<f64> {
    value.as_f64().or_else(|| Some(duration::parse(value.as_str()?)? as f64 / 1e9))
}

fn number(value: &Val<'_>) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}
