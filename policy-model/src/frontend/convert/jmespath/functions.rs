//! The JMESPath functions that CEL can spell.

use expr::{Shape, jmespath::syntax::Call};
use serde_json::Value;

use super::{Absent, Outcome, Translator, origin_of};
use crate::frontend::convert::{
    Obstacle, Refusal,
    code::Code,
    term::{Build, Origin, Sort, Term, stream::Stream},
    text,
};

impl Translator<'_> {
    pub(super) fn call(&self, call: &Call, input: Option<&Term>) -> Outcome {
        let argument = |node| self.eval(node, input, Absent::Null);
        let arguments = call.arguments.iter().map(argument).collect::<Outcome<Vec<_>>>()?;
        let refusal = || Refusal::new(Obstacle::Function, format_args!("`{}()`", call.name));
        let result = match self.taking_null(&call.name, &arguments) {
            Some(result) => result,
            None => {
                let present = Code::all(arguments.iter().map(Term::is_present));
                let sure: Vec<_> = arguments.iter().map(|it| it.assumed().settled()).collect();
                let result = match present.is(false) {
                    true => Term::null(),
                    false => self.apply(&call.name, &sure).ok_or_else(refusal)?,
                };
                // CEL would take a list for the map that these need.
                let maps = sure
                    .iter()
                    .filter(|_| matches!(&*call.name, "keys" | "values" | "label_match"));
                let are_maps =
                    Code::all(maps.map(|it| it.by_sort(|sort| (sort == Sort::Map).into())));
                result.needing(present.and(are_maps))
            }
        };
        Ok(arguments.iter().fold(result, Term::after))
    }

    fn taking_null(&self, name: &str, arguments: &[Term]) -> Option<Term> {
        match (name, arguments) {
            ("not_null", [first, second]) if first.sorts() == second.sorts() => {
                let term =
                    Term::new(first.or(second.value()), first.shape.clone(), origin_of(arguments));
                Some(term.only_if(&first.is_present().or(second.is_present())))
            }
            ("to_array", [list]) if list.is(Sort::List) => {
                let stream = self.scope.elements(list);
                let code = list.or(Code::list([Code::null().dynamic()]));
                let term = Term::new(code, list.shape.clone(), list.origin);
                Some(Term { build: Build::Wrapped(stream.into()), ..term })
            }
            _ => None,
        }
    }

    /// No argument is null. One of unknown type is taken to be of the type that the function needs.
    fn apply(&self, name: &str, arguments: &[Term]) -> Option<Term> {
        let is_text = |it: &Term| it.may_be(Sort::Text);
        let all_text = arguments.iter().all(is_text);
        let origin = arguments.first()?.origin;
        let method = |name| {
            let (first, rest) = arguments.split_first()?;
            all_text.then(|| first.value().method(name, rest.iter().map(Term::value)))
        };
        let text = |code| Term::new(code, Shape::Text, origin);
        Some(match (name, arguments) {
            ("length", [value]) => length(value)?,
            ("keys", [map]) if map.may_be(Sort::Map) => self.keys(map).into_term(true.into()),
            ("values", [map]) if map.may_be(Sort::Map) => self.values(map).into_term(true.into()),
            ("contains", [whole, part]) => self.contains(whole, part)?,
            ("starts_with", [_, _]) => Term::boolean(method("startsWith")?),
            ("ends_with", [_, _]) => Term::boolean(method("endsWith")?),
            ("to_upper" | "to_lower", [_]) => {
                self.scope.unit.assume("a change of case is taken to concern ASCII letters only");
                text(method(if name == "to_upper" { "upperAscii" } else { "lowerAscii" })?)
            }
            ("replace_all", [_, old, _]) if is_word(old) => {
                Term::new(method("replace")?, Shape::Text, origin_of(arguments))
            }
            ("split", [_, separator]) if is_word(separator) => {
                Term::new(method("split")?, Shape::list(Shape::Text), origin)
            }
            ("join", [separator, list]) if is_text(separator) && list.may_be(Sort::List) => {
                Term::new(
                    list.value().method("join", [separator.value()]),
                    Shape::Text,
                    origin_of(arguments),
                )
            }
            ("trim_prefix", [whole, prefix]) => {
                let rest = whole.value().method("substring", [prefix.value().size()]);
                text(method("startsWith")?.choose(rest, whole.value()))
            }
            ("sort", [list]) if list.may_be(Sort::List) => {
                let stream = self.scope.elements(list);
                let sorted = Term::new(list.value().method("sort", []), list.shape.clone(), origin);
                Term { build: Build::Sorted(stream.into()), ..sorted }
            }
            ("regex_match", [pattern, value]) => {
                expr::regex(pattern.as_constant()?.as_str()?).ok()?;
                Term::boolean(value.spelled().method("matches", [pattern.value()]))
            }
            ("pattern_match", [pattern, value]) => {
                Term::boolean(text::matches(&value.spelled(), pattern.as_constant()?.as_str()?))
            }
            ("label_match", [wanted, labels])
                if arguments.iter().all(|it| it.may_be(Sort::Map)) =>
            {
                let keys = Stream::of_keys(wanted, self.scope.fresh("key"));
                let key = keys.item.value();
                let same = labels.value().index(&key).equals(wanted.value().index(&key));
                Term::boolean(keys.every(key.compare("in", labels.value()).and(same)))
            }
            _ => return None,
        })
    }

    fn contains(&self, whole: &Term, part: &Term) -> Option<Term> {
        let in_list = || {
            let stream = whole.as_set().cloned().unwrap_or_else(|| self.scope.elements(whole));
            let may_equal = Code::from(stream.item.shape.overlaps(&part.shape));
            stream.keeping(&may_equal.and(stream.item.value().equals(part.value())))
        };
        let in_text = || {
            let found = whole.value().method("contains", [part.value()]);
            part.by_sort(|sort| Code::from(sort == Sort::Text).and(&found))
        };
        Some(match (whole.may_be(Sort::List), whole.may_be(Sort::Text)) {
            (true, true) => Term::boolean(
                Sort::List.test(&whole.value()).choose(in_list().exists(true.into()), in_text()),
            ),
            (true, false) => Term::boolean(in_list().exists(true.into())),
            (false, true) => Term::boolean(in_text()),
            (false, false) => return None,
        })
    }
}

fn is_word(term: &Term) -> bool {
    term.as_constant().and_then(Value::as_str).is_some_and(|it| !it.is_empty())
}

fn length(value: &Term) -> Option<Term> {
    let number = |code| Term::new(code, Shape::Number, Origin::Plain);
    match &value.build {
        Build::Constant(Value::Array(items)) => Some(Term::constant(items.len().into())),
        Build::Elements(stream) => Some(number(stream.count())),
        Build::Defaulted(list, other) if other == "" && list.is(Sort::List) => length(list),
        _ => [Sort::Text, Sort::List, Sort::Map]
            .iter()
            .any(|it| value.may_be(*it))
            .then(|| number(value.value().size())),
    }
}
