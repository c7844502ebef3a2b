//! Calls to HTTP services other than the API server.

use bytes::Bytes;
use http::Method;
use outbound::{Body, Purpose, Request, Room, Trust};
use policy_model::{Privilege, ServiceCall};
use url::Url;

use crate::{
    api::{Error, JSON, Parser},
    config::env,
};

/// For the large replies that are being read.
const ROOM: usize = 32 << 20;

pub(super) struct Services {
    client: outbound::Client,
    room: Room,
    parser: Parser,
    /// A token made for services. The one for the API server never comes here.
    token_path: String,
}

impl Services {
    pub fn new(client: outbound::Client, parser: Parser) -> Self {
        let token_path = env("KYVERNO_SCOPED_TOKEN_PATH")
            .unwrap_or("/var/run/secrets/kyverno/apicall/token".into());
        Self { client, room: Room::new(ROOM), parser, token_path }
    }

    pub async fn call(&self, call: &ServiceCall<'_>, limit: usize) -> Result<Bytes, Error> {
        let url = Url::parse(call.url).map_err(Error::transport)?;
        let request = Request {
            method: if call.body.is_some() { Method::POST } else { Method::GET },
            credentials: self.headers(call).await,
            body: call.body.map(|body| Body { media_type: JSON, content: body.to_string().into() }),
            trust: match call.ca_bundle {
                "" => Trust::System,
                pem => Trust::Bundle(pem.into()),
            },
            plain: true,
            ..Request::get(url, Purpose::Service)
        };
        let mut response = self.client.send(request).await.map_err(Error::transport)?;
        let status = response.status;
        if !status.is_success() && !call.with_status {
            return Err(Error::Transport(format!("HTTP {status}")));
        }
        let body = response.read(limit, Some(&self.room)).await.map_err(|error| match error {
            outbound::Error::TooLarge(limit) => Error::TooLong(limit),
            error => Error::transport(error),
        })?;
        self.parser.check(&body)?;
        if !call.with_status {
            return Ok(body);
        }
        let body: serde_json::Value = policy_model::object::parse(&body).unwrap_or_default();
        Ok(serde_json::json!({ "statusCode": status.as_u16(), "body": body }).to_string().into())
    }

    /// The token says that Kanon is calling, which a tenant's call must not claim.
    async fn headers(&self, call: &ServiceCall<'_>) -> Vec<(String, String)> {
        let mut headers = call.headers.clone();
        if call.privilege == Privilege::Cluster
            && !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"))
            && let Ok(token) = tokio::fs::read_to_string(&self.token_path).await
        {
            headers.push(("authorization".into(), format!("Bearer {}", token.trim())));
        }
        headers
    }
}
