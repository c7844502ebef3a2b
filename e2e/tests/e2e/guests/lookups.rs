//! Outside data is the calling cluster's, and never that of home.

use super::*;

const COUNTED: &str = "
apiVersion: kyverno.io/v2
kind: GlobalContextEntry
metadata: {name: whereabouts}
spec:
  kubernetesResource: {version: v1, resource: configmaps, namespace: kube-public}
  projections: [{name: place, jmesPath: \"[?metadata.name == 'whereabouts'].data.place | [0]\"}]
---
apiVersion: kyverno.io/v2
kind: GlobalContextEntry
metadata: {name: called}
spec:
  apiCall: {urlPath: /api/v1/namespaces/kube-public/configmaps/whereabouts, refreshInterval: 1s}
";

const IN_CEL: &str = r#"
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: by-cel}
spec:
  validationActions: [Deny]
  evaluation: {background: {enabled: false}}
  matchConstraints:
    resourceRules:
    - {apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: [CREATE], resourceNames: [by-cel]}
  validations:
  - expression: resource.Get('v1', 'configmaps', 'kube-public', 'whereabouts').data.place == '-'
    messageExpression: >-
      cluster.name + ' of ' + cluster.labels['kanon.io/cluster'] + ' found ' +
      resource.Get('v1', 'configmaps', 'kube-public', 'whereabouts').data.place + ' in ' +
      namespaceObject.metadata.labels.place + '.'
"#;

/// Denies the ConfigMap of this name, and quotes a field of what the source gives.
pub fn telling(name: &str, source: &str, field: &str) -> String {
    let found = format!("{{{{ found{field} }}}}");
    let rest = format!(
        "context: [{{name: found, {source}}}], validate: {{failureAction: Enforce, message: 'found {found}.',
         deny: {{conditions: {{all: [{{key: '{found}', operator: NotEquals, value: '-'}}]}}}}}}"
    );
    on_config_map(name, &rest)
}

impl Fleet {
    pub fn look_ups_read_the_calling_cluster(&self) -> Result<()> {
        for (name, cluster) in self.clusters() {
            let mut whereabouts = config_map("kube-public/whereabouts", json!({"place": name}));
            whereabouts["metadata"]["labels"] = json!({"cache.kyverno.io/enabled": "true"});
            cluster.apply_object(&whereabouts)?;
            cluster.patch(
                "Namespace",
                "default",
                json!({"metadata": {"labels": {"place": name}}}),
            )?;
        }
        self.home.apply(COUNTED)?;
        let path = "/api/v1/namespaces/kube-public/configmaps";
        let sources = [
            ("by-map", "configMap: {namespace: kube-public, name: whereabouts}", ".data.place"),
            ("by-call", &format!("apiCall: {{urlPath: {path}/whereabouts}}"), ".data.place"),
            ("by-watch", "globalReference: {name: whereabouts.place}", ""),
            ("by-poll", "globalReference: {name: called}", ".data.place"),
            ("by-name", "variable: {jmesPath: cluster}", ".name"),
        ];
        for (policy, source, field) in sources {
            self.enact(&telling(policy, source, field), "")?;
        }
        self.enact(IN_CEL, "")?;
        for (name, cluster) in self.clusters() {
            for (policy, ..) in sources {
                denies(cluster, &config_map(policy, json!({})), &format!("found {name}."))?;
            }
            let told = format!("{name} of {name} found {name} in {name}.");
            denies(cluster, &config_map("by-cel", json!({})), &told)?;
        }

        // Every cache is warm by now, and none may answer for another cluster.
        for (policy, ..) in sources {
            for (name, cluster) in self.clusters() {
                let answer = cluster.post(&config_map(policy, json!({})), "dryRun=All")?;
                assert_contains(answer.body, &format!("found {name}."));
            }
        }
        self.edge.patch(
            "ConfigMap",
            "kube-public/whereabouts",
            json!({"data": {"place": "moved"}}),
        )?;
        for policy in ["by-map", "by-call", "by-watch", "by-poll"] {
            denies(&self.edge, &config_map(policy, json!({})), "found moved.")?;
        }

        // What a guest lacks is not fetched from home instead.
        self.edge.delete("ConfigMap", "kube-public/whereabouts")?;
        for policy in ["by-map", "by-call", "by-cel"] {
            denies(&self.edge, &config_map(policy, json!({})), "not found")?;
        }
        for policy in ["by-call", "by-watch", "by-poll", "by-name"] {
            self.home.delete("ClusterPolicy", policy)?;
        }
        self.home.delete("ValidatingPolicy", "by-cel")
    }

    pub fn no_tenant_can_create_a_namespace_that_rules_read(&self) -> Result<()> {
        self.core.kubectl(&[
            "create",
            "clusterrole",
            "founder",
            "--verb=create,patch",
            "--resource=namespaces",
        ])?;
        self.core.kubectl(&[
            "create",
            "clusterrolebinding",
            "founder",
            "--clusterrole=founder",
            "--user=tenant",
        ])?;
        let namespace =
            |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        let create = |name, verb: &[&str]| {
            let arguments = [verb, &["-f-", "--as=tenant", "--dry-run=server"]].concat();
            self.core.kubectl_with_input(&arguments, &namespace(name).to_string())
        };
        eventually(|| create("platform", &["create"]))?;
        self.enact(
            &telling("allowed", "configMap: {namespace: platform, name: allowed}", ".data.a"),
            "",
        )?;
        self.home.apply(
            "{apiVersion: kyverno.io/v2, kind: GlobalContextEntry, metadata: {name: lists},
              spec: {kubernetesResource: {version: v1, resource: configmaps, namespace: lists}}}",
        )?;
        for name in ["platform", "lists", NAMESPACE] {
            for verb in [&["create"][..], &["apply", "--server-side"]] {
                eventually(|| {
                    let denial = create(name, verb).err().context("it is admitted")?.to_string();
                    ensure!(
                        denial.contains("policies read their data from the namespace"),
                        "{denial}"
                    );
                    Ok(())
                })?;
            }
            self.core.post(&namespace(name), "dryRun=All")?.text()?;
        }
        create("shop", &["create"])?;
        self.home.delete("GlobalContextEntry", "lists")?;
        self.home.delete("ClusterPolicy", "allowed")?;
        eventually(|| create("platform", &["create"])).map(drop)
    }

    pub fn rules_match_by_the_guests_namespaces_roles_and_kinds(&self) -> Result<()> {
        let labelled = "resources: {kinds: [ConfigMap], names: [by-label], namespaceSelector: {matchLabels: {place: edge}}}";
        let bound = "resources: {kinds: [ConfigMap], names: [by-role]}, clusterRoles: [view]";
        self.edge.kubectl(&[
            "create",
            "clusterrolebinding",
            "viewer",
            "--clusterrole=view",
            "--user=kubernetes-admin",
        ])?;
        self.enact(&policy("by-label", labelled, &denying("Matched.")), "")?;
        self.enact(&policy("by-role", bound, &denying("Matched.")), "")?;
        for name in ["by-label", "by-role"] {
            let object = config_map(name, json!({}));
            denies(&self.edge, &object, "Matched.")?;
            self.core.post(&object, "dryRun=All")?.text()?;
            self.home.post(&object, "dryRun=All")?.text()?;
        }

        // A kind that home lacks, and that the guest gets only after the policy.
        self.enact(&policy("kites", "resources: {kinds: [Kite]}", &denying("No kites.")), "")?;
        self.edge.apply_object(&open_crd("toys.example", "v1", "Kite"))?;
        let kite =
            json!({"apiVersion": "toys.example/v1", "kind": "Kite", "metadata": {"name": "red"}});
        denies(&self.edge, &kite, "No kites.")?;
        self.home.delete("ClusterPolicy", "kites")
    }
}
