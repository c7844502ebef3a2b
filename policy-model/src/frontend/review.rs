//! Policy admission: what is checked of a policy beyond its compiling. A policy that is already
//! stored keeps running even if it would be refused today.

mod fields;
mod generate;
mod rules;
mod variables;

use std::collections::HashSet;

use serde_json::Value;

use crate::{
    frontend::compile::{Compiled, compile},
    frontend::kinds::Form,
    language::{invalid::Invalid, warning::Warning},
    lookup::lookups::Lookups,
    policy::{compiled::Policy, kind::PolicyKind, rule::Rule},
};

/// A policy that may be stored.
#[derive(Debug)]
pub struct Reviewed {
    pub policy: Policy,
    /// What its author should know. [`Linter`](crate::Linter) finds these too, and more.
    pub warnings: Vec<String>,
    /// What only a cluster can tell: of the edit, and from Kubernetes' type check.
    pub remarks: Vec<String>,
}

/// Compiles and checks a policy, which replaces `previous` if there is one.
pub fn review(
    document: &Value,
    previous: Option<&Value>,
    lookups: &dyn Lookups,
) -> Result<Reviewed, Invalid> {
    let mut found = Vec::new();
    let policy = check(document, lookups, &mut found)?;
    let mut seen = HashSet::new();
    let mut warnings: Vec<_> = found.iter().map(Warning::to_string).collect();
    warnings.retain(|warning| seen.insert(warning.clone()));
    let mut remarks = fields::check(&policy, document, lookups);
    if let Some(previous) = previous.filter(|_| has_templates(&policy)) {
        generate::check_change(previous, document, &mut remarks)?;
    }
    Ok(Reviewed { policy, warnings, remarks })
}

/// What is checked of a policy whatever came before it.
pub(super) fn check(
    document: &Value,
    lookups: &dyn Lookups,
    warnings: &mut Vec<Warning>,
) -> Result<Policy, Invalid> {
    let Compiled { policy, uses } = compile(PolicyKind::ALL, document, &[], warnings)?;
    policy.check_tenant_exceptions()?;
    policy.check_enforce_natively()?;
    policy.clusters.check(policy.kind.namespaced)?;
    if !has_templates(&policy) {
        return Ok(policy);
    }
    if policy.name().len() > 63 {
        return Err(Invalid::new(
            "metadata.name",
            "must have at most 63 characters, since it becomes a label's value",
        ));
    }
    variables::check(&policy, &uses, warnings)?;
    rules::check(&policy, document, lookups, warnings)?;
    generate::check(&policy, lookups)?;
    Ok(policy)
}

fn has_templates(policy: &Policy) -> bool {
    matches!(Form::of(policy.kind()), Some(Form::Rules | Form::Cleanup))
}

/// The rules that the author wrote, each with the path of its field.
fn written_rules(policy: &Policy) -> impl Iterator<Item = (String, &Rule)> {
    policy.rules().iter().filter(|rule| !rule.is_autogen()).map(|rule| (rule.field().into(), rule))
}
