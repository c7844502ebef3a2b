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

/// Whether the rule admits the update of a Pod with `old` merged in to one with `new` as well.
fn admits_change(policy: &Value, subresource: &str, old: &str, new: &str) -> bool {
    let mut before = parse(POD);
    json_patch::merge(&mut before, &parse(old));
    let mut after = before.clone();
    json_patch::merge(&mut after, &parse(new));
    admits(policy, subresource, before, after)
}

fn enforcing(check: &str) -> Value {
    document(&format!("validate: {{failureAction: Enforce, {check}}}"))
}

#[test]
fn an_expression_that_fails_for_another_field_or_value_is_a_new_violation() {
    let cel =
        |expression| enforcing(&format!("cel: {{expressions: [expression: '{expression}']}}"));
    let hosts = [
        cel("!object.spec.?hostNetwork.orValue(false) && !object.spec.?hostPID.orValue(false)"),
        enforcing(
            "deny: {conditions: {all: [{key: '{{ request.object.spec.hostNetwork || request.object.spec.hostPID || `false` }}', operator: Equals, value: true}]}}",
        ),
    ];
    for policy in &hosts {
        let admits = |new| admits_change(policy, "", "{spec: {hostNetwork: true}}", new);
        assert!(admits("{spec: {hostname: h}, metadata: {labels: {a: b}}}"), "{policy}");
        assert!(!admits("{spec: {hostPID: true}}"), "{policy}");
        assert!(!admits("{spec: {hostNetwork: null, hostPID: true}}"), "{policy}");
    }
    let low = cel("object.spec.priority < 5");
    assert!(admits_change(&low, "", "{spec: {priority: 6}}", "{spec: {hostname: h}}"));
    assert!(!admits_change(&low, "", "{spec: {priority: 6}}", "{spec: {priority: 600}}"));
}

#[test]
fn the_first_entry_of_a_map_that_still_lacks_a_field_is_no_new_violation() {
    let owned = "{metadata: {annotations: {owner: '?*', tier: 'web'}}}";
    for policy in
        [format!("pattern: {owned}"), format!("anyPattern: [{owned}]")].map(|it| enforcing(&it))
    {
        let admits = |new: &str| {
            admits_change(&policy, "", "{}", &format!("{{metadata: {{annotations: {new}}}}}"))
        };
        assert!(admits("{restarted: now}") && admits("{owner: me}"), "{policy}");
        assert!(!admits("{tier: other}"), "{policy}");
    }
}

#[test]
fn a_test_for_creation_spares_no_debug_container_and_a_rule_on_who_or_where_denies_none() {
    let debug = |policy: &Value, fields: &str| {
        let new = format!("{{spec: {{ephemeralContainers: [{{name: d, image: sh, {fields}}}]}}}}");
        admits_change(policy, "ephemeralcontainers", "{}", &new)
    };
    let mut baseline = enforcing("podSecurity: {level: baseline, version: latest}");
    baseline["spec"]["rules"][0]["preconditions"] =
        parse("{all: [{key: '{{ request.operation }}', operator: Equals, value: CREATE}]}");
    let calm = cel_policy("matchConditions: [{name: c, expression: \"request.operation == 'CREATE'\"}],
        validations: [expression: 'object.spec.?ephemeralContainers.orValue([]).all(c, !has(c.securityContext))']");
    for policy in [baseline, calm] {
        assert!(debug(&policy, "tty: true"), "{policy}");
        assert!(!debug(&policy, "securityContext: {privileged: true}"), "{policy}");
    }
    assert!(debug(
        &cel_policy("validations: [expression: \"request.namespace != 'shop'\"]"),
        "tty: true"
    ));
    let mut by_controllers = cel_policy(
        "validations: [expression: \"request.?userInfo.username.orValue('') == 'system:a'\"]",
    );
    assert!(!debug(&by_controllers, "tty: true"));
    by_controllers["spec"]["matchConstraints"]["resourceRules"][0]["operations"] =
        json!(["CREATE"]);
    assert!(debug(&by_controllers, "tty: true"));
}
