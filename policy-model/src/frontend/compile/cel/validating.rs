//! The front end for ValidatingPolicy and NamespacedValidatingPolicy.

use api::cel::{ValidatingPolicySpec as Spec, ValidationAction};
use serde_json::Value;

use super::{MatchFields, derived_rules, is_for_payloads, is_on, webhook};
use crate::{
    action::{
        body::Body,
        validate::{
            Validate,
            expressions::{Expressions, OnError},
            failure_action::FailureAction,
        },
    },
    language::{
        compiler::Compiler, invalid::Invalid, matching::constraints::Subjects, warning::Code,
    },
    policy::{compiled::Policy, rule::Rule, settings::Settings},
};

/// With `"true"`, an update may keep the violations that its object had, as in a ClusterPolicy.
/// With `"false"`, none is excused, not even on a Pod's subresources.
pub(in crate::frontend) const EXISTING_VIOLATIONS: &str = "kanon.io/allow-existing-violations";

pub(in crate::frontend) fn allows_existing(policy: &Policy) -> bool {
    policy.annotation(EXISTING_VIOLATIONS) == Some("true")
}

pub(in crate::frontend::compile) fn compile(
    c: &mut Compiler,
    source: &Value,
    policy: &mut Policy,
) -> Result<(), Invalid> {
    let spec: Spec = c.decode(source)?;
    let actions = &spec.validation_actions;
    let evaluation = spec.evaluation.clone().unwrap_or_default();
    if actions.contains(&ValidationAction::Deny) && actions.contains(&ValidationAction::Warn) {
        c.at("validationActions", |c| c.warn(Code::NoEffect, "beside Deny, Warn has no effect"));
    }
    policy.rules = vec![rule(c, &spec, &[])?];
    policy.rules.extend(derived_rules(c, source, rule)?);
    if let Some(other) =
        policy.annotation(EXISTING_VIOLATIONS).filter(|it| !matches!(*it, "true" | "false"))
    {
        let cause =
            format_args!("{EXISTING_VIOLATIONS} must be \"true\" or \"false\", not {other:?}");
        return Err(Invalid::new("metadata.annotations", cause));
    }
    let stated = policy.annotation(EXISTING_VIOLATIONS).map(|it| it == "true");
    for rule in &mut policy.rules {
        if let Body::Validate(validate) = &mut rule.body
            && let Some(allows) = stated
        {
            validate.allow_existing(allows);
        }
    }
    let in_cluster = policy.rules.iter().all(|rule| !rule.for_payloads);
    let settings = webhook::settings(
        c,
        source,
        &policy.rules,
        spec.match_constraints.as_ref(),
        spec.webhook_configuration.as_ref(),
    )?;
    policy.settings = Settings {
        admission: in_cluster && is_on(evaluation.admission.as_ref()),
        background: in_cluster && is_on(evaluation.background.as_ref()),
        fail_closed: spec.failure_policy != Some(api::FailurePolicy::Ignore),
        emit_warning: actions.contains(&ValidationAction::Warn),
        ..settings
    };
    Ok(())
}

fn rule(c: &mut Compiler, spec: &Spec, _: &[&str]) -> Result<Rule, Invalid> {
    let fields = MatchFields {
        constraints: spec.match_constraints.as_ref(),
        conditions: ("matchConditions", &spec.match_conditions),
        variables: &spec.variables,
        annotations: &spec.audit_annotations,
        payloads: is_for_payloads(c, spec.evaluation.as_ref().and_then(|it| it.mode.as_deref()))?,
        subjects: Subjects::Requests,
    };
    let denies = denies(&spec.validation_actions);
    fields.rule(c, |c, cel_compiler| {
        let expressions = Expressions::compile(
            c,
            cel_compiler,
            "validations",
            &spec.validations,
            None,
            OnError::Error,
        )?;
        Ok(Body::Validate(Validate::of_expressions(
            expressions,
            FailureAction::always(denies),
            "success",
        )))
    })
}

/// A policy that names no action denies.
pub(super) fn denies(actions: &[ValidationAction]) -> bool {
    actions.is_empty() || actions.contains(&ValidationAction::Deny)
}
