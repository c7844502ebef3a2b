//! The roles that are bound to a user.

use futures::TryStreamExt;
use k8s_openapi::api::rbac::v1::{ClusterRoleBinding, RoleBinding};
use policy_model::{
    Roles, UserInfo,
    object::{self, items, text},
};
use serde_json::Value;

use super::cache::Cache;
use crate::{
    api::{Client, Error, Query, Resource},
    tasks::Tasks,
};

pub(super) struct Bindings([Cache<Binding>; 2]);

struct Binding {
    /// A ClusterRole's name, or a Role's `namespace:name`.
    role: String,
    cluster_role: bool,
    users: Vec<String>,
    groups: Vec<String>,
}

impl Binding {
    fn read(binding: Value) -> Self {
        let home = object::namespace(&binding);
        let role = text(&binding, "/roleRef/name");
        let cluster_role = text(&binding, "/roleRef/kind") == "ClusterRole";
        let mut users = Vec::new();
        let mut groups = Vec::new();
        for subject in items(&binding, "/subjects") {
            let name = text(subject, "/name");
            match (text(subject, "/kind"), text(subject, "/namespace")) {
                ("Group", _) => groups.push(name.to_owned()),
                ("ServiceAccount", "") => {
                    users.push(format!("system:serviceaccount:{home}:{name}"))
                }
                ("ServiceAccount", namespace) => {
                    users.push(format!("system:serviceaccount:{namespace}:{name}"))
                }
                _ => users.push(name.to_owned()),
            }
        }
        Self {
            role: if cluster_role { role.to_owned() } else { format!("{home}:{role}") },
            cluster_role,
            users,
            groups,
        }
    }

    fn weight(&self) -> usize {
        let names = self.users.iter().chain(&self.groups).chain([&self.role]);
        names.map(|name| size_of::<String>() + name.len()).sum()
    }

    /// Adds its role, if it binds the user.
    fn grant(&self, user: &UserInfo, roles: &mut Roles) {
        if self.users.contains(&user.username)
            || self.groups.iter().any(|group| user.groups.contains(group))
        {
            if self.cluster_role { &mut roles.cluster_roles } else { &mut roles.roles }
                .push(self.role.clone());
        }
    }
}

impl Bindings {
    pub fn new(client: &Client, tasks: &Tasks) -> Self {
        let cache = |query| Cache::new(query, Binding::read, Binding::weight, tasks);
        Self(queries(client).map(cache))
    }

    pub fn is_loaded(&self) -> bool {
        self.0.iter().all(Cache::is_loaded)
    }

    pub async fn load(&self) -> Result<(), Error> {
        futures::future::try_join_all(self.0.iter().map(Cache::load)).await.map(drop)
    }

    /// `None` if there are more bindings than the caches hold.
    pub fn cached(&self, user: &UserInfo) -> Option<Roles> {
        let mut found = Roles::default();
        for cache in &self.0 {
            let bindings = cache.read();
            bindings.is_whole().then_some(())?;
            bindings.kept.values().for_each(|binding| binding.grant(user, &mut found));
        }
        Some(sorted(found))
    }
}

/// The same without the caches.
pub(super) async fn list_roles(client: &Client, user: &UserInfo) -> Result<Roles, Error> {
    let mut found = Roles::default();
    for query in queries(client) {
        let mut bindings = query.list();
        while let Some(binding) = bindings.try_next().await? {
            Binding::read(binding).grant(user, &mut found);
        }
    }
    Ok(sorted(found))
}

fn queries(client: &Client) -> [Query; 2] {
    // One binding that could not be read would leave everyone's roles unknown.
    let client = client.with_heaviest(0);
    [Resource::of::<RoleBinding>(), Resource::of::<ClusterRoleBinding>()]
        .map(|it| client.query(&it))
}

fn sorted(mut roles: Roles) -> Roles {
    for names in [&mut roles.roles, &mut roles.cluster_roles] {
        names.sort();
        names.dedup();
    }
    roles
}
