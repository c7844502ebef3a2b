//! Every policy in `deploy/examples` and the manual does what it says.

use std::{collections::BTreeMap, fs, path::Path};

use serde_json::Value;

use crate::Folder;

const RESOURCES: &str = "
apiVersion: v1
kind: Pod
metadata: {name: good, labels: {team: shop}}
spec:
  securityContext: {seccompProfile: {type: Unconfined}}
  containers: [{name: app, image: 'registry.example/shop/app:1', resources: {limits: {memory: 1Gi}}}]
---
{apiVersion: v1, kind: Pod, metadata: {name: bad}, spec: {containers: [{name: app, image: 'nginx:latest'}]}}
---
apiVersion: v1
kind: Service
metadata: {name: public}
spec: {type: LoadBalancer, ports: [port: 443]}
status: {loadBalancer: {ingress: [ip: 192.0.2.1]}}
---
{apiVersion: v1, kind: Service, metadata: {name: private}, spec: {type: ClusterIP}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: done}, status: {succeeded: 1}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: shop}}}
";

/// The kinds that each policy meets, and its results.
const EXPECTED: [(&str, &str, &str); 10] = [
    ("bounded-memory", "Pod", "good pass, bad fail"),
    ("finished-jobs", "Job", "done pass"),
    ("namespace-labels", "Namespace", "shop pass"),
    ("pinned-images", "Pod", "good pass, bad fail"),
    ("require-team", "Pod", "good pass, bad fail"),
    ("safe-defaults", "Pod", "good skip, bad pass"),
    ("service-firewall", "Service", "public pass, private skip"),
    ("service-firewall-cel", "Service", "public pass, private skip"),
    // With a registry, it runs among the end-to-end tests.
    ("signed-images", "Pod", "good error"),
    ("trusted-images", "Pod", "good pass, bad fail"),
];

fn policies() -> BTreeMap<String, String> {
    let project = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let files =
        ["deploy/examples", "docs"].into_iter().flat_map(|it| project.join(it).read_dir().unwrap());
    let mut policies = BTreeMap::new();
    for file in files.map(|it| it.unwrap().path()).chain([project.join("README.md")]) {
        let text = fs::read_to_string(&file).unwrap();
        let blocks = match file.extension().unwrap() == "yaml" {
            true => vec![&*text],
            false => {
                text.split("```yaml\n").skip(1).map(|it| it.split_once("```").unwrap().0).collect()
            }
        };
        for (_, part) in blocks.into_iter().flat_map(expr::yaml::split_documents) {
            let document = expr::yaml::from_str(part).unwrap();
            if document["kind"].as_str().is_some_and(|kind| kind.ends_with("Policy")) {
                let name = document["metadata"]["name"].as_str().unwrap().into();
                assert!(policies.insert(name, part.into()).is_none(), "{part}");
            }
        }
    }
    policies
}

#[test]
fn each_example_gives_its_results() {
    let policies = policies();
    assert_eq!(policies.keys().collect::<Vec<_>>(), EXPECTED.map(|(name, ..)| name));
    for (name, kind, expected) in EXPECTED {
        let folder =
            Folder::new().with("policy.yaml", &policies[name]).with("resources.yaml", RESOURCES);
        let output = folder.kanon("apply policy.yaml -r resources.yaml -p --output-format=json");
        let report: Value = serde_json::from_str(&output.stdout).expect(&output.stderr);
        let results = report["results"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["resources"][0]["kind"] == kind);
        let results: Vec<_> = results
            .map(|it| format!("{} {}", it["resources"][0]["name"], it["result"]).replace('"', ""))
            .collect();
        assert_eq!((&*results.join(", "), &*output.stderr), (expected, ""), "{name}");
    }
}
