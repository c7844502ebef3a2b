//! Objects for `kube::Api` that always decode, so that one which does not fit its type, or is
//! nested very deeply, cannot fail the list of all the others.

use std::{borrow::Cow, collections::BTreeMap};

use bytes::Bytes;
use expr::{Packed, Packer};
use kube::core::{DynamicResourceScope, ObjectMeta};
use policy_model::{ObjectRef, object};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json, value::RawValue};

use super::{error::Error, resource::Resource};

/// A whole object, with the fields that Kanon's types do not know.
#[derive(Clone, Debug)]
pub struct Document {
    metadata: ObjectMeta,
    text: Box<RawValue>,
}

/// An object's identity and annotations. The API server is asked for nothing but metadata.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Metadata {
    #[serde(default, deserialize_with = "shallow")]
    metadata: ObjectMeta,
}

/// Leaves out `managedFields`, which are as deep as the object.
fn shallow<'de, D: Deserializer<'de>>(input: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Fields {
        name: Option<String>,
        namespace: Option<String>,
        uid: Option<String>,
        resource_version: Option<String>,
        annotations: Option<BTreeMap<String, String>>,
    }
    let Fields { name, namespace, uid, resource_version, annotations } =
        Fields::deserialize(input)?;
    Ok(ObjectMeta { name, namespace, uid, resource_version, annotations, ..ObjectMeta::default() })
}

impl Metadata {
    /// One annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }
}

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = Box::<RawValue>::deserialize(input)?;
        let Metadata { metadata } =
            serde_json::from_str(text.get()).map_err(serde::de::Error::custom)?;
        Ok(Self { metadata: ObjectMeta { annotations: None, ..metadata }, text })
    }
}

impl Document {
    pub(super) fn into_json(self, resource: &Resource, parser: Parser) -> Value {
        decode(&self.text, resource, parser)
    }
}

/// Parses JSON that takes at most so many bytes of memory.
#[derive(Clone, Copy)]
pub struct Parser(usize);

impl Parser {
    /// A limit of 0 is none.
    pub fn new(limit: usize) -> Self {
        Self(if limit == 0 { usize::MAX } else { limit })
    }

    pub fn check(self, json: &[u8]) -> Result<(), Error> {
        let Self(limit) = self;
        if object::weigh(json, limit) > limit { Err(Error::TooHeavy(limit)) } else { Ok(()) }
    }

    /// Reads one object. For one that is too heavy or too deep, see [`object::unreadable`].
    pub fn read(self, text: &str) -> Value {
        let json = text.as_bytes();
        let parsed = self.check(json).and_then(|()| object::parse(json).map_err(Error::transport));
        parsed.unwrap_or_else(|error| {
            let object = stand_in(text, &error);
            tracing::warn!(object = %ObjectRef::of(&object), %error, "cannot read an object");
            object
        })
    }
}

/// An object as the API server sent it.
pub struct Unparsed {
    pub(super) json: Bytes,
    pub(super) parser: Parser,
}

impl Unparsed {
    /// See [`object::weigh`].
    pub fn weight(&self, light: usize) -> usize {
        object::weigh(&self.json, light)
    }

    /// See [`Parser::read`].
    pub fn parse(self) -> Result<Value, Error> {
        Ok(self.parser.read(str::from_utf8(&self.json).map_err(Error::transport)?))
    }
}

/// The most memory for the status of a stand-in.
const MAX_STATUS: usize = 256 << 10;

/// The field in which a stand-in has the object's text.
const TEXT: &str = "text";

/// Packs an object from [`decode`]. One that is too heavy for a `Value` may well fit in that form.
pub fn pack(object: &Value, packer: &mut Packer) -> Result<Packed, Error> {
    let Some(cause) = object::unreadable(object) else { return Ok(packer.pack(object)) };
    let text = object.get(TEXT).and_then(Value::as_str).unwrap_or_default();
    if object::too_deep(text.as_bytes()) {
        return Err(Error::Transport(format!("one of the objects is {cause}")));
    }
    let mut reader = serde_json::Deserializer::from_str(text);
    reader.disable_recursion_limit();
    let packed = reader.deserialize_any(packer).map_err(Error::transport)?;
    let identity = ["apiVersion", "kind"].into_iter();
    Ok(packed.with(
        identity.filter_map(|field| {
            Some((field, object.get(field).filter(|it| it.is_string())?.into()))
        }),
    ))
}

/// The metadata of an object that cannot be read, so that it is not taken for deleted. Its status
/// comes along, or is marked as unreadable too.
fn stand_in(text: &str, cause: &Error) -> Value {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Object<'a> {
        api_version: Option<String>,
        kind: Option<String>,
        #[serde(borrow)]
        metadata: BTreeMap<String, &'a RawValue>,
        status: Option<&'a RawValue>,
    }
    let Object { api_version, kind, mut metadata, status } =
        serde_json::from_str(text).unwrap_or_default();
    metadata.remove("managedFields");
    let parse = |text: &RawValue| object::parse(text.get().as_bytes()).unwrap_or_default();
    let fields = metadata.into_iter().map(|(field, text)| (field, parse(text)));
    let mark = (object::UNREADABLE.to_owned(), Value::from(cause.to_string()));
    let metadata: Value = fields.chain([mark]).collect();
    let mut object =
        json!({ "apiVersion": api_version, "kind": kind, "metadata": metadata, TEXT: text });
    let status = status.map(|it| {
        let json = it.get().as_bytes();
        let light = Parser(MAX_STATUS).check(json).ok().and_then(|()| object::parse(json).ok());
        light.unwrap_or_else(|| json!({ object::UNREADABLE: true }))
    });
    status.and_then(|it| object.as_object_mut()?.insert("status".into(), it));
    object
}

/// Reads one object of a list or a watch.
pub(super) fn decode(text: &RawValue, resource: &Resource, parser: Parser) -> Value {
    let mut object = parser.read(text.get());
    // The items of a list of a built-in kind come without these.
    if let Some(fields) = object.as_object_mut().filter(|_| !resource.kind.is_empty()) {
        fields.insert("apiVersion".into(), resource.api_version().into());
        fields.insert("kind".into(), resource.kind.as_str().into());
    }
    object
}

macro_rules! of_any_resource {
    ($type:ty, metadata_only: $metadata_only:literal) => {
        impl kube::Resource for $type {
            type DynamicType = Resource;
            type Scope = DynamicResourceScope;

            fn kind(resource: &Resource) -> Cow<'_, str> {
                resource.kind.as_str().into()
            }

            fn group(resource: &Resource) -> Cow<'_, str> {
                resource.group.as_str().into()
            }

            fn version(resource: &Resource) -> Cow<'_, str> {
                resource.version.as_str().into()
            }

            fn plural(resource: &Resource) -> Cow<'_, str> {
                resource.plural.as_str().into()
            }

            fn metadata_api() -> bool {
                $metadata_only
            }

            fn meta(&self) -> &ObjectMeta {
                &self.metadata
            }

            fn meta_mut(&mut self) -> &mut ObjectMeta {
                &mut self.metadata
            }
        }
    };
}

of_any_resource!(Document, metadata_only: false);
of_any_resource!(Metadata, metadata_only: true);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heavy_object_has_a_stand_in_and_can_still_be_packed() {
        let metadata = json!({ "name": "a", "labels": { "team": "b" }, "managedFields": [{}] });
        let mut stored = json!({ "metadata": metadata, "rules": vec![json!({ "a": 1 }); 1000] });
        let text = serde_json::value::to_raw_value(&stored).unwrap();
        let read = |limit| decode(&text, &Resource::config_maps(), Parser::new(limit));
        (stored["apiVersion"], stored["kind"]) = ("v1".into(), "ConfigMap".into());
        assert_eq!(read(1 << 20), stored);

        let stand_in = read(100_000);
        assert!(object::unreadable(&stand_in).unwrap().contains("at most 100000 bytes"));
        assert_eq!((object::label(&stand_in, "team"), stand_in.get("rules")), (Some("b"), None));
        let mut packer = Packer::default();
        assert_eq!(pack(&stand_in, &mut packer).unwrap().unpack(), stored);
        assert!(packer.weight() < 100_000);
    }
}
