//! Tenants' exceptions and the end of any, in both policy languages.

use std::time::Duration;

use e2e::*;

use crate::fixtures::*;

const VALUES: &str = "
backgroundController: {enabled: false}
cleanupController: {enabled: false}
features: {policyExceptions: {enabled: true, namespace: platform}}
";
const ALLOWED: &str = "kanon.io/tenant-exceptions: allowed";
const KINDS: [&str; 2] = ["policyexceptions.kyverno.io", "policyexceptions.policies.kyverno.io"];

/// Two policies, `rules` and `cel`, which each deny the ConfigMaps whose name has theirs.
fn policies(annotations: &str, native: bool) -> [String; 2] {
    let check = |name| format!("[expression: \"!object.metadata.name.contains('{name}')\"]");
    [
        format!(
            "{{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: rules, annotations: {{{annotations}}}}}, spec: {{rules: [{{
              name: r, match: {{any: [resources: {{kinds: [ConfigMap], operations: [CREATE]}}]}},
              validate: {{failureAction: Enforce, cel: {{generate: {native}, expressions: {}}}}}}}]}}}}",
            check("rules")
        ),
        format!(
            "{{apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy, metadata: {{name: cel, annotations: {{{annotations}}}}}, spec: {{
              autogen: {{validatingAdmissionPolicy: {{enabled: {native}}}}}, validations: {},
              matchConstraints: {{resourceRules: [{{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}}]}}}}}}",
            check("cel")
        ),
    ]
}

/// One of each kind, named `e`.
fn exceptions(namespace: &str, labels: &str) -> String {
    let metadata = format!("metadata: {{name: e, namespace: {namespace}, labels: {{{labels}}}}}");
    format!(
        "{{apiVersion: kyverno.io/v2, kind: PolicyException, {metadata}, spec: {{
          exceptions: [{{policyName: rules, ruleNames: [r]}}], match: {{any: [resources: {{kinds: [ConfigMap]}}]}}}}}}\n---
{{apiVersion: policies.kyverno.io/v1, kind: PolicyException, {metadata}, spec: {{policyRefs: [{{kind: ValidatingPolicy, name: cel}}]}}}}"
    )
}

fn start(values: &str) -> Result<Kanon> {
    let kanon = Kanon::start(values)?;
    ["shop", "bank", "platform"].iter().try_for_each(|it| kanon.create_namespace(it))?;
    Ok(kanon)
}

fn config_map(namespace: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": namespace, "name": name}})
}

/// Checks that both policies admit a violation, or else deny it with these words.
fn check(kanon: &Kanon, namespace: &str, denial: Option<&str>) -> Result<()> {
    ["rules", "cel"].iter().try_for_each(|name| {
        let reply = kanon.post(&config_map(namespace, name), "dryRun=All")?;
        let is_right = denial.map_or(reply.status == 201, |it| reply.body.contains(it));
        ensure!(is_right, "{namespace}/{name}: {}", reply.body);
        Ok(())
    })
}

fn await_status(kanon: &Kanon, namespace: &str, expected: &str) -> Result<()> {
    KINDS.iter().try_for_each(|kind| {
        eventually(|| {
            let table = kanon.kubectl(&["get", kind, "-A"])?;
            let table = table.split_whitespace().collect::<Vec<_>>().join(" ");
            ensure!(table.contains(&format!("{namespace} e {expected}")), "{table}");
            Ok(())
        })
    })
}

fn await_report(kanon: &Kanon, object: &Value, expected: &str) -> Result<()> {
    let name = format!("{}/{}", text(object, "/metadata/namespace"), text(object, "/metadata/uid"));
    eventually(|| {
        let report = kanon.get("PolicyReport", &name)?;
        ensure!(report["summary"][expected] == 2, "{name} has {}", report["results"]);
        Ok(())
    })
}

fn expire(kanon: &Kanon, namespace: &str, seconds: u64) -> Result<()> {
    let time = jiff::Timestamp::now() + Duration::from_secs(seconds);
    let label = format!("cleanup.kyverno.io/ttl: '{}'", time.strftime("%Y-%m-%dT%H%M%SZ"));
    kanon.apply(exceptions(namespace, &label)).map(drop)
}

#[test]
fn a_tenants_exception_counts_in_its_namespace_until_its_ttl() -> Result<()> {
    let kanon = start(VALUES)?;
    let ours = kanon.apply_object(&config_map("shop", "rules-cel"))?;
    let theirs = kanon.apply_object(&config_map("bank", "rules-cel"))?;
    policies("", false).iter().try_for_each(|it| kanon.apply_policy(it).map(drop))?;
    let misspelt = &policies("kanon.io/tenant-exceptions: allow", false)[1];
    assert_contains(format!("{:#}", kanon.apply(misspelt).unwrap_err()), "is not \"allowed\"");

    kanon.kubectl(&["-n=shop", "create", "rolebinding", "a", "--clusterrole=admin", "--user=a"])?;
    let own = exceptions("shop", "");
    eventually(|| kanon.kubectl_with_input(&["--as=a", "apply", "-f-"], &own))?;
    await_status(&kanon, "shop", "False NotAllowed")?;
    assert_contains(kanon.kubectl(&["get", "polex", "-A"])?, "ClusterPolicy rules takes no");
    check(&kanon, "shop", Some("denied the request"))?;
    await_report(&kanon, &ours, "fail")?;
    let mut another = documents(&own)?.remove(1);
    another["metadata"]["name"] = json!("another");
    assert_contains(kanon.post(&another, "dryRun=All")?.warnings.concat(), "has no effect");
    let lookup = "resource.List('v1', 'secrets', 'bank').items.size() > 0";
    another["spec"]["matchConditions"] = json!([{"name": "c", "expression": lookup}]);
    assert_contains(kanon.refusal(another.to_string())?, "no look-up");

    policies(ALLOWED, false).iter().try_for_each(|it| kanon.apply(it).map(drop))?;
    await_status(&kanon, "shop", "True OwnNamespace")?;
    check(&kanon, "shop", None)?;
    check(&kanon, "bank", Some("denied the request"))?;
    await_report(&kanon, &ours, "skip")?;
    await_report(&kanon, &theirs, "fail")?;

    std::fs::write(kanon.dir().join("p.yaml"), policies(ALLOWED, false).join("\n---\n"))?;
    std::fs::write(kanon.dir().join("bank.yaml"), exceptions("bank", ""))?;
    let live = ["apply", "p.yaml", "--cluster", "-r", "rules-cel", "-e", "bank.yaml"];
    assert_contains(command_line(&kanon, &live)?.1, "fail: 2, warn: 0, error: 0, skip: 2");
    let (_, previewed) = command_line(&kanon, &["preview", "bank.yaml"])?;
    assert!(previewed.contains("2 newly-passing") && !previewed.contains("shop"), "{previewed}");

    // No cleanup controller runs, and nothing is written at the time itself.
    expire(&kanon, "shop", 5)?;
    await_status(&kanon, "shop", "False Expired")?;
    check(&kanon, "shop", Some("denied the request"))?;
    await_report(&kanon, &ours, "fail")?;

    kanon.apply(exceptions("platform", ""))?;
    await_status(&kanon, "platform", "True Everywhere")?;
    check(&kanon, "bank", None)?;
    await_report(&kanon, &theirs, "skip")?;
    expire(&kanon, "platform", 3)?;
    await_report(&kanon, &theirs, "fail")
}

#[test]
fn a_native_policy_leaves_tenants_to_the_webhook_and_drops_what_expires() -> Result<()> {
    let kanon = start(&format!("{VALUES}reportsController: {{enabled: false}}"))?;
    let native = Some("ValidatingAdmissionPolicy");
    policies(ALLOWED, true).iter().try_for_each(|it| kanon.apply_policy(it).map(drop))?;
    eventually(|| check(&kanon, "shop", native))?;

    // The API server knows neither this function nor such a match.
    let unmet =
        "matchConditions: [{name: c, expression: \"image('a').registry() == 'b'\"}], policyRefs";
    let narrow = exceptions("shop", "").replace("policyRefs", unmet);
    kanon.apply(narrow.replace("kinds: [ConfigMap]", "names: ['other*']"))?;
    eventually(|| check(&kanon, "shop", Some("admission webhook")))?;
    check(&kanon, "bank", native)?;
    kanon.apply(exceptions("shop", ""))?;
    eventually(|| check(&kanon, "shop", None))?;
    check(&kanon, "bank", native)?;
    expire(&kanon, "shop", 2)?;
    eventually(|| check(&kanon, "shop", native))?;

    policies("", true).iter().try_for_each(|it| kanon.apply_policy(it).map(drop))?;
    expire(&kanon, "platform", 15)?;
    eventually(|| check(&kanon, "bank", None))?;
    await_status(&kanon, "platform", "False Expired")?;
    check(&kanon, "bank", Some("denied"))?;
    eventually(|| check(&kanon, "bank", native))
}

#[test]
fn by_default_the_annotation_alone_lets_a_tenant_stop_what_is_generated_for_it() -> Result<()> {
    let kanon =
        start("{cleanupController: {enabled: false}, reportsController: {enabled: false}}")?;
    let rule = |name, namespace| {
        format!(
            "{{name: {name}, match: {{any: [resources: {{kinds: [ConfigMap], names: [seed]}}]}}, generate: {{
              apiVersion: v1, kind: ConfigMap, name: {name}, namespace: {namespace}, synchronize: true, data: {{data: {{a: b}}}}}}}}"
        )
    };
    kanon.apply_policy(format!(
        "{{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: rules, annotations: {{{ALLOWED}}}}},
          spec: {{rules: [{}, {}]}}}}",
        rule("near", "shop"),
        rule("far", "bank"),
    ))?;
    let mut exception = documents(&exceptions("shop", "").replace("[r]", "['*']"))?.remove(0);
    kanon.apply_object(&exception)?;
    eventually(|| {
        let stored = kanon.get(KINDS[0], "shop/e")?;
        ensure!(stored["status"]["conditions"][0]["status"] == "True");
        Ok(())
    })?;
    kanon.apply_object(&config_map("shop", "seed"))?;
    eventually(|| kanon.get("ConfigMap", "bank/far"))?;
    consistently(Duration::from_secs(2), || kanon.absent("ConfigMap", "shop/near"))?;
    exception["metadata"]["labels"] = json!({"cleanup.kyverno.io/ttl": "10s"});
    kanon.apply_object(&exception)?;
    eventually(|| kanon.get("ConfigMap", "shop/near")).map(drop)
}

#[test]
fn under_a_star_no_namespace_admin_gains_the_right_to_write_them() -> Result<()> {
    let cluster = Cluster::without_controllers()?;
    let chart = project("deploy/helm/kanon");
    for (namespace, expected) in [("platform", true), ("*", false)] {
        let values = format!(
            "--set=features.policyExceptions.enabled=true,features.policyExceptions.namespace={namespace}"
        );
        let only = "--show-only=templates/user-roles.yaml";
        let roles = cluster.helm(&["template", chart.to_str().unwrap(), only, &values])?;
        let roles = documents(&roles)?;
        let admins = roles.iter().filter(|it| text(it, "/metadata/name").contains(":admin:"));
        let grants = admins.flat_map(|it| it["rules"].as_array().unwrap()).any(|rule| {
            rule["apiGroups"][0] == "kyverno.io"
                && rule["resources"].to_string().contains("policyexceptions")
        });
        assert_eq!(grants, expected, "{namespace}");
    }
    Ok(())
}
