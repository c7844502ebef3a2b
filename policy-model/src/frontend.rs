//! Each kind of policy to the one form, the checks on a policy that is about to be stored, the
//! search for mistakes in it, and the way back out to CEL and to Kubernetes' own policies.
//!
//! It may use every other layer, and is the only one that asks for a policy's kind.

mod author;
pub(crate) mod catalog;
mod compile;
pub(crate) mod convert;
mod exception;
pub(crate) mod excuse;
pub(crate) mod export;
mod kinds;
pub(crate) mod lint;
pub(crate) mod review;
pub(crate) mod twin;
