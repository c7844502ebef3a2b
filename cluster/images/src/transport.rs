//! Requests to registries and TUF repositories, of bounded size and time.

use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use outbound::{Client, Error, Purpose, Request, Room};
use url::Url;

use crate::Fault;

const REQUEST_TIME: Duration = Duration::from_secs(15);
/// The waits before the second and third try. They are short, since an admission request may be waiting.
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(600)];
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// The most that is read of a failure.
pub const SMALL: usize = Room::SMALL;
/// The bytes of all larger replies that are being read.
const ROOM: usize = 64 << 20;

pub struct Transport {
    client: Client,
    room: Room,
}

pub struct Reply {
    /// Where it came from, after any redirects.
    pub url: Url,
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// A GET that accepts these media types.
pub fn get(url: Url, accept: &'static str) -> Request {
    let headers = vec![("accept", accept), ("user-agent", "kanon")];
    Request { headers, ..Request::get(url, Purpose::Registry) }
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
    pub fn new(client: Client) -> Self {
        Self { client, room: Room::new(ROOM) }
    }

    pub async fn fetch(&self, request: Request, limit: usize) -> Result<Reply, Fault> {
        // A query may hold a signed grant, so messages leave it out.
        let place = format!("{}{}", request.url.origin().ascii_serialization(), request.url.path());
        match tokio::time::timeout(REQUEST_TIME, self.persist(request, limit)).await {
            Ok(Ok(reply)) => Ok(reply),
            // Whoever names the image must not be able to make that an outage.
            Ok(Err(Error::Blocked(cause))) => Err(Fault::Denied(format!("{place}: {cause}"))),
            Ok(Err(error)) => Err(Fault::Failed(format!("{place}: {error}"))),
            Err(_) => Err(Fault::Failed(format!("{place}: no answer within {REQUEST_TIME:?}"))),
        }
    }

    async fn persist(&self, request: Request, limit: usize) -> Result<Reply, Error> {
        for usual in PAUSES {
            let outcome = self.send(request.clone(), limit).await;
            let pause = match &outcome {
                Ok(reply) => reply.pause(usual),
                Err(Error::Broken(_)) => Some(usual),
                Err(_) => None,
            };
            let Some(pause) = pause else { return outcome };
            tokio::time::sleep(pause).await;
        }
        self.send(request, limit).await
    }

    async fn send(&self, request: Request, limit: usize) -> Result<Reply, Error> {
        let mut response = self.client.send(request).await?;
        let body = match response.status.is_success() {
            true => response.read(limit, Some(&self.room)).await?,
            false => response.read(SMALL, None).await.unwrap_or_default(),
        };
        let status = response.status.as_u16();
        Ok(Reply { url: response.url, status, headers: response.headers, body })
    }
}
