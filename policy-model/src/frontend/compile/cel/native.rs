//! The front end for Kubernetes' own ValidatingAdmissionPolicy and MutatingAdmissionPolicy. The
//! API server enforces them; they are evaluated here for reports and offline.

use api::cel::MatchResources;
use serde::Deserialize;
use serde_json::Value;

use super::MatchFields;
use crate::{
    action::{
        body::Body,
        mutate::{Mutate, steps::Steps},
        validate::{
            Validate,
            expressions::{Expressions, OnError},
            failure_action::FailureAction,
        },
    },
    language::{
        cel::params::Params,
        compiler::Compiler,
        invalid::Invalid,
        matching::{Matcher, constraints::Subjects},
    },
    policy::{compiled::Policy, rule::Rule, settings::Settings},
    resource::{
        document::{metadata, text_at},
        kinds::Gvk,
    },
};

/// The fields of both kinds, in every version.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    match_constraints: Option<MatchResources>,
    match_conditions: Vec<api::MatchCondition>,
    variables: Vec<api::CelVariable>,
    param_kind: Option<api::ParamKind>,
    failure_policy: Option<api::FailurePolicy>,
    validations: Vec<api::CelValidation>,
    audit_annotations: Vec<api::AuditAnnotation>,
    mutations: Option<Vec<api::cel::Mutation>>,
    #[serde(rename = "reinvocationPolicy")]
    _reinvocation: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Binding {
    match_resources: Option<MatchResources>,
    param_ref: Option<api::ParamRef>,
    validation_actions: Option<Vec<api::cel::ValidationAction>>,
    #[serde(rename = "policyName")]
    _policy: String,
}

impl api::Decode for Spec {}
impl api::Decode for Binding {}

/// One rule for each of the `bindings` that names the policy; without any, one for all that it matches.
pub(in crate::frontend::compile) fn compile(
    c: &mut Compiler,
    source: &Value,
    bindings: &[&Value],
    policy: &mut Policy,
) -> Result<(), Invalid> {
    let spec: Spec = c.decode(source)?;
    let binding_kind = format!("{}Binding", policy.kind().kind);
    let binds = |it: &&&Value| {
        Gvk::of(it).kind == binding_kind && text_at(it, &["spec", "policyName"]) == policy.name()
    };
    let mut rules = Vec::new();
    for document in bindings.iter().filter(binds) {
        let name = metadata(document, "name");
        let mut of_binding = c.fresh();
        let binding = of_binding.at(&format!("binding {name}: spec"), |c| {
            c.decode(document.get("spec").unwrap_or(&Value::Null))
        })?;
        let mut rule = rule(c, &spec, &binding)?;
        rule.properties.insert("binding".into(), c.text("", Some(name))?);
        rules.push(rule);
    }
    policy.rules =
        if rules.is_empty() { vec![rule(c, &spec, &Binding::default())?] } else { rules };
    policy.settings = Settings {
        background: true,
        fail_closed: spec.failure_policy != Some(api::FailurePolicy::Ignore),
        ..Settings::default()
    };
    Ok(())
}

fn rule(c: &mut Compiler, spec: &Spec, binding: &Binding) -> Result<Rule, Invalid> {
    let fields = MatchFields {
        constraints: spec.match_constraints.as_ref(),
        conditions: ("matchConditions", &spec.match_conditions),
        variables: &spec.variables,
        annotations: &spec.audit_annotations,
        payloads: false,
        subjects: Subjects::Requests,
    };
    let mut narrowed = None;
    let rule = fields.rule(c, |c, cel_compiler| {
        narrowed = c.optional("matchResources", binding.match_resources.as_ref(), |c, it| {
            Matcher::from_constraints(c, it, Subjects::Requests)
        })?;
        let params = spec.param_kind.as_ref().zip(binding.param_ref.as_ref());
        cel_compiler.cel.params =
            params.map(|(kind, reference)| Params::compile(c, kind, reference)).transpose()?;
        if let Some(mutations) = &spec.mutations {
            return Ok(Body::Mutate(Mutate::Steps(Steps::compile(
                c,
                cel_compiler,
                mutations,
                &[],
            )?)));
        }
        let on_error = OnError::under(spec.failure_policy);
        let expressions = Expressions::compile(
            c,
            cel_compiler,
            "validations",
            &spec.validations,
            None,
            on_error,
        )?;
        let denies = binding
            .validation_actions
            .as_ref()
            .is_none_or(|it| it.contains(&api::cel::ValidationAction::Deny));
        Ok(Body::Validate(Validate::of_expressions(expressions, FailureAction::always(denies), "")))
    })?;
    if rule.needs.cluster {
        return Err(c.invalid("it reads `cluster`, which the API server does not know"));
    }
    let rule = Rule { follows_pods: false, ..rule };
    Ok(match narrowed {
        Some(outer) => Rule { matcher: Matcher::clone(&rule.matcher).within(outer).into(), ..rule },
        None => rule,
    })
}
