//! A cluster-scoped firewall rule follows a LoadBalancer Service, under the same names in two guests.

use super::*;
use crate::fixtures::example;

const RULE: &str = "GlobalNetworkPolicy";
const PORTS: &str = "/spec/ingress/0/destination/ports";
const POLICY: &str = "service-firewall";

fn rule_of(service: &str) -> String {
    format!("open-default-{service}")
}

fn service_key(service: &str) -> String {
    format!("services/specs/default/{service}")
}

fn create_service(guest: &Guest, name: &str, port: u16) -> Result<Value> {
    guest.create(format!(
        "{{apiVersion: v1, kind: Service, metadata: {{name: {name}}}, spec: {{type: LoadBalancer, ports: [{{port: {port}}}]}}}}"
    ))?;
    guest.patch_status("Service", name, json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}}))
}

/// Creates a Service with an address, and returns its rule once that is sealed.
fn expose(guest: &Guest, name: &str, port: u16) -> Result<Value> {
    create_service(guest, name, port)?;
    eventually(|| {
        let rule = becomes(guest, RULE, &rule_of(name), PORTS, json!([port]))?;
        let seal = text(&rule, "/metadata/annotations/kanon.io~1seal");
        ensure!(seal.contains(text(&rule, "/metadata/uid")), "it is not sealed");
        Ok(rule)
    })
}

fn goes(guest: &Guest, service: &str) -> Result<()> {
    eventually(|| guest.absent(RULE, &rule_of(service)))
}

impl Fleet {
    /// Home has neither the kind nor a right to it.
    pub fn install_kinds(&self) -> Result<()> {
        let definition = documents(&example("service-firewall-setup"))?.remove(1);
        self.guests().iter().try_for_each(|guest| guest.apply_object(&definition).map(drop))
    }

    pub fn a_firewall_rule_follows_its_service_in_each_guest(&self) -> Result<()> {
        self.enact(&example(POLICY), "env in (edge, core)")?;
        self.guests().iter().try_for_each(|guest| self.await_ledger(guest, POLICY))?;
        expose(&self.edge, "web", 80)?;
        let others = expose(&self.core, "web", 443)?;

        let rule = rule_of("web");
        self.edge.patch("Service", "web", json!({"spec": {"ports": [{"port": 8080}]}}))?;
        becomes(&self.edge, RULE, &rule, PORTS, json!([8080]))?;
        self.edge.delete(RULE, &rule)?;
        becomes(&self.edge, RULE, &rule, PORTS, json!([8080]))?;
        self.edge.delete("Service", "web")?;
        goes(&self.edge, "web")?;
        assert_eq!(self.core.get(RULE, &rule)?, others);
        self.core.delete("Service", "web")?;
        goes(&self.core, "web")
    }

    /// Even where the objects have equal UIDs, as in a cluster that was restored from the other's backup.
    pub fn marks_of_one_guest_mean_nothing_in_another(&self) -> Result<()> {
        let original = expose(&self.edge, "twin", 80)?;
        let key = format!("crd.projectcalico.org/globalnetworkpolicies/{}", rule_of("twin"));
        self.edge.replicate(&key, &self.core)?;
        // In its own guest, a rule with these marks and no Service would go.
        eventually(|| is_kept(&self.core, &original))?;
        consistently(QUIET, || is_kept(&self.core, &original))?;

        self.edge.delete("Service", "twin")?;
        goes(&self.edge, "twin")?;
        let shared = expose(&self.edge, "shared", 80)?;
        self.edge.replicate(&service_key("shared"), &self.core)?;
        eventually(|| self.core.get(RULE, &rule_of("shared")))?;
        self.core.erase(&service_key("shared"))?;
        goes(&self.core, "shared")?;
        is_kept(&self.edge, &shared)?;
        is_kept(&self.core, &original)
    }

    pub fn no_orphan_outlasts_an_outage(&mut self) -> Result<()> {
        let foreign = self.core.get(RULE, &rule_of("twin"))?;
        expose(&self.edge, "one", 80)?;
        let first = expose(&self.core, "one", 80)?;
        let second = expose(&self.edge, "two", 80)?;
        expose(&self.core, "two", 80)?;

        self.home.kill_all();
        self.edge.erase(&service_key("one"))?;
        self.core.erase(&service_key("two"))?;
        self.home.run_all()?;
        goes(&self.edge, "one")?;
        goes(&self.core, "two")?;

        // The Service goes in the guest's last moment, of which no watch tells.
        self.core.stop_api_server()?;
        self.core.erase(&service_key("one"))?;
        expose(&self.edge, "meanwhile", 80)?;
        self.core.restart_api_server()?;
        goes(&self.core, "one")?;
        assert_ne!(expose(&self.core, "one", 80)?["metadata"]["uid"], first["metadata"]["uid"]);
        is_kept(&self.edge, &second)?;
        is_kept(&self.core, &foreign)
    }

    pub fn a_guest_that_is_no_longer_selected_loses_its_rules(&self) -> Result<()> {
        let foreign = self.core.get(RULE, &rule_of("twin"))?;
        let others = self.edge.get(RULE, &rule_of("two"))?;
        self.core.amend(&self.home, json!({"metadata": {"labels": {"env": "other"}}}))?;
        goes(&self.core, "one")?;
        is_kept(&self.core, &foreign)?;
        is_kept(&self.edge, &others)
    }

    /// As by `kubectl replace --force`. The garbage collector takes the old Secret's ledgers.
    pub fn a_secret_that_is_made_anew_loses_nothing(&self) -> Result<()> {
        let rule = self.edge.get(RULE, &rule_of("two"))?;
        self.edge.leave(&self.home)?;
        self.join(&self.edge)?;
        consistently(QUIET, || is_kept(&self.edge, &rule))?;
        eventually(|| {
            self.edge.patch("Service", "two", json!({"spec": {"ports": [{"port": 81}]}}))
        })?;
        becomes(&self.edge, RULE, &rule_of("two"), PORTS, json!([81]))?;
        eventually(|| self.edge.delete("Service", "meanwhile"))?;
        goes(&self.edge, "meanwhile")?;
        is_kept(&self.edge, &rule)
    }

    pub fn uninstalling_takes_the_webhook_configurations_along(&mut self) -> Result<()> {
        assert_eq!(self.core.configurations()?.len(), 4);
        self.home.delete("ClusterRole", "kyverno:admission-controller")?;
        // The webhook's watch has told it by the time that the garbage collector's has.
        let own = "kyverno-resource-validating-webhook-cfg";
        eventually(|| self.home.absent("ValidatingWebhookConfiguration", own))?;
        self.home.stop(Component::Webhook)?;
        assert_eq!(self.core.configurations()?, [Value::Null; 0]);
        Ok(())
    }

    pub fn removal_deletes_only_the_webhook_configurations(&self) -> Result<()> {
        let users = self.edge.create(
            "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration,
              metadata: {name: kanon-edge-users, labels: {kanon.io/cluster: other}}}",
        )?;
        let rule = self.edge.get(RULE, &rule_of("two"))?;
        let mark = self.edge.audit_mark()?;
        self.edge.leave(&self.home)?;
        eventually(|| {
            ensure!(self.edge.configurations()?.is_empty(), "a configuration is left");
            let kinds = "leases,configmaps,updaterequests";
            let left = self.home.kubectl(&[
                "get",
                kinds,
                "-n",
                NAMESPACE,
                "-l",
                "kanon.io/cluster=edge",
                "-o",
                "name",
            ])?;
            ensure!(left.is_empty(), "{left}");
            Ok(())
        })?;

        // From now on the cluster is none of Kanon's business.
        self.edge.erase(&service_key("two"))?;
        self.home.delete("ClusterPolicy", POLICY)?;
        consistently(QUIET, || is_kept(&self.edge, &rule))?;
        is_kept(&self.edge, &users)?;
        assert!(self.edge.configurations()?.is_empty());
        for write in self.edge.writes_since(mark)? {
            let deletes = write.verb.starts_with("delete");
            assert!(!deletes || write.resource.ends_with("webhookconfigurations"), "{write:?}");
        }
        Ok(())
    }
}
