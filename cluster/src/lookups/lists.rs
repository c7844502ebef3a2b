//! Lists that rules ask for: packed as they come, and shared by the evaluations that wait together.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use expr::{Packed, Packer};
use futures::TryStreamExt;
use tokio::time::Instant;

use super::memory::{Claim, Full};
use crate::api::{Client, Error, Resource};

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
pub struct Lists(Mutex<HashMap<Selection, Weak<Latest>>>);

impl Lists {
    /// A list that began after this call did, so it is as fresh as one of the caller's own.
    pub async fn get(&self, client: &Client, selection: &Selection, claim: Claim) -> Outcome {
        let asked = Instant::now();
        let latest = self.latest(selection);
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

    fn latest(&self, selection: &Selection) -> Arc<Latest> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|_, latest| latest.strong_count() > 0);
        let latest = all.get(selection).and_then(Weak::upgrade).unwrap_or_default();
        all.insert(selection.clone(), Arc::downgrade(&latest));
        latest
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
        objects.push(packer.pack(&object));
        let weight = packer.weight() + size_of_val(objects.as_slice());
        claim.resize(weight).map_err(|full| ListError::Full(resource.to_string(), full))?;
    }
    Ok(Listed { objects: objects.into(), _claim: claim })
}
