//! UpdateRequests, by which the webhook hands an admitted request to the background controller.
//!
//! It may use `objects`, `storage`, `marks` and `drift`.

mod change;
mod evidence;
mod recording;

use std::time::Duration;

use policy_model::{
    ObjectRef, Operation, Policy, PolicyKind, Request, Roles, document::overlay, expr::Moment,
    object,
};
use serde::Deserialize;
use serde_json::{Value, json};

use self::change::Change;
pub use self::{
    change::changes_nothing,
    evidence::{Confirmation, Evidence, History},
    recording::Recording,
};
use crate::{
    objects::ids::{PolicyId, RuleId, revision},
    storage::parts,
};

/// The label of one that is done, and stays as the record of its request.
pub const RECORD: &str = "kanon.io/record";
/// The label of a Secret that holds a part of one.
pub const PART: &str = "kanon.io/update-request";
/// Whose backlog it counts towards, and with how many bytes.
pub const BACKLOG: &str = "kanon.io/backlog";
pub const BYTES: &str = "kanon.io/bytes";
/// The resourceVersion that the first update it stands for replaces.
const REPLACES: &str = "kanon.io/replaces";
/// The same for the latest update, where several have coalesced.
const REPLACES_LAST: &str = "kanon.io/replaces-last";
/// The [`Change`] that the first request it stands for makes.
const CHANGE: &str = "kanon.io/change";
/// A label whose value is the same for the requests of one rule and trigger.
const UNIT: &str = "kanon.io/unit";
const POLICY_KIND: &str = "kanon.io/policy-kind";
const ADMITTED: &str = "kanon.io/admitted";
/// The revision of the policy whose reads decided what it holds.
const REVISION: &str = "kanon.io/revision";
const SETTLED: &str = "kanon.io/settled";
/// It stands for an update that leaves the trigger as it is.
const UNCHANGED: &str = "kanon.io/unchanged";
/// The number of Secrets that hold its objects.
const PARTS: &str = "kanon.io/parts";

/// A request is over by then, since no other webhook may take longer.
pub const ADMISSION_TIMEOUT: Duration = Duration::from_secs(35);
/// For a request that is almost surely over.
const SHORT_WAIT: Duration = Duration::from_secs(5);

/// An admitted request that a rule has to act on.
#[derive(Clone, Debug)]
pub struct UpdateRequest {
    pub rule: RuleId,
    /// What the request was for; for a subresource, its parent.
    pub trigger: ObjectRef,
    /// The time and the random values that the rule is to see.
    pub moment: Option<Moment>,
    /// Only the metadata of the stored object.
    pub stored: Value,
    /// It has no object where the stored trigger stands in.
    request: Request,
    /// Kyverno and the first release recorded none.
    change: Option<Change>,
}

/// What to do with an UpdateRequest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// A request that was admitted need not have been stored, and the trigger does not show it yet.
    Wait,
    Act,
    /// It stays as the record of the request that a synchronized rule's objects stem from.
    Keep,
    Drop,
}

impl UpdateRequest {
    /// Reads a stored UpdateRequest. One that Kyverno wrote may stand for several rules.
    pub fn read(document: &Value) -> Vec<Self> {
        let key = object::text(document, "/spec/policy");
        let (namespace, name) = key.split_once('/').unwrap_or(("", key));
        let kind = object::annotation(document, POLICY_KIND).unwrap_or_else(|| {
            let request_type = object::text(document, "/spec/requestType");
            PolicyKind::of_update_request(request_type, namespace)
        });
        let policy = PolicyId { kind: kind.into(), namespace: namespace.into(), name: name.into() };
        let strings = |pointer| {
            let items = object::items(document, pointer).iter();
            items.filter_map(Value::as_str).map(String::from).collect()
        };
        let roles = Roles {
            roles: strings("/spec/context/userInfo/roles"),
            cluster_roles: strings("/spec/context/userInfo/clusterRoles"),
        };
        let request = document.pointer("/spec/context/admissionRequestInfo/admissionRequest");
        let request = request.and_then(|it| object::parse(it.to_string().as_bytes()).ok());
        let request = Request {
            roles: Some(roles),
            settled: object::annotation(document, SETTLED).is_some(),
            ..request.unwrap_or_default()
        };
        let entry = |entry: &Value, trigger: &str| {
            let trigger = ObjectRef::deserialize(entry.get(trigger)?).ok();
            let trigger = trigger.filter(|trigger| !trigger.name.is_empty())?;
            let parent_kind = (!request.sub_resource.is_empty()).then(|| trigger.gvk());
            // Deletions are worked out from what is stored, never taken on trust.
            (entry.get("deleteDownstream") != Some(&Value::Bool(true))).then(|| Self {
                rule: RuleId { policy: policy.clone(), rule: object::text(entry, "/rule").into() },
                request: Request { parent_kind, ..request.clone() },
                trigger,
                moment: None,
                change: object::annotation(document, CHANGE)
                    .and_then(|it| serde_json::from_str(it).ok()),
                stored: json!({ "metadata": document.get("metadata") }),
            })
        };
        let listed = object::items(document, "/spec/ruleContext").iter();
        let listed = listed.filter_map(|context| entry(context, "trigger"));
        document
            .get("spec")
            .and_then(|spec| entry(spec, "resource"))
            .into_iter()
            .chain(listed)
            .collect()
    }

    pub fn name(&self) -> &str {
        object::name(&self.stored)
    }

    /// When its latest request was admitted, as text that sorts.
    pub fn admitted(&self) -> &str {
        let created = || object::text(&self.stored, "/metadata/creationTimestamp");
        self.annotation(ADMITTED).unwrap_or_else(created)
    }

    pub fn is_record(&self) -> bool {
        object::label(&self.stored, RECORD).is_some()
    }

    /// The names of the Secrets that hold its objects.
    pub fn part_names(&self) -> impl Iterator<Item = String> {
        let count = self.annotation(PARTS).and_then(|it| it.parse::<u8>().ok()).unwrap_or_default();
        (0..count.into()).map(|index| parts::name(self.name(), index))
    }

    /// Takes its objects from those Secrets. Returns false if they are not whole.
    pub fn complete(&mut self, parts: &[Value]) -> bool {
        if self.annotation(PARTS).is_none() {
            return true;
        }
        let Some(mut held) = parts::join(parts) else { return false };
        let mut take = |field| held.get_mut(field).map(Value::take).unwrap_or_default();
        self.request.object = take("object");
        self.request.old_object = take("oldObject").into();
        self.moment = Moment::deserialize(take("moment")).ok();
        self.change = Change::deserialize(take("change")).ok().or(self.change.take());
        true
    }

    /// `age` is the time since this version of it was first seen.
    pub fn stage(
        &self,
        synchronizes: bool,
        confirmation: Confirmation,
        trigger: Option<&Value>,
        age: Duration,
    ) -> Stage {
        let wait = |time| if age < time { Stage::Wait } else { Stage::Drop };
        match (confirmation, trigger) {
            _ if self.is_record() && self.becomes_record(synchronizes) => Stage::Keep,
            _ if self.is_record() => Stage::Drop,
            (Confirmation::Refuted | Confirmation::Unknowable, _) => Stage::Drop,
            // Another object has its name.
            (Confirmation::NotYet, Some(_)) if self.is_plain_create() => wait(SHORT_WAIT),
            (Confirmation::NotYet, _) => wait(ADMISSION_TIMEOUT),
            // The later of two updates that have coalesced may be about to be stored.
            (_, Some(trigger)) if self.replaces(REPLACES_LAST, trigger) && age < SHORT_WAIT => {
                Stage::Wait
            }
            (Confirmation::Stored { .. }, _) => Stage::Act,
        }
    }

    /// What to do with one whose parts are not whole: the webhook may still be writing them.
    pub fn stage_without_parts(age: Duration) -> Stage {
        if age < ADMISSION_TIMEOUT { Stage::Wait } else { Stage::Drop }
    }

    /// A label selector for the requests of its rule and trigger. Kyverno's have no such label.
    pub fn unit_selector(&self) -> Option<String> {
        object::label(&self.stored, UNIT).map(|unit| format!("{UNIT}={unit}"))
    }

    /// Whether it stays once it has been acted on.
    pub fn becomes_record(&self, synchronizes: bool) -> bool {
        synchronizes && self.request.operation != Operation::Delete
    }

    /// The request as it was sent, completed from the stored trigger.
    pub fn as_sent(&self, policy: &Policy, trigger: Option<&Value>) -> Request {
        let mut request = self.request.clone();
        let is_stored = request.operation != Operation::Delete && request.sub_resource.is_empty();
        let Some(trigger) = trigger.filter(|_| is_stored) else { return request };
        let mut whole = match self.annotation(REVISION) {
            _ if request.object.is_null() => return self.over(trigger),
            Some(recorded) if recorded == revision(policy) => return request,
            // An edited rule may read more than was recorded.
            Some(_) => trigger.clone(),
            // The first format has the whole object, but never a Secret's data.
            None if request.kind.is_core("Secret") => json!({ "data": trigger.get("data") }),
            None => return request,
        };
        overlay(&mut whole, &request.object);
        request.object = whole;
        request.unreadable = object::unreadable(trigger).map(String::from);
        request
    }

    /// The request with the trigger as it is now, whose gates are to be asked again.
    pub(crate) fn over(&self, trigger: &Value) -> Request {
        let sent = self.request.clone();
        if !sent.sub_resource.is_empty() {
            return sent;
        }
        let Request { kind, name, namespace, object, unreadable, .. } =
            Request::create(trigger.clone());
        Request { kind, name, namespace, object, unreadable, settled: false, ..sent }
    }

    fn is_plain_create(&self) -> bool {
        self.request.operation == Operation::Create && self.request.sub_resource.is_empty()
    }

    fn replaces(&self, annotation: &str, trigger: &Value) -> bool {
        self.annotation(annotation) == Some(object::version(trigger))
    }

    fn annotation(&self, annotation: &str) -> Option<&str> {
        object::annotation(&self.stored, annotation)
    }
}
