//! What is being judged: an admission request, or a stored object dressed as one.

use std::{borrow::Cow, collections::BTreeMap, sync::OnceLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, value::RawValue};

use crate::resource::{
    document::metadata,
    kinds::{Gvk, Gvr, Served},
    object::unreadable,
};

/// What a request does to its object.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    #[default]
    Create,
    Update,
    Delete,
    Connect,
}

impl Operation {
    /// Every operation.
    pub const ALL: [Self; 4] = [Self::Create, Self::Update, Self::Delete, Self::Connect];

    /// As Kubernetes spells it: `CREATE`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
            Self::Connect => "CONNECT",
        }
    }

    /// The inverse of [`Self::as_str`].
    pub fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|operation| operation.as_str() == text)
    }
}

/// Who sent a request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct UserInfo {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub username: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub extra: BTreeMap<String, Vec<String>>,
}

impl UserInfo {
    /// The namespace and name, if the user is a ServiceAccount.
    pub fn service_account(&self) -> Option<(&str, &str)> {
        self.username.strip_prefix("system:serviceaccount:")?.split_once(':')
    }
}

/// The `request` of an AdmissionReview, which it is read from and written as.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Request {
    pub uid: String,
    pub kind: Gvk,
    pub resource: Gvr,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub sub_resource: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_kind: Option<Gvk>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_resource: Option<Gvr>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub request_sub_resource: String,
    pub name: String,
    pub namespace: String,
    pub operation: Operation,
    /// `None` where nobody asked, as in a scan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_info: Option<UserInfo>,
    /// Null on DELETE.
    pub object: Value,
    pub old_object: LazyJson,
    pub dry_run: bool,
    pub options: LazyJson,
    /// For a subresource, the kind of `resource`. The caller sets it from discovery.
    #[serde(skip)]
    pub parent_kind: Option<Gvk>,
    /// The user's roles, where they were recorded and must not be looked up anew.
    #[serde(skip)]
    pub roles: Option<Roles>,
    /// A scan of a stored object, to which exceptions with `background: false` do not apply.
    #[serde(skip)]
    pub scan: bool,
    /// The object is any JSON, such as a Terraform plan, and only policies for that apply.
    #[serde(skip)]
    pub payload: bool,
    /// The webhook has found that the rule at hand matches and that its gates let the request through.
    #[serde(skip)]
    pub settled: bool,
    /// Why only the metadata of a stored object could be read. Every rule that matches it errs.
    #[serde(skip)]
    pub unreadable: Option<String>,
}

impl Request {
    /// An object as if nobody in particular were creating it now.
    pub fn create(object: Value) -> Self {
        let kind = Gvk::of(&object);
        let namespace_field = if kind.is_core("Namespace") { "name" } else { "namespace" };
        Self {
            resource: Gvr {
                group: kind.group.clone(),
                version: kind.version.clone(),
                resource: kind.likely_plural(),
            },
            kind,
            name: metadata(&object, "name").into(),
            namespace: metadata(&object, namespace_field).into(),
            unreadable: unreadable(&object).map(String::from),
            object,
            ..Self::default()
        }
    }

    /// The same for an object whose resource is known.
    pub fn for_stored(kind: &Served, object: Value) -> Self {
        let mut request = Self::create(object);
        request.resource = Gvr {
            group: kind.gvk.group.clone(),
            version: kind.gvk.version.clone(),
            resource: kind.plural.clone(),
        };
        request.sub_resource.clone_from(&kind.subresource);
        request.parent_kind = (!kind.subresource.is_empty()).then(|| kind.gvk.clone());
        request
    }

    /// The object, or on DELETE the one that is going.
    pub fn subject(&self) -> &Value {
        if self.object.is_null() { self.old_object.get() } else { &self.object }
    }

    /// The kind of the resource, also where the request is for a subresource of it.
    pub fn resource_kind(&self) -> &Gvk {
        self.parent_kind.as_ref().unwrap_or(&self.kind)
    }

    /// The namespace that holds the object. A request for a Namespace names that one itself.
    pub fn home_namespace(&self) -> &str {
        if self.resource_kind().is_core("Namespace") { "" } else { &self.namespace }
    }

    /// The request as the validating round gets it, if mutation has changed its object.
    pub fn with_object(&self, object: Option<&Value>) -> Cow<'_, Self> {
        let Some(object) = object else { return Cow::Borrowed(self) };
        // An API server keeps the name that was sent, even if a rule has renamed the object.
        let name = match self.name.as_str() {
            "" => metadata(object, "name").into(),
            sent => sent.into(),
        };
        Cow::Owned(Self { name, object: object.clone(), ..self.clone() })
    }
}

/// JSON that is parsed when first read. Its depth must have been checked where it came in.
#[derive(Clone, Debug, Default)]
pub struct LazyJson {
    text: Option<Box<RawValue>>,
    value: OnceLock<Value>,
}

impl LazyJson {
    /// The value; null if there is none.
    pub fn get(&self) -> &Value {
        self.value.get_or_init(|| {
            let Some(text) = &self.text else { return Value::Null };
            let mut parser = serde_json::Deserializer::from_str(text.get());
            parser.disable_recursion_limit();
            Value::deserialize(&mut parser).unwrap_or_default()
        })
    }
}

impl From<Value> for LazyJson {
    fn from(value: Value) -> Self {
        Self { text: None, value: value.into() }
    }
}

impl<'de> Deserialize<'de> for LazyJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self { text: Deserialize::deserialize(deserializer)?, value: OnceLock::new() })
    }
}

impl Serialize for LazyJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.get().serialize(serializer)
    }
}

/// The roles that are bound to a user.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Roles {
    /// As `namespace:name`.
    pub roles: Vec<String>,
    pub cluster_roles: Vec<String>,
}
