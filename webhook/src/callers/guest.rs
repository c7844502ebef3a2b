//! Tells a guest's API server from everyone else, other guests included.
//!
//! Its tokens follow from a key of its own. They end guest by guest, so that one which is slow to
//! take new ones keeps nobody's old ones valid.

use std::time::Duration;

use cluster::{Backoff, Context};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use super::{
    Caller, Callers, PERIOD,
    keys::Keys,
    rotation::{self, GRACE},
};

pub struct GuestCallers {
    secret_uid: String,
    keys: watch::Sender<Keys>,
    /// Whether its configurations have tokens that this replica takes.
    is_signed: watch::Sender<bool>,
}

impl Callers {
    pub fn of_guest(&self, secret_uid: &str) -> GuestCallers {
        let keys = self.keys.borrow().for_guest(secret_uid, self.since_round);
        let is_signed = watch::Sender::default();
        GuestCallers { secret_uid: secret_uid.into(), keys: watch::Sender::new(keys), is_signed }
    }
}

impl GuestCallers {
    pub fn is_for(&self, secret_uid: &str) -> bool {
        self.secret_uid == secret_uid
    }

    pub fn of_request(&self, token: Option<&str>, path: &str) -> Caller {
        let is_known = token.is_some() && self.keys.borrow().has_issued(token, path, 0);
        if is_known { Caller::ApiServer } else { Caller::Unknown }
    }

    pub async fn signed(&self) {
        drop(self.is_signed.subscribe().wait_for(|it| *it).await);
    }

    /// Gives the guest each round's tokens and then ends the earlier ones, for ever.
    pub async fn maintain(&self, guest: &Context, mut shared: watch::Receiver<Keys>) {
        loop {
            let oldest = self.keys.borrow().oldest;
            let keys = shared.borrow_and_update().for_guest(&self.secret_uid, oldest);
            self.keys.send_replace(keys.clone());
            // The leader writes the new tokens at once, and is left to do so first.
            let wait = if *self.is_signed.borrow() { GRACE / 5 } else { Duration::ZERO };
            sleep(wait).await;
            let signing = async {
                let mut backoff = Backoff::default();
                while rotation::sign_stored(guest, &keys).await.is_err() {
                    backoff.wait().await;
                }
                self.is_signed.send_replace(true);
                sleep(GRACE).await;
            };
            drop(timeout(PERIOD, signing).await);
            self.keys.send_modify(|it| it.oldest = it.epoch);
            drop(shared.wait_for(|it| it.round != keys.epoch).await);
        }
    }
}
