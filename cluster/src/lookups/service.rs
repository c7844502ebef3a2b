//! Calls to HTTP services other than the API server.

use std::{
    collections::HashMap,
    io,
    net::SocketAddr,
    sync::{Arc, Mutex, PoisonError},
    task::{Context, Poll},
};

use bytes::Bytes;
use futures::future::BoxFuture;
use http::{Method, Request, header};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{
        self,
        connect::{HttpConnector, dns::Name},
    },
    rt::{TokioExecutor, TokioTimer},
};
use policy_model::ServiceCall;
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use rustls_platform_verifier::BuilderVerifierExt;
use url::Url;

use super::filter::Filter;
use crate::{Error, client::read_body};

const MAX_REDIRECTS: usize = 10;
const MAX_POOLS: usize = 32;

type Pool = legacy::Client<HttpsConnector<HttpConnector<Resolver>>, String>;

pub(super) struct Services {
    filter: Arc<Filter>,
    /// By CA bundle; `None` for plain HTTP, which needs no roots.
    pools: Mutex<HashMap<Option<String>, Pool>>,
    /// A token made for services. The one for the API server never comes here.
    token_path: String,
}

impl Services {
    pub fn new(filter: Filter) -> Self {
        let token_path = crate::env("KYVERNO_SCOPED_TOKEN_PATH")
            .unwrap_or("/var/run/secrets/kyverno/apicall/token".into());
        Self { filter: Arc::new(filter), pools: Mutex::default(), token_path }
    }

    pub async fn call(&self, call: &ServiceCall<'_>, limit: usize) -> Result<Bytes, Error> {
        let mut url = Url::parse(call.url).map_err(Error::transport)?;
        let (mut headers, mut body) = (call.headers.clone(), call.body);
        if !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"))
            && let Ok(token) = tokio::fs::read_to_string(&self.token_path).await
        {
            headers.push(("authorization".into(), format!("Bearer {}", token.trim())));
        }
        for _ in 0..=MAX_REDIRECTS {
            self.filter.check_url(&url).map_err(Error::Transport)?;
            let mut request = Request::builder().uri(url.as_str());
            if body.is_some() {
                request = request.method(Method::POST);
                if !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
                    request = request.header(header::CONTENT_TYPE, crate::client::JSON);
                }
            }
            let request =
                headers.iter().fold(request, |request, (name, value)| request.header(name, value));
            let request = request
                .body(body.map(ToString::to_string).unwrap_or_default())
                .map_err(Error::transport)?;
            let pool = self.pool((url.scheme() == "https").then(|| call.ca_bundle.to_owned()))?;
            let response = pool.request(request).await.map_err(Error::transport)?;
            let status = response.status();
            let location = response
                .headers()
                .get(header::LOCATION)
                .and_then(|to| url.join(to.to_str().ok()?).ok());
            match location.filter(|_| status.is_redirection()) {
                None if call.with_status => {
                    let body = read_body(response.into_body(), limit).await?;
                    let body: serde_json::Value = crate::object::parse(&body).unwrap_or_default();
                    return Ok(serde_json::json!({ "statusCode": status.as_u16(), "body": body })
                        .to_string()
                        .into());
                }
                None if status.is_success() => return read_body(response.into_body(), limit).await,
                None => return Err(Error::Transport(format!("HTTP {status}"))),
                Some(next) => {
                    // Any header may be a credential, meant for the first origin alone.
                    if next.origin() != url.origin() {
                        headers.clear();
                    }
                    body = body.filter(|_| matches!(status.as_u16(), 307 | 308));
                    url = next;
                }
            }
        }
        Err(Error::Transport(format!("stopped after {MAX_REDIRECTS} redirects")))
    }

    fn pool(&self, bundle: Option<String>) -> Result<Pool, Error> {
        let mut pools = self.pools.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pool) = pools.get(&bundle) {
            return Ok(pool.clone());
        }
        let tls = ClientConfig::builder_with_provider(Arc::new(
            rustls::crypto::aws_lc_rs::default_provider(),
        ));
        let tls = tls.with_safe_default_protocol_versions().map_err(Error::transport)?;
        let tls = match bundle.as_deref() {
            None => tls.with_root_certificates(RootCertStore::empty()),
            Some("") => tls.with_platform_verifier().map_err(Error::transport)?,
            Some(pem) => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(
                    CertificateDer::pem_slice_iter(pem.as_bytes()).flatten(),
                );
                if roots.is_empty() {
                    return Err(Error::transport("caBundle holds no PEM certificate"));
                }
                tls.with_root_certificates(roots)
            }
        };
        let mut tcp = HttpConnector::new_with_resolver(Resolver(self.filter.clone()));
        tcp.enforce_http(false);
        let connector = HttpsConnectorBuilder::new().with_tls_config(tls.with_no_client_auth());
        let connector = connector.https_or_http().enable_http1().wrap_connector(tcp);
        let pool = legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_max_idle_per_host(8)
            .build(connector);
        if pools.len() >= MAX_POOLS {
            pools.clear();
        }
        pools.insert(bundle, pool.clone());
        Ok(pool)
    }
}

/// Filters the very addresses that will be dialled, so that a name cannot change between the check and the call.
#[derive(Clone)]
struct Resolver(Arc<Filter>);

impl tower_service::Service<Name> for Resolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let filter = self.0.clone();
        Box::pin(async move {
            let addresses: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            addresses
                .iter()
                .try_for_each(|address| filter.check_address(address.ip()))
                .map_err(io::Error::other)?;
            Ok(addresses.into_iter())
        })
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use hyper::{server::conn::http1, service::service_fn};
    use hyper_util::rt::TokioIo;

    use super::*;

    /// Redirects to its query if there is one, and else echoes the `x-key` header.
    async fn server() -> u16 {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let answer = async |request: Request<hyper::body::Incoming>| {
            let key = request.headers().get("x-key").map_or("none", |key| key.to_str().unwrap());
            let response = match request.uri().query() {
                Some(target) => http::Response::builder().status(302).header("location", target),
                None => http::Response::builder(),
            };
            Ok::<_, Infallible>(response.body(key.to_owned()).unwrap())
        };
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(
                    http1::Builder::new()
                        .serve_connection(TokioIo::new(stream), service_fn(answer)),
                );
            }
        });
        port
    }

    async fn call(blocked: &str, url: &str, limit: usize) -> String {
        let services = Services {
            token_path: String::new(),
            ..Services::new(Filter::new(&[blocked.into()], &[]).unwrap())
        };
        let call = ServiceCall {
            url,
            body: None,
            headers: vec![("x-key".into(), "secret".into())],
            ca_bundle: "",
            with_status: false,
        };
        services
            .call(&call, limit)
            .await
            .map_or_else(|error| error.to_string(), |body| String::from_utf8_lossy(&body).into())
    }

    #[tokio::test]
    async fn resolved_addresses_and_redirects_pass_the_filter() {
        let port = server().await;
        let (by_address, by_name) =
            (format!("http://127.0.0.1:{port}/"), format!("http://localhost:{port}/"));
        assert!(call("127.0.0.0/8", &by_name, 99).await.contains("blocked by httpBlocklist"));
        assert!(
            call("localhost", &format!("{by_address}?{by_name}"), 99)
                .await
                .contains("blocked by httpBlocklist")
        );
        assert_eq!(call("localhost", &by_address, 99).await, "secret");
    }

    #[tokio::test]
    async fn headers_stay_with_their_origin_and_replies_are_bounded() {
        let (first, second) = (server().await, server().await);
        assert_eq!(call("", &format!("http://127.0.0.1:{first}/?/next"), 99).await, "secret");
        assert_eq!(
            call("", &format!("http://127.0.0.1:{first}/?http://127.0.0.1:{second}/"), 99).await,
            "none"
        );
        assert!(
            call("", &format!("http://127.0.0.1:{first}/"), 3)
                .await
                .contains("max allowed response length")
        );
    }
}
