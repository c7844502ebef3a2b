//! What every controller needs. A binary's `main` is one call of [`run`], which hands it a [`Context`].
//!
//! Each layer uses only those below it:
//!
//! ```text
//! policies, reports    the watched set of policies; what their rules said
//! guests               the other clusters, each with a context of its own
//! runtime              flags, settings, Events, leader election, the process's life
//! lookups              the engine's outside data
//! api                  the client, discovery, watches and lists
//! telemetry            logs, metrics and traces
//! tasks, turns, …      who owns a task; whose evaluation runs; values as operators write them
//! ```

mod api;
mod config;
pub mod guests;
mod lookups;
pub mod policies;
mod queue;
pub mod reports;
mod runtime;
mod tasks;
pub mod telemetry;
mod turns;
mod weak_map;

pub use images;
pub use policy_model::object;

pub use self::{
    api::{
        Access, Backoff, Catalog, Change, Client, Discovery, Document, Error, Found, Metadata,
        Query, Resource, Scope, Watch, WatchEvent, micro_time,
    },
    config::env,
    lookups::{GlobalContext, Session, Sources},
    policies::{AllPolicies, Policies, Snapshot, Stored, StoredException, permissions},
    queue::Queue,
    reports::outcomes,
    runtime::{
        BACKGROUND_LEASE, Component, Context, Event, Events, Guest, Home, Readiness, Settings,
        WebhookSettings, flags, lead, listen, run,
    },
    tasks::{Task, Tasks},
    telemetry::metrics,
    turns::Turns,
    weak_map::WeakMap,
};
