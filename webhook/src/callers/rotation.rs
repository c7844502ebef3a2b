//! Replaces the tokens. Any replica may, so that none stays valid for want of a leader.
//!
//! An API server that cannot call a webhook quotes its URL to the requester. So a token is replaced
//! whenever a call may have failed, in three steps: a new epoch, its tokens in the configurations,
//! and, once every API server has read those, the end of the earlier epochs.

use std::time::Duration;

use cluster::{Context, Error, Found, object};
use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::api::PostParams;
use serde_json::Value;
use tokio::time::sleep;

use super::keys::{self, Keys, UNSIGNED};
use crate::{configurations, route::Phase};

pub const SECRET: &str = "kanon-webhook-callers";
/// The time that the API servers' watches are given.
pub const GRACE: Duration = Duration::from_secs(5);

/// Changes the stored keys, or `known` if the Secret has lost them.
pub async fn edit(
    context: &Context,
    known: &Keys,
    change: impl Fn(&mut Keys),
) -> Result<Keys, Error> {
    let secrets = context.client.api::<Secret>(&context.namespace);
    let stored = secrets.get(SECRET).await.found()?;
    let mut keys = stored.as_ref().and_then(Keys::read).unwrap_or_else(|| known.clone());
    change(&mut keys);
    let mut secret = stored.clone().unwrap_or_default();
    secret.metadata.name = Some(SECRET.into());
    keys.write(&mut secret);
    match stored {
        Some(stored) if stored == secret => {}
        Some(_) => drop(secrets.replace(SECRET, &PostParams::default(), &secret).await?),
        None => drop(secrets.create(&PostParams::default(), &secret).await?),
    }
    Ok(keys)
}

pub fn advance(keys: &mut Keys) {
    keys.epoch = keys.epoch.saturating_add(1);
    advance_guests(keys);
}

pub fn advance_guests(keys: &mut Keys) {
    keys.round = keys.round.saturating_add(1);
}

pub fn unsign(keys: &mut Keys) {
    keys.epoch = UNSIGNED;
    keys.oldest = UNSIGNED;
    advance_guests(keys);
}

/// What the stored configurations hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Paths {
    Absent,
    /// They are Kyverno's, or those of a webhook that hands out no tokens.
    Unsigned,
    Signed,
}

pub async fn stored_paths(context: &Context) -> Result<Paths, Error> {
    let path = configurations::resource(Phase::Validate).path("", configurations::FOR_POLICIES);
    let stored = context.client.find(&path).await?.unwrap_or_default();
    Ok(match object::items(&stored, "/webhooks").first() {
        None => Paths::Absent,
        Some(webhook) if keys::is_unsigned(webhook) => Paths::Unsigned,
        Some(_) => Paths::Signed,
    })
}

/// Puts the current tokens into the stored configurations. Returns whether one lacked them.
pub async fn sign_stored(context: &Context, keys: &Keys) -> Result<bool, Error> {
    let mut wrote = false;
    for resource in [Phase::Validate, Phase::Mutate].map(configurations::resource) {
        let mut stored =
            context.client.query(&resource).labels(&configurations::ours(context)).list();
        while let Some(mut configuration) = stored.try_next().await? {
            let webhooks = configuration.get_mut("webhooks").and_then(Value::as_array_mut);
            let signed = webhooks.into_iter().flatten().map(|it| keys.sign(it));
            if signed.filter(|changed| *changed).count() > 0 {
                let path = resource.path("", object::name(&configuration));
                context.client.replace(&path, &configuration).await?;
                wrote = true;
            }
        }
    }
    Ok(wrote)
}

/// Ends the epochs before that of `keys`, once no configuration has had their tokens for a while.
pub async fn retire(context: &Context, keys: &Keys) -> Result<(), Error> {
    // The leader writes the new tokens at once, and is left to do so first.
    sleep(GRACE / 5).await;
    sign_stored(context, keys).await?;
    sleep(GRACE).await;
    if sign_stored(context, keys).await? {
        return Err(Error::Withheld("another controller puts old tokens back".into()));
    }
    // Another replica may have found the paths unsigned meanwhile.
    let end = |stored: &mut Keys| stored.oldest = stored.oldest.max(keys.epoch).min(stored.epoch);
    edit(context, keys, end).await.map(drop)
}
