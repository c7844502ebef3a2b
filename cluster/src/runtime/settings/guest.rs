//! The settings as they hold in a guest.

use std::sync::Arc;

use expr::wildcard;
use policy_model::{Cluster, ResourceFilter as Filter};
use tokio::sync::watch;

use super::{Names, Settings};
use crate::{runtime::context::Context, tasks::Task};

impl Settings {
    /// The same without what spares Kanon's own namespace, accounts and roles. In a guest, anybody may have
    /// taken those names.
    pub fn for_guest(&self, cluster: Arc<Cluster>, own_namespace: &str) -> Self {
        let mut settings = self.clone();
        settings.engine.cluster = cluster;
        // An installation there does not put a guest's own components behind the webhook.
        let is_system = own_namespace == "kube-system";
        settings.filters.retain(|Filter { kinds, namespace, name, .. }| {
            let is_own_role = ["ClusterRole", "ClusterRoleBinding"].contains(&&*kinds.kind)
                && !wildcard::contains_wildcard(name);
            (namespace != own_namespace || is_system) && !is_own_role
        });
        let is_own_account = |name: &str| {
            let account =
                name.strip_prefix("system:serviceaccount:").and_then(|it| it.split(':').next());
            account.or(name.strip_prefix("system:serviceaccounts:")) == Some(own_namespace)
        };
        for Names(names) in [&mut settings.usernames, &mut settings.groups] {
            names.retain(|name| is_system || !is_own_account(name));
        }
        let selector = settings.webhooks.namespace_selector.as_mut();
        if let Some(requirements) = selector.and_then(|it| it.match_expressions.as_mut()) {
            requirements.retain_mut(|it| {
                let excludes = it.key == "kubernetes.io/metadata.name" && it.operator == "NotIn";
                let Some(names) = it.values.as_mut().filter(|_| excludes) else { return true };
                names.retain(|name| name != own_namespace || is_system);
                !names.is_empty()
            });
        }
        settings
    }

    pub(crate) fn follow_for_guest(
        home: &Context,
        cluster: Arc<Cluster>,
    ) -> (watch::Receiver<Arc<Self>>, Task) {
        let mut source = home.settings.clone();
        let namespace = home.namespace.clone();
        let derive = move |it: &Self| Arc::new(it.for_guest(cluster.clone(), &namespace));
        let (settings, receiver) = watch::channel(derive(&source.borrow_and_update()));
        let task = home.tasks.scoped("a guest's settings", async move {
            while source.changed().await.is_ok() {
                settings.send_replace(derive(&source.borrow_and_update()));
            }
        });
        (receiver, task)
    }
}

#[cfg(test)]
mod tests {
    use policy_model::{Request, UserInfo, selects};
    use serde_json::json;

    use super::*;

    #[test]
    fn nothing_in_a_guest_is_exempt_for_having_one_of_kanons_names() {
        let selector = json!({ "namespaceSelector": { "matchExpressions": [
            { "key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["own", "other"] },
            { "key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["own"] },
        ] } });
        let data = [
            ("resourceFilters", "[*/*,own,*][*/*,other,*][ClusterRole,*,own:reports]"),
            ("excludeGroups", "system:serviceaccounts:own,system:serviceaccounts:other"),
            ("excludeUsernames", "system:serviceaccount:own:*"),
            ("webhooks", &selector.to_string()),
        ];
        let home =
            Settings::parse(Some(&data.map(|(k, v)| (k.into(), v.into())).into()), "own", None);
        let guest = home.for_guest(Cluster::new("a", []).into(), "own");
        let exemptions = |settings: &Settings, name: &str| {
            let object =
                |kind, metadata| json!({ "apiVersion": "v1", "kind": kind, "metadata": metadata });
            let namespace =
                object("Namespace", json!({ "labels": { "kubernetes.io/metadata.name": name } }));
            let user = UserInfo {
                username: format!("system:serviceaccount:{name}:a"),
                groups: vec![format!("system:serviceaccounts:{name}")],
                ..UserInfo::default()
            };
            [
                settings.filters(&Request::create(object("Pod", json!({ "namespace": name })))),
                settings.excludes_user(&user),
                !selects(settings.webhooks.namespace_selector.as_ref().unwrap(), &namespace),
                settings.filters(&Request::create(object(
                    "ClusterRole",
                    json!({ "name": "own:reports" }),
                ))),
            ]
        };
        assert_eq!(exemptions(&home, "own"), [true; 4]);
        assert_eq!(exemptions(&guest, "own"), [false; 4]);
        assert_eq!(exemptions(&guest, "other"), [true, true, true, false]);
    }
}
