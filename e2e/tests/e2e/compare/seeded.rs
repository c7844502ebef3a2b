//! One change in each of 300 library policies. A change counts if the engine judges one of the
//! policy's own test resources differently after it. `compare` is not given those resources.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use e2e::*;
use expr::Moment;
use policy_model::{
    Config, LookupError, Lookups, NoLookups, Operation, PolicySet, Request, Rounds, Sequence,
    Verdict,
};
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};
use rayon::prelude::*;

use super::changes::{Change, Changer};
use crate::lint::{kanon, library_policies};

const CHANGES: usize = 300;

/// The objects in the test folders beside a policy.
struct Resources(Vec<Value>);

impl Resources {
    fn beside(policy: &Path) -> Self {
        let files = walkdir::WalkDir::new(policy.parent().unwrap()).sort_by_file_name();
        let texts = files.into_iter().flatten().filter_map(|it| read(it.path()).ok());
        let mut objects: Vec<_> = texts.filter_map(|it| documents(&it).ok()).flatten().collect();
        objects.retain(|it| {
            !text(it, "/apiVersion").contains("kyverno.io")
                && !text(it, "/metadata/name").is_empty()
        });
        for object in &mut objects {
            let kind = text(object, "/kind");
            let is_namespaced = !(kind.starts_with("Cluster")
                || matches!(kind, "Namespace" | "Node" | "PersistentVolume" | "StorageClass"));
            if is_namespaced && text(object, "/metadata/namespace").is_empty() {
                object["metadata"]["namespace"] = "default".into();
            }
        }
        Self(objects)
    }

    /// Each is created, is deleted, and takes the place of the one before it.
    fn requests(&self) -> Vec<Request> {
        let mut all = Vec::new();
        for (index, object) in self.0.iter().enumerate() {
            let create =
                Request { user_info: Some(Default::default()), ..Request::create(object.clone()) };
            let old_object = object.clone().into();
            all.push(Request {
                operation: Operation::Delete,
                object: Value::Null,
                old_object,
                ..create.clone()
            });
            if let Some(mut old) =
                self.0[..index].last().filter(|it| it["kind"] == object["kind"]).cloned()
            {
                for field in ["name", "namespace"] {
                    if let Some(value) = object["metadata"].get(field) {
                        old["metadata"][field] = value.clone();
                    }
                }
                all.push(Request {
                    operation: Operation::Update,
                    old_object: old.into(),
                    ..create.clone()
                });
            }
            all.push(create);
        }
        all
    }

    fn find(&self, kind: &str, name: &str) -> Option<Arc<Value>> {
        self.0
            .iter()
            .find(|it| it["kind"] == kind && it["metadata"]["name"] == name)
            .cloned()
            .map(Arc::new)
    }
}

impl Lookups for Resources {
    fn namespace(&self, name: &str) -> Result<Arc<Value>, LookupError> {
        Ok(self
            .find("Namespace", name)
            .unwrap_or_else(|| json!({"metadata": {"name": name}}).into()))
    }

    fn config_map(&self, _: &str, name: &str) -> Result<Arc<Value>, LookupError> {
        self.find("ConfigMap", name).ok_or(LookupError::Unavailable("a ConfigMap"))
    }
}

/// Whether it is denied, whether it is flagged, and what it is mutated to. `None` if a look-up may
/// have failed for want of a cluster.
type Judgement = Option<(bool, bool, Option<Value>)>;

/// `None` if the policy is invalid.
fn judge(policy: &Value, resources: &Resources, moment: &Moment) -> Option<Vec<Judgement>> {
    let policy = policy_model::review(policy, None, &NoLookups).ok()?.policy;
    let set = PolicySet::as_in_cluster(vec![policy.into()], &[]);
    let config = Config::default();
    let judge = |request: &Request| {
        let candidates = set.select_for(Rounds::Both, request);
        let decision = moment
            .replay(|| Sequence::new(resources, &config).admit(Rounds::Both, request, &candidates));
        let mut outcomes = decision.mutations.iter().chain(&decision.validations);
        if outcomes.any(|it| it.verdict == Verdict::Error && it.rule.needs().outside) {
            return None;
        }
        let flagged = decision.validations.iter().filter(|it| !it.enforced).any(|it| {
            it.verdict == Verdict::Fail
                || (it.verdict == Verdict::Error && it.policy.settings().fail_closed)
        });
        let mutated = decision.object.filter(|it| !decision.denied && *it != request.object);
        Some((decision.denied, flagged, mutated))
    };
    Some(resources.requests().iter().map(judge).collect())
}

/// A change of a sort that is picked first, so that the plentiful sorts do not crowd out the others.
fn alter(file: &Path, changer: &Changer, random: &mut StdRng) -> Option<(Change, Value, Value)> {
    let [policy] = documents(&read(file).ok()?).ok()?.try_into().ok()?;
    let resources = Resources::beside(file);
    let moment = Moment::foreseeable();
    let before = judge(&policy, &resources, &moment)?;
    let mut changes = changer.changes(&policy["spec"], "/spec");
    changes.shuffle(random);
    let mut sorts: Vec<_> = changes.iter().map(|it| it.sort).collect();
    sorts.sort();
    sorts.dedup();
    sorts.shuffle(random);
    changes.sort_by_key(|change| sorts.iter().position(|it| *it == change.sort));
    changes.into_iter().find_map(|change| {
        let mut changed = policy.clone();
        *changed.pointer_mut(&change.pointer)? = change.value.clone();
        let after = judge(&changed, &resources, &moment)?;
        let has_witness = before
            .iter()
            .zip(&after)
            .any(|(old, new)| old.is_some() && new.is_some() && old != new);
        has_witness.then(|| (change, policy.clone(), changed))
    })
}

#[test]
#[ignore = "needs the public suites in ../shared"]
fn compare_finds_a_change_of_meaning() -> Result<()> {
    let seed = std::env::var("KANON_SEED").map_or(Ok(1), |it| it.parse())?;
    let random = &mut StdRng::seed_from_u64(seed);
    let changer = Changer::new()?;
    let mut files = library_policies()?;
    files.shuffle(random);
    let altered = files.iter().filter_map(|file| Some((file, alter(file, &changer, random)?)));
    let altered: Vec<_> = altered.take(CHANGES).collect();
    assert_eq!(altered.len(), CHANGES);

    let found = altered.par_iter().map(|(file, (change, old, new))| {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("old.json"), old.to_string())?;
        std::fs::write(folder.path().join("new.json"), new.to_string())?;
        let (code, printed) = kanon(folder.path(), &["compare", "old.json", "new.json"])?;
        let is_found = printed.starts_with("# OLD");
        ensure!(code == i32::from(is_found), "{}: compare failed", file.display());
        if !is_found {
            let was = old.pointer(&change.pointer).context("no such field")?;
            println!(
                "missed: {}: {}: {was} became {}",
                file.display(),
                change.pointer,
                change.value
            );
        }
        Ok((change.sort, old["apiVersion"] == "kyverno.io/v1", is_found))
    });
    let found = found.collect::<Result<Vec<_>>>()?;
    let mut counts = BTreeMap::<_, [usize; 2]>::new();
    for (sort, _, is_found) in &found {
        let [hits, all] = counts.entry(sort).or_default();
        (*hits, *all) = (*hits + usize::from(*is_found), *all + 1);
    }
    let hits = found.iter().filter(|it| it.2).count();
    let of_cel_kinds = found.iter().filter(|it| !it.1).count();
    println!("found {hits} of {CHANGES}, of which {of_cel_kinds} are in the CEL kinds: {counts:?}");
    assert_eq!(counts.len(), 7);
    assert!(of_cel_kinds > 0);
    assert!(hits * 100 >= CHANGES * 95);
    Ok(())
}
