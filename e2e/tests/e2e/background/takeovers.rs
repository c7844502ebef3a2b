//! A user's object is never lost, and an object converges or its policy says why not.

use super::*;
use crate::fixtures::command_line;

const FOR_SHOP: &str = "{kinds: [Namespace], names: [shop]}";

fn synchronized(name: &str, api_version: &str, kind: &str, data: &str) -> String {
    let namespace = if kind == "ClusterRole" { "" } else { "namespace: shop," };
    let generate = format!(
        "generate: {{synchronize: true, generateExisting: true, apiVersion: {api_version}, kind: {kind}, \
         {namespace} name: {name}, data: {data}}}"
    );
    policy(name, FOR_SHOP, &generate)
}

/// Waits until the policy's status and the Namespace's report both say why.
fn says(kanon: &Kanon, kind: &str, name: &str, why: &str) -> Result<()> {
    eventually(|| {
        let status = kanon.get(kind, name)?["status"].clone();
        ensure!(
            status["policyStatus"] == "unschedulable" && text(&status, "/message").contains(why),
            "{status}"
        );
        let reports = kanon.list("ClusterPolicyReport", "")?;
        let mut results =
            reports.iter().flat_map(|it| it["results"].as_array().into_iter().flatten());
        let tells = |it: &Value| {
            it["policy"] == name && it["result"] == "fail" && text(it, "/message").contains(why)
        };
        ensure!(results.any(tells), "no result says {why}");
        Ok(())
    })
}

fn copies(kanon: &Kanon) -> Result<Vec<Value>> {
    let listed: Value = serde_json::from_str(&command_line(kanon, &["restore", "-o", "json"])?.1)?;
    Ok(serde_json::from_value(listed["copies"].clone())?)
}

#[test]
fn a_takeover_saves_a_copy_or_waits() -> Result<()> {
    let kanon = Kanon::start("backgroundController: {extraArgs: {maxSavedCopyBytes: '1500000'}}")?;
    kanon.grant(Component::Background, "", &["secrets"], &ALL_VERBS)?;
    kanon.create_namespace("shop")?;
    // Larger than one part, and split inside a character.
    let large = json!({ "chart": "ü\"".repeat(330_000) });
    let own = |kind, name, data: &Value| {
        let metadata = json!({ "namespace": "shop", "name": name, "labels": { "owner": "alice" } });
        kanon
            .post(
                &json!({ "apiVersion": "v1", "kind": kind, "metadata": metadata, "data": data }),
                "",
            )?
            .json()
    };
    let first = own("ConfigMap", "first", &large)?;
    own("ConfigMap", "second", &large)?;
    own("Secret", "login", &json!({ "word": "aHVudGVyMg==" }))?;

    kanon.apply_policy(synchronized("first", "v1", "ConfigMap", "{data: {proxy: squid}}"))?;
    kanon.apply_policy(synchronized("login", "v1", "Secret", "{stringData: {word: other}}"))?;
    becomes(&kanon, "ConfigMap", "shop/first", "/data", json!({ "proxy": "squid" }))?;
    becomes(&kanon, "Secret", "shop/login", "/data/word", json!("b3RoZXI="))?;
    let saved = copies(&kanon)?;
    assert_eq!(saved.len(), 2);
    let name = text(&saved[0], "/name");
    assert!(!json!(kanon.list("ConfigMap", "")?).to_string().contains("aHVudGVyMg"));
    assert_contains(
        command_line(&kanon, &["restore", "secret/login", "-o", "yaml"])?.1,
        "word: aHVudGVyMg==",
    );
    eventually(|| {
        ensure!(
            json!(kanon.list("Event", "shop")?).to_string().contains(name),
            "no Event names {name}"
        );
        Ok(())
    })?;

    kanon.apply_policy(synchronized("second", "v1", "ConfigMap", "{data: {proxy: squid}}"))?;
    says(&kanon, "ClusterPolicy", "second", "takeover waits")?;
    assert!(kanon.get("ConfigMap", "shop/second")?["data"] == large);

    kanon.delete("ClusterPolicy", "first")?;
    stay(&kanon, "ConfigMap", &[("shop/first", text(&first, "/metadata/uid"))])?;
    assert_eq!(command_line(&kanon, &["restore", name])?.0, 0);
    let restored = kanon.get("ConfigMap", "shop/first")?;
    for field in ["/data", "/metadata/labels", "/metadata/uid"] {
        assert!(restored.pointer(field) == first.pointer(field), "{field}");
    }
    // What it held in between has been saved too.
    assert_contains(command_line(&kanon, &["restore", "shop/first"])?.1, "may be");
    assert_eq!(command_line(&kanon, &["restore", name, "--discard"])?.0, 0);
    becomes(&kanon, "ConfigMap", "shop/second", "/data", json!({ "proxy": "squid" }))?;
    becomes(&kanon, "ClusterPolicy", "second", "/status/policyStatus", json!("active"))
}

#[test]
fn a_generating_policy_leaves_a_users_object_alone() -> Result<()> {
    let kanon = Kanon::start("")?;
    kanon.create_namespace("shop")?;
    kanon.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: taken, namespace: shop}, data: {by: alice}}")?;
    let template = ["taken", "free"].map(|name| {
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, namespace: shop}}, data: {{by: policy}}}}")
    });
    let rule = json!({ "apiGroups": [""], "apiVersions": ["v1"], "resources": ["namespaces"], "resourceNames": ["shop"], "operations": ["CREATE"] });
    let policy = json!({
        "apiVersion": "policies.kyverno.io/v1", "kind": "GeneratingPolicy", "metadata": { "name": "polite" },
        "spec": {
            "useServerSideApply": true,
            "evaluation": { "synchronize": { "enabled": true }, "generateExisting": { "enabled": true } },
            "matchConstraints": { "resourceRules": [rule] },
            "generate": [{ "template": { "value": template.join("\n---\n") } }],
        },
    });
    kanon.apply_policy(policy.to_string())?;
    becomes(&kanon, "ConfigMap", "shop/free", "/data/by", json!("policy"))?;
    says(
        &kanon,
        "GeneratingPolicy",
        "polite",
        "ConfigMap shop/taken: it exists and was not generated",
    )?;
    assert_eq!(kanon.get("ConfigMap", "shop/taken")?["data"]["by"], "alice");

    // The version with which the controller creates by an apply cannot overwrite what got there first.
    let late = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "taken", "namespace": "shop", "resourceVersion": "1" } });
    assert_contains(format!("{:#}", kanon.apply_object(&late).unwrap_err()), "has been modified");

    kanon.delete("ConfigMap", "shop/taken")?;
    becomes(&kanon, "ConfigMap", "shop/taken", "/data/by", json!("policy"))?;
    becomes(&kanon, "GeneratingPolicy", "polite", "/status/policyStatus", json!("active"))
}

#[test]
fn what_the_server_filled_in_stays_and_only_a_manifest_is_made_anew() -> Result<()> {
    const RBAC: &str = "rbac.authorization.k8s.io";
    let kanon = Kanon::start("")?;
    kanon.grant(Component::Background, "", &["persistentvolumeclaims"], &ALL_VERBS)?;
    let verbs = [&ALL_VERBS[..], &["bind", "escalate"]].concat();
    kanon.grant(Component::Background, RBAC, &["clusterroles", "rolebindings"], &verbs)?;
    kanon.create_namespace("shop")?;
    kanon.create(
        "{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: example.com/disk,
          metadata: {name: usual, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}}",
    )?;
    let version = format!("{RBAC}/v1");

    let viewers = |tier| {
        let selector = format!("{{matchLabels: {{{RBAC}/aggregate-to-view: 'true'}}}}");
        let data = format!(
            "{{metadata: {{labels: {{tier: {tier}}}}}, rules: [], aggregationRule: {{clusterRoleSelectors: [{selector}]}}}}"
        );
        synchronized("viewers", &version, "ClusterRole", &data)
    };
    kanon.apply_policy(viewers("one"))?;
    let filled = eventually(|| {
        let role = kanon.get("ClusterRole", "viewers")?;
        ensure!(role.pointer("/rules/0").is_some(), "no rules");
        Ok(role)
    })?;
    kanon.apply_policy(viewers("two"))?;
    becomes(&kanon, "ClusterRole", "viewers", "/metadata/labels/tier", json!("two"))?;
    // Kubernetes would fill emptied rules in again, so only the history tells.
    let history = kanon.api().get(&format!(
        "/apis/{version}/clusterroles?watch=true&timeoutSeconds=1&fieldSelector=metadata.name=viewers&resourceVersion={}",
        text(&filled, "/metadata/resourceVersion")
    ))?;
    assert_contains(&history, r#""tier":"two""#);
    for event in history.lines() {
        let event: Value = serde_json::from_str(event)?;
        assert!(event["type"] == "MODIFIED" && event["object"]["rules"][0].is_object(), "{event}");
    }

    let binding = |role| {
        let data = format!(
            "{{roleRef: {{apiGroup: {RBAC}, kind: ClusterRole, name: {role}}}, subjects: [{{kind: Group, name: team}}]}}"
        );
        synchronized("team", &version, "RoleBinding", &data)
    };
    for role in ["admin", "view"] {
        kanon.apply_policy(binding(role))?;
        becomes(&kanon, "RoleBinding", "shop/team", "/roleRef/name", json!(role))?;
    }

    let claim = |tier, mode| {
        let spec = format!("{{accessModes: [{mode}], resources: {{requests: {{storage: 1Gi}}}}}}");
        synchronized(
            "data",
            "v1",
            "PersistentVolumeClaim",
            &format!("{{metadata: {{labels: {{tier: {tier}}}}}, spec: {spec}}}"),
        )
    };
    for tier in ["one", "two"] {
        kanon.apply_policy(claim(tier, "ReadWriteOnce"))?;
        becomes(
            &kanon,
            "PersistentVolumeClaim",
            "shop/data",
            "/metadata/labels/tier",
            json!(tier),
        )?;
    }
    let made = kanon.get("PersistentVolumeClaim", "shop/data")?;
    assert_eq!(made["spec"]["storageClassName"], "usual");
    kanon.apply_policy(claim("two", "ReadWriteMany"))?;
    says(&kanon, "ClusterPolicy", "data", "immutable")?;
    let kept = kanon.get("PersistentVolumeClaim", "shop/data")?;
    assert!(
        kept["metadata"]["uid"] == made["metadata"]["uid"]
            && kept["metadata"]["deletionTimestamp"].is_null()
    );
    Ok(())
}

#[test]
fn an_edit_orphans_what_it_drops_for_good() -> Result<()> {
    let mut kanon = Kanon::start(VALUES)?;
    let named = |name: &str| {
        let generate = format!(
            "generate: {{synchronize: true, orphanDownstreamOnPolicyDelete: true, apiVersion: v1, kind: ConfigMap, \
             namespace: default, name: '{name}-{{{{ request.object.data.part }}}}'}}"
        );
        policy("parts", "{kinds: [ConfigMap], names: [order]}", &generate)
    };
    kanon.apply_policy(named("old"))?;
    kanon.create(config_map("order", "data: {part: a}"))?;
    let old = uid(&kanon, "ConfigMap", "old-a")?;

    // The edit and a change of the trigger come together.
    kanon.stop(Component::Background)?;
    kanon.apply(named("new"))?;
    kanon.patch("ConfigMap", "order", json!({ "data": { "other": "x" } }))?;
    kanon.run(Component::Background)?;
    uid(&kanon, "ConfigMap", "new-a")?;
    // What the trigger itself drops still goes.
    kanon.patch("ConfigMap", "order", json!({ "data": { "part": "b" } }))?;
    eventually(|| kanon.absent("ConfigMap", "new-a"))?;
    kanon.delete("ConfigMap", "order")?;
    eventually(|| kanon.absent("ConfigMap", "new-b"))?;
    stay(&kanon, "ConfigMap", &[("old-a", &old)])
}
