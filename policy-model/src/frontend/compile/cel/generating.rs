//! The front end for GeneratingPolicy and NamespacedGeneratingPolicy.

use serde_json::{Value, json};

use super::{MatchFields, is_on, is_turned_on, webhook};
use crate::{
    action::{
        body::Body,
        generate::{Generate, cel::CelGenerator, lifecycle::Lifecycle},
    },
    language::{compiler::Compiler, invalid::Invalid, matching::constraints::Subjects},
    policy::{compiled::Policy, rule::Rule, settings::Settings},
    resource::object,
};

pub(in crate::frontend::compile) fn compile(
    c: &mut Compiler,
    source: &Value,
    policy: &mut Policy,
) -> Result<(), Invalid> {
    let spec: api::cel::GeneratingPolicySpec = c.decode(source)?;
    let evaluation = spec.evaluation.unwrap_or_default();
    let synchronize = is_turned_on(evaluation.synchronize.as_ref());
    let shape = json!([
        synchronize,
        spec.match_constraints,
        spec.match_conditions,
        spec.variables,
        spec.generate
    ]);
    let lifecycle = Lifecycle {
        synchronize,
        takes_over: false,
        shape: object::digest(shape.to_string()),
        generate_existing: is_turned_on(evaluation.generate_existing.as_ref()),
        orphan_on_policy_delete: is_turned_on(
            evaluation.orphan_downstream_on_policy_delete.as_ref(),
        ),
        orphans_clones: false,
        server_side_apply: spec.use_server_side_apply.unwrap_or_default(),
        reapplies: spec.use_server_side_apply.unwrap_or_default(),
    };
    let fields = MatchFields {
        constraints: spec.match_constraints.as_ref(),
        conditions: ("matchConditions", &spec.match_conditions),
        variables: &spec.variables,
        annotations: &spec.audit_annotations,
        payloads: false,
        subjects: Subjects::Requests,
    };
    let rule = fields.rule(c, |c, cel_compiler| {
        let steps = c.each("generate", &spec.generate, |c, step| {
            CelGenerator::compile(c, cel_compiler, step)
        })?;
        let outliner = cel_compiler.outliner();
        steps.iter().for_each(|step| step.declare_accesses(c, &outliner));
        Ok(Body::Generate(Generate::of_cel(steps, lifecycle).into()))
    })?;
    policy.rules = vec![Rule {
        skips_background_requests: evaluation.skip_background_requests.unwrap_or(true),
        ..rule
    }];
    policy.settings = Settings {
        // The kind has no `failurePolicy` with which to accept that a trigger is missed.
        fail_closed: true,
        // In the API server, one that errs would deny the request.
        match_conditions: Vec::new(),
        admission: is_on(evaluation.admission.as_ref()),
        ..webhook::settings(
            c,
            source,
            &policy.rules,
            spec.match_constraints.as_ref(),
            spec.webhook_configuration.as_ref(),
        )?
    };
    Ok(())
}
