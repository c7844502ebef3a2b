//! The operators that look keys up among values.

use expr::{Shape, wildcard};
use serde_json::Value;

use super::Comparison;
use crate::{
    frontend::convert::{
        Dialect,
        code::Code,
        scalar,
        term::{Build, Origin, Sort, Term, stream::Stream},
        text::{self, Reading},
    },
    language::{conditions::operator::Operator, pattern::scalar::Range},
    resource::document::GoText,
};

/// Just what the engine's JSON parser takes for a list of strings, with `TEXT` for one.
const JSON_LIST: &str = r"^[ \t\r\n]*\[[ \t\r\n]*(TEXT(,[ \t\r\n]*TEXT)*)?\][ \t\r\n]*$";
const JSON_TEXT: &str = r#""([^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u(?i:[0-9a-ce-f][0-9a-f]{3}|d[0-7][0-9a-f]{2})|\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2}))*"[ \t\r\n]*"#;
/// The same where a backslash is a plain character, as it is in request text.
const PLAIN_TEXT: &str = r#""[^"\x00-\x1f]*"[ \t\r\n]*"#;

enum Set {
    Texts(Vec<String>),
    Range(Range),
    Elements(Stream),
    /// The items of request text, read as data and read as the policy's own text would be.
    Readings(Box<[Stream; 2]>),
    /// Scalars, of which some are computed.
    Members(Vec<Term>),
}

impl Comparison<'_> {
    /// For `AnyIn` and `AnyNotIn` on a list of the request: whether an element makes it hold.
    pub(super) fn by_element(&self, key: &Term, value: &Term) -> Option<Code> {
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
        let has =
            self.has(&self.set(&other.assumed(), list)?, &elements.item, self.reading(negated));
        let of_null = self.of_null_value(&Term::constant("any".into()));
        let holds = other.is_present().choose(if negated { !has } else { has }, of_null);
        Some(elements.exists(holds))
    }

    /// Neither operand is null.
    pub(super) fn membership(&self, key: &Term, value: &Term) -> Option<Code> {
        if key.is(Sort::Map) || value.is(Sort::Map) {
            return Some(false.into());
        }
        let set = self.set(value, key)?;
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
        let holds =
            if every { keys.every(wanted(&keys.item)) } else { keys.exists(wanted(&keys.item)) };
        // A leaf without a schema may be a map, which has no keys to look up.
        Some(key.by_sort(|sort| (sort != Sort::Map).into()).and(holds))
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

    fn set(&self, value: &Term, key: &Term) -> Option<Set> {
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
        if value.origin == Origin::Request && value.is(Sort::Text) {
            return self.of_request_text(value, key);
        }
        if value.origin != Origin::Author || !value.may_be(Sort::Text) {
            return self.elements(value).map(Set::Elements);
        }
        self.scope
            .unit
            .assume("looked-up text is taken to be one item or a JSON list, and no range");
        let code = value.value();
        let of_text = json_list(&code);
        let list = value.by_sort(|sort| match sort {
            Sort::Text => of_text.clone(),
            Sort::List => code.clone(),
            _ => Code::list([code.clone()]),
        });
        let shape = Shape::list(if value.is(Sort::Text) { Shape::Text } else { Shape::Any });
        self.elements(&Term::new(list, shape, Origin::Author)).map(Set::Elements)
    }

    /// It is one item or a JSON list. Its escapes and ranges count only where that is stricter.
    fn of_request_text(&self, value: &Term, key: &Term) -> Option<Set> {
        let code = value.value();
        let elements =
            |list| self.elements(&Term::new(list, Shape::list(Shape::Text), value.origin));
        let quoted = code.method("findAll", [r#""[^"]*""#.into()]);
        let unquoted = Code::name("text").method("replace", ["\"".into(), "".into()]);
        let items = quoted.each("map", "text", unquoted);
        let as_data =
            elements(is_list_of(PLAIN_TEXT, &code).choose(items, Code::list([code.clone()])))?;
        if self.reading(self.operator.is_exclusion()) == Reading::Text {
            return Some(Set::Elements(as_data));
        }
        let keys = texts(key.as_constant()?)?;
        let may_be_in_range = keys.iter().any(|it| text::Amount::of_text(it).is_some());
        if may_be_in_range || self.scope.unit.dialect == Dialect::Native {
            return None;
        }
        Some(Set::Readings([as_data, elements(json_list(&code))?].into()))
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
            Set::Readings(streams) => Code::any(
                (streams.iter().zip([Reading::Text, reading]))
                    .map(|(it, reading)| it.exists(is_alike(&it.item, key, reading))),
            ),
            Set::Members(members) => Code::any(members.iter().map(|it| is_alike(it, key, reading))),
        }
    }
}

fn is_list_of(item: &str, text: &Code) -> Code {
    text.method("matches", [JSON_LIST.replace("TEXT", item).as_str().into()])
}

/// The list that the text spells, or else the text as the only item.
fn json_list(text: &Code) -> Code {
    let list = Code::call("json.unmarshal", [text.clone()]);
    is_list_of(JSON_TEXT, text).choose(list, Code::list([text.clone()]))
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
pub(super) fn texts(constant: &Value) -> Option<Vec<String>> {
    let items = constant.as_array().map_or(std::slice::from_ref(constant), Vec::as_slice);
    (!constant.is_null() && !constant.is_object())
        .then(|| items.iter().map(|it| GoText(it).to_string()).collect())
}
