//! What the chart's roles grant.

use std::process::Command;

use e2e::*;

/// `role: group` for each ClusterRole that grants a verb on a resource, under these `--set` values.
fn grants(values: &str, verb: &str, resource: &str) -> Result<Vec<String>> {
    let mut helm = Command::new(program("helm")?);
    helm.args(["template", "kyverno"]).arg(project("deploy/helm/kanon"));
    let rendered = output(helm.args(["--set", "crds.install=false", "--set", values]), "")?;
    let mut found = Vec::new();
    for role in documents(&rendered)?.iter().filter(|it| it["kind"] == "ClusterRole") {
        for rule in role["rules"].as_array().into_iter().flatten() {
            let has = |field: &str, item| rule[field].as_array().unwrap().contains(&json!(item));
            if has("verbs", verb) && has("resources", resource) {
                found.push(format!(
                    "{}: {}",
                    text(role, "/metadata/name"),
                    text(rule, "/apiGroups/0")
                ));
            }
        }
    }
    Ok(found)
}

#[test]
fn no_namespaces_admin_writes_exceptions_that_count_everywhere() -> Result<()> {
    let writers = |namespace| {
        let values = "features.policyExceptions.enabled=true,features.policyExceptions.namespace";
        grants(&format!("{values}={namespace}"), "create", "policyexceptions")
    };
    // Users bind these roles by Kyverno's names, so each grants what it does there.
    let roles = ["policies: policies.kyverno.io", "policyexceptions: kyverno.io"];
    assert_eq!(writers("one")?, roles.map(|it| format!("kyverno:rbac:admin:{it}")));
    assert_eq!(writers("*")?, [""; 0]);
    Ok(())
}

#[test]
fn a_controllers_own_role_has_what_its_features_need() -> Result<()> {
    let core = |name, group| format!("kyverno:{name}-controller:core: {group}");
    let listers = grants("rbac.roles.aggregate.view=false", "list", "ephemeralreports")?;
    for name in ["admission", "background"] {
        assert!(listers.contains(&core(name, "reports.kyverno.io")), "{listers:?}");
    }
    for (feature, verb, name) in [
        ("generateMutatingAdmissionPolicy", "create", "admission"),
        ("mutatingAdmissionPolicyReports", "list", "reports"),
    ] {
        let holders = |on| {
            grants(&format!("features.{feature}.enabled={on}"), verb, "mutatingadmissionpolicies")
        };
        assert_eq!(holders(true)?, [core(name, "admissionregistration.k8s.io")]);
        assert_eq!(holders(false)?, [""; 0]);
    }
    Ok(())
}

#[test]
fn the_secrets_of_guests_are_granted_as_the_values_name_them() -> Result<()> {
    let cluster = Cluster::with_chart("")?.with_controllers()?;
    let allowed = |verb: &str, namespace: &str, name: &str| {
        let may = |role: &&str| {
            let user = format!("--as=system:serviceaccount:kyverno:kyverno-{role}-controller");
            let secret = format!("secrets/{name}");
            cluster.kubectl(&["auth", "can-i", verb, &secret, "-n", namespace, &user]).is_ok()
        };
        ["admission", "background", "cleanup", "reports"].into_iter().filter(may).count()
    };
    assert_eq!([allowed("get", "fleet", "a"), allowed("get", "kyverno", "edge-1")], [0, 3]);

    let install = |guests: &str| {
        cluster.install_chart(&project("deploy/helm/kanon"), &[format!("guests: {guests}")])
    };
    cluster.create_namespace("fleet")?;
    cluster.create_namespace("virtual")?;
    install("{kubeconfigSecrets: [fleet/b, fleet, virtual/vc-a], cleanup: [edge-1]}")?;
    assert_eq!([allowed("get", "fleet", "a"), allowed("update", "fleet", "a")], [4, 0]);
    assert_eq!([allowed("watch", "virtual", "vc-a"), allowed("get", "virtual", "b")], [4, 0]);
    assert_eq!([allowed("get", "kyverno", "edge-1"), allowed("get", "kyverno", "edge-2")], [4, 3]);

    for guests in ["{kubeconfigSecrets: [fleet/]}", "{kubeconfigSecrets: ['']}", "{cleanup: ['*']}"]
    {
        assert_contains(format!("{:#}", install(guests).unwrap_err()), "guests.");
    }
    Ok(())
}
