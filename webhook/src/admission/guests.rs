//! Who answers each guest's reviews.

use std::{
    collections::HashMap,
    sync::{Arc, PoisonError, RwLock},
    time::Duration,
};

use cluster::{Context, Task, guests::Guests};
use futures::future::join_all;
use tokio::time::timeout;

use super::Admission;
use crate::{
    callers::{Callers, GuestCallers},
    intake::Intake,
};

/// How long a new replica waits for guests to have its tokens, before it takes calls.
const FIRST_TOKENS: Duration = Duration::from_secs(3);

pub struct Guest {
    pub admission: Arc<Admission>,
    pub callers: Arc<GuestCallers>,
    pub intake: Intake,
    context: Arc<Context>,
    _tokens: Task,
}

pub struct Desks {
    home: Arc<Admission>,
    callers: Arc<Callers>,
    by_name: RwLock<HashMap<Arc<str>, Arc<Guest>>>,
}

impl Desks {
    /// Follows the guests from now on.
    pub async fn start(
        home: Arc<Admission>,
        callers: Arc<Callers>,
        mut guests: Guests,
    ) -> Arc<Self> {
        let desks = Arc::new(Self { home, callers, by_name: RwLock::default() });
        desks.update(&mut guests);
        let own = desks.clone();
        desks.home.context.tasks.spawn("the guests' admission", async move {
            while guests.changed().await.is_ok() {
                own.update(&mut guests);
            }
        });
        let all = desks.all();
        drop(timeout(FIRST_TOKENS, join_all(all.iter().map(|it| it.callers.signed()))).await);
        desks
    }

    pub fn get(&self, name: &str) -> Option<Arc<Guest>> {
        self.by_name.read().unwrap_or_else(PoisonError::into_inner).get(name).cloned()
    }

    /// Ends the work that follows the answers.
    pub async fn finish(&self) {
        let guests = self.all();
        let admissions = guests.iter().map(|it| &it.admission).chain([&self.home]);
        join_all(admissions.map(|it| it.finish())).await;
    }

    fn all(&self) -> Vec<Arc<Guest>> {
        self.by_name.read().unwrap_or_else(PoisonError::into_inner).values().cloned().collect()
    }

    fn update(&self, guests: &mut Guests) {
        let fleet = guests.borrow_and_update().clone();
        let current = fleet.into_iter().filter_map(|(name, context)| {
            let guest = match self.get(&name) {
                Some(old) if Arc::ptr_eq(&old.context, &context) => old,
                old => Arc::new(self.guest(context, old.as_deref())?),
            };
            Some((name, guest))
        });
        let current = current.collect();
        *self.by_name.write().unwrap_or_else(PoisonError::into_inner) = current;
    }

    fn guest(&self, context: Arc<Context>, old: Option<&Guest>) -> Option<Guest> {
        let uid = &context.guest.as_ref()?.secret_uid;
        let kept = old.map(|it| it.callers.clone()).filter(|it| it.is_for(uid));
        let callers = kept.unwrap_or_else(|| self.callers.of_guest(uid).into());
        let tokens = {
            let callers = callers.clone();
            let context = context.clone();
            let keys = self.callers.subscribe();
            async move { callers.maintain(&context, keys).await }
        };
        Some(Guest {
            admission: self.home.for_guest(&context).into(),
            callers,
            intake: Intake::of_guest(),
            _tokens: context.tasks.scoped("a guest's tokens", tokens),
            context,
        })
    }
}
