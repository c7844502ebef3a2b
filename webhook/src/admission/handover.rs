//! Hands admitted requests to the background controller, as UpdateRequests.

use std::sync::{Arc, OnceLock};

use cluster::{
    Context, Error, Event, Home, Resource, Settings, metrics::Counter, object, outcomes,
};
use plan::request::{PART, Recording, changes_nothing};
use policy_model::{
    Candidate, Evaluation, LookupError, Lookups, Operation, Policy, Request, Roles,
};

use super::{backlog::Backlogs, pruning::Schemas};

static DROPS: Counter =
    Counter::new("kyverno_breaker_drops", "Work that was dropped because too much was waiting");

pub struct Handover {
    context: Context,
    /// The background controller's user name.
    controller: String,
    /// Followed from the first time that an UpdateRequest is written.
    backlogs: Arc<OnceLock<Backlogs>>,
    home: Context,
    pub schemas: Schemas,
}

impl Handover {
    pub fn new(context: &Context, controller: &str) -> Self {
        Self {
            context: context.clone(),
            controller: controller.into(),
            backlogs: Arc::default(),
            home: context.clone(),
            schemas: Schemas::default(),
        }
    }

    pub fn for_guest(&self, guest: &Context) -> Self {
        // Its own rate limit at home, so that its requests hold up no other's.
        let flags = &guest.flags;
        let client =
            guest.home.client.paced(flags.client_rate_limit_qps, flags.client_rate_limit_burst);
        let context = Context { home: Home { client, ..guest.home.clone() }, ..guest.clone() };
        Self { backlogs: self.backlogs.clone(), context, ..Self::new(&self.home, "") }
    }

    pub fn is_from_controller(&self, request: &Request) -> bool {
        if self.context.guest.is_none() {
            return request.user_info.as_ref().is_some_and(|user| user.username == self.controller);
        }
        // A guest's kubeconfig may be its administrator's, whose own requests are like anyone's.
        let is_its_write = match request.operation {
            Operation::Delete => {
                object::label(request.old_object.get(), plan::POLICY_NAME).is_some()
            }
            _ => object::text(request.options.get(), "/fieldManager") == plan::MANAGER,
        };
        is_its_write && self.is_from_installation(request)
    }

    pub fn is_from_installation(&self, request: &Request) -> bool {
        let Some(user) = &request.user_info else { return false };
        match &self.context.guest {
            Some(guest) => !user.username.is_empty() && user.username == *guest.user.borrow(),
            None => user.service_account().is_some_and(|it| it.0 == &*self.context.namespace),
        }
    }

    /// The UpdateRequests that a request calls for, each with its rule.
    pub fn due<'a>(
        &self,
        mut candidates: Vec<Candidate<'a>>,
        request: &Request,
        settings: &Settings,
        lookups: &dyn Lookups,
    ) -> Vec<(Candidate<'a>, Result<Recording, LookupError>)> {
        // Recording the write of a part would make more of them without end.
        let is_own = self.context.guest.is_none() && request.namespace == *self.context.namespace;
        if is_own && object::label(request.subject(), PART).is_some() {
            return Vec::new();
        }
        let user = request.user_info.as_ref();
        // Anybody can write the labels, but only the installation has accounts in its namespace.
        let generated = self.is_from_installation(request)
            && object::label(&request.object, plan::POLICY_NAME).is_some();
        let from_background = generated || self.is_from_controller(request);
        let is_tenants = from_background && plan::is_tenants_write(request);
        // A tenant gets no exemption from cluster-wide rules by writing through a policy.
        let skips = |candidate: &Candidate| {
            from_background
                && candidate.rule.skips_background_requests()
                && (!is_tenants || candidate.policy.namespace().is_some())
        };
        let evaluation = Evaluation::new(request, lookups, &settings.engine);
        candidates.retain(|candidate| {
            !skips(candidate)
                && candidate.rule.takes_requests()
                && evaluation.may_trigger(candidate)
        });
        if !candidates.is_empty() && changes_nothing(request) {
            candidates.retain(|candidate| Recording::takes_unchanged(candidate, request));
        }
        let record = |candidate: &Candidate| {
            let roles = user.filter(|_| candidate.needs.roles).map(|user| lookups.roles(user));
            let roles = roles.unwrap_or(Ok(Roles::default()))?;
            let trigger = outcomes::subject(request);
            let settles = || evaluation.settles(candidate);
            Ok(Recording::new(
                candidate,
                (request, &trigger),
                self.context.cluster.guest(),
                &roles,
                settles,
                &cluster::micro_time(),
            ))
        };
        candidates.into_iter().map(|candidate| (candidate, record(&candidate))).collect()
    }

    /// Stores one, or joins it to one of the same name that still waits. `most` may wait in its backlog.
    pub async fn write(&self, recording: &Recording, most: usize) -> Result<(), Error> {
        let client = &self.context.home.client;
        let namespace = &self.context.namespace;
        let path = |name| Resource::update_requests().path(namespace, name);
        let backlogs = self.backlogs.get_or_init(|| Backlogs::watch(&self.home));
        let refusal = backlogs.refusal(&recording.document, most);
        // The controller may delete the waiting one between our two requests.
        for _ in 0..3 {
            if refusal.is_none() {
                match client
                    .create(&path(""), &self.context.as_own(recording.document.clone()))
                    .await
                {
                    Err(error) if error.code() == 409 => {}
                    created => {
                        for part in recording.parts_of(&created?) {
                            client.create(&Resource::secrets().path(namespace, ""), &part).await?;
                        }
                        return Ok(());
                    }
                }
            }
            let joined =
                client.merge(&path(object::name(&recording.document)), &recording.join).await;
            match (joined, &refusal) {
                (Err(error), Some(refusal)) if error.is_gone() => {
                    return Err(Error::Withheld(refusal.clone()));
                }
                (Err(error), None) if error.is_gone() => {}
                (joined, _) => return joined.map(drop),
            }
        }
        Err(Error::Withheld("the UpdateRequest kept changing".into()))
    }

    /// Tells of a request that the failure policy lets through without its UpdateRequest.
    pub fn announce_loss(&self, policy: &Policy, request: &Request, cause: &str) {
        DROPS.add(&[("circuit_name", "update requests")]);
        let trigger = outcomes::subject(request);
        self.context.events.emit(Event {
            regarding: policy.reference().clone(),
            message: format!("{trigger} is not acted on: {cause}"),
            related: Some(trigger),
            warning: true,
            reason: "PolicyError",
            action: "None",
        });
    }
}
