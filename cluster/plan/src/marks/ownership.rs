//! The marks on a generated object: Kyverno's labels, and one annotation for what they cannot hold.

use policy_model::{Generated, Lifecycle, ObjectRef, document::map_mut, object};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    objects::ids::{RuleId, identity},
    storage::ledger::RuleRecord,
};

/// The label that every generated object has.
pub const POLICY_NAME: &str = "generate.kyverno.io/policy-name";
pub(super) const ANNOTATION: &str = "kanon.io/generated";
pub(super) const SEAL_ANNOTATION: &str = "kanon.io/seal";
const PREFIX: &str = "generate.kyverno.io/";
const FORMAT: u32 = 1;

/// The annotation's content. Fields may be added; none may change its meaning within a format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ownership {
    format: u32,
    #[serde(flatten)]
    pub rule: RuleId,
    pub trigger: ObjectRef,
    /// The object itself, so that a copy under another name is not taken for it.
    pub(crate) object: ObjectRef,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<ObjectRef>,
    /// It was made because its trigger was deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outlives_trigger: bool,
    /// It existed before the rule took it over, and so is never deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub preexisting: bool,
    /// An edit dropped it from a rule that leaves its objects behind, and so it is never deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub orphaned: bool,
    /// The rule's shape, if removing the rule would leave this object behind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) shape: Option<String>,
    /// The [epoch](RuleRecord::epoch) in which it was last written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) epoch: Option<String>,
    /// Of what the rule rendered, which shows when a field has been taken out of it.
    digest: String,
}

/// What a rule's text and its ledger say of the life of its objects.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terms {
    pub lifecycle: Lifecycle,
    pub(super) epoch: Option<u64>,
}

impl Terms {
    pub fn new(lifecycle: Lifecycle, record: &RuleRecord) -> Self {
        Self { lifecycle, epoch: number(&record.epoch) }
    }
}

/// A digest that is stored in hexadecimal.
pub(super) fn number(digest: &Option<String>) -> Option<u64> {
    digest.as_ref().map(|it| u64::from_str_radix(it, 16).unwrap_or_default())
}

impl Ownership {
    /// What the object's annotation says, if that is about this object and of a known format.
    pub(crate) fn of(stored: &Value) -> Option<Self> {
        let read: Self = serde_json::from_str(object::annotation(stored, ANNOTATION)?).ok()?;
        let is_its = identity(&read.object) == identity(&ObjectRef::of(stored));
        (read.format == FORMAT && is_its).then_some(read)
    }

    /// The same, for content that stays as it was rendered before.
    pub(crate) fn with_digest_of(self, other: &Self) -> Self {
        Self { digest: other.digest.clone(), ..self }
    }

    pub(crate) fn has_epoch(&self) -> bool {
        self.epoch.is_some()
    }

    pub(crate) fn is_of_epoch(&self, terms: Terms) -> bool {
        number(&self.epoch) == terms.epoch
    }

    pub(crate) fn has_digest_of(&self, other: &Self) -> bool {
        self.digest == other.digest
    }

    /// Whether Kyverno's labels say that this policy made the object. The rule and the trigger's
    /// UID may have changed since.
    pub(crate) fn is_named_by_labels(&self, stored: &Value) -> bool {
        label(stored, "policy-name") == label_value(&self.rule.policy.name)
            && ["", &self.rule.policy.namespace].contains(&label(stored, "policy-namespace"))
    }

    /// Writes this into the object's annotation.
    pub(crate) fn stamp(&self, object: &mut Value) {
        if let Some(Value::Object(map)) =
            map_mut(object, "metadata").and_then(|it| map_mut(it, "annotations"))
        {
            map.insert(ANNOTATION.into(), json!(self).to_string().into());
        }
    }
}

/// One of Kyverno's labels, such as `rule-name`; empty if the object lacks it.
pub fn label<'o>(object: &'o Value, name: &str) -> &'o str {
    object::label(object, &format!("{PREFIX}{name}")).unwrap_or_default()
}

/// A rendered object with its labels, and what to [`Ownership::stamp`] it with.
pub(crate) fn marked(
    Generated { mut object, source }: Generated,
    (rule, Terms { lifecycle, epoch }): (&RuleId, Terms),
    trigger: &ObjectRef,
    outlives_trigger: bool,
) -> (Value, Ownership) {
    // Kubernetes fills in the rules of an aggregated ClusterRole, whatever it is given.
    if let Some(fields) = object.as_object_mut()
        && fields.get("aggregationRule").is_some_and(Value::is_object)
    {
        fields.remove("rules");
    }
    // Drop the marks and the seal that came along from a clone's source, or from a trigger whose
    // annotations the rule copies.
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        annotations.retain(|name, _| ![ANNOTATION, SEAL_ANNOTATION].contains(&name.as_str()));
    }
    let stays = lifecycle.synchronize && !lifecycle.deletes_with_rule(source.as_ref());
    let ownership = Ownership {
        format: FORMAT,
        rule: rule.clone(),
        trigger: trigger.clone(),
        object: ObjectRef { uid: String::new(), ..ObjectRef::of(&object) },
        source: source.clone(),
        outlives_trigger,
        preexisting: false,
        orphaned: false,
        epoch: epoch.map(|it| format!("{it:016x}")),
        shape: stays.then(|| format!("{:016x}", lifecycle.shape)),
        digest: format!("{:016x}", object::digest(outline(&object).to_string())),
    };
    add_labels(&mut object, rule, trigger, source.as_ref());
    (object, ownership)
}

/// Gives a generated object Kyverno's labels. `source` is what it is a clone of.
pub fn add_labels(
    object: &mut Value,
    rule: &RuleId,
    trigger: &ObjectRef,
    source: Option<&ObjectRef>,
) {
    let mut labels = vec![
        ("policy-name".to_owned(), label_value(&rule.policy.name)),
        ("policy-namespace".to_owned(), rule.policy.namespace.clone()),
        ("rule-name".to_owned(), label_value(&rule.rule)),
    ];
    // A policy without named rules also names its trigger, as Kyverno's do.
    labels.extend(
        rule.rule.is_empty().then(|| ("trigger-name".to_owned(), label_value(&trigger.name))),
    );
    for (role, reference) in
        [("trigger", trigger)].into_iter().chain(source.map(|it| ("source", it)))
    {
        let gvk = reference.gvk();
        let parts = [
            ("group", &gvk.group),
            ("version", &gvk.version),
            ("kind", &gvk.kind),
            ("namespace", &reference.namespace),
            ("uid", &reference.uid),
        ];
        labels.extend(parts.map(|(part, value)| (format!("{role}-{part}"), label_value(value))));
    }
    if let Some(Value::Object(map)) =
        map_mut(object, "metadata").and_then(|it| map_mut(it, "labels"))
    {
        map.extend(
            labels.into_iter().map(|(name, value)| (format!("{PREFIX}{name}"), value.into())),
        );
        // A rule may name another manager; a clone must not pass for its source's.
        if source.is_some() || !map.contains_key("app.kubernetes.io/managed-by") {
            map.insert("app.kubernetes.io/managed-by".into(), "kyverno".into());
        }
    }
}

/// As much of a name as a label's value can hold.
pub fn label_value(name: &str) -> String {
    let valid =
        name.chars().map(|c| if c.is_ascii_alphanumeric() || "-_.".contains(c) { c } else { '-' });
    valid.take(63).collect::<String>().trim_matches(|c: char| !c.is_ascii_alphanumeric()).into()
}

/// What goes into the digest. Whoever may read metadata must not be able to guess a Secret's
/// values from it, and changed values show without it.
fn outline(object: &Value) -> Value {
    let mut outline = object.clone();
    if object::text(object, "/kind") == "Secret" {
        for pointer in ["/data", "/stringData", "/metadata/annotations"] {
            outline
                .pointer_mut(pointer)
                .and_then(Value::as_object_mut)
                .into_iter()
                .flatten()
                .for_each(|(_, it)| *it = Value::Null);
        }
    }
    outline
}
