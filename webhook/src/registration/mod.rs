//! Keeps the webhook configurations as the policies need them.

mod desired;
mod entry;
mod layout;
mod moves;
mod native;
mod reserved;
mod rules;
mod tenants;
mod trials;
mod ttl;
mod versions;
mod writer;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use cluster::{Catalog, Context, Policies, guests::Access};
use futures::{FutureExt, StreamExt, stream};
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

pub use self::trials::{Trial, try_conditions};
use self::{
    desired::{GuestPlan, Plan},
    layout::Member,
    moves::Moves,
    native::{Exports, Natives},
    trials::Trials,
    writer::Writer,
};
use crate::{
    callers::Keys, certificates::Certificates, configurations, flags::Flags, route::Phase,
};

/// The API server reads its webhook configurations through a watch of its own, a moment after they are written.
const SETTLE: Duration = Duration::from_millis(100);
/// How long an authority stays trusted after it has left the Secrets, for replicas that are slow to reload.
const LINGER: Duration = Duration::from_secs(60);
/// How often a guest's configurations are planned when nothing changes.
const GUEST_AT_REST: Duration = Duration::from_secs(600);

/// What the API server has been told.
#[derive(Debug, Default, PartialEq)]
pub struct Registered {
    /// The digests of the policies that the configurations were made for.
    pub policies: HashSet<u64>,
    /// The `kyverno.io` policies whose match conditions the API server refuses, with its reason.
    pub refused: HashMap<u64, String>,
    /// The UIDs of the moving policies whose new webhook every API server calls by now.
    pub followed: HashSet<String>,
    /// How it went for the policies that ask for a native one.
    pub exports: Exports,
    /// The kinds that were served then.
    pub catalog: Arc<Catalog>,
    /// Why later changes could not be written.
    pub fault: Option<String>,
}

/// The latest [`Registered`]; `None` until this leader has tried once.
pub type Progress = watch::Receiver<Option<Registered>>;

/// The leader's part. `published` gets the authorities that the stored configurations trust, each as PEM.
pub async fn maintain(
    context: &Context,
    flags: &Flags,
    mut policies: Policies,
    certificates: &Certificates,
    mut keys: watch::Receiver<Keys>,
    registered: watch::Sender<Option<Registered>>,
    published: watch::Sender<Vec<String>>,
) {
    let mut secrets = certificates.subscribe().await;
    let mut catalogs = context.discovery.subscribe();
    let mut settings = context.settings.clone();
    let watches = [Phase::Mutate, Phase::Validate].map(|phase| {
        context
            .client
            .watch_resource(&configurations::resource(phase), "")
            .labels(&configurations::ours(context))
            .changes()
    });
    let mut stored = stream::select_all(watches);
    let mut writer = Writer::new(context);
    let mut natives = context.guest.is_none().then(|| Natives::new(context, flags));
    let mut exported = natives.as_ref().map_or(stream::pending().boxed(), Natives::watch);
    let mut users =
        context.guest.as_ref().map_or(watch::channel(String::new()).1, |it| it.user.clone());
    let mut entries = context
        .guest
        .as_ref()
        .map_or(stream::empty().boxed(), |_| context.home.sources.global_context_namespaces());
    let mut read_by_entries = entries.next().await.unwrap_or_default();
    let mut authorities = BTreeMap::new();
    let mut trials = Trials::default();
    let mut moves = Moves::default();
    loop {
        keys.mark_unchanged();
        let snapshot = policies.borrow_and_update().clone();
        let catalog = catalogs.borrow_and_update().clone();
        let current = settings.borrow_and_update().clone();
        let trusted = with_recent(&mut authorities, secrets.borrow_and_update().trusted());
        let user = users.borrow_and_update().clone();
        let guest = guest_plan(context, flags, &user, certificates);
        let is_waiting = guest.is_err() || authorities.values().any(Option::is_some);
        let mut wait = if is_waiting || context.guest.is_none() { LINGER } else { GUEST_AT_REST };
        if let Err(fault) = guest {
            tell(&registered, Err(fault));
        } else if !trusted.is_empty() && !catalog.resources.is_empty() {
            let retry = trials.run(context, snapshot.set.policies()).await;
            let offloaded =
                natives.as_mut().map(|it| it.plan(&snapshot, &catalog)).unwrap_or_default();
            moves.advance(&snapshot);
            let members = snapshot.stored.iter().filter_map(|stored| {
                let policy =
                    stored.compiled.as_deref().ok().filter(|it| it.settings().admission)?;
                Some(Member {
                    policy,
                    placement: moves.placement(&snapshot, policy),
                    forwards: trials.of(policy) == Some(&Trial::Accepted),
                    offloaded: offloaded.contains(&stored.digest),
                })
            });
            let members: Vec<_> = members.collect();
            let bundle = trusted.concat();
            let shared = keys.borrow_and_update().clone();
            let signer = match &context.guest {
                Some(guest) => shared.for_guest(&guest.secret_uid, shared.round),
                None => shared,
            };
            let reserved = context
                .guest
                .as_ref()
                .map(|_| reserved::namespaces(&snapshot, &read_by_entries, &context.namespace));
            let plan = Plan {
                reserved: &reserved.unwrap_or_default(),
                keys: &signer,
                flags,
                namespace: &context.namespace,
                settings: &current.webhooks,
                catalog: &catalog,
                bundle: &bundle,
                moves: &moves,
                last_resort: false,
                guest: guest.ok().flatten(),
            };
            let mut pass = writer.write(plan.configurations(&members)).await;
            if pass.refused {
                pass =
                    writer.write(Plan { last_resort: true, ..plan }.configurations(&members)).await;
            }
            if pass.fault.is_none() {
                moves.written();
            }
            if pass.wrote {
                sleep(SETTLE).await;
            }
            let (exports, again) = match natives.as_mut().filter(|_| pass.fault.is_none()) {
                Some(natives) => natives.write().await,
                None => Default::default(),
            };
            wait = [pass.again, again, retry, moves.again()]
                .into_iter()
                .flatten()
                .min()
                .unwrap_or(wait);
            if pass.fault.is_none() && published.send_replace(trusted.clone()) != trusted {
                // For those who wait until every guest trusts a new authority.
                registered.send_modify(|_| {});
            }
            let placed =
                snapshot.stored.iter().filter(|it| !moves.is_queued(&snapshot, &it.reference.uid));
            let written = Registered {
                policies: placed.map(|stored| stored.digest).collect(),
                refused: trials.refusals(&snapshot),
                followed: moves.followed(),
                exports,
                catalog,
                fault: None,
            };
            tell(&registered, pass.fault.map_or(Ok(written), Err));
        }
        tokio::select! {
            Ok(()) = policies.changed() => {}
            Ok(()) = catalogs.changed() => {}
            Ok(()) = settings.changed() => {}
            Ok(()) = secrets.changed() => {}
            Ok(()) = keys.changed() => {}
            Some(change) = stored.next() => writer.observe(change),
            Ok(()) = users.changed() => {}
            Some(names) = entries.next() => read_by_entries = names,
            Some(change) = exported.next() => if let Some(it) = &mut natives { it.observe(change) },
            () = sleep(wait) => {}
        }
        // A guest could otherwise have its configurations planned without end.
        if context.guest.is_some() {
            sleep(SETTLE).await;
        }
        while let Some(change) = stored.next().now_or_never().flatten() {
            writer.observe(change);
        }
    }
}

/// Wakes the readers only for news, since each guest's has every policy's status looked at.
fn tell(registered: &watch::Sender<Option<Registered>>, outcome: Result<Registered, String>) {
    registered.send_if_modified(|old| match outcome {
        Ok(new) => old.replace(new) != *old,
        Err(fault) => old.get_or_insert_default().fault.replace(fault.clone()) != Some(fault),
    });
}

/// `None` at home. An error is why a guest's calls would fail, so that it is not told to make any.
fn guest_plan<'a>(
    context: &'a Context,
    flags: &'a Flags,
    user: &'a str,
    certificates: &Certificates,
) -> Result<Option<GuestPlan<'a>>, String> {
    let Some(guest) = &context.guest else { return Ok(None) };
    match guest.webhook_address.as_deref().unwrap_or(&flags.server_ip) {
        "" => Err(format!("its Secret needs the annotation {}", Access::WEBHOOK_ADDRESS)),
        address if !certificates.covers(address) => {
            Err(format!("the webhook's certificate is not valid for {address}"))
        }
        address => {
            let name = context.cluster.name();
            Ok(Some(GuestPlan { name, address, user, has_ttls: guest.has_ttls }))
        }
    }
}

/// The current authorities, and those that were current a moment ago, which `known` holds with when they left.
fn with_recent(known: &mut BTreeMap<String, Option<Instant>>, current: Vec<String>) -> Vec<String> {
    known.retain(|pem, left| {
        current.contains(pem) || left.get_or_insert_with(Instant::now).elapsed() < LINGER
    });
    known.extend(current.into_iter().map(|pem| (pem, None)));
    known.keys().cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_news_wakes_the_readers() {
        let (registered, mut progress) = watch::channel(None);
        let written = |digest| Ok(Registered { policies: [digest].into(), ..Default::default() });
        let fault = || Err("refused".into());
        let woken =
            [written(1), written(1), fault(), fault(), written(1), written(2)].map(|outcome| {
                tell(&registered, outcome);
                progress.borrow_and_update().has_changed()
            });
        assert_eq!(woken, [true, false, true, false, true, true]);
    }
}
