//! Tells operators what rules said, in Events and metrics, the same way for admission and for scans.

use std::time::Duration;

use policy_model::{
    Action, Cluster, ObjectRef, Operation, Outcome, Policy, Request, Rule, Verdict,
};

use crate::{
    runtime::{Event, Events, Settings},
    telemetry::metrics::Timer,
};

static RESULTS: Timer = Timer::new(
    ("kyverno_policy_results", "Results of rules"),
    ("kyverno_policy_execution_duration_seconds", "Time taken by rules"),
);

/// The results of the kinds that have metrics of their own, by their stem.
static BY_KIND: [(&str, Timer); 4] = [
    (
        "image_validating_policy",
        Timer::new(
            ("kyverno_image_validating_policy_results", "Results of ImageValidatingPolicies"),
            (
                "kyverno_image_validating_policy_execution_duration_seconds",
                "Time taken by ImageValidatingPolicies",
            ),
        ),
    ),
    (
        "validating_policy",
        Timer::new(
            ("kyverno_validating_policy_results", "Results of ValidatingPolicies"),
            (
                "kyverno_validating_policy_execution_duration_seconds",
                "Time taken by ValidatingPolicies",
            ),
        ),
    ),
    (
        "mutating_policy",
        Timer::new(
            ("kyverno_mutating_policy_results", "Results of MutatingPolicies"),
            (
                "kyverno_mutating_policy_execution_duration_seconds",
                "Time taken by MutatingPolicies",
            ),
        ),
    ),
    (
        "generating_policy",
        Timer::new(
            ("kyverno_generating_policy_results", "Results of GeneratingPolicies"),
            (
                "kyverno_generating_policy_execution_duration_seconds",
                "Time taken by GeneratingPolicies",
            ),
        ),
    ),
];

/// An operation as metrics spell it.
pub fn operation_label(operation: Operation) -> &'static str {
    match operation {
        Operation::Create => "create",
        Operation::Update => "update",
        Operation::Delete => "delete",
        Operation::Connect => "connect",
    }
}

/// A boolean as a label's value.
pub fn flag_label(flag: bool) -> &'static str {
    if flag { "true" } else { "false" }
}

/// What a rule does, as metrics spell it.
pub fn rule_label(rule: &Rule) -> &'static str {
    match rule.action() {
        Action::Validate => "validate",
        Action::Mutate | Action::MutateExisting => "mutate",
        Action::VerifyImages => "imageVerify",
        Action::Generate => "generate",
        Action::Delete => "delete",
    }
}

/// The labels that name a policy in metrics.
pub fn policy_labels(policy: &Policy, enforced: bool) -> [(&'static str, &str); 5] {
    [
        ("policy_validation_mode", if enforced { "enforce" } else { "audit" }),
        ("policy_type", if policy.namespace().is_some() { "namespaced" } else { "cluster" }),
        ("policy_background_mode", flag_label(policy.settings().background)),
        ("policy_namespace", policy.namespace().unwrap_or("-")),
        ("policy_name", policy.name()),
    ]
}

/// The cluster and the namespace. A guest's namespaces are not told apart, since it could otherwise
/// use up the series.
pub fn place_labels<'a>(
    cluster: &'a Cluster,
    request: &'a Request,
) -> [(&'static str, &'a str); 2] {
    let namespace = if cluster.guest().is_none() { request.home_namespace() } else { "" };
    [("cluster", cluster.guest().unwrap_or_default()), ("resource_namespace", namespace)]
}

/// Counts the results of one evaluation, which share its time evenly.
pub fn count(cluster: &Cluster, outcomes: &[Outcome], request: &Request, took: Duration) {
    let [guest, place] = place_labels(cluster, request);
    let each = took.checked_div(outcomes.len().try_into().unwrap_or(u32::MAX)).unwrap_or_default();
    for outcome in outcomes {
        let [mode, scope, background, namespace, name] =
            policy_labels(outcome.policy, outcome.enforced);
        let cause = if request.scan { "background_scan" } else { "admission_request" };
        let kind = ("resource_kind", request.kind.kind.as_str());

        let operation = ("resource_request_operation", operation_label(request.operation));
        if let Some((_, results)) =
            BY_KIND.iter().find(|(stem, _)| *stem == outcome.policy.kind().metric)
        {
            let labels = [
                guest,
                name,
                namespace,
                kind,
                place,
                operation,
                ("execution_cause", cause),
                ("result", outcome.verdict.as_str()),
                background,
                mode,
            ];
            let unused = match outcome.rule.action() {
                Action::Validate | Action::VerifyImages => 0,
                Action::Generate => 2,
                _ => 1,
            };
            let labels = labels.split_at(labels.len() - unused).0;
            results.record(each, labels);
            continue;
        }
        let labels = [
            guest,
            mode,
            scope,
            background,
            namespace,
            name,
            kind,
            place,
            operation,
            ("rule_name", outcome.rule.name()),
            ("rule_result", outcome.verdict.as_str()),
            ("rule_type", rule_label(outcome.rule)),
            ("rule_execution_cause", cause),
            ("dry_run", flag_label(request.dry_run)),
        ];
        RESULTS.record(each, &labels);
    }
}

/// The object that a request is about.
pub fn subject(request: &Request) -> ObjectRef {
    let kind = request.resource_kind();
    let own = ObjectRef::of(request.subject());
    ObjectRef {
        api_version: kind.api_version(),
        kind: kind.kind.clone(),
        namespace: request.home_namespace().into(),
        name: if own.name.is_empty() { request.name.clone() } else { own.name },
        uid: own.uid,
    }
}

/// What came of a request. A scan passes everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Passed,
    Blocked,
}

/// Emits the Events for these results.
pub fn announce(
    events: &Events,
    settings: &Settings,
    outcomes: &[Outcome],
    request: &Request,
    fate: Fate,
) {
    if !request.dry_run {
        describe(
            outcomes,
            request,
            fate,
            |action| settings.announces(action),
            |event| events.emit(event),
        );
    }
}

fn describe(
    outcomes: &[Outcome],
    request: &Request,
    fate: Fate,
    wants_success: impl Fn(&str) -> bool,
    mut emit: impl FnMut(Event),
) {
    let blocked = fate == Fate::Blocked;
    let resource = std::cell::LazyCell::new(|| subject(request));
    for outcomes in outcomes.chunk_by(|a, b| std::ptr::eq(a.policy, b.policy)) {
        let Some(&Outcome { policy, rule: first, .. }) = outcomes.first() else { continue };
        let mut note =
            |regarding: &ObjectRef, related: Option<&ObjectRef>, reason, action, message| {
                // An object under `generateName` has no name yet while it is mutated.
                if !regarding.name.is_empty() {
                    let warning = reason == "PolicyViolation";
                    emit(Event {
                        regarding: regarding.clone(),
                        related: related.cloned(),
                        warning,
                        reason,
                        action,
                        message,
                    });
                }
            };
        let mut faultless = true;
        for Outcome { rule, verdict, message, exceptions, .. } in outcomes {
            let rule = rule.name();
            let status = verdict.as_str();
            if matches!(verdict, Verdict::Fail | Verdict::Error) {
                faultless = false;
                let (mark, action) = if blocked {
                    (" (blocked)", "Resource Blocked")
                } else {
                    ("", "Resource Passed")
                };
                let text = format!("{}: [{rule}] {status}{mark}; {message}", *resource);
                note(policy.reference(), Some(&resource), "PolicyViolation", action, text);
                if !blocked {
                    let text = format!("policy {}/{rule} {status}: {message}", policy.name());
                    note(&resource, None, "PolicyViolation", action, text);
                }
            }
            for exception in exceptions.iter().map(|exception| exception.reference()) {
                let key = [&resource.kind, &resource.namespace, &resource.name]
                    .map(String::as_str)
                    .join("/");
                let text =
                    format!("resource {key} was skipped from policy rule {}/{rule}", policy.key());
                note(exception, Some(&resource), "PolicySkipped", "Resource Passed", text);
                let name = format!("{}/{}", exception.namespace, exception.name);
                let text = format!(
                    "resource {key} was skipped from rule {rule} due to policy exceptions {name}"
                );
                note(policy.reference(), Some(&resource), "PolicySkipped", "Resource Passed", text);
            }
        }
        let (action, text) = match first.action() {
            Action::Mutate => ("Resource Mutated", " is successfully mutated"),
            _ => ("Resource Passed", ": pass"),
        };
        if faultless
            && wants_success(action)
            && outcomes.iter().any(|outcome| outcome.verdict == Verdict::Pass)
        {
            note(
                policy.reference(),
                Some(&resource),
                "PolicyApplied",
                action,
                format!("{}{text}", *resource),
            );
        }
    }
}
