//! The leaves of a pattern: wildcards, comparisons and ranges, joined by `|` and `&`.

use std::{borrow::Cow, cmp::Ordering};

use expr::{duration, quantity::Quantity, wildcard};
use serde_json::Value;

#[derive(Debug)]
pub(super) struct Scalar {
    pub source: Value,
    /// For a string: alternatives, each of terms that must all hold.
    alternatives: Vec<Vec<Term>>,
}

#[derive(Debug)]
enum Term {
    Matches { operand: Operand, negated: bool },
    Order(Operand, fn(Ordering) -> bool),
    Range(Range),
}

#[derive(Debug)]
struct Operand {
    text: String,
    duration: Option<i64>,
    quantity: Option<Quantity>,
}

/// `low-high`, or `low!-high` for what lies outside.
#[derive(Debug)]
pub(crate) struct Range {
    low: Operand,
    high: Operand,
    outside: bool,
}

impl Scalar {
    pub fn new(source: &Value) -> Self {
        let terms = |alternative: &str| {
            alternative.split('&').map(|term| Term::parse(term.trim())).collect()
        };
        let alternatives = source.as_str().map(|text| text.split('|').map(terms).collect());
        Self { source: source.clone(), alternatives: alternatives.unwrap_or_default() }
    }

    /// An absent value is null.
    pub fn accepts(&self, value: &Value) -> bool {
        match &self.source {
            Value::String(_) => {
                *value == self.source
                    || self
                        .alternatives
                        .iter()
                        .any(|terms| terms.iter().all(|term| term.accepts(value)))
            }
            Value::Number(number) => {
                value.as_f64().or_else(|| value.as_str()?.parse().ok()) == number.as_f64()
            }
            Value::Null => {
                value.is_null() || value == false || value == "" || value.as_f64() == Some(0.0)
            }
            other => value == other,
        }
    }
}

impl Term {
    fn parse(text: &str) -> Self {
        let after =
            |operator| text.strip_prefix(operator).filter(|_| text.len() > 1).map(Operand::new);
        let orders: [(_, fn(_) -> _); 4] = [
            (">=", Ordering::is_ge),
            ("<=", Ordering::is_le),
            (">", Ordering::is_gt),
            ("<", Ordering::is_lt),
        ];
        (orders
            .into_iter()
            .find_map(|(operator, accepts)| Some(Self::Order(after(operator)?, accepts))))
        .or_else(|| after("!").map(|operand| Self::Matches { operand, negated: true }))
        .or_else(|| Range::parse(text).map(Self::Range))
        .unwrap_or_else(|| Self::Matches { operand: Operand::new(text), negated: false })
    }

    fn accepts(&self, value: &Value) -> bool {
        match self {
            Self::Order(operand, accepts) => operand.order(value).is_some_and(accepts),
            Self::Range(range) => range.has(value),
            Self::Matches { operand, negated } => (operand.order(value).map(Ordering::is_eq))
                .or_else(|| Some(wildcard::matches(&operand.text, &text(value)?)))
                .is_some_and(|matches| matches != *negated),
        }
    }
}

impl Operand {
    fn new(text: &str) -> Self {
        let text = text.trim();
        Self { text: text.into(), duration: duration::parse(text), quantity: Quantity::parse(text) }
    }

    /// How `value` stands to this, if both are durations or both quantities. Null counts as zero.
    fn order(&self, value: &Value) -> Option<Ordering> {
        if self.duration.is_none() && self.quantity.is_none() {
            return None;
        }
        let text = if value.is_null() { "0".into() } else { text(value)? };
        (self.duration.and_then(|own| Some(duration::parse(&text)?.cmp(&own))))
            .or_else(|| Some(Quantity::parse(&text)?.cmp(self.quantity.as_ref()?)))
    }
}

impl Range {
    pub fn parse(text: &str) -> Option<Self> {
        let dash = text.get(1..)?.find('-')? + 1;
        let (low, high) = (text.get(..dash)?, text.get(dash + 1..)?);
        let (low, outside) = low.strip_suffix('!').map_or((low, false), |low| (low, true));
        (is_bound(low) && is_bound(high)).then(|| Self {
            low: Operand::new(low),
            high: Operand::new(high),
            outside,
        })
    }

    pub fn has(&self, value: &Value) -> bool {
        let (low, high) = (self.low.order(value), self.high.order(value));
        match self.outside {
            true => low.is_some_and(Ordering::is_lt) || high.is_some_and(Ordering::is_gt),
            false => low.is_some_and(Ordering::is_ge) && high.is_some_and(Ordering::is_le),
        }
    }
}

/// A decimal number with an optional sign and unit.
fn is_bound(text: &str) -> bool {
    let number = text
        .strip_prefix(['-', '+'])
        .unwrap_or(text)
        .trim_end_matches(|c: char| c.is_ascii_alphabetic());
    number
        .splitn(2, '.')
        .all(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
}

fn text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(text.into()),
        Value::Bool(true) => Some("true".into()),
        Value::Bool(false) => Some("false".into()),
        Value::Number(number) => Some(number.to_string().into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn leaves_accept_and_refuse() {
        for (pattern, accepted, refused) in [
            (json!("?*"), json!("a"), json!("")),
            (json!("!*:latest"), json!("web:1"), json!("web:latest")),
            (json!("!x"), json!("y"), json!(null)),
            (json!("a | b"), json!("b"), json!("c")),
            (json!(">1 & <5"), json!(3), json!(5)),
            (json!("<=1Gi"), json!("1024Mi"), json!("1025Mi")),
            (json!(">=1h"), json!("90m"), json!("59m")),
            (json!("-5-10"), json!(-5), json!(11)),
            (json!("1Mi!-2Mi"), json!("3Mi"), json!("1500Ki")),
            (json!("0"), json!(null), json!(1)),
            (json!("false"), json!(false), json!(true)),
            (json!(false), json!(false), json!("false")),
            (json!(8), json!("8"), json!(9)),
            (json!(null), json!(""), json!({})),
        ] {
            let scalar = Scalar::new(&pattern);
            assert!(scalar.accepts(&accepted), "{pattern} should accept {accepted}");
            assert!(!scalar.accepts(&refused), "{pattern} should refuse {refused}");
        }
    }
}
