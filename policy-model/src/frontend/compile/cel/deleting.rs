//! The front end for DeletingPolicy and NamespacedDeletingPolicy.

use expr::schedule::Schedule;
use serde_json::Value;

use super::MatchFields;
use crate::{
    action::{body::Body, delete::Deletion},
    language::{
        compiler::Compiler, invalid::Invalid, matching::constraints::Subjects, warning::Code,
    },
    policy::compiled::Policy,
};

pub(in crate::frontend::compile) fn compile(
    c: &mut Compiler,
    source: &Value,
    policy: &mut Policy,
) -> Result<(), Invalid> {
    let spec: api::cel::DeletingPolicySpec = c.decode(source)?;
    let schedule =
        c.at("schedule", |c| Schedule::parse(&spec.schedule).map_err(|cause| c.invalid(cause)))?;
    let fields = MatchFields {
        constraints: spec.match_constraints.as_ref(),
        conditions: ("conditions", &spec.conditions),
        variables: &spec.variables,
        annotations: &[],
        payloads: spec.match_constraints.is_none(),
        subjects: Subjects::StoredObjects,
    };
    if fields.payloads {
        c.warn(Code::NeverMatches, "without matchConstraints it selects nothing in a cluster");
    }
    let propagation = spec.deletion_propagation_policy.map(|policy| policy.as_str().into());
    policy.rules =
        vec![fields.rule(c, |_, _| Ok(Body::Delete(Deletion { schedule, propagation }.into())))?];
    policy.settings.awaits_permissions = true;
    Ok(())
}
