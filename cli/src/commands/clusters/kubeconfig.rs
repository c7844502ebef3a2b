//! The kubeconfig that Kanon gets. Of the administrator's own it has only the server.

use std::{fs, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};

const TRIAL: Duration = Duration::from_secs(20);

pub struct Server {
    /// A `cluster` of a kubeconfig.
    fields: Value,
    /// The administrator's way there, which is seldom Kanon's.
    proxy: Option<String>,
}

impl Server {
    /// That of a context, or of the current one.
    pub fn of(path: Option<&Path>, context: Option<&str>) -> Result<Self> {
        let file = path.map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        // The parser's own words might quote a credential.
        let file = file.ok().with_context(|| match path {
            Some(path) => format!("cannot read {} as a kubeconfig", path.display()),
            None => "cannot read the kubeconfig".into(),
        })?;
        let name = context.or(file.current_context.as_deref()).filter(|it| !it.is_empty());
        let name = name.context("the kubeconfig has no current context; give --from-context")?;
        let context =
            file.contexts.iter().find(|it| it.name == name).and_then(|it| it.context.as_ref());
        let context = context.with_context(|| format!("the kubeconfig has no context {name}"))?;
        let cluster = file.clusters.iter().find(|it| it.name == context.cluster);
        let cluster = cluster.and_then(|it| it.cluster.as_ref());
        let cluster = cluster.with_context(|| format!("the context {name} has no cluster"))?;
        let url = cluster.server.as_deref().unwrap_or_default();
        ensure!(
            url.starts_with("https://") && cluster.insecure_skip_tls_verify != Some(true),
            "the context {name} does not verify its server by TLS; give it an https:// server and its certificate-authority"
        );
        let authority = match (&cluster.certificate_authority_data, &cluster.certificate_authority)
        {
            (None, Some(path)) => Some(
                STANDARD.encode(fs::read(path).with_context(|| format!("cannot read {path}"))?),
            ),
            (data, _) => data.clone(),
        };
        let fields = [
            ("server", Some(url.to_owned())),
            ("certificate-authority-data", authority),
            ("tls-server-name", cluster.tls_server_name.clone()),
        ];
        let fields = fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
        Ok(Self { fields, proxy: cluster.proxy_url.clone() })
    }

    pub fn has_proxy(&self) -> bool {
        self.proxy.as_ref().is_some_and(|it| !it.is_empty())
    }

    pub fn kubeconfig(&self, guest: &str, token: &str) -> String {
        let file = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": guest, "cluster": self.fields}],
            "users": [{"name": "kanon", "user": {"token": token}}],
            "contexts": [{"name": guest, "context": {"cluster": guest, "user": "kanon"}}],
            "current-context": guest,
        });
        format!("{file:#}\n")
    }

    /// A gateway in front of an API server may take the administrator's login and no account's token.
    pub async fn accepts(&self, token: &str) -> Result<()> {
        let mut file = Kubeconfig::from_yaml(&self.kubeconfig("trial", token))?;
        for cluster in file.clusters.iter_mut().filter_map(|it| it.cluster.as_mut()) {
            cluster.proxy_url.clone_from(&self.proxy);
        }
        let config =
            kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
        let client = kube::Client::try_from(config?)?;
        tokio::time::timeout(TRIAL, client.list_core_api_versions()).await??;
        Ok(())
    }
}
