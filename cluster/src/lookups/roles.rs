//! The roles that are bound to a user.

use expr::Packed;
use k8s_openapi::api::rbac::v1::{ClusterRoleBinding, RoleBinding};
use policy_model::{
    Roles, UserInfo,
    object::{self, items, text},
};
use serde_json::Value;

use super::cache::Cache;
use crate::{
    api::{Client, Error, Resource},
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
    pub fn new(client: &Client, limit: usize, tasks: &Tasks) -> Self {
        // One binding that could not be read would leave the cache of no use.
        let client = client.with_heaviest(0);
        let cache =
            |it| Cache::new(client.query(&it), Binding::read, Binding::weight, limit, tasks);
        Self(resources().map(cache))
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

/// The same from lists of the bindings.
pub(super) fn among<'a>(bindings: impl Iterator<Item = &'a Packed>, user: &UserInfo) -> Roles {
    let mut found = Roles::default();
    bindings.for_each(|binding| Binding::read(binding.unpack()).grant(user, &mut found));
    sorted(found)
}

pub(super) fn resources() -> [Resource; 2] {
    [Resource::of::<RoleBinding>(), Resource::of::<ClusterRoleBinding>()]
}

fn sorted(mut roles: Roles) -> Roles {
    for names in [&mut roles.roles, &mut roles.cluster_roles] {
        names.sort();
        names.dedup();
    }
    roles
}
