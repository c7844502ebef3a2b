//! Serves UpdateRequests. A request that was admitted need not have been stored, so each waits
//! until the trigger shows it.

use std::time::Duration;

use cluster::{
    handover::{self, RECORD, REPLACES, REPLACES_LAST, SECRET_DATA, UpdateRequest},
    object,
};
use policy_model::{ObjectRef, Operation, Request};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{
    controller::Failure,
    index::Unit,
    plan::Active,
    reconcile::{MAX_ATTEMPTS, Pass},
};

/// A request is over by then, since no other webhook may take longer.
const PATIENCE: Duration = Duration::from_secs(35);

/// A stored UpdateRequest of the unit at hand.
pub struct Waiting {
    document: Value,
    content: UpdateRequest,
    seen: Instant,
}

/// What came of a unit's requests.
pub struct Served {
    /// Whether the rule has just been carried out.
    pub acted: bool,
    /// The request that a synchronized rule's objects stem from.
    pub record: Option<Waiting>,
    pub result: Result<(), Failure>,
}

impl Waiting {
    pub fn is_record(&self) -> bool {
        object::label(&self.document, RECORD).is_some()
    }

    /// Whether the trigger shows that the request took effect.
    fn is_confirmed(&self, trigger: Option<&Value>) -> bool {
        let UpdateRequest { request, trigger: expected, .. } = &self.content;
        let same = trigger.filter(|it| expected.uid.is_empty() || object::uid(it) == expected.uid);
        match request.operation {
            Operation::Connect => true,
            Operation::Create => same.is_some() || !request.sub_resource.is_empty(),
            Operation::Update => same.is_some_and(|it| !self.still_replaces(REPLACES, it)),
            Operation::Delete => {
                same.is_none_or(|it| it.pointer("/metadata/deletionTimestamp").is_some())
            }
        }
    }

    fn still_replaces(&self, annotation: &str, trigger: &Value) -> bool {
        object::annotation(&self.document, annotation) == Some(object::version(trigger))
    }

    /// The request as it was sent, completed from the stored trigger.
    fn as_sent(&self, trigger: Option<&Value>) -> Request {
        let mut request = self.content.request.clone();
        match trigger
            .filter(|_| request.operation != Operation::Delete && request.sub_resource.is_empty())
        {
            Some(trigger) if request.object.is_null() => return self.over(trigger),
            Some(trigger) if request.kind.kind == "Secret" => {
                let data = SECRET_DATA
                    .iter()
                    .filter_map(|field| Some(((*field).to_owned(), trigger.get(field)?.clone())));
                request
                    .object
                    .as_object_mut()
                    .into_iter()
                    .for_each(|fields| fields.extend(data.clone()));
            }
            _ => {}
        }
        request
    }

    /// The request with the trigger as it is now.
    pub fn over(&self, trigger: &Value) -> Request {
        let sent = self.content.request.clone();
        if !sent.sub_resource.is_empty() {
            return sent;
        }
        let Request { kind, name, namespace, object, .. } = Request::create(trigger.clone());
        Request { kind, name, namespace, object, ..sent }
    }
}

impl Pass<'_> {
    fn request_path(&self, name: &str) -> String {
        handover::update_requests().path(&self.controller.context.namespace, name)
    }

    /// The unit's UpdateRequests, oldest first.
    pub async fn update_requests(&self) -> Result<Vec<Waiting>, Failure> {
        let names = self
            .controller
            .index()
            .get(self.unit)
            .map(|facts| facts.requests.clone())
            .unwrap_or_default();
        let mut waiting = Vec::new();
        for (name, seen) in names {
            let Some(document) =
                self.controller.context.client.find(&self.request_path(&name)).await?
            else {
                continue;
            };
            let ours =
                |it: &UpdateRequest| Unit::new(it.rule.clone().into(), &it.trigger) == *self.unit;
            waiting.extend(
                UpdateRequest::read(&document).into_iter().find(ours).map(|content| Waiting {
                    document,
                    content,
                    seen,
                }),
            );
        }
        waiting.sort_by(|a, b| a.content.admitted.cmp(&b.content.admitted));
        Ok(waiting)
    }

    /// Acts on each request that took effect. One that fails holds up no other.
    pub async fn serve(
        &self,
        rule: &Active<'_>,
        waiting: Vec<Waiting>,
        trigger: Option<&Value>,
    ) -> Served {
        let mut served = Served { acted: false, record: None, result: Ok(()) };
        for request in waiting {
            match self.serve_one(rule, &request, trigger, &mut served.acted).await {
                Ok(true) => {
                    let superseded = served.record.replace(request);
                    served.result =
                        served.result.and(self.drop_requests(superseded.as_slice()).await);
                }
                Ok(false) => {}
                Err(failure) => served.result = Err(failure),
            }
        }
        served
    }

    /// Returns whether the request stays as the record.
    async fn serve_one(
        &self,
        rule: &Active<'_>,
        waiting: &Waiting,
        trigger: Option<&Value>,
        acted: &mut bool,
    ) -> Result<bool, Failure> {
        let done = async || self.drop_requests(std::slice::from_ref(waiting)).await.map(|()| false);
        let is_needed =
            rule.synchronizes() && waiting.content.request.operation != Operation::Delete;
        if waiting.is_record() {
            return if is_needed { Ok(true) } else { done().await };
        }
        let age = waiting.seen.elapsed();
        let wait = || {
            self.controller.queue.add_after(
                self.unit.clone(),
                Default::default(),
                age.clamp(Duration::from_millis(20), Duration::from_secs(2)),
            );
            Ok(false)
        };
        // The later of two updates that have coalesced may be about to be stored.
        let more_to_come = trigger.is_some_and(|it| waiting.still_replaces(REPLACES_LAST, it));
        if !waiting.is_confirmed(trigger) {
            let name_taken =
                waiting.content.request.operation == Operation::Create && trigger.is_some();
            return if age < if name_taken { PATIENCE / 7 } else { PATIENCE } {
                wait()
            } else {
                done().await
            };
        }
        if more_to_come && age < PATIENCE / 7 {
            return wait();
        }
        let request = waiting.as_sent(trigger);
        let stored = trigger.filter(|_| request.operation != Operation::Delete).map(ObjectRef::of);
        let applied = match self
            .act(rule, &request, stored.as_ref().unwrap_or(&waiting.content.trigger))
            .await
        {
            Err(failure) if !failure.passing && self.failures >= MAX_ATTEMPTS => {
                return done().await.and(Err(failure));
            }
            result => result?,
        };
        *acted |= applied;
        if !(applied && is_needed && trigger.is_some()) {
            return done().await;
        }
        let mark = json!({ "metadata": { "resourceVersion": object::version(&waiting.document), "labels": { RECORD: "true" } } });
        self.controller
            .context
            .client
            .merge(&self.request_path(object::name(&waiting.document)), &mark)
            .await?;
        Ok(true)
    }

    /// Deletes requests, unless another has joined one meanwhile.
    pub async fn drop_requests(&self, requests: &[Waiting]) -> Result<(), Failure> {
        for Waiting { document, .. } in requests {
            let name = object::name(document);
            if self.controller.index().finish_request(name, self.unit) {
                match self
                    .controller
                    .context
                    .client
                    .delete(&self.request_path(name), document, None)
                    .await
                {
                    // The watch shows the newer version, which brings the unit back.
                    Err(error) if error.code() == 409 => {}
                    deleted => deleted?,
                }
            }
        }
        Ok(())
    }
}
