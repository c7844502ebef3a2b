//! The operators that compare one key with one value.

use std::cmp::Ordering;

use expr::{duration, version};
use serde_json::Value;

use crate::frontend::convert::{
    code::Code,
    term::{Build, Sort, Term},
    text::{self, Amount, Reading},
};

/// `case` gets the operands with each pair of types.
pub(super) fn by_sorts(
    key: &Term,
    value: &Term,
    case: impl Fn((&Term, Sort), (&Term, Sort)) -> Option<Code>,
) -> Option<Code> {
    let mut is_exact = true;
    let code = key.by_sort(|own| {
        value.by_sort(|other| {
            let code = case((key, own), (value, other));
            is_exact &= code.is_some();
            code.unwrap_or(false.into())
        })
    });
    is_exact.then_some(code)
}

pub(super) fn equal(
    (key, own): (&Term, Sort),
    (value, other): (&Term, Sort),
    reading: Reading,
) -> Code {
    let amounts = || order((key, own), (value, other), &Ordering::is_eq);
    match (own, other) {
        (Sort::Text, Sort::Text) => {
            let [key, value] = [key, value].map(|it| it.narrowed(Sort::Text));
            let alike = text::matches_term(&key.value(), &value, reading);
            let constant = [&key, &value].into_iter().find_map(|it| it.as_constant()?.as_str());
            let has_words = [&key, &value].iter().any(|it| match &it.build {
                Build::Joined(parts) => parts
                    .iter()
                    .any(|it| it.value().as_str().is_some_and(|it| it.contains(['/', ':', '*']))),
                _ => false,
            });
            match constant {
                Some(constant) if Amount::of_text(constant).is_some() => {
                    alike.or(amounts().unwrap_or(false.into()))
                }
                None if !has_words => alike.or(text::same_amount(&key.value(), &value.value())),
                _ => alike,
            }
        }
        (Sort::Bool, Sort::Bool) if key.is(Sort::Bool) && value.as_constant().is_some() => {
            if value.base.is(true) { key.value() } else { !key.value() }
        }
        (Sort::Text | Sort::Number, Sort::Text | Sort::Number) => amounts().unwrap_or(false.into()),
        _ => Code::from(own == other).and(key.value().equals(value.value())),
    }
}

/// `None` for two texts of which neither is a constant, since they may be amounts or versions.
pub(super) fn order(
    key: (&Term, Sort),
    value: (&Term, Sort),
    accepts: &dyn Fn(Ordering) -> bool,
) -> Option<Code> {
    let operator = text::operator(accepts);
    let ((measured, own), (limit, other)) = (key, value);
    let constant = limit.as_constant().and_then(Value::as_str);
    // Beside a number, the engine reads this word as one.
    let infinite = || {
        let is_text = measured.sorts() != [Sort::Text, Sort::Number];
        let word =
            if operator.starts_with('<') { "(?i)^-inf(inity)?$" } else { "(?i)^[+]?inf(inity)?$" };
        let is_number = constant.is_none_or(|it| it.parse::<f64>().is_ok());
        Code::from(is_text && is_number && operator != "==")
            .and(measured.value().method("matches", [word.into()]))
    };
    Some(match (own, other, constant) {
        (Sort::Number, Sort::Number, _) => measured.value().compare(operator, limit.value()),
        (Sort::Text, Sort::Number, _) => {
            Amount::of_number(limit).compare(measured, operator).or(infinite())
        }
        (Sort::Text, _, Some(text)) if version::parse(text).is_some() && operator != "==" => {
            let version = |it: Code| Code::call("semver", [it]);
            let order = version(measured.value()).method("compareTo", [version(text.into())]);
            Code::call("isSemver", [measured.value()]).and(order.compare(operator, 0))
        }
        (Sort::Text, _, Some(text)) => {
            Amount::of_text(text).compare(measured, operator).or(infinite())
        }
        (Sort::Number, _, Some(text)) => {
            let seconds = || Some(Code::literal(&(duration::parse(text)? as f64 / 1e9).into()));
            let number = Amount::of_text(text).number.or_else(seconds);
            number.map_or(false.into(), |it| measured.value().compare(operator, it))
        }
        (Sort::Text, Sort::Text, None) if measured.as_constant().is_none() => return None,
        (Sort::Text | Sort::Number, Sort::Text, None) => {
            order(value, key, &|it| accepts(it.reverse()))?
        }
        _ => false.into(),
    })
}
