//! The front end for CleanupPolicy and ClusterCleanupPolicy.

use serde_json::Value;

use super::Compiler;
use crate::{
    Deletion, Invalid, Operation, Policy, Rule, Schedule, Settings, conditions::Conditions,
    context::Binding, matching::Matcher, rule::Body,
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
        interests,
        ..Rule::new("", matcher, Body::Delete(Deletion { schedule, propagation }))
    }];
    policy.settings = Settings::default();
    Ok(())
}
