//! Preconditions, deny conditions and the conditions of exceptions.

mod scalars;
mod sets;

use std::cmp::Ordering;

use expr::{Budget, Template, Val};
use serde::Deserialize;
use serde_json::Value;

use self::scalars::{by_sorts, equal, order};
use super::{
    Obstacle, Refusal,
    check::Check,
    code::Code,
    fault::Fault,
    scope::Scope,
    term::{Build, Origin, Sort, Term, stream::Stream},
    text::Reading,
};
use crate::language::conditions::{Ambiguity, operator::Operator};

/// A block of conditions, each with its field.
pub(super) struct Groups<'a> {
    pub any: Vec<(String, &'a Value)>,
    pub all: Vec<(String, &'a Value)>,
}

struct Comparison<'c> {
    scope: &'c Scope<'c>,
    operator: Operator,
    ambiguity: Ambiguity,
    label: &'c str,
    /// The value is the author's own data, with null for its default.
    is_waived: bool,
}

impl<'a> Groups<'a> {
    pub fn is_empty(&self) -> bool {
        self.any.is_empty() && self.all.is_empty()
    }

    pub fn of(source: Option<&'a Value>) -> Self {
        let group = |name: &str, list: Option<&'a Value>| {
            let entries = list.and_then(Value::as_array).into_iter().flatten().enumerate();
            entries.map(|(position, it)| (format!("{name}[{position}]"), it)).collect()
        };
        match source {
            Some(Value::Object(map)) => {
                Self { any: group("any", map.get("any")), all: group("all", map.get("all")) }
            }
            list => Self { any: Vec::new(), all: group("", list) },
        }
    }
}

impl Scope<'_> {
    /// Its fault is that the conditions hold.
    pub fn conditions(
        &self,
        source: Option<&Value>,
        ambiguity: Ambiguity,
    ) -> Result<Check, Refusal> {
        let groups = Groups::of(source);
        let may_fail = self.may_fail && groups.any.len() + groups.all.len() == 1;
        let translate = |group: &[(String, &Value)]| {
            let one = |(field, source): &(String, &Value)| {
                let check = self.condition(source, field, ambiguity).map_err(|it| it.at(field))?;
                let holds = check.fault.holds();
                let fails_itself = may_fail
                    && check.sound().operands("&&").iter().all(|it| holds.fails_without(it));
                Ok(match fails_itself {
                    true => Check::of(check.fault),
                    false => Check::of(check.fault.clone()).needing(&check.sound()),
                })
            };
            group.iter().map(one).collect::<Result<Vec<_>, Refusal>>()
        };
        let any = translate(&groups.any)?;
        let all = translate(&groups.all)?;
        let in_turn = |checks: &[Check], goes_on: fn(Code) -> Code| {
            checks.iter().rfold(Code::from(true), |later, it| {
                it.sound().and(goes_on(it.fault.holds()).implies(later))
            })
        };
        let one_of = Check::any(any.iter().cloned());
        let any_sound = match ambiguity {
            // An error hides no other condition that holds.
            Ambiguity::Holds if any.len() > 1 => one_of.sound().or(one_of.fault.holds()),
            _ => in_turn(&any, |holds| !holds),
        };
        let sound = any_sound.and(in_turn(&all, |holds| holds));
        let mut faults: Vec<_> = all.into_iter().map(|it| it.fault).collect();
        faults.extend((!any.is_empty()).then_some(one_of.fault));
        Ok(Check::new(Fault::All(faults), sound))
    }

    fn condition(
        &self,
        source: &Value,
        label: &str,
        ambiguity: Ambiguity,
    ) -> Result<Check, Refusal> {
        let under = |operation| {
            let scope = Self { operations: vec![operation], ..self.clone() };
            let check = scope.comparison(source, label, ambiguity).ok()?;
            check.fault.holds().as_bool().filter(|_| check.sound().is(true))
        };
        // One that reads only the operation becomes a plain test of it.
        if self.operations.len() > 1 && self.operations.iter().all(|it| under(*it).is_some()) {
            let holds = self.is_operation(|it| under(it) == Some(true));
            return Ok(Check::of(Fault::single(holds, label, [])));
        }
        self.comparison(source, label, ambiguity)
    }

    fn comparison(
        &self,
        source: &Value,
        label: &str,
        ambiguity: Ambiguity,
    ) -> Result<Check, Refusal> {
        let source = api::Comparison::deserialize(source)
            .map_err(|it| Refusal::new(Obstacle::Invalid, it))?;
        let name = source.operator.unwrap_or_default();
        let operator =
            Operator::parse(&name).ok_or_else(|| Refusal::new(Obstacle::Invalid, &name))?;
        self.closed(|| {
            let written = source.value.unwrap_or_default();
            let key = self.json(&source.key.unwrap_or_default()).map_err(|it| it.at("key"))?;
            let value = self.json(&written).map_err(|it| it.at("value"))?;
            let is_waived = value.origin < Origin::Request && defaults_to_null(&written);
            let comparison = Comparison { scope: self, operator, ambiguity, label, is_waived };
            let refusal =
                || Refusal::new(Obstacle::Expression, format_args!("`{name}` of these operands"));
            let fault = comparison.fault(&key, &value).ok_or_else(refusal)?;
            Ok(Check::new(fault, key.sound.and(value.sound)))
        })
    }
}

fn defaults_to_null(source: &Value) -> bool {
    let template = source.as_str().and_then(|it| Template::compile(it).ok());
    template.iter().flat_map(Template::segments).any(|segment| {
        matches!(segment, expr::Segment::Variable(it) if it.root.is_some_and(|root| root.defaults_to_null()))
    })
}

impl Comparison<'_> {
    fn fault(&self, key: &Term, value: &Term) -> Option<Fault> {
        if let Build::Defaulted(list, other) = &key.build {
            return self.either(list, other, |key| self.fault(key, value));
        }
        if let Build::Defaulted(list, other) = &value.build {
            return self.either(list, other, |value| self.fault(key, value));
        }
        if let Some((key, value)) = key.as_constant().zip(value.as_constant()) {
            return Some(Fault::single(self.of_constants(key, value)?.into(), self.label, []));
        }
        let is_legible = match self.operator {
            Operator::Order { .. } => true,
            Operator::Equals { .. } => value.is_legible(),
            Operator::Among { .. } | Operator::Subset { .. } => {
                key.is_legible() && value.is_legible()
            }
        };
        if !is_legible {
            return None;
        }
        if let Some(fault) = self.by_element(key, value) {
            return Some(fault);
        }
        let of_present = match key.exists.is(false) || value.exists.is(false) {
            true => false.into(),
            false => self.of_present(&key.assumed(), &value.assumed())?,
        };
        let of_key = value.is_present().choose(of_present, self.of_null_value(key));
        let holds = key.is_present().choose(of_key, self.of_null_key(value));
        Some(self.described(holds, [key, value]))
    }

    /// For an operand that has a default.
    fn either(
        &self,
        list: &Term,
        default: &Value,
        fault: impl Fn(&Term) -> Option<Fault>,
    ) -> Option<Fault> {
        let of = |value: Value| fault(&Term::constant(value));
        if !list.is(Sort::List) {
            let is_set = list.is_truthy();
            return Some(Fault::Any(vec![
                fault(&list.assumed())?.when(&is_set),
                of(default.clone())?.when(&!is_set),
            ]));
        }
        let of_list = fault(&Term { base: list.or(Code::list([])), ..list.assumed() })?;
        let of_default = of(default.clone())?;
        if of_default.holds() == of(Value::Array(Vec::new()))?.holds() {
            return Some(of_list);
        }
        Some(Fault::Any(vec![of_list.when(&list.is_truthy()), of_default.when(&!list.is_truthy())]))
    }

    fn of_constants(&self, key: &Value, value: &Value) -> Option<bool> {
        let [key, value] = [key, value].map(Val::from);
        let of_null =
            self.ambiguity == Ambiguity::Holds && self.operator.holds_of_null(&key, &value);
        Some(of_null || self.operator.holds(&key, &value, &Budget::default()).ok()?)
    }

    fn of_null_key(&self, value: &Term) -> Code {
        let holds = matches!(
            self.operator,
            Operator::Equals { negated: true } | Operator::Among { negated: true, every: true }
        );
        Code::from(holds && self.ambiguity == Ambiguity::Holds).and(is_filled(value))
    }

    fn of_null_value(&self, key: &Term) -> Code {
        match self.operator {
            Operator::Equals { negated } => negated.into(),
            Operator::Among { negated: true, .. } | Operator::Subset { negated: true } => {
                Code::from(self.ambiguity == Ambiguity::Holds && !self.is_waived)
                    .and(is_filled(&key.assumed()))
            }
            _ => false.into(),
        }
    }

    /// Request text counts as a pattern where that makes the outcome stricter.
    fn reading(&self, negated: bool) -> Reading {
        if negated == (self.ambiguity == Ambiguity::Holds) {
            Reading::Text
        } else {
            Reading::Wildcards
        }
    }

    fn of_present(&self, key: &Term, value: &Term) -> Option<Code> {
        match self.operator {
            Operator::Equals { negated } => {
                let equal = by_sorts(key, value, |key, value| {
                    Some(equal(key, value, self.reading(negated)))
                })?;
                Some(if negated { !equal } else { equal })
            }
            Operator::Order { durations_only: true, .. } => None,
            Operator::Order { accepts, .. } => {
                by_sorts(key, value, |key, value| order(key, value, &accepts))
            }
            Operator::Among { .. } | Operator::Subset { .. } => self.membership(key, value),
        }
    }

    /// A violation is known by the scalars of the request that were compared. If a count is too
    /// high, each element is one.
    fn described(&self, holds: Code, operands: [&Term; 2]) -> Fault {
        let is_set = matches!(self.operator, Operator::Among { .. } | Operator::Subset { .. });
        let shown = operands
            .into_iter()
            .filter(|it| !(is_set && it.may_be(Sort::List)))
            .flat_map(Term::shown);
        let is_lack =
            matches!(self.operator, Operator::Order { accepts, .. } if accepts(Ordering::Less));
        let counted = operands.into_iter().filter(|_| !is_lack).flat_map(Term::counted);
        let each = |it: &Stream| {
            Fault::single(
                true.into(),
                self.label,
                it.tested()
                    .into_iter()
                    .chain(it.item.shown().into_iter().filter(|_| it.item.is(Sort::Text))),
            )
            .within(it)
            .when(&holds)
        };
        let counted: Vec<_> = counted.collect();
        if let [only] = counted.as_slice()
            && only.exists(true.into()) == holds
        {
            return Fault::single(true.into(), self.label, only.tested()).within(only);
        }
        let elements = counted.into_iter().map(each).collect();
        Fault::single(holds, self.label, shown).detailed(elements)
    }
}

/// Whether it is neither null, the empty string nor an empty list.
fn is_filled(term: &Term) -> Code {
    let by_sort = |sort| match sort {
        Sort::Text => !term.value().equals(""),
        Sort::List => term.is_truthy(),
        _ => true.into(),
    };
    term.is_present().and(term.by_sort(by_sort))
}
