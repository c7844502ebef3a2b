//! What the webhook stores of a request.

use policy_model::{Action, Candidate, ObjectRef, Operation, Request, Roles, expr::Moment, object};
use serde_json::{Value, json};

use super::{
    ADMITTED, BACKLOG, BYTES, CHANGE, Change, PART, PARTS, POLICY_KIND, RECORD, REPLACES,
    REPLACES_LAST, REVISION, SETTLED, UNCHANGED, UNIT, changes_nothing,
};
use crate::{
    marks::{POLICY_NAME, label_value},
    objects::ids::{RuleId, revision, stored_name},
    storage::parts::{self, Holder},
};

/// Objects that take more than this go into Secrets, so that lists of UpdateRequests stay small.
const MAX_INLINE: usize = 16 << 10;
/// About what an UpdateRequest takes besides its objects.
const OVERHEAD: usize = 2 << 10;

/// An UpdateRequest to store, and after it the Secrets that hold its objects, if any do.
pub struct Recording {
    pub document: Value,
    pub parts: Vec<Value>,
    /// A merge patch that joins it to one of the same name which still waits.
    pub join: Value,
}

/// Whether a rule needs more of the request than the stored trigger.
fn is_distinct(Candidate { needs, .. }: &Candidate<'_>, request: &Request) -> bool {
    let passing = request.operation == Operation::Connect || !request.sub_resource.is_empty();
    needs.request() || needs.clock || passing
}

impl Recording {
    /// Whether a rule acts on a request that changes nothing. No stored object can confirm such a
    /// request, so only a rule that reads nothing but the stored trigger does.
    pub fn takes_unchanged(candidate: &Candidate<'_>, request: &Request) -> bool {
        request.operation == Operation::Update && !is_distinct(candidate, request)
    }

    /// Requests that a rule cannot tell apart get the same name. `settles` says whether the rule's
    /// gates hold for certain, and `admitted` is the time as text that sorts.
    pub fn new(
        candidate: &Candidate<'_>,
        (request, trigger): (&Request, &ObjectRef),
        guest: Option<&str>,
        roles: &Roles,
        settles: impl FnOnce() -> bool,
        admitted: &str,
    ) -> Self {
        let Candidate { policy, rule, needs, .. } = candidate;
        let synchronizes = rule.lifecycle().is_some_and(|it| it.synchronize);
        let distinct = is_distinct(candidate, request);
        let is_unchanged = Self::takes_unchanged(candidate, request) && changes_nothing(request);
        let deleting = request.operation == Operation::Delete;
        // Gates must judge the very values that the action reads, so they are asked again where
        // the stored trigger stands in, as it later does for every synchronized rule.
        let settled = (distinct || deleting) && !synchronizes && settles();
        let mut excerpt = candidate.excerpt(request, settled);
        let object = Some(excerpt.object.take()).filter(|_| distinct);
        let old_object = std::mem::take(&mut excerpt.old_object);
        let old_object = Some(old_object.get()).filter(|_| needs.old_object || deleting);
        let is_secret = request.kind.is_core("Secret")
            && (object.iter().chain(old_object).any(may_hold_secrets)
                || distinct && request.operation == Operation::Update);
        let moment = needs.clock.then(Moment::now);
        // A digest of a Secret's values would let them be guessed, so it goes where they do.
        let whole_change = is_secret.then(|| Change::of(request));
        let objects = json!({ "object": object, "oldObject": old_object, "moment": moment, "change": whole_change });
        let change = json!(Change::without_secrets(request)).to_string();
        let text = objects.to_string();
        let is_apart = is_secret || needs.clock || text.len() > MAX_INLINE;

        let mut admission = json!(excerpt);
        if let Some(fields) = admission.as_object_mut() {
            fields.extend(objects.as_object().filter(|_| !is_apart).cloned().unwrap_or_default());
            fields.retain(|_, value| !value.is_null());
        }
        let own = (distinct || is_apart || deleting || is_unchanged).then_some(&request.uid);
        let identity = json!([RuleId::from(candidate), trigger, deleting, own]);
        let name = stored_name("ur", guest, &identity.to_string());
        let parts = match is_apart {
            true => {
                parts::split(&name, &text, Holder::Secret, &json!({ PART: name }), &Value::Null)
            }
            false => Vec::new(),
        };
        let replaces = if is_unchanged { "" } else { object::version(request.old_object.get()) };
        // What a tenant's own policies leave waiting must not hold up the cluster's.
        let at_home = || [policy.namespace().unwrap_or_default(), &request.namespace].join("/");
        let backlog = guest.map_or_else(at_home, String::from);
        let annotations = [
            (POLICY_KIND, Some(policy.kind().kind.into())),
            (REVISION, Some(revision(policy))),
            (ADMITTED, Some(admitted.into())),
            (REPLACES, Some(replaces.into())),
            (BACKLOG, Some(backlog)),
            (BYTES, Some((text.len() + change.len() + OVERHEAD).to_string())),
            (CHANGE, Some(change)),
            (UNCHANGED, is_unchanged.then(|| "true".into())),
            (SETTLED, settled.then(|| "true".into())),
            (PARTS, is_apart.then(|| parts.len().to_string())),
        ];
        let annotations: Value =
            annotations.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
        let (request_type, label) = match rule.action() {
            Action::Generate => ("generate", POLICY_NAME),
            _ => ("mutate", "mutate.updaterequest.kyverno.io/policy-name"),
        };
        let unit = object::digest(json!([RuleId::from(candidate), trigger]).to_string());
        let labels = json!({ label: label_value(policy.name()), UNIT: format!("{unit:016x}") });
        let document = json!({
            "apiVersion": "kyverno.io/v2", "kind": "UpdateRequest",
            "metadata": { "name": name, "labels": labels, "annotations": annotations },
            "spec": {
                "requestType": request_type, "policy": policy.key(), "rule": rule.name(), "resource": trigger,
                "deleteDownstream": false,
                "synchronize": synchronizes,
                "context": {
                    "userInfo": { "roles": roles.roles, "clusterRoles": roles.cluster_roles },
                    "admissionRequestInfo": { "operation": request.operation, "admissionRequest": admission },
                },
            },
        });
        let join = json!({ "metadata": {
            "annotations": { REPLACES_LAST: replaces, ADMITTED: admitted },
            "labels": { RECORD: null },
        } });
        Self { document, parts, join }
    }

    /// The parts, as belonging to the stored UpdateRequest, so that they go when it does.
    pub fn parts_of(&self, stored: &Value) -> impl Iterator<Item = Value> {
        let owner = json!({ "metadata": { "ownerReferences": [{
            "apiVersion": "kyverno.io/v2", "kind": "UpdateRequest",
            "name": object::name(stored), "uid": object::uid(stored),
        }] } });
        self.parts.iter().cloned().map(move |mut part| {
            policy_model::document::overlay(&mut part, &owner);
            part
        })
    }
}

/// kubectl, kapp and their like keep a copy of the whole Secret in an annotation.
fn may_hold_secrets(secret: &Value) -> bool {
    ["/data", "/stringData", "/metadata/annotations"]
        .iter()
        .any(|it| secret.pointer(it).and_then(Value::as_object).is_some_and(|it| !it.is_empty()))
}
