//! A controller that has seen only part of a list, or whose watch is behind, loses nothing.

use std::time::{Duration, Instant};

use Component::{Background, Cleanup};
use e2e::*;

use crate::proxy::Fault;
use crate::stage::{Stage, config_map};

/// Stops the component's replica, and returns how to start it again.
fn stop(stage: &mut Stage, component: Component) -> Result<Launch> {
    let launch = stage.kanon.replica(component)?.launch.clone();
    stage.kanon.stop(component).map(|()| launch)
}

/// Starts a replica whose requests for this path get no answer, and waits for the first.
fn start_holding(stage: &mut Stage, launch: &Launch, path: &'static str) -> Result<()> {
    let start = Instant::now();
    stage.proxy(launch).inject(Fault::Hold(path));
    stage.kanon.spawn(launch.clone())?;
    await_request(stage, launch, path, start)
}

fn await_request(stage: &Stage, launch: &Launch, path: &str, start: Instant) -> Result<()> {
    eventually(|| {
        let seen = stage.proxy(launch).seen_since(start);
        ensure!(seen.iter().any(|it| it.path.contains(path)), "{path} was not asked for");
        Ok(())
    })
}

fn a_record_is_awaited(stage: &mut Stage) -> Result<()> {
    stage.kanon.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: order}}")?;
    stage.kanon.apply_policy(
        "{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: receipt}, spec: {background: false, rules: [{
          name: main, match: {any: [resources: {kinds: [ConfigMap], names: [order]}]},
          preconditions: {all: [{key: '{{ request.userInfo.username || `\"\"` }}', operator: Equals, value: kubernetes-admin}]},
          generate: {synchronize: true, generateExisting: true, apiVersion: v1, kind: ConfigMap, namespace: default,
                     name: receipt, data: {data: {paid: 'yes'}}}}]}}",
    )?;
    stage.kanon.patch("ConfigMap", "order", json!({"data": {"size": "1"}}))?;
    let receipt = eventually(|| stage.kanon.get("ConfigMap", "receipt"))?;
    let stays = |stage: &Stage| {
        consistently(Duration::from_secs(2), || {
            let now = stage.kanon.get("ConfigMap", "receipt")?;
            ensure!(now["metadata"]["uid"] == receipt["metadata"]["uid"], "it was made anew");
            Ok(())
        })
    };
    let launch = stop(stage, Background)?;
    start_holding(stage, &launch, "/updaterequests?")?;
    stays(stage)?;
    stage.proxy(&launch).inject(Fault::None);
    stays(stage)
}

fn a_later_request_is_fetched(stage: &mut Stage) -> Result<()> {
    // Without `watch`, only the second update can bear the first out.
    let role = stage.kanon.grant(Background, "", &["secrets"], &["get"])?;
    stage.kanon.create("{apiVersion: v1, kind: Secret, metadata: {name: vault}}")?;
    stage.kanon.apply_policy(
        "{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: steps}, spec: {background: false, rules: [{
          name: main, match: {any: [resources: {kinds: [Secret], names: [vault], operations: [UPDATE]}]},
          generate: {apiVersion: v1, kind: ConfigMap, namespace: default, name: 'step-{{ request.object.metadata.labels.step }}',
                     data: {data: {by: '{{ request.userInfo.username }}'}}}}]}}",
    )?;
    let step = |stage: &Stage, step: &str| {
        stage.kanon.patch("Secret", "vault", json!({"metadata": {"labels": {"step": step}}}))
    };
    let launch = stop(stage, Background)?;
    // The first request is listed, but waits for the right to read its trigger.
    stage.kanon.delete("ClusterRole", &role)?;
    step(stage, "one")?;
    start_holding(stage, &launch, "/updaterequests?&watch")?;
    step(stage, "two")?;
    stage.kanon.grant(Background, "", &["secrets"], &["get"])?;
    for name in ["step-one", "step-two"] {
        eventually(|| stage.kanon.get("ConfigMap", name))?;
    }
    stage.proxy(&launch).inject(Fault::None);
    Ok(())
}

fn a_new_exception_spares_its_trigger(stage: &mut Stage) -> Result<()> {
    let rule = |name: &str, action: &str| {
        format!(
            "{{name: {name}, match: {{any: [resources: {{kinds: [ConfigMap], names: ['seed-*']}}]}}, {action}}}"
        )
    };
    let generate =
        "generate: {synchronize: true, apiVersion: v1, kind: ConfigMap, namespace: default,
        name: 'of-{{ request.object.metadata.name }}', data: {data: {a: b}}}";
    let mutate =
        "mutate: {targets: [{apiVersion: v1, kind: ConfigMap, namespace: default, name: order}],
        patchStrategicMerge: {data: {'{{ request.object.metadata.name }}': seen}}}";
    stage.kanon.apply_policy(format!(
        "{{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {{name: sow}}, spec: {{rules: [{}, {}]}}}}",
        rule("generate", generate),
        rule("mutate", mutate),
    ))?;
    let launch = stop(stage, Background)?;
    let launch = launch.flag("enablePolicyException", true).flag("exceptionNamespace", NAMESPACE);
    start_holding(stage, &launch, "/kyverno.io/v2/policyexceptions?&watch")?;
    stage.kanon.apply(
        "{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {name: fallow, namespace: kyverno}, spec: {
          exceptions: [{policyName: sow, ruleNames: ['*']}], match: {any: [resources: {names: [seed-spared]}]}}}",
    )?;
    let start = Instant::now();
    for name in ["seed-spared", "seed-plain"] {
        stage.kanon.create(config_map(name))?;
    }
    let is_spared = |stage: &Stage| {
        consistently(Duration::from_secs(1), || {
            let target = stage.kanon.get("ConfigMap", "order")?;
            ensure!(target["data"]["seed-spared"].is_null(), "{target}");
            stage.kanon.absent("ConfigMap", "of-seed-spared")
        })
    };
    await_request(stage, &launch, "/policyexceptions?limit", start)?;
    is_spared(stage)?;
    stage.proxy(&launch).inject(Fault::None);
    eventually(|| {
        let target = stage.kanon.get("ConfigMap", "order")?;
        ensure!(target["data"]["seed-plain"] == "seen", "{target}");
        stage.kanon.get("ConfigMap", "of-seed-plain")
    })?;
    is_spared(stage)
}

fn give_lease(stage: &Stage, holder: &str) -> Result<Value> {
    let spec = json!({"spec": {"holderIdentity": holder, "leaseDurationSeconds": 600}});
    stage.kanon.patch("Lease", "kyverno/kyverno-cleanup-controller", spec)
}

fn a_deleted_cleanup_policy_deletes_nothing(stage: &mut Stage) -> Result<()> {
    stage.kanon.grant(Cleanup, "", &["configmaps"], &["get", "list", "watch", "delete"])?;
    stage.kanon.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: spared}}")?;
    let launch = stop(stage, Cleanup)?;
    eventually(|| {
        stage.kanon.apply(
            "{apiVersion: kyverno.io/v2, kind: ClusterCleanupPolicy, metadata: {name: stale}, spec: {
              schedule: '0 0 * * *', match: {any: [resources: {kinds: [ConfigMap], names: [spared]}]}}}",
        )
    })?;
    // A run has been missed, so the next leader makes one at once.
    let status = json!({"lastExecutionTime": "2020-01-01T00:00:00Z"});
    stage.kanon.patch_status("ClusterCleanupPolicy", "stale", status)?;
    give_lease(stage, "another")?;
    start_holding(stage, &launch, "/clustercleanuppolicies?&watch")?;
    stage.kanon.delete("ClusterCleanupPolicy", "stale")?;
    let start = Instant::now();
    give_lease(stage, "")?;
    await_request(stage, &launch, "/clustercleanuppolicies/stale", start)?;
    consistently(Duration::from_secs(1), || stage.kanon.get("ConfigMap", "spared").map(drop))
}

fn a_new_exception_spares_its_object(stage: &mut Stage) -> Result<()> {
    stage.kanon.create(
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: excepted, labels: {sweep: me}}}",
    )?;
    let launch = stop(stage, Cleanup)?;
    let launch = launch.flag("enablePolicyException", true).flag("exceptionNamespace", NAMESPACE);
    stage.kanon.apply(
        "{apiVersion: policies.kyverno.io/v1, kind: DeletingPolicy, metadata: {name: sweep}, spec: {schedule: '0 0 * * *',
          matchConstraints: {objectSelector: {matchLabels: {sweep: me}},
                             resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: ['*']}]}}}",
    )?;
    let status = json!({"lastExecutionTime": "2020-01-01T00:00:00Z"});
    stage.kanon.patch_status("DeletingPolicy", "sweep", status)?;
    give_lease(stage, "another")?;
    start_holding(stage, &launch, "/policies.kyverno.io/v1beta1/policyexceptions?&watch")?;
    stage.kanon.apply(
        "{apiVersion: policies.kyverno.io/v1, kind: PolicyException, metadata: {name: keep, namespace: kyverno}, spec: {
          policyRefs: [{kind: DeletingPolicy, name: sweep}],
          matchConditions: [{name: one, expression: \"object.metadata.name == 'excepted'\"}]}}",
    )?;
    give_lease(stage, "")?;
    eventually(|| {
        let policy = stage.kanon.get("DeletingPolicy", "sweep")?;
        ensure!(
            policy["status"].to_string().contains("watch on PolicyExceptions is behind"),
            "{policy}"
        );
        Ok(())
    })?;
    stage.proxy(&launch).inject(Fault::None);
    stage.kanon.get("ConfigMap", "excepted").map(drop)
}

#[test]
fn no_controller_acts_on_what_it_has_only_partly_seen() -> Result<()> {
    let mut stage = Stage::start([1; 4])?;
    a_record_is_awaited(&mut stage)?;
    a_later_request_is_fetched(&mut stage)?;
    a_new_exception_spares_its_trigger(&mut stage)?;
    a_deleted_cleanup_policy_deletes_nothing(&mut stage)?;
    a_new_exception_spares_its_object(&mut stage)?;
    stage.finish()
}
