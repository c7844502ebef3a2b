//! Variables that cannot have a value where they are read.

use super::written_rules;
use crate::{
    language::{
        compiler::{Syntax, Use},
        invalid::Invalid,
        warning::{Code, Warning},
    },
    policy::compiled::Policy,
    runtime::rule_info::Action,
};

const NO_USER: &str = "only select variables are allowed in background mode. Set spec.background=false to disable background mode for this policy rule";

pub(super) fn check(
    policy: &Policy,
    uses: &[Use],
    warnings: &mut Vec<Warning>,
) -> Result<(), Invalid> {
    for Use { field, reference, syntax, .. } in uses.iter().filter(|it| !it.defined) {
        let name = reference.path.first().map_or("", String::as_str);
        let cause = match name {
            "element" | "elementIndex" => format!("variable '{name}' present outside of foreach"),
            "target" => "variable 'target' exists only in a target's context and preconditions, and in its patch".into(),
            _ => format!("variable '{name}' is not built in, and no context entry before it defines it"),
        };
        if *syntax == Syntax::Template && !reference.guarded {
            return Err(Invalid::new(field, cause));
        }
        warnings.push(Warning::new(Code::UnknownVariable, field, cause));
    }
    // Mutate-existing rules run from a record of the request, which has its user.
    let scanned = policy.settings().background
        && !policy.rules().iter().any(|rule| rule.action() == Action::MutateExisting);
    if !scanned {
        return written_rules(policy).try_for_each(|(field, rule)| {
            match rule.matcher.bare_role() {
                Some(role) => Err(Invalid::new(
                    field,
                    format_args!("the role {role} must be written as namespace:name"),
                )),
                None => Ok(()),
            }
        });
    }
    if let Some((field, _)) = written_rules(policy).find(|(_, rule)| rule.matcher.names_users()) {
        return Err(Invalid::new(
            field,
            format_args!(
                "{NO_USER}: invalid variable used in match or exclude: a scan has no user or roles"
            ),
        ));
    }
    for Use { field, reference, .. } in uses.iter().filter(|it| it.syntax == Syntax::Template) {
        let path: Vec<&str> = reference.path.iter().take(2).map(String::as_str).collect();
        if let ["request", "userInfo" | "roles" | "clusterRoles"]
        | ["serviceAccountName" | "serviceAccountNamespace", ..] = *path
        {
            return Err(Invalid::new(
                field,
                format_args!(
                    "{NO_USER}: variable {{{{{}}}}} is not allowed",
                    reference.path.join(".")
                ),
            ));
        }
    }
    Ok(())
}
