//! Preconditions and deny conditions.

pub(crate) mod operator;
mod quoted;
mod set;
pub(crate) mod witnesses;

use std::{borrow::Cow, sync::Arc};

use expr::{Budget, Error, JsonTemplate, Reads, Template, Val};
use serde_json::Value;

use self::operator::Operator;
use crate::{
    language::{compiler::Compiler, invalid::Invalid, location, scope::Scope, warning::Code},
    lookup::eval_error::EvalError,
    resource::request::Operation,
    runtime::{
        rule_info::Action,
        trace::{Step, StepKind},
    },
};

/// One of `any`, if it has entries, and all of `all`.
#[derive(Debug, Default)]
pub(crate) struct Conditions {
    any: Vec<Condition>,
    all: Vec<Condition>,
    /// A condition on a key that is absent is false, not an error.
    absent_is_false: bool,
}

#[derive(Debug)]
struct Condition {
    field: Arc<str>,
    /// The operator as it is written.
    spelling: Box<str>,
    key: JsonTemplate,
    operator: Operator,
    value: JsonTemplate,
    message: Option<Template>,
}

/// How a condition comes out where request text in it can be read both as text and as a pattern.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ambiguity {
    /// It holds by either reading, since it leads to a denial or a check.
    Holds,
    /// It must hold by both, since it grants or deletes something.
    Fails,
    /// Neither outcome is the stricter, so the text is text.
    Text,
}

/// One way in which deny conditions hold, or cannot be evaluated.
pub(crate) struct DenyReason {
    pub field: Arc<str>,
    pub erred: bool,
    pub reads: Reads,
}

/// Whether the conditions hold, with the messages of those that decided it.
pub(crate) struct Judgement<'a> {
    pub holds: bool,
    pub messages: Vec<&'a Template>,
}

impl Judgement<'_> {
    /// The conditions' own messages. One whose variables fail is shown as it is written.
    pub fn texts<'s>(&'s self, scope: &'s Scope<'s>) -> impl Iterator<Item = Cow<'s, str>> {
        self.messages
            .iter()
            .map(|message| scope.message(message).unwrap_or(message.source().into()))
    }
}

impl Conditions {
    pub fn compile(c: &mut Compiler, field: &str, source: Option<&Value>) -> Result<Self, Invalid> {
        let mut conditions = Self { absent_is_false: c.absent_is_false, ..Self::default() };
        c.at(field, |c| match source {
            None | Some(Value::Null) => Ok(()),
            Some(Value::Array(list)) => {
                c.each("", list, Condition::compile).map(|all| conditions.all = all)
            }
            Some(Value::Object(groups)) => groups.iter().try_for_each(|(name, list)| {
                let group = match name.as_str() {
                    "any" => &mut conditions.any,
                    "all" => &mut conditions.all,
                    _ => {
                        return Err(c.invalid(format_args!(
                            "unknown field {name:?}: only any and all are allowed"
                        )));
                    }
                };
                match list {
                    Value::Null => Ok(()),
                    Value::Array(list) => {
                        c.each(name, list, Condition::compile).map(|list| *group = list)
                    }
                    _ => c.at(name, |c| Err(c.invalid("must be a list of conditions"))),
                }
            }),
            Some(_) => Err(c.invalid("must be a list of conditions, or hold any or all")),
        })?;
        Ok(conditions)
    }

    pub fn is_empty(&self) -> bool {
        self.any.is_empty() && self.all.is_empty()
    }

    pub fn first_field(&self) -> Arc<str> {
        self.any.iter().chain(&self.all).next().map(|it| it.field.clone()).unwrap_or_default()
    }

    /// Whether their constants alone keep them from holding.
    pub fn never_hold(&self) -> bool {
        let is_false = |it: &Condition| {
            it.key.as_literal().zip(it.value.as_literal()).is_some_and(|(key, value)| {
                let [key, value] = [key, value].map(Val::from);
                !it.operator.holds_of_null(&key, &value)
                    && it.operator.holds(&key, &value, &Budget::default()) == Ok(false)
            })
        };
        self.all.iter().any(is_false) || (!self.any.is_empty() && self.any.iter().all(is_false))
    }

    /// Judges conditions that lead to the rule's action, or to a denial.
    pub fn judge(&self, scope: &Scope<'_>) -> Result<Judgement<'_>, EvalError> {
        let ambiguity = match scope.view.rule.action {
            Action::Validate | Action::VerifyImages => Ambiguity::Holds,
            Action::Delete => Ambiguity::Fails,
            Action::Mutate | Action::MutateExisting | Action::Generate => Ambiguity::Text,
        };
        self.judge_with(scope, ambiguity)
    }

    pub fn judge_with(
        &self,
        scope: &Scope<'_>,
        ambiguity: Ambiguity,
    ) -> Result<Judgement<'_>, EvalError> {
        let mut said = [Vec::new(), Vec::new()];
        let mut test = |condition| {
            let holds = Condition::holds(condition, scope, ambiguity, self.absent_is_false)?;
            let [when_false, when_true] = &mut said;
            if holds { when_true } else { when_false }.extend(&condition.message);
            Ok::<_, EvalError>(holds)
        };
        let mut any = Ok(self.any.is_empty());
        for condition in &self.any {
            match test(condition) {
                Ok(false) => {}
                Ok(true) => {
                    any = Ok(true);
                    break;
                }
                // An error must not hide a later condition that denies.
                Err(cause) if ambiguity == Ambiguity::Holds => any = any.and(Err(cause)),
                Err(cause) => return Err(cause),
            }
        }
        let any = any?;
        let mut all = true;
        for condition in &self.all {
            all = all && test(condition)?;
        }
        let [when_false, when_true] = said;
        Ok(Judgement {
            holds: any && all,
            messages: if any && all { when_true } else { when_false },
        })
    }

    /// Each way in which deny conditions hold or err: one for each of `any`, together with `all`.
    pub fn deny_reasons(&self, scope: &Scope<'_>) -> Vec<DenyReason> {
        let test = |it: &Condition| it.holds(scope, Ambiguity::Holds, self.absent_is_false);
        let (all, shared) =
            scope.budget().record(|| self.all.iter().map(test).find(|it| *it != Ok(true)));
        let all_erred = match all {
            Some(Ok(_)) => return Vec::new(),
            failed => failed.is_some(),
        };
        if self.any.is_empty() {
            return vec![DenyReason { field: self.first_field(), erred: all_erred, reads: shared }];
        }
        let reason = |condition: &Condition| {
            let (holds, reads) = scope.budget().record(|| {
                scope.budget().recall(&shared);
                test(condition)
            });
            let erred = all_erred || holds.is_err();
            (holds != Ok(false)).then(|| DenyReason {
                field: condition.field.clone(),
                erred,
                reads,
            })
        };
        self.any.iter().filter_map(reason).collect()
    }
}

impl Condition {
    fn compile(c: &mut Compiler, source: &Value) -> Result<Self, Invalid> {
        let source: api::Comparison = c.decode(source)?;
        let name = source.operator.as_deref().unwrap_or_default();
        let Some(operator) = Operator::parse(name) else {
            return c.at("operator", |c| Err(c.invalid(format_args!("unknown operator {name:?}"))));
        };
        if let Some(successors) = operator.successors() {
            c.at("operator", |c| c.warn(Code::Deprecated, format_args!(
                "Operator {name} has been deprecated and will be removed soon. Use these instead: {successors}"
            )));
        }
        let key = source.key.unwrap_or_default();
        let value = source.value.unwrap_or_default();
        c.at("value", |c| check_operations(c, &key, &value))?;
        let condition = Self {
            field: c.condition(),
            spelling: name.into(),
            key: c.at("key", |c| c.json(&key))?,
            operator,
            value: c.at("value", |c| c.json(&value))?,
            message: c.optional_text("message", source.message.as_deref())?,
        };
        if !c.absent_is_false {
            c.at("key", |c| condition.warn_of_absence(c, &value));
        }
        Ok(condition)
    }

    /// There may be no schema to ask which fields are optional. Labels and annotations always
    /// are, and a comparison with the empty string shows that the author expects it.
    fn warn_of_absence(&self, c: &mut Compiler, value: &Value) {
        for reference in self.key.references().iter().filter(|reference| !reference.guarded) {
            let path: Vec<&str> = reference.path.iter().map(String::as_str).collect();
            let optional = match path.as_slice() {
                ["request", "object", "metadata", "labels" | "annotations", ..] => true,
                ["request", "object", _, ..] => value == "",
                _ => false,
            };
            if optional {
                c.warn(Code::MissingDefault, format_args!(
                    "{} makes the rule fail with an error where that field is absent: give it a default, as in `|| ''`",
                    path.join(".")
                ));
            }
        }
    }

    fn holds(
        &self,
        scope: &Scope<'_>,
        ambiguity: Ambiguity,
        absent_is_false: bool,
    ) -> Result<bool, EvalError> {
        let operands = scope.value(&self.key).map_err(|error| ("key", error)).and_then(|key| {
            Ok((key, scope.value(&self.value).map_err(|error: Error| ("value", error))?))
        });
        let holds = match &operands {
            Ok((key, value)) => self.compare(key, value, scope, ambiguity).map_err(EvalError::from),
            Err((_, error)) if absent_is_false && error.is_not_found() => Ok(false),
            Err((part, error)) => {
                Err(format!("failed to substitute variables in condition {part}: {error}").into())
            }
        };
        scope.view.note(|| Step { holds: holds.clone().ok(), ..self.step(scope, operands.ok()) });
        holds
    }

    fn compare(
        &self,
        key: &Val<'_>,
        value: &Val<'_>,
        scope: &Scope<'_>,
        ambiguity: Ambiguity,
    ) -> Result<bool, Error> {
        let budget = scope.budget();
        // An author who defaults their own list to null means that there is nothing to check.
        let is_waived = || value.is_null() && self.value.is_optional_data(&Val::Object(scope));
        if ambiguity == Ambiguity::Holds && self.operator.holds_of_null(key, value) && !is_waived()
        {
            return Ok(true);
        }
        let as_pattern = self.operator.holds(key, value, budget)?;
        if ambiguity == Ambiguity::Fails && !as_pattern {
            return Ok(false);
        }
        let quoted = self.quoted(key, value, scope)?;
        let Some(as_text) = quoted.holds(self.operator, key, value, budget)? else {
            return Ok(as_pattern);
        };
        // Request text holds itself, even if the range that it spells does not.
        let is_data = self.operator.is_exclusion()
            && !self.key.computes_pattern()
            && !self.value.computes_pattern();
        let held_as_pattern = ambiguity == Ambiguity::Holds && as_pattern && !as_text && !is_data;
        if held_as_pattern {
            scope.view.meter.held_as_pattern.set(true);
        }
        Ok(as_text || held_as_pattern)
    }

    fn step(&self, scope: &Scope<'_>, operands: Option<(Val<'_>, Val<'_>)>) -> Step {
        let show = |value| scope.view.show(value);
        let text = match &operands {
            Some((key, value)) => format!("{} {} {}", show(key), self.spelling, show(value)),
            None => "a variable has no value".into(),
        };
        let references = [self.key.references(), self.value.references()].concat();
        Step {
            locations: location::read_by(scope, &references),
            ..Step::new(StepKind::Condition, &self.field, text)
        }
    }
}

/// A misspelt operation would make the condition false for ever.
fn check_operations(c: &Compiler, key: &Value, value: &Value) -> Result<(), Invalid> {
    if key.as_str().is_none_or(|key| key.replace(' ', "") != "{{request.operation}}") {
        return Ok(());
    }
    let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    match values
        .iter()
        .filter_map(Value::as_str)
        .find(|text| !text.contains("{{") && Operation::parse(text).is_none())
    {
        Some(text) => {
            Err(c
                .invalid(format_args!("{text:?} is not one of CREATE, UPDATE, DELETE and CONNECT")))
        }
        None => Ok(()),
    }
}
