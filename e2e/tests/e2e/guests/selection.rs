//! `kanon.io/clusters` on policies and exceptions.

use super::*;

const DENIAL: &str = "Not in this place.";

fn exception(namespace: &str) -> String {
    format!(
        "{{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {{name: pardon, namespace: {namespace}}},
          spec: {{exceptions: [{{policyName: choosy, ruleNames: [main]}}], match: {{any: [resources: {{kinds: [ConfigMap]}}]}}}}}}"
    )
}

impl Fleet {
    pub fn selectors_follow_the_guests_labels(&self) -> Result<()> {
        let choosy = on_config_map("choosy", &denying(DENIAL));
        assert_contains(self.home.refusal(selecting(&choosy, "env in (")?)?, SELECTOR);
        for (selector, denying) in [
            ("env=edge", &["edge"][..]),
            (EVERY_GUEST, &["edge", "core"]),
            ("kanon.io/cluster=home", &["home"]),
            ("env in (edge, rim)", &["edge"]),
        ] {
            self.enact(&choosy, selector)?;
            self.only_these_deny(denying).with_context(|| selector)?;
        }
        let label = |guest: &Guest, env: &str| {
            guest.amend(&self.home, json!({"metadata": {"labels": {"env": env}}}))
        };
        label(&self.core, "rim")?;
        label(&self.edge, "other")?;
        self.only_these_deny(&["core"])?;

        self.enact(&on_config_map("choosy", &denying("Not in {{ cluster.labels.env }}.")), "env")?;
        denies(&self.core, &config_map("choosy", json!({})), "Not in rim.")?;
        label(&self.core, "core")?;
        denies(&self.core, &config_map("choosy", json!({})), "Not in core.")?;

        self.enact(&choosy, "")?;
        self.home.apply(selecting(&exception(NAMESPACE), "env=edge")?)?;
        self.only_these_deny(&["home", "edge", "core"])?;
        label(&self.edge, "edge")?;
        self.only_these_deny(&["home", "core"])?;
        self.home.apply(exception(NAMESPACE))?;
        self.only_these_deny(&[])?;
        self.home.delete("PolicyException.kyverno.io", "kyverno/pardon")?;
        self.only_these_deny(&["home", "edge", "core"])
    }

    /// Whoever has a namespace at home has no say over its namesakes.
    pub fn tenants_stay_at_home(&self) -> Result<()> {
        let allowing =
            json!({"metadata": {"annotations": {"kanon.io/tenant-exceptions": "allowed"}}});
        self.home.patch("ClusterPolicy", "choosy", allowing)?;
        let pardon = exception("default");
        assert_contains(self.home.refusal(selecting(&pardon, EVERY_GUEST)?)?, "home cluster");
        self.home.apply(pardon)?;
        self.only_these_deny(&["edge", "core"])?;
        self.home.delete("PolicyException.kyverno.io", "pardon")?;

        let namespaced =
            on_config_map("choosy", &denying(DENIAL)).replace("ClusterPolicy", "Policy");
        assert_contains(self.home.refusal(selecting(&namespaced, EVERY_GUEST)?)?, "home cluster");
        self.enact(&namespaced, "")?;
        self.home.delete("ClusterPolicy", "choosy")?;
        self.only_these_deny(&["home"])?;
        self.home.delete("Policy", "choosy")
    }

    fn only_these_deny(&self, names: &[&str]) -> Result<()> {
        eventually(|| {
            for (name, cluster) in self.clusters() {
                let reply = cluster.post(&config_map("choosy", json!({})), "dryRun=All")?;
                let is_right = match names.contains(&name) {
                    true => reply.body.contains(DENIAL),
                    false => reply.status == 201,
                };
                ensure!(is_right, "{name} answers {reply:?}");
            }
            Ok(())
        })
    }
}
