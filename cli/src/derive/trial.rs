//! The request that a draft stands for.

use std::collections::BTreeSet;

use expr::Shape;
use policy_model::{Gvk, Operation, Request, Roles, UserInfo, document, object};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::derive::{
    draft::{Draft, identify},
    place::{self, place},
    settle::omit_empty,
    space::Space,
};

const USER: &str = "someone";

/// A request, and the cluster around it.
pub struct Trial {
    pub request: Request,
    pub roles: Roles,
    /// The request's namespace, if it has one.
    pub namespace: Option<Value>,
    /// What look-ups find.
    pub stored: Vec<Value>,
    /// Of the object, if its kind is built in.
    shape: Shape,
}

impl Trial {
    /// What the API server keeps of the request's object, mutated or not.
    pub fn kept(&self, mut object: Value) -> Value {
        omit_empty(&mut object, &self.shape);
        object
    }
}

impl Space {
    pub fn trial(&self, draft: &Draft) -> Option<Trial> {
        let target = &self.regions.get(draft.region)?.target;
        let part = |name: &str| draft.body.get(name).cloned().unwrap_or_default();
        let mut request = Request::for_stored(&target.served, part("object"));
        request.kind = target.schema.gvk.clone();
        request.uid = format!("{:016x}", draft.digest());
        request.operation = draft.operation;
        request.dry_run = part("dryRun") == true;
        request.user_info = Some(user(&part("userInfo")));
        request.request_kind = Some(request.kind.clone());
        request.request_resource = Some(request.resource.clone());
        request.request_sub_resource.clone_from(&request.sub_resource);
        let options = |kind| json!({"apiVersion": "meta.k8s.io/v1", "kind": kind}).into();
        match draft.operation {
            Operation::Create => request.options = options("CreateOptions"),
            Operation::Update => {
                request.old_object = part("oldObject").into();
                request.options = options("UpdateOptions");
            }
            Operation::Delete => {
                request.old_object = request.object.take().into();
                request.options = options("DeleteOptions");
            }
            Operation::Connect => _ = place::remove(&mut request.object, &place("metadata")),
        }
        let names = |name| Vec::deserialize(part(name)).unwrap_or_default();
        let home = request.home_namespace();
        let namespace = (!home.is_empty()).then(|| {
            let mut namespace = part("namespaceObject");
            identify(&mut namespace, &Gvk::new("v1", "Namespace"), home, None);
            namespace
        });
        Some(Trial {
            roles: Roles { roles: names("roles"), cluster_roles: names("clusterRoles") },
            stored: self.stored(draft, home),
            shape: if target.schema.is_built_in { target.schema.shape.clone() } else { Shape::Any },
            namespace,
            request,
        })
    }

    fn stored(&self, draft: &Draft, home: &str) -> Vec<Value> {
        let mut all = Vec::new();
        let mut seen = BTreeSet::new();
        for (position, store) in self.stores.iter().enumerate() {
            for (index, object) in
                object::items(&draft.body, &format!("/stored/{position}")).iter().enumerate()
            {
                let spare = format!("a{}", "a".repeat(index));
                let own =
                    |field| Some(document::metadata(object, field)).filter(|it| !it.is_empty());
                let name = store.slot.name.as_deref().or(own("name")).unwrap_or(&spare);
                let usual = if home.is_empty() { "default" } else { home };
                let namespace =
                    store.slot.namespace.as_deref().or(own("namespace")).unwrap_or(usual);
                let namespace = store.served.namespaced.then_some(namespace);
                // The request's own namespace is stored already.
                let is_home = store.served.gvk.is_core("Namespace") && name == home;
                if !is_home
                    && seen.insert((
                        &store.served.gvk,
                        namespace.map(String::from),
                        name.to_owned(),
                    ))
                {
                    let mut object = object.clone();
                    identify(&mut object, &store.served.gvk, name, namespace);
                    all.push(object);
                }
            }
        }
        all
    }
}

/// Whoever reaches admission has a name and a group.
fn user(stated: &Value) -> UserInfo {
    let mut user = UserInfo::deserialize(stated).unwrap_or_default();
    if user.username.is_empty() {
        user.username = USER.into();
    }
    if !user.groups.iter().any(|it| it == "system:authenticated" || it == "system:unauthenticated")
    {
        user.groups.push("system:authenticated".into());
    }
    user
}
