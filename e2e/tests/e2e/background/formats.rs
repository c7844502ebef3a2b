//! What an earlier release stored is taken up whole.

use std::collections::BTreeMap;

use super::*;

/// All that commit 38846b9 had stored when its controller was stopped, without versions, times and
/// field managers. After that, `order-3` and `login` were created, and `order-2` and the policy
/// `removed` deleted.
const FORMAT_1: &str = include_str!("format-1.jsonl");

#[test]
fn objects_ledgers_and_update_requests_of_the_first_format() -> Result<()> {
    let mut kanon = Kanon::install(VALUES)?;
    kanon.grant(Component::Background, "", &["secrets"], &["get"])?;
    kanon.create_namespace("shop")?;
    let mut uids = BTreeMap::<String, String>::new();
    let mut before = BTreeMap::new();
    for line in FORMAT_1.lines() {
        let line = uids.iter().fold(line.to_owned(), |line, (old, new)| line.replace(old, new));
        let object: Value = serde_json::from_str(&line)?;
        let stored = kanon.post(&object, "fieldManager=kanon")?.json()?;
        uids.insert(text(&object, "/metadata/uid").into(), text(&stored, "/metadata/uid").into());
        before.insert(
            format!("{}/{}", text(&stored, "/kind"), text(&stored, "/metadata/name")),
            stored,
        );
    }
    let mark = kanon.audit_mark()?;
    kanon.run_all()?;
    let holds =
        |name: &str, data| becomes(&kanon, "ConfigMap", &format!("shop/{name}"), "/data", data);
    let goes = |name: &str| eventually(|| kanon.absent("ConfigMap", &format!("shop/{name}")));

    // The requests that waited, and what the ledgers and marks say of the downtime.
    uid(&kanon, "ConfigMap", "shop/receipt")?;
    holds("farewell", json!({ "size": "medium" }))?;
    holds("keys", json!({ "by": "kubernetes-admin", "key": "word" }))?;
    holds("target", json!({ "count": "x" }))?;
    ["data-order-2", "removed"].into_iter().try_for_each(goes)?;
    let generated = ["data-order-1", "cel", "record", "taken", "clone"];
    let names = generated.map(|it| format!("shop/{it}"));
    let kept = names
        .iter()
        .zip(generated)
        .map(|(name, it)| (&**name, text(&before[&format!("ConfigMap/{it}")], "/metadata/uid")));
    let kept: Vec<_> = kept.collect();
    stay(&kanon, "ConfigMap", &kept)?;
    // Only the clone's marks say more than they did.
    let writes = kanon.writes_since(mark)?;
    let rewritten =
        writes.iter().filter(|it| it.namespace == "shop" && generated.contains(&&*it.name));
    assert_eq!(rewritten.map(|it| &it.name).collect::<Vec<_>>(), ["clone"]);

    // The record of the request restores what read the user.
    kanon.patch("ConfigMap", "shop/record", json!({ "data": { "by": "mallory" } }))?;
    holds("record", json!({ "by": "kubernetes-admin", "size": "small" }))?;
    kanon.patch("ConfigMap", "shop/source", json!({ "data": { "colour": "blue" } }))?;
    holds("clone", json!({ "colour": "blue" }))?;
    kanon.patch("ConfigMap", "shop/order-1", json!({ "data": { "size": "huge" } }))?;
    ["data-order-1", "cel"]
        .into_iter()
        .try_for_each(|name| holds(name, json!({ "size": "huge" })))?;
    stay(&kanon, "ConfigMap", &kept)?;

    kanon.delete("ConfigMap", "shop/order-1")?;
    ["data-order-1", "cel", "record", "clone"].into_iter().try_for_each(goes)?;
    stay(&kanon, "ConfigMap", &kept[3..4])?;
    assert_eq!(kanon.list("UpdateRequest", NAMESPACE)?, [] as [Value; 0]);
    Ok(())
}
