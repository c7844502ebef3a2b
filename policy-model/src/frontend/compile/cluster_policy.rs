//! The front end for ClusterPolicy and Policy.

use std::{collections::BTreeSet, mem};

use api::Decode;
use serde_json::{Map, Value, json};

use super::autogen;
use crate::{
    action::{
        body::Body,
        generate::Generate,
        mutate::{Mutate, existing::MutateExisting},
        validate::Validate,
        verify::{Verify, entry::Entries},
    },
    language::{
        cel::{RuleCel, compiler::CelCompiler, params::Params},
        compiler::Compiler,
        conditions::Conditions,
        context::Binding,
        extractors,
        invalid::Invalid,
        matching::Matcher,
    },
    policy::{compiled::Policy, rule::Rule, settings::Settings},
    resource::{document::text_at, request::Operation},
};

pub(super) fn compile(c: &mut Compiler, spec: &Value, policy: &mut Policy) -> Result<(), Invalid> {
    let mut spec = spec.clone();
    // Ahead of autogen, which moves patterns and patches away from the fields they refer to.
    for rule in spec.get_mut("rules").and_then(Value::as_array_mut).into_iter().flatten() {
        *rule = expr::resolve_references_in_rule(rule);
    }
    let spec: api::PolicySpec = c.decode(&spec)?;
    policy.settings = settings(c, &spec)?;
    let mut names = BTreeSet::new();
    policy.rules = c.each("rules", &spec.rules, |c, source| {
        if !names.insert(source.name.clone()) {
            return c.at("name", |c| {
                Err(c.invalid(format_args!("Duplicate rule name: '{}'", source.name)))
            });
        }
        rule(c, &spec, source)
    })?;
    let derived = autogen::rules(&spec.rules, policy.annotation(autogen::ANNOTATION));
    // A derived rule's warnings are dropped, since its source has given the same.
    let derived = derived.iter().map(|(position, source)| {
        c.fresh().at(&format!("spec.rules[{position}]"), |c| {
            let mut source = c.decode(source)?;
            autogen::match_old_cron_jobs(&mut source);
            Ok(Rule { autogen: true, ..rule(c, &spec, &source)? })
        })
    });
    let derived = derived.collect::<Result<Vec<_>, Invalid>>()?;
    // Old versions of Kyverno wrote derived rules into the spec; fresh ones take their place.
    policy.rules.retain(|stored| {
        !stored.name.starts_with("autogen-") || derived.iter().all(|rule| rule.name != stored.name)
    });
    policy.rules.extend(derived);
    Ok(())
}

pub(super) fn derived_status(document: &Value) -> Map<String, Value> {
    let spec = document
        .get("spec")
        .and_then(|spec| api::PolicySpec::decode(spec, &mut Vec::new()).ok())
        .unwrap_or_default();
    let annotation = Some(text_at(document, &["metadata", "annotations", autogen::ANNOTATION]));
    let derived = autogen::rules(&spec.rules, annotation.filter(|text| !text.is_empty()));
    let mut derived: Vec<_> = derived.into_iter().map(|(_, rule)| rule).collect();
    // Kyverno's status shows this field even where it is empty.
    for clause in derived.iter_mut().filter_map(|rule| rule.get_mut("match")?.as_object_mut()) {
        clause.entry("resources").or_insert(json!({}));
    }
    let count = |has: fn(&api::Rule) -> bool| spec.rules.iter().filter(|rule| has(rule)).count();
    let counts = json!({
        "validate": count(|rule| rule.validate.is_some()),
        "mutate": count(|rule| rule.mutate.is_some()),
        "generate": count(|rule| rule.generate.is_some()),
        "verifyimages": count(|rule| !rule.verify_images.is_empty()),
    });
    let autogen = if derived.is_empty() { json!({}) } else { json!({ "rules": derived }) };
    Map::from_iter([("autogen".into(), autogen), ("rulecount".into(), counts)])
}

fn settings(c: &mut Compiler, spec: &api::PolicySpec) -> Result<Settings, Invalid> {
    let webhook = spec.webhook_configuration.clone().unwrap_or_default();
    let timeout = c.timeout("webhookConfiguration.timeoutSeconds", webhook.timeout_seconds)?;
    let old_timeout = c.timeout("webhookTimeoutSeconds", spec.webhook_timeout_seconds)?;
    Ok(Settings {
        admission: spec.admission.unwrap_or(true),
        background: spec.background.unwrap_or(true),
        fail_closed: webhook.failure_policy.or(spec.failure_policy)
            != Some(api::FailurePolicy::Ignore),
        timeout_seconds: timeout.or(old_timeout),
        own_webhook: !webhook.match_conditions.is_empty(),
        match_conditions: webhook
            .match_conditions
            .into_iter()
            .map(|it| (it.name, it.expression))
            .collect(),
        reinvoked: true,
        emit_warning: spec.emit_warning.unwrap_or_default(),
        first_rule_only: spec.apply_rules == Some(api::ApplyRules::One),
        ..Settings::default()
    })
}

fn rule(c: &mut Compiler, spec: &api::PolicySpec, source: &api::Rule) -> Result<Rule, Invalid> {
    if source.name.is_empty() {
        return c.at("name", |c| Err(c.invalid("Required value")));
    }
    (c.needs, c.paths) = Default::default();
    c.absent_is_false = source.generate.is_some();
    let matcher = Matcher::compile(c, &source.r#match, source.exclude.as_ref())?;
    c.scoped(|c| {
        let bindings = Binding::compile_all(c, &source.context)?;
        // Gates and action alike may read a context entry.
        let mut action_paths = mem::take(&mut c.paths);
        let preconditions = Conditions::compile(c, "preconditions", source.preconditions.as_ref())?;
        let filter = webhook_conditions(c, spec)?;
        c.reads_object = false;
        let mut cel_compiler = cel_compiler(c, source)?;
        let gate_needs = c.needs;
        let gate_paths = mem::take(&mut c.paths);
        let body = body(c, spec, source, cel_compiler.as_mut())?;
        let default_operations: &[_] = match &body {
            // On DELETE there is no `object`, so CEL that reads it must show that it expects that.
            Body::Validate(_) if c.reads_object && !(c.needs.operation || c.needs.old_object) => {
                &[Operation::Create, Operation::Update, Operation::Connect]
            }
            Body::Validate(_) => &Operation::ALL,
            // A rule that asks for the operation picks its own.
            Body::Generate(_) | Body::MutateExisting(_) if c.needs.operation => &Operation::ALL,
            _ => &[Operation::Create, Operation::Update],
        };
        let field = c.field();
        let properties = source.report_properties.iter().map(|(key, value)| {
            Ok((key.clone(), c.text(&format!("reportProperties.{key}"), Some(value))?))
        });
        let properties = properties.collect::<Result<_, Invalid>>()?;
        // With extractors of its own, `images` may come from anywhere.
        if !source.image_extractors.is_empty() {
            c.read_path(&["object"]);
        }
        action_paths.extend(&c.paths);
        Ok(Rule {
            field,
            filter,
            cel: cel_compiler.map(|cel_compiler| cel_compiler.cel.into()),
            unmet_message: "cel preconditions not met",
            bindings,
            preconditions,
            properties,
            gate_paths,
            action_paths,
            image_extractors: extractors::compile(c, &source.image_extractors)?,
            interests: matcher.required_interests(c, default_operations)?.into(),
            needs: c.needs,
            gate_needs,
            accesses: mem::take(&mut c.accesses),
            sources: mem::take(&mut c.sources),
            skips_background_requests: source.skip_background_requests.unwrap_or(true),
            ..Rule::new(&source.name, matcher, body)
        })
    })
}

/// The conditions of the policy's webhook, so that a scan and the CLI honour them too.
fn webhook_conditions(
    c: &mut Compiler,
    spec: &api::PolicySpec,
) -> Result<Option<Box<RuleCel>>, Invalid> {
    let Some(webhook) =
        spec.webhook_configuration.as_ref().filter(|it| !it.match_conditions.is_empty())
    else {
        return Ok(None);
    };
    let mut at_spec = c.fresh();
    let mut cel_compiler = CelCompiler::new(&mut at_spec, &[])?;
    cel_compiler.gate(
        &mut at_spec,
        "spec.webhookConfiguration.matchConditions",
        &webhook.match_conditions,
    )?;
    if at_spec.needs.cluster {
        return Err(Invalid::new(
            "spec.webhookConfiguration.matchConditions",
            "the API server evaluates these, and does not know `cluster`; use preconditions, or the annotation kanon.io/clusters",
        ));
    }
    c.needs = c.needs | at_spec.needs;
    c.paths.extend(&at_spec.paths);
    c.conditions.extend(at_spec.conditions);
    Ok(Some(cel_compiler.cel.into()))
}

/// The variables, parameters and preconditions of a rule that validates with CEL.
fn cel_compiler(c: &mut Compiler, source: &api::Rule) -> Result<Option<CelCompiler>, Invalid> {
    let Some(cel) = source.validate.as_ref().and_then(|validate| validate.cel.as_ref()) else {
        return Ok(None);
    };
    let mut cel_compiler = c.at("validate.cel", |c| {
        let mut cel_compiler = CelCompiler::new(c, &cel.variables)?;
        cel_compiler.cel.params = match (&cel.param_kind, &cel.param_ref) {
            (Some(kind), Some(reference)) => Some(Params::compile(c, kind, reference)?),
            (None, None) => None,
            _ => return Err(c.invalid("paramKind and paramRef go together")),
        };
        cel_compiler.annotate(c, &cel.audit_annotations).map(|()| cel_compiler)
    })?;
    cel_compiler.gate(c, "celPreconditions", &source.cel_preconditions)?;
    Ok(Some(cel_compiler))
}

fn body(
    c: &mut Compiler,
    spec: &api::PolicySpec,
    source: &api::Rule,
    cel_compiler: Option<&mut CelCompiler>,
) -> Result<Body, Invalid> {
    fn stated<T: Default + PartialEq>(action: &Option<T>) -> Option<&T> {
        action.as_ref().filter(|action| **action != T::default())
    }
    if !source.cel_preconditions.is_empty() && cel_compiler.is_none() {
        return c.at("celPreconditions", |c| {
            Err(c.invalid("celPrecondition can only be used with validate.cel"))
        });
    }
    match (
        stated(&source.validate),
        stated(&source.mutate),
        stated(&source.generate),
        source.verify_images.is_empty(),
    ) {
        (Some(validate), None, None, true) => c.at("validate", |c| {
            Validate::compile(c, spec, &source.name, validate, cel_compiler.as_deref())
                .map(Body::Validate)
        }),
        (None, Some(mutate), None, true) if mutate.targets.is_empty() => {
            c.at("mutate", |c| Mutate::compile(c, mutate).map(Body::Mutate))
        }
        (None, Some(mutate), None, true) => c.at("mutate", |c| {
            MutateExisting::compile(c, spec, mutate).map(|it| Body::MutateExisting(it.into()))
        }),
        (None, None, Some(generate), true) => c.at("generate", |c| {
            Generate::compile(c, spec, source, generate).map(|it| Body::Generate(it.into()))
        }),
        (None, None, None, false) => {
            Entries::compile(c, spec, source).map(|it| Body::VerifyImages(Verify::Entries(it)))
        }
        _ => {
            Err(c
                .invalid("a rule needs exactly one of validate, mutate, generate and verifyImages"))
        }
    }
}
