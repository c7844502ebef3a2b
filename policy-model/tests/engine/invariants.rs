//! Seeded properties over generated policies and Pods: what never turns a denial into an admission.

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use super::*;

/// What policies compare with. None has a `q`, the letter that a mark is compared with.
const WORDS: &[&str] = &["ALL", "web", "reg/a"];
const MARKS: &[&str] = &["*", "?", "\"", "'", "{{ request.name }}", "{{", "}}", "\", \"", "' || '"];
const OPERATORS: &[&str] = &["Equals", "NotEquals", "AnyIn", "AllIn", "AnyNotIn", "AllNotIn"];

/// A word, maybe with a `§` in it, which stands for a mark or a letter.
fn text() -> impl Strategy<Value = String> {
    (select(WORDS), 0..5usize, 0..4usize).prop_map(|(word, form, at)| match form {
        0 => "§".into(),
        1 => format!("{}§{}", &word[..at.min(2)], &word[at.min(2) + 1..]),
        2 => format!("{word}§"),
        _ => word.into(),
    })
}

fn pod() -> impl Strategy<Value = Value> {
    let container = (text(), vec(text(), 0..3), proptest::option::of(0..3u8));
    (text(), vec(container, 1..4)).prop_map(|(note, containers)| {
        let containers = containers.into_iter().enumerate().map(|(at, (dir, args, limit))| {
            let mut container = json!({"name": format!("c{at}"), "image": "a:1", "workingDir": dir, "args": args});
            limit.into_iter().for_each(|it| container["limit"] = it.into());
            container
        });
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "namespace": "shop", "annotations": {"note": note}},
            "spec": {"containers": containers.collect::<Vec<_>>()}})
    })
}

fn condition(variables: &'static [&'static str]) -> impl Strategy<Value = Value> {
    let constant = prop_oneof![
        select(WORDS).prop_map(Value::from),
        select(WORDS).prop_map(|it| format!("{it}*").into()),
        vec(select(WORDS), 1..3).prop_map(Value::from),
    ];
    let variable = || select(variables).prop_map(|it| json!(format!("{{{{ {it} }}}}")));
    (variable(), select(OPERATORS), constant, any::<bool>()).prop_map(|(a, operator, b, turned)| {
        // A key is no pattern, so a `*` in it would rightly equal one in the request.
        let (key, value) = if turned && !b.to_string().contains('*') { (b, a) } else { (a, b) };
        json!({"key": key, "operator": operator, "value": value})
    })
}

fn conditions(variables: &'static [&'static str]) -> impl Strategy<Value = Value> {
    (select(&["any", "all"][..]), vec(condition(variables), 1..3))
        .prop_map(|(join, all)| json!({join: all}))
}

/// A policy that enforces, and that indexes no list.
fn policy() -> impl Strategy<Value = Value> {
    const NOTE: &str = "request.object.metadata.annotations.note";
    const OF_POD: &[&str] = &[
        NOTE,
        "request.object.spec.containers[].workingDir",
        "request.object.spec.containers[].args[]",
    ];
    const OF_ELEMENT: &[&str] = &[NOTE, "element.workingDir", "element.args", "element.limit"];
    let scalar = || {
        select(
            &[
                "web",
                "ALL | web",
                "!web",
                "reg/*",
                "{{ request.object.metadata.annotations.note }}x",
            ][..],
        )
    };
    let element = || {
        prop_oneof![
            scalar().prop_map(|it| json!({"workingDir": it})),
            scalar().prop_map(|it| json!({"args": [it]})),
            scalar().prop_map(|it| json!({"(workingDir)": it, "limit": "<2"})),
        ]
    };
    let pattern = || {
        (select(&["containers", "^(containers)"][..]), element())
            .prop_map(|(key, it)| json!({"spec": {key: [it]}}))
    };
    let each = |fields: Value| {
        let mut entry = json!({"list": "request.object.spec.containers"});
        json_patch::merge(&mut entry, &fields);
        json!({"foreach": [entry]})
    };
    let check = prop_oneof![
        pattern().prop_map(|it| json!({"pattern": it})),
        vec(pattern(), 2).prop_map(|it| json!({"anyPattern": it})),
        conditions(OF_POD).prop_map(|it| json!({"deny": {"conditions": it}})),
        conditions(OF_ELEMENT).prop_map(move |it| each(json!({"deny": {"conditions": it}}))),
        (conditions(OF_ELEMENT), element())
            .prop_map(move |(gate, it)| each(json!({"preconditions": gate, "pattern": it}))),
    ];
    let classic =
        (check, proptest::option::weighted(0.3, conditions(OF_POD))).prop_map(|(check, gate)| {
            let mut policy = document("validate: {failureAction: Enforce}");
            json_patch::merge(
                &mut policy["spec"]["rules"][0],
                &json!({"validate": check, "preconditions": gate}),
            );
            policy
        });
    let test = select(
        &["c.limit < 2", "'ALL' in c.args", "c.workingDir != 'web'", "c.?limit.orValue(0) == 0"][..],
    );
    let cel = (select(&["all", "exists", "exists_one"][..]), test).prop_map(|(how, test)| {
        cel_policy(&format!(
            "validations: [{{expression: \"object.spec.containers.{how}(c, {test})\"}}]"
        ))
    });
    prop_oneof![4 => classic, 1 => cel]
}

/// A policy that changes nothing that the others read, or that is broken.
fn bystander() -> impl Strategy<Value = Value> {
    let rule = select(
        &[
            "validate: {failureAction: Audit, deny: {}}",
            "validate: {failureAction: Enforce, pattern: {kind: Pod}}",
            "validate: {failureAction: Enforce, deny: {conditions: {all: [{key: '{{ a.[ }}', operator: Equals, value: 1}]}}}",
            "validate: {failureAction: Enforce, deny: {conditions: {all: [{key: '{{ request.object.no.such }}', operator: Equals, value: 1}]}}}",
            "mutate: {patchStrategicMerge: {metadata: {labels: {other: x}}}}",
            "mutate: {patchesJson6902: '[{op: replace, path: /no/such, value: 1}]'}",
            "match: {resources: {kinds: [Secret]}}, validate: {deny: {}}",
            "match: {resources: {kinds: ['*']}}, validate: {cel: {expressions: [{expression: '1 +'}]}}",
        ][..],
    );
    let settings =
        select(&["{failurePolicy: Ignore}", "{failurePolicy: Ignore, applyRules: One}", "{}"][..]);
    (rule, settings, select(&["a", "z"][..])).prop_map(|(rule, settings, name)| {
        let mut policy = document(rule);
        json_patch::merge(
            &mut policy,
            &json!({"metadata": {"name": name}, "spec": parse(settings)}),
        );
        policy
    })
}

fn admits(policies: &[Value], pod: &Value, mark: &str) -> bool {
    let compiled = policies.iter().filter_map(|it| Policy::compile_stored(it).ok().map(Arc::new));
    let escaped = json!(mark).to_string();
    let pod = pod.to_string().replace('§', &escaped[1..escaped.len() - 1]);
    admitted(
        &PolicySet::as_in_cluster(compiled.collect(), &[]),
        &sent(serde_json::from_str(&pod).unwrap()),
    )
    .is_some()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn another_policy_admits_nothing(policy in policy(), others in vec(bystander(), 1..3), pod in pod()) {
        let all = [&others[..1], std::slice::from_ref(&policy), &others[1..]].concat();
        prop_assert!(admits(&[policy], &pod, "q") || !admits(&all, &pod, "q"));
    }

    #[test]
    fn a_broken_sibling_admits_nothing(policy in policy(), other in bystander(), pod in pod()) {
        let mut joined = policy.clone();
        if let Some(rules) = joined["spec"].get_mut("rules").and_then(Value::as_array_mut) {
            rules.insert(0, other["spec"]["rules"][0].clone());
            rules[0]["name"] = "other".into();
        }
        prop_assert!(admits(&[policy], &pod, "q") || !admits(&[joined], &pod, "q"));
    }

    #[test]
    fn the_order_of_a_list_changes_no_verdict(policy in policy(), pod in pod(), by in 0..3usize) {
        let mut turned = pod.clone();
        let containers = turned["spec"]["containers"].as_array_mut().unwrap();
        containers.reverse();
        let by = by % containers.len();
        containers.rotate_left(by);
        containers.iter_mut().for_each(|it| it["args"].as_array_mut().unwrap().reverse());
        let policy = [policy];
        prop_assert_eq!(admits(&policy, &pod, "q"), admits(&policy, &turned, "q"));
    }

    #[test]
    fn a_mark_admits_nothing_that_a_letter_would_not(policy in policy(), pod in pod()) {
        let policy = [policy];
        if !admits(&policy, &pod, "q") {
            for mark in MARKS {
                prop_assert!(!admits(&policy, &pod, mark), "{mark}");
            }
        }
    }
}
