//! Finds or makes the key that seals marks.

use std::time::Duration;

use anyhow::Context as _;
use cluster::{Backoff, Context, Resource};
use plan::Key;
use policy_model::Cluster;
use tokio::time::Instant;

/// How long it may take to adopt the objects from before a new key.
const ADOPTION: Duration = Duration::from_secs(3600);

pub struct Sealing {
    pub key: Key,
    /// When this process made the key, if it did.
    made: Option<Instant>,
}

impl Sealing {
    /// Only for the leader: a former one may have written unsealed marks until its term ended.
    pub async fn start(context: &Context) -> Self {
        let mut backoff = Backoff::default();
        loop {
            match Self::load(context).await {
                Ok(sealing) => return sealing,
                Err(error) => {
                    tracing::warn!(%error, secret = Key::SECRET, "cannot get the key for marks; retrying")
                }
            }
            backoff.wait().await;
        }
    }

    async fn load(context: &Context) -> anyhow::Result<Self> {
        let path = |name| Resource::secrets().path(&context.namespace, name);
        let (secret, made) = match context.client.find(&path(Key::SECRET)).await? {
            Some(secret) => (secret, None),
            None => {
                let new = Key::secret(rand::random());
                (context.client.create(&path(""), &new).await?, Some(Instant::now()))
            }
        };
        let key =
            Key::read(&secret).context("it holds no key; delete it to have a new one made")?;
        Ok(Self { key, made })
    }

    /// A guest's objects are never from before its key.
    pub fn of(&self, cluster: &Cluster) -> Self {
        match cluster.guest() {
            Some(name) => Self { key: self.key.for_guest(name), made: None },
            None => Self { key: self.key.clone(), made: self.made },
        }
    }

    pub fn is_new(&self) -> bool {
        self.made.is_some_and(|it| it.elapsed() < ADOPTION)
    }
}
