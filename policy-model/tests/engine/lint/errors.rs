//! The names and types that lint finds wrong.

use super::*;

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
