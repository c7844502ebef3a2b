//! A policy meets every way to its object, and no policy keeps another from being registered.

use e2e::*;

use crate::fixtures::*;

fn cluster_policy(name: &str, kind: &str, mut rule: Value) -> String {
    rule["name"] = "r".into();
    rule["match"] = json!({"resources": {"kinds": [kind]}});
    json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": name}, "spec": {"rules": [rule]}}).to_string()
}

fn enforcing(pattern: Value) -> Value {
    json!({"validate": {"failureAction": "Enforce", "pattern": pattern}})
}

fn validating(name: &str, resource: &str, expression: &str) -> Value {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": [resource], "operations": ["CREATE"]});
    json!({"apiVersion": "policies.kyverno.io/v1", "kind": "ValidatingPolicy", "metadata": {"name": name},
        "spec": {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}]}})
}

fn webhooks(kanon: &Kanon) -> Result<Vec<Value>> {
    let stored =
        kanon.get("ValidatingWebhookConfiguration", "kyverno-resource-validating-webhook-cfg")?;
    Ok(stored["webhooks"].as_array().cloned().unwrap_or_default())
}

fn config_map(name: &str, labels: Value) -> String {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": labels}})
        .to_string()
}

#[test]
fn a_rule_for_one_version_meets_the_others_once() -> Result<()> {
    let kanon = Kanon::start(&format!(
        "{WEBHOOK_ONLY}config: {{resourceFiltersExclude: ['[Event,*,*]']}}"
    ))?;
    let v1 = "autoscaling/v1/HorizontalPodAutoscaler";
    let v2 = "autoscaling/v2/HorizontalPodAutoscaler";
    let counts = json!({"mutate": {"patchStrategicMerge": {"metadata": {"labels": {"+(seen)": "{{ request.kind.version }}"}}}}});
    let idle = json!({"mutate": {"patchStrategicMerge": {"kind": "HorizontalPodAutoscaler"}}});
    kanon.apply_policy(cluster_policy(
        "most",
        v2,
        enforcing(json!({"spec": {"maxReplicas": "<=10"}})),
    ))?;
    kanon.apply_policy(cluster_policy(
        "least",
        v1,
        enforcing(json!({"spec": {"maxReplicas": ">=2"}})),
    ))?;
    kanon.apply_policy(cluster_policy("counts", v2, counts))?;
    kanon.apply_policy(cluster_policy("idle", "HorizontalPodAutoscaler", idle))?;
    for version in ["v1", "v2"] {
        let create = |most: u32| {
            let path = format!(
                "/apis/autoscaling/{version}/namespaces/default/horizontalpodautoscalers?dryRun=All"
            );
            let spec = json!({"maxReplicas": most, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"}});
            kanon.api().exchange("POST", &path, &json!({"metadata": {"name": "a"}, "spec": spec}))
        };
        assert_contains(create(500).unwrap_err().to_string(), "most:");
        assert_contains(create(1).unwrap_err().to_string(), "least:");
        assert_eq!(create(5)?["metadata"]["labels"]["seen"], "v2");
    }

    // Events have two groups, and a tenant's rule for one must not hide it from a rule for the other.
    let quiet = enforcing(json!({"note": "!loud"}));
    kanon.apply_policy(cluster_policy("quiet", "events.k8s.io/v1/Event", quiet))?;
    kanon.create_namespace("shop")?;
    let tenants = cluster_policy("own", "/v1/Event", enforcing(json!({"kind": "Event"})));
    let mut tenants: Value = serde_json::from_str(&tenants)?;
    tenants["kind"] = "Policy".into();
    tenants["metadata"]["namespace"] = "shop".into();
    kanon.apply_policy(tenants.to_string())?;
    for namespace in ["default", "shop"] {
        let create = |message: &str| {
            let event = json!({"metadata": {"name": "a"}, "involvedObject": {"namespace": namespace}, "message": message});
            kanon.api().exchange(
                "POST",
                &format!("/api/v1/namespaces/{namespace}/events?dryRun=All"),
                &event,
            )
        };
        assert_contains(create("loud").unwrap_err().to_string(), "quiet:");
        create("soft")?;
    }
    Ok(())
}

#[test]
fn a_rule_for_pods_meets_resize_and_debug_containers() -> Result<()> {
    let kanon = Kanon::start(WEBHOOK_ONLY)?;
    let mut web = pod("web", json!({}));
    web["spec"]["containers"][0]["resources"] = json!({"requests": {"memory": "1Gi"}});
    let mut web = kanon.create(web.to_string())?;
    let small = json!({"spec": {"containers": [{"resources": {"requests": {"memory": "<=2Gi"}}}]}});
    kanon.apply_policy(cluster_policy("small", "Pod", enforcing(small)))?;
    let calm = "object.spec.?ephemeralContainers.orValue([]).all(c, !has(c.securityContext))";
    kanon.apply_policy(validating("calm", "pods", calm).to_string())?;
    let path = kanon.path("Pod", "default/web")?;
    let put = |part: &str, pod: &Value| {
        kanon.api().exchange("PUT", &format!("{path}/{part}?dryRun=All"), pod)
    };

    web["spec"]["containers"][0]["resources"]["requests"]["memory"] = "2Gi".into();
    put("resize", &web)?;
    web["spec"]["containers"][0]["resources"]["requests"]["memory"] = "64Gi".into();
    assert_contains(put("resize", &web).unwrap_err().to_string(), "small:");
    web["spec"]["ephemeralContainers"] = json!([{"name": "debug", "image": "sh"}]);
    put("ephemeralcontainers", &web)?;
    web["spec"]["ephemeralContainers"][0]["securityContext"] = json!({"privileged": true});
    assert_contains(put("ephemeralcontainers", &web).unwrap_err().to_string(), "calm");
    Ok(())
}

#[test]
fn cel_policies_share_webhooks_by_selector_and_keep_what_the_api_server_would_refuse() -> Result<()>
{
    let kanon = Kanon::start(WEBHOOK_ONLY)?;
    let forbidding =
        |name: &str| validating(name, "configmaps", &format!("object.metadata.name != '{name}'"));
    let selecting = |name, value: &str| {
        let mut policy = forbidding(name);
        policy["spec"]["matchConstraints"]["objectSelector"] =
            json!({"matchLabels": {"app": value}});
        policy
    };
    let gated = |name, expression: &str| {
        let mut policy = forbidding(name);
        policy["spec"]["matchConditions"] = json!([{"name": "c", "expression": expression}]);
        policy
    };
    for policy in [
        forbidding("a"),
        selecting("b", "web"),
        selecting("c", "web"),
        selecting("d", "w*"),
        gated("e", "has(object.metadata.labels)"),
        gated("g", "request.namespace != 'other'"),
        gated("f", "parseServiceAccount('system:serviceaccount:a:b').Name == 'b'"),
    ] {
        kanon.apply_policy(policy.to_string())?;
    }
    let says = |it: &Value| {
        let selector = text(it, "/objectSelector/matchLabels/app");
        let (_, path) = it["clientConfig"]
            .to_string()
            .split_once("/vpol")
            .map(|(a, b)| (a.len(), b.to_owned()))
            .unwrap();
        format!(
            "{} {selector} {}",
            path.split('"').next().unwrap(),
            text(it, "/matchConditions/0/name")
        )
    };
    let mut said: Vec<_> = webhooks(&kanon)?.iter().map(says).collect();
    said.sort();
    assert_eq!(said, ["/a/d/f  ", "/b/c web ", "/e  c", "/g  "]);
    for name in ["a", "b", "c", "e", "f", "g"] {
        assert_contains(
            kanon.refusal(config_map(name, json!({"app": "web"})))?,
            &format!("Policy {name} failed"),
        );
    }
    kanon.create(config_map("b", json!({})))?;
    kanon.create(config_map("e", json!({}))).map(drop)
}

#[test]
fn policies_past_the_room_for_webhooks_are_enforced_behind_a_wide_one() -> Result<()> {
    let kanon = Kanon::start(WEBHOOK_ONLY)?;
    let policy = |number: usize| {
        let mut policy = validating(&format!("p{number}"), "configmaps", "false");
        let expression = format!("object.metadata.name in ['m{number}', '{}']", "x".repeat(20_000));
        policy["spec"]["matchConditions"] = json!([{"name": "c", "expression": expression}]);
        policy
    };
    // Together they are larger than etcd allows an object to be.
    for number in 0..90 {
        kanon.apply_object(&policy(number))?;
    }
    for number in 0..90 {
        kanon.apply_policy(policy(number).to_string())?;
        assert_contains(
            kanon.refusal(config_map(&format!("m{number}"), json!({})))?,
            &format!("Policy p{number} failed"),
        );
    }
    assert!(webhooks(&kanon)?.iter().any(|it| it["name"] == "validate.kyverno.svc-fail-wide"));
    kanon.create(config_map("other", json!({})))?;

    // With these rules the configuration is too large, so one webhook takes over every policy.
    for name in ["q", "r", "s", "t"] {
        let mut odd = validating(name, "configmaps", "true");
        odd["spec"]["matchConstraints"]["resourceRules"][0]["resources"] =
            (0..100).map(|it| format!("{name}{it:04000}")).collect();
        kanon.apply_policy(odd.to_string())?;
    }
    assert_eq!(webhooks(&kanon)?.len(), 1);
    kanon.apply_policy(example("require-team"))?;
    assert_contains(kanon.refusal(config_map("m89", json!({})))?, "Policy p89 failed");
    assert_enforces_teams(&kanon)
}

#[test]
fn a_custom_kind_is_not_filtered_for_the_name_of_a_built_in_one() -> Result<()> {
    let kanon = Kanon::start(WEBHOOK_ONLY)?;
    kanon.apply_object(&open_crd("toys.example", "v1", "Node"))?;
    kanon.apply_policy(cluster_policy(
        "none",
        "toys.example/v1/Node",
        enforcing(json!({"spec": "?*"})),
    ))?;
    eventually(|| {
        let path = "/apis/toys.example/v1/namespaces/default/nodes?dryRun=All";
        let node =
            json!({"apiVersion": "toys.example/v1", "kind": "Node", "metadata": {"name": "n"}});
        let refusal = kanon.api().exchange("POST", path, &node).err().context("it was admitted")?;
        ensure!(refusal.to_string().contains("none:"), "{refusal}");
        Ok(())
    })
}
