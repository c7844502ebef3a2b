//! Keeps one guest's context as its Secret says.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use policy_model::object;
use serde_json::json;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use tokio_util::sync::DropGuard;

use super::{
    Fleet,
    access::{Access, Login, Refusal, identify},
    record::Record,
};
use crate::{
    api::{Backoff, Client, Discovery, Error, Found, Metadata, Quota, Resource},
    runtime::{Context, Guest, Settings},
    tasks::Task,
};

/// The Secret is read this often even if nothing tells of a change, since the webhook may be down.
const REREAD: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(3);

/// The connection to one server. New credentials, labels and annotations leave its caches alone.
struct Link {
    context: Arc<Context>,
    login: Result<Login, Refusal>,
    /// `None` until a kubeconfig has been usable.
    server: Option<String>,
    secret_version: watch::Sender<String>,
    user: watch::Receiver<String>,
    /// Tells of new credentials.
    logins: watch::Sender<()>,
    _settings: Option<Task>,
    _tasks: DropGuard,
}

pub async fn keep(
    home: Context,
    mut records: watch::Receiver<Record>,
    fleet: watch::Sender<Fleet>,
) {
    let mut link: Option<Link> = None;
    let mut source = None;
    let mut last_readable = Instant::now();
    let mut source_changes = stream::pending().boxed();
    loop {
        let record = records.borrow_and_update().clone();
        let mut wait = REREAD;
        match read(&home, &record).await {
            Ok(Some((access, secret))) => {
                if access.source != source {
                    source.clone_from(&access.source);
                    source_changes =
                        source.as_ref().map_or(stream::pending().boxed(), |(namespace, name)| {
                            let secrets = home
                                .client
                                .watch_resource::<Metadata>(&Resource::secrets(), namespace);
                            secrets.named(name).changes()
                        });
                }
                if matches!(access.login, Err(Refusal::Unreadable { .. })) {
                    // The cleanup controller may lack the right for good, and for every guest.
                    wait = (last_readable.elapsed() / 8).clamp(RETRY, REREAD);
                } else {
                    last_readable = Instant::now();
                }
                link = Some(Link::updated(link.take(), &home, access, &secret).await);
            }
            Ok(None) => link = None,
            Err(error) => {
                tracing::warn!(guest = record.name, %error, "cannot read a guest's Secret; retrying");
                wait = RETRY;
            }
        }
        let context = link.as_ref().map(|it| &it.context);
        fleet.send_if_modified(|fleet| match context {
            Some(new) => fleet
                .insert(record.name.into(), new.clone())
                .is_none_or(|old| !Arc::ptr_eq(&old, new)),
            None => fleet.remove(&*record.name).is_some(),
        });
        tokio::select! {
            Ok(()) = records.changed() => {}
            Some(_) = source_changes.next() => {}
            () = sleep(wait) => {}
        }
    }
}

/// `None` if there is no such guest. An error is one that may pass.
async fn read(home: &Context, record: &Record) -> Result<Option<(Access, Secret)>, Error> {
    // A backlog of writes must not hold up new credentials.
    let client = home.client.unpaced();
    let secret = match client.api::<Secret>(&home.namespace).get(&record.name).await.found() {
        Ok(Some(secret)) => secret,
        Ok(None) => return Ok(None),
        Err(error) if error.code() == 403 => {
            let place = format!("{}/{}", home.namespace, record.name);
            let refusal = Refusal::Unreadable { place, cause: error.to_string() };
            let cluster = identify(&record.name, &record.labels).ok();
            return Ok(cluster.map(|it| (Access::refused(it, refusal), Secret::default())));
        }
        Err(error) => return Err(error),
    };
    match Access::read(&secret) {
        Ok(mut access) => access.follow_source(&client).await.map(|()| Some((access, secret))),
        Err(Refusal::Unlabelled) => Ok(None),
        Err(refusal) => {
            tracing::error!(secret = record.name, %refusal, "a Secret is not taken as a guest");
            Ok(None)
        }
    }
}

impl Link {
    async fn updated(old: Option<Self>, home: &Context, access: Access, secret: &Secret) -> Self {
        let secret_uid = secret.uid().unwrap_or_default();
        let is_same =
            |it: &Self| it.context.guest.as_ref().is_some_and(|it| it.secret_uid == secret_uid);
        let mut link = match old.filter(is_same) {
            Some(old) if old.login == access.login => old,
            old => Self::reconnected(old, home, &access).await,
        };
        let version = secret.resource_version().unwrap_or_default();
        link.secret_version.send_if_modified(|old| std::mem::replace(old, version) != *old);
        let guest = Guest {
            secret_uid,
            secret_version: link.secret_version.subscribe(),
            joined: secret.creation_timestamp().map(|it| it.0).unwrap_or_default(),
            user: link.user.clone(),
            webhook_address: access.webhook_address,
            has_ttls: access.has_ttls,
            tenant: tenant(access.cluster.name()),
        };
        let is_current = link.context.guest.as_ref().is_some_and(|old| {
            (&old.webhook_address, old.has_ttls) == (&guest.webhook_address, guest.has_ttls)
        });
        if !is_current || *link.context.cluster != access.cluster {
            let cluster = Arc::new(access.cluster);
            let (settings, following) = Settings::follow_for_guest(home, cluster.clone());
            let guest = Some(Arc::new(guest));
            link.context =
                Arc::new(Context { cluster, guest, settings, ..(*link.context).clone() });
            link._settings = Some(following);
        }
        link
    }

    async fn reconnected(old: Option<Self>, home: &Context, access: &Access) -> Self {
        let name = access.cluster.name();
        let opened = match &access.login {
            Ok(login) => login.open().await,
            Err(refusal) => Err(refusal.clone()),
        };
        let (server, inner) =
            opened.map(|(server, inner)| (Some(server), inner)).unwrap_or_else(|refusal| {
                tracing::error!(guest = name, %refusal, "a guest cannot be reached");
                (None, Client::failing(refusal.to_string()))
            });
        let login = access.login.clone();
        // Another address may be another cluster, of which the caches and watches know nothing.
        let stays = |it: &Self| server.is_none() || it.server == server;
        if let Some(old) = old.filter(stays) {
            old.context.client.replace_connection(inner);
            old.logins.send_replace(());
            return Self { login, ..old };
        }
        let flags = &home.flags;
        let client = Client::for_guest(inner, Quota::new(flags.lookups.max_lookup_bytes))
            .paced(flags.client_rate_limit_qps, flags.client_rate_limit_burst)
            .with_heaviest(flags.lookups.max_lookup_bytes / 2);
        let (tasks, guard) = home.tasks.child(tracing::error_span!(parent: None, "guest", name));
        let discovery = Discovery::in_background(&client, &tasks);
        let (logins, changed) = watch::channel(());
        let (told, user) = watch::channel(String::new());
        tasks.spawn("a guest's user name", follow_user(client.clone(), changed, told));
        let context = Context {
            events: home.events.elsewhere(&client, &tasks),
            sources: home.sources.for_guest(
                &client,
                &discovery,
                tenant(name),
                &flags.lookups,
                &tasks,
            ),
            client,
            discovery,
            tasks,
            ..home.clone()
        };
        let secret_version = watch::Sender::default();
        Self {
            context: context.into(),
            login,
            server,
            secret_version,
            user,
            logins,
            _settings: None,
            _tasks: guard,
        }
    }
}

/// Asks who the credentials stand for, and again when they change.
async fn follow_user(client: Client, mut logins: watch::Receiver<()>, user: watch::Sender<String>) {
    const PATH: &str = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
    let mut backoff = Backoff::default();
    loop {
        match client.create(PATH, &json!({})).await {
            Ok(review) => {
                let name = object::text(&review, "/status/userInfo/username");
                user.send_if_modified(|old| std::mem::replace(old, name.into()) != name);
                if logins.changed().await.is_err() {
                    return std::future::pending().await;
                }
            }
            Err(_) => backoff.wait().await,
        }
    }
}

/// No namespace has such a name.
fn tenant(guest: &str) -> Arc<str> {
    format!("cluster/{guest}").into()
}
