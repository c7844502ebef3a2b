//! Each construct that `kanon convert` covers keeps its meaning, as far as `kanon compare` can find.

use serde_json::{Value, json};

use crate::Folder;

pub const TARGETS: [&str; 2] = ["cel", "native"];

/// A ClusterPolicy whose one rule matches Pods, unless it has a `match` of its own.
pub fn policy(action: &str, rule: &str) -> Value {
    let mut rule: Value = expr::yaml::from_str(&format!("{{name: r, {rule}}}")).expect(rule);
    let pods = json!({"any": [{"resources": {"kinds": ["Pod"]}}]});
    rule.as_object_mut().unwrap().entry("match").or_insert(pods);
    json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "p"},
        "spec": {"background": false, "validationFailureAction": action, "rules": [rule]}})
}

fn keeps_meaning(text: &str, targets: &[&str]) {
    for target in targets {
        let folder = Folder::new().with("policy.yaml", text);
        let converted = folder.kanon(&format!("convert policy.yaml --to {target}"));
        assert_eq!(converted.code, 0, "{text}\n{}", converted.stderr);
        let folder = folder.with("new.yaml", &converted.stdout);
        let compared = folder.kanon("compare policy.yaml new.yaml --count 250");
        assert_eq!(
            compared.code, 0,
            "{text}\n{}\n{}{}",
            converted.stdout, compared.stdout, compared.stderr
        );
    }
}

pub fn each_keeps_meaning(action: &str, rules: &[&str]) {
    rules.iter().for_each(|rule| keeps_meaning(&policy(action, rule).to_string(), &TARGETS));
}

#[test]
fn leaves_of_patterns() {
    each_keeps_meaning(
        "Enforce",
        &[
            "validate: {pattern: {spec: {containers: [{image: 'r.example/*:v? | *@sha256:* & !*old*'}]}}}",
            "validate: {pattern: {spec: {containers: [{resources: {limits: {memory: '64Mi-2Gi', cpu: '<=500m'}}}]}}}",
            "validate: {pattern: {spec: {=(priority): '10!-20', terminationGracePeriodSeconds: '<60'}}}",
            "validate: {pattern: {metadata: {annotations: {ttl: '>=90m', =(size): 3, X(gone): 'null'}}}}",
            "validate: {pattern: {metadata: {labels: {'team.example/*': '!none'}}, spec: {hostname: '*'}}}",
        ],
    );
}

#[test]
fn anchors() {
    each_keeps_meaning(
        "Enforce",
        &[
            "validate: {pattern: {spec: {containers: [{(image): '*:edge', imagePullPolicy: Always}], hostname: '?*'}}}",
            "validate: {pattern: {spec: {containers: [{<(image): 'corp/*'}], imagePullSecrets: [{name: corp}]}}}",
            "validate: {pattern: {spec: {^(containers): [{name: 'proxy-*'}], =(volumes): [{X(hostPath): 'null'}]}}}",
            "validate: {pattern: {(spec): {hostNetwork: true}, metadata: {labels: {network: host}}}}",
            "validate: {pattern: {spec: {containers: [{=(args): [--safe, --quiet]}]}}}",
            "validate: {pattern: {metadata: {finalizers: [a.example/x, a.example/z]}}}",
            "validate: {pattern: {spec: {^(containers): [{name: app}, {name: proxy}]}}}",
            "validate: {foreach: [{list: request.object.spec.containers, pattern: {=(ports): [{containerPort: '>1023'}]}}]}",
        ],
    );
}

#[test]
fn alternatives_and_conditions() {
    let deny = |conditions: &str| format!("validate: {{deny: {{conditions: {conditions}}}}}");
    let one = |key: &str, operator: &str, value: &str| {
        deny(&format!(
            r#"[{{key: "{{{{ request.object.{key} }}}}", operator: {operator}, value: {value}}}]"#
        ))
    };
    let rules = [
        "validate: {anyPattern: [{spec: {(hostPID): true, hostname: a}}, {metadata: {labels: {safe: 'yes'}}}]}".into(),
        one("spec.priority", "GreaterThan", "'100'"),
        one("metadata.labels.tier || 'low'", "NotEquals", "'l*'"),
        one("metadata.annotations.ttl || '0s'", "GreaterThanOrEquals", "2h"),
        one("metadata.labels.a || ''", "Equals", r#""{{ request.object.metadata.labels.b || 'b' }}""#),
        one("spec.containers[].image", "AnyIn", "['*:latest', busybox]"),
        one("spec.containers[].image", "AnyNotIn", r#"['open/*', 'corp/{{ request.object.metadata.name }}/*']"#),
one("spec.containers[].ports[].hostPort", "AnyIn", r#""{{ request.object.spec.priority || '1-1023' }}""#),
one("spec.hostname || request.object.spec.subdomain || 'a'", "Equals", r#""{{ serviceAccountName || 'x*' }}""#),
one("metadata.labels.weight || '0'", "GreaterThan", "5"),
one("spec.containers[].args[]", "AllIn", "[-v, --debug]"),
        one("spec.containers[].ports[].hostPort", "AllNotIn", "'80-90'"),
        one("spec.containers[?!resources.limits && name != 'x'] | length(@)", "Equals", "1"),
        one("spec.containers[-1].image | starts_with(@, 'r.example/')", "Equals", "false"),
        deny(r#"{any: [{key: "{{ request.object.spec.hostname }}", operator: Equals, value: a},
                       {key: "{{ request.operation }}", operator: Equals, value: DELETE}],
                 all: [{key: "{{ request.userInfo.groups }}", operator: AllNotIn, value: [admins]}]}"#),
        r#"context: [{name: most-replicas, variable: {jmesPath: request.object.metadata.labels.most, default: '3'}}],
           preconditions: [{key: '{{ "most-replicas" }}', operator: NotEquals, value: any}],
           validate: {foreach: [{list: request.object.spec.containers,
             preconditions: {any: [{key: '{{ element.name }}', operator: NotEquals, value: istio}]},
             foreach: [{list: element.env, deny: {conditions: [
               {key: '{{ element1.name }}', operator: Equals, value: '{{ element0.name }}/*'}]}}]}]}"#.into(),
    ];
    for action in ["Audit", "Enforce"] {
        each_keeps_meaning(action, &rules.each_ref().map(String::as_str));
    }
}

#[test]
fn matching() {
    let check = "validate: {pattern: {metadata: {labels: {owner: '?*'}}}}";
    let clauses = [
        "match: {any: [{resources: {kinds: [Secret], names: ['tls-*'], operations: [CREATE]}},
                       {resources: {kinds: [ConfigMap], selector: {matchLabels: {'a/*': b}}}}]}",
        "match: {all: [{resources: {kinds: [Service, Namespace], namespaces: ['team-*']}},
                       {resources: {annotations: {checked: 'y*'}}}]}",
        "match: {any: [{resources: {kinds: [Pod], namespaceSelector: {matchLabels: {stage: live}}}}]},
         exclude: {any: [{subjects: [{kind: Group, name: 'ops:*'}, {kind: ServiceAccount, name: ci, namespace: build}]},
           {resources: {namespaceSelector: {matchExpressions: [{key: free, operator: Exists}]}}}]}",
    ];
    let rules = clauses.map(|it| format!("{it}, {check}"));
    each_keeps_meaning("Enforce", &rules.each_ref().map(String::as_str));
}

#[test]
fn actions_and_namespaced_policies() {
    let overrides = "failureActionOverrides: [{action: Audit, namespaces: ['dev-*']},
        {action: Enforce, namespaceSelector: {matchLabels: {stage: live}}}]";
    let check = "pattern: {spec: {=(hostPID): false}}";
    each_keeps_meaning("Audit", &[&format!("validate: {{{overrides}, {check}}}")]);
    each_keeps_meaning(
        "Enforce",
        &[&format!("validate: {{allowExistingViolations: false, {check}}}")],
    );

    let mut tenants = policy("Enforce", &format!("validate: {{{check}}}"));
    tenants["kind"] = "Policy".into();
    tenants["metadata"]["namespace"] = "shop".into();
    keeps_meaning(&tenants.to_string(), &TARGETS);

    let mut ignoring = policy(
        "Enforce",
        r#"validate: {allowExistingViolations: false, deny: {conditions: [
        {key: '{{ request.object.spec.hostname }}', operator: NotEquals, value: a}]}}"#,
    );
    ignoring["spec"]["failurePolicy"] = "Ignore".into();
    keeps_meaning(&ignoring.to_string(), &["cel"]);
}

#[test]
fn rules_in_cel() {
    let rule = "validate: {cel: {variables: [{name: pod, expression: object.spec}],
        expressions: [{expression: \"variables.pod.containers.all(c, c.image != 'x')\"}]}}";
    keeps_meaning(&policy("Enforce", rule).to_string(), &["cel"]);
    each_keeps_meaning("Audit", &[rule]);
}

#[test]
fn pod_security_and_exceptions() {
    let exception = |fields: &str| {
        format!("{{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {{name: e, namespace: kyverno}},
            spec: {{exceptions: [{{policyName: p, ruleNames: [r, autogen-r]}}], {fields}}}}}")
    };
    let cases = [
        ("validate: {pattern: {spec: {=(hostIPC): false}}}",
         "match: {any: [{resources: {kinds: [Pod, Deployment, CronJob], names: ['old-*']}}]},
          conditions: {all: [{key: \"{{ request.object.metadata.labels.why || '' }}\", operator: Equals, value: '?*'}]}"),
        ("validate: {podSecurity: {level: restricted, exclude: [{controlName: Capabilities, images: ['net/*'],
           restrictedField: 'spec.containers[*].securityContext.capabilities.add', values: ['NET_*']}]}}",
         "match: {any: [{resources: {namespaces: [infra]}}]}, podSecurity: [{controlName: Host Namespaces}]"),
    ];
    for (rule, fields) in cases {
        keeps_meaning(
            &format!("{}\n---\n{}", policy("Enforce", rule), exception(fields)),
            &TARGETS,
        );
    }
}

#[test]
fn look_ups_become_cel_and_no_native_policy() {
    let rule = r#"context: [{name: peers, apiCall: {urlPath: '/api/v1/namespaces/{{ request.namespace }}/services',
          jmesPath: 'items[].metadata.name'}}, {name: allowed, configMap: {name: hosts, namespace: shop}}],
        validate: {deny: {conditions: {any: [
          {key: '{{ request.object.metadata.name }}', operator: AnyIn, value: '{{ peers }}'},
          {key: "{{ request.object.spec.hostname || 'none' }}", operator: AnyNotIn, value: '{{ allowed.data.names }}'}]}}}"#;
    let text = policy("Audit", rule).to_string();
    keeps_meaning(&text, &["cel"]);
    Folder::new()
        .piped("convert - --to native", &text)
        .expect(1, "`apiCall`: a native policy cannot look anything up");
}

#[test]
fn a_duration_that_overflows_is_a_violation_under_ignore_too() {
    let mut source = policy("Enforce", "validate: {pattern: {metadata: {labels: {ttl: '<=1h'}}}}");
    source["spec"]["failurePolicy"] = "Ignore".into();
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {ttl: 9999999999h}}, spec: {containers: [{name: a, image: a}]}}";
    let folder = Folder::new().with("resources.yaml", pod);
    let converted = folder.piped("convert - --to cel", &source.to_string());
    assert_eq!(folder.with("policy.yaml", converted.stdout).results(""), ["fail"]);
}

#[test]
fn a_list_that_the_api_server_writes_as_null_is_no_error() {
    let rule = "match: {any: [{resources: {kinds: [Role]}}]}, validate: {deny: {conditions: [{key: '{{ request.object.rules[0].verbs[0] }}', operator: Equals, value: bind}]}}";
    let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: empty}, rules: null}";
    for target in TARGETS {
        let folder = Folder::new().with("resources.yaml", role);
        let converted =
            folder.piped(&format!("convert - --to {target}"), &policy("Audit", rule).to_string());
        assert_eq!(folder.with("policy.yaml", converted.stdout).results(""), ["pass"]);
    }
}

#[test]
fn a_rule_on_the_user_and_the_pod_also_judges_its_subresources() {
    let rule = "match: {any: [{resources: {kinds: [Pod], operations: [CREATE]}}]}, validate: {pattern: {spec: {serviceAccountName: '{{ serviceAccountName }}'}}}";
    Folder::new()
        .piped("convert - --to native", &policy("Enforce", rule).to_string())
        .expect(0, "pods/ephemeralcontainers");
}

#[test]
fn a_failed_look_up_is_not_excused_on_a_subresource() {
    let rule = "context: [{name: allowed, configMap: {name: hosts, namespace: shop}}], validate: {deny: {conditions: [{key: '{{ request.object.spec.hostname }}', operator: NotEquals, value: '{{ allowed.data.name }}'}]}}";
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "namespace": "shop"}, "spec": {"hostname": "a", "containers": [{"name": "a", "image": "a"}]}});
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "1", "operation": "UPDATE", "name": "web", "namespace": "shop", "kind": {"group": "", "version": "v1", "kind": "Pod"}, "resource": {"group": "", "version": "v1", "resource": "pods"}, "subResource": "ephemeralcontainers", "object": pod, "oldObject": pod}});
    let folder = Folder::new().with("resources.yaml", review.to_string());
    let converted = folder
        .piped("convert - --to cel --no-existing-violations", &policy("Enforce", rule).to_string());
    assert_eq!(folder.with("policy.yaml", converted.stdout).results(""), ["error"]);
}

/// The results of a rule for Pods, and then of its conversion to CEL.
fn results_of_both(rule: &str, resources: &str) -> [Vec<String>; 2] {
    let original = policy("Audit", rule).to_string();
    let converted =
        Folder::new().piped("convert - --to cel", &original).expect(0, "").stdout.clone();
    [original, converted].map(|it| {
        Folder::new().with("policy.yaml", it).with("resources.yaml", resources).results("")
    })
}

fn annotated(note: &str) -> String {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "annotations": {"note": note}}, "spec": {"containers": [{"name": "a", "image": "a"}]}}).to_string()
}

#[test]
fn request_text_may_be_a_json_list_whose_wildcards_never_help_it() {
    let rule = |key: &str, operator: &str| {
        format!(
            "validate: {{deny: {{conditions: [{{key: {key}, operator: {operator}, value: '{{{{ request.object.metadata.annotations.note }}}}'}}]}}}}"
        )
    };
    for (operator, note, result) in [
        ("AnyIn", r#"["a", "\u0072oot"]"#, "fail"),
        ("AnyIn", r#"["r*"]"#, "fail"),
        ("AnyIn", r#"["root", "\z"]"#, "fail"),
        ("AnyIn", r#"["roots"]"#, "pass"),
        ("AnyNotIn", r#"["r*", "\u0072oot"]"#, "fail"),
        ("AnyNotIn", r#"["a", "root"]"#, "pass"),
        ("AnyNotIn", "root", "pass"),
    ] {
        assert_eq!(
            results_of_both(&rule("root", operator), &annotated(note)),
            [[result]; 2],
            "{note}"
        );
    }
    let itself = rule("'{{ request.object.metadata.annotations.note }}'", "AnyNotIn");
    assert_eq!(results_of_both(&itself, &annotated("1-5")), [["pass"]; 2]);
    keeps_meaning(&policy("Audit", &rule("root", "AnyNotIn")).to_string(), &TARGETS);
    // A native policy cannot read JSON, and neither target a range.
    for (key, target) in [("root", "native"), ("'3'", "cel")] {
        Folder::new()
            .piped(
                &format!("convert - --to {target}"),
                &policy("Audit", &rule(key, "AnyIn")).to_string(),
            )
            .expect(1, "`AnyIn` of these operands");
    }
}

#[test]
fn looked_up_text_that_is_almost_a_json_list_is_one_item() {
    let rule = "context: [{name: allowed, configMap: {name: notes, namespace: default}}], validate: {deny: {conditions: [
        {key: '{{ request.object.metadata.annotations.note }}', operator: AnyNotIn, value: '{{ allowed.data.list }}'}]}}";
    let original = policy("Audit", rule).to_string();
    let converted = Folder::new().piped("convert - --to cel", &original).stdout;
    for text in [r#"["\z"]"#, "[\"\t\"]", r#"["\ud800"]"#] {
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "notes", "namespace": "default"}, "data": {"list": text}});
        let folder = Folder::new().with("old.yaml", &original).with("new.yaml", &converted);
        folder
            .with("given.yaml", format!("{}\n---\n{map}", annotated(text)))
            .kanon("compare old.yaml new.yaml --resource given.yaml --count 1")
            .expect(0, "No difference");
    }
}

#[test]
fn a_map_without_a_schema_is_in_no_set() {
    let rule = "match: {any: [{resources: {kinds: [Goose]}}]}, validate: {deny: {conditions: [
        {key: '{{ request.object.spec.mate }}', operator: AnyIn, value: '{{ request.object.spec.foes[] }}'}]}}";
    let goose = "{apiVersion: example.com/v1, kind: Goose, metadata: {name: g}, spec: {mate: {}, foes: [a]}}";
    assert_eq!(results_of_both(rule, goose), [["pass"]; 2]);
}

#[test]
fn messages_name_the_element_at_fault() {
    let rule = "validate: {message: '{{ element.name }} of {{ request.object.metadata.name }} has no tag.',
        foreach: [{list: request.object.spec.containers, pattern: {image: '*:*'}}]}";
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: web},
        spec: {containers: [{name: a, image: 'a:1'}, {name: b, image: b}]}}";
    for target in TARGETS {
        let folder = Folder::new().with("resources.yaml", pod);
        let converted =
            folder.piped(&format!("convert - --to {target}"), &policy("Enforce", rule).to_string());
        let folder = folder.with("policy.yaml", converted.stdout);
        folder.kanon("apply policy.yaml -r resources.yaml").expect(1, "b of web has no tag.");
    }
}

#[test]
fn what_has_no_equivalent_is_refused() {
    let deny = |key: &str| {
        format!(
            r#"validate: {{deny: {{conditions: [{{key: "{key}", operator: Equals, value: a}}]}}}}"#
        )
    };
    // Each variable doubles the text of the one before.
    let doubling: Vec<_> = (1..40)
        .map(|it| {
            format!("{{name: v{it}, variable: {{value: '{{{{ v{0} }}}}{{{{ v{0} }}}}'}}}}", it - 1)
        })
        .collect();
    let doubling =
        format!("context: [{{name: v0, variable: {{value: a}}}}, {}]", doubling.join(", "));
    for (rule, cause) in [
        (deny("{{ time_now() }}"), "`time_now()`"),
        (deny("{{ request.object.spec.containers[1:].name }}"), "containers[1:].name`"),
        (deny("{{ images.containers.a.tag }}"), "the variable `images`"),
        (format!("{doubling}, {}", deny("{{ v39 }}")), "past the limits"),
        (
            r#"validate: {pattern: {spec: {hostname: "{{ request.name || '?*' }}"}}}"#.into(),
            "request.name || '?*'",
        ),
        (
            "validate: {pattern: {spec: {priority: '1-{{ request.name }}'}}}".into(),
            "`1-{{ request.name }}`",
        ),
        (format!("exclude: {{any: [{{clusterRoles: [admin]}}]}}, {}", deny("a")), "`clusterRoles`"),
        ("validate: {assert: {object: {spec: {hostPID: false}}}}".into(), "`assert`"),
        (
            "validate: {podSecurity: {level: restricted, exclude: [{controlName: Seccomp}]}}"
                .into(),
            "without `images`",
        ),
    ] {
        for target in TARGETS {
            let output = Folder::new()
                .piped(&format!("convert - --to {target}"), &policy("Enforce", &rule).to_string());
            assert_eq!(output.expect(1, cause).stdout, "");
        }
    }
}
