//! The front end for CleanupPolicy and ClusterCleanupPolicy.

use expr::schedule::Schedule;
use serde_json::Value;

use crate::{
    action::{body::Body, delete::Deletion},
    language::{
        compiler::Compiler, conditions::Conditions, context::Binding, invalid::Invalid,
        matching::Matcher,
    },
    policy::{compiled::Policy, rule::Rule, settings::Settings},
    resource::request::Operation,
};

pub(super) fn compile(c: &mut Compiler, spec: &Value, policy: &mut Policy) -> Result<(), Invalid> {
    let spec: api::CleanupPolicySpec = c.decode(spec)?;
    let schedule =
        c.at("schedule", |c| Schedule::parse(&spec.schedule).map_err(|cause| c.invalid(cause)))?;
    let matcher = Matcher::compile(c, &spec.r#match, spec.exclude.as_ref())?;
    if c.needs.user {
        return Err(c.invalid(
            "nobody sends a request for a cleanup, so it cannot match or exclude users or roles",
        ));
    }
    let interests = matcher.required_interests(c, &[Operation::Create])?;
    c.declare("target");
    let bindings = Binding::compile_all(c, &spec.context)?;
    let preconditions = Conditions::compile(c, "conditions", spec.conditions.as_ref())?;
    let propagation = spec.deletion_propagation_policy.map(|policy| policy.as_str().into());
    policy.rules = vec![Rule {
        bindings,
        preconditions,
        needs: c.needs,
        gate_needs: c.needs,
        interests: interests.into(),
        ..Rule::new("", matcher, Body::Delete(Deletion { schedule, propagation }.into()))
    }];
    policy.settings = Settings::default();
    Ok(())
}
