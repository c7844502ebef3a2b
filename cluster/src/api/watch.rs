//! Follows Kanon's own objects, by kube-runtime's watcher.

use std::{fmt::Debug, sync::Arc, time::Duration};

use async_stream::stream;
use futures::{Stream, StreamExt, future::ready, stream::BoxStream};
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, ResourceExt,
    core::{DynamicResourceScope, ObjectMeta},
    runtime::{
        reflector,
        watcher::{self, Event, watcher},
    },
};
use policy_model::object;
use serde::de::DeserializeOwned;
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};

use super::{
    backoff::Backoff,
    change::{Change, Known},
    client::Client,
    document::{Document, Parser},
    error::Error,
    quota::Share,
    resource::Resource,
};

/// The time between lists where `watch` is refused.
pub(super) const POLL: Duration = Duration::from_secs(3);
/// How long one watch lasts, and so how long a connection that died silently can go unnoticed.
pub(super) const WATCH_SECONDS: u32 = 60;
/// The least time between two lists of a watch that has no room for every object.
pub(super) const RELIST: Duration = Duration::from_secs(WATCH_SECONDS as u64 / 2);

/// A selection of Kanon's own objects. Its streams never end; dropping one stops it.
pub struct Watch<K> {
    api: Api<K>,
    resource: Resource,
    config: watcher::Config,
    share: Share,
    is_listing: watch::Sender<bool>,
}

impl Client {
    /// Selects the objects of a built-in kind in one namespace.
    pub fn watch<K>(&self, namespace: &str) -> Watch<K>
    where
        K: kube::Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    {
        Watch::new(self.api(namespace), Resource::of::<K>(), self.share())
    }

    /// Selects [`Document`]s or [`Metadata`](super::Metadata), in all namespaces if that is empty.
    pub fn watch_resource<K>(&self, resource: &Resource, namespace: &str) -> Watch<K>
    where
        K: kube::Resource<DynamicType = Resource, Scope = DynamicResourceScope>,
    {
        let api = match namespace {
            "" => Api::all_with(self.kube(), resource),
            _ => Api::namespaced_with(self.kube(), namespace, resource),
        };
        Watch::new(api, resource.clone(), self.share())
    }
}

impl<K> Watch<K> {
    fn new(api: Api<K>, resource: Resource, share: Share) -> Self {
        let config = watcher::Config::default().timeout(WATCH_SECONDS).page_size(250);
        Self { api, resource, config, share, is_listing: watch::Sender::default() }
    }

    /// Only objects that match a label selector such as `a=b,c`.
    pub fn labels(self, selector: &str) -> Self {
        Self { config: self.config.labels(selector), ..self }
    }

    /// Only the object of this name.
    pub fn named(self, name: &str) -> Self {
        Self { config: self.config.fields(&format!("metadata.name={name}")), ..self }
    }

    /// Sets the most objects in a page. It holds fewer if they are large.
    pub fn page_size(self, page_size: u32) -> Self {
        Self { config: self.config.page_size(page_size), ..self }
    }

    /// Holds the flag up while a list is under way. Its changes come in the order of names, so until
    /// it ends, the consumer may know of an object and not of an older one.
    pub fn signal_lists(self, is_listing: watch::Sender<bool>) -> Self {
        Self { is_listing, ..self }
    }
}

impl<K: kube::Resource + Clone + Debug + DeserializeOwned + Send + Sync + 'static> Watch<K> {
    /// Each change, without keeping the objects.
    pub fn changes(mut self) -> BoxStream<'static, Change<K>> {
        let mut known = Known::new(self.resource.clone(), std::mem::take(&mut self.share));
        Box::pin(stream! {
            let mut events = self.events().boxed();
            let mut listed = None;
            loop {
                let event = match listed.filter(|_| known.is_partial()) {
                    Some(listed) => timeout_at(listed + RELIST, events.next()).await.ok().flatten(),
                    None => events.next().await,
                };
                let changes = match event {
                    // There may be room for the rest by now.
                    None => {
                        listed = None;
                        events = self.events().boxed();
                        continue;
                    }
                    Some(Ok(Event::Init)) => {
                        listed = None;
                        self.is_listing.send_replace(true);
                        known.begin_list();
                        continue;
                    }
                    Some(Ok(Event::InitApply(new) | Event::Apply(new))) => {
                        let uid = new.uid().unwrap_or_default();
                        let version = object::digest(new.resource_version().unwrap_or_default());
                        known.apply(&key(new.meta()), &uid, version, new).collect()
                    }
                    Some(Ok(Event::Delete(old))) => {
                        vec![known.delete(&key(old.meta()), &old.uid().unwrap_or_default())]
                    }
                    Some(Ok(Event::InitDone)) => {
                        listed = Some(Instant::now());
                        self.is_listing.send_replace(false);
                        known.end_list().into_iter().chain(known.catch_up()).collect()
                    }
                    Some(Err(error)) => Vec::from_iter(known.fail(error)),
                };
                for change in changes {
                    yield change;
                }
            }
        })
    }

    /// Starts over with a list after a failure. The watcher would go on from its resourceVersion,
    /// and if etcd was restored meanwhile, that is newer than the server's and the watch stays silent.
    fn events(&self) -> impl Stream<Item = Result<Event<K>, Error>> + Send + use<K> {
        let api = self.api.clone();
        let config = self.config.clone();
        stream! {
            let mut backoff = Backoff::default();
            loop {
                for await event in watcher(api.clone(), config.clone()) {
                    match event {
                        Ok(event) => yield Ok(event),
                        // A broken connection: the watcher goes on where it was, and misses nothing.
                        Err(watcher::Error::WatchFailed(kube::Error::ReadEvents(_))) => {}
                        Err(error) => {
                            let is_listed = matches!(error, watcher::Error::WatchStartFailed(_));
                            let error = Error::from(error);
                            if is_listed && matches!(error.code(), 403 | 405) {
                                tokio::time::sleep(POLL).await;
                            } else {
                                yield Err(error);
                                backoff.wait().await;
                            }
                            break;
                        }
                    }
                }
            }
        }
    }
}

impl<K> Watch<K>
where
    K: kube::Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static,
{
    /// The object of this name, or that there is none: at first, and whenever that may have changed.
    pub fn object(self, name: &str) -> BoxStream<'static, Option<Arc<K>>> {
        let mut outages = Known::new(self.resource.clone(), Share::default());
        let (store, mut writer) = reflector::store();
        let states = self.named(name).events().filter_map(move |event| {
            ready(match event {
                Ok(event) => {
                    writer.apply_watcher_event(&event);
                    let is_listing = matches!(event, Event::Init | Event::InitApply(_));
                    (!is_listing).then(|| {
                        outages.catch_up::<K>();
                        store.state().pop()
                    })
                }
                Err(error) => outages.fail::<K>(error).and(None),
            })
        });
        states.boxed()
    }
}

impl Watch<Document> {
    /// Each change, with the object as JSON of any size: a policy that was left out would not be enforced.
    pub fn json(self) -> BoxStream<'static, Change> {
        let resource = self.resource.clone();
        self.changes()
            .map(move |change| change.map(|it| it.into_json(&resource, Parser::new(0))))
            .boxed()
    }
}

fn key(ObjectMeta { namespace, name, .. }: &ObjectMeta) -> String {
    let name = name.as_deref().unwrap_or_default();
    namespace.as_ref().map_or_else(|| name.to_owned(), |namespace| format!("{namespace}/{name}"))
}

#[cfg(test)]
mod tests {
    use std::{io, sync::Mutex};

    use bytes::Bytes;
    use futures::FutureExt;
    use http::{Request, Response};
    use http_body_util::StreamBody;
    use hyper::body::Frame;
    use k8s_openapi::api::core::v1::ConfigMap;
    use kube::client::Body;
    use tokio::time::sleep;

    use super::{
        super::{Quota, change::tests::summary},
        *,
    };

    type Log = Arc<Mutex<Vec<&'static str>>>;

    /// In place of a status: no answer comes.
    const HANG: u16 = 0;
    /// In place of a status: the connection breaks once the answer has begun.
    const RESET: u16 = 1;
    /// In place of a status: a watch ends after its time, without an event.
    const QUIET: u16 = 2;

    /// Gives these answers in turn, and then empty ones. It notes whether it was asked to list or to watch.
    fn server(answers: Vec<(u16, String)>) -> (Client, Log) {
        let log = Log::default();
        let asked = log.clone();
        let mut answers = answers.into_iter();
        let service = tower::service_fn(move |request: Request<Body>| {
            let is_watch = request.uri().to_string().contains("watch=true");
            asked.lock().unwrap().push(if is_watch { "watch" } else { "list" });
            let (status, body) = answers.next().unwrap_or((200, String::new()));
            async move {
                let pause =
                    Duration::from_secs(if status == QUIET { WATCH_SECONDS.into() } else { 0 });
                let (status, frame) = match status {
                    HANG => std::future::pending().await,
                    RESET => (200, Err(io::Error::from(io::ErrorKind::ConnectionReset))),
                    QUIET => (200, Ok(Frame::data(Bytes::new()))),
                    _ => (status, Ok(Frame::data(Bytes::from(body)))),
                };
                let body = StreamBody::new(futures::stream::once(sleep(pause).map(|()| frame)));
                Response::builder().status(status).body(body)
            }
        });
        (Client::over(kube::Client::new(service, "default")), log)
    }

    fn item(name: &str, version: u32, spec: &str) -> String {
        let metadata = format!(r#""name":"{name}","uid":"u","resourceVersion":"{version}""#);
        format!(r#"{{"metadata":{{{metadata}}},"spec":{spec}}}"#)
    }

    fn list(items: &[String]) -> (u16, String) {
        (200, format!(r#"{{"metadata":{{"resourceVersion":"9"}},"items":[{}]}}"#, items.join(",")))
    }

    async fn first_changes(client: &Client, count: usize) -> Vec<Change> {
        client.watch_resource(&Resource::namespaces(), "").json().take(count).collect().await
    }

    fn by_name(changes: Vec<Change>) -> String {
        summary(changes.into_iter().map(|change| change.map(|it| object::name(&it).to_owned())))
    }

    #[tokio::test(start_paused = true)]
    async fn an_outage_ends_with_a_list_that_shows_what_changed() {
        let before = list(&[item("same", 1, "{}"), item("gone", 1, "{}")]);
        let after = list(&[item("same", 1, "{}"), item("new", 2, "{}")]);
        let (client, log) = server(vec![before, (503, String::new()), after]);
        let seen = by_name(first_changes(&client, 7).await);
        assert_eq!(seen, "+same +gone listed failed +new -gone/u listed");
        assert_eq!(*log.lock().unwrap(), ["list", "watch", "list"]);
    }

    /// A guest with room for 200 objects, which has 300 at first and then the last 100 of them.
    fn crowded_guest() -> Client {
        let items: Vec<_> = (100..400).map(|it| item(&it.to_string(), 1, "{}")).collect();
        let quiet = || (QUIET, String::new());
        let answers =
            vec![list(&items), quiet(), list(&items[200..]), quiet(), list(&items[200..])];
        Client::for_guest(server(answers).0.kube(), Quota::new(200 * 516))
    }

    #[tokio::test(start_paused = true)]
    async fn objects_past_a_guests_quota_are_left_out_until_there_is_room() {
        let namespaces = Resource::namespaces();
        let by_kube = crowded_guest().watch_resource(&namespaces, "").json();
        for changes in [by_kube, crowded_guest().query(&namespaces).watch()] {
            let mut letters: Vec<(char, usize)> = Vec::new();
            for change in changes.take(503).collect::<Vec<_>>().await {
                let letter = by_name(vec![change]).remove(0);
                match letters.last_mut() {
                    Some((last, count)) if *last == letter => *count += 1,
                    _ => letters.push((letter, 1)),
                }
            }
            // The second list meets the new ones before it shows that the old ones have gone.
            assert_eq!(letters, [('+', 200), ('f', 1), ('-', 200), ('f', 1), ('+', 100), ('l', 1)]);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn every_list_is_signalled_even_after_an_expiry() {
        let after = list(&[item("a", 1, "{}"), item("b", 2, "{}")]);
        let event = format!(r#"{{"type":"ADDED","object":{}}}"#, item("c", 10, "{}"));
        let answers =
            vec![list(&[item("a", 1, "{}")]), (410, String::new()), after, (200, event + "\n")];
        let is_listing = watch::Sender::default();
        let watch = server(answers).0.watch_resource(&Resource::namespaces(), "");
        let changes = watch.signal_lists(is_listing.clone()).json().take(4);
        let seen: Vec<_> =
            changes.map(|it| (by_name(vec![it]), *is_listing.borrow())).collect().await;
        let expected = [("+a", true), ("listed", false), ("+b", true), ("+c", false)];
        assert_eq!(seen, expected.map(|(change, flag)| (change.to_owned(), flag)));
    }

    #[tokio::test(start_paused = true)]
    async fn a_watch_that_never_begins_is_an_outage() {
        let (client, log) = server(vec![list(&[]), (HANG, String::new()), list(&[])]);
        assert_eq!(by_name(first_changes(&client, 3).await), "listed failed listed");
        assert_eq!(*log.lock().unwrap(), ["list", "watch", "list"]);
    }

    #[tokio::test(start_paused = true)]
    async fn after_a_broken_connection_the_watch_goes_on() {
        let event = format!(r#"{{"type":"DELETED","object":{}}}"#, item("brief", 10, "{}"));
        let (client, log) = server(vec![list(&[]), (RESET, String::new()), (200, event + "\n")]);
        assert_eq!(by_name(first_changes(&client, 2).await), "listed -brief/u");
        assert_eq!(*log.lock().unwrap(), ["list", "watch", "watch"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_refused_watch_becomes_polling() {
        let (client, _) =
            server(vec![list(&[]), (403, String::new()), list(&[item("a", 1, "{}")])]);
        let start = Instant::now();
        assert_eq!(by_name(first_changes(&client, 2).await), "listed +a");
        assert_eq!(start.elapsed(), POLL);
    }

    #[tokio::test(start_paused = true)]
    async fn watches_that_end_at_once_start_a_second_apart() {
        let (client, log) = server(vec![list(&[])]);
        tokio::select! {
            _ = first_changes(&client, 2) => panic!("nothing has changed"),
            () = sleep(Duration::from_millis(10_500)) => {}
        }
        assert_eq!(log.lock().unwrap().len(), 1 + 3 + 10);
    }

    #[tokio::test(start_paused = true)]
    async fn a_deeply_nested_object_harms_no_other() {
        let nested = |levels| format!("{}{}", "[".repeat(levels), "]".repeat(levels));
        let listed = list(&[item("deep", 1, &nested(130)), item("too-deep", 1, &nested(5000))]);
        let event = format!(r#"{{"type":"ADDED","object":{}}}"#, item("later", 10, &nested(130)));
        let (client, _) = server(vec![listed, (200, event + "\n")]);
        let changes = first_changes(&client, 4).await;
        let has_spec = |it: &Change| matches!(it, Change::Applied(it) if it.get("spec").is_some());
        assert_eq!(changes.iter().map(has_spec).collect::<Vec<_>>(), [true, false, false, true]);
        assert_eq!(by_name(changes), "+deep +too-deep listed +later");
    }

    #[tokio::test(start_paused = true)]
    async fn one_object_stays_through_an_outage_and_goes_with_a_list_that_lacks_it() {
        let failure = (500, String::new());
        let (client, log) =
            server(vec![list(&[item("a", 1, "{}")]), failure.clone(), failure, list(&[])]);
        let states = client.watch::<ConfigMap>("default").object("a").map(|it| it.is_some());
        assert_eq!(states.take(2).collect::<Vec<_>>().await, [true, false]);
        assert_eq!(*log.lock().unwrap(), ["list", "watch", "list", "list"]);
    }
}
