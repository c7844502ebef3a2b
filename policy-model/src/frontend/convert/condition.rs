//! Preconditions, deny conditions and the conditions of exceptions.

mod evidence;
mod scalars;
mod sets;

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
    term::{Build, Origin, Sort, Term},
    text::Reading,
};
use crate::language::conditions::{Ambiguity, operator::Operator};

/// A block of conditions, each with its field.
pub(super) struct Groups<'a> {
    pub any: Vec<(String, &'a Value)>,
    pub all: Vec<(String, &'a Value)>,
}

#[derive(Clone, Copy)]
struct Comparison<'c> {
    scope: &'c Scope<'c>,
    operator: Operator,
    ambiguity: Ambiguity,
    label: &'c str,
    /// The value is the author's own data, with null for its default.
    is_waived: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Gate(Ambiguity),
    Denial,
}

impl Purpose {
    fn ambiguity(self) -> Ambiguity {
        if let Self::Gate(ambiguity) = self { ambiguity } else { Ambiguity::Holds }
    }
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
        self.block(source, Purpose::Gate(ambiguity))
    }

    /// The same for conditions that state what is forbidden, with each of their violations.
    pub fn denial(&self, source: Option<&Value>) -> Result<Check, Refusal> {
        self.block(source, Purpose::Denial)
    }

    fn block(&self, source: Option<&Value>, purpose: Purpose) -> Result<Check, Refusal> {
        let groups = Groups::of(source);
        let may_fail = self.may_fail && groups.any.len() + groups.all.len() == 1;
        let translate = |group: &[(String, &Value)]| {
            let one = |(field, source): &(String, &Value)| {
                let check = self.condition(source, field, purpose).map_err(|it| it.at(field))?;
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
        let any_sound = match purpose.ambiguity() {
            // An error hides no other condition that holds.
            Ambiguity::Holds if any.len() > 1 => one_of.sound().or(one_of.fault.holds()),
            _ => in_turn(&any, |holds| !holds),
        };
        let sound = any_sound.and(in_turn(&all, |holds| holds));
        let mut faults: Vec<_> = all.into_iter().map(|it| it.fault).collect();
        // An error that another condition hides would deny the request without that.
        let hidden =
            any.iter().zip(&groups.any).filter(|(it, _)| any.len() > 1 && !it.sound().is(true));
        let hidden =
            hidden.map(|(it, (field, _))| Fault::single(!it.sound(), &format!("{field} errs"), []));
        let found = match hidden.collect::<Vec<_>>() {
            hidden if hidden.is_empty() => one_of.fault,
            hidden => Fault::Summed(one_of.fault.holds(), [vec![one_of.fault], hidden].concat()),
        };
        faults.extend((!any.is_empty()).then_some(found));
        Ok(Check::new(Fault::All(faults), sound))
    }

    fn condition(&self, source: &Value, label: &str, purpose: Purpose) -> Result<Check, Refusal> {
        let under = |operation| {
            let scope = Self { operations: vec![operation], ..self.clone() };
            let check = scope.comparison(source, label, Purpose::Gate(purpose.ambiguity())).ok()?;
            check.fault.holds().as_bool().filter(|_| check.sound().is(true))
        };
        // One that reads only the operation becomes a plain test of it.
        if self.operations.len() > 1 && self.operations.iter().all(|it| under(*it).is_some()) {
            let holds = self.is_operation(|it| under(it) == Some(true));
            return Ok(Check::of(Fault::single(holds, label, [])));
        }
        self.comparison(source, label, purpose)
    }

    fn comparison(&self, source: &Value, label: &str, purpose: Purpose) -> Result<Check, Refusal> {
        let source = api::Comparison::deserialize(source)
            .map_err(|it| Refusal::new(Obstacle::Invalid, it))?;
        let name = source.operator.unwrap_or_default();
        let operator =
            Operator::parse(&name).ok_or_else(|| Refusal::new(Obstacle::Invalid, &name))?;
        let written = [source.key, source.value].map(Option::unwrap_or_default);
        let [key, value] = &written;
        let (comparison, holds, sound) = self.closed(|| {
            let key = self.json(key).map_err(|it| it.at("key"))?;
            let waives = defaults_to_null(value);
            let value = self.json(value).map_err(|it| it.at("value"))?;
            let is_waived = value.origin < Origin::Request && waives;
            let ambiguity = purpose.ambiguity();
            let comparison = Comparison { scope: self, operator, ambiguity, label, is_waived };
            let refusal =
                || Refusal::new(Obstacle::Expression, format_args!("`{name}` of these operands"));
            let holds = comparison.holds(&key, &value).ok_or_else(refusal)?;
            Ok::<_, Refusal>((comparison, holds, key.sound.and(value.sound)))
        })?;
        let is_denial = purpose == Purpose::Denial;
        let violations = is_denial.then(|| comparison.violations(&holds, [key, value])).flatten();
        if is_denial && violations.is_none() {
            self.needs_evidence(format_args!("`{name}` of these operands"))?;
        }
        Ok(Check::new(violations.unwrap_or_else(|| Fault::single(holds, label, [])), sound))
    }
}

fn defaults_to_null(source: &Value) -> bool {
    let template = source.as_str().and_then(|it| Template::compile(it).ok());
    template.iter().flat_map(Template::segments).any(|segment| {
        matches!(segment, expr::Segment::Variable(it) if it.root.is_some_and(|root| root.defaults_to_null()))
    })
}

impl Comparison<'_> {
    fn holds(&self, key: &Term, value: &Term) -> Option<Code> {
        if let Build::Defaulted(list, other) = &key.build {
            return self.either(list, other, |key| self.holds(key, value));
        }
        if let Build::Defaulted(list, other) = &value.build {
            return self.either(list, other, |value| self.holds(key, value));
        }
        if let Some((key, value)) = key.as_constant().zip(value.as_constant()) {
            return self.of_constants(key, value).map(Code::from);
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
        if let Some(holds) = self.by_element(key, value) {
            return Some(holds);
        }
        let of_present = match key.exists.is(false) || value.exists.is(false) {
            true => false.into(),
            false => self.of_present(&key.assumed(), &value.assumed())?,
        };
        let of_key = value.is_present().choose(of_present, self.of_null_value(key));
        Some(key.is_present().choose(of_key, self.of_null_key(value)))
    }

    /// For an operand that has a default.
    fn either(
        &self,
        list: &Term,
        default: &Value,
        holds: impl Fn(&Term) -> Option<Code>,
    ) -> Option<Code> {
        let of = |value: Value| holds(&Term::constant(value));
        let of_default = of(default.clone())?;
        if !list.is(Sort::List) {
            return Some(list.is_truthy().choose(holds(&list.assumed())?, of_default));
        }
        let of_list = holds(&Term { base: list.or(Code::list([])), ..list.assumed() })?;
        let is_alike = of_default == of(Value::Array(Vec::new()))?;
        Some(Code::from(is_alike).or(list.is_truthy()).choose(of_list, of_default))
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
