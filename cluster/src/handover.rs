//! What the webhook and the background controller agree on: which rules are served from watches,
//! how an UpdateRequest carries a request for the others, and how a ledger says that a policy is
//! in force.

use std::fmt;

use policy_model::{Action, Candidate, ObjectRef, Operation, Policy, Request, Roles};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Resource, object, outcomes};

/// The Lease of the background controller.
pub const LEASE: &str = "kyverno-background-controller";
/// The label that every generated object has.
pub const POLICY_NAME: &str = "generate.kyverno.io/policy-name";
/// The label of a ledger.
pub const LEDGER: &str = "kanon.io/ledger";
/// On a ledger: the [`revision`] of the policy that has been taken up.
pub const IN_FORCE: &str = "kanon.io/in-force";
/// On a ledger: why the policy cannot be taken up.
pub const FAULT: &str = "kanon.io/fault";
/// The label of an UpdateRequest that is done, and stays as the record of its request.
pub const RECORD: &str = "kanon.io/record";
/// On an UpdateRequest: the resourceVersion that the first update it stands for replaces.
pub const REPLACES: &str = "kanon.io/replaces";
/// The same for the latest update, where several have coalesced.
pub const REPLACES_LAST: &str = "kanon.io/replaces-last";
const POLICY_KIND: &str = "kanon.io/policy-kind";
const ADMITTED: &str = "kanon.io/admitted";

/// Names a policy across deletion and restoration.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PolicyId {
    /// Such as `ClusterPolicy`.
    pub kind: String,
    /// Empty for a cluster-wide policy.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl From<&ObjectRef> for PolicyId {
    fn from(policy: &ObjectRef) -> Self {
        Self {
            kind: policy.kind.clone(),
            namespace: policy.namespace.clone(),
            name: policy.name.clone(),
        }
    }
}

impl PolicyId {
    /// The name of its ledger.
    pub fn ledger(&self) -> String {
        format!(
            "kanon-ledger-{:016x}",
            object::digest(format!("{}/{}/{}", self.kind, self.namespace, self.name))
        )
    }
}

/// Names a rule across edits of its policy.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RuleId {
    /// Its policy.
    pub policy: PolicyId,
    /// Its name.
    pub rule: String,
}

impl From<&Candidate<'_>> for RuleId {
    fn from(candidate: &Candidate<'_>) -> Self {
        Self { policy: candidate.policy.reference().into(), rule: candidate.rule.name().into() }
    }
}

impl fmt::Display for RuleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [&self.policy.namespace, &self.policy.name, &self.rule].map(String::as_str);
        f.write_str(parts.join("/").trim_matches('/'))
    }
}

/// Tells one state of a policy from every other.
pub fn revision(policy: &Policy) -> String {
    format!("{}/{}", policy.reference().uid, policy.generation())
}

/// Whether the background controller carries out rules with this action.
pub fn is_background(action: Action) -> bool {
    matches!(action, Action::Generate | Action::MutateExisting)
}

/// Whether watches alone drive a rule, so that it needs no UpdateRequest.
pub fn is_watched(Candidate { rule, needs, .. }: &Candidate<'_>) -> bool {
    let is_stored =
        |operation: &Operation| matches!(operation, Operation::Create | Operation::Update);
    rule.lifecycle().is_some_and(|lifecycle| lifecycle.synchronize)
        && !(needs.request() || needs.clock)
        && rule.interests().iter().all(|interest| {
            interest.operations.iter().all(is_stored) && !interest.kinds.is_subresource()
        })
}

/// The resource of UpdateRequests.
pub fn update_requests() -> Resource {
    Resource::new("kyverno.io/v2", "UpdateRequest", "updaterequests", true)
}

/// An admitted request that a rule has to act on.
#[derive(Clone, Debug)]
pub struct UpdateRequest {
    /// The rule.
    pub rule: RuleId,
    /// What the request was for; for a subresource, its parent.
    pub trigger: ObjectRef,
    /// It has its object only where the stored one cannot stand in, and never a Secret's data.
    pub request: Request,
    /// When it was admitted, as text that sorts.
    pub admitted: String,
}

impl UpdateRequest {
    /// The object to store for a request. Requests that a rule cannot tell apart get the same name.
    pub fn document(candidate: &Candidate<'_>, request: &Request, roles: &Roles) -> Value {
        let (Candidate { policy, rule, needs, .. }, trigger) =
            (candidate, outcomes::subject(request));
        let passing = request.operation == Operation::Connect || !request.sub_resource.is_empty();
        let distinct = needs.request() || needs.clock || passing;
        let deleting = request.operation == Operation::Delete;
        let kept = |object: &Value, wanted: bool| {
            if wanted { without_secrets(object) } else { Value::Null }
        };
        let copy = Request {
            object: kept(&request.object, distinct),
            old_object: kept(request.old_object.get(), needs.old_object || deleting).into(),
            ..request.clone()
        };
        let mut admission = json!(copy);
        if let Some(fields) = admission.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        let identity =
            json!([RuleId::from(candidate), trigger, deleting, distinct.then_some(&request.uid)]);
        let (request_type, label) = match rule.action() {
            Action::Generate => ("generate", POLICY_NAME),
            _ => ("mutate", "mutate.updaterequest.kyverno.io/policy-name"),
        };
        json!({
            "apiVersion": "kyverno.io/v2", "kind": "UpdateRequest",
            "metadata": {
                "name": format!("ur-{:016x}", object::digest(identity.to_string())),
                "labels": { label: label_value(policy.name()) },
                "annotations": {
                    POLICY_KIND: policy.kind().kind,
                    ADMITTED: crate::micro_time(),
                    REPLACES: replaced_version(request),
                },
            },
            "spec": {
                "requestType": request_type, "policy": policy.key(), "rule": rule.name(), "resource": trigger,
                "deleteDownstream": false,
                "synchronize": rule.lifecycle().is_some_and(|lifecycle| lifecycle.synchronize),
                "context": {
                    "userInfo": { "roles": roles.roles, "clusterRoles": roles.cluster_roles },
                    "admissionRequestInfo": { "operation": request.operation, "admissionRequest": admission },
                },
            },
        })
    }

    /// Reads a stored UpdateRequest. One that Kyverno wrote may stand for several rules.
    pub fn read(document: &Value) -> Vec<Self> {
        let key = object::text(document, "/spec/policy");
        let (namespace, name) = key.split_once('/').unwrap_or(("", key));
        let kind = object::annotation(document, POLICY_KIND).unwrap_or_else(|| {
            policy_model::PolicyKind::of_update_request(
                object::text(document, "/spec/requestType"),
                !namespace.is_empty(),
            )
        });
        let policy = PolicyId { kind: kind.into(), namespace: namespace.into(), name: name.into() };
        let strings = |pointer| {
            object::items(document, pointer)
                .iter()
                .filter_map(Value::as_str)
                .map(String::from)
                .collect()
        };
        let roles = Roles {
            roles: strings("/spec/context/userInfo/roles"),
            cluster_roles: strings("/spec/context/userInfo/clusterRoles"),
        };
        let request = document
            .pointer("/spec/context/admissionRequestInfo/admissionRequest")
            .map(Value::to_string);
        let request: Request =
            request.and_then(|text| object::parse(text.as_bytes()).ok()).unwrap_or_default();
        let admitted = object::annotation(document, ADMITTED)
            .unwrap_or_else(|| object::text(document, "/metadata/creationTimestamp"));
        let entry = |entry: &Value, trigger: &str| {
            let trigger = ObjectRef::deserialize(entry.get(trigger)?)
                .ok()
                .filter(|trigger| !trigger.name.is_empty())?;
            let parent_kind = (!request.sub_resource.is_empty()).then(|| trigger.gvk());
            // Deletions are worked out from what is stored, never taken on trust.
            (entry.get("deleteDownstream") != Some(&Value::Bool(true))).then(|| Self {
                rule: RuleId { policy: policy.clone(), rule: object::text(entry, "/rule").into() },
                request: Request { roles: Some(roles.clone()), parent_kind, ..request.clone() },
                trigger,
                admitted: admitted.into(),
            })
        };
        let listed = object::items(document, "/spec/ruleContext")
            .iter()
            .filter_map(|context| entry(context, "trigger"));
        document
            .get("spec")
            .and_then(|spec| entry(spec, "resource"))
            .into_iter()
            .chain(listed)
            .collect()
    }
}

/// An update that changes nothing leaves the version as it is, so there is nothing to wait for.
fn replaced_version(request: &Request) -> &str {
    let old = request.old_object.get();
    if request.object == *old { "" } else { object::version(old) }
}

/// The fields in which a Secret holds its data.
pub const SECRET_DATA: [&str; 2] = ["data", "stringData"];

fn without_secrets(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("managedFields");
    }
    if object::text(&object, "/kind") == "Secret" {
        if let Some(annotations) =
            object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut)
        {
            // kubectl, kapp and their like keep a copy of the whole object in an annotation.
            annotations.retain(|_, value| {
                !SECRET_DATA.iter().any(|field| {
                    value.as_str().is_some_and(|text| text.contains(&format!("\"{field}\"")))
                })
            });
        }
        if let Some(fields) = object.as_object_mut() {
            fields.retain(|field, _| !SECRET_DATA.contains(&field.as_str()));
        }
    }
    object
}

/// As much of a name as a label's value can hold.
pub fn label_value(name: &str) -> String {
    let valid =
        name.chars().map(|c| if c.is_ascii_alphanumeric() || "-_.".contains(c) { c } else { '-' });
    valid.take(63).collect::<String>().trim_matches(|c: char| !c.is_ascii_alphanumeric()).into()
}
