//! Policy exceptions: requests that named policies or rules leave alone.

pub(crate) mod tenant;

use std::collections::BTreeMap;

use expr::wildcard;
use jiff::Timestamp;

use self::tenant::Tenant;
use crate::{
    language::{
        allowance::Allowance,
        cel::{ActiveRule, RuleCel},
        conditions::{Ambiguity, Conditions},
        matching::Matcher,
        needs::Needs,
        paths::Paths,
        scope::Scope,
    },
    policy::{
        compiled::{NamedBy, Policy},
        rule::Rule,
    },
    resource::{cluster::Clusters, document::ObjectRef, selector::any_matches},
    runtime::trace::{Step, StepKind},
};

/// A compiled exception.
#[derive(Debug, Default)]
pub struct Exception {
    pub(crate) reference: ObjectRef,
    pub(crate) generation: i64,
    pub(crate) rules: Vec<api::ExceptedRules>,
    pub(crate) policies: Vec<api::cel::PolicyRef>,
    pub(crate) matcher: Option<Matcher>,
    pub(crate) conditions: Conditions,
    pub(crate) cel: RuleCel,
    pub(crate) not_in_scans: bool,
    pub(crate) expiry: Option<Timestamp>,
    pub(crate) tenant: Option<Tenant>,
    pub(crate) clusters: Clusters,
    pub(crate) needs: Needs,
    pub(crate) namespaces_read: Box<[String]>,
    pub(crate) paths: Paths,
    /// If it allows anything that a rule reads, it excuses only that and not the whole rule.
    pub(crate) allowance: Allowance,
    /// Whether what it excuses is reported as a pass.
    pub(crate) passes: bool,
    pub(crate) properties: BTreeMap<String, String>,
}

impl Exception {
    /// Whether the exceptions of a namespace are a tenant's, where those of `configured` count
    /// everywhere. That is `*` for every namespace, and empty for none.
    pub fn is_tenants(namespace: &str, configured: &str) -> bool {
        configured != "*" && configured != namespace
    }

    /// The namespaces that its look-ups name outright.
    pub fn namespaces_read(&self) -> &[String] {
        &self.namespaces_read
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
        let names_rule = |named: &api::ExceptedRules| {
            policy.named_in_exceptions == NamedBy::KeyAndRules
                && wildcard::matches(&named.policy_name, &policy.key())
                && any_matches(&named.rule_names, rule.name())
        };
        let names_policy = |named: &api::cel::PolicyRef| {
            policy.named_in_exceptions == NamedBy::KindAndName
                && named.kind == policy.reference().kind
                && named.name == policy.name()
        };
        self.sees(policy)
            && (self.rules.iter().any(names_rule) || self.policies.iter().any(names_policy))
    }

    pub(crate) fn names_rules(&self) -> bool {
        !self.rules.is_empty()
    }

    /// Whether the rule still runs, with this exception's allowances, instead of being skipped.
    pub(crate) fn is_partial(&self, rule: &Rule) -> bool {
        let Allowance { images, values, pod_security } = &self.allowance;
        !(images.is_empty() && values.is_empty())
            || (!pod_security.is_empty() && rule.checks_pod_security())
    }

    /// One that cannot be evaluated excuses nothing, and hides no other.
    pub(crate) fn applies(&self, scope: &Scope<'_>) -> bool {
        let expired = self.is_expired();
        let nested = scope.view.nest(|| {
            let text =
                format!("exception {}{}", self.key(), if expired { ", expired" } else { "" });
            let exception = Some(self.reference.clone());
            Step { exception, ..Step::new(StepKind::Match, &"spec".into(), text) }
        });
        let applies = !expired && self.judge(scope, |scope| self.covers(scope)).unwrap_or(false);
        nested.into_iter().for_each(|nested| nested.conclude(applies));
        applies
    }

    /// Why its conditions cannot be evaluated, if they cannot.
    pub(crate) fn evaluation_error(&self, scope: &Scope<'_>) -> Option<String> {
        let cause = self.judge(scope, |scope| self.cel.open(&ActiveRule::new(*scope, None)).err());
        let cause = cause.unwrap_or_else(|error| Some(error.into()));
        cause.filter(|_| !self.is_expired()).map(|it| format!("exception {}: {it}", self.key()))
    }

    /// The earlier of its TTL and its `expiresAt`.
    pub fn expiry(&self) -> Option<Timestamp> {
        self.expiry
    }

    /// Whether that time has come.
    pub fn is_expired(&self) -> bool {
        self.expiry.is_some_and(|expiry| Timestamp::now() >= expiry)
    }

    fn judge<T>(
        &self,
        scope: &Scope<'_>,
        judge: impl FnOnce(&Scope<'_>) -> T,
    ) -> Result<T, expr::Error> {
        match &self.tenant {
            Some(tenant) => tenant.confine(scope, judge),
            None => Ok(judge(scope)),
        }
    }

    fn covers(&self, scope: &Scope<'_>) -> bool {
        !(self.not_in_scans && scope.view.request().scan)
            && self
                .matcher
                .as_ref()
                .is_none_or(|matcher| matcher.matches_known_user(scope.view) == Ok(true))
            && self
                .conditions
                .judge_with(scope, Ambiguity::Fails)
                .is_ok_and(|judgement| judgement.holds)
            && (self.script_holds(*scope) || self.covers_template(scope))
    }

    fn script_holds(&self, scope: Scope<'_>) -> bool {
        self.cel.open(&ActiveRule::new(scope, None)).is_ok_and(|params| !params.is_empty())
    }

    /// An exception for a Pod also excuses the controller that makes it, or the Pod could not be deployed.
    fn covers_template(&self, scope: &Scope<'_>) -> bool {
        scope
            .view
            .templated_pod()
            .is_some_and(|pod| self.script_holds(Scope::new(&scope.view.of(&pod))))
    }
}
