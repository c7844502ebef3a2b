//! A policy's state, and the `status` that says it.

use std::{collections::BTreeSet, sync::Arc};

use cluster::{Catalog, object};
use policy_model::{
    Export, Policy, StatusShape,
    api::{NativeTwinStatus, Placement},
};
use serde_json::{Map, Value, json};

/// What stands between a policy and being wholly in force.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// What it refers to and cannot work without, each with the mend.
    pub lacking: Vec<String>,
    /// Kinds that it matches but that are not served. Nothing of them can slip past, so it is Ready all the same.
    pub unserved: Vec<String>,
    /// Standing failures of single objects, and permissions that only some may lack. The rest works,
    /// so it is Ready all the same.
    pub problems: Vec<String>,
    /// The native policy that it asks for, and why there is none.
    pub export: Option<(Export, Option<String>)>,
    /// Which of its rules have native twins; empty if it asks for none, and `None` until that is known.
    pub twins: Option<Arc<[NativeTwinStatus]>>,
    /// The guests in which it is not in force. It is Ready all the same, or one would hold up all.
    pub gaps: Vec<String>,
    /// What is still converging.
    pub waiting: Option<String>,
    /// Its `status.webhook`, for the kinds that have one.
    pub placement: Option<Placement>,
    /// Whether it has no webhook, since admission is turned off.
    pub without_webhook: bool,
    /// The permissions that reports on it lack. Only the CEL kinds have a place to say so.
    pub unreadable: Vec<String>,
}

/// The kinds that a policy's own rules match and the API server does not serve.
pub fn unserved(policy: &Policy, catalog: &Catalog) -> Vec<String> {
    let is_served = |kinds: &_| catalog.select(kinds).next().is_some();
    let written = policy.rules().iter().filter(|rule| !rule.is_autogen());
    let absent = written.flat_map(|rule| rule.unserved(&is_served)).filter(|it| !it.is_wildcard());
    absent.map(ToString::to_string).collect::<BTreeSet<_>>().into_iter().collect()
}

impl State {
    /// The fields of `status` that we own.
    pub fn render(&self, shape: StatusShape, document: &Value) -> Map<String, Value> {
        let mut missing = [self.lacking.as_slice(), &self.problems].concat();
        if !self.unserved.is_empty() {
            missing.push(format!(
                "the API server does not serve {}; install the CRDs or correct the kinds",
                self.unserved.join(", ")
            ));
        }
        let (word, at_home) = match &self.waiting {
            _ if !missing.is_empty() => ("unschedulable", missing.join("; ")),
            Some(waiting) => ("pending", waiting.clone()),
            None => ("active", "Ready".to_owned()),
        };
        let message = [&[at_home], self.gaps.as_slice()].concat().join("; ");
        let mut status = Policy::derived_status(document);
        let in_force = self.lacking.is_empty() && self.waiting.is_none();
        status.extend([
            match shape {
                StatusShape::Conditions => {
                    ("conditions".into(), json!([ready_condition(document, in_force, &message)]))
                }
                StatusShape::ConditionStatus => {
                    ("conditionStatus".into(), condition_status(self, document, in_force, &message))
                }
            },
            ("policyStatus".into(), word.into()),
            ("message".into(), message.into()),
            ("observedGeneration".into(), object::generation(document).into()),
        ]);
        status.extend(self.placement.map(|it| ("webhook".into(), json!(it))));
        match self.twins.as_deref() {
            Some([]) if document.pointer("/status/nativeTwins").is_some() => {
                status.insert("nativeTwins".into(), Value::Null);
            }
            None | Some([]) => {}
            Some(rules) => _ = status.insert("nativeTwins".into(), json!(rules)),
        }
        if let Some((export, fault)) = &self.export {
            export.record(fault.as_deref(), &mut status);
        }
        status
    }
}

/// The conditions of the CEL kinds, with Kyverno's meanings.
fn condition_status(state: &State, document: &Value, in_force: bool, message: &str) -> Value {
    let reporting = match state.unreadable.as_slice() {
        [] => "Policy is ready for reporting.".to_owned(),
        missing => format!(
            "Policy is not ready for reporting, missing permissions: {}.",
            missing.join("; ")
        ),
    };
    let webhook = condition(
        document,
        "WebhookConfigured",
        in_force,
        if in_force { "Webhook configured." } else { message },
    );
    let conditions = [
        (!state.without_webhook).then_some(webhook),
        Some(condition(
            document,
            "RBACPermissionsGranted",
            state.unreadable.is_empty(),
            &reporting,
        )),
    ];
    json!({ "ready": in_force && state.unreadable.is_empty(), "message": if in_force { "" } else { message }, "conditions": conditions.into_iter().flatten().collect::<Vec<_>>() })
}

/// The Ready condition, with the time of the stored one if that says the same.
pub fn ready_condition(document: &Value, ready: bool, message: &str) -> Value {
    condition(document, "Ready", ready, message)
}

pub(super) fn condition(document: &Value, name: &str, ready: bool, message: &str) -> Value {
    let (status, reason) = if ready { ("True", "Succeeded") } else { ("False", "Failed") };
    let since = object::conditions(document)
        .find(|old| object::text(old, "/type") == name && object::text(old, "/status") == status);
    let since = since
        .and_then(|old| old.get("lastTransitionTime").cloned())
        .unwrap_or_else(|| format!("{:.0}", jiff::Timestamp::now()).into());
    json!({
        "type": name, "status": status, "reason": reason, "lastTransitionTime": since,
        "message": message.split_at(message.floor_char_boundary(32_000)).0, "observedGeneration": object::generation(document),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unserved_kind_or_a_problem_is_unschedulable_and_ready_at_once() {
        let document = json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"generation": 2}, "spec": {}});
        let says = |state: State| {
            let status = state.render(StatusShape::Conditions, &document);
            (
                status["policyStatus"].as_str().unwrap().to_owned(),
                object::is_ready(&json!({"metadata": {"generation": 2}, "status": status})),
            )
        };
        assert_eq!(says(State::default()), ("active".into(), true));
        assert_eq!(
            says(State { waiting: Some("x".into()), ..State::default() }),
            ("pending".into(), false)
        );
        assert_eq!(
            says(State { unserved: vec!["Kite".into()], ..State::default() }),
            ("unschedulable".into(), true)
        );
        let troubled =
            State { problems: vec!["a fails".into(), "b fails".into()], ..State::default() };
        assert_eq!(
            troubled.render(StatusShape::Conditions, &document)["message"],
            "a fails; b fails"
        );
        assert_eq!(says(troubled), ("unschedulable".into(), true));
        assert_eq!(
            says(State { lacking: vec!["x".into()], ..State::default() }),
            ("unschedulable".into(), false)
        );
    }
}
