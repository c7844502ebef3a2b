//! What expressions ask of the world outside them.

use serde_json::Value;

use crate::value::Packed;

/// Answers the calls that need outside data. A failure is [`Error::Lookup`](crate::Error::Lookup).
pub trait Host {
    /// The answer, or why there is none.
    fn call(&self, call: Call<'_>) -> Result<Packed, String>;
}

/// One such call. A namespace that the expression leaves out is empty.
#[derive(Debug)]
pub enum Call<'a> {
    /// `resource.Get`: one object.
    Get { api_version: &'a str, resource: &'a str, namespace: &'a str, name: &'a str },
    /// `resource.List`: an object with `items`. `labels` is a selector in the API's syntax.
    List { api_version: &'a str, resource: &'a str, namespace: &'a str, labels: &'a str },
    /// `resource.Post`: the API server's reply.
    Post { api_version: &'a str, resource: &'a str, namespace: &'a str, body: &'a Value },
    /// `resource.ToGVR`: the plural name of a kind.
    Plural { api_version: &'a str, kind: &'a str },
    /// `http.Get`, or with a body `http.Post`: the reply.
    Http {
        url: &'a str,
        body: Option<&'a Value>,
        headers: Vec<(String, String)>,
        ca_bundle: &'a str,
    },
    /// `globalContext.Get`: an entry's data, or with a `projection` that part of it.
    GlobalContext { name: &'a str, projection: &'a str },
    /// `generator.Apply`: objects that should exist. The answer is ignored.
    Generate { namespace: &'a str, objects: Vec<Value> },
    /// `authorizer`: the `status` of a SubjectAccessReview with these fields in its `spec`, for the
    /// request's user or for the ServiceAccount of this namespace and name.
    Authorize { service_account: Option<(&'a str, &'a str)>, attributes: Value },
    /// `image.GetMetadata`: what the registry tells of an image.
    ImageMetadata { image: &'a str },
    /// A function declared with [`Env::function`](super::Env::function).
    Custom { name: &'a str, arguments: Vec<Value> },
}

/// A host without any outside data.
pub struct NoHost;

impl Host for NoHost {
    fn call(&self, _: Call<'_>) -> Result<Packed, String> {
        Err("outside data cannot be looked up here".into())
    }
}
