//! Every process dies under `failurePolicy: Ignore`, and native twins go on enforcing.

use e2e::*;

const VALUES: &str = "features: {enforceNatively: {enabled: true}, policyExceptions: {enabled: true, namespace: kyverno}}";
const EXCEPTION: &str = "{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {name: vendor, namespace: kyverno}, spec: {
    exceptions: [{policyName: pods, ruleNames: [registry]}], match: {any: [resources: {kinds: [Pod], names: [vendor-*]}]}}}";
const GOOD: &str = "registry.example/app:1";
const FOREIGN: &str = "elsewhere.example/app:1";

/// A request to one of the API server's paths, and whether it must be admitted.
struct Case {
    method: &'static str,
    path: String,
    body: Value,
    is_good: bool,
}

fn merged(mut object: Value, change: Value) -> Value {
    json_patch::merge(&mut object, &change);
    object
}

fn container(name: &str, change: Value) -> Value {
    merged(json!({"name": name, "image": GOOD}), change)
}

fn pod(name: &str, change: Value) -> Value {
    let metadata = json!({"name": name, "namespace": "default", "labels": {"team": "shop"}});
    let spec = json!({"containers": [container("app", json!({}))]});
    merged(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}), change)
}

fn running(change: Value) -> Value {
    json!({"spec": {"containers": [container("app", json!({})), container("second", change)]}})
}

/// What one container can do wrong, for a foreach, for podSecurity and for the ValidatingPolicy.
fn container_faults() -> [Value; 3] {
    let powers = json!({"capabilities": {"add": ["SYS_ADMIN"]}});
    [json!({"image": FOREIGN}), json!({"securityContext": powers}), json!({"tty": true})]
}

fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    let mut add = |method, path: &str, body, is_good| {
        cases.push(Case { method, path: format!("{path}?dryRun=All"), body, is_good });
    };
    let pods = "/api/v1/namespaces/default/pods";
    let faults = [
        json!({"metadata": {"labels": {"team": null}}}),
        json!({"spec": {"hostname": "admin"}}),
        json!({"spec": {"hostNetwork": true}}),
        json!({"spec": {"initContainers": [container("init", json!({"image": FOREIGN}))]}}),
    ];
    let faults = faults.into_iter().chain(container_faults().map(running)).map(|it| (it, false));
    let good = [json!({}), running(json!({})), json!({"spec": {"hostname": "web"}})];
    for (change, is_good) in faults.chain(good.map(|it| (it, true))) {
        let pod = merged(pod("web", change), json!({"metadata": {"labels": {"app": "a"}}}));
        let template =
            json!({"metadata": {"labels": pod["metadata"]["labels"]}, "spec": pod["spec"]});
        let spec = json!({"selector": {"matchLabels": {"app": "a"}}, "template": template});
        let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec});
        add("POST", "/apis/apps/v1/namespaces/default/deployments", deployment, is_good);
        let system = merged(pod.clone(), json!({"metadata": {"namespace": "kube-system"}}));
        add("POST", "/api/v1/namespaces/kube-system/pods", system, true);
        add("POST", pods, pod, is_good);
    }
    add("POST", pods, pod("vendor-db", running(json!({"image": FOREIGN}))), true);
    add("POST", pods, pod("vendor-db", running(json!({"tty": true}))), false);

    let image =
        |name: &str, image: &str| json!({"spec": {"containers": [{"name": name, "image": image}]}});
    for name in ["good", "violator"] {
        let path = format!("{pods}/{name}");
        add("PATCH", &path, json!({"metadata": {"annotations": {"note": "a"}}}), true);
        add("PATCH", &path, image("app", "registry.example/app:2"), true);
        add("PATCH", &path, image("app", "third.example/app:2"), false);
        let debuggers = container_faults().map(|it| (it, false));
        for (change, is_good) in debuggers.into_iter().chain([(json!({}), true)]) {
            let patch = json!({"spec": {"ephemeralContainers": [container("debug", change)]}});
            add("PATCH", &format!("{path}/ephemeralcontainers"), patch, is_good);
        }
    }
    add("PATCH", &format!("{pods}/good"), json!({"metadata": {"labels": {"team": null}}}), false);
    add("PATCH", &format!("{pods}/violator"), image("second", GOOD), true);
    cases
}

/// The cases that go wrong. A denial counts only if it comes from `judge`.
fn misjudged(cluster: &Cluster, judge: &str) -> Result<Vec<String>> {
    let mut wrong = Vec::new();
    for Case { method, path, body, is_good } in cases() {
        let media = if method == "POST" { "json" } else { "strategic-merge-patch+json" };
        let headers = [("content-type", &*format!("application/{media}"))];
        let reply = cluster.api().send(method, &path, &headers, body.to_string())?;
        let is_admitted = reply.status < 300;
        if is_admitted != is_good || !is_admitted && !reply.body.contains(judge) {
            let answer = if is_admitted { "admitted" } else { &reply.body };
            wrong.push(format!("{method} {path} {body}\n  {answer}"));
        }
    }
    Ok(wrong)
}

#[test]
fn with_every_process_dead_twins_deny_each_violation_and_no_good_request() -> Result<()> {
    let mut kanon = Kanon::start(VALUES)?;
    let all = container_faults().into_iter().fold(json!({}), merged);
    let violator = merged(pod("violator", running(all)), json!({"metadata": {"labels": null}}));
    eventually(|| kanon.get("ServiceAccount", "kube-system/default"))?;
    for pod in [pod("good", json!({})), violator] {
        kanon.post(&pod, "")?.text()?;
    }
    kanon.apply(EXCEPTION)?;
    let policies = documents(include_str!("twins.yaml"))?;
    let enact = |value: Value| {
        let annotations =
            json!({"metadata": {"annotations": {"kanon.io/enforce-natively": value}}});
        let annotated = policies.iter().map(|it| merged(it.clone(), annotations.clone()));
        annotated.map(|it| kanon.apply_policy(it.to_string())).collect::<Result<Vec<_>>>()
    };

    // The webhook alone shows that the cases are what they claim to be.
    enact(json!("false"))?;
    let wrong = misjudged(&kanon, "admission webhook")?;
    ensure!(wrong.is_empty(), "by the webhook:\n{}", wrong.join("\n"));

    enact(Value::Null)?;
    eventually(|| {
        let stored =
            [kanon.list("ClusterPolicy", "")?, kanon.list("ValidatingPolicy", "")?].concat();
        let rules = stored.iter().filter_map(|it| it["status"]["nativeTwins"].as_array()).flatten();
        let rules: Vec<_> = rules.collect();
        ensure!(rules.len() == 5 && rules.iter().all(|it| it["covered"] == true), "{rules:#?}");
        Ok(())
    })?;
    kanon.kill_all();
    let wrong = misjudged(&kanon, "ValidatingAdmissionPolicy 'kanon-")?;
    ensure!(wrong.is_empty(), "by twins:\n{}", wrong.join("\n"));

    // Nothing else was denying them.
    kanon.kubectl(&[
        "delete",
        "validatingadmissionpolicybindings",
        "-l",
        "kanon.io/native-twin",
    ])?;
    let violations = cases().iter().filter(|it| !it.is_good).count();
    eventually(|| {
        let wrong = misjudged(&kanon, "")?;
        ensure!(wrong.len() == violations && wrong.iter().all(|it| it.ends_with("admitted")));
        Ok(())
    })
}
