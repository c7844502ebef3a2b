//! The CRDs apply in every way, and store what Kyverno's do.

use e2e::*;

const POLICIES: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: old-spelling}
spec:
  validationFailureAction: enforce
  rules:
  - {name: named, match: {resources: {kinds: [Pod]}}, validate: {pattern: {metadata: {name: '?*'}}}}
---
apiVersion: kyverno.io/v2beta1
kind: ClusterPolicy
metadata: {name: per-rule}
spec:
  rules:
  - {name: none, match: {any: [resources: {kinds: [Pod]}]}, validate: {failureAction: Enforce, deny: {}}}
";

#[test]
fn crds_apply_client_side_and_show_a_policy_that_no_controller_has_seen() -> Result<()> {
    let cluster = Cluster::without_controllers()?;
    let crds = project("deploy/crds");
    cluster.kubectl(&["apply", "-k", crds.to_str().unwrap()])?;
    assert_eq!(cluster.kubectl(&["diff", "-k", crds.to_str().unwrap()])?, "");

    cluster.apply(POLICIES)?;
    let table = cluster.kubectl(&["get", "cpol"])?;
    let rows: Vec<_> =
        table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(rows[0], "NAME ADMISSION BACKGROUND VALIDATE ACTION READY STATUS AGE MESSAGE");
    assert_contains(&rows[1], "old-spelling true true enforce unscheduled");
    assert_contains(&rows[2], "per-rule true true Enforce unscheduled");

    // Those that are not shipped must be sound as well.
    api::crd::all().iter().try_for_each(|crd| cluster.apply_object(crd).map(drop))
}
