//! The one form that every kind of policy compiles to: rules, exceptions and the indexed set.
//!
//! It may use `action` and the layers below that. Where kinds differ, the form holds data that
//! `frontend` sets.

mod calls;
pub(crate) mod compiled;
pub(crate) mod exception;
mod excerpt;
pub(crate) mod kind;
pub(crate) mod permissions;
pub(crate) mod presence;
mod rights;
pub(crate) mod rule;
pub(crate) mod set;
pub(crate) mod settings;
pub(crate) mod standing;
pub(crate) mod webhook_order;
