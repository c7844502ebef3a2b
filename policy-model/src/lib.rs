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
//!
//! The folders are layers, and each uses only those below it:
//!
//! ```text
//! frontend   each kind of policy to the one form; policy admission; lint; export
//! eval       gates, the admission sequence, outcomes
//! policy     the one form: rules, exceptions, the indexed set
//! action     validate, mutate, generate, verify, delete
//! language   matches, variables, conditions, patterns, CEL
//! runtime    a running rule's view of the request, its limits and its trace
//! lookup     outside data, and who may ask for it
//! resource   requests, objects, kinds, selectors
//! ```
//!
//! A new field of a rule is declared in the `api` crate. If it belongs to one action, it is
//! compiled and used in that action's module. Otherwise `frontend/compile` sets it on
//! `policy/rule.rs`, and `eval/run.rs` reads it.

mod action;
mod eval;
mod frontend;
mod language;
mod lookup;
mod policy;
mod resource;
mod runtime;

pub use action::{
    delete::Deletion,
    finding::Verdict,
    generate::{generated::Generated, lifecycle::Lifecycle},
    mutate::{existing::Target, schema::built_in_kinds},
    validate::existing::ephemeral::FORBIDDEN as NOT_EPHEMERAL,
};
pub use api;
pub use eval::{
    admission::{Decision, Sequence},
    evaluation::Evaluation,
    outcome::{Generation, Mutation, Outcome, TargetMutation},
};
pub use expr::{self, schedule::Schedule};
pub use frontend::{
    catalog::Catalog,
    convert::{Converted, Converter, Dialect, Obstacle, OldViolations, Refusal, Rewrite},
    excuse::excuse,
    export::{Export, Exported, NotExportable},
    lint::{
        Linter,
        diagnostic::{Diagnostic, Part},
    },
    review::{Reviewed, review},
    twin::{Draft, Exclusions, NoTwin, ResourceFilter, Surroundings, TWIN_LABEL, Twin, Writes},
};
pub use language::{
    access::{Access, Necessity},
    invalid::Invalid,
    needs::Needs,
    warning::{Code, Severity},
};
pub use lookup::{
    author::{Author, Unfit},
    config::Config,
    forbidden::Forbidden,
    image_call,
    lookups::{ApiCall, Given, ListOrder, LookupError, Lookups, NoLookups, ServiceCall},
    privilege::Privilege,
    right::Right,
    tenancy::namespace_read_by,
};
pub use policy::{
    compiled::Policy,
    exception::{Exception, tenant::TENANT_EXCEPTIONS},
    kind::{PolicyKind, Rounds, StatusShape, Webhooks, Wording},
    permissions::Permission,
    presence::Presence,
    rule::Rule,
    set::{Candidate, PolicySet},
    settings::Settings,
    standing::Standing,
    webhook_order::WebhookOrder,
};
pub use resource::{
    cluster::Cluster,
    document::{self, ObjectRef, field_keys},
    interest::Interest,
    kinds::{Gvk, Gvr, KindSelector, Served},
    malformed::Malformed,
    object,
    openapi::OpenApi,
    request::{LazyJson, Operation, Request, Roles, UserInfo},
    secret::{MASK, holds_secrets},
    selector::selects,
    ttl,
};
pub use runtime::{
    rule_info::Action,
    secrets::Exposure,
    trace::{Attempt, Step, StepKind, Trace},
};
