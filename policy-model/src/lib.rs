//! Compiles policies and evaluates them.
//!
//! ```text
//! document ──compile──▶ Policy { Rule… } ──▶ PolicySet ──select──▶ Candidate…
//!                                                                      │
//!                       Request + Lookups ──▶ Evaluation ◀─────────────┘
//!                                                 └──▶ Outcome, Mutation, Generation
//! ```
//!
//! Evaluation is synchronous and reads outside data only through [`Lookups`].

mod access;
mod admission;
mod anchor;
mod author;
mod calls;
mod compile;
mod conditions;
mod context;
pub mod document;
mod each;
mod evaluation;
mod exception;
mod excerpt;
mod export;
mod generate;
pub mod image_call;
mod images;
mod kinds;
mod lookups;
mod matching;
mod mutate;
pub mod object;
mod openapi;
mod outcome;
mod pattern;
mod pod_security;
mod policy;
mod policy_kind;
mod prepared;
mod request;
mod review;
mod rule;
mod scope;
mod script;
mod secrets;
mod selector;
mod set;
mod stored;
mod tenancy;
mod trace;
pub mod ttl;
mod turn;
mod validate;
mod verify;

pub use access::{Access, Necessity, Permission};
pub use admission::{Decision, Rounds, Sequence};
pub use api;
pub use author::{Author, Right, Unfit};
pub use calls::Privilege;
pub use document::ObjectRef;
pub use evaluation::{Config, Evaluation};
pub use exception::{Exception, Standing, TENANT_EXCEPTIONS};
pub use export::{Export, Exported};
pub use expr;
pub use expr::schedule::Schedule;
pub use kinds::{Gvk, Gvr, KindSelector, Served};
pub use lookups::{ApiCall, Given, ListOrder, LookupError, Lookups, NoLookups, Roles, ServiceCall};
pub use mutate::built_in_kinds;
pub use openapi::OpenApi;
pub use outcome::{Generated, Generation, Mutation, Outcome, Target, TargetMutation, Verdict};
pub use policy::{Invalid, Policy, Settings};
pub use policy_kind::PolicyKind;
pub use request::{LazyJson, Operation, Request, UserInfo};
pub use review::{Reviewed, review};
pub use rule::{Action, Deletion, Interest, Lifecycle, Needs, Rule};
pub use secrets::{Exposure, MASK, blank::holds_secrets};
pub use selector::selects;
pub use set::{Candidate, PolicySet};
pub use trace::{Attempt, Step, StepKind, Trace, spot::keys as field_keys};
pub use turn::Turn;
