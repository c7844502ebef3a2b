//! `kanon compare`.

use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};

use crate::Folder;

const PODS: &str = "{any: [{resources: {kinds: [Pod]}}]}";

/// A ClusterPolicy with one rule.
fn rule(matched: &str, fields: &str) -> String {
    format!(
        "{{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: p}}, spec: {{background: false, \
         validationFailureAction: Enforce, rules: [{{name: r, match: {matched}, {fields}}}]}}}}"
    )
}

fn pattern(pattern: &str) -> String {
    rule(PODS, &format!("validate: {{pattern: {pattern}}}"))
}

/// A native policy for the creation of ConfigMaps, with its binding.
fn native(expression: &str, binding: &str) -> String {
    format!(
        r#"{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {{name: p}}, spec: {{
  matchConstraints: {{resourceRules: [{{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}}]}},
  validations: [{{expression: "{expression}"}}]}}}}
---
{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {{name: p}}, spec: {{policyName: p, {binding}}}}}"#
    )
}

fn sides(old: &str, new: &str) -> Folder {
    Folder::new().with("old.yaml", old).with("new.yaml", new)
}

#[track_caller]
fn difference(old: &str, new: &str) -> Value {
    sides(old, new).kanon("compare old.yaml new.yaml").expect(1, "# OLD").objects().remove(0)
}

/// Between a policy and the same with one change.
#[track_caller]
fn after_change(old: &str, from: &str, to: &str) -> Value {
    assert!(old.contains(from));
    difference(old, &old.replace(from, to))
}

fn saved(folder: &Folder) -> Vec<Value> {
    let text = fs::read_to_string(folder.0.path().join("inputs")).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn encoded_constants_and_addresses_are_tried() {
    let secrets = |it| native(it, "validationActions: [Deny]").replace("configmaps", "secrets");
    let found =
        after_change(&secrets("object.?data.k.orValue('') != 'YWRtaW4='"), "YWRtaW4=", "cm9vdA==");
    assert!(
        ["YWRtaW4=", "cm9vdA=="].iter().any(|it| found["request"]["object"]["data"]["k"] == *it)
    );
    let inside = "cidr('10.0.0.0/8').containsIP(object.data.ip)";
    let found =
        after_change(&native(inside, "validationActions: [Deny]"), "10.0.0.0/8", "0.0.0.0/0");
    let address = found["request"]["object"]["data"]["ip"].as_str().unwrap();
    assert!(!address.starts_with("10.") && address.parse::<std::net::IpAddr>().is_ok());
}

#[test]
fn two_versions_of_a_policy_and_a_misspelt_kind_are_refused() {
    let policy = pattern("{spec: {hostPID: false}}");
    let twice = format!("{policy}\n---\n{}", policy.replace("false}", "true}"));
    sides(&policy, &twice).kanon("compare old.yaml new.yaml").expect(1, "a cluster keeps one");
    let folder =
        sides(&policy, &policy).with("r.yaml", "{apiVersion: v1, kind: pod, metadata: {name: a}}");
    folder.kanon("compare old.yaml new.yaml -r r.yaml").expect(1, "must be written Pod");
}

#[test]
fn the_smallest_difference_is_shown_with_both_results() {
    let old = pattern("{spec: {containers: [{=(ports): [{containerPort: '>1024'}]}]}}");
    let found = after_change(&old, ">1024", ">=1024");
    let container = json!({"name": "a", "image": "a", "ports": [{"containerPort": 1024}]});
    assert_eq!(found["request"]["operation"], "CREATE");
    assert_eq!(found["request"]["object"]["spec"], json!({"containers": [container]}));
    assert_eq!([&found["old"]["allowed"], &found["new"]["allowed"]], [false, true]);
    assert_eq!(found["old"]["results"][0]["result"], "fail");
}

#[test]
fn boundaries_are_found_in_quantities_durations_and_regular_expressions() {
    let memory = pattern("{spec: {containers: [{resources: {limits: {memory: '<=2Gi'}}}]}}");
    let found = after_change(&memory, "<=", "<");
    assert_eq!(
        found.pointer("/request/object/spec/containers/0/resources/limits/memory").unwrap(),
        "2Gi"
    );
    let deny = "validationActions: [Deny]";
    let found =
        after_change(&native("duration(object.data.life) < duration('8h')", deny), "<", "<=");
    assert!(found["request"]["object"]["data"]["life"].as_str().unwrap().starts_with("8h"));
    let found =
        after_change(&native("object.data.id.matches('^x-[0-9]{2,4}$')", deny), "2,4", "2,5");
    assert_eq!(found["request"]["object"]["data"]["id"].as_str().unwrap().len(), 7);
}

#[test]
fn a_rewrite_in_another_language_can_be_the_same() {
    let matched = "{any: [{resources: {kinds: [ConfigMap], operations: [CREATE]}}]}";
    let old = rule(matched, "validate: {pattern: {data: {owner: '?*'}}}");
    let expression = "object.?data.?owner.orValue('') != ''";
    let output = sides(&old, &native(expression, "validationActions: [Deny]"))
        .kanon("compare old.yaml new.yaml --count 200");
    output
        .expect(0, "No difference in 200 requests: 0 given and 200 derived.")
        .expect(0, "no proof");

    let found = difference(&old, &native("has(object.data.owner)", "validationActions: [Deny]"));
    assert_eq!(found["request"]["object"]["data"], json!({"owner": ""}));
    let found = difference(&old, &native(expression, "validationActions: [Audit]"));
    assert_eq!([&found["new"]["allowed"], &found["new"]["flagged"]], [true, true]);
    let narrowed = "validationActions: [Deny], matchResources: {namespaceSelector: {matchExpressions: [{key: tier, operator: NotIn, values: [dev]}]}}";
    let found = difference(&old, &native(expression, narrowed));
    assert_eq!(found["namespaceObject"]["metadata"]["labels"]["tier"], "dev");
}

#[test]
fn an_error_goes_to_the_failure_policy() {
    let old = native("object.data.owner != ''", "validationActions: [Deny]");
    let guarded = old.replace("object.data.owner", "object.?data.?owner.orValue('')");
    sides(&old, &guarded).kanon("compare old.yaml new.yaml --count 200").expect(0, "No difference");
    let found = after_change(&old, "validations:", "failurePolicy: Ignore, validations:");
    assert_eq!([&found["old"]["allowed"], &found["new"]["allowed"]], [false, true]);
}

#[test]
fn updates_of_violating_objects_and_controllers_are_tried() {
    let old = pattern("{metadata: {labels: {team: '?*'}}}");
    let strict = old.replace("validate: {", "validate: {allowExistingViolations: false, ");
    assert_eq!(difference(&old, &strict)["request"]["operation"], "UPDATE");
    sides(&old, &strict)
        .kanon("compare old.yaml new.yaml --operations create,DELETE --count 200")
        .expect(0, "No difference");

    let controllers = "{name: p, annotations: {pod-policies.kyverno.io/autogen-controllers: 'Deployment,CronJob'}}";
    let found = after_change(&old.replace("{name: p}", controllers), ",CronJob", "");
    assert_eq!(found["request"]["resource"], "cronjobs");
}

#[test]
fn users_exceptions_and_subresources_are_tried() {
    let deny = "exclude: {any: [{subjects: [{kind: Group, name: ops}]}]}, validate: {deny: {}}";
    let found =
        after_change(&rule("{any: [{resources: {kinds: [Pod/exec]}}]}", deny), "Group", "User");
    assert_eq!(
        [&found["request"]["operation"], &found["request"]["resource"]],
        ["CONNECT", "pods/exec"]
    );

    let old = pattern("{spec: {=(hostPID): false}}");
    let exception = "{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {name: e, namespace: kyverno}, spec: {
      exceptions: [{policyName: p, ruleNames: [r]}], match: {any: [{resources: {kinds: [Pod], names: ['agent-*'], namespaces: [tools]}}]}}}";
    let found = difference(&old, &format!("{old}\n---\n{exception}"));
    assert_eq!([&found["request"]["name"], &found["request"]["namespace"]], ["agent-a", "tools"]);
}

#[test]
fn mutated_objects_are_compared() {
    let old = rule(PODS, "mutate: {patchStrategicMerge: {metadata: {labels: {+(team): none}}}}");
    let found = after_change(&old, "+(team)", "team");
    assert_eq!(found["old"]["patch"], Value::Null);
    assert_eq!(
        found["new"]["patch"],
        json!([{"op": "replace", "path": "/metadata/labels/team", "value": "none"}])
    );
}

#[test]
fn what_the_api_server_drops_is_no_difference() {
    let old = rule(PODS, "mutate: {patchStrategicMerge: {spec: {hostname: h}}}");
    let new = old.replace("hostname: h", "hostname: h, +(initContainers): []");
    sides(&old, &new).kanon("compare old.yaml new.yaml --count 100").expect(0, "No difference");
    let found =
        after_change(&old, "hostname: h", "hostname: h, +(securityContext): {runAsUser: 1}");
    assert_ne!(found["old"]["patch"], found["new"]["patch"]);
}

#[test]
fn stored_objects_are_derived_for_look_ups() {
    let fields = "context: [{name: list, apiCall: {urlPath: '/api/v1/namespaces/{{request.namespace}}/services', jmesPath: \"items[?spec.type == 'NodePort'] | length(@)\"}}],
      validate: {deny: {conditions: {all: [{key: '{{list}}', operator: GreaterThan, value: 1}]}}}";
    let found = after_change(&rule(PODS, fields), "value: 1", "value: 2");
    let types: Vec<_> =
        found["stored"].as_array().unwrap().iter().map(|it| &it["spec"]["type"]).collect();
    assert_eq!(types, ["NodePort", "NodePort"]);
}

#[test]
fn a_custom_kind_follows_its_schema_or_else_the_policies() {
    let fields = "validate: {foreach: [{list: request.object.spec.parts, deny: {conditions: {any: [{key: '{{element.size}}', operator: Equals, value: huge}]}}}]}";
    let old = rule("{any: [{resources: {kinds: [toys.example/v1/Kite]}}]}", fields);
    let new = old.replace("huge", "vast");
    assert!(
        difference(&old, &new).pointer("/request/object/spec/parts/0/size").unwrap().is_string()
    );
    let definition = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: kites.toys.example},
      spec: {group: toys.example, scope: Namespaced, names: {kind: Kite, plural: kites}, versions: [{name: v1, schema: {openAPIV3Schema:
      {type: object, properties: {spec: {type: object, properties: {parts: {type: array, items: {type: object, properties: {size: {type: integer}}}}}}}}}}]}}";
    let folder = sides(&old, &new).with("kite.yaml", definition);
    folder
        .kanon("compare old.yaml new.yaml --crd-paths kite.yaml --count 200")
        .expect(0, "No difference");
}

#[test]
fn given_resources_are_tried_and_shrunk() {
    let matched = "{any: [{resources: {kinds: [ConfigMap]}}]}";
    let old = rule(
        matched,
        "validate: {deny: {conditions: {any: [{key: \"{{ base64_encode(request.object.data.owner || '') }}\", operator: Equals, value: Sm9zw6k=}]}}}",
    );
    let folder = sides(&old, &old.replace("Sm9zw6k=", "Sm9zw6g="));
    let found = folder
        .kanon("compare old.yaml new.yaml -r resources.yaml --count 0")
        .expect(1, "# OLD denies")
        .objects();
    assert_eq!(found[0]["request"]["object"]["data"], json!({"owner": "José"}));
    assert_eq!(found[0]["request"]["name"], "a");
}

#[test]
fn other_rules_violations_do_not_hide_a_difference() {
    let labelled = (0..12).map(|it| {
        pattern(&format!("{{metadata: {{labels: {{label{it}: value{it}}}}}}}"))
            .replace("{name: p}", &format!("{{name: p{it}}}"))
    });
    let restricted = rule(PODS, "validate: {podSecurity: {level: restricted, version: latest}}");
    let ports = pattern("{spec: {containers: [{=(ports): [{containerPort: '>1024'}]}]}}")
        .replace("{name: p}", "{name: ports}");
    let all: Vec<_> = labelled.chain([restricted, ports]).collect();
    let found = after_change(&all.join("\n---\n"), ">1024", ">=1024");
    assert_eq!([&found["old"]["allowed"], &found["new"]["allowed"]], [false, true]);
}

#[test]
fn what_the_search_did_not_see_is_said() {
    let never = rule(
        PODS,
        "preconditions: {all: [{key: a, operator: Equals, value: b}]}, validate: {deny: {}}",
    );
    sides(&never, &never)
        .kanon("compare old.yaml new.yaml --count 50")
        .expect(0, "OLD: p/r was reached by no request.");
    let calls = rule(
        PODS,
        "context: [{name: c, apiCall: {service: {url: 'https://service.invalid'}}}], validate: {deny: {conditions: {all: [{key: '{{c}}', operator: Equals, value: b}]}}}",
    );
    let output = sides(&calls, &calls).kanon("compare old.yaml new.yaml --count 50");
    output
        .expect(0, "a service call could not be looked up")
        .expect(0, "NEW: p/r gave only errors.");
}

#[test]
fn saved_inputs_are_valid_varied_and_repeatable() {
    let policy = pattern(
        "{spec: {containers: [{image: 'r.io/*', =(resources): {=(limits): {=(cpu): '<2'}}, =(args): ['!x']}]}}",
    );
    let folder = sides(&policy, &policy);
    let run = |seed| {
        folder
            .kanon(&format!(
                "compare old.yaml new.yaml --count 400 --save-inputs inputs --seed {seed}"
            ))
            .expect(0, "No difference");
        saved(&folder)
    };
    let lines = run(1);
    assert_eq!(lines.len(), 400);
    assert_eq!(lines, run(1));
    assert_ne!(lines, run(2));

    fn is_full(value: &Value) -> bool {
        match value {
            Value::Array(items) => !items.is_empty() && items.iter().all(is_full),
            Value::Object(map) => {
                map.values().all(is_full) && map.get("limits") != Some(&json!({}))
            }
            other => !other.is_null(),
        }
    }
    let mut images = BTreeSet::new();
    for line in &lines {
        let objects = ["object", "oldObject"].map(|it| &line["request"][it]);
        assert_eq!(
            line["namespaceLabels"]["kubernetes.io/metadata.name"],
            line["request"]["namespace"]
        );
        for object in objects.into_iter().filter(|it| !it.is_null()) {
            assert!(is_full(object), "{object}");
            let pods = ["/spec/jobTemplate/spec/template/spec", "/spec/template/spec", "/spec"];
            let containers = pods.iter().find_map(|it| object.pointer(it)).unwrap()["containers"]
                .as_array()
                .unwrap();
            let names: BTreeSet<_> =
                containers.iter().map(|it| it["name"].as_str().unwrap()).collect();
            assert_eq!(names.len(), containers.len());
            images.extend(containers.iter().map(|it| it["image"].as_str().unwrap()));
            let mut limits = containers.iter().filter_map(|it| it.pointer("/resources/limits/cpu"));
            assert!(
                limits.all(|it| expr::quantity::Quantity::parse(it.as_str().unwrap()).is_some())
            );
        }
    }
    assert!(images.contains("*") && images.contains("?"));
    let distinct = |pointer| {
        lines
            .iter()
            .map(|it| it.pointer(pointer).unwrap().to_string())
            .collect::<BTreeSet<_>>()
            .len()
    };
    assert_eq!(
        [distinct("/request/operation"), distinct("/old/allowed"), distinct("/request/kind")],
        [3, 2, 8]
    );
}

#[test]
fn a_pods_subresources_change_only_what_kubernetes_lets_them() {
    let policy = rule(
        "{any: [{resources: {kinds: [Pod, Pod/resize]}}]}",
        "validate: {pattern: {spec: {containers: [{resources: {limits: {cpu: '<1'}}}],
            =(ephemeralContainers): [{=(ports): [{hostPort: 1}], =(tty): false}]}}}",
    );
    let folder = sides(&policy, &policy);
    folder.kanon("compare old.yaml new.yaml --save-inputs inputs").expect(0, "No difference");
    let mut changed = BTreeSet::new();
    for input in saved(&folder) {
        let request = &input["request"];
        let [new, old] = [&request["object"]["spec"], &request["oldObject"]["spec"]];
        let debuggers = new["ephemeralContainers"].as_array().into_iter().flatten();
        assert!(debuggers.into_iter().all(|it| it["ports"].is_null()), "{request}");
        let subresource = request["subResource"].as_str().unwrap_or_default();
        for list in
            ["containers", "ephemeralContainers"].into_iter().filter(|it| new[it] != old[it])
        {
            changed.extend((!subresource.is_empty()).then(|| format!("{subresource} {list}")));
        }
    }
    assert_eq!(
        Vec::from_iter(changed),
        ["ephemeralcontainers ephemeralContainers", "resize containers"]
    );
}

#[test]
fn a_native_policy_judges_only_the_subresources_that_it_names() {
    let new = native("!has(object.spec.ephemeralContainers)", "validationActions: [Deny]")
        .replace("configmaps", "pods")
        .replace("[CREATE]", "[CREATE, UPDATE]");
    let old = rule(PODS, "validate: {allowExistingViolations: false, pattern: {spec: {X(ephemeralContainers): 'null'}}}")
        .replace("{name: p}", "{name: p, annotations: {pod-policies.kyverno.io/autogen-controllers: none}}");
    assert_eq!(difference(&old, &new)["request"]["resource"], "pods/ephemeralcontainers");
}

#[test]
fn bad_arguments_are_refused() {
    let folder = Folder::new();
    folder.kanon("compare policy.yaml resources.yaml").expect(1, "no policy in resources.yaml");
    folder.kanon("compare - -").expect(1, "only one argument can be -");
    folder.kanon("compare policy.yaml policy.yaml --operations PATCH").expect(1, "not CREATE");
    folder.kanon("compare policy.yaml policy.yaml --count 0").expect(1, "no request was tried");
    folder
        .kanon("compare policy.yaml policy.yaml --save-inputs policy.yaml")
        .expect(1, "holds something else");
    assert_eq!(fs::read_to_string(folder.0.path().join("policy.yaml")).unwrap(), crate::POLICY);
}
