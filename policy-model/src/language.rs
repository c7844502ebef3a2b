//! What rules are written in: matches, variables, context entries, conditions, patterns and CEL.
//! Each part has its compiled form, and the code that compiles and evaluates it.
//!
//! It may use `runtime` and the layers below that.

pub(crate) mod access;
pub(crate) mod allowance;
pub(crate) mod anchor;
pub(crate) mod cel;
pub(crate) mod compiler;
pub(crate) mod conditions;
pub(crate) mod context;
pub(crate) mod credentials;
pub(crate) mod evidence;
pub(crate) mod extractors;
pub(crate) mod invalid;
pub(crate) mod location;
pub(crate) mod matching;
pub(crate) mod needs;
pub(crate) mod paths;
pub(crate) mod pattern;
pub(crate) mod pod_security;
pub(crate) mod prepared;
pub(crate) mod scope;
pub(crate) mod warning;
