//! The front end for ImageValidatingPolicy and NamespacedImageValidatingPolicy.

use api::cel::{ImageValidatingPolicySpec as Spec, ValidationAction};
use serde_json::Value;

use super::{
    Audience, autogen, derived_rules, is_for_payloads, is_on,
    validating::{denies, is_native},
    webhook_settings,
};
use crate::{
    Invalid, Operation, Policy, Rule, Settings,
    compile::Compiler,
    rule::Body,
    verify::{Scripted, Verify},
};

/// An API server takes 64 conditions for a webhook, and each of a policy's may become three.
const MOST_CONDITIONS: usize = 20;

pub(in crate::compile) fn compile(
    c: &mut Compiler,
    source: &Value,
    policy: &mut Policy,
) -> Result<(), Invalid> {
    let spec: Spec = c.decode(source)?;
    let evaluation = spec.evaluation.clone().unwrap_or_default();
    policy.rules = vec![rule(c, &spec, &[])?];
    policy.rules.extend(derived_rules(c, source, rule)?);
    let in_cluster = policy.rules.iter().all(|rule| !rule.for_payloads);
    let settings =
        webhook_settings(c, spec.match_constraints.as_ref(), spec.webhook_configuration.as_ref())?;
    // The API server would fail to evaluate a condition where there is no object.
    let mut operations =
        policy.rules.iter().flat_map(|rule| &rule.interests).flat_map(|it| &it.operations);
    let forwards = operations.all(|it| matches!(it, Operation::Create | Operation::Update))
        && spec.match_conditions.len() <= MOST_CONDITIONS
        && spec.match_conditions.iter().all(|it| is_native(&it.expression));
    policy.settings = Settings {
        admission: in_cluster && is_on(evaluation.admission.as_ref()),
        background: in_cluster && is_on(evaluation.background.as_ref()),
        fail_closed: spec.failure_policy != Some(api::FailurePolicy::Ignore),
        emit_warning: spec.validation_actions.contains(&ValidationAction::Warn),
        own_webhook: settings.own_webhook || !spec.match_conditions.is_empty(),
        match_conditions: if forwards { autogen::webhook_conditions(source) } else { Vec::new() },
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
    c.verifies_images = true;
    audience.rule(c, |c, scribe| {
        if scribe.script.gate_reads(&["images", "attestors", "attestations"]) {
            return c.at("matchConditions", |c| {
                Err(c.invalid(
                    "images, attestors and attestations are known only once the conditions hold",
                ))
            });
        }
        Ok(Body::VerifyImages(Verify::Scripted(Scripted::compile(c, scribe, spec, denies)?.into())))
    })
}
