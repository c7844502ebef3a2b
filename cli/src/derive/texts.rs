//! The values on either side of the boundary that a constant draws.
//!
//! A constant is read in every way that it might be meant: as text, as a pattern with operators and
//! wildcards, as a number, quantity or duration, and as a regular expression.

use expr::{duration, quantity::Quantity};
use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};
use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::Value;

const LONGEST_TEXT: usize = 300;
const REGEX_SAMPLES: usize = 5;

/// Text that a wildcard pattern matches.
pub fn instance(pattern: &str, filling: &str) -> String {
    pattern.replace('*', filling).replace('?', "a")
}

/// A value that a leaf of a pattern is likely to accept.
pub fn satisfying(pattern: &Value) -> Value {
    let Some(text) = pattern.as_str() else { return pattern.clone() };
    let first = text.split(['|', '&']).next().unwrap_or_default().trim();
    let operand = operands(first).into_iter().next().unwrap_or_default();
    let [below, above] = neighbours(operand).unwrap_or_else(|| ["b".into(), "b".into()]);
    match first.as_bytes() {
        [b'<' | b'>', b'=', ..] => operand.into(),
        [b'<', ..] => below.into(),
        [b'>' | b'!', ..] => above.into(),
        _ => instance(operand, "a").into(),
    }
}

/// What is left of a pattern without its operators.
fn operands(pattern: &str) -> Vec<&str> {
    let terms =
        pattern.split(['|', '&']).map(|it| it.trim_start_matches(['!', '<', '>', '=', ' ']).trim());
    let ends = |term| {
        let (low, high) = str::split_once(term, "!-").or_else(|| term.split_once('-'))?;
        neighbours(low).and(neighbours(high)).map(|_| vec![low, high])
    };
    terms.flat_map(|term| ends(term).unwrap_or_else(|| vec![term])).collect()
}

/// The number and the unit of a quantity, a duration or a percentage.
fn measure(text: &str) -> Option<(f64, &str)> {
    let (number, unit) =
        text.split_at(text.find(|c: char| c.is_alphabetic() || c == '%').unwrap_or(text.len()));
    let is_measure =
        unit == "%" || Quantity::parse(text).is_some() || duration::parse(text).is_some();
    Some((number.parse().ok().filter(|_| is_measure)?, unit))
}

fn neighbours(text: &str) -> Option<[String; 2]> {
    let (number, unit) = measure(text)?;
    let step = if number.fract() == 0.0 { 1.0 } else { 0.125 };
    Some([number - step, number + step].map(|it| format!("{it}{unit}")))
}

/// Values that the constant matches.
pub fn hits(constant: &Value, random: &mut StdRng) -> Vec<Value> {
    let Some(text) = constant.as_str() else { return vec![constant.clone()] };
    let is_regex = text.contains(['^', '$', '[', '\\', '(', '+']) || text.contains(".*");
    let regex = is_regex.then(|| regex_syntax::parse(text).ok()).flatten();
    let texts: Vec<_> = match regex {
        Some(regex) => (0..REGEX_SAMPLES).map(|_| sample(&regex, random)).collect(),
        None if text == "*" => vec![text.into(), "a".into()],
        None => operands(text).into_iter().map(|it| instance(it, "a")).collect(),
    };
    texts.into_iter().map(Value::from).collect()
}

/// Values that it only just matches, or only just does not. `hits` are its own.
pub fn near(constant: &Value, hits: &[Value]) -> Vec<Value> {
    let mut all = Vec::<String>::new();
    if let Some(text) = constant.as_str() {
        all.push(text.into());
        for operand in operands(text).into_iter().filter(|it| it.contains(['*', '?'])) {
            all.extend([
                instance(operand, ""),
                instance(operand, "b/c:d"),
                operand.replace(['*', '?'], ""),
            ]);
        }
    }
    for hit in hits.iter().filter(|it| !it.is_boolean()) {
        let text = hit.as_str().map_or_else(|| hit.to_string(), String::from);
        if let Some((number, unit)) = measure(&text) {
            all.extend(neighbours(&text).into_iter().flatten());
            all.extend([number + 0.5, number * 2.0].map(|it| format!("{it}{unit}")));
            // The same amount in another unit.
            let amount = Quantity::parse(&text).filter(|_| !unit.is_empty());
            all.extend(amount.map(|it| it.to_f64().to_string()));
            all.extend(duration::parse(&text).filter(|_| !unit.is_empty()).map(duration::format));
            // It may be a length.
            let length = hit.as_u64().and_then(|it| usize::try_from(it).ok());
            let length = length.filter(|it| (2..LONGEST_TEXT).contains(it));
            all.extend(
                length.into_iter().flat_map(|it| [it - 1, it, it + 1]).map(|it| "a".repeat(it)),
            );
        } else if let Some((last, _)) = text.char_indices().last() {
            let stem = text.get(..last).unwrap_or_default();
            let lower = text.to_lowercase();
            let other_case = if lower == text { text.to_uppercase() } else { lower };
            all.extend([format!("{text}a"), format!("a{text}"), stem.into(), other_case]);
            all.extend([format!("a{text}a"), format!("{stem}*"), text.replacen('.', "x", 1)]);
        }
    }
    all.into_iter().map(Value::from).collect()
}

/// Text that the expression matches, unless it has an assertion in its middle.
fn sample(regex: &Hir, random: &mut StdRng) -> String {
    match regex.kind() {
        HirKind::Empty | HirKind::Look(_) => String::new(),
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).into(),
        HirKind::Class(Class::Bytes(_)) => "a".into(),
        HirKind::Class(Class::Unicode(class)) => {
            let has =
                |c: &char| class.iter().any(|range| (range.start()..=range.end()).contains(c));
            let ends = class.iter().flat_map(|range| [range.start(), range.end()]);
            let plain = ['a', 'z', '0', '9'].into_iter().filter(has);
            let choices: Vec<_> = ends.filter(char::is_ascii_alphanumeric).chain(plain).collect();
            let first = class.iter().next().map(|range| range.start());
            choices.choose(random).copied().or(first).map(String::from).unwrap_or_default()
        }
        HirKind::Repetition(repetition) => {
            let counts =
                [repetition.min, repetition.max.unwrap_or(repetition.min.saturating_add(1))];
            let count = if random.random_bool(0.5) { counts[0] } else { counts[1] };
            let one = sample(&repetition.sub, random);
            one.repeat((count as usize).min(LONGEST_TEXT / one.len().max(1)))
        }
        HirKind::Capture(capture) => sample(&capture.sub, random),
        HirKind::Concat(parts) => parts.iter().map(|it| sample(it, random)).collect(),
        HirKind::Alternation(choices) => {
            choices.choose(random).map(|it| sample(it, random)).unwrap_or_default()
        }
    }
}
