//! A rule's `validate` as checks, each with its message.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::{
    Dialect, Obstacle, Refusal,
    check::Check,
    code::{Code, Form},
    condition::Groups,
    fault::Fault,
    jmespath::{Absent, parse_query},
    scope::{Scope, TEMPLATE},
    term::{Sort, Term},
};
use crate::{
    action::validate::existing::ephemeral::CONTAINERS,
    language::{conditions::Ambiguity, evidence::route::Route},
};

pub(super) const PLAIN_MESSAGE: &str =
    "the message is shown as it is written, without the values of its variables";

pub(super) struct Validation {
    pub check: Check,
    /// It can be evaluated where the check is violated.
    pub message: Code,
}

/// The fields that state a check, in a rule or in one of its `foreach` entries.
pub(super) struct Source<'a> {
    pub pattern: Option<&'a Value>,
    pub any_pattern: Option<&'a Value>,
    pub deny: Option<&'a api::Deny>,
    pub foreach: &'a [api::ForEachValidation],
    /// Of the rule.
    pub message: &'a str,
    /// The fields that lead here from the rule, with a dot at the end.
    pub field: &'a str,
}

impl Source<'_> {
    /// Then the preconditions, and the filter of a list, say what is forbidden.
    pub fn always_denies(&self) -> bool {
        self.deny.is_some_and(|it| Groups::of(it.conditions.as_ref()).is_empty())
    }
}

impl Check {
    /// For a `deny` without conditions. `noted` are the values that tell its element from others.
    pub fn stated_by(gate: &Self, noted: Vec<Code>) -> Self {
        Self::of(Fault::detailed(true.into(), "denied", noted, vec![gate.fault.clone()]))
    }
}

type Outcome = Result<Vec<Validation>, Refusal>;

impl Scope<'_> {
    /// The preconditions of the check that `source` states.
    pub fn gate(
        &self,
        preconditions: Option<&Value>,
        source: &Source<'_>,
    ) -> Result<Check, Refusal> {
        let scope = Self { may_fail: false, ..self.clone() };
        let gate = match source.always_denies() {
            true => scope.denial(preconditions),
            false => scope.conditions(preconditions, Ambiguity::Holds),
        };
        gate.map_err(|it| it.at("preconditions"))
    }

    /// `subject` is what patterns describe.
    pub fn validations(&self, source: &Source<'_>, subject: &Term) -> Outcome {
        let mut message = self.message(source.message);
        let check =
            match (source.pattern, source.any_pattern.and_then(Value::as_array), source.deny) {
                (Some(pattern), ..) => {
                    self.pattern(pattern, subject).map_err(|it| it.at("pattern"))?
                }
                (_, Some(patterns), _) => {
                    self.any_pattern(patterns, subject).map_err(|it| it.at("anyPattern"))?
                }
                (.., Some(deny)) => {
                    let conditions = deny.conditions.as_ref();
                    message = self.with_causes(message, conditions);
                    self.denial(conditions).map_err(|it| it.at("deny.conditions"))?
                }
                _ => {
                    let each = |(position, entry)| {
                        let field = format!("{}foreach[{position}].", source.field);
                        let found = self.closed(|| {
                            self.for_each(entry, &Source { field: &field, ..*source }, subject)
                        });
                        let mut found =
                            found.map_err(|it| it.at(format_args!("foreach[{position}]")))?;
                        for it in found.iter_mut().filter(|_| may_look_alike(source.foreach)) {
                            it.check = it.check.numbered(position);
                        }
                        Ok::<_, Refusal>(found)
                    };
                    let all = source
                        .foreach
                        .iter()
                        .enumerate()
                        .map(each)
                        .collect::<Result<Vec<_>, _>>()?;
                    return Ok(all.into_iter().flatten().collect());
                }
            };
        Ok(vec![Validation { check, message }])
    }

    fn for_each(
        &self,
        entry: &api::ForEachValidation,
        outer: &Source<'_>,
        subject: &Term,
    ) -> Outcome {
        let query = parse_query(entry.list.as_deref().unwrap_or_default())?;
        let mut list = self.query(&query, None, Absent::Null).map_err(|it| it.at("list"))?;
        // A function that is handed an absent list leaves nothing to check.
        if query.is_all_or_nothing() && !list.errs_hard {
            list = list.settled().only_if(&list.sound);
        }
        if list.exists.is(false) {
            let check = Check::new(Fault::none(), list.sound);
            return Ok(vec![Validation { check, message: self.message(outer.message) }]);
        }
        let nested = Option::<Vec<_>>::deserialize(entry.foreach.as_ref().unwrap_or(&Value::Null))
            .map_err(|it| Refusal::new(Obstacle::Invalid, it).at("foreach"))?;
        let source = Source {
            pattern: entry.pattern.as_ref(),
            any_pattern: entry.any_pattern.as_ref(),
            deny: entry.deny.as_ref(),
            foreach: nested.as_deref().unwrap_or_default(),
            ..*outer
        };
        let (elements, mut noted) = match (Route::to_elements(&query), source.always_denies()) {
            (Some(steps), true) => Self { is_bare: true, ..self.clone() }.route(&steps)?,
            (Some(_), false) => (self.elements_or_itself(&list), Vec::new()),
            (None, always_denies) => {
                if always_denies {
                    self.needs_evidence("this list").map_err(|it| it.at("list"))?;
                }
                (self.elements_or_itself(&list).known_by_item(|| self.fresh("element")), Vec::new())
            }
        };
        noted.extend(elements.item.without(&[Sort::List, Sort::Map]).shown());
        let element = &elements.item;
        let mut scope = Self { depth: self.depth + 1, ..self.clone() };
        for name in ["element".to_owned(), format!("element{}", self.depth)] {
            scope.bindings.push((name, Ok(element.clone())));
        }
        scope.bind(&entry.context, outer.field);
        let has_pattern = entry.pattern.is_some() || entry.any_pattern.is_some();
        let subject = match (entry.element_scope, element.may_be(Sort::Map)) {
            (Some(true), false) => {
                return Err(Refusal::new(Obstacle::Invalid, "`elementScope` for scalars")
                    .at("elementScope"));
            }
            (Some(true) | None, true) => element,
            _ => subject,
        };
        if has_pattern
            && element.may_be(Sort::Text)
            && entry.element_scope.is_none()
            && element.may_be(Sort::Map)
        {
            self.unit
                .assume("the elements that a `foreach` has a pattern for are taken to be maps");
        }
        let gate = scope.gate(entry.preconditions.as_ref(), &source)?;
        let whole = |Validation { check, message }: Validation| {
            let check =
                if source.always_denies() { Check::stated_by(&gate, noted.clone()) } else { check };
            let check = check.behind(&gate);
            let message = elements.keeping(&check.fault.holds()).first(&message);
            Validation { check: check.within(&elements).needing(&list.sound), message }
        };
        Ok(scope.validations(&source, subject)?.into_iter().map(whole).collect())
    }

    /// One whose variables have no equivalent is shown as it is written.
    pub fn message(&self, source: &str) -> Code {
        let source = one_line(source);
        // The API server would not mask what it shows of a Secret.
        let may_leak = self.unit.dialect == Dialect::Native
            && self.unit.kinds.all().any(|it| matches!(&*it.kind, "Secret" | "*"));
        let is_shown = |it: &Term| {
            let code = it.value();
            let is_secret = may_leak
                && ["data", "stringData", "annotations"].iter().any(|it| code.reads_key(it));
            let is_scalar = !(it.is(Sort::List) || it.is(Sort::Map) || it.exists.is(false));
            is_scalar && !is_secret && !code.is_too_large()
        };
        match self.closed(|| self.template(&source)).ok().filter(is_shown) {
            Some(term) if *term.value().form() == Form::Operator("+") => term.value(),
            Some(term) if term.as_constant().is_some() => term.spelled(),
            Some(term) => Code::call("string", [term.value()]),
            None => {
                self.unit.assume(PLAIN_MESSAGE);
                as_written(&source).as_str().into()
            }
        }
    }

    /// Adds the messages of the conditions that make a rule deny.
    fn with_causes(&self, message: Code, conditions: Option<&Value>) -> Code {
        let Groups { any, all } = Groups::of(conditions);
        let cause = |condition: &Value| {
            let text = condition.get("message").and_then(Value::as_str);
            Code::sum(text.into_iter().flat_map(|it| ["; ".into(), self.message(it)]))
                .unwrap_or("".into())
        };
        let holds = |condition: &Value| {
            let alone = self.conditions(Some(&vec![condition.clone()].into()), Ambiguity::Holds);
            alone.map_or(false.into(), |it| it.fault.holds())
        };
        let first =
            any.iter().map(|(_, it)| *it).rfold(None, |later: Option<Code>, condition| {
                Some(later.map_or(cause(condition), |later| {
                    holds(condition).choose(cause(condition), later)
                }))
            });
        let causes = first.into_iter().chain(all.iter().map(|(_, it)| cause(it)));
        Code::sum([message.clone()].into_iter().chain(causes)).unwrap_or(message)
    }
}

/// Whether the violations of two entries may. Those in different lists of containers do not.
fn may_look_alike(entries: &[api::ForEachValidation]) -> bool {
    let field = |it: &api::ForEachValidation| {
        let key = it.list.as_deref()?.trim_end_matches("[]").rsplit('.').next()?;
        CONTAINERS.into_iter().find(|it| *it == key)
    };
    entries.len() > entries.iter().filter_map(field).collect::<BTreeSet<_>>().len().max(1)
}

/// Kubernetes refuses a message of several lines.
pub(super) fn one_line(text: &str) -> String {
    text.lines().map(str::trim).filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" ")
}

pub(super) fn as_written(text: &str) -> String {
    one_line(text).replace(&format!(".{}", TEMPLATE), "")
}
