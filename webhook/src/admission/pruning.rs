//! A custom resource as it will be stored. The API server drops the fields that its schema lacks,
//! but those that a mutation adds only after admission.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use policy_model::{Lookups, OpenApi, Operation, Request};

const FRESH: Duration = Duration::from_secs(10);
/// Documents that are kept at once, each within the look-up's limit.
const MAX_DOCUMENTS: usize = 8;

type Documents = HashMap<String, (Instant, Option<Arc<OpenApi>>)>;

/// OpenAPI documents by group and version.
#[derive(Default)]
pub struct Schemas(Mutex<Documents>);

impl Schemas {
    /// The update without those fields, if it has any.
    pub fn prune(&self, request: &Request, lookups: &dyn Lookups) -> Option<Request> {
        let may_be_custom = request.kind.group.contains('.');
        if request.operation != Operation::Update || !may_be_custom {
            return None;
        }
        let document = self.document(&request.kind.api_version(), lookups)?;
        let mut object = request.object.clone();
        document.prune(&request.kind, &mut object);
        (object != request.object).then(|| Request { object, ..request.clone() })
    }

    fn document(&self, api_version: &str, lookups: &dyn Lookups) -> Option<Arc<OpenApi>> {
        if let Some((_, known)) = self.fresh().get(api_version) {
            return known.clone();
        }
        let document = lookups.open_api(api_version).ok().map(Arc::new);
        let mut kept = self.fresh();
        if kept.len() < MAX_DOCUMENTS {
            kept.insert(api_version.into(), (Instant::now(), document.clone()));
        }
        document
    }

    fn fresh(&self) -> MutexGuard<'_, Documents> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept.retain(|_, (fetched, _)| fetched.elapsed() < FRESH);
        kept
    }
}
