//! The client of the API server.

use std::{path::Path, sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use bytes::Bytes;
use http::{Method, Request, Response, header};
use jiff::Timestamp;
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api,
    client::Body,
    config::{KubeConfigOptions, Kubeconfig},
};
use policy_model::object;
use serde_json::{Value, json};
use tokio::{sync::watch, time::Instant};

use super::{
    document::{Parser, Unparsed},
    error::{Error, Found},
    multiplexed,
    paging::{MAX_REPLY, Paging},
    quota::{Quota, Share},
    transport::{Pace, Transport},
};
use crate::config::env;

pub const JSON: &str = "application/json";

/// A client of the API server. [`Self::api`] is for built-in kinds. The other methods take JSON, and
/// whole URL paths with their query; see [`Resource::path`](super::Resource::path).
#[derive(Clone)]
pub struct Client(Transport);

impl Client {
    /// Connects by the given kubeconfig and context, or else by `KUBECONFIG`, `~/.kube/config` or the Pod's account.
    pub async fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Self, Error> {
        let options =
            KubeConfigOptions { context: context.map(String::from), ..Default::default() };
        let config = match kubeconfig {
            Some(path) => {
                let file = Kubeconfig::read_from(path).map_err(Error::transport)?;
                kube::Config::from_custom_kubeconfig(file, &options)
                    .await
                    .map_err(Error::transport)?
            }
            None if context.is_some() => {
                kube::Config::from_kubeconfig(&options).await.map_err(Error::transport)?
            }
            // Outside a Pod only the kubeconfig's fault is of interest, and its causes only repeat it.
            None => kube::Config::infer().await.map_err(|error| {
                let in_pod = env("KUBERNETES_SERVICE_HOST").is_some();
                let cause = std::error::Error::source(&error).filter(|_| !in_pod);
                Error::Transport(cause.unwrap_or(&error).to_string())
            })?,
        };
        Self::tuned(config).try_into().map(Self::over).map_err(Error::transport)
    }

    fn tuned(mut config: kube::Config) -> kube::Config {
        // An error means that a provider is installed already.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        // Its retries would go on for minutes, past deadlines and past the end of a term as leader.
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(5));
        let agent = header::HeaderValue::from_static(concat!("kanon/", env!("CARGO_PKG_VERSION")));
        config.headers.push((header::USER_AGENT, agent));
        config
    }

    pub(crate) fn connection_to_guest(config: kube::Config) -> Result<kube::Client, Error> {
        let config = Self::tuned(config);
        match config.proxy_url {
            Some(_) => config.try_into().map_err(Error::transport),
            None => multiplexed::client(&config).map_err(Error::transport),
        }
    }

    /// A connection on which every request fails for this reason.
    pub(crate) fn failing(reason: String) -> kube::Client {
        let fail =
            move |_| std::future::ready(Err::<Response<Body>, _>(Error::Transport(reason.clone())));
        kube::Client::new(tower::service_fn(fail), "default")
    }

    pub(crate) fn for_guest(inner: kube::Client, quota: Option<Arc<Quota>>) -> Self {
        Self(Transport { is_guest: true, quota, ..Self::over(inner).0 })
    }

    /// A new watch's part of the quota.
    pub(super) fn share(&self) -> Share {
        Share::of(self.0.quota.clone())
    }

    /// As much as all watches may follow, for a caller that keeps something of each object of a list.
    pub fn quota_for_list(&self) -> Share {
        Share::of(self.0.quota.as_deref().and_then(Quota::twin))
    }

    pub(super) fn is_guest(&self) -> bool {
        self.0.is_guest
    }

    /// Sends the further requests of this client, and of all that stem from it, another way.
    pub(crate) fn replace_connection(&self, inner: kube::Client) {
        self.0.inner.store(inner.into());
    }

    pub(crate) fn over(inner: kube::Client) -> Self {
        Self(Transport {
            inner: Arc::new(ArcSwap::from_pointee(inner)),
            is_guest: false,
            quota: None,
            clock: Arc::default(),
            parser: Parser::new(0),
            lanes: Arc::default(),
            lane: None,
            pace: None,
            term: None,
        })
    }

    /// A client whose lists and watches give a stand-in for an object that would take more memory
    /// than this; 0 for no limit.
    pub(crate) fn with_heaviest(&self, bytes: usize) -> Self {
        Self(Transport { parser: Parser::new(bytes), ..self.0.clone() })
    }

    pub(crate) fn parser(&self) -> Parser {
        self.0.parser
    }

    /// A client for the look-ups of one namespace, which takes turns with the others.
    pub(crate) fn for_namespace(&self, namespace: &str) -> Self {
        Self(Transport { lane: Some(self.0.lanes.of(namespace)), ..self.0.clone() })
    }

    /// The objects of a built-in kind in one namespace, under this client's limits.
    pub fn api<K>(&self, namespace: &str) -> Api<K>
    where
        K: kube::Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    {
        Api::namespaced(self.kube(), namespace)
    }

    pub(super) fn kube(&self) -> kube::Client {
        self.amending(|body| body)
    }

    /// A client for kube's own code, whose request bodies pass through `amend`.
    pub(crate) fn amending(
        &self,
        amend: impl Fn(Bytes) -> Bytes + Send + Sync + 'static,
    ) -> kube::Client {
        self.0.clone().into_kube(amend)
    }

    /// The time by the API server's clock, which stamps new objects.
    pub fn server_time(&self) -> Timestamp {
        self.0.clock.now()
    }

    /// A client with a rate limit of its own; none if `per_second` is 0.
    pub fn paced(&self, per_second: f64, burst: u32) -> Self {
        let gap = Duration::try_from_secs_f64(per_second.recip()).ok();
        Self(Transport { pace: gap.map(|gap| Arc::new(Pace::new(gap, burst))), ..self.0.clone() })
    }

    /// A client without a rate limit, for requests that must not wait behind a backlog.
    pub fn unpaced(&self) -> Self {
        Self(Transport { pace: None, ..self.0.clone() })
    }

    pub(crate) fn for_term(&self, term: watch::Receiver<Instant>) -> Self {
        Self(Transport { term: Some(term), ..self.0.clone() })
    }

    pub(crate) fn in_term_of(&self, leader: &Self) -> Self {
        Self(Transport { term: leader.0.term.clone(), ..self.0.clone() })
    }

    /// Reads an object or a list, uncached.
    pub async fn get(&self, path: &str) -> Result<Value, Error> {
        self.call(Method::GET, path, JSON, None).await
    }

    /// Reads an object; `None` only on proof that it does not exist.
    pub async fn find(&self, path: &str) -> Result<Option<Value>, Error> {
        self.get(path).await.found()
    }

    /// The same, but a heavy object gives only a stand-in: see [`object::unreadable`].
    pub async fn find_bounded(&self, path: &str) -> Result<Option<Value>, Error> {
        self.find_unparsed(path).await?.map(Unparsed::parse).transpose()
    }

    /// The same, for a caller that has to find memory for it first.
    pub async fn find_unparsed(&self, path: &str) -> Result<Option<Unparsed>, Error> {
        let reply = self.fetch(Method::GET, path, JSON, None, MAX_REPLY).await.found()?;
        Ok(reply.map(|json| Unparsed { json, parser: self.0.parser }))
    }

    /// Creates an object in the collection at `path`.
    pub async fn create(&self, path: &str, object: &Value) -> Result<Value, Error> {
        self.call(Method::POST, path, JSON, Some(object)).await
    }

    /// Replaces an object; a resourceVersion in it is a precondition.
    pub async fn replace(&self, path: &str, object: &Value) -> Result<Value, Error> {
        self.call(Method::PUT, path, JSON, Some(object)).await
    }

    /// Sends a JSON merge patch; a UID or resourceVersion in it is a precondition.
    pub async fn merge(&self, path: &str, patch: &Value) -> Result<Value, Error> {
        self.call(Method::PATCH, path, "application/merge-patch+json", Some(patch)).await
    }

    /// Sends a JSON patch.
    pub async fn patch(&self, path: &str, operations: &Value) -> Result<Value, Error> {
        self.call(Method::PATCH, path, "application/json-patch+json", Some(operations)).await
    }

    /// Applies an object on the server's side, taking over its fields.
    pub async fn apply(&self, path: &str, manager: &str, object: &Value) -> Result<Value, Error> {
        let path = format!("{path}?force=true&fieldManager={manager}");
        self.call(Method::PATCH, &path, "application/apply-patch+yaml", Some(object)).await
    }

    /// Deletes an object if it still has the UID and resourceVersion of `seen`; if not, the error's code is 409.
    pub async fn delete(
        &self,
        path: &str,
        seen: &Value,
        propagation: Option<&str>,
    ) -> Result<(), Error> {
        let preconditions = json!({
            "uid": seen.pointer("/metadata/uid"),
            "resourceVersion": seen.pointer("/metadata/resourceVersion"),
        });
        let options = json!({ "preconditions": preconditions, "propagationPolicy": propagation });
        self.fetch(Method::DELETE, path, JSON, Some(&options), MAX_REPLY).await.found().map(drop)
    }

    async fn call(
        &self,
        method: Method,
        path: &str,
        media: &str,
        body: Option<&Value>,
    ) -> Result<Value, Error> {
        self.parse(&self.fetch(method, path, media, body, MAX_REPLY).await?)
    }

    /// A guest may answer anything, so its replies are weighed first.
    pub(super) fn parse(&self, reply: &[u8]) -> Result<Value, Error> {
        if self.is_guest() {
            self.0.parser.check(reply)?;
        }
        object::parse(reply).map_err(Error::transport)
    }

    /// Reads a whole reply of at most `limit` bytes.
    pub(crate) async fn fetch(
        &self,
        method: Method,
        path: &str,
        media: &str,
        body: Option<&Value>,
        limit: usize,
    ) -> Result<Bytes, Error> {
        self.0.fetch(request(method, path, media, body)?, limit).await
    }

    /// Reads one page of a list.
    pub(super) async fn page(
        &self,
        path: &str,
        accept: &str,
        paging: &Paging,
    ) -> Result<Bytes, Error> {
        self.0.page(request(Method::GET, path, accept, None)?, paging).await
    }

    /// Returns as soon as the reply begins.
    pub(super) async fn open(&self, path: &str, accept: &str) -> Result<Response<Body>, Error> {
        self.0.send(request(Method::GET, path, accept, None)?).await
    }
}

/// `media` is the type of the body if there is one, and else the type to accept.
fn request(
    method: Method,
    path: &str,
    media: &str,
    body: Option<&Value>,
) -> Result<Request<Bytes>, Error> {
    let request = Request::builder().method(method).uri(path);
    let request = match body {
        Some(body) => request.header(header::CONTENT_TYPE, media).body(body.to_string().into()),
        None => request.header(header::ACCEPT, media).body(Bytes::new()),
    };
    request.map_err(Error::transport)
}
