//! A Pod far larger than real ones. It keeps most rules, so that no check ends early.

use e2e::*;
use policy_model::{Operation, Request};

const CONTAINERS: usize = 50;
const EACH: usize = 30;

fn many(count: usize, item: impl Fn(usize) -> Value) -> Value {
    (0..count).map(item).collect()
}

fn container(name: String) -> Value {
    let size = json!({"cpu": "100m", "memory": "128Mi"});
    json!({
        "name": name,
        "image": format!("registry.example/shop/{name}:1.2.3"),
        "imagePullPolicy": "Always",
        "args": many(EACH, |n| format!("--option-{n}=value").into()),
        "env": many(EACH, |n| json!({"name": format!("SETTING_{n}"), "value": "value"})),
        "ports": many(EACH, |n| json!({"containerPort": 8000 + n})),
        "volumeMounts": many(EACH, |n| json!({"name": format!("v{n}"), "mountPath": format!("/v{n}"), "readOnly": true})),
        "resources": {"requests": size, "limits": size},
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": true,
            "runAsNonRoot": true,
            "runAsUser": 1000,
            "runAsGroup": 1000,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    })
}

/// Its creation, and an update, in which a rule may judge the old object too.
pub fn requests() -> Vec<Request> {
    let entries: serde_json::Map<_, _> =
        (0..100).map(|n| (format!("example.com/key-{n}"), "value".into())).collect();
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "large", "namespace": "shop", "labels": entries, "annotations": entries},
        "spec": {
            "containers": many(CONTAINERS, |n| container(format!("c{n}"))),
            "initContainers": many(CONTAINERS / 5, |n| container(format!("i{n}"))),
            "volumes": many(100, |n| json!({"name": format!("v{n}"), "emptyDir": {"sizeLimit": "1Mi"}})),
        },
    });
    let create = Request::create(pod.clone());
    let update = Request { operation: Operation::Update, old_object: pod.into(), ..create.clone() };
    vec![create, update]
}
