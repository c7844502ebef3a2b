//! Who counts as a namespaced policy's author, and for how long.

use e2e::*;

use super::*;
use crate::fixtures::*;

const AUTHOR: &str = "kanon.io/author";

fn policy(name: &str, kind: &str, body: &str) -> Value {
    parsed(&format!(
        "{{apiVersion: kyverno.io/v1, kind: Policy, metadata: {{name: {name}, namespace: shop}},
          spec: {{rules: [{{name: r, match: {{any: [resources: {{kinds: [{kind}]}}]}}, {body}}}]}}}}"
    ))
}

fn denying(name: &str, kind: &str) -> Value {
    policy(name, kind, "validate: {failureAction: Enforce, message: frozen, deny: {}}")
}

/// The user `shop`, as the administrator of the namespace `shop`.
fn with_tenant() -> Result<Kanon> {
    let kanon = Kanon::start(WEBHOOK_ONLY)?;
    kanon.create_namespace("shop")?;
    bind(&kanon, "shop", "admin")?;
    await_right(&kanon, "shop", "create policies.kyverno.io").map(|()| kanon)
}

fn edit(cluster: &Cluster, name: &str, patch: &Value) -> Result<String> {
    let patch = format!("--patch={patch}");
    cluster.kubectl(&[
        "--as=shop",
        "--namespace=shop",
        "patch",
        "policy",
        name,
        "--type=merge",
        &patch,
    ])
}

fn author(cluster: &Cluster, name: &str) -> Result<Value> {
    let policy = cluster.get("Policy", &format!("shop/{name}"))?;
    let record = policy["metadata"]["annotations"][AUTHOR].as_str().unwrap_or("{}");
    Ok(serde_json::from_str::<Value>(record)?["user"]["username"].take())
}

#[test]
fn the_author_is_whoever_last_changed_the_spec_whatever_the_annotation_says() -> Result<()> {
    let kanon = with_tenant()?;
    let forged = json!({"user": {"username": "root"}, "rights": [{"verb": "*", "group": "*", "resource": "*"}]});
    let forged = json!({AUTHOR: forged.to_string()});
    let mut own = denying("own", "ConfigMap");
    own["metadata"]["annotations"] = forged.clone();
    post_as(&kanon, "shop", &own, "")?.text()?;
    assert_eq!(author(&kanon, "own")?, "shop");
    for annotations in [forged, Value::Null] {
        edit(&kanon, "own", &json!({"metadata": {"annotations": annotations}}))?;
        assert_eq!(author(&kanon, "own")?, "shop");
    }

    let mut quota = denying("quota", "ResourceQuota");
    quota["metadata"]["finalizers"] = json!(["example.com/held"]);
    kanon.apply_object(&quota)?;
    edit(&kanon, "quota", &json!({"metadata": {"labels": {"seen": "yes"}}}))?;
    assert_eq!(author(&kanon, "quota")?, "kubernetes-admin");
    // One that is being deleted is still in force.
    kanon.delete("Policy", "shop/quota")?;
    let refusal = format!(
        "{:#}",
        edit(&kanon, "quota", &json!({"spec": {"background": false}})).unwrap_err()
    );
    assert_contains(refusal, "shop may not update resourcequotas in namespace shop");

    // The author's leaving breaks nothing.
    kanon.delete("RoleBinding", "shop/admin")?;
    kanon.kubectl(&["wait", "--namespace=shop", "--for=condition=Ready", "policy/own"])?;
    assert_contains(
        kanon.refusal("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}}")?,
        "frozen",
    );
    Ok(())
}

#[test]
fn a_policy_cannot_borrow_the_rights_of_the_requests_that_it_meets() -> Result<()> {
    let kanon = with_tenant()?;
    let refusal = |policy: &Value| post_as(&kanon, "shop", policy, "").map(|it| it.body);
    let label = "mutate: {patchStrategicMerge: {metadata: {labels: {a: b}}}}";
    assert_contains(refusal(&policy("all", "'*'", label))?, "update *.* in namespace shop");
    assert_contains(refusal(&policy("policies", "Policy", label))?, "may not do everything");
    assert_contains(refusal(&denying("status", "Pod/status"))?, "may not update pods/status");
    for mut ordinary in [
        denying("debug", "Pod/ephemeralcontainers"),
        policy("events", "Event, Pod/status", "validate: {failureAction: Audit, deny: {}}"),
    ] {
        ordinary["spec"]["background"] = false.into();
        post_as(&kanon, "shop", &ordinary, "dryRun=All")?.text()?;
    }
    let mut erring = policy("erring", "LimitRange", "validate: {failureAction: Audit, deny: {}}");
    erring["spec"]["webhookConfiguration"] =
        json!({"matchConditions": [{"name": "a", "expression": "object.absent"}]});
    assert_contains(refusal(&erring)?, "may not update limitranges");

    let joins = "mutate: {patchesJson6902: '[{op: add, path: /subjects/-, value: {kind: User, name: shop}}]'}";
    post_as(&kanon, "shop", &policy("joins", "RoleBinding", joins), "")?.text()?;
    post_as(&kanon, "shop", &denying("later", "Kite"), "")?.text()?;
    kanon.apply_object(&open_crd("toys.example", "v1", "Kite"))?;
    kanon.apply_policy(denying("control", "Kite").to_string().replace("frozen", "grounded"))?;
    let denial = kanon.refusal(
        "{apiVersion: toys.example/v1, kind: Kite, metadata: {name: a, namespace: shop}}",
    )?;
    assert!(denial.contains("grounded") && !denial.contains("frozen"), "{denial}");

    assert_eq!(bind(&kanon, "shop", "view")?["subjects"].as_array().map(Vec::len), Some(2));
    let denial = format!("{:#}", bind(&kanon, "shop", "cluster-admin").unwrap_err());
    assert_contains(
        denial,
        "shop may not bind clusterroles.rbac.authorization.k8s.io \"cluster-admin\"",
    );
    Ok(())
}

#[test]
fn a_mutation_sets_a_ttl_only_if_its_author_may_delete() -> Result<()> {
    let kanon = Kanon::start(WEBHOOK_ONLY)?;
    kanon.create_namespace("shop")?;
    let allow = |verbs: &str| {
        kanon.apply(format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: some}},
              rules: [{WRITES_POLICIES}, {{apiGroups: [''], resources: [configmaps], verbs: [{verbs}]}}]}}"
        ))
    };
    allow("update")?;
    bind(&kanon, "shop", "some")?;
    await_right(&kanon, "shop", "update configmaps")?;
    // A rule sees the objects that it meets.
    let blind = post_as(&kanon, "shop", &denying("blind", "ConfigMap"), "")?;
    assert_contains(blind.body, "shop may not get configmaps");
    allow("get, update")?;
    await_right(&kanon, "shop", "get configmaps")?;
    let expires =
        "mutate: {patchStrategicMerge: {metadata: {labels: {cleanup.kyverno.io/ttl: 1s}}}}";
    post_as(&kanon, "shop", &policy("expires", "ConfigMap", expires), "")?.text()?;
    kanon.kubectl(&["wait", "--namespace=shop", "--for=condition=Ready", "policy/expires"])?;
    let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}}";
    assert_contains(kanon.refusal(map)?, "shop may not delete configmaps");
    allow("get, update, delete")?;
    let made = eventually(|| kanon.create(map))?;
    assert_eq!(made["metadata"]["labels"]["cleanup.kyverno.io/ttl"], "1s");
    Ok(())
}

#[test]
fn a_policy_from_before_keeps_working_and_the_doctor_lists_it() -> Result<()> {
    let mut kanon = Kanon::install(WEBHOOK_ONLY)?;
    kanon.create_namespace("shop")?;
    let lookup = "context: [{name: map, configMap: {name: kube-root-ca.crt, namespace: shop}}],
        validate: {failureAction: Enforce, message: 'saw {{ map.metadata.name }}', deny: {}}";
    kanon.apply_object(&policy("old", "LimitRange", lookup))?;
    kanon.run_all()?;
    kanon.apply_policy(denying("new", "ConfigMap").to_string())?;
    bind(&kanon, "shop", "admin")?;
    await_right(&kanon, "shop", "create policies.kyverno.io")?;
    edit(&kanon, "old", &json!({"metadata": {"labels": {"seen": "yes"}}}))?;
    let denial = kanon
        .refusal("{apiVersion: v1, kind: LimitRange, metadata: {name: a, namespace: shop}}")?;
    assert_contains(denial, "saw kube-root-ca.crt");

    let (_, said) = command_line(&kanon, &["doctor"])?;
    assert_contains(&said, "shop/old has no checked author");
    assert_contains(
        &said,
        r#"It uses: get configmaps "kube-root-ca.crt", get limitranges, update limitranges"#,
    );
    assert!(!said.contains("shop/new"), "{said}");
    Ok(())
}

/// Flux's kustomize-controller applies on the server's side as its own account, and names the
/// tenant's account in a header.
#[test]
fn flux_applies_a_tenants_policy_with_the_rights_of_the_account_that_it_impersonates() -> Result<()>
{
    let kanon = Kanon::start(WEBHOOK_ONLY)?;
    for (namespace, account) in [("flux-system", "kustomize-controller"), ("shop", "reconciler")] {
        kanon.create_namespace(namespace)?;
        kanon.kubectl(&["create", "serviceaccount", account, "--namespace", namespace])?;
    }
    kanon.kubectl(&[
        "create",
        "clusterrolebinding",
        "flux",
        "--clusterrole=cluster-admin",
        "--serviceaccount=flux-system:kustomize-controller",
    ])?;
    kanon.kubectl(&[
        "create",
        "rolebinding",
        "reconciler",
        "--namespace=shop",
        "--clusterrole=admin",
        "--serviceaccount=shop:reconciler",
    ])?;
    let flux = Endpoint::new(
        kanon.url(),
        Some(&kanon.token("flux-system", "kustomize-controller", &[])?),
    )?;
    let tenant = "system:serviceaccount:shop:reconciler";
    let apply = |policy: &Value, impersonated: Option<&str>, query: &str| {
        let path = kanon.path("Policy", &format!("shop/{}", text(policy, "/metadata/name")))?;
        let mut headers = vec![("content-type", "application/apply-patch+yaml")];
        headers.extend(impersonated.map(|user| ("impersonate-user", user)));
        let path = format!("{path}?fieldManager=kustomize-controller&force=true{query}");
        flux.send("PATCH", &path, &headers, policy.to_string())?.json()
    };

    let own = denying("own", "ConfigMap");
    eventually(|| apply(&own, Some(tenant), ""))?;
    assert_eq!(author(&kanon, "own")?, tenant);
    kanon.kubectl(&["wait", "--namespace=shop", "--for=condition=Ready", "policy/own"])?;
    assert_contains(
        kanon.refusal("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}}")?,
        "frozen",
    );
    // Flux takes any difference in a dry run for drift.
    let stored = kanon.get("Policy", "shop/own")?;
    assert_eq!(apply(&own, Some(tenant), "&dryRun=All")?["metadata"], stored["metadata"]);

    let quota = denying("quota", "ResourceQuota");
    assert_contains(
        format!("{:#}", apply(&quota, Some(tenant), "").unwrap_err()),
        &format!("{tenant} may not update resourcequotas"),
    );
    apply(&quota, None, "")?;
    assert_eq!(author(&kanon, "quota")?, "system:serviceaccount:flux-system:kustomize-controller");
    Ok(())
}

#[test]
fn a_tenants_rule_takes_no_object_from_a_cluster_wide_one() -> Result<()> {
    let kanon =
        Kanon::start("{cleanupController: {enabled: false}, reportsController: {enabled: false}}")?;
    kanon.create_namespace("shop")?;
    let generating = |owner: &str| {
        let body = format!(
            "generate: {{apiVersion: v1, kind: ConfigMap, namespace: shop, name: shared, synchronize: true, data: {{data: {{owner: {owner}}}}}}}"
        );
        let mut policy = policy(owner, "ServiceAccount", &body);
        policy["spec"]["rules"][0]["match"]["any"][0]["resources"]["names"] = json!([owner]);
        policy
    };
    let mut cluster_wide = generating("platform");
    cluster_wide["kind"] = "ClusterPolicy".into();
    cluster_wide["metadata"] = json!({"name": "platform"});
    kanon.apply_policy(cluster_wide.to_string())?;
    kanon.apply_policy(generating("tenant").to_string())?;
    let trigger = |name: &str, turn: u8| {
        kanon.apply(format!(
            "{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: {name}, namespace: shop, labels: {{turn: '{turn}'}}}}}}"
        ))
    };
    let is_of = |owner: &str| {
        let map = kanon.get("ConfigMap", "shop/shared")?;
        ensure!(map["data"]["owner"] == owner, "{map}");
        Ok(())
    };
    for owner in ["tenant", "platform"] {
        trigger(owner, 1)?;
        eventually(|| is_of(owner))?;
    }
    trigger("tenant", 2)?;
    consistently(std::time::Duration::from_secs(4), || is_of("platform"))
}

#[test]
fn one_rule_generates_a_role_with_its_binding_and_another_a_policy() -> Result<()> {
    let kanon =
        Kanon::start("{cleanupController: {enabled: false}, reportsController: {enabled: false}}")?;
    kanon.grant(Component::Background, "kyverno.io", &["policies"], &["create"])?;
    kanon.apply_policy(format!(
        "{{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: starter}}, spec: {{rules: [{{name: r,
          match: {{any: [resources: {{kinds: [Namespace]}}]}},
          generate: {{apiVersion: kyverno.io/v1, kind: Policy, namespace: shop, name: given, data: {{spec: {}}}}}}}]}}}}",
        denying("given", "LimitRange")["spec"]
    ))?;
    kanon.create_namespace("shop")?;
    eventually(|| kanon.get("Policy", "shop/given"))?;

    bind(&kanon, "shop", "admin")?;
    await_right(&kanon, "shop", "create policies.kyverno.io")?;
    let pair = |name: &str, resource: &str| {
        let each = format!(
            "list: '[`1`]', apiVersion: rbac.authorization.k8s.io/v1, namespace: shop, name: {name}"
        );
        let body = format!(
            "context: [{{name: it, variable: {{value: {resource}}}}}], generate: {{foreach: [
              {{{each}, kind: RoleBinding, data: {{roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: Role, name: {name}}}}}}},
              {{{each}, kind: Role, data: {{rules: [{{apiGroups: [''], resources: ['{{{{ it }}}}'], verbs: [update]}}]}}}}]}}"
        );
        post_as(&kanon, "shop", &policy(name, "ServiceAccount", &body), "")?.text()?;
        kanon.kubectl(&[
            "wait",
            "--namespace=shop",
            "--for=condition=Ready",
            &format!("policy/{name}"),
        ])
    };
    pair("more", "limitranges")?;
    pair("own", "configmaps")?;
    kanon.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: go, namespace: shop}}")?;
    eventually(|| kanon.get("RoleBinding", "shop/own"))?;
    kanon.absent("Role", "shop/more")?;
    kanon.absent("RoleBinding", "shop/more")
}
