//! A look-up that fails proves nothing and is tried again, however the rule hides the failure.
#![cfg(test)]

use std::sync::Arc;

use kanon_plan::{
    Active, Demand, FailureKind, Held, Key, Observation, RuleId, RuleRecord, Unit,
    targets::Progress,
};
use policy_model::{
    Config, Evaluation, LookupError, Lookups, ObjectRef, Policy, PolicySet, Request, Served,
    ServiceCall,
};
use serde_json::{Value, json};

/// Answers every call to a service with this status, and has every object that is asked for by name.
struct Outside(u16);

impl Lookups for Outside {
    fn service_call(&self, call: &ServiceCall<'_>) -> Result<Value, LookupError> {
        match (call.with_status, self.0) {
            (true, code) => Ok(json!({ "statusCode": code, "body": {} })),
            (false, 200) => Ok(json!([])),
            (false, code) => Err(LookupError::Failed(format!("HTTP {code}"))),
        }
    }

    fn get(&self, _: &Served, _: &str, name: &str) -> Result<Option<Value>, LookupError> {
        Ok(Some(config_map(name)))
    }
}

fn config_map(name: &str) -> Value {
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "namespace": "shop", "name": name, "resourceVersion": "1" } })
}

fn cluster_policy(mut rule: Value) -> PolicySet {
    rule["name"] = "r".into();
    rule["match"] = json!({ "any": [{ "resources": { "kinds": ["ConfigMap"] } }] });
    set(
        &json!({ "apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": { "name": "p" }, "spec": { "rules": [rule] } }),
    )
}

fn set(policy: &Value) -> PolicySet {
    PolicySet::new(vec![Policy::compile(policy).unwrap().into()], &[])
}

fn observe<T>(set: &PolicySet, status: u16, held: &[Held], look: fn(Observation) -> T) -> T {
    let candidate = set.rules().next().unwrap();
    let request = Request::create(config_map("order"));
    let id = Arc::new(RuleId::from(&candidate));
    let trigger = ObjectRef::of(&request.object);
    let rule = Active { id: &id, candidate, record: &RuleRecord::default() };
    let outside = Outside(status);
    let config = Config::default();
    let demand =
        Demand::of(&rule, &request, &trigger, &Evaluation::new(&request, &outside, &config));
    look(Observation::new(
        &Unit::new(id.clone(), &trigger),
        rule.terms(),
        &demand,
        held,
        &Key::default(),
    ))
}

/// Whether the object of a trigger is read in order to be deleted, and else why not.
fn fate(set: &PolicySet, status: u16) -> Result<(), FailureKind> {
    observe(set, status, &[Held::inherited(&config_map("made"))], |it| {
        if it.unread().is_empty() { Err(it.plan().failures[0].nature) } else { Ok(()) }
    })
}

#[test]
fn a_synchronized_rule_without_objects_tries_again_after_a_default_stood_in() {
    let call = json!({ "service": { "url": "http://names.example" }, "default": [] });
    let any =
        json!({ "all": [{ "key": "{{ length(names) }}", "operator": "GreaterThan", "value": 0 }] });
    for (synchronize, preconditions) in [(true, json!({})), (true, any), (false, json!({}))] {
        let set = cluster_policy(json!({
            "context": [{ "name": "names", "apiCall": call }],
            "preconditions": preconditions,
            "generate": { "synchronize": synchronize, "foreach": [{ "list": "names", "apiVersion": "v1", "kind": "ConfigMap", "namespace": "shop", "name": "{{ element }}" }] },
        }));
        let retry =
            |status| observe(&set, status, &[], |it| Some(it.plan().failures.pop()?.nature));
        let passing = synchronize.then_some(FailureKind::Passing);
        assert_eq!([200, 404, 403, 503].map(retry), [None, None, passing, passing]);
    }
}

#[test]
fn only_a_look_up_that_succeeds_drops_an_object() {
    let listing = |call: Value| {
        cluster_policy(json!({
            "context": [{ "name": "names", "apiCall": call }],
            "generate": { "synchronize": true, "foreach": [{ "list": "names", "apiVersion": "v1", "kind": "ConfigMap", "namespace": "shop", "name": "{{ element }}" }] },
        }))
    };
    let service = json!({ "url": "http://names.example" });
    let in_cel = set(
        &json!({ "apiVersion": "policies.kyverno.io/v1", "kind": "GeneratingPolicy", "metadata": { "name": "p" }, "spec": {
        "evaluation": { "synchronize": { "enabled": true } },
        "matchConstraints": { "resourceRules": [{ "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"] }] },
        "generate": [{ "expression": "generator.Apply('shop', dyn(http.Get('http://names.example')).?items.orValue([]))" }],
    } }),
    );
    let strict = listing(json!({ "service": service }));
    // What does not exist is the rule's own fault.
    assert_eq!(fate(&strict, 404), Err(FailureKind::Lasting));
    for set in [strict, listing(json!({ "service": service, "default": [] })), in_cel] {
        assert_eq!(
            [200, 403, 503].map(|status| fate(&set, status)),
            [Ok(()), Err(FailureKind::Passing), Err(FailureKind::Passing)]
        );
    }
}

#[test]
fn two_entries_for_one_target_both_patch_it_unless_they_do_the_same() {
    let writes = |keys: [&str; 2]| {
        let target = |key| {
            json!({
                "apiVersion": "v1", "kind": "ConfigMap", "namespace": "shop", "name": "target",
                "context": [{ "name": "key", "variable": { "value": key } }],
            })
        };
        let set = cluster_policy(
            json!({ "mutate": { "targets": keys.map(target), "patchStrategicMerge": { "data": { "{{ key }}": "x" } } } }),
        );
        let request = Request::create(config_map("order"));
        let config = Config::default();
        let mut progress = Progress::default();
        // Of each round only the first write succeeds, since it changes the target's version.
        let round = || {
            let results = Evaluation::new(&request, &Outside(200), &config)
                .mutate_existing(&set.rules().next().unwrap());
            let first = progress.plan(results, None).0.into_iter().next()?;
            progress.note(&first, true);
            Some(first.after.at(&["data"]).unpack())
        };
        std::iter::from_fn(round).take(3).collect::<Vec<_>>()
    };
    assert_eq!(writes(["a", "b"]), [json!({ "a": "x" }), json!({ "b": "x" })]);
    assert_eq!(writes(["a", "a"]), [json!({ "a": "x" })]);
}
