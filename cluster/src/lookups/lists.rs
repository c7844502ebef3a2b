//! Lists that rules ask for: packed as they come, and shared by the evaluations that wait together.

use std::sync::Arc;

use expr::{Packed, Packer};
use futures::TryStreamExt;
use tokio::time::Instant;

use super::memory::{Claim, Full};
use crate::{
    api::{Client, Error, Resource, pack},
    weak_map::WeakMap,
};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Selection {
    pub resource: Resource,
    pub namespace: String,
    pub labels: String,
}

pub struct Listed {
    pub objects: Arc<[Packed]>,
    _claim: Claim,
}

#[derive(Debug, thiserror::Error)]
pub enum ListError {
    #[error(transparent)]
    Api(#[from] Error),
    #[error("the list of {0} is too large: {1}")]
    Full(String, Full),
}

type Outcome = Result<Arc<Listed>, Arc<ListError>>;

/// The latest list of a selection and when it began, for as long as anyone waits for one.
type Latest = tokio::sync::Mutex<Option<(Instant, Outcome)>>;

#[derive(Default)]
pub struct Lists(WeakMap<Selection, Latest>);

impl Lists {
    /// A list that began after this call did, so it is as fresh as one of the caller's own.
    pub async fn get(&self, client: &Client, selection: &Selection, claim: Claim) -> Outcome {
        let asked = Instant::now();
        let latest = self.0.get_or(selection.clone(), Latest::default);
        let mut latest = latest.lock().await;
        if let Some((_, outcome)) = latest.as_ref().filter(|(began, _)| *began > asked) {
            return outcome.clone();
        }
        *latest = None;
        let began = Instant::now();
        let outcome = list(client, selection, claim).await.map(Arc::new).map_err(Arc::new);
        // Another caller may have room for it.
        if !outcome.as_ref().is_err_and(|error| matches!(**error, ListError::Full(..))) {
            *latest = Some((began, outcome.clone()));
        }
        outcome
    }
}

async fn list(
    client: &Client,
    selection: &Selection,
    mut claim: Claim,
) -> Result<Listed, ListError> {
    let Selection { resource, namespace, labels } = selection;
    let mut listed = client.query(resource).namespace(namespace).labels(labels).list();
    let mut packer = Packer::default();
    let mut objects = Vec::new();
    while let Some(object) = listed.try_next().await? {
        objects.push(pack(&object, &mut packer)?);
        let weight = packer.weight() + size_of_val(objects.as_slice());
        claim.resize(weight).map_err(|full| ListError::Full(resource.to_string(), full))?;
    }
    Ok(Listed { objects: objects.into(), _claim: claim })
}

#[cfg(test)]
mod tests {
    use std::{
        sync::atomic::{AtomicUsize, Ordering},
        time::Duration,
    };

    use super::{super::memory::Memory, *};

    #[tokio::test(start_paused = true)]
    async fn callers_that_wait_together_share_a_list_that_began_after_they_asked() {
        let calls = Arc::new(AtomicUsize::new(0));
        let server = tower::service_fn(move |_| {
            let number = calls.fetch_add(1, Ordering::Relaxed);
            async move {
                tokio::time::sleep(Duration::from_secs(1)).await;
                let list = format!(r#"{{"metadata": {{}}, "items": [{{"list": "{number}"}}]}}"#);
                http::Response::builder().body(kube::client::Body::from(list.into_bytes()))
            }
        });
        let client = Client::over(kube::Client::new(server, "default"));
        let selection = Selection {
            resource: Resource::secrets(),
            namespace: "a".into(),
            labels: String::new(),
        };
        let (lists, memory) = (Lists::default(), Memory::new(0));
        let ask = async |after| {
            tokio::time::sleep(Duration::from_millis(after)).await;
            let listed = lists.get(&client, &selection, memory.claim("a")).await.unwrap();
            listed.objects[0].text_at(&["list"]).to_owned()
        };
        assert_eq!(
            futures::future::join_all([0, 100, 200, 300].map(ask)).await,
            ["0", "1", "1", "1"]
        );
    }
}
