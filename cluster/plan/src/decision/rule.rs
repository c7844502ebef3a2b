//! A rule in force, and which stored triggers it acts for.

use std::{ops::BitOr, sync::Arc};

use policy_model::{
    Action, Candidate, Config, Evaluation, Lifecycle, Lookups, Operation, Request, Served, object,
};
use serde_json::Value;

use crate::{
    marks::{Held, Key, Standing, Terms},
    objects::ids::{RuleId, version},
    request::UpdateRequest,
    storage::ledger::{RuleRecord, resource_key},
};

/// How a trigger came to be seen.
#[derive(Clone, Copy, PartialEq)]
pub enum Sighting {
    Watch,
    Scan,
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

/// Why a unit is looked at. With none of these, only one of its objects or requests has changed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cause {
    /// Something that the rule reads may have changed.
    pub render: bool,
    /// The trigger may get its first objects, or have its targets mutated.
    pub counts: bool,
    /// A watch saw the trigger change.
    pub trigger_changed: bool,
    /// A watch saw the change, so no restore from backup is under way and nothing need wait.
    pub witnessed: bool,
}

impl Cause {
    pub const RENDER: Self =
        Self { render: true, counts: false, trigger_changed: false, witnessed: false };
    pub const WITNESSED: Self = Self { witnessed: true, ..Self::RENDER };
}

impl BitOr for Cause {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            render: self.render || other.render,
            counts: self.counts || other.counts,
            trigger_changed: self.trigger_changed || other.trigger_changed,
            witnessed: self.witnessed || other.witnessed,
        }
    }
}

/// What is cached of a unit. It only says what to look at: every write follows an uncached read.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    pub held: Vec<Held>,
    /// Whether the rule waits for a source, or for another's object.
    pub waits: bool,
}

/// What evaluating a rule takes besides the request.
pub struct Engine<'e> {
    pub lookups: &'e dyn Lookups,
    pub config: &'e Config,
    pub key: &'e Key,
    /// Whether `resourceFilters` hide a request.
    pub filters: &'e dyn Fn(&Request) -> bool,
}

impl<'e> Engine<'e> {
    pub fn evaluation(&self, request: &'e Request) -> Evaluation<'e> {
        Evaluation::new(request, self.lookups, self.config)
    }
}

/// A rule that is in force.
#[derive(Clone, Copy)]
pub struct Active<'a> {
    pub id: &'a Arc<RuleId>,
    pub candidate: Candidate<'a>,
    pub record: &'a RuleRecord,
}

impl<'a> Active<'a> {
    fn lifecycle(&self) -> Lifecycle {
        self.candidate.rule.lifecycle().unwrap_or_default()
    }

    pub fn terms(&self) -> Terms {
        Terms::new(self.lifecycle(), self.record)
    }

    pub fn synchronizes(&self) -> bool {
        self.lifecycle().synchronize
    }

    /// Whether it also acts for triggers from before it came into force.
    pub fn covers_existing(&self) -> bool {
        self.candidate.rule.runs_on_policy_update() || self.lifecycle().generate_existing
    }

    /// The operation as which a stored trigger is evaluated: CREATE, unless the rule is only for UPDATE.
    pub fn stored_operation(&self, kind: &Served) -> Operation {
        if self.takes(kind, Operation::Update) && !self.takes(kind, Operation::Create) {
            Operation::Update
        } else {
            Operation::Create
        }
    }

    /// A stored trigger, dressed as a request.
    pub fn as_request(&self, kind: &Served, trigger: Value) -> Request {
        Request { operation: self.stored_operation(kind), ..Request::for_stored(kind, trigger) }
    }

    /// Whether a stored trigger may get its first objects, or have its targets mutated.
    /// An heir is an object that Kyverno made for it.
    pub fn counts(
        &self,
        kind: &Served,
        trigger: &Request,
        sighting: Sighting,
        has_heir: bool,
        engine: &Engine<'_>,
    ) -> bool {
        self.is_eligible(kind, trigger, sighting, has_heir, engine)
            && engine.evaluation(trigger).may_trigger(&self.candidate)
    }

    /// The same, without evaluating the rule's conditions, which can be costly.
    pub fn may_count(
        &self,
        kind: &Served,
        trigger: &Request,
        sighting: Sighting,
        has_heir: bool,
        engine: &Engine<'_>,
    ) -> bool {
        self.is_eligible(kind, trigger, sighting, has_heir, engine)
            && engine.evaluation(trigger).may_match(&self.candidate)
    }

    fn is_eligible(
        &self,
        kind: &Served,
        trigger: &Request,
        sighting: Sighting,
        has_heir: bool,
        engine: &Engine<'_>,
    ) -> bool {
        let watched = is_watched(&self.candidate);
        (self.covers_existing() && (sighting == Sighting::Scan || watched)
            || watched && (has_heir || self.is_new(kind, &trigger.object)))
            && self.is_visible(trigger, engine)
    }

    /// Whether there may be anything to do for the stored trigger.
    pub fn is_due(&self, cause: Cause, memory: &Memory) -> bool {
        let doubtful = memory.held.iter().any(|held| !held.is_verified());
        cause.counts || self.synchronizes() && (cause.render || doubtful)
    }

    /// Whether the unit's objects should keep their content. A rule that reads the clock or
    /// `random` renders new values each time unless its request's moment was recorded, and those
    /// alone are no reason to write.
    pub fn is_steady(&self, record: Option<&UpdateRequest>, memory: &Memory) -> bool {
        self.candidate.needs.clock
            && record.is_none_or(|it| it.moment.is_none())
            && memory.held.iter().any(|it| !it.orphaned)
            && !memory.held.iter().any(Held::is_tampered)
    }

    /// The request as which a stored trigger is acted on, if it is. `record` is the request that
    /// its objects stem from.
    pub fn request_for(
        &self,
        (kind, trigger): (&Served, &Value),
        record: Option<&UpdateRequest>,
        (cause, memory): (Cause, &Memory),
        engine: &Engine<'_>,
    ) -> Option<Request> {
        let started = record.is_some() || memory.waits || memory.held.iter().any(|it| !it.orphaned);
        let needs_marks = |it: &Held| {
            !it.is_released(self.terms())
                && (it.standing != Standing::Sealed || it.predates_edit(self.terms()))
        };
        if self.is_steady(record, memory)
            && !(self.synchronizes() && memory.held.iter().any(needs_marks))
            || object::is_going(trigger)
            || !(cause.counts || started && self.is_due(cause, memory))
        {
            return None;
        }
        let request = match record {
            Some(record) => record.over(trigger),
            // Without the record of its request, such a rule cannot be evaluated as it was.
            None if self.candidate.needs.request() && !(cause.counts || self.covers_existing()) => {
                return None;
            }
            None => self.as_request(kind, trigger.clone()),
        };
        let visible = record.is_some() || self.is_visible(&request, engine);
        let applies = self.candidate.rule.interests().iter().any(|it| it.covers(&request));
        (visible && applies).then_some(request)
    }

    /// Whether a webhook would have shown this object to the rule.
    fn is_visible(&self, request: &Request, engine: &Engine<'_>) -> bool {
        // A tenant gets no exemption from cluster-wide rules by generating an object.
        let is_skipped = self.candidate.rule.skips_background_requests()
            && engine.key.shows_generated(&request.object)
            && (self.candidate.policy.namespace().is_some()
                || !crate::marks::is_tenants(&request.object));
        self.candidate.is_in_reach(request) && !is_skipped && !(engine.filters)(request)
    }

    fn takes(&self, kind: &Served, operation: Operation) -> bool {
        let mut interests = self.candidate.rule.interests().iter();
        interests.any(|it| it.operations.contains(&operation) && it.kinds.selects(kind))
    }

    /// Whether an operation that the rule is for has happened to the trigger since the rule came into force.
    fn is_new(&self, kind: &Served, stored: &Value) -> bool {
        // To the second, which is all that a creation time has.
        fn second(time: &str) -> &str {
            time.get(..19).unwrap_or_default()
        }
        let created = second(object::text(stored, "/metadata/creationTimestamp"));
        let since = second(&self.record.since_time);
        let in_force_at = self.record.since.get(&resource_key(kind));
        let changed = version(stored) > in_force_at.copied().unwrap_or_default();
        match (self.takes(kind, Operation::Create), self.takes(kind, Operation::Update)) {
            (true, true) => changed || created > since,
            (true, false) => created > since || (changed && created == since),
            (false, _) => changed && (created <= since || was_edited(stored)),
        }
    }
}

/// Whether a stored object shows that somebody wrote it after its creation.
fn was_edited(stored: &Value) -> bool {
    let created = object::text(stored, "/metadata/creationTimestamp");
    let writes: Vec<_> = object::items(stored, "/metadata/managedFields")
        .iter()
        .filter(|it| it.get("subresource").is_none())
        .collect();
    object::generation(stored) > 1
        || writes.len() > 1
        || writes.iter().any(|it| object::text(it, "/time") > created)
}
