//! Reads a guest's Secret, and refuses a kubeconfig that would reach beyond it.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;
use kube::{
    ResourceExt,
    config::{KubeConfigOptions, Kubeconfig},
};
use policy_model::Cluster;
use url::Url;

use crate::{
    api::{Client, Error, Found},
    runtime::Context,
};

/// Why a Secret gives no way into a guest.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "a guest's name must be a DNS label: at most 63 lower-case letters, digits and hyphens"
    )]
    Name,
    #[error(
        "home is the cluster that holds the policies, and so no guest's name or kanon.io/cluster"
    )]
    Home,
    #[error("the Secret lacks the label kanon.io/cluster")]
    Unlabelled,
    #[error("the annotation {key} must be {expected}")]
    Annotation { key: &'static str, expected: &'static str },
    #[error("cannot read the Secret {place}: {cause}")]
    Unreadable { place: String, cause: String },
    #[error("the Secret has none of the keys {}", Access::KEYS.join(", "))]
    NoKubeconfig,
    /// The parser's own words might quote a credential.
    #[error("the Secret's key {0} holds no kubeconfig")]
    Malformed(&'static str),
    #[error("the kubeconfig is refused, because it runs a program ({0})")]
    Program(&'static str),
    #[error("the kubeconfig is refused, because it names a file ({0}); put the content itself in")]
    File(&'static str),
    #[error("the kubeconfig is refused, because it does not verify its server by TLS")]
    Unverified,
    #[error("the kubeconfig cannot be used: {0}")]
    Unusable(String),
}

/// What a guest's Secret says.
pub struct Access {
    pub cluster: Cluster,
    pub webhook_address: Option<String>,
    pub has_ttls: bool,
    /// The namespace and name of the Secret that holds the kubeconfig, if another does.
    pub source: Option<(String, String)>,
    pub(super) login: Result<Login, Refusal>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Login {
    key: &'static str,
    kubeconfig: Vec<u8>,
    server: Option<Url>,
}

pub(super) fn identify(name: &str, labels: &BTreeMap<String, String>) -> Result<Cluster, Refusal> {
    match labels.get(Cluster::LABEL) {
        None => Err(Refusal::Unlabelled),
        Some(value) if [name, value].contains(&Cluster::HOME) => Err(Refusal::Home),
        Some(_) if !expr::cel::has_format("dns1123Label", name) => Err(Refusal::Name),
        Some(_) => Ok(Cluster::new(name, labels.clone())),
    }
}

/// A guest and a client for it, by its Secret in Kanon's namespace.
pub async fn connect(
    home: &Client,
    namespace: &str,
    name: &str,
) -> anyhow::Result<(Cluster, Client)> {
    let secret = home.api::<Secret>(namespace).get(name).await.map_err(Error::from)?;
    let mut access = Access::read(&secret)?;
    access.follow_source(home).await?;
    let (_, inner) = access.login?.open().await?;
    Ok((access.cluster, Client::for_guest(inner, None)))
}

/// The cluster as an uncached read of its Secret shows it; `None` if it is no guest any more.
pub async fn reread(context: &Context) -> Result<Option<Cluster>, Error> {
    let Some(guest) = &context.guest else { return Ok(Some(Cluster::default())) };
    let secrets = context.home.client.api::<Secret>(&context.namespace);
    let secret = secrets.get(context.cluster.name()).await.found()?;
    let secret = secret.filter(|it| it.uid().as_ref() == Some(&guest.secret_uid));
    Ok(secret.and_then(|it| identify(&it.name_any(), it.labels()).ok()))
}

impl Access {
    /// Where the kubeconfig may be, in the order in which they are tried.
    pub const KEYS: [&str; 4] = ["value", "kubeconfig", "config", "karmada.config"];
    pub const SOURCE: &str = "kanon.io/kubeconfig-from";
    pub const SERVER: &str = "kanon.io/server";
    pub const WEBHOOK_ADDRESS: &str = "kanon.io/webhook-address";
    pub const TTL: &str = "kanon.io/ttl";

    /// Fails if the Secret is no guest's. Other faults are left for [`Self::check`], so that
    /// a guest that cannot be reached is still judged.
    pub fn read(secret: &Secret) -> Result<Self, Refusal> {
        let cluster = identify(&secret.name_any(), secret.labels())?;
        let address = annotation(secret, Self::WEBHOOK_ADDRESS, "HOST:PORT", host_and_port);
        let ttls = annotation(secret, Self::TTL, "\"true\" or \"false\"", |it| it.parse().ok());
        let source = annotation(secret, Self::SOURCE, "NAMESPACE/NAME", place);
        let server = annotation(secret, Self::SERVER, "an https:// URL", |it| {
            Url::parse(it).ok().filter(|url| url.scheme() == "https")
        });
        let fault = [address.as_ref().err(), ttls.as_ref().err(), source.as_ref().err()];
        let server = fault.into_iter().flatten().next().cloned().map_or(server, Err);
        let source = source.ok().flatten().filter(|_| server.is_ok());
        let login = server.and_then(|server| match source {
            Some(_) => Ok(Login { key: "", kubeconfig: Vec::new(), server }),
            None => Login::in_secret(secret, server),
        });
        Ok(Self {
            cluster,
            webhook_address: address.ok().flatten(),
            has_ttls: ttls == Ok(Some(true)),
            source,
            login,
        })
    }

    pub(super) fn refused(cluster: Cluster, refusal: Refusal) -> Self {
        Self { cluster, webhook_address: None, has_ttls: false, source: None, login: Err(refusal) }
    }

    /// Takes the kubeconfig from [`Self::source`]. An error is one that may pass.
    pub async fn follow_source(&mut self, home: &Client) -> Result<(), Error> {
        let (Some((namespace, name)), Ok(login)) = (&self.source, &self.login) else {
            return Ok(());
        };
        let unreadable =
            |cause| Refusal::Unreadable { place: format!("{namespace}/{name}"), cause };
        self.login = match home.api::<Secret>(namespace).get(name).await.found() {
            Ok(Some(secret)) => Login::in_secret(&secret, login.server.clone()),
            Ok(None) => Err(unreadable("it does not exist".into())),
            Err(error) if error.code() == 403 => Err(unreadable(error.to_string())),
            Err(error) => return Err(error),
        };
        Ok(())
    }

    /// Says why it gives no way into the guest, without calling that.
    pub async fn check(&self) -> Result<(), Refusal> {
        self.login.as_ref().map_err(Clone::clone)?.open().await.map(drop)
    }
}

fn annotation<T>(
    secret: &Secret,
    key: &'static str,
    expected: &'static str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, Refusal> {
    let stated = secret.annotations().get(key);
    stated.map(|it| parse(it.trim()).ok_or(Refusal::Annotation { key, expected })).transpose()
}

fn host_and_port(text: &str) -> Option<String> {
    let url = Url::parse(&format!("https://{text}"))
        .ok()
        .filter(|_| !text.contains(['/', '@', '?', '#', '\\']))?;
    let host = url.host_str()?;
    rustls::pki_types::ServerName::try_from(host.trim_matches(['[', ']'])).ok()?;
    Some(format!("{host}:{}", url.port_or_known_default()?))
}

fn place(text: &str) -> Option<(String, String)> {
    let (namespace, name) = text.split_once('/')?;
    let is = expr::cel::has_format;
    (is("dns1123Label", namespace) && is("dns1123Subdomain", name))
        .then(|| (namespace.into(), name.into()))
}

impl Login {
    fn in_secret(secret: &Secret, server: Option<Url>) -> Result<Self, Refusal> {
        let held = |key| Some((key, secret.data.as_ref()?.get(key)?.0.clone()));
        let (key, kubeconfig) =
            Access::KEYS.into_iter().find_map(held).ok_or(Refusal::NoKubeconfig)?;
        Ok(Self { key, kubeconfig, server })
    }

    /// The server's address, and a client for it.
    pub(super) async fn open(&self) -> Result<(String, kube::Client), Refusal> {
        let text = str::from_utf8(&self.kubeconfig).ok();
        let mut file = text
            .and_then(|it| Kubeconfig::from_yaml(it).ok())
            .ok_or(Refusal::Malformed(self.key))?;
        confine(&file)?;
        if let [only] = file.contexts.as_slice() {
            file.current_context.take_if(|name| name.is_empty());
            file.current_context.get_or_insert_with(|| only.name.clone());
        }
        let unusable = |error: &dyn ToString| Refusal::Unusable(error.to_string());
        let config =
            kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
        let mut config = config.map_err(|it| unusable(&it))?;
        if let Some(server) = &self.server {
            let written = config.cluster_url.host().map(|it| it.trim_matches(['[', ']']).into());
            config.tls_server_name = config.tls_server_name.or(written);
            config.cluster_url = server.as_str().parse().map_err(|it| unusable(&it))?;
        }
        if config.accept_invalid_certs || config.cluster_url.scheme_str() != Some("https") {
            return Err(Refusal::Unverified);
        }
        Ok((
            config.cluster_url.to_string(),
            Client::connection_to_guest(config).map_err(|it| unusable(&it))?,
        ))
    }
}

/// Whoever writes the Secret must not run programs in Kanon's Pods, or send off their files.
fn confine(file: &Kubeconfig) -> Result<(), Refusal> {
    let users = file.auth_infos.iter().filter_map(|it| it.auth_info.as_ref()).flat_map(|user| {
        [
            (user.exec.is_some(), Refusal::Program("exec")),
            (user.auth_provider.is_some(), Refusal::Program("auth-provider")),
            (user.token_file.is_some(), Refusal::File("tokenFile")),
            (user.client_certificate.is_some(), Refusal::File("client-certificate")),
            (user.client_key.is_some(), Refusal::File("client-key")),
        ]
    });
    let clusters = file.clusters.iter().filter_map(|it| it.cluster.as_ref());
    let clusters = clusters
        .map(|it| (it.certificate_authority.is_some(), Refusal::File("certificate-authority")));
    users.chain(clusters).find(|(is_stated, _)| *is_stated).map_or(Ok(()), |it| Err(it.1))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::ByteString;
    use serde_json::{Value, json};

    use super::*;

    fn secret(name: &str, annotations: Value, server: &str, user: &str) -> Secret {
        let kubeconfig = format!(
            "{{clusters: [{{name: c, cluster: {{{server}}}}}], users: [{{name: u, user: {{{user}}}}}], \
             contexts: [{{name: only, context: {{cluster: c, user: u}}}}]}}"
        );
        let metadata =
            json!({ "name": name, "labels": { Cluster::LABEL: "" }, "annotations": annotations });
        Secret {
            metadata: serde_json::from_value(metadata).unwrap(),
            data: Some([("config".into(), ByteString(kubeconfig.into()))].into()),
            ..Secret::default()
        }
    }

    const SERVER: &str = "server: 'https://localhost:1'";

    #[tokio::test]
    async fn a_kubeconfig_reaches_nothing_but_its_server() {
        let with = |more| format!("{SERVER}, {more}");
        for (server, user, refusal) in [
            (SERVER.into(), "exec: {command: 'true'}", Refusal::Program("exec")),
            (SERVER.into(), "auth-provider: {name: gcp}", Refusal::Program("auth-provider")),
            (SERVER.into(), "tokenFile: a", Refusal::File("tokenFile")),
            (SERVER.into(), "client-certificate: a", Refusal::File("client-certificate")),
            (SERVER.into(), "client-key: a", Refusal::File("client-key")),
            (with("certificate-authority: a"), "", Refusal::File("certificate-authority")),
            (with("insecure-skip-tls-verify: true"), "", Refusal::Unverified),
            ("server: 'http://localhost:1'".into(), "", Refusal::Unverified),
            (SERVER.into(), "token: [private", Refusal::Malformed("config")),
        ] {
            let access = Access::read(&secret("a", json!({}), &server, user)).unwrap();
            assert_eq!(access.check().await, Err(refusal), "{server} {user}");
        }
    }

    #[tokio::test]
    async fn a_bad_name_is_no_guest_and_a_bad_annotation_is_named() {
        let read = |name, annotations| Access::read(&secret(name, annotations, SERVER, ""));
        assert_eq!(read("home", json!({})).err(), Some(Refusal::Home));
        assert_eq!(read("a.b", json!({})).err(), Some(Refusal::Name));
        let address = read("a", json!({ Access::WEBHOOK_ADDRESS: " Kanon.example\n" })).unwrap();
        assert_eq!(address.webhook_address.as_deref(), Some("kanon.example:443"));
        for (key, value) in [
            (Access::WEBHOOK_ADDRESS, "https://a:1"),
            (Access::WEBHOOK_ADDRESS, "a:1/cluster/b"),
            (Access::WEBHOOK_ADDRESS, "*.a:1"),
            (Access::SERVER, "a:6443"),
            (Access::SOURCE, "a/../b"),
            (Access::TTL, "yes"),
        ] {
            let refusal = read("a", json!({ key: value })).unwrap().check().await.unwrap_err();
            assert!(matches!(refusal, Refusal::Annotation { key: it, .. } if it == key), "{value}");
        }
    }
}
