//! What confines a tenant's exception: its namespace, the policies that take it, and its limits.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use expr::{Budget, wildcard::contains_wildcard};
use jiff::Timestamp;
use serde_json::Value;

use super::Exception;
use crate::{
    language::{compiler::Compiler, invalid::Invalid, scope::Scope},
    policy::{compiled::Policy, rule::Rule},
    resource::{
        document::{self, ObjectRef},
        object,
    },
    runtime::view::Meter,
};

/// The annotation with which a policy takes tenants' exceptions.
pub const TENANT_EXCEPTIONS: &str = "kanon.io/tenant-exceptions";
const ALLOWED: &str = "allowed";

const MAX_BYTES: usize = 8 << 10;
const MAX_NAMES: usize = 64;
pub(crate) const MAX_IN_NAMESPACE: usize = 100;
pub(crate) const MAX_IN_CLUSTER: usize = 5000;
/// The bytes that matching compares for one unit of the tenants' budget.
const BYTES_PER_UNIT: usize = 100;

#[derive(Debug)]
pub(crate) struct Tenant {
    pub namespace: String,
    created: Option<Timestamp>,
    bytes: usize,
    /// Of wildcard patterns for annotations, each of which may be tried at every byte of one.
    pattern_bytes: usize,
}

impl Tenant {
    /// Checks what can be told before the spec is compiled.
    pub fn of(document: &Value, namespace: &str) -> Result<Self, Invalid> {
        let spec = document.get("spec").unwrap_or(&Value::Null);
        let bytes = spec.to_string().len();
        if bytes > MAX_BYTES {
            return Err(refuse("spec", format!("has at most {MAX_BYTES} bytes, not {bytes}")));
        }
        let rules = object::items(spec, "/exceptions").iter();
        let rules: usize = rules.map(|it| object::items(it, "/ruleNames").len().max(1)).sum();
        if rules + object::items(spec, "/policyRefs").len() > MAX_NAMES {
            return Err(refuse("spec", format!("names at most {MAX_NAMES} policies or rules")));
        }
        let listed =
            ["/match/any", "/match/all"].into_iter().flat_map(|it| object::items(spec, it));
        let annotations = listed
            .chain(spec.get("match"))
            .filter_map(|filter| filter.pointer("/resources/annotations")?.as_object());
        let patterns = annotations
            .flatten()
            .flat_map(|(key, value)| [key, value.as_str().unwrap_or_default()]);
        Ok(Self {
            namespace: namespace.into(),
            created: object::text(document, "/metadata/creationTimestamp").parse().ok(),
            bytes,
            pattern_bytes: patterns.filter(|it| contains_wildcard(it)).map(str::len).sum(),
        })
    }

    /// Refuses look-ups and a rule's variables. A tenant sees whether its exception applies, and
    /// could learn that data from it.
    pub fn check_reads(compiler: &Compiler) -> Result<(), Invalid> {
        if compiler.needs.outside {
            return Err(refuse("spec", "reads only the request and its namespace: no look-up"));
        }
        match compiler.uses.iter().find(|it| !it.defined) {
            Some(it) => {
                let name = it.reference.path.first().map_or("", String::as_str);
                Err(refuse(&it.field, format!("cannot read {name}, or any variable of a rule")))
            }
            None => Ok(()),
        }
    }

    /// Judges without the rule's variables, and at the cost of the tenant's budget alone.
    pub fn confine<T>(
        &self,
        scope: &Scope<'_>,
        judge: impl FnOnce(&Scope<'_>) -> T,
    ) -> Result<T, expr::Error> {
        let left = &scope.view.env.tenant_budget;
        let meter = Meter { budget: Budget::new(left.get()), ..Meter::default() };
        let annotations = document::annotations(scope.view.subject()).into_iter().flatten();
        let text: usize =
            annotations.map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum();
        let compared = self.bytes + self.pattern_bytes * text;
        let paid = meter.budget.charge(compared.div_ceil(BYTES_PER_UNIT) as u64);
        let result = paid.map(|()| judge(&Scope::new(&scope.view.metered(&meter))));
        left.set(meter.budget.remaining());
        result
    }
}

fn refuse(field: &str, limit: impl std::fmt::Display) -> Invalid {
    Invalid::new(field, format_args!("an exception that counts only in its own namespace {limit}"))
}

impl Policy {
    /// Whether an exception from a tenant's namespace counts against it there.
    pub fn takes_tenant_exceptions(&self) -> bool {
        self.annotation(TENANT_EXCEPTIONS) == Some(ALLOWED)
    }

    pub(crate) fn check_tenant_exceptions(&self) -> Result<(), Invalid> {
        match self.annotation(TENANT_EXCEPTIONS) {
            None | Some(ALLOWED) => Ok(()),
            Some(other) => Err(Invalid::new(
                format_args!("metadata.annotations[{TENANT_EXCEPTIONS}]"),
                format_args!("{other:?} is not {ALLOWED:?}; leave it out to take none"),
            )),
        }
    }
}

impl Exception {
    /// The one namespace in which it counts, if it is a tenant's.
    pub fn tenant(&self) -> Option<&str> {
        self.tenant.as_ref().map(|tenant| tenant.namespace.as_str())
    }

    /// Whether a policy is one that its author can know of.
    pub fn sees(&self, policy: &Policy) -> bool {
        self.tenant().zip(policy.namespace()).is_none_or(|(own, theirs)| own == theirs)
    }

    /// Whether a tenant's can be kept to its namespace by this rule. Allowances could steer targets
    /// elsewhere, and reading the request would change how the rule is driven for everyone.
    pub(crate) fn suits(&self, rule: &Rule) -> bool {
        !(rule.has_targets() && (self.is_partial(rule) || self.needs.request()))
    }

    /// Whether the exceptions that are stored leave room for a tenant's new one.
    pub fn has_room<'a>(&self, stored: impl Iterator<Item = &'a str>) -> bool {
        let Some(own) = self.tenant() else { return true };
        let (all, here) = stored
            .fold((0, 0), |(all, here), namespace| (all + 1, here + usize::from(namespace == own)));
        all < MAX_IN_CLUSTER && here < MAX_IN_NAMESPACE
    }
}

/// The tenants' exceptions that are past a limit. The oldest stay, so a new one displaces none.
pub(crate) fn surplus(exceptions: &[Arc<Exception>]) -> HashSet<ObjectRef> {
    let tenants = exceptions.iter().filter_map(|it| Some((it.tenant.as_ref()?, &it.reference)));
    let mut tenants: Vec<_> = tenants.collect();
    tenants.sort_by_key(|(tenant, _)| tenant.created.unwrap_or(Timestamp::MAX));
    let mut all = 0;
    let mut by_namespace = HashMap::<_, usize>::new();
    tenants.retain(|(tenant, _)| {
        let here = by_namespace.entry(&tenant.namespace).or_default();
        let fits = all < MAX_IN_CLUSTER && *here < MAX_IN_NAMESPACE;
        all += usize::from(fits);
        *here += usize::from(fits);
        !fits
    });
    tenants.into_iter().map(|(_, reference)| reference.clone()).collect()
}
