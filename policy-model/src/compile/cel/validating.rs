//! The front end for ValidatingPolicy and NamespacedValidatingPolicy.

use api::cel::{ValidatingPolicySpec as Spec, ValidationAction};
use serde_json::Value;

use super::{Audience, derived_rules, is_for_payloads, is_on, webhook_settings};
use crate::{
    Invalid, Policy, Rule, Settings,
    compile::Compiler,
    rule::Body,
    validate::{Expressions, Validate},
};

/// Functions that every supported API server has.
const NATIVE_FUNCTIONS: [&str; 14] = [
    "",
    "has",
    "all",
    "exists",
    "exists_one",
    "map",
    "filter",
    "size",
    "contains",
    "startsWith",
    "endsWith",
    "matches",
    "string",
    "int",
];

pub(in crate::compile) fn compile(
    c: &mut Compiler,
    source: &Value,
    policy: &mut Policy,
) -> Result<(), Invalid> {
    let spec: Spec = c.decode(source)?;
    let (actions, evaluation) =
        (&spec.validation_actions, spec.evaluation.clone().unwrap_or_default());
    if actions.contains(&ValidationAction::Deny) && actions.contains(&ValidationAction::Warn) {
        c.at("validationActions", |c| c.warn("beside Deny, Warn has no effect"));
    }
    policy.rules = vec![rule(c, &spec, &[])?];
    policy.rules.extend(derived_rules(c, source, rule)?);
    let in_cluster = policy.rules.iter().all(|rule| !rule.for_payloads);
    let settings =
        webhook_settings(c, spec.match_constraints.as_ref(), spec.webhook_configuration.as_ref())?;
    // A derived rule has conditions of its own, which one webhook cannot hold as well.
    let native = spec
        .match_conditions
        .iter()
        .filter(|it| policy.rules.len() == 1 && is_native(&it.expression));
    let match_conditions: Vec<_> =
        native.map(|it| (it.name.clone(), it.expression.clone())).collect();
    policy.settings = Settings {
        admission: in_cluster && is_on(evaluation.admission.as_ref()),
        background: in_cluster && is_on(evaluation.background.as_ref()),
        fail_closed: spec.failure_policy != Some(api::FailurePolicy::Ignore),
        emit_warning: actions.contains(&ValidationAction::Warn),
        own_webhook: settings.own_webhook || !match_conditions.is_empty(),
        match_conditions,
        ..settings
    };
    Ok(())
}

fn rule(c: &mut Compiler, spec: &Spec, _: &[&str]) -> Result<Rule, Invalid> {
    let audience = Audience {
        constraints: spec.match_constraints.as_ref(),
        conditions: ("matchConditions", &spec.match_conditions),
        variables: &spec.variables,
        annotations: &spec.audit_annotations,
        payloads: is_for_payloads(c, spec.evaluation.as_ref().and_then(|it| it.mode.as_deref()))?,
        stored: false,
    };
    let denies = denies(&spec.validation_actions);
    audience.rule(c, |c, scribe| {
        let expressions =
            Expressions::compile(c, scribe, "validations", &spec.validations, None, false)?;
        Ok(Body::Validate(Validate::of_expressions(expressions, denies, "success")))
    })
}

/// A policy that names no action denies.
pub(super) fn denies(actions: &[ValidationAction]) -> bool {
    actions.is_empty() || actions.contains(&ValidationAction::Deny)
}

/// Whether the API server is sure to understand a condition, and can so spare the webhook a call.
pub(super) fn is_native(source: &str) -> bool {
    let Ok(program) =
        expr::cel::Env::new(&["object", "oldObject"]).compile(source, expr::cel::Expect::Bool)
    else {
        return false;
    };
    let mut callees = source
        .split('(')
        .rev()
        .skip(1)
        .filter_map(|before| before.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next());
    !program.uses_host()
        && !source.contains(['{', '?'])
        && callees.all(|name| NATIVE_FUNCTIONS.contains(&name))
}
