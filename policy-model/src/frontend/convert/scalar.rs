//! The leaves of a pattern.

use expr::wildcard::contains_wildcard;
use serde_json::{Value, json};

use super::{
    Refusal,
    code::Code,
    jmespath::inexact,
    scope::Scope,
    term::{Build, Origin, Sort, Term},
    text::{self, Amount, Reading},
};
use crate::language::pattern::scalar::{Operand, Range, Scalar, Term as Clause};

impl Scope<'_> {
    pub fn leaf<'p>(&self, scalar: &'p Scalar) -> Result<Leaf<'p>, Refusal> {
        let Some(source) = scalar.source.as_str().filter(|it| it.contains("{{")) else {
            return Ok(Leaf::Written(scalar));
        };
        let term = self.template(source)?;
        let is_plain_text =
            |text: &str| !text.contains(['|', '&']) && !text.starts_with(['!', '<', '>', ' ']);
        let is_data = |it: &Term| match it.as_constant() {
            Some(constant) => constant.as_str().is_some_and(is_plain_text),
            // What a look-up gives may hold operators.
            None => matches!(it.origin, Origin::Plain | Origin::Request),
        };
        match &term.build {
            Build::Constant(value) if !value.is_array() && !value.is_object() => {
                Ok(Leaf::Constant(Scalar::new(value), term.sound))
            }
            Build::Joined(parts) if parts.iter().all(is_data) && term.is_legible() => {
                Ok(Leaf::Computed(term))
            }
            Build::Opaque
                if is_data(&term) && term.may_be(Sort::Text) && term.is_present().is(true) =>
            {
                Ok(Leaf::Computed(term))
            }
            _ => Err(inexact(source)),
        }
    }
}

pub(super) enum Leaf<'p> {
    Written(&'p Scalar),
    /// With where its variables give no error.
    Constant(Scalar, Code),
    /// Text from the request, which the value must equal.
    Computed(Term),
}

impl Leaf<'_> {
    /// For a value that is no list, and may be absent.
    pub fn accepts(&self, value: &Term, if_absent: Code) -> Code {
        let test = value.by_sort(|sort| self.accepts_sort(value, sort));
        // A default that gets the same answer saves a test for presence.
        let stand_in = if_absent.as_bool().and_then(|it| self.stand_in(value, it));
        match stand_in.filter(|_| test.count(&value.value()) == 1) {
            Some(default)
                if !value.keys.is_empty() && !value.is_nullable && value.exists.is(true) =>
            {
                let defaulted = value.or(Code::literal(&default));
                test.rewrite(&mut |part| (*part == value.value()).then(|| defaulted.clone()))
            }
            _ => value.is_present().choose(test, if_absent),
        }
    }

    /// Beside an amount, null counts as zero.
    pub fn accepts_null(&self) -> Code {
        match self {
            Self::Computed(pattern) => text::is_zero(&pattern.spelled()),
            _ => self.scalar().is_some_and(|it| it.accepts(&Value::Null)).into(),
        }
    }

    fn scalar(&self) -> Option<&Scalar> {
        match self {
            Self::Written(scalar) => Some(scalar),
            Self::Constant(scalar, _) => Some(scalar),
            Self::Computed(_) => None,
        }
    }

    pub fn sound(&self) -> Code {
        match self {
            Self::Written(_) => true.into(),
            Self::Constant(_, sound) | Self::Computed(Term { sound, .. }) => sound.clone(),
        }
    }

    fn stand_in(&self, value: &Term, answer: bool) -> Option<Value> {
        let scalar = self.scalar()?;
        let candidates = match value.sorts().as_slice() {
            [Sort::Bool] => vec![json!(false), json!(true)],
            [Sort::Number] => vec![json!(0), json!(1)],
            [Sort::Text, ..] => {
                let first =
                    scalar.source.as_str().and_then(|it| it.split('|').next()).unwrap_or_default();
                let is_word = !first.contains(['!', '*', '?', '<', '>', '&']);
                [json!("")].into_iter().chain(is_word.then(|| first.trim().into())).collect()
            }
            _ => Vec::new(),
        };
        candidates
            .into_iter()
            .find(|it| scalar.accepts(it) == answer && value.shape.overlaps(&expr::Shape::of(it)))
    }

    fn accepts_sort(&self, value: &Term, sort: Sort) -> Code {
        let scalar = match self {
            _ if matches!(sort, Sort::List | Sort::Map) => return false.into(),
            Self::Computed(pattern) => {
                let text = value.spelled();
                let alike = text::matches_term(&text, pattern, Reading::Text);
                return alike.or(text::same_amount(&text, &pattern.spelled()));
            }
            Self::Written(scalar) => *scalar,
            Self::Constant(scalar, _) => scalar,
        };
        let own = value.value();
        match (sort, &scalar.source) {
            (Sort::Bool, _) => {
                let is_true = if value.is(Sort::Bool) { own } else { own.equals(true) };
                is_true.choose(scalar.accepts(&true.into()), scalar.accepts(&false.into()))
            }
            (Sort::Text, Value::Null) => own.equals(""),
            (Sort::Number, Value::Null) => own.equals(0),
            (Sort::Number, number @ Value::Number(_)) => own.equals(Code::literal(number)),
            (_, Value::Number(number)) => {
                Amount::of_quantity(&number.to_string()).compare(value, "==")
            }
            (_, Value::String(source)) => {
                let alternatives = scalar.alternatives.iter();
                let holds =
                    alternatives.map(|all| Code::all(all.iter().map(|it| clause(it, value, sort))));
                let may_differ =
                    scalar.alternatives.iter().flatten().count() > 1 || source.trim() != source;
                let is_itself =
                    Code::from(scalar.accepts_itself && may_differ && sort == Sort::Text);
                Code::any(holds).or(is_itself.and(own.equals(source.as_str()))).listed()
            }
            _ => false.into(),
        }
    }
}

/// For text or a number.
fn clause(clause: &Clause, value: &Term, sort: Sort) -> Code {
    match clause {
        Clause::Order(operand, accepts) => order(operand, text::operator(accepts), value, sort),
        Clause::Range(range) => in_range(
            range,
            &if sort == Sort::Number { value.narrowed(sort) } else { value.clone() },
        ),
        Clause::Matches { operand, negated } => {
            let pattern = operand.text.as_str();
            let may_be_digits =
                contains_wildcard(pattern) && pattern.chars().all(|c| "*?0123456789.-".contains(c));
            let matches = match sort {
                _ if Amount::of_text(pattern).is_some() => order(operand, "==", value, sort),
                Sort::Text => text::matches(&value.value(), pattern),
                _ if matches!(pattern, "?*" | "*?") => true.into(),
                _ => Code::from(may_be_digits).and(text::matches(&value.spelled(), pattern)),
            };
            if *negated { !matches } else { matches }
        }
    }
}

fn order(operand: &Operand, operator: &'static str, value: &Term, sort: Sort) -> Code {
    let amount = Amount::of_text(&operand.text);
    match &amount.number {
        Some(number) if sort == Sort::Number && value.sorts() != [Sort::Text, Sort::Number] => {
            value.value().compare(operator, number)
        }
        _ => amount.compare(value, operator),
    }
}

pub(super) fn in_range(range: &Range, value: &Term) -> Code {
    let sort = if value.is(Sort::Number) { Sort::Number } else { Sort::Text };
    let low = |operator| order(&range.low, operator, value, sort);
    let high = |operator| order(&range.high, operator, value, sort);
    if range.outside { low("<").or(high(">")) } else { low(">=").and(high("<=")) }
}
