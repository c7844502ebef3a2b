//! A guest knows the tokens of its own paths, and they open no other cluster's.

use super::*;
use crate::fixtures::review;

const REFUSAL: &str = "cannot tell that its caller is the API server";

/// The path at which a guest has ConfigMaps validated.
fn path_of(guest: &Guest) -> Result<String> {
    let name = format!("kanon-{}-validating", guest.name());
    let stored = guest.get("ValidatingWebhookConfiguration", &name)?;
    let url: http::Uri = text(&stored, "/webhooks/0/clientConfig/url").parse()?;
    Ok(url.path().into())
}

impl Fleet {
    /// The policy `by-map` is in force, and quotes a ConfigMap of the calling cluster.
    pub fn no_guest_can_pose_as_another(&self) -> Result<()> {
        let order = config_map("order", json!({})).to_string();
        let orders = [self.core.create(&order)?, self.home.create(&order)?];
        let generate =
            "generate: {apiVersion: v1, kind: ConfigMap, namespace: default, name: receipt,
            data: {data: {for: '{{ request.userInfo.username }}'}}}";
        self.enact(&on_config_map("order", generate), "kanon.io/cluster")?;
        self.enact(&on_config_map("last", &denying("In force.")), "")?;
        denies(&self.core, &config_map("last", json!({})), "In force.")?;

        let server = &self.home.replica(Component::Webhook)?.server;
        let post = |path: &str, object: &Value| {
            let answer = server.exchange("POST", path, &review(object))?.to_string();
            anyhow::Ok(answer.replace("\\n    ", " "))
        };
        let prying = config_map("by-map", json!({}));
        eventually(|| {
            let answer = post(&path_of(&self.core)?, &prying)?;
            ensure!(answer.contains("found core."), "{answer}");
            Ok(())
        })?;

        let fixed = "0123456789abcdef0123456789abcdef";
        let tokens = json!({"stringData": {"token.second": fixed}});
        self.home.patch("Secret", "kyverno/kanon-webhook-callers", tokens)?;
        let own = path_of(&self.edge)?;
        let (token, usual) = own.split_once("/cluster/edge").context("another path")?;
        eventually(|| {
            let answer = post(&format!("/caller/{fixed}{usual}"), &prying)?;
            ensure!(answer.contains("found home."), "{answer}");
            Ok(())
        })?;

        let marks = [self.home.audit_mark()?, self.core.audit_mark()?];
        for (path, order) in [
            (format!("{token}/cluster/core{usual}"), &orders[0]),
            (format!("/cluster/core{usual}"), &orders[0]),
            (format!("/caller/{fixed}/cluster/core{usual}"), &orders[0]),
            (format!("{token}{usual}"), &orders[1]),
        ] {
            let answer = post(&path, &prying)?;
            assert!(answer.contains(REFUSAL) && !answer.contains("found "), "{path}: {answer}");
            assert_contains(post(&path, order)?, REFUSAL);
        }
        let unknown = format!("{token}/cluster/nobody{usual}");
        let json = [("content-type", "application/json")];
        assert_eq!(server.send("POST", &unknown, &json, review(&prying).to_string())?.status, 404);

        consistently(QUIET, || {
            for (cluster, mark) in [&*self.home, &self.core].into_iter().zip(marks) {
                cluster.absent("ConfigMap", "receipt")?;
                let writes = cluster.writes_since(mark)?;
                let handed = writes.iter().find(|it| it.resource == "updaterequests");
                ensure!(handed.is_none(), "{handed:?}");
            }
            let events = self.core.list("Event", "")?;
            ensure!(!json!(events).to_string().contains("\"order\""), "{events:?}");
            Ok(())
        })?;

        // With its own path, a guest can speak only of itself.
        eventually(|| {
            let answer = post(&path_of(&self.edge)?, &orders[0])?;
            ensure!(answer.contains(r#""allowed":true"#), "{answer}");
            Ok(())
        })?;
        consistently(QUIET, || {
            self.clusters().iter().try_for_each(|(_, it)| it.absent("ConfigMap", "receipt"))
        })?;
        self.home.delete("ClusterPolicy", "order")
    }
}
