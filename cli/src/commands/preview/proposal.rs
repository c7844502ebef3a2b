//! The policies as they are installed, and as they would be.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, LazyLock},
};

use anyhow::{Context, Result, bail, ensure};
use cluster::object;
use plan::{PolicyId, RuleId};
use policy_model::{
    Candidate, Cluster, Exception, Gvk, NoLookups, ObjectRef, Policy, PolicyKind, PolicySet,
    TENANT_EXCEPTIONS, api, ttl,
};
use serde_json::Value;

use super::Options;
use crate::{
    input::{
        document::Document,
        files,
        load::{self, Policies},
        remote::Remote,
    },
    output::{findings::Location, note},
    world::installation::Installation,
};

pub struct Proposal {
    pub before: PolicySet,
    pub after: PolicySet,
    /// Those that are new, edited or removed, or whose exceptions are.
    changed: BTreeSet<PolicyId>,
    /// Where the files have each policy, by its key.
    pub locations: BTreeMap<String, Location>,
}

/// By group, kind, namespace and name.
type Documents = BTreeMap<[String; 4], Value>;

fn key(reference: &ObjectRef) -> [String; 4] {
    plan::identity(reference).map(String::from)
}

impl Proposal {
    pub fn new(options: &Options, installation: &Installation) -> Result<Self> {
        let stored = installation.policies.iter().chain(&installation.exceptions);
        let before: Documents = stored.map(|it| (key(&ObjectRef::of(it)), it.clone())).collect();
        let mut after = before.clone();
        for name in &options.delete {
            after.remove(named(&before, name)?);
        }
        let mut files = Policies::default();
        files.add(files::read_all(&Remote::new(None, None, None).resolve(&options.policies)?)?)?;
        ensure!(
            options.policies.is_empty() || !files.documents.is_empty(),
            "no policy in {}",
            options.policies.join(", ")
        );
        files.left_out(&installation.cluster.identity).for_each(note);
        let located = |it: &Arc<Policy>| Some((it.key(), files.origin(it.reference())?.location()));
        let locations = files.policies.iter().filter_map(located).collect();
        let mut proposed = Vec::new();
        for (mut reference, Document { mut value, origin }) in files.documents {
            ensure!(
                PolicyKind::of(PolicyKind::NATIVE, &value).is_none(),
                "{origin}: {reference} is the API server's to enforce; try `kanon apply --cluster`"
            );
            if load::is_exception(&value) {
                crate::world::kinds::Kinds::default().default_namespace(&mut value);
                reference = ObjectRef::of(&value);
            }
            apply_defaults(&mut value);
            let installed = before.get(&key(&reference));
            if installed.is_some_and(|installed| is_same(&value, installed)) {
                continue;
            }
            // A file may be an edited copy of the stored object, and must not pass for that.
            if let Some(Value::Object(metadata)) = value.get_mut("metadata") {
                metadata.remove("generation");
                // Keep the installed object's creation time, because a TTL counts from that.
                let created = installed.and_then(|it| it.pointer("/metadata/creationTimestamp"));
                metadata.insert("creationTimestamp".into(), created.cloned().unwrap_or_default());
            }
            let refused = || format!("{origin}: the change to {reference} would be refused");
            if load::is_exception(&value) {
                let exception =
                    Exception::compile_under(&value, installation.exception_namespace());
                proposed.push((exception.with_context(refused)?, origin));
            } else {
                policy_model::review(&value, installed, &NoLookups).with_context(refused)?;
            }
            after.insert(key(&reference), value);
        }

        let differs = |key: &&[String; 4]| before.get(*key) != after.get(*key);
        let mut changed: BTreeSet<_> = (before.keys().chain(after.keys()).filter(differs).cloned())
            .map(|[_, kind, namespace, name]| PolicyId { kind, namespace, name })
            .collect();
        let before = compile(&before, installation);
        let after = compile(&after, installation);
        for (exception, origin) in proposed {
            load::warn_if_idle(&origin, &after.standing(&exception));
        }
        let excepted = |set: &PolicySet| -> BTreeSet<_> {
            set.rules().map(|it| (RuleId::from(&it), it.exception_keys())).collect()
        };
        changed.extend(
            excepted(&before)
                .symmetric_difference(&excepted(&after))
                .map(|(id, _)| id.policy.clone()),
        );
        Ok(Self { before, after, changed, locations })
    }

    pub fn is_changed(&self, rule: &Candidate<'_>) -> bool {
        self.changed.contains(&rule.policy.reference().into())
    }

    /// The rules of changed policies in `before` or `after`.
    pub fn changed_rules<'s>(&'s self, set: &'s PolicySet) -> impl Iterator<Item = Candidate<'s>> {
        set.rules().filter(|rule| self.is_changed(rule))
    }
}

/// What does not compile has no effect in a cluster either.
fn compile(documents: &Documents, installation: &Installation) -> PolicySet {
    let configured = installation.exception_namespace();
    let exceptions =
        documents.values().filter_map(|it| Exception::compile_under(it, configured).ok());
    let exceptions =
        exceptions.filter(|it| !it.is_expired() && it.counts_in(&installation.cluster.identity));
    let mut policies: Vec<_> = documents
        .values()
        .filter_map(|it| installation.applying(Policy::compile_stored(it).ok()?))
        .collect();
    policies.sort_by_key(|policy| (policy.kind(), policy.key()));
    PolicySet::as_in_cluster(
        policies.into_iter().map(Arc::new).collect(),
        &exceptions.map(Arc::new).collect::<Vec<_>>(),
    )
}

fn named<'d>(documents: &'d Documents, name: &str) -> Result<&'d [String; 4]> {
    let full = |[_, kind, namespace, name]: &[String; 4]| {
        format!("{kind}/{namespace}/{name}").replace("//", "/")
    };
    let fits = |key: &&[String; 4]| {
        format!("/{}", full(key)).to_lowercase().ends_with(&format!("/{}", name.to_lowercase()))
    };
    match documents.keys().filter(fits).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        [] => bail!("no installed policy or exception is named {name}"),
        ref several => bail!(
            "{name} may be {}",
            several.iter().map(|it| full(it)).collect::<Vec<_>>().join(" or ")
        ),
    }
}

/// Whether applying a document would leave the installed one as it is.
fn is_same(document: &Value, installed: &Value) -> bool {
    let marks = |it| {
        let annotations =
            ["pod-policies.kyverno.io/autogen-controllers", TENANT_EXCEPTIONS, Cluster::SELECTOR];
        (annotations.map(|key| object::annotation(it, key)), object::label(it, ttl::LABEL))
    };
    installed.get("spec") == document.get("spec") && marks(document) == marks(installed)
}

/// Completes the `spec` as the API server would, since the controllers see only that form.
fn apply_defaults(document: &mut Value) {
    static CRDS: LazyLock<Vec<Value>> = LazyLock::new(|| api::crd::all().into_iter().collect());
    let Gvk { group, kind, .. } = Gvk::of(document);
    let defines = |crd: &&Value| {
        object::text(crd, "/spec/group") == group && object::text(crd, "/spec/names/kind") == kind
    };
    let schema = CRDS
        .iter()
        .find(defines)
        .and_then(|it| it.pointer("/spec/versions/0/schema/openAPIV3Schema/properties/spec"));
    if let Some((spec, schema)) = document.get_mut("spec").zip(schema) {
        fill_defaults(spec, schema);
    }
}

fn fill_defaults(value: &mut Value, schema: &Value) {
    match (value, schema.get("properties"), schema.get("items")) {
        (Value::Object(fields), Some(Value::Object(properties)), _) => {
            for (name, schema) in properties {
                if let Some(default) = schema.get("default") {
                    fields.entry(name).or_insert_with(|| default.clone());
                }
                fields.get_mut(name).into_iter().for_each(|it| fill_defaults(it, schema));
            }
        }
        (Value::Array(items), _, Some(schema)) => {
            items.iter_mut().for_each(|it| fill_defaults(it, schema))
        }
        _ => {}
    }
}
