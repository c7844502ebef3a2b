//! A rule and its conversions judge an update of an old violator alike, and rightly.

use serde_json::{Value, json};

use crate::{
    Folder,
    convert_rules::{TARGETS, each_keeps_meaning, policy},
};

fn deny(key: &str, operator: &str, value: &str) -> String {
    format!(
        r#"validate: {{deny: {{conditions: [{{key: "{{{{ {key} }}}}", operator: {operator}, value: {value}}}]}}}}"#
    )
}

fn pod(spec: &str) -> Value {
    let mut spec: Value = expr::yaml::from_str(spec).expect(spec);
    spec.as_object_mut()
        .unwrap()
        .entry("containers")
        .or_insert(json!([{"name": "a", "image": "a"}]));
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "namespace": "shop"}, "spec": spec})
}

/// A policy, and then what it converts to.
struct Versions(Vec<String>);

impl Versions {
    fn of(policy: &Value) -> Self {
        let convert = |target| {
            let output =
                Folder::new().piped(&format!("convert - --to {target}"), &policy.to_string());
            output.expect(0, "").stdout.clone()
        };
        Self([policy.to_string()].into_iter().chain(TARGETS.map(convert)).collect())
    }

    fn enforcing(rule: &str) -> Self {
        Self::of(&policy("Enforce", rule))
    }

    /// Each of them finds fault with the update of a Pod's spec, or none does.
    #[track_caller]
    fn expect(&self, objects: bool, subresource: &str, old: &str, new: &str) {
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
            "uid": "1", "operation": "UPDATE", "name": "web", "namespace": "shop",
            "kind": {"group": "", "version": "v1", "kind": "Pod"},
            "resource": {"group": "", "version": "v1", "resource": "pods"},
            "subResource": subresource, "object": pod(new), "oldObject": pod(old)}});
        for version in &self.0 {
            let folder = Folder::new().with("policy.yaml", version);
            let results = folder.with("resources.yaml", review.to_string()).results("");
            assert!(!results.contains(&"error".into()), "{version}");
            assert_eq!(results.contains(&"fail".into()), objects, "{old} to {new}:\n{version}");
        }
    }

    #[track_caller]
    fn admit(&self, old: &str, new: &str) {
        self.expect(false, "", old, new);
    }

    #[track_caller]
    fn deny(&self, old: &str, new: &str) {
        self.expect(true, "", old, new);
    }
}

#[test]
fn an_offending_item_is_known_by_its_container_and_its_value() {
    let rule =
        Versions::enforcing(&deny("request.object.spec.containers[].args[]", "AnyNotIn", "[-q]"));
    let old = "containers: [{name: a, args: [-x, -y]}, {name: b}]";
    rule.admit(
        old,
        "containers: [{name: c, args: [-q]}, {name: a, args: [-y, -q, -x], tty: true}]",
    );
    rule.admit(old, "containers: [{name: a, args: [-y]}]");
    rule.deny(old, "containers: [{name: a, args: [-x, -z]}, {name: b}]");
    rule.deny(old, "containers: [{name: a, args: [-x, -x]}, {name: b}]");
    rule.deny(old, "containers: [{name: a, args: [-x]}, {name: b, args: [-y]}]");
}

#[test]
fn a_counted_element_is_known_by_what_the_filter_read() {
    let key = "request.object.spec.containers[?starts_with(image, 'old')] | length(@)";
    let rule = Versions::enforcing(&deny(key, "GreaterThan", "0"));
    let old = "containers: [{name: a, image: 'old:1'}, {name: b, image: new}]";
    rule.admit(old, "containers: [{name: a, image: 'old:1', tty: true}, {name: c, image: newer}]");
    rule.deny(old, "containers: [{name: a, image: 'old:2'}, {name: b, image: new}]");
    rule.deny(old, "containers: [{name: a, image: new}, {name: b, image: 'old:1'}]");

    let rule =
        Versions::enforcing(&deny("length(request.object.spec.containers)", "GreaterThan", "1"));
    let old = "containers: [{name: a}, {name: b}, {name: c}]";
    rule.admit(old, "containers: [{name: a, tty: true}, {name: c}]");
    rule.deny(old, "containers: [{name: a}, {name: b}, {name: c}, {name: d}]");
}

#[test]
fn a_lack_stays_the_same_until_more_is_lacking() {
    let rule = Versions::enforcing(
        "validate: {deny: {conditions: [{key: [app, proxy], operator: AnyNotIn,
            value: '{{ request.object.spec.containers[].name }}'}]}}",
    );
    rule.admit("containers: [{name: app}]", "containers: [{name: app}, {name: other}]");
    rule.admit("containers: [{name: other}]", "containers: [{name: proxy}]");
    rule.deny("containers: [{name: app}]", "containers: [{name: proxy}]");
}

#[test]
fn a_computed_value_is_known_by_the_fields_that_it_comes_from() {
    let key = "request.object.spec.hostPID || request.object.spec.hostIPC || `false`";
    let rule = Versions::enforcing(&deny(key, "Equals", "true"));
    rule.admit("{hostPID: true, hostIPC: true}", "{hostIPC: true}");
    rule.deny("{hostPID: true}", "{hostIPC: true}");

    let rule = Versions::enforcing(&format!(
        "context: [{{name: bad, variable: {{jmesPath: \"starts_with(request.object.spec.hostname, 'x')\"}}}}], {}",
        deny("bad", "Equals", "true")
    ));
    rule.admit("{hostname: x1}", "{hostname: x1, subdomain: s}");
    rule.deny("{hostname: x1}", "{hostname: x2}");
}

#[test]
fn what_a_look_up_lacks_is_known_by_the_name_that_was_asked_for() {
    let rule = format!(
        "context: [{{name: peers, apiCall: {{urlPath: /api/v1/namespaces/shop/services, jmesPath:
            \"items[?metadata.name == '{{{{ request.object.spec.hostname }}}}' && label_match(spec.selector, `{{{{ request.object.spec.nodeSelector }}}}`)] | length(@)\"}}}}], {}",
        deny("peers", "LessThan", "1")
    );
    let source = policy("Enforce", &rule).to_string();
    let converted = Folder::new().piped("convert - --to cel", &source).expect(0, "").stdout.clone();
    let rule = Versions(vec![source, converted]);
    let old = "{hostname: a, nodeSelector: {x: one}}";
    rule.admit(old, "{hostname: a, nodeSelector: {x: one, z: two}}");
    rule.deny(old, "{hostname: b, nodeSelector: {x: one}}");
}

#[test]
fn an_element_that_one_alternative_accepts_is_no_violation_of_any_pattern() {
    let rule = Versions::enforcing(
        "validate: {anyPattern: [
          {spec: {hostname: safe, containers: [{=(workingDir): /safe}]}},
          {spec: {containers: [{workingDir: /safe}]}}]}",
    );
    let with = |hostname: &str, more: &str| {
        format!("{{hostname: {hostname}, containers: [{{name: a, workingDir: /}}, {more}]}}")
    };
    rule.admit(&with("safe", ""), &with("safe", "{name: b}"));
    rule.admit(&with("other", "{name: b}"), &with("safe", "{name: b}"));
    rule.admit(&with("other", ""), &with("other", "{name: b, workingDir: /safe}"));
    rule.deny(&with("safe", ""), &with("safe", "{name: b, workingDir: /}"));
    rule.deny(&with("other", ""), &with("other", "{name: b}"));
    rule.deny(&with("safe", "{name: b}"), &with("other", "{name: b}"));
}

#[test]
fn a_condition_on_updates_is_no_old_violation() {
    let rule = Versions::enforcing(
        "validate: {deny: {conditions: {any: [
          {key: '{{ request.operation }}', operator: Equals, value: UPDATE},
          {key: '{{ request.object.spec.hostname }}', operator: Equals, value: x}]}}}",
    );
    rule.deny("{hostname: x}", "{hostname: x, subdomain: s}");
}

#[test]
fn a_new_error_cannot_ride_on_an_old_violation_under_ignore() {
    let mut source = policy(
        "Enforce",
        "validate: {foreach: [{list: request.object.spec.containers, deny: {conditions: [
            {key: '{{ element.workingDir }}', operator: Equals, value: /}]}}]}",
    );
    source["spec"]["failurePolicy"] = "Ignore".into();
    let rule = Versions::of(&source);
    let old = "containers: [{name: a, workingDir: /}, {name: b}]";
    rule.admit(old, "containers: [{name: a, workingDir: /, tty: true}, {name: b}]");
    rule.deny(old, "containers: [{name: a, workingDir: /}, {name: b}, {name: c}]");
}

#[test]
fn a_violation_that_a_variable_takes_from_the_user_is_no_old_one() {
    let rule = Versions::enforcing(&format!(
        "context: [{{name: user, variable: {{jmesPath: request.userInfo.username, default: nobody}}}}], {}",
        deny("request.object.spec.hostname", "NotEquals", "'{{ user }}'")
    ));
    rule.deny("{hostname: x}", "{hostname: x, subdomain: s}");
}

#[test]
fn a_map_that_appears_empty_lacks_what_an_absent_one_did() {
    let rule =
        Versions::enforcing("validate: {pattern: {spec: {os: {name: '{{ request.name }}'}}}}");
    rule.admit("{}", "{os: {}}");
    rule.deny("{}", "{os: {name: other}}");
}

#[test]
fn subresources_are_judged_alike_without_excuses() {
    let strict = |check: &str| {
        Versions::enforcing(&format!("validate: {{allowExistingViolations: false, {check}}}"))
    };
    let one = "ephemeralContainers: [{name: d}]";
    let rule = strict("pattern: {spec: {X(ephemeralContainers): 'null'}}");
    rule.expect(true, "ephemeralcontainers", one, "ephemeralContainers: [{name: d}, {name: e}]");
    rule.expect(false, "resize", one, one);

    for kind in ["Pod", "'*'"] {
        let mut frozen = Versions::enforcing(&format!(
            "match: {{any: [{{resources: {{kinds: [{kind}]}}}}]}}, validate: {{allowExistingViolations: false, deny: {{}}}}"
        ));
        if kind == "Pod" {
            frozen.0.push(Folder::new().piped("convert - --to native", &frozen.0[1]).stdout);
        }
        frozen.expect(true, "ephemeralcontainers", "{}", one);
    }

    let rule = strict(
        "anyPattern: [{spec: {=(ephemeralContainers): [{resources: {limits: {cpu: '?*'}}, X(tty): 'null'}]}}]",
    );
    rule.expect(false, "ephemeralcontainers", "{}", one);
    rule.expect(true, "ephemeralcontainers", "{}", "ephemeralContainers: [{name: d, tty: true}]");
}

#[test]
fn an_error_in_preconditions_is_not_excused_on_a_subresource() {
    each_keeps_meaning(
        "Enforce",
        &["preconditions: [{key: '{{ request.object.spec.hostname }}', operator: Equals, value: a}],
           validate: {pattern: {spec: {subdomain: '?*'}}}"],
    );
}

#[test]
fn an_audit_flags_a_pod_on_its_subresources() {
    let rule = Versions::of(&policy("Audit", "validate: {pattern: {spec: {hostname: '?*'}}}"));
    for subresource in ["ephemeralcontainers", "resize"] {
        rule.expect(true, subresource, "{}", "{}");
        rule.expect(false, subresource, "{hostname: a}", "{hostname: a}");
    }
}

#[test]
fn conditions_that_do_not_show_what_is_at_fault_convert_only_without_excuses() {
    let counts = deny(
        "length(request.object.spec.containers[].args)",
        "NotEquals",
        "'{{ length(request.object.spec.containers) }}'",
    );
    let text = policy("Enforce", &counts).to_string();
    for target in TARGETS {
        let convert = |flag| Folder::new().piped(&format!("convert - --to {target}{flag}"), &text);
        assert_eq!(convert("").expect(1, "--no-existing-violations").stdout, "");
        convert(" --no-existing-violations").expect(0, "validations");
    }
}

#[test]
fn compare_finds_no_difference_on_other_ways_through_an_object() {
    let rules = [
        deny("contains(request.object.metadata.finalizers, 'a.example/x')", "Equals", "true"),
        deny("split(request.object.spec.hostname || '', '-')", "AnyIn", "[a, b]"),
        deny("request.object.metadata.labels || `{}` | keys(@)", "AnyNotIn", "[app]"),
        deny("request.object.spec.containers[].image.ends_with(@, ':x')", "AnyIn", "[true]"),
        deny("request.object.spec.containers[].args[]", "AllIn", "[a, b]"),
        "validate: {foreach: [{list: 'request.object.spec.volumes[?hostPath]', deny: {}}]}".into(),
        "validate: {foreach: [{list: 'request.object.spec.containers[].env[]', deny: {conditions: [
            {key: \"{{ element.value || '' }}\", operator: Equals, value: 'x*'}]}}]}"
            .into(),
    ];
    each_keeps_meaning("Enforce", &rules.each_ref().map(String::as_str));
}
