//! Nothing is deleted in a guest that has not been named for it.

use super::*;

fn sweeping(name: &str) -> String {
    format!(
        "{{apiVersion: kyverno.io/v2, kind: ClusterCleanupPolicy, metadata: {{name: {name}}},
          spec: {{schedule: '@every 1s', match: {{any: [resources: {{kinds: [ConfigMap], names: [{name}]}}]}}}}}}"
    )
}

impl Fleet {
    pub fn cleanup_and_ttls_need_an_invitation(&self) -> Result<()> {
        self.home.grant(Component::Cleanup, "", &["configmaps"], &["list", "watch", "delete"])?;
        self.home.grant(Component::Cleanup, "", &["secrets"], &["get"])?;
        let mut expiring = config_map("expiring", json!({}));
        expiring["metadata"]["labels"] = json!({"cleanup.kyverno.io/ttl": "1s"});
        for (_, cluster) in self.clusters() {
            cluster.apply_object(&config_map("swept-at-home", json!({})))?;
            cluster.apply_object(&config_map("swept-at-edge", json!({})))?;
            cluster.apply_object(&expiring)?;
        }
        self.home.apply(sweeping("swept-at-home"))?;
        self.home.apply(selecting(&sweeping("swept-at-edge"), "env=edge")?)?;
        let ttl = |value: Value| json!({"metadata": {"annotations": {"kanon.io/ttl": value}}});
        self.core.amend(&self.home, ttl(json!("true")))?;

        let gone = [
            ("home", "swept-at-home"),
            ("home", "expiring"),
            ("edge", "swept-at-edge"),
            ("core", "expiring"),
        ];
        let only_those_are_gone = || {
            for (place, cluster) in self.clusters() {
                for name in ["swept-at-home", "swept-at-edge", "expiring"] {
                    let is_gone = cluster.find("ConfigMap", name)?.is_none();
                    ensure!(
                        is_gone == gone.contains(&(place, name)),
                        "{name} in {place}: gone is {is_gone}"
                    );
                }
            }
            Ok(())
        };
        eventually(only_those_are_gone)?;
        consistently(QUIET, only_those_are_gone)?;
        self.a_ttl_needs_the_right_to_delete_in_the_guest(&expiring)?;

        self.core.amend(&self.home, ttl(Value::Null))?;
        eventually(|| {
            self.core.apply_object(&expiring)?;
            consistently(QUIET, || self.core.get("ConfigMap", "expiring"))
        })?;
        self.home.delete("ClusterCleanupPolicy", "swept-at-home")?;
        self.home.delete("ClusterCleanupPolicy", "swept-at-edge")
    }

    /// Whether or not the user has that right at home, or the name of one of Kanon's accounts.
    fn a_ttl_needs_the_right_to_delete_in_the_guest(&self, expiring: &Value) -> Result<()> {
        let users = ["mallory", "system:serviceaccount:kyverno:kyverno-background-controller"];
        let bind = |cluster: &Cluster, role: &str| {
            let subjects = users.map(|user| format!("--user={user}"));
            let role = format!("--clusterrole={role}");
            cluster.kubectl(&["create", "rolebinding", "makers", &role, &subjects[0], &subjects[1]])
        };
        self.core.kubectl(&[
            "create",
            "clusterrole",
            "maker",
            "--verb=create",
            "--resource=configmaps",
        ])?;
        bind(&self.core, "maker")?;
        bind(&self.home, "admin")?;
        for user in users {
            eventually(|| {
                let arguments = ["create", "--dry-run=server", "--as", user, "-f", "-"];
                let answer = self.core.kubectl_with_input(&arguments, &expiring.to_string());
                let denial = answer.err().with_context(|| format!("{user} may set a TTL"))?;
                ensure!(denial.to_string().contains("takes the right to delete"), "{denial}");
                Ok(())
            })?;
        }
        self.home.delete("RoleBinding", "makers")
    }
}
