//! An expression that would run for years ends at its cost limit, and holds nobody up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use e2e::*;

use crate::fixtures::*;

const RUNAWAY: &str = "
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: runaway}
spec:
  validationActions: [Deny]
  evaluation: {background: {enabled: false}}
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [secrets], operations: [CREATE]}]
  validations:
  - expression: >-
      cel.bind(n, lists.range(9999), n.all(a, n.all(b, n.all(c, a in lists.range(9999)))))
";
const SECRET: &str =
    "{apiVersion: v1, kind: Secret, metadata: {generateName: s-, namespace: default}}";

#[test]
fn ends_at_its_cost_limit_while_other_requests_are_answered() -> Result<()> {
    let kanon = Kanon::start(WEBHOOK_ONLY)?;
    kanon.apply_policy(example("require-team"))?;
    kanon.apply(RUNAWAY)?;
    let cluster: &Cluster = &kanon;
    assert_contains(eventually(|| cluster.refusal(SECRET))?, "cost limit exceeded");

    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        let pester = || -> Result<()> {
            while !done.load(Ordering::Relaxed) {
                assert_contains(cluster.refusal(SECRET)?, "cost limit exceeded");
            }
            Ok(())
        };
        let pests = [scope.spawn(pester), scope.spawn(pester)];
        let served = (0..5).try_for_each(|_| {
            let reply = cluster.post(&pod("web", json!({"team": "a"})), "dryRun=All")?;
            ensure!(reply.status == 201, "{}", reply.body);
            Ok(())
        });
        done.store(true, Ordering::Relaxed);
        pests.into_iter().try_for_each(|pest| pest.join().unwrap()).and(served)
    })
}
