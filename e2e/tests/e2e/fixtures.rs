//! Objects and values that several tests use.

use e2e::*;

/// Helm values that leave only the webhook.
pub const WEBHOOK_ONLY: &str = "
backgroundController: {enabled: false}
cleanupController: {enabled: false}
reportsController: {enabled: false}
";

/// A policy of `deploy/examples`.
pub fn example(name: &str) -> String {
    read(project(&format!("deploy/examples/{name}.yaml"))).unwrap()
}

/// A user's policy, from `../shared/scenarios`.
pub fn scenario(name: &str) -> Result<String> {
    read(shared(&format!("scenarios/{name}.yaml"))?)
}

pub fn pod(name: &str, labels: Value) -> Value {
    let spec = json!({"containers": [{"name": "app", "image": "nginx:1.29"}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "default", "labels": labels}, "spec": spec})
}

/// The AdmissionReview of the creation of a Pod, or of a ConfigMap.
pub fn review(object: &Value) -> Value {
    let (kind, resource) = match text(object, "/kind") {
        "ConfigMap" => ("ConfigMap", "configmaps"),
        _ => ("Pod", "pods"),
    };
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1",
        "kind": {"group": "", "version": "v1", "kind": kind},
        "resource": {"group": "", "version": "v1", "resource": resource},
        "namespace": "default",
        "name": object["metadata"]["name"],
        "operation": "CREATE",
        "userInfo": {"username": "someone"},
        "object": object,
    }})
}

pub const LABEL_CONFIG_MAPS: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: stamp}
spec:
  rules:
  - name: stamp
    match: {any: [resources: {kinds: [ConfigMap]}]}
    mutate: {patchStrategicMerge: {metadata: {labels: {foo: bar}}}}
";

/// The CRDs in a folder of `../shared/schemas`, without the file formats of Kyverno's command line.
pub fn shared_crds(folder: &str) -> Result<Vec<Value>> {
    let files = shared(&format!("schemas/{folder}"))?.read_dir()?;
    let crds = files
        .map(|file| serde_json::from_str::<Value>(&read(file.unwrap().path()).unwrap()).unwrap());
    Ok(crds.filter(|crd| crd["spec"]["group"] != "cli.kyverno.io").collect())
}

/// Checks that `require-team` denies one Pod and admits another.
pub fn assert_enforces_teams(cluster: &Cluster) -> Result<()> {
    eventually(|| {
        let denial = cluster.post(&pod("nobodys", json!({})), "dryRun=All")?;
        ensure!(denial.body.contains("Every Pod needs a team label"), "{denial:?}");
        cluster.post(&pod("ours", json!({"team": "shop"})), "dryRun=All")?.text().map(drop)
    })
}

/// Runs the command line against the cluster, and returns its exit code and what it printed.
pub fn command_line(cluster: &Cluster, arguments: &[&str]) -> Result<(i32, String)> {
    let done =
        cluster.command(binary("kanon")?).args(arguments).current_dir(cluster.dir()).output()?;
    let printed = if done.stdout.is_empty() { done.stderr } else { done.stdout };
    Ok((done.status.code().context("it was killed")?, String::from_utf8(printed)?))
}

/// The schemas of every group that the API server has, by name.
pub fn open_api_schemas(cluster: &Cluster) -> Result<serde_json::Map<String, Value>> {
    let get =
        |path: &str| Ok::<Value, anyhow::Error>(serde_json::from_str(&cluster.api().get(path)?)?);
    // The API server publishes some groups a moment after it is ready.
    let paths = eventually(|| {
        let paths = get("/openapi/v3")?["paths"].take();
        let late = ["apis/apiextensions.k8s.io/v1", "apis/apiregistration.k8s.io/v1", "api/v1"];
        ensure!(late.iter().all(|path| paths.get(path).is_some()), "a group is missing");
        Ok(paths)
    })?;
    let mut schemas = serde_json::Map::new();
    for path in paths.as_object().unwrap().keys().filter(|path| path.starts_with("api")) {
        if let Value::Object(more) =
            get(&format!("/openapi/v3/{path}"))?["components"]["schemas"].take()
        {
            schemas.extend(more);
        }
    }
    Ok(schemas)
}

/// Checks a table in the source that is made from the API server's answers.
pub fn is_current(table: &str, fresh: &str) -> Result<()> {
    if std::env::var_os("KANON_WRITE_SCHEMAS").is_some() {
        std::fs::write(project(table), fresh)?;
    }
    ensure!(read(project(table))? == fresh, "{table} is out of date; set KANON_WRITE_SCHEMAS=1");
    Ok(())
}
