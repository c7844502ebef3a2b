//! Works out the twins that should exist. A policy is converted again only when it has changed.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use cluster::{Catalog, Settings, Snapshot, Stored, object};
use policy_model::{Candidate, Draft, Exclusions, Policy, Surroundings, Twin, Writes};
use serde_json::json;

use crate::{
    flags::{Flags, NOT_BOOTSTRAP},
    native::Served,
    route::fails_closed,
};

/// The bytes of text that all twins may take, and their drafts again.
const ROOM: usize = 8 << 20;
/// So many of the namespaces that a twin leaves out are named in the status.
const NAMESPACES_SHOWN: usize = 5;

/// The rules of a policy that asks for twins.
pub struct PolicyPlan {
    pub digest: u64,
    /// Each by its name, with why it has no twin otherwise.
    pub rules: Vec<(String, Result<Wanted, String>)>,
}

/// The twin of one rule.
pub struct Wanted {
    /// A list of each policy and its binding, as text.
    pub objects: String,
    pub digest: u64,
    /// The name that each of those pairs has.
    pub names: Vec<String>,
    pub remark: String,
}

pub struct Planner<'a> {
    flags: &'a Flags,
    namespace: &'a str,
    /// What the plans were made from.
    basis: Option<(u64, Arc<Catalog>, Arc<Settings>)>,
    /// By the digest of a policy, and that of its exceptions and of the kinds that it matches.
    drafts: HashMap<(u64, u64), Vec<Draft>>,
    /// By the policy's digest.
    writes: HashMap<u64, Option<Writes>>,
    plans: Vec<PolicyPlan>,
}

impl<'a> Planner<'a> {
    pub fn new(flags: &'a Flags, namespace: &'a str) -> Self {
        let drafts = HashMap::new();
        Self { flags, namespace, basis: None, drafts, writes: HashMap::new(), plans: Vec::new() }
    }

    pub fn plans(&self) -> &[PolicyPlan] {
        &self.plans
    }

    pub fn is_outdated(
        &self,
        snapshot: &Snapshot,
        catalog: &Arc<Catalog>,
        settings: &Arc<Settings>,
    ) -> bool {
        let is_current = self.basis.as_ref().is_some_and(|basis| {
            basis.0 == snapshot.digest
                && Arc::ptr_eq(&basis.1, catalog)
                && Arc::ptr_eq(&basis.2, settings)
        });
        !is_current && (!self.plans.is_empty() || self.asking(snapshot).next().is_some())
    }

    fn asking<'s>(
        &self,
        snapshot: &'s Snapshot,
    ) -> impl Iterator<Item = (&'s Stored, &'s Policy)> + use<'s> {
        let by_default = self.flags.enforce_natively;
        compiled(snapshot).filter(move |(_, policy)| policy.asks_for_twins(by_default))
    }

    pub fn update(
        &mut self,
        snapshot: &Snapshot,
        catalog: &Arc<Catalog>,
        settings: &Arc<Settings>,
    ) {
        self.basis = Some((snapshot.digest, catalog.clone(), settings.clone()));
        let mut earlier = std::mem::take(&mut self.drafts);
        let mut known = std::mem::take(&mut self.writes);
        self.writes.extend(compiled(snapshot).map(|(stored, policy)| {
            let writes = known.remove(&stored.digest);
            (stored.digest, writes.unwrap_or_else(|| Writes::of(policy, || stored.document())))
        }));
        let writes = snapshot.stored.iter().filter_map(|it| self.writes.get(&it.digest)?.as_ref());
        let lookups = Served(catalog);
        let around = Surroundings {
            writes: &writes.collect::<Vec<_>>(),
            exclusions: &self.exclusions(settings),
            lookups: &lookups,
        };
        let mut rules: HashMap<_, Vec<Candidate>> = HashMap::new();
        for rule in snapshot.set.rules() {
            rules.entry(rule.policy.reference()).or_default().push(rule);
        }
        let mut room = ROOM;
        let mut room_for_drafts = ROOM;
        self.plans.clear();
        for (stored, policy) in self.asking(snapshot) {
            let rules = rules.get(policy.reference()).map_or(&[][..], Vec::as_slice);
            let named: BTreeSet<_> =
                rules.iter().flat_map(Candidate::exceptions).map(|it| it.reference()).collect();
            let exceptions =
                || snapshot.exceptions.iter().filter(|it| named.contains(&it.reference));
            let kinds = policy.rules().iter().flat_map(|it| it.interests()).map(|it| &it.kinds);
            let served =
                kinds.flat_map(|it| catalog.select(it)).map(|it| object::digest(it.path("", "")));
            let others = exceptions().map(|it| it.digest).chain(served).fold(0, u64::wrapping_add);
            let key = (stored.digest, others);
            let drafts = earlier.remove(&key).unwrap_or_else(|| {
                let exceptions: Vec<_> = exceptions().map(|it| it.outline()).collect();
                let fails_closed = fails_closed(policy, self.flags);
                Draft::all(policy, stored.document(), &exceptions, fails_closed, &lookups)
            });
            let plan = |draft: &Draft| {
                let twin = draft.finish(rules, &around).map_err(|it| it.to_string());
                (draft.rule.clone(), twin.and_then(|twin| Wanted::within(&twin, &mut room)))
            };
            self.plans.push(PolicyPlan {
                digest: stored.digest,
                rules: drafts.iter().map(plan).collect(),
            });
            if let Some(left) = room_for_drafts.checked_sub(drafts.iter().map(Draft::weight).sum())
            {
                room_for_drafts = left;
                self.drafts.insert(key, drafts);
            }
        }
    }

    fn exclusions(&self, settings: &Settings) -> Exclusions {
        let mut exclusions = settings.exclusions();
        // Whatever the settings say, a twin must not keep Kanon from being started again.
        exclusions.namespaces.push(self.namespace.into());
        exclusions
            .conditions
            .extend(self.flags.exclude_bootstrap_resources.then(|| NOT_BOOTSTRAP.into()));
        exclusions
    }
}

fn compiled(snapshot: &Snapshot) -> impl Iterator<Item = (&Stored, &Policy)> {
    snapshot.stored.iter().filter_map(|stored| Some((&**stored, stored.compiled.as_deref().ok()?)))
}

impl Wanted {
    fn within(twin: &Twin, room: &mut usize) -> Result<Self, String> {
        let objects = json!(twin.objects).to_string();
        *room = room
            .checked_sub(objects.len())
            .ok_or_else(|| format!("all twins together may take at most {} MiB", ROOM >> 20))?;
        let shown: Vec<_> =
            twin.left_out.iter().take(NAMESPACES_SHOWN).map(String::as_str).collect();
        let remark = match twin.left_out.len() {
            0 => String::new(),
            count => format!(
                "not in namespaces whose own exceptions or mutations bear on it: {}{}",
                shown.join(", "),
                if count > shown.len() {
                    format!(" and {} more", count - shown.len())
                } else {
                    String::new()
                },
            ),
        };
        let names = twin.objects.iter().step_by(2).map(|it| object::name(it).to_owned()).collect();
        Ok(Self { digest: object::digest(&objects), objects, names, remark })
    }
}
