//! A request in the making.

use expr::Shape;
use policy_model::{Gvk, Operation, Request, Served, document, object};
use serde_json::{Value, json};

use crate::derive::{
    leaf::Leaf,
    place::{self, place},
    settle::settle,
    space::{Region, Space},
    targets::Schema,
};

#[derive(Clone)]
pub struct Draft {
    /// A position in the space.
    pub(super) region: usize,
    pub(super) operation: Operation,
    /// `object`, for an update `oldObject`, `userInfo`, `roles`, `clusterRoles`, `dryRun`,
    /// `namespaceObject`, and the objects of each slot under `stored`. All but the first may be absent.
    pub(super) body: Value,
}

impl Draft {
    /// For telling which of two is the simpler.
    pub fn size(&self) -> usize {
        // No namespace is plainer than the default one.
        let text = self.body.to_string().replace(r#""namespace":"default""#, "");
        text.len() + usize::from(self.operation != Operation::Create)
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
            body.insert("oldObject".into(), before(&object, old, &target.served.subresource));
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

    /// The same request for another target. A Pod moves into the template, or out of it.
    pub(super) fn retarget(&self, draft: &Draft, region: usize) -> Option<Draft> {
        let from = &self.regions.get(draft.region)?.target;
        let to = &self.regions.get(region)?.target;
        let kept = to.operations().iter().find(|it| **it == draft.operation);
        let operation = *kept.or(to.operations().first())?;
        let mut body = draft.body.clone();
        if let Some((from, to)) =
            from.schema.pod().zip(to.schema.pod()).filter(|(from, to)| from != to)
        {
            for object in body
                .as_object_mut()?
                .iter_mut()
                .filter(|it| it.0 == "object" || it.0 == "oldObject")
            {
                let mut pod = place::get(object.1, &place(from))?.clone();
                let metadata = object.1.get("metadata")?.clone();
                for field in ["metadata.name", "metadata.namespace"].map(place) {
                    place::remove(&mut pod, &field);
                    if let Some(value) = place::get(object.1, &field).filter(|_| to.is_empty()) {
                        place::set(&mut pod, &field, value.clone());
                    }
                }
                *object.1 = json!({"metadata": metadata});
                place::set(object.1, &place(to), pod);
            }
        }
        Some(Draft { region, operation, body })
    }
}

/// The old object of an update. One through a subresource can change only its own part.
fn before(object: &Value, old: Value, subresource: &str) -> Value {
    let (part, earlier) = match subresource {
        "status" => (place("status"), old.get("status").cloned()),
        "ephemeralcontainers" => {
            let [new, old] =
                [object, &old].map(|it| object::items(it, "/spec/ephemeralContainers"));
            // They can only be added.
            let kept = new.get(..old.len().min(new.len().saturating_sub(1)));
            (place("spec.ephemeralContainers"), kept.filter(|it| !it.is_empty()).map(Value::from))
        }
        "resize" => return before_resize(object, &old),
        _ => return old,
    };
    let mut old = object.clone();
    match earlier {
        Some(earlier) => place::set(&mut old, &part, earlier),
        None => _ = place::remove(&mut old, &part),
    }
    old
}

/// The Pod with the resources that the containers of `old` have.
fn before_resize(pod: &Value, old: &Value) -> Value {
    let mut before = pod.clone();
    for list in ["/spec/containers", "/spec/initContainers"] {
        let containers = before.pointer_mut(list).and_then(Value::as_array_mut);
        for (container, old) in containers.into_iter().flatten().zip(object::items(old, list)) {
            for field in ["resources", "resizePolicy"] {
                match old.get(field) {
                    Some(value) => place::set(container, &place(field), value.clone()),
                    None => _ = place::remove(container, &place(field)),
                }
            }
        }
    }
    before
}

fn settle_object(object: &mut Value, schema: &Schema) {
    if !object.is_object() {
        *object = json!({});
    }
    settle(object, &schema.shape, schema.is_built_in);
}

pub fn identify(object: &mut Value, gvk: &Gvk, name: &str, namespace: Option<&str>) {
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
