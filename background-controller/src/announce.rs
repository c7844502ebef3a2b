//! Tells operators what was done: Events, reports, metrics and the log.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use cluster::{
    Event,
    metrics::{self, Counter},
    outcomes,
};
use policy_model::{ObjectRef, Operation, Outcome, Request};

use crate::{
    controller::{Controller, Failure},
    plan::Active,
    reconcile::Pass,
};

static RECONCILES: Counter =
    Counter::new("kyverno_controller_reconcile", "Pieces of work that were taken up");
static REQUEUES: Counter =
    Counter::new("kyverno_controller_requeue", "Pieces of work that failed and are tried again");
static DROPS: Counter =
    Counter::new("kyverno_controller_drop", "Pieces of work that were given up");
static BACKLOG: AtomicUsize = AtomicUsize::new(0);
const CONTROLLER: [(&str, &str); 1] = [("controller_name", "background")];

pub fn expose_backlog(namespace: std::sync::Arc<str>) {
    metrics::gauge(
        "kyverno_updaterequest_total",
        "UpdateRequests that are stored",
        move |observe| {
            observe(BACKLOG.load(Ordering::Relaxed) as u64, &[("resource_namespace", &namespace)])
        },
    );
}

pub fn set_backlog(requests: usize) {
    BACKLOG.store(requests, Ordering::Relaxed);
}

/// Of a unit that keeps failing, the first failure and then ever fewer are told.
pub fn attempt(
    pass: &Pass<'_>,
    rule: Option<&Active<'_>>,
    result: &Result<(), Failure>,
    retried: bool,
) {
    RECONCILES.add(&CONTROLLER);
    let Err(Failure { message, passing }) = result else { return };
    if retried { &REQUEUES } else { &DROPS }.add(&CONTROLLER);
    if retried && (!(pass.failures + 1).is_power_of_two() || *passing && pass.failures < 3) {
        return;
    }
    let (id, trigger, next) =
        (&pass.unit.rule, &pass.unit.trigger, if retried { "retrying" } else { "given up" });
    tracing::warn!(rule = %id, %trigger, error = message, "a rule cannot be carried out; {next}");
    if let Some(rule) = rule {
        pass.controller.context.events.emit(Event {
            regarding: rule.candidate.policy.reference().clone(),
            related: Some(trigger.clone()),
            warning: true,
            reason: "PolicyError",
            action: "None",
            message: format!("policy {id} error for {trigger} ({next}): {message}"),
        });
    }
}

pub fn generated(
    controller: &Controller,
    outcome: &Outcome<'_>,
    request: &Request,
    trigger: &ObjectRef,
    written: &[ObjectRef],
) {
    if written.is_empty() {
        return;
    }
    outcomes::count(std::slice::from_ref(outcome), request, Duration::ZERO);
    if request.operation != Operation::Delete {
        controller.reporter.report(trigger.clone(), "", [outcome]);
    }
    let (events, policy) = (&controller.context.events, outcome.policy.reference());
    for object in written {
        tracing::debug!(%object, %trigger, policy = policy.name, "generated");
        if controller.context.settings.borrow().announces("Resource Generated") {
            events.emit(applied(
                policy,
                Some(object),
                "Resource Generated",
                "resource generated".into(),
            ));
        }
        events.emit(applied(
            object,
            None,
            "None",
            format!(
                "Created {} {} as a result of applying policy {}/{}",
                object.kind,
                object.name,
                outcome.policy.key(),
                outcome.rule.name()
            ),
        ));
    }
}

pub fn mutated(
    controller: &Controller,
    outcome: &Outcome<'_>,
    request: &Request,
    target: &ObjectRef,
) {
    outcomes::count(std::slice::from_ref(outcome), request, Duration::ZERO);
    controller.reporter.report(target.clone(), "", [outcome]);
    let message = format!("{target} is successfully mutated");
    controller.context.events.emit(applied(
        outcome.policy.reference(),
        Some(target),
        "Resource Mutated",
        message,
    ));
}

pub fn deleted(pass: &Pass<'_>, object: &ObjectRef, uid: &str) {
    tracing::info!(%object, uid, rule = %pass.unit.rule, trigger = %pass.unit.trigger, "deleted a generated object");
}

fn applied(
    regarding: &ObjectRef,
    related: Option<&ObjectRef>,
    action: &'static str,
    message: String,
) -> Event {
    Event {
        regarding: regarding.clone(),
        related: related.cloned(),
        warning: false,
        reason: "PolicyApplied",
        action,
        message,
    }
}
