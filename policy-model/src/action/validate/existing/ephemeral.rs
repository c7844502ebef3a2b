//! The fields that Kubernetes forbids in an ephemeral container, whose lack nobody can avoid.

use serde_json::{Value, json};

use crate::{
    action::validate::violation::Violation, language::evidence::walk::element_step,
    resource::document,
};

pub(crate) const CONTAINERS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];

/// The fields that Kubernetes refuses in an ephemeral container.
pub const FORBIDDEN: [&str; 8] = [
    "resources",
    "resizePolicy",
    "restartPolicy",
    "ports",
    "lifecycle",
    "livenessProbe",
    "readinessProbe",
    "startupProbe",
];

fn containers<'a>(pod: &'a Value, list: &str) -> &'a [Value] {
    document::at(pod, &["spec", list]).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// How the Pod's ephemeral containers appear in a violation's place.
pub(super) fn steps(pod: &Value) -> Vec<String> {
    containers(pod, "ephemeralContainers").iter().map(element_step).collect()
}

/// Whether it lies in a forbidden field of one of these containers.
pub(super) fn is_unavoidable(violation: &Violation, steps: &[String]) -> bool {
    violation.place.windows(2).any(|pair| {
        matches!(pair, [step, key] if FORBIDDEN.contains(&key.as_str()) && steps.contains(step))
    })
}

/// The Pod as it might be if its new ephemeral containers could have those fields: with a modest
/// container's, and then with each of its own containers'.
pub(super) fn completions<'a>(old: &'a Value, new: &'a Value) -> impl Iterator<Item = Value> + 'a {
    let known = steps(old);
    let donors = [modest()].into_iter().chain(containers(new, "containers").iter().cloned());
    donors.map(move |donor| {
        let mut pod = new.clone();
        let list = pod.pointer_mut("/spec/ephemeralContainers").and_then(Value::as_array_mut);
        let added = list.into_iter().flatten().filter(|it| !known.contains(&element_step(it)));
        for container in added.filter_map(Value::as_object_mut) {
            let fields =
                FORBIDDEN.iter().filter_map(|key| Some((key.to_string(), donor.get(key)?.clone())));
            container.extend(fields);
        }
        pod
    })
}

/// Has what policies commonly demand, for a Pod whose own containers lack it.
fn modest() -> Value {
    let amounts = json!({"cpu": "100m", "memory": "64Mi", "ephemeral-storage": "64Mi"});
    let probe = |name: &str| json!({"exec": {"command": [name]}, "periodSeconds": 10});
    json!({
        "resources": {"requests": amounts, "limits": amounts},
        "livenessProbe": probe("live"),
        "readinessProbe": probe("ready"),
        "startupProbe": probe("started"),
    })
}
