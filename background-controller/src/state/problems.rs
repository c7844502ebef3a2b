//! Keeps each ledger saying which of its policy's work keeps failing, for the policy's status.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use cluster::{Error, Resource};
use plan::{Failure, FailureKind, PolicyId, RuleId, Unit};
use tokio::{sync::Notify, time::sleep};

use super::ledger::Ledgers;

/// Changes gather for this long.
const PAUSE: Duration = Duration::from_secs(1);
/// A new leader finds most problems again in this time, and so takes none back that it is about to tell.
const SETTLING: Duration = Duration::from_secs(10);
const LONGEST_MESSAGE: usize = 500;

#[derive(Default)]
pub struct Problems {
    of_units: Mutex<HashMap<Arc<Unit>, Failure>>,
    /// The kinds of which a rule has more triggers than are followed, with the words for it.
    left_out: Mutex<LeftOut>,
    changed: Notify,
}

type LeftOut = BTreeMap<(RuleId, String), String>;

impl Problems {
    fn lock(&self) -> MutexGuard<'_, HashMap<Arc<Unit>, Failure>> {
        self.of_units.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn left_out(&self) -> MutexGuard<'_, LeftOut> {
        self.left_out.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes why a rule does not see every trigger of a kind, or that it does.
    pub fn set_left_out(&self, rule: &RuleId, triggers: &Resource, cause: Option<&Error>) {
        let key = (rule.clone(), triggers.to_string());
        let told = cause.map(|cause| format!("some {triggers} trigger nothing: {cause}"));
        let earlier = match told.clone() {
            Some(told) => self.left_out().insert(key, told),
            None => self.left_out().remove(&key),
        };
        if earlier != told {
            self.changed.notify_one();
        }
    }

    /// Returns whether that is news.
    pub fn set(&self, unit: &Arc<Unit>, failure: Option<&Failure>) -> bool {
        let failure = failure.map(|Failure { nature, message }| {
            nature.because(message.split_at(message.floor_char_boundary(LONGEST_MESSAGE)).0)
        });
        let earlier = match failure.clone() {
            Some(failure) => self.lock().insert(unit.clone(), failure),
            None => self.lock().remove(unit),
        };
        if earlier != failure {
            self.changed.notify_one();
        }
        earlier != failure
    }

    /// Forgets the problems of rules that have been edited, and returns their units.
    pub fn take(&self, is_edited: impl Fn(&RuleId) -> bool) -> Vec<Arc<Unit>> {
        self.left_out().retain(|(rule, _), _| !is_edited(rule));
        self.lock().extract_if(|unit, _| is_edited(&unit.rule)).map(|(unit, _)| unit).collect()
    }

    /// For each policy: the worst problem, how many there are, and whether it is a permission.
    fn summaries(&self) -> HashMap<PolicyId, (String, bool)> {
        let all = self.lock();
        let mut worst = HashMap::<_, (_, usize)>::new();
        for (unit, failure) in all.iter() {
            let problem = (failure.nature, &unit.rule.rule, &unit.trigger, &failure.message);
            let (told, count) = worst.entry(&unit.rule.policy).or_insert((problem, 0));
            *told = problem.max(*told);
            *count += 1;
        }
        let summary = |((nature, rule, trigger, message), count): ((_, &String, _, _), usize)| {
            let rule = if rule.is_empty() { String::new() } else { format!("rule {rule}, ") };
            let more = if count > 1 { format!(" (and {} more)", count - 1) } else { String::new() };
            (format!("{rule}for {trigger}: {message}{more}"), nature == FailureKind::Forbidden)
        };
        let left_out = self.left_out();
        let left_out =
            left_out.iter().map(|((rule, _), told)| (rule.policy.clone(), (told.clone(), false)));
        left_out
            .chain(worst.into_iter().map(|(policy, worst)| (policy.clone(), summary(worst))))
            .collect()
    }
}

pub async fn publish(problems: &Problems, ledgers: &Ledgers) {
    let settled = sleep(SETTLING);
    tokio::pin!(settled);
    let mut is_settled = false;
    loop {
        tokio::select! {
            () = problems.changed.notified() => sleep(PAUSE).await,
            () = &mut settled, if !is_settled => is_settled = true,
        }
        let mut summaries = problems.summaries();
        for ledger in ledgers.all().await {
            let summary = summaries.remove(&ledger.policy);
            if summary.is_none() && !is_settled {
                continue;
            }
            let written = ledgers.amend(&ledger.policy, |ledger| {
                (ledger.problem, ledger.forbidden) = match summary {
                    Some((text, true)) => (None, Some(text)),
                    other => (other.map(|(text, _)| text), None),
                };
            });
            if let Err(error) = written.await {
                tracing::warn!(policy = ledger.policy.name, %error, "cannot note a problem; retrying");
                problems.changed.notify_one();
            }
        }
    }
}
