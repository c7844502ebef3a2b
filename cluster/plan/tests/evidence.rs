//! A request is acted on only if the store bears it out.
#![cfg(test)]

use kanon_plan::request::{
    Confirmation, Evidence, History, Recording, UpdateRequest, changes_nothing,
};
use policy_model::{
    Gvk, ObjectRef, Operation, Policy, PolicySet, Request, Roles, document::overlay,
};
use serde_json::{Value, json};

/// The version and time at which each request is recorded.
const RECORDED: u64 = 100;
const NOW: &str = "2030-01-01T12:00:00Z";

fn with(mut object: Value, fields: Value) -> Value {
    overlay(&mut object, &fields);
    object
}

fn pod(version: u64, stage: &str) -> Value {
    json!({ "apiVersion": "v1", "kind": "Pod", "metadata": {
        "name": "web", "namespace": "shop", "uid": "u", "resourceVersion": version.to_string(),
        "creationTimestamp": NOW, "labels": { "stage": stage },
    } })
}

fn update(old: Value, new: Value) -> Request {
    Request { operation: Operation::Update, old_object: old.into(), ..Request::create(new) }
}

fn on_pod(sub_resource: &str, object: Value) -> Request {
    let object = with(
        object,
        json!({ "apiVersion": "v1", "metadata": { "name": "web", "namespace": "shop" } }),
    );
    Request {
        sub_resource: sub_resource.into(),
        parent_kind: Some(Gvk::new("v1", "Pod")),
        ..Request::create(object)
    }
}

fn recording(request: &Request) -> Recording {
    let policy = json!({ "apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": { "name": "p" }, "spec": { "rules": [{
        "name": "r", "match": { "any": [{ "resources": { "kinds": ["Pod"] } }] },
        "generate": { "apiVersion": "v1", "kind": "ConfigMap", "namespace": "shop", "name": "{{ request.userInfo.username }}" },
    }] } });
    let set = PolicySet::new(vec![Policy::compile(&policy).unwrap().into()], &[]);
    let trigger = ObjectRef { kind: "Pod".into(), ..ObjectRef::of(request.subject()) };
    Recording::new(
        &set.rules().next().unwrap(),
        (request, &trigger),
        None,
        &Roles::default(),
        || true,
        "",
    )
}

fn recorded(request: &Request) -> UpdateRequest {
    let Recording { document, parts, .. } = recording(request);
    let stored = json!({ "metadata": { "resourceVersion": RECORDED.to_string(), "creationTimestamp": NOW } });
    let mut read = UpdateRequest::read(&with(document, stored)).remove(0);
    assert!(read.complete(&parts));
    read
}

fn confirmation(request: &Request, trigger: Option<Value>, history: History) -> Confirmation {
    recorded(request).confirmation(&Evidence {
        trigger: trigger.as_ref(),
        shares_counter: true,
        history,
    })
}

fn counts(request: &Request, trigger: Option<Value>, history: History) -> bool {
    matches!(confirmation(request, trigger, history), Confirmation::Stored { .. })
}

#[test]
fn a_creation_counts_if_its_uid_is_stored_next() {
    let create = Request::create(pod(0, "a"));
    assert!(counts(&create, Some(pod(101, "a")), History::Lost));
    assert!(!counts(&create, None, History::Lost));
    assert!(!counts(&create, Some(pod(99, "a")), History::Lost));
    let long_ago = json!({ "metadata": { "creationTimestamp": "2030-01-01T11:00:00Z" } });
    assert!(!counts(&create, Some(with(pod(101, "a"), long_ago)), History::Lost));
    let without_uid = Request::create(with(pod(0, "a"), json!({ "metadata": { "uid": "" } })));
    assert!(!counts(&without_uid, Some(pod(101, "a")), History::Lost));
    // Its resource has an etcd of its own.
    let apart = Evidence { trigger: Some(&pod(5, "a")), ..Evidence::default() };
    assert_eq!(recorded(&create).confirmation(&apart), Confirmation::Stored { write: None });
}

#[test]
fn an_update_counts_if_the_next_version_has_its_change() {
    let request = update(pod(7, "a"), pod(7, "b"));
    assert_eq!(confirmation(&request, Some(pod(7, "a")), History::Lost), Confirmation::NotYet);
    assert!(counts(&request, Some(pod(101, "b")), History::Lost));
    assert!(counts(&request, Some(pod(102, "c")), History::Shows(pod(101, "b"))));
    assert!(!counts(&request, Some(pod(102, "b")), History::Shows(pod(101, "c"))));
    assert_eq!(
        confirmation(&request, Some(pod(101, "c")), History::Lost),
        Confirmation::Unknowable
    );
    // Reviews that tell of a change which was stored before them.
    assert_eq!(confirmation(&request, Some(pod(8, "b")), History::Lost), Confirmation::Refuted);
    assert_eq!(confirmation(&request, Some(pod(7, "b")), History::Lost), Confirmation::Refuted);
    assert!(changes_nothing(&update(pod(7, "a"), pod(7, "a"))) && !changes_nothing(&request));
}

#[test]
fn a_large_change_is_recorded_briefly_and_must_hold_whole() {
    let labelled = |version, last: &str| {
        let labels: Value = (0..500).map(|it| (format!("label-{it}"), "x")).collect();
        with(pod(version, last), json!({ "metadata": { "labels": labels } }))
    };
    let request = update(pod(7, "a"), labelled(7, "b"));
    assert!(recording(&request).document["metadata"].to_string().len() < 2000);
    assert!(counts(&request, Some(labelled(101, "b")), History::Lost));
    assert!(!counts(&request, Some(labelled(101, "a")), History::Lost));
}

#[test]
fn a_secrets_values_count_but_cannot_be_guessed_from_the_request() {
    let secret = |version, word: &str| {
        with(pod(version, "a"), json!({ "kind": "Secret", "data": { "word": word } }))
    };
    let change = |word| update(secret(7, "YQ=="), secret(7, word));
    assert_eq!(recording(&change("Yg==")).document, recording(&change("Yw==")).document);
    assert!(counts(&change("Yg=="), Some(secret(101, "Yg==")), History::Lost));
    assert!(!counts(&change("Yg=="), Some(secret(101, "Yw==")), History::Lost));
}

#[test]
fn without_history_a_later_request_shows_what_an_earlier_one_left() {
    let trigger = pod(103, "c");
    let settled = |requests: [Request; 2]| {
        let read = requests.map(|it| recorded(&it));
        let evidence =
            Evidence { trigger: Some(&trigger), shares_counter: true, ..Evidence::default() };
        let found = read.each_ref().map(|it| (it, it.confirmation(&evidence)));
        Confirmation::settle(&found, Some(&trigger))[0]
    };
    let first = update(pod(7, "a"), pod(7, "b"));
    let stored = Confirmation::Stored { write: None };
    assert_eq!(settled([first.clone(), update(pod(101, "b"), pod(101, "c"))]), stored);
    let rival = update(pod(7, "a"), pod(7, "c"));
    assert_eq!(settled([first, rival.clone()]), Confirmation::Unknowable);
    assert_eq!(settled([rival.clone(), rival]), Confirmation::Refuted);
}

#[test]
fn a_deletion_or_eviction_counts_if_the_object_goes_after_it() {
    let delete = Request {
        operation: Operation::Delete,
        object: Value::Null,
        ..update(pod(7, "a"), pod(7, "a"))
    };
    for request in [&delete, &on_pod("eviction", json!({ "kind": "Eviction" }))] {
        assert!(counts(request, None, History::Shows(pod(101, "a"))));
        assert!(counts(request, None, History::Lost));
        assert!(!counts(request, None, History::Silent));
        assert!(!counts(request, Some(pod(101, "b")), History::Lost));
        let going = with(pod(9, "a"), json!({ "metadata": { "deletionTimestamp": NOW } }));
        assert!(!counts(request, Some(going), History::Lost));
    }
}

#[test]
fn a_binding_counts_if_the_pod_is_then_on_that_node() {
    let bind = on_pod("binding", json!({ "kind": "Binding", "target": { "name": "north" } }));
    let on = |version, node: &str| {
        Some(with(pod(version, "a"), json!({ "spec": { "nodeName": node } })))
    };
    assert!(counts(&bind, on(101, "north"), History::Lost));
    for trigger in [on(101, "south"), on(99, "north"), Some(pod(101, "a")), None] {
        assert!(!counts(&bind, trigger, History::Lost));
    }
}
