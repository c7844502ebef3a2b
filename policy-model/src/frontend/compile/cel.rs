//! What the front ends of the kinds that are written in CEL share.

pub(crate) mod autogen;
pub(crate) mod deleting;
pub(crate) mod generating;
pub(crate) mod images;
pub(crate) mod mutating;
pub(crate) mod native;
pub(crate) mod validating;
mod webhook;

use api::cel::{MatchResources, OffByDefault, OnByDefault};

use crate::{
    action::body::Body,
    language::{
        cel::compiler::CelCompiler,
        compiler::Compiler,
        invalid::Invalid,
        matching::{Matcher, constraints::Subjects},
        warning::Code,
    },
    policy::rule::Rule,
    resource::request::Operation,
};

/// The fields that say which requests a policy is for.
struct MatchFields<'a> {
    constraints: Option<&'a MatchResources>,
    conditions: (&'static str, &'a [api::MatchCondition]),
    variables: &'a [api::CelVariable],
    annotations: &'a [api::AuditAnnotation],
    /// It is for JSON payloads, not for Kubernetes objects.
    payloads: bool,
    subjects: Subjects,
}

impl MatchFields<'_> {
    fn rule(
        &self,
        c: &mut Compiler,
        body: impl FnOnce(&mut Compiler, &mut CelCompiler) -> Result<Body, Invalid>,
    ) -> Result<Rule, Invalid> {
        (c.needs, c.paths) = Default::default();
        let matcher = c.at("matchConstraints", |c| match self.constraints {
            _ if self.payloads => Ok(Matcher::everything()),
            Some(source)
                if source.resource_rules.as_ref().is_some_and(|rules| !rules.is_empty()) =>
            {
                Matcher::from_constraints(c, source, self.subjects)
            }
            _ => Err(c.invalid(
                "Required value: a matchConstraints with at least one resource rule is required",
            )),
        })?;
        let mut cel_compiler = CelCompiler::new(c, self.variables)?;
        cel_compiler.gate(c, self.conditions.0, self.conditions.1)?;
        let gate_needs = c.needs;
        let gate_paths = std::mem::take(&mut c.paths);
        let body = body(c, &mut cel_compiler)?;
        cel_compiler.annotate(c, self.annotations)?;
        let interests = matcher.interests(match self.subjects {
            Subjects::Requests => &Operation::ALL,
            Subjects::StoredObjects => &[Operation::Create],
        });
        Ok(Rule {
            cel: Some(cel_compiler.cel.into()),
            interests: interests.into(),
            needs: c.needs,
            gate_needs,
            gate_paths,
            action_paths: std::mem::take(&mut c.paths),
            accesses: std::mem::take(&mut c.accesses),
            sources: std::mem::take(&mut c.sources),
            for_payloads: self.payloads,
            ..Rule::new("", matcher, body)
        })
    }
}

fn is_on(switch: Option<&OnByDefault>) -> bool {
    switch.and_then(|switch| switch.enabled).unwrap_or(true)
}

fn is_turned_on(switch: Option<&OffByDefault>) -> bool {
    switch.and_then(|switch| switch.enabled).unwrap_or_default()
}

/// Whether `evaluation.mode` asks for JSON payloads.
fn is_for_payloads(c: &mut Compiler, mode: Option<&str>) -> Result<bool, Invalid> {
    c.at("evaluation.mode", |c| match mode {
        None | Some("" | "Kubernetes") => Ok(false),
        Some("JSON") => Ok(true),
        Some(mode @ ("Envoy" | "HTTP")) => Err(c.invalid(format_args!(
            "{mode} authorization is the work of an authorization server, which Kanon is not"
        ))),
        Some(mode) => Err(c.invalid(format_args!("{mode:?} is neither Kubernetes nor JSON"))),
    })
}

/// Compiles the rule for each family of Pod controllers. Their warnings are dropped, since the rule
/// for Pods has given the same.
fn derived_rules<S: api::Decode>(
    c: &mut Compiler,
    spec: &serde_json::Value,
    rule: impl Fn(&mut Compiler, &S, &'static [&'static str]) -> Result<Rule, Invalid>,
) -> Result<Vec<Rule>, Invalid> {
    if let Some(name) = autogen::unknown_controller(spec) {
        c.at("autogen.podControllers.controllers", |c| {
            c.warn(Code::NoEffect, format_args!("{name} is not a Pod controller"))
        });
    }
    let derive = |derived: autogen::Derived| {
        c.fresh().at("spec", |c| {
            let spec = c.decode(&derived.spec)?;
            Ok(Rule { autogen: true, ..rule(c, &spec, derived.template)? })
        })
    };
    autogen::specs(spec).into_iter().map(derive).collect()
}
