//! Hands admitted requests to the background controller, as UpdateRequests.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicUsize, Ordering},
};

use cluster::{
    Context, Error, Event, Settings,
    handover::{self, REPLACES, REPLACES_LAST, UpdateRequest},
    metrics::Counter,
    object, outcomes,
    watch::Change,
};
use futures::StreamExt;
use policy_model::{Candidate, Evaluation, Lookups, Operation, Request, Roles};
use serde_json::{Value, json};

static DROPS: Counter =
    Counter::new("kyverno_breaker_drops", "Work that was dropped because too much was waiting");

/// Writes UpdateRequests, up to `updateRequestThreshold` waiting ones.
pub struct Handover {
    context: Context,
    /// The background controller's user name.
    controller: String,
    waiting: OnceLock<Arc<AtomicUsize>>,
}

impl Handover {
    pub fn new(context: &Context, controller: &str) -> Self {
        Self { context: context.clone(), controller: controller.into(), waiting: OnceLock::new() }
    }

    /// The UpdateRequests that a request calls for, each with its rule.
    pub fn due<'a>(
        &self,
        mut candidates: Vec<Candidate<'a>>,
        request: &Request,
        settings: &Settings,
        lookups: &dyn Lookups,
    ) -> Vec<(Candidate<'a>, Result<Value, String>)> {
        let user = request.user_info.as_ref();
        let generated = request.operation == Operation::Create
            && object::label(&request.object, handover::POLICY_NAME).is_some();
        let from_background =
            generated || user.is_some_and(|user| user.username == self.controller);
        let evaluation = Evaluation::new(request, lookups, &settings.engine);
        candidates.retain(|candidate| {
            !(handover::is_watched(candidate)
                || from_background && candidate.rule.skips_background_requests())
                && candidate.rule.takes_requests()
                && evaluation.may_trigger(candidate)
        });
        let document = |candidate: &Candidate| {
            let roles = user
                .filter(|_| candidate.needs.roles)
                .map_or(Ok(Roles::default()), |user| lookups.roles(user));
            roles
                .map(|roles| UpdateRequest::document(candidate, request, &roles))
                .map_err(|error| error.to_string())
        };
        candidates.into_iter().map(|candidate| (candidate, document(&candidate))).collect()
    }

    /// Stores one, or joins it to one of the same name that still waits.
    pub async fn write(
        &self,
        candidate: &Candidate<'_>,
        request: &Request,
        document: &Value,
        limit: usize,
    ) -> Result<(), Error> {
        let (client, path) = (&self.context.client, |name| {
            handover::update_requests().path(&self.context.namespace, name)
        });
        let join = json!({ "metadata": { "annotations": {
            REPLACES_LAST: object::annotation(document, REPLACES),
        }, "labels": { handover::RECORD: null } } });
        let full = self.waiting().load(Ordering::Relaxed) >= limit;
        // The controller may delete the waiting one between our two requests.
        for _ in 0..3 {
            if !full {
                match client.create(&path(""), document).await {
                    Err(error) if error.code() == 409 => {}
                    created => return created.map(drop),
                }
            }
            match client.merge(&path(object::name(document)), &join).await {
                Err(error) if error.is_gone() && full => {
                    self.overflow(candidate, request, limit);
                    return Ok(());
                }
                Err(error) if error.is_gone() => {}
                joined => return joined.map(drop),
            }
        }
        Err(Error::Transport("the UpdateRequest kept changing".into()))
    }

    fn overflow(&self, candidate: &Candidate<'_>, request: &Request, limit: usize) {
        DROPS.add(&[("circuit_name", "update requests")]);
        let trigger = outcomes::subject(request);
        self.context.events.emit(Event {
            regarding: candidate.policy.reference().clone(),
            message: format!("{trigger} is not acted on: {limit} UpdateRequests are waiting, which is updateRequestThreshold"),
            related: Some(trigger),
            warning: true,
            reason: "PolicyError",
            action: "None",
        });
    }

    /// Counts the waiting UpdateRequests from the first time that one is written.
    fn waiting(&self) -> &AtomicUsize {
        self.waiting.get_or_init(|| {
            let count = Arc::new(AtomicUsize::new(0));
            let query = self
                .context
                .client
                .query(&handover::update_requests())
                .namespace(&self.context.namespace);
            let mut changes =
                query.labels(&format!("!{}", handover::RECORD)).metadata_only().watch();
            let (shared, mut names) = (count.clone(), std::collections::HashSet::new());
            tokio::spawn(async move {
                while let Some(change) = changes.next().await {
                    match change {
                        Change::Applied(it) => names.insert(object::digest(object::name(&it))),
                        Change::Deleted(it) => names.remove(&object::digest(object::name(&it))),
                        Change::Listed(_) | Change::Failed(_) => continue,
                    };
                    shared.store(names.len(), Ordering::Relaxed);
                }
            });
            count
        })
    }
}
