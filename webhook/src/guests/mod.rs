//! The leader's part for guests: their webhook configurations, their health and their records.

mod health;
pub mod removal;
mod rights;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use cluster::{
    AllPolicies, Context,
    guests::{self, Guests},
    metrics,
};
use policy_model::Cluster;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use crate::{
    callers::Keys,
    certificates::Certificates,
    flags::Flags,
    registration::{self, Progress},
};

/// How long a guest may hold a new certificate back. The other clusters soon stop trusting the old one.
const PATIENCE: Duration = Duration::from_secs(20);

/// How far each guest is, by its name.
pub type States = watch::Receiver<BTreeMap<String, State>>;

pub struct State {
    pub cluster: Arc<Cluster>,
    /// When this leader took it up.
    pub since: Instant,
    pub progress: Progress,
    /// By its digest, a kind or permission without which a policy cannot work there.
    pub lacking: HashMap<u64, String>,
    /// Since when and why it does not answer.
    outage: Option<(Instant, String)>,
    /// The authorities that its configurations trust.
    trusted: watch::Receiver<Vec<String>>,
}

impl State {
    /// Why it is not healthy.
    pub fn fault(&self) -> Option<String> {
        let unwritten = || self.progress.borrow().as_ref()?.fault.clone();
        self.outage
            .as_ref()
            .map(|(_, cause)| cause.clone())
            .or_else(unwritten)
            .map(health::shortened)
    }
}

/// What the work for every guest shares.
#[derive(Clone)]
pub struct Fleet {
    pub flags: Arc<Flags>,
    pub policies: AllPolicies,
    pub certificates: Arc<Certificates>,
    pub keys: watch::Receiver<Keys>,
    pub states: watch::Sender<BTreeMap<String, State>>,
}

/// A guest's place in the states, until its work is dropped.
struct Entry {
    states: watch::Sender<BTreeMap<String, State>>,
    name: String,
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.states.send_modify(|states| _ = states.remove(&self.name));
    }
}

impl Fleet {
    pub fn expose(&self) {
        let states = self.states.subscribe();
        metrics::gauge("kyverno_cluster_up", "Whether a guest is healthy", move |out| {
            for (name, state) in states.borrow().iter() {
                out(state.fault().is_none().into(), &[("cluster", name)]);
            }
        });
    }

    pub async fn maintain(&self, term: &Context, guests: Guests) {
        guests::serve(term, guests, |guest| self.clone().keep(guest)).await;
    }

    async fn keep(self, guest: Context) {
        let (registered, progress) = watch::channel(None);
        let (publish, trusted) = watch::channel(Vec::new());
        let entry = Entry { states: self.states.clone(), name: guest.cluster.name().into() };
        let state = State {
            cluster: guest.cluster.clone(),
            since: Instant::now(),
            progress: progress.clone(),
            lacking: HashMap::new(),
            outage: None,
            trusted,
        };
        self.states.send_modify(|states| _ = states.insert(entry.name.clone(), state));
        let policies = self.policies.of(&guest.cluster);
        tokio::join!(
            registration::maintain(
                &guest,
                &self.flags,
                policies.clone(),
                &self.certificates,
                self.keys.clone(),
                registered,
                publish
            ),
            health::follow(&guest, &entry, progress),
            rights::follow(&guest, &entry, policies),
        );
    }
}

/// Passes on those of home's authorities that the guests trust too, or have had their time to.
pub async fn agree_on_trust(
    mut states: States,
    mut at_home: watch::Receiver<Vec<String>>,
    everywhere: watch::Sender<Vec<String>>,
) {
    let mut offered = Vec::new();
    let mut due = Instant::now();
    loop {
        let mut authorities = at_home.borrow_and_update().clone();
        if authorities.iter().any(|it| !offered.contains(it)) {
            due = Instant::now() + PATIENCE;
        }
        offered.clone_from(&authorities);
        let is_patient = Instant::now() < due;
        for State { outage, trusted, .. } in states.borrow_and_update().values() {
            let trusted = trusted.borrow();
            let is_away = outage.as_ref().is_some_and(|(since, _)| since.elapsed() > PATIENCE);
            let is_awaited = is_patient && !is_away && !trusted.is_empty();
            authorities.retain(|it| !is_awaited || trusted.contains(it));
        }
        everywhere.send_replace(authorities);
        tokio::select! {
            Ok(()) = at_home.changed() => {}
            Ok(()) = states.changed() => {}
            () = sleep_until(due), if is_patient => {}
            else => return,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_guest_that_answers_but_takes_no_new_authority_is_awaited_only_so_long() {
        let state = State {
            cluster: Arc::default(),
            since: Instant::now(),
            progress: watch::channel(None).1,
            outage: None,
            lacking: Default::default(),
            trusted: watch::channel(vec!["old".into()]).1,
        };
        let (_states, states) = watch::channel(BTreeMap::from([("stuck".into(), state)]));
        let (_at_home, at_home) = watch::channel(vec!["old".into(), "new".into()]);
        let (everywhere, mut agreed) = watch::channel(Vec::new());
        let start = Instant::now();
        tokio::spawn(agree_on_trust(states, at_home, everywhere));
        let both = tokio::time::timeout(PATIENCE * 2, agreed.wait_for(|it| it.len() == 2));
        assert!(both.await.is_ok());
        assert_eq!(start.elapsed(), PATIENCE);
    }
}
