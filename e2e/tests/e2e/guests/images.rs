//! Images of a guest's Pods are verified, with the logins that the guest holds.

use super::*;
use crate::fixtures::pod;
use crate::images::registry::{Registry, b64};

const LOGIN: &str = "robot:opensesame";
const HTPASSWD: &str = "robot:$2b$04$UZKt.P4CoG.v2bwPZ9MKeOIfEgPvQTj.ZdfYizUyadoN7zw2L00fO";

impl Fleet {
    pub fn a_pods_pull_secret_is_the_guests(&self) -> Result<()> {
        let registry = Registry::start()?;
        let key = registry.key("ours")?;
        let signed = registry.image("signed", "signed")?;
        registry.sign("signed", "ours", false)?;
        registry.image("unsigned", "unsigned")?;
        let htpasswd = json!({"realm": "test", "path": registry.write("htpasswd", HTPASSWD)?});
        let host = registry.twin("private", json!({"auth": {"htpasswd": htpasswd}}))?;

        let login = |cluster: &Cluster, namespace: &str, name: &str| {
            let config = json!({"auths": {&host: {"auth": b64(LOGIN)}}}).to_string();
            cluster.apply_object(&json!({"apiVersion": "v1", "kind": "Secret",
                "metadata": {"namespace": namespace, "name": name}, "data": {".dockerconfigjson": b64(config)}}))
        };
        self.home.grant(Component::Webhook, "", &["secrets"], &["get"])?;
        login(&self.home, "default", "pull")?;
        login(&self.edge, "default", "pull")?;
        login(&self.home, NAMESPACE, "ours")?;
        let verifying = |name: &str, credentials: Value| {
            let keys = json!({"publicKeys": key, "rekor": {"ignoreTlog": true}});
            let entry = json!({"imageReferences": [format!("{host}/*")], "failureAction": "Enforce",
                "imageRegistryCredentials": credentials, "attestors": [{"entries": [{"keys": keys}]}]});
            let filter = format!("resources: {{kinds: [Pod], names: [{name}]}}");
            self.enact(&policy(name, &filter, &format!("verifyImages: [{entry}]")), "")
        };
        verifying("own-login", json!({}))?;
        verifying("our-login", json!({"secrets": ["ours"]}))?;

        let running = |name: &str, repository: &str| {
            let mut pod = pod(name, json!({"team": "shop"}));
            pod["spec"]["containers"][0]["image"] = format!("{host}/{repository}:v1").into();
            pod["spec"]["imagePullSecrets"] = json!([{"name": "pull"}]);
            pod
        };
        let pins = |cluster: &Cluster, name: &str| {
            eventually(|| {
                let admitted = admits(cluster, &running(name, "signed"))?;
                let image = text(&admitted, "/spec/containers/0/image");
                ensure!(image.ends_with(text(&signed, "/digest")), "{image} is not pinned");
                Ok(())
            })
        };
        pins(&self.edge, "own-login")?;
        pins(&self.home, "own-login")?;
        denies(&self.edge, &running("own-login", "unsigned"), "no signatures found")?;
        // Neither the Secret of that name at home, nor what the others' logins have fetched.
        denies(&self.core, &running("own-login", "signed"), "without a login")?;
        pins(&self.core, "our-login")?;
        self.home.delete("ClusterPolicy", "own-login")?;
        self.home.delete("ClusterPolicy", "our-login")
    }
}
