//! One webhook for resources, as its configuration holds it.

use std::collections::BTreeMap;

use policy_model::{Action, KindSelector, Operation, Policy, Rule, api::LabelSelector};
use serde_json::{Value, json};

use super::{
    desired::Plan,
    rules::{Reach, Rules},
    tenants,
    versions::{self, Twin},
};
use crate::{
    flags::NOT_BOOTSTRAP,
    route::{Audience, Phase, Route},
};

/// The most rules that are listed policy by policy, as Kyverno does for the CEL kinds.
const MAX_APART: usize = 64;

/// A webhook and its policies.
pub struct Draft<'a> {
    pub name: String,
    pub route: Route,
    pub policies: Vec<&'a Policy>,
    pub selectors: Selectors,
    /// They replace the operator's.
    pub conditions: Vec<Value>,
    pub reinvoked: bool,
}

/// For namespaces and for objects.
pub type Selectors = [Option<LabelSelector>; 2];

/// The rules of a policy that are called in this round.
pub fn called(policy: &Policy, phase: Phase) -> impl Iterator<Item = &Rule> {
    let rules = policy.rules().iter();
    rules.filter(move |rule| rule.takes_requests() && Phase::of(rule.action()).contains(&phase))
}

impl Plan<'_> {
    /// The webhook and its twins. Nothing, if the API server serves none of its kinds.
    pub(super) fn entries(&self, draft: &Draft) -> Vec<Value> {
        let phase = draft.route.phase;
        let rules =
            || draft.policies.iter().flat_map(|&it| called(it, phase).map(move |rule| (it, rule)));
        let mut merged = Rules::default();
        rules().for_each(|(policy, rule)| self.add(&mut merged, policy, rule));
        let is_shared = matches!(draft.route.audience, Audience::Shared { .. } | Audience::All);
        let mut confinement = None;
        if !is_shared || self.flags.auto_update_webhooks {
            confinement = self.confinement(draft, &merged);
        } else {
            let operations = match phase {
                Phase::Mutate => &[Operation::Create, Operation::Update][..],
                Phase::Validate => &Operation::ALL,
            };
            merged.add(&KindSelector::of("", "*/*"), operations, Reach::default(), self.catalog);
        }
        let equivalent = rules().filter(|(policy, _)| !policy.settings().exact_versions);
        let twins = versions::twins(equivalent.map(|(_, rule)| rule), &mut merged, self.catalog);
        let is_named = matches!(draft.route.audience, Audience::Named(..));
        let apart = (is_named && twins.is_empty()).then(|| self.apart(rules())).flatten();
        let own = Some(apart.unwrap_or_else(|| merged.render())).filter(|it| !it.is_empty());
        let entry = |rules, twin| self.entry(draft, rules, twin, confinement.clone());
        let twins = twins.into_iter().map(|(twin, rules)| entry(rules.render(), Some(twin)));
        own.map(|rules| entry(rules, None)).into_iter().chain(twins).collect()
    }

    /// The match condition for tenants' policies in a webhook that fails closed for all namespaces.
    fn confinement(&self, draft: &Draft, all: &Rules) -> Option<Value> {
        let is_plain = draft.selectors == self.operators_selectors();
        let has_tenants = draft.policies.iter().any(|it| it.namespace().is_some());
        let is_closed = draft.route.fail_closed == Some(true);
        if !(is_closed && is_plain && has_tenants) || self.last_resort {
            return None;
        }
        let mut by_namespace: BTreeMap<_, Rules> = BTreeMap::new();
        for policy in &draft.policies {
            let rules = by_namespace.entry(policy.namespace().unwrap_or_default()).or_default();
            called(policy, draft.route.phase).for_each(|rule| self.add(rules, policy, rule));
        }
        let wide = by_namespace.remove("").unwrap_or_default();
        tenants::condition(all, &wide, &by_namespace)
    }

    fn add(&self, rules: &mut Rules, policy: &Policy, rule: &Rule) {
        let confined = policy.namespace().is_some();
        let reach = Reach { confined, as_written: !confined && !self.last_resort };
        // A generate rule may be triggered by its policy's own Namespace.
        let generates =
            rule.action() == Action::Generate && policy.kind().triggers_on_own_namespace;
        for interest in rule.interests() {
            rules.add(&interest.kinds, &interest.operations, reach, self.catalog);
            if confined && generates {
                let served = self.catalog.select(&interest.kinds);
                let own = served.filter(|it| it.group.is_empty() && it.plural == "namespaces");
                own.for_each(|it| rules.add_served(it, &interest.operations));
            }
        }
        if self.flags.protect_managed_resources && rule.action() == Action::Generate {
            for access in rule.accesses() {
                rules.add(
                    &access.kinds,
                    &[Operation::Update, Operation::Delete],
                    reach,
                    self.catalog,
                );
            }
        }
    }

    fn apart<'p>(&self, rules: impl Iterator<Item = (&'p Policy, &'p Rule)>) -> Option<Vec<Value>> {
        let rendered = rules.flat_map(|(policy, rule)| {
            let mut own = Rules::default();
            self.add(&mut own, policy, rule);
            own.render()
        });
        let mut all: Vec<_> = rendered.collect();
        let order = ["apiGroups", "apiVersions", "resources", "operations", "scope"];
        all.sort_by_cached_key(|rule| order.map(|field| rule.get(field).map(Value::to_string)));
        all.dedup();
        (all.len() <= MAX_APART).then_some(all)
    }

    pub(super) fn entry(
        &self,
        draft: &Draft,
        rules: Vec<Value>,
        twin: Option<Twin>,
        confinement: Option<Value>,
    ) -> Value {
        let closed = draft.route.fail_closed == Some(true);
        let mut conditions = match draft.conditions.as_slice() {
            [] => self.settings.match_conditions.iter().map(|it| json!(it)).collect(),
            own => own.to_vec(),
        };
        conditions.extend(confinement);
        if closed && self.flags.exclude_bootstrap_resources {
            conditions.push(json!({ "name": "kyverno-exclude-bootstrap-resources", "expression": NOT_BOOTSTRAP }));
        }
        let mut name = draft.name.clone();
        if let Some(twin) = twin {
            conditions
                .push(json!({ "name": "kanon.io/converted", "expression": twin.condition() }));
            name = format!("{}.{name}", twin.prefix());
        }
        let settings = || draft.policies.iter().map(|policy| policy.settings());
        let timeout =
            settings().map(|it| it.timeout_seconds.unwrap_or(self.flags.webhook_timeout)).max();
        let is_exact = !draft.policies.is_empty() && settings().all(|it| it.exact_versions);
        let [namespaces, objects] = &draft.selectors;
        let more = json!({
            "failurePolicy": if closed { "Fail" } else { "Ignore" },
            "sideEffects": "NoneOnDryRun",
            "timeoutSeconds": timeout.map(|seconds| seconds.clamp(1, 30)),
            "reinvocationPolicy": (draft.route.phase == Phase::Mutate).then_some(if draft.reinvoked { "IfNeeded" } else { "Never" }),
            "matchPolicy": is_exact.then_some("Exact"),
            "namespaceSelector": namespaces,
            "objectSelector": objects,
            "matchConditions": Some(conditions).filter(|all| !all.is_empty()),
        });
        let route = Route { converted: twin.is_some(), ..draft.route.clone() };
        self.webhook(&name, &route.path(), rules, more)
    }
}
