//! A guest with more objects than a controller may follow is served as far as they fit.

use super::{
    reports::{AUDIT, reported},
    *,
};

/// Room for fewer than [`CROWD`] objects with the longest names.
const QUOTA: usize = 1_000_000;
const CROWD: usize = 1300;
const KIND: &str = "LimitRange";

/// The kind is both trigger and source.
const CLONING: &str = "{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: crowded}, spec: {rules: [{
    name: main, match: {any: [resources: {kinds: [LimitRange], names: [a]}]}, generate: {
      synchronize: true, generateExisting: true, apiVersion: v1, kind: LimitRange, namespace: kube-public, name: copy,
      clone: {namespace: default, name: a}}}]}}";

fn create(cluster: &Cluster, name: &str) -> Result<Value> {
    let metadata = json!({"namespace": "default", "name": name});
    cluster.post(&json!({"apiVersion": "v1", "kind": KIND, "metadata": metadata}), "")?.json()
}

impl Fleet {
    pub fn a_guest_with_too_many_objects_takes_only_its_quota(&mut self) -> Result<()> {
        // They are listed in the order of their names.
        let first = create(&self.edge, "a")?;
        (0..CROWD)
            .try_for_each(|number| create(&self.edge, &format!("b{number:0250}")).map(drop))?;
        let longest = "c".repeat(253);
        let last = create(&self.edge, &longest)?;
        let at_home = create(&self.home, &longest)?;

        self.within_quota(Component::Reports, |fleet| {
            let kinds = "[ConfigMap], names: ['audited-*']";
            fleet.enact(&AUDIT.replace(kinds, "[LimitRange], names: [a, 'c*']"), "")?;
            reported(&fleet.edge, &first, "fail")?;
            reported(&fleet.home, &at_home, "fail")?;
            eventually(|| {
                let log = fleet.home.logs(Component::Reports);
                let told = log.lines().find(|it| it.contains("some objects are left out"));
                ensure!(told.is_some_and(|it| it.contains(r#"guest{name="edge"}"#)), "{log}");
                Ok(())
            })?;
            fleet.edge.absent("PolicyReport", text(&last, "/metadata/uid"))
        })?;
        reported(&self.edge, &last, "fail")?;
        self.home.delete("ClusterPolicy", "owned")?;

        self.within_quota(Component::Background, |fleet| {
            fleet.enact(CLONING, "env=edge")?;
            eventually(|| {
                let policy = fleet.home.get("ClusterPolicy", "crowded")?;
                let message = text(&policy, "/status/message");
                ensure!(
                    message.contains("cluster edge: some limitranges trigger nothing"),
                    "{message}"
                );
                fleet.edge.get(KIND, "kube-public/copy")
            })?;
            let limits = json!([{"type": "Pod", "max": {"cpu": "1"}}]);
            fleet.edge.patch(KIND, "a", json!({"spec": {"limits": limits}}))?;
            becomes(&fleet.edge, KIND, "kube-public/copy", "/spec/limits", limits).map(drop)
        })?;
        self.home.delete("ClusterPolicy", "crowded")
    }

    fn within_quota(
        &mut self,
        component: Component,
        check: impl Fn(&Self) -> Result<()>,
    ) -> Result<()> {
        let usual = self.home.replica(component)?.launch.clone();
        self.home.stop(component)?;
        self.home.spawn(usual.clone().flag("maxLookupBytes", QUOTA))?.wait_ready()?;
        check(self)?;
        self.home.stop(component)?;
        self.home.spawn(usual)?.wait_ready()
    }
}
