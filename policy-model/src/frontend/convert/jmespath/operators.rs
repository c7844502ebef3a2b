//! `||`, `&&` and the comparisons.

use std::cmp::Ordering;

use expr::{Shape, jmespath::syntax::Comparator};
use serde_json::Value;

use super::Translator;
use crate::frontend::convert::{
    code::{Access, Code},
    term::{Build, Origin, Sort, Term},
    text,
};

impl Translator<'_> {
    pub(super) fn or(&self, left: Term, right: Term) -> Term {
        let truthy = left.is_truthy();
        let sound = left.sound.and(truthy.or(&right.sound));
        let errs_hard = left.errs_hard || right.errs_hard;
        let shape = Shape::one_of([left.shape.clone(), right.shape.clone()]);
        let is_empty = right.is_truthy().is(false);
        let is_like = right.sorts().first().is_some_and(|sort| left.is(*sort));
        let term = match (truthy.as_bool(), right.as_constant()) {
            (Some(true), _) => left,
            (Some(false), _) => right,
            (_, Some(Value::Null)) => left.only_if(&truthy),
            _ if [&left, &right].iter().all(|it| it.is(Sort::Bool) && it.is_present().is(true)) => {
                Term::new(truthy.or(right.value()), Shape::Bool, Origin::Plain)
            }
            (_, Some(Value::Array(_))) if is_empty && is_like => {
                let list = Term::new(left.or(&right.base), shape, left.origin);
                let stream = self.scope.elements(&left);
                Term {
                    shape: Shape::list(stream.item.shape.clone()),
                    build: Build::Elements(stream.into()),
                    ..list
                }
            }
            (_, Some(_)) if is_like && (is_empty || left.is(Sort::Number)) => {
                Term::new(left.or(&right.base), left.shape, left.origin)
            }
            (_, constant) => {
                let is_uniform = left.sorts().len() == 1 && left.sorts() == right.sorts();
                let other = if is_uniform { right.value() } else { right.value().dynamic() };
                let origin = left.origin.with(right.origin);
                let term = Term::new(truthy.choose(left.value(), other), shape, origin);
                let build = match constant
                    .filter(|_| left.is(Sort::List) || right.origin != Origin::Plain)
                {
                    Some(constant) => Build::Defaulted(left.settled().into(), constant.clone()),
                    None => Build::Opaque,
                };
                Term { build, ..term }.only_if(&truthy.or(right.is_present()))
            }
        };
        Term { sound, errs_hard, ..term }
    }
}

/// Of two booleans, the second of which is evaluated only if the first holds.
pub(super) fn both(left: &Term, right: &Term) -> Term {
    let term = Term::boolean(left.value().and(right.value()));
    Term { sound: left.value().implies(&right.sound), errs_hard: right.errs_hard, ..term }
        .after(left)
}

pub(super) fn compare(comparator: Comparator, left: &Term, right: &Term) -> Term {
    match comparator {
        Comparator::Equal => Term::boolean(equal(left, right)),
        Comparator::NotEqual => Term::boolean(!equal(left, right)),
        _ => {
            let is_number =
                |it: &Term| it.is_present().and(it.by_sort(|sort| (sort == Sort::Number).into()));
            let operator = text::operator(|order: Ordering| comparator.accepts(order));
            Term::boolean(left.value().compare(operator, right.value()))
                .only_if(&is_number(left).and(is_number(right)))
        }
    }
}

fn equal(left: &Term, right: &Term) -> Code {
    let optional = |it: &Term| {
        (it.exists.is(true) && !it.keys.is_empty() && !it.is_nullable)
            .then(|| it.base.path(&it.keys, Access::Optional))
    };
    let same = match (&left.build, &right.build) {
        (Build::Constant(a), Build::Constant(b)) if !a.is_number() => return (a == b).into(),
        _ if let Some((a, b)) = optional(left).zip(optional(right)) => return a.equals(b),
        (Build::Members(a), Build::Members(b)) if a.len() == b.len() => {
            Code::all(a.iter().zip(&**b).map(|(a, b)| equal(a, b)))
        }
        _ => Code::from(left.shape.overlaps(&right.shape)).and(left.value().equals(right.value())),
    };
    left.is_present().choose(right.is_present().and(same), !right.is_present())
}
