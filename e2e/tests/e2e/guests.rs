//! One installation serves other clusters. API servers are costly, so two stories share theirs.

mod admission;
mod callers;
mod cleanup;
mod firewall;
mod generation;
mod images;
mod lookups;
mod quota;
mod reports;
mod secrets;
mod selection;

use std::time::Duration;

use e2e::*;

/// Long enough for a wrong write or deletion to happen, under the grace period of [`VALUES`].
const QUIET: Duration = Duration::from_secs(3);
const VALUES: &str = "
features: {policyExceptions: {enabled: true, namespace: kyverno}}
backgroundController: {extraArgs: {orphanGracePeriod: 1s}}";
const SELECTOR: &str = "kanon.io/clusters";
const EVERY_GUEST: &str = "kanon.io/cluster!=home";

/// Each guest is labelled `env` with its own name.
struct Fleet {
    home: Kanon,
    edge: Guest,
    core: Guest,
}

#[test]
fn guests_are_admitted_by_their_own_state() -> Result<()> {
    let fleet = Fleet::start()?;
    fleet.without_guests_there_is_nothing_new()?;
    fleet.a_secret_is_all_that_a_guest_needs()?;
    fleet.native_policies_at_home_leave_no_gap_in_a_guest()?;
    fleet.kanons_own_names_are_not_exempt()?;
    fleet.violations_are_told_where_they_happen()?;
    fleet.look_ups_read_the_calling_cluster()?;
    fleet.no_tenant_can_create_a_namespace_that_rules_read()?;
    fleet.rules_match_by_the_guests_namespaces_roles_and_kinds()?;
    fleet.a_pods_pull_secret_is_the_guests()?;
    fleet.selectors_follow_the_guests_labels()?;
    fleet.tenants_stay_at_home()?;
    fleet.no_guest_can_pose_as_another()?;
    fleet.unsafe_kubeconfigs_are_refused()?;
    fleet.a_referenced_secret_is_followed()?;
    fleet.the_status_names_a_guest_that_is_down()
}

#[test]
fn stored_objects_of_guests_are_written_only_where_selected() -> Result<()> {
    let mut fleet = Fleet::start()?;
    fleet.install_kinds()?;
    fleet.join(&fleet.edge)?;
    fleet.join(&fleet.core)?;
    fleet.writing_rules_stay_at_home_unless_they_select()?;
    fleet.requests_generate_and_mutate_in_their_guest()?;
    fleet.cleanup_and_ttls_need_an_invitation()?;
    fleet.reports_go_where_their_kinds_are()?;
    fleet.a_guest_with_too_many_objects_takes_only_its_quota()?;
    fleet.a_firewall_rule_follows_its_service_in_each_guest()?;
    fleet.marks_of_one_guest_mean_nothing_in_another()?;
    fleet.no_orphan_outlasts_an_outage()?;
    fleet.a_guest_that_is_no_longer_selected_loses_its_rules()?;
    fleet.a_secret_that_is_made_anew_loses_nothing()?;
    fleet.removal_deletes_only_the_webhook_configurations()?;
    fleet.uninstalling_takes_the_webhook_configurations_along()
}

impl Fleet {
    /// No guest has joined yet, and none has a controller manager.
    fn start() -> Result<Self> {
        Ok(Self {
            home: Kanon::start(VALUES)?,
            edge: Guest::start("edge")?,
            core: Guest::start("core")?,
        })
    }

    fn join(&self, guest: &Guest) -> Result<()> {
        guest.join(&self.home, json!({"labels": {"env": guest.name()}}))
    }

    fn guests(&self) -> [&Guest; 2] {
        [&self.edge, &self.core]
    }

    fn clusters(&self) -> [(&str, &Cluster); 3] {
        [("home", &self.home), ("edge", &self.edge), ("core", &self.core)]
    }

    /// Applies a policy, for the clusters of a selector unless that is empty.
    fn enact(&self, policy: &str, selector: &str) -> Result<Value> {
        self.home.apply_policy(selecting(policy, selector)?)
    }
}

fn selecting(manifest: &str, selector: &str) -> Result<String> {
    let mut object = documents(manifest)?.remove(0);
    if !selector.is_empty() {
        object["metadata"]["annotations"][SELECTOR] = selector.into();
    }
    Ok(object.to_string())
}

/// A ClusterPolicy with one rule, whose fields after `match` are given as flow YAML.
fn policy(name: &str, filter: &str, rest: &str) -> String {
    format!(
        "{{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: {name}}}, spec: {{background: false,
          rules: [{{name: main, match: {{any: [{{{filter}}}]}}, {rest}}}]}}}}"
    )
}

/// The same, for the ConfigMap of the policy's name.
fn on_config_map(name: &str, rest: &str) -> String {
    policy(name, &format!("resources: {{kinds: [ConfigMap], names: [{name}]}}"), rest)
}

fn denying(message: &str) -> String {
    format!("validate: {{failureAction: Enforce, message: '{message}', deny: {{}}}}")
}

/// A ConfigMap, given as `name` or `namespace/name`.
fn config_map(name: &str, data: Value) -> Value {
    let (namespace, name) = name.split_once('/').unwrap_or(("default", name));
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": namespace}, "data": data})
}

/// Waits until a dry run of the object's creation is denied with these words.
fn denies(cluster: &Cluster, object: &Value, words: &str) -> Result<()> {
    eventually(|| {
        let answer = cluster.post(object, "dryRun=All")?.text();
        let denial = answer.err().context("it is admitted")?.to_string();
        let denial = denial.split_whitespace().collect::<Vec<_>>().join(" ");
        ensure!(denial.contains("denied the request") && denial.contains(words), "{denial}");
        Ok(())
    })
    .with_context(|| format!("{} is to deny {object} with {words:?}", cluster.url()))
}

/// Waits until a dry run of the object's creation is admitted.
fn admits(cluster: &Cluster, object: &Value) -> Result<Value> {
    eventually(|| cluster.post(object, "dryRun=All")?.json())
}

/// Waits until a field has a value, and returns the object.
fn becomes(cluster: &Cluster, kind: &str, name: &str, field: &str, value: Value) -> Result<Value> {
    eventually(|| {
        let object = cluster.get(kind, name)?;
        let actual = object.pointer(field).unwrap_or(&Value::Null);
        ensure!(*actual == value, "{kind} {name} has {actual} at {field}, not {value}");
        Ok(object)
    })
}

/// An error unless the object is still the one that was read.
fn is_kept(cluster: &Cluster, object: &Value) -> Result<()> {
    let kind = text(object, "/kind");
    let name =
        format!("{}/{}", text(object, "/metadata/namespace"), text(object, "/metadata/name"));
    let uid = cluster.get(kind, &name)?["metadata"]["uid"].take();
    ensure!(uid == object["metadata"]["uid"], "{kind} {name} was replaced");
    Ok(())
}
