//! Adds what Kubernetes requires to a derived object, so that more of them reach admission. Both
//! judges see the result, so this cannot hide a difference in it.

use std::sync::LazyLock;

use e2e::*;
use policy_model::{Operation, Request};

use super::items;

/// By kind, the fields to add where they are missing. In a list, the one element stands for each
/// of the object's. A key that ends in `?` is not added, but completed if it is there.
const REQUIRED: &str = "
PodSpec:
  containers: &containers
  - name: a
    image: a
    ports?: [{containerPort: 80}]
    env?: [{name: A}]
    volumeMounts?: [{name: a, mountPath: /a}]
  initContainers?: *containers
  ephemeralContainers?: *containers
  topologySpreadConstraints?: [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule}]
  volumes?: [{name: a, hostPath?: {path: /a}}]
Service: {spec: {ports: [{port: 80}]}}
Ingress:
  spec:
    defaultBackend: &backend {service: {name: a, port: {number: 80}}}
    rules?: [{http?: {paths: [{pathType: ImplementationSpecific, backend: *backend}]}}]
Role: &role {rules?: [{apiGroups: [''], resources: [a], verbs: [get]}]}
ClusterRole: *role
RoleBinding: &binding {roleRef: {kind: ClusterRole, name: a}, subjects?: [{kind: User, name: a}]}
ClusterRoleBinding: *binding
HorizontalPodAutoscaler:
  spec: {maxReplicas: 1000, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}
PersistentVolumeClaim: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
StorageClass: {provisioner: a}
CronJob: {spec: {schedule: '0 0 * * *'}}
";

pub fn complete(request: &mut Request, definitions: &[Value]) {
    let mut old = request.old_object.get().clone();
    for object in [&mut request.object, &mut old].into_iter().filter(|it| it.is_object()) {
        complete_object(object, definitions);
    }
    // A Pod gets ephemeral containers only through their subresource.
    if request.kind.kind == "Pod" && request.sub_resource.is_empty() {
        let has_some = !items(&request.object, "/spec/ephemeralContainers").is_empty();
        if has_some {
            old = request.object.clone();
            request.operation = Operation::Update;
            request.sub_resource = "ephemeralcontainers".into();
        }
    }
    if let Some(Value::Object(spec)) = old.get_mut("spec").filter(|_| request.kind.kind == "Pod") {
        spec.remove("ephemeralContainers");
    }
    request.old_object = old.into();
}

fn complete_object(object: &mut Value, definitions: &[Value]) {
    static BY_KIND: LazyLock<Value> = LazyLock::new(|| expr::yaml::from_str(REQUIRED).unwrap());
    let kind = text(object, "/kind").to_owned();
    let api_version = text(object, "/apiVersion").to_owned();
    for definition in definitions.iter().filter(|it| it["spec"]["names"]["kind"] == kind) {
        for version in items(definition, "/spec/versions") {
            if api_version
                == format!("{}/{}", text(definition, "/spec/group"), text(version, "/name"))
            {
                return add_required(object, &version["schema"]["openAPIV3Schema"]);
            }
        }
    }
    add(object, &BY_KIND[&kind]);
    let pod = json!({"spec": BY_KIND["PodSpec"]});
    let labels = json!({"a": "a"});
    let mut template = json!({"template": pod});
    match kind.as_str() {
        "Pod" => return add(object, &pod),
        "Job" | "CronJob" => template["template"]["spec"]["restartPolicy"] = "Never".into(),
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" | "ReplicationController" => {
            template["template"]["metadata"] = json!({"labels": labels});
        }
        _ => return,
    }
    let holder = if kind == "CronJob" { &mut object["spec"]["jobTemplate"] } else { object };
    add(holder, &json!({"spec": template}));
    let spec = &mut holder["spec"];
    spec["template"]["spec"].as_object_mut().unwrap().remove("ephemeralContainers");
    if spec["template"]["metadata"]["labels"]["a"].is_string() && !kind.ends_with("Job") {
        let own = json!({"a": spec["template"]["metadata"]["labels"]["a"]});
        spec["selector"] =
            if kind == "ReplicationController" { own } else { json!({"matchLabels": own}) };
    }
}

fn add(value: &mut Value, required: &Value) {
    match (&mut *value, required) {
        (_, Value::Null) => {}
        (Value::Null, Value::Object(_)) => {
            *value = json!({});
            add(value, required);
        }
        (Value::Null, Value::Array(_)) => {
            *value = json!([null]);
            add(value, required);
        }
        (Value::Null, _) => *value = required.clone(),
        (Value::Object(map), Value::Object(fields)) => {
            for (key, required) in fields {
                match key.strip_suffix('?') {
                    Some(key) => map.get_mut(key).into_iter().for_each(|it| add(it, required)),
                    None => add(map.entry(key).or_insert(Value::Null), required),
                }
            }
        }
        (Value::Array(list), Value::Array(each)) => {
            list.iter_mut().for_each(|it| add(it, &each[0]))
        }
        _ => {}
    }
}

/// The same by a CRD's schema.
fn add_required(value: &mut Value, schema: &Value) {
    if value.is_null() {
        *value = match text(schema, "/type") {
            _ if schema["enum"].is_array() => schema["enum"][0].clone(),
            "object" => json!({}),
            "array" => json!([]),
            "integer" | "number" => json!(1),
            "boolean" => json!(false),
            // A name, and a duration too.
            _ => json!("1m"),
        };
    }
    match value {
        Value::Object(map) => {
            for key in items(schema, "/required").iter().filter_map(Value::as_str) {
                map.entry(key).or_insert(Value::Null);
            }
            map.iter_mut().for_each(|(key, it)| add_required(it, &schema["properties"][key]));
        }
        Value::Array(list) => list.iter_mut().for_each(|it| add_required(it, &schema["items"])),
        _ => {}
    }
}
