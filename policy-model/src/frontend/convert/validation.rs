//! A rule's `validate` as checks, each with its message.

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
use crate::language::conditions::Ambiguity;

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

impl Check {
    /// With a `deny` that has no conditions, the preconditions and `filtered` fields say what is forbidden.
    pub fn stated_by(self, gate: &Self, source: &Source<'_>, filtered: Vec<Code>) -> Self {
        if !source.deny.is_some_and(|it| Groups::of(it.conditions.as_ref()).is_empty()) {
            return self;
        }
        Self::of(Fault::single(true.into(), "denied", filtered).detailed(vec![gate.fault.clone()]))
    }
}

type Outcome = Result<Vec<Validation>, Refusal>;

impl Scope<'_> {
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
                    self.conditions(conditions, Ambiguity::Holds)
                        .map_err(|it| it.at("deny.conditions"))?
                }
                _ => {
                    let each = |(position, entry)| {
                        let field = format!("{}foreach[{position}].", source.field);
                        let found = self.closed(|| {
                            self.for_each(entry, &Source { field: &field, ..*source }, subject)
                        });
                        found.map_err(|it| it.at(format_args!("foreach[{position}]")))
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
        let elements = self.elements_or_itself(&list);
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
        let gate = Self { may_fail: false, ..scope.clone() }
            .conditions(entry.preconditions.as_ref(), Ambiguity::Holds)
            .map_err(|it| it.at("preconditions"))?;
        let nested = Option::<Vec<_>>::deserialize(entry.foreach.as_ref().unwrap_or(&Value::Null))
            .map_err(|it| Refusal::new(Obstacle::Invalid, it).at("foreach"))?;
        let source = Source {
            pattern: entry.pattern.as_ref(),
            any_pattern: entry.any_pattern.as_ref(),
            deny: entry.deny.as_ref(),
            foreach: nested.as_deref().unwrap_or_default(),
            ..*outer
        };
        let whole = |Validation { check, message }: Validation| {
            let check = check.stated_by(&gate, &source, elements.tested()).behind(&gate);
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

/// Kubernetes refuses a message of several lines.
pub(super) fn one_line(text: &str) -> String {
    text.lines().map(str::trim).filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" ")
}

pub(super) fn as_written(text: &str) -> String {
    one_line(text).replace(&format!(".{}", TEMPLATE), "")
}
