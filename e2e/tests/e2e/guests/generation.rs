//! Generate and mutate-existing rules. Each guest's kubeconfig is that of the administrator who
//! makes the triggers, so Kanon's writes and the user's come under one name.

use super::*;

/// A rule for ConfigMaps named after it, that yields `made-for-NAME`.
fn generating(name: &str, synchronize: bool, value: &str) -> String {
    format!(
        "{{name: {name}, match: {{any: [resources: {{kinds: [ConfigMap], names: ['{name}-*']}}]}},
          generate: {{synchronize: {synchronize}, apiVersion: v1, kind: ConfigMap, namespace: default,
            name: 'made-for-{{{{ request.object.metadata.name }}}}', data: {{data: {{value: '{value}'}}}}}}}}"
    )
}

/// Denies the ConfigMap `gate`, which shows that the policy is in force.
fn with_gate(name: &str, rules: &[String]) -> String {
    format!(
        "{{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: {name}}}, spec: {{background: false, rules: [
          {{name: gate, match: {{any: [resources: {{kinds: [ConfigMap], names: [gate]}}]}}, {}}}, {}]}}}}",
        denying(&format!("{name} is in force.")),
        rules.join(", ")
    )
}

const TOUCHING: &str =
    "{name: touching, match: {any: [resources: {kinds: [ConfigMap], names: ['asked-*']}]},
    mutate: {targets: [{apiVersion: v1, kind: ConfigMap, namespace: default, name: target}],
      patchStrategicMerge: {data: {by: '{{ request.object.metadata.name }}'}}}}";

const CLONING: &str =
    "{name: cloning, match: {any: [resources: {kinds: [ConfigMap], names: ['watched-*']}]},
    generate: {synchronize: true, apiVersion: v1, kind: ConfigMap, namespace: default, name: clone,
      clone: {namespace: kube-public, name: source}}}";

fn create(cluster: &Cluster, name: &str) -> Result<Value> {
    cluster.create(config_map(name, json!({})).to_string())
}

impl Fleet {
    pub fn writing_rules_stay_at_home_unless_they_select(&self) -> Result<()> {
        let rules =
            [generating("asked", false, "-"), generating("watched", true, "-"), TOUCHING.into()];
        self.enact(&with_gate("homely", &rules), "")?;
        for (_, cluster) in self.clusters().into_iter().rev() {
            denies(cluster, &config_map("gate", json!({})), "homely is in force.")?;
            for name in ["target", "asked-0", "watched-0"] {
                create(cluster, name)?;
            }
        }
        eventually(|| self.home.get("ConfigMap", "made-for-asked-0"))?;
        eventually(|| self.home.get("ConfigMap", "made-for-watched-0"))?;
        becomes(&self.home, "ConfigMap", "target", "/data/by", json!("asked-0"))?;
        consistently(QUIET, || {
            for guest in self.guests() {
                guest.absent("ConfigMap", "made-for-asked-0")?;
                guest.absent("ConfigMap", "made-for-watched-0")?;
                ensure!(
                    guest.get("ConfigMap", "target")?["data"].is_null(),
                    "the target is mutated"
                );
            }
            Ok(())
        })?;
        self.home.delete("ClusterPolicy", "homely")
    }

    pub fn requests_generate_and_mutate_in_their_guest(&self) -> Result<()> {
        for (name, cluster) in self.clusters() {
            cluster.apply_object(&config_map("kube-public/source", json!({"value": name})))?;
        }
        let rules = [
            generating("asked", false, "{{ request.userInfo.username }} in {{ cluster.name }}"),
            generating("watched", true, "{{ cluster.labels.env }}"),
            // Its trigger is what the last rule generates, which is no user's doing.
            generating("made", false, "-"),
            TOUCHING.into(),
            CLONING.into(),
        ];
        self.enact(&with_gate("abroad", &rules), EVERY_GUEST)?;
        for guest in self.guests() {
            self.await_ledger(guest, "abroad")?;
            denies(guest, &config_map("gate", json!({})), "abroad is in force.")?;
        }
        let value = |cluster: &Cluster, name: &str, value: &str| {
            becomes(cluster, "ConfigMap", name, "/data/value", json!(value))
        };
        for (_, cluster) in self.clusters() {
            create(cluster, "asked-1")?;
            create(cluster, "watched-1")?;
        }
        for guest in self.guests() {
            value(guest, "made-for-asked-1", &format!("kubernetes-admin in {}", guest.name()))?;
            value(guest, "made-for-watched-1", guest.name())?;
            value(guest, "clone", guest.name())?;
            becomes(guest, "ConfigMap", "target", "/data/by", json!("asked-1"))?;
        }

        self.edge.patch("ConfigMap", "made-for-watched-1", json!({"data": {"value": "edited"}}))?;
        value(&self.edge, "made-for-watched-1", "edge")?;
        self.edge.patch("ConfigMap", "kube-public/source", json!({"data": {"value": "new"}}))?;
        value(&self.edge, "clone", "new")?;
        let others = self.core.get("ConfigMap", "made-for-watched-1")?;
        self.edge.delete("ConfigMap", "watched-1")?;
        eventually(|| self.edge.absent("ConfigMap", "made-for-watched-1"))?;
        consistently(QUIET, || {
            for name in ["made-for-asked-1", "made-for-watched-1", "clone"] {
                self.home.absent("ConfigMap", name)?;
            }
            ensure!(self.home.get("ConfigMap", "target")?["data"]["by"] == "asked-0");
            ensure!(self.core.get("ConfigMap", "clone")?["data"]["value"] == "core");
            self.core.absent("ConfigMap", "made-for-made-for-asked-1")?;
            self.core.absent("ConfigMap", "made-for-made-for-watched-1")?;
            is_kept(&self.core, &others)
        })?;

        // A user's object that is taken over is saved at home, under its guest's name.
        self.core
            .create(config_map("made-for-watched-2", json!({"value": "precious"})).to_string())?;
        create(&self.core, "watched-2")?;
        value(&self.core, "made-for-watched-2", "core")?;
        let copies = self.home.list("ConfigMap", NAMESPACE)?;
        let copy = copies.iter().find(|it| text(it, "/metadata/name").starts_with("kanon-copy-"));
        assert_eq!(
            text(copy.context("no copy")?, "/metadata/labels/kanon.io~1copy-from-cluster"),
            "core"
        );
        self.home.delete("ClusterPolicy", "abroad")?;
        eventually(|| self.core.absent("ConfigMap", "made-for-watched-1"))
    }

    /// A rule acts on the triggers that change once its ledger is written.
    pub fn await_ledger(&self, guest: &Guest, policy: &str) -> Result<()> {
        eventually(|| {
            let all = self.home.list("ConfigMap", NAMESPACE)?;
            let is_it = |it: &Value| {
                text(it, "/metadata/labels/kanon.io~1cluster") == guest.name()
                    && text(it, "/data/ledger.json").contains(policy)
            };
            ensure!(all.iter().any(is_it), "{policy} has no ledger for {}", guest.name());
            Ok(())
        })
    }
}
