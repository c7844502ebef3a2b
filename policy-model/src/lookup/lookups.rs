//! The questions that a rule may put to the world outside its request.

use std::{collections::BTreeMap, sync::Arc};

use expr::Packed;
use serde_json::Value;

use crate::{
    lookup::{
        image_call::{ImageCall, ImageFault},
        privilege::Privilege,
        right::Right,
    },
    resource::{
        document::ObjectRef,
        kinds::{KindSelector, Served},
        openapi::OpenApi,
        request::{Roles, UserInfo},
    },
};

/// Why a look-up gave no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LookupError {
    /// There is no such source here, as with API calls offline. [`Given`] values stand in.
    #[error("{0} cannot be looked up here")]
    Unavailable(&'static str),
    /// No GlobalContextEntry has this name.
    #[error("failed to fetch entry key={0}")]
    NoEntry(String),
    /// The source has answered that there is no such thing.
    #[error("{0}")]
    NotFound(String),
    /// There is no memory for the answer. Others' requests can cause that, so no `default` stands in.
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    Failed(String),
}

/// A request to the API server. Tenancy has been checked.
#[derive(Clone, Debug)]
pub struct ApiCall<'a> {
    /// With its query, if any.
    pub path: &'a str,
    /// A POST has a body and a GET has none.
    pub body: Option<&'a Value>,
}

/// A request to any other service.
#[derive(Clone, Debug)]
pub struct ServiceCall<'a> {
    pub url: &'a str,
    /// A POST has a body and a GET has none.
    pub body: Option<&'a Value>,
    pub headers: Vec<(String, String)>,
    /// PEM; empty for the system's roots.
    pub ca_bundle: &'a str,
    /// Whether any status is a reply, which is then `{"statusCode": …, "body": …}`.
    pub with_status: bool,
    pub privilege: Privilege,
}

/// Variables supplied from outside, as by a test's Values file.
#[derive(Clone, Debug, Default)]
pub struct Given {
    /// A map that is merged over the built-in variables and stands in for unavailable look-ups.
    /// Its key `variables` holds stand-ins for CEL's variables.
    pub variables: Value,
    /// The same for each element of a `foreach`, by index.
    pub by_element: BTreeMap<usize, Value>,
}

/// Where a strategic merge puts the elements that it patches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ListOrder {
    /// Where `kubectl patch` puts them.
    #[default]
    Kubernetes,
    /// First. This serves only to recognise an object that was recorded with Kyverno.
    Kyverno,
}

/// Outside data. Calls block, so a rule whose [`Needs`](crate::Needs) name any runs off the
/// async threads. A source that is not implemented is [`LookupError::Unavailable`].
pub trait Lookups {
    /// Tells whose rule the look-ups that follow are for.
    fn act_for(&self, _privilege: Privilege) {}

    /// A Namespace. One that does not exist is an error.
    fn namespace(&self, _name: &str) -> Result<Arc<Value>, LookupError> {
        Err(LookupError::Unavailable("a namespace"))
    }

    /// The roles bound to a user.
    fn roles(&self, _user: &UserInfo) -> Result<Roles, LookupError> {
        Err(LookupError::Unavailable("a user's roles"))
    }

    /// What is served of these kinds, each group's preferred version first.
    fn served(&self, _kinds: &KindSelector) -> Result<Vec<Served>, LookupError> {
        Err(LookupError::Unavailable("the served kinds"))
    }

    /// The schemas of one group and version.
    fn open_api(&self, _api_version: &str) -> Result<OpenApi, LookupError> {
        Err(LookupError::Unavailable("a schema"))
    }

    /// One object or subresource, uncached. `None` only on proof that it does not exist.
    fn get(
        &self,
        _kind: &Served,
        _namespace: &str,
        _name: &str,
    ) -> Result<Option<Value>, LookupError> {
        Err(LookupError::Unavailable("an object"))
    }

    /// The same for the Secret of a signer's key. It is at home, so that no guest can choose it.
    fn key_secret(
        &self,
        kind: &Served,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, LookupError> {
        self.get(kind, namespace, name)
    }

    /// Objects with their `apiVersion` and `kind`, uncached; an empty namespace stands for all.
    /// `labels` is a selector in the API's syntax. It is only a hint: the engine filters again.
    fn list(
        &self,
        _kind: &Served,
        _namespace: &str,
        _labels: &str,
    ) -> Result<Arc<[Packed]>, LookupError> {
        Err(LookupError::Unavailable("a list of objects"))
    }

    /// A ConfigMap. One that does not exist is an error.
    fn config_map(&self, _namespace: &str, _name: &str) -> Result<Arc<Value>, LookupError> {
        Err(LookupError::Unavailable("a ConfigMap"))
    }

    /// The API server's reply.
    fn api_call(&self, _call: &ApiCall<'_>) -> Result<Packed, LookupError> {
        Err(LookupError::Unavailable("an API call"))
    }

    /// Those of the rights that a user does not have in a namespace.
    fn lacking(
        &self,
        _user: &UserInfo,
        _namespace: &str,
        _rights: &[Right],
    ) -> Result<Vec<Right>, LookupError> {
        Err(LookupError::Unavailable("a user's rights"))
    }

    /// A service's reply.
    fn service_call(&self, _call: &ServiceCall<'_>) -> Result<Value, LookupError> {
        Err(LookupError::Unavailable("a service call"))
    }

    /// A GlobalContextEntry's data, by `entry` or `entry.projection`.
    fn global_context(&self, _name: &str) -> Result<Packed, LookupError> {
        Err(LookupError::Unavailable("a GlobalContextEntry"))
    }

    /// What a registry says of an image, or whether a signature holds.
    fn image(&self, _call: &ImageCall) -> Result<Value, ImageFault> {
        Err(ImageFault::Unavailable)
    }

    /// Variables supplied for this rule of this policy.
    fn given(&self, _policy: &ObjectRef, _rule: &str) -> Option<&Given> {
        None
    }

    /// The order that a test's expected objects have.
    fn list_order(&self) -> ListOrder {
        ListOrder::Kubernetes
    }
}

/// No outside data at all.
pub struct NoLookups;

impl Lookups for NoLookups {}
