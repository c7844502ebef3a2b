//! The order in which a cluster mutates: webhook by webhook, and some of them twice.

use crate::{Action, Candidate, Policy, api::Placement};

/// The webhook of a policy that mutates, as far as the policy alone tells it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Turn {
    Shared { fail_closed: bool },
    Own(String),
    Cel { family: &'static str, fails_open: bool, own: Option<String> },
}

impl Turn {
    pub fn of(policy: &Policy) -> Option<Self> {
        let settings = policy.settings();
        policy.rules().iter().find(|rule| rule.action() == Action::Mutate)?;
        Some(match (policy.kind().family, settings.placement()) {
            ("", Placement::Own) => Self::Own(policy.key()),
            ("", _) => Self::Shared { fail_closed: settings.fail_closed },
            (family, _) => {
                let has_own = settings.own_webhook || !settings.match_conditions.is_empty();
                Self::Cel {
                    family,
                    fails_open: !settings.fail_closed,
                    own: has_own.then(|| policy.key()),
                }
            }
        })
    }
}

/// Calls each webhook, and once more those that ask for it if another has changed the object since.
/// `call` gets the webhook's rules and whether this is its second call, and says if it changed the object.
pub(crate) fn invoke<'a>(
    rules: &[Candidate<'a>],
    mut call: impl FnMut(&[Candidate<'a>], bool) -> bool,
) {
    let same = |a: &Candidate, b: &Candidate| {
        std::ptr::eq(a.policy, b.policy) || Turn::of(a.policy) == Turn::of(b.policy)
    };
    let webhooks: Vec<_> = rules.chunk_by(same).collect();
    let (mut changes, mut seen) = (0, Vec::new());
    for webhook in &webhooks {
        changes += usize::from(call(webhook, false));
        seen.push(changes);
    }
    for (webhook, seen) in webhooks.iter().zip(seen) {
        if changes > seen && webhook.iter().all(|it| it.policy.settings().reinvoked) {
            changes += usize::from(call(webhook, true));
        }
    }
}
