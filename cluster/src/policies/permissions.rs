//! Whether the controller that carries out a rule may do what the rule asks.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
    sync::Arc,
};

use policy_model::{
    Action, Cluster, KindSelector, Necessity, Permission, Policy, Presence, Rule, Served,
};

use crate::api::{Access, Catalog, Client, Discovery, Error, Resource, Scope};

/// The user names of the controllers. An empty one is not checked.
#[derive(Clone, Copy)]
pub struct Accounts<'a> {
    pub background: &'a str,
    pub cleanup: &'a str,
    pub reports: &'a str,
}

/// A kind that is not served, or the verbs that a rule lacks on one resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lack {
    pub fault: String,
    pub mend: String,
    /// That of its most needed verb.
    pub necessity: Necessity,
    /// Whether a new policy is refused for it.
    pub refuses: bool,
}

impl fmt::Display for Lack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.fault, self.mend)
    }
}

/// When a policy is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// As it is written. Its kinds may have been installed a moment ago, so discovery runs again.
    Admission,
    Stored,
}

/// A user, or else the checker's own client; a verb; a resource; a namespace and a name.
type Question<'a> = (Option<&'a str>, &'static str, Resource, [String; 2]);

/// Remembers its answers until [`Self::forget`].
pub struct Checker<'a> {
    client: &'a Client,
    discovery: &'a Discovery,
    cluster: Arc<Cluster>,
    /// `None` where a controller checks itself.
    accounts: Option<Accounts<'a>>,
    answers: HashMap<Question<'a>, bool>,
}

impl<'a> Checker<'a> {
    pub fn new(client: &'a Client, discovery: &'a Discovery, accounts: Accounts<'a>) -> Self {
        Self { accounts: Some(accounts), ..Self::own(client, discovery) }
    }

    /// Checks what the client itself may do.
    pub fn own(client: &'a Client, discovery: &'a Discovery) -> Self {
        Self { client, discovery, cluster: Arc::default(), accounts: None, answers: HashMap::new() }
    }

    /// For a client of a guest. A policy lacks nothing where it does not apply.
    pub fn in_cluster(self, cluster: &Arc<Cluster>) -> Self {
        Self { cluster: cluster.clone(), ..self }
    }

    pub fn forget(&mut self) {
        self.answers.clear();
    }

    /// Each kind or permission that the policy's actions lack.
    pub async fn lacking(&mut self, policy: &Policy, stage: Stage) -> Result<Vec<Lack>, Error> {
        if policy.presence(&self.cluster) == Presence::Absent {
            return Ok(Vec::new());
        }
        let mut catalog = self.discovery.current();
        let is_unknown = |rule: &Rule| {
            let is_served = |kinds: &_| serves(&catalog, kinds);
            rule.reach(policy, &is_served).iter().any(|access| !is_served(&access.kinds))
        };
        if stage == Stage::Admission && policy.rules().iter().any(is_unknown) {
            catalog = self.discovery.refresh().await?;
        }
        let mut lacking = Vec::new();
        for rule in policy.rules() {
            let (permissions, mut lacks) = demands(policy, rule, &catalog, stage);
            lacks.extend(self.refused(rule, permissions).await?);
            for mut lack in lacks {
                if !rule.name().is_empty() {
                    lack.fault = format!("rule {}: {}", rule.name(), lack.fault);
                }
                lack.refuses &= !policy.settings().awaits_permissions;
                if !lacking.contains(&lack) {
                    lacking.push(lack);
                }
            }
        }
        Ok(lacking)
    }

    /// What the rule's controller does not hold of these, by resource.
    async fn refused(&mut self, rule: &Rule, asked: Vec<Permission>) -> Result<Vec<Lack>, Error> {
        let (user, role) = match rule.action() {
            Action::Delete => (self.accounts.map(|it| it.cleanup), "cleanup"),
            _ => (self.accounts.map(|it| it.background), "background"),
        };
        let mut refused: Vec<(Resource, Vec<Permission>)> = Vec::new();
        for permission in asked.into_iter().filter(|_| user != Some("")) {
            let resource = Resource::from(&permission.resource);
            let scope = [&*permission.namespace, &permission.name];
            if self.allows(user, permission.verb, &resource, scope).await? {
                continue;
            }
            match refused.iter_mut().find(|(known, _)| *known == resource) {
                Some((_, permissions)) => permissions.push(permission),
                None => refused.push((resource, vec![permission])),
            }
        }
        let who = user.map_or_else(|| format!("the {role} controller"), String::from);
        let lack = |(resource, permissions): (Resource, Vec<Permission>)| {
            let necessity = permissions.iter().map(|it| it.necessity).max()?;
            let polls = permissions.iter().all(|it| it.verb == "watch");
            Some(Lack {
                fault: format!(
                    "{who} {} permissions {}{}",
                    if necessity == Necessity::Optional { "lacks" } else { "requires" },
                    describe(&resource, &permissions),
                    if polls { ", so it polls" } else { "" },
                ),
                mend: format!(
                    "grant them in a ClusterRole labelled rbac.kyverno.io/aggregate-to-{role}-controller=true"
                ),
                necessity,
                refuses: necessity > Necessity::Optional,
            })
        };
        Ok(refused.into_iter().filter_map(lack).collect())
    }

    /// Each verb and resource that the reports controller lacks to scan what the policy matches.
    pub async fn unreadable(
        &mut self,
        policy: &Policy,
        is_reported: impl Fn(&Rule) -> bool,
    ) -> Result<Vec<(&'static str, Resource)>, Error> {
        let user = self.accounts.map(|it| it.reports);
        let catalog = self.discovery.current();
        let applies = policy.presence(&self.cluster) != Presence::Absent;
        let scanned = |rule: &&Rule| applies && rule.is_auditable() && is_reported(rule);
        let is_served = |kinds: &_| serves(&catalog, kinds);
        let matched = policy.rules().iter().filter(scanned).flat_map(|rule| {
            let served = rule.interests().iter().map(|it| &it.kinds).filter(|it| is_served(it));
            served.chain(rule.unserved(&is_served)).collect::<Vec<_>>()
        });
        let mut resources = BTreeSet::new();
        for kinds in matched.filter(|kinds| !(kinds.is_wildcard() || kinds.subresource == "*")) {
            // RBAC knows plural names, whether they are served or not.
            let as_written = Resource {
                group: kinds.group.clone(),
                ..Resource::new(&kinds.version, "", &kinds.resource, Scope::Namespaced)
            };
            resources.extend(
                catalog
                    .select(kinds)
                    .next()
                    .cloned()
                    .or((kinds.resource != "*").then_some(as_written)),
            );
        }
        let mut refused = Vec::new();
        for resource in resources.into_iter().filter(|_| user != Some("")) {
            for verb in ["get", "list", "watch"] {
                if !self.allows(user, verb, &resource, ["", ""]).await? {
                    refused.push((verb, resource.clone()));
                }
            }
        }
        Ok(refused)
    }

    async fn allows(
        &mut self,
        user: Option<&'a str>,
        verb: &'static str,
        resource: &Resource,
        [namespace, name]: [&str; 2],
    ) -> Result<bool, Error> {
        let key = (user, verb, resource.clone(), [namespace, name].map(String::from));
        if let Some(&known) = self.answers.get(&key) {
            return Ok(known);
        }
        let allowed = self.client.allows(user, Access { verb, resource, namespace, name }).await?;
        self.answers.insert(key, allowed);
        Ok(allowed)
    }
}

fn serves(catalog: &Catalog, kinds: &KindSelector) -> bool {
    catalog.select(kinds).next().is_some()
}

/// The permissions that a rule takes, and its kinds that are not served.
fn demands(
    policy: &Policy,
    rule: &Rule,
    catalog: &Catalog,
    stage: Stage,
) -> (Vec<Permission>, Vec<Lack>) {
    let mut permissions = Vec::new();
    let mut unserved = Vec::new();
    for access in rule.reach(policy, &|kinds| serves(catalog, kinds)) {
        let mut resources = distinct(catalog, &access.kinds);
        if resources.is_empty() && stage == Stage::Admission {
            // A new policy may name a version that is yet to come; its status will say so.
            let any_version = KindSelector { version: "*".into(), ..access.kinds.clone() };
            resources = distinct(catalog, &any_version);
        }
        let necessity = access.necessity();
        if resources.is_empty() {
            let fault = format!("the kind {} is not served", access.kinds);
            if !unserved.iter().any(|it: &Lack| it.fault == fault) {
                let mend = "install its CRD".into();
                let refuses = necessity == Necessity::Certain;
                unserved.push(Lack { fault, mend, necessity, refuses });
            }
        } else if access.kinds.is_wildcard() {
            let all = Resource {
                group: access.kinds.group.clone(),
                ..Resource::new("*", "*", "*", Scope::Namespaced)
            };
            permissions.extend(access.permissions(policy, rule, &Served::from(&all)));
            continue;
        }
        resources.truncate(if access.takes_every_kind() { usize::MAX } else { 1 });
        for (position, resource) in resources.into_iter().enumerate() {
            for mut permission in access.permissions(policy, rule, &resource.into()) {
                // A name that several groups share, such as Event, seldom means them all.
                if position > 0 {
                    permission.necessity = Necessity::Optional;
                }
                if necessity == Necessity::Certain || is_offered(catalog, &permission) {
                    permissions.push(permission);
                }
            }
        }
    }
    (permissions, unserved)
}

/// The resources that a kind stands for, each in its best matching version.
fn distinct<'c>(catalog: &'c Catalog, kinds: &KindSelector) -> Vec<&'c Resource> {
    let mut seen = BTreeSet::new();
    catalog.select(kinds).filter(|it| seen.insert((&it.group, &it.plural))).collect()
}

/// Whether the resource has the verb at all. A trigger such as a TokenReview cannot be read.
fn is_offered(catalog: &Catalog, permission: &Permission) -> bool {
    let Resource { group, plural, .. } = Resource::from(&permission.resource);
    catalog.by_plural(&group, &plural).is_none_or(|it| it.supports(permission.verb))
}

/// Such as `get,list for resource v1/Secret (secrets): get of key in namespace a, list in all namespaces`.
fn describe(resource: &Resource, permissions: &[Permission]) -> String {
    let mut verbs = Vec::new();
    let mut scopes = Vec::<(String, Vec<&str>)>::new();
    for Permission { verb, namespace, name, .. } in permissions {
        let name = if name.is_empty() { String::new() } else { format!(" of {name}") };
        let scope = match namespace.as_str() {
            "" if resource.namespaced => format!("{name} in all namespaces"),
            "" => name,
            namespace => format!("{name} in namespace {namespace}"),
        };
        match scopes.iter_mut().find(|(known, _)| *known == scope) {
            Some((_, verbs)) if verbs.contains(verb) => {}
            Some((_, verbs)) => verbs.push(verb),
            None => scopes.push((scope, vec![verb])),
        }
        if !verbs.contains(verb) {
            verbs.push(verb);
        }
    }
    let subresource = resource.plural.split_once('/').map(|(_, it)| format!("/{it}"));
    let kind =
        format!("{}/{}{}", resource.api_version(), resource.kind, subresource.unwrap_or_default());
    let scopes = if permissions.iter().all(|it| it.namespace.is_empty() && it.name.is_empty()) {
        String::new()
    } else {
        let each = scopes.iter().map(|(scope, verbs)| format!("{}{scope}", verbs.join(",")));
        format!(": {}", each.collect::<Vec<_>>().join(", "))
    };
    format!("{} for resource {kind} ({resource}){scopes}", verbs.join(","))
}
