//! A blocking HTTP client.

use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use kube::{client::Body, config::Kubeconfig};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

pub(crate) fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    let runtime =
        RUNTIME.get_or_init(|| Builder::new_multi_thread().worker_threads(2).enable_all().build());
    runtime.as_ref().ok().context("starting the async runtime")
}

/// Runs async code, such as calls on [`Endpoint::client`], from a blocking test.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    runtime()?.block_on(work)
}

/// An HTTP or HTTPS server on loopback. Like the kubelet's probes, it checks no certificate.
#[derive(Clone)]
pub struct Endpoint {
    client: kube::Client,
}

/// An HTTP reply.
#[derive(Debug)]
pub struct Reply {
    /// The status code.
    pub status: u16,
    /// The `Warning` headers.
    pub warnings: Vec<String>,
    /// The body.
    pub body: String,
}

impl Endpoint {
    /// The server at a URL, called with a bearer token or none.
    pub fn new(url: &str, token: Option<&str>) -> Result<Self> {
        let mut config = kube::Config::new(url.parse()?);
        config.accept_invalid_certs = true;
        config.root_cert = Some(Vec::new());
        config.default_retry = false;
        config.read_timeout = Some(Duration::from_secs(120));
        config.auth_info.token = token.map(Into::into);
        let _context = runtime()?.enter();
        Ok(Self { client: config.try_into()? })
    }

    /// The API server of a kubeconfig, whose certificate is checked.
    pub fn of_kubeconfig(path: &Path) -> Result<Self> {
        let file = Kubeconfig::read_from(path)?;
        block_on(async {
            let mut config =
                kube::Config::from_custom_kubeconfig(file, &Default::default()).await?;
            config.default_retry = false;
            Ok(Self { client: config.try_into()? })
        })
    }

    /// The same connection as an async client.
    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// Sends a request; any status is a reply.
    pub fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: impl Into<Vec<u8>>,
    ) -> Result<Reply> {
        let request = http::Request::builder().method(method).uri(path);
        let request =
            headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let request = request.body(Body::from(body.into()))?;
        block_on(async {
            let (head, body) = self.client.send(request).await?.into_parts();
            let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
            let warnings = head
                .headers
                .get_all("warning")
                .iter()
                .map(|value| text(value.as_bytes()))
                .collect();
            Ok(Reply {
                status: head.status.as_u16(),
                warnings,
                body: text(&body.collect_bytes().await?),
            })
        })
    }

    /// The body at a path, which must answer with success.
    pub fn get(&self, path: &str) -> Result<String> {
        self.send("GET", path, &[], "")?.text()
    }

    /// Sends JSON and reads JSON, which must come with success.
    pub fn exchange(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        self.send(method, path, &[("content-type", "application/json")], body.to_string())?.json()
    }
}

impl Reply {
    /// The body of a success; otherwise an error with the server's message.
    pub fn text(self) -> Result<String> {
        ensure!(self.status < 300, "HTTP {}: {}", self.status, self.message());
        Ok(self.body)
    }

    /// The same, parsed.
    pub fn json(self) -> Result<Value> {
        Ok(serde_json::from_str(&self.text()?)?)
    }

    fn message(&self) -> String {
        let status: Value = serde_json::from_str(&self.body).unwrap_or_default();
        status.get("message").and_then(Value::as_str).unwrap_or(&self.body).to_owned()
    }
}
