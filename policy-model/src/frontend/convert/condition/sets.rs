//! The operators that look keys up among values.

use expr::{Shape, wildcard};
use serde_json::Value;

use super::Comparison;
use crate::{
    frontend::convert::{
        code::Code,
        fault::Fault,
        scalar,
        term::{Build, Origin, Sort, Term, stream::Stream},
        text::{self, Reading},
    },
    language::{conditions::operator::Operator, pattern::scalar::Range},
    resource::document::GoText,
};

const JSON_LIST: &str = r#"^\s*\[\s*("([^"\\]|\\.)*"(\s*,\s*"([^"\\]|\\.)*")*)?\s*\]\s*$"#;

enum Set {
    Texts(Vec<String>),
    Range(Range),
    Elements(Stream),
    /// Scalars, of which some are computed.
    Members(Vec<Term>),
}

impl Comparison<'_> {
    /// For `AnyIn` and `AnyNotIn` on a list of the request: each element that makes it hold.
    pub(super) fn by_element(&self, key: &Term, value: &Term) -> Option<Fault> {
        let Operator::Among { every: false, negated } = self.operator else { return None };
        let is_list = |it: &Term| it.is(Sort::List) && it.as_constant().is_none();
        // `AnyIn` reads both sides alike.
        let (list, other) = match (is_list(key), is_list(value)) {
            (true, _) => (key, value),
            (_, true) if !negated && key.as_constant().is_some() => {
                (value, &Term::constant(texts(key.as_constant()?)?.into()))
            }
            _ => return None,
        };
        let elements = self.elements(list)?;
        let has = self.has(&self.set(&other.assumed())?, &elements.item, self.reading(negated));
        let of_null = self.of_null_value(&Term::constant("any".into()));
        let holds = other.is_present().choose(if negated { !has } else { has }, of_null);
        let shown = elements.item.shown();
        Some(Fault::single(holds, self.label, shown).within(&elements))
    }

    /// Neither operand is null.
    pub(super) fn membership(&self, key: &Term, value: &Term) -> Option<Code> {
        if key.is(Sort::Map) || value.is(Sort::Map) {
            return Some(false.into());
        }
        let set = self.set(value)?;
        let (every, negated) = match self.operator {
            Operator::Among { every, negated } => (every, negated),
            // With a list of keys these take no wildcards.
            Operator::Subset { negated }
                if !key.may_be(Sort::List) && !matches!(set, Set::Range(_)) =>
            {
                (false, negated)
            }
            _ => return None,
        };
        let wanted = |key: &Term| {
            let has = self.has(&set, key, self.reading(negated));
            if negated { !has } else { has }
        };
        if let Some(constant) = key.as_constant() {
            let each = texts(constant)?.into_iter().map(|it| wanted(&Term::constant(it.into())));
            return Some(if every { Code::all(each) } else { Code::any(each) });
        }
        let keys = self.elements(key)?;
        Some(if every { keys.every(wanted(&keys.item)) } else { keys.exists(wanted(&keys.item)) })
    }

    /// `None` if they may be null, or are no scalars.
    fn elements(&self, term: &Term) -> Option<Stream> {
        let stream = match &term.build {
            Build::Sorted(stream) => (**stream).clone(),
            Build::Wrapped(_) => return None,
            Build::Members(_) if term.origin == Origin::Mixed => return None,
            Build::Members(members) if !members.iter().all(|it| it.is_present().is(true)) => {
                return None;
            }
            _ => self.scope.elements_or_itself(term),
        };
        (!stream.item.is(Sort::Map) && !stream.item.is(Sort::List)).then_some(stream)
    }

    fn set(&self, value: &Term) -> Option<Set> {
        if let Some(constant) = value.as_constant() {
            let text = constant.as_str().unwrap_or_default();
            let listed = serde_json::from_str(text).ok().or_else(|| texts(constant));
            return Range::parse(text).map(Set::Range).or(listed.map(Set::Texts));
        }
        if let Build::Members(members) = &value.build {
            let is_scalar = |it: &Term| {
                it.is_present().is(true) && !it.may_be(Sort::List) && !it.may_be(Sort::Map)
            };
            return members.iter().all(is_scalar).then(|| Set::Members(members.to_vec()));
        }
        if let Build::Joined(_) = &value.build {
            return Some(Set::Members(vec![value.clone()]));
        }
        if value.origin != Origin::Author || !value.may_be(Sort::Text) {
            return self.elements(value).map(Set::Elements);
        }
        self.scope
            .unit
            .assume("looked-up text is taken to be one item or a JSON list, and no range");
        let code = value.value();
        let is_json = code.method("matches", [JSON_LIST.into()]);
        let of_text = is_json
            .choose(Code::call("json.unmarshal", [code.clone()]), Code::list([code.clone()]));
        let list = value.by_sort(|sort| match sort {
            Sort::Text => of_text.clone(),
            Sort::List => code.clone(),
            _ => Code::list([code.clone()]),
        });
        let shape = Shape::list(if value.is(Sort::Text) { Shape::Text } else { Shape::Any });
        self.elements(&Term::new(list, shape, Origin::Author)).map(Set::Elements)
    }

    /// Either side may be a pattern for the other.
    fn has(&self, set: &Set, key: &Term, reading: Reading) -> Code {
        let spelled = key.spelled();
        match set {
            Set::Texts(items) if key.sorts().len() > 2 => key.by_sort(|sort| match sort {
                Sort::List | Sort::Map => items.iter().any(|it| it == "*").into(),
                _ => self.has(set, &key.narrowed(sort), reading),
            }),
            Set::Range(range) => scalar::in_range(range, key),
            Set::Texts(items) if key.is(Sort::Bool) => {
                let has = |text| items.iter().any(|item| wildcard::matches(item, text));
                key.value().choose(has("true"), has("false"))
            }
            Set::Texts(items)
                if key.is(Sort::Number) && !items.iter().any(|it| it.contains(['*', '?', '.'])) =>
            {
                let whole =
                    |it: &String| it.parse::<i64>().ok().filter(|number| number.to_string() == *it);
                key.value().among(items.iter().filter_map(whole).map(Code::from))
            }
            Set::Texts(items) => {
                let as_pattern = self.scope.closed(|| {
                    let name = self.scope.fresh("listed");
                    let matches = |text: &Code| text::matches_term(text, key, reading);
                    match items.as_slice() {
                        [only] => matches(&only.as_str().into()),
                        _ => Code::literal(&items.clone().into())
                            .exists(&name, matches(&Code::name(&name))),
                    }
                });
                text::matches_any(&spelled, items)
                    .or(text::has_wildcard(key, reading).and(as_pattern))
            }
            Set::Elements(stream) => stream.exists(is_alike(&stream.item, key, reading)),
            Set::Members(members) => Code::any(members.iter().map(|it| is_alike(it, key, reading))),
        }
    }
}

fn is_alike(item: &Term, key: &Term, reading: Reading) -> Code {
    let as_pattern = |pattern: &Term, text: &Term| {
        text::has_wildcard(pattern, reading).and(text::matches_term(
            &text.spelled(),
            pattern,
            reading,
        ))
    };
    Code::any([item.spelled().equals(key.spelled()), as_pattern(item, key), as_pattern(key, item)])
}

/// A scalar or the items of a list, as text.
fn texts(constant: &Value) -> Option<Vec<String>> {
    let items = constant.as_array().map_or(std::slice::from_ref(constant), Vec::as_slice);
    (!constant.is_null() && !constant.is_object())
        .then(|| items.iter().map(|it| GoText(it).to_string()).collect())
}
