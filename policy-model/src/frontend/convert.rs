//! Rewrites a policy as ValidatingPolicies, or as Kubernetes' own policies. What cannot be said
//! there exactly is refused.
//!
//! ```text
//! rule, from_cel                       a whole rule or CEL policy, to documents
//! validation, matching, exceptions     its parts, as checks and tests
//! pattern, condition, pod_security     each kind of check, as a `fault`
//! jmespath, context, scope             values, as a `term`
//! code                                 CEL itself
//! ```

mod check;
mod code;
mod condition;
mod context;
mod exceptions;
mod fault;
mod from_cel;
mod jmespath;
mod kinds;
mod matching;
mod metadata;
mod pattern;
mod pod_security;
mod portable;
mod refusal;
mod rule;
mod scalar;
mod scope;
mod term;
pub(super) mod text;
mod validation;

use serde_json::Value;

pub use self::refusal::{Obstacle, Refusal};
use crate::{
    frontend::{catalog::Catalog, kinds::Form},
    lookup::lookups::Lookups,
    policy::kind::PolicyKind,
};

/// What a policy is rewritten as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// ValidatingPolicies, with exceptions of their own kind.
    Cel,
    /// ValidatingAdmissionPolicies and their bindings.
    Native,
}

/// What becomes of a rule that lets an update keep old violations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OldViolations {
    Excused,
    Denied,
}

/// One rule's outcome.
#[derive(Clone, Debug)]
pub struct Converted {
    /// Empty for a kind of policy that has no named rules.
    pub rule: String,
    pub result: Result<Rewrite, Refusal>,
}

/// The objects that do what one rule did, autogen and exceptions included.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rewrite {
    /// A rule that enforces only in some namespaces gives a second policy, for the others.
    pub documents: Vec<Value>,
    /// What the result takes for granted, and a person should check.
    pub assumptions: Vec<String>,
}

pub struct Converter<'c> {
    catalog: Catalog<'c>,
    dialect: Dialect,
    old_violations: OldViolations,
}

impl<'c> Converter<'c> {
    /// `lookups` tells of kinds and their schemas, beyond the built-in ones.
    pub fn new(lookups: &'c dyn Lookups, dialect: Dialect, old_violations: OldViolations) -> Self {
        Self { catalog: Catalog::new(lookups), dialect, old_violations }
    }

    /// Converts each rule, with those of `exceptions` that name it.
    pub fn convert(&self, policy: &Value, exceptions: &[Value]) -> Vec<Converted> {
        let whole = match PolicyKind::of(PolicyKind::ALL, policy).and_then(Form::of) {
            Some(Form::Validating) => {
                let result = from_cel::convert(policy, exceptions, self);
                return vec![Converted { rule: String::new(), result }];
            }
            Some(Form::Rules) => rule::Whole::read(policy, exceptions),
            _ => Err(Refusal::new(Obstacle::Action, "this kind of policy").at("kind")),
        };
        let whole = match whole {
            Ok(whole) => whole,
            Err(refusal) => return vec![Converted { rule: String::new(), result: Err(refusal) }],
        };
        let convert = |(position, name): (usize, &str)| {
            let result = rule::convert(self, &whole, position);
            Converted { rule: name.into(), result: result.map_err(|it| it.in_rule(position)) }
        };
        whole.rules().map(convert).collect()
    }
}
