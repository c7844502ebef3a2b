//! The custom resource types, and the CRDs generated from them.
//!
//! One type serves every version of a kind. A field with a default in the schema is an `Option`
//! all the same: the API server fills it in, but a file read offline may lack it.

#[macro_use]
mod declare;

pub mod cel;
mod cleanup;
mod context;
pub mod crd;
mod decode;
pub mod editor;
mod exception;
mod failure_action;
mod generate;
mod images;
mod matching;
mod mutate;
mod policy;
mod report;
mod schema;
mod status;
mod update_request;
mod validate;

pub use cleanup::*;
pub use context::*;
pub use decode::*;
pub use exception::*;
pub use failure_action::*;
pub use generate::*;
pub use images::*;
pub use matching::*;
pub use mutate::*;
pub use policy::*;
pub use report::*;
pub use status::*;
pub use update_request::*;
pub use validate::*;

pub use k8s_openapi::api::admissionregistration::v1::{
    AuditAnnotation, MatchCondition, ParamKind, ParamRef, Validation as CelValidation,
    Variable as CelVariable,
};
pub use k8s_openapi::api::rbac::v1::Subject;
pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::{
    Condition, LabelSelector, LabelSelectorRequirement, ObjectMeta, Time,
};

/// A map of strings, such as labels.
pub type StringMap = std::collections::BTreeMap<String, String>;
