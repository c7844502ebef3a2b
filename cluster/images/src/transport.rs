//! HTTP requests of bounded size and time.

use std::{
    error::Error,
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderMap, Method, Request, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use rustls::{
    ClientConfig, DigitallySignedStruct, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, ServerName, UnixTime},
};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use url::Url;

use crate::Fault;

const REQUEST_TIME: Duration = Duration::from_secs(15);
/// The waits before the second and third try. They are short, since an admission request may be waiting.
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(600)];
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const MOST_REDIRECTS: usize = 5;
/// The most that is read of a failure. A reply of this size needs no [`ROOM`].
pub const SMALL: usize = 64 << 10;
/// The bytes of all larger replies that are being read.
const ROOM: usize = 64 << 20;

type Pool = Client<HttpsConnector<HttpConnector>, String>;

pub struct Transport {
    room: Semaphore,
    verified: OnceLock<Result<Pool, String>>,
    /// Also for plain HTTP, which must work where the system has no roots.
    unverified: OnceLock<Result<Pool, String>>,
}

#[derive(Clone)]
pub struct Fetch {
    pub method: Method,
    pub url: Url,
    pub accept: &'static str,
    pub authorization: Option<String>,
    pub form: String,
    pub limit: usize,
    /// Whether plain HTTP is allowed.
    pub plain: bool,
    /// Whether any certificate will do.
    pub unverified: bool,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// Why there is no reply.
enum Miss {
    /// The connection was made, and broke.
    Broken(String),
    Lasting(String),
}

impl Fetch {
    pub fn get(url: Url, limit: usize) -> Self {
        let (method, form) = (Method::GET, String::new());
        Self {
            method,
            url,
            accept: "*/*",
            authorization: None,
            form,
            limit,
            plain: false,
            unverified: false,
        }
    }
}

impl Reply {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// How long to wait before asking again, if that may help.
    fn pause(&self, usual: Duration) -> Option<Duration> {
        let asked = self.header("retry-after").parse().map_or(usual, Duration::from_secs);
        (matches!(self.status, 408 | 429 | 499 | 500 | 502..=504 | 522) && asked <= LONGEST_PAUSE)
            .then_some(asked.max(usual))
    }
}

impl Transport {
    pub fn new() -> Self {
        Self { room: Semaphore::new(ROOM), verified: OnceLock::new(), unverified: OnceLock::new() }
    }

    pub async fn fetch(&self, fetch: Fetch) -> Result<Reply, Fault> {
        // A query may hold a signed grant, so messages leave it out.
        let place = format!("{}{}", fetch.url.origin().ascii_serialization(), fetch.url.path());
        let reply = tokio::time::timeout(REQUEST_TIME, self.follow(fetch)).await;
        reply
            .unwrap_or_else(|_| Err(format!("no answer within {REQUEST_TIME:?}")))
            .map_err(|cause| Fault::Failed(format!("{place}: {cause}")))
    }

    async fn follow(&self, mut fetch: Fetch) -> Result<Reply, String> {
        for _ in 0..=MOST_REDIRECTS {
            let reply =
                self.persist(&fetch).await.map_err(|(Miss::Broken(it) | Miss::Lasting(it))| it)?;
            let (301..=303 | 307 | 308, Ok(next)) =
                (reply.status, fetch.url.join(reply.header("location")))
            else {
                return Ok(reply);
            };
            if next.origin() != fetch.url.origin() {
                fetch.authorization = None;
                fetch.form.clear();
            }
            fetch.url = next;
        }
        Err(format!("more than {MOST_REDIRECTS} redirects"))
    }

    async fn persist(&self, fetch: &Fetch) -> Result<Reply, Miss> {
        for usual in PAUSES {
            let outcome = self.send(fetch).await;
            let pause = match &outcome {
                Ok(reply) => reply.pause(usual),
                Err(Miss::Broken(_)) => Some(usual),
                Err(Miss::Lasting(_)) => None,
            };
            let Some(pause) = pause else { return outcome };
            tokio::time::sleep(pause).await;
        }
        self.send(fetch).await
    }

    async fn send(&self, fetch: &Fetch) -> Result<Reply, Miss> {
        let is_plain = fetch.url.scheme() != "https";
        if is_plain && !fetch.plain {
            return Err(Miss::Lasting("plain HTTP needs allowInsecureRegistry".into()));
        }
        let mut request = Request::builder().method(&fetch.method).uri(fetch.url.as_str());
        request = request.header(header::ACCEPT, fetch.accept).header(header::USER_AGENT, "kanon");
        if let Some(authorization) = &fetch.authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        if !fetch.form.is_empty() {
            request = request.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        }
        let request =
            request.body(fetch.form.clone()).map_err(|error| Miss::Lasting(error.to_string()))?;
        let verifies = !(is_plain || fetch.unverified);
        let pool = if verifies { &self.verified } else { &self.unverified };
        let pool = pool.get_or_init(|| connect(verifies).map_err(|error| error.to_string()));
        let pool = pool.as_ref().map_err(|cause| Miss::Lasting(cause.clone()))?;
        let response = pool.request(request).await.map_err(|error| match error.is_connect() {
            true => Miss::Lasting(causes(&error)),
            false => Miss::Broken(causes(&error)),
        });
        let (head, body) = response?.into_parts();
        let limit = if head.status.is_success() { fetch.limit } else { SMALL };
        let body = match self.read(Limited::new(body, limit), limit).await {
            Err(_) if !head.status.is_success() => Bytes::new(),
            body => body?,
        };
        Ok(Reply { status: head.status.as_u16(), headers: head.headers, body })
    }

    async fn read(&self, mut body: Limited<Incoming>, limit: usize) -> Result<Bytes, Miss> {
        let (mut content, mut shares) = (Vec::new(), None::<SemaphorePermit<'_>>);
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| match error.is::<LengthLimitError>() {
                true => Miss::Lasting(format!("the reply is larger than {limit} bytes")),
                false => Miss::Broken(causes(&*error)),
            })?;
            let Some(data) = frame.data_ref() else { continue };
            content.extend_from_slice(data);
            if content.len() > SMALL {
                let share = self.room.try_acquire_many(data.len().try_into().unwrap_or(u32::MAX));
                let share = share.map_err(|_| {
                    Miss::Lasting(format!("large replies of {ROOM} bytes are being read"))
                })?;
                match &mut shares {
                    Some(shares) => shares.merge(share),
                    None => shares = Some(share),
                }
            }
        }
        Ok(content.into())
    }
}

fn connect(verifies: bool) -> Result<Pool, rustls::Error> {
    let tls = ClientConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()?;
    let tls = match verifies {
        true => tls.with_platform_verifier()?,
        false => tls.dangerous().with_custom_certificate_verifier(Arc::new(AnyServer)),
    };
    let connector = HttpsConnectorBuilder::new().with_tls_config(tls.with_no_client_auth());
    Ok(Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_max_idle_per_host(8)
        .build(connector.https_or_http().enable_http1().build()))
}

fn causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| (*error).source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// What `allowInsecureRegistry` asks for.
#[derive(Debug)]
struct AnyServer;

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verify_tls12_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        default_provider().signature_verification_algorithms.supported_schemes()
    }
}
