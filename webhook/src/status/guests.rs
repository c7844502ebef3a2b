//! What a policy's status says of the guests in which it is to apply.

use std::time::Duration;

use cluster::Stored;
use policy_model::{Policy, Presence};
use tokio::time::Instant;

use super::{
    background::Background,
    state::{State, unserved},
};
use crate::guests;

/// How long a guest may take over a policy before the status goes on without it, and names it.
const PATIENCE: Duration = Duration::from_secs(3);
const MOST_NAMED: usize = 10;

pub struct Abroad {
    /// The guests in which it is to apply.
    pub selected: usize,
    /// Each guest in which it is not in force, with the reason.
    pub gaps: Vec<String>,
    /// Whether a healthy one has yet to take it up.
    pub is_converging: bool,
    /// Whether all healthy ones call its new webhook, if it is moving.
    pub is_followed: bool,
    /// The kinds that none of them serves, if any has been asked.
    pub unserved: Option<Vec<String>>,
}

pub fn assess<'a>(
    (stored, policy): (&Stored, &Policy),
    first_seen: Instant,
    guests: impl Iterator<Item = &'a guests::State>,
    background: &Background,
) -> Abroad {
    let mut abroad = Abroad {
        selected: 0,
        gaps: Vec::new(),
        is_converging: false,
        is_followed: true,
        unserved: None,
    };
    for guest in guests {
        let presence = policy.presence(&guest.cluster);
        if presence == Presence::Absent {
            continue;
        }
        abroad.selected += 1;
        let name = guest.cluster.name();
        let mut state = State { lacking: guest.fault().into_iter().collect(), ..State::default() };
        let progress = guest.progress.borrow();
        let registered = progress.as_ref().filter(|it| it.policies.contains(&stored.digest));
        abroad.is_followed &= !state.lacking.is_empty()
            || registered.is_some_and(|it| it.followed.contains(&stored.reference.uid));
        match registered {
            Some(registered) if abroad.unserved.as_ref().is_none_or(|it| !it.is_empty()) => {
                let absent = unserved(policy, &registered.catalog);
                abroad
                    .unserved
                    .get_or_insert_with(|| absent.clone())
                    .retain(|it| absent.contains(it));
            }
            Some(_) => {}
            None => state.waiting = Some("waiting for its webhook configurations".into()),
        }
        state.lacking.extend(guest.lacking.get(&stored.digest).cloned());
        if presence == Presence::Whole {
            background.assess(policy, Some(name), &mut state);
        }
        let is_young = first_seen.max(guest.since).elapsed() < PATIENCE;
        let late = state.waiting.take_if(|_| !is_young);
        let cause = state.lacking.into_iter().chain(late).chain(state.problems).next();
        abroad.is_converging |= cause.is_none() && state.waiting.is_some();
        abroad.gaps.extend(cause.map(|it| format!("not in force in the cluster {name}: {it}")));
    }
    if let Some(more @ 1..) = abroad.gaps.len().checked_sub(MOST_NAMED) {
        abroad.gaps.truncate(MOST_NAMED);
        abroad
            .gaps
            .push(format!("nor in {more} more: see `kanon clusters` and `kanon doctor --guest`"));
    }
    abroad
}
