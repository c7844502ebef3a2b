//! The seal on an object's marks, which shows that Kanon wrote them, and on this very object.

use aws_lc_rs::{constant_time::verify_slices_are_equal, hmac};
use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use policy_model::{document::overlay, object};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::ownership::{ANNOTATION, Ownership, SEAL_ANNOTATION};
use crate::objects::{content, created, ids::version, kinds, write::Write};

/// How far an object's creation time may be from when it was sent, in seconds.
const MAX_CREATION_SKEW: u64 = 60;
const KEY_BYTES: usize = 32;

/// How far the marks on an object can be believed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Standing {
    /// Kanon wrote them on this object.
    Sealed,
    /// The object has not been written since the key was made.
    Older,
    /// Kanon wrote them on another object of this name. This one is restored, or they are replayed.
    Copied,
    /// Anybody may have written them.
    #[default]
    Unsealed,
}

/// Whether a kind has the subresource `scale`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scaling {
    Possible,
    Impossible,
}

/// The annotation's content. Fields may be added; none may change its meaning.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Seal {
    #[serde(skip_serializing_if = "Option::is_none")]
    uid: Option<String>,
    /// When the object was sent, in seconds by the API server's clock. It stands in for a UID,
    /// which a new object lacks.
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<i64>,
    /// A MAC of the content, where nobody but an author writes that.
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<String>,
    /// An autoscaler may change the content.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    scalable: bool,
    mac: String,
}

/// What makes and checks seals. The default is for a reader who lacks the Secret: it takes every
/// seal at its word, and all other marks for older than the key.
#[derive(Clone, Default)]
pub struct Key(Option<Secret>);

#[derive(Clone)]
struct Secret {
    mac: hmac::Key,
    version: u64,
    created: i64,
}

impl Key {
    /// The name of its Secret, in Kanon's namespace.
    pub const SECRET: &str = "kanon-seal-key";

    /// The Secret to create for a new key.
    pub fn secret(random: [u8; KEY_BYTES]) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Secret", "immutable": true,
            "metadata": { "name": Self::SECRET }, "data": { "key": STANDARD.encode(random) },
        })
    }

    /// `None` if the Secret holds no key.
    pub fn read(secret: &Value) -> Option<Self> {
        let bytes = STANDARD.decode(object::text(secret, "/data/key")).ok()?;
        let mac = (bytes.len() >= KEY_BYTES).then(|| hmac::Key::new(hmac::HMAC_SHA256, &bytes))?;
        Some(Self(Some(Secret { mac, version: version(secret), created: created(secret)? })))
    }

    /// The key for a guest, with which no other cluster's seal opens. Nothing there is older than
    /// it, since the versions and times of two clusters do not compare.
    pub fn for_guest(&self, name: &str) -> Self {
        let derive = |key: &Secret| {
            // What is sealed is JSON, so no seal gives this away.
            let derived = hmac::sign(&key.mac, format!("guest {name}").as_bytes());
            let mac = hmac::Key::new(hmac::HMAC_SHA256, derived.as_ref());
            Secret { mac, version: 0, created: i64::MIN }
        };
        Self(self.0.as_ref().map(derive))
    }

    pub(crate) fn standing(&self, stored: &Value) -> Standing {
        let is_its = |seal: &Seal| match (&seal.uid, seal.time.zip(created(stored))) {
            (Some(uid), _) => uid == object::uid(stored),
            (None, times) => {
                times.is_some_and(|(sent, created)| sent.abs_diff(created) <= MAX_CREATION_SKEW)
            }
        };
        let is_unwritten = self.0.as_ref().is_none_or(|it| version(stored) <= it.version);
        match self.open(stored) {
            Some(seal) if is_its(&seal) => Standing::Sealed,
            _ if is_unwritten && self.was_created_after(stored) => Standing::Older,
            Some(_) => Standing::Copied,
            None => Standing::Unsealed,
        }
    }

    /// Whether a rule may have made the object. Unlike [`Self::shows_generated`], it says yes in
    /// doubt, as is needed before a deletion.
    pub fn may_be_generated(&self, stored: &Value) -> bool {
        self.was_created_after(stored)
            || self.open(stored).is_some() && Ownership::of(stored).is_some()
    }

    pub(crate) fn was_created_after(&self, stored: &Value) -> bool {
        self.0.as_ref().is_none_or(|key| created(stored).is_some_and(|it| it <= key.created))
    }

    /// Whether the seal names the object's UID, so that no later one can take it over.
    pub(crate) fn is_bound(&self, stored: &Value) -> bool {
        self.open(stored).is_some_and(|it| it.uid.as_deref() == Some(object::uid(stored)))
    }

    /// Whether the content is as it was sealed; `None` where the seal does not tell.
    pub(crate) fn is_intact(&self, stored: &Value) -> Option<bool> {
        let seal = self.open(stored)?;
        let sealed = seal.content?;
        let is_told = self.0.is_some() && !(seal.scalable && kinds::is_scaled(stored));
        is_told.then(|| sealed == self.mac(&content(stored)))
    }

    /// Whether no seal covers content that one should, as when somebody has taken it off.
    pub(crate) fn lacks_content(&self, stored: &Value) -> bool {
        self.0.is_some()
            && kinds::is_authored(stored)
            && self.open(stored).is_none_or(|seal| seal.content.is_none())
    }

    /// Whether the seal fits the object as it is stored.
    pub fn is_complete(&self, stored: &Value) -> bool {
        self.is_bound(stored) && self.is_intact(stored) != Some(false)
    }

    /// The write for a rule's change to a generated object, which is no tampering. `None` for any
    /// other object, and if the change touches the marks.
    pub fn amendment(&self, before: &Value, after: &Value) -> Option<Write> {
        let is_sealed = self.is_bound(before) && self.is_intact(before) == Some(true);
        let keeps_marks = Ownership::of(before).is_some() && self.is_bound(after);
        (is_sealed && keeps_marks).then(|| Write::Update { object: after.clone(), apply: false })
    }

    /// The write as it is sent at this time, with its marks sealed.
    pub fn sealed(&self, write: &Write, now: Timestamp, scaling: Scaling) -> Write {
        let mut write = write.clone();
        match &mut write {
            Write::Create { object, .. } => {
                self.stamp(object, Seal { time: Some(now.as_second()), ..Seal::default() })
            }
            Write::Update { object, apply } => {
                let has_content = !*apply && kinds::is_authored(object);
                let content = has_content.then(|| self.mac(&content(object)));
                let uid = Some(object::uid(object).into());
                let scalable = has_content && scaling == Scaling::Possible;
                self.stamp(object, Seal { uid, content, scalable, ..Seal::default() })
            }
            Write::Save(_) | Write::DryRunCreate(_) | Write::Delete(_) => {}
        }
        write
    }

    /// The further write that a synchronized object needs, if the API server's answer has what the
    /// seal could not foresee: a UID, or defaults.
    pub fn reseal(&self, write: &Write, stored: &Value) -> Option<Write> {
        let (Write::Create { object, apply } | Write::Update { object, apply }) = write else {
            return None;
        };
        // Marks that were changed on their way in must not be sealed.
        self.open(stored)?;
        if self.is_complete(stored) {
            return None;
        }
        let mut object = if *apply { object.clone() } else { stored.clone() };
        let seen =
            json!({ "uid": object::uid(stored), "resourceVersion": object::version(stored) });
        overlay(&mut object, &json!({ "metadata": seen }));
        Some(Write::Update { object, apply: *apply })
    }

    fn stamp(&self, object: &mut Value, mut seal: Seal) {
        seal.mac = self.mac(&sealed_text(object, &seal));
        let annotations = json!({ SEAL_ANNOTATION: json!(seal).to_string() });
        overlay(object, &json!({ "metadata": { "annotations": annotations } }));
    }

    /// The object's seal, if it is genuine and of these marks.
    fn open(&self, stored: &Value) -> Option<Seal> {
        let seal: Seal = serde_json::from_str(object::annotation(stored, SEAL_ANNOTATION)?).ok()?;
        let expected = self.mac(&sealed_text(stored, &seal));
        let is_genuine = verify_slices_are_equal(expected.as_bytes(), seal.mac.as_bytes()).is_ok();
        (is_genuine || self.0.is_none()).then_some(seal)
    }

    fn mac(&self, value: &Value) -> String {
        let sign = |key: &Secret| hmac::sign(&key.mac, value.to_string().as_bytes());
        self.0.as_ref().map(|key| STANDARD.encode(sign(key))).unwrap_or_default()
    }
}

/// The marks name the object, so the seal covers its identity too.
fn sealed_text(object: &Value, seal: &Seal) -> Value {
    let marks = object::annotation(object, ANNOTATION);
    json!([marks, seal.uid, seal.time, seal.content, seal.scalable])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::marks::POLICY_NAME;

    #[test]
    fn a_new_objects_seal_exempts_no_later_object_of_its_name() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut secret = Key::secret([7; KEY_BYTES]);
        secret["metadata"]["creationTimestamp"] = at(0).to_string().into();
        let key = Key::read(&secret).unwrap();
        let object = json!({ "metadata": { "labels": { POLICY_NAME: "quota" } } });
        let sent =
            key.sealed(&Write::Create { object, apply: false }, at(100), Scaling::Impossible);
        let Write::Create { mut object, .. } = sent else { panic!("it is no creation") };
        for (created, is_generated) in [(101, true), (161, false)] {
            object["metadata"]["creationTimestamp"] = at(created).to_string().into();
            assert_eq!(key.shows_generated(&object), is_generated, "created at {created}");
        }
    }
}
