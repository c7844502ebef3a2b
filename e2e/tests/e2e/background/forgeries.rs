//! Marks that a user writes give no ownership, deletion or exemption, and true ones outlast a restore.

use super::*;
use crate::fixtures::command_line;

const SEAL: &str = "/metadata/annotations/kanon.io~1seal";
const ORDERS: &str = "{kinds: [ConfigMap], names: [order-*]}";

fn receipts(data: &str) -> String {
    let generate = format!(
        "generate: {{synchronize: true, generateExisting: true, apiVersion: v1, kind: ConfigMap, namespace: default, \
         name: 'for-{{{{ request.object.metadata.name }}}}', data: {{data: {data}}}}}"
    );
    policy("receipts", ORDERS, &generate)
}

/// An object, once its seal names its UID.
fn sealed(kanon: &Kanon, name: &str) -> Result<Value> {
    eventually(|| {
        let stored = kanon.get("ConfigMap", name)?;
        ensure!(
            text(&stored, SEAL).contains(text(&stored, "/metadata/uid")),
            "{name} is not sealed"
        );
        Ok(stored)
    })
}

/// The marks of an object as a patch, with one piece of text replaced.
fn marks(of: &Value, from: &str, to: &str) -> Result<Value> {
    let marks =
        json!({ "labels": of["metadata"]["labels"], "annotations": of["metadata"]["annotations"] });
    Ok(serde_json::from_str(&json!({ "metadata": marks }).to_string().replace(from, to))?)
}

fn order(kanon: &Kanon, name: &str) -> Result<Value> {
    kanon.create(config_map(&format!("order-{name}"), "data: {}"))
}

#[test]
fn forged_marks_delete_nothing_and_lose_no_copy() -> Result<()> {
    let mut kanon = Kanon::start(VALUES)?;
    kanon.apply_policy(receipts("{by: policy}"))?;
    order(&kanon, "first")?;
    let first = sealed(&kanon, "for-order-first")?;
    kanon.delete("ConfigMap", "order-first")?;
    eventually(|| kanon.absent("ConfigMap", "for-order-first"))?;

    let names = ["first", "edited", "labelled", "flipped"].map(|it| format!("for-order-{it}"));
    let mut uids = Vec::new();
    for name in &names {
        kanon.create(config_map(name, &format!("data: {{by: owner-of-{name}}}")))?;
        uids.push(uid(&kanon, "ConfigMap", name)?);
    }
    let handmade: Vec<_> = names.iter().zip(&uids).map(|(name, uid)| (&**name, &**uid)).collect();
    kanon.patch("ConfigMap", "for-order-first", marks(&first, "first", "first")?)?;
    kanon.patch("ConfigMap", "for-order-edited", marks(&first, "first", "edited")?)?;
    kanon.patch(
        "ConfigMap",
        "for-order-labelled",
        json!({ "metadata": { "labels": first["metadata"]["labels"] } }),
    )?;
    stay(&kanon, "ConfigMap", &handmade)?;

    // Once the rule yields them, they are taken over like any user's.
    let orders = ["first", "edited", "labelled", "flipped"];
    for (name, object) in orders.iter().zip(&names) {
        order(&kanon, name)?;
        sealed(&kanon, object)?;
        let copy =
            command_line(&kanon, &["restore", &format!("default/{object}"), "-o", "yaml"])?.1;
        assert_contains(copy, &format!("owner-of-{object}"));
    }
    kanon.stop(Component::Background)?;
    let taken = kanon.get("ConfigMap", "for-order-flipped")?;
    kanon.patch(
        "ConfigMap",
        "for-order-flipped",
        marks(&taken, r#"preexisting\":true"#, r#"preexisting\":false"#)?,
    )?;
    // By now it holds just what that seal was made for.
    kanon.patch("ConfigMap", "for-order-first", marks(&first, "first", "first")?)?;
    kanon.run(Component::Background)?;
    for name in ["for-order-flipped", "for-order-first"] {
        eventually(|| {
            let marks =
                sealed(&kanon, name)?["metadata"]["annotations"]["kanon.io/generated"].to_string();
            ensure!(marks.contains(r#"preexisting\":true"#), "{marks}");
            Ok(())
        })?;
    }
    orders.iter().try_for_each(|name| kanon.delete("ConfigMap", &format!("order-{name}")))?;
    kanon.delete("ClusterPolicy", "receipts")?;
    stay(&kanon, "ConfigMap", &handmade)
}

#[test]
fn only_what_a_rule_made_triggers_no_other_and_no_manager_name_hides_a_change() -> Result<()> {
    let kanon = Kanon::start(VALUES)?;
    // Each rule's objects match both rules.
    for (name, synchronize) in [("watched", true), ("requested", false)] {
        let generate = format!(
            "generate: {{synchronize: {synchronize}, apiVersion: v1, kind: ConfigMap, namespace: default, \
             name: '{{{{ request.object.metadata.name }}}}-{name}', data: {{data: {{by: policy}}}}}}"
        );
        kanon.apply_policy(policy(name, ORDERS, &generate))?;
    }
    order(&kanon, "a")?;
    let mut forged = marks(&sealed(&kanon, "order-a-watched")?, "order-a-watched", "order-b")?;
    (forged["apiVersion"], forged["kind"]) = ("v1".into(), "ConfigMap".into());
    forged["metadata"]["name"] = "order-b".into();
    kanon.post(&forged, "fieldManager=kanon")?.text()?;
    let expected = ["a", "a-requested", "a-watched", "b", "b-requested", "b-watched"];
    let are_all = || {
        let all = kanon.list("ConfigMap", "default")?;
        let names: Vec<_> =
            all.iter().filter_map(|it| text(it, "/metadata/name").strip_prefix("order-")).collect();
        ensure!(names == expected, "{names:?}");
        Ok(())
    };
    eventually(are_all)?;
    consistently(QUIET, are_all)?;

    for manager in ["kanon", "kubelet"] {
        let patch = r#"{"data": {"added": "x"}}"#;
        kanon.kubectl(&[
            "patch",
            "configmap",
            "order-a-watched",
            "--field-manager",
            manager,
            "-p",
            patch,
        ])?;
        becomes(&kanon, "ConfigMap", "order-a-watched", "/data", json!({ "by": "policy" }))?;
    }
    Ok(())
}

#[test]
fn a_restored_object_and_one_whose_key_is_lost_are_adopted_as_they_are() -> Result<()> {
    let mut kanon = Kanon::start(VALUES)?;
    kanon.apply_policy(receipts("{word: \"{{ random('[a-z]{12}') }}\"}"))?;
    let cases = ["restored", "keyless"];
    cases.iter().try_for_each(|name| order(&kanon, name).map(drop))?;
    let [mut backup, keyless] =
        [sealed(&kanon, "for-order-restored")?, sealed(&kanon, "for-order-keyless")?];
    // Without the records of their requests, the values could not be drawn again.
    let go_down = |kanon: &mut Kanon| {
        kanon.stop(Component::Background)?;
        kanon.kubectl(&["delete", "updaterequests", "-n", NAMESPACE, "--all"])
    };

    go_down(&mut kanon)?;
    kanon.delete("ConfigMap", "for-order-restored")?;
    let server_set = ["uid", "resourceVersion", "managedFields"];
    backup["metadata"].as_object_mut().unwrap().retain(|it, _| !server_set.contains(&&**it));
    kanon.post(&backup, "fieldManager=backup")?.text()?;
    kanon.run(Component::Background)?;
    assert_eq!(sealed(&kanon, "for-order-restored")?["data"], backup["data"]);
    kanon.delete("ConfigMap", "order-restored")?;
    eventually(|| kanon.absent("ConfigMap", "for-order-restored"))?;

    go_down(&mut kanon)?;
    kanon.delete("Secret", "kyverno/kanon-seal-key")?;
    kanon.run(Component::Background)?;
    eventually(|| {
        ensure!(
            kanon.get("ConfigMap", "for-order-keyless")?.pointer(SEAL) != keyless.pointer(SEAL),
            "it has the old seal"
        );
        Ok(())
    })?;
    assert_eq!(sealed(&kanon, "for-order-keyless")?["data"], keyless["data"]);
    kanon.delete("ConfigMap", "order-keyless")?;
    eventually(|| kanon.absent("ConfigMap", "for-order-keyless"))
}

#[test]
fn the_label_of_a_managed_object_spares_no_other_from_cleanup() -> Result<()> {
    let kanon = Kanon::start(
        "{reportsController: {enabled: false}, cleanupController: {extraArgs: {protectManagedResources: true}}}",
    )?;
    kanon.grant(Component::Cleanup, "", &["configmaps"], &["get", "list", "delete"])?;
    kanon.apply_policy(receipts("{by: policy}"))?;
    order(&kanon, "a")?;
    let generated = sealed(&kanon, "for-order-a")?;
    // Creation times are in seconds, and what is no younger than the key is spared.
    std::thread::sleep(Duration::from_secs(1));
    kanon.create(config_map("for-nobody", "data: {}"))?;
    kanon.patch("ConfigMap", "for-nobody", marks(&generated, "order-a", "nobody")?)?;
    kanon.apply(
        "{apiVersion: kyverno.io/v2, kind: CleanupPolicy, metadata: {name: receipts, namespace: default},
          spec: {schedule: '@every 1s', match: {any: [resources: {kinds: [ConfigMap], names: ['for-*']}]}}}",
    )?;
    eventually(|| kanon.absent("ConfigMap", "for-nobody"))?;
    stay(&kanon, "ConfigMap", &[("for-order-a", text(&generated, "/metadata/uid"))])
}
