//! Which mutations keep a rule from having a native twin.

use super::*;

const PODS: &str = "matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}]}";

fn cel(kind: &str, fields: &str) -> Value {
    parse(&format!(
        "{{apiVersion: policies.kyverno.io/v1, kind: {kind}, metadata: {{name: c}}, spec: {{{PODS}, {fields}}}}}"
    ))
}

fn twin(validating: &Value, mutating: &Value) -> Result<Twin, NoTwin> {
    let set = set(validating);
    let drafts = Draft::all(&set.policies()[0], validating.clone(), &[], true, &NoLookups);
    let writes = Writes::of(&Policy::compile(mutating).unwrap(), || mutating.clone());
    let around = Surroundings {
        writes: &Vec::from_iter(&writes),
        exclusions: &Exclusions::default(),
        lookups: &NoLookups,
    };
    drafts[0].finish(&set.rules().collect::<Vec<_>>(), &around)
}

/// Each by the name of what it reads.
fn readers() -> Vec<(&'static str, Value)> {
    let reader = |expression: &str| {
        let all = "[{name: all, expression: 'object.spec.containers + object.spec.?ephemeralContainers.orValue([])'}]";
        cel(
            "ValidatingPolicy",
            &format!("variables: {all}, validations: [expression: {expression:?}]"),
        )
    };
    vec![
        ("team", reader("object.metadata.?labels.team.hasValue()")),
        ("image", reader("variables.all.all(c, c.image.contains('@'))")),
        ("user", reader("variables.all.all(c, c.?securityContext.runAsUser.orValue(0) > 0)")),
        ("zone", reader("namespaceObject.metadata.labels['zone'] == 'a'")),
    ]
}

#[test]
fn a_twin_is_lost_to_just_the_mutations_that_may_write_what_it_reads() {
    let merge = |patch: &str| document(&format!("mutate: {{patchStrategicMerge: {patch}}}"));
    let of_kind = |kind: &str, patch: &str| {
        document(&format!(
            "match: {{resources: {{kinds: [{kind}]}}}}, mutate: {{patchStrategicMerge: {patch}}}"
        ))
    };
    let patch = |path: &str| {
        document(&format!(
            "mutate: {{patchesJson6902: \"[{{op: add, path: '{path}', value: a}}]\"}}"
        ))
    };
    let each = |element: &str| {
        document(&format!(
            "mutate: {{foreach: [{{list: request.object.spec.containers, patchStrategicMerge: {{spec: {{containers: [{element}]}}}}}}]}}"
        ))
    };
    let apply = |it: &str| {
        cel(
            "MutatingPolicy",
            &format!(
                "mutations: [{{patchType: ApplyConfiguration, applyConfiguration: {{expression: {it:?}}}}}]"
            ),
        )
    };
    let cel_patch = |it: &str| {
        cel(
            "MutatingPolicy",
            &format!("mutations: [{{patchType: JSONPatch, jsonPatch: {{expression: {it:?}}}}}]"),
        )
    };
    let images = |more: &str| {
        document(&format!(
            "verifyImages: [{{imageReferences: ['*'], failureAction: Enforce{more}}}]"
        ))
    };
    let cases = [
        (merge("{metadata: {labels: {+(team): a}}}"), "team"),
        (merge("{metadata: {labels: {other: a}}}"), ""),
        (merge("{metadata: {labels: {'{{request.name}}': a}}}"), "team"),
        (merge("{metadata: '{{request.object.spec}}'}"), "team"),
        (merge("{spec: {containers: [{(image): '*:latest', imagePullPolicy: Always}]}}"), ""),
        (merge("{spec: {containers: [{(name): '*', securityContext: {runAsUser: 1}}]}}"), "user"),
        (merge("{spec: {containers: [{name: sidecar, tty: true}]}}"), "image user"),
        (merge("{spec: {$patch: replace}}"), "image user"),
        (each("{name: '{{ element.name }}', image: a}"), "image"),
        (of_kind("ConfigMap", "{metadata: {labels: {team: a}}}"), ""),
        (of_kind("Namespace", "{metadata: {labels: {zone: a, team: a}}}"), "zone"),
        (of_kind("StatefulSet", "{spec: {template: {metadata: {labels: {team: a}}}}}"), "team"),
        (
            of_kind("ReplicationController", "{spec: {template: {metadata: {labels: {team: a}}}}}"),
            "team",
        ),
        (of_kind("'*'", "{metadata: {labels: {zone: a}}}"), "zone"),
        (patch("/spec/containers/0/image"), "image"),
        (patch("/spec/containers/{{request.name}}/tty"), ""),
        (patch("/spec/containers/-"), "image user"),
        (patch("/metadata/labels/{{request.name}}"), "team"),
        (apply("Object{metadata: Object.metadata{labels: {'other': 'a'}}}"), ""),
        (
            apply("true ? Object{} : Object{metadata: Object.metadata{labels: {'team': 'a'}}}"),
            "team",
        ),
        (
            apply(
                "Object{spec: Object.spec{containers: object.spec.containers.map(c, Object.spec.containers{name: c.name, image: 'a'})}}",
            ),
            "image",
        ),
        (apply("object.spec"), "team image user"),
        (
            cel_patch(
                "[JSONPatch{op: 'add', path: '/metadata/labels/' + jsonpatch.escapeKey('a/b'), value: 'a'}]",
            ),
            "",
        ),
        (
            cel_patch(
                "[1].map(i, JSONPatch{op: 'add', path: '/spec/containers/' + string(i) + '/image', value: 'a'})",
            ),
            "image",
        ),
        (
            cel_patch(
                "[JSONPatch{op: 'move', path: '/spec/hostname', from: '/metadata/labels/team'}]",
            ),
            "team",
        ),
        (cel_patch("object.spec.patches"), "team image user"),
        (images(""), "image"),
        (images(", mutateDigest: false"), ""),
    ];
    let readers = readers();
    for (mutating, expected) in cases {
        let is_lost = |reader: &Value| match twin(reader, &mutating) {
            Err(NoTwin::Mutated(..)) => true,
            other => other.map(|_| false).unwrap(),
        };
        let lost: Vec<_> = readers.iter().filter(|it| is_lost(&it.1)).map(|it| it.0).collect();
        assert_eq!(lost.join(" "), expected, "{mutating}");
    }
}

#[test]
fn a_converted_rule_reads_only_what_it_checks() {
    let pinning = document("verifyImages: [{imageReferences: ['*'], failureAction: Enforce}]");
    let each = |pattern: &str| {
        format!(
            "foreach: [{{list: 'request.object.spec.[containers, initContainers][]', pattern: {pattern}}}]"
        )
    };
    for (check, is_kept) in [
        ("podSecurity: {level: restricted, version: latest}".into(), true),
        (
            "pattern: {spec: {=(initContainers): [{tty: false}], containers: [{name: '?*'}]}}"
                .into(),
            true,
        ),
        (each("{tty: false}"), true),
        ("pattern: {spec: {containers: [{image: '*@*'}]}}".into(), false),
        (each("{image: '*@*'}"), false),
    ] {
        let twin =
            twin(&document(&format!("validate: {{failureAction: Enforce, {check}}}")), &pinning);
        let is_right =
            if is_kept { twin.is_ok() } else { matches!(twin, Err(NoTwin::Mutated(..))) };
        assert!(is_right, "{check}: {twin:?}");
    }
}

#[test]
fn a_tenants_mutation_takes_only_its_own_namespace_from_a_twin() {
    let mut mutating = document("mutate: {patchStrategicMerge: {metadata: {labels: {team: a}}}}");
    mutating["kind"] = json!("Policy");
    mutating["metadata"]["namespace"] = json!("shop");
    let readers = readers();
    assert_eq!(twin(&readers[0].1, &mutating).unwrap().left_out, ["shop"]);
    assert!(twin(&readers[1].1, &mutating).unwrap().left_out.is_empty());
}

#[test]
fn a_mutation_writes_what_kubernetes_takes_from_it_too() {
    let rule = |kind: &str, body: String| {
        document(&format!("match: {{resources: {{kinds: [{kind}]}}}}, {body}"))
    };
    let resources = |it| format!("{{spec: {{containers: [{{resources: {it}}}]}}}}");
    let ttl = "{spec: {ttlSecondsAfterFinished: 60}}";
    let class = "{spec: {storageClassName: a}}";
    for (judged, pattern, mutated, patch, is_lost) in [
        (
            "Pod",
            &*resources("{requests: {memory: 1}}"),
            "Pod",
            &*resources("{limits: {memory: 1}}"),
            true,
        ),
        (
            "Pod",
            &resources("{requests: {cpu: 1}}"),
            "Pod",
            &resources("{limits: {memory: 1}}"),
            false,
        ),
        ("Pod", "{spec: {priority: 1}}", "Pod", "{spec: {priorityClassName: a}}", true),
        ("Secret", "{data: {k: a}}", "Secret", "{stringData: {k: a}}", true),
        ("Secret", "{data: {k: a}}", "Secret", "{stringData: {other: a}}", false),
        ("Job", ttl, "CronJob", &format!("{{spec: {{jobTemplate: {ttl}}}}}"), true),
        ("Job", ttl, "CronJob", "{spec: {suspend: true}}", false),
        (
            "PersistentVolumeClaim",
            class,
            "StatefulSet",
            &format!("{{spec: {{volumeClaimTemplates: [{class}]}}}}"),
            true,
        ),
        (
            "PersistentVolumeClaim",
            class,
            "Deployment",
            "{spec: {template: {spec: {volumes: [{name: a}]}}}}",
            true,
        ),
    ] {
        let validating =
            rule(judged, format!("validate: {{failureAction: Enforce, pattern: {pattern}}}"));
        let mutating = rule(mutated, format!("mutate: {{patchStrategicMerge: {patch}}}"));
        let lost = twin(&validating, &mutating).err().map(|it| it.to_string());
        assert_eq!(lost.is_some_and(|it| it.contains("writes")), is_lost, "{pattern} {patch}");
    }
}
