//! An immutable set of policies, indexed so that a request meets only the rules for its kind and
//! its namespace.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use crate::{
    language::needs::Needs,
    lookup::lookups::Given,
    policy::{
        compiled::Policy,
        exception::{Exception, tenant},
        kind::Rounds,
        rule::Rule,
        standing::Standing,
        webhook_order::WebhookOrder,
    },
    resource::{document::ObjectRef, request::Request},
    runtime::rule_info::{Action, RuleInfo},
};

/// Policies and exceptions, ready to evaluate. Cluster-wide policies run before namespaced ones,
/// and otherwise in the order given.
#[derive(Debug, Default)]
pub struct PolicySet {
    policies: Vec<Arc<Policy>>,
    entries: Vec<Entry>,
    /// By kind, or by plural name.
    by_kind: HashMap<String, Vec<usize>>,
    any_kind: Vec<usize>,
    /// The rules of namespaced policies, which are in neither of those.
    by_namespace: HashMap<String, Vec<usize>>,
    for_payloads: Vec<usize>,
    /// Whether it stands in for the several webhooks of a cluster.
    pub(crate) by_webhook: bool,
    /// The tenants' exceptions that are past a limit, and so are left out.
    pub(crate) surplus: HashSet<ObjectRef>,
}

/// Tenants' exceptions, by namespace.
type Tenants = BTreeMap<String, Vec<Arc<Exception>>>;

#[derive(Debug)]
struct Entry {
    policy: Arc<Policy>,
    rule: usize,
    exceptions: Vec<Arc<Exception>>,
    tenants: Tenants,
    needs: Needs,
}

/// A rule of a set, with the exceptions that name it.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    pub policy: &'a Policy,
    pub rule: &'a Rule,
    /// Those of the rule and of its exceptions. They decide how the rule is run for everyone, so a
    /// tenant's exception adds only what it reads of its namespace and of the object.
    pub needs: Needs,
    /// Those that count everywhere.
    pub(crate) exceptions: &'a [Arc<Exception>],
    tenants: &'a Tenants,
    pub(crate) set: &'a PolicySet,
}

impl PolicySet {
    /// Indexes the policies and binds each exception to the rules that it names.
    pub fn new(mut policies: Vec<Arc<Policy>>, exceptions: &[Arc<Exception>]) -> Self {
        policies.sort_by_key(|policy| policy.namespace().is_some());
        Self::in_order(policies, exceptions)
    }

    /// The same, but the policies mutate as they would in a cluster: webhook by webhook, and by name.
    pub fn as_in_cluster(mut policies: Vec<Arc<Policy>>, exceptions: &[Arc<Exception>]) -> Self {
        policies.sort_by_cached_key(|it| {
            let place =
                WebhookOrder::of(it).map(|turn| (turn, it.reference().kind.clone(), it.key()));
            (place, it.namespace().is_some())
        });
        Self { by_webhook: true, ..Self::in_order(policies, exceptions) }
    }

    fn in_order(policies: Vec<Arc<Policy>>, exceptions: &[Arc<Exception>]) -> Self {
        let mut set = Self { surplus: tenant::surplus(exceptions), ..Self::default() };
        let (confined, exceptions): (Vec<_>, Vec<_>) = exceptions
            .iter()
            .filter(|it| !set.surplus.contains(it.reference()))
            .cloned()
            .partition(|it| it.tenant().is_some());
        for policy in &policies {
            let confined = if policy.takes_tenant_exceptions() { confined.as_slice() } else { &[] };
            for (position, rule) in policy.rules().iter().enumerate() {
                let exceptions: Vec<_> =
                    exceptions.iter().filter(|e| e.names(policy, rule)).cloned().collect();
                let mut needs = exceptions.iter().fold(rule.needs(), |needs, e| needs | e.needs);
                let mut tenants = Tenants::new();
                let counts = |e: &&Arc<Exception>| {
                    e.names(policy, rule) && e.obstacle(policy, rule).is_none()
                };
                for exception in confined.iter().filter(counts) {
                    needs.namespace |= exception.needs.namespace;
                    needs.managed_fields |= exception.needs.managed_fields;
                    let namespace = exception.tenant().unwrap_or_default();
                    tenants.entry(namespace.into()).or_default().push(exception.clone());
                }
                set.index(policy, rule);
                set.entries.push(Entry {
                    policy: policy.clone(),
                    rule: position,
                    exceptions,
                    tenants,
                    needs,
                });
            }
        }
        set.policies = policies;
        set
    }

    fn index(&mut self, policy: &Policy, rule: &Rule) {
        let entry = self.entries.len();
        if rule.for_payloads {
            return self.for_payloads.push(entry);
        }
        if let Some(namespace) = policy.namespace() {
            return self.by_namespace.entry(namespace.into()).or_default().push(entry);
        }
        if rule.interests().iter().any(|interest| interest.kinds.is_wildcard()) {
            return self.any_kind.push(entry);
        }
        for interest in rule.interests() {
            let entries = self.by_kind.entry(interest.kinds.name().into()).or_default();
            if entries.last() != Some(&entry) {
                entries.push(entry);
            }
        }
    }

    /// Every policy, in the order of evaluation.
    pub fn policies(&self) -> &[Arc<Policy>] {
        &self.policies
    }

    /// Every rule, in the order of evaluation.
    pub fn rules(&self) -> impl Iterator<Item = Candidate<'_>> {
        self.entries.iter().filter_map(|entry| entry.candidate(self))
    }

    /// The rule at this position of [`Self::rules`].
    pub fn rule(&self, position: usize) -> Option<Candidate<'_>> {
        self.entries.get(position)?.candidate(self)
    }

    /// The rules with this action for the request's kind, operation and namespace, in order.
    /// The caller narrows them further, by route or by `Settings::admission` and `background`.
    pub fn select(&self, action: Action, request: &Request) -> Vec<Candidate<'_>> {
        self.select_where(request, |rule| rule.action() == action)
    }

    /// The same, of the rules that a stored object can be checked against: see [`Rule::is_auditable`].
    pub fn select_audits(&self, request: &Request) -> Vec<Candidate<'_>> {
        self.select_where(request, Rule::is_auditable)
    }

    pub(crate) fn select_where(
        &self,
        request: &Request,
        wanted: impl Fn(&Rule) -> bool,
    ) -> Vec<Candidate<'_>> {
        self.select_candidates(request, |candidate| wanted(candidate.rule))
    }

    /// Whether the validating round, or a rule that follows it, may read the `managedFields` of
    /// the request's object.
    pub fn validation_reads_managed_fields(&self, request: &Request) -> bool {
        let may_read = |it: &Candidate| match it.rule.action() {
            Action::Validate => it.needs.managed_fields,
            Action::VerifyImages | Action::MutateExisting | Action::Generate => true,
            Action::Mutate | Action::Delete => false,
        };
        !self.select_candidates(request, may_read).is_empty()
    }

    fn select_candidates(
        &self,
        request: &Request,
        wanted: impl Fn(&Candidate) -> bool,
    ) -> Vec<Candidate<'_>> {
        let candidate = |position: &usize| self.rule(*position).filter(&wanted);
        if request.payload {
            return self.for_payloads.iter().filter_map(candidate).collect();
        }
        let named = |name: &str| self.by_kind.get(name).map_or(&[][..], Vec::as_slice);
        let parent = request.parent_kind.as_ref().map_or(&[][..], |parent| named(&parent.kind));
        let own = self.by_namespace.get(&request.namespace).map_or(&[][..], Vec::as_slice);
        let mut positions = [
            named(&request.kind.kind),
            named(&request.resource.resource),
            parent,
            &self.any_kind,
            own,
        ]
        .concat();
        positions.sort_unstable();
        positions.dedup();
        let applies = |it: &Candidate| {
            it.is_in_reach(request)
                && (it.rule.interests().iter().any(|interest| interest.covers(request))
                    || it.reaches_by_subresource(request))
        };
        positions.iter().filter_map(candidate).filter(applies).collect()
    }

    /// The rules that judge or change the request in these rounds, in order.
    pub fn select_for(&self, rounds: Rounds, request: &Request) -> Vec<Candidate<'_>> {
        self.select_where(request, |rule| match rule.action() {
            Action::Mutate => rounds != Rounds::Validating,
            Action::Validate => rounds != Rounds::Mutating,
            Action::VerifyImages => true,
            Action::MutateExisting | Action::Generate | Action::Delete => false,
        })
    }

    /// The rules that follow in the background once the request is admitted, in order.
    pub fn select_followers(&self, request: &Request) -> Vec<Candidate<'_>> {
        let mut followers = self.select(Action::Generate, request);
        followers.extend(self.select(Action::MutateExisting, request));
        followers
    }

    /// What becomes of an exception here, whether or not it is part of the set yet.
    pub fn standing(&self, exception: &Exception) -> Standing {
        if let Some(time) = exception.expiry().filter(|_| exception.is_expired()) {
            return Standing::Expired(time);
        }
        if self.surplus.contains(exception.reference()) {
            return Standing::OverLimit;
        }
        let mut counts = false;
        let mut obstacle = None;
        for named in self.rules().filter(|it| exception.names(it.policy, it.rule)) {
            match exception.obstacle(named.policy, named.rule) {
                None if exception.tenant().is_none() => return Standing::Everywhere,
                None => counts = true,
                found => obstacle = obstacle.or(found),
            }
        }
        match counts {
            true => Standing::OwnNamespace(obstacle.map(Box::new)),
            false => obstacle.unwrap_or(Standing::NoPolicy),
        }
    }
}

impl<'a> Candidate<'a> {
    /// Whether a namespaced policy may see the request. One that generates may also be triggered
    /// by its own Namespace, since that changes nothing outside it.
    pub fn is_in_reach(&self, request: &Request) -> bool {
        let place = if self.rule.action() == Action::Generate {
            &request.namespace
        } else {
            request.home_namespace()
        };
        self.policy.namespace().is_none_or(|own| own == place)
    }

    /// Whether the rule judges Pods and meets this request only because its subresource changes a
    /// Pod's spec: `ephemeralcontainers` or `resize`.
    pub fn reaches_by_subresource(&self, request: &Request) -> bool {
        self.rule.pod_operations(request).next().is_some()
    }

    /// Changes whenever the exceptions that count against the rule do.
    pub fn exception_keys(&self) -> Vec<String> {
        let all = self.exceptions.iter().chain(self.tenants.values().flatten());
        all.map(|exception| format!("{}@{}", exception.key(), exception.generation)).collect()
    }

    /// The exceptions that count against the rule everywhere.
    pub fn exceptions(&self) -> &'a [Arc<Exception>] {
        self.exceptions
    }

    /// Each namespace in which a tenant's exceptions count against the rule, with those.
    pub fn tenants(&self) -> impl Iterator<Item = (&'a str, &'a [Arc<Exception>])> + use<'a> {
        self.tenants.iter().map(|(namespace, own)| (namespace.as_str(), own.as_slice()))
    }

    /// The exceptions of the tenant that holds the request's object.
    pub(crate) fn tenant_exceptions(&self, request: &Request) -> &'a [Arc<Exception>] {
        self.tenants.get(request.home_namespace()).map_or(&[], Vec::as_slice)
    }

    /// The exceptions that may stop the rule before it acts. A tenant's cannot stop one with
    /// targets, since where those are is not known yet.
    pub(crate) fn gate_exceptions(
        &self,
        request: &Request,
    ) -> impl Iterator<Item = &'a Arc<Exception>> + use<'a> {
        let own = if self.rule.has_targets() { &[] } else { self.tenant_exceptions(request) };
        self.exceptions.iter().chain(own)
    }

    /// What the rule knows of itself while it runs.
    pub(crate) fn info(&self, given: Option<&'a Given>) -> RuleInfo<'a> {
        let Self { policy, rule, .. } = *self;
        RuleInfo {
            principal: &policy.principal,
            action: rule.action(),
            field: &rule.field,
            interests: &rule.interests,
            image_extractors: &rule.image_extractors,
            given,
            absent_user: policy.absent_user,
            follows_pods: rule.follows_pods,
            autogen: rule.autogen,
            is_stand_in: rule.fault.is_some(),
            first_rule_only: policy.settings.first_rule_only,
        }
    }

    /// Its position in [`PolicySet::rules`].
    pub(crate) fn position(&self) -> usize {
        self.set.rules().take_while(|it| !std::ptr::eq(it.rule, self.rule)).count()
    }
}

impl Entry {
    fn candidate<'a>(&'a self, set: &'a PolicySet) -> Option<Candidate<'a>> {
        let rule = self.policy.rules().get(self.rule)?;
        Some(Candidate {
            policy: &self.policy,
            rule,
            needs: self.needs,
            exceptions: &self.exceptions,
            tenants: &self.tenants,
            set,
        })
    }
}
