//! Lists and follows users' objects without keeping them.
//!
//! kube-runtime's watcher does not suit these. It decodes a whole page at once, and it fails on an
//! aggregated API that has no resourceVersions.

use std::time::Duration;

use async_stream::{stream, try_stream};
use futures::{Stream, StreamExt, stream::BoxStream};
use http_body_util::BodyExt;
use kube::core::Status;
use policy_model::object;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tokio::time::{Instant, sleep, timeout_at};

use super::{
    backoff::Backoff,
    change::{Change, Known},
    client::{Client, JSON},
    document::decode,
    error::Error,
    paging::{MAX_REPLY, Paging},
    resource::Resource,
    watch::{POLL, RELIST, WATCH_SECONDS},
};

/// How often in a row a list starts again without getting any further.
const MOST_STALLS: u32 = 3;
const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// One item of a list or of a single watch.
#[derive(Debug)]
pub enum WatchEvent {
    Applied(Value),
    Deleted(Value),
    /// A resourceVersion from which a watch can go on.
    Bookmark(String),
}

/// A selection of objects, to list or to watch.
#[derive(Clone)]
pub struct Query {
    client: Client,
    resource: Resource,
    namespace: String,
    selectors: Vec<(&'static str, String)>,
    metadata_only: bool,
    page_size: u32,
}

impl Client {
    /// Selects every object of a resource, in all namespaces.
    pub fn query(&self, resource: &Resource) -> Query {
        Query {
            client: self.clone(),
            resource: resource.clone(),
            namespace: String::new(),
            selectors: Vec::new(),
            metadata_only: false,
            page_size: 250,
        }
    }
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: Value,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct Line<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl Query {
    /// Only this namespace; all of them if it is empty.
    pub fn namespace(self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..self }
    }

    /// Only objects that match a label selector such as `a=b,c`.
    pub fn labels(mut self, selector: &str) -> Self {
        self.selectors.push(("labelSelector", selector.to_owned()));
        self
    }

    /// Only the object of this name.
    pub fn named(mut self, name: &str) -> Self {
        self.selectors.push(("fieldSelector", format!("metadata.name={name}")));
        self
    }

    /// Leaves out everything but `apiVersion`, `kind` and `metadata`.
    pub fn metadata_only(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    /// Sets the most objects in a page. It holds fewer if they are large.
    pub fn page_size(self, page_size: u32) -> Self {
        Self { page_size, ..self }
    }

    /// Lists the objects once, holding one page at a time. The stream ends at the first error.
    /// A list that outlasts etcd's compaction goes on, and is then not of one moment.
    pub fn list(self) -> BoxStream<'static, Result<Value, Error>> {
        Box::pin(try_stream! {
            for await object in to_the_end(|| self.pages()) {
                yield object?;
            }
        })
    }

    /// The collection's present resourceVersion, or 0 if that is no number.
    pub async fn version(self) -> Result<u64, Error> {
        let url = self.url(&[("limit", "1")]);
        let body = self.client.page(&url, METADATA_LIST, &Paging::default()).await?;
        let page: Page = serde_json::from_slice(&body).map_err(Error::transport)?;
        Ok(object::text(&page.metadata, "/resourceVersion").parse().unwrap_or_default())
    }

    /// Lists the objects and then follows them, for ever. Dropping the stream stops it.
    pub fn watch(self) -> BoxStream<'static, Change> {
        Box::pin(stream! {
            let mut known = Known::new(self.resource.clone(), self.client.share());
            let mut backoff = Backoff::default();
            let mut version = None;
            loop {
                let listing = version.is_none();
                let mut events = match version.clone() {
                    None => {
                        known.begin_list();
                        self.pages().boxed()
                    }
                    Some(version) => self.follow(version).boxed(),
                };
                let started = Instant::now();
                let failure = loop {
                    let changes: Vec<_> = match events.next().await {
                        None => break None,
                        Some(Err(error)) => break Some(error),
                        Some(Ok(WatchEvent::Applied(new))) => {
                            let uid = object::uid(&new).to_owned();
                            known.apply(&object::key(&new), &uid, version_of(&new), new).collect()
                        }
                        Some(Ok(WatchEvent::Deleted(old))) => {
                            vec![known.delete(&object::key(&old), object::uid(&old))]
                        }
                        Some(Ok(WatchEvent::Bookmark(at))) => {
                            version = Some(at);
                            let deletions = if listing { known.end_list() } else { Vec::new() };
                            deletions.into_iter().chain(known.catch_up()).collect()
                        }
                    };
                    for change in changes {
                        yield change;
                    }
                };
                match failure {
                    // There may be room for the rest by now.
                    None if !listing && known.is_partial() && started.elapsed() >= RELIST => version = None,
                    None if listing || started.elapsed() >= Duration::from_secs(1) => {}
                    None => backoff.wait().await,
                    Some(error) if !listing && matches!(error.code(), 403 | 405) => {
                        version = None;
                        sleep(POLL).await;
                    }
                    Some(error) => {
                        // Only a broken connection lets the watch go on where it was. List again after
                        // an outage: if etcd was restored, our resourceVersion is newer than the
                        // server's, and the watch would stay silent instead of failing.
                        if error.code() != 0 || !known.is_caught_up() {
                            version = None;
                        }
                        if let Some(failed) = known.fail(error) {
                            yield failed;
                        }
                        backoff.wait().await;
                    }
                }
            }
        })
    }

    fn url(&self, parameters: &[(&str, &str)]) -> String {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query
            .extend_pairs(&self.selectors)
            .extend_pairs(parameters.iter().filter(|(_, value)| !value.is_empty()));
        format!("{}?{}", self.resource.path(&self.namespace, ""), query.finish())
    }

    /// Every object as `Applied`, then `Bookmark`. All are of one moment, which a watch goes on from.
    fn pages(&self) -> impl Stream<Item = Result<WatchEvent, Error>> + Send + '_ {
        try_stream! {
            let accept = if self.metadata_only { METADATA_LIST } else { JSON };
            let mut next = String::new();
            let paging = Paging::default();
            loop {
                let url = self.url(&[("limit", &self.page_size.to_string()), ("continue", &next)]);
                let body = self.client.page(&url, accept, &paging).await?;
                let page: Page = serde_json::from_slice(&body).map_err(Error::transport)?;
                for item in page.items.unwrap_or_default() {
                    yield WatchEvent::Applied(decode(item, &self.resource, self.client.parser()));
                }
                next = object::text(&page.metadata, "/continue").to_owned();
                if next.is_empty() {
                    yield WatchEvent::Bookmark(object::text(&page.metadata, "/resourceVersion").to_owned());
                    break;
                }
            }
        }
    }

    /// One watch, from after this version. Each `Bookmark` is a version from which the next can go on.
    pub fn follow(
        &self,
        version: String,
    ) -> impl Stream<Item = Result<WatchEvent, Error>> + Send + '_ {
        try_stream! {
            let url = self.url(&[
                ("watch", "true"),
                ("allowWatchBookmarks", "true"),
                ("resourceVersion", &version),
                ("timeoutSeconds", &WATCH_SECONDS.to_string()),
            ]);
            let end = Instant::now() + Duration::from_secs((WATCH_SECONDS + 10).into());
            let request = self.client.open(&url, if self.metadata_only { METADATA } else { JSON });
            let mut body = timeout_at(end, request).await.map_err(Error::transport)??.into_body();
            yield WatchEvent::Bookmark(version);
            let mut pending = Vec::new();
            while let Ok(Some(frame)) = timeout_at(end, body.frame()).await {
                let data = frame.map_err(Error::transport)?.into_data().unwrap_or_default();
                for piece in data.split_inclusive(|&byte| byte == b'\n') {
                    pending.extend_from_slice(piece);
                    if pending.len() > MAX_REPLY {
                        Err(Error::TooLong(MAX_REPLY))?;
                    }
                    if !piece.ends_with(b"\n") {
                        continue;
                    }
                    let text = std::mem::take(&mut pending);
                    let line: Line = serde_json::from_slice(&text).map_err(Error::transport)?;
                    let object = decode(line.object, &self.resource, self.client.parser());
                    let version = object::version(&object).to_owned();
                    match line.r#type {
                        "ERROR" => {
                            let status = Status::deserialize(&object).unwrap_or_default();
                            Err(Error::from_status(if status.code == 0 { 500 } else { status.code }, status))?;
                        }
                        "DELETED" => yield WatchEvent::Deleted(object),
                        "BOOKMARK" => {}
                        _ => yield WatchEvent::Applied(object),
                    }
                    yield WatchEvent::Bookmark(version);
                }
            }
        }
    }
}

/// Some aggregated APIs have no resourceVersions.
fn version_of(object: &Value) -> u64 {
    object::version(object).parse().unwrap_or_else(|_| object::digest(object.to_string()))
}

/// The objects of a list. When its continue token expires, it lists again and passes over the keys
/// up to the last one given, which is sound because the API server lists in the order of keys.
fn to_the_end<S: Stream<Item = Result<WatchEvent, Error>>>(
    list: impl Fn() -> S,
) -> impl Stream<Item = Result<Value, Error>> {
    try_stream! {
        let mut last = String::new();
        let mut ordered = true;
        let mut stalls = 0;
        'again: loop {
            let mut passing = !last.is_empty();
            for await event in list() {
                if event.as_ref().is_err_and(|it| it.code() == 410) && ordered && stalls < MOST_STALLS {
                    stalls += 1;
                    continue 'again;
                }
                let WatchEvent::Applied(object) = event? else { continue };
                let key = object::key(&object);
                passing &= key <= last;
                if !passing {
                    ordered &= key > last;
                    last = key;
                    stalls = 0;
                    yield object;
                }
            }
            break;
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// What comes of lists that each give these keys, where `!` is an expired token.
    async fn listed(lists: &[&str]) -> String {
        let lists = std::cell::RefCell::new(lists.iter());
        let item = |key: &str| match key.split_once('/') {
            Some((namespace, name)) => {
                Ok(WatchEvent::Applied(json!({"metadata": {"namespace": namespace, "name": name}})))
            }
            None => Err(Error::from_status(410, Status::default())),
        };
        let list =
            || futures::stream::iter(lists.borrow_mut().next().unwrap().split(' ').map(item));
        let keys = to_the_end(list).map(|it| it.map_or("!".into(), |it| object::key(&it)));
        keys.collect::<Vec<_>>().await.join(" ")
    }

    #[tokio::test]
    async fn an_expired_list_goes_on_after_the_last_key() {
        // `a-b/` sorts before `a/`. The last key may be deleted, and earlier ones created.
        let lists = ["a-b/x a/x !", "a-b/w a-b/x !", "a-b/x a/y b/x !", "a/y b/x b/y"];
        assert_eq!(listed(&lists).await, "a-b/x a/x a/y b/x b/y");
    }

    #[tokio::test]
    async fn an_expired_list_fails_if_it_is_out_of_order_or_gets_no_further() {
        assert_eq!(listed(&["b/x a/x !"]).await, "b/x a/x !");
        assert_eq!(listed(&["a/x !"; 4]).await, "a/x !");
    }
}
