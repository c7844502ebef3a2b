//! The front end for MutatingPolicy and NamespacedMutatingPolicy.

use api::cel::{MatchResources, MutatingPolicySpec as Spec};
use expr::cel::Expect;
use serde_json::Value;

use super::{MatchFields, derived_rules, is_for_payloads, is_on, is_turned_on, webhook};
use crate::{
    action::{
        body::Body,
        mutate::{Mutate, existing::MutateExisting, selected::Selected, steps::Steps},
    },
    language::{
        cel::compiler::CelCompiler,
        compiler::Compiler,
        invalid::Invalid,
        matching::{Matcher, constraints::Subjects},
        warning::Code,
    },
    policy::{compiled::Policy, rule::Rule, settings::Settings},
};

pub(in crate::frontend::compile) fn compile(
    c: &mut Compiler,
    source: &Value,
    policy: &mut Policy,
) -> Result<(), Invalid> {
    let spec: Spec = c.decode(source)?;
    let evaluation = spec.evaluation.clone().unwrap_or_default();
    let admission = is_on(evaluation.admission.as_ref());
    let existing = is_turned_on(evaluation.mutate_existing.as_ref());
    if !(admission || existing) {
        return c.at("evaluation", |c| {
            Err(c.invalid("at least one of admission and mutateExisting must be enabled"))
        });
    }
    let has_targets = spec
        .target_match_constraints
        .as_ref()
        .is_some_and(|it| it.expression.is_some() || !it.resource_rules.is_empty());
    if has_targets && !existing {
        c.at("targetMatchConstraints", |c| {
            c.warn(Code::NoEffect, "it has no effect unless evaluation.mutateExisting is enabled")
        });
    }
    if !(existing && has_targets) {
        policy.rules = vec![at_admission(c, &spec, &[])?];
        policy.rules.extend(derived_rules(c, source, at_admission)?);
    }
    if existing {
        let skips_background_requests = evaluation.skip_background_requests.unwrap_or(true);
        // Where the trigger is the target, admission has already mutated it.
        policy.rules.push(Rule {
            skips_background_requests,
            takes_requests: has_targets,
            ..for_existing(c, &spec, has_targets)?
        });
    }
    let in_cluster = policy.rules.iter().all(|rule| !rule.for_payloads);
    let reinvoked = c.at("reinvocationPolicy", |c| match spec.reinvocation_policy.as_deref() {
        None | Some("" | "Never") => Ok(false),
        Some("IfNeeded") => Ok(true),
        Some(other) => Err(c.invalid(format_args!("{other:?} is neither Never nor IfNeeded"))),
    })?;
    let settings = webhook::settings(
        c,
        source,
        &policy.rules,
        spec.match_constraints.as_ref(),
        spec.webhook_configuration.as_ref(),
    )?;
    policy.settings = Settings {
        admission: in_cluster && admission,
        background: in_cluster && is_on(evaluation.background.as_ref()),
        fail_closed: spec.failure_policy != Some(api::FailurePolicy::Ignore),
        reinvoked,
        // The API server calls a webhook again only for the changes of other webhooks.
        own_webhook: settings.own_webhook || reinvoked,
        ..settings
    };
    Ok(())
}

fn match_fields<'a>(
    c: &mut Compiler,
    spec: &'a Spec,
    subjects: Subjects,
) -> Result<MatchFields<'a>, Invalid> {
    Ok(MatchFields {
        constraints: spec.match_constraints.as_ref(),
        conditions: ("matchConditions", &spec.match_conditions),
        variables: &spec.variables,
        annotations: &spec.audit_annotations,
        payloads: is_for_payloads(c, spec.evaluation.as_ref().and_then(|it| it.mode.as_deref()))?,
        subjects,
    })
}

fn at_admission(
    c: &mut Compiler,
    spec: &Spec,
    template: &'static [&'static str],
) -> Result<Rule, Invalid> {
    match_fields(c, spec, Subjects::Requests)?.rule(c, |c, cel_compiler| {
        Ok(Body::Mutate(Mutate::Steps(Steps::compile(c, cel_compiler, &spec.mutations, template)?)))
    })
}

fn matches_creation(spec: &Spec) -> bool {
    let rules = spec.match_constraints.iter().flat_map(|it| it.resource_rules.iter().flatten());
    rules.flat_map(|rule| rule.operations.iter().flatten()).any(|it| it == "CREATE" || it == "*")
}

fn for_existing(c: &mut Compiler, spec: &Spec, has_targets: bool) -> Result<Rule, Invalid> {
    // Without targets, each stored object that it matches is its own target.
    let subjects = if has_targets { Subjects::Requests } else { Subjects::StoredObjects };
    match_fields(c, spec, subjects)?.rule(c, |c, cel_compiler| {
        let targets = selected(c, cel_compiler, spec)?;
        let steps = Steps::compile(c, cel_compiler, &spec.mutations, &[])?;
        c.needs.outside = true;
        // A mutation that reads its request is meant to run once for each, and may not be
        // idempotent, so a policy update does not repeat it. A stored trigger counts as a CREATE,
        // so the rule must match that.
        let on_policy_update = !has_targets || !c.reads_request && matches_creation(spec);
        Ok(Body::MutateExisting(MutateExisting::of_steps(targets, steps, on_policy_update).into()))
    })
}

fn selected(
    c: &mut Compiler,
    cel_compiler: &CelCompiler,
    spec: &Spec,
) -> Result<Selected, Invalid> {
    let source = spec.target_match_constraints.clone().unwrap_or_default();
    let constraints = MatchResources {
        resource_rules: Some(source.resource_rules),
        exclude_resource_rules: Some(source.exclude_resource_rules),
        namespace_selector: source.namespace_selector,
        object_selector: source.object_selector,
        match_policy: None,
    };
    let is_stated = source.expression.is_some()
        || constraints.resource_rules.as_ref().is_some_and(|rules| !rules.is_empty());
    let expression = source.expression.map(|text| {
        cel_compiler.program(c, "targetMatchConstraints.expression", &text, Expect::Any)
    });
    let expression = expression.transpose()?;
    Ok(Selected {
        sketches: expression
            .iter()
            .flat_map(|it| cel_compiler.outliner().outline(it).given)
            .collect(),
        expression,
        constraints: c.optional(
            "targetMatchConstraints",
            is_stated.then_some(&constraints),
            |c, it| Matcher::from_constraints(c, it, Subjects::StoredObjects),
        )?,
        conditions: cel_compiler.conditions(
            c,
            "targetMatchConditions",
            &spec.target_match_conditions,
        )?,
    })
}
