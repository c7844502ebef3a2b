//! Policy exceptions: requests that named rules leave alone.

use expr::wildcard;
use serde_json::Value;

use crate::{
    Gvk, Invalid, Needs, ObjectRef, Policy, PolicyKind, Rule,
    compile::Compiler,
    conditions::Conditions,
    matching::{Matcher, any_matches},
    pod_security::Exclusion,
    scope::Scope,
};

/// A compiled exception.
#[derive(Debug)]
pub struct Exception {
    reference: ObjectRef,
    pub(crate) generation: i64,
    rules: Vec<api::ExceptedRules>,
    matcher: Matcher,
    conditions: Conditions,
    in_scans: bool,
    pub(crate) needs: Needs,
    /// If there are any, it excuses only these and not the whole rule.
    pub(crate) pod_security: Vec<Exclusion>,
}

impl Exception {
    /// Compiles a document of any kind in [`PolicyKind::EXCEPTIONS`].
    pub fn compile(document: &Value) -> Result<Self, Invalid> {
        if PolicyKind::of(PolicyKind::EXCEPTIONS, document).is_none() {
            return Err(Invalid::new(
                "kind",
                format_args!("{} is not a kind of exception that Kanon knows", Gvk::of(document)),
            ));
        }
        Compiler::default().at("spec", |c| {
            let spec: api::PolicyExceptionSpec =
                c.decode(document.get("spec").unwrap_or(&Value::Null))?;
            c.each("exceptions", &spec.exceptions, |c, rules| {
                match rules.policy_name.is_empty() {
                    true => c.at("policyName", |c| Err(c.invalid("Required value"))),
                    false => Ok(()),
                }
            })?;
            let matcher = Matcher::compile(c, &spec.r#match, None)?;
            let in_scans = spec.background.unwrap_or(true);
            if in_scans && c.needs.user {
                return c.at("match", |c| {
                    Err(c.invalid("a scan has no user to match: set spec.background=false"))
                });
            }
            Ok(Self {
                reference: ObjectRef::of(document),
                generation: document
                    .pointer("/metadata/generation")
                    .and_then(Value::as_i64)
                    .unwrap_or_default(),
                matcher,
                conditions: Conditions::compile(c, "conditions", spec.conditions.as_ref())?,
                in_scans,
                pod_security: c.each("podSecurity", &spec.pod_security, |c, source| {
                    Exclusion::compile(source).map_err(|cause| c.invalid(cause))
                })?,
                needs: c.needs,
                rules: spec.exceptions,
            })
        })
    }

    /// Its kind, namespace, name and UID.
    pub fn reference(&self) -> &ObjectRef {
        &self.reference
    }

    /// `namespace/name`.
    pub fn key(&self) -> String {
        match self.reference.namespace.as_str() {
            "" => self.reference.name.clone(),
            namespace => format!("{namespace}/{}", self.reference.name),
        }
    }

    pub(crate) fn names(&self, policy: &Policy, rule: &Rule) -> bool {
        !policy.kind().scheduled
            && self.rules.iter().any(|named| {
                wildcard::matches(&named.policy_name, &policy.key())
                    && any_matches(&named.rule_names, rule.name())
            })
    }

    /// One that cannot be evaluated excuses nothing, and hides no other.
    pub(crate) fn applies(&self, scope: &Scope<'_>) -> bool {
        (self.in_scans || !scope.view.request().scan)
            && self.matcher.matches_known_user(scope.view).unwrap_or(false)
            && self.conditions.judge(scope).is_ok_and(|judgement| judgement.holds)
    }
}
