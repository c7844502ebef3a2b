//! Enters what a watch or list has shown in the index, and queues the units that it concerns.

use std::sync::Arc;

use cluster::{Resource, object};
use plan::{
    Active, Cause, Claim, Held, KyvernoOwner, Sighting, Unit, identity, request::UpdateRequest,
};
use policy_model::{ObjectRef, Request, Served};
use serde_json::Value;

use crate::state::Controller;

pub fn trigger_seen(
    controller: &Controller,
    rule: &Active<'_>,
    resource: &Resource,
    request: &mut Request,
    cause: Cause,
    sighting: Sighting,
) {
    let trigger = ObjectRef::of(&request.object);
    let unit = Unit::new(rule.id.clone(), &trigger);
    let (known, has_heir) = {
        let index = controller.index();
        (index.get(&unit).is_some(), index.has_heir(KyvernoOwner::new(rule.id, &trigger.uid)))
    };
    let kind = Served::from(resource);
    request.operation = rule.stored_operation(&kind);
    // Every namespace's triggers come by this watch, so costly conditions are left to the workers.
    let is_costly =
        controller.context.turns.is_costly(controller.context.tenant(&trigger.namespace));
    let counts = if is_costly { Active::may_count } else { Active::counts };
    let counts = controller.with_engine(&trigger.namespace, |engine| {
        counts(rule, &kind, request, sighting, has_heir, engine)
    });
    if counts || known {
        controller.queue.add(unit, Cause { counts, ..cause });
    }
}

pub fn trigger_deleted(controller: &Controller, trigger: &ObjectRef) {
    for rule in controller.rules().all_active() {
        let unit = Unit::new(rule.id.clone(), trigger);
        if controller.index().get(&unit).is_some() {
            controller.queue.add(unit, Cause::WITNESSED);
        }
    }
}

/// An empty name stands for every object of the kind.
pub fn source_changed(controller: &Controller, source: &ObjectRef, cause: Cause) {
    let covers = |place: &ObjectRef| {
        let mut parts = identity(place).into_iter().zip(identity(source)).enumerate();
        parts.all(|(position, (wanted, actual))| {
            wanted == actual || position > 1 && (wanted.is_empty() || source.name.is_empty())
        })
    };
    let readers = controller.index().units(|_, facts| facts.sources.iter().any(covers));
    for unit in readers {
        // A source that this process has cloned was there a moment ago, so no restore is under way.
        let objects = controller.index().memory(&unit).held;
        let cloned = !objects.is_empty() && objects.iter().all(|owned| owned.verified != 0);
        controller.queue.add(unit, Cause { witnessed: cause.witnessed || cloned, ..cause });
    }
}

pub fn object_seen(controller: &Controller, stored: &Value) {
    let object = ObjectRef::of(stored);
    match Claim::of(stored, &controller.sealing.key) {
        Claim::Ours(ownership, standing) => {
            let held = Held::new(&ownership, standing, stored);
            let sealed =
                controller.index().held(&object).filter(|it| it.outranks(&held)).map(|it| it.seen);
            match sealed {
                // The watch lags, and shows it as it was before its adoption.
                Some(seen) if seen > held.seen => return,
                Some(_) => return object_lost(controller, &object),
                None => {}
            }
            let rules = controller.rules();
            let shared = rules.entries.get_key_value(&ownership.rule).map(|(id, _)| id.clone());
            let unit = Unit::new(
                shared.unwrap_or_else(|| Arc::new(ownership.rule.clone())),
                &ownership.trigger,
            );
            controller.index().own(&unit, held);
            controller.queue.add(unit, Cause::default());
        }
        Claim::Inherited(heritage) => {
            object_lost(controller, &object);
            controller.index().inherit(&object, heritage);
        }
        Claim::Foreign => object_lost(controller, &object),
    }
}

pub fn object_lost(controller: &Controller, object: &ObjectRef) {
    let (owner, rivals) = {
        let mut index = controller.index();
        (index.lose(object), index.contenders(object))
    };
    owner.into_iter().for_each(|unit| controller.queue.add(unit, Cause::default()));
    rivals.into_iter().for_each(|unit| controller.queue.add(unit, Cause::RENDER));
}

pub fn request_seen(controller: &Controller, document: &Value) {
    let requests = UpdateRequest::read(document);
    let units: Vec<_> =
        requests.into_iter().map(|it| Unit::new(Arc::new(it.rule), &it.trigger)).collect();
    if units.is_empty() {
        return tracing::warn!(
            name = object::name(document),
            "an UpdateRequest names no trigger to act on; it is left alone"
        );
    }
    let mut index = controller.index();
    index.add_request(object::name(document), units.clone());
    controller.backlog.set(index.request_count());
    units.into_iter().for_each(|unit| controller.queue.add(unit, Cause::default()));
}
