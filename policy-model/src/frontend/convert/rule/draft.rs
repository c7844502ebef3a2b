//! A rule's conditions, variables and validations, before they are put into a document.

use super::{
    Parts,
    old_violations::{Before, Excuse},
    source::Source,
};
use crate::{
    action::validate::existing::ephemeral::FORBIDDEN,
    frontend::convert::{
        Dialect, Refusal,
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
    /// Those of a Pod that a native policy must be sent.
    pub subresources: Vec<&'static str>,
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
        let subresources = subresources(&parts);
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
        let validations = [before.as_ref(), None].map(|before| {
            clauses(source, &parts, before)
                .into_iter()
                .chain(soundness(source, &parts, before))
                .collect()
        });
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

/// The validation that fails where the original gives an error. Under Ignore that is as good as a pass.
fn soundness(
    source: &Source<'_>,
    parts: &Parts<'_>,
    before: Option<&Before<'_>>,
) -> Option<Clause> {
    let sound = parts.preconditions.sound().and(parts.whole().sound());
    (source.whole.policy.settings().fail_closed && !sound.is(true)).then(|| Clause {
        expression: sound.or_error().or(before.map_or(false.into(), |it| it.excuses_errors(parts))),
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

/// Kanon has a rule for Pods judge these too. One that cannot change what the rule reads is left out.
fn subresources(parts: &Parts<'_>) -> Vec<&'static str> {
    let Scope { unit, operations, .. } = &parts.scope;
    let judges =
        |operation| operations.contains(&operation) && unit.kinds.own.iter().any(|it| it.is_pod());
    if unit.dialect == Dialect::Cel || !(judges(Operation::Create) || judges(Operation::Update)) {
        return Vec::new();
    }
    let holds = parts.preconditions.fault.holds().and(parts.whole().fault.holds());
    let read: Vec<_> =
        unit.variables.borrow().iter().map(|(_, it)| it.clone()).chain([holds.clone()]).collect();
    let is_of_request = match holds.reads_key("userInfo") {
        true => {
            judges(Operation::Update) || holds.mentions("object") || holds.reads_variable("pod")
        }
        false => !judges(Operation::Create),
    };
    let reads = |key: &str| is_of_request || read.iter().any(|it| it.reads_key(key));
    let touched = [
        ("ephemeralcontainers", reads("ephemeralContainers")),
        ("resize", reads("resources") || reads("resizePolicy")),
    ];
    touched.into_iter().filter_map(|(name, is_touched)| is_touched.then_some(name)).collect()
}

/// An ephemeral container cannot have some fields, so their lack must not block `kubectl debug`.
fn unless_unavoidable(holds: &Code) -> Code {
    let is_forbidden = |part: &Code| match (part.form(), part.parts()) {
        (Form::Path(..), [base]) if *base == Code::name("port") => true,
        (Form::Path(keys, _), [base]) => {
            *base == Code::name("container")
                && keys.first().is_some_and(|it| FORBIDDEN.contains(&it.as_str()))
        }
        _ => part.as_str().is_some_and(|it| it.ends_with("Probe")),
    };
    Code::from(!holds.has_part(&is_forbidden))
        .or(!optional("subResource").equals("ephemeralcontainers"))
        .and(holds)
}
