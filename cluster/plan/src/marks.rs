//! The marks on a generated object: Kyverno's labels, and one annotation for what they cannot hold.

use policy_model::{Generated, Lifecycle, ObjectRef, document::map_mut, object};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Key, RuleId, RuleRecord, Standing, identity, key, seal, version};

/// The label that every generated object has.
pub const POLICY_NAME: &str = "generate.kyverno.io/policy-name";
pub(crate) const ANNOTATION: &str = "kanon.io/generated";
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
    shape: Option<String>,
    /// The [epoch](RuleRecord::epoch) in which it was last written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    epoch: Option<String>,
    /// Of what the rule rendered, which shows when a field has been taken out of it.
    digest: String,
}

/// What a rule's text and its ledger say of the life of its objects.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terms {
    pub lifecycle: Lifecycle,
    epoch: Option<u64>,
}

impl Terms {
    pub fn new(lifecycle: Lifecycle, record: &RuleRecord) -> Self {
        Self { lifecycle, epoch: number(&record.epoch) }
    }
}

fn number(digest: &Option<String>) -> Option<u64> {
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
    pub(crate) fn is_heir(&self, stored: &Value) -> bool {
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

/// What is remembered of a generated object: names and versions, never content.
#[derive(Clone, Debug, Default)]
pub struct Held {
    pub object: ObjectRef,
    /// The [`key`] of what it is a clone of.
    pub source: Option<u64>,
    pub preexisting: bool,
    pub outlives_trigger: bool,
    pub orphaned: bool,
    pub(crate) shape: Option<u64>,
    epoch: Option<u64>,
    is_inherited: bool,
    pub standing: Standing,
    /// The latest resourceVersion that was seen; 0 if it was seen deleted.
    pub seen: u64,
    /// The resourceVersion at which it was last found or made right; 0 if never by this process.
    pub verified: u64,
}

impl Held {
    pub fn new(ownership: &Ownership, standing: Standing, stored: &Value) -> Self {
        Self {
            object: ObjectRef::of(stored),
            source: ownership.source.as_ref().map(key),
            preexisting: ownership.preexisting,
            outlives_trigger: ownership.outlives_trigger,
            orphaned: ownership.orphaned,
            shape: number(&ownership.shape),
            epoch: number(&ownership.epoch),
            is_inherited: false,
            standing,
            seen: version(stored),
            verified: 0,
        }
    }

    /// One that has only Kyverno's labels.
    pub fn inherited(stored: &Value) -> Self {
        let source = (!label(stored, "source-kind").is_empty()).then_some(0);
        Self {
            object: ObjectRef::of(stored),
            source,
            is_inherited: true,
            seen: version(stored),
            ..Self::default()
        }
    }

    /// The same, known to be right.
    pub fn verified(self) -> Self {
        Self { verified: self.seen, ..self }
    }

    /// Whether it is or has been a user's own, and so is never deleted.
    pub(crate) fn is_loose(&self, terms: Terms) -> bool {
        self.preexisting || self.orphaned || self.epoch != terms.epoch && !self.is_inherited
    }

    /// Whether an edit that leaves objects behind has come since its marks were written. Such an
    /// edit counts as removing its rule, as that was before or after.
    pub(crate) fn predates_edit(&self, terms: Terms) -> bool {
        match self.shape {
            Some(shape) => shape != terms.lifecycle.shape,
            None => !terms.lifecycle.deletes_with_rule(self.source.is_some()),
        }
    }

    /// Whether this is known from a seal, and the other is what somebody has since made of its marks.
    pub fn outranks(&self, other: &Self) -> bool {
        self.standing == Standing::Sealed
            && other.standing != Standing::Sealed
            && self.object.uid == other.object.uid
    }

    /// Whether it goes when its rule does.
    pub fn goes_with(&self, record: &RuleRecord) -> bool {
        !self.is_loose(Terms::new(Lifecycle::default(), record))
            && if self.source.is_some() { record.deletes_clones } else { record.deletes_data }
    }

    pub fn is_lost(&self) -> bool {
        self.seen == 0
    }

    pub fn is_verified(&self) -> bool {
        !self.is_lost() && self.seen <= self.verified
    }

    /// Whether somebody has changed or deleted it since it was right.
    pub fn is_tampered(&self) -> bool {
        self.verified != 0 && !self.is_verified() && !self.orphaned
    }
}

/// Whose an object says that it is.
pub enum Claim {
    Ours(Box<Ownership>, Standing),
    /// It has only Kyverno's labels.
    Inherited(Heritage),
    /// A user's own, a user's copy, or one of a later format.
    Foreign,
}

/// Stands for the policy, rule and trigger that Kyverno's labels name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Heritage(u64);

impl Heritage {
    pub fn new(rule: &RuleId, trigger_uid: &str) -> Self {
        Self::of_labels([&label_value(&rule.policy.name), &label_value(&rule.rule), trigger_uid])
    }

    fn of_labels(values: [&str; 3]) -> Self {
        Self(object::digest(values.join("/")))
    }
}

impl Claim {
    pub fn of(stored: &Value, key: &Key) -> Self {
        if object::annotation(stored, ANNOTATION).is_some() {
            let ours = |it| Self::Ours(Box::new(it), key.standing(stored));
            return Ownership::of(stored).map_or(Self::Foreign, ours);
        }
        object::label(stored, POLICY_NAME).map_or(Self::Foreign, |policy| {
            let labels = [policy, label(stored, "rule-name"), label(stored, "trigger-uid")];
            Self::Inherited(Heritage::of_labels(labels))
        })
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
    // Those of a clone's source, or of a trigger whose annotations the rule copies.
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        annotations.retain(|name, _| ![ANNOTATION, seal::ANNOTATION].contains(&name.as_str()));
    }
    let stays = lifecycle.synchronize && !lifecycle.deletes_with_rule(source.is_some());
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
        [("trigger", trigger)].into_iter().chain(source.iter().map(|it| ("source", it)))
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
        map_mut(&mut object, "metadata").and_then(|it| map_mut(it, "labels"))
    {
        map.extend(
            labels.into_iter().map(|(name, value)| (format!("{PREFIX}{name}"), value.into())),
        );
        // A rule may name another manager; a clone must not pass for its source's.
        if source.is_some() || !map.contains_key("app.kubernetes.io/managed-by") {
            map.insert("app.kubernetes.io/managed-by".into(), "kyverno".into());
        }
    }

    (object, ownership)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_is_read_and_a_copy_is_not_ours() {
        let annotation = r#"{"format":1,"policy":{"kind":"ClusterPolicy","name":"p"},"rule":"r","digest":"0",
            "trigger":{"apiVersion":"v1","kind":"Namespace","name":"a","uid":"u"},
            "object":{"apiVersion":"v1","kind":"ConfigMap","namespace":"a","name":"made"}}"#;
        let stored = |name, annotations| {
            let labels = json!({ POLICY_NAME: "p", "generate.kyverno.io/rule-name": "r", "generate.kyverno.io/trigger-uid": "u" });
            let metadata = json!({ "namespace": "a", "name": name, "labels": labels, "annotations": annotations });
            Claim::of(
                &json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata }),
                &Key::default(),
            )
        };
        let Claim::Ours(ownership, _) = stored("made", json!({ ANNOTATION: annotation })) else {
            panic!("not read")
        };
        assert_eq!(
            (ownership.rule.to_string(), ownership.trigger.name.as_str()),
            ("p/r".into(), "a")
        );
        assert!(matches!(stored("copy", json!({ ANNOTATION: annotation })), Claim::Foreign));
        assert!(
            matches!(stored("made", json!({})), Claim::Inherited(it) if it == Heritage::new(&ownership.rule, "u"))
        );
    }
}
