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
    // Until the webhook has its first certificate, writes are refused and sent again.
    kanon.run(Component::Webhook)?;
    kanon.run_all()?;
    let holds =
        |name: &str, data| becomes(&kanon, "ConfigMap", &format!("shop/{name}"), "/data", data);
    let goes = |name: &str| eventually(|| kanon.absent("ConfigMap", &format!("shop/{name}")));

    // The requests that waited, and what the ledgers and marks say of the downtime.
    uid(&kanon, "ConfigMap", "shop/receipt")?;
    holds("farewell", json!({ "size": "medium" }))?;
    holds("keys", json!({ "by": "kubernetes-admin", "key": "word" }))?;
    holds("target", json!({ "count": "x" }))?;
    let generated = ["data-order-1", "cel", "record", "taken", "clone"];
    // No rule yields the last two, so nothing shows that their marks are true.
    let all = [&generated[..], &["data-order-2", "removed"]].concat();
    let names: Vec<_> = all.iter().map(|it| format!("shop/{it}")).collect();
    let kept = names
        .iter()
        .zip(&all)
        .map(|(name, it)| (&**name, text(&before[&format!("ConfigMap/{it}")], "/metadata/uid")));
    let kept: Vec<_> = kept.collect();
    stay(&kanon, "ConfigMap", &kept)?;
    // Each of the others is sealed, and not written again.
    let mut writes = kanon.writes_since(mark)?;
    writes.retain(|it| it.namespace == "shop" && all.contains(&&*it.name));
    let mut rewritten: Vec<_> = writes.iter().map(|it| &it.name).collect();
    rewritten.sort();
    assert_eq!(rewritten, ["cel", "clone", "data-order-1", "record", "taken"], "{writes:?}");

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
    stay(&kanon, "ConfigMap", &[kept[3], kept[5], kept[6]])?;
    assert_eq!(kanon.list("UpdateRequest", NAMESPACE)?, [] as [Value; 0]);
    Ok(())
}
