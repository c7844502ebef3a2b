//! What a guest's Secret may say, and how a fault of it or of the guest shows.

use std::net::TcpListener;

use super::*;

impl Fleet {
    pub fn unsafe_kubeconfigs_are_refused(&self) -> Result<()> {
        let ran = self.edge.dir().join("ran");
        let good = self.edge.admin_kubeconfig();
        let token = self.edge.dir().join("token");
        std::fs::write(&token, text(&good, "/users/0/user/token"))?;
        let authority = self.edge.dir().join("authority");
        std::fs::write(&authority, self.edge.authority())?;
        let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "/usr/bin/touch", "args": [ran]});
        let provider =
            json!({"name": "gcp", "config": {"cmd-path": "/usr/bin/touch", "cmd-args": ran}});
        let server = self.edge.url();
        let user = "/users/0/user";
        let cluster = "/clusters/0/cluster";
        let cases = [
            ("runs", user, json!({"exec": exec}), "exec"),
            ("provides", user, json!({"auth-provider": provider}), "auth-provider"),
            ("token-file", user, json!({"tokenFile": token}), "tokenFile"),
            (
                "key-file",
                user,
                json!({"client-certificate": authority, "client-key": token}),
                "file",
            ),
            (
                "ca-file",
                cluster,
                json!({"server": server, "certificate-authority": authority}),
                "file",
            ),
            (
                "trusting",
                cluster,
                json!({"server": server, "insecure-skip-tls-verify": true}),
                "TLS",
            ),
        ];
        for (name, pointer, entry, _) in &cases {
            let mut kubeconfig = good.clone();
            *kubeconfig.pointer_mut(pointer).unwrap() = entry.clone();
            let mut secret = self.edge.secret(&self.home, &kubeconfig)?;
            secret["metadata"]["name"] = json!(name);
            self.home.apply_object(&secret)?;
        }
        for (name, .., reason) in cases {
            self.is_out_of_force(name, reason)?;
            self.home.delete("Secret", &format!("{NAMESPACE}/{name}"))?;
            self.edge
                .absent("ValidatingWebhookConfiguration", &format!("kanon-{name}-validating"))?;
        }
        assert!(!ran.exists(), "a kubeconfig's program ran");
        self.is_in_force_everywhere()
    }

    /// As Cluster API and vcluster write theirs: in another namespace, and for `localhost`.
    pub fn a_referenced_secret_is_followed(&self) -> Result<()> {
        let unused = TcpListener::bind("127.0.0.1:0")?;
        unused.set_nonblocking(true)?;
        let publish = |account: &str| {
            let mut kubeconfig = self.core.credentials(account)?;
            kubeconfig["clusters"][0]["cluster"]["server"] =
                format!("https://localhost:{}", unused.local_addr()?.port()).into();
            self.home.apply_object(&json!({"apiVersion": "v1", "kind": "Secret",
                "metadata": {"name": "core-kubeconfig"}, "stringData": {"value": kubeconfig.to_string()}}))
        };
        let is_used = |account: &str| {
            eventually(|| {
                let mark = self.core.audit_mark()?;
                let name = "kanon-core-validating";
                self.core.delete("ValidatingWebhookConfiguration", name)?;
                eventually(|| {
                    let writes = self.core.writes_since(mark)?.into_iter();
                    let mut made = writes.filter(|it| it.name == name && it.status == 201);
                    Ok(made.next().context("it is not written again")?.user)
                })
                .and_then(|user| user.ends_with(account).then_some(()).context(user))
            })
        };
        publish("first")?;
        let annotations = json!({"kanon.io/kubeconfig-from": "default/core-kubeconfig", "kanon.io/server": self.core.url()});
        self.core
            .amend(&self.home, json!({"data": null, "metadata": {"annotations": annotations}}))?;
        self.home.grant(Component::Webhook, "", &["secrets"], &["get", "list", "watch"])?;
        is_used(":first")?;

        publish("second")?;
        self.core.revoke("first")?;
        is_used(":second")?;
        self.core.patch(
            "ConfigMap",
            "kube-public/whereabouts",
            json!({"data": {"place": "anew"}}),
        )?;
        denies(&self.core, &config_map("by-map", json!({})), "found anew.")?;
        assert!(unused.accept().is_err(), "the kubeconfig's own address was called");
        self.is_in_force_everywhere()
    }

    pub fn the_status_names_a_guest_that_is_down(&self) -> Result<()> {
        self.edge.stop_api_server()?;
        self.is_out_of_force("edge", "")?;
        let metrics = self.home.replica(Component::Webhook)?.metrics()?;
        assert_contains(&metrics, r#"kyverno_cluster_up{cluster="edge"} 0"#);
        assert_contains(&metrics, r#"kyverno_cluster_up{cluster="core"} 1"#);

        self.enact(
            &policy("meanwhile", "resources: {kinds: [LimitRange]}", &denying("No limits.")),
            "",
        )?;
        eventually(|| {
            let policy = self.home.get("ClusterPolicy", "meanwhile")?;
            let message = text(&policy, "/status/message");
            ensure!(message.contains("edge") && !message.contains("core"), "{message}");
            Ok(())
        })?;
        let range =
            json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "small"}});
        denies(&self.core, &range, "No limits.")?;
        self.edge.restart_api_server()?;
        denies(&self.edge, &range, "No limits.")?;
        self.is_in_force_everywhere()
    }

    fn is_out_of_force(&self, guest: &str, reason: &str) -> Result<()> {
        eventually(|| {
            let policy = self.home.get("ClusterPolicy", "require-team")?;
            let message = text(&policy, "/status/message");
            let told = message.split_once(&format!("not in force in the cluster {guest}: "));
            let told = told.and_then(|(_, rest)| rest.split("not in force").next());
            ensure!(told.is_some_and(|it| it.contains(reason)) && is_ready(&policy), "{message}");
            Ok(())
        })
    }

    fn is_in_force_everywhere(&self) -> Result<()> {
        eventually(|| {
            let status = self.home.get("ClusterPolicy", "require-team")?["status"].to_string();
            ensure!(!status.contains("not in force"), "{status}");
            Ok(())
        })
    }
}
