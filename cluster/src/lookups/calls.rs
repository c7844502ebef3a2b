//! The calls that policies make to the API server and to services.

use std::{sync::Arc, time::Duration};

use expr::{Packed, Packer};
use http::Method;
use policy_model::{ApiCall, ServiceCall, object};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::Value;

use super::{
    flags::{Lookups, Posts},
    service::Services,
};
use crate::api::{Client, Error, JSON};

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("it takes a POST, which might write, and so is not sent")]
    MightWrite,
    #[error("failed to {method} resource with raw url: {path}: {cause}")]
    Api { method: Method, path: String, cause: String },
    #[error("failed to execute HTTP request: {0}")]
    Service(Error),
}

/// A reply, and about the bytes that it takes.
pub struct Weighed(pub Packed, pub usize);

impl<'de> Deserialize<'de> for Weighed {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let mut packer = Packer::default();
        Ok(Self(input.deserialize_any(&mut packer)?, packer.weight()))
    }
}

impl From<Value> for Weighed {
    fn from(value: Value) -> Self {
        let mut packer = Packer::default();
        Self(packer.pack(&value), packer.weight())
    }
}

/// API and service calls, within the limits on their time and size.
#[derive(Clone)]
pub struct Calls {
    pub client: Client,
    services: Arc<Services>,
    limit: usize,
    timeout: Duration,
    posts: Posts,
}

/// Whether a POST to this path only asks what someone may do.
fn is_access_review(path: &str) -> bool {
    let path = path.split('?').next().unwrap_or_default().trim_matches('/');
    let is_name = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let Some(rest) = path.strip_prefix("apis/authorization.k8s.io/v1/") else { return false };
    match *rest.split('/').collect::<Vec<_>>() {
        ["subjectaccessreviews" | "selfsubjectaccessreviews" | "selfsubjectrulesreviews"] => true,
        ["namespaces", namespace, "localsubjectaccessreviews"] => is_name(namespace),
        _ => false,
    }
}

impl Calls {
    pub fn new(client: &Client, outbound: outbound::Client, flags: &Lookups) -> Self {
        let limit = Some(flags.max_api_call_response_length).filter(|&limit| limit > 0);
        let timeout = Some(flags.api_call_timeout).filter(|timeout| !timeout.is_zero());
        Self {
            client: client.clone(),
            services: Services::new(outbound, client.parser()).into(),
            limit: limit.unwrap_or(usize::MAX),
            timeout: timeout.unwrap_or(Duration::MAX),
            posts: flags.posts,
        }
    }

    /// The same for another cluster.
    pub fn through(&self, client: &Client) -> Self {
        Self { client: client.clone(), ..self.clone() }
    }

    /// `path` is that of a call to the API server.
    fn permit(&self, body: Option<&Value>, path: Option<&str>) -> Result<(), CallError> {
        match self.posts {
            _ if body.is_none() => Ok(()),
            Posts::All => Ok(()),
            Posts::AccessReviews if path.is_some_and(is_access_review) => Ok(()),
            _ => Err(CallError::MightWrite),
        }
    }

    /// `client` is [`Self::client`], or one namespace's share of it.
    pub async fn api(&self, client: &Client, call: &ApiCall<'_>) -> Result<Weighed, CallError> {
        self.permit(call.body, Some(call.path))?;
        let method = if call.body.is_some() { Method::POST } else { Method::GET };
        const UNSAFE: &percent_encoding::AsciiSet =
            &percent_encoding::CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`').add(b'#');
        let path = format!(
            "/{}",
            percent_encoding::utf8_percent_encode(call.path.trim_start_matches('/'), UNSAFE)
        );
        let reply =
            self.timed(client.fetch(method.clone(), &path, JSON, call.body, self.limit)).await;
        reply.map_err(|error| {
            let cause = match error.code() {
                // Whoever sent the request reads this, so our own account's permissions go only to the log.
                401 | 403 => {
                    // The name before the reason may have come from a Secret.
                    let said = error.to_string();
                    let error = said.rsplit_once(" is forbidden: ").map_or(&*said, |(_, why)| why);
                    tracing::warn!(error, "an API call of a policy was refused");
                    "permission denied: unknown".to_owned()
                }
                _ => error.to_string(),
            };
            CallError::Api { method, path: call.path.into(), cause }
        })
    }

    pub async fn service(&self, call: &ServiceCall<'_>) -> Result<Value, CallError> {
        self.permit(call.body, None)?;
        self.timed(self.services.call(call, self.limit)).await.map_err(CallError::Service)
    }

    async fn timed<T: DeserializeOwned>(
        &self,
        reply: impl Future<Output = Result<bytes::Bytes, Error>>,
    ) -> Result<T, Error> {
        let reply = tokio::time::timeout(self.timeout, reply).await;
        let reply = reply
            .map_err(|_| Error::Transport(format!("no answer within {:?}", self.timeout)))??;
        object::parse(&reply)
            .map_err(|error| Error::Transport(format!("the reply is not JSON: {error}")))
    }
}
