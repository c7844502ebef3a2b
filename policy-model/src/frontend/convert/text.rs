//! Wildcards, quantities and durations in CEL.

use std::cmp::Ordering;

use expr::{duration, quantity::Quantity, wildcard::contains_wildcard};

use super::{
    code::{Code, Form},
    term::{Build, Origin, Sort, Term},
};

const DURATION: &str = "^[-+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$";

/// With at most 20 characters, a duration without such a part cannot overflow.
const HUGE_PART: &str = "[0-9]{7}[.0-9]*[hm]([^s]|$)|[0-9]{10}";

/// How a `*` or `?` in text from the request is read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Text,
    Wildcards,
}

/// Whether the text matches a constant pattern.
pub(super) fn matches(text: &Code, pattern: &str) -> Code {
    let core = pattern.trim_matches('*');
    let method = |name| text.method(name, [core.into()]);
    match (pattern.starts_with('*'), pattern.ends_with('*')) {
        _ if let Some(text) = text.as_str() => expr::wildcard::matches(pattern, text).into(),
        _ if !contains_wildcard(pattern) => text.equals(pattern),
        _ if core.is_empty() => true.into(),
        (true, _) | (_, true) if core == "?" => text.compare("!=", ""),
        _ if contains_wildcard(core) => {
            text.method("matches", [format!("(?s)^{}$", regex_of(pattern)).as_str().into()])
        }
        (true, true) => method("contains"),
        (true, false) => method("endsWith"),
        (false, _) => method("startsWith"),
    }
}

pub(super) fn matches_any(text: &Code, patterns: &[String]) -> Code {
    let (wild, plain): (Vec<_>, Vec<_>) = patterns.iter().partition(|it| contains_wildcard(it));
    let listed = text.among(plain.iter().map(|it| it.as_str().into()));
    listed.or(Code::any(wild.iter().map(|pattern| matches(text, pattern))))
}

pub(in crate::frontend) fn regex_of(pattern: &str) -> String {
    let part = |c: char| match c {
        '*' => ".*".into(),
        '?' => ".".into(),
        _ if r"\.+()|[]{}^$".contains(c) => format!("\\{c}"),
        _ => c.to_string(),
    };
    pattern.chars().map(part).collect()
}

/// Whether a scalar that is present acts as a pattern.
pub(super) fn has_wildcard(term: &Term, reading: Reading) -> Code {
    let test = term
        .as_constant()
        .map_or(term.spelled().method("matches", ["[*?]".into()]), |_| true.into());
    Code::from(may_be_pattern(term, reading)).and(test)
}

fn may_be_pattern(term: &Term, reading: Reading) -> bool {
    match (&term.build, term.origin) {
        (Build::Constant(value), _) => value.as_str().is_some_and(contains_wildcard),
        (Build::Joined(parts), _) => parts.iter().any(|part| may_be_pattern(part, reading)),
        _ if !term.may_be(Sort::Text) => false,
        (_, origin) => {
            matches!(origin, Origin::Author | Origin::Mixed)
                || (origin == Origin::Request && reading == Reading::Wildcards)
        }
    }
}

/// Whether the text matches a pattern that may be computed.
pub(super) fn matches_term(text: &Code, pattern: &Term, reading: Reading) -> Code {
    let spelled = pattern.spelled();
    if let Some(constant) = spelled.as_str() {
        return matches(text, constant);
    }
    if !may_be_pattern(pattern, reading) {
        return text.equals(spelled);
    }
    let replace =
        |code: Code, old: &str, new: &str| code.method("replace", [old.into(), new.into()]);
    let regex = |part: &Term| match part.spelled().as_str() {
        Some(constant) => vec![regex_of(constant).as_str().into()],
        None => {
            // All between `\Q` and `\E` is text, so only a backslash could break out.
            let mut body = replace(part.spelled(), r"\", r"\E\\\Q");
            if may_be_pattern(part, reading) {
                body = replace(replace(body, "*", r"\E.*\Q"), "?", r"\E.\Q");
            }
            vec![r"\Q".into(), body, r"\E".into()]
        }
    };
    let parts = if let Build::Joined(parts) = &pattern.build {
        parts
    } else {
        std::slice::from_ref(pattern)
    };
    let pieces =
        ["(?s)^".into()].into_iter().chain(parts.iter().flat_map(regex)).chain(["$".into()]);
    text.method("matches", Code::sum(pieces))
}

/// The operator that holds for just these orders.
pub(super) fn operator(accepts: impl Fn(Ordering) -> bool) -> &'static str {
    match [Ordering::Less, Ordering::Equal, Ordering::Greater].map(accepts) {
        [true, true, _] => "<=",
        [true, ..] => "<",
        [_, true, true] => ">=",
        [_, true, _] => "==",
        _ => ">",
    }
}

/// What a value is measured against, in each way that it can be read.
pub(super) struct Amount {
    quantity: Option<Code>,
    duration: Option<Code>,
    /// The same for a value that is a number.
    pub number: Option<Code>,
    /// Text that is both a duration and a quantity counts as the former.
    prefers_duration: bool,
}

impl Amount {
    pub fn of_text(text: &str) -> Self {
        let quantity = Quantity::parse(text);
        let number =
            |it: Quantity| it.to_i64().map_or_else(|| it.to_f64().into(), serde_json::Value::from);
        Self {
            quantity: quantity.map(|_| Code::call("quantity", [text.into()])),
            duration: duration::parse(text).map(|_| Code::call("duration", [text.into()])),
            number: quantity.map(|it| Code::literal(&number(it))),
            prefers_duration: true,
        }
    }

    pub fn of_quantity(text: &str) -> Self {
        Self { duration: None, ..Self::of_text(text) }
    }

    /// Beside a duration, a number counts seconds.
    pub fn of_number(number: &Term) -> Self {
        let text = number.spelled();
        Self {
            quantity: Some(Code::call("quantity", [text.clone()])),
            duration: Some(Code::call("duration", Code::sum([text, "s".into()]))),
            number: Some(number.value()),
            prefers_duration: false,
        }
    }

    pub fn is_some(&self) -> bool {
        self.quantity.is_some() || self.duration.is_some()
    }

    /// Compares a scalar by its text. It is false for one that is no amount.
    pub fn compare(&self, value: &Term, operator: &'static str) -> Code {
        let text = value.spelled();
        // Such a field holds a quantity, a percentage or a port's name, and never a duration.
        let is_int_or_string =
            value.sorts() == [Sort::Text, Sort::Number] && self.quantity.is_some();
        let is_quantity = match is_int_or_string {
            true => Code::call("isQuantity", [text.clone()]),
            false => is_quantity(&text),
        };
        let as_quantity = self.quantity.as_ref().map_or(false.into(), |own| {
            is_quantity.and(compare_quantities(
                &Code::call("quantity", [text.clone()]),
                operator,
                own,
            ))
        });
        let Some(own) = self.duration.as_ref().filter(|_| !is_int_or_string) else {
            return as_quantity;
        };
        let as_duration = Code::call("duration", [text.clone()]).compare(operator, own);
        match self.prefers_duration {
            true => is_duration(&text).choose(as_duration, as_quantity),
            false => as_quantity.or(Code::all([!is_quantity, is_duration(&text), as_duration])),
        }
    }
}

/// Whether two texts spell the same duration, or the same quantity.
pub(super) fn same_amount(a: &Code, b: &Code) -> Code {
    let [first, second] = [a, b].map(|it| move |function| Code::call(function, [it.clone()]));
    let quantities = compare_quantities(&first("quantity"), "==", &second("quantity"));
    (is_duration(a).and(is_duration(b))).choose(
        first("duration").equals(second("duration")),
        Code::all([is_quantity(a), is_quantity(b), quantities]),
    )
}

/// The same test, in which a duration that may overflow compares as false. CEL would give an error.
pub(super) fn without_overflow(test: &Code) -> Code {
    test.rewrite(&mut |part| {
        let (Form::Operator(_), [measured, _]) = (part.form(), part.parts()) else { return None };
        let (Form::Function("duration"), [text]) = (measured.form(), measured.parts()) else {
            return None;
        };
        Some(Code::all([
            text.size().compare("<=", 20),
            !text.method("matches", [HUGE_PART.into()]),
            part.clone(),
        ]))
    })
}

pub(super) fn is_zero(text: &Code) -> Code {
    const ZERO: &str = "^[-+]?(0+[.]?0*|[.]0+)([eE][-+]?[0-9]+|[KMGTPE]i|[numkMGTPE]|(([nuµμm]?s|m|h)(0+[.]?0*|[.]0+))*([nuµμm]?s|m|h))?$";
    text.method("matches", [ZERO.into()])
}

fn compare_quantities(a: &Code, operator: &'static str, b: &Code) -> Code {
    match operator {
        "<" => a.method("isLessThan", [b.clone()]),
        ">" => a.method("isGreaterThan", [b.clone()]),
        _ => a.method("compareTo", [b.clone()]).compare(operator, 0),
    }
}

/// To Kubernetes a suffix alone is a quantity too.
fn is_quantity(text: &Code) -> Code {
    text.method("matches", ["^[-+]?[.]?[0-9]".into()]).and(Code::call("isQuantity", [text.clone()]))
}

fn is_duration(text: &Code) -> Code {
    text.method("matches", [DURATION.into()])
}
