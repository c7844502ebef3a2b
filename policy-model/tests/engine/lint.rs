//! What lint finds, and what it leaves alone.

use super::*;

const ALL_CONTAINERS: &str =
    "request.object.spec.[containers, initContainers, ephemeralContainers][]";

/// Each finding as `code: message; help`, less those about other containers.
fn lint(documents: &[Value]) -> Vec<String> {
    let mut linter = Linter::new(&NoLookups);
    let found = documents.iter().flat_map(|it| linter.check(it));
    let found = found.filter(|it| it.code != Code::MissedContainers);
    let line = |it: Diagnostic| {
        format!("{}: {}; {}", it.code.name(), it.message, it.help.unwrap_or_default())
    };
    found.map(line).collect()
}

#[track_caller]
fn assert_finds(documents: &[Value], code: &str, part: &str) {
    let found = lint(documents);
    let is_right = matches!(&*found, [only] if only.starts_with(code) && only.contains(part));
    assert!(is_right, "wanted {code} with {part:?} for {}, got {found:#?}", json!(documents));
}

fn denying(expression: &str) -> Value {
    let mut policy = document("validate: {deny: {conditions: [{operator: Equals, value: a}]}}");
    policy["spec"]["rules"][0]["validate"]["deny"]["conditions"][0]["key"] =
        json!(format!("{{{{ {expression} }}}}"));
    policy
}

fn cel(kind: &str, fields: Value) -> Value {
    let mut policy = json!({"apiVersion": "policies.kyverno.io/v1", "kind": kind, "metadata": {"name": "c"}, "spec": {
        "matchConstraints": {"resourceRules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["pods"]},
        ]},
    }});
    document::overlay(&mut policy, &json!({"spec": fields}));
    policy
}

fn validating(expression: &str) -> Value {
    let all = "object.spec.containers + object.spec.?initContainers.orValue([])";
    let fields = json!({"variables": [{"name": "all", "expression": all}], "validations": [{"expression": expression}]});
    cel("ValidatingPolicy", fields)
}

fn mutating(expression: &str) -> Value {
    let (sort, field) = match expression.starts_with('[') {
        true => ("JSONPatch", "jsonPatch"),
        false => ("ApplyConfiguration", "applyConfiguration"),
    };
    cel(
        "MutatingPolicy",
        json!({"mutations": [{"patchType": sort, field: {"expression": expression}}]}),
    )
}

#[test]
fn a_rule_that_does_other_than_it_says_is_found_with_the_nearest_name() {
    let each =
        |body: &str| format!("validate: {{foreach: [{{list: '{ALL_CONTAINERS}', {body}}}]}}");
    let kinds = |kinds: &str| {
        format!("match: {{resources: {{kinds: [{kinds}]}}}}, validate: {{deny: {{}}}}")
    };
    let rows = [
        ("validate: {pattern: {spec: {=(hostPid): false}}}".into(), "unknown-field", "`hostPID`"),
        ("validate: {anyPattern: [{spec: {contianers: [{name: a}]}}]}".into(), "unknown-field", "`containers`"),
        ("validate: {pattern: {labels: {a: b}}}".into(), "unknown-field", "`metadata.labels`"),
        (each("pattern: {imgae: a}"), "unknown-field", "`image`"),
        (each("elementScope: false, pattern: {image: a}"), "unknown-field", "of Pod"),
        (each("pattern: {name: '{{ element.nmae }}'}"), "unknown-field", "`name`"),
        ("validate: {pattern: {spec: {containers: {name: a}}}}".into(), "wrong-type", "is a list"),
        ("validate: {pattern: {spec: {hostPID: flase}}}".into(), "wrong-type", "`false`"),
        ("validate: {pattern: {metadata: {labels: {a: true}}}}".into(), "wrong-type", "quotes"),
        ("validate: {pattern: {spec: {x(hostPID): 'null'}}}".into(), "unknown-anchor", "`X(hostPID)`"),
        ("validate: {pattern: {spec: {=(hostPID: false}}}".into(), "unknown-anchor", "`=(hostPID)`"),
        ("validate: {pattern: {spec: {+(hostPID): false}}}".into(), "unknown-anchor", "no meaning here"),
        ("validate: {pattern: {spec: {priority: '=>5'}}}".into(), "unknown-operator", "`>=`"),
        ("validate: {deny: {conditions: [{key: '{{ request.name }}', operator: AnyInn}]}}".into(), "unknown-operator", "`AnyIn`"),
        ("validate: {deny: {}, message: '{{ requst.name }}'}".into(), "unknown-variable", "`request`"),
        (kinds("Pods"), "unknown-kind", "`Pod`"),
        (kinds("deployment"), "unknown-kind", "`Deployment`"),
        (kinds("app/v1/Deployment"), "unknown-kind", "\"apps\""),
        (kinds("networking.k8s.oi/v1/Ingress"), "unknown-kind", "\"networking.k8s.io\""),
        (kinds("apps/v2/Deployment"), "unknown-kind", "`apps/v1`"),
        (kinds("batch/v1beta1/CronJob"), "never-matches", "`batch/v1`"),
        (kinds("example.com/v1/Widget"), "no-schema", "Widget"),
        ("mutate: {patchStrategicMerge: {spec: {=(hostPID): false}}}".into(), "unknown-anchor", "+(key)"),
        ("mutate: {patchStrategicMerge: {spec: {hostPID: 'false'}}}".into(), "wrong-type", "a boolean"),
        ("mutate: {patchesJson6902: '[{op: add, path: /spec/hostPid, value: true}]'}".into(), "unknown-field", "`hostPID`"),
        ("mutate: {patchesJson6902: '[{op: add, path: /spec/os, value: {nmae: a}}]'}".into(), "unknown-field", "`name`"),
        ("mutate: {targets: [{apiVersion: v1, kind: ConfigMap}], patchStrategicMerge: {spec: {}}}".into(), "unknown-field", "of ConfigMap"),
        ("generate: {apiVersion: v1, kind: ConfigMap, name: a, namespace: a, data: {dtaa: {}}}".into(), "unknown-field", "`data`"),
        ("generate: {apiVersion: v1, kind: Configmap, name: a, namespace: a}".into(), "unknown-kind", "`ConfigMap`"),
        (
            "context: [{name: a, apiCall: {urlPath: /api/v1/pods, jmesPath: 'items[].spec.nodename'}}], validate: {deny: {}}".into(),
            "unknown-field",
            "`nodeName`",
        ),
        (
            "context: [{name: limits, configMap: {name: a}}], validate: {pattern: {kind: '{{ limist.data.a }}'}}".into(),
            "unknown-variable",
            "`limits`",
        ),
    ];
    for (rule, code, part) in rows {
        assert_finds(&[document(&rule)], code, part);
    }
}

#[test]
fn jmespath_is_checked_through_projections_and_calls() {
    for (expression, code, part, always_errs) in [
        ("request.objcet.spec", "unknown-field", "`object`", true),
        ("request.objcet.spec || ''", "unknown-field", "`object`", false),
        ("request.object.spec.containers[?nmae == 'a']", "unknown-field", "`name`", false),
        ("sort_by(request.object.spec.volumes, &nme)", "unknown-field", "`name`", false),
        ("images.containers.*.regsitry", "unknown-field", "`registry`", false),
        ("request.object.spec.containers.image", "wrong-type", "[].image", false),
        ("request.name > '2'", "wrong-type", "`to_number`", false),
        ("request.name || to_upper()", "wrong-arguments", "0 argument(s)", false),
        ("request.object.spec.hostPID == 'true'", "wrong-type", "always the same", false),
        ("to_upper(request.object.spec)", "wrong-type", "must be string", false),
        ("request.name || \"none\"", "unknown-variable", "'none'", false),
        ("lenght(request.name)", "unknown-function", "`length`", true),
        ("split(request.name)", "wrong-arguments", "split(string, string)", true),
        ("to_upper(`1`)", "wrong-arguments", "must be string", true),
        ("regex_match('(', request.name)", "wrong-arguments", "regular expression", true),
    ] {
        let policy = denying(expression);
        assert_finds(std::slice::from_ref(&policy), code, part);
        assert_eq!(
            Linter::new(&NoLookups).check(&policy)[0].always_errs,
            always_errs,
            "{expression}"
        );
    }
}

#[test]
fn cel_is_checked_through_variables_and_macros() {
    for (expression, code, part) in [
        ("!has(object.spec.hostPid)", "unknown-field", "`hostPID`"),
        (
            "variables.all.all(c, c.?securityContext.?privilegd.orValue(false))",
            "unknown-field",
            "`privileged`",
        ),
        ("variables.all.map(c, c.resources).all(r, 'limts' in r)", "unknown-field", "`limits`"),
        ("request.userInfo['usrname'] == 'a'", "unknown-field", "`username`"),
        ("namespaceObject.metadata.lables.size() > 0", "unknown-field", "`labels`"),
        (
            "resource.List('v1', 'pods', '').items.all(p, p.spec.hostPid)",
            "unknown-field",
            "`hostPID`",
        ),
        ("object.spec.hostPID == 'true'", "wrong-type", "a boolean"),
        ("object.spec.containers.image == 'a'", "wrong-type", "a list"),
        ("object.spec.hostname.all(c, true)", "wrong-type", "a string"),
        ("object.metadata.name", "wrong-type", "not a boolean"),
        ("object.metadata.name && true", "wrong-type", "for a boolean"),
        ("object.spec.hostPID.size() > 0", "wrong-type", "no size"),
        ("object.spec.priority + 'a' == 'b'", "wrong-type", "is added"),
        (
            "{'apiVersion': dyn('v1'), 'kind': dyn('Secrte'), 'metadata': {}} == {}",
            "unknown-kind",
            "`Secret`",
        ),
        ("objcet.spec.hostPID", "unknown-variable", "`object`"),
        ("variables.al.size() > 0", "unknown-variable", "`all`"),
        ("object.kind.startWith('a')", "unknown-function", "`startsWith`"),
        ("variables.all.exsits(c, true)", "unknown-function", "`exists`"),
        ("resource.Lsit('v1', 'pods', '') == 1", "unknown-function", "`resource.List`"),
        ("object.kind.startsWith()", "wrong-arguments", "startsWith"),
        ("resource.List('v1', 'secrets', '').items == []", "needs-permission", "list secrets"),
        ("true", "never-fails", "always true"),
    ] {
        assert_finds(&[validating(expression)], code, part);
    }
    assert_finds(
        &[mutating("Object{spec: Object.spec{hostPid: false}}")],
        "unknown-field",
        "`hostPID`",
    );
    assert_finds(
        &[mutating("Object{spec: Object.spec{hostPID: 'no'}}")],
        "wrong-type",
        "a boolean",
    );
    assert_finds(
        &[mutating("[JSONPatch{op: 'remove', path: '/spec/hostPid'}]")],
        "unknown-field",
        "`hostPID`",
    );
    for (expression, code, part) in [
        ("Object{spec: Object.spce{os: {'nmae': 'a'}}}", "unknown-field", "`name`"),
        ("[JSONPatch{op: 'add', path: '/spec/hostPID', value: 'no'}]", "wrong-type", "a boolean"),
        ("[JSONPatch{op: 'ad', path: '/spec/hostPID', value: true}]", "unknown-operator", "`add`"),
        (
            "Object{spec: Object.spec{hostname: object.spec.hostname + '-a'}}",
            "not-idempotent",
            "again",
        ),
    ] {
        assert_finds(&[mutating(expression)], code, part);
    }
    for (list, written, meant) in [
        ("resources", "pod", "`pods`"),
        ("apiGroups", "core", "\"\""),
        ("apiVersions", "v2", "`v1`"),
    ] {
        let mut policy = validating("object.kind == 'Pod'");
        policy["spec"]["matchConstraints"]["resourceRules"][0][list] = json!([written]);
        assert_finds(&[policy], "unknown-kind", meant);
    }
}

#[test]
fn assertion_trees_and_image_extractors_are_checked() {
    let tree = |spec: &str| format!("validate: {{assert: {{object: {{spec: {{{spec}}}}}}}}}");
    let extracting = |extractors: &str| {
        format!(
            "imageExtractors: {{{extractors}}}, verifyImages: [{{imageReferences: ['*'], mutateDigest: false}}]"
        )
    };
    let extractor = |fields: &str| extracting(&format!("Pod: [{{{fields}}}]"));
    for (rule, code, part) in [
        (tree("hostPid: false"), "unknown-field", "`hostPID`"),
        (tree("hostPID: 'false'"), "wrong-type", "a boolean"),
        (tree("(hostPid || `false`): false"), "unknown-field", "`hostPID`"),
        (tree("(lenght(volumes)): 0"), "unknown-function", "`length`"),
        (tree("~.containers: {imgae: a}"), "unknown-field", "`image`"),
        (tree("~.hostname: a"), "wrong-type", "no elements"),
        (tree("containers: {image: a}"), "wrong-type", "a list"),
        (tree("os: (nmae)"), "unknown-field", "`name`"),
        (tree("hostPID: \"('false')\""), "wrong-type", "not a string"),
        (tree("hostname: '{{ request.name }}'"), "no-effect", "taken for text"),
        (extracting("Deploymnet: [{path: /spec/image}]"), "unknown-kind", "`Deployment`"),
        (extracting("Job: [{path: /spec/tempalte/spec/hostname}]"), "unknown-field", "`template`"),
        (extractor("path: /metadata/annotations/*"), "unknown-field", "no wildcard"),
        (extractor("path: /spec/hostname, jmesPath: length(@)"), "wrong-type", "not a string"),
        (extracting("Pods: [{path: /spec/hostname}]"), "unknown-kind", "`Pod`"),
        (extracting("Task: [{path: /spec/image}]"), "no-effect", "no kind `Task`"),
        (extractor("path: /spec/contianers/*/image"), "unknown-field", "`containers`"),
        (extractor("path: /spec/containers/image"), "wrong-type", "a list"),
        (extractor("path: /spec/containers/*/env"), "wrong-type", "not a string"),
        (extractor("path: /spec/containers/*, value: imgae"), "unknown-field", "`image`"),
        (extractor("path: /spec/containers/*/image, key: nmae"), "unknown-field", "`name`"),
        (extractor("path: /spec/hostname, jmesPath: to_lowr(@)"), "unknown-function", "`to_lower`"),
    ] {
        assert_finds(&[document(&rule)], code, part);
    }
    for rule in [
        tree("~.containers: {(length(image)): 1}, ~.nodeSelector: a, hostPID: false"),
        extractor("path: /spec/containers/*/env/*, value: value, key: name"),
        extractor("path: /metadata/annotations/image, jmesPath: to_lower(@)"),
        extracting("Deployment: [{path: /spec/template/spec/containers/*/image}]"),
    ] {
        assert_eq!(lint(&[document(&rule)]), [""; 0], "{rule}");
    }
}

#[test]
fn an_extractor_for_a_kind_without_a_schema_is_checked_by_its_name_alone() {
    let errors = |kinds: &str, key: &str| {
        let mut found = lint(&[document(&format!(
            "match: {{resources: {{kinds: [{kinds}]}}}}, imageExtractors: {{{key}: [{{path: /spec/run/image}}]}}, verifyImages: [{{imageReferences: ['*'], mutateDigest: false}}]"
        ))]);
        found.retain(|it| !it.starts_with("no-schema"));
        found.concat()
    };
    assert_eq!(errors("serving.knative.dev/v1/Service, v1/Service", "Service"), "");
    assert_eq!(errors("Pod, 'tekton.dev/v1/T*'", "Task"), "");
    assert!(errors("Pod, tekton.dev/v1/Task", "Pod").starts_with("unknown-field"));
    assert!(errors("tekton.dev/v1/Task", "Tsak").ends_with("did you mean `Task`?"));
}

fn templated(value: &str) -> Value {
    let template = json!({"interpolate": "cel", "value": value});
    cel("GeneratingPolicy", json!({"generate": [{"template": template}]}))
}

#[test]
fn a_finding_in_spelt_out_data_lies_where_its_key_is_and_not_at_a_namesake() {
    const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";
    for marked in [
        format!("{MAP}data: {{»name: 1}}"),
        format!("# dtaa\n{MAP}»dtaa: {{}}"),
        format!("---\n{MAP}data: {{a: b}}\n---\n---\n(( object ))\n---\n{MAP}data: {{»a: 1}}"),
        format!("{MAP}data:\n  é: ((\ntrue ? 'a: é' : 'a'\n))\n  c: \"\\(( a\"\n  »a: 1"),
        format!("{MAP}data: {{a: Configmap}}\n---\napiVersion: v1\nkind: »Configmap"),
        format!("{MAP}---\n»apiVersion: v1\nknid: ConfigMap"),
        "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Pod, spec: {}}\n- {apiVersion: v1, kind: Secret, »spec: {}}".into(),
    ] {
        assert_error_at(&marked, templated);
    }
    for value in [
        "  - name: a\n  - »name: 1",
        "  - {name: a, env: [{name: a}]}\n  - {name: a, env: [{name: a}, {»name: 1}]}",
    ] {
        assert_error_at(
            &format!("- op: add\n  path: /spec/containers\n  value:\n{value}"),
            patching,
        );
    }
}

fn patching(operations: &str) -> Value {
    document(&format!("mutate: {{patchesJson6902: {}}}", json!(operations)))
}

/// The one error of the policy around a text is at the word that follows `»`.
#[track_caller]
fn assert_error_at(marked: &str, policy: fn(&str) -> Value) {
    let source = marked.replace('»', "");
    let mut found = Linter::new(&NoLookups).check(&policy(&source));
    found.retain(|it| it.code.severity() == Code::WrongType.severity());
    let [Diagnostic { part: Part::Word { text, skipped }, .. }] = &*found else {
        panic!("{marked}: {found:#?}");
    };
    let at = source.match_indices(text.as_str()).nth(*skipped).map(|(at, _)| at);
    assert_eq!(at, marked.find('»'), "{marked}: {found:#?}");
}

#[test]
fn text_that_only_looks_like_a_variable_is_still_a_string() {
    for policy in [
        patching("[{op: add, path: /spec/containers/0/args, value: 'echo $(HOME)'}]"),
        mutating("[JSONPatch{op: 'add', path: '/spec/containers/0/args', value: '{{ a }}'}]"),
        templated("{apiVersion: v1, kind: ConfigMap, immutable: '{{ a }}'}"),
    ] {
        let found = lint(&[policy]).concat();
        assert!(found.contains("and not a string"), "{found}");
    }
}

#[test]
fn only_the_first_objects_of_a_template_are_checked() {
    let errors = |sound: usize| {
        let items = "- {apiVersion: v1, kind: Secret}\n".repeat(sound);
        let typo = "- {apiVersion: v1, kind: Secret, dtaa: {}}";
        lint(&[templated(&format!("apiVersion: v1\nkind: List\nitems:\n{items}{typo}"))]).len()
    };
    assert_eq!([errors(199), errors(200)], [1, 0]);
}

#[test]
fn a_placeholder_for_the_group_leaves_a_kind_open() {
    for kind in ["Service", "Rule"] {
        let value =
            format!("apiVersion: (( object.apiVersion ))\nkind: {kind}\nspec: {{template: {{}}}}");
        assert_eq!(lint(&[templated(&value)]), [""; 0], "{kind}");
    }
}

#[test]
fn a_yaml_template_is_checked_with_its_placeholders() {
    let generating = |kind: &str, rest: &str| {
        templated(&format!(
            "apiVersion: v1\nkind: {kind}\nmetadata: {{name: a, namespace: a}}\n{rest}"
        ))
    };
    for (kind, rest, code, part, word, skipped) in [
        ("Configmap", "", "unknown-kind", "`ConfigMap`", "Configmap", 0),
        ("ConfigMap", "dtaa: {}", "unknown-field", "`data`", "dtaa", 0),
        ("ConfigMap", "immutable: 'true'", "wrong-type", "a boolean", "immutable", 0),
        (
            "ConfigMap",
            "data: {nmae: '(( object.metadata.nmae ))'}",
            "unknown-field",
            "`name`",
            "nmae",
            1,
        ),
    ] {
        let policy = generating(kind, rest);
        assert_finds(std::slice::from_ref(&policy), code, part);
        let found = Linter::new(&NoLookups).check(&policy).remove(0);
        assert_eq!(found.field(), "spec.generate[0].template.value");
        assert_eq!(found.part, Part::Word { text: word.into(), skipped });
    }
    for (kind, rest) in [
        ("ConfigMap", "immutable: (( object.spec.hostPID ))\n# (( object.spce ))"),
        ("ConfigMap", "data: {a: '{{ upper(b) }}', '{{ c }}': d}"),
        ("(( object.kind ))", "spec: {}"),
    ] {
        assert_eq!(lint(&[generating(kind, rest)]), [""; 0], "{rest}");
    }
}

#[test]
fn braces_that_stay_text_in_a_patch_are_no_variables() {
    let escaped = r#"mutate: {patchesJson6902: '[{op: add, path: /spec/hostname, value: "\{{ upper(b) }}"}]'}"#;
    let in_cel = "[JSONPatch{op: 'add', path: '/metadata/annotations', value: {'{{ a }}': '{{ upper(b) }}'}}]";
    for policy in [document(escaped), mutating(in_cel)] {
        assert_eq!(lint(&[policy]), [""; 0]);
    }
}

#[test]
fn what_is_likely_not_meant_draws_a_warning() {
    for (rule, code, part) in [
        (
            "match: {resources: {kinds: [Pod, Job]}}, validate: {pattern: {spec: {=(hostPID): false}}}",
            "never-fails",
            "every Job",
        ),
        (
            "validate: {foreach: [{list: '{{ request.object.spec.volumes }}', deny: {}}]}",
            "never-matches",
            "without {{ }}",
        ),
        (
            "exclude: {resources: {namespaces: ['*']}}, validate: {deny: {}}",
            "never-matches",
            "excludes every",
        ),
        (
            "match: {resources: {kinds: [Pod], operations: [CREATE]}}, validate: {deny: {}}, preconditions: [{key: '{{ request.operation }}', operator: Equals, value: DELETE}]",
            "never-matches",
            "this operation",
        ),
        (
            "validate: {deny: {conditions: [{key: request.name, operator: NotEquals, value: a}]}}",
            "no-effect",
            "{{ }}",
        ),
        (
            "mutate: {patchesJson6902: '[{op: add, path: /spec/hostname, value: \"a{{ request.object.spec.hostname }}\"}]'}",
            "not-idempotent",
            "again",
        ),
        (
            "generate: {apiVersion: v1, kind: Secret, name: a, namespace: a, clone: {name: b, namespace: b}}",
            "needs-permission",
            "get secrets",
        ),
        (
            "match: {all: [{resources: {kinds: [Pod]}}, {resources: {kinds: [Job]}}]}, validate: {deny: {}}",
            "never-matches",
            "`any`",
        ),
        (
            "exclude: {any: [{resources: {kinds: [Pod]}}]}, validate: {deny: {}}",
            "never-matches",
            "excludes every",
        ),
        (
            "match: {resources: {kinds: [Node], namespaces: [a]}}, validate: {deny: {}}",
            "never-matches",
            "no namespace",
        ),
        (
            "match: {resources: {kinds: [Pod], operations: [CONNECT]}}, validate: {deny: {}}",
            "never-matches",
            "CONNECT",
        ),
        (
            "preconditions: [{key: request.name, operator: Equals, value: a}], validate: {deny: {}}",
            "never-matches",
            "{{ }}",
        ),
        (
            "validate: {deny: {conditions: {any: [{key: request.name, operator: Equals, value: a}]}}}",
            "never-fails",
            "{{ }}",
        ),
        ("validate: {pattern: {spec: {(hostPID): false}}}", "never-fails", "demands nothing"),
        (
            "validate: {anyPattern: [{spec: {hostPID: false}}, {spec: {=(os): '*'}}]}",
            "never-fails",
            "demands nothing",
        ),
        (
            "mutate: {patchesJson6902: '[{op: add, path: /spec/volumes/-, value: {name: a}}]'}",
            "not-idempotent",
            "adds another",
        ),
        (
            "mutate: {patchStrategicMerge: {spec: {hostname: 'a-{{ request.object.spec.hostname }}'}}}",
            "not-idempotent",
            "again",
        ),
        (
            "context: [{name: a, apiCall: {urlPath: '/api/v1/nodes/{{ request.name }}'}}], validate: {deny: {}}",
            "needs-permission",
            "get nodes",
        ),
    ] {
        assert_finds(&[document(rule)], code, part);
    }
    let appending = mutating("[JSONPatch{op: 'add', path: '/spec/volumes/-', value: {}}]");
    assert_finds(&[appending], "not-idempotent", "adds another");
}

#[test]
fn a_pod_rule_is_told_which_containers_it_leaves_out() {
    let missed = |policy: Value| {
        let found = Linter::new(&NoLookups).check(&policy);
        found
            .into_iter()
            .map(|it| it.message.rsplit("not ").next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    let pattern = |spec: &str| document(&format!("validate: {{pattern: {{spec: {{{spec}}}}}}}"));
    assert_eq!(
        missed(pattern("containers: [{image: a}]")),
        ["initContainers or ephemeralContainers"]
    );
    assert_eq!(
        missed(pattern("containers: [{resources: {limits: {cpu: '?*'}}}]")),
        ["initContainers"]
    );
    assert_eq!(missed(validating("variables.all.all(c, c.image == 'a')")), ["ephemeralContainers"]);
    assert!(missed(pattern("containers: [{livenessProbe: {periodSeconds: '>0'}}]")).is_empty());
    let none_of = "!object.spec.containers.exists(c, c.tty)";
    assert_eq!(
        missed(cel("ValidatingPolicy", json!({"validations": [{"expression": none_of}]}))).len(),
        1
    );
    assert!(missed(pattern("^(containers): [{image: a}]")).is_empty());
}

#[test]
fn two_mutations_conflict_only_if_they_surely_meet() {
    let setting = |name: &str, fields: &str, value: &str| {
        let mut policy =
            document(&format!("{fields} mutate: {{patchStrategicMerge: {{spec: {{{value}}}}}}}"));
        policy["metadata"]["name"] = json!(name);
        policy
    };
    let first = || setting("first", "", "hostname: a");
    assert_finds(&[first(), setting("p", "", "hostname: b")], "conflicting", "first/r to \"a\"");
    assert_finds(
        &[first(), mutating("Object{spec: Object.spec{hostname: 'b'}}")],
        "conflicting",
        "spec.hostname",
    );
    let within =
        |namespace| format!("match: {{resources: {{kinds: [Pod], namespaces: [{namespace}]}}}},");
    for pair in [
        [first(), setting("p", "", "hostname: a")],
        [first(), setting("p", "", "+(hostname): b")],
        [first(), setting("p", "", "(hostPID): true, hostname: b")],
        [setting("first", &within("a"), "hostname: a"), setting("p", &within("b"), "hostname: b")],
    ] {
        assert_eq!(lint(&pair), [""; 0]);
    }
}

#[test]
fn an_exception_is_held_against_the_policies_before_it() {
    let exception = |group: &str, spec: Value| json!({"apiVersion": group, "kind": "PolicyException", "metadata": {"name": "e"}, "spec": spec});
    let for_rule = |policy, rule| {
        exception(
            "kyverno.io/v2",
            json!({"exceptions": [{"policyName": policy, "ruleNames": [rule]}], "match": {}}),
        )
    };
    let for_policy = |kind| {
        exception("policies.kyverno.io/v1", json!({"policyRefs": [{"kind": kind, "name": "c"}]}))
    };
    let with = |exception| [denying("request.name"), validating("object.kind == 'a'"), exception];
    assert_eq!(lint(&with(for_rule("p", "autogen-r"))), [""; 0]);
    assert_eq!(lint(&with(for_policy("ValidatingPolicy"))), [""; 0]);
    assert_finds(&with(for_rule("p", "autogen_r")), "unknown-rule", "`autogen-r`");
    assert_finds(&with(for_rule("P", "r")), "unknown-rule", "`p`");
    assert_finds(&with(for_policy("MutatingPolicy")), "unknown-rule", "`ValidatingPolicy`");
}

#[test]
fn sound_policies_draw_nothing() {
    let policies = [
        denying("request.object.spec.securityContext.runAsUser || `0`"),
        denying("(request.object.metadata.labels || `{}`).anything"),
        denying("request.oldObject == null"),
        document(
            "context: [{name: a, apiCall: {urlPath: /api/v1/namespaces/a/status, jmesPath: status.phase}}], validate: {deny: {}}",
        ),
        document(
            "mutate: {patchesJson6902: '[{op: add, path: /spec/volumes, value: []}, {op: add, path: /spec/volumes/-, value: {}}]'}",
        ),
        denying("request.object.spec.containers[{{ length(request.name) }}].name"),
        document(
            "match: {resources: {kinds: [Pod, Deployment]}}, validate: {pattern: {spec: {=(replicas): '>1', =(hostPID): 'false'}}}",
        ),
        document("match: {resources: {kinds: ['*']}}, validate: {pattern: {anything: a}}"),
        document(
            "validate: {message: '{{ element.name }}', foreach: [{list: request.object.spec.volumes, deny: {}}]}",
        ),
        document("mutate: {patchStrategicMerge: {spec: {volumes: [{name: a, $patch: delete}]}}}"),
        validating("object.metadata.labels.all(key, key.startsWith('a'))"),
        validating("object.spec.containers.all(at, c, c.name != string(at))"),
    ];
    policies
        .into_iter()
        .for_each(|policy| assert_eq!(lint(std::slice::from_ref(&policy)), [""; 0], "{policy}"));
}

#[test]
fn every_fault_of_a_policy_is_found_at_once() {
    let mut policy = validating("objcet.a");
    policy["spec"]["validations"]
        .as_array_mut()
        .unwrap()
        .extend([json!({"expression": "1 +"}), json!({"expression": "object.sepc"})]);
    let mut codes: Vec<_> =
        lint(&[policy]).iter().map(|it| it.split(':').next().unwrap().to_owned()).collect();
    codes.sort();
    assert_eq!(codes, ["invalid", "unknown-field", "unknown-variable"]);
}

#[test]
fn an_annotation_silences_a_code_unless_the_policy_would_be_refused() {
    let allowing = |mut policy: Value, codes: &str| {
        policy["metadata"]["annotations"] = json!({Linter::ANNOTATION: codes});
        [policy]
    };
    let misspelt = || denying("request.object.sepc");
    assert_eq!(lint(&allowing(misspelt(), "never-fails, unknown-field")), [""; 0]);
    assert_finds(&allowing(misspelt(), "wrong-type"), "unknown-field", "`spec`");
    assert_finds(
        &allowing(denying("request.name"), "unknown-feild"),
        "no-effect",
        "`unknown-field`",
    );
    assert_finds(
        &allowing(denying("requst.name"), "unknown-variable"),
        "unknown-variable",
        "`request`",
    );
}

#[test]
fn a_context_entry_is_fatal_only_if_its_error_would_reach_the_rule() {
    for (fields, read, always_errs) in
        [("", "sizes", true), (", default: 1", "sizes", false), ("", "request.name", false)]
    {
        let policy = document(&format!(
            "context: [{{name: sizes, variable: {{jmesPath: 'lenght(request)'{fields}}}}}], validate: {{pattern: {{kind: '{{{{ {read} }}}}'}}}}"
        ));
        assert_eq!(Linter::new(&NoLookups).check(&policy)[0].always_errs, always_errs, "{policy}");
    }
}

#[test]
fn the_findings_of_a_large_policy_are_bounded() {
    let mut patches = document("mutate: {}");
    let operation = json!({"op": "add", "path": "/spec/volumes/-", "value": {"nmae": "a"}});
    patches["spec"]["rules"][0]["mutate"]["patchesJson6902"] =
        json!(vec![operation; 5000]).to_string().into();
    let mut keys = document("validate: {}");
    let faults: Value = (0..500).map(|it| (format!("x({it})"), 1)).collect();
    keys["spec"]["rules"][0]["validate"]["pattern"] =
        json!({"a".repeat(100_000): faults, "spec": faults});
    for policy in [patches, keys] {
        let found = Linter::new(&NoLookups).check(&policy);
        assert!(found.len() >= 200 && format!("{found:?}").len() < 1 << 20, "{}", found.len());
    }
}

#[test]
fn the_manual_has_every_code() {
    let page = include_str!("../../../docs/lint.md");
    let absent = Code::ALL.iter().filter(|it| !page.contains(&format!("| `{}` |", it.name())));
    assert_eq!(absent.collect::<Vec<_>>(), [&Code::Invalid; 0]);
}
