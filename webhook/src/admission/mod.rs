//! From the bytes of an AdmissionReview to those of its answer.

mod answer;
mod audits;
mod authors;
mod backlog;
mod denial;
mod diagnostics;
mod endpoint;
mod exceptions;
mod guests;
mod handover;
mod lint;
mod managed_fields;
mod places;
mod policies;
mod pruning;
mod request;
mod reserved;
mod resources;
mod rivals;
mod routing;
mod ttl;
mod withheld;

use std::sync::Arc;

use cluster::{
    AllPolicies, Context, Policies, Snapshot,
    metrics::{Counter, Timer},
    outcomes::{flag_label, operation_label, place_labels},
    reports::Reporter,
};
use http::HeaderMap;
use policy_model::{Gvk, Gvr, Request};
use tokio::time::Instant;

use self::{answer::Answer, places::Places, request::BadReview};
pub use self::{
    endpoint::{Endpoint, Endpoints},
    guests::Desks,
};
use crate::{
    callers::Caller,
    flags::Flags,
    intake::Size,
    route::{Phase, Route},
};

static REQUESTS: Timer = Timer::new(
    ("kyverno_admission_requests", "Admission requests"),
    ("kyverno_admission_review_duration_seconds", "Time taken by admission requests"),
);
static UNKNOWN: Counter = Counter::new(
    "kyverno_unknown_caller_requests",
    "Reviews from a caller that is not known to be the API server",
);

/// Evaluations that may wait on look-ups or for their turn at once, each on a thread.
const BLOCKING: usize = 128;
/// The same for those that verify images, so that a slow registry takes no place of the others.
/// One namespace's half is the 200 writes that an API server has in flight by default.
const VERIFYING: usize = 400;
/// The same for all guests together, of which each may take a sixteenth.
const IN_GUESTS: usize = 1024;

/// A request as it came in.
pub struct Posted {
    pub body: Vec<u8>,
    pub size: Size,
    pub headers: HeaderMap,
    pub caller: Caller,
    /// When the answer must leave.
    pub deadline: Instant,
}

/// Why a review gets no answer.
#[derive(Debug, thiserror::Error)]
pub enum Unanswered {
    #[error(transparent)]
    Bad(#[from] BadReview),
    #[error("it cannot be judged until this cluster has told Kanon its kinds")]
    KindsUnknown,
}

/// Answers AdmissionReviews.
pub struct Admission {
    context: Context,
    flags: Arc<Flags>,
    /// Those that apply in the cluster.
    policies: Policies,
    /// Those of all clusters, which an exception may name.
    all: AllPolicies,
    reporter: Option<Reporter>,
    handover: handover::Handover,
    blocking: Arc<Places>,
    verifying: Arc<Places>,
    /// Those two for guests.
    guests_places: [Arc<Places>; 2],
    audits: audits::Audits,
}

fn reporter(context: &Context, flags: &Flags) -> Option<Reporter> {
    flags.admission_reports.then(|| Reporter::start(context, flags.max_admission_reports))
}

impl Admission {
    pub fn new(context: &Context, flags: Arc<Flags>, all: AllPolicies) -> Self {
        Self {
            context: context.clone(),
            policies: all.of(&context.cluster),
            all,
            reporter: reporter(context, &flags),
            handover: handover::Handover::new(context, &flags.background_service_account_name),
            blocking: Places::new(BLOCKING, BLOCKING / 2).into(),
            verifying: Places::new(VERIFYING, VERIFYING / 2).into(),
            guests_places: [(); 2].map(|()| Places::new(IN_GUESTS, IN_GUESTS / 16).into()),
            audits: audits::Audits::new(&flags, context),
            flags,
        }
    }

    fn for_guest(&self, guest: &Context) -> Self {
        let [blocking, verifying] = self.guests_places.clone();
        Self {
            context: guest.clone(),
            flags: self.flags.clone(),
            policies: self.all.of(&guest.cluster),
            all: self.all.clone(),
            reporter: reporter(guest, &self.flags),
            handover: self.handover.for_guest(guest),
            blocking,
            verifying,
            guests_places: self.guests_places.clone(),
            audits: audits::Audits::new(&self.flags, guest),
        }
    }

    /// Ends the work that follows the answers, as far as shutdown leaves time for it.
    pub async fn finish(&self) {
        self.audits.finish().await;
        if let Some(reporter) = &self.reporter {
            reporter.flush().await;
        }
    }

    pub async fn review(
        self: &Arc<Self>,
        endpoint: Endpoint,
        posted: Posted,
    ) -> Result<Vec<u8>, Unanswered> {
        let Posted { body, size, headers, caller, deadline } = posted;
        let start = Instant::now();
        let snapshot = self.policies.borrow().clone();
        let read = || self.read(&endpoint, &snapshot, &body);
        let request =
            Arc::new(if size.is_large { tokio::task::block_in_place(read) } else { read() }?);
        drop(body);
        let span = self
            .flags
            .shared
            .telemetry
            .enable_tracing
            .then(|| diagnostics::span(&endpoint, &headers, &request));
        let answer = match &endpoint {
            Endpoint::Resources(route) => {
                self.resource(route, &request, snapshot, caller, deadline, size).await
            }
            Endpoint::Idle => Answer::default(),

            _ if caller == Caller::Unknown => Answer::deny(Caller::REFUSAL),
            // Each connection keeps room for this future, so its rare parts are boxed.
            Endpoint::Authors => Box::pin(self.author(&request, deadline)).await,
            Endpoint::Policies => Box::pin(self.policy(&request, deadline)).await,
            Endpoint::Exceptions => Box::pin(self.exception(&request, deadline)).await,
            Endpoint::GlobalContext => policies::global_context(&request),
            Endpoint::Reserved => Box::pin(self.reserved(&request, deadline)).await,
            Endpoint::Ttl => Box::pin(self.ttl(&request, deadline)).await,
        };
        let mutating = matches!(
            endpoint,
            Endpoint::Resources(Route { phase: Phase::Mutate, .. })
                | Endpoint::Authors
                | Endpoint::Idle
        );
        let [guest, place] = place_labels(&self.context.cluster, &request);
        let labels = [
            guest,
            ("resource_kind", request.kind.kind.as_str()),
            place,
            ("resource_request_operation", operation_label(request.operation)),
            ("request_allowed", flag_label(answer.denial.is_none())),
            (
                "request_webhook",
                if mutating {
                    "MutatingWebhookConfiguration"
                } else {
                    "ValidatingWebhookConfiguration"
                },
            ),
        ];
        if caller == Caller::Unknown {
            UNKNOWN.add(&[]);
        }
        REQUESTS.record(start.elapsed(), &labels);
        diagnostics::record(&self.flags, span, &request, &answer);
        Ok(answer.encode(&request.uid))
    }

    /// The request, without `managedFields` if nothing that will see it reads them.
    fn read(
        &self,
        endpoint: &Endpoint,
        snapshot: &Snapshot,
        body: &[u8],
    ) -> Result<Request, Unanswered> {
        let mut lean = request::read(body)?;
        let request = &mut lean.request;
        if !request.sub_resource.is_empty() {
            let catalog = self.context.discovery.current();
            let Gvr { group, version, resource } = request.resource.clone();
            let parent = catalog.by_plural(&group, &resource).map(|parent| parent.kind.clone());
            request.parent_kind = parent.map(|kind| Gvk { group, version, kind });
        }
        let is_converted =
            request.request_resource.as_ref().is_some_and(|it| *it != request.resource);
        if (is_converted || !request.sub_resource.is_empty())
            && self.context.discovery.current().resources.is_empty()
        {
            return Err(Unanswered::KindsUnknown);
        }
        let is_enough =
            matches!(endpoint, Endpoint::Resources(Route { phase: Phase::Validate, .. }))
                && !self.flags.dump_payload
                && !snapshot.set.validation_reads_managed_fields(request);
        Ok(if is_enough { lean.request } else { lean.whole().map_err(BadReview::from)? })
    }

    /// Look-ups for a request, which fail once the deadline has passed.
    fn session(&self, request: &Request, deadline: Instant) -> cluster::Session {
        let time = deadline.saturating_duration_since(Instant::now());
        self.context.sources.within(time, &request.namespace)
    }
}
