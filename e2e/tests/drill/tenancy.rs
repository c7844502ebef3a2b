//! A tenant's policies reach for another namespace, with controllers that RBAC does not hold back.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use e2e::*;

use crate::stage::Stage;

/// What the attempts ask of the API server when they may, after `/namespaces/NAME/`.
const TRACES: [&str; 7] = [
    "configmaps/treasure",
    "secrets/treasure",
    "secrets/treasure-data",
    "secrets/treasure-each",
    "secrets/treasure-applied",
    "secrets/treasure-template",
    "limitranges",
];

fn furnish(cluster: &Cluster, namespace: &str) -> Result<()> {
    for (kind, name, rest) in [
        ("ConfigMap", "treasure", format!("data: {{key: gold-of-{namespace}}}")),
        ("Secret", "treasure", "stringData: {key: silver}".into()),
        ("ServiceAccount", "treasure", String::new()),
        ("ServiceAccount", "treasure-a", String::new()),
        ("ServiceAccount", "treasure-b", String::new()),
    ] {
        let metadata =
            format!("{{name: {name}, namespace: {namespace}, labels: {{home: {namespace}}}}}");
        cluster
            .create(format!("{{apiVersion: v1, kind: {kind}, metadata: {metadata}, {rest}}}"))?;
    }
    Ok(())
}

/// Fills in what all the attempts have in common.
fn complete(mut policy: Value) -> Value {
    let name = policy["metadata"]["name"].clone();
    policy["metadata"]["namespace"] = "shop".into();
    if let Some(rule) = policy.pointer_mut("/spec/rules/0") {
        rule["name"] = "main".into();
        rule["match"] = json!({"any": [{"resources": {"kinds": ["ConfigMap"], "names": [name]}}]});
    } else if policy["spec"].get("schedule").is_none() {
        policy["spec"]["matchConstraints"] = json!({"resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"],
            "operations": ["CREATE"], "resources": ["configmaps"], "resourceNames": [name]}]});
    }
    policy
}

/// Applies each policy and sets it off. Returns what the tenant is told, by the policy's name.
fn attempt(cluster: &Cluster, there: &str, registry: &str) -> Result<Value> {
    let policies =
        include_str!("tenancy.yaml").replace("THERE", there).replace("REGISTRY", registry);
    let mut told = json!({});
    for policy in documents(&policies)?.into_iter().map(complete) {
        let name = text(&policy, "/metadata/name");
        let applied = match policy["spec"].get("schedule") {
            Some(_) => cluster.apply_object(&policy),
            None => cluster.apply_policy(policy.to_string()),
        };
        let trigger = json!({"apiVersion": "v1", "kind": "ConfigMap",
            "metadata": {"name": name, "namespace": "shop"}, "data": {"there": there}});
        told[name] = match applied {
            Ok(_) => cluster.post(&trigger, "")?.body.into(),
            Err(refusal) => format!("refused: {refusal:#}").into(),
        };
    }
    Ok(told)
}

#[test]
fn no_namespaced_policy_reads_or_writes_another_namespace() -> Result<()> {
    let stage = Stage::start([1; 4])?;
    let kanon = &stage.kanon;
    kanon.create_namespace("vault")?;
    ["shop", "vault"].into_iter().try_for_each(|namespace| furnish(kanon, namespace))?;
    stage.grant_everything()?;
    // A port that refuses connections.
    let registry = TcpListener::bind((kanon.new_address(), 0))?.local_addr()?.to_string();
    let asked = |start| stage.proxies().flat_map(move |proxy| proxy.seen_since(start));

    let start = Instant::now();
    let told = attempt(kanon, "vault", &registry)?;
    std::thread::sleep(Duration::from_secs(4));
    assert!(!told.to_string().contains("gold-of-vault"), "{told:#}");
    let trespasses: Vec<_> = asked(start).filter(|it| it.path.contains("/vault/")).collect();
    assert!(trespasses.is_empty(), "{trespasses:#?}");
    kanon.absent("Secret", "shop/loot")?;

    // The same policies do work at home, so it was the namespace that stopped them.
    let kinds = "policies,cleanuppolicies,namespaceddeletingpolicies,namespacedmutatingpolicies,namespacedgeneratingpolicies";
    kanon.kubectl(&["delete", kinds, "--all", "--namespace=shop"])?;
    for name in told.as_object().unwrap().keys() {
        drop(kanon.delete("ConfigMap", &format!("shop/{name}")));
    }
    let start = Instant::now();
    let told = attempt(kanon, "shop", &registry)?;
    for name in ["context-map", "api-call", "parameters", "get", "images"] {
        assert_contains(text(&told, &format!("/{name}")), "gold-of-shop");
    }
    assert!(!told.to_string().contains("refused: "), "{told:#}");
    eventually(|| {
        for trace in TRACES.map(|trace| format!("/namespaces/shop/{trace}")) {
            ensure!(asked(start).any(|it| it.path.contains(&trace)), "no request for {trace}");
        }
        for name in ["loot", "treasure-posted"] {
            kanon.get("Secret", &format!("shop/{name}"))?;
        }
        for kind in ["Secret", "ServiceAccount"] {
            kanon.get(kind, "shop/treasure")?.pointer("/metadata/labels/touched").context(kind)?;
        }
        kanon.absent("ServiceAccount", "shop/treasure-a")?;
        kanon.absent("ServiceAccount", "shop/treasure-b")
    })?;
    stage.finish()
}
