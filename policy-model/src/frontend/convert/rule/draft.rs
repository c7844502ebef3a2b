//! A rule's conditions, variables and validations, before they are put into a document.

use super::{
    Parts,
    old_violations::{Before, Excuse},
    source::Source,
};
use crate::{
    action::validate::existing::ephemeral::FORBIDDEN,
    frontend::convert::{
        Refusal,
        code::{Code, Form},
        exceptions::Named,
        scope::{Scope, optional},
        text,
        validation::{Validation, as_written, one_line},
    },
    resource::request::Operation,
};

pub(super) struct Draft<'d> {
    pub source: &'d Source<'d>,
    pub scope: Scope<'d>,
    pub excuse: Excuse,
    /// Each with its name.
    pub conditions: Vec<(String, Code)>,
    /// The exceptions that excuse the whole rule, each with where.
    pub exceptions: Vec<(&'d Named<'d>, Code)>,
    /// Where a violation is denied.
    pub enforced: Code,
    /// For where it is, and for where it is not.
    pub validations: [Vec<Clause>; 2],
    pub annotations: Vec<(String, Code)>,
    /// Those of a Pod on which it may deny a request.
    pub subresources: Vec<&'static str>,
    /// Whether it may deny them for what Kanon would take for an old violation of the result.
    pub denies_old: bool,
}

/// One validation.
#[derive(Clone)]
pub(super) struct Clause {
    pub expression: Code,
    pub message: String,
    pub computed_message: Option<Code>,
}

impl<'d> Draft<'d> {
    pub fn new(
        source: &'d Source<'d>,
        mut parts: Parts<'d>,
        excuse: Excuse,
    ) -> Result<Self, Refusal> {
        let scope = parts.scope.clone();
        let mut conditions = vec![
            ("matched".into(), parts.included.clone()),
            ("not-excluded".into(), !parts.excluded.clone()),
        ];
        let preconditions = parts.preconditions.clone();
        // Where they may err, that is the validations' to report.
        conditions.push((
            "preconditions".into(),
            preconditions.sound().implies(preconditions.fault.holds()),
        ));
        let written = source.whole.policy.settings().match_conditions.iter().cloned();
        let written = written.chain(
            source.rule.cel_preconditions.iter().map(|it| (it.name.clone(), it.expression.clone())),
        );
        conditions.extend(written.map(|(name, expression)| (name, Code::verbatim(&expression))));
        for Validation { check, .. } in &mut parts.validations {
            *check = check.clone().when(&preconditions.sound());
        }
        let whole = source.exceptions.iter().filter(|it| !it.is_partial);
        let exceptions =
            whole.map(|it| Ok((it, it.applies(&scope)?))).collect::<Result<_, Refusal>>()?;
        let denies_unread = matches!(excuse, Excuse::Never | Excuse::OnSubresources)
            && parts.judges_pods(Operation::Update)
            && !parts.reads_object();
        // An error in the preconditions is never excused.
        let denies_errors = excuse.is_spelled_out()
            && scope.unit.fails_closed
            && !preconditions.sound().is(true)
            && (parts.judges_pods(Operation::Update)
                || (parts.judges_pods(Operation::Create) && parts.reads_object()));
        let denies_old = source.validate.cel.is_none() && (denies_unread || denies_errors);
        let subresources = match source.validate.cel {
            Some(_) => Vec::new(),
            None if denies_old => SUBRESOURCES.into(),
            None => subresources(&parts),
        };
        let auditing = clauses(source, &parts, None)
            .into_iter()
            .chain(soundness(source, &parts, None))
            .collect();
        if subresources.contains(&"ephemeralcontainers") {
            parts
                .validations
                .iter_mut()
                .for_each(|it| it.check.fault = it.check.fault.map(&unless_unavoidable));
        }
        let known = Code::all(conditions.iter().map(|(_, it)| it.clone()));
        let compares = excuse == Excuse::InExpressions
            || (excuse == Excuse::OnSubresources && !subresources.is_empty());
        let before = compares
            .then(|| Before::of(source, &parts, excuse, &known, !subresources.is_empty()))
            .transpose()?;
        let enforcing = clauses(source, &parts, before.as_ref());
        let sound = soundness(source, &parts, before.as_ref());
        let validations = [enforcing.into_iter().chain(sound).collect(), auditing];
        let stated = source.validate.cel.iter().flat_map(|it| &it.audit_annotations);
        let annotations = stated.map(|it| (it.key.clone(), Code::verbatim(&it.value_expression)));
        let properties = source
            .rule
            .report_properties
            .iter()
            .map(|(key, value)| (key.clone(), scope.message(value)));
        let annotations = annotations.chain(properties).collect();
        let enforced = enforced(source, &scope);
        Ok(Self {
            source,
            scope,
            excuse,
            conditions,
            exceptions,
            enforced,
            validations,
            annotations,
            subresources,
            denies_old,
        })
    }
}

/// Checks with the same message share a validation.
fn clauses(source: &Source<'_>, parts: &Parts<'_>, before: Option<&Before<'_>>) -> Vec<Clause> {
    let fallback = as_written(&source.message());
    if let Some(cel) = &source.validate.cel {
        let stated = |text: &&String| !text.trim().is_empty();
        let clause = |it: &api::CelValidation| Clause {
            expression: Code::verbatim(&it.expression),
            message: it
                .message
                .as_ref()
                .or(source.validate.message.as_ref())
                .filter(stated)
                .map_or(String::new(), |it| one_line(it)),
            computed_message: it
                .message_expression
                .as_ref()
                .filter(stated)
                .map(|it| Code::verbatim(it)),
        };
        return cel.expressions.iter().map(clause).collect();
    }
    let mut clauses = Vec::new();
    let mut start = 0;
    for group in parts.validations.chunk_by(|a, b| a.message == b.message) {
        let range = start..start + group.len();
        start = range.end;
        let fault = parts.check(range.clone()).fault;
        let expression =
            before.map_or_else(|| !fault.holds(), |it| it.adds_no_violation(&fault, range));
        clauses.extend(group.first().map(|it| Clause::new(expression, &it.message, &fallback)));
    }
    clauses
}

/// The validation that fails where the original gives an error. Under Ignore that is as good as a
/// pass, unless it is new and lies beside an old violation.
fn soundness(
    source: &Source<'_>,
    parts: &Parts<'_>,
    before: Option<&Before<'_>>,
) -> Option<Clause> {
    let sound = parts.preconditions.sound().and(parts.whole().sound());
    let expression = match source.whole.policy.settings().fail_closed {
        _ if sound.is(true) => return None,
        true => sound.or_error().or(before.map_or(false.into(), |it| it.excuses_errors(parts))),
        false => before?.adds_no_error_to_a_violation(parts),
    };
    (!expression.is(true)).then(|| Clause {
        expression,
        message: format!("rule {} reads a field that is not set", source.rule.name),
        computed_message: None,
    })
}

impl Clause {
    fn new(expression: Code, message: &Code, fallback: &str) -> Self {
        let computed_message = message.as_str().is_none().then(|| message.clone());
        Self { expression, message: message.as_str().unwrap_or(fallback).into(), computed_message }
    }
}

/// The first override that fits the namespace decides.
fn enforced(source: &Source<'_>, scope: &Scope<'_>) -> Code {
    let spec = &source.whole.spec;
    let own = &source.validate.failure_action_overrides;
    let overrides = if own.is_empty() { &spec.validation_failure_action_overrides } else { own };
    let enforces =
        |action: Option<api::FailureAction>| action.is_some_and(api::FailureAction::enforces);
    let default = enforces(source.validate.failure_action.or(spec.validation_failure_action));
    // A Namespace lies in none.
    let is_inside = !scope.is_namespace();
    overrides.iter().rfold(default.into(), |later, it| {
        let named = text::matches_any(&is_inside.choose(scope.namespace(), ""), &it.namespaces);
        let fits = match &it.namespace_selector {
            Some(selector) => Code::from(it.namespaces.is_empty())
                .or(named)
                .and(scope.selects(selector, &scope.namespace_labels())),
            None => named,
        };
        fits.choose(enforces(it.action), later)
    })
}

impl Parts<'_> {
    fn judges_pods(&self, operation: Operation) -> bool {
        let Scope { unit, operations, .. } = &self.scope;
        operations.contains(&operation) && unit.kinds.own.iter().any(|it| it.covers_pods())
    }
}

/// Kanon has a rule for Pods judge these too.
pub(super) const SUBRESOURCES: [&str; 2] = ["ephemeralcontainers", "resize"];

/// One that cannot change what the rule reads has only old violations, and is left out.
fn subresources(parts: &Parts<'_>) -> Vec<&'static str> {
    let unit = parts.scope.unit;
    let judges = |operation| parts.judges_pods(operation);
    if !(judges(Operation::Create) || judges(Operation::Update)) {
        return Vec::new();
    }
    let holds = parts.preconditions.fault.holds().and(parts.whole().fault.holds());
    let read: Vec<_> =
        unit.variables.borrow().iter().map(|(_, it)| it.clone()).chain([holds.clone()]).collect();
    let is_of_request = match parts.reads_user() {
        true => judges(Operation::Update) || parts.reads_object(),
        false => !judges(Operation::Create),
    };
    let reads = |key: &str| is_of_request || read.iter().any(|it| it.reads_key(key));
    let touched = [reads("ephemeralContainers"), reads("resources") || reads("resizePolicy")];
    SUBRESOURCES.into_iter().zip(touched).filter_map(|(name, is)| is.then_some(name)).collect()
}

/// An ephemeral container cannot have some fields, so their lack must not block `kubectl debug`.
fn unless_unavoidable(holds: &Code) -> Code {
    let is_forbidden = |part: &Code| match (part.form(), part.parts()) {
        (Form::Path(..), [base]) if *base == Code::name("port") => true,
        (Form::Path(keys, _), [base]) => {
            matches!(base.form(), Form::Name(name) if name.starts_with("container"))
                && keys.first().is_some_and(|it| FORBIDDEN.contains(&it.as_str()))
        }
        _ => part.as_str().is_some_and(|it| FORBIDDEN.contains(&it)),
    };
    let each = |parts: &[Code]| parts.iter().map(unless_unavoidable).collect::<Vec<_>>();
    match (holds.form(), holds.parts()) {
        _ if holds.is_too_large() || !holds.has_part(&is_forbidden) => holds.clone(),
        // Another field of the same container is still the requester's to mend.
        (Form::Operator("||"), parts) => Code::any(each(parts)),
        (Form::Operator("&&"), parts) => Code::all(each(parts)),
        (Form::Macro("exists", name), [list, body]) if !list.has_part(&is_forbidden) => {
            list.exists(name, unless_unavoidable(body))
        }
        _ => (!optional("subResource").equals("ephemeralcontainers")).and(holds),
    }
}
