//! Reports are written in the guest that has their CRDs.

use super::*;

pub const AUDIT: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: owned}
spec:
  rules:
  - name: owner
    match: {any: [resources: {kinds: [ConfigMap], names: ['audited-*']}]}
    validate: {failureAction: Audit, message: 'Unowned in {{ cluster.name }}.', pattern: {data: {owner: '?*'}}}
";

pub fn reported(cluster: &Cluster, object: &Value, result: &str) -> Result<Value> {
    let name = text(object, "/metadata/uid");
    becomes(cluster, "PolicyReport", name, "/results/0/result", json!(result))
}

impl Fleet {
    pub fn reports_go_where_their_kinds_are(&self) -> Result<()> {
        let create =
            |cluster: &Cluster, name| cluster.create(config_map(name, json!({})).to_string());
        let early = create(&self.edge, "audited-early")?;
        let unreported = create(&self.core, "audited-early")?;
        self.enact(AUDIT, "")?;
        let install = |guest: &Guest| {
            ["policyreports", "clusterpolicyreports"].iter().try_for_each(|plural| {
                let file = project(&format!("deploy/crds/{plural}.wgpolicyk8s.io.yaml"));
                guest.apply(read(file)?).map(drop)
            })
        };
        install(&self.edge)?;
        let report = reported(&self.edge, &early, "fail")?;
        assert_contains(text(&report, "/results/0/message"), "Unowned in edge.");

        let late = create(&self.edge, "audited-late")?;
        create(&self.core, "audited-late")?;
        reported(&self.edge, &late, "fail")?;
        self.edge.patch("ConfigMap", "audited-late", json!({"data": {"owner": "shop"}}))?;
        reported(&self.edge, &late, "pass")?;
        for kind in ["PolicyReport", "EphemeralReport"] {
            let at_home = json!(self.home.list(kind, "")?).to_string();
            assert!(!at_home.contains("audited-"), "{at_home}");
        }
        self.edge.absent("PolicyReport", text(&unreported, "/metadata/uid"))?;

        // A guest's own engine keeps its reports.
        let kind = "ValidatingWebhookConfiguration";
        let name = "kyverno-policy-validating-webhook-cfg";
        self.edge.create(format!(
            "{{apiVersion: admissionregistration.k8s.io/v1, kind: {kind}, metadata: {{name: {name}}}}}"
        ))?;
        eventually(|| {
            let log = self.home.logs(Component::Reports);
            ensure!(log.contains("a guest's own engine keeps its reports"), "{log}");
            Ok(())
        })?;
        let its_own = create(&self.edge, "audited-there")?;
        consistently(QUIET, || self.edge.absent("PolicyReport", text(&its_own, "/metadata/uid")))?;
        self.edge.delete(kind, name)?;
        reported(&self.edge, &its_own, "fail")?;

        self.enact(AUDIT, "env=core")?;
        eventually(|| self.edge.absent("PolicyReport", text(&early, "/metadata/uid")))?;
        self.home.delete("ClusterPolicy", "owned")
    }
}
