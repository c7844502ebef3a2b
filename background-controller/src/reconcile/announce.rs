//! Tells operators what was done: Events, reports, metrics and the log.

use std::time::Duration;

use cluster::{Event, metrics::Counter, outcomes};
use plan::{Active, Failure, FailureKind, Reason, Step};
use policy_model::{ObjectRef, Operation, Outcome, Request, Verdict};

use super::pass::Pass;
use crate::state::Controller;

static RECONCILES: Counter =
    Counter::new("kyverno_controller_reconcile", "Pieces of work that were taken up");
static REQUEUES: Counter =
    Counter::new("kyverno_controller_requeue", "Pieces of work that failed and are tried again");
static DROPS: Counter =
    Counter::new("kyverno_controller_drop", "Pieces of work that were given up");
const CONTROLLER: [(&str, &str); 1] = [("controller_name", "background")];

/// Of a unit that keeps failing, the first failure and then ever fewer are told.
pub fn attempt(
    pass: &Pass<'_>,
    rule: Option<&Active<'_>>,
    result: &Result<(), Failure>,
    retried: bool,
) {
    RECONCILES.add(&CONTROLLER);
    // Many a failure mends itself at once, as when a namespace is still being set up.
    let stands =
        |it: &&Failure| pass.failures >= if it.nature == FailureKind::Passing { 6 } else { 2 };
    let standing = result.as_ref().err().filter(stands);
    let is_news = pass.controller.problems.set(pass.unit, standing.filter(|_| retried));
    if let Some(rule) = rule.filter(|_| is_news) {
        report(pass, rule, standing);
    }
    let Err(Failure { message, nature }) = result else { return };
    let passing = *nature == FailureKind::Passing;
    if retried { &REQUEUES } else { &DROPS }.add(&CONTROLLER);
    if retried && (!(pass.failures + 1).is_power_of_two() || passing && pass.failures < 3) {
        return;
    }
    let id = &pass.unit.rule;
    let trigger = &pass.unit.trigger;
    let next = if retried { "retrying" } else { "given up" };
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

/// Puts a failure into the trigger's report, or takes it back.
fn report(pass: &Pass<'_>, rule: &Active<'_>, failure: Option<&Failure>) {
    let verdict = match failure.map(|it| it.nature) {
        None => Verdict::Pass,
        Some(FailureKind::Blocked) => Verdict::Fail,
        Some(_) => Verdict::Error,
    };
    let outcome = Outcome {
        policy: rule.candidate.policy,
        rule: rule.candidate.rule,
        verdict,
        message: failure.map_or("", |it| &it.message).into(),
        enforced: false,
        exceptions: Vec::new(),
        properties: Default::default(),
    };
    pass.controller.reporter.report(pass.unit.trigger.clone(), "", [&outcome]);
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
    outcomes::count(
        &controller.context.cluster,
        std::slice::from_ref(outcome),
        request,
        Duration::ZERO,
    );
    if request.operation != Operation::Delete {
        controller.reporter.report(trigger.clone(), "", [outcome]);
    }
    let events = &controller.context.events;
    let policy = outcome.policy.reference();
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
    outcomes::count(
        &controller.context.cluster,
        std::slice::from_ref(outcome),
        request,
        Duration::ZERO,
    );
    controller.reporter.report(target.clone(), "", [outcome]);
    let message = format!("{target} is successfully mutated");
    controller.context.events.emit(applied(
        outcome.policy.reference(),
        Some(target),
        "Resource Mutated",
        message,
    ));
}

/// Tells of a step that deleted an object, or replaced what a user wrote.
pub fn stepped(pass: &Pass<'_>, step: &Step) {
    let object = &step.object;
    let reason = &step.reason;
    let rule = &pass.unit.rule;
    let trigger = &pass.unit.trigger;
    if step.deletes() {
        tracing::info!(%object, %rule, %trigger, %reason, "deleted a generated object");
    }
    let Reason::TakenOver(copy) = reason else { return };
    tracing::info!(%object, %rule, %trigger, copy, "took an object over");
    let rules = pass.controller.rules();
    let policy = rules.active(rule).map(|it| it.candidate.policy.reference());
    for regarding in policy.into_iter().chain([object]) {
        pass.controller.context.events.emit(Event {
            regarding: regarding.clone(),
            related: Some(trigger.clone()),
            warning: true,
            reason: "ObjectTakenOver",
            action: "Resource Generated",
            message: format!(
                "policy {rule} took over {object}; `kanon restore {copy}` puts back what it held"
            ),
        });
    }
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
