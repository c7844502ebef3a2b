//! A request in the making, and the request that it stands for.

use std::collections::BTreeSet;

use expr::Shape;
use policy_model::{Gvk, Gvr, Operation, Request, Roles, Served, UserInfo, document, object};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::derive::{
    leaf::Leaf,
    place::{self, place},
    settle::settle,
    space::{Region, Space},
    targets::Schema,
};

const USER: &str = "someone";

#[derive(Clone)]
pub struct Draft {
    /// A position in the space.
    pub(super) region: usize,
    pub(super) operation: Operation,
    /// `object`, for an update `oldObject`, `userInfo`, `roles`, `clusterRoles`, `dryRun`,
    /// `namespaceObject`, and the objects of each slot under `stored`. All but the first may be absent.
    pub(super) body: Value,
}

/// A request, and the cluster around it.
pub struct Trial {
    pub request: Request,
    pub roles: Roles,
    /// The request's namespace, if it has one.
    pub namespace: Option<Value>,
    /// What look-ups find.
    pub stored: Vec<Value>,
}

impl Draft {
    /// For telling which of two is the simpler.
    pub fn size(&self) -> usize {
        self.body.to_string().len() + usize::from(self.operation != Operation::Create)
    }

    pub fn operation(&self) -> Operation {
        self.operation
    }

    pub(super) fn digest(&self) -> u64 {
        object::digest(format!("{} {:?} {}", self.region, self.operation, self.body))
    }
}

impl Space {
    /// A request that is at hand, just as it is. `served` must have been given to the space.
    pub fn adopt(
        &self,
        served: &Served,
        request: &Request,
        namespace: Option<Value>,
    ) -> Option<Draft> {
        let region = self.regions.iter().position(|it| it.target.served == *served)?;
        let mut object = request.subject().clone();
        if request.operation == Operation::Connect {
            let metadata = json!({"name": request.name, "namespace": request.namespace});
            place::set(&mut object, &place("metadata"), metadata);
        }
        let old = (request.operation == Operation::Update).then(|| request.old_object.get());
        let mut body = json!({
            "object": object,
            "oldObject": old,
            "userInfo": request.user_info,
            "dryRun": request.dry_run.then_some(true),
            "namespaceObject": namespace,
        });
        body.as_object_mut()?.retain(|_, it| !it.is_null());
        Some(Draft { region, operation: request.operation, body })
    }

    /// Makes a draft such as the API server would send.
    pub(super) fn settle(&self, draft: &mut Draft) {
        let Some(Region { target, .. }) = self.regions.get(draft.region) else { return };
        let Some(body) = draft.body.as_object_mut() else { return };
        let mut object = body.remove("object").unwrap_or_default();
        settle_object(&mut object, &target.schema);
        let name = match document::metadata(&object, "name") {
            name if target.served.gvk.is_core("Namespace")
                && Leaf::DnsLabel.admit(&name.into()).is_none() =>
            {
                "a"
            }
            "" => "a",
            name => name,
        }
        .to_owned();
        let namespace =
            target.served.namespaced.then(|| match document::metadata(&object, "namespace") {
                "" => "default".to_owned(),
                namespace => namespace.to_owned(),
            });
        identify(&mut object, &target.schema.gvk, &name, namespace.as_deref());
        let old = body.remove("oldObject");
        if draft.operation == Operation::Update {
            let mut old = old.unwrap_or_else(|| object.clone());
            settle_object(&mut old, &target.schema);
            identify(&mut old, &target.schema.gvk, &name, namespace.as_deref());
            body.insert("oldObject".into(), old);
        }
        body.insert("object".into(), object);
        if let Some(mut own) = body.remove("namespaceObject").filter(|_| namespace.is_some()) {
            settle(&mut own, &self.namespace, true);
            body.insert("namespaceObject".into(), own);
        }
        for (position, store) in self.stores.iter().enumerate() {
            let objects = body.get_mut("stored").and_then(|it| it.get_mut(position.to_string()));
            if let Some(Value::Array(objects)) = objects {
                objects.iter_mut().for_each(|it| settle_object(it, &store.schema));
            }
        }
        for list in ["userInfo.groups", "roles", "clusterRoles"].map(place) {
            if let Some(mut names) = place::remove(&mut draft.body, &list) {
                settle(&mut names, &Shape::list(Shape::Text), true);
                if names.is_array() {
                    place::set(&mut draft.body, &list, names);
                }
            }
        }
    }

    pub fn trial(&self, draft: &Draft) -> Option<Trial> {
        let target = &self.regions.get(draft.region)?.target;
        let part = |name: &str| draft.body.get(name).cloned().unwrap_or_default();
        let mut request = Request::for_stored(&target.served, part("object"));
        request.kind = target.schema.gvk.clone();
        request.operation = draft.operation;
        request.dry_run = part("dryRun") == true;
        request.user_info = Some(user(&part("userInfo")));
        request.request_kind = Some(request.kind.clone());
        request.request_resource = Some(Gvr::clone(&request.resource));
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

fn settle_object(object: &mut Value, schema: &Schema) {
    if !object.is_object() {
        *object = json!({});
    }
    settle(object, &schema.shape, schema.is_built_in);
}

fn identify(object: &mut Value, gvk: &Gvk, name: &str, namespace: Option<&str>) {
    place::set(object, &place("apiVersion"), gvk.api_version().into());
    place::set(object, &place("kind"), gvk.kind.as_str().into());
    place::set(object, &place("metadata.name"), name.into());
    match namespace {
        Some(namespace) => place::set(object, &place("metadata.namespace"), namespace.into()),
        None => _ = place::remove(object, &place("metadata.namespace")),
    }
    if gvk.is_core("Namespace") {
        let label = place::Step::Key("kubernetes.io/metadata.name".into());
        place::set(object, &place::under(&place("metadata.labels"), label), name.into());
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
