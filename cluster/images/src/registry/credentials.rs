//! Finds the login for a repository: in pull Secrets, in Docker's configuration, or at a provider.

mod hosted;

use std::{env, io::ErrorKind, path::PathBuf, process::Stdio, sync::Arc};

use api::CredentialProvider as Provider;
use expr::wildcard;
use futures::future::BoxFuture;
use policy_model::image_call::Login;
use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
};

use self::hosted::Hosted;
use crate::{
    cloud::Clouds,
    encoding::{base64, bytes, text},
    error::Fault,
    options::Options,
};

pub const DOCKER_HUB: &str = "index.docker.io";
const LARGEST_HELPER_REPLY: u64 = 64 << 10;

/// Fetches a Secret by [guest](Login::guest), namespace and name. An empty namespace is Kanon's own.
pub type Secrets =
    Box<dyn Fn(Option<u64>, &str, &str) -> BoxFuture<'static, Result<Value, String>> + Send + Sync>;

/// Where logins come from, besides Docker's configuration.
pub struct Logins {
    pub options: Options,
    pub secrets: Option<Secrets>,
    pub clouds: Arc<Clouds>,
}

#[derive(PartialEq)]
pub enum Credential {
    /// `user:password` in base64.
    Basic(String),
    /// To be exchanged for a token.
    Refresh(String),
    Bearer(String),
}

/// Whether a helper that is missing is worth a word.
#[derive(PartialEq)]
enum Need {
    Required,
    IfInstalled,
}

#[derive(Default)]
pub struct Search<'a> {
    pub host: &'a str,
    pub path: &'a str,
    /// The sources that could not be read, to explain a refusal by.
    pub failures: Vec<String>,
    /// Why a provider that may have a login could not be asked. A refusal then proves nothing.
    pub outage: Option<String>,
    /// The logins that the registry did not take.
    pub refused: Vec<Credential>,
}

impl Search<'_> {
    /// The first login for the repository that has not been refused.
    pub async fn run(&mut self, logins: &Logins, login: &Login) -> Option<Credential> {
        self.failures.clear();
        let mut names = Vec::new();
        for (namespace, name) in &login.secrets {
            names.push((login.guest.filter(|_| !namespace.is_empty()), &**namespace, &**name));
        }
        let lends = logins.options.shares_own_logins(login);
        names.extend(logins.options.secrets().filter(|_| lends).map(|it| (None, it.0, it.1)));
        names.extend(login.pod_secrets.iter().map(|it| (login.guest, &*it.0, &*it.1)));
        for (guest, namespace, name) in names {
            let Some(read) = &logins.secrets else { break };
            match read(guest, namespace, name).await {
                Ok(secret) => match self.untried(self.in_secret(&secret)) {
                    None => {}
                    found => return found,
                },
                Err(cause) => self.failures.push(format!("Secret {name}: {cause}")),
            }
        }
        if !lends {
            self.failures.push("a namespaced policy has only its namespace's logins".into());
            return None;
        }
        // Without a verified certificate, anybody may be the host that a login is for.
        if login.insecure && !logins.options.allows_insecure() && Hosted::is_any(self.host) {
            self.failures.push("a policy with allowInsecureRegistry gets no cloud's login".into());
            return None;
        }
        let providers = [&login.providers, logins.options.providers()].concat();
        let providers = if providers.is_empty() { vec![Provider::Default] } else { providers };
        for (index, provider) in providers.iter().enumerate() {
            let is_new = !providers.iter().take(index).any(|earlier| earlier == provider);
            if !is_new {
                continue;
            }
            let found = self.by_provider(logins, *provider).await;
            if let found @ Some(_) = self.untried(found) {
                return found;
            }
        }
        None
    }

    fn untried(&self, found: Option<Credential>) -> Option<Credential> {
        found.filter(|it| !self.refused.contains(it))
    }

    fn in_secret(&self, secret: &Value) -> Option<Credential> {
        let parsed = |key| serde_json::from_slice::<Value>(&bytes(secret, key)).ok();
        let current = parsed("/data/.dockerconfigjson").and_then(|it| it.get("auths").cloned());
        self.in_auths(&current.or_else(|| parsed("/data/.dockercfg"))?)
    }

    /// The entry whose key names the most of the repository.
    fn in_auths(&self, auths: &Value) -> Option<Credential> {
        let entries =
            auths.as_object()?.iter().filter_map(|(key, entry)| Some((self.fit(key)?, entry)));
        let (_, entry) = entries.max_by_key(|(fit, _)| *fit)?;
        let stated = |field| Some(text(entry, field).to_owned()).filter(|it| !it.is_empty());
        (stated("/registrytoken").map(Credential::Bearer))
            .or_else(|| stated("/identitytoken").map(Credential::Refresh))
            .or_else(|| stated("/auth").map(Credential::Basic))
            .or_else(|| Some(basic(&stated("/username")?, text(entry, "/password"))))
    }

    /// As for the kubelet, a `*` stands within one label of the host, and a path is a prefix.
    fn fit(&self, key: &str) -> Option<usize> {
        let key = key.split_once("://").map_or(key, |(_, rest)| rest).trim_end_matches('/');
        let (host, path) = key.split_once('/').unwrap_or((key, ""));
        let host =
            if matches!(host, "docker.io" | "registry-1.docker.io") { DOCKER_HUB } else { host };
        let path = if matches!(path, "v1" | "v2") { "" } else { path };
        let labels = |host: &str| host.split(['.', ':']).count();
        let within = self
            .path
            .strip_prefix(path)
            .is_some_and(|rest| path.is_empty() || rest.is_empty() || rest.starts_with('/'));
        (labels(host) == labels(self.host) && wildcard::matches(host, self.host) && within)
            .then_some(2 * path.len() + usize::from(host == self.host))
    }

    async fn by_provider(&mut self, logins: &Logins, provider: Provider) -> Option<Credential> {
        if provider == Provider::Default {
            return self.in_docker_config().await;
        }
        let hosted = Hosted::by(provider, self.host)?;
        // Whoever installed a helper means it, and it knows profiles and single sign-on.
        if let Some(helper) = hosted.helper()
            && let found @ Some(_) = self.by_helper(helper, Need::IfInstalled).await
        {
            return found;
        }
        // Boxed, so that a search that ends earlier does not carry its size.
        let fault = match Box::pin(hosted.login(&logins.clouds)).await {
            Ok(credential) => return Some(credential),
            Err(fault) => fault,
        };
        self.failures.push(fault.to_string());
        if let Fault::Failed(cause) = fault {
            self.outage = Some(cause);
        }
        None
    }

    async fn in_docker_config(&mut self) -> Option<Credential> {
        let folder = env::var_os("DOCKER_CONFIG").map(PathBuf::from);
        let file = folder.or_else(|| Some(env::home_dir()?.join(".docker")))?.join("config.json");
        let config: Value = serde_json::from_slice(&tokio::fs::read(&file).await.ok()?)
            .map_err(|_| self.failures.push(format!("{} is not JSON", file.display())))
            .ok()?;
        if let Some(helper) = self.helper_in(&config)
            && let found @ Some(_) = self.by_helper(helper, Need::Required).await
        {
            return found;
        }
        self.in_auths(config.get("auths")?)
    }

    fn helper_in<'c>(&self, config: &'c Value) -> Option<&'c str> {
        let mut helpers =
            config.get("credHelpers").and_then(Value::as_object).into_iter().flatten();
        let own = helpers.find(|(key, _)| self.fit(key).is_some()).map(|(_, helper)| helper);
        own.or(config.get("credsStore"))?.as_str()
    }

    async fn by_helper(&mut self, helper: &str, need: Need) -> Option<Credential> {
        let program = format!("docker-credential-{helper}");
        let server =
            if self.host == DOCKER_HUB { "https://index.docker.io/v1/" } else { self.host };
        let reply = match run(&program, server).await {
            Ok(reply) => reply,
            Err(error) if error.kind() == ErrorKind::NotFound && need == Need::IfInstalled => {
                return None;
            }
            Err(error) => {
                self.failures.push(format!("{program}: {error}"));
                return None;
            }
        };
        // A helper without a login for this host says so in prose.
        let reply: Value = serde_json::from_slice(&reply).ok()?;
        self.untried(Some(match (text(&reply, "/Username"), text(&reply, "/Secret")) {
            (_, "") => return None,
            ("<token>", token) => Credential::Refresh(token.into()),
            (user, password) => basic(user, password),
        }))
    }
}

fn basic(user: &str, password: &str) -> Credential {
    Credential::Basic(base64(format!("{user}:{password}").as_bytes()))
}

async fn run(program: &str, input: &str) -> std::io::Result<Vec<u8>> {
    let mut command = Command::new(program);
    command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.kill_on_drop(true).spawn()?;
    let mut reply = Vec::new();
    if let Some(mut stdin) = child.stdin.take() {
        // One that has answered without reading has closed the pipe.
        _ = stdin.write_all(input.as_bytes()).await;
    }
    if let Some(stdout) = child.stdout.take() {
        stdout.take(LARGEST_HELPER_REPLY).read_to_end(&mut reply).await?;
    }
    Ok(reply)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_login_goes_only_to_the_repositories_that_its_key_names() {
        let auths = json!({
            "https://index.docker.io/v1/": {"auth": "hub"},
            "*.corp.test": {"auth": "any"},
            "eu.corp.test": {"auth": "eu"},
            "eu.corp.test/shop": {"auth": "shop"},
        });
        for (host, path, expected) in [
            (DOCKER_HUB, "library/nginx", Some("hub")),
            ("us.corp.test", "shop/web", Some("any")),
            ("eu.corp.test", "shop/web", Some("shop")),
            ("eu.corp.test", "shopping", Some("eu")),
            ("a.b.corp.test", "web", None),
            ("eu.corp.test:5000", "web", None),
            ("eu.corp.test.other.test", "web", None),
        ] {
            let found = Search { host, path, ..Search::default() }.in_auths(&auths);
            assert!(found == expected.map(|it| Credential::Basic(it.into())), "{host}/{path}");
        }
    }
}
