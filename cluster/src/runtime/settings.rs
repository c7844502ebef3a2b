//! The `kyverno` ConfigMap.

mod guest;

use std::{collections::BTreeMap, sync::Arc};

use expr::{quantity::Quantity, wildcard};
use futures::{StreamExt, stream::BoxStream};
use k8s_openapi::api::core::v1::ConfigMap;
use policy_model::{
    Exclusions, Gvk, KindSelector, Request, ResourceFilter as Filter, Roles, UserInfo, api,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::flags::Shared;
use crate::{
    config::{Data, read},
    tasks::Tasks,
};

/// The chart's filters, but for the installation's own namespace.
const FILTERS: &str = "[*/*,kube-system,*][*/*,kube-public,*][*/*,kube-node-lease,*][Event,*,*][Node/*,*,*]\
    [APIService/*,*,*][TokenReview,*,*][SubjectAccessReview,*,*][SelfSubjectAccessReview,*,*][Binding,*,*]\
    [Pod/binding,*,*][ReplicaSet/*,*,*][EphemeralReport,*,*][ClusterEphemeralReport,*,*]";

/// The groups of the kinds that those filters name. They are meant for these, and must not hide a
/// custom kind of the same name.
const FILTERED_KINDS: [(&str, &[&str]); 11] = [
    ("APIService", &["apiregistration.k8s.io"]),
    ("Binding", &[""]),
    ("ClusterEphemeralReport", &["reports.kyverno.io"]),
    ("EphemeralReport", &["reports.kyverno.io"]),
    ("Event", &["", "events.k8s.io"]),
    ("Node", &[""]),
    ("Pod", &[""]),
    ("ReplicaSet", &["apps"]),
    ("SelfSubjectAccessReview", &["authorization.k8s.io"]),
    ("SubjectAccessReview", &["authorization.k8s.io"]),
    ("TokenReview", &["authentication.k8s.io"]),
];

/// What an operator has set for the whole installation.
#[derive(Clone, Debug)]
pub struct Settings {
    /// What the engine reads.
    pub engine: policy_model::Config,
    /// What goes into the webhook configurations.
    pub webhooks: WebhookSettings,
    /// Most UpdateRequests that may wait.
    pub update_request_threshold: usize,
    filters: Vec<Filter>,
    usernames: Names,
    groups: Names,
    roles: Names,
    cluster_roles: Names,
    success_events: bool,
    success_actions: Vec<String>,
}

/// What an operator adds to the webhook configurations.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WebhookSettings {
    /// For the resource webhooks.
    pub namespace_selector: Option<api::LabelSelector>,
    /// For the resource webhooks.
    pub object_selector: Option<api::LabelSelector>,
    /// For the resource webhooks.
    #[serde(skip)]
    pub match_conditions: Vec<api::MatchCondition>,
    /// For every configuration.
    #[serde(skip)]
    pub labels: BTreeMap<String, String>,
    /// For every configuration.
    #[serde(skip)]
    pub annotations: BTreeMap<String, String>,
}

/// Wildcards, of which those with a leading `!` take back what the others include.
#[derive(Clone, Debug)]
struct Names(Vec<String>);

impl Names {
    fn has_any(&self, names: &[String]) -> bool {
        let any = |pattern: &str| names.iter().any(|name| wildcard::matches(pattern, name));
        self.0.iter().any(|pattern| any(pattern))
            && !self.0.iter().filter_map(|p| p.strip_prefix('!')).any(any)
    }
}

impl Settings {
    /// Reads a ConfigMap's data; without a ConfigMap, the chart's defaults hold.
    pub fn parse(
        data: Option<&BTreeMap<String, String>>,
        namespace: &str,
        old_filters: Option<&str>,
    ) -> Self {
        let selector = json!({ "namespaceSelector": { "matchExpressions": (["kube-system", namespace].map(|name| {
            json!({ "key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [name] })
        }))}});
        let defaults = Data::from([
            (
                "resourceFilters".into(),
                old_filters.map_or_else(|| format!("{FILTERS}[*/*,{namespace},*]"), String::from),
            ),
            ("excludeGroups".into(), "system:nodes".into()),
            ("webhooks".into(), selector.to_string()),
            ("webhookAnnotations".into(), r#"{"admissions.enforcer/disabled": "true"}"#.into()),
        ]);
        let data = data.unwrap_or(&defaults);
        let list = |key| {
            let items = data.get(key).into_iter().flat_map(|text| text.split(',')).map(str::trim);
            items.filter(|item| !item.is_empty()).map(String::from).collect::<Vec<_>>()
        };
        let standard = policy_model::Config::default();
        Self {
            engine: policy_model::Config {
                default_registry: read(data, "defaultRegistry", str::parse)
                    .unwrap_or(standard.default_registry),
                default_registry_mutation: read(data, "enableDefaultRegistryMutation", str::parse)
                    .unwrap_or(true),
                max_context_size: read(data, "maxContextSize", size)
                    .unwrap_or(standard.max_context_size),
                ..standard
            },
            webhooks: WebhookSettings {
                match_conditions: read(data, "matchConditions", serde_json::from_str)
                    .unwrap_or_default(),
                labels: read(data, "webhookLabels", serde_json::from_str).unwrap_or_default(),
                annotations: read(data, "webhookAnnotations", serde_json::from_str)
                    .unwrap_or_default(),
                // A typing error here must not put kube-system behind the webhook.
                ..match data.get("webhooks") {
                    Some(_) => read(data, "webhooks", selectors)
                        .or_else(|| selectors(&selector.to_string()).ok()),
                    None => None,
                }
                .unwrap_or_default()
            },
            update_request_threshold: read(data, "updateRequestThreshold", str::parse)
                .unwrap_or(1000),
            filters: filters(
                data.get("resourceFilters").map(String::as_str).or(old_filters).unwrap_or_default(),
            ),
            usernames: Names(list("excludeUsernames")),
            groups: Names(list("excludeGroups")),
            roles: Names(list("excludeRoles")),
            cluster_roles: Names(list("excludeClusterRoles")),
            success_events: read(data, "generateSuccessEvents", str::parse).unwrap_or(false),
            success_actions: list("successEventActions"),
        }
    }

    pub(crate) fn follow(
        mut data: watch::Receiver<Option<Data>>,
        namespace: Arc<str>,
        flags: Arc<Shared>,
        tasks: &Tasks,
    ) -> watch::Receiver<Arc<Self>> {
        let parse = move |data: &Option<Data>| {
            let mut settings =
                Self::parse(data.as_ref(), &namespace, flags.filter_k8s_resources.as_deref());
            settings.engine.http_in_namespaced_policies =
                flags.lookups.allow_http_in_namespaced_policies;
            settings.engine.max_lookup_bytes = flags.lookups.max_lookup_bytes;
            Arc::new(settings)
        };
        let (settings, receiver) = watch::channel(parse(&data.borrow_and_update()));
        tasks.spawn("settings", async move {
            while data.changed().await.is_ok() {
                settings.send_replace(parse(&data.borrow_and_update()));
                tracing::info!("settings reloaded");
            }
        });
        receiver
    }

    /// Whether `resourceFilters` hide this request from every policy.
    pub fn filters(&self, request: &Request) -> bool {
        let Gvk { group, version, kind } = request.resource_kind();
        // A Namespace is filtered along with what is in it.
        let is_namespace = group.is_empty() && kind == "Namespace";
        self.filters.iter().any(|Filter { kinds, groups, namespace, name }| {
            wildcard::matches(&kinds.kind, kind)
                && (wildcard::matches(namespace, &request.namespace)
                    && wildcard::matches(name, &request.name)
                    || is_namespace
                        && wildcard::matches(namespace, &request.name)
                        && (name == "*" || name.is_empty()))
                && wildcard::matches(&kinds.subresource, &request.sub_resource)
                && wildcard::matches(&kinds.group, group)
                && wildcard::matches(&kinds.version, version)
                && groups.is_none_or(|groups| groups.contains(&group.as_str()))
        })
    }

    /// Whether this user's requests are exempt, by name or group.
    pub fn excludes_user(&self, user: &UserInfo) -> bool {
        self.usernames.has_any(std::slice::from_ref(&user.username))
            || self.groups.has_any(&user.groups)
    }

    /// Whether any role is exempt, so that a user's roles must be looked up.
    pub fn excludes_any_role(&self) -> bool {
        !self.roles.0.is_empty() || !self.cluster_roles.0.is_empty()
    }

    /// Whether the requests of a user with these roles are exempt.
    pub fn excludes_roles(&self, roles: &Roles) -> bool {
        self.roles.has_any(&roles.roles) || self.cluster_roles.has_any(&roles.cluster_roles)
    }

    /// All that keeps requests from the resource webhooks or from their policies.
    pub fn exclusions(&self) -> Exclusions {
        let conditions = self.webhooks.match_conditions.iter();
        Exclusions {
            filters: self.filters.clone(),
            usernames: self.usernames.0.clone(),
            groups: self.groups.0.clone(),
            by_role: self.excludes_any_role(),
            namespaces: Vec::new(),
            namespace_selector: self.webhooks.namespace_selector.clone(),
            object_selector: self.webhooks.object_selector.clone(),
            conditions: conditions.map(|it| it.expression.clone()).collect(),
        }
    }

    /// Whether a success with this action, such as `Resource Mutated`, gets an Event.
    pub fn announces(&self, action: &str) -> bool {
        self.success_events
            && (self.success_actions.is_empty() || self.success_actions.iter().any(|a| a == action))
    }
}

/// Before Kyverno 1.13 this was a list of one.
fn selectors(text: &str) -> serde_json::Result<WebhookSettings> {
    match serde_json::from_str(text)? {
        Value::Array(list) => serde_json::from_value(list.into_iter().next().unwrap_or(json!({}))),
        one => serde_json::from_value(one),
    }
}

fn size(text: &str) -> Result<usize, &'static str> {
    Quantity::parse(text)
        .and_then(|size| size.to_i64()?.try_into().ok())
        .ok_or("expected a size such as 2Mi")
}

fn filters(text: &str) -> Vec<Filter> {
    let triples = text.split('[').skip(1).filter_map(|rest| Some(rest.split_once(']')?.0));
    triples
        .filter_map(|triple| {
            let mut parts = triple.split(',').map(str::trim);
            let Some(kinds) = parts.next().and_then(KindSelector::parse) else {
                tracing::error!(
                    filter = triple,
                    "ignoring a resource filter whose kind cannot be read"
                );
                return None;
            };
            let is_bare = triple.trim_start().starts_with(&kinds.kind);
            let groups = FILTERED_KINDS.iter().find(|(kind, _)| is_bare && *kind == kinds.kind);
            let mut part = || parts.next().unwrap_or_default().to_owned();
            Some(Filter { kinds, groups: groups.map(|it| it.1), namespace: part(), name: part() })
        })
        .collect()
}

/// Waits until a ConfigMap is read or known to be absent, then keeps its data current.
pub(super) async fn follow(
    states: BoxStream<'static, Option<Arc<ConfigMap>>>,
    tasks: &Tasks,
) -> watch::Receiver<Option<Data>> {
    let mut states = states.map(|map| map.map(|map| map.data.clone().unwrap_or_default()));
    let (data, receiver) = watch::channel(states.next().await.flatten());
    tasks.spawn("a ConfigMap of settings", async move {
        while let Some(new) = states.next().await {
            data.send_if_modified(|old| std::mem::replace(old, new.clone()) != new);
        }
    });
    receiver
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(data: &[(&str, &str)]) -> Settings {
        Settings::parse(
            Some(&data.iter().map(|&(k, v)| (k.into(), v.into())).collect()),
            "kyverno",
            Some("[Pod,old,*]"),
        )
    }

    fn request(kind: &str, namespace: &str, name: &str) -> Request {
        Request::create(
            json!({"apiVersion": "v1", "kind": kind, "metadata": {"namespace": namespace, "name": name}}),
        )
    }

    #[test]
    fn the_defaults_filter_system_namespaces_and_nodes() {
        let defaults = Settings::parse(None, "policy", None);
        for (kind, namespace, name) in [
            ("Pod", "kube-system", "a"),
            ("Pod", "policy", "a"),
            ("Namespace", "", "policy"),
            ("Node", "", "a"),
        ] {
            assert!(defaults.filters(&request(kind, namespace, name)), "{kind} {namespace}");
        }
        assert!(!defaults.filters(&request("Pod", "default", "kube-system")));
    }

    #[test]
    fn the_old_flag_counts_only_where_the_config_map_has_no_filters() {
        assert!(settings(&[]).filters(&request("Pod", "old", "a")));
        let own = settings(&[("resourceFilters", "[Pod, new, web-*] [Secret,*,*]")]);
        assert!(
            own.filters(&request("Pod", "new", "web-1"))
                && !own.filters(&request("Pod", "old", "a"))
        );
    }

    #[test]
    fn an_exclamation_mark_takes_an_exclusion_back() {
        let settings = settings(&[("excludeGroups", "system:*, !system:masters")]);
        let member = |group: &str| UserInfo { groups: vec![group.into()], ..UserInfo::default() };
        assert!(
            settings.excludes_user(&member("system:nodes"))
                && !settings.excludes_user(&member("system:masters"))
        );
    }

    #[test]
    fn a_bad_value_harms_no_other() {
        let settings = settings(&[
            ("webhooks", "{"),
            ("maxContextSize", "4Mi"),
            ("updateRequestThreshold", "many"),
        ]);
        assert_eq!(
            (settings.engine.max_context_size, settings.update_request_threshold),
            (4 << 20, 1000)
        );
        assert!(settings.webhooks.namespace_selector.is_some());
    }
}
