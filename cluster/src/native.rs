//! Follows Kubernetes' own admission policies that ask for reports, each together with its bindings.

use std::collections::BTreeMap;

use futures::{StreamExt, stream::BoxStream};
use policy_model::PolicyKind;
use serde_json::{Value, json};

use crate::{Context, Resource, object, watch::Change};

/// The field under which a policy in this stream carries its bindings.
pub(crate) const BINDINGS: &str = "bindings";

/// A kind that is not served, or that we may not list, has no policies.
pub(crate) fn watch(context: &Context, kind: &PolicyKind) -> BoxStream<'static, Change> {
    let catalog = context.discovery.current();
    let served = |plural: &str| {
        catalog.by_plural(kind.group, plural).map(|it: &Resource| context.client.query(it))
    };
    let queries = served(kind.plural).zip(served(&format!("{}bindings", kind.kind.to_lowercase())));
    let Some((policies, bindings)) = queries else {
        return futures::stream::iter([Change::Listed(String::new())]).boxed();
    };
    let policies =
        policies.labels("reports.kyverno.io/enabled=true").watch().map(|change| (0, change));
    let changes = futures::stream::select(policies, bindings.watch().map(|change| (1, change)));
    let mut joined = Joined::default();
    changes
        .flat_map(move |(side, change)| futures::stream::iter(joined.apply(side, change)))
        .boxed()
}

#[derive(Default)]
struct Joined {
    /// Policies and bindings by name, and whether they have been listed.
    sides: [(BTreeMap<String, Value>, bool); 2],
}

impl Joined {
    fn apply(&mut self, side: usize, change: Change) -> Vec<Change> {
        let Some((objects, listed)) = self.sides.get_mut(side) else { return Vec::new() };
        let touched = match change {
            Change::Applied(new) => {
                [objects.insert(object::name(&new).into(), new.clone()), Some(new)]
            }
            Change::Deleted(old) => [objects.remove(object::name(&old)), None],
            Change::Failed(error) if error.code() != 403 => return Vec::new(),
            Change::Listed(_) | Change::Failed(_) => {
                *listed = true;
                let all = self.sides.iter().all(|(_, listed)| *listed);
                return all.then(|| Change::Listed(String::new())).into_iter().collect();
            }
        };
        let name =
            |it| object::text(it, if side == 0 { "/metadata/name" } else { "/spec/policyName" });
        touched.iter().flatten().map(|it| self.current(name(it))).collect()
    }

    fn current(&self, name: &str) -> Change {
        let [(policies, _), (bindings, _)] = &self.sides;
        let Some(Value::Object(mut policy)) = policies.get(name).cloned() else {
            return Change::Deleted(json!({ "metadata": { "name": name } }));
        };
        let own = bindings.values().filter(|it| object::text(it, "/spec/policyName") == name);
        policy.insert(BINDINGS.into(), own.cloned().collect());
        Change::Applied(policy.into())
    }
}
