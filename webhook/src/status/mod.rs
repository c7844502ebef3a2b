//! Writes the status of policies. `Ready` promises that the next matching request meets this generation.

mod background;
pub mod exceptions;
pub mod global_context;
mod guests;
mod state;

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use cluster::{
    Change, Context, Error, Policies, Resource, Stored, object,
    permissions::{Checker, Stage},
    reports::is_reported,
};
use futures::{FutureExt, StreamExt, stream};
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, Role, RoleBinding};
use policy_model::{Necessity, Presence, StatusShape, Webhooks};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};

pub use self::state::ready_condition;
use self::{background::Background, state::State};
use crate::{
    certificates::Certificates, flags::Flags, guests::States, registration::Progress,
    replicas::Replicas, twins::Coverage,
};

/// A policy that converges within this time is never written as `pending`, which spares a write.
const BRIEF: Duration = Duration::from_secs(1);
/// How often the policies that have changed are looked at again, in case a status was edited.
const REVIEW: Duration = Duration::from_secs(30);
/// The time from a change of RBAC to the next check of permissions, in which further changes gather.
const RBAC_DELAY: Duration = Duration::from_secs(1);

/// The same for changes of guests, which often come many at once.
const GUESTS_DELAY: Duration = Duration::from_millis(50);

/// The leader's part.
pub async fn maintain(
    context: &Context,
    flags: &Flags,
    mut policies: Policies,
    certificates: &Certificates,
    mut progress: Progress,
    mut coverage: Coverage,
    mut guests: States,
) {
    drop(progress.wait_for(Option::is_some).await);
    let mut secrets = certificates.subscribe().await;
    let mut leases = Replicas::watch(context);
    let mut ledgers = Background::watch(context);
    let mut rbac = rbac_changes(context);
    let mut writer = StatusWriter {
        context,
        certificates,
        progress: progress.clone(),
        coverage: coverage.clone(),
        guests: guests.clone(),
        twins_by_default: flags.enforce_natively,
        replicas: Replicas::new(&context.identity),
        checker: flags.checker(context),
        background: Background::new(),
        notes: HashMap::new(),
    };
    writer.background.catch_up(&mut ledgers).await;
    let mut recheck = None;
    let mut review = Instant::now() + REVIEW;
    loop {
        let snapshot = policies.borrow_and_update().clone();
        progress.mark_unchanged();
        coverage.mark_unchanged();
        guests.mark_unchanged();
        if recheck.take_if(|due| *due <= Instant::now()).is_some() {
            writer.checker.forget();
        }
        if review <= Instant::now() {
            review = Instant::now() + REVIEW;
            for stored in &snapshot.stored {
                let note = writer.notes.get_mut(&stored.digest);
                note.filter(|it| !it.is_confirmed(stored))
                    .into_iter()
                    .for_each(|it| it.written = None);
            }
        }
        writer.replicas.advance(&snapshot);
        writer.replicas.remove_expired(context).await;
        let ours: Vec<_> = snapshot.stored.iter().filter(|stored| !stored.kind.scheduled).collect();
        let settled = writer.pass(ours.iter().copied()).await;
        let acts = ours
            .iter()
            .flat_map(|stored| &stored.compiled)
            .flat_map(|p| p.rules())
            .any(|rule| plan::is_background(rule.action()) || rule.name().is_empty());
        let next = if settled { review } else { Instant::now() + BRIEF };
        loop {
            tokio::select! {
                Ok(()) = policies.changed() => break,
                Ok(()) = progress.changed() => break,
                Ok(()) = coverage.changed() => break,
                Ok(()) = secrets.changed() => break,
                Ok(()) = guests.changed() => { sleep(GUESTS_DELAY).await; break }
                Some(change) = leases.next() => if writer.replicas.observe(change) { break },
                Some(change) = ledgers.next() => if writer.background.observe(change) { break },
                () = sleep_until(writer.background.expiry().unwrap_or(review)) => break,
                // The stream makes no request until it is first polled.
                Some(()) = rbac.next(), if acts => { recheck.get_or_insert(Instant::now() + RBAC_DELAY); }
                () = sleep_until(recheck.unwrap_or(next).min(next)) => break,
            }
        }
        sleep(Duration::from_millis(5)).await;
        while let Some(change) = leases.next().now_or_never().flatten() {
            writer.replicas.observe(change);
        }
    }
}

fn rbac_changes(context: &Context) -> stream::BoxStream<'static, ()> {
    let resources = [
        Resource::of::<Role>(),
        Resource::of::<RoleBinding>(),
        Resource::of::<ClusterRole>(),
        Resource::of::<ClusterRoleBinding>(),
    ];
    let watches = resources.map(|resource| context.client.query(&resource).metadata_only().watch());
    stream::select_all(watches)
        .filter_map(async |change| (!matches!(change, Change::Failed(_))).then_some(()))
        .boxed()
}

struct StatusWriter<'a> {
    context: &'a Context,
    certificates: &'a Certificates,
    progress: Progress,
    coverage: Coverage,
    guests: States,
    twins_by_default: bool,
    replicas: Replicas,
    checker: Checker<'a>,
    background: Background,
    /// By the policy's digest.
    notes: HashMap<u64, Note>,
}

struct Note {
    first_seen: Instant,
    /// The state that its status is known to say.
    written: Option<State>,
    /// Whether every replica has been seen to hold it. One that starts later lists it before it serves.
    loaded: bool,
    /// Whether a guest is still within its time to take it up.
    awaits_guests: bool,
    /// The copy of the policy whose status was found to say `written`.
    confirmed: Weak<Stored>,
}

impl Note {
    fn is_confirmed(&self, stored: &Arc<Stored>) -> bool {
        std::ptr::eq(self.confirmed.as_ptr(), &**stored)
    }
}

impl StatusWriter<'_> {
    /// Brings every status up to date. Returns whether nothing is left to wait for.
    async fn pass(&mut self, policies: impl Iterator<Item = &Arc<Stored>>) -> bool {
        let mut earlier = std::mem::take(&mut self.notes);
        let mut settled = true;
        for stored in policies {
            let mut note = earlier.remove(&stored.digest).unwrap_or_else(|| Note {
                first_seen: Instant::now(),
                written: None,
                loaded: stored.is_ready,
                awaits_guests: false,
                confirmed: Weak::new(),
            });
            match self.update(stored, &mut note).await {
                Ok(done) => settled &= done,
                Err(error) => {
                    settled = false;
                    // A failed `test` of the patch is a 422 that names no object.
                    let overtaken = matches!(error, Error::Status { code: 422, name: None, .. })
                        || error.code() == 409;
                    if !overtaken && !error.is_gone() {
                        tracing::warn!(policy = %stored.reference, %error, "cannot update a status");
                    }
                }
            }
            self.notes.insert(stored.digest, note);
        }
        settled
    }

    async fn update(&mut self, stored: &Arc<Stored>, note: &mut Note) -> Result<bool, Error> {
        let state = self.state(stored, note).await?;
        let done = state.waiting.is_none() && !note.awaits_guests;
        if note.written.as_ref() == Some(&state)
            || !done && note.written.is_none() && note.first_seen.elapsed() < BRIEF
        {
            return Ok(done);
        }
        let document = stored.document();
        let status = state.render(stored.kind.status, &document);
        // Right after a write of ours, the copy that we hold may not show it yet.
        let stale = note.written.is_some();
        note.confirmed = Weak::new();
        if stale
            || status.iter().any(|(field, value)| {
                document.get("status").and_then(|old| old.get(field)) != Some(value)
            })
        {
            self.write(stored, &document, status).await?;
        } else {
            note.confirmed = Arc::downgrade(stored);
        }
        note.written = Some(state);
        Ok(done)
    }

    async fn state(&mut self, stored: &Stored, note: &mut Note) -> Result<State, Error> {
        let policy = match &stored.compiled {
            Ok(policy) => policy,
            Err(invalid) => {
                return Ok(State {
                    lacking: vec![format!("it does not compile: {invalid}")],
                    twins: Some(Arc::default()),
                    ..State::default()
                });
            }
        };
        let mut state = State::default();
        for lack in self.checker.lacking(policy, Stage::Stored).await? {
            match lack.necessity {
                Necessity::Certain => state.lacking.push(lack.to_string()),
                Necessity::Presumed => state.problems.push(lack.to_string()),
                Necessity::Optional => {}
            }
        }
        state.lacking.extend(policy.fault().map(|it| format!("it does not compile: {it}")));
        state.without_webhook = !policy.settings().admission;
        if policy.kind().status == StatusShape::ConditionStatus {
            let describe = |(verb, it): (_, Resource)| {
                format!("{verb} {}/{}, Resource={}: ", it.group, it.version, it.plural)
            };
            let reported = |rule: &_| is_reported(&self.context.flags, policy, rule);
            state.unreadable = self
                .checker
                .unreadable(policy, reported)
                .await?
                .into_iter()
                .map(describe)
                .collect();
        }
        let abroad = guests::assess(
            (stored, policy),
            note.first_seen,
            self.guests.borrow().values(),
            &self.background,
        );
        let presence = policy.presence(&self.context.cluster);
        let is_at_home = presence != Presence::Absent;
        let progress = self.progress.borrow();
        let followed_at_home =
            progress.as_ref().is_some_and(|it| it.followed.contains(&stored.reference.uid));
        let followed = abroad.is_followed && (followed_at_home || !is_at_home);
        let held = stored.placement.filter(|_| !followed);
        state.placement = (policy.kind().webhooks == Webhooks::Shared)
            .then(|| held.unwrap_or(policy.settings().placement()));
        match progress.as_ref().filter(|registered| registered.policies.contains(&stored.digest)) {
            Some(registered) => {
                state.lacking.extend(registered.refused.get(&stored.digest).cloned());
                state.export = registered.exports.get(&stored.digest).cloned();
                state.unserved = state::unserved(policy, &registered.catalog);
                state
                    .unserved
                    .retain(|it| abroad.unserved.as_ref().is_none_or(|all| all.contains(it)));
            }
            None if !is_at_home => state.unserved = abroad.unserved.unwrap_or_default(),
            None => {
                let fault = progress.as_ref().and_then(|registered| registered.fault.clone());
                state.waiting =
                    Some(fault.unwrap_or_else(|| "waiting for the webhook configurations".into()));
            }
        }
        state.gaps = abroad.gaps;
        state
            .gaps
            .extend((!is_at_home && abroad.selected == 0).then(|| "it selects no cluster".into()));
        note.awaits_guests = abroad.is_converging;
        // A guest that joins takes no policy's readiness back.
        let is_new =
            !stored.is_ready && note.written.as_ref().is_none_or(|it| it.waiting.is_some());
        if abroad.is_converging && is_new {
            state.waiting.get_or_insert_with(|| "waiting for the guests".into());
        }
        state.twins = match is_at_home && policy.asks_for_twins(self.twins_by_default) {
            true => self.coverage.borrow().get(&stored.digest).cloned(),
            false => Some(Arc::default()),
        };
        // A twin of the last generation would still deny what this one admits.
        if state.twins.is_none() && !stored.is_ready {
            state.waiting.get_or_insert_with(|| "waiting for the native twins".into());
        }
        if presence == Presence::Whole {
            self.background.assess(policy, None, &mut state);
        }
        if !note.loaded {
            let lagging = self.replicas.lagging(stored.digest);
            note.loaded = lagging.is_none();
            state.waiting = state.waiting.or(lagging);
        }
        if !self.certificates.is_usable() {
            state.waiting = Some("waiting for a serving certificate".into());
        }
        Ok(state)
    }

    /// Replaces our fields, and only on the very object and generation that they were worked out for.
    async fn write(
        &self,
        stored: &Stored,
        document: &Value,
        status: serde_json::Map<String, Value>,
    ) -> Result<(), Error> {
        let mut whole =
            document.get("status").and_then(Value::as_object).cloned().unwrap_or_default();
        whole.extend(status);
        let operations = json!([
            { "op": "test", "path": "/metadata/uid", "value": object::uid(document) },
            { "op": "test", "path": "/metadata/generation", "value": stored.generation },
            { "op": "add", "path": "/status", "value": whole },
        ]);
        self.context.client.patch(&format!("{}/status", stored.path()), &operations).await.map(drop)
    }
}
