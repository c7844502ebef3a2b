//! An old violation excuses itself and no new one, on a Pod and on its subresources.

use super::*;

/// Ways to say that no container is privileged.
fn forbidding_privilege() -> [Value; 3] {
    let plain = "[{=(securityContext): {=(privileged): false}}]";
    [
        format!("pattern: {{spec: {{containers: {plain}, =(ephemeralContainers): {plain}}}}}"),
        "deny: {conditions: {any: [{key: true, operator: AnyIn,
            value: '{{ request.object.spec.[containers, ephemeralContainers][].securityContext.privileged }}'}]}}".into(),
        "foreach: [{list: 'request.object.spec.[containers, ephemeralContainers][]', pattern: {=(securityContext): {=(privileged): false}}}]".into(),
    ]
    .map(|check| document(&format!("validate: {{failureAction: Enforce, {check}}}")))
}

fn pod(field: &str, privileged: &[bool]) -> Value {
    let mut pod = parse(POD);
    let container = |(at, it)| json!({"name": format!("c{at}"), "image": "a:1", "securityContext": {"privileged": it}});
    pod["spec"][field] = privileged.iter().enumerate().map(container).collect();
    pod
}

fn admits(policy: &Value, subresource: &str, old: Value, new: Value) -> bool {
    let request = Request {
        operation: Operation::Update,
        old_object: old.into(),
        sub_resource: subresource.into(),
        ..sent(new)
    };
    admitted(&set(policy), &request).is_some()
}

#[test]
fn a_new_violation_cannot_ride_on_an_old_one() {
    for policy in forbidding_privilege() {
        let admits = |new: &[bool]| {
            admits(&policy, "", pod("containers", &[true, false]), pod("containers", new))
        };
        assert!(admits(&[true, false, false]), "{policy}");
        assert!(!admits(&[true, true]), "{policy}");
        assert!(!admits(&[true, false, true]), "{policy}");
        assert!(!admits(&[false, true]), "{policy}");
    }
}

#[test]
fn a_debug_container_is_denied_only_for_what_it_could_avoid() {
    let debug = |policy: &Value, old: Value, privileged| {
        let mut new = old.clone();
        new["spec"]["ephemeralContainers"] = pod("x", &[privileged])["spec"]["x"].take();
        admits(policy, "ephemeralcontainers", old, new)
    };
    let all = "(object.spec.containers + object.spec.?ephemeralContainers.orValue([]))";
    let cel = |check: &str| {
        cel_policy(&format!("validations: [{{expression: '{all}.all(c, {check})'}}]"))
    };
    for policy in forbidding_privilege().into_iter().chain([cel("!c.securityContext.privileged")]) {
        for old in [pod("containers", &[false]), pod("containers", &[true])] {
            assert!(debug(&policy, old.clone(), false), "{policy}");
            assert!(!debug(&policy, old, true), "{policy}");
        }
    }
    // Kubernetes allows an ephemeral container no resources.
    let mut limited = pod("containers", &[false]);
    limited["spec"]["containers"][0]["resources"] = json!({"limits": {"memory": "1Gi"}});
    assert!(debug(&cel("has(c.resources) && has(c.resources.limits)"), limited, false));
}
