//! What is judged: requests, objects, kinds and selectors.
//!
//! This is the lowest layer. It uses no other, and knows nothing of policies.

pub(crate) mod built_in;
pub(crate) mod cluster;
pub mod document;
pub(crate) mod images;
pub(crate) mod interest;
pub(crate) mod kinds;
pub(crate) mod malformed;
pub mod object;
pub(crate) mod openapi;
pub(crate) mod request;
pub(crate) mod secret;
pub(crate) mod selector;
pub mod ttl;
