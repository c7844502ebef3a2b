//! Validation and mutation in a guest, and the traces that they leave.

use super::*;
use crate::fixtures::{LABEL_CONFIG_MAPS, example, pod};

const DENIAL: &str = "Every Pod needs a team label";

impl Fleet {
    pub fn without_guests_there_is_nothing_new(&self) -> Result<()> {
        self.enact(LABEL_CONFIG_MAPS, "")?;
        let kinds = "leases,configmaps,secrets,mutatingwebhookconfigurations,validatingwebhookconfigurations";
        let labelled =
            self.home.kubectl(&["get", kinds, "-A", "-l", "kanon.io/cluster", "-o", "name"])?;
        assert_eq!(labelled, "");
        let all = self.home.kubectl(&["get", kinds, "-A", "-o", "name"])?;
        assert!(!all.contains("guest"), "{all}");
        let metrics = self.home.replica(Component::Webhook)?.metrics()?;
        assert!(!metrics.contains("kyverno_cluster_up{"), "{metrics}");
        Ok(())
    }

    pub fn a_secret_is_all_that_a_guest_needs(&self) -> Result<()> {
        for guest in self.guests() {
            self.join(guest)?;
            guest.add_namespace("only-here", json!({}))?;
            eventually(|| {
                let made = admits(guest, &config_map("only-here/settings", json!({})))?;
                ensure!(made["metadata"]["labels"] == json!({"foo": "bar"}), "{made}");
                Ok(())
            })?;
            assert!(guest.list("CustomResourceDefinition", "")?.is_empty());
            guest.absent("Namespace", NAMESPACE)?;
        }
        self.home.absent("Namespace", "only-here")?;

        // A later policy, for kinds that no webhook took so far.
        self.enact(&example("require-team"), "")?;
        for guest in self.guests() {
            denies(guest, &pod("web", json!({})), DENIAL)?;
            admits(guest, &pod("web", json!({"team": "shop"})))?;
            eventually(|| {
                let create = ["create", "deployment", "nginx", "--image=nginx", "--dry-run=server"];
                let denial = guest.kubectl(&create).err().context("it is admitted")?.to_string();
                ensure!(denial.contains("autogen-team-label"), "{denial}");
                Ok(())
            })?;
        }

        self.edge.delete("MutatingWebhookConfiguration", "kanon-edge-mutating")?;
        eventually(|| self.edge.get("MutatingWebhookConfiguration", "kanon-edge-mutating"))?;
        self.home.delete("ClusterPolicy", "stamp")?;
        eventually(|| {
            let rules = json!(self.edge.configurations()?).to_string();
            ensure!(!rules.contains("configmaps"), "{rules}");
            Ok(())
        })
    }

    /// At home the API server takes these over, and the webhook is no longer called for them.
    pub fn native_policies_at_home_leave_no_gap_in_a_guest(&self) -> Result<()> {
        let rest = "validate: {failureAction: Enforce, message: Never., cel: {generate: true, expressions: [expression: 'false']}}";
        let filter = "resources: {kinds: [ResourceQuota], operations: [CREATE]}";
        let stored = self.enact(&policy("native", filter, rest), "")?;
        assert_eq!(stored["status"]["validatingadmissionpolicy"]["generated"], true, "{stored}");
        let quota =
            json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "any"}});
        eventually(|| {
            let denial = self.home.post(&quota, "dryRun=All")?.body;
            ensure!(denial.contains("ValidatingAdmissionPolicy"), "{denial}");
            Ok(())
        })?;
        denies(&self.edge, &quota, "Never.")?;
        assert!(self.edge.list("ValidatingAdmissionPolicy", "")?.is_empty());

        // Nor does one stay at home once it selects only guests.
        self.enact(&policy("native", filter, rest), EVERY_GUEST)?;
        admits(&self.home, &quota)?;
        denies(&self.edge, &quota, "Never.")?;
        self.home.delete("ClusterPolicy", "native")
    }

    pub fn kanons_own_names_are_not_exempt(&self) -> Result<()> {
        let mut violating = pod("web", json!({}));
        violating["metadata"]["namespace"] = NAMESPACE.into();
        admits(&self.home, &violating)?;
        self.edge.add_namespace(NAMESPACE, json!({}))?;
        denies(&self.edge, &violating, DENIAL)?;

        // Nor are its accounts and objects, which anyone can name theirs after.
        let own = "resources: {kinds: [ConfigMap, ClusterRole], names: ['kyverno*']}";
        self.enact(&policy("own-names", own, &denying("Not that name.")), "")?;
        denies(&self.edge, &config_map("kyverno/kyverno", json!({})), "Not that name.")?;
        let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole",
            "metadata": {"name": "kyverno:admission-controller"}});
        denies(&self.edge, &role, "Not that name.")?;
        self.edge.kubectl(&[
            "create",
            "clusterrolebinding",
            "namesakes",
            "--clusterrole=cluster-admin",
            "--group=system:serviceaccounts:kyverno",
        ])?;
        for component in Component::ALL {
            let user = format!("--as=system:serviceaccount:kyverno:{}", component.deployment());
            eventually(|| {
                let run = self.edge.kubectl(&["run", "web", "--image=nginx", &user]);
                let Err(denial) = run else { panic!("a Pod was admitted {user}") };
                ensure!(denial.to_string().contains(DENIAL), "{denial}");
                Ok(())
            })?;
        }
        self.home.delete("ClusterPolicy", "own-names")?;

        // The other settings do hold.
        self.edge.add_namespace("kube-system", json!({}))?;
        violating["metadata"]["namespace"] = "kube-system".into();
        admits(&self.edge, &violating).map(drop)
    }

    pub fn violations_are_told_where_they_happen(&self) -> Result<()> {
        let audit = "validate: {failureAction: Audit, message: Frowned upon., deny: {}}";
        let refusing = "validate: {failureAction: Enforce, message: Not yet., pattern: {data: {ready: 'true'}}}";
        // Once the later policy is in force, so is the earlier.
        self.enact(&on_config_map("frowned-upon", audit), "")?;
        self.enact(&on_config_map("gate", refusing), "")?;
        denies(&self.edge, &config_map("gate", json!({})), "Not yet.")?;
        self.edge.create(config_map("only-here/frowned-upon", json!({})).to_string())?;
        let is_about_it = |event: &Value| {
            text(event, "/involvedObject/name") == "frowned-upon"
                && text(event, "/involvedObject/kind") == "ConfigMap"
        };
        let event = eventually(|| {
            self.edge.list("Event", "only-here")?.into_iter().find(is_about_it).context("no Event")
        })?;
        assert_eq!(event["reason"], "PolicyViolation");
        assert_contains(text(&event, "/message"), "Frowned upon.");
        for elsewhere in [&*self.home, &self.core] {
            assert!(!elsewhere.list("Event", "")?.iter().any(is_about_it));
        }

        eventually(|| {
            let metrics = self.home.replica(Component::Webhook)?.metrics()?;
            let has = |name: &str, parts: &[&str]| {
                let mut series = metrics.lines().filter(|line| line.starts_with(name));
                series.any(|line| parts.iter().all(|part| line.contains(part)))
            };
            let results = "kyverno_policy_results";
            ensure!(has("kyverno_admission_requests", &[r#"cluster="core""#]), "{metrics}");
            ensure!(has(results, &[r#"cluster="edge""#, "frowned-upon"]), "{metrics}");
            ensure!(!has(results, &[r#"cluster="core""#, "frowned-upon"]), "{metrics}");
            ensure!(has("kyverno_cluster_up", &[r#"cluster="edge""#, "} 1"]), "{metrics}");
            Ok(())
        })
    }
}
