//! The leaves of a pattern: wildcards, comparisons and ranges, joined by `|` and `&`.

use std::{borrow::Cow, cmp::Ordering};

use expr::{duration, quantity::Quantity, unquote, wildcard};
use serde_json::Value;

#[derive(Debug)]
pub(crate) struct Scalar {
    pub source: Value,
    /// For a string: alternatives, each of terms that must all hold.
    pub alternatives: Box<[Box<[Term]>]>,
    /// It is a lone `*`, which asks only that the field is set, whatever its type.
    pub is_star: bool,
    /// It also accepts its own text, so that a command or URL with `|` or `&` can be stated.
    pub accepts_itself: bool,
}

#[derive(Debug)]
pub(crate) enum Term {
    Matches { operand: Operand, negated: bool },
    Order(Operand, fn(Ordering) -> bool),
    Range(Box<Range>),
}

#[derive(Debug)]
pub(crate) struct Operand {
    /// A wildcard pattern, which may hold quoted request text.
    pub text: String,
    duration: Option<i64>,
    quantity: Option<Quantity>,
}

/// `low-high`, or `low!-high` for what lies outside.
#[derive(Debug)]
pub(crate) struct Range {
    pub low: Operand,
    pub high: Operand,
    pub outside: bool,
}

impl Scalar {
    pub fn new(source: &Value) -> Self {
        let terms = |alternative: &str| {
            alternative.split('&').map(|term| Term::parse(term.trim())).collect()
        };
        let alternatives = source.as_str().map(|text| text.split('|').map(terms).collect());
        let alternatives: Box<[Box<[Term]>]> = alternatives.unwrap_or_default();
        Self {
            source: source.as_str().map_or_else(|| source.clone(), |text| unquote(text).into()),
            is_star: source == "*",
            accepts_itself: alternatives.iter().flatten().all(Term::could_be_text),
            alternatives,
        }
    }

    /// Whether it is sure that no value fits both.
    pub fn excludes(&self, other: &Self) -> bool {
        let starts = self.operand().zip(other.operand()).map(|(a, b)| (a.start(), b.start()));
        match (self.only_value(), other.only_value()) {
            (Some(value), _) => !other.accepts(value),
            (_, Some(value)) => !self.accepts(value),
            _ => starts.is_some_and(|(a, b)| !a.starts_with(&*b) && !b.starts_with(&*a)),
        }
    }

    /// What it must match, if that is all it says.
    fn operand(&self) -> Option<&Operand> {
        let [terms] = &*self.alternatives else { return None };
        match &**terms {
            [Term::Matches { operand, negated: false }] => Some(operand),
            _ => None,
        }
    }

    fn only_value(&self) -> Option<&Value> {
        let is_plain = |operand: &Operand| !wildcard::contains_wildcard(&operand.text);
        (!self.source.is_string() || self.operand().is_some_and(is_plain)).then_some(&self.source)
    }

    /// An absent value is null.
    pub fn accepts(&self, value: &Value) -> bool {
        match &self.source {
            Value::String(_) => {
                (self.accepts_itself && *value == self.source)
                    || self
                        .alternatives
                        .iter()
                        .any(|terms| terms.iter().all(|term| term.accepts(value)))
            }
            Value::Number(number) => match value.as_str() {
                Some(text) => {
                    Quantity::parse(text).is_some_and(|it| Some(it.to_f64()) == number.as_f64())
                }
                None => value.as_f64() == number.as_f64(),
            },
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
        .or_else(|| Range::parse(text).map(|range| Self::Range(range.into())))
        .unwrap_or_else(|| Self::Matches { operand: Operand::new(text), negated: false })
    }

    /// False if it is surely meant as an operator or wildcard, which its own text must not pass.
    fn could_be_text(&self) -> bool {
        match self {
            Self::Matches { operand, negated } => !negated && !operand.text.contains('*'),
            Self::Order(operand, _) => operand.duration.is_none() && operand.quantity.is_none(),
            Self::Range(_) => false,
        }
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
        let plain = unquote(text);
        Self {
            text: text.into(),
            duration: duration::parse(&plain),
            quantity: Quantity::parse(&plain),
        }
    }

    /// The text before its first wildcard.
    fn start(&self) -> Cow<'_, str> {
        unquote(self.text.split(['*', '?']).next().unwrap_or_default())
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
        let low = text.get(..dash)?;
        let high = text.get(dash + 1..)?;
        let (low, outside) = low.strip_suffix('!').map_or((low, false), |low| (low, true));
        (is_bound(&unquote(low)) && is_bound(&unquote(high))).then(|| Self {
            low: Operand::new(low),
            high: Operand::new(high),
            outside,
        })
    }

    pub fn has(&self, value: &Value) -> bool {
        let low = self.low.order(value);
        let high = self.high.order(value);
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
            (json!("!*x*"), json!("a"), json!("!*x*")),
            (json!("<=1"), json!("500m"), json!("<=1")),
            (json!("a && b"), json!("a && b"), json!("a")),
            (json!(1), json!("1000m"), json!("1m")),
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
